"""Learning the levels of categorical predictors, and noticing new ones."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import dask
import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import listing, warn
from xforecast.kernels.tiles import Array
from xforecast.labels.source import TO_NUMBERS


def holds_labels(variable: xr.Variable) -> bool:
    """Tell whether a variable is text, boolean or a pandas categorical."""
    return variable.dtype.kind in "OUSTb"


def refuse_numbers_as_text(name: str, variable: xr.Variable, varies_in_time: bool) -> None:
    """Stop a numeric column that was read as text from becoming a category for each number."""
    lazy = variable.chunks is not None
    if lazy or variable.dtype.kind == "b" or isinstance(variable.dtype, pd.CategoricalDtype):
        return
    sample = variable.values.flat[:: 1 + variable.size // 10**5]
    labels = np.array([str(label) for label in _distinct(sample)], object)
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    numeric = np.isfinite(numbers)
    # Whole numbers that do not vary in time are taken to be identifiers, such as store codes.
    if 2 * numeric.sum() > len(labels) and (varies_in_time or (numbers[numeric] % 1).any()):
        examples = listing([*labels[~numeric][:2], *labels[numeric][:2]])
        raise TypeError(
            f"{name!r} holds numbers as text or objects, such as {examples}. {TO_NUMBERS} If they "
            f"are labels, pass categorical=[{name!r}]."
        )


def learn_levels(source_arrays: Mapping[str, Array]) -> dict[str, tuple[Hashable, ...]]:
    """List each variable's labels in sorted order. Lazy variables are read for it."""
    levels = {}
    for name, array in source_arrays.items():
        if not isinstance(array, np.ndarray):
            parts = dask.compute(*map(dask.delayed(_distinct), array.to_delayed().ravel()))
            array = np.concatenate(parts)
        labels = _distinct(array).tolist()
        _refuse_text_among_numbers(name, labels)
        levels[name] = tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))
    return levels


def warn_of_unseen(
    arrays: Sequence[tuple[str, np.ndarray]], levels: Mapping[str, Sequence[Hashable]]
) -> None:
    """Give one warning for every label in (name, NumPy array) pairs that training did not see."""
    unseen: dict[str, dict[Hashable, None]] = {}
    for name, array in arrays:
        known = set(levels[name])
        for label in _distinct(array).tolist():
            if label not in known:
                unseen.setdefault(name, {})[label] = None
    if unseen:
        found = "; ".join(f"{name!r} has {listing(list(new))}" for name, new in unseen.items())
        warn(f"Some categories were not in training, and count as none of the known ones: {found}.")


def passed_with_warning(block: np.ndarray, name: str, levels: Sequence[Hashable]) -> np.ndarray:
    """Return a dask block as it is, after warning of its unseen labels."""
    warn_of_unseen([(name, block)], {name: levels})
    return block


def _distinct(array: np.ndarray) -> np.ndarray:
    return np.asarray(pd.factorize(np.ravel(array))[1], object)


def _refuse_text_among_numbers(name: str, labels: list[Hashable]) -> None:
    text = [label for label in labels if isinstance(label, str)]
    if text and any(isinstance(label, float) for label in labels):
        raise TypeError(
            f"{name!r} mixes numbers with text such as {listing(text)}. For a number, convert it "
            "with pd.to_numeric(..., errors='coerce'); for a category, with astype(str)."
        )

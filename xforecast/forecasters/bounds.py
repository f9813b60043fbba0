"""The range that forecasts, quantiles and samples are held in."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Literal

import numpy as np
from dask.base import is_dask_collection

from xforecast.checks import as_tuple, brief
from xforecast.display import Facts
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.requests import HIGH, LOW
from xforecast.kernels.tiles import Array
from xforecast.labels.source import Source

#: "auto" holds at or above 0 each series that was never negative in training.
Bounds = tuple[float | None, float | None] | Literal["auto"] | None


def read_bounds(bounds: Iterable[float | None] | str | None) -> Bounds:
    """Check the argument."""
    if bounds is None:
        return None
    if isinstance(bounds, str) and bounds == "auto":
        return "auto"
    ends = as_tuple(bounds)
    if len(ends) != 2 or not all(
        end is None or (isinstance(end, Real) and end == end) for end in ends
    ):
        raise TypeError(
            f"bounds is (low, high) with a number or None at each end, such as (0, None), not "
            f"{brief(bounds)}. None is no bound."
        )
    low, high = (None if end is None else float(end) for end in ends)
    if low is not None and high is not None and low >= high:
        raise ValueError(f"bounds is (low, high), but {low:g} is not below {high:g}. Swap them.")
    return low, high


def bounds_for(
    bounds: Bounds, training: Training, source: Source, pooled: bool
) -> dict[Hashable, Array]:
    """Return the bounds of a call's series, on axes that broadcast to them."""
    if bounds != "auto":
        ends = zip((LOW, HIGH), bounds or (None, None), strict=True)
        return {key: np.full((1,) * len(source.shape), end) for key, end in ends if end is not None}
    assert training.never_negative is not None
    positive = training.has_data & training.never_negative
    floored = training.layout.per_series_for(positive, source, absent=False)
    if pooled:  # a series that is new to a pool is taken to be like all the others
        floored = floored | training.never_negative.all()
    return {LOW: np.where(floored, 0.0, -np.inf)}


def bounds_facts(bounds: Bounds, training: Training) -> Facts:
    """Describe the bounds that are in force."""
    if bounds != "auto":
        ends = zip(("at least", "at most"), bounds or (None, None), strict=True)
        text = ", ".join(f"{words} {end:g}" for words, end in ends if end is not None)
    elif is_dask_collection(training.never_negative):
        text = "at least 0 where training was never negative"
    else:
        count, total = (training.has_data & training.never_negative).sum(), training.has_data.sum()
        some = f" for {count:,} of {total:,} series" if count < total else ""
        text = f"at least 0{some}, as in training" if count else ""
    return [("Bounds", text)] if text else []

"""The levels of a hierarchy, and which total of each level a series counts towards."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from xforecast.checks import names_in, suggest
from xforecast.labels.source import Source

#: The dimensions or coordinates that a level keeps. The grand total keeps none.
Level = tuple[str, ...]
NO_TOTAL = -1


def read_levels(asked: Iterable[object], source: Source, has_data: np.ndarray) -> tuple[Level, ...]:
    """Check the levels and add the grand total. Leave out those that repeat the sums of another."""
    if has_data.sum() < 2:
        raise ValueError(
            f"reconcile adds series up, but {source.response!r} has only one with data. Fit on "
            "all the series of the lowest level."
        )
    levels, seen = [], [np.arange(has_data.sum())]
    for level in ((), *(names_in(level, "A level") for level in asked)):
        numbers = _numbers(level, source, has_data)[has_data]
        if (numbers == NO_TOTAL).all():
            raise ValueError(f"No series with data has a label for the level {list(level)}.")
        # Numbered in order of appearance, two ways to name the same groups look alike.
        groups = pd.factorize(np.where(numbers == NO_TOTAL, np.nan, numbers))[0]
        if not any(np.array_equal(groups, other) for other in seen):
            levels.append(level)
            seen.append(groups)
    return tuple(levels)


def memberships(levels: Sequence[Level], source: Source, has_data: np.ndarray) -> np.ndarray:
    """Number, as (*series, level), each series' totals. Numbers run on from level to level."""
    columns, first = [], 0
    for level in levels:
        numbers = _numbers(level, source, has_data)
        columns.append(np.where(numbers == NO_TOTAL, NO_TOTAL, first + numbers))
        first += numbers.max() + 1
    return np.stack(columns, axis=-1)


def level_slices(members: np.ndarray) -> list[slice]:
    """Say where each level's totals lie among them all."""
    stops = np.maximum.accumulate(members.reshape(-1, members.shape[-1]).max(axis=0)) + 1
    return [slice(*ends) for ends in zip([0, *stops.tolist()], stops.tolist(), strict=False)]


def summing_matrix(members: np.ndarray, n_totals: int) -> csr_array:
    """Return the sparse (total, series) matrix that adds series up."""
    members = members.reshape(-1, members.shape[-1])
    series, level = np.nonzero(members != NO_TOTAL)
    entries = np.ones(len(series)), (members[series, level], series)
    return csr_array(entries, (n_totals, len(members)))


def _numbers(level: Level, source: Source, has_data: np.ndarray) -> np.ndarray:
    """Number a level's totals in the order of their labels, whatever order the data has."""
    numbers, counted = np.zeros(source.shape, np.int64), has_data.copy()
    for name in sorted(level):
        labels = _labels(name, source)
        codes, unique = pd.factorize(labels.ravel(), sort=True)
        codes = codes.reshape(labels.shape)
        counted &= codes >= 0
        combined = (numbers * len(unique) + codes)[counted]
        numbers[counted] = np.unique(combined, return_inverse=True)[1]
    return np.where(counted, numbers, NO_TOTAL)


def _labels(name: str, source: Source) -> np.ndarray:
    variables = source.data.variables
    if name == source.dim or (name in variables and source.dim in variables[name].dims):
        raise ValueError(
            f"A level groups whole series, but {name!r} varies in time. Name series dimensions "
            "or their coordinates."
        )
    if name in variables:
        return np.asarray(source.array(name, ()))
    if name in source.dims:
        return np.indices(source.shape, sparse=True)[source.dims.index(name)]
    timeless = (other for other, v in variables.items() if source.dim not in v.dims)
    raise ValueError(
        f"There is no {name!r} among the labels of whole series. "
        f"{suggest(name, dict.fromkeys([*source.dims, *timeless]))}"
    )

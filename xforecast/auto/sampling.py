"""Choosing the series that candidates are scored on, by label so that their order is no matter."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np

from xforecast.blocks.schedulers import compute
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis, Layout
from xforecast.labels.source import Source

SAMPLE_VALUES = 400_000  # the candidates are scored on about this many values, over all variables
LEAST_FILLED = 0.1  # the share of series with data below which an even spread is too thin

Places = dict[Hashable, np.ndarray]


def sample_series(inputs: Inputs, variables: Collection[str], most: float = math.inf) -> Inputs:
    """Load evenly spread series, or if nearly all of those are empty, a spread of the others."""
    data = inputs.source.data
    unnamed = [name for name in data.variables if name not in {*variables, *data.xindexes}]
    source = replace(inputs.source, data=data.drop_vars(unnamed))
    axes = sorted(Layout.of(source, None, None).axes, key=lambda axis: str(axis.name))
    n_variables = sum(source.dim in array.dims for array in source.data.values())
    most = int(min(max(SAMPLE_VALUES // (len(inputs.ticks) * n_variables), 1), most))
    sample = _load(source, places := _evenly(axes, most))
    filled = _has_data(sample, axes)
    if filled.size < math.prod(source.shape) and filled.mean() < LEAST_FILLED:
        other = _around_data(axes, most, _has_data(source, axes))
        if other and _has_data(denser := _load(source, other), axes).sum() > filled.sum():
            sample, places = denser, other
    return inputs.selected(sample, places)


def _evenly(axes: Sequence[Axis], most: int) -> Places:
    counts = [axis.size for axis in axes]
    while math.prod(counts) > most:
        counts[int(np.argmax(counts))] = int(0.9 * max(counts))
    return {a.name: a.order[_spread(n, a.size)] for a, n in zip(axes, counts, strict=True)}


def _around_data(axes: Sequence[Axis], most: int, has_data: np.ndarray) -> Places:
    """Take the labels of as many series with data as leave at most ``most`` combinations."""
    found = np.argwhere(has_data[np.ix_(*(axis.order for axis in axes))])
    count = min(len(found), most)
    while count:
        ranks = [np.unique(column) for column in found[_spread(count, len(found))].T]
        if math.prod(map(len, ranks)) <= most:
            return {axis.name: axis.order[r] for axis, r in zip(axes, ranks, strict=True)}
        count = int(0.9 * count)
    return {}


def _spread(count: int, size: int) -> np.ndarray:
    return ((np.arange(count) + 0.5) * size / count).astype(int)


def _load(source: Source, places: Places) -> Source:
    return replace(source, data=compute(source.data.isel(places)).load())


def _has_data(source: Source, axes: Sequence[Axis]) -> np.ndarray:
    present = compute(source.variable.notnull().any(source.dim))
    return present.transpose(*(axis.name for axis in axes)).values

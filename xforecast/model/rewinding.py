"""The inputs of a call as they stood at an earlier time."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from xforecast.features.columns import as_slice
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data, as_dataset


def rewound(inputs: Inputs, time: Any, leading: Collection[str] = ()) -> Inputs:
    """Join all that was observed by a time into the data, and what was planned into the future."""
    source, dim = inputs.source, inputs.source.dim

    def along_time(given: Data, role: str) -> xr.Dataset:
        # Coordinates that vary in time, such as a holiday's flag, could not be joined.
        data = as_dataset(given, source.response, role)
        moving = [k for k, v in data.coords.items() if dim in v.dims and k not in data.indexes]
        return data.reset_coords(moving)

    data = along_time(source.data, "the data")
    data = data if dim in data.coords else data.assign_coords({dim: source.index})
    data = data.isel({dim: as_slice(np.argsort(inputs.ticks))})
    past = data.sel({dim: slice(time)})
    if inputs.history is not None:
        history = along_time(inputs.history, "history")
        history = history.isel({dim: history.get_index(dim) < source.index.min()})
        past = _joined(past, _only(history, past.data_vars), dim)
    plans = _only(data.isel({dim: data.get_index(dim) > time}), leading)
    if inputs.future is not None:
        plans = _joined(plans, _only(along_time(inputs.future, "future"), leading), dim)
    return replace(
        inputs,
        source=replace(source, data=past),
        history=None,
        future=plans if plans.data_vars else None,
        whole=inputs.whole and rewound(inputs.whole, time),
    )


def _only(data: xr.Dataset, names: Collection[Any]) -> xr.Dataset:
    return data[[name for name in data.data_vars if name in names]]


def _joined(data: xr.Dataset, other: xr.Dataset, dim: str) -> xr.Dataset:
    """Add another stretch of time to the data's series."""
    series = {d for v in data.data_vars.values() if dim in v.dims for d in v.dims if d != dim}
    other = other.reindex({d: data.indexes[d] for d in series & {*data.indexes} & {*other.indexes}})
    return data.combine_first(other.reset_coords(drop=True))

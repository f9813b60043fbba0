"""Rows that have neither a time nor a value, which some files use as padding."""

from __future__ import annotations

import numpy as np
import xarray as xr


def without_blank_rows(data: xr.Dataset) -> xr.Dataset:
    """Drop them. A blank stamp that has a value stays, for the clock to refuse."""
    for dim in data.dims:
        stamps = data.variables.get(dim)
        if stamps is None or not _holds_times(stamps) or not stamps.to_index().hasnans:
            continue
        blank = stamps.isnull().values
        along = (variable.variable for variable in data.data_vars.values() if dim in variable.dims)
        if all(variable.isel({dim: blank}).isnull().all() for variable in along):
            data = data.isel({dim: np.flatnonzero(~blank)})
    return data


def _holds_times(stamps: xr.Variable) -> bool:
    return stamps.dtype.kind in "Mm" or " since " in str(stamps.attrs.get("units"))

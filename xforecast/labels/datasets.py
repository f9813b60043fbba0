"""Joining the results of several responses."""

from __future__ import annotations

from collections.abc import Mapping

import xarray as xr

from xforecast.labels.source import Data

COUNT_ATTRS = {"long_name": "values scored"}


def by_response(arrays: Mapping[str, xr.DataArray], listed: bool) -> Data:
    """Return a Dataset of the responses that were ``listed``, or else the one response's array.

    A count of the values scored differs between them, so it takes its response's name: ``n_tas``.
    """
    if not listed:
        (only,) = arrays.values()
        return only
    parts = []
    for name, array in arrays.items():
        counts = [key for key, coord in array.coords.items() if coord.attrs == COUNT_ATTRS]
        parts.append(array.rename({key: f"{key}_{name}" for key in counts}).to_dataset(name=name))
    # An outer join would sort the columns, and give NaN for unused ones.
    if "predictor" in parts[0].dims:
        names = list(dict.fromkeys(name for part in parts for name in part["predictor"].values))
        parts = [part.reindex(predictor=names, fill_value=0) for part in parts]
    return xr.merge(parts, compat="override", join="outer", combine_attrs="override")

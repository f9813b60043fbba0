"""Recognising a variable that holds forecasts, by its dimensions' own names or their CF ones."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
import xarray as xr

from xforecast.labels.attributes import PERIOD, REFERENCE_TIME, without
from xforecast.labels.members import REALIZATION, is_members

_OWN_NAMES = {REFERENCE_TIME: "origin", PERIOD: "horizon"}


class IssueDims(NamedTuple):
    """When a forecast was issued, how far ahead it looks, and its ensemble's members."""

    origin: Hashable
    lead: Hashable
    members: tuple[Hashable, ...]


def issue_dims(data: xr.Dataset, name: str, series: Collection[Hashable]) -> IssueDims | None:
    """Find them among a variable's dimensions that are not ``series``; None if it has none."""
    dims = {dim: data[dim].attrs for dim in data.variables[name].dims if dim not in series}
    origin, lead = (
        next((dim for dim, attrs in dims.items() if _plays(role, dim, attrs)), None)
        for role in (REFERENCE_TIME, PERIOD)
    )
    if origin is None or lead is None:
        return None
    members = (dim for dim, attrs in dims.items() if dim == "sample" or is_members(dim, attrs))
    return IssueDims(origin, lead, tuple(members))


def with_issue_dims(data: xr.Dataset, observed: xr.Dataset, response: str) -> xr.Dataset:
    """Put all that describes a forecast into dimension coordinates, which no selection drops.

    The dimensions of the response, which is in ``observed``, stay as they are.
    """
    kept = observed.variables[response].dims
    for dim in [dim for dim in data.dims if dim not in kept]:
        described = {
            name: variable
            for name, variable in data.variables.items()
            if variable.dims == (dim,)
            and variable.attrs.get("standard_name") in (REFERENCE_TIME, PERIOD, REALIZATION)
        }
        if len(described) == 1 and dim not in described and dim not in _OWN_NAMES.values():
            (variable,) = described.values()
            data = data.assign_coords({dim: variable.to_base_variable()})
        if dim in data.variables and _plays(PERIOD, dim, data.variables[dim].attrs):
            data = _with_leads_from_bounds(data, dim, observed, kept)
    return data


def with_origin_dim(data: xr.Dataset, name: str) -> xr.Dataset:
    """Give back its dimension to one issue that was selected from many."""
    for label, coord in data[name].coords.items():
        if not coord.ndim and _plays(REFERENCE_TIME, label, coord.attrs):
            return data.assign({name: data[name].expand_dims([label])})
    return data


def bounds_name(coord: xr.Variable) -> Hashable | None:
    """Return the ``bounds`` attribute, which xarray may have moved to the encoding."""
    return coord.attrs.get("bounds", coord.encoding.get("bounds"))


def _plays(role: str, name: Hashable, attrs: dict[Hashable, object]) -> bool:
    return name in (role, _OWN_NAMES[role]) or attrs.get("standard_name") == role


def _with_leads_from_bounds(
    data: xr.Dataset, dim: Hashable, observed: xr.Dataset, observed_dims: Collection[Hashable]
) -> xr.Dataset:
    """Label each lead by its interval's middle, or by its end if the observed times are."""
    lead = data.variables[dim]
    if (bounds := _bounds(data, dim)) is None:
        return data
    attrs, (start, end) = without(lead.attrs, ["bounds"]), bounds
    if bounds.dtype.kind == "m":
        attrs = without(attrs, ["units"])
    elif "units" in lead.encoding:  # xarray decodes leads as durations, but not their bounds
        attrs["units"] = lead.encoding["units"]
    closed = any(_closes_its_steps(observed, time) for time in observed_dims)
    return data.assign_coords({dim: (dim, end if closed else start + (end - start) / 2, attrs)})


def _closes_its_steps(data: xr.Dataset, dim: Hashable) -> bool:
    bounds = _bounds(data, dim) if dim in data.variables else None
    return bounds is not None and bounds.dtype.kind in "MO" and all(bounds[1] == data[dim].values)


def _bounds(data: xr.Dataset, dim: Hashable) -> np.ndarray | None:
    """Return a dimension's lower and upper bounds, if the data has them."""
    name = bounds_name(data.variables[dim])
    if name is None or name not in data.variables or dim not in data.variables[name].dims:
        return None
    ends = data.variables[name].transpose(..., dim).values
    ends = ends.reshape(-1, 2, ends.shape[-1])[0]  # joining files repeats bounds along issues
    return np.sort(ends, axis=0)

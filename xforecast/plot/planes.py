"""Choosing the two coordinates that a map is drawn on, and placing its cells."""

from __future__ import annotations

from collections.abc import Collection, Hashable

import numpy as np
import xarray as xr

from xforecast.checks import listing
from xforecast.labels.geography import LATITUDE, LONGITUDE, find_degrees
from xforecast.labels.source import Source
from xforecast.plot.arrays import SPREAD_DIMS


def axis_coords(
    field: xr.DataArray, x: Hashable, y: Hashable, panelled: Collection[Hashable]
) -> tuple[Hashable, Hashable]:
    """Choose the coordinates along x and y, where they are not given."""
    east, north = _degrees(field, LONGITUDE), _degrees(field, LATITUDE)
    if x is None and y is None and _span_a_map(field, east, north, panelled):
        return east, north
    given = [name for name in (x, y) if name is not None]
    for name in given:
        _require_numbers(field, name)
    if len(given) == 2:
        return x, y
    taken = {*panelled, *(dim for name in given for dim in field[name].dims)}
    free = [dim for dim in field.dims if dim not in taken]
    of_steps = field["horizon"].dims if "horizon" in field.coords else ()
    on_earth = {dim for name in (east, north) if name for dim in field[name].dims}
    for unlikely in (
        [dim for dim in free if dim in (*of_steps, *SPREAD_DIMS)],
        [dim for dim in free if field.sizes[dim] == 1],
        [dim for dim in free if dim not in {*on_earth, "x", "y"}],
    ):
        if len(rest := [dim for dim in free if dim not in unlikely]) >= 2 - len(given):
            free = rest
    free.sort(key=lambda dim: str(dim).lower() == "x" or dim in (east, "horizon"))
    if len(free) != 2 - len(given) or any(field[dim].dtype.kind not in "fiu" for dim in free):
        raise ValueError(
            f"A map needs two dimensions with numeric labels, but there are {field.dims}. Name "
            "its coordinates with x= and y=, or select along the others with .sel."
        )
    return free.pop() if x is None else x, free.pop() if y is None else y


def in_order(field: xr.DataArray, x: Hashable, y: Hashable) -> xr.DataArray:
    """Sort a field along its axes, with no jump where its longitudes start again."""
    for name in (x, y):
        if not np.isfinite(field[name]).all():
            raise ValueError(f"{name!r} has missing values. Fill them, or name other x= and y=.")
    if len(plane := {*field[x].dims, *field[y].dims}) != 2:
        raise ValueError(f"x= and y= must span two dimensions, not {listing(plane) or 'none'}.")
    if x == _degrees(field, LONGITUDE):
        field = field.assign_coords({x: field[x].variable.copy(data=_joined(field[x].values))})
    return field.sortby([name for name in (x, y) if field[name].ndim == 1])


def cell_corners(field: xr.DataArray, name: Hashable, plane: tuple[Hashable, ...]) -> np.ndarray:
    """Return a coordinate halfway between the cells, and as far beyond the outer ones."""
    values = field[name].variable.set_dims({dim: field.sizes[dim] for dim in plane}).values
    padded = np.pad(values.astype(float), 1, "reflect", reflect_type="odd")
    for axis, dim in enumerate(plane):
        if field[name].sizes == {dim: 1}:  # a lone row has no neighbour to give it a width
            padded += np.expand_dims([-1, 0, 1], 1 - axis)
    return (padded[1:, 1:] + padded[1:, :-1] + padded[:-1, 1:] + padded[:-1, :-1]) / 4


def _degrees(field: xr.DataArray, kind: tuple[tuple[str, ...], str]) -> str | None:
    data = field.expand_dims("<time>").to_dataset(name="<field>")
    return find_degrees(Source(data, "<field>", "<time>", None), kind)


def _span_a_map(
    field: xr.DataArray, east: str | None, north: str | None, panelled: Collection[Hashable]
) -> bool:
    """Tell whether a longitude and a latitude place every cell of a grid, on one flat sheet."""
    if east is None or north is None:
        return False
    dims = {*field[east].dims, *field[north].dims}
    if len(dims) != 2 or dims & set(panelled) or (field[east] + field[north]).isnull().any():
        return False
    # Round a pole, longitudes jump somewhere however they are counted.
    steps = np.diff(_joined(field[east].values), axis=0)
    return field[east].ndim == 1 or bool((abs(steps) < 180).all())


def _joined(longitudes: np.ndarray) -> np.ndarray:
    """Add whole turns, so that a region across the date line or Greenwich is in one piece."""
    if longitudes.ndim == 2:
        joined = np.unwrap(longitudes, period=360)
        joined = joined + (np.unwrap(joined[:, :1], period=360, axis=0) - joined[:, :1])
    else:
        ordered = np.sort(longitudes)
        gaps = np.diff(ordered, prepend=ordered[-1] - 360)
        # The steps of a whole circle differ a little too.
        start = ordered[gaps.argmax() if gaps.max() > 1.5 * gaps[0] > 0 else 0]
        joined = np.where(longitudes < start, longitudes + 360.0, longitudes)
    if (joined == longitudes).all():
        return longitudes
    return joined - 360 * ((joined.min() + 180) // 360)  # the west edge from -180 to 180


def _require_numbers(field: xr.DataArray, name: Hashable) -> None:
    if name not in (*field.coords, *field.dims) or field[name].dtype.kind not in "fiu":
        raise ValueError(
            f"{name!r} is not a numeric coordinate, so it cannot be an axis of a map. "
            "Name others with x= and y=."
        )

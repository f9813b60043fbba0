"""Where series lie on a map: their latitudes, and which of them are next to each other."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from xforecast.checks import listing
from xforecast.labels.layout import Axis
from xforecast.labels.source import Source

#: A coordinate's usual names, and the start of its units once "degrees_" is taken off.
LATITUDE = ("latitude", "lat", "nav_lat", "lats"), "n"
LONGITUDE = ("longitude", "lon", "nav_lon", "lons", "long"), "e"


def find_degrees(source: Source, kind: tuple[tuple[str, ...], str]) -> str | None:
    """Name the series' latitude or longitude, by CF's standard name or units, or its own name."""
    names, direction = kind
    for name, variable in source.coords.items():
        units = str(variable.attrs.get("units", "")).lower()
        towards = units.removeprefix("degree").removeprefix("s").removeprefix("_")
        marked = units.startswith("degree") and towards.startswith(direction)
        named = str(variable.attrs.get("standard_name", name)).lower() in names
        numbers = variable.dtype.kind in "fiu" and variable.ndim and source.dim not in variable.dims
        if numbers and (marked or named):
            return str(name)
    return None


def cell_areas(source: Source) -> np.ndarray:
    """Return the cosine of each series' latitude, or 1, on axes that broadcast to the series."""
    if (name := find_degrees(source, LATITUDE)) is None:
        return np.ones((1,) * len(source.shape))
    degrees = np.asarray(source.array(name, ()), float)
    if (np.abs(degrees) > 90.001).any():
        raise ValueError(
            f"{name!r} is taken for a latitude, but reaches {np.nanmax(np.abs(degrees)):g}. Give "
            "it in degrees with NaN for no place, or rename it."
        )
    return np.fmax(np.cos(np.deg2rad(degrees)), 0)


def map_coords(
    source: Source,
) -> tuple[tuple[str, tuple[Hashable, ...], np.ndarray, dict[Hashable, object]], ...]:
    """Take apart the latitudes and longitudes that are not dimensions, so they can be saved."""
    names = (find_degrees(source, kind) for kind in (LATITUDE, LONGITUDE))
    coords = {name: source.coords[name] for name in names if name and name not in source.dims}
    return tuple((name, v.dims, np.array(v.values), dict(v.attrs)) for name, v in coords.items())


def map_dims(source: Source) -> tuple[str, ...] | None:
    """Name the dimensions of a map's grid: none for scattered stations, and None with no map."""
    names = (find_degrees(source, kind) for kind in (LATITUDE, LONGITUDE))
    spans = [source.coords[name].dims for name in names if name]
    if len(spans) == 2 and len({*spans[0], *spans[1]}) == 1:
        return ()
    dims = {dim for span in spans for dim in span}
    dims |= {d for d in source.dims if str(d).lower() in ("x", "y") and _is_numbered(source, d)}
    return tuple(sorted(str(dim) for dim in dims if source.data.sizes[dim] > 1)) if dims else None


def grid_dims(source: Source) -> tuple[str, ...]:
    """Name the dimensions along which series are neighbours: a map's, or else the numbered ones."""
    if (dims := map_dims(source)) is None:
        dims = tuple(sorted(str(dim) for dim in source.dims if _is_numbered(source, dim)))
    if not dims:
        raise ValueError(
            f"Neighbours needs a grid, but {source.response!r} has none along "
            f"{listing(source.dims)}. Name a dimension whose order means nearness with dims=, or "
            "use xf.EOF or xf.GroupMean."
        )
    return dims


def cells_in_order(source: Source, axis: Axis) -> tuple[np.ndarray, bool]:
    """Return the positions along a dimension from one end to the other, and whether they meet.

    Numbers are sorted, and a longitude may cross its seam. Other labels keep the data's order.
    """
    order = axis.order if _is_numbered(source, axis.name) else np.arange(axis.size)
    name = find_degrees(source, LONGITUDE)
    if name is None or axis.name not in source.coords[name].dims or axis.size < 3:
        return order, False
    degrees = source.coords[name].transpose(..., axis.name).values[..., order].astype(float)
    if name == axis.name:  # the circle opens at its widest gap
        around = np.argsort(degrees % 360, kind="stable")
        gaps = np.diff(degrees[around] % 360, prepend=degrees[around[-1]] % 360 - 360)
        around = np.roll(around, -gaps.argmax())
        order, degrees = order[around], degrees[around]
    steps = (np.diff(degrees, append=degrees[..., :1]) + 180) % 360 - 180
    sizes = np.abs(steps)
    closes = (np.abs(steps.sum(axis=-1)) > 180) & (sizes[..., -1] < 1.5 * sizes[..., :-1].max(-1))
    return order, bool(closes.mean() > 0.5)  # a curvilinear grid's rows near a pole may not


def _is_numbered(source: Source, dim: Hashable) -> bool:
    labels = source.labels(dim)
    return labels is None or labels.dtype.kind in "fiu"

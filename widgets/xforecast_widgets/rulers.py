"""Numbered series dimensions: their order, which label a number means, and which make a map."""

from __future__ import annotations

import re
from collections.abc import Hashable

import numpy as np
import xarray as xr

#: The usual names of each direction's coordinate, and its compass points, the positive one first.
LATITUDE = ("lat", "lats", "latitude", "nav_lat"), "NS"
LONGITUDE = ("lon", "lons", "long", "longitude", "nav_lon"), "EW"
PROJECTED = (("y", "x"), ("rlat", "rlon"))
_NUMBER = re.compile(r"(.+?)\s*°?\s*([NSEW]?)")


class Ruler:
    """The labels of one dimension in order.

    Places, such as degrees, answer to the nearest number. Identifiers answer only to their own.
    """

    def __init__(self, response: xr.DataArray, dim: Hashable) -> None:
        self.dim, self.labels = dim, response.get_index(dim)
        values = self.labels.to_numpy(float)
        self._points = next((k[1] for k in (LATITUDE, LONGITUDE) if _is(response[dim], k)), "")
        on_map = dim in response.indexes and dim in map_dims(response)
        self._snaps = bool(self._points or on_map or (values % 1).any())
        if self._points == "EW" and len(values) > 2:
            values = _opened(values)
        self.order = np.argsort(values, kind="stable")
        self.ranks = np.argsort(self.order)
        self.values = values[self.order]
        self._gaps = np.diff(self.values) if len(values) > 1 else np.array([1e-3])

    def text(self, position: int) -> str:
        """Write a label, rounded to a thousandth of the labels' spacing to hide float error."""
        label, spacing = self.labels[position], min(self._gaps.min(), 1)
        if self.labels.dtype.kind != "f" or not spacing > 0:
            return str(label)
        decimals = 3 - int(np.floor(np.log10(spacing)))
        return np.format_float_positional(round(float(label), decimals) + 0, trim="-")

    def find(self, label: object) -> int:
        """Return the position that a number means. It may be text, such as ``140W``."""
        number, values = self._number(label), self.values
        low, high = values[0] - self._gaps[0] / 2, values[-1] + self._gaps[-1] / 2
        if self._points == "EW":
            number = (number - low) % 360 + low
        rank = int(np.abs(values - np.nan_to_num(number)).argmin())
        if low <= number <= high and (self._snaps or values[rank] == number):
            return int(self.order[rank])
        first, last = map(self.text, self.order[[0, -1]])
        message = f"{self.dim!r} has no label {label!r}. It runs from {first} to {last}"
        if values[0] < number < values[-1]:
            after = np.searchsorted(values, number)
            below, above = map(self.text, self.order[[after - 1, after]])
            message += f", and the nearest are {below} and {above}"
        raise ValueError(f"{message}.")

    def _number(self, label: object) -> float:
        if not (match := _NUMBER.fullmatch(str(label).strip().upper())):
            return np.nan
        try:
            number = float(match[1].replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            return np.nan
        if match[2] not in self._points or not np.isfinite(number):
            return np.nan
        return -number if match[2] in ("S", "W") else number


def map_dims(response: xr.DataArray) -> tuple[Hashable, ...]:
    """Name the dimensions that run up and across a map, or none if the series are not a grid."""
    coords = response.coords.values()
    spans = [next((c.dims for c in coords if _is(c, kind)), ()) for kind in (LATITUDE, LONGITUDE)]
    numbered = [dim for dim in response.dims if response.get_index(dim).dtype.kind in "iuf"]
    by_name = {str(dim).lower(): dim for dim in numbered}
    pairs = [
        tuple(dict.fromkeys([*spans[0], *spans[1]])),
        *(tuple(by_name.get(name) for name in names) for names in PROJECTED),
        tuple(dim for dim in numbered if (response.get_index(dim) % 1).any()),
    ]
    return next((pair for pair in pairs if len(pair) == 2 and set(pair) <= set(numbered)), ())


def _is(coord: xr.DataArray, kind: tuple[tuple[str, ...], str]) -> bool:
    """Recognise degrees by CF's units or standard name, or else by their own name."""
    names, points = kind
    marked = re.match(f"degrees?_?{points[0]}", str(coord.attrs.get("units")), re.IGNORECASE)
    named = str(coord.attrs.get("standard_name", coord.name)).lower() in names
    return bool(coord.ndim and (marked or named))


def _opened(degrees: np.ndarray) -> np.ndarray:
    """Renumber longitudes that cross their seam, so that a region is in one piece."""
    ordered = np.sort(degrees)
    gaps = np.diff(ordered)
    if gaps.max() <= 1.5 * (ordered[0] + 360 - ordered[-1]) or np.ptp(ordered) >= 360:
        return degrees
    return np.where(degrees <= ordered[gaps.argmax()], degrees + 360, degrees)

"""Putting the response's labels back on what kernels return."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.labels.clocks import Clock
from xforecast.labels.source import Source

HORIZON_ATTRS = {"long_name": "steps ahead"}


def labelled(source: Source, values: Any, own: tuple[Hashable, ...]) -> xr.Variable:
    """Turn (*series, *own) values into a variable with ``own`` in the place of time."""
    dims = (*source.dims, *own)
    order = [
        new for old in source.variable.dims for new in (own[::-1] if old == source.dim else [old])
    ]
    values = values if source.dims else values[0]
    return xr.Variable(order, values.transpose([dims.index(dim) for dim in order]))


def result(
    source: Source, values: Any, own: tuple[Hashable, ...], coords: Mapping[Hashable, Any]
) -> xr.DataArray:
    """Give values the response's name, attributes and series coordinates."""
    variable = labelled(source, values, own)
    attrs = {key: value for key, value in source.variable.attrs.items() if key != "actual_range"}
    array = xr.DataArray(variable, {**series_coords(source), **coords}, attrs=attrs)
    array.name = source.result_name  # set afterwards, or a dask array would lend its own
    return array


def forecast_coords(
    source: Source, clock: Clock, origin: int, steps: tuple[int, ...]
) -> dict[Hashable, Any]:
    """Label one time for each step after the origin."""
    return {
        source.dim: time_coord(source, clock, origin + np.array(steps), source.dim),
        "horizon": horizon_coord(steps, source.dim),
    }


def prediction_coords(
    source: Source, clock: Clock, order: np.ndarray, steps: tuple[int, ...]
) -> dict[Hashable, Any]:
    """Label the data's own times, in the given order, by step."""
    return {**time_coords(source, order), "horizon": horizon_coord(steps)}


def backtest_coords(
    source: Source, clock: Clock, origins: range, steps: tuple[int, ...]
) -> dict[Hashable, Any]:
    """Label forecasts by origin and step, with the target time of each."""
    targets = np.add.outer(origins, steps)
    ticks, places = np.unique(targets, return_inverse=True)
    stamps, attrs = stamps_like(source, clock, ticks), {"long_name": "target time"}
    if getattr(stamps, "tz", None) is not None:  # zoned times cannot have two dimensions
        stamps, attrs = stamps.tz_convert(None), {"long_name": "target time (UTC)"}
    times = stamps.to_numpy()[places].reshape(targets.shape)
    return {
        "origin": time_coord(source, clock, np.array(origins), "origin"),
        "horizon": horizon_coord(steps),
        source.dim: (("origin", "horizon"), times, attrs),
    }


def series_coords(source: Source) -> dict[Hashable, xr.Variable]:
    """Return the coordinates that do not vary in time."""
    return {name: v for name, v in source.coords.items() if source.dim not in v.dims}


def time_coords(source: Source, order: np.ndarray) -> dict[Hashable, xr.Variable]:
    """Return the coordinates that vary in time, with the times in the given order."""
    timed = {name: v for name, v in source.coords.items() if source.dim in v.dims}
    if (np.diff(order) == 1).all():
        return timed
    return {name: variable.isel({source.dim: order}) for name, variable in timed.items()}


def stamps_like(source: Source, clock: Clock, ticks: np.ndarray) -> pd.Index:
    """Return the stamps of ticks in the resolution and time zone of the data's own."""
    stamps, index = clock.stamps(ticks), source.index
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        stamps = stamps.tz_convert(index.tz)
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        # Stamps that the data's unit cannot hold, such as nanoseconds after 2262, keep their own.
        with suppress(ValueError):
            converted = stamps.as_unit(index.unit)
            return converted if (converted == stamps).all() else stamps
    return stamps


def time_coord(source: Source, clock: Clock, ticks: np.ndarray, dim: Hashable) -> tuple[Any, ...]:
    """Make a coordinate of new stamps, described as the data's are."""
    attrs = getattr(source.coords.get(source.dim), "attrs", {})
    kept = {k: v for k, v in attrs.items() if k not in ("bounds", "actual_range")}
    return dim, stamps_like(source, clock, ticks), kept if dim == source.dim else {}


def horizon_coord(steps: tuple[int, ...], dim: Hashable = "horizon") -> tuple[Any, ...]:
    """Make the coordinate of steps. It has no units, which netCDF would decode as durations."""
    return dim, np.array(steps), HORIZON_ATTRS

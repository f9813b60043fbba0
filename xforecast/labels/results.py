"""Putting the response's labels back on what kernels return."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.features.columns import Origins
from xforecast.kernels.tiles import Array
from xforecast.labels.attributes import (
    FORECAST_TIMES,
    OF_STORED_VALUES,
    PERIOD,
    REFERENCE_TIME,
    Attrs,
    coord_among,
    grid_mapping,
    is_forecast_time,
    without,
    without_absent,
)
from xforecast.labels.clocks import Clock, StepClock
from xforecast.labels.source import Source

HORIZON_ATTRS = {"long_name": "steps ahead"}
Coords = dict[Hashable, xr.Variable]


def labelled(source: Source, values: Array, own: tuple[Hashable, ...]) -> xr.Variable:
    """Turn (*series, *own) values into a variable with ``own`` in the place of time."""
    dims = (*source.dims, *own)
    order = [
        new for old in source.variable.dims for new in (own[::-1] if old == source.dim else [old])
    ]
    values = values if source.dims else values[0]
    return xr.Variable(order, values.transpose([dims.index(dim) for dim in order]))


def result(
    source: Source, values: Array, own: tuple[Hashable, ...], coords: Mapping[Hashable, object]
) -> xr.DataArray:
    """Give values the response's name, series coordinates, and the attributes that still hold."""
    inherited = _without_forecast_times(source, series_coords(source))
    given = {n: v if isinstance(v, xr.Variable) else xr.as_variable(v) for n, v in coords.items()}
    present = inherited | given | source.grid_mappings
    kept = {name: coord_among(variable, present) for name, variable in present.items()}
    attrs = without(source.variable.attrs, OF_STORED_VALUES)
    if mapping := grid_mapping(source.variable):  # an encoding would not survive arithmetic
        attrs["grid_mapping"] = mapping
    # The constructor deep-copies coordinates, which for cftime dates means one at a time.
    dates = {name: kept.pop(name) for name, v in present.items() if _holds_many_objects(name, v)}
    array = xr.DataArray(labelled(source, values, own), kept, attrs=without_absent(attrs, present))
    array.name = source.result_name  # set afterwards, or a dask array's key would become the name
    return array.assign_coords(dates) if dates else array


def forecast_coords(source: Source, clock: Clock, origin: int, steps: tuple[int, ...]) -> Coords:
    """Label one time for each step after the origin."""
    stamps = stamps_like(source, clock, origin + np.array([0, *steps]))
    times = _plain_times(stamps)
    reference_time, period = ((), times[:1].reshape(())), (source.dim, times[1:] - times[0])
    return {
        source.dim: xr.Variable(source.dim, stamps[1:], _time_attrs(source)),
        "horizon": horizon_coord(steps, source.dim),
        **_forecast_times(source, reference_time, period),
    }


def prediction_coords(
    source: Source, clock: Clock, order: np.ndarray, steps: tuple[int, ...]
) -> Coords:
    """Label the data's own times, in the given order, by step."""
    coords = _without_forecast_times(source, time_coords(source, order))
    if source.dim in coords:
        coords[source.dim] = coords[source.dim].copy(deep=False)
        coords[source.dim].attrs = _time_attrs(source)
    # cftime dates are slow to locate, and with no gaps the two ends are enough.
    first, last = clock.locate(source.index[order[[0, -1]]])[0]
    gaps = last - first >= len(order)
    targets = clock.locate(source.index)[0][order] if gaps else np.arange(first, last + 1)
    return {
        **coords,
        "horizon": horizon_coord(steps),
        **origin_coords(source, clock, targets, steps),
    }


def origin_coords(
    source: Source, clock: Clock, targets: np.ndarray, steps: tuple[int, ...]
) -> Coords:
    """Give the origin and lead of forecasts that are laid out by (target tick, step)."""
    dims = (source.dim, "horizon")
    origins = np.subtract.outer(targets, steps)
    if clock.base.has_year_zero is False:  # there are no dates, and so no data, before year 1
        year_one = clock.base.month_start(np.array([(1 - 1970) * 12]))
        days_before = (clock.numbers(targets[:1]) - year_one)[0] / clock.base.day
        # Finding its tick can be slow, so first rule it out: no step spans two of these.
        if days_before < 2 * steps[-1] * max(clock.pace.step_days or 0, 366):
            origins = np.maximum(origins, min(clock.nearest(year_one)[0] + 1, targets.min()))
    made, valid = _times_at(source, clock, origins, targets[:, None])
    return _forecast_times(source, (dims, made), _periods(clock, dims, made, valid))


def backtest_coords(
    source: Source, clock: Clock, origins: Origins, steps: tuple[int, ...]
) -> Coords:
    """Label forecasts by origin and step, with the target time of each."""
    dims, ticks = ("origin", "horizon"), np.array(origins)
    targets = np.add.outer(ticks, steps)
    made, valid = _times_at(source, clock, ticks[:, None], targets)
    period = _periods(clock, dims, made, valid)
    if isinstance(source.index, pd.PeriodIndex):
        valid = clock.stamps(targets.ravel()).to_numpy().reshape(targets.shape)
    described = _describe_times(source, "target time", "time")
    return {
        "origin": time_coord(source, clock, ticks, "origin"),
        "horizon": horizon_coord(steps),
        source.dim: xr.Variable(dims, valid, described, fastpath=True),
        **_forecast_times(source, ("origin", made[:, 0]), period),
    }


def series_coords(source: Source) -> Coords:
    """Return the coordinates that do not vary in time."""
    coords = source.coords
    return {name: coord_among(v, coords) for name, v in coords.items() if source.dim not in v.dims}


def time_coords(source: Source, order: np.ndarray) -> Coords:
    """Return the coordinates that vary in time, with the times in the given order."""
    coords = source.coords
    timed = {name: coord_among(v, coords) for name, v in coords.items() if source.dim in v.dims}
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


def time_coord(source: Source, clock: Clock, ticks: np.ndarray, dim: Hashable) -> xr.Variable:
    """Make a coordinate of new stamps, described as the data's are."""
    attrs = _time_attrs(source) if dim == source.dim else _time_units(source)
    return xr.Variable((dim,), stamps_like(source, clock, ticks), attrs)


def horizon_coord(steps: tuple[int, ...], dim: Hashable = "horizon") -> xr.Variable:
    """Make the coordinate of steps. It has no units, which netCDF would decode as durations."""
    return xr.Variable((dim,), np.array(steps), HORIZON_ATTRS)


# The forecast's reference time and period

_Values = tuple[str | tuple[str, ...], np.ndarray]  # dimensions and values


def _forecast_times(source: Source, reference_time: _Values, period: _Values) -> Coords:
    """Make CF's two coordinates. Their standard names are used only where there are units."""
    durations = period[1]
    attrs: Attrs = {"long_name": "time since the origin"}
    if durations.dtype == object:  # differences of cftime dates
        durations = durations.astype("m8[us]")
    if units := _time_units(source).get("units"):
        attrs["units"] = str(units).partition(" since ")[0]
    if durations.dtype.kind == "m" or " since " in str(units):
        attrs["standard_name"] = PERIOD
    described = _describe_times(source, "forecast origin", REFERENCE_TIME)
    # Without fastpath, xarray passes each array of times through a pandas Series.
    coords = {
        REFERENCE_TIME: xr.Variable(*reference_time, described, fastpath=True),
        PERIOD: xr.Variable(period[0], durations, attrs, fastpath=True),
    }
    taken = (source.response, *source.variable.dims)
    return {f"{name}_" if name in taken else name: variable for name, variable in coords.items()}


def _periods(clock: Clock, dims: tuple[str, str], made: np.ndarray, valid: np.ndarray) -> _Values:
    """Subtract origins from targets. If all steps are equally long, one row says it all."""
    if isinstance(clock, StepClock) and not clock.base.local:
        return dims[1], valid[-1] - made[-1]
    return dims, valid - made


def _times_at(source: Source, clock: Clock, *ticks: np.ndarray) -> list[np.ndarray]:
    """Turn arrays of ticks into times, making each stamp only once."""
    first, last = min(part.min() for part in ticks), max(part.max() for part in ticks)
    times = _plain_times(stamps_like(source, clock, np.arange(first, last + 1)))
    return [times[part - first] for part in ticks]


def _plain_times(stamps: pd.Index) -> np.ndarray:
    """Return stamps as NumPy holds them in any shape: zoned ones in UTC, periods by their start."""
    if isinstance(stamps, pd.PeriodIndex):
        return stamps.to_timestamp().to_numpy()
    return (stamps if getattr(stamps, "tz", None) is None else stamps.tz_convert(None)).to_numpy()


def _describe_times(source: Source, long_name: str, standard_name: str) -> Attrs:
    """Return the attributes of `_plain_times`."""
    index, units = source.index, _time_units(source)
    attrs: Attrs = {"long_name": long_name + " (UTC)" * (getattr(index, "tz", None) is not None)}
    if index.dtype.kind not in "iufm" or " since " in str(units.get("units")):
        attrs["standard_name"] = standard_name
    return attrs | units


def _time_units(source: Source) -> Attrs:
    """Return the units and calendar of numeric time. xarray writes its own for other kinds."""
    if source.dim not in source.coords or source.index.dtype.kind not in "iuf":
        return {}
    attrs = source.coords[source.dim].attrs
    return {key: attrs[key] for key in ("units", "calendar") if key in attrs}


def _time_attrs(source: Source) -> Attrs:
    """Return the attributes of the data's time that also hold for a result's."""
    if source.dim not in source.coords:
        return {}
    attrs = without(source.coords[source.dim].attrs, OF_STORED_VALUES)
    return without_absent(_without_forecast_role(attrs), ())


def _without_forecast_times(source: Source, coords: Coords) -> Coords:
    """Drop the data's own reference time and period. A dimension keeps its labels."""
    kept = {}
    for name, variable in coords.items():
        if not is_forecast_time(name, variable):
            kept[name] = variable
        elif name in source.variable.dims:
            kept[name] = variable.copy(deep=False)
            kept[name].attrs = _without_forecast_role(variable.attrs)
    return kept


def _without_forecast_role(attrs: Attrs) -> Attrs:
    if str(attrs.get("standard_name")) not in FORECAST_TIMES:
        return attrs
    return without(attrs, ("standard_name", "long_name"))


def _holds_many_objects(name: Hashable, variable: xr.Variable) -> bool:
    return variable.dtype == object and name not in variable.dims and variable.size > 100

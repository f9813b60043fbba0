"""Leading predictors that are themselves forecasts, by time of issue and lead."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import listing, warn
from xforecast.features.columns import as_slice, spread_name
from xforecast.kernels.tiles import Array
from xforecast.labels.clocks import Clock, MonthClock, StepClock, refuse_repeats
from xforecast.labels.issue_dims import (
    IssueDims,
    bounds_name,
    issue_dims,
    with_issue_dims,
    with_origin_dim,
)
from xforecast.labels.members import mean_and_spread
from xforecast.labels.source import Source, check_numeric, find_variable, labels_of

_DAY = 86_400
_MONTH = 365.25 / 12 * _DAY
_SECONDS = {
    **dict.fromkeys(["millisecond", "ms"], 1e-3),
    **dict.fromkeys(["second", "sec", "s"], 1),
    **dict.fromkeys(["minute", "min"], 60),
    **dict.fromkeys(["hour", "hr", "h"], 3600),
    **dict.fromkeys(["day", "d"], _DAY),
    "week": 7 * _DAY,
    **dict.fromkeys(["month", "mon"], _MONTH),
    "quarter": 3 * _MONTH,
    **dict.fromkeys(["year", "yr"], 12 * _MONTH),
    "microsecond": 1e-6,
    "nanosecond": 1e-9,
}
_STEPS = ("", "1", "step", "steps")
_REMEDY = "To count steps of the clock, give the leads as whole numbers with no units."


class Issues(NamedTuple):
    """One forecast's issues in the history, the data or the future."""

    where: str
    arrays: dict[str, Array]  # (*series, issue, lead) values by name, and an ensemble's spread
    places: np.ndarray  # (step, origin) places in the last two axes, flattened; -1 for none


def is_issued(source: Source, name: str) -> bool:
    """Tell whether a variable holds forecasts."""
    return issue_dims(source.data, name, source.dims) is not None


def ensembles_among(source: Source, names: Iterable[str]) -> tuple[str, ...]:
    """List the forecasts that have several members, unless the response has the same ones."""
    data = source.data
    return tuple(name for name in names if _has_spread(data, issue_dims(data, name, source.dims)))


def read_issues(
    source: Source,
    clock: Clock,
    name: str,
    holders: Mapping[str, xr.Dataset],
    origins: np.ndarray,
    steps: np.ndarray,
    with_spread: bool,
) -> Iterator[Issues]:
    """Find, for each (step, origin), the latest issue made by then and its lead to the target.

    Where several ``holders`` have a place, the last one's counts.
    """
    newest = np.full((len(steps), len(origins)), -np.inf)
    for where, data in holders.items():
        check_numeric(find_variable(data, name, where), name, "The model reads it as a number.")
        data = with_issue_dims(data, source.data, source.response)
        if issue_dims(data, name, source.dims) is None:
            data = with_origin_dim(data, name)
        dims = _require_dims(data, name, source, where, with_spread)
        used, places, made = _places(data, dims, clock, origins, steps)
        places[made < newest] = -1
        newest = np.where(places >= 0, made, newest)
        axes = (*dims.members, dims.origin, dims.lead)
        values = source.array(name, axes, None if data is source.data else data, where)
        arrays = {name: values[..., as_slice(used), :]}
        if dims.members:
            members = tuple(range(len(source.shape), values.ndim - 2))
            arrays[name], spread = mean_and_spread(arrays[name], members)
            arrays |= {spread_name(name): spread} if with_spread else {}
        yield Issues(where, arrays, places)


def _has_spread(data: xr.Dataset, dims: IssueDims | None) -> bool:
    return dims is not None and any(data.sizes[dim] > 1 for dim in dims.members)


def _require_dims(
    data: xr.Dataset, name: str, source: Source, where: str, with_spread: bool
) -> IssueDims:
    dims = issue_dims(data, name, source.dims)
    if dims is None or not {dims.origin, dims.lead} <= set(data.variables):
        raise ValueError(
            f"{name!r} is read as a forecast, so in {where} it needs the dimensions 'origin' (when "
            "it was issued) and 'horizon' (how far ahead), each with a coordinate. Other names "
            "need the standard_name 'forecast_reference_time' or 'forecast_period'."
        )
    if with_spread and not _has_spread(data, dims):
        raise ValueError(
            f"The model reads the mean and the spread of the members of {name!r}, but in {where} "
            "it has no members to compare. Pass them all, or fit on their mean."
        )
    return dims


def _places(
    data: xr.Dataset, dims: IssueDims, clock: Clock, origins: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the issues that are read, the places among them, and each origin's time of issue."""
    issues, leads = (labels_of(data, dim) for dim in dims[:2])
    assert issues is not None
    assert leads is not None
    if not len(issues):
        return np.empty(0, int), np.full((len(steps), len(origins)), -1), np.zeros(len(origins))
    if leads.dtype.kind not in "iufm" or not leads.is_unique or leads.hasnans:
        raise ValueError(
            f"{dims.lead!r} must hold distinct leads, as numbers or durations, not "
            f"{listing(leads)}."
        )
    made = clock.base.numbers(issues)
    refuse_repeats(issues, made)
    order = np.argsort(made)
    latest = np.searchsorted(_next_ticks(clock, issues)[order], origins, side="right") - 1
    used, issue = np.unique(order[np.maximum(latest, 0)], return_inverse=True)
    targets, on_clock = _targets(data, dims, clock, issues[used])

    # Number each (target, issue) pair, and look the wanted pairs up among those on offer.
    rows, columns = np.nonzero(on_clock)
    offered, first = np.unique(targets[rows, columns] * len(used) + rows, return_index=True)
    wanted = (origins + steps[:, None]) * len(used) + issue
    found = pd.Index(offered).get_indexer(wanted.ravel()).reshape(wanted.shape)
    places = (rows * len(leads) + columns)[first]
    return used, np.where((latest >= 0) & (found >= 0), places[found], -1), made[used][issue]


def _next_ticks(clock: Clock, issues: pd.Index) -> np.ndarray:
    """Return each issue's tick. One made between two, such as at the weekend, has the later."""
    ticks, off = clock.locate(issues)
    return ticks + (off & (clock.numbers(ticks) < clock.base.numbers(issues)))


def _targets(
    data: xr.Dataset, dims: IssueDims, clock: Clock, issues: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """Return the tick that each (issue, lead) is for, and whether it falls on the clock at all.

    Leads of 0.5, 1.5... steps are the middles of the first, second... step from the issue. Each
    is for the stamp of that step, so on daily data a lead of half a day is the day of issue.
    """
    horizon = data.variables[dims.lead]
    leads, units = horizon.values, str(horizon.attrs.get("units", "")).strip()
    if leads.dtype.kind == "m":
        leads, units = leads / np.timedelta64(1, "s"), "seconds"
    elif leads.dtype == np.float32:  # which holds an hour, in days, only roughly
        leads = leads.astype(str).astype(float)
    shown = f"{dims.lead!r} ({listing(horizon.to_index())} {horizon.attrs.get('units', '')}"
    shown = shown.strip() + ")"
    spacing = np.diff(np.sort(leads)).min() if len(leads) > 1 else 1
    if (bounds := bounds_name(horizon)) and not _are_middles(leads / spacing):
        warn(
            f"The leads {shown} stand for intervals, but their bounds {bounds!r} are not with "
            "them, so each is read as a time. Pass the Dataset that has the bounds."
        )

    if units.lower() in _STEPS:
        targets, on_clock = _after_steps(clock.ticks(issues), leads - 0.5 * _are_middles(leads))
    elif _seconds_in(units) >= _MONTH and clock.base.kind != "number":
        steps = leads * (_seconds_in(units) / _MONTH) / _months_per_step(clock, shown)
        targets, on_clock = _after_months(clock, issues, steps)
    else:
        lengths = _in_clock_units(leads, units, data[dims.origin], clock)
        targets, on_clock = _after_lengths(clock, issues, lengths)

    # Months differ in length, so a lead such as 30 days would fit only some issues.
    reaches = on_clock.any(axis=1)
    if not (reaches.all() if isinstance(clock, MonthClock) else reaches.any()):
        raise ValueError(
            f"No lead in {shown} takes the issue of {issues[~reaches][0]} to a time on the clock "
            f"({clock}). Shift the leads to the times that they stand for, with assign_coords. "
            f"{_REMEDY}"
        )
    return targets, on_clock


def _are_middles(steps: np.ndarray) -> bool:
    return bool((np.abs(steps % 1 - 0.5) < 1e-6).all())


def _after_lengths(
    clock: Clock, issues: pd.Index, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    def located(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ticks = clock.nearest(numbers.ravel())
        off = clock.differs(clock.numbers(ticks), numbers.ravel())
        return ticks.reshape(numbers.shape), ~off.reshape(numbers.shape)

    numbers = clock.base.numbers(issues)[:, None] + lengths
    targets, on_clock = located(numbers)
    step = (
        clock.step if isinstance(clock, StepClock) else (clock.pace.step_days or 0) * clock.base.day
    )
    if not step or not _are_middles(lengths / step):
        return targets, on_clock
    # A step is stamped at its middle, as climate models do, or else at its start.
    starts, at_start = located(numbers - np.asarray(step / 2).astype(numbers.dtype))
    return np.where(on_clock, targets, starts), on_clock | at_start


def _after_months(
    clock: Clock, issues: pd.Index, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not _are_middles(steps):
        return _after_steps(clock.ticks(issues), steps)
    # Whole months follow an issue that opens one, wherever in them the stamps lie.
    made = clock.base.numbers(issues)
    opening = clock.base.month_start(clock.base.month_of(made))
    targets, on_clock = _after_steps(_next_ticks(clock, clock.base.index(opening)), steps - 0.5)
    return targets, on_clock & (made - opening < clock.base.day)[:, None]


def _after_steps(issued: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    whole = np.rint(steps).astype(np.int64)
    targets = issued[:, None] + whole
    return targets, np.broadcast_to(np.abs(steps - whole) < 1e-6, targets.shape)


def _seconds_in(units: str) -> float:
    """Read a unit of time, such as ``"hours"`` or ``"days since 2000-01-01"``."""
    word = units.lower().partition(" since ")[0].strip()
    if (seconds := _SECONDS.get(word, _SECONDS.get(word.removesuffix("s")))) is None:
        raise ValueError(
            f"The units {units!r} of an issued forecast are not a length of time such as 'hours', "
            f"'days' or 'months'. {_REMEDY}"
        )
    return seconds


def _months_per_step(clock: Clock, leads: str) -> int:
    months = (clock.pace.step_days or 0) * _DAY / _MONTH
    if round(months) < 1 or abs(months - round(months)) > 0.01:
        raise ValueError(
            f"The leads are {leads}, but the clock ({clock}) does not count months, which "
            f"differ in length. Give the leads in days. {_REMEDY}"
        )
    return round(months)


def _in_clock_units(
    leads: np.ndarray, units: str, origin: xr.DataArray, clock: Clock
) -> np.ndarray:
    """Convert leads to the units of the clock's numbers."""
    seconds = leads * float(_seconds_in(units))
    if _seconds_in(units) >= 60:  # a fraction such as 1/24 day is rounded
        seconds = np.rint(seconds)
    if clock.base.kind != "number":
        return np.rint(seconds * (clock.base.day // _DAY)).astype(np.int64)
    if "units" not in origin.attrs:
        raise ValueError(
            f"A lead is a length of time ({units}), but time is a plain number. Use dates, or "
            f"say what it counts: ds.{origin.name}.attrs['units'] = {units!r}. {_REMEDY}"
        )
    return seconds / _seconds_in(str(origin.attrs["units"]))

"""Leading predictors that are themselves forecasts, issued by (origin, horizon)."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import listing
from xforecast.labels.clocks import Clock, MonthClock, refuse_repeats
from xforecast.labels.source import find_variable, labels_of

ISSUE_DIMS = ("origin", "horizon")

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
_REMEDY = "To count steps of the clock, give 'horizon' whole numbers and no units."


def is_issued(variable: xr.Variable) -> bool:
    """Tell whether a variable holds forecasts."""
    return set(ISSUE_DIMS) <= set(variable.dims)


def issue_places(
    data: xr.Dataset, name: str, clock: Clock, origins: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Find, for each (step, origin), the latest issue made by then and its lead to the target.

    Returns places in the flattened (origin, horizon) axes, with -1 where there is none.
    """
    issues, leads = (labels_of(data, dim) for dim in ISSUE_DIMS)
    if not is_issued(find_variable(data, name, "the data")) or issues is None or leads is None:
        raise ValueError(
            f"{name!r} is read as a forecast, so it needs the dimensions 'origin' (when it was "
            "issued) and 'horizon' (how far ahead), each with a coordinate."
        )
    if not len(issues):
        return np.full((len(steps), len(origins)), -1)
    if leads.dtype.kind not in "iufm" or not leads.is_unique or leads.hasnans:
        raise ValueError(
            f"'horizon' must hold distinct leads, as numbers or durations, not {listing(leads)}."
        )
    made = clock.base.numbers(issues)
    refuse_repeats(issues, made)
    # An issue that is made between ticks, such as at the weekend, is known from the next one.
    issued, off = clock.locate(issues)
    issued = issued + (off & (clock.numbers(issued) < made))
    order = np.argsort(made)
    latest = np.searchsorted(issued[order], origins, side="right") - 1
    used, issue = np.unique(order[latest], return_inverse=True)
    targets, on_clock = _targets(data, clock, issues[used])

    # Number each (target, issue) pair, and look the wanted pairs up among those on offer.
    rows, columns = np.nonzero(on_clock)
    offered, first = np.unique(targets[rows, columns] * len(used) + rows, return_index=True)
    wanted = (origins + steps[:, None]) * len(used) + issue
    found = pd.Index(offered).get_indexer(wanted.ravel()).reshape(wanted.shape)
    places = (used[rows] * len(leads) + columns)[first]
    return np.where((latest >= 0) & (found >= 0), places[found], -1)


def _targets(data: xr.Dataset, clock: Clock, issues: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Return the tick that each (issue, lead) is for, and whether it falls on the clock at all."""
    horizon = data.variables["horizon"]
    leads, units = horizon.values, str(horizon.attrs.get("units", "")).strip()
    if leads.dtype.kind == "m":
        leads, units = leads / np.timedelta64(1, "s"), "seconds"
    elif leads.dtype == np.float32:  # which holds an hour, in days, only roughly
        leads = leads.astype(str).astype(float)
    shown = f"{listing(horizon.to_index())} {horizon.attrs.get('units', '')}".strip()

    if units.lower() in _STEPS:
        targets, on_clock = _after_steps(clock.ticks(issues), leads)
    elif _seconds_in(units) >= _MONTH and clock.base.kind != "number":
        months = leads * (_seconds_in(units) / _MONTH)
        targets, on_clock = _after_steps(
            clock.ticks(issues), months / _months_per_step(clock, shown)
        )
    else:
        lengths = _in_clock_units(leads, units, data.variables["origin"], clock)
        numbers = clock.base.numbers(issues)[:, None] + lengths
        ticks = clock.nearest(numbers.ravel())
        on_clock = ~clock.differs(clock.numbers(ticks), numbers.ravel()).reshape(numbers.shape)
        targets = ticks.reshape(numbers.shape)

    # Months differ in length, so a lead such as 30 days would fit only some issues.
    reaches = on_clock.any(axis=1)
    if not (reaches.all() if isinstance(clock, MonthClock) else reaches.any()):
        raise ValueError(
            f"No lead in 'horizon' ({shown}) takes the issue of {issues[~reaches][0]} "
            f"to a time on the clock ({clock}). Shift the leads to the times that they stand for, "
            f"with assign_coords. {_REMEDY}"
        )
    return targets, on_clock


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
            f"'horizon' holds {leads}, but the clock ({clock}) does not count months, which "
            f"differ in length. Give the leads in days. {_REMEDY}"
        )
    return round(months)


def _in_clock_units(leads: np.ndarray, units: str, origin: xr.Variable, clock: Clock) -> np.ndarray:
    """Convert leads to the units of the clock's numbers."""
    seconds = leads * float(_seconds_in(units))
    if _seconds_in(units) >= 60:  # a fraction such as 1/24 day is rounded
        seconds = np.rint(seconds)
    if clock.base.kind != "number":
        return np.rint(seconds * (clock.base.day // _DAY)).astype(np.int64)
    if "units" not in origin.attrs:
        raise ValueError(
            f"'horizon' is a length of time ({units}), but time is a plain number. Use dates, or "
            f"say what it counts: ds.origin.attrs['units'] = {units!r}. {_REMEDY}"
        )
    return seconds / _seconds_in(str(origin.attrs["units"]))

"""Features read from the clock at the target time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from numbers import Real
from typing import NamedTuple

import numpy as np

from xforecast.checks import as_tuple, one_of, whole_number

#: Calendar fields at each time, by name: those below, "tick", `phase_field` and `days_field`.
Timeline = Mapping[str, np.ndarray]

CYCLE_DAYS = {"day": 1.0, "week": 7.0, "year": 365.25}
FIELD_LEVELS: dict[str, range | None] = {
    "minute": None,
    "hour": range(24),
    "weekday": range(7),
    "day": None,
    "dayofyear": None,
    "week": range(1, 54),
    "month": range(1, 13),
    "quarter": range(1, 5),
    "year": None,
    "season": None,
}
_OTHER_NAMES = {"dayofweek": "weekday", "weekofyear": "week"}


class Pace(NamedTuple):
    """A clock's season, in steps, and the length of its step."""

    season: int
    step_days: float | None  # None when times are not dates

    def check_dates(self, wanted: str, remedy: str) -> float:
        """Return the length of a step in days, for something that needs dates."""
        if self.step_days is None:
            raise ValueError(f"{wanted} needs dates, but the times are plain numbers. {remedy}")
        return self.step_days

    def steps_in(self, period: float | str) -> float:
        """Count the steps in a cycle."""
        if not isinstance(period, str):
            return period
        days = self.check_dates(f"The period {period!r}", "Give the period as a number of steps.")
        return CYCLE_DAYS[period] / days


@dataclass(frozen=True, init=False)
class Calendar:
    """Calendar fields of the target time, in local time. They need no ``future=``.

    Parameters
    ----------
    *fields : str
        Categorical: ``"hour"``, ``"weekday"`` (Monday is 0), ``"week"`` (the ISO week, 1 to 53),
        ``"month"``, ``"quarter"`` and ``"season"`` (the step's place in the season, which also
        works on integer time).
        Numeric: ``"minute"``, ``"day"``, ``"dayofyear"`` and ``"year"``.
        By default, those of hour, weekday and month that the clock moves through.

    Examples
    --------
    >>> import xforecast as xf
    >>> weather = xf.datasets.seattle_weather()
    >>> model = weather.direct.fit("wind", response_lags=1, features=[xf.Calendar()])
    >>> model.prepared_predictor_names
    ('wind_Lag1', 'weekday_Step1', 'month_Step1')
    """

    fields: tuple[str, ...]

    def __init__(self, *fields: str) -> None:
        names = [name for field in fields for name in as_tuple(field)]
        names = [_OTHER_NAMES.get(str(name), name) for name in names]
        checked = (one_of(name, "calendar field", FIELD_LEVELS) for name in names)
        object.__setattr__(self, "fields", tuple(dict.fromkeys(checked)))

    def on(self, pace: Pace) -> Calendar:
        """Fill in the defaults that depend on the clock."""
        if not self.fields:
            days = pace.step_days
            if days is None:
                return Calendar("season").on(pace)
            moving = [
                f for f, most in (("hour", 0.9), ("weekday", 6), ("month", 360)) if days < most
            ]
            return Calendar(*(moving or ["year"]))
        if set(self.fields) != {"season"}:
            pace.check_dates(repr(self), "Use Calendar('season') with season=, or Fourier(period).")
        if "season" in self.fields and pace.season == 1:
            raise ValueError("Calendar needs a season on this clock. Pass season= to fit.")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names, before the step is added."""
        return self.fields

    def levels(self, name: str, pace: Pace) -> range | None:
        """Return a field's categories, or None if it is a number."""
        return range(pace.season) if name == "season" else FIELD_LEVELS[name]

    def compute(self, timeline: Timeline) -> list[np.ndarray]:
        """Return each field at every time."""
        return [timeline[name] for name in self.fields]


@dataclass(frozen=True)
class Fourier:
    """Sines and cosines of the target time's place in a cycle. They need no ``future=``.

    Parameters
    ----------
    period : float or {"day", "week", "year"}
        A number of steps, or a cycle of the calendar, which follows leap years and local time.
    order : int
        How many harmonics. More draw a sharper shape.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.Fourier("year", 2).names
    ('year_Sin1', 'year_Cos1', 'year_Sin2', 'year_Cos2')
    """

    period: float | str
    order: int = 1

    def __post_init__(self) -> None:
        check_period(self.period)
        whole_number(self.order, "Fourier's order")

    def on(self, pace: Pace) -> Fourier:
        """Check the feature against a clock."""
        steps = pace.steps_in(self.period)
        if self.order > steps / 2 + 0.01:
            raise ValueError(
                f"{self} asks for more harmonics than a cycle of {steps:.4g} steps holds. "
                "Lower the order to half the steps, or use a longer period."
            )
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names, before the step is added."""
        cycle = self.period if isinstance(self.period, str) else f"period{self.period:g}"
        return tuple(f"{cycle}_{w}{k + 1}" for k in range(self.order) for w in ("Sin", "Cos"))

    @property
    def fields(self) -> tuple[str, ...]:
        """What it reads from the timeline."""
        return (phase_field(self.period),)

    def levels(self, name: str, pace: Pace) -> None:
        """Return None, since waves are numbers."""

    def compute(self, timeline: Timeline) -> list[np.ndarray]:
        """Return each wave at every time."""
        turn = np.exp(2j * np.pi * phase(timeline, self.period))
        harmonics = accumulate([turn] * self.order, np.multiply)
        # sin(pi) computes as 1e-16. Round it to 0, or standardising would magnify that error.
        return [wave.round(12) for each in harmonics for wave in (each.imag, each.real)]


def check_period(period: object) -> None:
    """Refuse what is neither a calendar cycle nor a number of steps."""
    if isinstance(period, str):
        one_of(period, "period", CYCLE_DAYS)
    elif not isinstance(period, Real) or not 1 < float(period) < np.inf:
        raise ValueError(f"A period is 'day', 'week', 'year' or over 1 step, not {period!r}.")


def phase_field(period: float | str) -> str:
    """Name the timeline field that a cycle is read from."""
    return f"phase of {period}" if isinstance(period, str) else "tick"


def days_field(end: int, offset: int) -> str:
    """Name the field that has a step's first day (0), or the day after its last (1)."""
    return f"days {end} {offset}"


def phase(timeline: Timeline, period: float | str) -> np.ndarray:
    """Return the fraction of the cycle that has passed at each time."""
    values = timeline[phase_field(period)]
    return values if isinstance(period, str) else values % period / period

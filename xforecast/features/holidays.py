"""Public holidays as a feature of the clock."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from xforecast.checks import one_of, whole_number
from xforecast.features.seasons import Pace, Timeline, days_field

if TYPE_CHECKING:
    from holidays import HolidayBase

MOST_AROUND = 60


@dataclass(frozen=True)
class Holidays:
    """Public holidays at and around the target time, in local time. They need no ``future=``.

    On daily or finer data a column is 1 all through a holiday. On coarser data it counts the
    holidays within the step. A week ends at its stamp if that is a Friday, Saturday or Sunday,
    and otherwise begins there. Dates come from the ``holidays`` package, and include days that
    are observed in place of a weekend. Years that the package does not cover have none.

    Parameters
    ----------
    country : str
        An ISO 3166 code, such as ``"US"`` or ``"AU"``.
    subdiv : str, optional
        A state or province, such as ``"VIC"``. By default only national holidays count.
    before, after : int, default 1
        How many days before and after a holiday get a column each. Where steps are longer than
        a day, these count steps.

    Examples
    --------
    >>> import xforecast as xf
    >>> weather = xf.datasets.seattle_weather()
    >>> features = [xf.Holidays("US", "WA", after=0)]
    >>> prepared = weather.direct.prepare("wind", response_lags=[], features=features)
    >>> print(prepared.frame(1).loc["2015-07-02":"2015-07-05"].iloc[:, :2])
                holiday_US_WA_Step1  holiday_US_WA_Before1_Step1
    time
    2015-07-02                  0.0                          1.0
    2015-07-03                  1.0                          1.0
    2015-07-04                  1.0                          0.0
    2015-07-05                  0.0                          0.0
    """

    country: str
    subdiv: str | None = None
    _: KW_ONLY
    before: int = 1
    after: int = 1

    def __post_init__(self) -> None:
        for name in ("before", "after"):
            if whole_number(getattr(self, name), name, 0) > MOST_AROUND:
                raise ValueError(f"{name} can be at most {MOST_AROUND}, as each day is a column.")
        _calendar(self.country, self.subdiv)

    def on(self, pace: Pace) -> Holidays:
        """Check the feature against a clock."""
        pace.check_dates("Holidays", "Use dates, or mark the holidays in a leading predictor.")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names, before the step is added."""
        place = "_".join(filter(None, ["holiday", self.country, self.subdiv]))
        return tuple(
            f"{place}_{'Before' if offset > 0 else 'After'}{abs(offset)}" if offset else place
            for offset in self._offsets
        )

    @property
    def fields(self) -> tuple[str, ...]:
        """What it reads from the timeline."""
        return tuple(days_field(end, offset) for offset in self._offsets for end in (0, 1))

    def levels(self, name: str, pace: Pace) -> None:
        """Return None, since counts are numbers."""

    def compute(self, timeline: Timeline) -> list[np.ndarray]:
        """Count the holidays of each column at every time."""
        days = np.array([timeline[name] for name in self.fields], np.int64)
        years = np.array([days.min(), days.max()], "M8[D]").astype("M8[Y]").astype(int) + 1970
        passed = np.searchsorted(_days_off(self.country, self.subdiv, *years.tolist()), days)
        return list((passed[1::2] - passed[::2]).astype(float))

    @property
    def _offsets(self) -> list[int]:
        """How far after the target each column looks."""
        return [*range(self.before + 1), *range(-1, -self.after - 1, -1)]


def _calendar(country: str, subdiv: str | None, years: range | None = None) -> HolidayBase:
    import holidays  # slow to import, and seldom needed

    regions = holidays.list_supported_countries()
    one_of(country, "country code", regions)
    if subdiv is not None:
        if not regions[country]:
            raise ValueError(f"{country!r} has the same holidays everywhere. Leave out subdiv.")
        one_of(subdiv, f"subdivision of {country}", regions[country])
    return holidays.country_holidays(country, subdiv, years)


@lru_cache(64)
def _days_off(country: str, subdiv: str | None, first: int, last: int) -> np.ndarray:
    """List the holidays of some years in order, as days since 1970."""
    known = _calendar(country, subdiv)
    years = range(max(first, known.start_year), min(last, known.end_year) + 1)
    if not years:
        raise ValueError(
            f"The holidays of {country!r} are known from {known.start_year} to {known.end_year}, "
            f"but the times lie in {first} to {last}. Mark them in a leading predictor instead."
        )
    return np.array(sorted(_calendar(country, subdiv, years)), "M8[D]").astype(np.int64)

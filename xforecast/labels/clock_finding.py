"""Finding the clock that a time index follows, or the one that ``freq`` names."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from xforecast.checks import brief, listing
from xforecast.labels.clocks import Clock, MonthClock, OffsetClock, StepClock, refuse_repeats
from xforecast.labels.date_codes import date_codes
from xforecast.labels.pattern_clock import PatternClock
from xforecast.labels.pattern_finding import patterns_of_days, patterns_of_months
from xforecast.labels.timebase import Timebase

Frequency: TypeAlias = str | float | datetime.timedelta | np.timedelta64 | offsets.BaseOffset
#: Stamps as numbers, and the time base that they are counted in.
_Reading: TypeAlias = tuple[Timebase, np.ndarray]

_MONTHS_IN = {
    offsets.MonthBegin: 1,
    offsets.MonthEnd: 1,
    offsets.QuarterBegin: 3,
    offsets.QuarterEnd: 3,
    offsets.YearBegin: 12,
    offsets.YearEnd: 12,
}


class _Match(NamedTuple):
    """How well the stamps lie on one clock."""

    clock: Clock
    ticks: np.ndarray
    n_off: int

    @classmethod
    def of(cls, clock: Clock, index: pd.Index) -> _Match:
        ticks, off = clock.locate(index)
        return cls(clock, ticks, int(np.count_nonzero(off)))

    @property
    def filled(self) -> float:
        """The share of the clock's stamps, from the data's first to its last, that are present."""
        return len(self.ticks) / (abs(int(self.ticks[-1] - self.ticks[0])) + 1)


def find_clock(index: pd.Index, freq: Frequency | None = None) -> Clock:
    """Return the likeliest clock that every stamp lies on, or say what is in the way."""
    base = Timebase.of(index)
    numbers = base.numbers(index)
    if not (np.diff(numbers) > 0).all():
        refuse_repeats(index, numbers)
        index, numbers = index[np.argsort(numbers)], np.sort(numbers)
    if freq is None:
        return _guess_clock(index, base, numbers)
    if base.kind == "period" and isinstance(freq, str):
        with suppress(ValueError):  # periods have names of their own, such as "M"
            freq = pd.Period("2000", freq).freq
    # As in pandas, hours and shorter units are elapsed time, even 24 of them.
    wall_first = base.zone is not None and not _is_duration(_as_offset(freq))
    matches = []
    for reading in _readings(index, base, numbers, wall_first):
        for clock in _named(*reading, freq):
            matches.append(_Match.of(clock, index))
            if not matches[-1].n_off:
                return clock
    return _closest(matches, index)


def _readings(
    index: pd.Index, base: Timebase, numbers: np.ndarray, wall_first: bool
) -> Iterator[_Reading]:
    """Read zoned stamps both on the wall clock and as elapsed time, and others as they are."""
    if base.zone is None or not wall_first:
        yield base, numbers
    if base.zone is not None:
        wall = replace(base, local=True)
        yield wall, wall.numbers(index)
        if wall_first:
            yield base, numbers


def _guess_clock(index: pd.Index, base: Timebase, numbers: np.ndarray) -> Clock:
    """Choose the clock that leaves the fewest stamps absent, and a plain one if there is a tie."""
    if len(index) < 2:
        raise ValueError(f"One stamp in {index.name!r} shows no clock. Pass more data, or freq=.")
    if base.kind == "number":
        _refuse_date_codes(index, numbers)
    daily = base.zone is not None and bool(np.median(np.diff(numbers)) > 0.9 * base.day)
    matches = []
    for reading in _readings(index, base, numbers, wall_first=daily):
        for clock in _guesses(*reading):
            matches.append(match := _Match.of(clock, index))
            if not match.n_off and match.filled >= 1:
                return clock
        if any(not match.n_off and match.filled > 0.5 for match in matches):
            break
    named = any(isinstance(match.clock, OffsetClock) and not match.n_off for match in matches)
    if base.has_dates and not named:
        # Weekly stamps of which a few are a day late would fill half of a two-day pattern.
        least = 0.6 if all(match.n_off for match in matches) else 0.5
        for reading in _readings(index, base, numbers, wall_first=True):
            patterns = (_Match.of(clock, index) for clock in _patterns(*reading, index))
            matches += [match for match in patterns if match.filled > least]
    on_clock = [match for match in matches if not match.n_off]
    if not on_clock:
        return _closest(matches, index)
    best = max(on_clock, key=lambda match: match.filled)
    if best.filled > 0.5:
        return best.clock
    gaps = best.ticks[:-1][np.diff(best.ticks) > 1] + 1
    remedy = "number the times with integers" if base.has_dates else "parse any that are dates"
    raise ValueError(
        f"The clock of {index.name!r} seems to be {best.clock}, but then {1 - best.filled:.0%} of "
        f"its stamps are absent, from {listing(best.clock.stamps(gaps[:5]))}. Pass freq= to "
        f"confirm that clock or name another, resample, or {remedy}."
    )


def _closest(matches: Iterable[_Match], index: pd.Index) -> Clock:
    """Return the clock with the fewest stamps off it, or raise the error that shows them."""
    clock = min(matches, key=lambda match: match.n_off).clock
    clock.ticks(index)
    return clock


def _refuse_date_codes(index: pd.Index, numbers: np.ndarray) -> None:
    if codes := date_codes(numbers):
        name, code = index.name, codes[0]
        conversion = code.conversion(f"ds[{name!r}].values.astype(int)")
        raise ValueError(
            f"{name!r} holds numbers from {numbers[0]:.0f} to {numbers[-1]:.0f} that look like a "
            f"{' or a '.join(code.name for code in codes)}, so counting on would give dates that "
            "do not exist. Pass freq=1 for numbers that count steps, and parse any that are dates: "
            f"ds[{name!r}] = {conversion}, or give from_frame or read_csv "
            f"date_format={code.date_format!r}."
        )


def _patterns(base: Timebase, numbers: np.ndarray, index: pd.Index) -> Iterator[PatternClock]:
    if np.diff(numbers).min() >= 27 * base.day:
        months = np.diff(base.month_of(numbers))
        for clock in _month_clocks(base, numbers, max(int(np.gcd.reduce(months)), 1)):
            if not _Match.of(clock, index).n_off:
                yield from patterns_of_months(clock, numbers)
                return
    yield from patterns_of_days(base, numbers)


def _guesses(base: Timebase, numbers: np.ndarray) -> Iterator[Clock]:
    """Propose the clocks that pandas has names for, likeliest first."""
    gaps = np.diff(numbers)
    gaps = gaps[gaps > 0] if (gaps > 0).any() else np.array([base.day])
    if gaps.dtype.kind == "f":
        # Rounding blurs each gap, so count the steps in all of them and divide the whole span.
        steps = np.rint(gaps / np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.25)])).sum()
        yield _step_clock(base, numbers, float(np.ptp(numbers) / steps))
        return
    step = _usual_step(gaps)
    if base.has_dates and step >= 28 * base.day - base.day // 24:
        months = np.diff(base.month_of(numbers))
        if months.any():
            yield from _month_clocks(base, numbers, _usual_step(months[months > 0]))
    if base.kind in ("date", "period") and step % base.day == 0 and step < 7 * base.day:
        yield from _business_days(base, numbers, step)
    yield _step_clock(base, numbers, step)
    if base.kind == "date" and len(numbers) > 2 and step >= 26 * base.day:
        first = pd.Timestamp(int(numbers[0]), unit=base.unit)
        for offset in _weekdays_of_months(first, round(step / base.day / 30.4)):
            if offset.is_on_offset(first):
                yield OffsetClock(base, int(numbers[0]), offset)


def _business_days(base: Timebase, numbers: np.ndarray, step: int) -> Iterator[PatternClock]:
    """Propose every business day, or every few, if the stamps step over a weekend."""
    weekdays = base.weekday(numbers)
    if weekdays.max() > 4 or not (np.diff(weekdays) < 0).any():
        return
    if step == base.day:
        yield PatternClock.of_business_days(base, int(numbers[0]), "1111100")
    elif len(numbers) > 5:
        days = (numbers // base.day).astype("M8[D]")
        if (n := int(np.gcd.reduce(np.busday_count(days[:-1], days[1:])))) > 1:
            yield PatternClock.of_business_days(base, int(numbers[0]), "1111100", step=n)


def _weekdays_of_months(first: pd.Timestamp, n: int) -> Iterator[offsets.BaseOffset]:
    """List the offsets that pick one weekday in every ``n`` months, such as a third Friday."""
    yield from (offsets.BMonthEnd(n), offsets.BMonthBegin(n))
    yield offsets.WeekOfMonth(n, week=min((first.day - 1) // 7, 3), weekday=first.day_of_week)
    yield offsets.LastWeekOfMonth(n, weekday=first.day_of_week)


def _named(base: Timebase, numbers: np.ndarray, freq: Frequency) -> Iterator[Clock]:
    """Propose the clocks that ``freq`` may mean for these stamps."""
    if base.kind == "number":
        if not isinstance(freq, Real) or not 0 < float(freq) < np.inf:
            raise ValueError(
                f"The times are numbers, so freq must be a step above 0, not {brief(freq)}."
            )
        whole = numbers.dtype.kind == "i" and float(freq).is_integer()
        yield _step_clock(base, numbers, int(float(freq)) if whole else float(freq))
        return
    offset = _as_offset(freq)
    kind = type(offset)
    months = _MONTHS_IN.get(kind, 0)
    if kind is pd.DateOffset and set(offset.kwds) <= {"months", "years"}:
        months = offset.kwds.get("months", 0) + 12 * offset.kwds.get("years", 0)
    if months and base.has_dates:
        yield from _month_clocks(base, numbers, months * offset.n)
    elif isinstance(offset, offsets.Week | offsets.Day):
        yield _step_clock(base, numbers, offset.n * base.day * (7 if kind is offsets.Week else 1))
    elif isinstance(offset, offsets.Tick):
        yield _step_clock(base, numbers, max(offset.nanos // (1 if base.unit == "ns" else 1000), 1))
    elif base.kind not in ("date", "period"):
        raise ValueError(f"freq={freq!r} has no meaning for {base}. Use a fixed step.")
    elif isinstance(offset, offsets.BusinessDay):
        days = getattr(offset, "calendar", None) or np.busdaycalendar()
        weekmask = "".join(str(int(day)) for day in days.weekmask)
        holidays = tuple(days.holidays.astype(int).tolist())
        yield PatternClock.of_business_days(base, int(numbers[0]), weekmask, holidays, offset.n)
    else:
        first = offset.rollforward(pd.Timestamp(int(numbers[0]), unit=base.unit))
        yield OffsetClock(base, int(first.as_unit(base.unit).asm8.view("i8")), offset)


def _is_duration(offset: offsets.BaseOffset) -> bool:
    # In pandas 2 a Day is a Tick, but date_range keeps it on the wall clock all the same.
    return isinstance(offset, offsets.Tick) and not isinstance(offset, offsets.Day)


def _as_offset(freq: Frequency) -> offsets.BaseOffset:
    usable = isinstance(freq, str | datetime.timedelta | np.timedelta64 | offsets.BaseOffset)
    try:
        offset = (
            to_offset(pd.Timedelta(freq) if isinstance(freq, np.timedelta64) else freq)
            if usable
            else None
        )
    except ValueError:
        offset = None
    some_day = pd.Timestamp("2001-01-15")
    if offset is None or offset.n < 1 or some_day + offset <= some_day:
        raise ValueError(
            f"freq={brief(freq)} is not a frequency. Use a pandas one such as 'h', 'D', 'B', 'W', "
            "'MS', 'QS' or 'YS', a Timedelta, or an offset such as CustomBusinessDay."
        )
    return offset


def _step_clock(base: Timebase, numbers: np.ndarray, step: float) -> StepClock:
    """Start the clock where most stamps lie on it, since the first may be a stray."""
    if isinstance(step, float):
        return StepClock(base, float(numbers[0]), step)
    return StepClock(base, int(numbers[0] + _commonest((numbers - numbers[0]) % step)), step)


def _month_clocks(base: Timebase, numbers: np.ndarray, step: int) -> Iterator[MonthClock]:
    """Propose each anchor in the month, starting with those that the stamps lie right on."""
    months = base.month_of(numbers)
    start = int(months[0] + _commonest((months - months[0]) % step))
    clocks = []
    for anchor in ("end", "start", "middle", "middle day"):
        clock = MonthClock(base, start, step, anchor)
        shift = _commonest(numbers - clock.numbers((months - start) // step))
        plain = -base.day <= shift < 0 if anchor == "end" else shift == 0
        if plain:
            yield replace(clock, shift=shift)
        else:
            clocks.append(replace(clock, shift=shift))
    yield from sorted(clocks, key=lambda clock: clock.anchor == "end")


def _usual_step(gaps: np.ndarray) -> int:
    """Take the shortest gap that is common, so that one stray stamp cannot halve the clock."""
    if (gaps == gaps[0]).all():
        return int(gaps[0])
    values, counts = np.unique(gaps, return_counts=True)
    return int(values[counts >= counts.max() / 2][0])


def _commonest(values: np.ndarray) -> int:
    """Return the most frequent value. A tie goes to the lowest if the first value is 0."""
    if (values == values[0]).all():
        return int(values[0])
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts == counts.max()][-1 if values[0] else 0])

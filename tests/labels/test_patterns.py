"""Stamps that repeat a pattern, checked against date ranges filtered with pandas or xarray."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import series
from stamps import day_of_year, weekday
from xforecast.labels.clock_finding import find_clock

NEW_YORK = "America/New_York"


def where(keep, start, end, freq="D", calendar=None, tz=None):
    if calendar:
        time = xr.date_range(start, end, freq=freq, calendar=calendar, use_cftime=True)
    else:
        time = pd.date_range(start, end, freq=freq, tz=tz)
    return time[np.asarray(keep(time))]


def weeks(keep, freq="h", start="2024-02-05", **options):
    return where(keep, start, "2024-04-28", freq, **options)


def years(keep, freq="D", **options):
    return where(keep, "2010-01-01", "2021-12-30", freq, **options)


def hours(time, opens, closes):
    return (time.hour + time.minute / 60 >= opens) & (time.hour + time.minute / 60 < closes)


def trading(time):
    return hours(time, 9.5, 16) & (weekday(time) < 5)


def shop(time):
    return hours(time, 9, np.where(weekday(time) == 5, 13, 18)) & (weekday(time) < 6)


def summer(time):
    return np.isin(time.month, [6, 7, 8])


def winter(time):
    return np.isin(time.month, [12, 1, 2])


def dekads(time):
    return np.isin(time.day, [1, 11, 21])


def not_leap_day(time):
    return (time.month != 2) | (time.day != 29)


def middles(calendar=None):
    starts = years(lambda t: t.day > 0, "MS", calendar=calendar)
    return type(starts)([a + (b - a) / 2 for a, b in pairwise(starts)])


#: The stamps, and the natural count of steps in a season.
PATTERNS = {
    "trading hours": (weeks(trading, start="2024-02-05 00:30", tz=NEW_YORK), 7),
    "trading minutes": (weeks(trading, "min", tz=NEW_YORK), 390),
    "a short first bar": (
        weeks(lambda t: trading(t) & ((t.minute == 0) | (t.hour == 9)), "30min"),
        7,
    ),
    "UTC hours shown locally": (weeks(trading, tz="UTC").tz_convert(NEW_YORK), 6),
    "lunch breaks": (weeks(lambda t: trading(t) & ~hours(t, 11.5, 12.5), "15min"), 22),
    "shorter Saturdays": (weeks(shop, tz="Europe/London"), 49),
    "daylight, every day": (weeks(lambda t: hours(t, 6, 20)), 14),
    "three readings a day": (weeks(lambda t: np.isin(t.hour, [7, 14, 21])), 3),
    "nights in spring": (weeks(lambda t: ~hours(t, 5, 21), tz="Europe/Paris"), 8),
    "nights in autumn": (
        where(lambda t: ~hours(t, 5, 21), "2024-09-01", "2024-11-10", "30min", tz="Europe/Paris"),
        16,
    ),
    "weekdays round the clock": (weeks(lambda t: weekday(t) < 5), 24),
    "office hours in noleap": (weeks(lambda t: hours(t, 9, 17), calendar="noleap"), 8),
    "Mon Wed Fri": (years(lambda t: np.isin(weekday(t), [0, 2, 4]))[:90], 3),
    "Tue Thu": (years(lambda t: np.isin(weekday(t), [1, 3]), tz=NEW_YORK)[:90], 2),
    "Mon to Sat": (years(lambda t: weekday(t) < 6)[:120], 6),
    "Sun to Thu": (years(lambda t: ~np.isin(weekday(t), [4, 5]))[:120], 5),
    "dekads": (years(dekads), 36),
    "dekads at noon": (years(dekads) + pd.Timedelta(hours=12), 36),
    "dekad ends": (years(dekads) - pd.Timedelta(days=1), 36),
    "dekads in 360_day": (years(dekads, calendar="360_day"), None),
    "dekads in noleap": (years(dekads, calendar="noleap"), 36),
    "summer dekads": (years(lambda t: dekads(t) & summer(t)), 9),
    "half months": (years(lambda t: np.isin(t.day, [1, 16])), 24),
    "pentads of months": (years(lambda t: np.isin(t.day, [1, 6, 11, 16, 21, 26])), 72),
    "pentads of years": (years(not_leap_day)[::5], 73),
    "pentad middles": (years(not_leap_day)[2::5], 73),
    "8-day composites": (years(lambda t: day_of_year(t) % 8 == 1), 46),
    "16-day composites": (years(lambda t: day_of_year(t) % 16 == 1), 23),
    "16-day composites from day 9": (years(lambda t: day_of_year(t) % 16 == 9), 23),
    "8-day composites in julian": (years(lambda t: day_of_year(t) % 8 == 1, calendar="julian"), 46),
    "no leap days": (where(not_leap_day, "1998-01-01", "2021-12-30"), 7),
    "no leap days, 6-hourly": (years(not_leap_day, "6h"), 4),
    "summer days": (years(summer), 92),
    "summer days in 360_day": (years(summer, calendar="360_day"), 90),
    "summer weekdays": (years(lambda t: summer(t) & (weekday(t) < 5)), 5),
    "summer Mondays": (years(summer, "W-MON"), 13),
    "summer months": (years(summer, "MS"), 3),
    "summer month ends": (years(summer, "ME"), 3),
    "winter days": (years(winter), 90),
    "winter mid-months": (middles()[winter(middles())], 3),
    "winter mid-months in noleap": (middles("noleap")[winter(middles("noleap"))], 3),
    "zoned hours, April to October": (
        years(lambda t: (t.month > 3) & (t.month < 11), "h", tz="Europe/Paris")[:30_000],
        24,
    ),
    "15 May to 15 September": (
        years(lambda t: (t.month * 100 + t.day >= 515) & (t.month * 100 + t.day <= 915)),
        124,
    ),
}


def fit(y, **arguments):
    return y.direct.fit(horizon=3, response_lags=1, learner=LinearRegression(), **arguments)


def counting(time):
    return series(np.arange(len(time)), time)


def continued(time, n, freq=None):
    clock = find_clock(time, freq)
    stamps = clock.stamps(clock.ticks(time)[-1] + np.arange(1, n + 1))
    # On pandas 2, equal times in different units do not count as equal.
    return stamps.as_unit(time.unit) if hasattr(time, "unit") else stamps


def test_trading_hours_skip_the_night_and_the_weekend():
    time = where(trading, "2024-03-04 00:30", "2024-03-16", "h", tz=NEW_YORK)
    assert fit(counting(time)).forecast(counting(time)).indexes["time"][0] == pd.Timestamp(
        "2024-03-18 09:30", tz=NEW_YORK
    )


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_runs_before_and_after_training(name):
    time, season = PATTERNS[name]
    y, n = counting(time), len(time)
    model = fit(y[n // 10 : n * 6 // 10])
    assert season in (model.season, None)
    assert_allclose(model.predict(y[5:], history=y[:5]).sel(horizon=3), y[5:], atol=1e-4)
    for subset in (slice(-3), slice(2, 4)):
        end = subset.stop % n
        assert list(model.forecast(y[subset]).indexes["time"]) == list(time[end : end + 3])


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_shows_through_random_gaps(name):
    time, rng = PATTERNS[name][0], np.random.default_rng(0)
    n = len(time) * 3 // 4
    kept = np.r_[np.flatnonzero(rng.random(n - 1) > 0.08), n - 1]
    assert continued(time[kept], len(time) - n).equals(time[n:])


@pytest.mark.parametrize("seed", range(20))
def test_random_timetables_are_continued(seed):
    rng = np.random.default_rng(seed)
    opens, closes = rng.integers(5, 11, 7), rng.integers(14, 23, 7)
    open_days = rng.permutation(7)[: rng.integers(2, 8)]
    start = pd.Timestamp("2023-01-01") + pd.Timedelta(days=rng.integers(365))
    time = where(
        lambda t: hours(t, opens[weekday(t)], closes[weekday(t)]) & np.isin(weekday(t), open_days),
        start,
        start + pd.Timedelta(weeks=30),
        rng.choice(["h", "30min", "10min"]),
        tz=[None, NEW_YORK, "Europe/Paris"][seed % 3],
    )
    n = len(time) // 5
    assert continued(time[:n], len(time) - n).equals(time[n:])


def test_random_gaps_are_not_a_pattern():
    clocks = [("h", 72), ("h", 500), ("D", 28), ("D", 800), ("B", 30), ("W", 160), ("MS", 36)]
    mistakes = 0
    for (freq, n), longest_gap in product(clocks, [1, 12]):
        time, rng = pd.date_range("2021-01-04", periods=2 * n, freq=freq), np.random.default_rng(0)
        for _ in range(150):
            present = np.ones(n, bool)
            for start in rng.integers(1, n, 1 + int(rng.uniform(0, 0.3) * n / longest_gap)):
                present[start : min(start + rng.integers(1, longest_gap + 1), n - 1)] = False
            if present.mean() > 0.5:
                mistakes += not continued(time[:n][present], n).equals(time[n:])
    assert mistakes <= 1  # in about 2,000


def test_two_leap_days_among_many_gaps_may_be_chance():
    time = pd.date_range("2010-01-01", "2018-12-31")
    kept = not_leap_day(time) & (np.random.default_rng(0).random(len(time)) > 0.08)
    assert pd.Timestamp("2020-02-29") in continued(time[kept], 500)


@pytest.mark.parametrize("holiday", pd.bdate_range("2024-03-05", "2024-03-14"))
def test_a_holiday_is_a_gap_in_the_pattern(holiday):
    time = where(trading, "2024-03-04 00:30", "2024-03-30", "h", tz=NEW_YORK)
    past = time[:70][time[:70].day != holiday.day]
    assert continued(past, 70).equals(time[70:])
    assert fit(counting(past)).n_rows[0] == len(past) - 2


def test_a_yearly_holiday_keeps_lags_on_their_weekdays():
    time = years(lambda t: (t.month != 12) | (t.day != 25))
    assert np.ptp(find_clock(time).ticks(time)) == (time[-1] - time[0]).days


@pytest.mark.parametrize(
    ("name", "n"),
    {
        "trading hours": 35,
        "shorter Saturdays": 98,
        "Mon Wed Fri": 10,
        "Mon to Sat": 18,
        "dekads": 7,
        "8-day composites": 48,
        "pentads of years": 170,
        "no leap days": 800,
        "summer days": 184,
        "summer months": 6,
    }.items(),
)
def test_a_short_record_is_enough(name, n):
    time = PATTERNS[name][0]
    assert continued(time[:n], len(time) - n).equals(time[n:])


@pytest.mark.parametrize(
    ("name", "stamp", "described"),
    [
        ("trading hours", "2024-03-05 16:30-05:00", "7 times from 09:30 to 15:30 on Mon to Fri"),
        ("Mon Wed Fri", "2010-02-02", "Mon Wed Fri"),
        ("dekads", "2015-03-05", "day 1, 11, 21 of the month"),
        ("no leap days", "2020-02-29", "every day, but not on 29 Feb"),
        ("summer months", "2015-09-01", "every month, in Jun Jul Aug"),
    ],
)
def test_a_stamp_off_the_pattern_is_shown(name, stamp, described):
    time = PATTERNS[name][0]
    later = time.insert(0, pd.Timestamp(stamp)).sort_values()
    with pytest.raises(ValueError, match=f"off its clock.*{described}.*{stamp[:10]}.*freq="):
        fit(counting(time)).forecast(counting(later))


@pytest.mark.parametrize("name", ["trading hours", "dekads", "8-day composites"])
def test_a_stray_stamp_is_not_taken_into_the_pattern(name):
    time = PATTERNS[name][0]
    stray = time[40] + (time[41] - time[40]) / 5
    with pytest.raises(ValueError, match=f"off its clock.*\\): {stray}\\. "):
        find_clock(time.insert(41, stray))


def test_weeks_that_are_sometimes_a_day_late_are_refused():
    time = pd.date_range("2024-01-01", periods=60, freq="W-MON")
    with pytest.raises(ValueError, match="off its clock"):
        find_clock(time + pd.to_timedelta(np.isin(np.arange(60), [7, 21, 35]) * 1, "D"))


def test_freq_overrules_a_pattern():
    time = PATTERNS["Mon to Sat"][0][:50]
    assert continued(time, 1, "D")[0].day_name() == "Sunday"


@pytest.mark.parametrize(
    ("name", "transform", "cycle"),
    [
        ("trading hours", xf.Anomaly(), lambda t: t.hour**2),
        ("three readings a day", xf.Anomaly(), lambda t: t.hour**2),
        ("nights in spring", xf.Anomaly(), lambda t: t.hour**2),
        ("shorter Saturdays", xf.Anomaly("week"), lambda t: t.hour * weekday(t)),
        ("Mon Wed Fri", xf.Anomaly("week"), lambda t: weekday(t) ** 2),
        ("winter mid-months", xf.Anomaly(), lambda t: t.month**2),
        ("dekads", xf.Anomaly(36), lambda t: t.month * t.day),
        ("dekads", xf.Anomaly(), lambda t: np.sin(2 * np.pi * t.day_of_year / 365.25)),
        ("8-day composites", xf.Anomaly(), lambda t: np.sin(2 * np.pi * t.day_of_year / 365.25)),
    ],
)
def test_anomaly_removes_the_cycle(name, transform, cycle):
    time = PATTERNS[name][0]
    table = series(np.asarray(cycle(time), float), time).direct.prepare(transform=[transform])
    assert_allclose(table.table(1).y_Step1.dropna("time"), 0, atol=0.02)


@pytest.mark.parametrize("name", ["trading hours", "nights in autumn", "dekads", "summer days"])
def test_calendar_features_are_those_of_pandas(name):
    time = PATTERNS[name][0]
    features = [xf.Calendar("hour", "weekday", "month"), xf.Fourier("year")]
    table = counting(time).direct.prepare(features=features, response_lags=1).table(1)
    for field, expected in {
        "hour": time.hour,
        "weekday": weekday(time),
        "month": time.month,
    }.items():
        assert_allclose(table[f"{field}_Step1"].astype(float), expected)
    assert_allclose(table.year_Sin1_Step1, np.sin(2 * np.pi * time.day_of_year / 365.25), atol=0.03)


@pytest.mark.parametrize(
    "freq", ["24h", "48h", "D", "2D", "B", "2B", "3B", "bh", pd.Timedelta("1D")]
)
@pytest.mark.parametrize("zone", [None, NEW_YORK, "Europe/London", "Australia/Sydney"])
@pytest.mark.parametrize("start", ["2024-01-06", "2024-02-21 10:00", "2024-09-05 23:00"])
def test_a_named_frequency_follows_pandas(freq, zone, start):
    naive = freq == "bh"  # whose zoned range differs between versions of pandas
    time = pd.date_range(start, periods=120, freq=freq, tz=None if naive else zone)
    time = time.tz_localize(zone) if naive else time
    assert list(continued(time[:8], 112, freq)) == list(time[8:])


@pytest.mark.parametrize("freq", ["2B", "3B", "4B"])
@pytest.mark.parametrize("start", pd.bdate_range("2024-02-05", periods=5))
def test_every_few_business_days_need_no_name(freq, start):
    time = pd.date_range(start, periods=60, freq=freq, tz=NEW_YORK)
    assert list(continued(time[:12], 48)) == list(time[12:])
    assert list(continued(time[:30].delete([3, 17]), 30)) == list(time[30:])


def test_ten_second_data_has_an_hourly_season():
    assert find_clock(pd.date_range("2024", periods=50, freq="10s")).pace.season == 360

"""Estimates of missing values, against the same rule written one value at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from xforecast.features.gaps import estimate_gaps, longest_gap, past_read
from xforecast.features.seasons import Pace

PACES = [Pace(1, None), Pace(4, 91.3), Pace(7, 1.0), Pace(12, 30.4), Pace(24, 1 / 24)]
WHOLE = slice(None)


def mean(values):
    present = [value for value in values if not np.isnan(value)]
    return sum(present) / len(present) if present else np.nan


def simple_forecasts(y, season, origin, target):
    def at(time):
        return y[time] if 0 <= time <= origin else np.nan

    recent, lags = range(origin - 7, origin + 1), (season, 2 * season, 3 * season)
    slope = mean(at(t) - at(t - 1) for t in recent)
    made = [at(origin), mean(map(at, recent)), at(origin) + (target - origin) * slope]
    for times in (recent, [origin]) if season > 1 else ():
        made.append(mean(at(target - k) + mean(at(t) - at(t - k) for t in times) for k in lags))
    return np.array(made)


def estimate(y, season, origin, target):
    judged = range(max(origin - 15, 1), origin + 1)
    made = simple_forecasts(y, season, origin, target)
    errors = [(y[t] - simple_forecasts(y, season, t - 1, t)) ** 2 for t in judged]
    risks = np.array([mean(row[method] for row in errors) for method in range(len(made))])
    risks[np.isnan(risks)] = 1 if np.isnan(risks).all() else np.nanmax(risks)
    usable = ~np.isnan(made)
    blend = np.average(made[usable], weights=risks[usable] ** -3)
    recent = y[: origin + 1][-{1: 32, 4: 64, 7: 64, 12: 64, 24: 128}[season] :]
    inner = np.sort(recent[~np.isnan(recent)])[1:-1]
    if len(inner) < 2:
        return blend
    margin = np.ptp(inner) * (1 + (target - origin + 1) / (len(inner) - 1))
    return np.clip(blend, inner[0] - margin, inner[-1] + margin)


def gappy(seed, pace, n_times=150):
    rng, time = np.random.default_rng(seed), np.arange(n_times)
    y = rng.normal(size=(3, n_times)).cumsum(-1) + 3 * np.sin(2 * np.pi * time / pace.season)
    y[2] += 300 * rng.choice([-1, 0, 1], n_times, p=[0.02, 0.96, 0.02])
    y[rng.random(y.shape) < rng.choice([0.03, 0.3])] = np.nan
    y[0, : rng.integers(40)] = np.nan
    start = rng.integers(20, 60)
    y[1, start : start + longest_gap(pace) + 3] = np.nan
    return y


@pytest.mark.parametrize("pace", PACES, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_estimates_match_a_plain_loop(seed, pace):
    values = gappy(seed, pace)
    expected, before = values.copy(), values.copy()
    for y, filled in zip(values, expected, strict=True):
        origin = None
        for time in range(len(y)):
            if not np.isnan(y[time]):
                origin = time
            elif origin is not None and time - origin <= longest_gap(pace):
                filled[time] = estimate(y, pace.season, origin, time)
    assert_allclose(estimate_gaps(values, WHOLE, pace), expected, atol=1e-9)
    assert_array_equal(values, before)


@pytest.mark.parametrize("pace", PACES, ids=str)
def test_no_later_value_reaches_an_estimate(pace):
    values = gappy(1, pace)
    whole = estimate_gaps(values, WHOLE, pace)
    for stop in range(1, values.shape[-1]):
        spoilt = np.where(np.arange(values.shape[-1]) < stop, values, 1e9)
        assert_array_equal(estimate_gaps(spoilt, WHOLE, pace)[:, :stop], whole[:, :stop])
        assert_array_equal(estimate_gaps(values[:, :stop], WHOLE, pace), whole[:, :stop])


@pytest.mark.parametrize("pace", PACES, ids=str)
def test_only_a_bounded_past_is_read(pace):
    values = np.random.default_rng(0).normal(size=(5, 200))
    values[:, [30, 190, 191]] = np.nan
    spoilt = np.where(np.arange(200) < 189 - past_read(pace), 1e9, values)
    spoilt[:, 30] = np.nan
    found, expected = (estimate_gaps(v, WHOLE, pace)[:, 190:] for v in (spoilt, values))
    assert_array_equal(found, expected)


def test_times_outside_the_stretch_are_neither_read_nor_filled():
    values, pace = gappy(1, PACES[2]), PACES[2]
    expected = values.copy()
    expected[:, 40:120] = estimate_gaps(values[:, 40:120], WHOLE, pace)
    assert_array_equal(estimate_gaps(values, slice(40, 120), pace), expected)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("slope", [0, 2])
def test_trend_and_season_carry_on_in_any_units(scale, slope):
    time = np.arange(80)
    truth = scale * (slope * time + time % 12 * 5.0)[None]
    values = np.where((time >= 60) & (time < 72), np.nan, truth)
    assert_allclose(estimate_gaps(values, WHOLE, PACES[3]), truth, atol=1e-9 * scale)


@pytest.mark.parametrize("n_known", [3, 4, 5, 9, 40])
def test_a_short_trend_carries_on(n_known):
    truth = np.arange(n_known + 12.0)[None]
    found = estimate_gaps(np.where(truth < n_known, truth, np.nan), WHOLE, PACES[0])
    assert_allclose(found, truth, atol=1e-9)


@pytest.mark.parametrize("spike", [-1000, 1000])
@pytest.mark.parametrize("before", [1, 2, 12])
def test_a_spike_is_not_repeated_in_a_gap(spike, before):
    values = np.random.default_rng(0).normal(size=(20, 63))
    values[:, 60 - before], values[:, 60:] = spike, np.nan
    assert np.abs(estimate_gaps(values, WHOLE, PACES[3])[:, 60:]).max() < 15


@pytest.mark.parametrize("pace", PACES, ids=str)
def test_few_gaps_get_the_estimates_that_they_would_among_many(pace):
    values = np.random.default_rng(0).normal(size=(3, 3000)).cumsum(-1)
    values[0, [2, 700, 701, 705, 2999]] = values[1, 900:1000] = values[2, 1::2] = np.nan
    few, many = (estimate_gaps(v, WHOLE, pace) for v in (values[:2], values))
    assert not np.isnan(few[0]).any()
    assert_array_equal(few, many[:2])

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute
from stamps import CLOCKS

N_TIMES, LEADS = 50, np.arange(1, 8)


def issued(time=None):
    """f(origin, h) = y(origin + h) / 10 + h, and the whole of y beyond the data."""
    time = np.arange(N_TIMES) if time is None else time
    y = np.random.default_rng(0).normal(size=(N_TIMES + 7, 2))
    f = y[np.arange(N_TIMES)[:, None] + LEADS] / 10 + LEADS[:, None]
    variables = {"y": (("time", "site"), y[:N_TIMES]), "f": (("origin", "horizon", "site"), f)}
    coords = {"time": time, "origin": time, "horizon": LEADS, "site": ["a", "b"]}
    return xr.Dataset(variables, coords), y


def fit(data, horizon=3, **options):
    return data.direct.fit(
        "y", horizon=horizon, response_lags=1, leading=["f"], learner=LinearRegression(), **options
    )


@pytest.mark.parametrize("clock", CLOCKS)
def test_forecasts_are_exact_on_every_clock(clock):
    data, y = issued(CLOCKS[clock](N_TIMES))
    assert_allclose(fit(data, [1, 3, 7]).forecast(data), y[[50, 52, 56]])


@pytest.mark.parametrize("strategy", ["direct", "multioutput"])
@pytest.mark.parametrize("pool", [None, "site"])
def test_predictions_backtests_and_folds_are_exact(strategy, pool):
    data, _ = issued()
    train, test = data.isel(time=slice(35)), data.isel(time=slice(35, None))
    model = fit(train, strategy=strategy, pool=pool)
    assert_allclose(model.loss(test, history=train), 0, atol=1e-20)
    assert_allclose(model.backtest(data).loss(), 0, atol=1e-20)
    assert_allclose(model.crossval(xf.ExpandingWindow(2)).loss(), 0, atol=1e-20)


@pytest.mark.parametrize("steps", [None, 6])
def test_later_issues_change_nothing_earlier(steps):
    data, _ = issued()
    spoilt = data.assign(f=data.f.where(data.origin <= 40, 1e9))
    before, after = (
        fit(d.sel(time=slice(30))).backtest(d, steps=steps).forecasts for d in (data, spoilt)
    )
    xr.testing.assert_identical(before.sel(origin=slice(40)), after.sel(origin=slice(40)))
    assert (after.sel(origin=41) > 1e8).all()


def test_feeding_back_reads_the_first_origins_issue_at_longer_leads():
    data, y = issued()
    # The learners take off their own step, which is short of the lead by the rounds gone.
    expected = y[50:56] + 10 * np.repeat([0, 2, 4], 2)[:, None]
    assert_allclose(fit(data, 2).forecast(data, steps=6), expected)


def test_rows_between_issues_read_the_latest_one():
    data, y = issued()
    table = data.isel(origin=slice(2, None, 4)).direct.prepare("y", horizon=5, leading=["f"])
    origin = np.arange(N_TIMES) - 5
    lead = 5 + (origin - 2) % 4
    expected = np.where((origin >= 2) & (lead <= 7), y[:N_TIMES, 0] / 10 + lead, np.nan)
    assert_allclose(table.table(5).f_Step5[:, 0], expected)


def test_issues_are_read_by_label_with_leads_as_durations():
    data, y = issued(pd.date_range("2024", periods=N_TIMES, freq="6h"))
    data["horizon"] = pd.to_timedelta(6 * LEADS, "h")
    data = data.isel(origin=slice(None, None, -1), horizon=[3, 0, 2, 1])
    data["f"] = data.f.transpose("horizon", "site", "origin")
    assert_allclose(fit(data).forecast(data), y[50:53])


def test_the_latest_issue_may_come_as_the_future():
    data, y = issued()
    past, latest = data.isel(origin=slice(-1)), data.f.isel(origin=[-1], site=[1, 0])
    assert_allclose(fit(past).forecast(past, future=latest), y[50:53])


def test_lazy_issues_stay_lazy():
    data, _ = issued()
    model = fit(data.chunk(origin=9, site=1))
    with no_compute():
        predicted = model.predict(data.chunk(origin=9, horizon=2))
    xr.testing.assert_allclose(predicted, fit(data).predict(data))


def test_a_forecast_that_no_issue_reaches_is_refused():
    data, _ = issued()
    with pytest.raises(ValueError, match=r"No issue of 'f' made by 49 reaches 57"):
        fit(data).forecast(data, steps=8)
    with pytest.raises(ValueError, match=r"leading=\['f'\]"):
        data.direct.fit("y", predictors=["f"])


def with_leads(data, leads, units):
    return data.assign_coords(horizon=("horizon", leads, {"units": units}))


@pytest.mark.parametrize(
    ("time", "leads", "units"),
    [
        (pd.date_range("2024", periods=N_TIMES, freq="6h"), 6 * LEADS, "hours"),
        (pd.date_range("2024", periods=N_TIMES, freq="6h"), LEADS / 4, "days"),
        (pd.date_range("2024", periods=N_TIMES, freq="h"), (LEADS / 24).astype("f4"), "d"),
        (CLOCKS["half-hourly"](N_TIMES), 1800 * LEADS, "s"),
        (CLOCKS["zoned hourly"](N_TIMES), 60 * LEADS, "Minutes"),
        (CLOCKS["zoned daily"](N_TIMES), 24 * LEADS, "h"),
        (CLOCKS["weekly"](N_TIMES), 7 * LEADS, "day"),
        (CLOCKS["noleap daily"](N_TIMES), 24 * LEADS, "hours"),
        (CLOCKS["360-day monthly"](N_TIMES), 30 * LEADS, "days"),
        (CLOCKS["month ends"](N_TIMES), LEADS, "months"),
        (CLOCKS["first working days"](N_TIMES), LEADS, "months"),
        (CLOCKS["quarters"](N_TIMES), 3 * LEADS, "months"),
        (CLOCKS["periods"](N_TIMES), LEADS / 12, "years"),
        (CLOCKS["durations"](N_TIMES), 6 * LEADS, "hr"),
        (CLOCKS["integers"](N_TIMES), LEADS, "1"),
        (CLOCKS["business"](N_TIMES), LEADS, "steps"),
    ],
)
def test_leads_are_read_in_their_units(time, leads, units):
    data, y = issued(time)
    data = with_leads(data, leads, units)
    model = fit(data)
    assert_allclose(model.forecast(data), y[50:53])
    assert_allclose(model.predict(data)[3:, 2], y[3:50])


def test_leads_are_converted_to_the_units_of_numeric_time():
    data, y = issued(np.arange(N_TIMES) / 4)
    data = with_leads(data, 6 * LEADS, "hours")
    with pytest.raises(ValueError, match=r"time is a plain number.*origin.attrs"):
        fit(data)
    data.origin.attrs["units"] = "days since 2000-01-01"
    assert_allclose(fit(data).forecast(data), y[50:53])


def test_leads_in_days_count_weekends():
    days = pd.date_range("2024-01-01", periods=80)
    truth = pd.Series(np.random.default_rng(0).normal(size=80), days)
    open_days = pd.bdate_range(days[0], periods=N_TIMES)
    f = [[truth[day + pd.Timedelta(days=int(lead))] for lead in LEADS] for day in open_days]
    data = xr.Dataset(
        {"y": ("time", truth[open_days].to_numpy()), "f": (("origin", "horizon"), f)},
        {"time": open_days, "origin": open_days},
    )
    data = with_leads(data, LEADS, "days")
    assert_allclose(fit(data).forecast(data), truth["2024-03-11":"2024-03-13"])


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("hours_open", [range(9, 17), [12]], ids=["opening hours", "weekdays"])
@pytest.mark.parametrize("every", [1, 6, 24])
def test_issues_may_be_made_and_may_reach_while_a_pattern_is_closed(zone, hours_open, every):
    start = "2024-02-26" if len(hours_open) > 1 else "2024-04-01"  # daily clocks keep wall time
    hours = pd.date_range(start, periods=24 * 40, freq="h", tz=zone)
    truth, leads = np.random.default_rng(0).normal(size=len(hours)), np.arange(1, 168)
    slots = np.flatnonzero(np.isin(hours.hour, hours_open) & (hours.day_of_week < 5))
    known, made = slots[slots < 24 * 26], np.arange(0, 24 * 30, every)
    data = xr.Dataset(
        {
            "y": ("time", truth[known]),
            "f": (("origin", "horizon"), truth[made[:, None] + leads] + 1000 * made[:, None]),
        },
        {"time": hours[known], "origin": hours[made]},
    )
    prepared = with_leads(data, leads, "hours").direct.prepare("y", horizon=3, leading=["f"])
    for step in (1, 3):
        latest = known[:-step] // every * every
        assert_allclose(
            prepared.table(step)[f"f_Step{step}"][step:], truth[known[step:]] + 1000 * latest
        )


def test_leads_in_steps_need_issues_on_the_clock():
    data, _ = issued(CLOCKS["daily"](N_TIMES))
    with pytest.raises(ValueError, match="off its clock"):
        fit(data.assign_coords(origin=data.origin + np.timedelta64(6, "h")))


@pytest.mark.parametrize(
    ("clock", "leads", "units", "message"),
    [
        ("daily", LEADS - 0.25, "days", r"No lead in 'horizon' \(0.75, 1.75.*Shift the leads"),
        ("weekly", LEADS - 0.5, "days", "No lead in 'horizon'"),
        ("month ends", LEADS - 0.5, "months", "No lead in 'horizon'"),
        ("daily", LEADS, "months", "does not count months.*in days"),
        ("daily", LEADS, "m", "'m'.*not a length of time"),
        ("month ends", 30 * LEADS, "days", "No lead in 'horizon'"),
        ("daily", LEADS // 2, "days", "distinct leads"),
    ],
)
def test_leads_that_do_not_fit_the_clock_are_refused(clock, leads, units, message):
    data, _ = issued(CLOCKS[clock](N_TIMES))
    with pytest.raises(ValueError, match=message):
        fit(with_leads(data, leads, units))

"""Issued forecasts in the form that forecasting centres publish them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute
from stamps import CLOCKS

N_TIMES, N_LEADS = 60, 8
DAYS = CLOCKS["daily"](N_TIMES)
TRUTH = np.random.default_rng(0).normal(size=N_TIMES + N_LEADS)
START, LEAD = {"standard_name": "forecast_reference_time"}, {"standard_name": "forecast_period"}
NEXT = TRUTH[N_TIMES : N_TIMES + 3]


def published(time=DAYS, starts=None, length=1, units="days", every=2):
    """Lead k + 0.5 is for k steps after the start, and the truth is the mean plus the spread."""
    made = np.arange(1, N_TIMES, every)
    spread = np.random.default_rng(1).uniform(1, 2, (len(made), 1, N_LEADS))
    mean = TRUTH[made[:, None, None] + np.arange(N_LEADS)] - spread
    coords = {
        "time": time,
        "S": ("S", (time if starts is None else starts)[made], START),
        "M": ("M", [1.0, 2.0, 3.0], {"standard_name": "realization"}),
        "L": ("L", (np.arange(N_LEADS) + 0.5).astype("f4") * length, {**LEAD, "units": units}),
    }
    members = mean + spread * np.array([[-1], [0], [1]])
    return xr.Dataset({"y": ("time", TRUTH[:N_TIMES]), "f": (("S", "M", "L"), members)}, coords)


def fit(data, **options):
    options = {"learner": LinearRegression(), "horizon": 3, **options}
    return data.direct.fit("y", response_lags=1, leading=["f"], **options)


def with_bounds(data, labels):
    ends = np.arange(N_LEADS)[:, None] + np.array([0.0, 1.0])
    attrs = {**LEAD, "units": "days", "bounds": "L_bnds"}
    return data.assign_coords(L=("L", labels, attrs)).assign(L_bnds=(("L", "nv"), ends))


@pytest.mark.parametrize(
    ("clock", "length", "units"),
    [
        ("daily", 1, "days"),
        ("daily", 24, "hours"),
        ("zoned daily", 1, "days"),
        ("noleap daily", 1, "days"),
        ("zoned hourly", 60, "minutes"),
        ("weekly", 7, "days"),
        ("durations", 6, "hours"),
        ("quarters", 3, "months"),
        ("periods", 1, "months"),
        ("360-day monthly", 1, "months"),
        ("integers", 1, "steps"),
    ],
)
def test_half_leads_are_the_middles_of_steps(clock, length, units):
    data = published(CLOCKS[clock](N_TIMES), None, length, units)
    assert_allclose(fit(data).forecast(data), NEXT)


@pytest.mark.parametrize(
    ("freq", "units", "later"),
    [
        ("D", "days", pd.Timedelta("12h")),
        ("MS", "months", pd.Timedelta("14D")),
        ("MS", "months", pd.offsets.MonthEnd()),
    ],
)
def test_a_step_may_be_stamped_later_than_its_start(freq, units, later):
    starts = pd.date_range("2001", periods=N_TIMES, freq=freq)
    data = published(starts + later, starts, units=units)
    assert_allclose(fit(data).forecast(data), NEXT)


@pytest.mark.parametrize("label", [0, 0.5, 1])
@pytest.mark.parametrize("opening", [{}, {"decode_coords": "all"}, {"decode_timedelta": True}])
def test_bounds_say_which_step_a_lead_covers(label, opening, tmp_path):
    with_bounds(published(), np.arange(N_LEADS) + label).to_netcdf(tmp_path / "f.nc")
    data = xr.load_dataset(tmp_path / "f.nc", **opening)
    model = fit(data)
    assert_allclose(model.forecast(data), NEXT)
    assert_allclose(model.forecast(data[["y"]], future=data.drop_dims("time")), NEXT)
    assert_allclose(model.crossval(xf.Holdout(0.3)).loss(), 0, atol=1e-20)


def test_bounds_of_time_may_stamp_each_step_at_its_end():
    ends = DAYS + pd.Timedelta("1D")
    data = with_bounds(published(ends, DAYS), np.arange(N_LEADS) + 0.5)
    data["time_bnds"] = ("time", "nv"), np.c_[DAYS, ends]
    data.time.attrs["bounds"] = "time_bnds"
    model = fit(data)
    assert_allclose(model.forecast(data), NEXT)
    assert_allclose(model.forecast(data.drop_dims("S"), future=data.drop_dims("time")), NEXT)


def test_bounds_that_were_left_behind_are_missed_aloud():
    data = with_bounds(published(), np.arange(N_LEADS) + 1)
    with pytest.warns(UserWarning, match="bounds 'L_bnds' are not with them"):
        fit(data).forecast(data[["y"]], future=data.f)


def test_members_become_their_mean_and_spread():
    data = published(every=1)
    data.f[::3, 0] = data.f[7, :] = np.nan
    table = data.direct.prepare("y", horizon=2, response_lags=1, leading=["f"]).table(2)
    assert list(table) == ["y_Lag1", "f_Step2", "f_Spread_Step2", "y_Step2"]
    members = data.f.sel(L=2.5).to_pandas()[:-2]
    assert_allclose(table.f_Step2[3:], members.mean(axis=1))
    assert_allclose(table.f_Spread_Step2[3:], members.std(axis=1))


@pytest.mark.parametrize("learner", ["linear", "ranked_lasso", LinearRegression()])
@pytest.mark.parametrize("strategy", ["direct", "multioutput"])
def test_every_call_reads_an_ensemble_lazily_and_after_saving(learner, strategy, tmp_path):
    data = published()
    train, test = data.isel(time=slice(45), S=slice(22)), data.isel(time=slice(45, None))
    fit(train, learner=learner, strategy=strategy).calibrate().save(tmp_path / "model.xf")
    model = xf.load(tmp_path / "model.xf")
    assert model.predictor_names == ("f",)
    assert model.backtest(data).loss().max() < 0.01
    with no_compute():
        predicted = model.predict(test.isel(S=slice(22, None)).chunk(2), history=train.chunk(7))
    xr.testing.assert_allclose(predicted, model.predict(data)[45:])
    assert_allclose(model.forecast(data, steps=3, quantiles=[0.5])[:, 0], NEXT, atol=0.2)


def test_feeding_back_reads_the_spread_at_longer_leads():
    data = published()
    assert_allclose(fit(data, horizon=1).forecast(data, steps=3), NEXT)


def test_auto_reads_an_ensemble():
    data = published()
    model = data.direct.auto("y", horizon=3, leading=["f"])
    assert_allclose(model.forecast(data), NEXT, atol=0.1)


def test_intervals_widen_with_the_spread():
    rng, n = np.random.default_rng(0), 1500
    spread = rng.choice([1.0, 4.0], n)
    members = rng.normal(size=(n, 21)) * spread[:, None]
    data = xr.Dataset(
        {
            "y": ("time", np.roll(members[:, 0], 1)),
            "f": (("origin", "member", "horizon"), members[:, 1:, None]),
        },
        {"time": range(n), "origin": range(n), "horizon": [1]},
    )
    bands = fit(data, horizon=1).calibrate().predict(data, quantiles=[0.05, 0.95])
    width = bands.diff("quantile").values.ravel()[1:]
    assert 3 < width[spread[:-1] == 4].mean() / width[spread[:-1] == 1].mean() < 5


@pytest.mark.parametrize("late", [pd.Timedelta(0), pd.Timedelta("12h")])
def test_no_issue_made_after_the_origin_is_read(late):
    data = published(DAYS + late, DAYS)
    model = fit(data.isel(time=slice(30)))
    spoilt = data.assign(f=data.f.where(DAYS[41] > data.S, 1e9))
    before, after = (model.backtest(d).forecasts for d in (data, spoilt))
    changed = (before != after).any("horizon")
    assert changed.origin[changed][0] == DAYS[41] + late


def test_the_future_may_be_one_issue_with_other_names_and_more_members():
    data = published()
    past, latest = data.isel(S=slice(-1)), data.f.isel(S=-1)
    model = fit(past)
    assert_allclose(model.forecast(past, future=latest), NEXT)
    mean, spread = latest.mean("M"), latest.std("M", ddof=1)
    five = mean + spread * xr.DataArray([-1, -1, 0, 1, 1], dims="member")
    assert_allclose(model.forecast(past, future=five.rename(S="start", L="step")), NEXT)
    with pytest.raises(ValueError, match="in future it has no members to compare"):
        model.forecast(past, future=mean)


def test_an_older_issue_in_the_future_does_not_replace_a_newer_one():
    data = published()
    assert_allclose(fit(data).forecast(data, future=data.f.isel(S=[-2]) * 100), NEXT)


def test_standard_names_may_be_on_auxiliary_coordinates():
    data = published().rename_dims(S="a", L="b", M="c").drop_indexes(["S", "L", "M"])
    model = fit(data).calibrate()
    assert_allclose(model.forecast(data), NEXT)
    assert_allclose(model.forecast(data[["y"]], future=data.f), NEXT)


def test_the_time_dimension_may_be_the_time_of_issue():
    data = published(every=1)
    data = data[["f"]].rename(S="time").assign(y=("time", TRUTH[1:N_TIMES]))
    assert_allclose(fit(data).forecast(data), NEXT)


def test_a_response_that_has_members_reads_each_its_own():
    data = published().assign(y=lambda data: data.y.broadcast_like(data.M))
    table = data.direct.prepare("y", response_lags=1, leading=["f"]).table(1)
    assert list(table) == ["y_Lag1", "f_Step1", "y_Step1"]
    assert_allclose(table.f_Step1.isel(time=2), data.f.isel(S=0, L=1))


def test_blank_rows_are_gaps():
    data = published()
    kept = {"time": ~np.isin(range(N_TIMES), [20, 21, 50]), "S": np.arange(30) != 4}
    blank = data.assign(y=data.y.where(kept["time"]), f=data.f.where(data.S[4] != data.S))
    blank = blank.assign_coords({d: data[d].where(keep).variable for d, keep in kept.items()})
    model, dropped = fit(blank), data.isel(kept)
    assert_allclose(model.forecast(blank[["y"]], future=blank.f), NEXT)
    xr.testing.assert_identical(
        model.predict(blank.isel(time=slice(23, None)), history=blank),
        fit(dropped).predict(dropped.isel(time=slice(21, None)), history=dropped),
    )


def test_a_blank_stamp_that_has_a_value_is_refused_with_a_remedy_that_works():
    ds = published().assign_coords(time=DAYS.where(DAYS.day != 3))
    with pytest.raises(ValueError, match="on rows that hold values") as error:
        fit(ds)
    ds = eval(str(error.value).rpartition(": ")[2].rstrip("."))
    assert_allclose(fit(ds).forecast(ds), NEXT)

"""``reconcile`` through the public calls. The oracle fits each total as a user would by hand."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from dense_reconciliation import least_squares, shrunk
from samples import no_compute, panel
from xforecast.auto import sampling
from xforecast.storage.consistency import check_model

DATA = panel(n_times=70)
TRAIN, TEST = DATA.isel(time=slice(60)), DATA.isel(time=slice(60, None))
LEVELS = "state", ["state", "item"], "store"
ARGUMENTS = {"horizon": 3, "response_lags": 3, "learner": Ridge(20)}
SERIES = ["store", "item"]


def fit(data=TRAIN, response="y", **arguments):
    return data.direct.fit(response, **ARGUMENTS | arguments)


def close(found, expected):
    xr.testing.assert_allclose(found, expected, rtol=1e-6)


def by_hand(method, data=DATA, **arguments):
    """Return the (series, step) forecasts from time 59, reconciled over LEVELS."""
    flat = data.stack(series=SERIES)
    state, item, store = (flat[name].values for name in ("state", "item", "store"))
    groups = [state == state, *(state == s for s in set(state)), *(store == s for s in set(store))]
    groups += [(state == s) & (item == i) for s in set(state) for i in set(item)]
    summing = np.vstack([groups, np.eye(12)])
    forecasts, errors = [], []
    for row in summing:
        some = flat.isel(series=row > 0)
        one = some[["seen", "price", "plan", "trust"]].mean("series").assign(y=some.y.sum("series"))
        model = fit(train := one.isel(time=slice(60)), **arguments)
        forecasts.append(model.forecast(train, future=one))
        errors.append((train.y - model.predict(train).isel(horizon=0)).dropna("time"))
    covariance = {
        "ols": np.eye(len(summing)),
        "wls": np.diag(summing.sum(axis=1)),
        "mint": shrunk(np.array(errors)),
    }[method]
    return least_squares(summing, covariance, np.array(forecasts))


@pytest.fixture(scope="module")
def model():
    return fit().reconcile(*LEVELS)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("mint", {}),
        ("mint", {"horizon": [2, 4], "predictors": ["seen"], "leading": ["price", "plan"]}),
        ("ols", {"weights": "trust", "transform": [xf.Log()]}),
        ("wls", {"features": [xf.EWM(0.2)], "strategy": "multioutput"}),
    ],
)
def test_it_equals_reconciling_by_hand(method, arguments):
    plain = fit(**arguments)
    found = plain.reconcile(*LEVELS, method=method).forecast(TRAIN, future=DATA)
    expected = by_hand(method, **arguments)
    np.testing.assert_allclose(found.values.reshape(-1, 12).T, expected, rtol=1e-7)
    unchanged = plain.forecast(TRAIN, future=DATA)
    assert abs(found - unchanged).max() > 0.01
    xr.testing.assert_identical(found, unchanged.copy(data=found.values))


def test_bottom_up_changes_nothing_and_reconciling_again_starts_afresh(model):
    close(model.reconcile("state", method="bottom_up").forecast(TRAIN), fit().forecast(TRAIN))
    close(model.reconcile("item").forecast(TRAIN), fit().reconcile("item").forecast(TRAIN))


def test_levels_that_repeat_others_count_once(model):
    again = fit().reconcile(*LEVELS, [], ["store", "state"], ("item", "state"), SERIES)
    close(again.forecast(TRAIN), model.forecast(TRAIN))
    assert "1 of all, 2 by state, 6 by state x item, 4 by store\n" in repr(again) + "\n"


def test_a_level_can_be_a_variable_or_an_unlabelled_dimension(model):
    bare = TRAIN.reset_coords("state").drop_vars(SERIES)
    found = fit(bare).reconcile(*LEVELS).forecast(bare)
    np.testing.assert_allclose(found, model.forecast(TRAIN))


def test_a_series_with_no_label_is_in_no_total_of_that_level():
    data = TRAIN.assign_coords(zone=("store", np.array(["in", "in", None, None], object)))
    model = fit(data).reconcile("zone", method="ols")
    assert "1 by zone" in repr(model)
    change = (model.forecast(data) - fit(data).forecast(data)).isel(time=0, item=0).values
    np.testing.assert_allclose(change[[0, 2]], change[[1, 3]])
    assert abs(change[0] - change[2]) > 1e-4


def test_every_call_gives_the_same_forecasts(model):
    forecast = model.forecast(DATA.isel(time=slice(63)), steps=5)
    predicted = model.predict(TEST, history=TRAIN, steps=5)
    np.testing.assert_allclose(predicted.values[np.arange(3, 8), np.arange(5)], forecast)
    np.testing.assert_allclose(model.backtest(DATA, start=62, steps=5).forecasts[0], forecast)
    close(model.forecast(DATA.isel(time=[60, 61, 62]), steps=5), forecast)
    errors = (predicted.isel(horizon=slice(3)) - TEST.y) ** 2
    np.testing.assert_allclose(model.loss(TEST, history=TRAIN), errors.mean("time"))
    totals = model.forecast(TRAIN, cumulative=True)
    np.testing.assert_allclose(totals, model.forecast(TRAIN).cumsum("time"))


def test_refit_and_crossval_learn_everything_again(model):
    close(model.compact().refit(DATA).forecast(DATA), fit(DATA).reconcile(*LEVELS).forecast(DATA))
    window = fit(DATA).reconcile(*LEVELS).crossval(xf.Holdout(10))
    np.testing.assert_allclose(window.forecasts[0], model.forecast(TRAIN))


@pytest.mark.parametrize("calibrates_first", [True, False])
def test_quantiles_and_samples_follow_the_reconciled_forecasts(calibrates_first):
    rng = np.random.default_rng(0)
    # Each series is too noisy to show a cycle that their sum shows well.
    cycle = np.sin(np.arange(203) * 2 * np.pi / 9)[:, None]
    values = 50 + cycle + 2 * rng.normal(size=(203, 60))
    data = xr.DataArray(values, {"time": np.arange(203)}, ("time", "shop"))
    plain = data.direct.fit(horizon=3, response_lags=9, learner=Ridge())
    model = plain.calibrate().reconcile() if calibrates_first else plain.reconcile().calibrate()
    total = model.forecast(data).sum("shop")
    moved = abs(total - plain.forecast(data).sum("shop")).max()
    drawn = model.forecast(data, samples=2000).sum("shop").mean("sample")
    assert abs(drawn - total).max() < moved / 4
    low, high = model.forecast(data, quantiles=[0.1, 0.9]).transpose("quantile", ...)
    assert ((low < model.forecast(data)) & (model.forecast(data) < high)).all()


@pytest.mark.parametrize("features", [None, xf.GroupMean("state")])
def test_many_series_are_calibrated_on_the_hierarchy_of_a_sample(monkeypatch, features):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 4 * 60)
    data = TRAIN.assign_coords(zone=("item", [np.nan, 1, np.nan]))
    model = fit(data, features=features).reconcile("state", "zone")
    calibrated = model.calibrate()
    close(calibrated.forecast(data), model.forecast(data))
    low, high = calibrated.predict(TEST, history=data, quantiles=[0.1, 0.9]).transpose(
        "quantile", ...
    )
    assert 0.65 < ((low < TEST.y) & (TEST.y < high)).mean() < 0.95


def test_a_file_whose_totals_do_not_match_is_refused(model):
    forecaster = model._fitted.forecaster
    spoilt = replace(forecaster, totals=forecaster.totals[::-1])
    with pytest.raises(ValueError, match="does not agree with its totals"):
        check_model(replace(model._fitted, forecaster=spoilt))


def test_quantiles_need_calibration(model):
    with pytest.raises(ValueError, match="calibrate"):
        model.forecast(TRAIN, quantiles=[0.5])


@pytest.mark.parametrize("method", ["mint", "ols"])
def test_forecasts_stay_within_bounds(method):
    rng = np.random.default_rng(1)
    data = TRAIN.assign(y=TRAIN.y.copy(data=rng.poisson([0.1, 1, 30], (60, 4, 3))))
    free, floored, held = (
        fit(data, bounds=bounds, learner=Ridge()).reconcile(*LEVELS, method=method).predict(data)
        for bounds in (None, "auto", (0.1, 31))
    )
    assert free.min() < 0 == floored.min()
    assert (held.min(), held.max()) == (0.1, 31)


def test_empty_series_are_left_out():
    empty = TRAIN.assign(y=TRAIN.y.where(TRAIN.store != "b"))
    kept = TRAIN.drop_sel(store="b")
    for method in "mint", "wls":
        model = fit(empty).reconcile(*LEVELS, method=method)
        assert model.forecast(empty).sel(store="b").isnull().all()
        expected = fit(kept).reconcile(*LEVELS, method=method).forecast(kept)
        close(model.forecast(empty).drop_sel(store="b"), expected)
        close(model.forecast(kept), expected)


@pytest.mark.filterwarnings("ignore:.*series have data")
@pytest.mark.parametrize("learner", ["linear", Ridge()])
def test_a_gap_does_not_dent_the_totals(learner):
    model, gappy = fit(learner=learner).reconcile(*LEVELS, method="ols"), TRAIN.copy(deep=True)
    gappy.y[-2:, 0, 0] = np.nan
    found = model.forecast(gappy)
    assert found.isnull().sum() == (0 if learner == "linear" else 3)
    assert abs(found - model.forecast(TRAIN)).max() < 1.5  # of about 30


@pytest.mark.filterwarnings("ignore:.*series have data")
def test_a_stopped_series_takes_no_share():
    data = TRAIN.copy(deep=True)
    data.y[10:, 0, 0] = np.nan
    naive = fit(data, learner="naive", response_lags="auto")
    close(naive.reconcile(*LEVELS, method="ols").forecast(data), naive.forecast(data))
    state = fit(data).reconcile(*LEVELS)._fitted.forecaster.state
    assert np.flatnonzero(state["own"] == 0).tolist() == [0]


def test_a_label_that_series_share_reaches_the_totals():
    days = xr.DataArray(np.random.default_rng(0).choice(["plain", "fair", "shut"], 70), dims="time")
    data = DATA.assign(day=days, y=DATA.y + 9 * (days == "fair"))
    repeated = data.assign(day=data.day.broadcast_like(data.y))
    found, lazy, expected = (
        fit(d.isel(time=slice(60)), leading=["day"]).reconcile(*LEVELS).predict(d)
        for d in (repeated, repeated.chunk(store=3), data)
    )
    close(found, expected)
    close(lazy.compute(), expected)


def test_issued_forecasts_and_an_unnamed_future_reach_the_totals():
    leads = {"horizon": [1, 2, 3]}
    issues = xr.concat([DATA.price.shift(time=-h) for h in leads["horizon"]], "horizon")
    data = DATA.assign(issues=issues.assign_coords(leads).rename(time="origin"))
    train = data.isel(time=slice(60))
    found = fit(train, leading=["issues"]).reconcile(*LEVELS, method="ols").forecast(train)
    known = fit(leading=["price"]).reconcile(*LEVELS, method="ols")
    close(found, known.forecast(TRAIN, future=DATA.price.rename(None)))


def test_an_ensemble_of_issues_is_read_by_its_standard_names():
    leads = [DATA.price.shift(time=-h) for h in (1, 2, 3)]
    issues = xr.concat(leads, "horizon").assign_coords(horizon=[1, 2, 3]).rename(time="origin")
    issues = xr.concat([issues, issues + DATA.plan.rename(time="origin")], "member")
    published = issues.rename(origin="start", horizon="lead").drop_vars("start")
    published.coords["made"] = "start", np.arange(70), {"standard_name": "forecast_reference_time"}
    published.lead.attrs["standard_name"] = "forecast_period"
    found, expected = (
        fit(data, leading=["issues"]).reconcile(*LEVELS).forecast(data)
        for data in (TRAIN.assign(issues=published), TRAIN.assign(issues=issues))
    )
    close(found, expected)
    model = fit(TRAIN.assign(issues=issues), leading=["issues"]).reconcile(*LEVELS)
    close(model.forecast(TRAIN, future=issues.sel(origin=59).rename("issues")), expected)


@pytest.mark.parametrize("chunks", [None, {"store": 3}])
def test_each_scenario_is_reconciled_on_its_own(chunks):
    model = fit(leading=["price"]).reconcile(*LEVELS)
    plans = TEST[["price"]] + xr.DataArray([0, 2], {"scenario": ["usual", "dear"]})
    found = model.forecast(TRAIN.chunk(chunks) if chunks else TRAIN, future=plans).compute()
    for name in "usual", "dear":
        expected = model.forecast(TRAIN, future=plans.sel(scenario=name, drop=True))
        close(found.sel(scenario=name, drop=True), expected)


def test_stacked_series_and_uneven_origins(model):
    flat = DATA.stack(series=SERIES)
    found = fit(flat.isel(time=slice(60))).reconcile(*LEVELS).backtest(flat, origins=[59, 60, 64])
    expected = model.backtest(DATA).forecasts.sel(origin=[59, 60, 64])
    np.testing.assert_allclose(found.forecasts, expected.stack(series=SERIES))


def test_a_series_that_is_new_to_a_pool_is_left_as_it_is():
    plain = fit(known := TRAIN.drop_sel(store="b"), pool=...)
    found = plain.reconcile("state").forecast(TRAIN)
    close(found.sel(store="b"), plain.forecast(TRAIN).sel(store="b"))
    close(found.drop_sel(store="b"), plain.reconcile("state").forecast(known))


def test_each_of_several_responses_is_reconciled(tmp_path):
    plain = fit(TRAIN, ["y", "seen"])
    model = plain.reconcile(*LEVELS)
    found, before = model.forecast(TRAIN, steps=7), plain.forecast(TRAIN, steps=7)
    assert (abs(found - before).max().to_dataarray() > 0.01).all()
    close(model["seen"].forecast(TRAIN, steps=7), found.seen)
    close(model.forecast(TRAIN), found.isel(time=slice(3)))
    model.calibrate(steps=5).save(tmp_path / "model.xf")
    loaded = xf.load(tmp_path / "model.xf")
    xr.testing.assert_identical(loaded.forecast(TRAIN, steps=7), found)
    assert loaded.forecast(TRAIN, steps=5, samples=3).to_dataarray().notnull().all()


def test_auto_stays_calibrated_and_keeps_its_members(tmp_path):
    candidates = [{"response_lags": 2}, {"response_lags": 9, "pool": "store"}, {"learner": "naive"}]
    plain = TRAIN.direct.auto("y", horizon=2, candidates=candidates)
    model = plain.reconcile("state")
    assert model.leaderboard.equals(plain.leaderboard)
    assert len(model.members) == len(plain.members)
    model.save(tmp_path / "model.xf")
    again = xf.load(tmp_path / "model.xf").refit(TRAIN)
    close(again.forecast(TRAIN.isel(time=slice(-model.max_lag, None))), model.forecast(TRAIN))
    assert again.forecast(TRAIN, quantiles=[0.5]).notnull().all()
    assert model.crossval(xf.Holdout(8)).loss().notnull().all()


def test_lazy_data_and_lazy_models(model):
    lazy = DATA.astype(np.float32).chunk(store=3, time=25)
    late = fit(lazy.isel(time=slice(60)), compute=False).reconcile(*LEVELS)
    with no_compute():
        found = late.predict(TEST.astype(np.float32), history=lazy.isel(time=slice(60)))
    assert found.chunks and found.dtype == found.compute().dtype == np.float32
    np.testing.assert_allclose(found, model.predict(TEST, history=TRAIN), rtol=1e-5)


@pytest.mark.parametrize("values", [0 * TRAIN.y, 0 * TRAIN.y + TRAIN.time, TRAIN.y])
def test_errors_of_zero_do_no_harm(values):
    data = TRAIN.assign(y=values)
    found = fit(data, learner=DecisionTreeRegressor()).reconcile(*LEVELS).forecast(data)
    assert abs(found - values.isel(time=-1, drop=True)).max() < 8


@pytest.mark.parametrize("n_times", [2, 3, 5])
def test_very_short_series(n_times):
    data = TRAIN.isel(time=slice(n_times))
    assert data.direct.fit("y").reconcile("state").forecast(data).notnull().all()


def test_the_learners_can_still_be_looked_at(model):
    xr.testing.assert_identical(model.coefficients, fit().coefficients)
    one = TRAIN.direct.prepare(model).isel(store=0, item=1)
    assert one.model.forecast(TRAIN.isel(store=0, item=1)).notnull().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.reconcile("stat"), "Did you mean 'state'"),
        (lambda m: m.reconcile("time"), "varies in time"),
        (lambda m: m.reconcile(3), "takes names"),
        (lambda m: m.reconcile(method="mint_shrink"), "Unknown method"),
        (lambda m: fit(TRAIN.isel(store=0, item=0)).reconcile(), "only one"),
        (lambda m: m.forecast(TRAIN.drop_sel(store="a")), "lacks the labels 'a' of 'store'"),
        (lambda m: m.forecast(TRAIN.sel(item=10)), "lacks the labels 20, 30 of 'item'"),
        (lambda m: m.forecast(TRAIN.expand_dims(run=2)), "no dimension 'run'"),
        (lambda m: m.refit(TRAIN.drop_vars("state")), "no 'state'"),
    ],
)
def test_refusals(model, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(model)

"""Several responses, against a vector autoregression that is written out by hand."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

import xforecast as xf

BOTH = ["a", "b"]
COUPLING = np.array([[0.5, 0.4], [-0.3, 0.6]])


def coupled(n_times=200, n_sites=3, correlation=0.0, seed=0):
    rng = np.random.default_rng(seed)
    cov = [[1, correlation], [correlation, 1]]
    values = rng.multivariate_normal([0, 0], cov, (n_times, n_sites))
    for t in range(1, n_times):
        values[t] += values[t - 1] @ COUPLING.T
    coords = {"time": pd.date_range("2020", periods=n_times), "site": list("pqrstuvw"[:n_sites])}
    return xr.Dataset(
        {
            "a": (("time", "site"), 280 + values[..., 0], {"units": "K"}),
            "b": (("site", "time"), np.exp(values[..., 1].T / 4), {"units": "mm"}),
        },
        coords,
    )


def plain(data, **arguments):
    return data.direct.fit(BOTH, **{"response_lags": 1, "learner": LinearRegression()} | arguments)


def by_hand(a, b, n_steps, origin=-1):
    """Fit a VAR(1) by least squares, and iterate it."""
    values = np.c_[a, b]
    rows = np.c_[values, np.ones(len(values))]
    solution = np.linalg.lstsq(rows[:-1], values[1:], rcond=None)[0]
    path = [values[origin]]
    for _ in range(n_steps):
        path.append(np.r_[path[-1], 1] @ solution)
    return np.array(path[1:])


@pytest.mark.parametrize("lazy", [False, True])
def test_recursion_goes_through_every_response_in_its_own_units(lazy):
    data = coupled()
    given = data.chunk(site=2, time=70) if lazy else data
    model = plain(given, transform={"b": xf.Log(), "a": xf.Standardize()}, compute=not lazy)
    made = model.forecast(given, steps=5)
    assert (made.a.chunks is not None) == lazy
    assert (made.a.dims, made.b.dims) == (("time", "site"), ("site", "time"))
    assert (made.a.units, made.b.units) == ("K", "mm")
    for site in data.site.values:
        one = data.sel(site=site)
        expected = by_hand(one.a, np.log(one.b), 5)
        np.testing.assert_allclose(made.a.sel(site=site), expected[:, 0])
        np.testing.assert_allclose(made.b.sel(site=site), np.exp(expected[:, 1]))
    xr.testing.assert_allclose(model["b"].forecast(given, steps=5), made.b)


def test_predictions_past_the_horizon_read_nothing_after_their_origin():
    data = coupled(60).isel(site=0)
    made = plain(data).predict(data, steps=4)
    for origin in 0, 17, 55:
        expected = by_hand(data.a, data.b, 4, origin)
        for step in range(1, 5):
            found = made.sel(horizon=step).isel(time=origin + step)
            np.testing.assert_allclose([found.a, found.b], expected[step - 1])


def test_each_response_equals_a_model_with_the_other_as_a_predictor():
    data = coupled()
    model = plain(data, horizon=3, response_lags={"a": 2, "b": [1, 3]}, pool="site")
    alone = data.direct.fit(
        "a",
        horizon=3,
        response_lags=2,
        predictors={"b": [1, 3]},
        learner=LinearRegression(),
        pool=...,
    )
    xr.testing.assert_allclose(model.predict(data).a, alone.predict(data))
    xr.testing.assert_allclose(model["a"].coefficients, alone.coefficients)
    assert list(model.coefficients.predictor.values) == ["b_Lag1", "b_Lag3", "a_Lag1", "a_Lag2"]
    assert [member.response_name for member in model.members] == BOTH
    assert (model.response_name, model.predictor_names, model.max_lag) == (("a", "b"), (), 3)
    assert model.prepared_response_names[2:4] == ("a_Step3", "b_Step1")
    assert "Responses" in repr(model)


@pytest.mark.parametrize("transform", [xf.Difference(), xf.WindowCenter(3), xf.Anomaly(7)])
def test_one_table_shows_what_each_learner_reads(transform):
    data = coupled(80).isel(site=0)
    model = plain(data, response_lags=2, transform={"b": transform})
    table = data.direct.prepare(model).table(1)
    assert list(table) == ["b_Lag1", "b_Lag2", "a_Lag1", "a_Lag2", "a_Step1", "b_Step1"]
    alone = data.direct.prepare("b", response_lags=2, transform=transform).table(1)
    xr.testing.assert_allclose(
        table[list(alone)].isel(time=slice(5, None)), alone.isel(time=slice(5, None))
    )
    frame = data.direct.prepare(model).frame(1).iloc[5:]
    found = model["a"].learner(1).predict(frame.iloc[:, :4].values)
    np.testing.assert_allclose(found, model.predict(data).a.sel(time=frame.index, horizon=1))
    unfitted = data.direct.prepare(BOTH, response_lags=2, transform={"b": transform})
    xr.testing.assert_allclose(unfitted.table(1), table)


def test_scores_count_each_response_apart():
    data = coupled()
    data["b"][0, -3:] = np.nan
    model = plain(data.isel(time=slice(150)))
    loss = model.loss(data, "mae")
    assert (loss.n_a.values.tolist(), loss.n_b.values.tolist()) == (
        [[48, 50, 50]],
        [[47], [50], [50]],
    )
    np.testing.assert_allclose(model.backtest(data).loss("mae").b, loss.b)
    scores = plain(coupled()).crossval(xf.ExpandingWindow(2), steps=3)
    assert (scores.skill("naive").to_dataarray().mean("site") > 0).all()
    xr.testing.assert_allclose(scores["b"].forecasts, scores.forecasts.b)
    first = scores.models[0].forecast(
        coupled().sel(time=slice(scores.windows.train_end[0])), steps=3
    )
    np.testing.assert_allclose(first.a, scores.forecasts.a.isel(origin=0))


@pytest.mark.parametrize("correlation", [-0.8, 0.0, 0.8])
@pytest.mark.parametrize("how", ["fit", "auto"])
def test_samples_keep_the_dependence_between_responses(correlation, how):
    data = coupled(400, correlation=correlation)
    if how == "fit":
        model = plain(data).calibrate(steps=2)
    else:
        model = data.direct.auto(BOTH, candidates=[{"response_lags": 1}])
    samples = model.forecast(data, samples=2000).isel(time=0)
    found = xr.corr(samples.a, samples.b, "sample").mean()
    assert abs(found - correlation) < 0.15


def test_auto_reads_another_response_only_where_it_helps():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=300)
    effect = np.r_[0, cause[:-1]] + 0.1 * rng.normal(size=300)
    data = xr.Dataset({"cause": ("time", cause), "effect": ("time", 50 + effect)})
    model = data.isel(time=slice(250)).direct.auto(["cause", "effect"])
    loss = model.loss(data, "rmse")
    assert loss.effect < 0.2 < 0.8 < loss.cause < 1.2
    assert set(model.leaderboard.index.unique("response")) == {"cause", "effect"}
    assert model.forecast(data, steps=3).effect.notnull().all()


def test_a_saved_model_and_a_refit_keep_every_response(tmp_path):
    data = coupled()
    arguments = {"learner": {"a": "tree", "b": "linear"}, "bounds": {"b": (0.9, 1.1)}}
    model = plain(data.isel(time=slice(150)), **arguments).calibrate(steps=3)
    model.save(tmp_path / "both.xf")
    loaded = xf.load(tmp_path / "both.xf")
    made = loaded.forecast(data, steps=3, samples=5)
    xr.testing.assert_identical(made, model.forecast(data, steps=3, samples=5))
    assert 0.9 <= made.b.min() <= made.b.max() <= 1.1
    again = plain(data, **arguments).calibrate(steps=3)
    xr.testing.assert_allclose(
        loaded.refit(data).forecast(data, samples=5), again.forecast(data, samples=5)
    )
    model["b"].save(tmp_path / "one.xf")
    xr.testing.assert_identical(
        xf.load(tmp_path / "one.xf").forecast(data, steps=3, samples=5), made.b
    )


def test_modes_of_one_response_move_on_with_its_forecasts():
    data = coupled(n_sites=4)
    model = plain(data, features={"a": xf.EOF(2, variable="b")})
    first = model.forecast(data)
    longer = xr.concat([data, first.drop_vars(set(first.coords) - set(data.coords))], "time")
    second = model.forecast(longer)
    np.testing.assert_allclose(model.forecast(data, steps=2).a[1], second.a[0])


def test_a_list_of_one_gives_a_dataset_and_validation_serves_all():
    data = coupled()
    assert list(data.direct.fit(["a"]).forecast(data)) == ["a"]
    train, later = data.isel(time=slice(150)), data.isel(time=slice(150, None))
    model = train.direct.fit(BOTH, learner="boost", pool=..., validation=later)
    assert [one.training_period[1] for one in model.members] == [data.indexes["time"][-1]] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.direct.fit([]), "list of responses is empty"),
        (lambda d: d.direct.fit(["a", "c"]), "'c'"),
        (lambda d: d.direct.fit(BOTH, leading=["b"]), "'b' is a response"),
        (lambda d: d.direct.fit(BOTH, transform={"B": xf.Log()}), "not a response"),
        (lambda d: d.assign(b=d.b.mean("site")).direct.fit(BOTH), "same dimensions"),
        (lambda d: d.direct.fit(BOTH, learner="naive").forecast(d.a), "Pass a Dataset"),
        (lambda d: plain(d).learner(1, site="p"), r"model\['a'\].learner"),
        (lambda d: plain(d)["c"], "response"),
        (
            lambda d: plain(d.assign(x=d.a**2), predictors=["x"]).predict(d.assign(x=d.a), steps=2),
            "'x' after",
        ),
    ],
)
def test_mistakes_name_their_cause(call, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        call(coupled(40))

"""Grouped, pooled and weighted scores, baselines and totals, against plain pandas and xarray."""

import itertools
from random import Random

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute, panel, series
from stamps import CLOCKS, DATED

pytestmark = pytest.mark.filterwarnings("ignore:.*series have data")

N_TIMES, N_TRAINED = 96, 60
SETTINGS = {"horizon": 3, "response_lags": 2}
SERIES = ["store", "item"]
BASELINES = ["naive", "seasonal_naive", "climatology", "damped_persistence"]
WINDOWS = xf.ExpandingWindow(2, test_size=18)


def monthly(gaps=0.04, calendar="standard"):
    time = xr.date_range("2001-01-01", periods=N_TIMES, freq="MS", calendar=calendar)
    data = panel(1, N_TIMES, gaps, time)
    data["y"] += 3 * np.sin(data.time.dt.month)
    return data


def trained(data, **more):
    return data.isel(time=slice(N_TRAINED)).direct.fit("y", **SETTINGS | more)


@pytest.fixture(scope="module")
def data():
    return monthly()


@pytest.fixture(scope="module")
def model(data):
    return trained(data)


@pytest.fixture(scope="module")
def backtest(model, data):
    return model.backtest(data)


@pytest.fixture(scope="module")
def folds(data):
    return data.direct.fit("y", **SETTINGS).crossval(WINDOWS)


def close(found, expected, **tolerance):
    assert found.notnull().any()
    expected = expected.sel({dim: found[dim] for dim in found.dims if dim in found.indexes})
    assert_allclose(found, expected.transpose(*found.dims), **{"atol": 1e-10} | tolerance)


def normal_at(train, times):
    return train.groupby("time.month").mean().sel(month=times.dt.month).drop_vars("month")


def long_table(scores, data):
    """One row for each forecast that can be scored, with all that was known in its window."""
    tables = []
    for window, end in enumerate(scores.windows.train_end):
        rows, train = {"origin": scores.forecasts.window.values == window}, data.y.loc[:end]
        made = scores.forecasts.isel(rows)
        at_target = data.reindex(time=np.unique(made.time)).sel(time=made.time)
        columns = {
            "made": made,
            "seen": at_target.y,
            "trust": at_target.trust,
            "area": data.area,
            "normal": normal_at(train, made.time),
            "seasonal_change": abs(train - train.shift(time=12)).mean("time"),
            "squared_change": (train.diff("time") ** 2).mean("time"),
            "month": made.origin.dt.month,
            "season": made.time.dt.season,
        }
        tables.append(xr.Dataset(columns).to_dataframe().reset_index())
    return pd.concat(tables).dropna(subset=["made", "seen"])


def correlation(t):
    if len(t) < 2:
        return np.nan
    spread = np.cov(t.made - t.normal, t.seen - t.normal, aweights=t.w, ddof=0)
    return spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1])


def mean(values, t):
    return np.average(values, weights=t.w)


ORACLES = {
    "mse": lambda t: metrics.mean_squared_error(t.seen, t.made, sample_weight=t.w),
    "rmse": lambda t: mean((t.made - t.seen) ** 2, t) ** 0.5,
    "mae": lambda t: mean(abs(t.made - t.seen), t),
    "bias": lambda t: mean(t.made - t.seen, t),
    "r2": lambda t: metrics.r2_score(t.seen, t.made, sample_weight=t.w) if len(t) > 1 else np.nan,
    "wape": lambda t: (t.w * abs(t.made - t.seen)).sum() / (t.w * abs(t.seen)).sum(),
    "mase": lambda t: mean(abs(t.made - t.seen) / t.seasonal_change, t),
    "rmsse": lambda t: mean((t.made - t.seen) ** 2 / t.squared_change, t) ** 0.5,
    "acc": correlation,
    metrics.mean_absolute_error: lambda t: mean(abs(t.made - t.seen), t),
}
#: Arguments, and the dimensions that they leave.
POOLINGS = [
    ({"over": "window"}, ["horizon", *SERIES]),
    ({"over": ..., "weights": "area"}, ["horizon"]),
    ({"over": ["store", "horizon"], "weights": "trust"}, ["item"]),
    ({"by": "origin.month", "over": ...}, ["month", "horizon"]),
    ({"by": "time.season", "over": "item", "weights": "trust"}, ["season", "horizon", "store"]),
    ({"by": ["state", "time.season"], "over": "horizon"}, ["state", "season", "item"]),
    ({"by": ["origin", "item"], "over": [..., "horizon"]}, ["origin", "item"]),
    ({"by": "origin", "over": ..., "weights": "area"}, ["origin", "horizon"]),
    ({"over": [..., "horizon"], "per_window": True}, ["window"]),
]


@pytest.mark.parametrize("metric", ORACLES)
@pytest.mark.parametrize("kind", ["backtest", "folds"])
def test_scores_are_those_of_a_grouped_table(kind, metric, data, request):
    scores = request.getfixturevalue(kind)
    table = long_table(scores, data)
    for options, dims in POOLINGS:
        weights = options.get("weights")
        found = scores.loss(metric, **options | {"weights": weights and data[weights]})
        groups = table.assign(w=table[weights] if weights else 1.0).query("w > 0").groupby(dims)
        assert found.dims == tuple(dims)
        close(found, groups.apply(ORACLES[metric], include_groups=False).to_xarray())
        close(found.n, groups.size().to_xarray().fillna(0))


@pytest.mark.parametrize("metric", ["acc", "rmsse", "wape"])
def test_a_models_own_loss_has_the_new_metrics(metric, model, data):
    made, train = model.predict(data)[N_TRAINED:], data.y[:N_TRAINED]
    seen, normal = data.y.where(made.notnull()), normal_at(train, made.time)
    expected = {
        "acc": xr.corr(made - normal, seen - normal, "time"),
        "rmsse": (((made - seen) ** 2).mean("time") / (train.diff("time") ** 2).mean("time"))
        ** 0.5,
        "wape": abs(made - seen).sum("time") / abs(seen).sum("time"),
    }
    close(model.loss(data, metric), expected[metric])
    close(
        model.compact().loss(
            data.isel(time=slice(N_TRAINED, None)), metric, history=data.isel(time=slice(N_TRAINED))
        ),
        expected[metric],
    )


def test_rmsse_is_scaled_from_the_first_sale():
    y = series([0, 0, 0, 2, 0, 4, 1, 5])
    scores = y[:6].direct.fit(learner="naive").backtest(y)
    assert_allclose(scores.loss("rmsse"), np.sqrt((9 + 16) / (4 + 16)))


def test_scores_with_nothing_to_divide_by_are_missing():
    y = series(np.zeros(30))
    scores = y[:20].direct.fit(response_lags=1).backtest(y)
    found = [scores.loss(metric) for metric in ("acc", "rmsse", "wape")]
    assert np.isnan([*found, *(scores.skill(name) for name in BASELINES)]).all()


def test_seasons_run_through_the_year(backtest, tmp_path):
    backtest.loss(by="time.season").to_netcdf(tmp_path / "loss.nc")
    seasons = xr.load_dataarray(tmp_path / "loss.nc").season
    assert seasons.values.tolist() == ["DJF", "MAM", "JJA", "SON"]


def test_labels_and_weights_are_matched_by_label_and_stamp(backtest, data):
    def score(data):
        return backtest.loss(by=(data.plan > 0).rename("high"), over=..., weights=data.trust)

    shuffled = data.isel(store=[2, 0, 3, 1], time=slice(None, 50, -1)).transpose("item", ...)
    xr.testing.assert_allclose(score(shuffled), score(data))
    assert score(data).high.values.tolist() == [False, True]
    named = backtest.loss(over=..., weights="trust")
    xr.testing.assert_identical(named, backtest.loss(over=..., weights=data.trust))


# Baselines


def damped_persistence(train, y, made):
    anomalies = train - normal_at(train, train.time)
    latest = (y - normal_at(train, y.time)).sel(time=made.origin).drop_vars("time")
    factors = []
    for step in made.horizon.values:
        earlier = anomalies.shift(time=step).where(anomalies.notnull())
        later = anomalies.where(earlier.notnull())
        spread = np.sqrt((earlier**2).sum("time") * (later**2).sum("time"))
        factors.append(((earlier * later).sum("time") / spread).clip(0))
    return normal_at(train, made.time) + xr.concat(factors, made.horizon) * latest


def skill_of(made, rival, seen, dims="origin"):
    both = made.notnull() & rival.notnull()
    ours, theirs = (((one - seen) ** 2).where(both).mean(dims) for one in (made, rival))
    return 1 - ours / theirs


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_climatology_and_damped_persistence(calendar, cumulative):
    data = monthly(calendar=calendar)
    scores, train = trained(data).backtest(data, cumulative=cumulative), data.y[:N_TRAINED]
    made = scores.forecasts
    for name, rival in {
        "climatology": normal_at(train, made.time),
        "damped_persistence": damped_persistence(train, data.y, made),
    }.items():
        rival = rival.cumsum("horizon", skipna=False) if cumulative else rival
        close(scores.skill(name), skill_of(made, rival, scores.observed))
        pooled = skill_of(made, rival, scores.observed, ["origin", *SERIES])
        close(scores.skill(name, over=...), pooled)


def test_each_window_learns_its_own_baselines(folds, data):
    found = folds.skill("damped_persistence", per_window=True)
    for window, end in enumerate(folds.windows.train_end):
        rows = folds.forecasts.window.values == window
        made, seen = folds.forecasts[rows], folds.observed[rows]
        rival = damped_persistence(data.y.loc[:end], data.y, made)
        close(found[window], skill_of(made, rival, seen))


@pytest.mark.parametrize("clock", CLOCKS)
def test_climatology_is_the_learner_of_that_name_on_every_clock(clock):
    data = panel(2, N_TIMES, 0.03, CLOCKS[clock](N_TIMES)).drop_isel(time=[31, 70])
    settings = {"weights": "trust", "season": 4}
    scores = trained(data, **settings).backtest(data)
    learner = data.isel(time=slice(N_TRAINED)).direct.fit(
        "y", horizon=3, learner="climatology", **settings
    )
    close(scores.skill("climatology"), scores.skill(learner))


def test_daily_climatology_follows_the_year():
    time = xr.date_range("2001-01-01", periods=4 * 365, calendar="noleap")
    cycle = 10 * np.sin(2 * np.pi * np.arange(len(time)) / 365)
    y = series(cycle + np.random.default_rng(0).normal(size=len(time)), time)
    scores = y[: 3 * 365].direct.fit(response_lags=1).backtest(y)
    assert 0.9 < scores.loss("rmse", baseline="climatology").item() < 1.1


@pytest.mark.parametrize("name", [*BASELINES, "model"])
def test_no_baseline_learns_from_after_the_origin(name, data):
    spoilt, at = data.copy(deep=True), 65
    spoilt.y[at + 1 :] = 100

    def forecasts(data):
        baseline = data.direct.fit("y", horizon=3) if name == "model" else name
        scores = data.direct.fit("y", **SETTINGS).crossval(xf.Holdout(N_TIMES - N_TRAINED))
        errors = scores.loss("bias", by="origin", baseline=baseline)
        return (errors + scores.observed).sel(origin=data.time[at].values)

    known = data.y.notnull()
    close(forecasts(spoilt.assign(y=spoilt.y.where(known))), forecasts(data))


def test_a_model_its_evaluation_and_its_forecasts_are_the_same_baseline(backtest, data):
    rival = data.isel(time=slice(7, 50)).direct.fit("y", horizon=5, predictors=["seen"])
    theirs = rival.backtest(data)
    made = theirs.forecasts.sel(origin=backtest.forecasts.origin, horizon=[1, 2, 3])
    expected = skill_of(backtest.forecasts, made, backtest.observed)
    shuffled = theirs.forecasts.isel(store=[3, 1, 0, 2]).transpose("item", ...)
    for baseline in (rival, rival.compact(), theirs, shuffled, rival.predict(data)):
        close(backtest.skill(baseline), expected)


def test_a_model_is_fitted_again_in_each_window(folds, data):
    rival = data.direct.fit("y", horizon=3, response_lags=1, predictors=["seen"])
    close(folds.skill(rival), folds.skill(rival.crossval(WINDOWS)))


def test_an_array_by_time_is_a_forecast_at_every_step(backtest, data):
    plan = (30 + data.plan)[:80]
    rival = plan.reindex(time=np.unique(backtest.forecasts.time)).sel(time=backtest.forecasts.time)
    close(backtest.skill(plan), skill_of(backtest.forecasts, rival, backtest.observed))


def test_a_full_model_keeps_what_a_compact_one_must_be_given(data):
    # A later gap would cost forecasts when the data is cut short, and so change the rows scored.
    data = data.assign(y=data.y.where(data.time < data.time[40], monthly(0).y))
    model = trained(data)
    data, expected = data.isel(store=[2, 0]), model.backtest(data).skill("damped_persistence")
    early, late = data.isel(time=slice(40)), data.isel(time=slice(40, None))
    for scores in model.backtest(late), model.compact().backtest(late, history=early):
        close(scores.skill("damped_persistence"), expected)
    scores = model.compact().backtest(late)
    with pytest.raises(ValueError, match="whole training period"):
        scores.skill("climatology")
    assert "no training data" in scores.plot(ax=Figure().subplots()).legend_.get_title().get_text()


def test_quantiles_are_compared_with_those_of_climatology_or_of_a_model(data):
    model, train, levels = trained(data).calibrate(), data.y[:N_TRAINED], [0.2, 0.7]
    scores = model.backtest(data, quantiles=levels)
    spread = (train - normal_at(train, train.time)).quantile(levels, "time")
    errors = scores.observed - (normal_at(train, scores.observed.time) + spread)
    pinball = np.maximum(errors * errors["quantile"], errors * (errors["quantile"] - 1))
    expected = pinball.where(scores.forecasts.notnull()).mean(["origin", *SERIES])
    close(scores.loss("pinball", baseline="climatology", over=...), expected)
    assert_allclose(scores.skill(model, "crps"), 0, atol=1e-12)

    rival = trained(data, response_lags=1).calibrate()
    for metric in ("pinball", "crps"):
        theirs = rival.backtest(data, quantiles=levels)
        close(scores.skill(theirs, metric), scores.skill(rival, metric))
    wider = rival.predict(data, quantiles=[0.1, *levels]).isel(quantile=[2, 0, 1])
    close(scores.skill(wider, "pinball"), scores.skill(rival, "pinball"))
    for remedy, metric in {"quantiles at 0.025": "crps", "median": "mae"}.items():
        with pytest.raises(ValueError, match=remedy):
            scores.skill(wider, metric)


def test_an_ensemble_is_scored_by_its_members_or_by_their_mean(backtest, data):
    noise = xr.DataArray(np.random.default_rng(0).normal(size=5), dims="sample")
    members = (backtest.forecasts + noise * data.area).transpose("sample", ...)
    for scores, made in (backtest, members), (backtest.sum(), None):
        if made is None:
            made = members.where(backtest.observed.notnull()).sum(SERIES, min_count=1)
        apart = abs(made - made.rename(sample="other")).mean(["sample", "other"])
        crps = abs(made - scores.observed).mean("sample") - apart / 2
        close(scores.loss("crps", baseline=members), crps.mean("origin"))
        error = abs(made.mean("sample") - scores.observed)
        close(scores.loss("mae", baseline=members), error.mean("origin"))


def test_one_issued_forecast_counts_only_at_its_own_steps():
    data = monthly(0)
    scores = (model := trained(data)).backtest(data)
    found = scores.loss("bias", baseline=model.forecast(data.isel(time=slice(71))))
    assert (found.n == 1).all()
    close(found, (scores.forecasts - scores.observed).sel(origin=data.time[70].values))


@pytest.mark.parametrize("metric", ["rmse", "r2"])
@pytest.mark.parametrize(
    ("made_of", "strongest"),
    [
        (lambda noise: noise + np.arange(len(noise)), {"naive"}),
        (
            lambda noise: noise + 9 * (np.arange(len(noise)) % 4),
            {"climatology", "damped persistence"},
        ),
    ],
)
def test_the_plot_shows_the_strongest_free_baseline(made_of, strongest, metric):
    y = series(made_of(np.random.default_rng(0).normal(size=400)))
    scores = y[:200].direct.fit(horizon=2, season=4).backtest(y)
    ours, *others = scores.plot(metric, ax=Figure().subplots()).lines
    assert_allclose(ours.get_ydata(), scores.loss(metric))
    best = np.min if metric == "rmse" else np.max
    every = [scores.loss(metric, baseline=name) for name in BASELINES]
    assert_allclose(best([line.get_ydata() for line in others], 0), best(every, 0))
    assert {line.get_label() for line in others} <= strongest


# Means and totals


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_the_index_of_a_box_is_scored_by_start_month_and_lead(calendar):
    data, box = monthly(0, calendar), {"store": ["a", "b"], "item": slice(15, 30)}
    data["y"] = data.y.where((data.store != "a") | (data["item"] != 20))  # land
    scores = trained(data).backtest(data)
    index = scores.sel(**box).mean(weights=data.area)
    made, y = (a.sel(box).weighted(data.area).mean(SERIES) for a in (scores.forecasts, data.y))
    seen, train = y.reindex(time=np.unique(made.time)).sel(time=made.time), y[:N_TRAINED]
    close(index.forecasts, made)
    close(index.observed, seen)
    close(index.predict(), scores.predict().sel(box).weighted(data.area).mean(SERIES))
    assert index.forecasts.attrs["units"] == "kg"

    normal = normal_at(train, made.time)
    pairs = xr.Dataset({"made": made - normal, "seen": seen - normal})
    expected = pairs.groupby("origin.month").map(lambda p: xr.corr(p.made, p.seen, "origin"))
    close(index.loss("acc", by="origin.month"), expected)
    close(
        index.skill("damped_persistence"), skill_of(made, damped_persistence(train, y, made), seen)
    )
    scale = abs(train - train.shift(time=12)).mean()
    close(index.loss("mase"), abs(made - seen).mean("origin") / scale)


def test_a_total_covers_the_same_series_in_forecast_and_observation(backtest, folds):
    for scores in (backtest, folds):
        errors = (scores.forecasts - scores.observed).sum("store", min_count=1)
        total = scores.sum("store")
        close(total.forecasts - total.observed, errors)
        close(total.loss(over="window"), (errors**2).mean("origin"))


def test_a_baseline_of_the_separate_series_is_combined_as_the_forecasts_are(data):
    data = monthly(0)

    def index(scores):
        return scores.sel(store=["a", "c"]).mean(weights=data.area)

    ours, rival = index(trained(data).backtest(data)), trained(data, response_lags=5)
    theirs = rival.backtest(data)
    expected = skill_of(ours.forecasts, index(theirs).forecasts, ours.observed)
    for baseline in (rival, theirs, index(theirs), theirs.forecasts.sel(store=["c", "a"])):
        close(ours.skill(baseline), expected)
    one = trained(data).backtest(data).sel(store="c")
    close(one.skill(theirs.forecasts.sel(store=["c"])), one.skill(rival))
    with pytest.raises(ValueError, match="no dimension"):
        theirs.skill(ours)


def test_totals_are_compared_over_the_series_that_the_baseline_has(backtest, data):
    made, seen = backtest.forecasts, backtest.observed
    last = data.y.sel(time=made.origin).drop_vars("time").broadcast_like(made)
    shared = made.notnull() & seen.notnull() & last.notnull()
    assert (shared != (made + seen).notnull()).any()
    expected = skill_of(*(a.where(shared).sum(SERIES, min_count=1) for a in (made, last, seen)))
    for total in backtest.sum(), backtest.sum("store").sum():
        for baseline in "naive", last:
            close(total.skill(baseline), expected)
        assert_array_equal(total.skill("damped_persistence").n, total.loss().n)


def test_a_level_of_a_multiindex_selects_series(backtest, data):
    stacked = data.stack(pair=SERIES)
    found = trained(stacked).backtest(stacked).sel(store="b").sum()
    close(
        found.skill("damped_persistence"), backtest.sel(store="b").sum().skill("damped_persistence")
    )


def test_series_are_totalled_by_group(backtest):
    errors = backtest.forecasts - backtest.observed
    totals = errors.groupby("state").sum(min_count=1)
    stores = backtest.forecasts.store[backtest.forecasts.state == "CA"]
    close(
        backtest.sel(store=stores).sum("store").loss(), (totals**2).mean("origin").sel(state="CA")
    )


def test_samples_add_up_but_quantiles_do_not():
    data = monthly(0)
    model = trained(data).calibrate()
    scores = model.backtest(data, samples=20)
    total = scores.sum()
    made = scores.forecasts.sum(SERIES)
    close(total.forecasts, made)
    apart = abs(made - made.rename(sample="other")).mean(["sample", "other"])
    crps = abs(made - total.observed).mean("sample") - apart / 2
    close(total.loss("crps"), crps.mean("origin"))
    each = scores.loss("crps", by="origin")
    close(scores.loss("crps", by="origin", over=...), each.mean(SERIES))
    with pytest.raises(ValueError, match="samples=200"):
        model.backtest(data, quantiles=[0.5]).sum()


# Several responses


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("kind", ["backtest", "crossval"])
def test_each_of_several_responses_is_verified_as_it_is_alone(kind, lazy):
    data = monthly(0)
    data["z"] = (data.y.shift(time=1, fill_value=30) + data.seen).transpose("item", ...)
    data["z"][0, -4:] = np.nan
    given = data.chunk(store=2).assign_coords(state=data.state) if lazy else data

    def evaluate(data, response, **settings):
        train = data.isel(time=slice(N_TRAINED)) if kind == "backtest" else data
        model = train.direct.fit(response, horizon=3, learner=LinearRegression(), **settings)
        if kind == "crossval":
            return model, model.crossval(WINDOWS)
        later = data.isel(time=slice(50, None))  # so climatology comes from the model's own copy
        return model, model.backtest(later, origins=data.time[[60, 61, 70, 75, 91]])

    def results(scores, baselines):
        index = scores.sel(store=["a", "b"]).mean(weights=data.area)
        return [
            index.forecasts,
            index.loss("acc", by="time.year"),
            scores.sum("store").loss("rmsse", over=..., weights=data.area),
            *(index.skill(baseline) for baseline in ["damped_persistence", *baselines]),
        ]

    _, both = evaluate(given, ["y", "z"], response_lags=2)
    rival, theirs = evaluate(data, ["y", "z"], response_lags=1)
    found = results(both, [rival, theirs, data.shift(time=3)])
    for name, other in ("y", "z"), ("z", "y"):
        _, alone = evaluate(data, name, response_lags=2, predictors={other: 2})
        expected = results(alone, [rival[name], theirs[name], data[name].shift(time=3)])
        for ours, one in zip(found, expected, strict=True):
            assert (ours[name].chunks is not None) == lazy
            close(ours[name].compute(), one, rtol=1e-6, atol=1e-6)
        close(alone.skill(theirs), alone.skill(theirs[name]))


def test_each_response_has_its_own_plot_weights_and_baseline(data):
    scores = data.direct.fit(["y", "seen"], **SETTINGS).crossval(xf.Holdout())
    weights = xr.Dataset({"y": data.area, "seen": 1 / data.area})
    axes = scores.plot(over=..., weights=weights, ax=Figure().subplots(2))
    for ax, name in zip(axes, weights, strict=True):
        expected = scores[name].loss("rmse", over=..., weights=weights[name])
        assert_allclose(ax.lines[0].get_ydata(), expected)
    with pytest.raises(TypeError, match="Pass a Dataset"):
        scores.skill(data.y)
    with pytest.raises(ValueError, match="has no 'seen'"):
        scores.skill(data[["y"]])
    with pytest.raises(ValueError, match="response"):
        scores.skill(scores["y"])


# Issue dates


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("places", [[70], [62, 66, 70], [61, 62, 64], [92, 59, 60, 75, 75]])
def test_listed_origins_are_those_rows_of_a_whole_backtest(clock, places):
    data = panel(3, N_TIMES, 0.02, CLOCKS[clock](N_TIMES))
    model = trained(data, leading=["plan"], features=[xf.Expanding()])
    whole, rows = model.backtest(data, steps=5), np.unique(places) - (N_TRAINED - 1)
    for origins in (data.time[places], list(data.indexes["time"][places])):
        listed = model.backtest(data, origins=origins, steps=5)
        xr.testing.assert_allclose(listed.forecasts, whole.forecasts[rows])
        xr.testing.assert_equal(listed.observed, whole.observed[rows])
    expected = whole.loss(by="origin", baseline="damped_persistence")[rows]
    assert_allclose(listed.loss(by="origin", baseline="damped_persistence"), expected)


@pytest.mark.parametrize("options", [{"quantiles": [0.1, 0.9]}, {"samples": 3, "cumulative": True}])
def test_listed_origins_may_be_text_and_have_a_spread(options, data):
    model = trained(data, features=[xf.EOF(2)]).calibrate(steps=4)
    listed = model.backtest(data, origins=["2006-02", "2006-03-01", "2008-05"], steps=4, **options)
    whole = model.backtest(data, steps=4, **options).forecasts
    xr.testing.assert_allclose(listed.forecasts, whole[[2, 3, 29]])


# Every kind of data


@pytest.mark.parametrize("clock", DATED)
def test_fields_of_time_are_read_on_the_datas_own_calendar(clock, tmp_path):
    stamps = DATED[clock](N_TIMES)
    data = panel(0, N_TIMES, time=stamps)
    scores = trained(data).backtest(data)
    found = scores.loss(by="origin.day", over=...).sel(horizon=1)
    days = (stamps.to_timestamp() if clock == "periods" else stamps).day[N_TRAINED - 1 : -1]
    squares = ((scores.forecasts - scores.observed) ** 2).sel(horizon=1).mean(SERIES)
    assert_allclose(found, pd.Series(squares.values).groupby(np.array(days)).mean())
    found.to_netcdf(tmp_path / "loss.nc")
    xr.testing.assert_identical(xr.load_dataarray(tmp_path / "loss.nc"), found)


@pytest.mark.parametrize("seed", range(12))
def test_lazy_float32_and_transposed_data_give_the_same_scores(seed):
    pick = Random(seed).choice
    data = monthly(calendar=pick(["standard", "noleap"])).drop_isel(time=[20, 75])
    data["y"] = data.y.astype("float32")
    options, _ = pick(POOLINGS)
    origins = pick([None, data.time[[60, 61, 70, 88]]])
    change = pick([lambda e: e, lambda e: e.sel(item=[30, 10])])

    def evaluate(data):
        model = trained(data)
        return (
            model.crossval(xf.ExpandingWindow(2, test_size=12))
            if seed % 3 == 0
            else model.backtest(data, origins=origins)
        )

    def results(scores, weights):
        given = options | {"weights": options.get("weights") and weights[options["weights"]]}
        total = scores.mean("store", weights=abs(weights["size"])).sum()
        return [
            *(
                change(scores).loss(metric, **given)
                for metric in ("acc", "rmsse", metrics.mean_absolute_error)
            ),
            change(scores).skill(BASELINES[seed % 4], **given),
            scores.skill(weights.y.shift(time=3), **given),
            total.skill("damped_persistence", "mase", by="time.season"),
        ]

    lazy = data.transpose("item", "time", "store").chunk(time=pick([-1, 37]), store=pick([1, 3]))
    scores = evaluate(lazy.assign_coords(state=data.state))
    with no_compute():
        found = results(scores, lazy)
    for ours, expected in zip(found, results(evaluate(data), data), strict=True):
        assert ours.chunks is not None and expected.chunks is None
        assert ours.dtype == ours.compute().dtype == expected.dtype == "float32"
        close(ours.compute(), expected, rtol=1e-3, atol=1e-4)
        assert_array_equal(ours.n.transpose(*expected.dims), expected.n)


def test_every_baseline_and_metric_can_be_plotted_for_a_total(backtest):
    for scores, metric in itertools.product([backtest, backtest.sum()], ["acc", "wape", "bias"]):
        ours, *others = scores.plot(metric, over=..., ax=Figure().subplots()).lines
        assert_allclose(ours.get_ydata(), scores.loss(metric, over=...))
        assert others


def test_mistakes_name_their_remedy(model, backtest, folds, data):
    numbered = series(np.arange(30.0)).direct.fit().crossval(xf.Holdout())
    mistakes = {
        "series dimensions, not 'stor'": lambda: backtest.loss(over="stor"),
        "no 'stat' for by=": lambda: backtest.loss(by="stat"),
        "have no 'moon'": lambda: backtest.loss(by="origin.moon"),
        "have no 'month'": lambda: numbered.loss(by="origin.month"),
        "use per_window=True": lambda: folds.loss(by="window"),
        "Choose one": lambda: backtest.loss(by="store", over="store"),
        "would change nothing": lambda: backtest.loss(weights="area"),
        "not negative": lambda: backtest.loss(over=..., weights=-data.area),
        "lacks the time": lambda: backtest.loss(weights=data.trust[:70]),
        "30": lambda: backtest.loss(over=..., weights=data.area[:2]),
        "cannot vary in time": lambda: backtest.mean(weights="trust"),
        "selection is empty": lambda: backtest.sel(item=slice(30, 10)),
        "no series dimension": lambda: backtest.sum().mean(),
        "0 is perfect": lambda: backtest.skill(metric="acc"),
        "'climatology'": lambda: backtest.skill("climate"),
        "would flatter it": lambda: backtest.skill(data.direct.fit("y", horizon=3)),
        "same variable": lambda: backtest.skill(data.direct.fit("seen", horizon=3)),
        "horizon=3": lambda: backtest.skill(trained(data, horizon=[1, 3])),
        "same test windows": lambda: backtest.skill(folds),
        "has no quantiles": lambda: backtest.skill("naive", "crps"),
        "inside the training": lambda: model.backtest(data, origins=["2003-01"]),
        "Leave it out": lambda: model.backtest(data, origins=["2007-01", "2008-12"]),
        "not a time on the clock": lambda: model.backtest(data, origins=["2007-01-15"]),
        "names 12 times": lambda: model.backtest(data, origins=["2007"]),
        "is empty": lambda: model.backtest(data, origins=[]),
        "leave out start=": lambda: model.backtest(data, origins=["2007-01"], stride=2),
    }
    for remedy, mistake in mistakes.items():
        with pytest.raises(ValueError, match=remedy):
            mistake()

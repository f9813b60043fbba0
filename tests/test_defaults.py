"""Ordinary data with default settings, for ``fit`` and for ``auto``.

The kinds that concern metadata, clocks and tables are in ``labels/`` and ``tables/``.
"""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from samples import no_compute

both = pytest.mark.parametrize("how", ["fit", "auto"])
lazy_or_not = pytest.mark.parametrize("lazy", [False, True], ids=["in memory", "lazy"])


def stamped(values, freq="MS"):
    """Label (time) or (time, shop) values."""
    values = np.asarray(values, float)
    time = pd.date_range("1980-01-01", periods=len(values), freq=freq)
    coords = {"time": time, "shop": range(values.shape[-1])} if values.ndim > 1 else {"time": time}
    return xr.DataArray(values, coords, name="y")


def train(how, data, horizon, **options):
    return getattr(data.direct, how)("y", horizon=horizon, **options)


def seasonal(n_times, season, n_series=4, seed=0):
    rng, time = np.random.default_rng(seed), np.arange(n_times)[:, None]
    cycle = 15 * np.sin(2 * np.pi * time / season + rng.uniform(0, 6, n_series))
    return 100 + 0.1 * time + cycle + rng.normal(0, 3, (n_times, n_series))


def assert_between(values, low, high):
    assert ((values >= low) & (values <= high)).all(), np.asarray(values)


# Forecasts stay near the data


@both
@pytest.mark.parametrize("freq", ["MS", "D"])
def test_a_late_launch(how, freq):
    y = stamped([0] * 19 + [1, 3, 0, 1, 2, 3, 1, 0, 2, 3, 4], freq)
    model = train(how, y, 6)
    assert_between(model.forecast(y), 0, 8)
    assert_between(model.forecast(y, steps=12), 0, 12)


@both
@pytest.mark.parametrize("blank", [[], [-4], [-6], [-4, -3, -2]], ids=str)
@pytest.mark.parametrize("freq", ["MS", "D"])
def test_one_spike(how, blank, freq):
    y = stamped(np.random.default_rng(0).normal(100, 5, 120), freq)
    y[-5], y[blank] = 1000, np.nan
    assert_between(train(how, y, 12).forecast(y), 50, 200)


@both
def test_totals_of_slow_sales(how):
    y = stamped(np.random.default_rng(0).poisson(0.1, (300, 40)), "D")
    assert_between(train(how, y, 7).forecast(y).mean(), 0.09, 0.11)


@both
def test_totals_of_rain(how):
    rain = xf.datasets.seattle_weather().precipitation.rename("y")
    backtest = train(how, rain.sel(time=slice("2014")), 7).backtest(rain)
    fell = backtest.observed
    assert_between(backtest.forecasts.where(fell.notnull()).sum() / fell.sum(), 0.85, 1.15)


@both
def test_falling_sales_stop_at_zero(how):
    y = stamped(np.arange(300, 0, -5))
    model = train(how, y, 7)
    assert_between(model.forecast(y), 0, 10)
    assert_between(model.forecast(y, steps=20), 0, 10)
    assert train(how, y, 7, bounds=None).forecast(y).min() < -10
    assert train(how, y - 100, 7).forecast(y - 100).max() < -90


@both
def test_quantiles_of_counts_are_not_negative(how):
    y = stamped(np.random.default_rng(0).poisson(0.7, (120, 5)))
    assert_between(train(how, y, 3).calibrate().forecast(y, quantiles=[0.05]), 0, 1)


def test_snow_is_not_negative_as_an_anomaly():
    rng, day = np.random.default_rng(0), np.arange(1500)
    winter = np.cos(2 * np.pi * day / 365.25) + rng.normal(0, 0.03, 1500).cumsum() / 3
    snow = stamped(np.maximum(50 * winter, 0), "D")
    free, held = (
        train("fit", snow[:1100], 7, transform=[xf.Anomaly()], **options).predict(snow)
        for options in ({"bounds": None}, {})
    )
    assert free.min() < 0
    assert_allclose(held, np.maximum(free, 0))


@pytest.mark.parametrize("pool", [None, "shop"])
def test_each_series_has_its_own_floor(pool):
    y = stamped(np.c_[np.arange(300, 0, -5), np.arange(290, -10, -5)])
    model = train("fit", y, 7, pool=pool)
    assert_allclose(model.forecast(y)[-1], [0, -40], atol=1)
    assert_allclose(model.forecast(y.sel(shop=[1, 0]))[-1], [-40, 0], atol=1)
    assert "at least 0 for 1 of 2 series" in repr(model)


@both
@pytest.mark.parametrize("bounds", [(95, 110), (None, 110), (95, np.inf), np.array([95, 110])])
def test_given_bounds_hold_everywhere(how, bounds, tmp_path):
    y = stamped(seasonal(72, 12, 2))
    model = train(how, y[:60], 3, bounds=bounds).calibrate()
    model.save(tmp_path / "model.xf")
    for made in (
        model.forecast(y, steps=9),
        model.forecast(y, quantiles=[0.01, 0.99]),
        model.backtest(y).forecasts,
        model.refit(y).predict(y)[-24:],
        xf.load(tmp_path / "model.xf").predict(y)[-24:],
    ):
        assert_between(made, bounds[0] or -np.inf, bounds[1])


@pytest.mark.parametrize("bounds", [0, "positive", (0, 1, 2), (0, np.nan), ("0", 1), (5, 1)])
def test_bad_bounds_are_explained(bounds):
    with pytest.raises((TypeError, ValueError), match=r"bounds is \(low, high\)"):
        train("fit", stamped(range(30)), 1, bounds=bounds)


@both
@pytest.mark.parametrize("change", [0.9, 1.1])
def test_a_price_that_never_varied(how, change):
    rng = np.random.default_rng(0)
    price = stamped(rng.choice([2.98, 3.0], 66))
    price[60:] *= change
    data = xr.Dataset({"y": stamped(rng.poisson(23, 66)), "price": price})
    past = data.head(time=60)
    model = train(how, past, 6, leading=["price"])
    assert_between(model.forecast(past, future=data[["price"]]), 23 / 3, 23 * 3)


# Gaps


@both
@pytest.mark.parametrize("seed", range(3))
def test_a_gap_is_not_read_as_a_halt(how, seed):
    trend = 100 * 1.02 ** np.arange(42)
    y = stamped(trend[:40] * np.random.default_rng(seed).normal(1, 0.002, 40), "YS")
    y[-1] = np.nan
    assert_allclose(train(how, y, 2).forecast(y), trend[40:], rtol=0.01)


GAPS = {
    "12 months back": ("MS", 12, lambda y: y.where(y.time != y.time[-36])),
    "holidays": ("B", 5, lambda y: y.drop_isel(time=range(7, 230, 22))),
    "30% of months": ("MS", 12, lambda y: y.where(np.random.default_rng(0).random(y.shape) > 0.3)),
    "30% of hours": ("h", 24, lambda y: y.where(np.random.default_rng(0).random(y.shape) > 0.3)),
}


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize(
    ("how", "options"),
    [
        ("auto", {}),
        ("fit", {}),
        ("fit", {"pool": "shop"}),
        ("fit", {"transform": [xf.Log(), xf.Standardize()]}),
        ("fit", {"transform": [xf.Difference()]}),
        ("fit", {"features": [xf.Rolling(6), xf.EWM(0.3)]}),
        ("fit", {"strategy": "multioutput"}),
    ],
    ids=str,
)
def test_gaps_cost_no_forecast_and_little_accuracy(how, options, gaps):
    freq, season, spoil = GAPS[gaps]
    y = stamped(seasonal(240, season, 8), freq)

    def error(seen):
        model = train(how, seen.sel(time=slice(y.time[215])), 3, **options)
        made = model.backtest(seen).forecasts
        assert made.notnull().all()
        return np.sqrt(
            ((made - y.reindex(time=np.unique(made.time)).sel(time=made.time)) ** 2).mean()
        )

    assert error(spoil(y)) < (1.3 if "30%" in gaps else 1.05) * error(y)


@both
def test_gaps_in_predictors_cost_no_forecast(how):
    rng = np.random.default_rng(0)
    visits = stamped(seasonal(150, 7), "D")
    sky = visits.copy(data=rng.choice(np.array(["sun", "rain", None]), visits.shape))
    y = visits.shift(time=1) + rng.normal(size=visits.shape)
    data = xr.Dataset({"y": y, "visits": visits.where(rng.random(y.shape) > 0.2), "sky": sky})
    model = train(how, data.head(time=120), 2, predictors={"visits": 3, "sky": 1})
    backtest = model.backtest(data)
    assert backtest.forecasts.notnull().all()
    assert backtest.loss("rmse").max() < 6


@both
@lazy_or_not
def test_a_stopped_series_gets_nan_and_one_warning(how, lazy):
    y = stamped(np.random.default_rng(0).poisson(15, (300, 5)), "D")
    y[-120:, 2] = np.nan
    model = train(how, y, 7)
    with pytest.warns(UserWarning, match="series have data but get no forecast.*stopped") as caught:
        forecast = model.forecast(y.chunk(shop=2) if lazy else y).compute()
    assert len(caught) == 1
    assert (forecast.isnull() == (y.shop == 2)).all()


@pytest.mark.parametrize(("freq", "longest"), [("MS", 12), ("D", 21), ("B", 15), ("h", 72)])
@pytest.mark.parametrize("learner", ["linear", "naive", "seasonal_naive"])
def test_a_series_stops_after_the_longest_gap_and_can_start_again(freq, longest, learner):
    y = stamped(seasonal(400, 12, 1)[:, 0], freq)
    y[250:350] = np.nan
    made = train("fit", y[:200], 1, learner=learner).backtest(y).forecasts[:, 0]
    origins = np.arange(199, 399)
    assert made[(origins < 250 + longest) | (origins >= 375)].notnull().all()
    assert made[(origins >= 250 + longest) & (origins < 350)].isnull().all()
    assert made[origins >= 350].notnull().all() or learner == "seasonal_naive"


def priced(n_times=110):
    rng = np.random.default_rng(0)
    price = stamped(rng.uniform(2, 4, (n_times, 4)), "D")
    return xr.Dataset({"y": 60 - 10 * price + rng.normal(size=price.shape), "price": price})


@both
@lazy_or_not
@pytest.mark.parametrize(("lags", "steps"), [([0], 4), ([0, 1], 4), ([0, 3], 10)], ids=str)
def test_a_hole_in_the_plan(how, lazy, lags, steps):
    data = priced()
    past, plan = data.head(time=100), data[["price"]].tail(time=10).copy(deep=True)
    model = train(how, past, 4, leading={"price": lags})
    whole = model.forecast(past, future=plan, steps=steps)
    plan.price[1, 2] = np.nan
    with pytest.warns(UserWarning, match="'price' where it is missing") as caught:
        made = model.forecast(past, future=plan.chunk(shop=1) if lazy else plan, steps=steps)
        made = made.compute()
    assert len(caught) == 1
    reads_it = made.horizon.isin([2 + lag for lag in lags]) & (made.shop == 2)
    assert (made.isnull() == reads_it).all()
    assert_allclose(made[:4], whole.where(~reads_it)[:4])


def test_a_hole_in_a_scenario_is_named():
    data = priced()
    past = data.head(time=100).copy(deep=True)
    data.price[101, 2] = np.nan
    with pytest.warns(UserWarning, match="'price' where it is missing"):
        made = train("fit", past, 1, predictors=["price"]).forecast(past, future=data, steps=5)
    assert (made.isnull() == ((made.horizon == 3) & (made.shop == 2))).all()


# Weights


@pytest.mark.parametrize(
    "options",
    [
        {"learner": "naive"},
        {"learner": "seasonal_naive"},
        {"learner": "climatology"},
        {
            "learner": Ridge(),
            "response_lags": [],
            "transform": [xf.Detrend(), xf.Anomaly()],
            "features": [xf.Fourier(5)],
        },
    ],
    ids=lambda options: str(options["learner"]),
)
def test_times_of_no_weight_reach_neither_baselines_nor_transforms(options):
    clean = weighted()
    results = [
        train("fit", data.head(time=60), 3, weights="w", **options).backtest(data).loss("mase")
        for data in (clean, clean.assign(y=clean.y.where(clean.w > 0, 1000)))
    ]
    assert results[0].notnull().all()
    assert_allclose(*results)


@both
@pytest.mark.parametrize("baseline", ["naive", "seasonal_naive"])
def test_times_of_no_weight_reach_neither_an_evaluations_baselines_nor_its_scale(how, baseline):
    clean = weighted()
    results = [
        train(how, data.head(time=60), 3, weights="w")
        .backtest(data)
        .loss("mase", baseline=baseline)
        for data in (clean, clean.assign(y=clean.y.where(clean.w > 0, 1000)))
    ]
    assert_allclose(*results)


def weighted():
    y = stamped(seasonal(84, 12, 2))
    return xr.Dataset({"y": y, "w": ("time", 1.0 - np.isin(np.arange(84), [20, 52, 59]))})


# Scores and errors


def test_only_times_after_training_are_scored():
    y = stamped(np.random.default_rng(0).normal(size=200))
    model = train("fit", y[:140], 1, learner=DecisionTreeRegressor())
    score, errors = model.loss(y, "r2"), (model.predict(y)[140:, 0] - y[140:]).values
    assert score.n == 60
    assert_allclose(score, 1 - np.mean(errors**2) / y[140:].values.var())
    assert score < 0 < model.loss(y, "r2", in_sample=True)
    with pytest.raises(ValueError, match=r"trained on every time.*in_sample=True"):
        model.loss(y[:140])


@lazy_or_not
@pytest.mark.parametrize(
    ("values", "learner"),
    [([np.nan] * 40, "linear"), ([np.nan] * 40, "naive"), ([1, np.nan] * 20, Ridge())],
    ids=["empty", "empty baseline", "no whole row"],
)
def test_a_lazy_fit_raises_what_fit_raises(values, learner, lazy):
    y = stamped(values)
    with pytest.raises(ValueError, match="No series could be fitted") as expected:
        train("fit", y, 2, learner=learner)
    with pytest.raises(ValueError) as found:
        train("fit", y.chunk(time=9) if lazy else y, 2, learner=learner, compute=False).compute()
    assert str(found.value) == str(expected.value)


# Awkward series


def awkward(seed):
    """Draw a few series with zeros, launches, spikes, shifts and gaps, and the same unspiked."""
    rng = np.random.default_rng(seed)
    n_times, freq = rng.choice([8, 15, 30, 60, 150]), rng.choice(["MS", "QS", "D", "W", "h"])
    level = rng.choice([0.3, 3, 100], 4)
    usual = rng.poisson(level, (n_times, 4)).astype(float)
    for y in usual.T:
        if rng.random() < 0.3:
            y[rng.integers(n_times) :] *= rng.choice([0.3, 3])
        if rng.random() < 0.3:
            y[: rng.integers(n_times - 2)] = rng.choice([0, np.nan])
        if rng.random() < 0.5:
            y[:-1][rng.random(n_times - 1) < rng.uniform(0, 0.3)] = np.nan
        if rng.random() < 0.2 and not np.isnan(y[-6]):
            y[-rng.integers(1, 6) :] = np.nan
    spikes = (rng.random(4) < 0.3) & (np.arange(n_times)[:, None] == rng.integers(n_times, size=4))
    return stamped(usual + 10 * (level + 1) * spikes, freq), int(
        rng.integers(1, min(n_times // 2, 13))
    )


@pytest.mark.parametrize(
    ("how", "seed"), [*(("fit", seed) for seed in range(150)), *(("auto", s) for s in range(15))]
)
def test_forecasts_of_awkward_series_are_finite_in_bounds_and_near_the_data(how, seed):
    y, horizon = awkward(seed)
    pooled = how == "fit" and seed % 3 == 0
    forecast = train(how, y, horizon, **({"pool": "shop"} if pooled else {})).forecast(y)
    assert_between(forecast, 0, 2 * (y.max() if pooled else y.max("time")) + 1)


# One answer, however it is asked

MODELS = {
    "auto": ("auto", {}),
    "default": ("fit", {}),
    "pooled": ("fit", {"pool": "shop", "leading": {"price": [0, 2]}}),
    "transformed": ("fit", {"transform": [xf.Log(), xf.Difference(7)], "predictors": ["price"]}),
    "rolling": ("fit", {"features": [xf.Rolling(20)]}),
    "EWM": ("fit", {"features": [xf.EWM(0.02)]}),
    "quick EWM": ("fit", {"features": [xf.EWM(0.3)]}),
    "expanding": ("fit", {"features": [xf.Expanding()]}),
    "filled": ("fit", {"transform": [xf.FillForward(9)], "learner": Ridge()}),
    "filled tree": ("fit", {"transform": [xf.FillForward(2)], "learner": DecisionTreeRegressor()}),
    "baseline": ("fit", {"learner": "seasonal_naive"}),
}


@pytest.fixture(scope="module", params=[(m, gaps) for m in MODELS for gaps in (0, 0.2)], ids=str)
def asked(request):
    """Give a model of times 100 to 139, the data of times 0 to 259, and a whole plan."""
    (name, gaps), rng = request.param, np.random.default_rng(0)
    data = priced(270)
    data["y"] = data.y + seasonal(270, 7) + rng.normal(size=(270, 4)).cumsum(0)
    data["y"] = data.y.where((rng.random((270, 4)) >= gaps) | (np.arange(270) == 100)[:, None])
    how, options = MODELS[name]
    model = train(how, data.isel(time=slice(100, 140)), 3, **options)
    return model, data.head(time=260), data[["price"]]


@pytest.mark.parametrize("stop", [140, 260])
def test_how_much_past_is_passed_changes_nothing_or_is_refused(asked, stop):
    model, data, plan = asked
    expected = model.forecast(data.isel(time=slice(100, stop)), future=plan)
    assert expected.notnull().all()
    for start in (0, 90, *range(101, stop - model.max_lag, 7), stop - model.max_lag):
        try:
            found = model.forecast(data.isel(time=slice(start, stop)), future=plan)
        except ValueError as error:
            assert start > 100
            assert any(words in str(error) for words in ("more of the past", "from then on"))
        else:
            assert_allclose(found, expected, rtol=1e-3)


def test_a_prediction_from_less_past_is_the_same_or_nan(asked):
    model, data, _ = asked
    expected = model.predict(data)[170:]
    try:
        found = model.predict(data.tail(time=90))
    except ValueError as error:
        assert any(words in str(error) for words in ("history=", "from then on"))
    else:
        assert found[-5:].notnull().all()
        assert_allclose(found, expected.where(found.notnull()), rtol=1e-3)
    assert_allclose(model.predict(data.tail(time=90), history=data.head(time=170)), expected)


def test_forecast_predict_and_backtest_agree(asked):
    model, data, plan = asked
    steps = 3 if "price" in model.predictor_lags else 7
    backtest = model.backtest(data, steps=steps).forecasts
    predicted = model.predict(data, steps=steps).values
    totals = model.predict(data, steps=steps, cumulative=True).values
    for stop in (140, 141, 200, 245):
        forecast = model.forecast(data.head(time=stop), future=plan, steps=steps)
        diagonal = stop + np.arange(steps), np.arange(steps)
        assert forecast.notnull().all()
        assert_allclose(backtest[stop - 140], forecast)
        assert_allclose(predicted[diagonal], forecast)
        assert_allclose(totals[diagonal], forecast.cumsum("time"))


def test_lazy_data_and_a_subset_of_series_give_the_same(asked):
    model, data, plan = asked
    chunked = data.chunk(time=70, shop=3)
    with no_compute():
        lazy = model.forecast(chunked, future=plan), model.predict(chunked), model.loss(chunked)
    eager = model.forecast(data, future=plan), model.predict(data), model.loss(data)
    for found, expected in zip(lazy, eager, strict=True):
        xr.testing.assert_allclose(found.compute(), expected)
    xr.testing.assert_allclose(model.predict(data.sel(shop=[3, 1])), eager[1].sel(shop=[3, 1]))


def test_refitting_lazy_data_gives_the_same(asked):
    model, data, plan = asked
    again = model.refit(data.isel(time=slice(100, 140)).chunk(time=15, shop=3))
    xr.testing.assert_allclose(again.forecast(data, future=plan), model.forecast(data, future=plan))

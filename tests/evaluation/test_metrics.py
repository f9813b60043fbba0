import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from samples import no_compute, panel, series

ORACLES = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "mape": metrics.mean_absolute_percentage_error,
    "smape": lambda seen, made: np.mean(2 * abs(made - seen) / (abs(made) + abs(seen))),
    "bias": lambda seen, made: np.mean(made - seen),
}
LEVELS = [0.1, 0.5, 0.8]


@pytest.fixture(scope="module")
def case():
    y = panel(n_times=120, gaps=0.05).y
    train, test = y[:80], y[80:]
    return train.direct.fit(horizon=[1, 4], response_lags=2, season=6).calibrate(), train, test


def by_series(metric, observed, predicted):
    scores = np.empty(predicted.shape[1:])
    for step, *series_place in np.ndindex(scores.shape):
        seen, made = observed.values[:, *series_place], predicted.values[:, step, *series_place]
        both = ~np.isnan(seen + made)
        scores[step, *series_place] = metric(seen[both], made[both])
    return scores


@pytest.mark.parametrize("name", ORACLES)
def test_named_metrics_and_callables_match_their_oracles(case, name):
    model, train, test = case
    expected = by_series(ORACLES[name], test, model.predict(test, history=train))
    assert_allclose(model.loss(test, name, history=train), expected)
    assert_allclose(model.loss(test[::-1], ORACLES[name], history=train), expected)


def test_mase_is_scaled_by_the_seasonal_naive_error_in_training(case):
    model, train, test = case
    test = test.isel(store=[3, 1])
    scale = abs(train - train.shift(time=6)).mean("time").sel(store=test.store)
    assert_allclose(model.loss(test, "mase"), model.loss(test, "mae") / scale)


def test_pinball_and_coverage(case):
    model, _, test = case
    made = model.predict(test, quantiles=LEVELS)
    pinball = model.loss(test, "pinball", quantiles=LEVELS)
    for level in LEVELS:
        expected = by_series(
            lambda seen, made, level=level: metrics.mean_pinball_loss(seen, made, alpha=level),
            test,
            made.sel(quantile=level),
        )
        assert_allclose(pinball.sel(quantile=level), expected)
    inside = (made[..., 0] <= test) & (test <= made[..., -1])
    expected = inside.where(made[..., 0].notnull() & test.notnull()).mean("time")
    assert_allclose(model.loss(test, "coverage", quantiles=LEVELS), expected)


def test_crps_is_that_of_the_samples_and_is_near_it_without_them(case):
    model, _, test = case
    made = model.predict(test, samples=20)
    between = abs(made - made.rename(sample="other")).mean(["sample", "other"])
    expected = (abs(made - test).mean("sample") - between / 2).mean("time")
    assert_allclose(model.loss(test, "crps", samples=20), expected)
    assert_allclose(model.loss(test, "crps"), model.loss(test, "crps", samples=2000), rtol=0.03)
    assert model.loss(test, "crps").units == "kg"


def test_a_backtests_crps_does_not_depend_on_its_quantiles(case):
    model, train, test = case
    whole = xr.concat([train, test], "time")
    crps = model.backtest(whole).loss("crps")
    xr.testing.assert_identical(crps, model.backtest(whole, quantiles=LEVELS).loss("crps"))
    assert crps.mean() < model.backtest(whole).loss("mae").mean()


@pytest.mark.filterwarnings("ignore:Some series have data")
@pytest.mark.parametrize(
    "metric", [*ORACLES, "mase", "pinball", "coverage", "crps", metrics.max_error]
)
def test_scores_are_lazy_keep_float32_and_pass_over_empty_series(case, metric):
    model, _, test = case
    test = test.where(test.store != "a").astype(np.float32)
    with no_compute():
        lazy = model.loss(test.chunk(time=9, item=2), metric, quantiles=LEVELS)
    lazy = lazy.compute()
    assert lazy.dtype == np.float32
    assert (lazy.isnull() == (lazy.store == "a")).all()


def test_only_errors_in_the_responses_units_keep_them(case):
    model, _, test = case
    assert model.loss(test, "rmse").units == "kg"
    assert "units" not in model.loss(test, "mse").attrs


def test_zero_denominators_are_skipped_or_give_nan():
    ones = series(np.ones(10))
    model = ones.direct.fit(response_lags=1, learner=LinearRegression())
    assert model.loss(series([5, 0, 2, 0]), "mape", in_sample=True).item() == 0.5
    scores = [model.loss(ones, metric, in_sample=True) for metric in ("r2", "mase")]
    assert xr.concat(scores, "x").isnull().all()


def test_unknown_metrics_and_missing_quantiles_are_refused(case):
    model, _, test = case
    with pytest.raises(ValueError, match="'rmse'"):
        model.loss(test, "rsme")
    with pytest.raises(ValueError, match="quantiles="):
        model.loss(test, "coverage", quantiles=0.5)
    with pytest.raises(ValueError, match="quantiles="):
        model.loss(test, "pinball", samples=5)

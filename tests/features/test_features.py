import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from samples import no_compute, panel, series
from stamps import CLOCKS, DATED, day_of_year, weekday

STATISTICS = ["mean", "std", "min", "max", "sum"]


def frame(variable):
    return pd.DataFrame(variable.values.reshape(variable.sizes["time"], -1))


def column(data, feature, step=2):
    prepared = data.direct.prepare("y", horizon=[step], response_lags=[], features=[feature])
    return frame(prepared.table(step)[prepared.prepared_predictor_names[0]])


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize(("window", "least"), [(2, None), (7, None), (8, 3), (13, 1), (60, 2)])
def test_rolling_is_pandas_at_the_origin(statistic, window, least):
    data = panel(gaps=0.1)
    expected = frame(data.y).rolling(window, least).agg(statistic).shift(2)
    assert_allclose(column(data, xf.Rolling(window, statistic, min_periods=least)), expected)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("name", ["y", "seen"])
def test_expanding_is_pandas_at_the_origin(statistic, name):
    data = panel(gaps=0.3)
    expected = frame(data[name]).expanding().agg(statistic).shift(2)
    assert_allclose(column(data, xf.Expanding(statistic, name)), expected)


@pytest.mark.parametrize("alpha", [0.01, np.float32(0.25), 0.9, 1])
def test_ewm_is_pandas_at_the_origin(alpha):
    data = panel(gaps=0.3)
    expected = frame(data.y).ewm(alpha=float(alpha)).mean().shift(2)
    assert_allclose(column(data, xf.EWM(alpha)), expected)


def test_ewm_outlasts_a_long_gap():
    y = series([1, 3, *[np.nan] * 2000, 5, 6]).to_dataset()
    assert_allclose(column(y, xf.EWM(0.5), 1), frame(y.y).ewm(alpha=0.5).mean().shift(1))


@pytest.mark.parametrize("feature", [xf.Rolling(5, "std"), xf.Expanding("std")])
def test_a_large_level_does_not_spoil_a_spread(feature):
    data = panel()
    assert_allclose(column(data + 1e9, feature), column(data, feature), atol=1e-5)


def test_a_spike_leaves_no_trace_once_it_is_outside_the_window():
    y = series([1e18, *range(20)]).to_dataset()
    assert_array_equal(column(y, xf.Rolling(3), 1)[0][4:], np.arange(1, 18))


@pytest.mark.parametrize("clock", CLOCKS)
def test_windows_count_absent_stamps_as_gaps(clock):
    data = panel(time=CLOCKS[clock](60))
    kept = np.delete(np.arange(60), [20, 21, 40])
    holed = frame(data.y).iloc[kept].reindex(range(60))
    found = column(data.isel(time=kept), xf.Rolling(4, min_periods=2))
    assert_allclose(found, holed.rolling(4, 2).mean().shift(2).iloc[kept])


@pytest.mark.parametrize("clock", DATED)
def test_calendar_reads_the_target_time_in_local_time(clock):
    stamps = DATED[clock](400)
    fields = ["minute", "hour", "weekday", "day", "dayofyear", "month", "quarter", "year"]
    prepared = series(np.arange(400), stamps).direct.prepare(
        horizon=[1, 5], features=[xf.Calendar(*fields)]
    )
    stamps = stamps.to_timestamp() if clock == "periods" else stamps
    expected = {
        f: getattr(stamps, f) for f in fields if f not in ("weekday", "dayofyear", "quarter")
    }
    expected |= {"weekday": weekday(stamps), "dayofyear": day_of_year(stamps)}
    expected["quarter"] = (stamps.month + 2) // 3
    for field in fields:
        assert_array_equal(prepared.table(5)[f"{field}_Step5"], expected[field], field)


def test_a_tree_learns_the_weekday_of_the_target():
    days = pd.date_range("2024-01-01", periods=70)
    y = series(10 * days.day_of_week, days)
    model = y.direct.fit(
        horizon=7, response_lags=[], features=[xf.Calendar()], learner=DecisionTreeRegressor()
    )
    assert_allclose(model.forecast(y), np.arange(0, 70, 10))


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("feature", [xf.Fourier(7.5, 2), xf.Calendar("season")])
def test_counted_cycles_keep_their_phase_on_later_data(clock, feature):
    angle = 2 * np.pi * np.arange(90) / 7.5
    y = series(3 + np.sin(angle + 1) + np.cos(2 * angle), CLOCKS[clock](90))
    model = y[:50].direct.fit(
        horizon=[1, 9], response_lags=[], features=[feature], season=15, learner=LinearRegression()
    )
    assert_allclose(model.forecast(y[61:73]), y[[73, 81]])


def test_calendar_cycles_follow_local_time_and_leap_years():
    stamps = pd.date_range("2019-12-25", "2020-04-10", freq="h", tz="Australia/Melbourne")
    cycles = [xf.Fourier("day"), xf.Fourier("week"), xf.Fourier("year")]
    table = series(np.ones(len(stamps)), stamps).direct.prepare(features=cycles).table(1)
    day = stamps.hour / 24
    year = (stamps.day_of_year - 1 + day) / (365 + stamps.is_leap_year)
    for name, phase in {"day": day, "week": (stamps.day_of_week + day) / 7, "year": year}.items():
        assert_allclose(table[f"{name}_Sin1_Step1"], np.sin(2 * np.pi * phase), atol=1e-9)
        assert_allclose(table[f"{name}_Cos1_Step1"], np.cos(2 * np.pi * phase), atol=1e-9)


@pytest.mark.parametrize("pool", [None, ...])
@pytest.mark.parametrize("gaps", [0, 0.03])
def test_a_fit_on_features_is_a_regression_on_pandas_columns(pool, gaps):
    data = panel(gaps=gaps).isel(store=0)
    features = [xf.Rolling(4, "max"), xf.Expanding(), xf.EWM(0.3, "seen"), xf.Fourier(6)]
    model = data.direct.fit(
        "y",
        horizon=[1, 4],
        response_lags=1,
        features=features,
        pool=pool,
        learner=LinearRegression(),
    )
    y, angle = frame(data.y), frame(data.time + 4 + 0 * data["item"]) * 2 * np.pi / 6
    past = [y, y.rolling(4).max(), y.expanding().mean(), frame(data.seen).ewm(alpha=0.3).mean()]
    table = np.stack([*past, np.sin(angle), np.cos(angle), y.shift(-4)], axis=-1)
    for item in range(3):
        rows = table.reshape(-1, 7) if pool else table[:, item]
        rows = rows[~np.isnan(rows).any(axis=1)]
        fitted = LinearRegression().fit(rows[:, :-1], rows[:, -1])
        expected = table[:-4, item, :-1] @ fitted.coef_ + fitted.intercept_
        assert_allclose(model.predict(data).sel(horizon=4)[4:, item], expected)


def test_features_of_lazy_data_are_lazy():
    data = panel(gaps=0.1)
    features = [xf.Rolling(9, "std", min_periods=4), xf.Expanding("min"), xf.EWM(0.2, "price")]
    with no_compute():
        lazy = data.chunk(time=7, store=3).direct.prepare("y", features=features).table(1)
    xr.testing.assert_allclose(lazy, data.direct.prepare("y", features=features).table(1))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xf.Rolling(0), "window"),
        (lambda: xf.Rolling(1, "std"), "window"),
        (lambda: xf.Rolling(3, "median"), "statistic"),
        (lambda: xf.Rolling(3, min_periods=4), "min_periods"),
        (lambda: xf.Rolling(3, variable="size"), "varies in time"),
        (lambda: xf.EWM(7), "span"),
        (lambda: xf.Calendar("weekdy"), "weekday"),
        (lambda: xf.Calendar("month"), "needs dates"),
        (lambda: xf.Calendar(), "season="),
        (lambda: xf.Fourier("year"), "number of steps"),
        (lambda: xf.Fourier(4, 3), "harmonics"),
    ],
)
def test_senseless_features_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        panel().direct.fit("y", features=[make()])

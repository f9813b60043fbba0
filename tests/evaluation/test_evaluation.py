import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, TimeSeriesSplit

import xforecast as xf
from samples import no_compute, panel, series
from stamps import CLOCKS

ARGUMENTS = {
    "horizon": [1, 3],
    "response_lags": 2,
    "predictors": ["seen"],
    "leading": ["plan"],
    "transform": [xf.Standardize()],
    "pool": "item",
}


def fit(data, first=0, stop=None, **more):
    return data.isel(time=slice(first, stop)).direct.fit("y", **ARGUMENTS | more)


@pytest.mark.parametrize("n_times", [50, 61])
@pytest.mark.parametrize("options", [{}, {"test_size": 7}, {"test_size": 5, "gap": 2}])
def test_partitions_cut_as_scikit_learn_does(n_times, options):
    for ours, most in (
        (xf.ExpandingWindow(4, **options), None),
        (xf.SlidingWindow(4, train_size=9, **{"test_size": n_times // 5} | options), 9),
    ):
        theirs = TimeSeriesSplit(4, max_train_size=most, **options).split(np.arange(n_times))
        expected = [(list(train), list(test)) for train, test in theirs]
        assert [(list(train), list(test)) for train, test in ours.windows(n_times)] == expected


def test_shares_steps_and_a_given_training_size():
    assert xf.Holdout(0.3, train_size=0.5, gap=1).windows(10) == [(range(1, 6), range(7, 10))]
    assert xf.ExpandingWindow(2, train_size=4, step=1).windows(10) == [
        (range(4), range(4, 9)),
        (range(5), range(5, 10)),
    ]


@pytest.mark.filterwarnings("ignore:.*series have data")
@pytest.mark.parametrize(
    ("partition", "features"),
    [
        (xf.Holdout(0.2), []),
        (xf.ExpandingWindow(3, test_size=8, step=3, gap=1), [xf.Expanding()]),
        (xf.SlidingWindow(2, train_size=25, test_size=6), [xf.Expanding("sum"), xf.EWM(0.05)]),
    ],
)
def test_crossval_is_refitting_and_forecasting_by_hand(partition, features):
    data = panel(gaps=0.02)
    scores = fit(data, features=features).crossval(partition)
    windows = []
    for train, test in partition.windows(60):
        model = fit(data, train.start, train.stop, features=features)
        made = model.predict(data.isel(time=slice(train.start, None))).sel(time=list(test))
        windows.append(made.where(made.time - made.horizon >= train[-1]))
    expected = xr.concat(windows, "window", join="outer")
    losses = abs(expected - data.y).mean("time")
    assert_allclose(scores.loss("mae", per_window=True), losses)
    assert_allclose(scores.loss("mae"), losses.mean("window"))
    expected = expected.mean("window")
    expected.coords["forecast_reference_time"] = expected.time - expected.horizon
    xr.testing.assert_allclose(scores.predict(), expected)
    assert [type(model) for model in scores.models] == [xf.CompactDirectForecaster] * len(windows)


def test_a_scikit_learn_splitter_is_a_partition():
    model = fit(panel())
    xr.testing.assert_identical(
        model.crossval(TimeSeriesSplit(3)).forecasts,
        model.crossval(xf.ExpandingWindow(3)).forecasts,
    )


@pytest.mark.parametrize("n_series", [1, 8])
def test_a_gap_counts_times_not_rows(n_series):
    y = series(np.arange(16) ** 1.5).expand_dims(site=n_series)
    scores = y.direct.fit(response_lags=1, pool=...).crossval(xf.Holdout(4, gap=2))
    assert scores.windows.loc[0, ["train_end", "test_start"]].tolist() == [9, 12]
    assert_array_equal(scores.predict().dropna("time").time, [12, 13, 14, 15])


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_backtest_is_a_forecast_from_each_origin(clock):
    stamps = CLOCKS[clock](60)
    data = panel(time=stamps)
    model = fit(data, stop=40)
    scores = model.backtest(data, stride=8)
    forecasts = scores.forecasts
    assert forecasts.dims == ("origin", "horizon", "store", "item")
    assert list(forecasts.indexes["origin"]) == list(stamps[39:59:8])
    targets = stamps.tz_convert(None) if clock.startswith("zoned") else stamps
    for number, stop in enumerate([40, 48, 56]):
        expected = model.forecast(data.isel(time=slice(stop)), future=data)
        assert_allclose(forecasts[number], expected)
        assert_allclose(scores.observed[number], data.y[[stop, stop + 2]])
        assert list(forecasts.time[number].to_index()) == list(targets[[stop, stop + 2]])
    stamped = model.backtest(data).predict()
    xr.testing.assert_allclose(stamped[2:], model.predict(data)[42:])
    assert (
        model.crossval(xf.ExpandingWindow(2, test_size=5)).predict().time.equals(data.time[30:40])
    )


@pytest.mark.parametrize("clock", CLOCKS)
def test_start_is_a_time_a_position_or_a_fraction(clock):
    stamps = CLOCKS[clock](60)
    data = panel(time=stamps)
    model = fit(data, stop=40)
    for start in (stamps[44], data.time[44], -16, 0.75):
        assert model.backtest(data, start=start).forecasts.indexes["origin"][0] == stamps[44]
    train, test = data.isel(time=slice(40)), data.isel(time=slice(40, None))
    for start in (None, stamps[39]):
        found = model.backtest(test, history=train, start=start)
        xr.testing.assert_identical(found.forecasts, model.backtest(data).forecasts)
    with pytest.raises(ValueError, match="inside the training period"):
        model.backtest(test, history=train, start=stamps[38])


@pytest.mark.parametrize("clock", ["zoned daily", "daily", "noleap daily"])
def test_start_may_be_written_as_text(clock):
    data = panel(time=CLOCKS[clock](60))
    stamp = data.indexes["time"][50]
    scores = fit(data, stop=40).backtest(data, start=stamp.strftime("%Y-%m-%d"))
    assert scores.forecasts.indexes["origin"][0] == stamp


@pytest.mark.parametrize(
    ("baseline", "back"), [("naive", [1, 4, 6]), ("seasonal_naive", [4, 4, 8])]
)
def test_skill_compares_the_rows_that_both_forecast(baseline, back):
    y = panel(n_times=90, gaps=0.1).y
    model = y[:50].direct.fit(horizon=[1, 4, 6], response_lags=2, season=4)
    ours = model.predict(y)
    theirs = xr.concat([y.shift(time=k) for k in back], ours.horizon)
    both = (ours + theirs).notnull() & (ours.time - ours.horizon >= 49)
    ours, theirs = (abs(made - y).where(both).mean("time") for made in (ours, theirs))
    scores = model.backtest(y)
    assert_allclose(scores.skill(baseline, "mae"), 1 - ours / theirs)
    assert_allclose(scores.loss("mae", baseline=baseline), theirs)


def results(scores):
    losses = [scores.loss("mase"), scores.loss(per_window=True), scores.skill(per_window=True)]
    return [scores.forecasts, scores.observed, scores.predict(), *losses]


def test_lazy_data_gives_lazy_results():
    data = panel(gaps=0.02)
    chunked, model = data.chunk(time=13, store=3), fit(data, stop=40)
    folds = fit(chunked).crossval(xf.ExpandingWindow(2))
    with no_compute():
        lazy = results(model.backtest(chunked)) + results(folds)
    eager = results(model.backtest(data)) + results(fit(data).crossval(xf.ExpandingWindow(2)))
    for found, expected in zip(lazy, eager, strict=True):
        assert found.chunks
        xr.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("clock", ["integers", "daily", "noleap daily", "durations"])
def test_results_survive_netcdf(clock, tmp_path):
    model = fit(panel(time=CLOCKS[clock](60)))
    for number, result in enumerate(results(model.crossval(xf.ExpandingWindow(2)))):
        result.to_netcdf(path := tmp_path / f"{number}.nc")
        xr.testing.assert_identical(xr.load_dataarray(path), result)


def test_quantiles_reach_every_result():
    data = panel(n_times=90)
    model = fit(data, stop=60).calibrate()
    scores = model.backtest(data, quantiles=[0.1, 0.9])
    expected = model.predict(data, quantiles=[0.1, 0.9])
    xr.testing.assert_allclose(scores.predict()[2:], expected[62:])
    step_one = model.loss(data.sel(time=slice(60, None)), "pinball", history=data, quantiles=0.9)[0]
    assert_allclose(scores.loss("pinball")[0].sel(quantile=[0.9]), step_one)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, data: model.backtest(data, start=10), "inside the training period"),
        (lambda model, data: model.backtest(data, start=99), "nothing to score"),
        (lambda model, data: model.backtest(data, start="2020"), "not a time like"),
        (lambda model, data: model.backtest(data, stride=0), "stride"),
        (lambda model, data: model.backtest(data).skill("climate"), "seasonal_naive"),
        (lambda model, data: model.backtest(data).skill(metric="r2"), "0 is perfect"),
        (lambda model, data: model.backtest(data).loss("pinball", baseline="naive"), "baseline"),
        (lambda model, data: model.crossval(KFold(3)), "leaks the future"),
        (lambda model, data: model.crossval(xf.Holdout(2)), "test_size of at least 3"),
        (lambda model, data: model.crossval(xf.Holdout(40)), r"^Holdout.* does not fit"),
        (lambda model, data: model.crossval(xf.Holdout(1.5)), "test_size"),
        (lambda model, data: model.crossval(xf.ExpandingWindow(50)), "does not fit"),
    ],
)
def test_refusals(call, message):
    data = panel()
    with pytest.raises(ValueError, match=message):
        call(fit(data, stop=40), data)


def test_the_windows_table_gives_stamps():
    days = pd.date_range("2024-01-01", periods=60)
    table = fit(panel(time=days)).crossval(xf.SlidingWindow(2, train_size=20, test_size=5)).windows
    assert table.loc[1].tolist() == [days[35], days[54], days[55], days[59], 5]

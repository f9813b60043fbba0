import numpy as np
import pytest
from matplotlib.figure import Figure

import xforecast as xf
from samples import panel, series

LEVELS = [0.1, 0.5, 0.9]


@pytest.fixture(scope="module")
def case():
    data = panel(n_times=120)
    return data.isel(time=slice(80)).direct.fit("y", horizon=3).calibrate(), data


def axes():
    return Figure().subplots()


def test_samples_are_drawn_as_a_fan_with_a_few_paths(case):
    model, data = case
    made = model.forecast(data, samples=50).sel(store="a")
    ax = xf.plot.forecast(data, made.sel(item=10), ax=axes())
    _, median, *paths = ax.lines
    np.testing.assert_allclose(median.get_ydata(), made.sel(item=10).median("sample"))
    np.testing.assert_allclose([path.get_ydata() for path in paths], made.sel(item=10)[:, :5].T)
    assert [band.get_label() for band in ax.collections] == ["5% to 95%", "25% to 75%"]
    assert len(xf.plot.panels(data, made, axes=Figure().subplots(3))) == 3


def test_predicted_samples_are_bands_and_no_scatter(case):
    model, data = case
    made = model.predict(data, samples=20).sel(store="a", item=10)
    assert len(xf.plot.predicted(data, made, step=1, ax=axes()).collections) == 2
    with pytest.raises(ValueError, match="mean"):
        xf.plot.predicted(data, made, kind="scatter", ax=axes())


def test_reliability_is_the_share_below_each_quantile(case):
    model, data = case
    made = model.predict(data.isel(time=slice(81, None)), history=data, quantiles=LEVELS)
    expected = (data.y < made).sel(horizon=2).mean(["time", "store", "item"])
    backtest = model.backtest(data, quantiles=LEVELS)
    for pair in (data.isel(store=[3, 2, 1, 0]), made), (backtest.observed, backtest.forecasts):
        (_, line) = xf.plot.reliability(*pair, step=2, ax=axes()).lines
        np.testing.assert_allclose(line.get_xydata(), np.c_[LEVELS, expected])
    ax = xf.plot.reliability(data, model.predict(data, samples=40), ax=axes())
    assert [line.get_label() for line in ax.lines[1:]] == ["step 1", "step 3"]


def test_ties_at_zero_are_no_miss():
    zeros = series(np.zeros(30))
    made = zeros.direct.fit().calibrate().predict(zeros, quantiles=LEVELS)
    assert list(xf.plot.reliability(zeros, made, ax=axes()).lines[1].get_ydata()) == LEVELS


def test_reliability_says_what_it_needs(case):
    model, data = case
    with pytest.raises(ValueError, match="quantiles="):
        xf.plot.reliability(data, model.predict(data), ax=axes())
    with pytest.raises(ValueError, match=r"\.observed"):
        xf.plot.reliability(data, model.backtest(data, quantiles=LEVELS).forecasts, ax=axes())
    with pytest.raises(ValueError, match="No predicted time"):
        xf.plot.reliability(data, model.forecast(data, quantiles=LEVELS), ax=axes())

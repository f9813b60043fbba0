"""A series dimension with a MultiIndex gives what plain labels give, and keeps its index."""

import pandas as pd
import pytest
import xarray as xr

import xforecast as xf
from samples import panel

STACKED = panel().stack(shelf=["store", "item"]).isel(shelf=[9, 1, 2, 4, 5, 7, 0])
PLAIN = STACKED.reset_index("shelf").assign_coords(
    shelf=[f"{a}{b}" for a, b in STACKED.shelf.values]
)
CALLS = {
    "forecast": lambda model, data: model.forecast(data[{"time": slice(50)}], future=data),
    "lazy subset": lambda model, data: model.predict(data.isel(shelf=[3, 0, 1]).chunk(shelf=2)),
    "loss": lambda model, data: model.loss(data),
    "backtest": lambda model, data: model.backtest(data, quantiles=[0.2]).forecasts,
    "crossval": lambda model, data: model.crossval(xf.Holdout(0.2)).loss(),
    "refit": lambda model, data: model.refit(data).predict(data),
}


def fit(data, **arguments):
    train = data.isel(time=slice(50))
    return train.direct.fit("y", horizon=2, response_lags=2, leading=["price"], **arguments)


def assert_same(stacked, plain):
    assert stacked.indexes["shelf"].names == ["store", "item"]
    assert [f"{a}{b}" for a, b in stacked.indexes["shelf"]] == list(plain.shelf.values)
    xr.testing.assert_allclose(stacked.variable, plain.variable)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("arguments", [{}, {"pool": "shelf"}, {"groupby": "store"}], ids=str)
def test_calls(call, arguments):
    assert_same(*(CALLS[call](fit(d, **arguments).calibrate(), d) for d in (STACKED, PLAIN)))


def test_auto_saved_and_loaded(tmp_path):
    stacked, plain = (d.direct.auto("y", horizon=2, progress=False) for d in (STACKED, PLAIN))
    stacked.save(tmp_path / "model")
    forecast = xf.load(tmp_path / "model").forecast(STACKED, quantiles=[0.9])
    xr.testing.assert_identical(forecast, stacked.forecast(STACKED, quantiles=[0.9]))
    assert_same(forecast, plain.forecast(PLAIN, quantiles=[0.9]))


def test_learners_are_found_by_label(tmp_path):
    fit(STACKED).save(tmp_path / "model")
    model, plain = xf.load(tmp_path / "model"), fit(PLAIN)
    assert_same(model.coefficients, plain.coefficients)
    assert model.learner(1, shelf=("a", 20)).coef_ == pytest.approx(
        plain.learner(1, shelf="a20").coef_
    )
    swapped = STACKED.reorder_levels(shelf=["item", "store"])
    xr.testing.assert_allclose(model.predict(swapped).variable, plain.predict(PLAIN).variable)
    with pytest.raises(ValueError, match="have no learner"):
        model.predict(panel().stack(shelf=["store", "item"]))


def test_its_levels_are_the_keys_of_tables():
    model, train = fit(STACKED), STACKED.isel(time=slice(50))
    forecast = model.forecast(train, future=panel().price.to_dataframe())
    xr.testing.assert_identical(forecast, model.forecast(train, future=STACKED))
    table = xf.to_frame(forecast).set_index(["time", "store", "item"])
    assert "shelf" not in table
    pd.testing.assert_series_equal(table.y, forecast.to_series(), check_index_type=False)

"""What a model says of itself, and that nothing can change it."""

import copy
import pickle
from contextlib import suppress
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import Ridge

import xforecast as xf
from samples import no_compute, panel, ramp

REQUEST = {
    "horizon": [3, 1],
    "response_lags": [2, 1, 2],
    "predictors": {"seen": 2, "state": 1},
    "leading": {"price": [3, 0]},
}


@pytest.fixture(scope="module")
def data():
    return panel(time=pd.date_range("2024-01-01", periods=60))


@pytest.fixture(scope="module")
def model(data):
    return data.direct.fit("y", **REQUEST, learner=Ridge(), pool="store")


def test_the_request_is_normalised(data, model):
    for described in (model, model.compact(), data.direct.prepare("y", **REQUEST)):
        assert described.horizon == (1, 3)
        assert described.response_name == "y"
        assert described.response_lags == (1, 2)
        assert described.predictor_names == ("seen", "price", "state")
        assert described.predictor_lags == {"seen": (1, 2)}
        assert described.leading_predictors == ("price",)
        assert described.leading_lags == {"price": (0, 3)}
        assert described.categorical_predictors == ("state",)
        assert described.max_lag == 3


def test_columns_are_named_and_ordered(model):
    lagged = ["seen_Lag1", "seen_Lag2", "y_Lag1", "y_Lag2"]
    leading = ["price_Step3", "price_Step1", "price_Lag1", "price_Lag3"]
    assert model.prepared_predictor_names == (*lagged, *leading, "state")
    assert model.prepared_categorical_predictors == ("state",)
    assert model.prepared_response_names == ("y_Step1", "y_Step3")
    used = model.prepared_predictors_per_horizon
    assert (used.dtypes == "bool").all()
    assert list(used.columns[used.loc[1]]) == [*lagged, "price_Step1", "price_Lag3", "state"]
    assert list(used.columns[used.loc[3]]) == [*lagged, "price_Step3", "price_Lag1", "state"]


def test_a_table_is_stamped_at_the_target_time(data, model):
    table = data.direct.prepare(model).table(3)
    shifts = {"seen_Lag1": 3, "seen_Lag2": 4, "y_Lag1": 3, "y_Lag2": 4}
    shifts |= {"price_Step3": 0, "price_Lag1": 3, "y_Step3": 0}
    assert [name for name in table.data_vars if name != "state"] == list(shifts)
    for name, shift in shifts.items():
        expected = data[name.split("_")[0]].shift(time=shift).broadcast_like(data.y)
        assert_allclose(table[name], expected.transpose(*table[name].dims))


@pytest.mark.parametrize(
    ("freq", "n_times", "lags"), [("D", 60, 8), ("MS", 60, 13), ("h", 90, 25), ("h", 30, 10)]
)
def test_auto_lags_cover_a_season_if_there_is_room(freq, n_times, lags):
    data = panel(n_times=n_times, time=pd.date_range("2024", periods=n_times, freq=freq))
    assert data.direct.fit("y").response_lags == tuple(range(1, lags + 1))


def test_coordinates_can_be_columns_of_a_table(data):
    prepared = data.direct.prepare("y", response_lags=1, predictors=["store", "state"])
    table = prepared.table(1)
    assert list(table) == ["y_Lag1", "state", "y_Step1"]
    assert (table.state.sel(store="a") == "TX").all()
    one = prepared.isel(store=1, item=0).table(1)
    assert one.isel(time=1).store == "a"
    assert list(one) == ["y_Lag1", "store", "state", "y_Step1"]


def test_steps_and_names_come_in_any_container(data):
    model = data.direct.fit(
        "y",
        horizon=xr.DataArray([3, 4]),
        response_lags=np.array(2),
        predictors=(name for name in ["seen"]),
        leading={"price", "plan"},
        pool=iter(["store"]),
    )
    assert (model.horizon, model.response_lags) == ((3, 4), (1, 2))
    assert model.predictor_names == ("seen", "plan", "price")
    assert model.learner_dims == ("item",)


def test_a_step_does_not_depend_on_the_others():
    data = panel(gaps=0.03)
    alone, among = (
        data.direct.fit("y", horizon=horizon, leading={"price": 2}) for horizon in ([4], 9)
    )
    assert_allclose(alone.predict(data)[10:, 0], among.predict(data).sel(horizon=4)[10:])


@pytest.mark.parametrize("step", [1, 3])
def test_a_learner_and_its_coefficients_reproduce_predictions(data, model, step):
    table = data.direct.prepare(model).table(step).sel(store="a", item=20)
    rows = table.to_dataframe()[list(table.data_vars)].dropna().iloc[:, :-1]
    expected = model.predict(data).sel(horizon=step, store="a", item=20, time=rows.index)
    assert_allclose(model.learner(step, item=20).predict(rows), expected)

    coefficients = model.coefficients.sel(horizon=step, item=20).to_series()
    columns = pd.get_dummies(rows, prefix_sep="=").reindex(columns=coefficients.index, fill_value=0)
    intercept = model.intercept.sel(horizon=step, item=20).item()
    assert_allclose(columns.astype(float) @ coefficients + intercept, expected)


@pytest.mark.parametrize(
    ("sharing", "dims", "n_rows"),
    [
        ({}, ("store", "item"), 58),
        ({"pool": "item"}, ("store",), 3 * 58),
        ({"pool": ...}, (), 12 * 58),
        ({"groupby": "state"}, ("state",), [9 * 58, 3 * 58]),
    ],
)
def test_properties_span_the_unpooled_dimensions(data, sharing, dims, n_rows):
    model = data.direct.fit("y", horizon=2, response_lags=2, **sharing)
    assert model.coefficients.dims == ("horizon", "predictor", *dims)
    assert model.n_rows.dims == model.intercept.dims == ("horizon", *dims)
    assert_allclose(model.n_rows.sel(horizon=1), n_rows)
    assert model.n_observations == 60


@pytest.mark.parametrize(
    ("metric", "oracle"),
    {
        "mse": metrics.mean_squared_error,
        "rmse": lambda y, p: metrics.mean_squared_error(y, p) ** 0.5,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "mape": metrics.mean_absolute_percentage_error,
        "smape": lambda y, p: np.mean(2 * abs(y - p) / (abs(y) + abs(p))),
        "bias": lambda y, p: np.mean(p - y),
        metrics.max_error: metrics.max_error,
    }.items(),
)
def test_loss_scores_the_predictions(data, model, metric, oracle):
    one = {"store": "c", "item": 30}
    predicted = model.predict(data).sel(horizon=3, **one).dropna("time")
    expected = oracle(data.y.sel(time=predicted.time, **one).values, predicted.values)
    loss = data.direct.loss(model, metric, in_sample=True).sel(horizon=3, **one)
    assert_allclose(loss, expected)
    assert loss.n == len(predicted)


def test_mase_is_scaled_by_the_training_data(data, model):
    scale = abs(data.y - data.y.shift(time=7)).mean("time")
    later = data.tail(time=20)
    mase, mae = (model.loss(later, metric, in_sample=True) for metric in ("mase", "mae"))
    assert_allclose(mase, mae / scale)


def test_a_model_cannot_be_changed():
    data, pool, learner = panel(), ["store"], Ridge()
    model = data.direct.fit("y", predictors=["seen"], pool=pool, learner=learner)
    before = model.predict(panel()), model.crossval(xf.Holdout()).forecasts
    assert not hasattr(learner, "coef_")
    for name in ("horizon", "anything"):
        with pytest.raises(AttributeError):
            setattr(model, name, 3)

    data.y.values[...] = 0
    pool.append("item")
    learner.alpha = 1e9
    model.predictor_lags.clear()
    model.learner(1, item=10).coef_[...] = 0
    for array in (model.coefficients, model.intercept, model.n_rows):
        with suppress(ValueError):  # read-only
            array.values[...] = 0
    xr.testing.assert_identical(model.predict(panel()), before[0])
    xr.testing.assert_identical(model.crossval(xf.Holdout()).forecasts, before[1])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_predict_identically(data, model, duplicate):
    for kind in (model, model.compact()):
        xr.testing.assert_identical(duplicate(kind).predict(data), model.predict(data))


def test_a_compact_model_holds_no_data():
    short, long = (panel(n_times=n).direct.fit("y").compact() for n in (60, 6000))
    assert len(pickle.dumps(long)) < len(pickle.dumps(short)) + 100
    assert not any(hasattr(long, name) for name in ("n_observations", "crossval", "calibrate"))


def test_a_lazy_model_is_described_without_computing(data):
    with no_compute():
        model = data.y.chunk(store=2).direct.fit(horizon=2, compute=False)
        assert "not yet computed" in repr(model)
        assert "not yet computed" in model._repr_html_()
        lazy = model.coefficients, model.intercept, model.n_rows
    eager = data.y.direct.fit(horizon=2)
    for found, expected in zip(
        lazy, (eager.coefficients, eager.intercept, eager.n_rows), strict=True
    ):
        xr.testing.assert_allclose(found.compute(), expected)


def test_the_text_form(model):
    assert repr(model).splitlines() == [
        "<xforecast.DirectForecaster>",
        "Response       y",
        "Horizon        1, 3",
        "Response lags  1-2",
        "Predictors     seen (lags 1-2)",
        "Leading        price (lags 0, 3)",
        "Static         state",
        "Categorical    state",
        "Trained on     2024-01-01 to 2024-02-29, every day",
        "Series         12 (store: 4 x item: 3)",
        "Bounds         at least 0, as in training",
        "Learner        Ridge(random_state=0)",
        "Learners       6 fitted, one set for each item",
    ]


def test_names_stay_text_in_html():
    names = {"y": "<b>sales</b>", "size": "owner's <i> & co", "store": '"><img src=x>'}
    data = panel().rename(names)
    model = data.direct.fit(names["y"], predictors=[names["size"]])
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(model._repr_html_() + data.direct.prepare(model)._repr_html_())
    assert tags == {"div"}
    assert all(name in "".join(texts) for name in names.values())


def test_a_quick_fit_prints_nothing(capsys):
    ramp().direct.fit()
    assert capsys.readouterr() == ("", "")

"""Common mistakes get an error of the library's own, naming the cause and the remedy."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xforecast as xf
from samples import panel, series

DAYS = pd.date_range("2024-01-01", periods=60)
DATA = panel(time=DAYS)
Y = DATA.y
TRAIN, TEST = DATA.isel(time=slice(40)), DATA.isel(time=slice(40, None))


def assert_refused(message, call, *args, **kwargs):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        call(*args, **kwargs)
    origin = caught.traceback[-1]
    assert origin.frame.f_globals["__name__"].startswith("xforecast.")
    assert str(origin.statement).lstrip().startswith("raise")
    assert len(str(caught.value)) < 500


def cases(names, *rows):
    return pytest.mark.parametrize(f"{names}, message", rows, ids=[row[-1] for row in rows])


@pytest.fixture(scope="module")
def model():
    return TRAIN.direct.fit(
        "y", horizon=2, response_lags=3, predictors=["seen"], leading=["price", "plan"]
    )


@cases(
    "arguments",
    ({"response": None}, "Name the variable"),
    ({"response": ["y", "size"]}, "no dimension 'time'"),
    ({"response": "Y"}, "Did you mean 'y'"),
    ({"response": "size"}, "no dimension 'time'"),
    ({"horizon": 0}, "horizon is empty"),
    ({"horizon": -1}, "at least 1, not -1"),
    ({"horizon": np.arange(3)}, "Step 1 is the first"),
    ({"horizon": 3.0}, "whole number of steps"),
    ({"horizon": "7D"}, "not '7D'"),
    ({"horizon": np.timedelta64(3, "D")}, "whole number of steps"),
    ({"horizon": 10**9}, "only 60 times.*steps="),
    ({"horizon": range(1, 10**12)}, "only 60 times"),
    ({"response_lags": [0, 1]}, "Lag 1 is the last observed"),
    ({"response_lags": [-1, -2]}, "at least 1, not -2"),
    ({"response_lags": 0}, "nothing to learn from"),
    ({"response_lags": {"seen": 3}}, "not a response"),
    ({"response_lags": 10**9}, "Use fewer lags"),
    ({"predictors": ["sen"]}, "Did you mean 'seen'"),
    ({"predictors": DATA.seen}, "not this DataArray.*assign"),
    ({"predictors": DATA[["seen"]]}, "not this Dataset"),
    ({"predictors": {"seen": [0]}}, "leading="),
    ({"predictors": {"seen": 0}}, "at least lag 1"),
    ({"predictors": "time"}, "Calendar"),
    ({"leading": "y"}, "is the response.*response_lags"),
    ({"leading": {"price": -1}}, "count back from the target"),
    ({"leading": "price", "predictors": "price"}, "both predictors and leading"),
    ({"categorical": DATA.state}, "categorical takes names"),
    ({"categorical": "y"}, "forecast as a number"),
    ({"categorical": "open"}, "predictors or leading too"),
    ({"weights": DATA.trust}, "weights names a variable"),
    ({"weights": "state"}, "Weights are numbers"),
    ({"dim": "date"}, "no dimension 'date'"),
    ({"dim": "store"}, "not times"),
    ({"freq": "daily"}, "not a frequency"),
    ({"freq": pd.DateOffset(days=-1)}, "not a frequency"),
    ({"freq": 7}, "not a frequency"),
    ({"freq": "W"}, "off its clock"),
    ({"freq": "s"}, "86,400 steps apart"),
    ({"freq": "us"}, "Check freq="),
    ({"season": 0}, "at least 1"),
    ({"season": 10**9}, "season counts steps"),
    ({"features": "weekday"}, "xf.Calendar"),
    ({"transform": np.log}, "xf.Log"),
    ({"features": [xf.Log()]}, "features takes a list"),
    ({"strategy": "recursive"}, "steps="),
    ({"strategy": "multi-output"}, "Did you mean 'multioutput'"),
)
@pytest.mark.parametrize("call", ["fit", "prepare"])
def test_feature_arguments(call, arguments, message):
    assert_refused(message, getattr(DATA.direct, call), **{"response": "y"} | arguments)


@cases(
    "arguments",
    ({"horizon": 30, "response_lags": 20}, "spans 50 times.*only 40"),
    ({"learner": "Linear"}, "Did you mean 'linear'"),
    ({"learner": Ridge}, r"write Ridge\(\)"),
    ({"learner": LogisticRegression()}, "is a classifier"),
    ({"learner": make_pipeline(StandardScaler(), LogisticRegression())}, "is a classifier"),
    ({"learner": KMeans()}, "is a clusterer"),
    ({"transform": [xf.Difference()] * 5}, "at most 4 differences"),
    ({"learner": StandardScaler()}, "must be a scikit-learn regressor"),
    ({"pool": True}, r"pool=\.\.\."),
    ({"pool": "all"}, r"\.\.\. for all"),
    ({"pool": "stores"}, "Did you mean 'store'"),
    ({"pool": "state"}, "Use groupby="),
    ({"pool": "store", "groupby": "store"}, "both pooled and grouped"),
    ({"groupby": DATA.state}, "groupby takes names"),
    ({"groupby": "stat"}, "Did you mean 'state'"),
    ({"groupby": "open"}, "varies in time"),
    ({"weights": "seen"}, "must not be negative"),
    ({"validation": 20}, "share between 0 and 1"),
    ({"validation": TRAIN}, "must start after training"),
    ({"validation": TEST.to_dataframe()}, "not this DataFrame"),
    ({"validation": TEST.y, "leading": "price"}, "no 'price' in validation"),
    ({"validation": TEST.sel(store="a")}, "series dimensions"),
    ({"validation": TEST.assign_coords(item=[10, 20, 40])}, "40 of 'item' are only in validation"),
    ({"validation": 0.2}, "early stopping"),
    ({"sample": 0.5}, "whole number"),
    ({"compute": "no"}, "True or False"),
)
def test_training_arguments(arguments, message):
    assert_refused(message, TRAIN.direct.fit, "y", **arguments)


@cases(
    "y",
    (Y.where(Y > 29, np.inf), "infinite values.*where"),
    (Y.where(Y > 29, np.inf).chunk(store=2), "infinite values"),
    (Y.astype(str), "to_numeric"),
    (Y.astype(complex), "must be a number"),
    (Y * np.nan, "entirely missing"),
    (Y[:0], "empty along 'time'"),
    (Y[:1], "One stamp"),
    (Y[0], "keep the dimension"),
    (Y.rename(time="day").stack(time=["day", "item"]), "MultiIndex.*unstack"),
    (Y.rename(item="horizon"), "dimension called 'horizon'"),
    (Y.assign_coords(horizon=1), "rename it"),
    (Y.rename("state"), "both known as 'state'"),
    (Y.assign_coords(store=list("aabc")), "duplicate labels: 'a'"),
    (Y.assign_coords(time=DAYS.astype(str)), "to_datetime"),
    (Y.assign_coords(time=DAYS.date), "to_datetime"),
    (Y.assign_coords(time=DAYS.where(DAYS.day != 3)), "missing or infinite stamps"),
    (Y.assign_coords(time=[*range(59), np.inf]), "missing or infinite stamps"),
    (Y.assign_coords(time=DAYS.strftime("%Y%m%d").astype(int)), "parse any that are dates"),
    (Y[:, 0, 0].swap_dims(time="row"), "swap_dims"),
)
def test_unusable_data(y, message):
    assert_refused(message, y.direct.fit)


def test_a_learner_that_needs_whole_rows_refuses_data_that_has_none():
    y = Y.where(Y.time.dt.day % 2 == 0)
    assert_refused("every row has a gap", y.direct.fit, learner=Ridge())
    assert y.direct.fit().forecast(y).notnull().all()


@cases(
    "x",
    (DATA.plan.astype(str), "numbers as text"),
    (DATA.plan.astype(object), "numbers as text or objects"),
    (DATA.plan.astype(object).where(DATA.plan > -1, "n/a"), "such as 'n/a'.*to_numeric"),
    (DATA.plan.astype(object).where(DATA.plan > -1, "n/a").chunk(time=30), "text such as 'n/a'"),
    (DATA.plan.expand_dims(level=2), "varies along 'level'"),
    (DATA.plan * np.inf, "'x' holds infinite"),
    (DATA.plan * np.nan, "always missing"),
)
def test_unusable_predictors(x, message):
    assert_refused(message, DATA.assign(x=x).direct.fit, "y", predictors="x")


def test_numerals_can_still_be_labels():
    data = DATA.assign(code=DATA.open.astype(str), shop=("store", ["11", "12", "13", "14"]))
    model = data.direct.fit("y", predictors=["code", "shop"], categorical="code", pool=...)
    assert model.categorical_predictors == ("code", "shop")


def test_an_array_has_one_variable():
    assert_refused("horizon=3", Y.direct.fit, 3)
    assert_refused("the array is called 'y'", Y.direct.fit, "seen")


@cases(
    "data",
    (TEST.to_dataframe(), "from_frame"),
    (TEST.y, "no 'seen' in the data"),
    (TEST.seen, "the array is called 'seen'"),
    (TEST.drop_vars("y"), "no 'y' in the data"),
    (TEST.head(time=2), "needs [35] times"),
    (TEST.rename(time="date"), "keep that name"),
    (TEST.drop_vars("time"), "holds numbers"),
    (TEST.mean("store"), "trained along 'store'"),
    (TEST.drop_vars("item"), "Give 'item' a coordinate"),
    (TEST.assign_coords(item=["10", "20", "30"]), "'10', '20', '30' of 'item'"),
    (TEST.assign(seen=TEST.seen.astype(str)), "reads it as a number"),
    (TEST.convert_calendar("noleap"), "convert_calendar"),
    (TEST.thin(time=2), "2 steps apart"),
)
@pytest.mark.parametrize("call", ["predict", "forecast", "loss"])
def test_data_unlike_the_training_data(model, call, data, message):
    assert_refused(message, getattr(model, call), data)


@cases(
    "data, history",
    (TEST, True, "Cannot read history=.*not bool"),
    (TRAIN, TEST, "swap the two"),
    (TEST, TRAIN.y, "no 'seen' in history"),
    (TEST, TRAIN.seen, "Expected 'y' in history"),
    (TEST, TRAIN.drop_vars("time"), "both need a coordinate"),
    (TEST, TRAIN.sel(store=["a", "b"]), "'d', 'c' of 'store' are not in history"),
    (TEST, TRAIN.sel(store="a"), "'d', 'c', 'b' of 'store'"),
    (TEST, TRAIN.mean("store"), "lacks 'store'"),
    (TEST.sel(store="b"), TRAIN.sel(store="c"), "store=b, but history is of store=c"),
)
def test_history(model, data, history, message):
    assert_refused(message, model.predict, data, history=history)


@cases(
    "future",
    (None, "Pass those values as future="),
    ({"price": [1, 2]}, "Cannot read future=.*not dict"),
    (TEST.price, "no 'plan' in future"),
    (TEST.price.rename(None), "one unnamed array"),
    (TEST.head(time=1), "'price' at 2024-02-11"),
    (TEST.assign(plan=TEST.plan.shift(time=1)), "'plan' at 2024-02-10"),
    (TEST.drop_vars("time"), "both need a coordinate"),
    (TEST.isel(time=[0, 0, 1]), "duplicate stamps"),
    (TEST.sel(store=["a"]), "are not in future"),
)
def test_future(model, future, message):
    assert_refused(message, model.forecast, TRAIN, future=future)


@cases(
    "call",
    (lambda m: TEST.direct.predict("y"), "takes a model from"),
    (lambda m: m.predict(TEST, steps=0), "at least 1"),
    (lambda m: m.predict(TEST, steps=10**9), "at most 100,000"),
    (lambda m: m.predict(TEST, steps=5), "'seen' after the origin"),
    (lambda m: m.predict(TEST, quantiles=[0.1]), "calibrate"),
    (lambda m: m.loss(TEST, "rmes"), "Did you mean 'rmse'"),
    (lambda m: m.loss(TEST, TRAIN), "Unknown metric"),
    (lambda m: DATA.direct.prepare(m, horizon=3), "already sets horizon"),
    (lambda m: DATA.direct.prepare("y", horizons=3), "Did you mean 'horizon'"),
    (lambda m: DATA.direct.prepare(m).table(3), "not in the horizon"),
    (lambda m: m.learner(0, store="a", item=10), "not in the horizon"),
    (lambda m: m.learner(1), "Give a label for each"),
    (lambda m: m.learner(1, store="z", item=10), "'z' of 'store'"),
    (lambda m: m.learner(1, store=["a", "b"], item=10), "one label of 'store'"),
    (lambda m: Y.rename(item="predictor").direct.fit().coefficients, "called 'predictor'"),
)
def test_other_calls(model, call, message):
    assert_refused(message, call, model)


def test_a_predictor_may_be_called_horizon():
    model = DATA.rename(seen="horizon").direct.fit("y", horizon=2, predictors="horizon")
    expected = DATA.direct.fit("y", horizon=2, predictors="seen").forecast(DATA)
    xr.testing.assert_identical(model.forecast(DATA.rename(seen="horizon")), expected)


def test_a_forecast_may_pass_the_last_nanosecond_date():
    y = series(np.ones(20), pd.date_range(end="2262-04-11", periods=20, unit="s").as_unit("ns"))
    forecast = y.direct.fit().forecast(y)
    assert forecast.indexes["time"][0] == pd.Timestamp("2262-04-12")
    assert_allclose(forecast, 1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_that_overflow():
    assert_refused("Rescale", (Y * 1e200).direct.fit)


def test_a_metric_that_returns_an_array():
    assert_refused("one number", Y.direct.loss, Y.direct.fit(), np.subtract, in_sample=True)


def test_an_expanding_feature_never_restarts():
    model = Y.direct.fit(response_lags=1, features=[xf.Expanding("sum")])
    assert_refused("where training began", model.forecast, Y[10:])
    assert_refused("history=", model.predict, Y[10:])

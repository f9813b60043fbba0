"""Runs the code in every row of the page for users of other libraries, and checks its meaning."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import Ridge

import xforecast as xf

PAGE = Path(__file__).parents[1] / "notebooks" / "coming-from.md"
N_TIMES, N_TRAINED = 498, 400
IN_CHUNK, OUT_CHUNK, SKIP_CHUNK, START = 4, 3, 2, 420


def rows():
    """Yield the library, its own call, and the pieces of code that do the same here."""
    for line in PAGE.read_text().splitlines():
        if line.startswith("| "):
            theirs, ours = line[2:-2].split(" | ")
            if ours == "xforecast":
                library = theirs.split()[0]
            else:
                yield library, theirs.replace("`", ""), re.findall("`(.+?)`", ours)


def dataset():
    rng, dims = np.random.default_rng(0), ("time", "unique_id")
    x, z, noise, w = rng.random((4, N_TIMES, 2))
    variables = {"y": 10 + 3 * z + np.roll(x, 1, 0) + noise, "x": x, "z": z, "w": w.round()}
    time = pd.date_range("2020", periods=N_TIMES)
    coords = {"time": time, "unique_id": ["a", "b"], "size": ("unique_id", [1.0, 2.0])}
    return xr.Dataset({name: (dims, values) for name, values in variables.items()}, coords)


DS = dataset()
TRAIN, TEST = DS.isel(time=slice(N_TRAINED)), DS.isel(time=slice(N_TRAINED, None))
MODEL = TRAIN.direct.fit("y")
TABLES = {
    "PaddleTS": DS.y.isel(unique_id=0).to_pandas().rename_axis("t").reset_index(name="y"),
    "mlforecast": DS.y.reset_coords(drop=True).rename(time="ds").to_dataframe().reset_index(),
}
#: What the model of a row must have been fitted with, if the row itself does not say.
FITTED_WITH = {
    "forecast(Mdl, PastTbl, LeadingData=Z)": {"leading": ["z"]},
    "cross_validation(df, n_windows=3, h=14)": {"horizon": 14},
}


def run(code, names):
    """Run a statement or an expression, or else fit a model with the arguments that it is."""
    if re.match(r"\w+=", code):
        code = f"model = train.direct.fit('y', {code})"
    (statement,) = ast.parse(code).body
    value = eval(ast.unparse(statement.value), names)
    if isinstance(statement, ast.Assign):
        names[statement.targets[0].id] = value
    return value


def follows(forecast, data, n_steps):
    expected = pd.date_range(data.time.values[-1], periods=n_steps + 1)[1:]
    return list(forecast.indexes["time"]) == list(expected) and forecast.notnull().all()


def has(*names):
    return lambda model: set(names) <= set(model.prepared_predictor_names)


def reads(variable, *suffixes):
    def check(model):
        names = [name for name in model.prepared_predictor_names if name.startswith(f"{variable}_")]
        return sorted(names) == sorted(f"{variable}_{suffix}" for suffix in suffixes)

    return check


def is_mse(loss, data):
    return np.allclose(loss.squeeze(), ((MODEL.predict(DS) - data.y) ** 2).mean("time").squeeze())


def is_standardised(model):
    lag = TRAIN.direct.prepare(model).table(1).y_Lag1
    return np.allclose([lag.mean(), lag.std()], [0, 1], atol=0.02)


def scored_times(evaluation):
    return int(evaluation.predict().sel(horizon=1, unique_id="a").count())


def same_as_model(model):
    return model.forecast(DS).equals(MODEL.forecast(DS))


def from_one_origin(step):
    return MODEL.forecast(DS.isel(time=slice(-10)), steps=10).isel(time=step)


INPUT_WINDOW = [f"Lag{lag + 1}" for lag in range(IN_CHUNK)]
#: Each check gets the value of every piece of code in its row.
CHECKS = {
    # MATLAB
    'Mdl = directforecaster(Tbl, "y")': lambda m: m.n_observations == N_TIMES,
    "Horizon=1:7, Horizon=[1 3 5]": lambda a, b: (
        (a.horizon, b.horizon) == ((1, 2, 3, 4, 5, 6, 7), (1, 3, 5))
    ),
    "ResponseLags=1:7": lambda m: m.response_lags == (1, 2, 3, 4, 5, 6, 7),
    "PredictorLags=1:3": reads("x", "Lag1", "Lag2", "Lag3"),
    'LeadingPredictors="z", LeadingPredictorLags=0:1': reads("z", "Step1", "Lag1"),
    'LeadingPredictors="all"': lambda m: dict(m.leading_lags) == dict.fromkeys("xzw", (0,)),
    'LeadingPredictors="all", LeadingPredictorLags=0:1': lambda m: (
        dict(m.leading_lags) == dict.fromkeys("xzw", (0, 1))
    ),
    "predict(Mdl, TestTbl)": lambda p: follows(p, TRAIN, N_TIMES - N_TRAINED),
    "predict(Mdl, X), with no response lags": lambda m, p: p.equals(m.predict(TEST)),
    "loss(Mdl, TestTbl)": lambda loss: is_mse(loss, TEST),
    "loss(Mdl, Tbl)": lambda loss: is_mse(loss, TRAIN),
    "forecast(Mdl, PastTbl, LeadingData=Z)": lambda f: follows(f, TRAIN, 1),
    "CVMdl = crossval(Mdl, partition)": lambda cv: scored_times(cv) == 5 * (N_TRAINED // 6),
    "cvloss(CVMdl), cvpredict(CVMdl)": lambda loss, p: np.allclose(
        loss.squeeze(), ((p - TRAIN.y) ** 2).mean("time").squeeze()
    ),
    "Mdl.Learners{1}": lambda learner: np.allclose(
        learner.coef_, MODEL.coefficients.sel(horizon=1, unique_id="a")
    ),
    "Mdl.MaxLag": lambda lag: lag == max(MODEL.response_lags),
    "a CompactDirectForecaster": lambda m: (
        type(m) is xf.CompactDirectForecaster and same_as_model(m)
    ),
    # PaddleTS
    'TSDataset.load_from_dataframe(df, time_col="t", ...)': lambda ds: np.array_equal(
        ds.y, DS.y[:, 0]
    ),
    'target_cols="y"': lambda m: m.forecast(DS).name == "y",
    'target_cols=["y", "x"]': lambda m: (
        list(m.forecast(DS)) == ["y", "x"] and has("x_Lag1")(m["y"])
    ),
    "in_chunk_len=n": reads("y", *INPUT_WINDOW),
    "out_chunk_len=m, skip_chunk_len=s": lambda m: m.horizon == (3, 4, 5),
    'observed_cov_cols="x"': reads("x", *INPUT_WINDOW),
    'known_cov_cols="z"': lambda m: (
        reads("z", *INPUT_WINDOW, "Step1", "Step2", "Step3", "Step4", "Step5")(m)
        and m.prepared_predictors_per_horizon.all(axis=None)
    ),
    'static_cov_cols="size"': has("size"),
    "MLPRegressor, RNNBlockRegressor": lambda *models: all(
        follows(m.forecast(DS), DS, 1) for m in models
    ),
    "model.fit(train, valid)": lambda m: follows(m.forecast(DS), DS, 1),
    "model.predict(data)": lambda f: follows(f, DS, 1),
    "model.recursive_predict(data, 96)": lambda f: follows(f, DS, 96),
    "backtest(data, model, start=i, stride=24)": lambda _, made: np.array_equal(
        made.forecasts.time.isel(horizon=0), DS.time[START::24]
    ),
    "TimeFeatureGenerator": has("weekday_Step1", "month_Step1"),
    "StandardScaler": is_standardised,
    # fastTS
    "fastTS(y, n_lags_max = 336)": lambda m: m.coefficients.sizes["predictor"] == 336,
    "X = X": reads("z", "Step1"),
    "gamma = c(0, 1)": lambda m: list(m.summary(unique_id="a").gammas.columns) == [0, 1],
    'w_exo = "unpenalized"': lambda m: np.allclose(m.coefficients.sel(predictor="z_Step1"), 3, 0.1),
    'weight_type = "parametric", m = 7': lambda m: m.learner(1, unique_id="a").periods == 7,
    "ptrain = 0.8": lambda cv: scored_times(cv) == N_TIMES - 398 == 100,
    "coef(fit)": lambda c: tuple(c.predictor.values) == MODEL.prepared_predictor_names,
    "predict(fit, n_ahead = 10)": lambda p: np.allclose(p[-1], from_one_origin(-1)),
    "cumulative": lambda p: np.allclose(p[-1], from_one_origin(slice(10)).sum("time")),
    # mlforecast
    "a table of unique_id, ds and y": lambda ds: np.array_equal(ds.y.transpose("ds", ...), DS.y),
    'MLForecast(models=Ridge(), freq="D", lags=[1, 7])': lambda m: (
        m.coefficients.sizes == {"horizon": 1, "predictor": 2}
    ),
    "fit(df, max_horizon=14), then predict(14)": lambda _, f: follows(f, DS, 14),
    "fit(df), then predict(14)": lambda _, f: follows(f, DS, 14),
    "lag_transforms={1: [RollingMean(7)]}": lambda m: np.allclose(
        DS.direct.prepare(m).table(1).y_RollingMean7[-1], DS.y[-8:-1].mean("time")
    ),
    'date_features=["dayofweek"]': has("weekday_Step1"),
    "target_transforms=[Differences([1])]": lambda m: np.allclose(
        DS.direct.prepare(m).table(1).y_Lag1[-1], DS.y[-2] - DS.y[-3]
    ),
    "LocalStandardScaler()": is_standardised,
    'static_features=["size"]': has("size"),
    "predict(14, X_df=plans)": lambda _, f: follows(f, TRAIN, 14),
    'weight_col="w"': lambda m: (m.n_rows == TRAIN.w[m.max_lag :].sum("time")).all(),
    "preprocess(df)": lambda table: list(table) == [*MODEL.prepared_predictor_names, "y_Step1"],
    "cross_validation(df, n_windows=3, h=14)": lambda cv: scored_times(cv) == 3 * 14,
    "prediction_intervals=..., level=[90]": lambda f: (f.diff("quantile") > 0).all(),
    "save(path), MLForecast.load(path)": lambda _, m: same_as_model(m),
}


def test_every_row_has_a_check_and_every_check_a_row():
    assert [theirs for _, theirs, _ in rows()] == list(CHECKS)


@pytest.mark.parametrize(("library", "theirs", "ours"), list(rows()), ids=lambda v: str(v)[:40])
def test_the_row_does_what_it_says(library, theirs, ours, tmp_path):
    if any('"rnn"' in code for code in ours):
        pytest.importorskip("torch")
    names = {"xf": xf, "Ridge": Ridge, "path": tmp_path / "model.xf", "df": TABLES.get(library)}
    names |= {"ds": DS, "train": TRAIN, "test": TEST, "valid": TEST, "plans": TEST[["z"]]}
    names |= {"n": IN_CHUNK, "m": OUT_CHUNK, "s": SKIP_CHUNK, "i": START}
    data = {"ptrain = 0.8": DS, "Mdl.Learners{1}": TRAIN.sel(unique_id="a")}.get(theirs, TRAIN)
    names["model"] = data.direct.fit("y", **FITTED_WITH.get(theirs, {}))
    if theirs.startswith("cvloss"):
        names["cv"] = MODEL.crossval()
    assert CHECKS[theirs](*[run(code, names) for code in ours])

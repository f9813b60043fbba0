"""Every public call on every kind of input, and how its time grows. Times are in milliseconds."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from measuring import seconds

import xforecast as xf

USUAL = {"shape": (20, 25), "n_times": 500, "lags": 14, "steps": 7}
VARIANTS = {
    "one short series": {"shape": ()},
    "panel": {},
    "grid": {"shape": (60, 80)},
    "float32": {"dtype": "f4"},
    "dask": {"lazy": True},
    "pooled": {"pool": ...},
    "gaps": {"gaps": 0.02},
    "categories": {"leading": ["kind"]},
    "static categories, pooled": {"predictors": ["a"], "categorical": ["a"], "pool": ...},
    "features": {"features": [xf.Rolling(28), xf.EWM(0.2), xf.Calendar("weekday")]},
    "transforms": {"transform": [xf.Log(), xf.Detrend(), xf.WindowCenter()]},
    "10x series": {"shape": (200, 25)},
    "10x times": {"n_times": 5_000},
    "10x lags": {"lags": 140},
    "10x steps": {"steps": 70},
}


def every_call(folder):
    warnings.simplefilter("ignore")
    for name, changes in VARIANTS.items():
        calls = _calls(**USUAL | changes)
        yield {"input": name, **{k: 1e3 * seconds(call, 0.2) for k, call in calls.items()}}


def ten_times(folder):
    """What ten times as much of one thing does to the time of ``fit``."""
    for name, fitting, size in (
        ("levels of a static category, pooled", _fitting_stores, 50),
        ("levels of a static category, pooled", _fitting_stores, 500),
        ("lags, per series", lambda lags: _calls(**USUAL | {"lags": lags})["fit"], 14),
    ):
        few, many = (1e3 * seconds(fitting(n)) for n in (size, 10 * size))
        yield {
            "ten times the": name,
            "from": size,
            "before": few,
            "after": many,
            "ratio": many / few,
        }


def _fitting_stores(n_stores):
    rng = np.random.default_rng(0)
    sales = rng.normal(size=(USUAL["n_times"], n_stores)) + rng.normal(size=n_stores)
    coords = {"time": pd.date_range("2000", periods=len(sales)), "store": np.arange(n_stores)}
    arguments = {"horizon": USUAL["steps"], "response_lags": USUAL["lags"], "progress": False}
    data = xr.DataArray(sales, coords)
    return lambda: data.direct.fit(categorical=["store"], pool=..., **arguments)


def _calls(shape, n_times, lags, steps, dtype="f8", gaps=0, lazy=False, **arguments):
    rng, dims = np.random.default_rng(0), ("time", "a", "b")[: 1 + len(shape)]
    y = (100 + rng.normal(size=(n_times + 2 * steps, *shape)).cumsum(0) / 10).astype(dtype)
    y[rng.random(y.shape) < gaps] = np.nan
    coords = {dim: np.arange(size) for dim, size in zip(dims[1:], shape, strict=True)}
    whole = xr.Dataset(
        {"y": (dims, y), "kind": ("time", rng.choice(["plain", "sale", "holiday"], len(y)))},
        {"time": pd.date_range("2000", periods=len(y)), **coords},
    )
    whole = whole.chunk(a=10) if lazy else whole
    data, train = whole.isel(time=slice(n_times)), whole.isel(time=slice(n_times * 4 // 5))
    arguments |= {"horizon": steps, "response_lags": lags, "progress": False}
    model, path = train.direct.fit("y", **arguments), Path(tempfile.mkdtemp()) / "model.xf"
    return {
        "fit": lambda: data.direct.fit("y", **arguments),
        "forecast": lambda: model.forecast(data, future=whole).load(),
        "recursive": lambda: model.forecast(data, future=whole, steps=2 * steps).load(),
        "predict": lambda: model.predict(data).load(),
        "loss": lambda: model.loss(data).load(),
        "table": lambda: data.direct.prepare(model).table(1).load(),
        "backtest": lambda: model.backtest(data).loss().load(),
        "crossval": lambda: model.crossval(xf.Holdout(0.2), progress=False).loss().load(),
        "calibrate": lambda: model.calibrate(progress=False),
        "save, load": lambda: (model.save(path, overwrite=True), xf.load(path)),
    }

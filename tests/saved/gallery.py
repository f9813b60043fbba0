"""One small model of each sort that users save, and the results that its file must keep giving."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xforecast as xf
from xforecast.forecasters.calibrated import point_forecaster
from xforecast.forecasters.thinned import Thinned

N_TRAINED = 60
PRESETS = ("linear", "ranked_lasso", "tree", "bag", "boost", "gam", "gp", "kernel", "svm", "mlp")


def sales(calendar=None):
    """Monthly sales of three stores with one gap, by a formula so that no generator matters."""
    month, store = np.arange(64.0)[:, None], np.arange(3)
    price = 2 + np.sin(month**2 / 7 + store)
    deal = np.array(["none", "flyer", "coupon"])[np.arange(64) ** 3 // 5 % 3]
    values = 30 + 5 * store + month / 9 + 4 * np.sin(month * np.pi / 6) - 2 * price**2
    values += np.sin(month**3 + store) + 2 * (deal == "flyer")[:, None]
    values[20, 1] = np.nan
    if calendar is None:
        time = pd.date_range("2015-01-01", periods=64, freq="MS")
    else:
        time = xr.date_range("1990-01-01", periods=64, freq="MS", calendar=calendar)
    return xr.Dataset(
        {
            "y": (("time", "store"), values),
            "price": (("time", "store"), price),
            "deal": ("time", deal),
        },
        {"time": time, "store": ["b", "c", "a"], "state": ("store", ["CA", "TX", "CA"])},
    )


def _fit(**options):
    options = {"horizon": 2, "response_lags": 3, "leading": ["price"], **options}
    return lambda train: train.direct.fit("y", progress=False, **options)


def _auto(train):
    return train.direct.auto("y", horizon=2, leading=["price"], progress=False)


def _auto_of_own(train):
    own = [{"learner": Ridge(), "pool": ...}, {"learner": "seasonal_naive"}]
    return train.direct.auto("y", horizon=2, candidates=own, progress=False)


def _auto_of_many_steps(train):
    """An ensemble whose one member has learners for only some of the steps."""
    model = train.direct.auto("y", horizon=3, candidates=[{"response_lags": 3}], progress=False)
    few = train.direct.fit("y", horizon=[1, 3], response_lags=3)._fitted.forecaster
    ensemble = point_forecaster(model._fitted.forecaster)
    ensemble = replace(ensemble, parts=(Thinned((1, 2, 3), parts=(few,)),))
    return xf.CompactDirectForecaster(replace(model._fitted, forecaster=ensemble))


def _two_responses(train):
    arguments = {"horizon": 2, "response_lags": 2, "transform": {"price": xf.Standardize()}}
    return train.direct.fit(["y", "price"], **arguments).calibrate()


MAKERS = {
    **{name: _fit(learner=name, pool=..., horizon=1) for name in PRESETS},
    "rnn": _fit(learner=xf.RNN(hidden_size=4, max_epochs=2), pool=...),
    "pipeline": _fit(learner=make_pipeline(StandardScaler(), xf.StandardizedRidge()), pool=...),
    "groups": _fit(learner=Ridge(), groupby="state", strategy="multioutput"),
    "categories": _fit(leading=["price", "deal"], predictors=["state"], pool=...),
    "boosted categories": _fit(leading=["price", "deal"], learner=xf.BoostedRidge(3), pool=...),
    "cftime": _fit(transform=[xf.Anomaly()], features=[xf.Fourier("year")]),
    "anchored": _fit(bounds=(20, None)),
    "anchored boost": _fit(learner=xf.BoostedRidge(3), pool=...),
    "half months": _fit(),
    "baseline": _fit(learner="climatology", response_lags="auto", leading=None),
    "auto": _auto,
    "auto of own": _auto_of_own,
    "auto of many steps": _auto_of_many_steps,
    "calibrated": lambda train: _fit()(train).calibrate(),
    "calibrated log": lambda train: _fit(transform=[xf.Log()])(train).calibrate(),
    "calibrated auto": lambda train: _auto(train).calibrate(xf.Holdout(0.3)),
    "distribution": lambda train: _fit(leading=["price", "deal"], pool=...)(train).calibrate(),
    "fields": _fit(
        features=[xf.EOF(2), xf.Neighbours(dims="store"), xf.GroupMean("state"), xf.Seasonal()],
        transform=[xf.Anomaly()],
        learner=Ridge(),
    ),
    "holidays": _fit(
        leading=["outlook"],
        features=[xf.Holidays("US", "CA", after=0)],
        learner=xf.RankedLasso(gamma=[0, 1]),
    ),
    "distribution with a newcomer": lambda train: _fit(
        leading=["price", "deal"], predictors=["state"], pool=..., transform=[xf.Standardize()]
    )(train.isel(store=[0, 1])).calibrate(),
    "reconciled": lambda train: _fit(leading=["price", "deal"])(train).reconcile("state"),
    "distribution of refitted auto": lambda train: _auto_of_own(train.isel(time=slice(-2))).refit(
        train
    ),
    "distribution of two": _two_responses,
    "distribution log": lambda train: _fit(transform=[xf.Log()])(train).calibrate(),
}


def data_of(name):
    if name == "holidays":
        coords = {"origin": sales().time.values, "horizon": [1, 2], "member": [1, 2, 3]}
        outlook = np.sin(np.arange(64 * 6) ** 2).reshape(64, 2, 3)
        return sales().assign(outlook=xr.DataArray(outlook, coords))
    if name == "half months":
        return sales().assign_coords(time=pd.date_range("2015-01-01", periods=64, freq="SMS"))
    return sales("360_day" if name == "cftime" else None)


def make(name):
    return MAKERS[name](data_of(name).isel(time=slice(N_TRAINED)))


def results(name, model):
    """Return forecasts and predictions, over the gap too, as flat lists with None for NaN."""
    data = data_of(name)
    spread = name.startswith(("calibrated", "distribution"))
    options = {"quantiles": [0.1, 0.5, 0.9]} if spread else {}
    made = {
        "forecast": model.forecast(data.isel(time=slice(N_TRAINED)), future=data, **options),
        "predict": model.predict(data, **options).isel(time=[22, 24, 62, 63]),
    }
    if name.startswith("distribution"):
        past = data.isel(time=slice(N_TRAINED))
        made["samples"] = model.forecast(past, future=data, samples=3, seed=5)
        made["totals"] = model.forecast(past, future=data, cumulative=True, **options)
    made = {key: a.to_dataarray() if isinstance(a, xr.Dataset) else a for key, a in made.items()}
    return {
        key: [None if np.isnan(v) else round(float(v), 9) for v in array.values.ravel()]
        for key, array in made.items()
    }

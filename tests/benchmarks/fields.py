"""What reading other series gains on public fields, and what it costs."""

import time

import numpy as np
import pandas as pd
import xarray as xr
from measuring import measure

import xforecast as xf

PACIFIC = {"kaplan_sst_pacific.nc": ("1900", "1979"), "cpc_sst_pacific.nc": ("1970", "1991")}


def skill_on_fields(folder):
    """``auto`` with its defaults, and with each series left to itself."""
    for file, years in PACIFIC.items():
        (sst,) = xr.load_dataset(folder / file).values()
        yield from _rows(file, pacific_scores, sst, sst.sel(time=slice(*years)), 12)
    tas = xr.load_dataset(folder / "tas_day_GISS.nc").tas
    yield from _rows("tas_day_GISS.nc", _first_day, tas, tas.isel(time=slice(15 * 365)), 1)


def _rows(file, score, data, train, horizon):
    scores, seconds = [], []
    for across in (False, True):
        began = time.perf_counter()
        model = train.direct.auto(horizon=horizon, across_series=across, progress=False)
        seconds.append(time.perf_counter() - began)
        scores.append(score(model.backtest(data), train))
    for name in scores[0]:
        yield {
            "data": file,
            "score": name,
            "each series alone": scores[0][name],
            "auto": scores[1][name],
            "seconds": seconds[1],
        }


def pacific_scores(hindcast, train):
    area = np.cos(np.deg2rad(train.lat))
    normal = train.groupby("time.month").mean()
    forecast, observed = hindcast.forecasts, hindcast.observed
    normal = normal.sel(month=forecast.time.dt.month).drop_vars("month")
    box = (abs(train.lat) <= 5) & (train.lon % 360 >= 190) & (train.lon % 360 <= 240)
    indices = [
        (a - normal).weighted(area * box).mean(["lat", "lon"]).sel(horizon=6)
        for a in (forecast, observed)
    ]
    errors = [((a - observed) ** 2).weighted(area).mean() for a in (forecast, normal)]
    return {
        "Nino3.4 correlation at 6 months": float(xr.corr(*indices)),
        "MSE skill against climatology, 12 leads": float(1 - errors[0] / errors[1]),
    }


def _first_day(hindcast, train):
    return {"day-1 RMSE, K": float(np.sqrt(hindcast.loss("mse").mean()))}


def cost_of_fields(folder):
    """Each feature beside a model with as many columns, all of them plain lags."""
    for shape in (400, 30, 84), (2_000, 60, 120):
        for feature, n_columns in (xf.EOF(10), 10), (xf.Neighbours(), 8):
            for pool in None, ...:
                ours = measure(_fitting, shape, 3, feature, pool)
                plain = measure(_fitting, shape, 3 + n_columns, None, pool)
                yield {
                    "times x lat x lon": " x ".join(f"{size:,}" for size in shape),
                    "feature": str(feature),
                    "learners": "per cell" if pool is None else "pooled",
                    "seconds": ours[0],
                    "time / plain lags'": ours[0] / plain[0],
                    "memory / plain lags'": ours[1] / plain[1],
                }


def _fitting(shape, n_lags, feature, pool):
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    coords = {
        "time": pd.date_range("1990", periods=shape[0]),
        "lat": np.linspace(-60, 60, shape[1]),
        "lon": np.linspace(0, 360, shape[2], endpoint=False),
    }
    field = xr.DataArray(values, coords)
    arguments = {"response_lags": n_lags, "features": feature, "pool": pool, "progress": False}
    return lambda: field.direct.fit(horizon=6, **arguments)

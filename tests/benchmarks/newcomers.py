"""Whole items and stores, held out of training and forecast with no past."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

import xforecast as xf

#: Every fourth label is held out at a time. The rules were chosen on folds 0 and 2.
FOLDS = 1, 3


def cases(folder):
    """Yield a name, data, a dimension, what groups it, the group's times, origins and arguments."""
    table = pd.read_parquet(folder / "m5_slice.parquet").rename(columns={"value": "y"})
    kept = ["y", "sell_price", "snap", "dept_id", "state_id"]
    m5 = xf.from_frame(table, "date", ["item_id", "store_id"])[kept].rename(date="time")
    asked = {"horizon": 28, "leading": kept[1:3], "predictors": kept[3:]}
    yield "M5 items", m5, "item_id", "dept_id", 56, (28, 210, 392, 574), asked
    yield "M5 stores", m5, "store_id", None, 56, (28, 392), asked
    asked = {"horizon": 4, "leading": ["price", "deal", "feat"]}
    juice = xr.load_dataset(folder / "orange_juice.nc")
    for name, y in ("logs", juice.logmove), ("units", np.exp(juice.logmove)):
        data = juice[asked["leading"]].assign(y=y)
        yield f"juice brands, {name}", data, "brand", None, 26, (4, 16, 28, 40), asked
        yield f"juice stores, {name}", data, "store", None, 26, (4, 28), asked


def new_series(folder, verbs=("fit", "auto")):
    """RMSE beside the recent mean of the group. ``auto`` runs from the last origin only."""
    warnings.simplefilter("ignore", UserWarning)
    for name, data, dim, group, n_recent, held_out, asked in cases(folder):
        for verb in verbs:
            options = asked | ({"pool": ...} if verb == "fit" else {})
            runs = [
                _held_out(data, dim, fold, n_times, group, n_recent, verb, options)
                for n_times in (held_out if verb == "fit" else held_out[:1])
                for fold in FOLDS
            ]
            errors = [np.mean((run[1:] - run[0]) ** 2, axis=1) for run in runs]
            observed, *made = np.hstack(runs)
            rmse = [float(np.sqrt(np.mean((values - observed) ** 2))) for values in made]
            bias = [f"{values.sum() / observed.sum() - 1:+.0%}" for values in made]
            yield {
                "held out": name,
                "model": verb,
                "RMSE": rmse[0],
                "group's RMSE": rmse[1],
                "runs won": f"{sum(ours < theirs for ours, theirs in errors)} of {len(runs)}",
                "bias": bias[0],
                "group's bias": bias[1],
            }


def _held_out(data, dim, fold, n_times, group, n_recent, verb, options):
    """Return rows of the observations, the forecasts and the group's mean."""
    new = {dim: data[dim].values[fold::4]}
    past = data.isel(time=slice(-n_times)).tail(time=400).drop_sel(new)
    future = data.tail(time=n_times)
    model = getattr(past.direct, verb)("y", progress=False, **options)
    made = model.forecast(past, future=future.drop_vars("y")).sel(new)
    means = past.y.tail(time=n_recent).mean("time")
    means = (
        means.groupby(past[group]).mean().sel({group: data[group]}) if group else means.mean(dim)
    )
    arrays = xr.broadcast(*xr.align(future.y, made, means, join="inner"))
    rows = np.array([array.values.ravel() for array in arrays], float)
    return rows[:, ~np.isnan(rows).any(axis=0)]

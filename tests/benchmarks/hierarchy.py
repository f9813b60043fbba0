"""What reconciling gains at each level of real hierarchies, and what it costs on large ones."""

import warnings

import measuring
import numpy as np
import pandas as pd
import xarray as xr

import xforecast as xf

METHODS = "bottom_up", "ols", "wls", "mint"


def tourism(folder):
    """Quarterly trips from Tourism Research Australia, by way of the R package tsibble."""
    table = pd.read_parquet(folder / "tourism.parquet").rename(columns=str.lower)
    table = table.rename(columns={"quarter": "time", "trips": "y"})
    levels = ["state"], ["region"], ["purpose"], ["state", "purpose"]
    return xf.from_frame(table, "time", ["region", "purpose"]), levels, 8, (8, 16, 24)


def m5(folder):
    """Walmart's daily sales of 28 items in 10 stores, from the M5 competition: the last 800."""
    table = pd.read_parquet(folder / "m5_slice.parquet")
    table = table.rename(columns={"date": "time", "value": "y"})
    data = xf.from_frame(table, "time", ["item_id", "store_id"])[["y", "dept_id", "state_id"]]
    levels = ["store_id"], ["dept_id"], ["item_id"], ["state_id", "dept_id"]
    return data.isel(time=slice(-800, None)), levels, 28, (28, 56, 84)


def mase(made, data, n_trained, season, level):
    """Score the totals of a level, or with None the series."""

    def summed(array):
        array = array.assign_coords({name: data[name] for name in level or ()})
        table = array.to_dataframe("y").reset_index()
        keys = [dim for dim in array.dims if dim != "time"] if level is None else level
        return table.assign(all=0).pivot_table("y", "time", keys or "all", "sum")

    observed = summed(data.y)
    scale = observed.iloc[:n_trained].diff(season).abs().mean()
    return ((summed(made) - observed).abs().mean() / scale[scale > 0]).mean()


def reconciled(folder):
    """MASE from three origins. Every total is the sum of the series' forecasts."""
    warnings.simplefilter("ignore", UserWarning)
    for case in tourism, m5:
        data, levels, horizon, held_out = case(folder)
        for verb in "fit", "auto":
            scores = {method: [] for method in METHODS}
            for n_trained in data.sizes["time"] - np.array(held_out):
                train = data.isel(time=slice(n_trained))
                model = getattr(train.direct, verb)("y", horizon=horizon, progress=False)
                for method in METHODS:
                    made = model.reconcile(*levels, method=method, progress=False).forecast(train)
                    each = [
                        mase(made, data, n_trained, model.season, k) for k in ([], *levels, None)
                    ]
                    scores[method].append([each[0], np.mean(each[1:-1]), each[-1]])
            for method, rows in scores.items():
                means = zip(("total", "levels", "series"), np.mean(rows, axis=0), strict=True)
                yield {"data": case.__name__, "model": verb, "method": method, **dict(means)}


def reconciling_cost(folder):
    """Fit, reconcile over items, stores and departments by store, and forecast 8 weeks from 104."""
    for n_items in 1000, 10_000:
        for method in "bottom_up", "mint":
            seconds, peak = measuring.measure(_weekly_sales, n_items, method)
            yield {"series": n_items * 10, "method": method, "s": seconds, "peak MB": peak}


def _weekly_sales(n_items, method):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(0, 1, (n_items, 10)) * rng.lognormal(0, 0.2, (104, 1, 1))
    labels = {"dept": ("item", np.arange(n_items) % 20)}
    data = xr.DataArray(rng.poisson(rates).astype(float), labels, ("time", "item", "store"))

    def work():
        model = data.direct.fit(horizon=8, response_lags=4, progress=False)
        levels = "item", "store", ["dept", "store"]
        return model.reconcile(*levels, method=method, progress=False).forecast(data)

    return work

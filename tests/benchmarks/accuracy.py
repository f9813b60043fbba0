"""Accuracy on public grids, panels and long horizons, with run times."""

import time

import numpy as np
import public_data
import xarray as xr
from sklearn.linear_model import Ridge

import xforecast as xf


def ett(folder):
    """One explicit fit for each file; shorter horizons are its first steps."""
    for name in ("ETTh1", "ETTh2"):
        values = public_data.ett(folder, name)
        began = time.perf_counter()
        model = values.isel(time=slice(8_640)).direct.fit(
            horizon=720,
            response_lags=720,
            features=[xf.Rolling(720, "std")],
            transform=[xf.WindowCenter()],
            learner=Ridge(50_000, fit_intercept=False),
            pool=...,
            progress=False,
        )
        backtest = model.backtest(values, start=11_519)
        squares = (backtest.forecasts - backtest.observed) ** 2
        row = {"data": name}
        for last in (96, 192, 336, 720):
            whole_windows = squares.isel(origin=slice(2_880 - last + 1), horizon=slice(last))
            row[f"MSE {last}"] = float(whole_windows.mean(skipna=False))
        yield {**row, "seconds": time.perf_counter() - began}


def grids(folder):
    """MAE over all origins in the last fifth, on the rows that every baseline has too."""
    for file, (response, horizon, arguments) in public_data.GRIDS.items():
        data = xr.load_dataset(folder / file)
        train = data.isel(time=slice(data.sizes["time"] * 4 // 5))
        began = time.perf_counter()
        model = train.direct.auto(response, horizon=horizon, progress=False, **arguments)
        seconds = time.perf_counter() - began
        backtest = model.backtest(data, quantiles=[0.05, 0.95])
        errors = _errors(data[response], train.sizes["time"], model.backtest(data).forecasts)
        best = min(("naive", "seasonal naive", "climatology"), key=errors.get)
        yield {
            "data": file,
            "steps": horizon,
            "best baseline": best,
            "MAE / its MAE": errors["auto"] / errors[best],
            "90% interval covers": float(backtest.loss("coverage").mean()),
            "seconds": seconds,
        }


def _errors(response, n_train, forecasts):
    values = response.transpose("time", ...).values
    made = forecasts.transpose("origin", "horizon", ...).values
    season = (
        52
        if response.time.dtype.kind == "i"
        else int((response.time.dt.year == response.time.dt.year[200]).sum())
    )
    origins, steps = np.arange(n_train - 1, len(values) - 1)[:, None], forecasts.horizon.values
    targets = origins + steps
    past = xr.DataArray(values[:n_train]).assign_coords(
        place=("dim_0", np.arange(n_train) % season)
    )
    guesses = {
        "auto": made,
        "naive": values[origins + 0 * steps],
        "seasonal naive": values[targets - season * -(-steps // season)],
        "climatology": past.groupby("place").mean().values[targets % season],
    }
    observed = np.concatenate([values, values[: steps[-1]] * np.nan])[targets]
    baselines = sum(guesses[name] for name in list(guesses)[1:])
    scored = ~np.isnan(observed + baselines)
    # Where auto has no forecast, it is charged the naive one's error.
    guesses["auto"] = np.where(np.isnan(made), guesses["naive"], made)
    return {name: float(np.abs(guess - observed)[scored].mean()) for name, guess in guesses.items()}

"""A 4 GB grid that never fits in the memory allowed, in three layouts. Needs 12 GB of disk."""

import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from measuring import alone, peak_megabytes

import xforecast  # noqa: F401

SHAPE = (2_000, 500, 1_000)
LAYOUTS = {
    "zarr by series": (2_000, 50, 100),
    "zarr by time": (10, 500, 1_000),
    "netCDF files": (50, 500, 1_000),
}
ARGUMENTS = {"horizon": 7, "response_lags": 14, "progress": False}


def out_of_core(folder):
    for layout in LAYOUTS:
        with tempfile.TemporaryDirectory() as scratch:
            alone(_write, layout, Path(scratch))
            mean, _ = alone(_timed, _mean, Path(scratch))
            for job in (_per_series, _pooled):
                took, memory = alone(_timed, job, Path(scratch))
                row = {"layout": layout, "job": job.__name__.strip("_").replace("_", " ")}
                yield {**row, "seconds": took, "times the mean": took / mean, "MB": memory}


def growth(folder):
    """Fit and forecast the store that is chunked by time, at a quarter, half and all its size."""
    for rows in (SHAPE[1] // 4, SHAPE[1] // 2, SHAPE[1]):
        with tempfile.TemporaryDirectory() as scratch:
            alone(_write, "zarr by time", Path(scratch), rows)
            took, memory = alone(_timed, _per_series, Path(scratch))
            yield {"series": rows * SHAPE[2], "seconds": took, "MB": memory}


def lazy_auto(folder):
    """Set ``auto`` against ``fit`` on 1.6 GB."""
    for layout in ("zarr by series", "zarr by time"):
        with tempfile.TemporaryDirectory() as scratch:
            alone(_write, layout, Path(scratch), SHAPE[1] * 2 // 5)
            fit, _ = alone(_timed, _fit, Path(scratch))
            took, memory = alone(_timed, _auto, Path(scratch))
            yield {"layout": layout, "seconds": took, "times fit": took / fit, "MB": memory}


def streaming(folder):
    """Fit lazily, forecast and write, on half the series and on all."""
    with tempfile.TemporaryDirectory() as scratch:
        alone(_write, "zarr by series", Path(scratch))
        for rows in (250, 500):
            took, memory = alone(_timed, _stream, Path(scratch), rows)
            yield {"series": rows * SHAPE[2], "seconds": took, "MB": memory}


def global_grid(folder):
    """Count the tasks and bytes of 40 years of days at a quarter degree, computing nothing."""
    data = _labelled(da.zeros((14_610, 720, 1_440), chunks=(-1, 45, 48), dtype="f4"))
    for pool in (None, ...):
        model = data.direct.fit("t", pool=pool, compute=False, **ARGUMENTS)
        forecast = model.forecast(data).data
        yield {
            "pooled": pool is not None,
            "data GB": data.t.nbytes / 1e9,
            "blocks": data.t.data.npartitions,
            "fit tasks": len(
                da.optimize(model.n_rows.data.dask, model.n_rows.data.__dask_keys__())
            ),
            "fit and forecast tasks": len(da.optimize(forecast.dask, forecast.__dask_keys__())),
            "parameters MB": (model.coefficients.nbytes + 3 * model.intercept.nbytes) / 1e6,
            "forecast MB": forecast.nbytes / 1e6,
        }


def _labelled(values):
    coords = {"time": pd.date_range("1985", periods=len(values))}
    coords |= {name: np.arange(size) for name, size in zip("yx", values.shape[1:], strict=True)}
    return xr.Dataset({"t": (("time", "y", "x"), values)}, coords)


def _write(layout, scratch, rows=SHAPE[1]):
    shape = SHAPE[0], rows, SHAPE[2]
    noise = da.random.default_rng(0).standard_normal(shape, chunks=LAYOUTS[layout], dtype="f4")
    data = _labelled(noise + np.sin(np.arange(SHAPE[0], dtype="f4") / 58)[:, None, None] * 5)
    if layout.startswith("zarr"):
        data.to_zarr(scratch / "grid.zarr", consolidated=False)
        return
    for first in range(0, SHAPE[0], LAYOUTS[layout][0]):
        data.isel(time=slice(first, first + LAYOUTS[layout][0])).to_netcdf(
            scratch / f"{first:04}.nc"
        )


def _timed(job, scratch, *arguments):
    if (scratch / "grid.zarr").exists():
        data = xr.open_zarr(scratch / "grid.zarr", consolidated=False)
    else:
        data = xr.open_mfdataset(sorted(scratch.glob("*.nc")))
    began = time.perf_counter()
    job(data, scratch, *arguments)
    return time.perf_counter() - began, peak_megabytes()


def _mean(data, scratch):
    data.mean("time").compute()


def _fit(data, scratch):
    data.direct.fit("t", **ARGUMENTS)


def _auto(data, scratch):
    data.direct.auto("t", horizon=ARGUMENTS["horizon"], progress=False)


def _per_series(data, scratch):
    data.direct.forecast(data.direct.fit("t", **ARGUMENTS)).compute()


def _pooled(data, scratch):
    data.direct.forecast(data.direct.fit("t", pool=..., **ARGUMENTS)).compute()


def _stream(data, scratch, rows):
    data = data.isel(y=slice(rows))
    forecast = data.direct.forecast(data.direct.fit("t", compute=False, **ARGUMENTS))
    forecast.to_zarr(scratch / f"forecast{rows}.zarr", consolidated=False)

"""Forecast a real grid of sea temperatures: ``python -m xforecast.demo [FOLDER]``."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import pandas as pd
import xarray as xr

import xforecast as xf

HORIZON = 6
HELD_OUT = 12


def main(arguments: Sequence[str] | None = None) -> None:
    """Score a model on held-out months, then write its forecast as netCDF and as a map."""
    parser = argparse.ArgumentParser(
        prog="python -m xforecast.demo",
        description="Forecast a bundled grid of sea temperatures, six months ahead.",
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("xforecast-demo"),
        help="where to write; no file in it is ever replaced (default: %(default)s)",
    )
    folder = parser.parse_args(arguments).folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        paths = _run(folder)
    except OSError as error:
        parser.error(f"cannot write to {folder}: {error.strerror or error}. Name another folder.")
    print(f"\nWrote {paths[0]} and {paths[1]}")


def _run(folder: Path) -> tuple[Path, Path]:
    sea = xf.datasets.sea_temperature()
    model = _fit(sea.isel(time=slice(-HELD_OUT)))
    print(f"Monthly sea surface temperature around the equator ({sea.source})\n\n{model}\n")
    print(f"RMSE in degC over all sea cells, on the {HELD_OUT} months held out of training:")
    print(_errors(model.backtest(sea)).to_string(index=False, float_format="{:.2f}".format))

    forecast = cast(xr.DataArray, _fit(sea).forecast(sea))
    netcdf, png = _unused_paths(folder)
    forecast.to_dataset().assign_attrs(sea.attrs).to_netcdf(netcdf)
    _draw(forecast, png, credit=f"Data: {sea.source}. {sea.license}")
    return netcdf, png


def _fit(sea: xr.Dataset) -> xf.DirectForecaster:
    # Four years are too few to fit each cell separately. So each cell has its own climatology,
    # and one pooled model forecasts the anomalies.
    return sea.direct.fit(
        "sst", horizon=HORIZON, response_lags=3, transform=[xf.Anomaly()], pool=...
    )


def _errors(backtest: xf.Evaluation) -> pd.DataFrame:
    baselines = {"model": None, "seasonal naive": "seasonal_naive"}
    errors = {
        name: backtest.loss("mse", baseline=baseline).mean(["lat", "lon"]).to_series() ** 0.5
        for name, baseline in baselines.items()
    }
    return pd.DataFrame(errors).rename_axis("months ahead").reset_index()


def _unused_paths(folder: Path) -> tuple[Path, Path]:
    """Name the two files, with a number if either name is taken."""
    stems = (f"forecast-{n}" if n > 1 else "forecast" for n in itertools.count(1))
    pairs = ((folder / f"{stem}.nc", folder / f"{stem}.png") for stem in stems)
    return next(pair for pair in pairs if not any(p.exists() or p.is_symlink() for p in pair))


def _draw(forecast: xr.DataArray, path: Path, credit: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 8), layout="constrained")
    axes = xf.plot.map(forecast, axes=figure.subplots(HORIZON), cmap="RdYlBu_r")
    for ax, month in zip(axes, forecast.indexes["time"].strftime("%B %Y"), strict=True):
        ax.set_title(month, fontsize="medium")
        ax.label_outer()
    figure.suptitle("Forecast of sea surface temperature around the equator")
    figure.supxlabel(credit, fontsize="x-small")
    figure.savefig(path, dpi=120)


if __name__ == "__main__":
    main()

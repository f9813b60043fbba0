"""Scoring labelled forecasts against labelled observations."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import xarray as xr

from xforecast.blocks.run import map_series
from xforecast.checks import one_of
from xforecast.kernels.assembly import NAIVE_ERROR
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Request
from xforecast.kernels.scoring import COUNT, LEVEL, OBSERVED, UPPER, Metric, Scoring
from xforecast.kernels.tiles import Array, Tile

POINT_METRICS = ("mse", "rmse", "mae", "r2", "mape", "smape", "mase", "bias")
QUANTILE_METRICS = ("pinball", "coverage", "crps")
CRPS_LEVELS = (np.arange(20) + 0.5) / 20


def request_for(metric: Metric, request: Request) -> Request:
    """Ask for evenly spread quantiles if the metric is the CRPS and there are no samples."""
    if callable(metric) or str(metric).lower() != "crps" or request.samples:
        return request
    return replace(request, quantiles=CRPS_LEVELS)


def score(
    metric: Metric,
    observed: xr.DataArray,
    predicted: xr.DataArray,
    dim: Hashable,
    naive_error: xr.DataArray,
    spread: xr.DataArray | None = None,
) -> xr.DataArray:
    """Reduce ``dim``. The arrays are already in the same order along every shared dimension."""
    if callable(metric):
        name = getattr(metric, "__name__", "loss")
    else:
        name = one_of(str(metric).lower(), "metric", (*POINT_METRICS, *QUANTILE_METRICS))
    like = predicted
    if not callable(metric) and name in ("pinball", "coverage"):
        if spread is None or spread.sizes.get("quantile", 0) < 1 + (name == "coverage"):
            raise ValueError(
                f"{name!r} scores quantiles. Pass quantiles=[0.05, 0.95], for example."
            )
        like = spread
    parts = {VALUES: like.variable, OBSERVED: observed.variable}
    if name == "crps" and not callable(metric) and spread is not None:
        parts[VALUES] = spread.variable
    elif name == "mase":
        parts[NAIVE_ERROR] = naive_error.variable
    elif like is spread and name == "pinball":
        parts[LEVEL] = like["quantile"].variable
    elif like is spread:
        parts[VALUES], parts[UPPER] = (like.variable.isel(quantile=end) for end in (0, -1))
    values, count = _run(metric if callable(metric) else name, parts, dim)
    values = values.astype(like.dtype)
    coords = {k: v.variable for k, v in like.coords.items() if set(v.dims) <= set(values.dims)}
    coords[count_name(like)] = xr.Variable(count.dims, count.data, {"long_name": "values scored"})
    attrs = {"long_name": f"{name} of {like.attrs.get('long_name', like.name or 'the response')}"}
    if "units" in like.attrs and name in ("rmse", "mae", "bias", "pinball", "crps"):
        attrs["units"] = like.attrs["units"]
    if "grid_mapping" in like.attrs:
        attrs["grid_mapping"] = like.attrs["grid_mapping"]
    return xr.DataArray(values, coords, attrs={**attrs, "metric": name}).rename(like.name)


def count_name(like: xr.DataArray) -> str:
    """Name the coordinate that counts the values scored: ``n``, unless a series label has it."""
    own = "n" in like.coords and like["n"].attrs.get("long_name") == "values scored"
    return "n_" if "n" in (*like.dims, *like.coords, like.name) and not own else "n"


def _run(metric: Metric, parts: dict[str, xr.Variable], dim: Hashable) -> list[xr.Variable]:
    """Score in tiles, so that no temporary array is as large as the forecasts."""
    reduced = (dim, parts[VALUES].dims[-1]) if metric == "crps" else (dim,)
    sizes = {d: size for d, size in parts[VALUES].sizes.items() if d not in reduced}
    axes = sorted(sizes, key=lambda d: d in ("horizon", "quantile"))  # as forecasts lie in memory
    arrays: dict[Hashable, Array] = {}
    for key, part in parts.items():
        data = part.transpose(*axes, ..., missing_dims="ignore").data
        arrays[key] = data[tuple(slice(None) if axis in part.dims else None for axis in axes)]
    kernel = Scoring(metric, math.prod(parts[VALUES].sizes[d] for d in reduced))
    scores = map_series(kernel, Tile(arrays, tuple(sizes[axis] for axis in axes)))
    return [xr.Variable(axes, scores[key]).transpose(*sizes) for key in (VALUES, COUNT)]

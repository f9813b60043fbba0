"""Scoring labelled forecasts against labelled observations."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import xarray as xr

from xforecast.blocks.run import map_series
from xforecast.checks import one_of
from xforecast.kernels.assembly import NAIVE_ERROR
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.scoring import LEVEL, OBSERVED, UPPER, Metric, Scoring
from xforecast.kernels.tiles import Tile

POINT_METRICS = ("mse", "rmse", "mae", "r2", "mape", "smape", "mase", "bias")
QUANTILE_METRICS = ("pinball", "coverage")


def score(
    metric: Metric,
    observed: xr.DataArray,
    predicted: xr.DataArray,
    dim: Hashable,
    naive_error: xr.DataArray,
    quantiles: xr.DataArray | None = None,
) -> xr.DataArray:
    """Reduce ``dim``. The arrays are already in the same order along every shared dimension."""
    if callable(metric):
        name = getattr(metric, "__name__", "loss")
    else:
        name = one_of(str(metric).lower(), "metric", (*POINT_METRICS, *QUANTILE_METRICS))
    like = predicted
    if not callable(metric) and name in QUANTILE_METRICS:
        if quantiles is None or (name == "coverage" and quantiles.sizes["quantile"] < 2):
            raise ValueError(
                f"{name!r} scores quantiles. Pass quantiles=[0.05, 0.95], for example."
            )
        like = quantiles
    parts = {VALUES: like.variable, OBSERVED: observed.variable}
    if name == "mase":
        parts[NAIVE_ERROR] = naive_error.variable
    elif like is quantiles and name == "pinball":
        parts[LEVEL] = like["quantile"].variable
    elif like is quantiles:
        parts[VALUES], parts[UPPER] = (like.variable.isel(quantile=end) for end in (0, -1))
    values = _run(metric if callable(metric) else name, parts, dim).astype(like.dtype)
    coords = {k: v.variable for k, v in like.coords.items() if set(v.dims) <= set(values.dims)}
    attrs = {"long_name": f"{name} of {like.attrs.get('long_name', like.name or 'the response')}"}
    if "units" in like.attrs and name in ("rmse", "mae", "bias", "pinball"):
        attrs["units"] = like.attrs["units"]
    if "grid_mapping" in like.attrs:
        attrs["grid_mapping"] = like.attrs["grid_mapping"]
    return xr.DataArray(values, coords, attrs={**attrs, "metric": name}).rename(like.name)


def _run(metric: Metric, parts: dict[str, xr.Variable], dim: Hashable) -> xr.Variable:
    """Score in tiles, so that no temporary array is as large as the forecasts."""
    sizes = {d: size for d, size in parts[VALUES].sizes.items() if d != dim}
    axes = sorted(sizes, key=lambda d: d in ("horizon", "quantile"))  # as forecasts lie in memory
    arrays: dict[Hashable, Any] = {}
    for key, part in parts.items():
        data = part.transpose(*axes, ..., missing_dims="ignore").data
        arrays[key] = data[tuple(slice(None) if axis in part.dims else None for axis in axes)]
    kernel = Scoring(metric, parts[VALUES].sizes[dim])
    scores = map_series(kernel, Tile(arrays, tuple(sizes[axis] for axis in axes)))[VALUES]
    return xr.Variable(axes, scores).transpose(*sizes)

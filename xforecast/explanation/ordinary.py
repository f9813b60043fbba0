"""What is ordinary for a variable: a past with no surprises in it, or one usual value."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import DTypeLike

from xforecast.blocks.run import map_series
from xforecast.features.needs import Needs
from xforecast.features.panel import counted
from xforecast.features.seasons import Timeline
from xforecast.features.transforms import ValueTransform, series_mean
from xforecast.features.trends import Anomaly, Detrend
from xforecast.features.windows import trailing_mean
from xforecast.kernels.normals import quantiles
from xforecast.kernels.tiles import Array, Arrays, Outputs, Tile
from xforecast.labels.calendar_fields import read_timeline
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import labelled

# Three pasts that repeat the seasonal pattern exactly.
USUAL = "usual"  # around the mean, or for a model with a trend, around where the trend has got to
TRENDING = "trending"  # around the trend, if the model has one
LATEST = "latest"  # around the latest level, and as strong as it is at that level
_VALUES, _WEIGHTS = "values", "weights"
LEVEL_TIMES = 12  # the least that the latest level is averaged over
SWEEPS = 2


def ordinary_pasts(
    inputs: Inputs, needs: Needs, cycles: Sequence[Anomaly], has_trend: bool
) -> dict[str, xr.Variable]:
    """Make the three pasts of the response of ``inputs``, with no gaps."""
    source, ticks = inputs.source, np.arange(inputs.first, inputs.last + 1)
    pace, weights = needs.pace, needs.training_weights
    fields = {name for curve in (Detrend(), *cycles) for name in curve.fields}
    timeline = read_timeline(inputs.clock, ticks, fields, pace.season)
    window = pace.season * math.ceil(LEVEL_TIMES / pace.season)
    places = inputs.ticks - inputs.first
    kernel = Smoothing(tuple(cycles), has_trend, timeline, places, window, source.dtype)
    arrays: dict[Hashable, Array] = {_VALUES: source.array(source.response, (source.dim,))}
    if weights in source.data.variables and source.response == needs.response:
        arrays[_WEIGHTS] = source.array(str(weights), (source.dim,))
    made = map_series(kernel, Tile(arrays, source.shape))
    return {str(name): labelled(source, past, (source.dim,)) for name, past in made.items()}


@dataclass(frozen=True)
class Smoothing:
    """Fits each series with a line and a pattern for each cycle."""

    cycles: tuple[Anomaly, ...]
    has_trend: bool
    timeline: Timeline
    places: np.ndarray  # of the data's times on the timeline
    window: int
    dtype: DTypeLike

    @property
    def outputs(self) -> Outputs:
        """The three pasts."""
        return dict.fromkeys((USUAL, TRENDING, LATEST), ((len(self.places),), self.dtype))

    @property
    def tile_size(self) -> int:
        """How many series to fit at a time."""
        return max(2**18 // int(self.places.max() + 1), 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Fit a tile."""
        values, given = np.full((tile.size, self.places.max() + 1), np.nan), tile.flat(_VALUES)
        weighted = _WEIGHTS in tile.arrays
        values[:, self.places] = counted(given, tile.flat(_WEIGHTS)) if weighted else given
        line, season = self._line_and_season(values)
        mean = series_mean(values - season)
        level = line if self.has_trend else mean

        # Measure how the season grows with the level: it does for sales, not for temperatures.
        rise = np.nan_to_num(trailing_mean(values - season - mean, self.window))
        swing, rest = season * rise, values - season - mean - rise
        growth = series_mean(swing * rest) / (series_mean(swing**2 + 0 * rest) + 1e-300)
        strength = np.maximum(1 + growth * rise[:, -1:], 0)
        pasts = {
            USUAL: level[:, -1:] + season,
            TRENDING: level + season,
            LATEST: mean + rise[:, -1:] + strength * season,
        }
        # A model that takes logarithms could not read less than it has seen.
        least = np.fmin.reduce(values, axis=-1, keepdims=True)
        return {name: np.maximum(past, least)[:, self.places] for name, past in pasts.items()}

    def _line_and_season(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit each curve in turn to what the others leave, so that growth is not read as season."""
        curves: list[ValueTransform] = [Detrend(), *self.cycles]
        fits, rest = [np.zeros(values.shape)] * len(curves), values
        for number, curve in [*enumerate(curves)] * SWEEPS:
            rest = rest + fits[number]
            fits[number], _ = curve.shift_and_scale(curve.learn(rest, self.timeline), self.timeline)
            rest = rest - fits[number]
        return fits[0], sum(fits[1:], np.zeros(values.shape))


def usual_value(variable: xr.DataArray, series: Sequence[object], labels: bool) -> xr.DataArray:
    """Find each series' median, or its most common label: a flag that is seldom on is off."""
    times = [dim for dim in variable.dims if dim not in series]
    return xr.apply_ufunc(
        _most_common if labels else _median,
        variable.reset_coords(drop=True),
        input_core_dims=[times],
        kwargs={"n_axes": len(times)},
        dask="parallelized",
        output_dtypes=[variable.dtype if labels else float],
        dask_gufunc_kwargs={"allow_rechunk": True},
    )


def _median(values: np.ndarray, n_axes: int) -> np.ndarray:
    return quantiles(_joined(values, n_axes).astype(float), np.array([0.5]))[..., 0]


def _most_common(values: np.ndarray, n_axes: int) -> np.ndarray:
    rows = _joined(values, n_axes)
    codes, labels = pd.factorize(rows.ravel(), sort=True)
    codes, width = codes.reshape(-1, rows.shape[-1]), max(len(labels), 1)
    cells = (np.arange(len(codes))[:, None] * width + codes)[codes >= 0]  # gaps are -1
    counts = np.bincount(cells, minlength=len(codes) * width).reshape(-1, width)
    place = (codes == counts.argmax(axis=-1, keepdims=True)).argmax(axis=-1)
    return np.take_along_axis(rows, place.reshape(*rows.shape[:-1], 1), axis=-1)[..., 0]


def _joined(values: np.ndarray, n_axes: int) -> np.ndarray:
    return values.reshape(*values.shape[: values.ndim - n_axes], -1)

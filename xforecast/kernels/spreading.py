"""The distribution around a point forecast: its scale, its shape, and values drawn from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xforecast.kernels.requests import HIGH, LOW, Request
from xforecast.kernels.tiles import Tile

#: A shape is a table of scaled errors. Its columns are the quantiles at these normal scores.
SCORES = np.linspace(-4, 4, 81)
#: Its rows are for forecasts this many scales above their lower bound. The last is for any more.
HEIGHTS = np.array([0, 0.3, 0.5, 0.7, 0.9, 1.1, 1.4, 2, 3, 5, 8])
# Saved models rely on both of those.
BATCH_DRAWS = 2**18


@dataclass(frozen=True, eq=False)
class Distribution:
    """Each forecast's outcome is ``point + scale * error``, with an error from the shape.

    The arrays are (series, origin, step), or broadcast to that.
    """

    point: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray  # whether a series' values are whole numbers
    shape: np.ndarray  # (height, score)

    def batches(self, n_draws: int) -> Iterator[tuple[tuple[slice, slice], Distribution]]:
        """Cut it along series and origins, so that each part's draws take little memory."""
        n_series, n_origins, n_steps = self.point.shape
        most = max(BATCH_DRAWS // (n_steps * n_draws), 1)
        across = min(n_series, most)
        along = most // across
        for first in range(0, n_series, across):
            for start in range(0, n_origins, along):
                at = slice(first, first + across), slice(start, start + along)
                limits = self.low[at[0]], self.high[at[0]], self.counts[at[0]]
                yield at, Distribution(self.point[at], self.scale[at], *limits, self.shape)

    def at(self, scores: np.ndarray) -> np.ndarray:
        """Return the outcomes at normal scores, which have one more axis than the forecasts.

        Scores that all series and origins share are (step, draw).
        """
        place = np.interp(heights(self.point, self.scale, self.low), HEIGHTS, range(len(HEIGHTS)))
        row, upward = _between(place, len(HEIGHTS))
        column, onward = _between((scores - SCORES[0]) / (SCORES[1] - SCORES[0]), len(SCORES))
        table, slopes = self.shape, np.diff(self.shape)
        if scores.ndim == 2 and row[..., 0].size > len(table):  # read every row once, and share it
            rows, step = table[:, column] + onward * slopes[:, column], np.arange(len(scores))
            lower, upper = rows[row, step], rows[row + 1, step]
        else:
            rows = row[..., None]
            lower, upper = (table[r, column] + onward * slopes[r, column] for r in (rows, rows + 1))
        values = lower + upward[..., None] * (upper - lower)
        scale, low = self.scale[..., None], self.low[..., None]
        values *= scale
        values += self.point[..., None]
        if self.counts.any():
            # A forecast that is all but certain, and is not near zero, is left as it is.
            whole = self.counts & ((self.scale > 0.25) | (place < len(HEIGHTS) - 1))
            np.rint(values, out=values, where=whole[..., None])
        np.copyto(values, low, where=values < low + 1e-9 * scale)  # exactly, despite rounding
        return np.minimum(values, self.high[..., None], out=values)


def heights(point: np.ndarray, scale: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Count the scales from each forecast down to its bound, as far as the shape tells apart."""
    found = (point - low) / np.where(scale > 0, scale, np.nan)
    return np.maximum(np.fmin(found, HEIGHTS[-1]), 0)


def limits_of(tile: Tile, log_offset: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' (series, 1, 1) bounds. A model of logarithms has a floor of its own."""
    low, high = (
        np.broadcast_to(tile.flat(key) if key in tile.arrays else none, tile.size)[:, None, None]
        for key, none in ((LOW, -np.inf), (HIGH, np.inf))
    )
    return (low if log_offset is None else np.maximum(low, 0.0 - log_offset)), high


def as_requested(values: np.ndarray, request: Request) -> np.ndarray:
    """Turn (series, origin, step, draw) outcomes into totals and their quantiles, if asked to."""
    if request.cumulative:
        np.cumsum(values, axis=2, out=values)
        if request.quantiles is not None:
            return quantiles_of(values, request.quantiles)
    return values


def quantiles_of(draws: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Take quantiles along the last axis of evenly spread draws, which are sorted in place."""
    draws.sort()
    count = draws.shape[-1]
    place, onward = _between(np.clip(levels * count - 0.5, 0, count - 1), count)
    return draws[..., place] + onward * (draws[..., place + 1] - draws[..., place])


def _between(place: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Split positions into an index and the distance past it. The end intervals reach outward."""
    index = np.clip(place, 0, count - 2).astype(np.intp)
    return index, place - index

"""A newcomer's forecast: what is usual for series like it, corrected by its own few values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Scaling(NamedTuple):
    """How raw columns are standardised. Each array has a value for each column."""

    low: np.ndarray
    high: np.ndarray
    logged: np.ndarray
    centre: np.ndarray
    deviation: np.ndarray

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Hold (..., column) values in range, and standardise them."""
        values = np.clip(raw, self.low, self.high)
        np.log(values, out=values, where=self.logged > 0)
        return (values - self.centre) / self.deviation


class Own(NamedTuple):
    """Sums over a series' last values, which count for less as they age: (series, 1, origin)."""

    weight: np.ndarray
    total: np.ndarray
    swing: np.ndarray  # of the plans' and the season's effects at those times
    unplanned: np.ndarray  # the weight of the times whose plans are missing

    @classmethod
    def of(
        cls, values: np.ndarray, swing: np.ndarray, origins: np.ndarray, weights: np.ndarray
    ) -> Own:
        """Sum (series, time) arrays with (..., series or 1, lag) weights, the latest first."""
        present, length = ~np.isnan(values), weights.shape[-1]
        terms = np.nan_to_num([present, values, swing * present, present & np.isnan(swing)])
        windows = sliding_window_view(terms, length, axis=-1)[:, :, origins - length + 1]
        return cls(*((term @ weights[..., ::-1, None]).mT for term in windows))

    def forecast(
        self, usual: np.ndarray, swing: np.ndarray, doubt: np.ndarray | float, ratios: bool
    ) -> np.ndarray:
        """Average its own level and the usual one, which counts as ``doubt`` values.

        ``usual`` and ``swing`` are those of the (series, step, origin) targets. With ``ratios``,
        effects multiply; otherwise they add.
        """
        weight = np.where(self.weight > 0, self.weight, np.nan)
        past = (self.swing + self.unplanned * swing) / weight
        own = self.total / weight * swing / past if ratios else self.total / weight + swing - past
        return np.where(self.weight > 0, own + (usual - own) * doubt / (weight + doubt), usual)


def unlinked(values: np.ndarray, ratios: bool) -> np.ndarray:
    """Turn a sum of effects into a factor, if effects multiply."""
    return np.exp(values) if ratios else values


def error_unit(point: np.ndarray, ratios: bool, counts: bool, least: float) -> np.ndarray:
    """Return what errors are in proportion to. Small counts vary more than their size suggests."""
    size = np.maximum(point, least)
    return np.sqrt(size**2 + counts * size) if ratios else np.ones_like(point)

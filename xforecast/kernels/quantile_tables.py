"""The distribution that a few quantiles describe: its other quantiles, and its mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

_SCORES = np.linspace(-4.5, 4.5, 91)  # the mean is summed over these
_DENSITY = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


@dataclass(frozen=True, eq=False)
class QuantileTable:
    """Quantiles joined by straight lines against their normal scores, and held within bounds.

    The outer lines carry on, so each tail is a normal one.
    """

    values: np.ndarray  # (series, step, origin, level)
    levels: tuple[float, ...]
    low: np.ndarray  # (series, 1, 1)
    high: np.ndarray

    def at(self, scores: np.ndarray) -> np.ndarray:
        """Return the outcomes at normal scores, whose last axis takes the place of the levels."""
        known = ndtri(self.levels)
        below = np.clip(np.searchsorted(known, scores) - 1, 0, len(known) - 2)
        onward = (scores - known[below]) / np.diff(known)[below]
        below = below.reshape((1,) * (4 - below.ndim) + below.shape)
        lower, upper = (np.take_along_axis(self.values, below + k, axis=-1) for k in (0, 1))
        return np.clip(lower + onward * (upper - lower), self.low[..., None], self.high[..., None])

    def mean(self) -> np.ndarray:
        """Return the (series, step, origin) means. Outcomes past a bound count as lying on it."""
        median = self.at(np.zeros(1))[..., 0]
        total = np.zeros_like(median)
        for score, weight in zip(_SCORES, _DENSITY, strict=True):
            total += weight * (self.at(np.array([score]))[..., 0] - median)
        return median + total

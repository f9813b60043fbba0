"""The distribution that a few quantiles describe: its other quantiles, and its mean."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

FURTHEST_SCORE = 8.0  # the mean leaves out what lies beyond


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
        known, median = ndtri(self.levels), self.at(np.zeros(1))[..., 0]
        edges = [-FURTHEST_SCORE, *known[1:-1], FURTHEST_SCORE]
        total = np.zeros_like(median)  # measured from the median, so that a constant stays exact
        for line, (first, last) in enumerate(pairwise(edges)):
            lower, upper = self.values[..., line], self.values[..., line + 1]
            slope = (upper - lower) / (known[line + 1] - known[line])
            at_zero = lower - slope * known[line] - median
            # Between its edges, a line is flat at a bound, then rises, then is flat at a bound.
            bottom, top = (
                np.clip(at_zero + slope * edge, self.low - median, self.high - median)
                for edge in (first, last)
            )
            start, stop = (
                np.clip((end - at_zero) / np.where(slope > 0, slope, np.inf), first, last)
                for end in (bottom, top)
            )
            before, until = ndtr(start), ndtr(stop)
            total += bottom * (before - ndtr(first)) + top * (ndtr(last) - until)
            total += at_zero * (until - before) + slope * (_density(start) - _density(stop))
        return median + total


def _density(scores: np.ndarray) -> np.ndarray:
    return np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)

"""Learning the shape of scaled errors: their tails, their skew and their mass at a bound."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, stdtrit

from xforecast.kernels.spreading import HEIGHTS, SCORES

LEVELS = ndtr(SCORES)
MIDDLE = len(SCORES) // 2
TAIL_ERRORS = 2.0  # a quantile is half trusted once this many independent errors lie beyond it
SKEW_ERRORS = 30.0  # and a median that is off the point forecast, with this many in all


def fit_shape(errors: np.ndarray, heights: np.ndarray, n_independent: float) -> np.ndarray:
    """Return (height, score) quantiles of flat errors whose mean absolute value is about 1.

    Errors at each height above the lower bound lean on all errors, and those on a Student t.
    """
    freedom = min(3 + n_independent / 8, 7)
    pooled = _leaning(errors, stdtrit(freedom, LEVELS) / 0.9, n_independent)
    nearest = np.searchsorted((HEIGHTS[1:] + HEIGHTS[:-1]) / 2, heights)
    rows = []
    for number, height in enumerate(HEIGHTS):
        own, above = errors[nearest == number], heights[nearest == number]
        count = n_independent * len(own) / max(len(errors), 1)
        if height == HEIGHTS[-1]:
            rows.append(_leaning(own, pooled, count))
            continue
        # An outcome at the bound must stay there when its forecast is moved to this row's height.
        reached = np.clip(-own / np.maximum(above, 1e-12), 0, 1)
        moved = np.maximum(own + (above - height) * reached**2, -height)
        moved[own <= 1e-9 - above] = -height
        rows.append(_leaning(moved, _squeezed(pooled, height), count, -height))
    return np.array(rows)


def _leaning(
    errors: np.ndarray, prior: np.ndarray, count: float, floor: float = -np.inf
) -> np.ndarray:
    """Blend the quantiles of errors, of which ``count`` are independent, with prior ones."""
    if not len(errors):
        return prior
    seen = np.quantile(errors, LEVELS)
    at_floor = (seen <= floor) & (count >= 1)
    median = seen[MIDDLE]
    seen += (_skew(median, errors.mean(), count) - median) * np.exp(-(SCORES**2) / 2)
    beyond = count * np.minimum(LEVELS, 1 - LEVELS)
    blend = prior + (seen - prior) * beyond / (beyond + TAIL_ERRORS)
    # The tails reach past the errors that were seen, however few those are.
    outward, rare = np.sign(SCORES), np.minimum(LEVELS, 1 - LEVELS) < 1 / (len(errors) + 1)
    passed = outward * np.maximum(outward * blend, outward * seen * (1 + np.abs(SCORES) / 20))
    blend = np.where(rare & (outward * seen < -floor) | rare & (outward > 0), passed, blend)
    return np.sort(np.where(at_floor, floor, np.maximum(blend, floor)))


def _skew(median: float, mean: float, count: float) -> float:
    """Return the part of the median that skew explains. A bias of the past may not last."""
    agreed = np.median([0, median, median - mean])
    return float(agreed * count / (count + SKEW_ERRORS))


def _squeezed(quantiles: np.ndarray, height: float) -> np.ndarray:
    """Bend the lower tail so that it nears a bound ``height`` below, and never crosses it."""
    return np.where(quantiles < 0, height * np.tanh(quantiles / max(height, 1e-12)), quantiles)

"""Learning the shape of scaled errors: their tails, their skew and their mass at a bound."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit
from scipy.stats import rankdata

from xforecast.kernels.spreading import HEIGHTS, SCORES

LEVELS = ndtr(SCORES)
MIDDLE = len(SCORES) // 2
TAIL_ERRORS = 2.0  # a quantile is half trusted once this many independent errors lie beyond it
POOLED_ERRORS = 100.0  # the most that all errors count as, so that rows lend no freak tails
MOST_SCALES = 20.0  # the cap on an error that is huge only because its scale was tiny
SLIGHT_SKEW = 0.15  # in scales: a median this near the point forecast is left at it


def fit_shape(
    errors: np.ndarray, heights: np.ndarray, weights: np.ndarray, n_independent: float
) -> np.ndarray:
    """Return (height, score) quantiles of flat errors whose mean absolute value is about 1.

    Errors at each height above the lower bound lean on all errors, and those on a Student t.
    Weighing errors by their scales keeps a surprise after a quiet spell, which is huge in its own
    scale, from fattening every forecast's tails.
    """
    most = np.maximum(np.abs(errors) * np.minimum(weights, 1), MOST_SCALES)
    errors = np.clip(errors, -most, most)
    student = stdtrit(min(3 + n_independent / 8, 7), LEVELS) / 0.9
    pooled = _leaning(errors, weights, student, min(n_independent, POOLED_ERRORS))
    nearest = _nearest_row(heights)
    rows = []
    for number, height in enumerate(HEIGHTS):
        own, above, weight = (array[nearest == number] for array in (errors, heights, weights))
        count = n_independent * len(own) / max(len(errors), 1)
        if height == HEIGHTS[-1]:
            rows.append(_reaching_past(own, _leaning(own, weight, pooled, count)))
            continue
        # An outcome at the bound must stay there when its forecast is moved to this row's height.
        reached = np.clip(-own / np.maximum(above, 1e-12), 0, 1)
        moved = np.maximum(own + (above - height) * reached**2, -height)
        moved[own <= 1e-9 - above] = -height
        # Forecasts that stayed far too high tell of one event, such as a closure, however many.
        excess = max(-moved.sum() / max(len(moved), 1), 1e-9)
        count = min(count, 2 / excess**2)
        row = _leaning(moved, weight, _squeezed(pooled, height), count, -height)
        rows.append(np.where(SCORES > 0, _reaching_past(moved, row), row))
    return np.array(rows)


def normal_scores(errors: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Replace flat errors by the normal scores of their ranks among those of a like height.

    Outcomes at the bound tie, so that a long run of zeros does not pass for dependence.
    """
    scores, nearest = np.empty(len(errors)), _nearest_row(heights)
    tied = np.where((errors <= 1e-9 - heights) & (heights < HEIGHTS[-1]), -np.inf, errors.round(9))
    for number in np.unique(nearest):
        ranks = rankdata(tied[nearest == number])
        scores[nearest == number] = ndtri(ranks / (len(ranks) + 1))
    return scores


def _nearest_row(heights: np.ndarray) -> np.ndarray:
    return np.searchsorted((HEIGHTS[1:] + HEIGHTS[:-1]) / 2, heights)


def _leaning(
    errors: np.ndarray, weights: np.ndarray, prior: np.ndarray, count: float, floor: float = -np.inf
) -> np.ndarray:
    """Blend the quantiles of errors, of which ``count`` are independent, with prior ones."""
    if not len(errors):
        return prior
    order = np.argsort(errors, kind="stable")
    below = np.cumsum(weights[order]) - weights[order] / 2
    seen = np.interp(LEVELS * weights.sum(), below, errors[order])
    at_floor = (seen <= floor) & (count >= 1)
    median, mean = seen[MIDDLE], np.average(errors, weights=weights)
    seen = _with_median(seen, _skew(median, mean, count))
    beyond = count * np.minimum(LEVELS, 1 - LEVELS)
    blend = prior + (seen - prior) * beyond / (beyond + TAIL_ERRORS)
    return np.sort(np.where(at_floor, floor, np.maximum(blend, floor)))


def _with_median(quantiles: np.ndarray, median: float) -> np.ndarray:
    """Move the middle and leave the tails, unless one would lose half its reach, or be passed."""
    moved = quantiles + (median - quantiles[MIDDLE]) * np.exp(-(SCORES**2) / 2)
    nearest = median + (quantiles - quantiles[MIDDLE]) / 2
    return np.where(SCORES > 0, np.maximum(moved, nearest), np.minimum(moved, nearest))


def _reaching_past(errors: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Make the quantiles that are rarer than any error seen reach past them all."""
    rare, reach = 0.5 / (len(errors) + 1), 1 + np.abs(SCORES) / 20
    lowest, highest = reach * errors.min(initial=0), reach * errors.max(initial=0)
    quantiles = np.where(rare > LEVELS, np.minimum(quantiles, lowest), quantiles)
    return np.where(1 - rare < LEVELS, np.maximum(quantiles, highest), quantiles)


def _skew(median: float, mean: float, count: float) -> float:
    """Return the part of the median that clear skew explains. A bias of the past may not last."""
    agreed = float(np.median([0, median, median - mean]))
    doubt = SLIGHT_SKEW**2 + 2 / max(count, 1e-9)
    return agreed - doubt / agreed if agreed**2 > doubt else 0.0


def _squeezed(quantiles: np.ndarray, height: float) -> np.ndarray:
    """Bend the lower tail so that it nears a bound ``height`` below, and never crosses it."""
    return np.where(quantiles < 0, height * np.tanh(quantiles / max(height, 1e-12)), quantiles)

"""Exact lasso paths for a batch of problems, from their cross-products.

Between the penalties at which a term enters or leaves, the solution is linear in the penalty.
At each such knot, the sweep operator adds that term to the regression or removes it. Only one
column of the swept Gram matrix is needed at a time, so each sweep is stored as a rank-one update,
and the column is computed from those.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

COLLINEAR = 1e-10  # the share of a column's variance that the active ones must leave unexplained
NEGLIGIBLE = 1e-12  # a correlation this small is rounding error
MOST_KNOTS_PER_TERM = 20


class Segments(NamedTuple):
    """One linear piece of each unfinished path. The next iteration overwrites the arrays."""

    problem: np.ndarray
    largest: np.ndarray  # the penalty at which the first penalised term enters
    end: np.ndarray  # the penalty at which this piece ends; infinite before the path starts
    active: np.ndarray  # (problem, term)
    # (problem, 2, term): a value at no penalty, and its slope. For an active term the value is
    # its coefficient, and for the others their covariance with the residual.
    line: np.ndarray
    error: np.ndarray  # (problem, 2): the mean squared error at no penalty, and its curvature

    def coefficients(self, rows: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Return the coefficients of some of the problems, each at its own penalty."""
        return (self.line[rows, 0] + penalty[:, None] * self.line[rows, 1]) * self.active[rows]


def follow_paths(
    gram: np.ndarray, source: np.ndarray, cross: np.ndarray, factors: np.ndarray, least: float
) -> Iterator[Segments]:
    """Minimise half the mean squared error plus ``penalty * sum(factors * abs(b))``.

    ``gram[source]`` and ``cross`` hold each problem's correlations among its terms and with its
    response. Paths run from the largest penalty that matters down to ``least`` times that.
    """
    n_problems, n_terms = cross.shape
    problem, largest = np.arange(n_problems), np.full(n_problems, np.nan)
    end, unexplained = np.full(n_problems, np.inf), np.ones(n_problems)
    line = np.stack([cross, np.zeros_like(cross)], axis=1)
    active, collinear = np.zeros((2, n_problems, n_terms), bool)
    gradient = np.zeros_like(cross)  # of the L1 term: each active term's factor, with its sign
    updates, scales = np.empty((n_problems, 0, n_terms)), np.empty((n_problems, 0))

    for knot in range(MOST_KNOTS_PER_TERM * (n_terms + 1)):
        penalties = _next_knots(line, factors, gradient, active, collinear)
        term = penalties.argmax(axis=1)
        end = np.minimum(end, penalties.max(axis=1))
        largest = np.where(np.isnan(largest) & np.isfinite(end), end, largest)
        error = np.stack([unexplained, -np.vecdot(gradient, line[:, 1])], axis=1)
        yield Segments(problem, largest, end, active, line, error)

        going = ~(end <= least * largest)
        if not going.any():
            return
        # Removing finished paths copies the updates, so wait until a quarter have finished.
        if going.mean() <= 0.75:
            problem, largest, end, unexplained, line, active, collinear, gradient = (
                a[going]
                for a in (problem, largest, end, unexplained, line, active, collinear, gradient)
            )
            source, factors, term, updates, scales, going = (
                a[going] for a in (source, factors, term, updates, scales, going)
            )
        if knot == scales.shape[1]:
            more = max(knot // 2, 16)
            updates = np.pad(updates, [(0, 0), (0, more), (0, 0)])
            scales = np.pad(scales, [(0, 0), (0, more)])

        rows = np.arange(len(problem))
        leaving = active[rows, term]
        shares = updates[rows, :knot, term] * scales[:, :knot]
        column = gram[source, term] - (shares[:, None] @ updates[:, :knot])[:, 0]
        # The rank-one form of a sweep leaves the swept term's diagonal entry too large by 2.
        pivot = column[rows, term] - 2 * leaving
        entering, leaving = going & ~leaving & (pivot > COLLINEAR), going & leaving
        moving = entering | leaving
        collinear[rows, term] = going & ~moving
        collinear[leaving] = False
        column[rows, term] = np.where(leaving, pivot + 1, pivot - 1)
        updates[:, knot], scales[:, knot] = column, moving / np.where(moving, pivot, 1)

        new_gradient = np.copysign(np.where(entering, factors[rows, term], 0), line[rows, 0, term])
        line[rows, 1, term] -= new_gradient
        unexplained = unexplained - line[rows, 0, term] ** 2 * scales[:, knot]
        line -= (line[rows, :, term] * scales[:, knot, None])[..., None] * column[:, None]
        line[rows, 1, term] += gradient[rows, term] * leaving
        gradient[rows, term] = np.where(moving, new_gradient, gradient[rows, term])
        active[rows, term] ^= moving
    raise ArithmeticError(
        "The lasso path goes round in circles, because some predictors are all but identical. "
        "Drop the duplicates, or use learner='linear'."
    )


def _next_knots(
    line: np.ndarray,
    factors: np.ndarray,
    gradient: np.ndarray,
    active: np.ndarray,
    collinear: np.ndarray,
) -> np.ndarray:
    """Return the penalty at which each term would next enter or leave, or 0 for never."""
    value, size = line[:, 0], np.abs(line[:, 0])
    closing = np.where(active, 0, factors) - np.sign(value) * line[:, 1]
    reaches = np.where(active, value * gradient < 0, ~collinear & (size > NEGLIGIBLE)) & (
        closing > 0
    )
    penalties = np.divide(size, closing, out=np.zeros_like(size), where=reaches)
    penalties[(factors == 0) & ~active & ~collinear] = np.inf
    return penalties

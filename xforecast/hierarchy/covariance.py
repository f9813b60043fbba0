"""The covariance of forecast errors, held so that its size grows only as the series do."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

LEAST_ERRORS = 3  # with fewer, a series' variance is not measured
LEAST_SHRINKAGE = 1e-6  # keeps the matrix invertible
LEAST_SHARE = 1e-8  # of a series' usual variance, for a learner that repeats its training data


class Covariance(NamedTuple):
    """The matrix ``diag(own) + shared @ shared.T``, which is never built."""

    own: np.ndarray  # (series,)
    shared: np.ndarray  # (series, factor)

    @classmethod
    def diagonal(cls, variances: np.ndarray) -> Covariance:
        """Take the errors to be unrelated."""
        return cls(variances.astype(float), np.empty((len(variances), 0)))

    @classmethod
    def shrunk(cls, errors: np.ndarray, usual: np.ndarray) -> Covariance:
        """Shrink the correlations of (series, time) errors towards 0, as Schäfer and Strimmer do.

        A missing error adds nothing to a correlation. ``usual`` is each series' variance if it
        has too few errors.
        """
        present = ~np.isnan(errors)
        measured = present.sum(axis=-1) >= LEAST_ERRORS
        present &= measured[:, None]
        counts = np.maximum(present.sum(axis=-1, keepdims=True), 2)
        means = np.where(present, errors, 0).sum(axis=-1, keepdims=True) / counts
        shared = np.where(present, errors - means, 0)[:, present.any(axis=0)] / np.sqrt(counts - 1)
        variances = (shared**2).sum(axis=-1)
        moving = variances > LEAST_SHARE * usual
        shared[~moving] = 0
        shrinkage = _shrinkage(shared[moving] / np.sqrt(variances[moving, None]))
        own = np.where(moving, shrinkage * variances, np.where(measured, LEAST_SHARE, 1) * usual)
        return cls(own, np.sqrt(1 - shrinkage) * shared)


def _shrinkage(unit: np.ndarray) -> float:
    """Divide the sampling variance of all correlations by their sum of squares.

    Rows have length 1. Each sum over pairs of series is rewritten as one over times.
    """
    n_series, n_times = unit.shape
    squares = unit**2
    correlations = ((unit.T @ unit) ** 2).sum() - n_series
    if correlations < 1e-9:
        return 1.0
    products = (squares.sum(axis=0) ** 2).sum() - (squares**2).sum()
    variances = (n_times * products - correlations) / (n_times - 1)
    return float(np.clip(variances / correlations, LEAST_SHRINKAGE, 1))

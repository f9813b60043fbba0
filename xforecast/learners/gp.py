"""The Gaussian process behind the ``"gp"`` preset."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.utils.validation import check_is_fitted, validate_data

from xforecast.learners.sample import Sample

#: Length scales, as multiples of the typical distance between standardised rows.
LENGTHS = np.array([0.25, 0.5, 1, 2])
#: Ratios of the noise's variance to the signal's.
NOISES = np.logspace(-4, 3, 22)
#: The grid search takes time cubic in the number of rows, so it uses only the latest ones.
SEARCH_ROWS = 500


class GaussianProcess(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """An exact Gaussian process for standardised columns, with the likeliest kernel on a grid.

    Unlike an optimiser, a grid cannot fail to converge on one of thousands of series.
    A row's noise variance is inversely proportional to its weight.

    Attributes
    ----------
    process_ : sklearn.gaussian_process.GaussianProcessRegressor
        The fitted process.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the kernel by marginal likelihood, and fit one table."""
        table, target, weights = Sample.of(self, X, y, sample_weight)
        weights = np.ones(len(table)) if weights is None else weights
        kernels = [RBF(length, "fixed") for length in LENGTHS * np.sqrt(table.shape[1])]
        latest = slice(-SEARCH_ROWS, None)
        deviances = np.array(
            [
                _deviances(kernel(table[latest]), target[latest], weights[latest])
                for kernel in kernels
            ]
        )
        kernel, noise = np.unravel_index(deviances.argmin(), deviances.shape)
        self.process_ = GaussianProcessRegressor(
            kernels[kernel], alpha=NOISES[noise] / weights, optimizer=None, random_state=0
        ).fit(table, target)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the posterior mean."""
        check_is_fitted(self)
        table = validate_data(self, X, reset=False)
        # Every row is compared with every training row, so a long table is taken in parts.
        starts = range(0, len(table), 2000)
        return np.concatenate([self.process_.predict(table[at : at + 2000]) for at in starts])


def _deviances(covariance: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return -2 log likelihood, up to a constant, for each noise ratio at its best amplitude."""
    root = np.sqrt(weights)[:, None]
    values, vectors = np.linalg.eigh(root * covariance * root.T)
    power = np.square(vectors.T @ (root * target.reshape(len(root), -1))).mean(axis=1)
    variances = np.maximum(values, 0) + NOISES[:, None]
    amplitude = np.maximum((power / variances).mean(axis=1), 1e-300)
    return len(root) * np.log(amplitude) + np.log(variances).sum(axis=1)

"""Ridge regression on standardised columns, as a scikit-learn estimator."""

from __future__ import annotations

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from xforecast.learners.linear.moments import Moments
from xforecast.learners.linear.solve import Solution, choose_alpha, solve_ridge


class LinearRegressor(RegressorMixin, BaseEstimator):
    """An estimator that predicts from ``coef_`` and ``intercept_`` in raw units."""

    coef_: np.ndarray
    intercept_: np.ndarray

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict from a table with the columns it was fitted on."""
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=np.float64)
        return table @ self.coef_.T + self.intercept_

    def _moments(self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> Moments:
        """Check a training table and measure it, as a batch of one."""
        table, target = validate_data(self, X, y, dtype=np.float64, multi_output=True)
        weights = np.ones(len(table)) if weights is None else np.asarray(weights, float)
        return Moments.of_rows(np.column_stack([table, target])[None], weights[None])


class StandardizedRidge(MultiOutputMixin, LinearRegressor):
    """Ridge regression on standardised columns, with a penalty that it can choose itself.

    Parameters
    ----------
    alpha : float, optional
        The penalty, as in ``make_pipeline(StandardScaler(), Ridge(alpha))``. By default it is
        chosen by generalised cross-validation.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        In the raw units of the table.
    alpha_ : float
        The penalty used.

    Examples
    --------
    >>> import xforecast as xf
    >>> line = xf.StandardizedRidge().fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> line.coef_.round(6), round(float(line.intercept_), 6)
    (array([2.]), 1.0)
    """

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one table."""
        if self.alpha is not None and not is_penalty(self.alpha):
            raise ValueError(f"alpha must be None or a number of at least 0, not {self.alpha!r}.")
        moments = self._moments(X, y, sample_weight)
        solution = self.solve(moments, moments.mean.shape[-1] - self.n_features_in_)
        targets = (0, 0) if np.ndim(y) == 1 else 0
        self.coef_, self.intercept_ = solution.coef[targets], solution.intercept[targets]
        self.alpha_ = float(solution.alpha[0])
        return self

    def solve(self, moments: Moments, n_targets: int, share_eigenvectors: bool = False) -> Solution:
        """Fit a batch of tables from their moments."""
        alpha = (
            choose_alpha(moments, n_targets, share_eigenvectors)
            if self.alpha is None
            else self.alpha
        )
        return solve_ridge(moments, n_targets, alpha, standardize=True)


def is_penalty(alpha: object) -> bool:
    """Tell whether ``alpha`` is one finite number of at least 0."""
    return isinstance(alpha, Real) and 0 <= float(alpha) < np.inf

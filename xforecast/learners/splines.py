"""The spline basis behind the ``"gam"`` preset."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data


class CubicSplines(TransformerMixin, BaseEstimator):
    """Cubic B-splines of each column on even knots, constant beyond the training range.

    The values are those of scikit-learn's ``SplineTransformer``, which holds SciPy's private
    functions once fitted. This holds two arrays, so a saved model loads with any SciPy.
    """

    def __init__(self, n_knots: int = 6) -> None:
        self.n_knots = n_knots

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Measure each column's range."""
        table = validate_data(self, X, dtype=np.float64)
        self.low_, width = table.min(axis=0), np.ptp(table, axis=0)
        self.width_ = np.where(width > 0, width, np.inf)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return ``n_knots + 2`` columns for each column."""
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=np.float64)
        place = np.clip((table - self.low_) / self.width_, 0, 1) * (self.n_knots - 1)
        basis = np.empty((*table.shape, self.n_knots + 2))
        for number in range(self.n_knots + 2):
            distance = np.abs(place - (number - 1))
            outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
            basis[..., number] = (outer * outer * outer - 4 * inner * inner * inner) / 6
        return basis.reshape(len(table), -1)

"""Giving a regressor columns and a response of unit size, whatever the data's own units."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from xforecast.learners import traits
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.sample import Sample

#: Fewer rows than this cannot show what a straight line misses.
FEWEST_ROWS = 12


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and deviation, skipping NaN. A constant column's scale is inf."""
    present = ~np.isnan(values)
    count = np.maximum(present.sum(axis=0), 1)
    centre = values.sum(axis=0, where=present) / count
    scale = np.sqrt(np.square(values - centre).sum(axis=0, where=present) / count)
    return centre, np.where(scale > 1e-12 * np.abs(centre), scale, np.inf)


def residual_scale(rows: Sample, line: np.ndarray) -> float:
    """Return the residuals' size, or 0 if they are too few or too small to learn from."""
    scale = rows.error(line) ** 0.5
    rounding = 1e-7 * rows.y.std() + 1e-13 * np.abs(rows.y).max()
    return scale if scale > rounding and len(line) >= FEWEST_ROWS else 0.0


class ScaledRegressor(RegressorMixin, BaseEstimator):
    """Fits a regressor to standardised columns and a standardised response.

    Parameters
    ----------
    regressor : scikit-learn regressor
        It is copied.
    linear_first : bool, default False
        Whether the regressor learns only what an `AnchoredRidge` leaves. Forecasts then
        follow a trend beyond the range of the training data.

    Attributes
    ----------
    linear_ : AnchoredRidge or None
        The linear fit, in raw units.
    regressor_ : scikit-learn regressor or None
        The fitted copy. None if the linear fit left nothing to learn.

    Examples
    --------
    >>> from sklearn.svm import SVR
    >>> line = ScaledRegressor(SVR(), linear_first=True).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> line.predict([[100]]).round(3)
    array([201.])
    """

    def __init__(self, regressor: BaseEstimator, linear_first: bool = False) -> None:
        self.regressor = regressor
        self.linear_first = linear_first

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self.linear_first and traits.accepts_missing(self.regressor)
        tags.target_tags.multi_output = traits.predicts_many_targets(self.regressor)
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one table."""
        rows = Sample.of(self, X, y, sample_weight)
        self.centre_, self.scale_ = centre_and_scale(rows.X)
        self.linear_ = AnchoredRidge().fit(*rows) if self.linear_first else None
        self.level_ = np.average(rows.y, axis=0, weights=rows.weights)
        line = self._baseline(rows.X)
        residuals = rows.y - line
        self.spread_ = residual_scale(rows, line) if self.linear_first else rows.error(line) ** 0.5
        self.regressor_: BaseEstimator | None = None
        if self.spread_:
            regressor = clone(self.regressor)
            for part in traits.parts(regressor):
                if traits.is_a(part, "Nystroem"):  # it warns if it has more landmarks than rows
                    part.set_params(n_components=min(part.n_components, len(residuals)))
            table = (rows.X - self.centre_) / self.scale_
            target = residuals / self.spread_
            # With no column names inside, it predicts alike whatever is configured by then.
            with config_context(transform_output="default"):
                self.regressor_ = traits.fit_weighted(regressor, table, target, rows.weights)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict from a table with the columns it was fitted on."""
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        predicted = self._baseline(table)
        if self.regressor_ is None:
            return predicted
        with config_context(transform_output="default"):
            rest = self.regressor_.predict((table - self.centre_) / self.scale_)
        return predicted + self.spread_ * rest.reshape(predicted.shape)

    def _baseline(self, table: np.ndarray) -> np.ndarray:
        if self.linear_ is None:
            return np.full((len(table), *np.shape(self.level_)), self.level_)
        return self.linear_.predict(table)

"""The default learner, as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from xforecast.checks import whole_number
from xforecast.learners.linear.anchors import Lags
from xforecast.learners.linear.extent import recent_mean
from xforecast.learners.linear.moments import Moments
from xforecast.learners.linear.ranges import trusted_range
from xforecast.learners.linear.shrinkage import solve_anchored
from xforecast.learners.linear.spikes import (
    Jumps,
    guard_lags,
    latest_level,
    rare_events,
    without_spikes,
)
from xforecast.learners.sample import Sample, row_parts


class AnchoredRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A ridge regression that shrinks toward simple forecasts: the ``"linear"`` preset.

    It starts from a blend of the mean, the naive and seasonal naive forecasts, recent averages
    and their versions with drift, each weighted by how well it did in training. A ridge
    regression then corrects the blend. Its penalty grows with the noise and with a lag's age,
    so an exact pattern is continued exactly and a short or noisy series stays near the blend.
    With lags alone, a forecast that falls back to a mean uses that of the last quarter of the rows.

    Three guards act on a row before the coefficients do, and the model is linear between them:

    - A lag, or two in a row, far beyond the lags around is pulled back to them. Far is twice the
      largest jump that recurred in training. If the latest two agree, they are a new level.
    - Any other predictor is clipped to its training range, plus a margin that grows without
      limit as the fit becomes exact.
    - A missing lag takes the value of the next newer one.

    Spikes are taken out in training too. One stays in the response if another predictor did
    something rare at the time. ``fit`` on a Dataset sets every parameter itself. Differences,
    centring and rolling features hide a spike from a row, so with those the model takes it out
    of the series first, and ``spike_limit_`` is infinite. Ten or more series that are fitted in
    one call, other than a grid's cells, also lend one another the effects of leading predictors.

    Parameters
    ----------
    lags : sequence of int, optional
        For each column, which lag of the response it is, or 0 if it is none. Rows must then be
        in time order. By default no column is a lag, and the fit shrinks toward the mean.
    step : int or sequence of int, default 1
        How many steps after lag 1 the response lies, or each of several responses.
    season : int, default 1
        The number of steps in a season.
    differenced : bool, default False
        Whether the lags and the response are changes. Then 0 is among the simple forecasts, and
        spikes are left alone, since the next change undoes one.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        In the raw units of the table. They apply to a row after the guards.
    spike_limit_ : float
        How far a lag may lie beyond its neighbours.
    level_ : float
        Where the response ended in training. It helps two to four lags to tell which is a spike.
    low_, high_ : ndarray
        The range that each column is clipped to. A lag's is infinite.

    Examples
    --------
    >>> import numpy as np
    >>> import xforecast as xf
    >>> rows = np.lib.stride_tricks.sliding_window_view(np.arange(0.0, 60, 2), 4)
    >>> ramp = xf.AnchoredRidge(lags=[3, 2, 1]).fit(rows[:, :3], rows[:, 3])
    >>> ramp.predict([[100, 102, 104]]).round(3)
    array([106.])

    A spike moves the forecast by little:

    >>> bool(ramp.predict([[100, 9000, 104]])[0] < 115)
    True
    """

    coef_: np.ndarray
    intercept_: np.ndarray
    spike_limit_: float
    level_: float
    low_: np.ndarray
    high_: np.ndarray

    def __init__(
        self,
        lags: Sequence[int] | None = None,
        step: int | Sequence[int] = 1,
        season: int = 1,
        differenced: bool = False,
    ) -> None:
        self.lags = lags
        self.step = step
        self.season = season
        self.differenced = differenced

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one table."""
        rows = Sample.of(self, X, y, sample_weight)
        return self.fit_encoded(rows, lambda table: table)

    def fit_encoded(self, rows: Sample, encode: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Fit checked rows whose predictors are ``encode(rows.X)``, which is never built whole."""
        self.n_features_in_ = encode(rows.X[:1]).shape[1]
        targets = rows.y.reshape(len(rows.y), -1)
        lags = self._checked_lags(targets.shape[1])
        others = np.flatnonzero(lags.numbers == 0)
        jumps = Jumps.of(targets[None, :, 0], lags.numbers.max(), lags.season)
        guarded = lags.numbers.any() and not self.differenced
        self.spike_limit_ = float(jumps.spike_limit[0]) if guarded else np.inf
        self.level_ = float(latest_level(targets.T[:1])[0])
        if jumps.largest[0] > self.spike_limit_:
            read = np.vstack([encode(rows.X[part])[:, others] for part in row_parts(len(targets))])
            explained = rare_events(read.T).T.any(axis=1, keepdims=True)
            targets = np.where(explained, targets, without_spikes(targets, self.spike_limit_))

        weights = np.ones(len(targets)) if rows.weights is None else rows.weights
        measured, extremes = [], []
        for part in row_parts(len(targets)):
            table = self._with_lags_guarded(encode(rows.X[part]))
            whole = np.hstack([table, targets[part]])
            measured.append(Moments.of_rows(whole[None, None], weights[None, None, part]))
            measured = [reduce(Moments.join, measured)]
            extremes += [table.min(axis=0)[others], table.max(axis=0)[others]]
        recent, _ = recent_mean(targets.T[:1], weights[None])
        solution = solve_anchored(measured[0], lags, jumps.n_changes, recent if guarded else None)
        seen = np.min(extremes, axis=0), np.max(extremes, axis=0)
        low, high = trusted_range(measured[0], others, *seen, solution.unexplained)
        chosen = (0, 0, 0) if rows.y.ndim == 1 else (0, 0)
        self.coef_, self.intercept_ = solution.coef[chosen], solution.intercept[chosen]
        return self.with_ranges(others, low[0, 0], high[0, 0])

    def with_ranges(self, places: np.ndarray, low: np.ndarray, high: np.ndarray) -> Self:
        """Set the ranges of the columns at ``places``, and leave the rest unbounded."""
        self.low_, self.high_ = np.outer([-np.inf, np.inf], np.ones(self.n_features_in_))
        self.low_[places], self.high_[places] = low, high
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict from a table with the columns it was fitted on."""
        check_is_fitted(self)
        finite = True if self.lags is None else "allow-nan"
        table = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=finite)
        table = np.clip(self._with_lags_guarded(table), self.low_, self.high_)
        return table @ self.coef_.T + self.intercept_

    def _with_lags_guarded(self, table: np.ndarray) -> np.ndarray:
        if self.lags is None or not any(self.lags):
            return table
        numbers = np.asarray(self.lags)
        places = np.argsort(numbers)[np.count_nonzero(numbers == 0) :]
        guarded, lags = table.copy(order="F"), table.T[places]
        guard_lags(lags, numbers[places], self.spike_limit_, self.level_)
        guarded.T[places] = lags
        return guarded

    def _checked_lags(self, n_targets: int) -> Lags:
        size = self.n_features_in_
        numbers = np.zeros(size, int) if self.lags is None else np.asarray(self.lags)
        valid = numbers.shape == (size,) and numbers.dtype.kind in "iu" and numbers.min() >= 0
        if not valid or len(set(numbers) - {0}) != np.count_nonzero(numbers):
            raise ValueError(
                f"lags must give each of the {size} columns a different lag, or 0 for a column "
                f"that is no lag, not {self.lags!r}."
            )
        steps = [whole_number(step, "step") for step in np.ravel(self.step).tolist()]
        if len(steps) not in (1, n_targets):
            raise ValueError(f"Give one step, or one for each of the {n_targets} responses.")
        return Lags(
            numbers,
            np.broadcast_to(steps, (1, n_targets)),
            whole_number(self.season, "season"),
            self.differenced,
            starts_with_step_one=steps[0] == 1,
        )

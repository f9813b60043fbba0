"""The ``"boost"`` preset: a linear fit, then boosted trees on what it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from xforecast.checks import whole_number
from xforecast.learners.binning import N_BINS, learn_edges, to_bins
from xforecast.learners.imputing import impute, learn_gaussian
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.sample import Sample, row_parts
from xforecast.learners.scaled import residual_scale

#: A table shorter than this is easily overfitted, so its last fifth decides the number of trees.
SHORT_ROWS = 5_000
#: How many trees a longer table gets, and the most that early stopping may reach.
USUAL_TREES, MOST_TREES = 15, 300
#: The trees see half of the rows, within these bounds: more would cost time and add little.
TREE_ROWS = (50_000, 150_000)
#: Enough rows to measure the columns' quantiles and correlations.
SURVEY_ROWS = 10_000


class BoostedRidge(RegressorMixin, BaseEstimator):
    """A ridge regression, then boosted trees on its residuals: the ``"boost"`` preset.

    The linear fit follows trends, and leaves so little that a few trees are enough. They see
    its forecast beside the columns. For the linear fit, a missing predictor is replaced by its
    mean given the rest of its row.

    Parameters
    ----------
    n_trees : int, optional
        The number of trees, or the most if there are validation rows. By default it is chosen
        on the validation rows, up to 300. With none, a table of 5,000 rows or more gets 15, and
        a shorter one is tried on its last fifth, so rows must be in time order.
    learning_rate : float, default 0.35
        The share of each tree's correction that is kept.
    max_leaf_nodes : int, default 63
        The most leaves in a tree. A short table gets fewer.
    l2_regularization : float, default 100
        A leaf's correction is shrunk as if it had this many more rows with no error.
    max_rows : int, optional
        The trees learn from a seeded sample of about this many rows, the linear fit from all.
        Default: half of the table, but at least 50,000 and at most 150,000.
    categorical_features : list of int, optional
        The columns that hold category codes, with at most 255 levels each. A negative, missing
        or unseen code is none of the known levels. ``fit`` on a Dataset sets this itself.
    lag_features : list of int, optional
        The columns that are lags of the response, latest first. ``fit`` on a Dataset sets this
        itself. The trees see three or more as their level, spread and shape, and the latest.
    random_state : int, default 0
        The seed of the sample, and of the columns that each split may use.

    Attributes
    ----------
    linear_ : AnchoredRidge
        The linear fit, on the numeric columns and then an indicator for each level.
    trees_ : sklearn.ensemble.HistGradientBoostingRegressor or None
        The trees, on binned columns and standardised residuals.
    n_trees_ : int
        How many of them predict. With 0 the model is the linear fit.

    Examples
    --------
    >>> import xforecast as xf
    >>> air = xf.datasets.air_temperature()
    >>> learner = xf.BoostedRidge(n_trees=5)
    >>> model = air.direct.fit("tas", response_lags=3, learner=learner, pool=...)
    >>> model.learner(1).n_trees_
    5
    """

    def __init__(
        self,
        n_trees: int | None = None,
        learning_rate: float = 0.35,
        max_leaf_nodes: int = 63,
        l2_regularization: float = 100.0,
        max_rows: int | None = None,
        categorical_features: Sequence[int] | None = None,
        lag_features: Sequence[int] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.l2_regularization = l2_regularization
        self.max_rows = max_rows
        self.categorical_features = categorical_features
        self.lag_features = lag_features
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit one table. With validation rows, keep the number of trees that suits them best."""
        for name in ("n_trees", "max_rows"):
            if getattr(self, name) is not None:
                whole_number(getattr(self, name), name)
        rows, random = Sample.of(self, X, y, sample_weight), check_random_state(self.random_state)
        self.coded_ = np.zeros(self.n_features_in_, bool)
        if self.categorical_features is not None:
            self.coded_[list(self.categorical_features)] = True
        self.levels_ = [np.unique(codes[codes >= 0]) for codes in rows.X.T[self.coded_]]
        lags = [] if self.lag_features is None else list(self.lag_features)
        lag_places = (~self.coded_).cumsum()[lags] - 1  # among the numeric columns
        # Fewer than three lags are too few to split into a level, a spread and a shape.
        self.window_ = lag_places if len(lags) >= 3 else lag_places[:0]
        survey = _drawn(rows, SURVEY_ROWS, random).X
        self.gaussian_ = learn_gaussian(survey[:, ~self.coded_])
        self._fit_line(rows, lag_places)
        self.edges_ = learn_edges(self._scores(survey)[1])

        rows = _drawn(rows, self.max_rows or np.clip(len(rows.y) // 2, *TREE_ROWS), random)
        line, bins = self._prepare(rows.X)
        self.spread_ = residual_scale(rows, line)
        self.trees_: Any = None
        self.n_trees_ = 0
        if not self.spread_:
            return self
        rows, later = Sample(bins, (rows.y - line) / self.spread_, rows.weights), None
        if X_val is not None:
            later = Sample.of(self, X_val, y_val, sample_weight_val, reset=False)
            line, bins = self._prepare(later.X)
            later = Sample(bins, (later.y - line) / self.spread_, later.weights)
        self._fit_trees(rows, later)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict from a table with the columns it was fitted on."""
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        line, bins = self._prepare(table)
        if not self.n_trees_:
            return line
        stages = self.trees_.staged_predict(bins)
        return line + self.spread_ * next(islice(stages, self.n_trees_ - 1, None))

    def _fit_line(self, rows: Sample, lag_places: np.ndarray) -> None:
        n_numeric = np.count_nonzero(~self.coded_)
        lags = np.zeros(n_numeric + sum(map(len, self.levels_)), int)
        lags[lag_places] = np.arange(1, len(lag_places) + 1)
        self.linear_ = AnchoredRidge(lags.tolist()).fit_encoded(rows, self._linear_table)
        self.level_ = np.average(rows.y, weights=rows.weights)
        self.deviation_ = rows.error(self.level_) ** 0.5 or 1.0

    def _fit_trees(self, rows: Sample, later: Sample | None) -> None:
        n_trees = self.n_trees or (USUAL_TREES if later is None else MOST_TREES)
        if later is None and self.n_trees is None and len(rows.y) < SHORT_ROWS:
            split = len(rows.y) * 4 // 5
            trial = self._boost(rows.at(slice(split)), rows.at(slice(split, None)), MOST_TREES)
            n_trees = int(trial.validation_score_.argmax())
        if n_trees:
            self.trees_ = self._boost(rows, later, n_trees)
            self.n_trees_ = (
                n_trees if later is None else int(self.trees_.validation_score_.argmax())
            )

    def _boost(self, rows: Sample, later: Sample | None, n_trees: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingRegressor

        n_rows, coded = len(rows.y), list(range(len(self.levels_)))
        if (empty := np.isnan(rows.X).all(axis=0)).any():
            # scikit-learn cannot bin a column with no value. A constant one is never split on.
            rows = rows._replace(X=np.where(empty, 0.0, rows.X))
        names = ("X_val", "y_val", "sample_weight_val")
        return HistGradientBoostingRegressor(
            learning_rate=self.learning_rate,
            max_iter=n_trees,
            max_leaf_nodes=min(self.max_leaf_nodes, max(n_rows // 2000, min(n_rows // 200, 31), 4)),
            min_samples_leaf=int(np.clip(n_rows // 20, 3, 20)),
            l2_regularization=self.l2_regularization,
            max_features=0.4,
            max_bins=max([N_BINS, *(min(len(levels), 255) for levels in self.levels_)]),
            categorical_features=coded or None,
            early_stopping=later is not None,
            validation_fraction=None,
            random_state=self.random_state,
        ).fit(*rows, **({} if later is None else dict(zip(names, later, strict=True))))

    def _linear_table(self, table: np.ndarray) -> np.ndarray:
        """Return the numeric columns with their gaps filled, then an indicator for each level."""
        if not self.levels_:
            return impute(table, self.gaussian_)
        codes = zip(table.T[self.coded_], self.levels_, strict=True)
        indicators = [(column == levels[:, None]).T for column, levels in codes]
        return np.hstack([impute(table[:, ~self.coded_], self.gaussian_), *indicators])

    def _scores(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear forecast, and the trees' numeric columns in standard units."""
        centre, scale, _ = self.gaussian_
        filled = self._linear_table(table)
        line = self.linear_.predict(filled)
        scores = np.empty((len(table), self._n_scores), np.float32, order="F")
        own, added = scores[:, : len(centre)], scores.T[len(centre) :]
        own[:] = (table[:, ~self.coded_] - centre) / scale
        added[0] = (line - self.level_) / self.deviation_
        if len(self.window_):
            window = (filled[:, self.window_] - self.level_) / self.deviation_
            level = window.mean(axis=1)
            shape = window - level[:, None]
            own[:, self.window_] = shape
            added[1:] = level, added[0] - level, np.abs(shape).mean(axis=1), window[:, 0]
        return line, scores

    @property
    def _n_scores(self) -> int:
        return len(self.gaussian_[0]) + (5 if len(self.window_) else 1)

    def _prepare(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear forecast, and the trees' table: the codes, then the bins."""
        n_coded = len(self.levels_)
        line = np.empty(len(table))
        bins = np.empty((len(table), n_coded + self._n_scores), order="F")
        codes = table[:, self.coded_]
        bins[:, :n_coded] = np.where(codes >= 0, codes, np.nan)
        for part in row_parts(len(table)):
            line[part], scores = self._scores(table[part])
            bins[part, n_coded:] = to_bins(scores, self.edges_)
        return line, bins


def _drawn(rows: Sample, most: int, random: np.random.RandomState) -> Sample:
    """Draw about ``most`` rows, and keep their order."""
    if len(rows.y) <= most:
        return rows
    return rows.at(np.flatnonzero(random.random(len(rows.y)) < most / len(rows.y)))

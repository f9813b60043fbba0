"""The sparsity-ranked lasso, as a scikit-learn estimator."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from xforecast.checks import as_tuple, brief, one_of
from xforecast.learners.lasso.selection import CRITERIA, GAMMAS, Standardised, select
from xforecast.learners.linear.ridge import LinearRegressor, is_penalty


class RankedLasso(MultiOutputMixin, LinearRegressor):
    """A lasso that penalises unlikely lags harder: the ``"ranked_lasso"`` preset.

    A term of weight ``w`` has its penalty multiplied by ``w ** -gamma``. An information criterion
    chooses gamma and the penalty, so nothing needs cross-validating. This is the method of
    Peterson and Cavanaugh (arXiv:2211.01492). See ``model.summary()`` for the choice.

    Parameters
    ----------
    criterion : {"aicc", "bic"}, default "aicc"
        BIC keeps fewer terms.
    gamma : float or list of float, default (0, 0.25, 0.5, 1, 2, 4, 8, 16)
        The values to choose among, from 0 to 16. 0 is the ordinary lasso, and a larger one trusts
        the weights more. Of those that tie, the smallest wins.
    lag_weights : "pacf", "seasonal" or list of float, default "pacf"
        ``"pacf"`` gives lag j the size of the response's partial autocorrelation at j, at every
        step. A pool adds up its series' autocovariances, and row weights play no part in them.
        ``"seasonal"`` falls with a lag's distance from the target, and peaks at multiples of
        ``periods``. A list has one weight for each response lag, in rising order of lag.
    periods : float or list of float, optional
        The periods of seasonal weights, in steps. Default: the model's season.
    exogenous : "correlation", "unpenalized", float or dict, default "correlation"
        The weight of every other column: by default the size of its correlation with the target.
        A dict sets it by variable or column name, and leaves the rest at the default.
    keep_path : bool, default False
        Store the coefficient paths, about 200 numbers for each term, so that a compact model can
        plot them. A model that holds its training data can do so without.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        In the raw units of the table.
    choices_ : DataFrame
        Each criterion's gamma, penalty and number of active terms, counting the intercept.
    scores_ : DataFrame
        Each criterion's best value for each gamma.

    Examples
    --------
    >>> import xforecast as xf
    >>> model = xf.datasets.el_nino().direct.fit(
    ...     "sst", response_lags=36, learner=xf.RankedLasso("bic")
    ... )
    >>> int((model.coefficients != 0).sum()) < 18
    True
    """

    def __init__(
        self,
        criterion: str = "aicc",
        *,
        gamma: float | ArrayLike = GAMMAS,
        lag_weights: str | ArrayLike = "pacf",
        periods: float | ArrayLike | None = None,
        exogenous: str | float | Mapping[str, str | float] = "correlation",
        keep_path: bool = False,
    ) -> None:
        self.criterion = criterion
        self.gamma = gamma
        self.lag_weights = lag_weights
        self.periods = periods
        self.exogenous = exogenous
        self.keep_path = keep_path

    @property
    def ranking(self) -> str:
        """How lags get their weights: ``"pacf"``, ``"seasonal"`` or ``"given"``."""
        return self.lag_weights if isinstance(self.lag_weights, str) else "given"

    @property
    def gammas(self) -> np.ndarray:
        """The values of gamma to choose among, in rising order."""
        return np.unique(np.asarray(self.gamma, float))

    def check(self) -> None:
        """Refuse settings that it cannot fit with, before any work."""
        one_of(self.criterion, "criterion", CRITERIA)
        gammas = as_tuple(self.gamma)
        if not gammas or not all(is_penalty(gamma) and gamma <= GAMMAS[-1] for gamma in gammas):
            raise ValueError(
                f"gamma must be a number from 0 to {GAMMAS[-1]} or a list of them, not "
                f"{brief(self.gamma)}."
            )
        if isinstance(self.lag_weights, str):
            one_of(self.lag_weights, "lag_weights", ("pacf", "seasonal"))
        elif np.ndim(self.lag_weights) != 1 or not all(map(is_penalty, self.given_weights)):
            raise ValueError(
                "lag_weights must be 'pacf', 'seasonal' or a list of finite numbers of at least "
                "0, one for each response lag."
            )
        if self.periods is not None and self.ranking != "seasonal":
            raise ValueError("periods shape seasonal weights. Add lag_weights='seasonal'.")
        if not all(isinstance(p, Real) and 1 < float(p) < math.inf for p in as_tuple(self.periods)):
            raise ValueError(f"periods must be numbers of steps above 1, not {self.periods!r}.")
        rules = self.exogenous.values() if isinstance(self.exogenous, Mapping) else [self.exogenous]
        for rule in rules:
            exogenous_weight(rule)

    @property
    def given_weights(self) -> list[float]:
        """The lag weights, where they are a list."""
        return np.asarray(self.lag_weights).tolist()

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a plain table. It has no series to rank lags by, so every column is exogenous."""
        self.check()
        if self.ranking != "pacf" or isinstance(self.exogenous, Mapping):
            raise ValueError(
                "A bare table has no lags or variables to weigh. Fit it with "
                "ds.direct.fit(..., learner=xf.RankedLasso(...))."
            )
        moments = self._moments(X, y, sample_weight)
        tables = Standardised.of(moments, moments.mean.shape[-1] - self.n_features_in_)
        solved = self.solve(tables, np.full(tables.cross.shape, exogenous_weight(self.exogenous)))
        return self.holding({name: a[0] for name, a in solved.items()}, np.ndim(y) > 1)

    def solve(self, tables: Standardised, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Fit a batch of tables. A weight of NaN stands for the term's correlation."""
        weights = np.where(np.isnan(weights), np.abs(tables.cross), weights)
        return select(tables, weights, self.gammas, self.criterion, self.keep_path)

    def holding(self, solved: Mapping[str, np.ndarray], many_targets: bool) -> Self:
        """Set the fitted attributes from one table's solution, and return the estimator."""
        targets = slice(None) if many_targets else 0
        self.solution_ = {name: np.array(a) for name, a in solved.items() if name != "n_rows"}
        self.coef_ = self.solution_["coef"][targets]
        self.intercept_ = self.solution_["intercept"][targets]
        self.n_features_in_ = self.coef_.shape[-1]
        return self

    @property
    def choices_(self) -> pd.DataFrame:
        """Each criterion's choice, for the first target."""
        return choices_table(self.solution_, 0)

    @property
    def scores_(self) -> pd.DataFrame:
        """Each criterion's best value for each gamma, for the first target."""
        return scores_table(self.solution_, 0, self.gammas)


def exogenous_weight(rule: str | float) -> float:
    """Read a rule as a weight: NaN for the correlation, and infinity for no penalty."""
    if is_penalty(rule):
        return float(rule)
    if not isinstance(rule, str):
        raise ValueError(
            "An exogenous weight is 'correlation', 'unpenalized' or a finite number of at least "
            f"0, not {rule!r}."
        )
    named = {"correlation": math.nan, "unpenalized": math.inf, "unpenalised": math.inf}
    return named[one_of(rule, "exogenous weight", named)]


def choices_table(solved: Mapping[str, np.ndarray], target: int) -> pd.DataFrame:
    """Tabulate what each criterion chose."""
    columns = {
        "gamma": solved["gamma"][target],
        "penalty": solved["penalty"][target],
        "active terms": solved["n_terms"][target].astype(int),
    }
    return pd.DataFrame(columns, pd.Index(CRITERIA, name="criterion"))


def scores_table(solved: Mapping[str, np.ndarray], target: int, gammas: np.ndarray) -> pd.DataFrame:
    """Tabulate each criterion's best value for each gamma."""
    index, columns = pd.Index(CRITERIA, name="criterion"), pd.Index(gammas, name="gamma")
    return pd.DataFrame(solved["scores"][target], index, columns, copy=True)

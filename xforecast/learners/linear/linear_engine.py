"""Fitting and predicting with linear learners for whole tiles of series at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from xforecast.features.columns import TARGET, WEIGHT, Channel, Table, stack
from xforecast.features.panel import Panel
from xforecast.learners.engine import Engine, Outputs, Ownership, Parameters
from xforecast.learners.linear.lagged import LagPlan, lagged_moments
from xforecast.learners.linear.level_effects import joined_over_levels
from xforecast.learners.linear.moments import Moments, Owned, merge_owned
from xforecast.learners.linear.ridge import StandardizedRidge
from xforecast.learners.linear.rowwise import (
    BATCH_VALUES,
    batch_shape,
    rowwise_cost,
    rowwise_moments,
)
from xforecast.learners.linear.shrinkage import Corrected
from xforecast.learners.linear.solve import Solution, solve_ridge

MOST_COLUMNS = 10_000
MANY_LEVELS = 50  # from here on, a static category is eliminated in place of being multiplied out
PASS_VALUES = 2**24  # one owner's cross-products in one pass over the data


@dataclass(frozen=True)
class LinearEngine(Engine):
    """Solves ``StandardizedRidge``, ``Ridge`` and ``LinearRegression`` from cross-products."""

    def passes(self) -> Sequence[Engine]:
        """Take as many steps at a time as their cross-products allow."""
        n_columns, steps = len(self.tables[0].columns), self.design.horizon
        if n_columns > MOST_COLUMNS:
            raise ValueError(
                f"A linear learner takes at most {MOST_COLUMNS:,} columns, counting one for each "
                f"category, and these make {n_columns:,}. Use fewer lags or categories; to tell "
                "series apart, use groupby= or transform=[xf.Standardize()]."
            )
        size = max(PASS_VALUES // self._n_products, 1)
        if size >= len(self.tables):
            return [self]
        return [replace(self, steps=steps[i : i + size]) for i in range(0, len(steps), size)]

    @property
    def outputs(self) -> Outputs:
        """Coefficients and intercepts in raw units, and the penalty if it is chosen."""
        n_targets, n_predictors = len(self.tables[0].targets), len(self.tables[0].predictors)
        return {
            "n_rows": ((), np.int64),
            "coef": ((n_targets, n_predictors), np.float64),
            "intercept": ((n_targets,), np.float64),
            **({"alpha": ((), np.float64)} if self._chooses_alpha else {}),
        }

    def tile_size(self, n_times: int, pooled: bool) -> int:
        """Keep a tile's working arrays near the size of the cache."""
        kinds = [channel[0] for channel in {column.channel for column in self.tables[0].columns}]
        # Those of the clock and of other series are mostly shared, or only passed through.
        n_channels = len(kinds) - 7 * (kinds.count("clock") + kinds.count("across")) // 8
        each_level = len(self._measured[0].columns) ** 2 if self._eliminated else 0
        squares = len(self.tables) * (each_level if pooled else self._n_products)
        # Products too many for the cache in any case are quicker in larger batches.
        by_products = max(
            BATCH_VALUES // (2 * squares + 1), min(2 * BATCH_VALUES // (squares + 1), 16)
        )
        return max(min(BATCH_VALUES // (n_times * n_channels), by_products), 1)

    def summarise(self, panel: Panel, ownership: Ownership) -> Any:
        """Measure each owner's moments, by the faster route that its series allow."""
        none = Moments.zeros((0, len(self._measured)), len(self._measured[0].columns))
        if n_levels := len(self._eliminated):
            code = self._codes(panel)
            known = np.flatnonzero(code >= 0)
            numbers = (ownership.owner * n_levels + code)[known].astype(int)
            pieces = list(joined_over_levels(self._measure(panel.take(known), numbers), n_levels))
        else:
            pieces = list(self._measure(panel, ownership.owner))
        return merge_owned(pieces or [Owned(np.empty(0, int), none)])

    def merge(self, summaries: Iterable[Any]) -> Any:
        """Join moments owner by owner."""
        return merge_owned(summaries)

    def solve(self, summary: Any, n_owners: int) -> Parameters:
        """Solve the owners that have rows, and leave the rest missing."""
        owners, moments = summary
        if not len(owners):
            return self._unfitted(n_owners)
        solution = self._solve(moments)
        solved = {
            "n_rows": moments.n_rows,
            "alpha": solution.alpha,
            **self._terms(solution, moments),
        }
        return self._placed(solved, owners, n_owners)

    def predict(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Multiply each series' columns by its owner's coefficients."""
        if len(parameters["coef"]) > 1:
            parameters = {name: values[owner] for name, values in parameters.items()}
        coef, intercept = parameters["coef"], parameters["intercept"]
        static, fixed, varying = self._by_variation

        def product(tables: slice, places: list[int], origins: range) -> np.ndarray:
            predictors = self.tables[tables.start].predictors
            block = stack([predictors[i] for i in places], panel.channels, origins)
            self._guard(block, places, parameters, tables.start)
            terms = coef[:, tables][..., places]
            terms = terms.reshape(len(coef), terms.shape[1] * terms.shape[2], len(places))
            if len(coef) == 1:
                result = np.tensordot(terms[0], block, 1).swapaxes(0, 1)
            else:
                result = terms @ block.swapaxes(0, 1)
            # A BLAS may skip a zero coefficient, and with it a missing value.
            return result + 0 * block.sum(axis=0)[:, None]

        values = product(slice(0, None), fixed, origins)
        values += intercept.reshape(len(coef), -1, 1)
        if static:
            values += product(slice(0, None), static, range(1))
        if self._eliminated:
            code = self._codes(panel)
            place = self._eliminated.start + np.fmax(code, 0).astype(int)
            effects = coef[np.arange(len(coef)), :, :, place].reshape(len(code), -1, 1)
            # An unseen level has no effect, and a missing one gives no forecast.
            values += effects * np.minimum(code + 1, 1)[:, None, None]
        n_targets = coef.shape[2]
        for number in range(len(self.tables) if varying else 0):
            steps = slice(number * n_targets, (number + 1) * n_targets)
            values[:, steps] += product(slice(number, number + 1), varying, origins)
        return values

    def learner(self, parameters: Parameters) -> Any:
        """Put the solution into a copy of the estimator."""
        learner = clone(self.estimator)
        targets = slice(None) if self.design.multioutput else 0
        learner.coef_ = parameters["coef"][targets].copy()
        learner.intercept_ = parameters["intercept"][targets].copy()
        learner.n_features_in_ = learner.coef_.shape[-1]
        if isinstance(learner, StandardizedRidge):
            learner.alpha = learner.alpha_ = (
                float(parameters["alpha"]) if self._chooses_alpha else learner.alpha or 0.0
            )
        return learner

    def linear_terms(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return the parameters as they are."""
        return parameters["coef"], parameters["intercept"]

    def _unfitted(self, n_owners: int) -> dict[str, np.ndarray]:
        """Return the parameters of owners that have no rows."""
        shape = (n_owners, len(self.tables))
        return {
            name: np.full((*shape, *own), 0 if dtype is np.int64 else np.nan, dtype)
            for name, (own, dtype) in self.outputs.items()
        }

    def _placed(self, solved: Parameters, owners: np.ndarray, n_owners: int) -> Parameters:
        """Put the solutions of some owners among all, without any step that was not asked for."""
        parameters = self._unfitted(n_owners)
        for name, values in parameters.items():
            values[owners] = solved[name][:, -len(self.tables) :]
        return parameters

    def _terms(self, solution: Solution | Corrected, moments: Moments) -> dict[str, np.ndarray]:
        """Return the coefficients of every column, eliminated ones included, and the intercept."""
        coef, intercept, effects = solution.coef, solution.intercept, solution.effects
        if effects is not None and moments.by_level is not None:
            shares = moments.by_level[..., 0] / moments.divisor[..., None]
            before, after = np.split(coef, [self._eliminated.start], axis=-1)
            coef = np.concatenate([before, effects + 0 * intercept[..., None], after], axis=-1)
            intercept = intercept - np.vecdot(effects, shares[..., None, :])
        return {"coef": coef, "intercept": intercept}

    @property
    def _eliminates(self) -> bool:
        """Whether its solver takes `LevelEffects`."""
        estimator = self.estimator
        return type(estimator).__name__ == "Ridge" and estimator.alpha and estimator.fit_intercept

    @cached_property
    def _eliminated(self) -> range:
        """The places of the indicators of the largest static category, if they are many."""
        sizes = {name: len(self.design.levels.get(name, ())) for name in self.design.static}
        name = max(sizes, key=sizes.__getitem__, default="")
        if sizes.get(name, 0) < MANY_LEVELS or not self._eliminates:
            return range(0)
        first = [column.channel for column in self.tables[0].predictors].index(("value", name))
        # The solvers need some other column.
        return range(first, first + sizes[name] * (sizes[name] < len(self.tables[0].predictors)))

    def _codes(self, panel: Panel) -> np.ndarray:
        """Return each series' level of the eliminated category."""
        return panel.channels[self.tables[0].predictors[self._eliminated.start].channel][:, 0]

    @cached_property
    def _n_products(self) -> int:
        """How many numbers the moments of one owner's table hold."""
        n_columns = len(self.tables[0].columns)
        return n_columns * (n_columns - len(self._eliminated))

    @cached_property
    def _by_variation(self) -> tuple[list[int], list[int], list[int]]:
        """The places of the predictors that are static, fixed to the origin, and read by step."""
        columns, varying = self.tables[0].predictors, self._varying_with_step
        rest = sorted(set(range(len(columns))).difference(varying, self._eliminated))
        static = [i for i in rest if columns[i].role == "static"]
        return static, [i for i in rest if columns[i].role != "static"], varying

    def _guard(
        self, block: np.ndarray, places: list[int], parameters: Parameters, table: int
    ) -> None:
        """Let a subclass change a table's (column, series, origin) values before they are used."""

    @property
    def _varying_with_step(self) -> list[int]:
        """The places of the predictors that must be read anew for each table."""
        columns = self.tables[0].predictors
        return [i for i, column in enumerate(columns) if column.moves and len(self.tables) > 1]

    @property
    def _lag_channel(self) -> Channel:
        return ("value", self.design.response)

    def _lags_equal_targets(self, panel: Panel) -> bool:
        """Say whether the lags of a series with no gaps may be read from its targets."""
        return not self.design.reshapes_inputs

    def _solve(self, moments: Moments) -> Solution:
        estimator, n_targets = self.estimator, len(self.tables[0].targets)
        if isinstance(estimator, StandardizedRidge):
            return estimator.solve(moments, n_targets, self._needs_step_one)
        alpha = getattr(estimator, "alpha", 0.0)
        return solve_ridge(moments, n_targets, alpha, False, estimator.fit_intercept)

    @property
    def _chooses_alpha(self) -> bool:
        return isinstance(self.estimator, StandardizedRidge) and self.estimator.alpha is None

    @property
    def _needs_step_one(self) -> bool:
        """Whether every step's solution uses step 1's table: here, its eigenvectors."""
        same_predictors = not any(column.moves for column in self.tables[0].predictors)
        return self._chooses_alpha and same_predictors and not self.design.multioutput

    @cached_property
    def _measured(self) -> Sequence[Table]:
        """The tables less what is eliminated, after step 1's if that is needed but not asked."""
        tables, gone = self.tables, self._eliminated
        if self._needs_step_one and tables[0].last_step > 1:
            tables = [*self.encoded([self.design.step_table(1)]), *tables]
        return [
            t._replace(predictors=t.predictors[: gone.start] + t.predictors[gone.stop :])
            for t in tables
        ]

    @cached_property
    def _lag_plans(self) -> dict[tuple[int, bool, frozenset[Channel]], LagPlan | None]:
        return {}

    def _measure(self, panel: Panel, owner: np.ndarray) -> Iterator[Owned]:
        tables, n_times = self._measured, panel.stop - panel.start
        plan = self._lag_plan(panel)
        pool_size = max(len(owner) // max(len(np.unique(owner)), 1), 1)
        gap_free = np.zeros(len(owner), bool)
        if (
            plan
            and len(owner)
            and plan.cost(n_times, pool_size, len(owner)) < rowwise_cost(tables, n_times)
        ):
            gap_free = plan.gap_free(panel)
            for owners, series in _equal_pools(owner, gap_free):
                size = max(8 * BATCH_VALUES // plan.n_sums, 1)
                for some, part in _batches(owners, series, size, panel):
                    moments, exact = lagged_moments(part, plan, len(some))
                    if not exact.all():
                        gap_free[np.isin(owner, some[~exact])] = False  # to be measured by rows
                        some, moments = some[exact], moments.at(exact)
                    yield Owned(some, moments)
        if gap_free.all():
            return
        static = [panel.channels["value", name][:, 0] for name in self.design.static]
        usable = ~np.isnan(sum(static, np.fmax.reduce(panel.channels[TARGET], axis=-1)))
        for owners, series in _equal_pools(owner, usable & ~gap_free):
            size = batch_shape(tables, n_times, series.shape[1])[0]
            for some, part in _batches(owners, series, size, panel):
                yield Owned(some, rowwise_moments(part, tables, len(some)))

    def _lag_plan(self, panel: Panel) -> LagPlan | None:
        n_times = panel.stop - panel.start
        if WEIGHT in panel.channels:
            return None
        equal, shared = self._lags_equal_targets(panel), panel.shared
        if (key := (n_times, equal, shared)) not in self._lag_plans:
            same = {self._lag_channel: TARGET} if equal else {}
            # A plan with no gaps is the same whether or not they would be estimated.
            same |= {("value", key[1]): key for key in panel.channels if key[0] == "plan"}
            self._lag_plans[key] = LagPlan.of(self._measured, n_times, same, shared)
        return self._lag_plans[key]


def _equal_pools(owner: np.ndarray, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Group the chosen series into (owner, series) arrays, one for each size of pool."""
    series = np.flatnonzero(chosen)
    series = series[np.argsort(owner[series], kind="stable")]
    owners, first, sizes = np.unique(owner[series], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield owners[sizes == size], series[first[sizes == size, None] + np.arange(size)]


def _batches(
    owners: np.ndarray, series: np.ndarray, size: int, panel: Panel
) -> Iterator[tuple[np.ndarray, Panel]]:
    for start in range(0, len(owners), size):
        yield owners[start : start + size], panel.take(series[start : start + size].ravel())

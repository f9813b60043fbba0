"""Fitting and predicting with linear learners for whole tiles of series at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from xforecast.features.columns import TARGET, WEIGHT, Table, stack
from xforecast.features.panel import Panel
from xforecast.learners.engine import Engine, Ownership, Parameters
from xforecast.learners.linear.lagged import LagPlan, lagged_moments
from xforecast.learners.linear.moments import Moments, Owned, merge_owned
from xforecast.learners.linear.ridge import StandardizedRidge
from xforecast.learners.linear.rowwise import (
    BATCH_VALUES,
    batch_shape,
    rowwise_cost,
    rowwise_moments,
)
from xforecast.learners.linear.solve import solve_ridge

MOST_COLUMNS = 10_000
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
        size = max(PASS_VALUES // n_columns**2, 1)
        if size >= len(self.tables):
            return [self]
        return [replace(self, steps=steps[i : i + size]) for i in range(0, len(steps), size)]

    @property
    def outputs(self) -> dict[str, tuple[tuple[int, ...], Any]]:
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
        n_columns = len(self.tables[0].columns)
        n_channels = len({column.channel for column in self.tables[0].columns})
        squares = 0 if pooled else len(self.tables) * n_columns**2
        return max(BATCH_VALUES // max(n_times * n_channels, 2 * squares), 1)

    def summarise(self, panel: Panel, ownership: Ownership) -> Any:
        """Measure each owner's moments, by the faster route that its series allow."""
        none = Moments.zeros((0, len(self._measured)), len(self.tables[0].columns))
        pieces = list(self._measure(panel, ownership.owner))
        return merge_owned(pieces or [Owned(np.empty(0, int), none)])

    def merge(self, summaries: Iterable[Any]) -> Any:
        """Join moments owner by owner."""
        return merge_owned(summaries)

    def solve(self, summary: Any, n_owners: int) -> Parameters:
        """Solve the owners that have rows, and leave the rest missing."""
        owners, moments = summary
        parameters = self._unfitted(n_owners)
        if len(owners):
            solved = {"n_rows": moments.n_rows, **self._solve(moments)}
            for name, values in parameters.items():
                values[owners] = solved[name][:, -len(self.tables) :]
        return parameters

    def predict(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Multiply each series' columns by its owner's coefficients."""
        coef, intercept = parameters["coef"], parameters["intercept"]
        if len(coef) > 1:
            coef, intercept = coef[owner], intercept[owner]
        coef = coef.reshape(len(coef), len(self.design.horizon), -1)
        columns = self.tables[0].predictors
        static = [i for i, column in enumerate(columns) if column.role == "static"]
        moving = [i for i, c in enumerate(columns) if c.moves and len(self.tables) > 1]
        fixed = sorted(set(range(len(columns))) - {*static, *moving})

        def product(places: list[int], origins: range) -> np.ndarray:
            block = stack([columns[i] for i in places], panel.channels, origins)
            if len(coef) == 1:
                result = np.tensordot(coef[0][:, places], block, 1).swapaxes(0, 1)
            else:
                result = coef[..., places] @ block.swapaxes(0, 1)
            # A BLAS may skip a zero coefficient, and with it a missing value.
            return result + 0 * block.sum(axis=0)[:, None]

        values = product(fixed, origins)
        values += intercept.reshape(len(coef), -1, 1)
        if static:
            values += product(static, range(1))
        for step, table in enumerate(self.tables if moving else ()):
            block = stack([table.predictors[i] for i in moving], panel.channels, origins)
            values[:, step] += np.einsum("...c,c...o->...o", coef[:, step, moving], block)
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

    def linear_terms(self, parameters: Parameters) -> tuple[Any, Any]:
        """Return the parameters as they are."""
        return parameters["coef"], parameters["intercept"]

    def _unfitted(self, n_owners: int) -> dict[str, np.ndarray]:
        """Return the parameters of owners that have no rows."""
        shape = (n_owners, len(self.tables))
        return {
            name: np.full((*shape, *own), 0 if name == "n_rows" else np.nan, dtype)
            for name, (own, dtype) in self.outputs.items()
        }

    def _solve(self, moments: Moments) -> dict[str, np.ndarray]:
        estimator, n_targets = self.estimator, len(self.tables[0].targets)
        if isinstance(estimator, StandardizedRidge):
            return estimator.solve(moments, n_targets, self._shares_spectrum)._asdict()
        alpha = getattr(estimator, "alpha", 0.0)
        return solve_ridge(moments, n_targets, alpha, False, estimator.fit_intercept)._asdict()

    @property
    def _chooses_alpha(self) -> bool:
        return isinstance(self.estimator, StandardizedRidge) and self.estimator.alpha is None

    @property
    def _shares_spectrum(self) -> bool:
        same_predictors = not any(column.moves for column in self.tables[0].predictors)
        return self._chooses_alpha and same_predictors and not self.design.multioutput

    @cached_property
    def _measured(self) -> Sequence[Table]:
        # Step 1 lends its spectrum whether asked for or not, so no step depends on the others.
        if self._shares_spectrum and self.tables[0].last_step > 1:
            return [*self.encoded([self.design.step_table(1)]), *self.tables]
        return self.tables

    @cached_property
    def _lag_plans(self) -> dict[int, LagPlan | None]:
        return {}

    def _measure(self, panel: Panel, owner: np.ndarray) -> Iterator[Owned]:
        tables, n_times = self._measured, panel.stop - panel.start
        plan = self._lag_plan(panel)
        pool_size = max(len(owner) // len(np.unique(owner)), 1)
        gap_free = np.zeros(len(owner), bool)
        if plan and plan.cost(n_times, pool_size) < rowwise_cost(tables, n_times):
            gap_free = plan.gap_free(panel)
            for owners, series in _equal_pools(owner, gap_free):
                size = max(4 * BATCH_VALUES // (len(plan.channels) * plan.width) ** 2, 1)
                for some, part in _batches(owners, series, size, panel):
                    yield Owned(some, lagged_moments(part, plan, len(some)))
        if gap_free.all():
            return
        static = [panel.channels["value", name][:, 0] for name in self.design.static]
        usable = ~np.isnan(sum(static, np.fmax.reduce(panel.channels[TARGET], axis=-1)))
        for owners, series in _equal_pools(owner, usable & ~gap_free):
            size = batch_shape(tables, n_times, series.shape[1])[0]
            for some, part in _batches(owners, series, size, panel):
                yield Owned(some, rowwise_moments(part, tables, len(some)))

    def _lag_plan(self, panel: Panel) -> LagPlan | None:
        n_times, lagged = panel.stop - panel.start, ("value", self.design.response)
        if WEIGHT in panel.channels:
            return None
        if n_times not in self._lag_plans:
            plain = not self.design.reshapes_inputs
            plan = LagPlan.of(self._measured, n_times, {lagged: TARGET} if plain else {})
            self._lag_plans[n_times] = plan
        return self._lag_plans[n_times]


def _equal_pools(owner: np.ndarray, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Group the chosen series into (owner, member) rectangles, one for each size of pool."""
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

"""Fitting any scikit-learn regressor, in parallel over series and steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, clone

from xforecast.checks import suggest
from xforecast.features.columns import Column, Table, as_slice, stack
from xforecast.features.panel import Panel
from xforecast.learners import traits
from xforecast.learners.engine import Engine, Ownership, Parameters
from xforecast.learners.training_rows import LazyTable, Rows
from xforecast.process_wide import restoring_warning_filters
from xforecast.threads import parallel_map

#: The training rows, and a function that names a series, given its rank, for error messages.
Summary = tuple[Rows, Callable[[int], str]]
_FitInput: TypeAlias = np.ndarray | pd.DataFrame | LazyTable


class LearnerError(RuntimeError):
    """A learner failed. The message names the series and the step; the cause is chained.

    Examples
    --------
    >>> import xforecast as xf
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> xf.datasets.us_employment().direct.fit("jobs", learner=KNeighborsRegressor(0))
    Traceback (most recent call last):
    xforecast.learners.estimator_engine.LearnerError: KNeighborsRegressor failed on step 1 of ...
    """


@dataclass(frozen=True)
class EstimatorEngine(Engine):
    """Builds the table of each series or pool once, and fits a copy of the estimator per step.

    An estimator whose ``draws_batches`` is true gets a ``LazyTable`` and its ``columns``.
    """

    sample_share: float = 1.0
    # Rows whose targets are at or after this position in time are held out for validation.
    validation_start: int | None = None

    @cached_property
    def accepts_missing(self) -> bool:  # type: ignore[override]
        """Whether rows with missing predictors are used."""
        return traits.accepts_missing(self.estimator)

    @property
    def needs_indicators(self) -> bool:
        """Whether categories reach the learner as indicator columns."""
        return self._encoding == "indicators"

    @property
    def reads_labels(self) -> bool:
        """Whether the learner encodes categories itself."""
        return self._encoding == "labels"

    @property
    def outputs(self) -> dict[str, tuple[tuple[int, ...], DTypeLike]]:
        """A fitted estimator, or None."""
        return {"n_rows": ((), np.int64), "learner": ((), object)}

    def tile_size(self, n_times: int, pooled: bool) -> int:
        """Take unpooled series in pairs, to balance the load and keep interrupts quick."""
        return max(2**20 // n_times, 1) if pooled else 2

    def summarise(self, panel: Panel, ownership: Ownership) -> Summary:
        """Keep the series' values, since a general estimator needs the rows themselves."""
        return Rows.of(panel, self.tables, ownership, self.sample_share), ownership.describe

    def merge(self, summaries: Iterable[Summary]) -> Summary:
        """Concatenate the tiles' rows."""
        rows, describers = zip(*summaries, strict=True)
        return Rows.concatenate(rows), describers[0]

    def solve(self, summary: Summary, n_owners: int) -> Parameters:
        """Fit every step for each series or pool."""
        rows, describe = summary
        n_rows = np.zeros((n_owners, len(self.tables)), np.int64)
        learners = np.full(n_rows.shape, None, object)

        def fit_owner(pool: Rows) -> None:
            shared = self._shared_columns(pool)

            def fit_table(number: int) -> None:
                place, table = (pool.owner[0], number), self.tables[number]
                try:
                    learners[place], n_rows[place] = self._fit(pool, table, shared)
                except Exception as error:
                    steps = "its steps" if len(table.targets) > 1 else f"step {table.last_step}"
                    raise LearnerError(
                        f"{traits.name_of(self.estimator)} failed on {steps} of "
                        f"{describe(pool.rank[0])}: {error}"
                    ) from error

            list(parallel_map(fit_table, range(len(self.tables))))

        with restoring_warning_filters:
            list(parallel_map(fit_owner, rows.by_owner()))
        return {"n_rows": n_rows, "learner": learners}

    def predict(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Call each learner once, with all the rows of its series or pool."""
        n_targets = len(self.tables[0].targets)
        values = np.full((len(owner), len(origins), len(self.tables), n_targets), np.nan)
        order = np.argsort(owner, kind="stable")
        pools = np.split(order, np.flatnonzero(np.diff(owner[order])) + 1)
        block = np.empty((len(owner), len(origins), len(self.tables[0].predictors)))
        for number, table in enumerate(self.tables):
            changed = [i for i, column in enumerate(table.predictors) if column.moves or not number]
            columns = [table.predictors[i] for i in changed]
            block[..., changed] = stack(columns, panel.channels, origins).transpose(1, 2, 0)
            usable = np.logical_or(self.accepts_missing, ~np.isnan(block).any(axis=-1))
            for pool in pools:
                learner = parameters["learner"][owner[pool[0]], number]
                series, origin = np.nonzero(usable[pool])
                if learner is not None and len(series):
                    rows = self.present(block[pool[series], origin], table.predictors)
                    with restoring_warning_filters:
                        predicted = np.asarray(learner.predict(rows))
                    values[pool[series], origin, number] = predicted.reshape(len(series), n_targets)
        return values.reshape(len(owner), len(origins), -1).swapaxes(1, 2)

    def learner(self, parameters: Parameters) -> BaseEstimator:
        """Copy the estimator that was fitted, so that the model cannot be changed through it."""
        return deepcopy(np.asarray(parameters["learner"], object).item())

    def linear_terms(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return linear estimators' coefficients and intercepts, undoing any standard scalers."""
        learners, table = np.asarray(parameters["learner"]), self.tables[0]
        coef = np.full((*learners.shape, len(table.targets), len(table.predictors)), np.nan)
        intercept = np.full(coef.shape[:-1], np.nan)
        for place in np.ndindex(learners.shape):
            if learners[place] is not None:
                coef[place], intercept[place] = traits.raw_terms(learners[place])
        return coef, intercept

    @cached_property
    def _template(self) -> BaseEstimator:
        return traits.following_openmp(self.estimator)

    @cached_property
    def _encoding(self) -> str:
        most_levels = max(map(len, self.design.channel_levels.values()), default=0)
        return traits.category_encoding(self.estimator, most_levels)

    @cached_property
    def _needs_frame(self) -> bool:
        return self.reads_labels or traits.selects_by_name(self.estimator)

    @property
    def draws_batches(self) -> bool:
        """Whether the learner builds its own batches of rows."""
        return getattr(self.estimator, "draws_batches", False)

    def _shared_columns(self, pool: Rows) -> tuple[np.ndarray | None, np.ndarray]:
        """Build the columns that all steps share, and mark the rows with no unusable gap there."""
        fixed = [column for column in self.tables[0].predictors if not column.moves]
        lazy = LazyTable(fixed, pool.channels, pool.position)
        block = None if self.draws_batches else lazy[:]
        if self.accepts_missing:
            return block, np.ones(len(lazy), bool)
        return block, lazy.complete() if block is None else ~np.isnan(block).any(axis=1)

    def _fit(
        self, pool: Rows, table: Table, shared: tuple[np.ndarray | None, np.ndarray]
    ) -> tuple[BaseEstimator | None, int]:
        block, usable = shared
        moving = [column for column in table.predictors if column.moves]
        required = [*table.targets, *(() if self.accepts_missing else moving)]
        usable = usable & (pool.origin >= table.first_origin)
        usable &= LazyTable(required, pool.channels, pool.position).complete()
        weights = table.read_weights(pool.channels, pool.position)
        if weights is not None:
            usable &= weights > 0

        def take(chosen: np.ndarray) -> tuple[_FitInput, _FitInput, np.ndarray | None]:
            rows = as_slice(np.flatnonzero(chosen))
            position, weight = pool.position[rows], None if weights is None else weights[rows]
            targets = LazyTable(table.targets, pool.channels, position)
            if block is None:
                return LazyTable(table.predictors, pool.channels, position), targets, weight
            predictors = block[rows]
            # A view is shared between steps, so no learner may write into it.
            predictors.flags.writeable = not isinstance(rows, slice)
            if moving:
                moves = np.array([column.moves for column in table.predictors])
                predictors = np.empty((len(position), len(moves)), order="F")
                predictors[:, ~moves] = block[rows]
                predictors[:, moves] = LazyTable(moving, pool.channels, position)[:]
            response = targets[:] if self.design.multioutput else targets[:][:, 0]
            return self.present(predictors, table.predictors), response, weight

        learner, options = self._new_learner(table)
        if self.validation_start is not None:
            later = usable & (pool.origin + table.targets[0].offset >= self.validation_start)
            usable &= pool.origin + table.last_step < self.validation_start
            if later.any():
                options["X_val"], options["y_val"], weight = take(later)
                options |= {} if weight is None else {"sample_weight_val": weight}
            if "early_stopping" in learner.get_params(deep=False):
                learner.set_params(early_stopping=bool(later.any()))
        if not usable.any():
            return None, 0
        predictors, response, weight = take(usable)
        traits.fit_weighted(learner, predictors, response, weight, **options)
        return learner, len(response)

    def _new_learner(self, table: Table) -> tuple[BaseEstimator, dict[str, object]]:
        """Copy the estimator, and tell it what its columns are in the way it expects."""
        learner = clone(self._template)
        if self.draws_batches:
            return learner, {"columns": table.columns}
        if traits.is_a(learner, "BoostedRidge") and learner.lag_features is None:
            roles = [column.role for column in table.predictors]
            learner.lag_features = [i for i, role in enumerate(roles) if role == "response lag"]
        if names := traits.named_categories(self.estimator):
            reader = traits.final_step(learner)[1]
            reader.set_params(categorical_features=self._places_of(names, table) or None)
        coded = [i for i, column in enumerate(table.predictors) if column.categorical]
        if not coded or self._encoding != "codes":
            return learner, {}
        if traits.is_a(learner, "LGBMModel"):
            return learner, {"categorical_feature": coded}
        named = learner.categorical_features
        if named is not None and not isinstance(named, str):
            coded = sorted({*coded, *np.arange(len(table.predictors))[list(named)].tolist()})
        return learner.set_params(categorical_features=coded), {}

    def _places_of(self, names: Sequence[str], table: Table) -> list[int]:
        """Find the columns that have these names, or that come from variables that do."""
        known = {name for t in self.tables for c in t.predictors for name in (c.name, c.variable)}
        for name in names:
            if name not in known:
                raise ValueError(
                    f"categorical_features names {name!r}, which is no predictor or column. "
                    f"{suggest(name, sorted(known))}"
                )
        return [i for i, c in enumerate(table.predictors) if c.name in names or c.variable in names]

    def present(self, rows: np.ndarray, columns: Sequence[Column]) -> np.ndarray | pd.DataFrame:
        """Name the columns, and restore labels, for a pipeline that works with those."""
        if not self._needs_frame:
            return rows
        frame = pd.DataFrame(rows, columns=[column.name for column in columns])
        for column in (column for column in columns if column.categorical):
            codes = frame[column.name].fillna(-1).astype(int)
            levels = self.design.channel_levels[column.channel]
            frame[column.name] = pd.Categorical.from_codes(codes, list(levels))
        return frame

"""The forecaster that has one scikit-learn learner for each step."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import BaseEstimator

from xforecast.blocks.run import any_lazy, fit_series, map_series
from xforecast.checks import warn
from xforecast.display import Facts, estimator_text
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.forecasters.field_kinds import learn_fields
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.assembly import GROUP, LEARNT, RANK
from xforecast.kernels.fitting import Fitting, Measuring
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.lending import Borrowing, Tallying
from xforecast.kernels.requests import Call
from xforecast.kernels.stepwise import Stepwise
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.categories import learn_levels
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis, Layout, Pool
from xforecast.labels.source import Source
from xforecast.learners.choice import engine_for
from xforecast.learners.engine import Engine
from xforecast.learners.estimator_engine import EstimatorEngine
from xforecast.learners.limits import check_options, check_size
from xforecast.learners.linear.anchored_engine import AnchoredEngine
from xforecast.learners.linear.borrowing import LEAST_LENDERS, LendingEngine


@dataclass(frozen=True, eq=False)
class Regression(Forecaster):
    """Its state is the engine's (*series, group, table, ...) parameters, and `LEARNT`."""

    engine: Engine
    shared: tuple[Hashable, ...]  # the dimensions along which series share learners
    groups: tuple[Axis, ...]
    validation: float | None = 0.0  # None if a file did not record it, nor ``sample``
    sample: int | None = None

    @property
    def design(self) -> Design:
        """The description of the columns."""
        return self.engine.design

    @property
    def needs(self) -> Needs:
        """What its columns read."""
        return Needs((self.design,))

    @property
    def recipe(self) -> RegressionRecipe:
        """The arguments of ``fit``, normalised."""
        if self.validation is None:
            raise ValueError(
                "This model comes from a version 1 file, which did not record validation= and "
                "sample=. Fit it once more with ds.direct.fit, and from then on refit will work."
            )
        design, groupby = replace(self.design, levels={}), tuple(str(g.name) for g in self.groups)
        return RegressionRecipe(
            design, self.engine.estimator, self.shared, groupby, self.validation, self.sample
        )

    @property
    def parameters(self) -> dict[str, Any]:
        """The engine's part of the state."""
        return {name: array for name, array in self.state.items() if name != LEARNT}

    @property
    def pools(self) -> bool:
        """Whether series share learners."""
        return bool(self.shared)

    def borrows(self, training: Training) -> bool:
        """Tell whether a series' effects of its plans depend on the other series."""
        return _borrows(self.engine, self.layout(training))

    def layout(self, training: Training) -> Layout:
        """Say which series share learners."""
        return Layout(training.axes, self.shared, self.groups, training.open_along)

    def state_for(self, training: Training, source: Source) -> dict[Hashable, Array]:
        """Find each series' learners, its group and the numbers of its transforms."""
        # A series that is new to a pool may lack those numbers, but must not fail the rest.
        training = replace(training, open_along=(*training.open_along, *self.shared))
        layout = self.layout(training)
        arrays: dict[Hashable, Array] = {
            name: layout.parameters_for(array, source) for name, array in self.parameters.items()
        }
        arrays[GROUP] = layout.group_numbers(source, lazy=True)
        return arrays | training.learnt_for(self.design, self.state, source)

    def working_size(self, call: Call) -> int:
        """Count the numbers in a series' table."""
        return Stepwise(self.engine, call).working_size

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile."""
        groups, ungrouped = tile.arrays[GROUP], tile.flat(GROUP) < 0
        tile = Tile({**tile.arrays, GROUP: np.maximum(groups, 0)}, tile.shape)
        values = Stepwise(self.engine, call)(tile, response)
        values[np.broadcast_to(ungrouped, tile.size)] = np.nan
        return {VALUES: values}

    def facts(self, training: Training) -> Facts:
        """Name the learner, and count its fitted copies."""
        n_rows = self.state["n_rows"]
        count = (
            "not yet computed" if is_dask_collection(n_rows) else f"{(n_rows > 0).sum():,} fitted"
        )
        if owners := self.layout(training).owners:
            count += f", one set for each {' and '.join(str(axis.name) for axis in owners)}"
        elif training.axes:
            count += ", shared by all series"
        return [("Learner", estimator_text(self.engine.estimator)), ("Learners", count)]

    def report(self, training: Training, source: Source, quiet: bool) -> None:
        """Raise if no series got a learner, and warn once if some that have data got none."""
        design, n_rows, has_data = self.design, self.state["n_rows"], training.has_data
        if n_rows.all():
            return
        if not n_rows.any():
            training.require_data(design.response)
            raise ValueError(
                f"No series could be fitted: every row has a gap"
                f"{' or no weight' if design.weights else ''}, and a row needs "
                f"{design.max_lag + design.horizon[0]} times. Use fewer lags or "
                "transform=[xf.FillForward(n)], drop predictors that are always missing, or "
                "check the clock with freq=."
            )
        layout = self.layout(training)
        groups = layout.group_numbers(source)[..., None]
        complete = self._has_learner().all(axis=-1)
        lacking = has_data & ~np.take_along_axis(complete, groups, axis=-1)[..., 0]
        if lacking.any() and not quiet:
            ranks = layout.ranks()[lacking]
            names = dict.fromkeys(map(layout.describe, ranks[:3]))
            warn(
                f"{len(ranks):,} of {has_data.sum():,} series have data but too few complete rows "
                f"to fit every step, such as {'; '.join(names)}. Those steps are NaN. Use fewer "
                "lags, pool=, or transform=[xf.FillForward(n)]."
            )

    def _has_learner(self) -> Array:
        """Mark the (*series, group, table) that can forecast. The default learner needs no row."""
        if "intercept" not in self.state:
            return self.state["n_rows"] > 0
        return ~np.isnan(self.state["intercept"][..., 0])


@dataclass(frozen=True)
class RegressionRecipe:
    """One design, one learner, and who shares it."""

    design: Design
    estimator: BaseEstimator
    pool: Pool = None
    groupby: tuple[str, ...] = ()
    validation: float = 0.0  # the trailing share of the times
    sample: int | None = None

    @property
    def variables(self) -> set[str]:
        """The variables that fitting reads."""
        return Needs((self.design,)).variables | set(self.groupby)

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[Regression, Training]:
        """Fit every learner."""
        design, source, n_times = self.design, inputs.source, inputs.n_times
        layout = Layout.of(source, self.pool, self.groupby)
        n_validating = max(round(self.validation * n_times), 1) if self.validation else 0
        self._check_length(n_times - n_validating)
        assembly, data, _ = inputs.assemble(Needs((design,), design.weights), design.horizon[-1])
        if labelled := {name: data.arrays[name, "the data"] for name in design.categorical}:
            design = replace(design, levels=learn_levels(labelled))

        engine = engine_for(self.estimator, design)
        check_options(engine, bool(n_validating), self.sample is not None)
        groups, ranks = layout.group_numbers(source), np.zeros((1,) * len(data.shape), int)
        if isinstance(engine, EstimatorEngine):
            ranks = layout.ranks()
            engine = self._sized(engine, inputs, layout, groups, lazy or any_lazy(data.arrays))
            engine = replace(
                engine, validation_start=n_times - n_validating if n_validating else None
            )
        arrays = {**data.arrays, GROUP: groups, RANK: ranks}
        fields = learn_fields(design, inputs, n_validating, lazy)
        for field in fields:
            arrays |= field.arrays_for(inputs, range(inputs.first, inputs.last + 1))
        data = Tile(arrays, data.shape)
        measuring = Measuring(assembly, design, n_validating)

        def train(part: Engine) -> tuple[Arrays, Arrays]:
            kernel = Fitting(measuring, part, layout.shared_axes, layout.n_groups, layout.describe)
            measured, parameters = fit_series(kernel, data, lazy)
            if isinstance(part, LendingEngine):
                parameters = _with_effects_shared(part, parameters, layout)
            return measured, parameters

        trainer = LendingEngine(engine.estimator, design) if _borrows(engine, layout) else engine
        (measured, *_), passes = zip(*map(train, trainer.passes()), strict=True)
        state = dict(passes[0])
        if len(passes) > 1:
            tables = len(data.shape) + 1
            state = {k: np.concatenate([p[k] for p in passes], tables) for k in state}
        if LEARNT in measured:
            state[LEARNT] = measured[LEARNT]
        options = layout.shared, layout.groups, self.validation, self.sample
        regression = Regression(engine, *options, state=state, fields=fields)
        return regression, Training.of(inputs, layout, measured)

    def _check_length(self, n_times: int) -> None:
        last = self.design.tables[-1]
        if (needed := last.first_origin + last.last_step + 1) > n_times:
            raise ValueError(
                f"One training row for step {last.last_step} spans {needed:,} times, but there "
                f"are only {n_times:,} to train on. Use fewer lags, a shorter horizon or more data."
            )

    def _sized(
        self, engine: EstimatorEngine, inputs: Inputs, layout: Layout, groups: Array, lazy: bool
    ) -> EstimatorEngine:
        """Set the share of rows to sample, and refuse a table too large for the learner."""
        source, first = inputs.source, engine.tables[0]
        n_origins = len(inputs.ticks) - first.first_origin - first.last_step
        n_gathered = math.prod(source.shape[axis] for axis in layout.shared_axes)
        pool_size = n_gathered * np.bincount(groups.ravel()).max() / groups.size
        # The share must not depend on values, which a lazy array does not show.
        share = 1.0 if self.sample is None else min(self.sample / max(pool_size * n_origins, 1), 1)
        response = source.array(source.response, (source.dim,))
        if layout.shared and isinstance(response, np.ndarray):
            # Land cells and ragged starts are no rows, and would get a feasible job refused.
            present = np.count_nonzero(response == response, axis=-1)
            n_origins *= present.sum(layout.shared_axes).max() / (n_gathered * response.shape[-1])
        check_size(
            engine, int(pool_size * n_origins * share), int(n_gathered * n_origins * share), lazy
        )
        return replace(engine, sample_share=share)


def _borrows(engine: Engine, layout: Layout) -> bool:
    """Tell whether the default learners of many series share the effects of their plans.

    The cells of a grid do not, so that each block of a large one is still fitted on its own.
    """
    design, owners = engine.design, layout.owners
    return (
        type(engine) is AnchoredEngine
        and bool(design.known_ahead and not design.multioutput)
        and math.prod(axis.size for axis in owners) >= LEAST_LENDERS
        and all(axis.names_things for axis in owners)
    )


def _with_effects_shared(engine: LendingEngine, parameters: Arrays, layout: Layout) -> Arrays:
    places = Tile(parameters, parameters["n_rows"].shape[:-2])
    every_axis = tuple(range(len(places.shape)))
    common = fit_series(Tallying(engine, layout.n_groups, every_axis), places)[1]
    return map_series(
        Borrowing(engine, layout.n_groups), Tile({**parameters, **common}, places.shape)
    )

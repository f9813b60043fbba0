"""Everything that ``fit`` was asked, so that it can be asked again of other data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from xforecast.blocks.run import fit_series
from xforecast.features.design import Design
from xforecast.kernels.assembly import GROUP, RANK
from xforecast.kernels.fitting import Training
from xforecast.kernels.tiles import Tile
from xforecast.labels.categories import learn_levels
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Layout
from xforecast.learners.choice import engine_for
from xforecast.learners.engine import Engine
from xforecast.learners.estimator_engine import EstimatorEngine
from xforecast.learners.limits import check_options, check_size
from xforecast.model.fitted import Fitted


class Blend(NamedTuple):
    """The fits whose forecasts a model averages, with their shares. Most models have one."""

    members: tuple[Fitted, ...]
    shares: tuple[float, ...] = (1.0,)
    leaderboard: pd.DataFrame | None = None


class Refittable(Protocol):
    """A way to get a model's fits from data."""

    @property
    def design(self) -> Design:
        """A design that names every variable it may read."""

    @property
    def groupby(self) -> Any:
        """The variables that group series."""

    def blend(self, inputs: Inputs, lazy: bool = False, quiet: bool = False) -> Blend:
        """Learn everything afresh from ``inputs``."""


@dataclass(frozen=True)
class Recipe:
    """One design, one learner, and who shares it."""

    design: Design
    estimator: Any
    pool: Any = None
    groupby: Any = None
    validation: float = 0.0  # the trailing share of the times
    sample: int | None = None

    def blend(self, inputs: Inputs, lazy: bool = False, quiet: bool = False) -> Blend:
        """Fit, and report the series that were left out."""
        fitted = self.fit(inputs, lazy)
        if not lazy:
            fitted.report_unfitted(inputs.source, quiet)
        return Blend((fitted,))

    def fit(self, inputs: Inputs, lazy: bool = False) -> Fitted:
        """Fit every learner."""
        source, n_times = inputs.source, inputs.last - inputs.first + 1
        layout = Layout.of(source, self.pool, self.groupby)
        n_validating = max(round(self.validation * n_times), 1) if self.validation else 0
        self._check_length(n_times - n_validating)
        assembly, data, _ = inputs.assemble(self.design, self.design.horizon[-1], weighted=True)
        labelled = {name: data.arrays[name, "the data"] for name in self.design.categorical}
        design = replace(self.design, levels=learn_levels(labelled)) if labelled else self.design
        assembly = replace(assembly, design=design)

        engine = engine_for(self.estimator, design)
        check_options(engine, bool(n_validating), self.sample is not None)
        groups, ranks = layout.group_numbers(source), np.zeros((1,) * len(data.shape), int)
        if isinstance(engine, EstimatorEngine):
            ranks = layout.ranks()
            engine = self._sized(engine, inputs, layout, groups)
            engine = replace(
                engine, validation_start=n_times - n_validating if n_validating else None
            )
        data = Tile({**data.arrays, GROUP: groups, RANK: ranks}, data.shape)

        def train(part: Engine) -> tuple[Any, Any]:
            kernel = Training(
                assembly, part, layout.shared_axes, layout.n_groups, layout.describe, n_validating
            )
            return fit_series(kernel, data, lazy)

        statistics, passes = zip(*map(train, engine.passes()), strict=True)
        parameters = passes[0]
        if len(passes) > 1:
            tables = len(data.shape) + 1
            parameters = {k: np.concatenate([p[k] for p in passes], tables) for k in parameters}
        fitted = Fitted(engine, layout, parameters, statistics[0])
        return fitted if lazy else fitted.computed()

    def _check_length(self, n_times: int) -> None:
        last = self.design.tables[-1]
        if (needed := last.first_origin + last.last_step + 1) > n_times:
            raise ValueError(
                f"One training row for step {last.last_step} spans {needed:,} times, but there "
                f"are only {n_times:,} to train on. Use fewer lags, a shorter horizon or more data."
            )

    def _sized(
        self, engine: EstimatorEngine, inputs: Inputs, layout: Layout, groups: np.ndarray
    ) -> EstimatorEngine:
        """Set the share of rows to sample, and refuse a table too large for the learner."""
        source, first = inputs.source, engine.tables[0]
        n_origins = len(inputs.ticks) - first.first_origin - first.last_step
        n_gathered = math.prod(source.shape[axis] for axis in layout.shared_axes)
        n_members = n_gathered * np.bincount(groups.ravel()).max() / groups.size
        # The share must not depend on values, which a lazy array does not show.
        share = 1.0 if self.sample is None else min(self.sample / max(n_members * n_origins, 1), 1)
        response = source.array(source.response, (source.dim,))
        if layout.shared and isinstance(response, np.ndarray):
            # Land cells and ragged starts are no rows, and would get a feasible job refused.
            present = np.count_nonzero(response == response, axis=-1)
            n_origins *= present.sum(layout.shared_axes).max() / (n_gathered * response.shape[-1])
        check_size(engine, int(n_members * n_origins * share), int(n_gathered * n_origins * share))
        return replace(engine, sample_share=share)

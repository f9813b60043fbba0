"""The forecaster that runs a pretrained network, and learns nothing from the training data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from xforecast.checks import flag, listing, whole_number
from xforecast.display import Facts
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.contexts import Contexts, context_starts, lacks_past
from xforecast.kernels.forecasting import SPREAD, VALUES
from xforecast.kernels.quantile_tables import QuantileTable
from xforecast.kernels.requests import Call, Request
from xforecast.kernels.spreading import limits_of
from xforecast.kernels.tiles import Arrays, Tile
from xforecast.labels.inputs import Inputs
from xforecast.learners.chronos.checkpoints import Checkpoint
from xforecast.learners.chronos.pipelines import forecast_quantiles
from xforecast.learners.chronos.pretrained import Pretrained
from xforecast.threads import progress_bar, showing_progress


@dataclass(frozen=True, eq=False)
class ZeroShot(Forecaster):
    """Gives the network each series' last ``context`` times, or all since training began.

    It holds no weights, which are loaded when it first forecasts. It is its own recipe.
    """

    checkpoint: Checkpoint
    design: Design  # names the variables; their lags stand for the whole context
    context: int
    progress: bool = True

    @classmethod
    def of(cls, learner: Pretrained, design: Design) -> ZeroShot:
        """Check the settings, and pin the network's version."""
        context = None if learner.context is None else whole_number(learner.context, "context")
        progress = flag(learner.progress, "progress")
        checkpoint = Checkpoint.find(learner.name_or_folder, learner.revision)
        name, longest = checkpoint.name, checkpoint.longest_context
        if context is not None and context > longest:
            raise ValueError(f"{name!r} reads at most {longest:,} times. Use a shorter context=.")
        if (names := Needs((design,)).predictor_names) and not checkpoint.reads_predictors:
            raise ValueError(
                f"{name!r} reads only the response, so it cannot use {listing(names)}. Leave "
                "that out, or use Chronos-2 with learner='pretrained'."
            )
        # Every step reads the whole plan, as with one learner for all steps. Gaps are left to the
        # network, and a series counts as stopped when it would for the default learner.
        design = replace(design, multioutput=bool(design.known_ahead), estimates_gaps=True)
        return cls(checkpoint, design, context or longest, progress)

    @property
    def needs(self) -> Needs:
        """The variables, and the weights that mark times as not counting."""
        return Needs((self.design,), self.design.weights)

    @property
    def recipe(self) -> ZeroShot:
        """Itself."""
        return self

    @property
    def pools(self) -> bool:
        """One network serves every series, new ones included."""
        return True

    @property
    def extra_past(self) -> int:
        """The context."""
        return self.context

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[ZeroShot, Training]:
        """Measure each series, and fetch the weights so that forecasts need no connection."""
        self.checkpoint.folder()
        return self, Training.measured(inputs, self.design)[0]

    def serving(self, request: Request) -> ZeroShot:
        """Refuse what needs the dependence between errors, or a predictor's unknown future."""
        if request.n_spread and (request.cumulative or request.quantiles is None):
            raise ValueError(
                "A pretrained model gives the quantiles of each step alone. For samples or the "
                "quantiles of totals, use model = model.calibrate() first."
            )
        if self.design.observed and (last := request.steps[-1]) > self.design.horizon[-1]:
            raise ValueError(
                f"A pretrained model does not feed forecasts back, so with predictors= it stops "
                f"at its horizon. Fit with horizon={last}, which trains nothing."
            )
        return self

    def working_size(self, call: Call) -> int:
        """Count the table of quantiles, and the arrays that place the contexts."""
        table = len(call.steps) * len(call.origins) * (len(self.checkpoint.levels) + 4)
        return table + 3 * call.assembly.width

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile's means, and its quantiles if they are asked for."""
        table, levels = self.table(call, tile, response), call.request.quantiles
        return {VALUES: table.mean()} | (
            {} if levels is None else {SPREAD: table.at(ndtri(levels))}
        )

    def table(self, call: Call, tile: Tile, response: np.ndarray) -> QuantileTable:
        """Run the network from each origin of each series."""
        self._require_past(call)
        design, levels, steps = self.design, self.checkpoint.levels, np.array(call.steps)
        contexts = Contexts(design, self.context, call, tile, response)
        values = np.full((tile.size, len(steps), len(call.origins), len(levels)), np.nan)
        # A step's result depends a little on how far the network is asked to go. So steps past
        # the horizon have a run of their own, and asking for them leaves the others as they were.
        within = steps <= design.horizon[-1]
        runs = [
            (np.flatnonzero(wanted), made, batch)
            for wanted, made in ((within, design.horizon), (~within, design.steps_up_to(steps[-1])))
            if wanted.any()
            for batch in contexts.batches(made[-1])
        ]
        with showing_progress("Forecasting", self.progress), progress_bar(len(runs)) as advance:
            for places, made, (series, origins) in runs:
                batch = [contexts.read(*pair, made) for pair in zip(series, origins, strict=True)]
                found = forecast_quantiles(self.checkpoint, batch, made[-1])
                values[series[:, None], places, origins[:, None]] = found[:, steps[places] - 1]
                advance()
        return QuantileTable(values, levels, *limits_of(tile, None))

    def facts(self, training: Training) -> Facts:
        """Name the network, and say how much of the past it reads."""
        name, revision = self.checkpoint.name, self.checkpoint.revision[:7]
        kind = "digest" if Path(name).is_absolute() else "revision"
        context = f"the last {self.context:,} times, or all since training began"
        return [("Pretrained", f"{name} ({kind} {revision})"), ("Context", context)]

    def _require_past(self, call: Call) -> None:
        """Raise unless some origin has its whole context. The others are left blank."""
        if lacks_past(call, self.context).all():
            origin, where = call.origins[-1], "" if call.has_future else " as history="
            needed = origin - context_starts(call, self.context)[-1] + 1
            raise ValueError(
                f"{self.checkpoint.name!r} reads the last {self.context:,} times, or all since "
                f"training began. That needs {needed:,} times up to the origin, but the data has "
                f"{max(origin - call.assembly.start + 1, 0):,}. Pass more of the past{where}, or "
                "fit on this data, or with a shorter xf.Pretrained(context=)."
            )

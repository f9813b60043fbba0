"""Forecasters with no learner: naive, seasonal naive and climatology."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from xforecast.display import Facts
from xforecast.features.columns import shifted
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.features.panel import undo_transforms
from xforecast.features.seasons import Pace
from xforecast.features.transforms import Standardize
from xforecast.features.trends import Anomaly
from xforecast.forecasters.arguments import with_gaps_estimated
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.assembly import learnt_in
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Call
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Source

BASELINES = ("naive", "seasonal_naive", "climatology")


@dataclass(frozen=True, eq=False)
class Baseline(Forecaster):
    """Repeats the design's last response lags, or with none forecasts no anomaly.

    It learns only its transforms, so it is its own recipe.
    """

    name: str
    design: Design

    @classmethod
    def named(cls, name: str, design: Design, n_times: int) -> Baseline:
        """Give a design the lags, or the transform, that makes it the named baseline."""
        season = design.pace.season
        design = with_gaps_estimated(design)
        if name != "climatology":
            period = season if name == "seasonal_naive" else 1
            return cls(name, replace(design, response_lags=tuple(range(1, period + 1))))
        transforms = design.transforms
        if not design.transforms_of(Anomaly):
            if repeats_year(design.pace, n_times):
                transforms += (Anomaly("year").on(design.pace),)
            elif n_times >= 2 * season > 2:
                transforms += (Anomaly(season).on(design.pace),)
            elif not design.transforms_of(Standardize):
                transforms += (Standardize(),)  # with no cycle, the climatology is the mean
        return cls(name, replace(design, response_lags=(), transforms=transforms))

    @property
    def needs(self) -> Needs:
        """The response, and the weights that mark times as not counting."""
        return Needs((self.design,), self.design.weights)

    @property
    def recipe(self) -> Baseline:
        """Itself, unfitted."""
        return replace(self, state={})

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[Baseline, Training]:
        """Measure each series."""
        if inputs.n_times < self.design.max_lag:
            raise ValueError(
                f"{self.name!r} repeats the last {self.design.max_lag:,} times, but there are "
                f"only {inputs.n_times:,}. Use a shorter season=, or 'naive'."
            )
        training, state = Training.measured(inputs, self.design)
        return replace(self, state=state), training

    def state_for(self, training: Training, source: Source) -> dict[Hashable, Array]:
        """Find the numbers of each series' transforms."""
        return training.learnt_for(self.design, self.state, source)

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile."""
        design, period = self.design, len(self.design.response_lags)
        learnt = learnt_in(tile, design)
        values = np.zeros((tile.size, len(call.steps), len(call.origins)))
        if period:
            response = call.assembly.counted(tile, response, call.trained.stop)
            past = call.assembly.channels(design, tile, response, learnt)["value", design.response]
        for number, step in enumerate(call.steps):
            if period:
                values[:, number] = shifted(past, call.origins, -(-step % period))
            timeline = call.timeline_at(step)
            values[:, number] = undo_transforms(design, values[:, number], learnt, timeline)
        return {VALUES: values}

    def facts(self, training: Training) -> Facts:
        """Name the baseline."""
        return [("Baseline", self.name.replace("_", " "))]


def repeats_year(pace: Pace, n_times: int) -> bool:
    """Tell whether the times cover two years, in steps too short for a season to span one."""
    days = pace.step_days
    return bool(days is not None and days < 10 and n_times * days >= 2 * 364)

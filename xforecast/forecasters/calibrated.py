"""The forecaster that adds quantiles to another's point forecasts."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from xforecast.display import Facts
from xforecast.features.needs import Needs
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.forecasting import SPREAD, VALUES
from xforecast.kernels.requests import Call, Request, clip
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.source import Source

LEVELS = np.linspace(0, 1, 1001)


@dataclass(frozen=True, eq=False)
class Calibrated(Forecaster):
    """A quantile is the point forecast plus the series' scale times the step's error quantile.

    Its one part makes the point forecasts, and its state is each series' ``"scale"``.
    """

    steps: tuple[int, ...]
    errors: np.ndarray  # (step, level): the quantiles of scaled errors, at LEVELS
    log_offset: float | None = None  # if set, errors are between logarithms

    @property
    def needs(self) -> Needs:
        """What the point forecasts read."""
        return self.parts[0].needs

    @property
    def recipe(self) -> Recipe:
        """How the point forecaster was made."""
        return self.parts[0].recipe

    def serving(self, request: Request) -> Forecaster:
        """Leave point forecasts to its part. Refuse steps that were not measured, and totals."""
        if not request.n_spread:
            return self.parts[0]
        if (last := request.steps[-1]) > self.steps[-1]:
            raise ValueError(
                f"The model is calibrated to step {self.steps[-1]}, not {last}. "
                f"Use model.calibrate(steps={last})."
            )
        if request.cumulative:
            raise ValueError(
                "Quantiles of single steps do not add up to those of a total. Ask for only one."
            )
        return self

    def state_for(self, training: Training, source: Source) -> dict[Hashable, Array]:
        """Find each series' scale."""
        scale, needed_by = self.state["scale"], "the intervals' width"
        return {"scale": training.layout.per_series_for(scale, source, needed_by=needed_by)}

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile, with quantiles."""
        point = clip(self.run_part(0, call, tile, response)[VALUES], tile)
        levels = call.request.quantiles
        assert levels is not None
        rows = self.errors[np.searchsorted(self.steps, call.steps)]
        table = np.array([np.interp(levels, LEVELS, row) for row in rows])
        errors = tile.flat("scale")[:, None, None, None] * table[:, None]
        if self.log_offset is None:
            return {VALUES: point, SPREAD: point[..., None] + errors}
        spread = (point[..., None] + self.log_offset) * np.exp(errors) - self.log_offset
        return {VALUES: point, SPREAD: spread}

    def facts(self, training: Training) -> Facts:
        """Say how far the quantiles reach."""
        calibrated = ("Intervals", f"calibrated to step {self.steps[-1]}")
        return [*self.parts[0].facts(training), calibrated]


def point_forecaster(forecaster: Forecaster) -> Forecaster:
    """Return the forecaster without its calibration, if it has one."""
    return forecaster.parts[0] if isinstance(forecaster, Calibrated) else forecaster

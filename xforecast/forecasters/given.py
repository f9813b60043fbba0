"""Point forecasts that are made with all series in view, and are then finished tile by tile."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xforecast.display import Facts
from xforecast.features.needs import Needs
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.calibrated import Calibration, point_forecaster
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Call
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Source


class Job(NamedTuple):
    """Which point forecasts a call needs. Origins are ticks."""

    inputs: Inputs
    origins: range
    steps: tuple[int, ...]
    has_future: bool


@dataclass(frozen=True, eq=False)
class Adjusting(Forecaster):
    """Wraps one part, whose forecasts of all series it changes together."""

    @abstractmethod
    def adjusted(self, values: Array, job: Job, training: Training, bounds: Bounds) -> Array:
        """Change its part's (*series, step, origin) forecasts, which may be lazy."""

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Refuse, since `Fitted.run` puts `Given` forecasts in its place."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Given(Forecaster):
    """Stands in for a forecaster in one call. Its state is that call's `VALUES`."""

    stands_for: Needs
    pooled: bool

    @property
    def needs(self) -> Needs:
        """What the forecasts were made from, which decides where they are blank."""
        return self.stands_for

    @property
    def recipe(self) -> Recipe:
        """Nothing, since it lasts for one call."""
        raise NotImplementedError

    @property
    def pools(self) -> bool:
        """Whether new series could be forecast."""
        return self.pooled

    def state_for(self, training: Training, source: Source) -> dict[Hashable, Array]:
        """Return the forecasts, which are of the call's own series."""
        return {VALUES: self.state[VALUES]}

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Return a tile's part of them."""
        return {VALUES: tile.flat(VALUES).astype(float)}

    def facts(self, training: Training) -> Facts:
        """List nothing."""
        return []


def unadjusted(forecaster: Forecaster) -> Forecaster:
    """Return the forecaster that lies under any calibration and adjustment."""
    point = point_forecaster(forecaster)
    return point.parts[0] if isinstance(point, Adjusting) else point


def with_point_forecaster(forecaster: Forecaster, point: Forecaster) -> Forecaster:
    """Put other point forecasts under a forecaster's calibration, if it has one."""
    return replace(forecaster, parts=(point,)) if isinstance(forecaster, Calibration) else point

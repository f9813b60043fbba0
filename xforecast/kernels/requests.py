"""What a call asks of a forecaster, in terms of one tile's panel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xforecast.features.columns import shifted
from xforecast.features.needs import Needs
from xforecast.kernels.assembly import Assembly
from xforecast.kernels.tiles import Tile

LOW, HIGH = "lower bound", "upper bound"  # of each series, in the tile if there are any
MOST_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class Request:
    """Which forecasts a call wants from each origin."""

    steps: tuple[int, ...]
    cumulative: bool = False
    quantiles: np.ndarray | None = None
    samples: int = 0
    seed: int = 0

    @property
    def n_spread(self) -> int:
        """The length of the last axis of `SPREAD`; 0 if only point forecasts are wanted."""
        return self.samples if self.quantiles is None else len(self.quantiles)

    @property
    def is_total(self) -> bool:
        """Whether it wants quantiles of totals."""
        return self.cumulative and self.quantiles is not None

    @property
    def is_joint(self) -> bool:
        """Whether the answer depends on how errors go together."""
        return self.is_total or self.samples > 0


@dataclass(frozen=True)
class Call:
    """A request placed on the panel that a tile's arrays are assembled into."""

    request: Request
    assembly: Assembly
    origins: range
    has_future: bool
    trained: range  # the panel's times that lie in the training period
    warm_up: int = 0  # how many times running features need, if the data begins late

    @property
    def begins_late(self) -> bool:
        """Whether training saw times before the first one that is read."""
        return self.assembly.start > self.trained.start

    @property
    def steps(self) -> tuple[int, ...]:
        """The steps to forecast."""
        return self.request.steps

    def timeline_at(self, step: int) -> dict[str, np.ndarray]:
        """Return the calendar fields at a step's target times."""
        return {k: shifted(v, self.origins, step) for k, v in self.assembly.timeline.items()}

    def blank_outside_data(self, values: np.ndarray, needs: Needs) -> None:
        """Blank the origins that would read before the data, or a plan after it."""
        assembly, origins = self.assembly, self.origins
        for number, step in enumerate(self.steps):
            first = assembly.start + needs.first_origin(step)
            if self.warm_up:
                first = max(first, assembly.start + self.warm_up - 1)
            values[:, number, : max(-((origins.start - first) // origins.step), 0)] = np.nan
            if needs.known_ahead and not self.has_future:
                # Neither a filled gap nor a tolerant learner may stand in for an unknown future.
                last = assembly.stop - 1 - needs.furthest_read(step)
                values[:, number, max((last - origins.start) // origins.step + 1, 0) :] = np.nan

    def holes_in_plan(self, tile: Tile, name: str) -> np.ndarray:
        """Mark the (series or 1, step, origin) forecasts that lack a leading value."""
        assembly, needs, origins = self.assembly, self.assembly.needs, self.origins
        if name in needs.issued:
            issues = (assembly.issue(tile, name, step) for step in self.steps)
            return np.stack([np.isnan(shifted(issue, origins, 0)) for issue in issues], axis=1)
        missing = pd.isna(assembly.variable(tile, name))
        holes = np.zeros((len(missing), len(self.steps), len(origins)), bool)
        for number, step in enumerate(self.steps):
            for lag in (lag for lag in needs.leading_lags[name] if lag < step):
                holes[:, number] |= shifted(missing, origins, step - lag)
        return holes


def clip(values: np.ndarray, tile: Tile) -> np.ndarray:
    """Hold (series, ...) values within each series' bounds, in place."""
    for key, limit in (LOW, np.maximum), (HIGH, np.minimum):
        if key in tile.arrays:
            limit(values, tile.flat(key).reshape(-1, *(1,) * (values.ndim - 1)), out=values)
    return values

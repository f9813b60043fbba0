"""What every forecast goes through, whichever forecaster makes it and whichever call asks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from xforecast.features.columns import shifted
from xforecast.features.needs import Needs
from xforecast.kernels.assembly import HAS_DATA, Assembly
from xforecast.kernels.tiles import Arrays, Outputs, Tile

VALUES = "values"  # point forecasts, as (series, step, origin)
SPREAD = "spread"  # quantiles, along one more axis
UNSERVED = "unserved"  # whether a series that has data lacks a forecast for some step
BATCH_VALUES = 2**21
MOST_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class Request:
    """Which forecasts a call wants from each origin."""

    steps: tuple[int, ...]
    cumulative: bool = False
    quantiles: np.ndarray | None = None

    @property
    def n_spread(self) -> int:
        """The length of the last axis of `SPREAD`; 0 if only point forecasts are wanted."""
        return 0 if self.quantiles is None else len(self.quantiles)


@dataclass(frozen=True)
class Call:
    """A request placed on the panel that a tile's arrays are assembled into."""

    request: Request
    assembly: Assembly
    origins: range
    has_future: bool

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


@dataclass(frozen=True)
class Forecasting:
    """Runs a forecaster on a tile, and blanks what the data cannot support.

    With ``targets``, those times take the place of origins, each step from its own origin.
    """

    call: Call
    run: Callable[[Call, Tile, np.ndarray], Arrays]
    working_size: int  # how many numbers ``run`` holds for each series
    dtype: DTypeLike
    targets: np.ndarray | None = None

    @property
    def outputs(self) -> Outputs:
        """The forecasts, and which series were left without."""
        n_spread = self.call.request.n_spread
        length = len(self.call.origins if self.targets is None else self.targets)
        shape = (len(self.call.steps), length)
        spread = {SPREAD: ((*shape, n_spread), self.dtype)} if n_spread else {}
        return {VALUES: (shape, self.dtype), UNSERVED: ((), bool), **spread}

    @property
    def tile_size(self) -> int:
        """How many series to forecast at a time."""
        call, assembly = self.call, self.call.assembly
        results = (3 + call.request.n_spread) * len(call.steps) * len(call.origins)
        per_series = self.working_size + results + assembly.width * len(assembly.pieces)
        return max(BATCH_VALUES // per_series, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Forecast a tile."""
        call = self.call
        response = call.assembly.variable(tile, call.assembly.needs.response)
        made = dict(self.run(call, tile, response))
        values = made[VALUES]
        call.blank_outside_data(values, call.assembly.needs)
        has_data = self._blank_without_past(values, tile, response)
        if call.request.cumulative:
            made[VALUES] = values = values.cumsum(axis=1)
        if SPREAD in made:
            made[SPREAD][np.isnan(values)] = np.nan
        if self.targets is not None:
            made = {key: self._at_targets(array, self.targets) for key, array in made.items()}
        return {**made, UNSERVED: has_data & np.isnan(made[VALUES]).all(axis=-1).any(axis=-1)}

    def _blank_without_past(
        self, values: np.ndarray, tile: Tile, response: np.ndarray
    ) -> np.ndarray:
        """Blank the series that have had no value yet. Return which have one by the end."""
        trained = np.broadcast_to(tile.flat(HAS_DATA), tile.size)
        has_data = trained.copy()
        if not trained.all():
            seen = np.logical_or.accumulate(~np.isnan(response[~trained]), axis=-1)
            started = shifted(seen, self.call.origins, 0)[:, None]
            values[~trained] = np.where(started, values[~trained], np.nan)
            has_data[~trained] = seen[:, -1]
        return has_data

    def _at_targets(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        stamped = np.empty((*values.shape[:2], len(targets), *values.shape[3:]), self.dtype)
        whole = targets[-1] - targets[0] + 1 == len(targets)
        for number, step in enumerate(self.call.steps):
            places = targets - step - self.call.origins.start
            stamped[:, number] = values[
                :, number, slice(places[0], places[-1] + 1) if whole else places
            ]
        return stamped

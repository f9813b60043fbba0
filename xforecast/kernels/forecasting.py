"""Forecasting from any origins of a tile. Predictions, forecasts and backtests all run this."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xforecast.features.columns import TARGET, shifted
from xforecast.features.panel import Carried, Panel, derive, undo_transforms
from xforecast.features.windows import Rolling
from xforecast.kernels.assembly import GROUP, HAS_DATA, LEARNT, Assembly
from xforecast.kernels.tiles import Arrays, Outputs, Tile
from xforecast.learners.engine import Engine, Parameters

VALUES, UNSERVED = "values", "unserved"
BATCH_VALUES = 2**21


@dataclass(frozen=True)
class Forecasting:
    """Gives (series, step, origin) forecasts in the response's units.

    With ``targets``, the last axis is those times instead, each step from its own origin.
    """

    assembly: Assembly
    engine: Engine
    origins: range
    steps: tuple[int, ...]
    dtype: Any
    cumulative: bool = False
    targets: np.ndarray | None = None
    has_future: bool = False

    @property
    def outputs(self) -> Outputs:
        """The forecasts, and whether a series that has data was left without."""
        length = len(self.origins if self.targets is None else self.targets)
        return {VALUES: ((len(self.steps), length), self.dtype), UNSERVED: ((), bool)}

    @property
    def tile_size(self) -> int:
        """How many series to forecast at a time."""
        design, assembly = self.assembly.design, self.assembly
        per_origin = len(self.engine.tables[0].columns) + 3 * len(self.steps)
        per_series = per_origin * len(self.origins) + assembly.width * len(assembly.pieces)
        if self._recursive:
            per_series += (
                len(self.origins) * (design.memory + assembly.n_steps) * len(assembly.pieces)
            )
        return max(BATCH_VALUES // per_series, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Forecast a tile."""
        assembly, design, origins = self.assembly, self.assembly.design, self.origins
        response = assembly.variable(tile, design.response)
        learnt = tile.flat(LEARNT) if design.n_learnt else np.empty((1, 0))
        panel = assembly.panel(tile, response, learnt)
        parameters, owner = self._owners(tile)

        # Long series go a run of origins at a time, so that their lag matrix is never whole.
        row = len(self.engine.tables[0].columns) + design.memory + assembly.n_steps
        run = max(8 * BATCH_VALUES // (row * tile.size), 1)
        forecast = self._feed_back if self._recursive else self._direct
        parts = [
            forecast(parameters, owner, panel, origins[first : first + run])
            for first in range(0, len(origins), run)
        ]
        values = (parts[0] if len(parts) == 1 else np.concatenate(parts, -1))[:, : len(self.steps)]
        for number, step in enumerate(self.steps):
            first = (
                assembly.start + design.table(_in_first_round(step, design.horizon)).first_origin
            )
            values[:, number, : max(-((origins.start - first) // origins.step), 0)] = np.nan
            if design.known_ahead and not self.has_future:
                # Neither a filled gap nor a tolerant learner may stand in for an unknown future.
                last = assembly.stop - 1 - design.furthest_read(step)
                values[:, number, max((last - origins.start) // origins.step + 1, 0) :] = np.nan
            if design.transforms:
                timeline = {k: shifted(v, origins, step) for k, v in assembly.timeline.items()}
                values[:, number] = undo_transforms(design, values[:, number], learnt, timeline)

        trained = np.broadcast_to(tile.flat(HAS_DATA), tile.size)
        has_data = trained.copy()
        if not trained.all():
            # A series with no past at all gets no forecast, whatever a learner would make of it.
            seen = np.logical_or.accumulate(~np.isnan(response[~trained]), axis=-1)
            values[~trained] = np.where(
                shifted(seen, origins, 0)[:, None], values[~trained], np.nan
            )
            has_data[~trained] = seen[:, -1]
        if self.cumulative:
            values = values.cumsum(axis=1)
        if self.targets is not None:
            values = self._at_targets(values, self.targets)
        return {VALUES: values, UNSERVED: has_data & np.isnan(values).all(axis=-1).any(axis=-1)}

    @property
    def _recursive(self) -> bool:
        return self.steps[-1] > self.assembly.design.horizon[-1]

    def _owners(self, tile: Tile) -> tuple[Parameters, np.ndarray]:
        """Flatten the parameters to a row for each owner, and find each series' row."""
        parameters = {}
        for name in self.engine.outputs:
            array = tile.compact(name)
            n_groups = array.shape[1]
            parameters[name] = array.reshape(len(array) * n_groups, *array.shape[2:])
        place = tile.index_into(tile.arrays["n_rows"].shape[: len(tile.shape)])
        return parameters, place * n_groups + tile.flat(GROUP)

    def _direct(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Predict every step of the horizon, in transformed units."""
        values = self.engine.predict(parameters, owner, panel, origins)
        targets = (target for table in self.engine.tables for target in table.targets)
        for number, target in enumerate(targets):
            if target.baseline:
                values[:, number] += target.read_baseline(panel.channels, origins)
        return values

    def _feed_back(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Give each series and origin a path of its own, and extend all a horizon at a time."""
        design, n_steps = self.assembly.design, self.assembly.n_steps
        block, memory = design.horizon[-1], design.memory
        lagged = panel.channels["value", design.response]

        def window(values: np.ndarray) -> np.ndarray:
            windows = sliding_window_view(values, memory + n_steps, axis=-1).swapaxes(1, 2)
            chosen = shifted(windows, origins, 1 - memory).swapaxes(1, 2)
            return chosen.copy().reshape(-1, memory + n_steps)

        paths = {k: window(v) for k, v in panel.channels.items() if k[0] != "issue"}
        paths[TARGET][:, memory:] = np.nan
        carried: Carried = {
            feature: tuple(
                shifted(part, origins, 0).reshape(-1, 1) for part in feature.scan(lagged)
            )
            for feature in design.windows
            if feature.variable == design.response and not isinstance(feature, Rolling)
        }
        owner = owner.repeat(len(origins))
        for done in range(0, n_steps, block):
            for name in design.issued:
                for step in design.horizon:
                    issue = shifted(panel.channels["issue", name, done + step], origins, 0)
                    paths["issue", name, step] = np.broadcast_to(
                        issue.reshape(-1, 1), paths[TARGET].shape
                    )
            origin, new = memory + done - 1, slice(memory + done, memory + done + block)
            step_values = self._direct(
                parameters, owner, Panel(paths, 0, 0), range(origin, origin + 1)
            )
            paths[TARGET][:, new] = step_values[..., 0]
            recent = paths[TARGET][:, done : new.stop]
            for channel, values in derive(design, design.response, recent, carried, block).items():
                paths[channel][:, new] = values[:, -block:]
        return paths[TARGET][:, memory:].reshape(panel.n_series, len(origins), -1).swapaxes(1, 2)

    def _at_targets(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        stamped = np.empty((*values.shape[:2], len(targets)), self.dtype)
        whole = targets[-1] - targets[0] + 1 == len(targets)
        times = range(targets[0], targets[-1] + 1) if whole else targets
        for number, step in enumerate(self.steps):
            stamped[:, number] = shifted(values[:, number], times, -step - self.origins.start)
        return stamped


def _in_first_round(step: int, horizon: tuple[int, ...]) -> int:
    return step if step <= horizon[-1] else 1

"""Forecasting a tile with one learner for each step, and feeding forecasts back past the last."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xforecast.features.columns import FILLED, TARGET, shifted
from xforecast.features.panel import Carried, Panel, derive, undo_transforms
from xforecast.features.windows import Rolling
from xforecast.kernels.assembly import GROUP, learnt_in
from xforecast.kernels.forecasting import BATCH_VALUES
from xforecast.kernels.requests import Call
from xforecast.kernels.tiles import Tile
from xforecast.learners.engine import Engine, Parameters


@dataclass(frozen=True)
class Stepwise:
    """Gives (series, step, origin) forecasts in the response's units."""

    engine: Engine
    call: Call

    @property
    def working_size(self) -> int:
        """How many numbers it holds for each series."""
        assembly, per_origin = self.call.assembly, len(self.engine.tables[0].columns)
        if self._recursive:
            per_origin += (self.engine.design.memory + assembly.n_steps) * len(assembly.pieces)
        return per_origin * len(self.call.origins)

    def __call__(self, tile: Tile, response: np.ndarray) -> np.ndarray:
        """Forecast a tile."""
        call, design, origins = self.call, self.engine.design, self.call.origins
        learnt = learnt_in(tile, design)
        panel = call.assembly.panel(design, tile, response, learnt)
        parameters, owner = self._owners(tile)

        # Long series go a run of origins at a time, so that their lag matrix is never whole.
        row = len(self.engine.tables[0].columns) + design.memory + call.assembly.n_steps
        run = max(8 * BATCH_VALUES // (row * tile.size), 1)
        forecast = self._feed_back if self._recursive else self._direct
        parts = [
            forecast(parameters, owner, panel, origins[first : first + run])
            for first in range(0, len(origins), run)
        ]
        values = (parts[0] if len(parts) == 1 else np.concatenate(parts, -1))[:, : len(call.steps)]
        for number, step in enumerate(call.steps if design.transforms else ()):
            timeline = call.timeline_at(step)
            values[:, number] = undo_transforms(design, values[:, number], learnt, timeline)
        return values

    @property
    def _recursive(self) -> bool:
        return self.call.steps[-1] > self.engine.design.horizon[-1]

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
        design, n_steps = self.engine.design, self.call.assembly.n_steps
        block, memory = design.horizon[-1], design.memory
        lagged = panel.channels["value", design.response]

        def window(values: np.ndarray) -> np.ndarray:
            windows = sliding_window_view(values, memory + n_steps, axis=-1).swapaxes(1, 2)
            chosen = shifted(windows, origins, 1 - memory).swapaxes(1, 2)
            return chosen.copy().reshape(-1, memory + n_steps)

        paths = {k: window(v) for k, v in panel.channels.items() if k[0] != "issue"}
        if design.estimates_gaps:
            paths[TARGET] = window(panel.channels.get(FILLED, lagged))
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

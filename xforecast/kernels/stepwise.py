"""Forecasting a tile with one learner for each step, and feeding forecasts back past the last."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xforecast.features.columns import FILLED, TARGET, as_slice, shifted
from xforecast.features.gaps import estimate_gaps, longest_gap, past_read
from xforecast.features.panel import Carried, Panel, apply_transforms, derive, undo_transforms
from xforecast.features.windows import Rolling
from xforecast.kernels.assembly import GROUP, learnt_in
from xforecast.kernels.forecasting import BATCH_VALUES
from xforecast.kernels.requests import HIGH, LOW, Call, clip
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
        forecast = partial(self._feed_back, tile) if self._recursive else self._direct
        parts = [
            forecast(parameters, owner, panel, origins[first : first + run])
            for first in range(0, len(origins), run)
        ]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts, -1)
        values = values[
            :, as_slice(np.searchsorted(design.steps_up_to(call.steps[-1]), call.steps))
        ]
        for number, step in enumerate(call.steps if design.transforms else ()):
            timeline = call.timeline_at(step)
            values[:, number] = undo_transforms(design, values[:, number], learnt, timeline)
        for name in design.known_ahead if design.fills_gaps and self._recursive else ():
            # Later rounds read a hole in the plan as a gap in the past, but it is still unknown.
            np.copyto(values, np.nan, where=call.holes_in_plan(tile, name))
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
        self, tile: Tile, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Give each series and origin a path of its own, and extend all a horizon at a time."""
        design, n_steps = self.engine.design, self.call.assembly.n_steps
        block, memory = design.horizon[-1], design.memory
        lagged = panel.channels["value", design.response]

        def window(values: np.ndarray) -> np.ndarray:
            # Time varies slowest in memory, since each round reads one time of every path.
            windows = sliding_window_view(values, memory + n_steps, axis=-1).transpose(2, 0, 1)
            return shifted(windows, origins, 1 - memory).copy().reshape(memory + n_steps, -1).T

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
        flat = np.empty((n_steps, panel.n_series * len(origins))).T
        made = flat.reshape(panel.n_series, len(origins), n_steps)
        for done in range(0, n_steps, block):
            for name in (*design.issued, *design.spreads):
                for step in design.horizon:
                    issue = shifted(panel.channels["issue", name, done + step], origins, 0)
                    paths["issue", name, step] = np.broadcast_to(
                        issue.reshape(-1, 1), paths[TARGET].shape
                    )
            origin, new = memory + done - 1, slice(memory + done, memory + done + block)
            step_values = self._direct(
                parameters, owner, Panel(paths, 0, 0), range(origin, origin + 1)
            )
            flat[:, done : done + block] = step_values[..., 0]
            for step in range(done + 1, done + block + 1):
                self._bound(tile, made[..., step - 1], origins, step)
            paths[TARGET][:, new] = flat[:, done : done + block]
            if design.response in design.estimated:
                broken = np.isnan(paths[TARGET][:, new]).any(axis=-1)
                rows = np.flatnonzero(broken & ~np.isnan(paths[TARGET][:, memory - 1]))
                estimated = self._estimated(panel, origins, rows, flat[rows, : done + block])
                paths[TARGET][rows, new] = estimated[:, -block:]
            recent = paths[TARGET][:, done : new.stop]
            for channel, values in derive(design, design.response, recent, carried, block).items():
                paths[channel][:, new] = values[:, -block:]
        return made.swapaxes(1, 2)

    def _bound(self, tile: Tile, values: np.ndarray, origins: range, step: int) -> None:
        """Hold one step's transformed (series, origin) values within the bounds, in place."""
        if LOW not in tile.arrays and HIGH not in tile.arrays:
            return
        design, learnt = self.engine.design, learnt_in(tile, self.engine.design)
        timeline = {k: shifted(v, origins, step) for k, v in self.call.assembly.timeline.items()}
        free = undo_transforms(design, values, learnt, timeline)
        held = clip(free.copy(), tile)
        if (moved := (held < free) | (held > free)).any():
            held = apply_transforms(design, np.where(moved, held, np.nan), learnt, timeline)
            values[moved] = held[moved]

    def _estimated(
        self, panel: Panel, origins: range, rows: np.ndarray, made: np.ndarray
    ) -> np.ndarray:
        """Estimate the steps that some paths lack, as if their forecasts so far were data."""
        pace, assembly = self.engine.design.pace, self.call.assembly
        series, origin = np.divmod(rows, len(origins))
        ends = np.array(origins)[origin, None]
        times = ends - np.arange(longest_gap(pace) + past_read(pace))[::-1]
        past = panel.channels[TARGET][series[:, None], np.maximum(times, 0)]
        past[(times < assembly.began) & (ends >= assembly.began)] = np.nan
        return estimate_gaps(np.hstack([past, made]), slice(None), pace)[:, past.shape[-1] :]

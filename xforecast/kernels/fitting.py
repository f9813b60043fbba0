"""Training on a tile of series."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from xforecast.features.design import Design
from xforecast.features.transforms import series_mean
from xforecast.kernels.assembly import (
    GROUP,
    HAS_DATA,
    LEARNT,
    NAIVE_ERROR,
    NEVER_NEGATIVE,
    RANK,
    Assembly,
)
from xforecast.kernels.tiles import Arrays, Outputs, Tile, collapse
from xforecast.learners.engine import Engine, Ownership


@dataclass(frozen=True)
class Measuring:
    """Learns what every forecaster keeps about a series, and the numbers of its transforms."""

    assembly: Assembly
    design: Design
    n_validating: int = 0

    @property
    def outputs(self) -> Outputs:
        """What is kept about each series."""
        n_learnt = self.design.n_learnt
        learnt = {LEARNT: ((n_learnt,), np.float64)} if n_learnt else {}
        return {
            HAS_DATA: ((), bool),
            NEVER_NEGATIVE: ((), bool),
            NAIVE_ERROR: ((), np.float64),
            **learnt,
        }

    @property
    def tile_size(self) -> int:
        """How many series to measure at a time."""
        return max(2**19 // self.assembly.width, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Measure a tile."""
        return self.measure(tile, self.assembly.variable(tile, self.design.response))

    def measure(self, tile: Tile, response: np.ndarray) -> Arrays:
        """Measure a tile whose response is already on the clock."""
        assembly = self.assembly
        observed = assembly.counted(tile, response, assembly.stop)[:, assembly.times]
        error = naive_error(observed, self.design.pace.season)
        least = np.fmin.reduce(observed, axis=-1)
        learnt = assembly.learn(self.design, tile, response, self.n_validating)
        return {
            HAS_DATA: ~np.isnan(least),
            NEVER_NEGATIVE: ~(least < 0),
            NAIVE_ERROR: error,
            LEARNT: learnt,
        }


@dataclass(frozen=True)
class Fitting:
    """Measures each series, and in the same pass has the engine summarise and solve."""

    measuring: Measuring
    engine: Engine
    shared: tuple[int, ...]
    n_groups: int
    describe: Callable[[int], str]

    @property
    def outputs(self) -> Outputs:
        """What is kept about each series."""
        return self.measuring.outputs

    @property
    def parameters(self) -> Outputs:
        """The engine's parameters, for each group and table."""
        leading = (self.n_groups, len(self.engine.tables))
        return {k: ((*leading, *own), dtype) for k, (own, dtype) in self.engine.outputs.items()}

    @property
    def tile_size(self) -> int:
        """How many series to summarise at a time."""
        return self.engine.tile_size(self.measuring.assembly.width, bool(self.shared))

    @np.errstate()  # which also restores the size of the buffer
    def summarise(self, tile: Tile) -> tuple[Arrays, Any]:
        """Measure the tile's series, and reduce them to what the learner needs."""
        np.setbufsize(512)  # NumPy copies the series through its buffer if they are shorter
        assembly, design = self.measuring.assembly, self.engine.design
        response = assembly.variable(tile, design.response)
        measured = self.measuring.measure(tile, response)
        owner = tile.index_into(collapse(tile.shape, self.shared)) * self.n_groups
        ownership = Ownership(
            owner + tile.flat(GROUP), np.broadcast_to(tile.flat(RANK), tile.size), self.describe
        )
        panel = assembly.panel(design, tile, response, measured[LEARNT])
        return measured, self.engine.summarise(panel, ownership)

    def merge(self, summaries: Iterable[Any]) -> Any:
        """Join the summaries of tiles that share owners."""
        return self.engine.merge(summaries)

    def solve(self, summary: Any, n_places: int) -> Arrays:
        """Fit every owner of a region."""
        return self.engine.solve(summary, n_places * self.n_groups)  # type: ignore[return-value]


def naive_error(values: np.ndarray, season: int) -> np.ndarray:
    """Return each series' mean absolute change over a season, or over a step if it is shorter."""
    if values.shape[-1] <= season:
        return naive_error(values, 1) if season > 1 else np.full(len(values), np.nan)
    changes = values[:, season:] - values[:, :-season]
    error = np.abs(changes, out=changes).mean(axis=-1)
    if (gappy := np.isnan(error)).any():
        error[gappy] = series_mean(changes[gappy])[:, 0]
    if season > 1 and (short := np.isnan(error)).any():
        error[short] = naive_error(values[short], 1)
    return error

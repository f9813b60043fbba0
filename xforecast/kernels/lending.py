"""The two passes over fitted parameters that let series share the effects of their plans."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from xforecast.kernels.tiles import Arrays, Outputs, Tile
from xforecast.learners.engine import Parameters
from xforecast.learners.linear.borrowing import (
    COVARIANCE,
    MEANS,
    NOISE,
    Common,
    LendingEngine,
    common_effects,
)

COMMON = "common"


@dataclass(frozen=True)
class _OverParameters:
    """A tile's series are the places of a regression's parameters, each with all its groups."""

    engine: LendingEngine
    n_groups: int

    @property
    def tile_size(self) -> int:
        """How many places to take at a time."""
        size = len(self.engine.tables) * np.prod(self.engine.outputs[COVARIANCE][0])
        return max(2**20 // int(size * self.n_groups), 1)

    def _by_owner(self, tile: Tile) -> Parameters:
        arrays = {name: tile.compact(name) for name in self.engine.outputs}
        return {k: v.reshape(tile.size * self.n_groups, *v.shape[2:]) for k, v in arrays.items()}


@dataclass(frozen=True)
class Tallying(_OverParameters):
    """Finds what the effects have in common."""

    shared: tuple[int, ...]

    @property
    def outputs(self) -> Outputs:
        """Nothing for each place."""
        return {}

    @property
    def parameters(self) -> Outputs:
        """The fields of `Common`."""
        shape = len(Common._fields), len(self.engine.tables), len(self.engine.unsure)
        return {COMMON: (shape, np.float64)}

    def summarise(self, tile: Tile) -> tuple[Arrays, np.ndarray]:
        """Tally a tile's effects."""
        return {}, self.engine.tally(self._by_owner(tile))

    def merge(self, summaries: Iterable[np.ndarray]) -> np.ndarray:
        """Add tallies."""
        return np.asarray(sum(summaries))

    def solve(self, summary: np.ndarray, n_places: int) -> Arrays:
        """Find the common effects."""
        return {COMMON: np.array(common_effects(summary))}


@dataclass(frozen=True)
class Borrowing(_OverParameters):
    """Moves each owner's effects toward the common ones."""

    @property
    def outputs(self) -> Outputs:
        """The parameters that a model keeps."""
        leading, outputs = (self.n_groups, len(self.engine.tables)), self.engine.outputs
        kept = [name for name in outputs if name not in (COVARIANCE, MEANS, NOISE)]
        return {name: ((*leading, *outputs[name][0]), outputs[name][1]) for name in kept}

    def __call__(self, tile: Tile) -> Arrays:
        """Move a tile's parameters."""
        common = Common(*tile.compact(COMMON)[0])
        return dict(self.engine.moved(self._by_owner(tile), common).items())

"""The work that a feature across series does on a whole field, a tile at a time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from xforecast.features.columns import WEIGHT
from xforecast.features.design import Design
from xforecast.features.panel import counted
from xforecast.features.transforms import series_mean
from xforecast.kernels.assembly import LEARNT, Assembly, learnt_in
from xforecast.kernels.field_channels import FIELD, MEAN, MEMBERSHIP
from xforecast.kernels.tiles import Arrays, Outputs, Tile, collapse

PATTERNS, AREA = "patterns", "area"
#: In place of a missing cell, this much of its weight says that the field is as usual there.
GAP_WEIGHT = 0.05

Sums = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Transforming:
    """Gives the last ``n_times`` of each series as its own lags read them."""

    assembly: Assembly
    design: Design
    n_times: int
    dtype: DTypeLike = float

    @property
    def outputs(self) -> Outputs:
        """The values."""
        return {FIELD: ((self.n_times,), self.dtype)}

    @property
    def tile_size(self) -> int:
        """How many series to read at a time."""
        return max(2**18 // self.assembly.width, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Transform a tile."""
        assembly, design = self.assembly, self.design
        response = assembly.variable(tile, design.response)
        channels = assembly.channels(design, tile, response, learnt_in(tile, design))
        return {FIELD: channels["value", design.response][:, self._times]}

    @property
    def _times(self) -> slice:
        return slice(self.assembly.stop - self.n_times, self.assembly.stop)


@dataclass(frozen=True)
class Centring(Transforming):
    """Learns each series' transforms and mean, from all but the last ``n_held_out`` times."""

    n_held_out: int = 0
    keeps_values: bool = False  # as departures from the mean, with 0 for a missing one

    @property
    def outputs(self) -> Outputs:
        """What is learnt, and the values if they are wanted."""
        kept = {FIELD: ((self.n_times - self.n_held_out,), self.dtype)} if self.keeps_values else {}
        learnt = {LEARNT: ((self.design.n_learnt,), float)} if self.design.n_learnt else {}
        return {MEAN: ((1,), float), **learnt, **kept}

    def __call__(self, tile: Tile) -> Arrays:
        """Measure a tile."""
        assembly, design = self.assembly, self.design
        response = assembly.variable(tile, design.response)
        learnt = assembly.learn(design, tile, response, self.n_held_out)
        channels = assembly.channels(design, tile, response, learnt)
        times = np.s_[:, assembly.start : assembly.stop - self.n_held_out]
        values = channels["value", design.response][times]
        if WEIGHT in channels:
            values = counted(values, channels[WEIGHT][times])
        made = {MEAN: series_mean(values), LEARNT: learnt}
        return made | ({FIELD: _or_zero(values - made[MEAN])} if self.keeps_values else {})


@dataclass(frozen=True)
class _Summing:
    """Reduces a field along its ``shared`` axes, by two sums that add up across tiles."""

    transforming: Transforming
    shared: tuple[int, ...]
    n_parts: int  # the modes or the groups

    @property
    def outputs(self) -> Outputs:
        return {}

    @property
    def parameters(self) -> Outputs:
        return {FIELD: ((self.n_parts, self.transforming.n_times), float)}

    @property
    def tile_size(self) -> int:
        return self.transforming.tile_size

    def merge(self, summaries: Iterable[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        return reduce(lambda ours, theirs: tuple(map(np.add, ours, theirs)), summaries)

    def _places(self, tile: Tile) -> np.ndarray:
        """Number each series by its position along the axes that are kept."""
        return tile.index_into(collapse(tile.shape, self.shared))


class Averaging(_Summing):
    """Gives the (group, time) means of the values present."""

    def summarise(self, tile: Tile) -> tuple[Arrays, Sums]:
        """Total and count each group's values."""
        values, places = self.transforming(tile)[FIELD], self._places(tile)
        groups = places * self.n_parts + tile.flat(MEMBERSHIP)
        shape = ((places[-1] + 1) * self.n_parts, tile.size)
        members = csr_array((np.ones(tile.size), (groups, np.arange(tile.size))), shape)
        return {}, (members @ _or_zero(values), members @ ~np.isnan(values))

    def solve(self, summary: Sums, n_places: int) -> Arrays:
        """Divide."""
        totals, counts = summary
        return {FIELD: totals / np.where(counts > 0, counts, np.nan)}


class Projecting(_Summing):
    """Gives the (mode, time) strengths that best fit the cells present, by least squares."""

    def summarise(self, tile: Tile) -> tuple[Arrays, tuple[np.ndarray, ...]]:
        """Multiply the patterns by the values, by themselves, and by themselves at the gaps."""
        order = np.argsort(self._places(tile), kind="stable")
        n_places = self._places(tile)[-1] + 1

        def by_place(array: np.ndarray) -> np.ndarray:
            rows = array if len(array) == tile.size else array.repeat(tile.size, axis=0)
            return (rows if n_places == 1 else rows[order]).reshape(n_places, -1, array.shape[-1])

        values = by_place(self.transforming(tile)[FIELD] - tile.flat(MEAN))
        patterns = by_place(tile.flat(PATTERNS))
        weighted = patterns * by_place(tile.flat(AREA))
        values[~weighted.any(axis=-1)] = 0
        gaps = np.isnan(values)
        lost = np.zeros((n_places, 1, self.n_parts, self.n_parts))
        if gaps.any():
            pairs = (weighted[..., None] * patterns[..., None, :]).reshape(*gaps.shape[:2], -1)
            lost = (gaps.mT @ pairs).reshape(n_places, -1, self.n_parts, self.n_parts)
            values[gaps] = 0
        return {}, (weighted.mT @ values, (weighted.mT @ patterns)[:, None], lost)

    def solve(self, summary: tuple[np.ndarray, ...], n_places: int) -> Arrays:
        """Solve each time's normal equations. With no cell present, the strengths are missing."""
        products, whole, lost = summary
        absent_modes = np.eye(self.n_parts) * (whole == 0)
        inverse = np.linalg.inv(whole - (1 - GAP_WEIGHT) * lost + absent_modes)
        strengths = (inverse @ products.mT[..., None])[..., 0]
        blank = lost[..., :1, 0] > (1 - 1e-9) * whole[..., :1, 0]
        return {FIELD: np.where(blank, np.nan, strengths).mT}


def _or_zero(values: np.ndarray) -> np.ndarray:
    return np.where(missing, 0.0, values) if (missing := np.isnan(values)).any() else values

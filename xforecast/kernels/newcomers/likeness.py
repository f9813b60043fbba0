"""What tells a newcomer's level without its past: its labels, its attributes and its plans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xforecast.features.panel import to_codes
from xforecast.kernels.assembly import Assembly
from xforecast.kernels.tiles import Tile

TRAIT = "trait"  # with a name, the key of a static variable or of a dimension's label numbers
MOST_HARMONICS = 6


@dataclass(frozen=True)
class Likeness:
    """Describes factors, which are labels, and columns, which are numbers at each time."""

    dims: tuple[tuple[str, int], ...]  # a series dimension, and its number of labels
    categories: tuple[tuple[str, tuple[object, ...]], ...]  # a static variable, and its levels
    attributes: tuple[str, ...]  # static numbers
    plans: tuple[tuple[str, int], ...]  # a leading number, and the lag that it is read at
    events: tuple[tuple[str, int, tuple[object, ...]], ...]  # a leading label, with its levels
    season: int
    window: int  # how many of a series' own last times are read
    steps: tuple[int, ...]  # at which errors are measured

    @property
    def sizes(self) -> list[int]:
        """How many labels each factor has."""
        return [size for _, size in self.dims] + [len(levels) for _, levels in self.categories]

    @property
    def lags(self) -> dict[str, int]:
        """The lag that each leading predictor is read at."""
        return dict(self.plans) | {name: lag for name, lag, _ in self.events}

    @property
    def n_numbers(self) -> int:
        """How many of the first columns are attributes and plans."""
        return len(self.attributes) + len(self.plans)

    @property
    def n_traits(self) -> int:
        """How many columns come before the waves of the season."""
        return self.n_numbers + sum(len(levels) for *_, levels in self.events)

    @property
    def n_columns(self) -> int:
        """How many columns there are."""
        return self.n_traits + 2 * min(self.season // 2, MOST_HARMONICS)

    @property
    def ages(self) -> np.ndarray:
        """The numbers of own values at which errors are measured."""
        return np.unique(np.minimum([0, 1, 3, 9, 27, self.window], self.window))

    def codes(self, tile: Tile, rows: np.ndarray) -> np.ndarray:
        """Number some series' labels through all factors, as (series, factor). Unknown is -1."""
        codes = np.empty((len(rows), len(self.sizes)), int)
        levels = dict(self.categories)
        for number, name in enumerate([*dict(self.dims), *levels]):
            own = rows_of(tile.flat((TRAIT, name)), rows)
            own = to_codes(own, levels[name]) if name in levels else own
            codes[:, number] = np.where(own >= 0, own + sum(self.sizes[:number]), -1)
        return codes

    def columns(self, assembly: Assembly, tile: Tile, rows: np.ndarray, zero: int) -> np.ndarray:
        """Return (series, time, column) raw values. ``zero`` is the tick of the first time."""
        table = np.empty((len(rows), assembly.width, self.n_columns))
        for number, values in enumerate(self._columns(assembly, tile, rows, zero)):
            table[..., number] = values
        return table

    def _columns(
        self, assembly: Assembly, tile: Tile, rows: np.ndarray, zero: int
    ) -> Iterator[np.ndarray]:
        def planned(name: str, lag: int) -> np.ndarray:
            # The panel begins with empty times, which are what wraps round.
            return np.roll(rows_of(assembly.variable(tile, name), rows), lag, axis=-1)

        for name in self.attributes:
            yield rows_of(tile.flat((TRAIT, name)), rows)[:, None]
        yield from (planned(*plan) for plan in self.plans)
        for name, lag, levels in self.events:
            codes = to_codes(planned(name, lag), levels)
            yield from (np.where(codes == codes, codes == n, np.nan) for n in range(len(levels)))
        phase = 2 * np.pi * ((zero + np.arange(assembly.width)) % self.season) / self.season
        for harmonic in range(1, (self.n_columns - self.n_traits) // 2 + 1):
            yield from (np.sin(harmonic * phase), np.cos(harmonic * phase))


def rows_of(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Take some series from an array that has a row for each, or one for all."""
    return array[rows if len(array) > 1 else 0 * rows]

"""What it takes to fit one kind of learner on many series and steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from xforecast.features.columns import Column, Table
from xforecast.features.design import Design
from xforecast.features.panel import Panel

#: Fitted arrays by name. Their axes are (owner, table, ...), and "n_rows" is always among them.
Parameters = Mapping[str, np.ndarray]
#: The shape after (owner, table), and the dtype, of each fitted array.
Outputs = dict[str, tuple[tuple[int, ...], DTypeLike]]


class Ownership(NamedTuple):
    """Which owner each series of a tile has. An owner is one series, or a pool of them."""

    owner: np.ndarray  # each series' owner, numbered within the tile's region
    rank: np.ndarray  # its place among all series, whatever their chunks or order
    describe: Callable[[int], str]  # gives a series' owner's labels from its rank, for messages


@dataclass(frozen=True)
class Engine(ABC):
    """Fits ``estimator`` to a design: summarise each tile, merge the summaries, solve."""

    estimator: Any
    design: Design
    # The steps to fit, when the horizon is taken in several passes.
    steps: tuple[int, ...] | None = None

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def accepts_missing(self) -> bool:
        """Whether rows with missing predictors are used."""
        return False

    @property
    def needs_indicators(self) -> bool:
        """Whether categories reach the learner as indicator columns."""
        return True

    @property
    def reads_labels(self) -> bool:
        """Whether the learner encodes categories itself."""
        return False

    def present(self, rows: np.ndarray, columns: Sequence[Column]) -> Any:
        """Put encoded (row, column) values in the form that the learner takes."""
        return rows

    @cached_property
    def tables(self) -> Sequence[Table]:
        """The tables to fit, as the learner receives them."""
        design = self.design
        return self.encoded(map(design.table, self.steps) if self.steps else design.tables)

    def encoded(self, tables: Iterable[Table]) -> list[Table]:
        """Expand categories if the learner needs it."""
        return [self.design.with_indicators(t) if self.needs_indicators else t for t in tables]

    def passes(self) -> Sequence[Engine]:
        """Split the steps into engines that each make one pass over the data."""
        return [self]

    @property
    @abstractmethod
    def outputs(self) -> Outputs:
        """The shape after (owner, table), and the dtype, of each parameter."""

    @abstractmethod
    def tile_size(self, n_times: int, pooled: bool) -> int:
        """How many series to summarise at a time."""

    @abstractmethod
    def summarise(self, panel: Panel, ownership: Ownership) -> Any:
        """Reduce a tile to what fitting needs."""

    @abstractmethod
    def merge(self, summaries: Iterable[Any]) -> Any:
        """Join the summaries of tiles that have the same owners."""

    @abstractmethod
    def solve(self, summary: Any, n_owners: int) -> Parameters:
        """Fit every table for every owner."""

    @abstractmethod
    def predict(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Predict every target column, as (series, step, origin)."""

    @abstractmethod
    def learner(self, parameters: Parameters) -> Any:
        """Return a fitted scikit-learn estimator from one owner's and one table's parameters."""

    @abstractmethod
    def linear_terms(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return (..., target, predictor) coefficients and (..., target) intercepts."""

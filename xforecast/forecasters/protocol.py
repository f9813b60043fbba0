"""The protocol for anything that forecasts: what it needs, how it runs, and its state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from xforecast.display import Facts
from xforecast.features.needs import Needs
from xforecast.forecasters.fields import Field
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.requests import Call, Request
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Source


class Recipe(Protocol):
    """Everything that was asked, so that it can be asked again of other data."""

    @property
    def variables(self) -> set[str]:
        """The variables that fitting reads."""

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[Forecaster, Training]:
        """Learn everything afresh. With ``lazy``, the state may be left as dask arrays."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecaster(ABC):
    """A fitted way to forecast. A new kind gives `needs`, `recipe`, `run` and `facts`.

    Labels, tiles, dask, totals and target times are handled for it, in `fitted.py`.
    """

    #: Its arrays. Each has the series axes first, of length 1 where series share a value.
    state: Mapping[str, Array] = field(default_factory=dict)
    #: The forecasters that it combines or wraps.
    parts: tuple[Forecaster, ...] = ()
    #: What its features across series learnt. Their series may be more than its own, or others.
    fields: tuple[Field, ...] = ()

    @property
    @abstractmethod
    def needs(self) -> Needs:
        """The variables and the times that it reads."""

    @property
    @abstractmethod
    def recipe(self) -> Recipe:
        """How it was made."""

    @abstractmethod
    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile of series, whose (series, time) response is already on the clock.

        Return `VALUES` as (series, step, origin), and `SPREAD` if the call asks for it. Read the
        arrays of `state_for` from the tile, as `state` is not sent to workers.
        """

    @abstractmethod
    def facts(self, training: Training) -> Facts:
        """List its own lines of the model's repr."""

    # What a kind may override

    def state_for(self, training: Training, source: Source) -> dict[Hashable, Array]:
        """Line its state up with the series of a call, by label."""
        needed_by = type(self).__name__.lower()
        return {
            name: training.layout.per_series_for(array, source, needed_by=needed_by)
            for name, array in self.state.items()
        }

    @property
    def pools(self) -> bool:
        """Whether series share anything, so that it can forecast one that training never saw."""
        return any(part.pools for part in self.parts)

    @property
    def extra_past(self) -> int:
        """How many more times than `needs` says it may read, if the data has them."""
        return 0

    @property
    def extra_fields(self) -> set[str]:
        """What it reads from the clock besides the fields of its designs."""
        return set()

    def working_size(self, call: Call) -> int:
        """Count the numbers that `run` holds for each series, which sets the size of a tile."""
        return max((part.working_size(call) for part in self.parts), default=0)

    def serving(self, request: Request) -> Forecaster:
        """Return the forecaster to run for a request, or refuse what it cannot give."""
        if request.n_spread:
            raise ValueError(
                "Quantiles and samples need out-of-sample errors. Use model = model.calibrate() "
                "first."
            )
        return self

    def report(self, training: Training, source: Source, quiet: bool) -> None:
        """Raise if fitting gave nothing, and unless ``quiet`` warn of what it left out."""
        training.require_data(self.needs.response)

    def refit(self, inputs: Inputs) -> tuple[Forecaster, Training]:
        """Train on other data, keeping any choices that were made for the user."""
        return self.recipe.fit(inputs)

    # The same for every kind

    @property
    def variables(self) -> set[str]:
        """The variables that fitting reads, so that a simple kind can be its own `Recipe`."""
        return self.needs.variables

    def walk(self) -> Iterator[Forecaster]:
        """Yield itself and every forecaster inside it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def map_state(self, change: Callable[[Array], Array], of_fields: bool = True) -> Self:
        """Return a copy with every array changed, or only those that have its own series axes."""
        return replace(
            self,
            state={name: change(array) for name, array in self.state.items()},
            parts=tuple(part.map_state(change, of_fields) for part in self.parts),
            fields=tuple(f.map_state(change) if of_fields else f for f in self.fields),
        )

    def gathered(self, own: Callable[[Forecaster], Arrays]) -> dict[Hashable, Array]:
        """Collect the arrays that it and its parts read. The parts' keys become (number, key)."""
        arrays = dict(own(self))
        for number, part in enumerate(self.parts):
            arrays |= {(number, key): array for key, array in part.gathered(own).items()}
        return arrays

    def field_arrays(self, inputs: Inputs, ticks: range) -> Arrays:
        """Take a pass over all series, for its own features that read them."""
        return {k: v for one in self.fields for k, v in one.arrays_for(inputs, ticks).items()}

    def run_part(self, number: int, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Run one of its parts on a tile in which that part's arrays have their own keys."""
        shared, own = {}, {}
        for key, array in tile.arrays.items():
            if not (isinstance(key, tuple) and isinstance(key[0], int)):
                shared[key] = array
            elif key[0] == number:
                own[key[1]] = array
        return self.parts[number].run(call, Tile(shared | own, tile.shape), response)

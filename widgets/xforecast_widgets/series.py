"""The one series on show, in memory, and the search for a first one."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import xarray as xr

from xforecast import CompactDirectForecaster, Prepared
from xforecast_widgets.subject import Subject

SLAB = 64  # labels of each dimension that are searched at a time, where there are no chunks


class Series:
    """Computes each thing once, and only when a view asks for it."""

    def __init__(self, subject: Subject, positions: dict[Hashable, int]) -> None:
        self.subject, self.positions = subject, positions
        self._complete: dict[int, np.ndarray] = {}

    @cached_property
    def prepared(self) -> Prepared:
        """Its data, for the model that forecasts."""
        return self.subject.prepared.isel(self.positions).compute()

    @cached_property
    def tables(self) -> Prepared:
        """Its data, for the model whose tables are shown."""
        shown = self.subject.shown if self.subject.is_combination else None
        return self.prepared.members[shown.number] if shown else self.prepared

    @cached_property
    def others(self) -> list[Prepared]:
        """Its data, for each other response."""
        return [other.isel(self.positions).compute() for other in self.subject.others]

    @cached_property
    def fitted(self) -> Prepared:
        """The same as `prepared`, with a lazy model computed."""
        return self.prepared.compute(learners=True)

    @property
    def model(self) -> CompactDirectForecaster:
        """Its learners."""
        return cast(CompactDirectForecaster, self.fitted.model)

    @cached_property
    def observed(self) -> xr.DataArray:
        """Its response, in order of time."""
        response, dim = self.prepared.data[self.subject.name], self.subject.dim
        return response.isel({dim: response.get_index(dim).argsort()})

    @cached_property
    def is_empty(self) -> bool:
        """Whether every value is missing, as on land in a grid of the sea."""
        return bool(np.isnan(self.observed.values).all())

    @cached_property
    def is_new(self) -> bool:
        """Whether there is a model, which never saw this series."""
        return bool(self.subject.model) and not self.prepared.seen_in_training.all()

    @cached_property
    def predicted(self) -> xr.DataArray:
        """Its predictions, as (time, horizon)."""
        predicted = self.model.predict(self.prepared.data, history=self.prepared.history)
        return cast(xr.DataArray, predicted)

    @property
    def in_training(self) -> np.ndarray:
        """Which rows the model could have been trained on."""
        return self.subject.in_training & (not self.is_new)

    def complete(self, step: int) -> np.ndarray:
        """Mark the rows that a learner can train on."""
        if step not in self._complete:
            self._complete[step] = self.tables.trainable(step).values
        return self._complete[step]


class Scene(NamedTuple):
    """All that a view is drawn from."""

    series: Series
    step: int
    row: int
    width: int  # in pixels
    origin: int  # the row that is forecast from
    what_if: Mapping[str, Any]

    @property
    def subject(self) -> Subject:
        """The response and the model."""
        return self.series.subject

    @property
    def learner_step(self) -> int:
        """The step whose table and learner are shown."""
        return self.subject.learner_step(self.step)


def first_with_data(response: xr.DataArray, dim: str) -> dict[Hashable, int]:
    """Find the first series if it has data, or else the fullest in the first block that has any."""
    dims = [name for name in response.dims if name != dim]
    first = dict.fromkeys(dims, 0)
    variable = response.variable
    if not dims or variable.isel(first).count().values:
        return first
    slices = []
    for name in dims:
        sizes = variable.chunksizes.get(name) or [SLAB] * -(-variable.sizes[name] // SLAB)
        slices.append([slice(*ends) for ends in itertools.pairwise([0, *np.cumsum(sizes)])])
    for block in itertools.product(*slices):
        counts = variable.isel(dict(zip(dims, block, strict=True))).count(dim).values
        if counts.any():
            place = np.unravel_index(counts.argmax(), counts.shape)
            return {d: int(s.start + i) for d, s, i in zip(dims, block, place, strict=True)}
    return first

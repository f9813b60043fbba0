"""Gathering the arrays that a call needs from its data, history and future, by label and stamp."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from dask.base import is_dask_collection

from xforecast.checks import as_tuple, listing
from xforecast.features.columns import as_slice, spread_name
from xforecast.features.needs import Needs
from xforecast.features.seasons import Timeline
from xforecast.kernels.assembly import Assembly, Piece
from xforecast.kernels.tiles import Array, Tile
from xforecast.labels.calendar_fields import read_timeline
from xforecast.labels.categories import passed_with_warning, warn_of_unseen
from xforecast.labels.clocks import Clock
from xforecast.labels.issued import read_issues
from xforecast.labels.moving import Indexer, Selections, moved
from xforecast.labels.source import (
    Data,
    Source,
    as_dataset,
    check_numeric,
    find_variable,
    future_as_dataset,
    labels_of,
)

#: Data other than the call's own if any, its ticks, and which of them are read.
Stretch = tuple[xr.Dataset | None, np.ndarray, np.ndarray]
MOST_ABSENT = 10**7  # stamps, in data that is nearly all gaps


@dataclass(frozen=True)
class Inputs:
    """The data of one call on the model's clock."""

    source: Source
    clock: Clock
    history: Data | None = None
    future: Data | None = None
    #: If these are only some of the series, all of them, and how these were selected.
    whole: Inputs | None = None
    selections: Selections = ()
    #: Forecasts that take the place of data, as (*series, tick) at ``fed_ticks``.
    fed: Mapping[str, Array] = field(default_factory=dict)
    fed_ticks: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    #: Changes the calendar fields of some ticks, to ask what a model would forecast otherwise.
    edit: Callable[[np.ndarray, Timeline], Timeline] | None = None

    def __post_init__(self) -> None:
        if self.future is not None and not isinstance(self.future, xr.DataArray):
            as_dataset(self.future, "", "future")

    @cached_property
    def ticks(self) -> np.ndarray:
        """The tick of each of the data's stamps, in the data's order."""
        ticks = self.clock.ticks(self.source.index)
        span = int(np.ptp(ticks)) + 1
        if span > max(MOST_ABSENT, 2 * len(ticks)):
            raise ValueError(
                f"{len(ticks):,} stamps spread over {span:,} steps of the clock ({self.clock}). "
                "Check freq=, and look for a stray stamp at either end."
            )
        return ticks

    @cached_property
    def first(self) -> int:
        """The earliest tick of the history and the data."""
        return int(min(self.ticks.min(), self._earlier[1].min(initial=self.ticks[0])))

    @cached_property
    def last(self) -> int:
        """The data's latest tick."""
        return int(self.ticks.max())

    @property
    def n_times(self) -> int:
        """How many ticks lie from `first` to `last`, absent ones included."""
        return self.last - self.first + 1

    @property
    def end(self) -> int:
        """The latest tick of the data and of any forecasts that are fed back."""
        return int(self.fed_ticks.max(initial=self.last))

    def with_data(self, data: xr.Dataset) -> Inputs:
        """Put other data in the place of the call's own, with the same response."""
        return replace(self, source=replace(self.source, data=data))

    def about(self, name: str) -> Inputs:
        """Return the same data with another variable as its response."""
        if name == self.source.response:
            return self
        source = Source.of(self.source.data, name, self.source.dim)
        same_series = set(source.dims) == set(self.source.dims)
        fed = {k: moved(v, self.source, source) for k, v in self.fed.items() if same_series}
        return replace(self, source=source, whole=self.whole and self.whole.about(name), fed=fed)

    def of_all_series(self, name: str) -> Inputs:
        """Return a variable as the response, with the series that a selection left out."""
        return (self.whole or self).about(name)

    def selected(self, source: Source, positions: Mapping[Hashable, Indexer]) -> Inputs:
        """Take some series as the source, and remember the rest for features that read them."""
        selections = (*self.selections, positions)
        return replace(self, source=source, whole=self.whole or self, selections=selections)

    def between(self, ticks: range) -> Inputs:
        """Keep the times within a range."""
        places = np.flatnonzero((self.ticks >= ticks.start) & (self.ticks < ticks.stop))
        if not len(places):
            first, last = self.clock.stamps([ticks[0], ticks[-1]])
            raise ValueError(f"There is no data from {first} to {last}. Use longer windows.")
        data = (
            self.source.data.assign_coords({self.source.dim: self.source.index})
            if self.source.dim not in self.source.coords
            else self.source.data
        )
        source = replace(self.source, data=data.isel({self.source.dim: as_slice(places)}))
        whole = self.whole and self.whole.between(ticks)
        return Inputs(source, self.clock, whole=whole, selections=self.selections)

    def keeping(self, names: Collection[Hashable]) -> Inputs:
        """Drop the data variables that are not named, nor describe the response or its series."""
        data, kept = self.source.data, {*names, *self.source.metadata_names}
        kept |= {name for name, v in data.variables.items() if {*v.dims} <= {*self.source.dims}}
        unnamed = [name for name in data.data_vars if name not in kept]
        return self.with_data(data.drop_vars(unnamed)) if unnamed else self

    def copied(self) -> Inputs:
        """Copy the data, so that later edits to it cannot reach a model."""
        return self.with_data(self.source.data.copy(deep=True))

    def check_frequency(self) -> None:
        """Refuse data that lies on the clock only because it is regularly coarser."""
        steps = np.diff(np.sort(self.ticks))
        if len(steps) > 2 and steps.min() > 1:
            raise ValueError(
                f"The model's clock ticks {self.clock}, but the data's stamps are at least "
                f"{steps.min():,} steps apart. Resample the data, or fit at its own freq."
            )

    def assemble(
        self,
        needs: Needs,
        n_steps: int,
        since: int | None = None,
        ahead: dict[str, np.ndarray] | None = None,
        earliest: int | None = None,
    ) -> tuple[Assembly, Tile, int]:
        """Plan the panel for origins from ``since`` on; also return the tick of its first slot.

        ``ahead`` lists the steps past the data for which each variable must be in the future.
        Times before ``earliest`` are not read.
        """
        if ahead and len(ahead) > 1 and getattr(self.future, "name", "") is None:
            raise ValueError(
                f"future is one unnamed array, but this forecast reads {listing(list(ahead))}. "
                "Pass a Dataset that holds each by name."
            )
        first = self.first
        if since is not None and not needs.reads_whole_past:
            first = max(first, since - needs.past_read + 1)
        start = needs.memory + n_steps
        zero, stop = first - start, start + self.end - first + 1
        ticks = np.arange(zero, zero + stop + n_steps)
        if earliest is not None and earliest > first:
            first, start = earliest, earliest - zero
        arrays: dict[Hashable, Array] = {}
        pieces: dict[str, list[Piece]] = {}

        def add(name: str, where: str, array: Array, slots: slice | np.ndarray) -> None:
            arrays[name, where] = array
            pieces.setdefault(name, []).append(Piece((name, where), slots))

        read = (needs.response, *needs.observed, *needs.known_ahead)
        required = read if needs.response in needs.read_up_to_origin else read[1:]
        for name in dict.fromkeys((*read, *as_tuple(needs.weights))):
            stretches: dict[str, Stretch] = {"the data": (None, self.ticks, self.ticks >= first)}
            if first < self.ticks.min():
                history, earlier = self._earlier
                before = (earlier >= first) & (earlier < self.ticks.min())
                stretches["history"] = history, earlier, before
            if ahead and name in ahead:
                stretches["future"] = self._later(name, self.last + ahead[name], ticks[-1])
            for where, (other, stamped, wanted) in stretches.items():
                holder = self.source.data if other is None else other
                if wanted.any() and (name in required or name in holder.variables):
                    array = self._read(needs, name, (self.source.dim,), other, where)
                    add(name, where, *_select(array, stamped - zero, wanted))
            if name in self.fed and (wanted := self.fed_ticks >= first).any():
                add(name, "fed back", *_select(self.fed[name], self.fed_ticks - zero, wanted))
        for name in needs.static:
            add(name, "the data", self._read(needs, name, ())[..., None], slice(0, 1))
        for name in needs.issued:
            steps = np.array(needs.steps_up_to(n_steps))
            asked = self._holders(name), ticks, steps, spread_name(name) in needs.spreads
            for issues in read_issues(self.source, self.clock, name, *asked):
                for key, array in issues.arrays.items():
                    add(key, issues.where, array, issues.places)
            if ahead and name in ahead:
                found = np.max(
                    [np.asarray(piece.slots)[:, stop - 1] for piece in pieces[name]], axis=0
                )
                if len(absent := np.setdiff1d(ahead[name], steps[found >= 0])):
                    raise ValueError(
                        f"No issue of {name!r} made by {self.clock.stamp(self.last)} reaches "
                        f"{listing(self.clock.stamps(self.last + absent))}. Add the latest one."
                    )

        _watch_for_unseen(needs, arrays)
        timeline = read_timeline(self.clock, ticks, needs.timeline_fields, needs.pace.season)
        timeline = self.edit(ticks, timeline) if self.edit else timeline
        plan = {name: tuple(parts) for name, parts in pieces.items()}
        assembly = Assembly(needs, plan, len(ticks), start, stop, timeline, n_steps)
        return assembly, Tile(arrays, self.source.shape), zero

    def _read(
        self,
        needs: Needs,
        name: str,
        own: tuple[Hashable, ...],
        other: xr.Dataset | None = None,
        where: str = "the data",
    ) -> Array:
        if name not in needs.categorical:
            variable = find_variable(self.source.data if other is None else other, name, where)
            check_numeric(variable, name, "The model reads it as a number.")
        return self.source.array(name, own, other, where)

    def _holders(self, name: str) -> dict[str, xr.Dataset]:
        """List where issues of a forecast are, the most recent last."""
        future = None if self.future is None else future_as_dataset(self.future, name)
        others = {"history": self._earlier[0], "the data": self.source.data, "future": future}
        holders = {k: v for k, v in others.items() if v is not None and name in v.variables}
        return holders or {"the data": self.source.data}

    @cached_property
    def _earlier(self) -> tuple[xr.Dataset | None, np.ndarray]:
        if self.history is None:
            return None, np.empty(0, int)
        history = as_dataset(self.history, self.source.response, "history")
        index = self._stamps(history, "history")
        ticks = self.clock.ticks(index) if len(index) else np.empty(0, int)
        if len(ticks) and ticks.min() > self.last:
            raise ValueError(
                f"history starts at {index.min()}, after the data ends. It is for the earlier "
                "times, so swap the two."
            )
        return history, ticks

    def _later(self, name: str, needed: np.ndarray, furthest: int) -> Stretch:
        """Find a variable's future, and require the ticks that will be read."""
        if self.future is None:
            raise ValueError(
                f"This forecast reads {name!r} at {listing(self.clock.stamps(needed))}, after the "
                "data ends. Pass those values as future=."
            )
        future = future_as_dataset(self.future, name)
        variable = find_variable(
            future, name, f"future, which is read at {self.clock.stamp(needed[0])}"
        )
        index = self._stamps(future, "future")
        ticks, off = (
            self.clock.locate(index) if len(index) else (np.empty(0, int), np.empty(0, bool))
        )
        wanted = ~off & (ticks > self.last) & (ticks <= furthest)
        present = self.clock.ticks(index[wanted]) if wanted.any() else ticks[wanted]
        if self.source.dim in variable.dims and not is_dask_collection(variable.data):
            others = [dim for dim in variable.dims if dim != self.source.dim]
            present = present[~variable.isnull().all(others).values[wanted]]
        if len(absent := np.setdiff1d(needed, present)):
            raise ValueError(
                f"future has no value of {name!r} at {listing(self.clock.stamps(absent))}. "
                "It must cover every time that the forecast reads; nothing is padded."
            )
        return future, ticks, wanted

    def _stamps(self, other: xr.Dataset, role: str) -> pd.Index:
        index = labels_of(other, self.source.dim)
        if index is None or (role == "history" and self.source.dim not in self.source.coords):
            raise ValueError(
                f"{role} is matched to the data by time stamp, so both need a coordinate "
                f"{self.source.dim!r}. Add one with assign_coords."
            )
        return index


def _select(
    array: Array, slots: np.ndarray, wanted: np.ndarray
) -> tuple[Array, slice | np.ndarray]:
    """Cut an array to the wanted times, by slices if they run in order."""
    places = np.flatnonzero(wanted)
    slots = slots[places]
    if array.shape[-1] > len(places):
        array = array[..., as_slice(places)]
    return array, as_slice(slots)


def _watch_for_unseen(needs: Needs, arrays: dict[Any, Any]) -> None:
    """Warn of unseen categories now, or for lazy arrays when they are computed."""
    in_memory = []
    for key, array in arrays.items():
        if (name := key[0]) not in needs.levels:
            continue
        if is_dask_collection(array):
            meta = np.empty((0,) * array.ndim, array.dtype)
            arrays[key] = array.map_blocks(
                passed_with_warning, name, list(needs.levels[name]), meta=meta
            )
        else:
            in_memory.append((name, array))
    warn_of_unseen(in_memory, needs.levels)

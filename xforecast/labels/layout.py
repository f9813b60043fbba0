"""Which series a model was trained on, and which of them share learners."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from dask.base import is_dask_collection

from xforecast.checks import brief, listing, names_in, suggest
from xforecast.kernels.tiles import Array
from xforecast.labels.members import is_members, over_members
from xforecast.labels.source import Source, find_labels, find_variable, require_labels

#: The dimensions whose series share learners, or ``...`` for all.
Pool = tuple[Hashable, ...] | EllipsisType | None


class Axis(NamedTuple):
    """A series dimension, or the levels of a ``groupby`` coordinate."""

    name: Hashable
    size: int
    labels: pd.Index | None
    attrs: dict[Hashable, object]

    @property
    def order(self) -> np.ndarray:
        """The positions that sort the labels."""
        if self.labels is None or self.labels.is_monotonic_increasing:
            return np.arange(self.size)
        mixed = self.labels.dtype == object or isinstance(self.labels, pd.CategoricalIndex)
        return np.asarray((self.labels.map(str) if mixed else self.labels).argsort())

    @property
    def names_things(self) -> bool:
        """Whether its labels are names or whole numbers, as products have and a grid has not."""
        return self.labels is not None and self.labels.dtype.kind != "f"

    def position(self, label: Any) -> int:
        """Find one label."""
        labels = pd.RangeIndex(self.size) if self.labels is None else self.labels
        if not isinstance(label, tuple) and np.ndim(label):
            raise TypeError(f"Give one label of {self.name!r}, not {brief(label)}.")
        wanted = pd.Index(label.values[None] if hasattr(label, "dims") else [label])
        if labels.dtype == np.float32 and wanted.dtype.kind == "f":
            wanted = wanted.astype(np.float32)
        places = labels.get_indexer(wanted)
        require_labels(self.name, wanted, places, f"were not trained on. It has {listing(labels)}.")
        return int(places[0])


@dataclass(frozen=True)
class Layout:
    """Parameters have the series axes, of length 1 where shared, and then one axis of groups."""

    axes: tuple[Axis, ...]
    shared: tuple[Hashable, ...]
    groups: tuple[Axis, ...]
    open_along: tuple[Hashable, ...] = ()  # a new label of these gets nothing, and is no error

    @classmethod
    def of(cls, source: Source, pool: Pool, groupby: Sequence[str] | None) -> Layout:
        """Read ``pool`` and ``groupby``."""
        pooled = source.dims if pool is ... else pool or ()
        for dim in pooled:
            if dim not in source.dims:
                hint = (
                    "Use groupby= for a coordinate."
                    if dim != source.dim and dim in source.data.variables and source.data[dim].ndim
                    else suggest(dim, source.dims)
                )
                raise ValueError(
                    f"pool takes series dimensions, or ... for all, not {dim!r}. {hint}"
                )
        keys = names_in(groupby, "groupby")
        if keys and pool is None:
            pooled = source.dims
        elif pool is not ... and (both := [key for key in keys if key in pooled]):
            raise ValueError(f"{listing(both)} cannot be both pooled and grouped by. Choose one.")
        groups = [_group_axis(source, key) for key in keys if key not in source.dims]
        spanned = {dim for group in groups for dim in source.data.variables[group.name].dims}
        axes = [
            Axis(dim, size, source.labels(dim), dict(getattr(source.coords.get(dim), "attrs", {})))
            for dim, size in zip(source.dims, source.shape, strict=False)
        ]
        shared = [d for d in source.dims if (d in pooled or d in spanned) and d not in keys]
        return cls(tuple(axes), tuple(shared), tuple(groups))

    @property
    def shared_axes(self) -> tuple[int, ...]:
        """The positions of the shared dimensions."""
        return tuple(i for i, axis in enumerate(self.axes) if axis.name in self.shared)

    @property
    def owners(self) -> tuple[Axis, ...]:
        """The axes along which learners differ."""
        return (*(axis for axis in self.axes if axis.name not in self.shared), *self.groups)

    @property
    def n_groups(self) -> int:
        """How many combinations of group labels there are."""
        return math.prod(group.size for group in self.groups)

    def group_numbers(self, source: Source, lazy: bool = False) -> Array:
        """Return each series' group, or -1 for a new one, on axes that broadcast to the series.

        With ``lazy``, dask labels beside a dask response are looked up when they are computed.
        """
        numbers = np.zeros((1,) * len(source.shape), np.int64)
        for group in self.groups:
            labels = source.array(str(group.name), ())
            find = partial(_group_places, group)
            if lazy and is_dask_collection(labels) and source.variable.chunks is not None:
                meta = np.empty((0,) * labels.ndim, np.int64)
                places = labels.map_blocks(find, meta=meta)
            else:
                places = find(np.asarray(labels))
            numbers = np.where((numbers < 0) | (places < 0), -1, numbers * group.size + places)
        return numbers

    def ranks(self) -> np.ndarray:
        """Number the series by their labels, so that no order of dimensions or labels matters."""
        ranks = np.zeros((1,) * max(len(self.axes), 1), np.int64)
        for place, axis in self._by_name():
            shape = [-1 if i == place else 1 for i in range(ranks.ndim)]
            ranks = ranks * axis.size + np.argsort(axis.order).reshape(shape)
        return ranks

    def describe(self, rank: int) -> str:
        """Name the series of a rank, or its pool."""
        axes = [axis for _, axis in self._by_name()]
        places = np.unravel_index(rank, [axis.size for axis in axes]) if axes else ()
        names = [
            f"{a.name}={listing([i] if a.labels is None else [a.labels[a.order[i]]])}"
            for a, i in zip(axes, places, strict=True)
            if self.groups or a.name not in self.shared
        ]
        if self.groups:
            return f"the group that holds {', '.join(names)}"
        return ", ".join(names) or ("the pooled series" if axes else "the series")

    def parameters_for(self, array: Array, source: Source, absent: float | None = None) -> Array:
        """Line a parameter up with new data. Unpooled labels that are new get ``absent``."""
        problem = "have no learner. Train on them, or pool over it so that they share one."
        return self._line_up(array, source, self.shared, problem, absent)

    def per_series_for(
        self, array: Array, source: Source, absent: float | None = None, needed_by: str = ""
    ) -> Array:
        """Line a value for each series up with new data. Unseen series get ``absent``, if given."""
        problem = (
            f"were not in training, and {needed_by} is learnt for each series. Train on them too, "
            "or do without it."
        )
        lacked = self.members_lacked(source)
        names = [self.axes[place].name for place in lacked]
        return self._line_up(over_members(array, lacked), source, names, problem, absent)

    def members_lacked(self, source: Source) -> tuple[int, ...]:
        """Find the axes of ensemble members that the data, being observations, does not have."""
        named = {*source.dims, *source.coords}
        axes = enumerate(self.axes)
        return tuple(i for i, a in axes if a.name not in named and is_members(a.name, a.attrs))

    def owner_of(self, labels: Mapping[str, object]) -> tuple[int, ...]:
        """Index a parameter's leading axes by label. Labels on pooled dimensions are ignored."""
        known = [axis.name for axis in (*self.axes, *self.groups)]
        for name in labels:
            if name not in known:
                raise ValueError(
                    f"{name!r} does not label this model's series. {suggest(name, known)}"
                )
        if absent := [a.name for a in self.owners if a.name not in labels and a.size > 1]:
            raise ValueError(f"Learners differ along {listing(absent)}. Give a label for each.")
        at = {a.name: a.position(labels[str(a.name)]) for a in self.owners if a.name in labels}
        group = 0
        for axis in self.groups:
            group = group * axis.size + at.get(axis.name, 0)
        return (*([at.get(axis.name, 0) for axis in self.axes] or [0]), group)

    def label_owners(self, array: Array, own: Mapping[str, Sequence[object]]) -> xr.DataArray:
        """Label a (*series, group, *own) parameter as (*own, *unpooled dims)."""
        if taken := [axis.name for axis in self.owners if axis.name in own]:
            raise ValueError(
                f"This result has a dimension called {taken[0]!r}, and so do the series. Rename "
                "yours and fit again."
            )
        sizes = [axis.size for axis in self.owners]
        coords: dict[Hashable, object] = {name: list(labels) for name, labels in own.items()}
        coords |= {a.name: (a.name, a.labels, a.attrs) for a in self.owners if a.labels is not None}
        shaped = array.reshape(*sizes, *map(len, own.values()))
        dims = [*(axis.name for axis in self.owners), *own]
        return xr.DataArray(shaped, coords, dims).transpose(*own, ...)

    def _by_name(self) -> list[tuple[int, Axis]]:
        return sorted(enumerate(self.axes), key=lambda pair: str(pair[1].name))

    def _line_up(
        self,
        array: Array,
        source: Source,
        ignored: Sequence[Hashable],
        problem: str,
        absent: float | None,
    ) -> Array:
        rank = max(len(self.axes), 1)
        for place, axis in enumerate(self.axes):
            if axis.name in ignored:
                continue
            wanted, size = source.labels(axis.name), source.variable.sizes.get(axis.name, 1)
            try:
                if wanted is None and axis.name not in source.dims:
                    raise ValueError(
                        f"The model was trained along {axis.name!r}, which the data lacks. Keep "
                        "that dimension, or select from it without dropping its label."
                    )
                places = find_labels(axis.name, wanted, axis.labels, (size, axis.size), "the model")
            except ValueError:
                if absent is None:
                    raise
                return np.full((1,) * len(source.shape) + array.shape[rank:], absent, array.dtype)
            if places is None:
                continue
            if absent is None and axis.name not in self.open_along:
                require_labels(axis.name, wanted, places, problem)
            array = array[(slice(None),) * place + (np.maximum(places, 0),)]
            if (places < 0).any():
                unseen = (places < 0).reshape(-1, *(1,) * (array.ndim - place - 1))
                blank = {"f": np.nan, "O": None}.get(array.dtype.kind, 0)
                filler = np.asarray(blank if absent is None else absent, array.dtype)
                array = np.where(unseen, filler, array)
        names = [axis.name for axis in self.axes]
        if names == list(source.dims):
            return array
        array = array[tuple(slice(None) if name in source.dims else 0 for name in names or [None])]
        kept = [name for name in names if name in source.dims]
        order = [kept.index(dim) for dim in source.dims if dim in kept]
        array = array.transpose([*order, *range(len(kept), array.ndim)])
        return array[tuple(slice(None) if dim in kept else None for dim in source.dims or [None])]


def read_pool(pool: object) -> Pool:
    """Return None, ``...`` or a tuple of names."""
    if isinstance(pool, bool):
        raise TypeError("Write pool=... to pool every series, or leave it out to pool none.")
    if isinstance(pool, list | tuple) and any(dim is ... for dim in pool):
        return ...
    if pool is None or pool is ...:
        return pool
    return names_in(pool, "pool")


def _group_places(group: Axis, labels: np.ndarray) -> np.ndarray:
    assert group.labels is not None
    return group.labels.get_indexer(labels.ravel()).reshape(labels.shape)


def _group_axis(source: Source, name: str) -> Axis:
    if source.dim in find_variable(source.data, name, "the data").dims:
        raise ValueError(
            f"groupby sorts whole series into groups, but {name!r} varies in time. Give it to "
            "the learner instead, with leading= and categorical=."
        )
    labels = np.asarray(source.array(name, ())).ravel()
    if pd.isna(labels).any():
        raise ValueError(f"groupby={name!r} has missing labels. Give every series one with fillna.")
    levels = pd.Index(pd.factorize(labels, sort=True)[1], name=name)
    return Axis(name, len(levels), levels, dict(source.data.variables[name].attrs))

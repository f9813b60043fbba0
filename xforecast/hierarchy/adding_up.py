"""Turning the data of series into that of their totals."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from dask.base import is_dask_collection

from xforecast.blocks.run import map_series
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.features.panel import to_codes
from xforecast.features.seasons import Pace
from xforecast.hierarchy.levels import level_slices, summing_matrix
from xforecast.kernels.field_channels import FIELD
from xforecast.kernels.field_passes import Transforming
from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs
from xforecast.labels.issue_dims import with_issue_dims
from xforecast.labels.source import Source, as_dataset, future_as_dataset

TOTAL = "<total>"  # the one series dimension of a level's data, named as no user's is
#: The labels that training saw in each categorical predictor.
Categories = Mapping[str, tuple[object, ...]]


@dataclass(frozen=True, eq=False)
class AddingUp:
    """A total's response is the sum of its series', and a predictor is their mean.

    Labels are averaged by their numbers. That gives the one that all share, or the commoner of two.
    """

    inputs: Inputs
    members: np.ndarray  # (*series, level)
    categories: Categories
    pace: Pace
    first: int  # a tick of the data or history, before which the response is not read

    @cached_property
    def slices(self) -> list[slice]:
        """Where each level's totals lie."""
        return level_slices(self.members)

    @cached_property
    def filled(self) -> Array:
        """The (*series, time) response with its gaps estimated, so that they dent no total."""
        inputs = self.inputs
        design = Design.one_step(inputs.source.response, self.pace, (1,), estimates_gaps=True)
        assembly, data, _ = inputs.assemble(Needs((design,)), 1, self.first)
        return map_series(Transforming(assembly, design, inputs.last - self.first + 1), data)[FIELD]

    def counted_at(self, ticks: range) -> Array:
        """Return what each series adds to its totals at these times."""
        values = self._at(self.filled, np.array(ticks))
        return np.where(np.isnan(values), 0, values)

    def by_level(self, predictors: Collection[str], lazy: bool = True) -> list[Inputs]:
        """Return each level's data, history and future."""
        inputs, source = self.inputs, self.inputs.source
        response = self._sums(self.filled)[0]
        holders = {"the data": source.data}
        if inputs.history is not None:
            holders["history"] = as_dataset(inputs.history, source.response, "history")
        added = {}
        for where, holder in holders.items():
            stamps = holder.get_index(source.dim)
            ticks = inputs.clock.ticks(stamps) if len(stamps) else np.empty(0, int)
            summed = {source.response: ((TOTAL, source.dim), self._at(response, ticks))}
            added[where] = self._averaged(holder, predictors, where).assign(summed)
        if inputs.future is not None and predictors:
            # An unnamed array is the one predictor that is read from the future.
            future = future_as_dataset(inputs.future, next(iter(predictors)))
            added["future"] = self._averaged(future, predictors, "future")
        if not lazy:
            added = {where: data.compute() for where, data in added.items()}
        levels = []
        for level in self.slices:
            own = {k: v.isel({TOTAL: level}, missing_dims="ignore") for k, v in added.items()}
            totals = Source.of(own["the data"], source.response, source.dim)
            before, after = own.get("history"), own.get("future")
            levels.append(Inputs(totals, inputs.clock, before, after, edit=inputs.edit))
        return levels

    def _averaged(self, holder: xr.Dataset, names: Collection[str], where: str) -> xr.Dataset:
        """Average the named variables that differ between series, and keep the others."""
        source = self.inputs.source
        is_data = holder is source.data
        holder = with_issue_dims(holder, source.data, source.response)
        variables: dict[Hashable, xr.Variable] = {}
        for name in (name for name in names if name in holder.variables):
            variable = holder.variables[name]
            own = tuple(dim for dim in variable.dims if dim not in source.dims)
            if len(own) < variable.ndim:
                values = source.array(name, own, None if is_data else holder, where)
                variable = xr.Variable((TOTAL, *own), self._means(values, name))
            variables[name] = variable
        dims = {source.dim, *(dim for variable in variables.values() for dim in variable.dims)}
        # A scalar coordinate may say when a forecast was issued.
        coords = {k: v.variable for k, v in holder.coords.items() if k in dims or not v.ndim}
        return xr.Dataset({k: v for k, v in variables.items() if k not in coords}, coords)

    def _means(self, values: Array, name: str) -> Array:
        if (labels := self.categories.get(name)) is not None:
            values = _each_value(_numbered, values, labels, float)
        sums, counts = self._sums(values)
        means = sums / np.maximum(counts, 1)
        return means if labels is None else _each_value(_labelled, means, labels, object)

    def _sums(self, values: Array) -> tuple[Array, Array]:
        """Add up and count the (*series, ...) values present. With none, the sum is missing."""
        series = self.members.shape[:-1]
        values = np.broadcast_to(values, (*series, *values.shape[len(series) :]))
        n_totals = self.slices[-1].stop
        if not is_dask_collection(values):
            both = _sum_and_count(values, self.members, n_totals)
        else:
            import dask.array as da

            lazy, names = da.asarray(values), [f"axis {n}" for n in range(values.ndim)]
            axes, own = names[: len(series)], names[len(series) :]
            both = da.blockwise(
                _sum_and_count,
                (*axes, "both", "total", *own),
                lazy,
                (*axes, *own),
                da.from_array(self.members, (*lazy.chunks[: len(series)], -1)),
                (*axes, "level"),
                n_totals=n_totals,
                new_axes={"both": 2, "total": n_totals},
                adjust_chunks=dict.fromkeys(axes, 1),
                concatenate=True,
                meta=np.empty((0,) * (values.ndim + 2)),
            )
        both = both.sum(axis=tuple(range(len(series))))
        return np.where(both[1] > 0, both[0], np.nan), both[1]

    def _at(self, values: Array, ticks: np.ndarray) -> Array:
        """Pick from an array whose last axis starts at `first`, with NaN outside it."""
        places = (ticks - self.first).clip(0, values.shape[-1] - 1)
        return np.where(places == ticks - self.first, values[..., places], np.nan)


def _each_value(
    change: Callable[..., np.ndarray], values: Array, labels: tuple[object, ...], dtype: type
) -> Array:
    if isinstance(values, np.ndarray):
        return change(values, labels)
    return values.map_blocks(change, labels=labels, meta=np.empty((0,) * values.ndim, dtype))


def _numbered(values: np.ndarray, labels: tuple[object, ...]) -> np.ndarray:
    codes = to_codes(values, labels)
    return np.where(codes < 0, np.nan, codes)


def _labelled(means: np.ndarray, labels: tuple[object, ...]) -> np.ndarray:
    return np.array([*labels, np.nan], object)[np.nan_to_num(means, nan=-1).round().astype(int)]


def _sum_and_count(values: np.ndarray, members: np.ndarray, n_totals: int) -> np.ndarray:
    """Return (*series, 2, total, ...) sums and counts, with series axes of length 1."""
    sums, rank = summing_matrix(members, n_totals), members.ndim - 1
    rows = values.reshape(sums.shape[-1], -1)
    present = ~np.isnan(rows)
    both = np.stack([sums @ np.where(present, rows, 0.0), sums @ present])
    return both.reshape(*(1,) * rank, 2, n_totals, *values.shape[rank:])

"""A user's data, organised by its response: one dimension is time, and the rest are series."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import brief, listing, suggest
from xforecast.labels.attributes import grid_mapping_names, is_forecast_time
from xforecast.labels.blank_stamps import without_blank_rows
from xforecast.labels.decoding import decoded, plain_values
from xforecast.labels.issue_dims import with_issue_dims
from xforecast.labels.members import is_members

Data = xr.Dataset | xr.DataArray
UNNAMED = "y"
TO_NUMBERS = "Convert numbers with astype(float), or with pd.to_numeric(..., errors='coerce')."
# While one thread first hashes an index, pandas can tell another that it has duplicates.
_HASHING = threading.Lock()


@dataclass(frozen=True)
class Source:
    """Gives any variable as an array whose first axes are the response's series."""

    data: xr.Dataset
    response: str
    dim: str
    result_name: Hashable | None
    scenarios: tuple[Hashable, ...] = ()  # the series dimensions along which only plans differ

    @classmethod
    def of(cls, data: Data, response: str | None, dim: str | None) -> Source:
        """Check that ``data`` holds a usable response, and find its time dimension."""
        result_name: Hashable | None = response
        if isinstance(data, xr.DataArray):
            result_name = data.name
            response = response or (UNNAMED if data.name is None else str(data.name))
        elif isinstance(data, xr.Dataset) and not isinstance(response, str):
            raise TypeError(
                f"Name the variable to forecast, one of {listing(list(data.data_vars), 12)}, or "
                "give a list of several."
            )
        dataset = as_dataset(data, str(response), "the data")
        variable = find_variable(dataset, str(response), "the data")
        dim = _time_dimension(dataset, variable) if dim is None else dim
        if not isinstance(dim, str) or dim not in variable.dims:
            raise ValueError(
                f"{response!r} has no dimension {brief(dim)}; it has "
                f"{listing(variable.dims) or 'none'}. Name the time dimension with dim= when "
                "fitting, keep that name, and keep the dimension when selecting: isel(time=[-1])."
            )
        check_numeric(variable, str(response), "The response must be a number.")
        if not variable.size:
            empty = [name for name, size in variable.sizes.items() if not size]
            raise ValueError(f"{response!r} is empty along {listing(empty)}. Check the selection.")
        dataset = with_issue_dims(dataset, dataset, str(response))
        source = cls(dataset, str(response), dim, result_name)
        source.reserve("horizon")
        return source

    @property
    def variable(self) -> xr.Variable:
        """The response."""
        return self.data.variables[self.response]

    @cached_property
    def dims(self) -> tuple[Hashable, ...]:
        """The series dimensions, in the response's order."""
        return tuple(dim for dim in self.variable.dims if dim != self.dim)

    @cached_property
    def member_dims(self) -> tuple[str, ...]:
        """The series dimensions that list an ensemble's members."""
        return tuple(str(dim) for dim in self.dims if is_members(dim, self.data[dim].attrs))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the series axes. A lone series has one axis of length 1."""
        return tuple(self.variable.sizes[dim] for dim in self.dims) or (1,)

    @cached_property
    def index(self) -> pd.Index:
        """The stamps, or positions if there are none."""
        index = labels_of(self.data, self.dim)
        if isinstance(index, pd.MultiIndex):
            raise ValueError(
                f"The time dimension {self.dim!r} has a MultiIndex. Give it one stamp for each "
                f"time with assign_coords, or if it also holds series, unstack({self.dim!r})."
            )
        return pd.RangeIndex(self.data.sizes[self.dim], name=self.dim) if index is None else index

    @cached_property
    def coords(self) -> dict[Hashable, xr.Variable]:
        """The response's coordinates."""
        dims, variables = set(self.variable.dims), self.data.variables
        return {n: variables[n] for n in self.data.coords if set(variables[n].dims) <= dims}

    @cached_property
    def metadata_names(self) -> tuple[str, ...]:
        """The variables that the response's attributes need in results: its grid mappings."""
        names = grid_mapping_names(self.variable)
        own = (self.response, *self.variable.dims)
        return tuple(name for name in names if name in self.data.variables and name not in own)

    @cached_property
    def grid_mappings(self) -> dict[Hashable, xr.Variable]:
        """The grid mappings as scalars. Joining files often repeats them along time."""
        variables = {name: self.data.variables[name] for name in self.metadata_names}
        return {name: v.isel(dict.fromkeys(v.dims, 0)) for name, v in variables.items()}

    @property
    def dtype(self) -> type[np.floating]:
        """The dtype of results."""
        dtype = self.variable.dtype  # which may be big-endian, or pandas' Float32
        return np.float32 if dtype.kind == "f" and dtype.itemsize == 4 else np.float64

    def reserve(self, name: str) -> None:
        """Refuse data that already uses the name of a dimension that results add."""
        if name in (self.response, *self.variable.dims) or name in self.coords:
            raise ValueError(
                f"Results have a dimension called {name!r}, and so does {self.response!r} or one "
                f"of its coordinates. Drop yours, or rename it: ds.rename({name}='{name}_')."
            )

    def labels(self, dim: Hashable) -> pd.Index | None:
        """Return the labels along a series dimension, or the one that a selection left."""
        if dim not in self._labels:
            self._labels[dim] = labels_of(self.data, dim)
        index = self._labels[dim]
        with _HASHING:
            repeats = index is not None and not index.is_unique
        if index is not None and repeats:
            raise ValueError(
                f"{dim!r} has duplicate labels: {listing(index[index.duplicated()].unique())}. "
                f"Series are matched by label, so make them unique or drop_duplicates({dim!r})."
            )
        return index

    @cached_property
    def _labels(self) -> dict[Hashable, pd.Index | None]:
        """The labels found so far. Each array of a model asks for them again."""
        return {}

    def array(
        self,
        name: str,
        own: tuple[Hashable, ...],
        other: xr.Dataset | None = None,
        where: str = "the data",
    ) -> Any:
        """Return a variable as (*series, *own), with length 1 along dimensions that it lacks.

        It is a dask array if the variable is lazy, and else a NumPy one. A variable of ``other``
        data is matched to these series by label.
        """
        variable = find_variable(self.data if other is None else other, name, where)
        if other is not None:
            self.require_same_selection(other, where)
            variable = self._match(name, variable, other, where)
        if extra := [dim for dim in variable.dims if dim not in (*self.dims, *own)]:
            raise ValueError(
                f"{name!r} in {where} varies along {listing(extra)}, which it cannot here: "
                f"{self.response!r} has dimensions {listing(self.variable.dims)}. Select or "
                "average over it, or give each of its labels a variable with to_dataset(dim)."
            )
        values = plain_values(variable) if variable.chunks is None else variable.data
        wanted = (*(self.dims or [None]), *own)
        values = values.transpose([variable.dims.index(d) for d in wanted if d in variable.dims])
        return values[tuple(slice(None) if dim in variable.dims else None for dim in wanted)]

    def require_same_selection(self, other: xr.Dataset, where: str) -> None:
        """Refuse data whose scalar coordinates show it to be of another series."""
        for name, ours in self.coords.items():
            theirs = other.variables.get(name, ours)
            if ours.ndim or theirs.ndim or ours.chunks is not None or theirs.chunks is not None:
                continue
            # A date, a forecast's origin or lead, and a grid mapping's value name no series.
            if _is_dated(ours) or is_forecast_time(name, ours) or name in self.metadata_names:
                continue
            if not ours.equals(theirs):
                raise ValueError(
                    f"The data is of {name}={ours.values}, but {where} is of {name}="
                    f"{theirs.values}. Select the same in both, or drop_vars({name!r}) from one."
                )

    def _match(
        self, name: str, variable: xr.Variable, other: xr.Dataset, where: str
    ) -> xr.Variable:
        for dim in dict.fromkeys([*self.dims, *variable.dims]):
            if dim == self.dim or (dim not in self.dims and np.ndim(self.coords.get(dim, [0]))):
                continue
            wanted, found = self.labels(dim), labels_of(other, dim)
            if dim in variable.dims:
                sizes = self.variable.sizes.get(dim, 1), variable.sizes[dim]
                places = find_labels(dim, wanted, found, sizes, where)
                if places is not None or dim not in self.dims:
                    require_labels(
                        dim, wanted, places, f"are not in {where}. Add them, as NaN if need be."
                    )
                    places = np.zeros(1, int) if places is None else places
                    variable = variable.isel({dim: places if dim in self.dims else places[0]})
            elif wanted is not None and found is not None and dim not in other.dims:
                require_labels(
                    dim, wanted, found.unique().get_indexer(wanted), f"are not in {where}."
                )
            elif name == self.response:
                raise ValueError(
                    f"{name!r} in {where} lacks {dim!r}. Each series needs a past, so keep that "
                    "dimension, or if they all share this one, say so with expand_dims."
                )
        return variable


def as_dataset(data: object, name: str, role: str) -> xr.Dataset:
    """Accept a Dataset, or a DataArray that has no name or is called ``name``.

    Missing values and packing that are still declared in attributes are decoded, lazily.
    """
    if isinstance(data, xr.DataArray):
        if data.name is not None and str(data.name) != name:
            raise ValueError(
                f"Expected {name!r} in {role}, but the array is called {data.name!r}. Pass the "
                f"Dataset, or if this is the same quantity, rename({name!r})."
            )
        if name in data.coords:
            raise ValueError(
                f"The array in {role} and one of its coordinates are both known as {name!r}. "
                "Give the array another name with rename."
            )
        data = data.to_dataset(name=name)
    if not isinstance(data, xr.Dataset):
        raise TypeError(
            f"Pass {role} as an xarray Dataset or DataArray, not {type(data).__name__}. "
            "xf.from_frame turns a table into one."
        )
    return without_blank_rows(decoded(data))


def future_as_dataset(future: Data, unnamed: str) -> xr.Dataset:
    """Accept a Dataset of plans, or one array, which if it has no name holds ``unnamed``."""
    name = future.name if isinstance(future, xr.DataArray) else None
    return as_dataset(future, str(name or unnamed), "future")


def find_variable(data: xr.Dataset, name: str, where: str) -> xr.Variable:
    """Look up a variable or coordinate."""
    if name not in data.variables:
        raise ValueError(f"There is no {name!r} in {where}. {suggest(name, data.variables)}")
    return data.variables[name]


def check_numeric(variable: xr.Variable, name: str, remedy: str) -> None:
    """Refuse text, dates and complex numbers."""
    if variable.dtype.kind not in "fiub":
        conversion = f" {TO_NUMBERS}" if variable.dtype.kind in "OUST" else ""
        raise TypeError(f"{name!r} holds {variable.dtype} values. {remedy}{conversion}")


def labels_of(data: xr.Dataset, dim: Hashable) -> pd.Index | None:
    """Return a dimension's labels, or a scalar coordinate's one label; None if it has none."""
    variable = data.variables.get(dim)
    if variable is None or variable.ndim > 1:
        return None
    index = variable.to_index() if variable.ndim else pd.Index(variable.values[None])
    return index if index.name == dim or isinstance(index, pd.MultiIndex) else index.rename(dim)


def find_labels(
    dim: Hashable,
    wanted: pd.Index | None,
    found: pd.Index | None,
    sizes: tuple[int, int],
    where: str,
) -> np.ndarray | None:
    """Return where each wanted label is, with -1 for nowhere; None if they are already in order."""
    if wanted is not None and found is not None:
        if wanted.nlevels > 1 and set(wanted.names) == set(found.names):
            found = found.reorder_levels(wanted.names)
        if wanted.equals(found):
            return None
        if not found.is_unique:
            raise ValueError(f"{dim!r} has duplicate labels in {where}. Drop the repeats.")
        return found.get_indexer(wanted)
    if wanted is not None or found is not None or sizes[0] != sizes[1]:
        raise ValueError(
            f"{dim!r} cannot be matched with {where}: series are matched by label, and without "
            f"labels on both sides they must be the same {sizes[1]} series. Give {dim!r} a "
            "coordinate in both."
        )
    return None


def require_labels(
    dim: Hashable, wanted: pd.Index | np.ndarray | None, places: np.ndarray | None, problem: str
) -> None:
    """Raise, naming the labels that were not found."""
    if wanted is not None and places is not None and (places < 0).any():
        raise ValueError(f"The labels {listing(wanted[places < 0])} of {dim!r} {problem}")


def _time_dimension(data: xr.Dataset, variable: xr.Variable) -> str:
    stamped = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex, xr.CFTimeIndex)
    timelike = [dim for dim in variable.dims if isinstance(labels_of(data, dim), stamped)]
    # Among series that are labelled by dates, such as cohorts, steps that are marked come first.
    marked = [dim for dim in variable.dims if _is_marked_steps(data.variables.get(dim))]
    if len(marked) == 1 and "time" not in variable.dims:
        return str(marked[0])
    if len(timelike) == 1:
        return str(timelike[0])
    if variable.ndim != 1 or "time" in variable.dims:
        return "time"
    dim = str(variable.dims[0])
    if dated := [n for n, v in data.variables.items() if v.dims == (dim,) and _is_dated(v)]:
        raise ValueError(
            f"The dates are in {dated[0]!r}, which is not a dimension. Make it one with "
            f"swap_dims({{{dim!r}: {dated[0]!r}}}), or pass dim={dim!r} to count rows instead."
        )
    return "time" if "time" in data.coords else dim


def _is_marked_steps(labels: xr.Variable | None) -> bool:
    return labels is not None and labels.dtype.kind in "iu" and labels.attrs.get("axis") == "T"


def _is_dated(variable: xr.Variable) -> bool:
    if variable.dtype != object or variable.chunks is not None:
        return variable.dtype.kind == "M"
    return any(hasattr(value, "year") for value in variable.values.flat[:1])

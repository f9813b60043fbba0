"""New series that are in only some of a call's data, such as a product about to be launched."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.forecasters.fitted import Fitted
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis
from xforecast.labels.source import Data, find_labels
from xforecast.tables.beside import with_tables
from xforecast.tables.native import Table, as_pandas


def read_call(
    fitted: Fitted, data: Data, history: Data | Table | None, future: Data | Table | None
) -> Inputs:
    """Read a call's data, history and future, and give each the new series that it lacks."""
    inputs = fitted.read(data)
    axes = [
        axis
        for axis in fitted.training.axes
        if axis.names_things
        and axis.name in fitted.opened.open_along
        and axis.name in inputs.source.data.indexes
    ]
    # Only the model of newcomers can forecast a series that has no past.
    if future is not None and fitted.newcomers is not None:
        for axis in axes:
            inputs = _with_arrivals(inputs, future, axis)
    inputs = with_tables(inputs, history, future)
    for axis in axes:
        inputs = _with_blanks(inputs, axis)
    return inputs


def _with_arrivals(inputs: Inputs, future: Data | Table, axis: Axis) -> Inputs:
    """Add an empty past for each label that only the future has."""
    dim, data = axis.name, inputs.source.data
    if (planned := _along(future, data, dim)) is None:
        return inputs
    new = _only_in(planned.indexes[dim], inputs.source.labels(dim), axis, "the data")
    return inputs.with_data(_extended(data, dim, planned.isel({dim: new}))) if new.any() else inputs


def _with_blanks(inputs: Inputs, axis: Axis) -> Inputs:
    """Give the history and the future missing values for each label that only the data has."""
    dim, ours = axis.name, inputs.source.data.indexes[axis.name]
    padded: dict[str, Any] = {}
    for role, given in ("history", inputs.history), ("future", inputs.future):
        if given is None or (theirs := given.indexes.get(dim)) is None:
            continue
        if len(new := ours[_only_in(ours, theirs, axis, role)]):
            new = new.reorder_levels(theirs.names) if new.nlevels > 1 else new
            padded[role] = given.reindex_like(_coordinates(theirs.append(new), dim).to_dataset())
    return replace(inputs, **padded) if padded else inputs


def _only_in(labels: pd.Index, other: pd.Index | None, trained: Axis, where: str) -> np.ndarray:
    """Mark the labels that neither training nor the ``other`` data has."""

    def absent_from(known: pd.Index | None) -> np.ndarray:
        places = find_labels(trained.name, labels, known, (0, 0), where)
        return np.zeros(len(labels), bool) if places is None else places < 0

    lacking = absent_from(other)
    # With no label in common, it is more likely the wrong data than a whole new range.
    return lacking & absent_from(trained.labels) & ~lacking.all()


def _along(future: Data | Table, data: xr.Dataset, dim: Hashable) -> xr.Dataset | None:
    """Take the future's labels along a dimension, with whatever describes the data's too."""
    keys = list(data.indexes[dim].names)
    static = [k for k, v in data.variables.items() if v.dims == (dim,) and k not in (dim, *keys)]
    if isinstance(future, Data):
        held = future.variables if isinstance(future, xr.Dataset) else future.coords.variables
        if dim not in future.indexes or set(future.indexes[dim].names) != set(keys):
            return None
        labels = future.indexes[dim]
        values = {k: held[k].data for k in static if k in held and held[k].dims == (dim,)}
    elif set(keys) <= set(table := as_pandas(future)):
        table = table.dropna(subset=keys).drop_duplicates(keys).set_index(keys)
        labels, values = table.index, {k: table[k].to_numpy() for k in static if k in table}
    else:
        return None
    labels = labels.reorder_levels(keys) if isinstance(labels, pd.MultiIndex) else labels
    return xr.Dataset({k: (dim, v) for k, v in values.items()}, _coordinates(labels, dim))


def _extended(data: xr.Dataset, dim: Hashable, arrivals: xr.Dataset) -> xr.Dataset:
    """Put new labels after the data's own, with their static values and nothing else."""
    labels = data.indexes[dim].append(arrivals.indexes[dim].unique())
    longer = data.reindex_like(_coordinates(labels, dim).to_dataset())
    longer.variables[dim].attrs = data.variables[dim].attrs
    for name, new in arrivals.drop_duplicates(dim).data_vars.items():
        longer[name] = xr.Variable.concat([data.variables[name], new.variable], dim)
    return longer


def _coordinates(labels: pd.Index, dim: Hashable) -> xr.Coordinates:
    if isinstance(labels, pd.MultiIndex):
        return xr.Coordinates.from_pandas_multiindex(labels, dim)
    return xr.Coordinates({dim: labels.rename(dim)})

"""New series that are in only some of a call's data, such as a product about to be launched."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.forecasters.fitted import Fitted
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data, find_labels
from xforecast.tables.native import Table, as_pandas


def with_arrivals(fitted: Fitted, inputs: Inputs, future: Data | Table | None) -> Inputs:
    """Add an empty past for each label of the future that neither the data nor the model has."""
    if future is None or fitted.newcomers is None:
        return inputs
    source = inputs.source
    for axis in fitted.training.axes:
        dim, data = axis.name, source.data
        if not (axis.names_things and dim in fitted.newcomers.open_along and dim in data.indexes):
            continue
        if (theirs := _along(future, data, dim)) is None:
            continue
        labels = theirs.indexes[dim]
        new = _is_new(dim, labels, source.labels(dim)) & _is_new(dim, labels, axis.labels)
        # With no label in common, it is more likely the wrong future than a whole new range.
        if new.any() and not new.all():
            source = replace(source, data=_extended(data, dim, theirs.isel({dim: new})))
    return inputs if source is inputs.source else replace(inputs, source=source)


def with_blanks(fitted: Fitted, inputs: Inputs) -> Inputs:
    """Give the data's new labels missing values in a history or a future that lacks them."""

    def padded(given: Data | None, where: str) -> Data | None:
        for axis in fitted.training.axes:
            dim = axis.name
            if given is None or dim not in fitted.opened.open_along or dim not in given.indexes:
                continue
            if not axis.names_things or dim not in inputs.source.data.indexes:
                continue
            ours, theirs = inputs.source.data.indexes[dim], given.indexes[dim]
            lacking = _is_new(dim, ours, theirs, where)
            # With no label in common, it is more likely the wrong data.
            if not lacking.all() and len(new := ours[lacking & _is_new(dim, ours, axis.labels)]):
                new = new.reorder_levels(theirs.names) if new.nlevels > 1 else new
                given = given.reindex_like(_coordinates(theirs.append(new), dim).to_dataset())
        return given

    history, future = padded(inputs.history, "history"), padded(inputs.future, "future")
    unchanged = history is inputs.history and future is inputs.future
    return inputs if unchanged else replace(inputs, history=history, future=future)


def _is_new(
    dim: Hashable, labels: pd.Index, known: pd.Index | None, where: str = "the data"
) -> np.ndarray:
    places = find_labels(dim, labels, known, (0, 0), where)
    return np.zeros(len(labels), bool) if places is None else places < 0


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

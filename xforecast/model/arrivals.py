"""Series that are only in ``future=``, such as a product that is about to be launched."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import pandas as pd
import xarray as xr

from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.newcomers import names_things
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data
from xforecast.tables.native import Table, as_pandas


def with_arrivals(fitted: Fitted, inputs: Inputs, future: Data | Table | None) -> Inputs:
    """Add an empty past for each label of the future that neither the data nor the model has."""
    if future is None or fitted.newcomers is None:
        return inputs
    data = inputs.source.data
    for axis in fitted.training.axes:
        dim, ours = axis.name, inputs.source.labels(axis.name)
        if dim not in fitted.newcomers.open_along or dim not in data.dims or ours is None:
            continue
        theirs = _described(future, data, dim)
        if theirs is None or axis.labels is None or not names_things(ours):
            continue
        known = theirs.index.isin(ours) | theirs.index.isin(axis.labels)
        # With no label in common, it is more likely the wrong future than a whole new range.
        if known.any() and not known.all():
            data = _extended(data, dim, theirs[~known])
    return (
        inputs
        if data is inputs.source.data
        else replace(inputs, source=replace(inputs.source, data=data))
    )


def _described(future: Data | Table, data: xr.Dataset, dim: Hashable) -> pd.DataFrame | None:
    """Tabulate the future's labels along a dimension, with what the data also has along it."""
    keys = list(data.indexes[dim].names)
    static = [k for k, v in data.variables.items() if v.dims == (dim,) and k not in (dim, *keys)]
    if not isinstance(future, Data):
        table = as_pandas(future)
    elif dim in future.indexes:
        held = future.variables if isinstance(future, xr.Dataset) else future.coords
        table = pd.DataFrame(
            {k: held[k].values for k in (*keys, *static) if k in held and held[k].dims == (dim,)}
        )
    else:
        return None
    if not set(keys) <= set(table):
        return None
    table = table[[name for name in (*keys, *static) if name in table]]
    return table.dropna(subset=keys).drop_duplicates(keys).set_index(keys)


def _extended(data: xr.Dataset, dim: Hashable, arrivals: pd.DataFrame) -> xr.Dataset:
    """Put new labels after the data's own, with their static values and nothing else."""
    labels = data.indexes[dim].append(arrivals.index)
    if isinstance(labels, pd.MultiIndex):
        coords = xr.Coordinates.from_pandas_multiindex(labels, dim)
    else:
        coords = xr.Coordinates({dim: (dim, labels, data[dim].attrs)})
    longer = data.reindex_like(coords.to_dataset())
    for name, column in arrivals.items():
        values = pd.concat([pd.Series(data[name].values), column]).to_numpy()
        longer[name] = (dim, values, data[name].attrs)
    return longer

"""Read tables given as ``history=`` or ``future=`` into the layout of the data beside them."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import listing
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data, Source
from xforecast.tables.frames import from_frame
from xforecast.tables.lookup import fold
from xforecast.tables.native import Table, as_pandas, only_date_column


def with_tables(
    inputs: Inputs, history: Data | Table | None = None, future: Data | Table | None = None
) -> Inputs:
    """Add the history and the future to a call's data, each as labelled arrays."""

    def read(given: Data | Table | None, role: str) -> Data | None:
        if given is None or isinstance(given, Data):
            return given
        try:
            return _like(inputs.source, as_pandas(given), role)
        except (TypeError, ValueError) as error:
            raise (TypeError if isinstance(error, TypeError) else ValueError)(
                f"Cannot read {role}=. {error}\nIt takes a Dataset, or a long table whose key "
                f"columns are named as in the data: {listing(inputs.source.variable.dims)}. To "
                "give options, pass the table through xf.from_frame first."
            ) from error

    return replace(inputs, history=read(history, "history"), future=read(future, "future"))


def _like(source: Source, table: pd.DataFrame, role: str) -> xr.Dataset:
    """Lay a long table out on the data's series. Those that have no rows are missing."""
    data, stamps = source.data, source.index
    known = {fold(name): name for name in data.variables}
    respelled = {name: known.get(fold(name), name) for name in table}
    table = table.rename(columns={old: new for old, new in respelled.items() if new not in table})
    if source.dim not in table:
        table = table.rename(columns={only_date_column(table): source.dim})
    # A scalar coordinate is what remains of a dimension after selecting one label.
    for name in [name for name, coord in source.coords.items() if not coord.ndim and name in table]:
        ours = pd.DataFrame({name: data[name].values[None]})
        table = table[_found(table[[name]], ours) >= 0].drop(columns=[name])
    read = [source.response, *(name for name in data.data_vars if name in table)]
    places: dict[Hashable, pd.Index] = {}
    for dim in dict.fromkeys(dim for name in read for dim in data[name].dims if dim != source.dim):
        along = [name for name in data.coords if data[name].dims == (dim,) and name in table]
        if along:
            ours = pd.DataFrame(
                {key: data[key].values for key in ([dim] if dim in along else along)}
            )
            distinct = ours.drop_duplicates()
            found = _found(table[list(ours)], distinct)
            # Positions would do, but errors should show the labels.
            names = pd.Index(map("/".join, distinct.map(str).to_numpy()))
            keys = {str(dim): pd.Categorical.from_codes(found, names)}
            table = table.drop(columns=along).assign(**keys)[found >= 0]
            places[dim] = names[_found(ours, distinct)]
    scenarios = [k for k in table if role == "future" and fold(k) == "scenario" and k not in data]
    laid = from_frame(
        table,
        source.dim,
        [*places, *scenarios],
        static=[],
        fill={} if role == "future" else None,  # only a history can have left out its zeros
        freq=1 if stamps.dtype.kind in "iu" else None,
        tz=getattr(stamps, "tz", None),
    )
    if isinstance(stamps, pd.PeriodIndex):
        laid[source.dim] = laid.indexes[source.dim].to_period(stamps.freq)
    laid = laid.reindex({dim: names.to_numpy() for dim, names in places.items()}).drop_vars(places)
    for name in set(laid.data_vars) & set(data.data_vars):
        laid[name] = _without_repeats(laid[name], places.keys() - set(data[name].dims))
    for dim in places:
        laid = laid.assign_coords(data[dim].coords)
    return laid


def _without_repeats(array: xr.DataArray, dims: set[Hashable]) -> xr.DataArray:
    """Drop dimensions along which rows only repeat a value, as items repeat a store's holiday."""
    if not dims or array.dtype.kind not in "biuf":
        return array
    one = array.max(dims)
    return one if one.equals(array.min(dims)) else array


def _found(theirs: pd.DataFrame, ours: pd.DataFrame) -> np.ndarray:
    """Find each row of labels among the data's, with -1 for a series that the data lacks."""
    places = pd.MultiIndex.from_frame(ours).get_indexer(pd.MultiIndex.from_frame(theirs))
    if len(places) and (places < 0).all():
        raise ValueError(
            f"No row is of the data's series: it has labels such as {theirs.iloc[0].to_dict()}, "
            f"and the data {ours.iloc[0].to_dict()}."
        )
    return places

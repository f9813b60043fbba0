"""Read tables given as ``history=`` or ``future=`` into the layout of the data beside them."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import listing
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data, Source, labels_of
from xforecast.tables.frames import from_frame
from xforecast.tables.lookup import fold
from xforecast.tables.native import Table, as_pandas, only_date_column

SCENARIO = "scenario"


def with_tables(
    inputs: Inputs, history: Data | Table | None = None, future: Data | Table | None = None
) -> Inputs:
    """Add the history and the future to a call's data, each as labelled arrays."""

    def read(given: Data | Table | None, role: str) -> Data | None:
        if given is None or isinstance(given, Data):
            return given
        try:
            return _like(inputs.source, as_pandas(given), role)
        except ValueError as error:
            raise ValueError(
                f"Cannot read the table given as {role}=. {error}\nIts key columns are named as "
                f"the data's dimensions, {listing(inputs.source.variable.dims)}. To give options, "
                "pass it through xf.from_frame first."
            ) from error

    return replace(inputs, history=read(history, "history"), future=read(future, "future"))


def _like(source: Source, table: pd.DataFrame, role: str) -> xr.Dataset:
    """Lay a long table out on the data's series. Those that have no rows are missing."""
    known = {fold(name): name for name in source.data.variables}
    respelled = {name: known.get(fold(name), name) for name in table}
    table = table.rename(columns={old: new for old, new in respelled.items() if new not in table})
    if source.dim not in table:
        table = table.rename(columns={only_date_column(table): source.dim})
    # A scalar coordinate is what remains of a dimension after selecting one label.
    selected = [name for name, coord in source.coords.items() if not coord.ndim and name in table]
    for name in selected:
        table = table[
            _found(table[[name]], pd.DataFrame({name: labels_of(source.data, name)})) >= 0
        ]
    places: dict[Hashable, object] = {}
    for dim in source.dims:
        along = [name for name, coord in source.coords.items() if coord.dims == (dim,)]
        keys = [name for name in along if name in table]
        if keys := [dim] if dim in keys else keys:
            ours = pd.DataFrame({key: source.coords[key].values for key in keys})
            distinct = ours.drop_duplicates()
            found = _found(table[keys], distinct)
            # Errors show the labels where one column holds them.
            names = pd.Index(
                distinct.astype(str).agg("/".join, axis=1) if keys[1:] else distinct[keys[0]]
            )
            table = table.drop(columns=[n for n in along if n in table]).assign(
                **{str(dim): names[found]}
            )[found >= 0]
            places[dim] = names[_found(ours, distinct)].rename(dim)
    scenarios = (
        [SCENARIO] if role == "future" and SCENARIO in table and SCENARIO not in known else []
    )
    data = from_frame(
        table.drop(columns=selected),
        source.dim,
        [*places, *scenarios],
        static=[],
        fill={},
        tz=getattr(source.index, "tz", None),
    )
    data = data.reindex(places).drop_vars(list(places))
    for dim in places:
        data = data.assign_coords(source.data[dim].coords)
    return data


def _found(theirs: pd.DataFrame, ours: pd.DataFrame) -> np.ndarray:
    """Find each row of labels among the data's, with -1 for a series that the data lacks."""
    places = pd.MultiIndex.from_frame(ours).get_indexer(pd.MultiIndex.from_frame(theirs))
    if len(places) and (places < 0).all():
        raise ValueError(
            f"No row is of the data's series: it has labels such as {theirs.iloc[0].to_dict()}, "
            f"and the data {ours.iloc[0].to_dict()}."
        )
    return places

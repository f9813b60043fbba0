"""Turn any library's table into a plain pandas one."""

from collections.abc import Hashable
from typing import TypeAlias

import narwhals.stable.v2 as nw
import pandas as pd
from narwhals.stable.v2.typing import IntoFrame

from xforecast.tables.lookup import refuse_repeats

Table: TypeAlias = pd.DataFrame | pd.Series | IntoFrame


def as_pandas(frame: Table) -> pd.DataFrame:
    """Return a table in pandas' own types, with its meaningful index levels as columns."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        other = nw.from_native(frame, pass_through=True)
        if not isinstance(other, nw.DataFrame | nw.LazyFrame):
            raise TypeError(
                f"Expected a pandas, polars or Arrow table, not {type(frame).__name__}."
            )
        other = other.collect() if isinstance(other, nw.LazyFrame) else other
        return pd.DataFrame({name: _plain(other[name]) for name in other.columns}, copy=False)
    if frame.columns.nlevels > 1:
        raise ValueError("The table has several header rows. Reduce them with frame.stack().")
    refuse_repeats(list(frame.columns))
    if frame.index.names == [None] and _holds_dates(frame.index) and "time" not in frame:
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    table = frame.reset_index(levels) if levels else frame.copy(deep=False)
    for name, column in table.items():
        if isinstance(column.dtype, pd.ArrowDtype):
            table[name] = _plain(nw.from_native(column, series_only=True)).set_axis(table.index)
    return table


def only_date_column(table: pd.DataFrame) -> Hashable:
    """Name the one column that holds dates."""
    names = [name for name in table if _holds_dates(table[name])]
    if len(names) != 1:
        raise ValueError(f"Give time=, the column of stamps. The columns are {list(table)[:30]}.")
    return names[0]


def _holds_dates(values: pd.Index | pd.Series) -> bool:
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)


def _plain(column: nw.Series) -> pd.Series:
    """Convert a column by way of NumPy, since polars' own to_pandas needs pyarrow too."""
    if column.dtype in (nw.String, nw.Categorical, nw.Enum):
        # As codes, a label that fills a million rows is not made a million times.
        text = column.cast(nw.String)
        labels = text.drop_nulls().unique().sort().to_list() or [""]
        codes = text.replace_strict(labels, list(range(len(labels))), return_dtype=nw.Int32)
        return pd.Series(pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), labels))
    plain = pd.Series(
        (column.cast(nw.Datetime("ms")) if column.dtype == nw.Date else column).to_numpy()
    )
    zone = getattr(column.dtype, "time_zone", None)
    return plain.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else plain

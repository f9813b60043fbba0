"""Find a table's columns by name, turn them into arrays and show their rows in errors."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from xforecast.checks import as_tuple

Names = Hashable | Sequence[Hashable] | None
_Values = TypeVar("_Values", pd.Index, pd.Series)
_Rows = TypeVar("_Rows", pd.DataFrame, pd.Series)


def as_list(names: Names) -> list[Hashable]:
    """Return no name, one name or several as a list."""
    return list(as_tuple(names))


def fold(name: Hashable) -> str:
    """Return a name without letter case or padding."""
    return str(name).strip().casefold()


def find_column(name: Hashable, columns: Iterable[Hashable]) -> Hashable:
    """Return the column of that name, or else the one that differs only in case or padding."""
    columns = list(columns)
    if name in columns:
        return name
    matches = [column for column in columns if fold(column) == fold(name)]
    if len(matches) != 1:
        raise ValueError(f"The table has no column {name!r}. Its columns are {columns[:30]}.")
    return matches[0]


def refuse_rows(table: pd.DataFrame | pd.Series, bad: ArrayLike, problem: str, remedy: str) -> None:
    """Raise an error that shows the first rows marked `bad`, if there are any."""
    if count := np.count_nonzero(bad):
        rows = pd.DataFrame(table[np.asarray(bad)].head(6)).to_string(max_cols=8, max_colwidth=40)
        raise ValueError(f"{problem} ({count:,} of {len(table):,} rows):\n{rows}\n{remedy}")


def refuse_repeats(names: list[Hashable]) -> None:
    """Refuse names of columns or dimensions that are not distinct."""
    index = pd.Index(names, dtype=object)
    if index.has_duplicates:
        repeated = list(index[index.duplicated()].unique())
        raise ValueError(f"{repeated} would name more than one column or dimension. Rename one.")


def once_each(rows: _Rows, read: Callable[[_Rows], pd.Index]) -> pd.Index:
    """Read only the first of equal rows, since a panel repeats each stamp and label many times."""
    if isinstance(rows, pd.DataFrame):
        codes = rows.groupby(list(rows), sort=False, observed=True).ngroup().to_numpy()
    else:
        codes, _ = pd.factorize(rows, use_na_sentinel=False)
    return read(rows[~pd.Index(codes).duplicated()])[codes]


def to_array(column: pd.Series | pd.Index) -> np.ndarray:
    """Return plain NumPy values: NaN marks a missing number, flag or label."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(object).to_numpy(na_value=np.nan)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(column).tz_convert(None).to_numpy()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    kind = pd.api.types.infer_dtype(column)
    if kind in ("integer", "boolean") and not column.hasnans:
        return column.to_numpy("int64" if kind == "integer" else "bool")
    values = column.to_numpy(object, na_value=np.nan)
    if kind in ("integer", "boolean", "floating", "mixed-integer-float", "decimal"):
        return values.astype("float32" if column.dtype == "Float32" else "float64")
    return values


def whole_as_integers(values: _Values) -> _Values:
    """Undo the change of integers into floats that one empty row causes."""
    if values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and (values % 1 == 0).all():
        return values.astype("int64")
    return values

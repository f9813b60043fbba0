"""Turn a long or wide table into an N-d Dataset."""

import datetime
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.tables import grid
from xforecast.tables.dates import DateReader
from xforecast.tables.lookup import (
    Names,
    as_list,
    find_column,
    refuse_rows,
    to_array,
    without_arrow,
)


def from_frame(
    frame: pd.DataFrame | pd.Series,
    time: Names = None,
    series: Names = None,
    *,
    static: Names = None,
    flat: bool | str = False,
    stack: str | None = None,
    stack_columns: Names = None,
    stack_name: str = "value",
    align_ends: bool = False,
    date_format: str | None = None,
    dayfirst: bool | None = None,
    utc: bool = False,
    tz: str | datetime.tzinfo | None = None,
) -> xr.Dataset:
    """Turn a long or wide table into a Dataset with a time dimension and one per series key.

    Parameters
    ----------
    frame : pandas.DataFrame or pandas.Series
        The table. Named index levels count as columns. Empty rows are skipped.
    time : str or list of str, optional
        The column of dates or integer steps, which names the time dimension. Several columns
        make a dimension called ``time``: a date and then a time of day, or columns named year,
        month, day, hour, minute and second. Default: the one column or index that holds dates.
    series : str or list of str, optional
        The columns that tell series apart. Each becomes a dimension.
    static : str or list of str, optional
        The columns that lose the time dimension; ``[]`` for none. They keep only the series
        dimensions that they vary along. Default: those that differ between series and have one
        value on every row of each series, provided that some other column varies in time.
    flat : bool or str, default False
        Make one dimension, called ``series`` or as given, of the key combinations that occur.
        Its labels look like ``north/7``, and the keys are coordinates along it.
    stack : str, optional
        For a wide table: the new dimension whose labels are the column headers. With
        ``stack="time"`` and no `time`, each row is a series and the headers are dates or
        numbered steps such as ``d_1``.
    stack_columns : list of str, optional
        The columns to stack. Default: every numeric column that is neither a key nor in `static`.
    stack_name : str, default "value"
        The name of the stacked variable.
    align_ends : bool, default False
        With ``stack="time"`` and numbered steps, move shorter series to end at the last step.
    date_format : str, optional
        A ``strptime`` format for the stamps. It also turns integers into dates, such as 202401
        with ``"%Y%m"``, or with ``"%G%V"`` for the Monday of an ISO week. ``%q`` is a quarter.
        Whole dates such as 20240131 need no format.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. Needed only when no date in the table settles it.
    utc : bool, default False
        Whether stamps that carry no offset are in UTC. Otherwise they are local to `tz`.
    tz : str or datetime.tzinfo, optional
        The time zone of the result. Without it, text stamps with offsets come back in UTC.

    Returns
    -------
    xarray.Dataset
        A variable per remaining column, sorted by time and series key. Cells without a row are
        missing. Text stays text, in object arrays with NaN for missing.

    Raises
    ------
    ValueError
        If keys are missing or repeated, dates have two readings, or the grid would be large and
        nearly empty.

    See Also
    --------
    read_csv : The same from a file.

    Examples
    --------
    >>> import pandas as pd
    >>> long = pd.DataFrame({"week": [1, 2, 1, 2], "store": list("aabb"), "sales": [3, 4, 5, 6]})
    >>> long["area"] = [9, 9, 7, 7]
    >>> shops = from_frame(long, time="week", series="store")
    >>> shops.sales.dims, shops.area.dims
    (('week', 'store'), ('store',))

    >>> wide = pd.DataFrame({"day": ["2024-01-01", "2024-01-02"], "a": [3, 4], "b": [5, 6]})
    >>> from_frame(wide, time="day", stack="store", stack_name="sales").sales.sel(store="b").values
    array([5, 6])
    """
    timed = stack != "time" or time is not None
    time_names, series_names = as_list(time), as_list(series)
    if stack is None and (stack_columns is not None or stack_name != "value"):
        raise ValueError("stack_columns= and stack_name= need stack=, the new dimension's name.")
    if align_ends and timed:
        raise ValueError('align_ends= is for one row per series: give stack="time" and no time=.')
    if not series_names and (flat or not timed):
        raise ValueError('flat= and stack="time" need series=, the columns that name each series.')
    table = _as_table(frame)
    if timed and not time_names:
        time_names = [_only_date_column(table)]
    keys = [*time_names, *series_names]
    table = _keyed_rows(table, keys)
    columns = {name: to_array(table[name]) for name in table if name not in keys}
    if not columns:
        raise ValueError(f"The table has no columns of values besides its keys {keys}.")
    declared = None if static is None else [find_column(name, columns) for name in as_list(static)]

    reader = DateReader(date_format, dayfirst, utc, tz)
    series_axes = [grid.Dimension.of_labels(table[name]) for name in series_names]
    coords: dict[Hashable, xr.Variable | tuple[Hashable, pd.Index]] = {}
    if flat:
        axis, key_coords = grid.flatten(series_axes, "series" if flat is True else flat)
        coords.update(key_coords)
        series_axes = [axis]
    axes = [_time_axis(table[time_names], reader), *series_axes] if timed else series_axes
    dims = [*(axis.name for axis in axes), *as_list(stack)]
    stacked = _columns_to_stack(columns, stack_columns, declared or []) if stack else []
    unstacked = columns.keys() - set(stacked)
    _refuse_repeats([*dims, *coords, *unstacked, *([stack_name] if stack else [])])

    group, example = grid.group_rows(series_axes, len(table))
    _refuse_duplicates(table, group * len(axes[0].labels) + axes[0].codes, keys)
    if not timed:
        declared = list(unstacked)
    elif declared is None:
        declared = _find_static(columns, stacked, group, example)
    grid.check_size(axes, len(table), len(example), len(columns) - len(declared), timed)

    variables: dict[Hashable, xr.Variable] = {}
    coords |= {axis.name: (axis.name, axis.labels) for axis in axes}
    if stack:
        block = np.column_stack([columns.pop(name) for name in stacked])
        labels = pd.Index(stacked, dtype=object if isinstance(stacked[0], str) else None)
        if not timed:
            labels, block = _along_time(labels, block, reader, align_ends)
        variable = grid.place(block, axes, stack)
        variables[stack_name] = variable if timed else variable.transpose(stack, ...)
        coords[stack] = (stack, labels)
    for name, values in columns.items():
        if name not in declared:
            variables[name] = grid.place(values, axes)
        elif grid.is_constant_within(values, group, example):
            per_series = [axis.take(example) for axis in series_axes]
            variables[name] = grid.place_static(values[example], per_series)
        else:
            raise ValueError(
                f"{name!r} changes, or is partly missing, within a series. Take it out of static=."
            )
    return xr.Dataset(variables, coords)


def _as_table(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Return the table with its meaningful index levels as columns."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"Expected a pandas DataFrame or Series, not {type(frame).__name__}.")
    if frame.columns.nlevels > 1:
        raise ValueError("The table has several header rows. Reduce them with frame.stack().")
    _refuse_repeats(list(frame.columns))
    if frame.index.names == [None] and _holds_dates(frame.index) and "time" not in frame:
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    table = frame.reset_index(levels) if levels else frame.copy(deep=False)
    for name, dtype in table.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype):
            table[name] = without_arrow(table[name])
    return table


def _holds_dates(values: pd.Index | pd.Series) -> bool:
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)


def _only_date_column(table: pd.DataFrame) -> Hashable:
    names = [name for name in table if _holds_dates(table[name])]
    if len(names) != 1:
        raise ValueError(f"Give time=, the column of stamps. The columns are {list(table)[:30]}.")
    return names[0]


def _keyed_rows(table: pd.DataFrame, keys: list[Hashable]) -> pd.DataFrame:
    """Spell the key columns as asked, skip empty rows and refuse other rows that lack a key."""
    found = [find_column(key, table.columns) for key in keys]
    _refuse_repeats(found)
    table = table.rename(columns=dict(zip(found, keys, strict=True)))
    keyless = table[keys].isna().any(axis=1).to_numpy()
    if keyless.any():
        problem = f"Some rows have no value for one of {keys}"
        refuse_rows(table, keyless & table.notna().any(axis=1), problem, "Fill or remove them.")
        table = table[~keyless]
    if not len(table):
        raise ValueError("The table has no rows of data.")
    return table


def _refuse_repeats(names: list[Hashable]) -> None:
    index = pd.Index(names, dtype=object)
    if index.has_duplicates:
        repeated = list(index[index.duplicated()].unique())
        raise ValueError(f"{repeated} would name more than one column or dimension. Rename one.")


def _time_axis(table: pd.DataFrame, reader: DateReader) -> grid.Dimension:
    codes, stamps = pd.factorize(reader.read(table), sort=True)
    name = table.columns[0] if table.shape[1] == 1 else "time"
    return grid.Dimension(name, stamps, codes)


def _refuse_duplicates(table: pd.DataFrame, cell: np.ndarray, keys: list[Hashable]) -> None:
    ordered = np.sort(cell)
    if (ordered[1:] == ordered[:-1]).any():
        order = np.argsort(cell, kind="stable")
        refuse_rows(
            table[[*keys, *table.columns.drop(keys)]].iloc[order],
            pd.Index(ordered).duplicated(keep=False),
            f"The keys {keys} are duplicated",
            "Add the column that tells these rows apart to series= or time=, or aggregate them.",
        )


def _find_static(
    columns: dict[Hashable, np.ndarray],
    stacked: list[Hashable],
    group: np.ndarray,
    example: np.ndarray,
) -> list[Hashable]:
    """Name the columns that differ between series but not in time."""
    # Only series with several rows are evidence that a value holds still.
    if np.count_nonzero(np.bincount(group) > 1) < 2:
        return []
    steady = [
        name
        for name, values in columns.items()
        if name not in stacked and grid.is_constant_within(values, group, example)
    ]
    # If no numbers are left to vary in time, one of the steady columns must be the response.
    if not stacked and all(columns[name].dtype.kind == "O" for name in columns.keys() - steady):
        steady = [name for name in steady if columns[name].dtype.kind == "O"]
    # A column with one value everywhere, such as a promotion that never ran, may yet change.
    return [name for name in steady if pd.Series(columns[name][example]).nunique(False) > 1]


def _columns_to_stack(
    columns: dict[Hashable, np.ndarray], asked: Names, static: list[Hashable]
) -> list[Hashable]:
    usable = [
        name
        for name, values in columns.items()
        if values.dtype.kind in "biuf" and name not in static
    ]
    names = usable if asked is None else [find_column(name, columns) for name in as_list(asked)]
    _refuse_repeats(names)
    if not names or not set(names) <= set(usable):
        raise ValueError(f"stack= needs numeric columns that are not static; it has {usable[:30]}.")
    return names


def _along_time(
    headers: pd.Index, block: np.ndarray, reader: DateReader, align_ends: bool
) -> tuple[pd.Index, np.ndarray]:
    """Read column headers as stamps, and put the columns in that order."""
    numbered = headers.astype(str).str.extract(r"^([A-Za-z_ ]*)(\d+)$")
    if reader.date_format is None and numbered[1].notna().all() and numbered[0].nunique() == 1:
        headers = pd.Index(numbered[1].astype(int))
    stamps, order = reader.read(headers.to_frame(False, "header")).sort_values(return_indexer=True)
    if stamps.has_duplicates:
        raise ValueError(f"Several column headers mean the time {stamps[stamps.duplicated()][0]}.")
    block = block[:, order]
    if align_ends:
        if stamps.dtype.kind not in "iu":
            raise ValueError(
                "align_ends= would move values to other dates. It needs numbered steps."
            )
        padding = np.argmax(pd.notna(block[:, ::-1]), axis=1)
        block = np.take_along_axis(block, np.arange(len(stamps)) - padding[:, None], axis=1)
    return stamps.rename(None), block

"""Turn a long or wide table into an N-d Dataset."""

import datetime
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.labels.clock_finding import Frequency
from xforecast.process_wide import restoring_warning_filters
from xforecast.tables import absent, grid, wide
from xforecast.tables.dates import DateReader
from xforecast.tables.lookup import (
    Names,
    as_list,
    find_column,
    refuse_repeats,
    refuse_rows,
    to_array,
)
from xforecast.tables.native import Table, as_pandas, only_date_column


@restoring_warning_filters
def from_frame(
    frame: Table,
    time: Names = None,
    series: Names = None,
    *,
    static: Names = None,
    flat: bool | str = False,
    fill: Mapping[Hashable, object] | None = None,
    freq: Frequency | None = None,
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
    frame : DataFrame, Series or Arrow table
        From pandas, polars, pyarrow or another library that narwhals reads. A lazy table is
        collected. Named index levels count as columns. Empty rows are skipped.
    time : str or list of str, optional
        The column of dates or integer steps, which names the time dimension. Several columns
        make a dimension called ``time``: a date and then a time of day, or columns named year,
        quarter, month, (ISO) week, day, hour, minute and second. Default: the one column or index
        that holds dates.
    series : str or list of str, optional
        The columns that tell series apart. Each becomes a dimension.
    static : str or list of str, optional
        The columns that lose the time dimension; ``[]`` for none. They keep only the series
        dimensions that they vary along. Default: those that differ between series and have one
        value on every row of each series, provided that some other column varies in time.
    flat : bool or str, default False
        Make one dimension, called ``series`` or as given, of the key combinations that occur.
        Its labels look like ``north/7``, and the keys are coordinates along it.
    fill : dict, optional
        What absent rows hold, from each series' first row to the table's last time, such as
        ``{"sales": 0}``: a value, None, or ``"ffill"`` for the last one known. That sees a new
        price only at the next sale, which can reverse its effect, so prefer a full price list.
        Other columns are copied from series that share them, as a holiday is shared. Blanks in
        the rows of a long table stay missing. ``{}`` says that absent rows are unknown.
    freq : str, int or offset, optional
        The clock that `fill` completes, if too many times are absent for it to be found. An int
        also says that numbers which look like dates are steps.
    stack : str, optional
        For a wide table: the new dimension whose labels are the column headers. With
        ``stack="time"`` and no `time`, each row is a series and the headers are dates or
        numbered steps such as ``d_1``. If `time` names it, the headers are that part of the time:
        ``time=["year", "month"], stack="month"`` reads a row for each year.
    stack_columns : list of str, optional
        The columns to stack. Default: every numeric column that is neither a key nor in `static`.
    stack_name : str, default "value"
        The name of the stacked variable.
    align_ends : bool, default False
        With ``stack="time"`` and numbered steps, move shorter series to end at the last step.
    date_format : str, optional
        A ``strptime`` format for the stamps, with a space between columns. It also turns integers
        into dates, such as 202401 with ``"%Y%m"``, or with ``"%G%V"`` for the Monday of an ISO
        week. ``%q`` is a quarter. Whole dates such as 20240131 need no format.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. Needed only when no date in the table settles it. Either
        value also says that a two-digit year is last.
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
    to_frame : The way back.

    Examples
    --------
    >>> import pandas as pd
    >>> long = pd.DataFrame({"week": [1, 2, 1, 2], "store": list("aabb"), "sales": [3, 4, 5, 6]})
    >>> long["area"] = [9, 9, 7, 7]
    >>> shops = from_frame(long, time="week", series="store")
    >>> shops.sales.dims, shops.area.dims
    (('week', 'store'), ('store',))

    >>> sold = pd.DataFrame({"week": [1, 2, 4], "sales": [3, 1, 2]})
    >>> from_frame(sold, time="week", fill={"sales": 0}).sales.values
    array([3., 1., 0., 2.])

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
    if not (fill or isinstance(freq, int | None)):
        raise ValueError("freq= is the clock for fill=. Without that, give it to fit instead.")
    table = as_pandas(frame)
    if stack is not None and stack in time_names and stack not in table:
        kept = [
            find_column(n, table)
            for n in (*time_names, *series_names, *as_list(static))
            if n != stack
        ]
        table, stack = wide.melted(table, kept, stack_columns, stack, stack_name), None
    if timed and not time_names:
        time_names = [only_date_column(table)]
    keys = [*time_names, *series_names]
    table = _keyed_rows(table, keys)
    columns = {name: to_array(table[name]) for name in table if name not in keys}
    if not columns:
        raise ValueError(f"The table has no columns of values besides its keys {keys}.")
    declared = None if static is None else [find_column(name, columns) for name in as_list(static)]

    reader = DateReader(date_format, dayfirst, utc, tz, isinstance(freq, int))
    series_axes = key_axes = [grid.Dimension.of_labels(table[name]) for name in series_names]
    coords: dict[Hashable, xr.Variable | tuple[Hashable, pd.Index]] = {}
    if flat:
        axis, key_coords = grid.flatten(series_axes, "series" if flat is True else flat)
        coords.update(key_coords)
        series_axes = [axis]
    axes = [_time_axis(table[time_names], reader), *series_axes] if timed else series_axes
    dims = [*(axis.name for axis in axes), *as_list(stack)]
    stacked = wide.columns_to_stack(columns, stack_columns, declared or []) if stack else []
    unstacked = columns.keys() - set(stacked)
    refuse_repeats([*dims, *coords, *unstacked, *([stack_name] if stack else [])])

    varying = [n for n in columns if timed and n in unstacked and n not in (declared or ())]
    fills = absent.read_fill(fill, [*varying, stack_name] if stack else varying)

    group, example = grid.group_rows(series_axes, len(table))
    _refuse_duplicates(table, group * len(axes[0].labels) + axes[0].codes, keys)
    if not timed:
        declared = list(unstacked)
    elif declared is None:
        declared = [n for n in _find_static(columns, stacked, group, example) if n not in fills]
    grid.check_size(axes, len(table), len(example), len(columns) - len(declared), timed)

    variables: dict[Hashable, xr.Variable] = {}
    coords |= {axis.name: (axis.name, axis.labels) for axis in axes}
    if stack:
        block = np.column_stack([columns.pop(name) for name in stacked])
        labels = pd.Index(stacked, dtype=object if isinstance(stacked[0], str) else None)
        if not timed:
            labels, block = wide.along_time(labels, block, reader, align_ends)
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
    data = xr.Dataset(variables, coords)
    dim = axes[0].name if timed else "time"
    if data[dim].dtype.kind in "iu":
        data[dim].attrs["axis"] = "T"  # CF's mark, by which fit tells steps from series labels
    if fills:
        data = absent.on_whole_clock(data, dim, freq)
    if stack and stack_name in fills:
        data[stack_name] = absent.filled_blanks(data[stack_name], fills[stack_name])
    if timed:
        steady = [*(axis.codes for axis in key_axes), *(columns[name] for name in declared)]
        moving = {name: values for name, values in columns.items() if name not in declared}
        rows = absent.TableRows(axes[0], series_axes, group, example, moving, steady)
        if fills:
            absent.fill_rows(data, rows, fills)
        elif fill is None and not stack:
            absent.warn_of_absent_zeros(rows)
    return data


def _keyed_rows(table: pd.DataFrame, keys: list[Hashable]) -> pd.DataFrame:
    """Spell the key columns as asked, skip empty rows and refuse other rows that lack a key."""
    found = [find_column(key, table.columns) for key in keys]
    refuse_repeats(found)
    table = table.rename(columns=dict(zip(found, keys, strict=True)))
    keyless = table[keys].isna().any(axis=1).to_numpy()
    if keyless.any():
        problem = f"Some rows have no value for one of {keys}"
        refuse_rows(table, keyless & table.notna().any(axis=1), problem, "Fill or remove them.")
        table = table[~keyless]
    if not len(table):
        raise ValueError("The table has no rows of data.")
    return table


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

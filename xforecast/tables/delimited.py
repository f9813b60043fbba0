"""Read a CSV file, as people save it, into a Dataset."""

import csv
import inspect
import io
import os
import re
from collections.abc import Callable, Hashable
from typing import IO, Any

import pandas as pd
import xarray as xr

from xforecast.process_wide import restoring_warning_filters
from xforecast.tables.cells import NO_NUMBER, decimal_mark, tidy
from xforecast.tables.frames import from_frame
from xforecast.tables.lookup import (
    Names,
    as_list,
    find_column,
    fold,
    refuse_rows,
    whole_as_integers,
)

_SAMPLE_ROWS = 1000
_MISMATCH = "The rows do not match the header"
_QUOTE = "Quote values that hold the separator, or give sep= and skiprows=."

File = str | os.PathLike[str] | IO[str] | IO[bytes]
ReadRows = Callable[..., pd.DataFrame]


@restoring_warning_filters
def read_csv(path: File, time: Names = None, series: Names = None, **options: Any) -> xr.Dataset:
    """Read a long or wide CSV file into a Dataset.

    The header is the first line that holds the key columns, in any letter case, separated by
    commas, semicolons, tabs or bars. Titles above it, empty rows and padding are skipped.
    Labels such as ``007`` and ``NA`` stay as written, and amounts such as ``$1,250.00`` and
    ``(5.00)`` become numbers. Errors show rows by their line in the file.

    Parameters
    ----------
    path : str, path or open file
        Anything that :func:`pandas.read_csv` opens.
    time : str or list of str
        The column or columns of stamps. Left out only with ``stack="time"``.
    series : str or list of str, optional
        The columns that tell series apart.
    **options
        Options of :func:`from_frame`, such as ``stack``, ``dayfirst`` and ``tz``, and of
        :func:`pandas.read_csv`, such as ``encoding``, ``usecols`` and ``thousands``. A column
        named in ``dtype`` is taken as pandas reads it.

    Returns
    -------
    xarray.Dataset
        As from :func:`from_frame`.

    Examples
    --------
    >>> import io
    >>> file = io.StringIO('''Sales report
    ... Date;Store;sales
    ... 30.01.2024;007;1,5
    ... 31.01.2024;007;2,5''')
    >>> read_csv(file, time="date", series="store").sales.sel(store="007").values
    array([1.5, 2.5])
    """
    for name in options.keys() & {"chunksize", "iterator", "index_col"}:
        raise ValueError(
            f"read_csv reads one whole table keyed by time= and series=: drop {name}=."
        )
    own = inspect.signature(from_frame).parameters
    layout = {name: options.pop(name) for name in list(options) if name in own}
    if "delimiter" in options:
        options["sep"] = options.pop("delimiter")
    keys = [*as_list(time), *as_list(series)]
    # Keep key columns from pandas' date parser, which guesses the order of day and month.
    if dates := options.pop("parse_dates", None):
        options["parse_dates"] = [name for name in as_list(dates) if name not in [*keys, True]]
    read = _reader(path)
    keys = [key for key in keys if key != layout.get("stack")] or keys
    options = _find_layout(read, keys, options) | options
    table = _read_table(read, keys, as_list(series), options)
    return from_frame(table, time, series, **layout)


def _reader(path: File) -> ReadRows:
    """Return a function that reads the file from its start each time."""
    content = path.read() if hasattr(path, "read") else None

    def read(**options: Any) -> pd.DataFrame:
        source = path
        if content is not None:
            source = io.StringIO(content) if isinstance(content, str) else io.BytesIO(content)
        try:
            return pd.read_csv(source, **options)
        except UnicodeDecodeError as error:
            raise ValueError(
                f"The file is not {error.encoding} text. Give encoding=, such as 'cp1252' or "
                "'utf-16', or save it as UTF-8."
            ) from error
        except pd.errors.ParserError as error:
            raise ValueError(f"{_MISMATCH}: {str(error).strip()}\n{_QUOTE}") from error

    return read


def _find_layout(read: ReadRows, keys: list[Hashable], options: dict[str, Any]) -> dict[str, Any]:
    """Find the separator, the header line and the decimal mark."""
    opening = {"encoding", "encoding_errors", "compression", "storage_options"} & options.keys()
    lines = read(
        **{name: options[name] for name in opening},
        sep="\x1f",
        names=["line"],
        usecols=[0],
        nrows=_SAMPLE_ROWS,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        quoting=csv.QUOTE_NONE,
    )["line"].tolist()
    layout: dict[str, Any] = {}
    if options.keys() & {"header", "names", "skiprows"}:
        # The first mark in a row is taken, since later ones may be decimal commas or in text.
        marks = pd.Series(lines, dtype=str).str.extract(r'^(?:"[^"]*")?.*?([;\t|]|,(?! ))')[0]
        number, sep = -1, options.get("sep") or marks.mode().get(0, ",")
    else:
        separators = [options["sep"]] if options.get("sep") else list(",;\t|")
        number, sep = _find_header(lines, separators, keys)
        # Blank lines are kept so that errors can show true line numbers.
        layout = {"skiprows": number, "skip_blank_lines": False}
    cells = [cell for line in lines[number + 1 :] for cell in _split(line, sep)]
    decimal = options.get("decimal") or decimal_mark(cells, sep, options.get("thousands"))
    return layout | {"sep": sep, "decimal": decimal}


def _find_header(lines: list[str], separators: list[str], keys: list[Hashable]) -> tuple[int, str]:
    wanted = {fold(key) for key in keys}
    for number, line in enumerate(lines[:100]):
        sep = max(separators, key=lambda sep: len(_split(line, sep)))
        header = [cell for cell in _split(line, sep) if cell]
        if len(header) > 1 and wanted <= {fold(cell) for cell in header}:
            if repeated := sorted({cell for cell in header if header.count(cell) > 1}):
                raise ValueError(f"The header on line {number + 1} repeats {repeated}. Rename one.")
            return number, sep
    raise ValueError(
        f"No line is a header with the columns {keys} and a column of values. The file starts:\n"
        + "".join(f"  {line[:200]!r}\n" for line in lines[:3])
        + "Check time= and series=, or give sep=, or names= if there is no header."
    )


def _split(line: str, sep: str) -> list[str]:
    if len(sep) > 1:
        return [cell.strip(' "') for cell in re.split(sep, line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=sep, skipinitialspace=True))]


def _read_table(
    read: ReadRows, keys: list[Hashable], series: list[Hashable], options: dict[str, Any]
) -> pd.DataFrame:
    """Read the rows, keeping labels as written."""
    markers, typed = options.pop("na_values", []), options.pop("dtype", None) or {}
    no_number = NO_NUMBER if options.pop("keep_default_na", True) else [""]
    marks = options.get("decimal"), options.get("thousands")
    options = {"skipinitialspace": True, "keep_default_na": False} | options
    options["decimal"] = marks[0] or "."
    if "usecols" in options or _rows_end_in_separator(read, options):
        options["index_col"] = False
        options.setdefault("usecols", lambda name: True)
    sample = read(**options | {"nrows": _SAMPLE_ROWS, "skipfooter": 0, "na_values": no_number})
    roles = {find_column(key, sample): "series" if key in series else "time" for key in keys}
    typed = typed if isinstance(typed, dict) else dict.fromkeys(sample, typed)
    skipped = [*options.get("parse_dates", []), *options.get("converters", [])]
    text = [*roles, *(name for name in sample if _is_text(sample[name]))]
    text = [name for name in text if name not in skipped]
    extra = markers if isinstance(markers, dict) else dict.fromkeys(sample, markers)
    missing = {
        name: [*([""] if name in text else no_number), *as_list(extra.get(name))] for name in sample
    }
    in_c = len(options["sep"]) == 1 or options["sep"] == r"\s+"
    if in_c and options.get("engine") != "python" and not options.get("skipfooter"):
        options["low_memory"] = False  # or a column could come out part numbers and part text
    table = read(**options, na_values=missing, dtype=dict.fromkeys(text, object) | typed)
    if not options.get("skip_blank_lines", True) and isinstance(options.get("skiprows"), int):
        table.index += options["skiprows"] + 2
    for name in table:
        if name not in typed and name not in skipped and _is_text(table[name]):
            table[name] = tidy(table[name], roles.get(name, "values"), no_number, *marks)
    return _without_padding(table)


def _rows_end_in_separator(read: ReadRows, options: dict[str, Any]) -> bool:
    """Refuse rows with more cells than the header, which pandas would cut or take for an index."""
    options = options | {"dtype": str, "na_filter": False, "parse_dates": False, "converters": None}
    if isinstance(read(**options | {"nrows": 1, "skipfooter": 0}).index, pd.RangeIndex):
        return False
    rows = read(**options)
    surplus = (rows.iloc[:, -1].fillna("") != "") | (rows.index.nlevels > 1)
    refuse_rows(rows, surplus, _MISMATCH, _QUOTE)
    return True


def _without_padding(table: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, empty columns that have no name, and spaces around names."""
    empty = table.isna()
    unnamed = [name for name in table if str(name).startswith("Unnamed: ") and empty[name].all()]
    table, empty_rows = table.drop(columns=unnamed), empty.all(axis=1)
    if empty_rows.any():
        table = table[~empty_rows].apply(whole_as_integers)
    return table.rename(columns=lambda name: name.strip() if isinstance(name, str) else name)


def _is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"

"""Wide tables, whose column headers are labels or times."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from xforecast.checks import listing, warn
from xforecast.tables.dates import DateReader
from xforecast.tables.lookup import Names, as_list, find_column, refuse_repeats, to_array
from xforecast.tables.spellings import MONTH_NAME


def columns_to_stack(
    columns: dict[Hashable, np.ndarray], asked: Names, static: list[Hashable]
) -> list[Hashable]:
    """Name the columns that were asked for, or else all that hold numbers and are not static."""
    usable = [n for n, values in columns.items() if values.dtype.kind in "biuf" and n not in static]
    names = usable if asked is None else [find_column(name, columns) for name in as_list(asked)]
    refuse_repeats(names)
    if not names or not set(names) <= set(usable):
        raise ValueError(f"stack= needs numeric columns that are not static; it has {usable[:30]}.")
    return names


def melted(
    table: pd.DataFrame, kept: list[Hashable], asked: Names, unit: str, name: str
) -> pd.DataFrame:
    """Give each value a row, where the headers are a part of the time, such as its month."""
    refuse_repeats([*table, unit, name])
    columns = {column: to_array(table[column]) for column in table if column not in kept}
    stacked = columns_to_stack(columns, asked, [])
    months = [c for c in stacked if asked is None and re.match(MONTH_NAME, str(c))]
    if months and (others := [column for column in stacked if column not in months]):
        # On each month's row, a year's total would tell of the months still to come.
        warn(f"{listing(others)} are not months, and are left out. Give stack_columns= or static=.")
    rest = [c for c in table if c not in columns or columns[c].dtype.kind not in "biuf"]
    long = table.melt(rest, months or stacked, unit, name, ignore_index=False)
    return long.dropna(subset=name)


def along_time(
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

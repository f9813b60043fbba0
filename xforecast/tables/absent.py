"""Rows that a table leaves out, as a sales table does on days with no sales."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import listing, warn
from xforecast.labels.clock_finding import Frequency, find_clock
from xforecast.tables import grid
from xforecast.tables.lookup import find_column

CARRY = "ffill"
_MANY = 0.1  # the share of absent rows that is worth a warning


@dataclass(frozen=True)
class TableRows:
    """Where each row of a table lies, and what it holds."""

    time: grid.Dimension
    series: list[grid.Dimension]
    group: np.ndarray  # each row's series
    example: np.ndarray  # a row of each series
    varying: dict[Hashable, np.ndarray]
    labels: list[np.ndarray]  # the keys and static columns

    def shared_cells(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Find the series that have one value at each time: all of them, or those of a label.

        Return each series' set, and a (time, set) array of a row with the value, or -1.
        """
        for sets in self._sets():
            rows = np.full((len(self.time.labels), sets.max() + 1), -1)
            cell = self.time.codes * rows.shape[1] + sets[self.group]
            rows.flat[cell] = np.arange(len(cell))
            # A row that is alone in its cell is no evidence.
            shown = 2 * np.count_nonzero(rows >= 0) <= len(cell)
            if shown and grid.is_constant_within(values, cell, rows.ravel()):
                return sets, rows
        return None

    def _sets(self) -> Iterator[np.ndarray]:
        yield np.zeros(len(self.example), int)
        found = [pd.factorize(v[self.example], use_na_sentinel=False)[0] for v in self.labels]
        yield from (sets for sets in sorted(found, key=np.max) if sets.max() + 1 < len(sets))


def read_fill(fill: object, names: list[Hashable]) -> dict[Hashable, object]:
    """Check ``fill``, and spell its columns as the table does."""
    if not isinstance(fill, Mapping | None):
        raise TypeError(f"fill takes a value for each column, as in {{'sales': 0}}, not {fill!r}.")
    try:
        return {find_column(name, names): value for name, value in (fill or {}).items()}
    except ValueError:
        raise ValueError(
            f"fill names {listing(fill or ())}, but the columns that vary in time are {names[:30]}."
        ) from None


def fill_rows(data: xr.Dataset, rows: TableRows, fill: Mapping[Hashable, object]) -> None:
    """Fill, in place, the cells with no row from each series' first row to the last time."""
    dim = rows.time.name
    ticks = data.indexes[dim].get_indexer(rows.time.labels)
    absent = np.ones((data.sizes[dim], len(rows.example)), bool)
    absent[ticks[rows.time.codes], rows.group] = False
    tick, group = np.nonzero(absent & ~np.logical_and.accumulate(absent))
    cells = (tick, *(axis.codes[rows.example][group] for axis in rows.series))
    time = rows.time.labels.get_indexer(data.indexes[dim])[tick]
    unknown = []
    for name, values in rows.varying.items() if len(tick) else ():
        array = data[name].values
        if name in fill:
            array[cells] = _fillers(array, fill[name], name)[cells]
            continue
        source = np.full(len(tick), -1)
        if shared := rows.shared_cells(values):
            sets, example = shared
            source = np.where(time < 0, -1, example[time, sets[group]])
        array[tuple(index[source >= 0] for index in cells)] = values[source[source >= 0]]
        if np.mean(source < 0) > _MANY:
            unknown.append(name)
    if unknown:
        warn(
            f"fill= added {len(tick):,} rows, on which {listing(unknown, 12)} are missing. A model "
            "that reads them would learn little from those rows. Take a price from a full price "
            f"list: {CARRY!r} sees a change only at the next sale, which can reverse its effect. "
            "In fill=, 0 suits revenue, and None leaves a column missing without this warning."
        )


def filled_blanks(wide: xr.DataArray, value: object) -> xr.DataArray:
    """Fill the blanks of a (time, ...) array, from each series' first value on."""
    values = wide.values
    blank = pd.isna(values)
    added = blank & ~np.logical_and.accumulate(blank)
    return wide.copy(data=np.where(added, _fillers(values, value, wide.name), values))


def on_whole_clock(data: xr.Dataset, dim: Hashable, freq: Frequency | None) -> xr.Dataset:
    """Add the times that no series has."""
    stamps = data.indexes[dim]
    if len(stamps) > 1:
        clock = find_clock(stamps, freq)
        first, last = clock.ticks(stamps)[[0, -1]]
        if last - first >= len(stamps):
            flags = {
                n: v.astype(float) for n, v in data.items() if v.dtype == bool and dim in v.dims
            }
            whole = clock.stamps(np.arange(first, last + 1)).astype(stamps.dtype)
            return data.assign(flags).reindex({dim: whole})
    return data


def warn_of_absent_zeros(rows: TableRows) -> None:
    """Warn if many rows are absent and a column looks like counts whose zeros were left out."""
    counts = [name for name, values in rows.varying.items() if _never_zero_counts(values)]
    if not counts or len(rows.time.labels) < 2:
        return
    ticks = pd.Series(_ticks(rows.time.labels)[rows.time.codes]).groupby(rows.group)
    share = 1 - len(rows.group) / (ticks.max() - ticks.min() + 1).sum()
    if share > _MANY and (own := [n for n in counts if not rows.shared_cells(rows.varying[n])]):
        warn(
            f"{share:.0%} of the times within each series have no row, and there is no 0 in "
            f"{listing(own)}. If the table leaves out times with none, as sales tables do, give "
            f"fill={{{own[0]!r}: 0}}, or forecasts will be too high. If those values are unknown, "
            "give fill={}."
        )


def _never_zero_counts(values: np.ndarray) -> bool:
    if values.dtype.kind not in "iuf":
        return False
    # The first rows rule out most columns at no cost. A few returns may be negative.
    parts = (part[np.isfinite(part)] for part in (values[:1000], values))
    return all(p.all() and not (p % 1).any() and 2 * np.sum(p > 0) > len(p) for p in parts)


def _ticks(stamps: pd.Index) -> np.ndarray:
    gaps = stamps[1:] - stamps[:-1]
    if gaps.min() < gaps.max():
        with suppress(ValueError):  # too many may be absent for a clock to be found
            return find_clock(stamps).ticks(stamps)
    return np.rint(np.r_[0, np.cumsum(np.asarray(gaps / gaps.min()))])


def _fillers(array: np.ndarray, value: object, name: Hashable) -> np.ndarray:
    """Return what each cell of a (time, ...) array would be filled with."""
    if value == CARRY:
        times = np.arange(len(array)).reshape(-1, *[1] * (array.ndim - 1))
        return np.take_along_axis(array, np.maximum.accumulate(times * pd.notna(array)), 0)
    if isinstance(value, str) and array.dtype.kind in "biuf":
        raise ValueError(f"{name!r} holds numbers: fill it with one, or {CARRY!r}, not {value!r}.")
    return np.broadcast_to(np.array(np.nan if value is None else value, array.dtype), array.shape)

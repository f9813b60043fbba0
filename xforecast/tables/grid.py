"""Place the rows of a table in the cells of an N-d grid."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.memory import available_memory
from xforecast.tables.lookup import to_array, whole_as_integers

# Below this size, empty cells do no harm.
_SMALL_GRID_BYTES = 2**28


@dataclass(frozen=True)
class Dimension:
    """A dimension's labels, and each row's position among them."""

    name: Hashable
    labels: pd.Index
    codes: np.ndarray

    @classmethod
    def of_labels(cls, column: pd.Series) -> "Dimension":
        """Make an axis of a key column's sorted labels."""
        codes, distinct = pd.factorize(column, sort=True)
        values = to_array(pd.Series(np.asarray(distinct)))
        return cls(column.name, whole_as_integers(pd.Index(values, dtype=values.dtype)), codes)

    def take(self, rows: np.ndarray) -> "Dimension":
        """Keep some of the rows and all of the labels."""
        return Dimension(self.name, self.labels, self.codes[rows])


def group_rows(axes: list[Dimension], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the label combinations that occur. Return each row's number and a row for each."""
    group = np.zeros(n_rows, np.int64)
    for axis in axes:
        # Renumbering after each axis keeps the product from overflowing.
        group, _ = pd.factorize(group * len(axis.labels) + axis.codes, sort=True)
    example = np.empty(group.max() + 1, np.int64)
    example[group] = np.arange(n_rows)
    return group, example


def flatten(axes: list[Dimension], name: str) -> tuple[Dimension, dict[Hashable, xr.Variable]]:
    """Join axes into one with labels like ``north/7``, and give their labels as coordinates."""
    group, example = group_rows(axes, len(axes[0].codes))
    keys = {axis.name: axis.labels.to_numpy()[axis.codes[example]] for axis in axes}
    labels = [
        "/".join(str(part).replace("\\", "\\\\").replace("/", "\\/") for part in parts)
        for parts in zip(*keys.values(), strict=True)
    ]
    coords = {key: xr.Variable([name], values) for key, values in keys.items()}
    return Dimension(name, pd.Index(labels, dtype=object), group), coords


def check_size(
    axes: list[Dimension], n_rows: int, n_series: int, n_values: int, timed: bool
) -> None:
    """Refuse a grid that would be large and nearly empty, or would not fit in memory."""
    sizes = {axis.name: len(axis.labels) for axis in axes}
    cells = math.prod(sizes.values())
    n_bytes = 8 * cells * n_values
    combinations = math.prod(list(sizes.values())[timed:])
    if n_bytes <= _SMALL_GRID_BYTES:
        return
    too_large = n_bytes > available_memory()
    if not (too_large or combinations > 10 * n_series or cells > 100 * n_rows):
        return
    remedy = "Round the stamps to a shared clock, or read fewer series or columns at a time."
    if combinations >= 2 * n_series:
        remedy = (
            f"Only {n_series:,} of {combinations:,} label combinations occur: give flat=True for "
            "one flat series dimension."
        )
    raise ValueError(
        f"The table is too {'sparse' if cells >= 2 * n_rows else 'large'} for its grid: "
        f"{n_rows:,} rows would take {n_bytes / 1e9:,.1f} GB as {sizes}. {remedy}"
    )


def place(values: np.ndarray, axes: list[Dimension], *stacked: Hashable) -> xr.Variable:
    """Put each row's values in its cell. Cells that no row fills are missing."""
    shape = tuple(len(axis.labels) for axis in axes)
    if not axes:
        return xr.Variable(stacked, values[0])
    if len(values) == math.prod(shape):
        grid = np.empty(shape + values.shape[1:], values.dtype)
    else:
        dtype = np.float64 if values.dtype.kind in "biu" else values.dtype
        missing = "NaT" if values.dtype.kind in "Mm" else np.nan
        grid = np.full(shape + values.shape[1:], missing, dtype)
    grid[tuple(axis.codes for axis in axes)] = values
    return xr.Variable([*(axis.name for axis in axes), *stacked], grid)


def is_constant_within(values: np.ndarray, group: np.ndarray, example: np.ndarray) -> bool:
    """Tell whether each group of rows has one value, or is missing throughout."""
    # The first rows rule out most columns at no cost.
    for rows in (slice(1000), slice(None)):
        own, expected = values[rows], values[example[group[rows]]]
        differs = own != expected
        if not (pd.isna(own[differs]) & pd.isna(expected[differs])).all():
            return False
    return True


def place_static(values: np.ndarray, axes: list[Dimension]) -> xr.Variable:
    """Place one value per series along only the axes that it varies along."""
    # With nested keys, dropping the finest first leaves a region's value on the region.
    for candidate in sorted(axes, key=lambda axis: -len(axis.labels)):
        rest = [axis for axis in axes if axis is not candidate]
        if is_constant_within(values, *group_rows(rest, len(values))):
            axes = rest
    _, example = group_rows(axes, len(values))
    return place(values[example], [axis.take(example) for axis in axes])

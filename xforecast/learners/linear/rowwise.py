"""Moments of any tables, gaps and weights included, from a cache-sized batch of rows at a time.

Columns fixed to the origin are multiplied once for all steps. Each step then takes off the few
rows that it cannot use.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from xforecast.features.columns import Channels, Column, Table, stack
from xforecast.features.panel import Panel
from xforecast.learners.linear.moments import Moments, diagonal, typical

BATCH_VALUES = 2**20
MOST_VALUES = 2**24


def rowwise_cost(tables: Sequence[Table], n_times: int) -> float:
    """Estimate the nanoseconds for one series."""
    fixed, moving = _column_counts(tables)
    return n_times * (fixed + moving) * (2.5 + 0.04 * fixed)


def batch_shape(tables: Sequence[Table], n_times: int, pool_size: int) -> tuple[int, int, int]:
    """Return how many owners, series of a pool and origins to measure at a time."""
    fixed, moving = _column_counts(tables)
    per_row = fixed + moving + len(tables)
    # Too few rows, and joining their moments would cost more than measuring them.
    worth_joining = 8 * len(tables) * (fixed + moving // len(tables))
    rows = max(BATCH_VALUES // per_row, min(worth_joining, MOST_VALUES // per_row), 1)
    n_series = min(max(rows // n_times, 1), pool_size)
    return max(BATCH_VALUES // (per_row * n_times * pool_size), 1), n_series, rows


def rowwise_moments(panel: Panel, tables: Sequence[Table], n_owners: int) -> Moments:
    """Measure series that are sorted by owner, with equally many for each."""
    pool_size = panel.n_series // n_owners
    first = panel.start + min(table.first_origin for table in tables)
    stop = max(panel.stop - min(table.last_step for table in tables), first + 1)
    _, n_series, rows = batch_shape(tables, panel.stop - panel.start, pool_size)
    channels = {k: v.reshape(n_owners, pool_size, -1) for k, v in panel.channels.items()}
    static = [column for column in tables[0].predictors if column.role == "static"]
    places = [i for i, column in enumerate(tables[0].columns) if column.role != "static"]
    # Static columns never enter the rows: each series' weight and sums are all they need.
    own = np.zeros((n_owners, len(tables), pool_size, 1 + len(places))) if static else None

    def measure(series: int, origin: int) -> Moments:
        batch = {key: values[:, series : series + n_series] for key, values in channels.items()}
        sums = None if own is None else own[:, :, series : series + n_series]
        return _measure(batch, tables, range(origin, min(origin + rows, stop)), panel.start, sums)

    starts = [(m, o) for m in range(0, pool_size, n_series) for o in range(first, stop, rows)]
    moments = reduce(Moments.join, (measure(*start) for start in starts))
    if own is None:
        return moments
    weight = own[..., 0]
    means = np.empty((*weight.shape, len(tables[0].columns)))
    means[..., places] = own[..., 1:] / np.where(weight > 0, weight, 1)[..., None]
    values = stack(static, channels, range(1))[..., 0].transpose(1, 2, 0)
    means[..., np.delete(np.arange(means.shape[-1]), places)] = values[:, None]
    whole = Moments.of_rows(means, weight)
    whole.scatter[..., np.array(places)[:, None], places] = moments.scatter
    whole.mean[..., places] = moments.mean
    return whole._replace(n_rows=moments.n_rows)


def _measure(
    channels: Channels, tables: Sequence[Table], origins: range, start: int, own: np.ndarray | None
) -> Moments:
    """Measure one batch of (owner, series, time) channels, adding each series' sums to ``own``."""
    columns = [column for column in tables[0].columns if column.role != "static"]
    fixed_columns = [column for column in columns if not column.moves]
    moving_columns = [column for table in tables for column in table.columns if column.moves]
    n_fixed, n_tables = len(fixed_columns), len(tables)
    n_owners, pool_size = next(iter(channels.values())).shape[:2]

    # The extra column of ones makes the same products give sums and weights too.
    fixed = _rows(fixed_columns, channels, origins, spare=1)  # (owner, column, row)
    moving = _rows(moving_columns, channels, origins)
    moving = moving.reshape(n_owners, n_tables, -1, moving.shape[-1])  # (owner, table, column, row)
    keep = ~np.isnan(moving).any(axis=2) & ~np.isnan(fixed[:, :-1]).any(axis=1)[:, None]
    by_series = keep.reshape(n_owners, n_tables, pool_size, -1)
    for number, table in enumerate(tables):
        by_series[:, number, :, : max(start + table.first_origin - origins.start, 0)] = False
    weights = [table.read_weights(channels, origins) for table in tables]
    root = None
    if weights[0] is not None:
        root = np.sqrt(np.stack(weights, axis=1).reshape(keep.shape) * keep)  # type: ignore[arg-type]
        keep = root > 0
    used = keep.any(axis=1, keepdims=True)

    fixed_centre = _centre(fixed[:, :-1], used)
    moving_centre = _centre(moving, keep[:, :, None])
    fixed[:, -1:] = used
    centre = np.concatenate([fixed_centre[:, None].repeat(n_tables, 1), moving_centre], axis=-1)
    order = np.argsort(np.argsort([column.moves for column in columns], kind="stable"))
    if own is not None:
        own += _series_sums(
            fixed, moving, keep if root is None else root**2, centre, order, pool_size
        )

    if root is not None:
        moving *= root[:, :, None]
    square, cross = _fixed_products(fixed, moving, keep, root)
    products = np.empty((n_owners, n_tables, len(columns), len(columns)))
    products[..., :n_fixed, :n_fixed] = square[..., :-1, :-1]
    products[..., n_fixed:, :n_fixed] = cross[..., :-1]
    products[..., :n_fixed, n_fixed:] = cross[..., :-1].mT
    products[..., n_fixed:, n_fixed:] = _self_products(moving)
    sums = np.concatenate([square[..., -1, :-1], cross[..., -1]], axis=-1)
    if (np.diff(order) < 0).any():
        products, sums, centre = (
            products[..., order[:, None], order],
            sums[..., order],
            centre[..., order],
        )
    count = np.count_nonzero(keep, axis=-1)
    return Moments.from_sums(count, square[..., -1, -1], centre, sums, products)


def _rows(
    columns: Sequence[Column], channels: Channels, origins: range, spare: int = 0
) -> np.ndarray:
    n_owners, pool_size = next(iter(channels.values())).shape[:2]
    block = np.empty((n_owners, len(columns) + spare, pool_size, len(origins)))
    stack(columns, channels, origins, out=block.swapaxes(0, 1))
    return block.reshape(n_owners, len(columns) + spare, -1)


def _centre(block: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Centre the kept rows and zero the rest, in place; return what was subtracted."""
    centre = typical(block, keep)
    block -= centre
    # Clearing the bits zeroes NaN too, several times faster than a masked assignment.
    bits = block.view(np.int64)
    bits &= np.negative(keep, dtype=np.int64)
    return centre[..., 0]


def _fixed_products(
    fixed: np.ndarray, moving: np.ndarray, keep: np.ndarray, root: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Multiply the fixed columns by themselves and by the moving ones, over each step's rows."""
    n_owners, n_tables, n_moving, n_rows = moving.shape
    common = None if root is None else root.max(axis=1, keepdims=True)
    if root is None or ((root == common) | ~keep).all():
        scaled = fixed if common is None else fixed * common
        square = _products_without_unused_rows(scaled, keep)
        if square is not None:
            cross = moving.reshape(n_owners, -1, n_rows) @ scaled.mT
            return square, cross.reshape(n_owners, n_tables, n_moving, -1)
    squares, crosses = [], []
    for number in range(n_tables):
        scaled = fixed * (keep if root is None else root)[:, number, None]
        squares.append(scaled @ scaled.mT)
        crosses.append(moving[:, number] @ scaled.mT)
    return np.stack(squares, axis=1), np.stack(crosses, axis=1)


def _products_without_unused_rows(fixed: np.ndarray, keep: np.ndarray) -> np.ndarray | None:
    """Take each step's unused rows off the products of all rows; None if slow or inexact."""
    # Without gaps each step only loses rows at the end, so it starts from the step before.
    nested = not (keep[:, 1:] > keep[:, :-1]).any()
    before = keep.any(axis=1, keepdims=True)
    square = _products_of(fixed, keep ^ (np.hstack([before, keep[:, :-1]]) if nested else before))
    if square is None:
        return None
    previous = fixed @ fixed.mT
    whole = diagonal(previous)[:, None]
    for number in range(keep.shape[1]):
        np.subtract(previous, square[:, number], out=square[:, number])
        previous = square[:, number] if nested else previous
    # A step with no rows left is exactly empty, not the residue of a subtraction.
    empty = np.count_nonzero(keep, axis=-1) == 0
    square[empty] = 0
    return None if ((diagonal(square) < 1e-3 * whole) & ~empty[..., None]).any() else square


def _products_of(fixed: np.ndarray, marked: np.ndarray) -> np.ndarray | None:
    """Multiply out each table's marked rows alone; None if there are too many to gain by it."""
    n_owners, n_tables, n_rows = marked.shape
    n_columns = fixed.shape[1]
    table, row = np.divmod(np.flatnonzero(marked), n_rows)
    counts = np.bincount(table, minlength=n_owners * n_tables)
    most = int(counts.max(initial=0))
    if most > n_rows / 3 or len(counts) * most * n_columns > MOST_VALUES:
        return None
    rows = np.zeros((len(counts), max(most, 2), n_columns))  # BLAS is not used for one row
    place = np.arange(len(table)) - (counts.cumsum() - counts)[table]
    rows[table, place] = fixed[table // n_tables, :, row]
    return (rows.mT @ rows).reshape(n_owners, n_tables, n_columns, n_columns)


def _self_products(moving: np.ndarray) -> np.ndarray:
    # For a few columns, dot products beat the set-up cost of a matrix product.
    if moving.shape[-2] <= 4:
        return np.vecdot(moving[..., None, :], moving[..., None, :, :])
    return moving @ moving.mT


def _series_sums(
    fixed: np.ndarray,
    moving: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    order: np.ndarray,
    pool_size: int,
) -> np.ndarray:
    """Return (owner, table, series, 1 + column): each series' weight, then its weighted sums."""
    fixed, moving, weights = (
        block.reshape(*block.shape[:-1], pool_size, -1)
        for block in (fixed, moving, weights.astype(float))
    )
    of_fixed = (weights.swapaxes(1, 2) @ fixed.transpose(0, 2, 3, 1)).swapaxes(1, 2)
    of_moving = np.vecdot(moving, weights[:, :, None]).mT
    weight = of_fixed[..., -1:]
    sums = np.concatenate([of_fixed[..., :-1], of_moving], axis=-1) + weight * centre[:, :, None]
    return np.concatenate([weight, sums[..., order]], axis=-1)


def _column_counts(tables: Sequence[Table]) -> tuple[int, int]:
    columns = [column for column in tables[0].columns if column.role != "static"]
    moving = sum(column.moves for column in columns)
    return len(columns) - moving, moving * len(tables)

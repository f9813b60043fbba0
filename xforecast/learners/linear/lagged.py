"""Moments of gap-free series from lagged products, without building a single row.

The cross-product of two lag columns is a sum of ``a[t] * b[t - d]`` over a range of times.
Ranges differ only near the two ends of the data. So one dot product for each distance ``d``
covers the middle, and running sums along the diagonals of the ends' outer products add the rest.
Nothing is ever subtracted, so an extreme value harms only the entries it belongs to.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from xforecast.features.columns import TARGET, Channel, Table
from xforecast.features.panel import Panel
from xforecast.learners.linear.moments import Moments, typical


@dataclass(frozen=True)
class LagPlan:
    """Where each column's range begins in the first ``width`` times and ends in the last."""

    channels: tuple[Channel, ...]
    unread: tuple[int, ...]  # for each channel, the first times that no column reads
    width: int
    channel: np.ndarray  # (table, column)
    first: np.ndarray  # (table, column)
    last: np.ndarray  # (table, column)
    count: np.ndarray  # (table,)

    @classmethod
    def of(
        cls, tables: Sequence[Table], n_times: int, same: dict[Channel, Channel]
    ) -> LagPlan | None:
        """Plan for plain shifted columns. Return None for others, or for a short series."""
        columns = tables[0].columns
        if any(c.baseline or c.factor or c.level is not None or c.reach is None for c in columns):
            return None
        numbers: dict[Channel, int] = {}
        named = [
            [numbers.setdefault(same.get(c.channel, c.channel), len(numbers)) for c in t.columns]
            for t in tables
        ]
        channel = np.array(named)
        offset = np.array([[column.offset for column in table.columns] for table in tables])
        first = np.array([table.first_origin for table in tables])[:, None] + offset
        beyond = np.array([table.last_step for table in tables])[:, None] - offset
        width = int(max(first.max(), beyond.max())) + 1
        if 2 * width > n_times:
            return None
        unread = tuple(int(first[channel == number].min()) for number in numbers.values())
        count = n_times - first[:, 0] - beyond[:, 0]
        return cls(tuple(numbers), unread, width, channel, first, width - 1 - beyond, count)

    def cost(self, n_times: int, pool_size: int) -> float:
        """Estimate the nanoseconds for one series."""
        pairs = len(self.channels) ** 2 * self.width
        return pairs * (0.12 * n_times + self.width * (0.2 + 6 / pool_size))

    def gap_free(self, panel: Panel) -> np.ndarray:
        """Mark the series that have every value the columns read."""
        totals = [
            panel.channels[channel][:, panel.start + unread : panel.stop].sum(axis=-1)
            for channel, unread in zip(self.channels, self.unread, strict=True)
        ]
        return ~np.isnan(sum(totals))


def lagged_moments(panel: Panel, plan: LagPlan, n_owners: int) -> Moments:
    """Measure series that are sorted by owner, with equally many for each."""
    width, n_channels = plan.width, len(plan.channels)
    n_times, pool_size = panel.stop - panel.start, len(panel.channels[TARGET]) // n_owners
    values = np.empty((n_owners, pool_size, n_channels, n_times))
    centre = np.empty((n_channels, n_owners))
    for number, channel in enumerate(plan.channels):
        series = panel.channels[channel][:, panel.start : panel.stop].reshape(
            n_owners, pool_size, -1
        )
        middling = typical(typical(series[:, :: max(pool_size // 9, 1)])[..., 0])
        np.subtract(series, middling[..., None], out=values[:, :, number])
        centre[number] = middling[:, 0]

    # From here the owners are the last axis, so that each operation runs over many of them.
    head, head_sums = _outer_products(values[..., :width])
    tail, tail_sums = _outer_products(values[..., -width:])
    later = values[..., width:].copy()
    values[..., -width:] = 0
    middle_sums = values[..., width:].sum(axis=(1, 3)).T
    stride = values.strides[-1]
    earlier = as_strided(
        values[..., width:],
        (*values.shape[:-1], width, n_times - width),
        (*values.strides[:-1], -stride, stride),
        writeable=False,
    )
    middle = np.vecdot(later[:, :, :, None, None], earlier[:, :, None]).sum(axis=1)
    middle = middle.transpose(1, 2, 3, 0)  # (later channel, earlier channel, distance, owner)

    # The middle is added to each diagonal's first entry, so every running sum includes it.
    head[:, -1, :, :] += middle[:, :, ::-1]
    head[:, :-1, :, -1] += middle[:, :, :0:-1].transpose(1, 2, 0, 3)
    for time in range(1, width):
        head[:, -1 - time, :, :-1] += head[:, -time, :, 1:]
        tail[:, time, :, 1:] += tail[:, time - 1, :, :-1]
    head_sums = head_sums[:, ::-1].cumsum(axis=1)[:, ::-1] + middle_sums[:, None]
    tail_sums = tail_sums.cumsum(axis=1)

    size = n_channels * width
    first, last = plan.channel * width + plan.first, plan.channel * width + plan.last
    products = head.reshape(size**2, -1).take(first[..., None] * size + first[:, None], axis=0)
    products += tail.reshape(size**2, -1).take(last[..., None] * size + last[:, None], axis=0)
    sums = head_sums.reshape(size, -1)[first] + tail_sums.reshape(size, -1)[last]
    count = np.broadcast_to(plan.count * pool_size, (n_owners, len(plan.count)))
    return Moments.from_sums(
        count,
        count.astype(float),
        centre[plan.channel].transpose(2, 0, 1),
        sums.transpose(2, 0, 1),
        products.transpose(3, 0, 1, 2),
    )


def _outer_products(end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum each pool's (channel, time, channel, time, owner) products, and its plain values."""
    n_owners, pool_size, n_channels, width = end.shape
    flat = end.reshape(n_owners, pool_size, -1)
    sums = np.ascontiguousarray(flat.sum(axis=1).T)
    if pool_size == 1:
        products = sums[:, None] * sums
    else:
        products = np.ascontiguousarray((flat.mT @ flat).transpose(1, 2, 0))
    shape = (n_channels, width)
    return products.reshape(*shape, *shape, -1), sums.reshape(*shape, -1)

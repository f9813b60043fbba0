"""Moments of gap-free series from lagged products, without building a single row.

The cross-product of two columns is a sum of ``a[t] * b[t - d]`` over a range of times. Ranges
differ only near the two ends of the data. So one dot product for each pair of channels and each
distance ``d`` covers the middle, and running sums add the ends. No end is ever subtracted, so an
extreme value harms only the entries it belongs to.

A channel that all series share is held once, and meets only the total of each pool.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, pairwise, product
from math import prod
from typing import NamedTuple

import numpy as np

from xforecast.features.columns import Channel, Column, Table
from xforecast.features.panel import Panel, distinct
from xforecast.learners.linear.moments import Moments, sample_of, typical
from xforecast.learners.linear.subtraction import Subtraction

CACHED_VALUES = 2**17  # as many are centred and multiplied at a time
ALL = slice(None)


class Bundle(NamedTuple):
    """Channels, or indicators of their categories, that columns read at the same offsets."""

    readers: list[Column]  # one for each, at offset 0
    shared: bool
    places: np.ndarray  # (channel, offset): of the columns in a table
    first: np.ndarray  # (table, offset): the first time that is read
    stop: np.ndarray  # and the one after the last


class Pairing(NamedTuple):
    """The products of one bundle's ``a[t]`` with another's ``b[t - d]``."""

    a: int
    b: int | None  # None stands for a channel of ones, which gives plain sums
    distances: range
    head: range  # the times that only some sums begin with
    tail: range
    shape: tuple[int, int, int]  # (channel, channel, distance)

    @property
    def n_sums(self) -> int:
        """How many running sums it gives: one for each way to begin, and for each way to end."""
        return (len(self.head) + len(self.tail) + 2) * prod(self.shape)


@dataclass(frozen=True)
class LagPlan:
    """Which lagged products some tables need, and where each entry finds its own."""

    bundles: list[Bundle]
    pairings: list[Pairing]
    count: np.ndarray  # (table,): the rows of one series
    subtraction: Subtraction

    @classmethod
    def of(
        cls,
        tables: Sequence[Table],
        n_times: int,
        same: dict[Channel, Channel],
        shared: Collection[Channel],
    ) -> LagPlan | None:
        """Plan the products. Return None for columns that they do not suit, or a short series."""
        if any(c.role == "static" or c.channel[0] == "issue" for c in tables[0].columns):
            return None
        if (subtraction := Subtraction.of(tables)) is None:
            return None
        places: dict[Column, list[int]] = {}
        for place, column in enumerate(tables[0].columns + subtraction.levels):
            plain = Column(
                "", "", "", 0, same.get(column.channel, column.channel), level=column.level
            )
            # A seasonal lag is no shift of another, so it counts as a channel of its own.
            places.setdefault(column if column.factor else plain, []).append(place)
        offset = np.array(
            [[0 if c.factor else c.offset for c in t.columns + subtraction.levels] for t in tables]
        )
        first = np.array([table.first_origin for table in tables])[:, None] + offset
        count = n_times - np.array([table.first_origin + table.last_step for table in tables])
        stop = first + count[:, None]
        if first.min() < 0 or first.max() >= stop.min():
            return None
        alike: dict[tuple[bool, bytes], list[Column]] = {}
        for reader, own in places.items():
            is_shared = reader.channel in shared and not reader.factor
            alike.setdefault((is_shared, offset[:, own].tobytes()), []).append(reader)
        bundles = []
        for (is_shared, _), readers in alike.items():
            at = np.array([places[reader] for reader in readers])
            bundles.append(Bundle(readers, is_shared, at, first[:, at[0]], stop[:, at[0]]))
        # The first of a pair is not shifted, and the fewer its offsets, the shorter the ends.
        bundles.sort(key=lambda bundle: (bundle.shared, np.ptp(bundle.first)))
        return cls(bundles, list(_pairings(bundles)), count, subtraction)

    @cached_property
    def n_sums(self) -> int:
        """How many running sums one owner takes."""
        return sum(pairing.n_sums for pairing in self.pairings)

    def cost(self, n_times: int, pool_size: int, n_series: int) -> float:
        """Estimate the nanoseconds for one series."""
        cost = 3 * self.n_sums / pool_size + 3e4 * max(len(self.pairings) - 6, 0) / n_series
        cost += self.subtraction.cost / pool_size
        for pairing in self.pairings:
            products = 0.12 * n_times * prod(pairing.shape) + 0.1 * pairing.n_sums
            if self.bundles[pairing.a].shared:
                cost += products / n_series
            elif pairing.b is None:
                cost += 12 * products  # for centring them too
            else:
                cost += products / (2 * pool_size if self.bundles[pairing.b].shared else 1)
        return cost

    def gap_free(self, panel: Panel) -> np.ndarray:
        """Mark the series that have every value the columns read."""
        least = np.zeros(panel.n_series)
        for bundle in self.bundles:
            times = range(panel.start + bundle.first.min(), panel.start + bundle.stop.max())
            for reader in dict.fromkeys(reader._replace(level=None) for reader in bundle.readers):
                least = np.minimum(least, distinct(reader.read(panel.channels, times)).min(axis=-1))
        return ~np.isnan(least)

    @cached_property
    def end_times(self) -> np.ndarray:
        """The times that the ends read. Any outside the data give sums that no entry needs."""
        reached = [
            np.arange(times.start - max(p.distances[-1], 0), times.stop - min(p.distances[0], 0))
            for p in self.pairings
            for times in (p.head, p.tail)
        ]
        return np.unique(np.concatenate(reached))

    @cached_property
    def sources(self) -> tuple[np.ndarray, np.ndarray]:
        """Find two running sums for each (table, column, column) product, and each plain sum."""
        size, base = sum(bundle.places.size for bundle in self.bundles), 0
        found = np.full((2, len(self.count), size + 1, size + 1), -1)
        for pairing in self.pairings:
            a, b = self.bundles[pairing.a], None if pairing.b is None else self.bundles[pairing.b]
            distance = _distances(a, b) - pairing.distances.start
            begins = pairing.head.stop - a.first
            ends = len(pairing.head) + 1 + a.stop - pairing.tail.start
            at = base + np.array([begins, ends])[..., None] * prod(pairing.shape) + distance
            # Within a bundle, the entries of negative distances are left to symmetry.
            at = np.where(distance < 0, np.iinfo(int).min, at)[:, :, None, :, None]
            pair = np.arange(0, prod(pairing.shape), pairing.shape[2])
            at = at + pair.reshape(pairing.shape[0], 1, -1, 1)
            found[:, :, a.places[..., None, None], size if b is None else b.places] = at
            base += pairing.n_sums
        products = found[..., :-1, :-1]
        return np.maximum(products, products.mT), found[..., :-1, -1].copy()


def _distances(a: Bundle, b: Bundle | None) -> np.ndarray:
    """Return how far each of a's columns is read after each of b's, as (table, offset, offset)."""
    return a.first[..., None] - (a.first[..., None] if b is None else b.first[:, None])


def _pairings(bundles: list[Bundle]) -> Iterator[Pairing]:
    numbers = range(len(bundles))
    for one, other in [*combinations_with_replacement(numbers, 2), *((n, None) for n in numbers)]:
        a, b = bundles[one], None if other is None else bundles[other]
        apart = _distances(a, b)
        distances = range(0 if a is b else apart.min(), apart.max() + 1)
        head, tail = (range(times.min(), times.max()) for times in (a.first, a.stop))
        shape = len(a.readers), 1 if b is None else len(b.readers), len(distances)
        yield Pairing(one, other, distances, head, tail, shape)


def lagged_moments(panel: Panel, plan: LagPlan, n_owners: int) -> tuple[Moments, np.ndarray]:
    """Measure series that are sorted by owner, with equally many for each; mark exact owners."""
    pools = n_owners, panel.n_series // n_owners
    read = [_Centred(panel, bundle, pools) for bundle in plan.bundles]
    ends = [one.values(times=plan.end_times % (panel.stop - panel.start)) for one in read]
    # From here the owners are the last axis, so that each operation runs over many of them.
    ends = [np.ascontiguousarray(values.transpose(3, 2, 0, 1)) for values in ends]
    running, done = np.empty((plan.n_sums, n_owners)), 0
    for pairing, middle in zip(plan.pairings, _middles(plan, read, pools), strict=True):
        a = ends[pairing.a]
        b = np.ones((len(a), 1, 1, 1)) if pairing.b is None else ends[pairing.b]
        if b.shape[-1] < pools[1]:
            a = a * pools[1] if plan.bundles[pairing.a].shared else a.sum(axis=-1, keepdims=True)
        out = running[done : (done := done + pairing.n_sums)].reshape(-1, *pairing.shape, n_owners)
        out[0] = middle.transpose(1, 2, 3, 0)
        _add_ends(a, b, plan.end_times, pairing, out)
    running = np.ascontiguousarray(running.T)
    products, sums = (_gathered(running, *places) for places in plan.sources)
    centre = np.empty((n_owners, 1, products.shape[2]))
    for bundle, one in zip(plan.bundles, read, strict=True):
        centre[:, 0, bundle.places] = one.centre
    count = np.tile(plan.count * pools[1], (n_owners, 1))
    return plan.subtraction.applied(Moments.from_sums(count, 1.0 * count, centre, sums, products))


def _gathered(running: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    totals = running.take(begins, axis=1, mode="wrap")  # faster than checking the places
    totals += running.take(ends, axis=1, mode="wrap")
    return totals


class _Centred:
    """A bundle's channels, less a middling value for each owner."""

    def __init__(self, panel: Panel, bundle: Bundle, pools: tuple[int, int]) -> None:
        times, shape = range(panel.start, panel.stop), (1, 1) if bundle.shared else pools
        channels = {key: values[: prod(shape)] for key, values in panel.channels.items()}
        self.raw = [reader.read(channels, times).reshape(*shape, -1) for reader in bundle.readers]
        sample = np.stack([sample_of(sample_of(one.mT).mT) for one in self.raw], 1, dtype=float)
        centre = typical(sample)[..., 0]
        self.centre = typical(centre) if shape[1] > 1 else centre  # (owner, channel, 1)

    def values(
        self, owners: slice = ALL, series: slice = ALL, times: slice | np.ndarray = ALL
    ) -> np.ndarray:
        """Return (owner, series, channel, time) values."""
        parts = [one[owners, series, None, times] for one in self.raw]
        values = np.empty((*parts[0].shape[:2], len(parts), parts[0].shape[-1]))
        if len(parts) > 1:
            parts = [np.concatenate(parts, axis=2, out=values)]
        return np.subtract(parts[0], self.centre[owners, None], out=values)


def _middles(plan: LagPlan, read: list[_Centred], pools: tuple[int, int]) -> list[np.ndarray]:
    """Sum each pairing's products between its ends, as (owner, channel, channel, distance)."""
    n_times = read[0].raw[0].shape[-1]
    ones = np.ones((1, 1, 1, n_times))
    shared = {n: read[n].values() for n, bundle in enumerate(plan.bundles) if bundle.shared}
    own = {n: one for n, one in enumerate(read) if n not in shared}
    totals = {n: np.zeros((pools[0], 1, len(own[n].raw), n_times)) for n in own if shared}
    middles = [np.zeros((pools[0], *pairing.shape)) for pairing in plan.pairings]
    pairs = list(zip(plan.pairings, middles, strict=True))
    size = max(CACHED_VALUES // (n_times * sum(len(one.raw) for one in own.values()) or 1), 1)
    for owners, series in product(_runs(pools[0], size // pools[1]), _runs(pools[1], size)):
        values = {None: ones} | {n: one.values(owners, series) for n, one in own.items()}
        for n, total in totals.items():
            total[owners, 0] += values[n].sum(axis=1) if pools[1] > 1 else values[n][:, 0]
        for pairing, middle in pairs:
            if pairing.a in values and pairing.b in values:
                middle[owners] += _middle(values[pairing.a], values[pairing.b], pairing)
    totals |= {n: pools[1] * values for n, values in shared.items()}
    for pairing, middle in pairs:
        if pairing.a in shared or pairing.b in shared:
            middle += _middle(totals[pairing.a], ({None: ones} | shared)[pairing.b], pairing)
    return middles


def _middle(a: np.ndarray, b: np.ndarray, pairing: Pairing) -> np.ndarray:
    """Sum the products of (owner, series, channel, time) values over each pool."""
    times = range(pairing.head.stop, pairing.tail.start)
    a, delayed = a[..., times.start : times.stop], _delayed(b, 3, times, pairing.distances)
    if len(b) < len(a) and pairing.b is not None:
        products = a[:, 0].swapaxes(0, 1) @ delayed.reshape(-1, len(times)).T
        return products.swapaxes(0, 1).reshape(len(a), *pairing.shape)
    if len(pairing.distances) == 1 and b.shape[2] > 1:
        # In halves, since BLAS's routine for a matrix times itself is slow for so few rows.
        size = a.shape[2]
        halves = [a[:, :, run] @ delayed[..., 0, :].mT for run in _runs(size, -(-size // 2))]
        return np.concatenate(halves, axis=2).sum(axis=1)[..., None]
    return np.vecdot(a[:, :, :, None, None], delayed[:, :, None]).sum(axis=1)


def _add_ends(
    a: np.ndarray, b: np.ndarray, held: np.ndarray, pairing: Pairing, out: np.ndarray
) -> None:
    """Run ``out`` back from the middle, which is its first row, and then on from 0.

    The values are (time, channel, owner, series), at the times ``held``.
    """
    begins, ends = out[: len(pairing.head) + 1], out[len(pairing.head) + 1 :]
    ends[0] = 0
    for times, sums, terms in (pairing.head, begins, begins[:0:-1]), (pairing.tail, ends, ends[1:]):
        if not times:
            continue
        first = int(held.searchsorted(times.start))
        x = a[first : first + len(times), :, None, None]
        y = _delayed(b, 0, range(first, first + len(times)), pairing.distances)
        y = y.transpose(1, 2, 0, 3, 4)[:, None]
        if a.shape[-1] == 1:
            np.multiply(x[..., 0], y[..., 0], out=terms)
        else:
            np.vecdot(x, y, out=terms)
        if sums[0].size < 200:
            sums.cumsum(axis=0, out=sums)
        else:  # several times faster for wide rows
            for before, row in pairwise(sums):
                row += before


def _delayed(values: np.ndarray, axis: int, times: range, distances: range) -> np.ndarray:
    """View the time axis of a contiguous array as (distance, time), at ``time - distance``."""
    shape, strides, stride = list(values.shape), list(values.strides), values.strides[axis]
    shape[axis : axis + 1] = len(distances), len(times)
    strides.insert(axis, -stride)
    return np.ndarray(shape, float, values, (times.start - distances.start) * stride, strides)


def _runs(length: int, size: int) -> list[slice]:
    return [slice(start, start + max(size, 1)) for start in range(0, length, max(size, 1))]

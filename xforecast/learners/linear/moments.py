"""Means and cross-products: all that a linear learner needs, and they add up across tiles."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """Weighted moments of tables whose columns are the predictors, then the responses.

    The leading axes are (owner, table); an owner is a series or a pool of them.
    """

    n_rows: np.ndarray
    weight: np.ndarray  # their total weight
    mean: np.ndarray  # (..., column)
    scatter: np.ndarray  # (..., column, column): cross-products about the mean
    # (..., level, 1 + column): the weight and sums of each level of a category that has no columns
    by_level: np.ndarray | None = None

    @classmethod
    def from_sums(
        cls,
        count: np.ndarray,
        weight: np.ndarray,
        centre: np.ndarray,
        sums: np.ndarray,
        products: np.ndarray,
    ) -> Moments:
        """Build from the sums and cross-products of ``column - centre``, reusing ``products``."""
        shift = sums / np.where(weight > 0, weight, 1)[..., None]
        residue = 1e-12 * diagonal(products)
        products -= np.einsum("...i,...j->...ij", sums, shift)
        blank(products, (diagonal(products) <= residue) & (residue > 0))
        return cls(count, weight, (centre + shift) * (weight > 0)[..., None], products)

    @classmethod
    def of_rows(cls, rows: np.ndarray, weights: np.ndarray) -> Moments:
        """Measure complete (..., row, column) values with (..., row) weights."""
        weight = weights.sum(axis=-1)
        shares = weights / np.where(weight > 0, weight, 1)[..., None]
        centre = shares[..., None, :] @ rows
        root = np.sqrt(weights)[..., None]
        scaled = (rows - centre) * root
        count = np.count_nonzero(weights, axis=-1)
        sums = (root.mT @ scaled)[..., 0, :]
        return cls.from_sums(count, weight, centre[..., 0, :], sums, scaled.mT @ scaled)

    @classmethod
    def zeros(cls, shape: tuple[int, ...], n_columns: int) -> Moments:
        """Return the moments of tables with no rows."""
        square = (*shape, n_columns, n_columns)
        return cls(np.zeros(shape, int), np.zeros(shape), np.zeros(square[:-1]), np.zeros(square))

    @property
    def divisor(self) -> np.ndarray:
        """The total weight, or 1 for a table with no rows."""
        return np.where(self.weight > 0, self.weight, 1)

    def at(self, index: object) -> Moments:
        """Index the leading axes."""
        return Moments(*(part[index] for part in self if part is not None))  # type: ignore[call-overload]

    def join(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows."""
        weight = self.weight + other.weight
        share = (other.weight / np.where(weight > 0, weight, 1))[..., None]
        gap = other.mean - self.mean
        scatter = (gap * share * self.weight[..., None])[..., None] * gap[..., None, :]
        scatter += self.scatter
        scatter += other.scatter
        by_level = None if self.by_level is None else self.by_level + other.by_level
        n_rows = self.n_rows + other.n_rows
        return Moments(n_rows, weight, self.mean + gap * share, scatter, by_level)


class Owned(NamedTuple):
    """Moments for some of the owners, whose numbers rise."""

    owners: np.ndarray
    moments: Moments


def merge_owned(pieces: Iterable[Owned]) -> Owned:
    """Join moments owner by owner, holding as few pieces at a time as it can."""
    held: list[Owned] = []
    for piece in pieces:
        if held and np.array_equal(held[-1].owners, piece.owners):
            held[-1] = Owned(piece.owners, held[-1].moments.join(piece.moments))
        elif len(piece.owners) or not held:
            held.append(piece)
        if len(held) > 8:
            held = [_merge_unequal(held)]
    return held[0] if len(held) == 1 else _merge_unequal(held)


def _merge_unequal(pieces: list[Owned]) -> Owned:
    owners = np.unique(np.concatenate([piece.owners for piece in pieces]))
    pieces = [piece for piece in pieces if len(piece.owners)] or pieces
    parts = [part for part in pieces[0].moments if part is not None]
    merged = Moments(*(np.zeros((len(owners), *part.shape[1:]), part.dtype) for part in parts))
    for piece in pieces:
        places = np.searchsorted(owners, piece.owners)
        overlap = merged.n_rows[places].any()
        joined = merged.at(places).join(piece.moments) if overlap else piece.moments
        for whole, part in zip(merged, joined, strict=True):
            if whole is not None:
                whole[places] = part
    return Owned(owners, merged)


def sample_of(values: np.ndarray) -> np.ndarray:
    """View about nine values along the last axis."""
    return values[..., :: max(values.shape[-1] // 9, 1) | 1]


def typical(values: np.ndarray, keep: np.ndarray | None = None) -> np.ndarray:
    """Pick a middling value along the last axis, or 0 where there is none.

    Subtracting it stops a large offset from cancelling. A median ignores an outlier that no
    training row holds, and being a real value it turns a constant column into exact zeros.
    """
    sample = sample_of(values)
    sample = np.sort(sample if keep is None else np.where(sample_of(keep), sample, np.nan))
    present = np.count_nonzero(sample == sample, axis=-1, keepdims=True)
    middle = np.take_along_axis(sample, present // 2, axis=-1)
    if (unlucky := present[..., 0] == 0).any():
        rest = values[unlucky]
        if keep is not None:
            rest[~np.broadcast_to(keep, values.shape)[unlucky]] = np.nan
        middle[unlucky] = np.nan_to_num(np.fmin.reduce(rest, axis=-1, keepdims=True))
    return middle


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """Return a writable view of each matrix's diagonal."""
    return np.einsum("...ii->...i", matrices)


def blank(matrices: np.ndarray, columns: np.ndarray) -> None:
    """Zero the rows and columns that a (..., column) mask marks."""
    if columns.any():
        matrices[columns] = 0
        matrices.mT[columns] = 0

"""Moments of columns that have a level taken off, from those of the plain columns and the level."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xforecast.features.columns import Column, Table
from xforecast.learners.linear.moments import Moments, diagonal

LEAST_LEFT = 1e-3  # with a smaller share of its variance left, a column has lost too many digits


class Subtraction(NamedTuple):
    """The levels that the columns of some tables lose, and how much of which each one does."""

    levels: tuple[Column, ...]
    factors: np.ndarray  # (table, column, level)

    @classmethod
    def of(cls, tables: Sequence[Table]) -> Subtraction | None:
        """Gather the baselines, or return None if they would outnumber the columns."""
        # A seasonal lag keeps its own, which is taken off before it is multiplied.
        terms = [
            (number, place, (channel, offset), factor)
            for number, table in enumerate(tables)
            for place, column in enumerate(table.columns)
            for channel, offset, factor in (() if column.factor else column.baseline)
        ]
        levels = {key: n for n, key in enumerate(dict.fromkeys(term[2] for term in terms))}
        if len(levels) > len(tables[0].columns):
            return None
        factors = np.zeros((len(tables), len(tables[0].columns), len(levels)))
        for number, place, key, factor in terms:
            factors[number, place, levels[key]] += factor
        return cls(
            tuple(Column("", "", "", offset, channel) for channel, offset in levels), factors
        )

    @property
    def cost(self) -> float:
        """Estimate the nanoseconds for one owner."""
        n_tables, n_columns, n_levels = self.factors.shape
        return 4 * n_tables * (n_columns + n_levels) ** 2 if n_levels else 0

    def applied(self, plain: Moments) -> tuple[Moments, np.ndarray]:
        """Take off the levels, which are the last columns; also mark the owners that are exact."""
        if not self.levels:
            return plain, np.ones(len(plain.mean), bool)
        size, factors = self.factors.shape[1], self.factors
        own, between = plain.scatter[..., :size, :size], plain.scatter[..., :size, size:]
        half = between - factors @ plain.scatter[..., size:, size:] / 2
        both = np.broadcast_to(factors, half.shape)
        scatter = np.concatenate([half, both], axis=-1) @ np.concatenate([both, half], axis=-1).mT
        np.subtract(own, scatter, out=scatter)
        mean = plain.mean[..., :size] - np.vecdot(factors, plain.mean[..., None, size:])
        exact = (diagonal(scatter) >= LEAST_LEFT * diagonal(own)).all(axis=(1, 2))
        return plain._replace(mean=mean, scatter=scatter), exact

"""The effects of a category that has many levels, at a cost in step with their number.

Each row has one level, so the indicators' cross-products follow from each level's weight and
sums. Their coefficients can then be eliminated before the rest are solved, and found afterwards.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from xforecast.learners.linear.moments import Moments, Owned, diagonal


def joined_over_levels(pieces: Iterable[Owned], n_levels: int) -> Iterator[Owned]:
    """Join the moments of each ``owner * n_levels + level`` into their owners'."""
    for numbers, each in pieces:
        owner, level = np.divmod(numbers, n_levels)
        owners, starts, place = np.unique(owner, return_index=True, return_inverse=True)
        sums = each.weight[..., None] * np.insert(each.mean, 0, 1, axis=-1)
        by_level = np.zeros((len(owners), sums.shape[1], n_levels, sums.shape[2]))
        by_level[place, :, level] = sums
        parts = []
        for number, run in enumerate(map(slice, starts, [*starts[1:], None])):
            between = Moments.of_rows(each.mean[run].swapaxes(0, 1), each.weight[run].T)
            scatter = between.scatter + each.scatter[run].sum(axis=0)
            n_rows = each.n_rows[run].sum(axis=0)
            parts.append((n_rows, between.weight, between.mean, scatter, by_level[number]))
        yield Owned(owners, Moments(*map(np.array, zip(*parts, strict=True))))


class LevelEffects(NamedTuple):
    """The levels of a batch of tables."""

    weight: np.ndarray  # (..., level)
    gap: np.ndarray  # (..., level, column): each level's means less the table's

    @classmethod
    def of(cls, moments: Moments) -> LevelEffects | None:
        """Read them from a table's moments, if those have any."""
        if moments.by_level is None:
            return None
        weight, sums = moments.by_level[..., :1], moments.by_level[..., 1:]
        gap = sums / np.where(weight > 0, weight, 1) - moments.mean[..., None, :]
        varies = diagonal(moments.scatter)[..., None, :] > 0
        return cls(weight[..., 0], np.where((weight > 0) & varies, gap, 0))

    @property
    def spread(self) -> np.ndarray:
        """Each indicator's sum of squares about its mean."""
        total = self.weight.sum(axis=-1, keepdims=True)
        return self.weight * (1 - self.weight / np.where(total > 0, total, 1))

    def of_errors(self, coef: np.ndarray) -> LevelEffects:
        """Take the targets less what (..., target, predictor) coefficients give."""
        predictors, targets = np.split(self.gap, [coef.shape[-1]], axis=-1)
        return self._replace(gap=np.concatenate([predictors, targets - predictors @ coef.mT], -1))

    def left_of(self, scatter: np.ndarray, penalty: np.ndarray, size: int) -> np.ndarray:
        """Return what effects with these penalties leave of ``size`` predictors and the targets.

        The targets' products with each other, which no solver reads, become 0.
        """
        left = scatter - (self.weight[..., None] * self.gap).mT @ self._effects(penalty, self.gap)
        # Where the levels explain all of a column, rounding must not leave less than nothing.
        spread = np.maximum(diagonal(left), 1e-13 * diagonal(scatter))
        left[..., size:, size:] = 0
        diagonal(left)[...] = spread
        return left

    def given(self, coef: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Return the (..., target, level) effects that go with the other coefficients."""
        return self._effects(penalty, self.of_errors(coef).gap[..., coef.shape[-1] :]).mT

    def _effects(self, penalty: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """Regress each (..., level, column) on the indicators and an unpenalised constant."""
        kept = self.weight / np.maximum(self.weight + penalty, 1e-300)
        say = (kept * penalty)[..., None, :]
        constant = say @ gap / np.maximum(say.sum(axis=-1, keepdims=True), 1e-300)
        return kept[..., None] * (gap - constant)

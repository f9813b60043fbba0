"""The scale of each forecast's error, from its step and its conditions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Widths:
    """A model of the logarithm of the mean absolute error, in units of a series' usual change."""

    steps: tuple[int, ...]
    growth: np.ndarray  # its value at each step, in usual conditions
    usual: np.ndarray  # the mean of each column of the conditions
    effects: np.ndarray  # (column, 2): each one's effect at the middle step, and the trend in that

    def scales(
        self, steps: tuple[int, ...], columns: Iterable[np.ndarray], own: np.ndarray
    ) -> np.ndarray:
        """Return (series, step, origin) scales. ``own`` is each series' effect and its trend."""
        far = farness(steps, self.steps)[:, None]
        total = self.growth[np.searchsorted(self.steps, steps), None]
        total = total + own[:, :1, None] + own[:, 1:, None] * far
        for column, usual, (effect, trend) in zip(columns, self.usual, self.effects, strict=True):
            total = total + np.nan_to_num(column - usual) * (effect + trend * far)
        return np.exp(total)


def farness(steps: tuple[int, ...], among: tuple[int, ...]) -> np.ndarray:
    """Place steps from -1/2 for the first to 1/2 for the last, by their logarithms."""
    first, last = np.log([among[0], among[-1]])
    return (np.log(steps) - (first + last) / 2) / max(last - first, 1)

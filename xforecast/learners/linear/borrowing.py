"""Moving each series' effect of a plan toward what the other series show, as far as it is unsure.

The true effects are taken to scatter round a common one. How widely is learnt from the series
themselves, so effects that clearly differ, or that are known exactly, stay as they are.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xforecast.learners.engine import Outputs, Parameters
from xforecast.learners.linear.anchored_engine import AnchoredEngine
from xforecast.learners.linear.moments import Moments, diagonal
from xforecast.learners.linear.shrinkage import Corrected

LEAST_LENDERS = 10  # fewer series cannot show how widely their effects scatter
MOST_BORROWED = 8  # columns; the latest lags come first
N_BINS = 160  # effects are tallied by the power of two of their variance
#: Errors that persist, against a plan that seldom changes, make effects less sure than they look.
DOUBTS = 2.0 ** np.arange(7)
#: What fitting gives besides the parameters, until the effects have been moved.
COVARIANCE, MEANS, NOISE = "covariance", "means", "noise"


class Common(NamedTuple):
    """What the series share, as (table, column). Units are those of `LendingEngine.units`."""

    relative: (
        np.ndarray
    )  # 1 if a change counts in proportion to the series' mean, as a price's does
    effect: np.ndarray
    variance: np.ndarray  # of the true effects, divided by the doubt in the estimates
    reach: np.ndarray  # half the width of a usual trusted range


@dataclass(frozen=True)
class LendingEngine(AnchoredEngine):
    """Also reports how sure its effects are, and moves them once `Common` is known."""

    names: tuple[str, ...] = ()  # the leading predictors whose effects are shared

    @cached_property
    def unsure(self) -> np.ndarray:  # type: ignore[override]
        """The places of the columns that borrow."""
        columns = self.tables[0].predictors
        places = [
            i for i, c in enumerate(columns) if c.role == "leading" and c.variable in self.names
        ]
        places.sort(key=lambda i: (columns[i].level is not None, -columns[i].offset))
        return np.array(sorted(places[:MOST_BORROWED]), int)

    @property
    def outputs(self) -> Outputs:
        """The parameters, and what it takes to move them."""
        n_columns = len(self.tables[0].predictors)
        more = {COVARIANCE: (len(self.unsure), n_columns), MEANS: (n_columns,), NOISE: ()}
        return {**super().outputs, **{key: (shape, np.float64) for key, shape in more.items()}}

    def tally(self, fitted: Parameters) -> np.ndarray:
        """Sum up (owner, table) fits as (unit, sum, table, column, bin), which add across owners."""
        effect = fitted["coef"][:, :, 0, self.unsure]
        variance = diagonal(fitted[COVARIANCE][..., self.unsure])
        low, high = self._ranges(fitted)
        known = (variance > 0) & (fitted[NOISE][..., None] > 0)
        cell = np.broadcast_to(np.arange(effect[0].size).reshape(effect.shape[1:]), effect.shape)
        sums = []
        for relative in 0, 1:
            size, unit = (a[known] for a in self.units(fitted, np.array(relative)))
            b, v = effect[known] * unit, variance[known] * unit**2
            bins = np.clip(np.log2(v).round() + N_BINS // 2, 0, N_BINS - 1).astype(int)
            reach = np.nan_to_num((high - low)[known] / 2 / size)
            signed = ~(fitted[MEANS][..., self.unsure] > np.maximum(high - low, 0) / 4)[known]
            terms = np.ones(len(b)), v, b, b**2, np.log(np.maximum(reach, 1e-300)), signed
            places = cell[known] * N_BINS + bins
            sums.append([np.bincount(places, term, effect[0].size * N_BINS) for term in terms])
        return np.reshape(sums, (2, -1, *effect.shape[1:], N_BINS))

    def units(self, fitted: Parameters, relative: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the size of a unit change in each column, and what makes effects comparable."""
        means = fitted[MEANS][..., self.unsure]
        size = np.where((relative > 0) & (means > 0), means, 1)
        noise = fitted[NOISE][..., None]
        return size, size / np.sqrt(np.where(noise > 0, noise, np.nan))

    def moved(self, fitted: Parameters, common: Common) -> Parameters:
        """Update (owner, table) parameters as if the common effects had been their prior."""
        size, unit = self.units(fitted, common.relative)
        usable = ~np.isnan(unit + common.effect)
        rows, unit = np.nan_to_num(fitted[COVARIANCE]), np.where(usable, unit, 1)
        prior = np.where(usable, common.variance / unit**2, 1)
        # A column that never varied has no estimate at all.
        idle = usable & (diagonal(rows[..., self.unsure]) == 0)
        rows[..., np.arange(len(self.unsure)), self.unsure] += 1e9 * prior * idle
        rows *= usable[..., None]
        system = rows[..., self.unsure] * usable[..., None, :]
        own = diagonal(system).copy()
        diagonal(system)[...] += prior
        gap = np.where(usable, common.effect / unit - fitted["coef"][:, :, 0, self.unsure], 0)
        change = np.linalg.solve(system, gap[..., None]).mT @ rows
        moved = {name: fitted[name] for name in super().outputs}
        moved["coef"] = fitted["coef"] + change
        moved["intercept"] = fitted["intercept"] - np.vecdot(change, fitted[MEANS][:, :, None])
        if len(self._ranged):
            # The pool's effect holds over a range as wide as the pool's.
            _, mine, ranged = np.intersect1d(self.unsure, self._ranged, return_indices=True)
            reach = np.where(own > 0, own / (own + prior) * common.reach * size, np.nan)[..., mine]
            means = fitted[MEANS][..., self.unsure[mine]]
            for name, widen, sign in ("low", np.fmin, -1), ("high", np.fmax, 1):
                moved[name] = fitted[name].copy()
                moved[name][..., ranged] = widen(fitted[name][..., ranged], means + sign * reach)
        return moved

    def _ranges(self, fitted: Parameters) -> np.ndarray:
        """Return the ends of each borrowing column's trusted range, or NaN for an indicator."""
        ends = np.full((2, *fitted[NOISE].shape, len(self.unsure)), np.nan)
        if len(self._ranged):
            _, mine, ranged = np.intersect1d(self.unsure, self._ranged, return_indices=True)
            ends[..., mine] = fitted["low"][..., ranged], fitted["high"][..., ranged]
        return ends

    def _reported(self, solution: Corrected, moments: Moments) -> dict[str, np.ndarray]:
        means = moments.mean[..., : solution.coef.shape[-1]]
        return {COVARIANCE: solution.covariance, MEANS: means, NOISE: solution.noise}


def common_effects(tally: np.ndarray) -> Common:
    """Find the most likely common effects. The scatter and the doubt are the same at every step."""
    columns = [_common(tally[..., column, :]) for column in range(tally.shape[-2])]
    return Common(*np.stack(columns, axis=-1))


def _common(tally: np.ndarray) -> np.ndarray:
    relative = not tally[0, -1].any()
    used = tally[int(relative)][..., tally[int(relative), 0].any(axis=0)]
    count, variance, total, squares, log_reach, _ = used
    n_series = count.sum(axis=-1)
    if not count.size:
        return np.full((len(Common._fields), len(count)), np.nan)
    variance = np.where(count > 0, variance / np.maximum(count, 1), 1)
    precise = count.sum() / (count / variance).sum()
    widest = max(squares.sum() / count.sum(), precise)
    best: tuple[float, ...] = (np.inf,)
    for doubt in DOUBTS:
        scatters = np.geomspace(precise / n_series.max(), widest, 32)
        weights = 1 / (doubt * variance + scatters[:, None, None])
        precision = np.maximum((weights * count).sum(axis=-1), 1e-300)
        effect = (weights * total).sum(axis=-1) / precision
        missed = (weights * squares - count * np.log(weights)).sum(axis=-1) - precision * effect**2
        # Steps repeat one another's evidence, and it takes some to believe in a doubt.
        costs = (missed + np.log(precision))[:, n_series > 0].mean(axis=-1) + 4 * np.log(doubt)
        if costs[at := costs.argmin()] < best[0]:
            best = costs[at], effect[at], (scatters[at] + 1 / precision[at]) / doubt
    reach = np.exp(log_reach.sum(axis=-1) / np.maximum(n_series, 1))
    found = np.array(np.broadcast_arrays(relative, *best[1:], reach), float)
    return np.where(n_series >= LEAST_LENDERS, found, np.nan)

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
MOST_BORROWED = 8  # columns; numbers come before indicators, and later lags before earlier ones
N_BINS = 160  # effects are tallied by the power of two of their variance
#: Errors that persist, against a plan that seldom changes, make effects less sure than they look.
DOUBTS = 2.0 ** np.arange(7)
#: Effects may be alike per unit of a plan or per share of its mean, and as a multiple of the
#: series' noise or of its mean. The last form is an elasticity. The most likely form is used.
FORMS = np.array([(False, False), (True, False), (False, True), (True, True)])
#: What fitting gives besides the parameters, until the effects have been moved.
COVARIANCE, MEANS, NOISE = "covariance", "means", "noise"


class Common(NamedTuple):
    """What the series share, as (table, column). It is NaN where too few show anything."""

    form: np.ndarray  # a place in `FORMS`, which sets the units of the rest
    effect: np.ndarray
    variance: np.ndarray  # of the true effects, divided by the doubt in the estimates
    reach: np.ndarray  # half the width of the trusted ranges of the series that tell the most


@dataclass(frozen=True)
class LendingEngine(AnchoredEngine):
    """Also reports how sure its effects are, and moves them once `Common` is known."""

    @cached_property
    def unsure(self) -> np.ndarray:  # type: ignore[override]
        """The places of the columns that borrow."""
        columns = self.tables[0].predictors
        planned = self.design.known_ahead
        places = [i for i, c in enumerate(columns) if c.role == "leading" and c.variable in planned]
        places.sort(key=lambda i: (columns[i].level is not None, -columns[i].offset))
        return np.array(sorted(places[:MOST_BORROWED]), int)

    @property
    def outputs(self) -> Outputs:
        """The parameters, and what it takes to move them."""
        size = len(self.tables[0].predictors)
        more = {COVARIANCE: (len(self.unsure), size), MEANS: (size + 1,), NOISE: ()}
        return {**super().outputs, **{key: (shape, np.float64) for key, shape in more.items()}}

    def tally(self, fitted: Parameters) -> np.ndarray:
        """Sum up (owner, table) fits as (form, sum, table, column, bin). Tallies can be added."""
        effect = fitted["coef"][:, :, 0, self.unsure]
        variance = diagonal(fitted[COVARIANCE][..., self.unsure])
        half_range = np.full(effect.shape, np.nan)
        if (ranged := self._ranged_unsure)[0].size:
            half_range[..., ranged[0]] = (fitted["high"] - fitted["low"])[..., ranged[1]] / 2
        cell = np.broadcast_to(np.arange(effect[0].size).reshape(effect.shape[1:]), effect.shape)
        sums = []
        for form in range(len(FORMS)):
            size, unit = self._units(fitted, np.array(form))
            known = (variance > 0) & (unit > 0)
            reach = np.where(half_range > 0, half_range / size, 1)[known]
            b, v = (effect * unit)[known], (variance * unit**2)[known]
            bins = np.clip(np.log2(v).round() + N_BINS // 2, 0, N_BINS - 1).astype(int)
            terms = np.ones(len(b)), v, b, b**2, np.log(reach), np.log(unit[known])
            places = cell[known] * N_BINS + bins
            sums.append([np.bincount(places, term, effect[0].size * N_BINS) for term in terms])
        return np.reshape(sums, (len(FORMS), -1, *effect.shape[1:], N_BINS))

    def moved(self, fitted: Parameters, common: Common) -> Parameters:
        """Update (owner, table) parameters as if the common effects had been their prior."""
        size, unit = self._units(fitted, np.nan_to_num(common.form).astype(int))
        usable = ~np.isnan(unit + common.effect) & (fitted["n_rows"] > 0)[..., None]
        prior = np.where(usable, common.variance / unit**2, 1)
        gap = np.where(usable, common.effect / unit - fitted["coef"][:, :, 0, self.unsure], 0)
        rows = np.where(usable[..., None], fitted[COVARIANCE], 0)
        # A column that never varied has no estimate at all.
        idle = usable & (diagonal(rows[..., self.unsure]) == 0)
        rows[..., np.arange(len(self.unsure)), self.unsure] += 1e9 * prior * idle
        system = rows[..., self.unsure] * usable[..., None, :]
        doubt = diagonal(system).copy()
        diagonal(system)[...] += prior
        # The other coefficients follow, as far as their errors go with those of the effects.
        change = np.linalg.solve(system, gap[..., None]).mT @ rows
        means = fitted[MEANS][..., :-1]
        moved = {name: fitted[name] for name in super().outputs}
        moved["coef"] = fitted["coef"] + change
        moved["intercept"] = fitted["intercept"] - np.vecdot(change, means[:, :, None])
        mine, ranged = self._ranged_unsure
        if len(mine):
            # As far as an effect is the pool's, it holds over as wide a range as the pool's.
            reach = (doubt / (doubt + prior) * common.reach * size)[..., mine]
            reach, centre = np.where(reach > 0, reach, np.nan), means[..., self.unsure[mine]]
            for name, widen, end in ("low", np.fmin, -reach), ("high", np.fmax, reach):
                moved[name] = fitted[name].copy()
                moved[name][..., ranged] = widen(fitted[name][..., ranged], centre + end)
        return moved

    def _units(self, fitted: Parameters, form: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the size of a unit of each column, and what makes effects comparable."""
        means = np.where(fitted[MEANS] > 0, fitted[MEANS], np.nan)
        noise = np.sqrt(np.where(fitted[NOISE] > 0, fitted[NOISE], np.nan))
        size = np.where(FORMS[form, 0], means[..., self.unsure], 1)
        return size, size / np.where(FORMS[form, 1], means[..., -1:], noise[..., None])

    @cached_property
    def _ranged_unsure(self) -> tuple[np.ndarray, ...]:
        """The borrowing columns that are held in a range, by their places in either list."""
        return np.intersect1d(self.unsure, self._ranged, return_indices=True)[1:]

    def _reported(self, solution: Corrected, moments: Moments) -> dict[str, np.ndarray]:
        return {COVARIANCE: solution.covariance, MEANS: moments.mean, NOISE: solution.noise}


def common_effects(tally: np.ndarray) -> Common:
    """Find the most likely common effects, for each step and column on its own."""
    found = np.full((len(Common._fields), *tally.shape[2:4]), np.nan)
    for table, column in np.ndindex(found.shape[1:]):
        forms = tally[:, :, table, column]
        if (counts := forms[:, 0].sum(axis=-1))[0] >= LEAST_LENDERS:
            # A form that divides by a mean is out if any series' mean is not positive.
            fits = {form: _likeliest(forms[form]) for form in np.flatnonzero(counts == counts[0])}
            form = min(fits, key=lambda form: round(fits[form][0], 6))
            found[:, table, column] = form, *fits[form][1:]
    return Common(*found)


def _likeliest(tally: np.ndarray) -> tuple[float, ...]:
    """Search doubts and scatters. Return the least deviance, and the rest of `Common`."""
    count, variance, total, squares, log_reach, log_unit = tally[:, tally[0] > 0]
    variance, n_series = variance / count, count.sum()
    usual = n_series / (count / variance).sum()
    scatters = np.geomspace(usual / n_series, max(squares.sum() / n_series, usual), 32)
    weights = 1 / (DOUBTS[:, None, None] * variance + scatters[:, None])
    precision = weights @ count
    effect = weights @ total / precision
    costs = weights @ squares - precision * effect**2 - np.log(weights) @ count - 2 * log_unit.sum()
    costs += 4 * np.log(DOUBTS)[:, None]  # it takes some evidence to believe in a doubt
    at = np.unravel_index(costs.argmin(), costs.shape)
    scatter = (scatters[at[1]] + 1 / precision[at]) / DOUBTS[at[0]]
    return costs[at], effect[at], scatter, np.exp(weights[at] @ log_reach / precision[at])

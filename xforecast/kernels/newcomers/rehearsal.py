"""Forecasting established series as if they were new, to see how far off that is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from xforecast.features.transforms import series_mean
from xforecast.kernels.newcomers.likeness import Likeness
from xforecast.kernels.newcomers.outlook import Own, Scaling, error_unit, unlinked
from xforecast.kernels.newcomers.usual import (
    Levels,
    fit_scaling,
    fit_swings,
    label_effects,
    usual_values,
)
from xforecast.kernels.shapes import fit_shape, normal_scores
from xforecast.kernels.spreading import HEIGHTS, SCORES, heights

N_FOLDS = 5
N_ORIGINS = 6
DOUBTS = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0)  # how many of its own values the usual level may be worth
FADES = (0.1, 0.6, 0.85, 0.95, 1.0)  # what a value may be worth beside the one after it
RELIANCES = (0.5, 0.0, 1.0)  # on how levels differ with traits; the first holds unless shown wrong
SMALL = 0.1  # the share of a typical level that is added before taking logarithms
SETTLED = 56  # the values after which a series' own learners take over, if most have far more


def parameter_shapes(likeness: Likeness) -> dict[str, tuple[int, ...]]:
    """List what is learnt. A case is a new label along one dimension, or lastly along none."""
    n_cases, n_ages, n_columns = len(likeness.dims) + 1, len(likeness.ages), likeness.n_columns
    return {
        **dict.fromkeys(("ratios", "counts", "least", "settled", "constant"), ()),
        "scaling": (len(Scaling._fields), n_columns),
        "swings": (n_columns,),
        "slopes": (n_columns,),
        "effects": (sum(likeness.sizes),),
        "unknown": (len(likeness.sizes),),
        **dict.fromkeys(("doubt", "fade", "together"), (n_cases,)),
        "lasting": (n_cases, n_ages),
        "sizes": (n_cases, n_ages, len(likeness.steps)),
        "shape": (2, len(HEIGHTS), len(SCORES)),  # with no values of its own, and with some
    }


class Usual(NamedTuple):
    """What `usual_values` needs, and the constant that makes its mean right."""

    effects: np.ndarray
    unknown: np.ndarray
    slopes: np.ndarray
    constant: float


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The recent level of every series, and the last times of the first few."""

    likeness: Likeness
    n_recent: int
    levels: np.ndarray
    raw_means: np.ndarray  # (series, trait)
    codes: np.ndarray  # (series, factor)
    least_values: np.ndarray
    n_values: np.ndarray
    values: np.ndarray  # (few series, time)
    raw_table: np.ndarray  # (few series, time, column)

    def parameters(self) -> dict[Any, np.ndarray]:
        """Learn everything that `parameter_shapes` lists."""
        cases = [self._rehearsed(case) for case in range(len(self.likeness.dims) + 1)]
        learnt: dict[str, Any] = {key: [case[key] for case in cases] for key in cases[0]}
        errors, above = (np.array(learnt.pop(key)) for key in ("errors", "above"))
        n_labels = min([len(self.values), *(size for _, size in self.likeness.dims)])
        learnt["shape"] = [
            _shape(errors[:, :1], above[:, :1], 3 * n_labels),
            _shape(errors[:, 1:], above[:, 1:], 3 * len(self.values)),
        ]
        learnt |= self._usual(np.arange(len(self.levels)), self._reliance)._asdict()
        learnt |= {"ratios": self._ratios, "counts": self._counts, "least": self._least}
        learnt |= {"scaling": self._scaling, "swings": self._swings}
        learnt["settled"] = min(SETTLED, np.median(self.n_values) // 4)
        return {key: np.array(value, float) for key, value in learnt.items()}

    # What all series show

    @cached_property
    def _ratios(self) -> bool:
        return bool(self.least_values.min() >= 0 and self.levels.max() > 0)

    @cached_property
    def _counts(self) -> bool:
        return self._ratios and not np.nansum(self.values % 1)

    @cached_property
    def _least(self) -> float:
        """A level that is small beside nearly every series."""
        return SMALL * np.quantile(self.levels[self.levels > 0], 0.25) if self._ratios else 0.0

    @cached_property
    def _scaling(self) -> Scaling:
        n_waves = self.likeness.n_columns - self.likeness.n_traits
        means = np.pad(self.raw_means, ((0, 0), (0, n_waves)), constant_values=np.nan)
        rows = np.vstack([*self.raw_table, means])
        return fit_scaling(self.likeness, rows, self._ratios)

    @cached_property
    def _table(self) -> np.ndarray:
        table, static = self._scaling(self.raw_table), np.s_[..., : len(self.likeness.attributes)]
        table[static] = np.nan_to_num(table[static])
        return table

    @cached_property
    def _size(self) -> np.ndarray:
        """The (series, 1) level of each of the few, by which they all count alike."""
        return series_mean(self.values) + self._least if self._ratios else np.ones((1, 1))

    @cached_property
    def _swings(self) -> np.ndarray:
        return fit_swings(self.values / self._size, self._table, self._ratios)

    @cached_property
    def _regression(self) -> Levels:
        traits = Scaling(*np.array(self._scaling)[:, : self.likeness.n_traits])
        levels = np.log(self.levels + self._least) if self._ratios else self.levels
        means = np.nan_to_num(traits(self.raw_means))
        return Levels(self.likeness, levels, means, self.codes)

    @cached_property
    def _moves(self) -> np.ndarray:
        """The few's recent columns less their means, as (row, column)."""
        means = self._regression.means[: len(self.values)]
        moves = self._table[:, -self.n_recent :].copy()
        moves[..., : means.shape[1]] -= means[:, None]
        return np.nan_to_num(np.vstack([*moves]))

    @cached_property
    def _lasting_part(self) -> np.ndarray:
        """The matrix that guesses the means of a series' traits from their values at one time.

        A low price may mark a cheap product or an offer, and the two sell differently.
        """
        means, moves = self._regression.means, self._moves[:, : self.likeness.n_traits]
        between, within = means.T @ means / len(means), moves.T @ moves / len(moves)
        return np.linalg.solve(between + within + 1e-6 * np.eye(len(within)), between)

    def _usual(self, rows: np.ndarray, reliance: float) -> Usual:
        """Learn from some of the series, so that their total is right whichever label is new."""
        regression, slopes = self._regression, self._swings.copy()
        traits = slopes[: self.likeness.n_traits]
        traits += self._lasting_part @ (reliance * regression.slopes(rows) - traits)
        effects, unknown = regression.effects(rows, traits), np.zeros(len(self.likeness.sizes))
        found, means = label_effects(self.codes[rows], effects), regression.means[rows, None]
        steady = usual_values(found, unknown, means, traits, self._ratios)[:, 0]
        if not self._ratios:
            return Usual(effects, unknown, slopes, np.mean(self.levels[rows] - steady))
        unknown = np.log(steady.sum() / (steady @ np.exp(-np.nan_to_num(found))))
        # Ups and downs around the means of the columns raise the mean of a product of effects.
        ratio = self.levels[rows].sum() / steady.sum() / np.exp(self._moves @ slopes).mean()
        return Usual(effects, unknown, slopes, ratio)

    # How they would have fared

    def _labels(self, case: int) -> np.ndarray:
        """Number each series' label in a case."""
        held = self.codes[:, case] if case < len(self.likeness.dims) else np.arange(len(self.codes))
        return np.unique(held, return_inverse=True)[1]

    @cached_property
    def _reliance(self) -> float:
        """How far a newcomer's traits move its level from its group's, for the hardest new label.

        The evidence is counted in labels: ten brands in eighty stores show ten times, and not 800,
        how a brand's price goes with its sales.
        """
        dims = range(len(self.likeness.dims))
        case = max(dims, key=lambda dim: self._regression.model.variances[dim], default=0)
        labels, recent = self._labels(case)[: len(self.values)], np.s_[:, -self.n_recent :]
        if not self.likeness.n_traits or (n_labels := len(np.unique(labels))) < 3:
            return RELIANCES[0]
        made = np.array([self._as_new(case, reliance)[recent] for reliance in RELIANCES])
        outcomes = self.values[recent] + 0 * self._table[recent].sum(axis=-1)
        # Poisson's loss is least at the mean, as the squared error is, but heeds small series too.
        if self._ratios:
            each = made - outcomes * np.log(made + SMALL * self._least)
        else:
            each = (made - outcomes) ** 2
        losses = np.nansum(each, axis=-1) @ (labels[:, None] == np.unique(labels))
        gains = losses[0] - losses
        shown = gains.mean(axis=-1) - gains.std(axis=-1, ddof=1) / np.sqrt(n_labels)
        return RELIANCES[int(shown.argmax())]

    def _as_new(self, case: int, reliance: float) -> np.ndarray:
        """Return the few's usual (series, time) values, learnt without their label in a case."""
        folds = self._labels(case) % N_FOLDS
        usual = np.full(self.values.shape, np.nan)
        for fold in np.unique(folds[: len(usual)]) if folds.any() else ():
            others = np.flatnonzero(folds != fold)
            effects, unknown, slopes, constant = self._usual(others, reliance)
            rows = np.flatnonzero(folds[: len(usual)] == fold)
            found = label_effects(self.codes[rows], effects)
            values = usual_values(found, unknown, self._table[rows], slopes, self._ratios)
            usual[rows] = values * constant if self._ratios else values + constant
        return usual

    def _rehearsed(self, case: int) -> dict[str, Any]:
        """Choose how far to trust a newcomer's own values, and measure the errors that leaves."""
        likeness, ratios, n_times = self.likeness, self._ratios, self.values.shape[-1]
        window, steps = likeness.window, np.array(likeness.steps)
        last = n_times - 1 - steps[-1]
        reach = max(self.n_recent - steps[-1] // 2, self.n_recent // 2)
        origins = np.linspace(max(last - reach, 0), last, N_ORIGINS)
        origins = np.unique(origins.round().astype(int))
        targets, swing = np.add.outer(steps, origins), unlinked(self._table @ self._swings, ratios)
        usual, outcomes = self._as_new(case, self._reliance)[:, targets], self.values[:, targets]
        past = [
            np.pad(a, ((0, 0), (window, 0)), constant_values=np.nan) for a in (self.values, swing)
        ]

        lags, ahead = np.arange(window), swing[:, targets]

        @cache
        def sums(fade: float) -> Own:
            """Give (age, series, 1, origin) sums, as if each series were that young."""
            weights = fade**lags * (lags < likeness.ages[:, None])
            return Own.of(past[0], past[1], origins + window, weights[:, None])

        def loss(fade: float, doubt: float) -> float:
            made = sums(fade).forecast(usual, ahead, doubt, ratios)
            return float(np.nansum((made - outcomes) ** 2 / self._size[..., None]))

        doubt = min(DOUBTS, key=lambda doubt: loss(1.0, doubt))
        fade = min(FADES, key=lambda fade: loss(fade, doubt))
        doubt = min(DOUBTS, key=lambda doubt: loss(fade, doubt))
        made = sums(fade).forecast(usual, ahead, doubt, ratios)
        unit = error_unit(made, ratios, self._counts, self._least)
        errors = (outcomes - made) / unit
        sizes = _mean(np.abs(errors), (1, 3))
        unmeasured = 1.0 if ratios else np.nanstd(self.values)
        sizes = np.maximum(np.nan_to_num(sizes, nan=unmeasured), 1e-9 * unmeasured + 1e-300)
        errors /= sizes[:, None, :, None]
        above = heights(made, unit * sizes[:, None, :, None], np.array(0 if ratios else -np.inf))
        model = self._regression.model
        shared = model.variances[case] if case < len(likeness.dims) else 0
        return {
            "fade": fade,
            "doubt": doubt,
            "together": shared / (shared + model.noise),
            "lasting": [_lasting(*pair) for pair in zip(errors, above, strict=True)],
            "sizes": sizes,
            "errors": errors,
            "above": above,
        }


def _mean(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    count = np.count_nonzero(values == values, axis=axes)
    return np.nansum(values, axes) / np.where(count > 0, count, np.nan)


def _shape(errors: np.ndarray, above: np.ndarray, n_independent: int) -> np.ndarray:
    scored = ~np.isnan(errors)
    return fit_shape(errors[scored], above[scored], np.ones(scored.sum()), n_independent)


def _lasting(errors: np.ndarray, above: np.ndarray) -> float:
    """Return the correlation between the steps of (series, step, origin) errors."""
    scores, scored = errors.copy(), ~np.isnan(errors)
    scores[scored] = normal_scores(errors[scored], above[scored])
    first, second = np.triu_indices(errors.shape[1], 1)
    together = _mean(scores[:, first] * scores[:, second], (0, 1, 2))
    alone = _mean(scores**2, (0, 1, 2))
    return float(np.clip(together / alone, 0, 1)) if alone > 0 and together == together else 0.5

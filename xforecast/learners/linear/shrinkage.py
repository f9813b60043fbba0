"""A ridge regression that corrects a blend of simple forecasts, for a batch of tables.

The penalty is Bayesian: the variance of the noise over the prior variance of each correction.
So it vanishes on data that has no noise, and on no other.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xforecast.features.columns import as_slice
from xforecast.learners.linear.anchors import (
    Lags,
    blend_simple_forecasts,
    independent_rows,
    rounding_variance,
)
from xforecast.learners.linear.level_effects import LevelEffects
from xforecast.learners.linear.moments import Moments, diagonal
from xforecast.learners.linear.solve import residual_squares, varying_scatter, with_inverse_rows

#: The prior deviation of the correction to lag 1. As in the Minnesota prior, older lags get less.
LAG_DEVIATION = 0.15
#: With this many independent noisy rows, a correction to the sum of the lags' weights is halved.
LEVEL_ROWS = 30
#: With this many rows to spare, the lags' penalty falls in step with the error that they remove.
PROOF_ROWS = 300
#: The least share of the anchor's error that the other predictors are expected to explain.
LEAST_EXPLAINED = 0.1
#: A penalty, relative to a column's own variance, that only keeps collinear columns solvable.
LEAST_PENALTY = 1e-10
NO_PLACES = np.empty(0, int)


class Corrected(NamedTuple):
    """Fitted linear models in raw units."""

    coef: np.ndarray  # (owner, table, target, predictor)
    intercept: np.ndarray  # (owner, table, target)
    unexplained: np.ndarray  # (owner, table): the share of the anchor's error that is noise
    noise: np.ndarray  # (owner, table): its variance
    covariance: np.ndarray  # (owner, table, unsure, predictor): of the coefficients' errors
    effects: np.ndarray | None = None  # as in `Solution`


def solve_anchored(
    moments: Moments,
    lags: Lags,
    n_changes: np.ndarray,
    recent: np.ndarray | None,
    unsure: np.ndarray = NO_PLACES,
) -> Corrected:
    """Fit (owner, table) moments.

    Each owner has its `Jumps.n_changes`, and its `recent_mean` if lags and targets are levels.
    The covariance is found for the columns at the places ``unsure``.
    """
    size, is_lag = len(lags.numbers), lags.follows_level
    moments = moments._replace(scatter=varying_scatter(moments))
    anchor = blend_simple_forecasts(moments, lags)
    system = _with_errors_as_targets(moments.scatter, np.nan_to_num(anchor.coef))
    spread = diagonal(moments.scatter)[..., :size]
    diagonal(system)[..., :size] += LEAST_PENALTY * spread

    rounding, divisor = rounding_variance(moments, size), moments.divisor[..., None]
    error = diagonal(system)[..., size:] / divisor + rounding
    levels = LevelEffects.of(moments)
    levels = levels and levels.of_errors(np.nan_to_num(anchor.coef))
    n_levels = np.count_nonzero(levels.spread, axis=-1) if levels else 0
    free = levels.left_of(system, LEAST_PENALTY * levels.spread, size) if levels else system
    squares, rank = residual_squares(free, size, spread)
    rank += np.maximum(n_levels - 1, 0)
    left = (squares / divisor + rounding) * moments.n_rows[..., None]
    spare = moments.n_rows - 1 - rank
    noise = _noise_variance(left, spare, error)
    # A few large events can be fitted exactly, however many quiet rows lie between them.
    lag_noise = _noise_variance(left, np.minimum(spare, n_changes[:, None] - rank), error)
    if lags.starts_with_step_one:
        # A later step that looks easier than the first has been lucky with its few rows.
        lag_noise = np.maximum(lag_noise, lag_noise[:, :1, :1])
    noisy = lag_noise / np.maximum(lag_noise, error)
    # Where many rows show that the lags do far better than the anchor, large corrections are due.
    proof = np.maximum(spare, 0)[..., None]
    lag_noise *= noisy ** (2 * proof / (proof + PROOF_ROWS))

    # Weights have no unit, so the penalty is for a row of average weight.
    row_weight = (moments.divisor / np.maximum(moments.n_rows, 1))[..., None]
    unexplained = (noise / error).mean(axis=-1, keepdims=True)
    n_others = np.count_nonzero(spread[..., ~is_lag], axis=-1) + n_levels
    per_spread = (n_others / np.maximum(moments.n_rows, 1))[..., None] * unexplained
    per_spread /= 1 - (1 - LEAST_EXPLAINED) * unexplained
    penalty = np.where(
        is_lag,
        lag_noise.mean(axis=-1, keepdims=True) * row_weight * _lag_precision(lags),
        spread * per_spread,
    )
    rows = independent_rows(moments, lags)
    _penalise_level(system, is_lag, LEVEL_ROWS * (noisy / rows).mean(axis=-1))
    if levels:
        level_penalty = levels.spread * (per_spread + LEAST_PENALTY)
        system = levels.left_of(system, level_penalty, size)
    correction, inverse = with_inverse_rows(system, penalty, unsure)
    effects = levels.given(correction, level_penalty) if levels else None
    coef = anchor.coef + correction

    # What the anchor misses on average is kept as far as it stands out from the noise.
    mean, mean_target = moments.mean[..., None, :size], moments.mean[..., size:]
    missed = mean_target - np.vecdot(anchor.coef, mean) - anchor.constant
    doubt = 2 * (noise / rows + anchor.drift_variance * (noise / error)[:, :1, :1])
    dropped = np.where(spare[..., None] > 0, doubt / (missed**2 + doubt), 1)
    intercept = mean_target - np.vecdot(coef, mean) - dropped * missed
    if recent is not None and is_lag.all() and not levels:
        # A forecast that falls back to a mean should fall back to a recent one, unless another
        # predictor may account for the difference.
        reverting = np.clip(1 - coef.sum(axis=-1), 0, 1)
        change = (recent[:, None, None] - mean_target) * reverting**2 * noisy
        intercept += change * (change**2 / (change**2 + noise / rows))
    covariance = inverse * (noise[..., :1] * row_weight)[..., None]
    return Corrected(coef, intercept, unexplained[..., 0], noise[..., 0], covariance, effects)


def in_proportion(
    solution: Corrected, moments: Moments, lags: Lags, size: np.ndarray, jump_share: np.ndarray
) -> Corrected:
    """Turn a pool's constant into a share of each series' level, as far as their scales differ.

    A constant that suits the large series would swamp the small. ``size`` is that of each pool's
    smallest series, and ``jump_share`` its quietest one's largest jump over the pool's mean jump.
    """
    if not (jump_share < 1).any():
        return solution
    n_predictors, is_lag = len(lags.numbers), lags.follows_level
    mean = moments.mean[..., None, :n_predictors]
    average = lags.simple_forecasts[..., 2, :]
    level = np.vecdot(average, mean)
    size, jump_share = size[:, None, None], jump_share[:, None, None]
    moved = np.fmax(1 - np.maximum(size / np.maximum(np.abs(level), size), jump_share**2), 0)
    constant = solution.intercept + np.vecdot(solution.coef * ~is_lag, mean)
    share = moved * np.clip(constant / np.where(moved > 0, level, 1), -1, 1)
    return solution._replace(
        coef=solution.coef + share[..., None] * average,
        intercept=solution.intercept - share * level,
    )


def _with_errors_as_targets(scatter: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """Return the scatter of the predictors and a forecast's errors, taken as uncorrelated."""
    size = coef.shape[-1]
    before = scatter[..., size:, :size]
    cross = before - coef @ scatter[..., :size, :size]
    squares = diagonal(scatter)[..., size:] - np.vecdot(coef, before + cross)
    system = scatter.copy()
    system[..., size:, size:] = 0
    system[..., size:, :size], system[..., :size, size:] = cross, cross.mT
    # Where the errors are all but 0, rounding must not leave the matrix indefinite.
    diagonal(system)[..., size:] = np.maximum(squares, 1e-13 * diagonal(scatter)[..., size:])
    return system


def _noise_variance(squares: np.ndarray, spare: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Estimate it on the high side, from the residuals of a fit with ``spare`` degrees of freedom.

    The factor is close to that of the upper 95% confidence limit when they are few.
    """
    freedom = np.maximum(spare, 1)[..., None]
    limit = squares / freedom * np.square(np.square(1 + 3 / freedom))
    return np.where(spare[..., None] > 0, np.minimum(limit, most), most)


def _lag_precision(lags: Lags) -> np.ndarray:
    """Return one over each lag's prior variance, as (table, predictor).

    A lag in phase with the target is as old as its number of seasons. Errors overlap at later
    steps, which makes their rows worth less.
    """
    seasons_back = np.ceil(lags.numbers / lags.season)
    age = np.where(lags.seasonal.any(axis=1), seasons_back, np.maximum(lags.numbers, 1))
    return age * np.sqrt(lags.steps.mean(axis=1, keepdims=True)) / LAG_DEVIATION**2


def _penalise_level(system: np.ndarray, is_lag: np.ndarray, strength: np.ndarray) -> None:
    """Penalise the sum of the lags' corrections, in proportion to the variance of their mean.

    A level that wanders varies so much that no fixed penalty restrains this sum, and a small
    error in it makes forecasts explode or fall back to an old level.
    """
    if is_lag.any():
        places = as_slice(np.flatnonzero(is_lag))
        block = np.s_[..., places if isinstance(places, slice) else places[:, None], places]
        penalty = (strength * system[block].mean(axis=(-1, -2)))[..., None]
        system[block] += penalty[..., None]
        # Lags that never vary, as in sparse demand, have just become collinear.
        diagonal(system)[..., places] += LEAST_PENALTY * penalty

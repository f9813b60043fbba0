"""Ridge regression for a batch of tables, from their moments."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtrs

from xforecast.learners.linear.level_effects import LevelEffects
from xforecast.learners.linear.moments import Moments, blank, diagonal

#: The penalties that cross-validation tries on standardised columns, for each unit of weight.
PENALTIES = np.logspace(-10, 4, 43)


class Solution(NamedTuple):
    """Fitted linear models in raw units. A table with no rows gives NaN."""

    coef: np.ndarray  # (..., target, predictor)
    intercept: np.ndarray  # (..., target)
    alpha: np.ndarray  # (...,)
    effects: np.ndarray | None = None  # (..., target, level), whose mean the intercept includes


def solve_ridge(
    moments: Moments,
    n_targets: int,
    alpha: float | np.ndarray,
    standardize: bool = False,
    fit_intercept: bool = True,
) -> Solution:
    """Minimise the weighted squared error plus ``alpha`` times the squared coefficients."""
    scatter, mean = varying_scatter(moments), moments.mean
    if not fit_intercept:
        scatter = scatter + moments.weight[..., None, None] * mean[..., None] * mean[..., None, :]
    alpha = np.broadcast_to(alpha, moments.weight.shape)
    penalty = alpha[..., None] * (_variance(scatter, moments, n_targets) if standardize else 1)
    if levels := LevelEffects.of(moments._replace(scatter=scatter)):
        scatter = levels.left_of(scatter, penalty, scatter.shape[-1] - n_targets)
    coef = least_squares(scatter, penalty, n_targets)
    effects = levels.given(coef, penalty) if levels else None
    intercept = mean[..., -n_targets:] - np.vecdot(coef, mean[..., None, :-n_targets])
    if not fit_intercept:
        intercept[...] = 0
    empty = moments.n_rows == 0
    coef[empty], intercept[empty] = np.nan, np.nan
    return Solution(coef, intercept, alpha, effects)


def choose_alpha(moments: Moments, n_targets: int, share_eigenvectors: bool = False) -> np.ndarray:
    """Choose each standardised ridge's penalty by generalised cross-validation.

    With ``share_eigenvectors`` the last leading axis holds tables of the same predictors on nearly
    the same rows, and the first one's eigenvectors stand for all. Each table's own least-squares
    fit still sets its errors, so the score is exact for the first and close for the rest.
    """
    scatter = varying_scatter(moments)
    weight = moments.divisor[..., None]
    variance = _variance(scatter, moments, n_targets)
    deviation = np.sqrt(variance)
    sources = np.s_[..., :1, :] if share_eigenvectors else np.s_[..., :]
    inverse = 1 / np.sqrt(weight * np.where(variance > 0, variance, np.inf))[sources]
    square = scatter[(*sources, slice(None))][..., :-n_targets, :-n_targets]
    values, vectors = np.linalg.eigh(square * inverse[..., None] * inverse[..., None, :])
    values = np.maximum(values, 0)[..., None]

    coef = least_squares(scatter, PENALTIES[0] * weight * variance, n_targets)
    total = diagonal(scatter)[..., -n_targets:].sum(axis=-1, keepdims=True) / weight
    explained = (coef * scatter[..., -n_targets:, :-n_targets]).sum(axis=(-1, -2))[..., None]
    unexplained = np.maximum(total - explained / weight, 1e-12 * total)
    strength = (((coef * deviation[..., None, :]) @ vectors) ** 2).sum(axis=-2, keepdims=True)
    kept = values / (values + PENALTIES)
    error = unexplained + (strength @ (values * (1 - kept) ** 2))[..., 0, :]
    # Cross-validation is known to favour fits that all but interpolate, so some freedom must stay.
    spare = moments.n_rows[..., None] - 1 - kept.sum(axis=-2)
    allowed = spare >= np.maximum(moments.n_rows[..., None] / 5, 0.9)
    score = np.where(allowed, error / np.where(allowed, spare, 1) ** 2, np.inf)
    best = np.where(allowed.any(axis=-1), score.argmin(axis=-1), -1)
    return PENALTIES[best] * moments.weight


def varying_scatter(moments: Moments) -> np.ndarray:
    """Return the scatter with columns that vary by no more than rounding made constant."""
    spread = diagonal(moments.scatter)
    if not np.isfinite(spread).all():
        raise ValueError("Values beyond about 1e150 overflow when squared. Rescale the data.")
    constant = (spread <= moments.weight[..., None] * (4e-15 * moments.mean) ** 2) & (spread != 0)
    if not constant.any():
        return moments.scatter
    scatter = moments.scatter.copy()
    blank(scatter, constant)
    return scatter


def _variance(scatter: np.ndarray, moments: Moments, n_targets: int) -> np.ndarray:
    return diagonal(scatter)[..., :-n_targets] / moments.divisor[..., None]


def least_squares(scatter: np.ndarray, penalty: np.ndarray, n_targets: int) -> np.ndarray:
    """Solve the normal equations, with the smallest coefficients where they are singular."""
    size = scatter.shape[-1] - n_targets
    system = _penalised(scatter, penalty, size)
    spread = diagonal(system)
    try:
        factor = _cholesky(system)
    except np.linalg.LinAlgError:
        return _smallest_solution(system, size)
    pivots = diagonal(factor)[..., :size]
    coef = _back_substituted(factor, size)
    collinear = (pivots**2 < 1e-11 * spread[..., :size]).any(axis=-1)
    if collinear.any():
        coef[collinear] = _smallest_solution(system[collinear], size)
    return coef


def _cholesky(system: np.ndarray) -> np.ndarray:
    # The transpose is the same matrix in LAPACK's order, and so is quicker for NumPy to copy.
    return np.linalg.cholesky(system.mT)


def _back_substituted(factor: np.ndarray, size: int) -> np.ndarray:
    """Finish solving from a Cholesky factor, looping over its matrices or over its columns."""
    coef = factor[..., size:, :size].copy()
    if size and (size > 32 or factor[..., 0, 0].size <= 2 * size):
        for at in np.ndindex(coef.shape[:-2]):
            coef[at] = dtrtrs(factor[at][:size].T, coef[at].T, lda=factor.shape[-1])[0].T
        return coef
    for column in reversed(range(size)):
        known = np.vecdot(coef[..., column + 1 :], factor[..., None, column + 1 : size, column])
        coef[..., column] = (coef[..., column] - known) / factor[..., column, column, None]
    return coef


def with_inverse_rows(
    scatter: np.ndarray, penalty: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `least_squares`, and some rows of the inverse of the predictors' penalised scatter.

    Each row is the solution for one more target, so it costs no second factoring. A constant
    column's is 0.
    """
    size, width, count = penalty.shape[-1], scatter.shape[-1], len(places)
    if count:
        varies, added = diagonal(scatter)[..., places] > 0, width + np.arange(count)
        scatter = np.pad(scatter, [(0, 0)] * (scatter.ndim - 2) + [(0, count)] * 2)
        scatter[..., added, places] = scatter[..., places, added] = varies
        least = np.maximum(penalty, 1e-10 * diagonal(scatter)[..., :size])[..., places]
        scatter[..., added, added] = 1 / np.where(varies, least, 1)  # no less than they explain
    coef = least_squares(scatter, penalty, width - size + count)
    return coef[..., : width - size, :], coef[..., width - size :, :]


def residual_squares(
    scatter: np.ndarray, size: int, whole: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return what least squares on the first ``size`` columns leaves of the rest, and their rank.

    Collinear columns must already have a small penalty on the diagonal. If other columns were
    eliminated first, ``whole`` is what the diagonal of the first ``size`` was before.
    """
    system = _penalised(scatter, 0.0, size)
    try:
        factor = _cholesky(system)
    except np.linalg.LinAlgError:
        factor = _cholesky(_positive_definite(system))
    spread, explained = diagonal(scatter), factor[..., size:, :size]
    whole = spread[..., :size] if whole is None else whole
    rank = ((diagonal(factor)[..., :size] ** 2 > 1e-8 * whole) & (whole > 0)).sum(axis=-1)
    return np.maximum(spread[..., size:] - np.vecdot(explained, explained), 0), rank


def _penalised(scatter: np.ndarray, penalty: np.ndarray | float, size: int) -> np.ndarray:
    """Return a copy to factor, with the penalty on the first ``size`` columns."""
    system = scatter.copy()
    spread = diagonal(system)
    spread[..., :size] += penalty
    # Factoring with the targets attached does the forward substitution too. Their own block is
    # not used, and inflating it keeps a perfect fit positive definite.
    spread[..., size:] *= scatter.shape[-1] - size + 1
    spread[spread == 0] = 1
    return system


def _positive_definite(system: np.ndarray) -> np.ndarray:
    """Raise the diagonal of those matrices that rounding has left with a negative eigenvalue."""
    scale = np.sqrt(diagonal(system))[..., None]
    least = np.linalg.eigvalsh(system / scale / scale.mT)[..., :1]
    diagonal(system)[...] *= np.where(least < 1e-13, 1 + 1e-12 + 2 * np.abs(least), 1)
    return system


def _smallest_solution(system: np.ndarray, size: int) -> np.ndarray:
    """Find the rank on scaled columns, then the solution of least raw norm, as LAPACK would."""
    scale = np.sqrt(diagonal(system)[..., :size, None])
    values, vectors = np.linalg.eigh(system[..., :size, :size] / scale / scale.mT)
    real = (values > 1e-13 * values[..., -1:])[..., None, :]
    basis = vectors / scale
    coef = (basis / np.where(real, values[..., None, :], np.inf)) @ (
        basis.mT @ system[..., :size, size:]
    )
    null = np.where(~real & (np.abs(vectors) > 1e-9), basis, 0)
    null /= np.maximum(np.linalg.norm(null, axis=-2, keepdims=True), 1e-300)
    return (coef - null @ (np.linalg.pinv(null, rtol=1e-10) @ coef)).mT

"""Choosing gamma and the penalty by an information criterion."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xforecast.learners.lasso.homotopy import Segments, follow_paths
from xforecast.learners.linear.moments import Moments, diagonal

CRITERIA = ("aicc", "bic")
GAMMAS = (0, 0.25, 0.5, 1, 2, 4, 8, 16)
#: The penalties tried, as shares of the one at which the first penalised term enters.
SHARES = np.logspace(0, -3, 100)
LEAST_FACTOR = 0.01  # a term with a smaller penalty factor is not penalised
TIE = 1e-10  # scores within this times the number of rows are equal, up to rounding
BATCH_VALUES = 2**20


class Standardised(NamedTuple):
    """A batch of tables, with every column centred and divided by its deviation."""

    gram: np.ndarray  # (table, term, term)
    cross: np.ndarray  # (table, target, term)
    deviation: np.ndarray  # (table, column), or 1 where a column is constant
    mean: np.ndarray  # (table, column)
    n_rows: np.ndarray  # (table,)

    @classmethod
    def of(cls, moments: Moments, n_targets: int) -> Standardised:
        """Standardise moments that have one leading axis, and rows in every table."""
        variance = diagonal(moments.scatter) / moments.weight[:, None]
        varies = variance > (4e-15 * moments.mean) ** 2
        deviation = np.sqrt(np.where(varies, variance, 1))
        inverse = varies / deviation / np.sqrt(moments.weight)[:, None]
        scaled = moments.scatter * inverse[:, None]
        scaled *= inverse[..., None]
        gram, cross = scaled[:, :-n_targets, :-n_targets], scaled[:, -n_targets:, :-n_targets]
        return cls(gram, cross, deviation, moments.mean, moments.n_rows)


def shapes(n_terms: int, n_gammas: int, keep_path: bool) -> dict[str, tuple[int, ...]]:
    """Return the shape of each of `select`'s results for one target."""
    both = len(CRITERIA)
    path = {"path": (both, len(SHARES), n_terms), "penalties": (both, len(SHARES))}
    return {
        "coef": (n_terms,),
        "intercept": (),
        "scores": (both, n_gammas),
        **dict.fromkeys(("gamma", "penalty", "n_terms"), (both,)),
        **(path if keep_path else {}),
    }


def select(
    tables: Standardised, weights: np.ndarray, gammas: np.ndarray, criterion: str, keep_path: bool
) -> dict[str, np.ndarray]:
    """Fit with (table, target, term) weights, where infinity means unpenalised."""
    n_tables, n_targets, n_terms = weights.shape
    table, target = np.divmod(np.arange(n_tables * n_targets), n_targets)
    weights = weights.reshape(len(table), n_terms)
    size = max(BATCH_VALUES // (len(gammas) * (n_terms + 4) ** 2), 1)
    parts = [
        _select(tables, table[some], target[some], weights[some], gammas, criterion, keep_path)
        for some in (slice(start, start + size) for start in range(0, len(table), size))
    ]
    return {
        name: np.concatenate([part[name] for part in parts]).reshape(n_tables, n_targets, *shape)
        for name, shape in shapes(n_terms, len(gammas), keep_path).items()
    }


def penalty_factors(weights: np.ndarray, gammas: np.ndarray) -> np.ndarray:
    """Turn (..., term) weights into (..., gamma, term) factors."""
    with np.errstate(divide="ignore", over="ignore"):
        factors = weights[..., None, :] ** -gammas[:, None]
    return np.where((factors < LEAST_FACTOR) | np.isinf(weights)[..., None, :], 0, factors)


def information(error: np.ndarray, n_slopes: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """Return (..., criterion) scores from mean squared errors."""
    k, deviance = n_slopes + 2, n_rows * (np.log(2 * np.pi * error) + 1)
    aicc = 2 * k + 2 * k * (k + 1) / (n_rows - np.minimum(k, n_rows - 2) - 1)
    return np.stack([deviance + aicc, deviance + k * np.log(n_rows)], axis=-1)


def _select(
    tables: Standardised,
    table: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    gammas: np.ndarray,
    criterion: str,
    keep_path: bool,
) -> dict[str, np.ndarray]:
    (n_fits, n_terms), n_gammas = weights.shape, len(gammas)
    cross, factors = tables.cross[table, target], penalty_factors(weights, gammas)
    spread = tables.deviation[table, n_terms + target]
    source = table.repeat(n_gammas)
    n_rows, variance = tables.n_rows[source], spread.repeat(n_gammas) ** 2

    scores = np.full((len(source), len(CRITERIA)), np.inf)
    penalty, coef = np.zeros(scores.shape), np.zeros((*scores.shape, n_terms))
    flat = factors.reshape(len(source), n_terms)
    for pieces, rows, last in _pieces_on_grid(tables.gram, source, cross.repeat(n_gammas, 0), flat):
        # Along a linear piece the active terms are fixed and the error falls with the penalty,
        # so only its smallest penalty on the grid needs scoring.
        problem, at = pieces.problem[rows], pieces.largest[rows] * SHARES[last]
        found = pieces.coefficients(rows, at)
        error = np.maximum(pieces.error[rows, 0] + at**2 * pieces.error[rows, 1], 1e-13)
        new = information(error * variance[problem], (found != 0).sum(axis=1), n_rows[problem])
        row, which = np.nonzero(new < scores[problem] - TIE * n_rows[problem, None])
        place = problem[row], which
        scores[place], penalty[place], coef[place] = new[row, which], at[row], found[row]

    by_gamma = scores.reshape(n_fits, n_gammas, -1).swapaxes(1, 2)
    tied = by_gamma.min(axis=-1) + TIE * tables.n_rows[table, None]
    gamma = (by_gamma <= tied[..., None]).argmax(axis=-1)
    winner = np.arange(n_fits)[:, None] * n_gammas + gamma
    both = winner, np.arange(len(CRITERIA))
    raw = coef[both][:, CRITERIA.index(criterion)] * spread[:, None]
    raw /= tables.deviation[table, :n_terms]
    means = tables.mean[table]
    results = {
        "coef": raw,
        "intercept": tables.mean[table, n_terms + target] - np.vecdot(raw, means[:, :n_terms]),
        "scores": by_gamma,
        "gamma": gammas[gamma],
        "penalty": penalty[both] * spread[:, None],
        "n_terms": (coef[both] != 0).sum(axis=-1) + 1,
    }
    if keep_path:
        distinct, inverse = np.unique(winner, return_inverse=True)
        path, penalties = _full_paths(
            tables.gram, source[distinct], cross[distinct // n_gammas], flat[distinct]
        )
        results["path"] = path[inverse] * spread[:, None, None, None]
        results["penalties"] = penalties[inverse] * spread[:, None, None]
    return results


def _pieces_on_grid(
    gram: np.ndarray, source: np.ndarray, cross: np.ndarray, factors: np.ndarray
) -> Iterator[tuple[Segments, np.ndarray, np.ndarray]]:
    """Yield the paths' linear pieces that include a penalty of the grid.

    Each item is the pieces, the rows that include one, and the index in `SHARES` of the smallest.
    """
    size = max(BATCH_VALUES // cross.shape[1] ** 2, 1)
    reached = np.zeros(len(source), int)
    for start in range(0, len(source), size):
        some = slice(start, start + size)
        for pieces in follow_paths(gram, source[some], cross[some], factors[some], SHARES[-1]):
            pieces = pieces._replace(problem=pieces.problem + start)
            grid = pieces.largest[:, None] * SHARES
            stop = np.count_nonzero(grid >= pieces.end[:, None], axis=1)
            rows = np.flatnonzero(stop > reached[pieces.problem])
            if len(rows):
                reached[pieces.problem] = stop
                yield pieces, rows, stop[rows] - 1


def _full_paths(
    gram: np.ndarray, source: np.ndarray, cross: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (problem, penalty, term) coefficients, and the penalties."""
    path = np.empty((len(source), len(SHARES), cross.shape[1]))
    penalties, filled = np.empty(path.shape[:2]), np.zeros(len(source), int)
    for pieces, rows, last in _pieces_on_grid(gram, source, cross, factors):
        problem, places = pieces.problem[rows], np.arange(len(SHARES))
        penalties[problem] = pieces.largest[rows, None] * SHARES
        row, place = np.nonzero((places >= filled[problem, None]) & (places <= last[:, None]))
        path[problem[row], place] = pieces.coefficients(rows[row], penalties[problem[row], place])
        filled[problem] = last + 1
    return path, penalties

"""Learning how scaled errors go together, between steps and between series."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

from xforecast.kernels.draws import N_PATTERNS, step_patterns

MOST_FACTORS = 16
RANDOM_WALK = 3  # its place among `step_patterns`
PRIOR_ERRORS = 2.0  # how many independent errors the prior counts as


def fit_step_weights(
    scores: np.ndarray, steps: tuple[int, ...], season: int, n_independent: float
) -> tuple[float, ...]:
    """Weigh `step_patterns` to match (series, step, origin) scores, leaning on a random walk."""
    rows = scores.swapaxes(0, 1).reshape(len(steps), -1)
    present, rows = (~np.isnan(rows)).astype(float), np.nan_to_num(rows)
    squares = rows**2 @ present.T
    correlation = rows @ rows.T / np.sqrt(squares * squares.T + 1e-300)
    pairs = np.triu(present @ present.T, 1) > 0
    weights = np.eye(N_PATTERNS)[RANDOM_WALK]
    if pairs.any():
        patterns = np.array(step_patterns(np.array(steps), season), float)[:, pairs].T
        # The last row makes the weights add up to 1, and those before it settle any ties.
        system = np.vstack([patterns, 0.01 * np.eye(N_PATTERNS), np.full(N_PATTERNS, 100)])
        found = nnls(system, np.r_[correlation[pairs], np.zeros(N_PATTERNS), 100])[0]
        weights = PRIOR_ERRORS * weights + n_independent * found
    return tuple((weights / weights.sum()).tolist())


def fit_loadings(scores: np.ndarray) -> np.ndarray:
    """Return (series, factor) loadings, whose products are the correlations between series."""
    rows = np.nan_to_num(scores.reshape(len(scores), scores.shape[1] * scores.shape[2]))
    rows /= np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-300
    n_series = np.count_nonzero(rows.any(axis=-1))
    if n_series < 2:
        return np.zeros((len(rows), 1))
    vectors, singular, _ = np.linalg.svd(rows, full_matrices=False)
    variances = singular[: min(MOST_FACTORS, n_series - 1)] ** 2
    # What the factors leave is each series' own noise, of which they have also caught a part.
    noise = max(n_series - variances.sum(), 0) / (n_series - len(variances))
    loadings = vectors[:, : len(variances)] * np.sqrt(np.maximum(variances - noise, 0))
    largest = loadings[np.abs(loadings).round(9).argmax(axis=0), np.arange(len(variances))]
    return loadings * np.sign(largest)


def fit_factor_trends(scores: np.ndarray, loadings: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Measure how each factor, and lastly what they leave, gains strength along ``far``.

    Errors one step ahead are mostly local, and later ones mostly shared.
    """
    counts = np.count_nonzero(~np.isnan(scores), axis=(0, 2))
    if np.count_nonzero(counts) < 2:
        return np.zeros(loadings.shape[-1] + 1)
    values = np.nan_to_num(scores[:, counts > 0])
    directions = loadings / (np.linalg.norm(loadings, axis=0) + 1e-300)
    shared = (np.tensordot(directions.T, values, 1) ** 2).sum(axis=-1)
    total = (values**2).sum(axis=(0, 2)) + 1e-300
    shares = np.vstack([shared, total - shared.sum(axis=0)]) / total
    return np.polyfit(far[counts > 0], np.log(shares.T + 1e-3) / 2, 1)[0].clip(-1, 1)


def loadings_from_changes(changes: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Regress loadings on (series, time) changes, to give series with no errors their own."""
    gram = changes.T @ changes
    penalty = 0.1 * max(len(changes) / max(len(gram), 1), 1)
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), changes.T @ loadings)

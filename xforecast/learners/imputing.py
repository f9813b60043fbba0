"""Filling a missing predictor with its conditional mean, given the rest of its row.

Lags are strongly correlated, so a column's mean would be a poor stand-in for one of them.
"""

from __future__ import annotations

import numpy as np

from xforecast.learners.scaled import centre_and_scale

#: The centre and scale of each column, and the inverse of their correlation matrix.
Gaussian = tuple[np.ndarray, np.ndarray, np.ndarray]


def learn_gaussian(table: np.ndarray) -> Gaussian:
    """Fit a multivariate normal distribution to the rows of a table with gaps."""
    complete = ~np.isnan(table).any(axis=1)
    if complete.all() or complete.sum() >= max(3 * table.shape[1], len(table) // 20):
        return _fit_gaussian(table[complete], 1e-6)
    # Too few rows are complete, so alternate between filling the gaps and fitting again.
    centre, scale = centre_and_scale(table)
    gaussian = centre, scale, np.eye(len(centre))
    for shrinkage in (0.3, 0.1, 0.03, 0.01, 0.003):
        gaussian = _fit_gaussian(impute(table, gaussian), shrinkage)
    return gaussian


def impute(table: np.ndarray, gaussian: Gaussian) -> np.ndarray:
    """Return the table with each NaN replaced by its mean given the rest of the row."""
    missing = np.isnan(table)
    if not missing.any():
        return table
    centre, scale, precision = gaussian
    filled, counts = table.copy(order="K"), missing.sum(axis=1)
    # Rows with equally many gaps give systems of one size, which are solved in batches.
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, min(len(alike) * count**2 // 2**21 + 1, len(alike))):
            gaps = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            known = np.where(missing[rows], 0, (table[rows] - centre) / scale)
            from_known = np.take_along_axis(known @ precision, gaps, axis=1)
            scores = np.linalg.solve(
                precision[gaps[..., None], gaps[:, None]], -from_known[..., None]
            )
            spread = np.nan_to_num(scale, posinf=0)[gaps]
            filled[rows[:, None], gaps] = centre[gaps] + scores[..., 0] * spread
    return filled


def _fit_gaussian(table: np.ndarray, shrinkage: float) -> Gaussian:
    centre, scale = centre_and_scale(table)
    scores = (table - centre) / scale
    correlation = scores.T @ scores / len(table)
    # Add to the diagonal, and more so with few rows, to keep the inverse stable.
    np.fill_diagonal(correlation, 1 + shrinkage + 0.1 * (table.shape[1] / len(table)) ** 2)
    return centre, scale, np.linalg.inv(correlation)

"""Learning how the errors of several responses go together."""

from __future__ import annotations

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.special import ndtri
from scipy.stats import rankdata

from xforecast.kernels.tiles import Array

PRIOR_ORIGINS = 2  # how many origins of unrelated errors the prior counts as


def fit_mixing(errors: np.ndarray) -> list[tuple[float, ...]]:
    """Weigh independent draws so that they correlate as (response, series, step, origin) errors do.

    The weights of each response are a row of the correlations' Cholesky factor. Errors are ranked
    within their series and step, so that no large series or outlier decides.
    """
    n_responses, n_origins = len(errors), errors.shape[-1]
    correlation = np.eye(n_responses)
    if n_origins:
        counts = np.count_nonzero(~np.isnan(errors), axis=-1, keepdims=True)
        scores = ndtri(rankdata(errors, axis=-1, nan_policy="omit") / (counts + 1))
        scores = np.nan_to_num(scores).reshape(n_responses, -1)
        scores /= np.linalg.norm(scores, axis=-1, keepdims=True) + 1e-300
        correlation = scores @ scores.T * n_origins / (n_origins + PRIOR_ORIGINS)
        np.fill_diagonal(correlation, 1)
    return [tuple(row[: n + 1].tolist()) for n, row in enumerate(np.linalg.cholesky(correlation))]


def fit_turn(loadings: Array, first: Array) -> np.ndarray:
    """Find the rotation that brings (*series, factor) loadings closest to the first response's.

    Each response finds its factors in an order and with signs of its own. Without this, one draw
    would stand for different patterns in each, and their samples would go together too little.
    """
    own, other = (np.nan_to_num(a.reshape(-1, a.shape[-1])) for a in (loadings, first))
    other = np.pad(other, ((0, 0), (0, own.shape[-1])))[:, : own.shape[-1]]
    return orthogonal_procrustes(own, other)[0]

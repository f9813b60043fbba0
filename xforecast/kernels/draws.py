"""Normal draws that depend on labels alone, and that are correlated between steps and series."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

N_PATTERNS = 10  # how many `step_patterns` there are
N_EVEN_DRAWS = 1000  # the futures behind the quantiles of a total


def mixed(key: np.ndarray, other: np.ndarray | int) -> np.ndarray:
    """Hash unsigned keys with whole numbers, by the finalizer of the SplitMix64 generator."""
    bits = key + (np.atleast_1d(other).astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def normals(keys: np.ndarray, n_steps: int, n_samples: int) -> np.ndarray:
    """Return (*keys, step, sample) independent draws. Asking for more keeps the earlier ones."""
    by_step = mixed(keys[..., None], np.arange(n_steps))
    bits = mixed(by_step[..., None], np.arange(n_samples)) >> np.uint64(12)
    return ndtri((bits + 0.5) / 2**52)


def step_patterns(steps: np.ndarray, season: int) -> list[np.ndarray]:
    """List correlation matrices whose weighted means describe how errors carry between steps.

    Saved models hold a weight for each, so the list must not change.
    """
    apart = np.abs(np.subtract.outer(steps, steps))
    log_ratio = np.abs(np.subtract.outer(np.log(steps), np.log(steps)))
    return [
        apart == 0,  # noise
        apart >= 0,  # a wrong level
        apart % season == 0,  # a wrong place in the season
        np.exp(-log_ratio / 2),  # a random walk
        np.exp(-log_ratio),  # one that is pulled back
        np.exp(-(log_ratio**2) / 4),  # a wandering slope
        *(np.exp(-apart / memory) for memory in (2, 8, 32, 128)),
    ]


@lru_cache(maxsize=2)
def step_factor(weights: tuple[float, ...], steps: tuple[int, ...], season: int) -> np.ndarray:
    """Return the triangular matrix that turns independent draws into correlated steps."""
    patterns = step_patterns(np.array(steps), season)
    correlation = sum(weight * pattern for weight, pattern in zip(weights, patterns, strict=True))
    return np.linalg.cholesky((1 - 1e-6) * correlation + 1e-6 * np.eye(len(steps)))


def joint_draws(
    series: np.ndarray,
    origins: np.ndarray,
    loadings: np.ndarray,
    strengths: np.ndarray,
    factor: np.ndarray,
    n_samples: int,
    turn: np.ndarray | None = None,
) -> np.ndarray:
    """Return (series, origin, step, sample) standard normal draws.

    Parameters
    ----------
    series, origins : arrays of keys
    loadings : (series, factor) array
    strengths : (step, factor + 1) array
        Multiplies each factor's loadings at each step, and lastly each series' own noise.
    factor : (step, step) array
        From `step_factor`.
    n_samples : int
    turn : (factor, factor) array, optional
        A rotation of the factors' draws, which leaves their distribution as it is.
    """
    n_factors, shape = loadings.shape[-1], (len(factor), n_samples)
    alone = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=-1), 0))
    weights = np.c_[loadings, alone][:, None] * strengths
    weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
    own = factor @ normals(mixed(series[:, None], origins), *shape)
    own *= weights[:, None, :, -1:]
    if loadings.any():
        shared = factor @ normals(mixed(origins[:, None], np.arange(n_factors)), *shape)
        turned = weights[..., :-1] if turn is None else weights[..., :-1] @ turn
        own += (turned.swapaxes(0, 1) @ shared.swapaxes(1, 2)).transpose(2, 0, 1, 3)
    return own


@lru_cache(maxsize=2)
def even_draws(weights: tuple[float, ...], steps: tuple[int, ...], season: int) -> np.ndarray:
    """Return fixed (step, sample) draws that cover each step, and the sum of all, evenly."""
    factor = step_factor(weights, steps, season)
    even = ndtri((np.arange(N_EVEN_DRAWS) + 0.5) / N_EVEN_DRAWS)
    draws = normals(np.zeros(1, np.uint64), len(steps), N_EVEN_DRAWS)[0]
    along_sum = factor.sum(axis=0) / np.linalg.norm(factor.sum(axis=0))
    draws += np.outer(along_sum, even - along_sum @ draws)
    return even[(factor @ draws).argsort().argsort()]

"""Error measures, over the times at which both a forecast and an observation exist.

Each named metric is a function of a few weighted means and covariances. These *moments* merge
exactly, so series and windows are summarised apart and can then be pooled into one score. They lie
along a last axis: the number of values, their total weight, the means, then the covariances.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.tiles import SameArray, Tile

Function = Callable[..., float]
Metric = str | Function
OBSERVED, UPPER, LEVEL, SCALE, NORMAL = "observed", "upper", "level", "scale", "normal"
WEIGHTS = "weights"
CODES = "codes"  # the group of each value, from 0; negative for none

_N_MEANS = {"r2": 2, "acc": 2, "wape": 2}
_COVARIANCES = {"r2": [(1, 1)], "acc": [(0, 0), (1, 1), (0, 1)]}


def n_moments(metric: str) -> int:
    """Count the numbers that summarise a group of values."""
    return 2 + _N_MEANS.get(metric, 1) + len(_COVARIANCES.get(metric, ()))


def summarise(metric: str, n_groups: int, tile: Tile) -> np.ndarray:
    """Return the (series, group, moment) summary of a tile's forecasts."""
    codes, weights, *terms = _rows(tile, *_terms(metric, tile))
    counted = ~np.isnan(sum(terms[1:], terms[0]))
    if WEIGHTS in tile.arrays:
        counted &= weights > 0
    weights = weights * counted if WEIGHTS in tile.arrays else counted
    return _merged(metric, codes, n_groups, [counted, weights, *terms])


def pool(metric: str, n_groups: int, tile: Tile) -> np.ndarray:
    """Merge (series, ..., moment) summaries into one for each group."""
    codes, _, *moments = _rows(tile, *np.split(tile.flat(VALUES), n_moments(metric), axis=-1))
    return _merged(metric, codes, n_groups, moments)


def finish(metric: str, moments: Sequence[SameArray]) -> SameArray:
    """Turn means and covariances into scores."""
    if metric == "wape":
        return divided(*moments)
    if metric == "r2":
        squared_error, mean, variance = moments
        return 1 - divided(squared_error, _beyond_rounding(variance, mean))
    if metric == "acc":
        ours, theirs = (_beyond_rounding(moments[2 + i], moments[i]) for i in (0, 1))
        return divided(moments[4], np.sqrt(ours * theirs)).clip(-1, 1)
    return moments[0] ** 0.5 if metric in ("rmse", "rmsse") else moments[0]


def call_by_group(metric: Function, n_groups: int, tile: Tile) -> np.ndarray:
    """Return the (series, group) count and score from a user's function, along a last axis."""
    codes, weights, truth, forecast = _rows(tile, tile.flat(OBSERVED), tile.flat(VALUES))
    counted = ~np.isnan(truth + forecast) & (weights > 0)
    scores = np.broadcast_to([0, np.nan], (tile.size, n_groups, 2)).copy()
    for row in range(tile.size):
        places = np.flatnonzero(counted[row] & (codes[row] >= 0))
        places = places[np.argsort(codes[row, places], kind="stable")]
        groups, starts = np.unique(codes[row, places], return_index=True)
        for group, at in zip(groups, np.split(places, starts)[1:], strict=True):
            weighing = {"sample_weight": weights[row, at]} if WEIGHTS in tile.arrays else {}
            pair = truth[row, at].astype(float), forecast[row, at].astype(float)
            if (value := metric(*pair, **weighing)) is None or np.size(value) != 1:
                raise TypeError("A metric must return one number for a series. Average its errors.")
            scores[row, group] = len(at), np.asarray(value).item()
    return scores


def divided(top: SameArray, bottom: SameArray) -> SameArray:
    """Divide, giving NaN where the divisor is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _terms(metric: str, tile: Tile) -> list[np.ndarray]:
    """Return what the metric averages. A value counts if all of its terms exist."""
    forecast, truth = tile.flat(VALUES), tile.flat(OBSERVED).astype(float)
    if metric == "acc":
        return [forecast.astype(float) - tile.flat(NORMAL), truth - tile.flat(NORMAL)]
    error = forecast - truth
    terms: dict[str, Callable[[], list[np.ndarray]]] = {
        "mse": lambda: [error**2],
        "rmse": lambda: [error**2],
        "mae": lambda: [abs(error)],
        "r2": lambda: [error**2, truth],
        "mape": lambda: [divided(abs(error), abs(truth))],
        "smape": lambda: [divided(2 * abs(error), abs(forecast) + abs(truth))],
        "wape": lambda: [abs(error), abs(truth)],
        "mase": lambda: [divided(abs(error), tile.flat(SCALE))],
        "rmsse": lambda: [divided(error**2, tile.flat(SCALE))],
        "bias": lambda: [error],
        "pinball": lambda: [_pinball(error, tile.flat(LEVEL))],
        "coverage": lambda: [(error <= 0) * (tile.flat(UPPER) >= truth) + 0 * error],
        "crps": lambda: [_crps(error)],
    }
    return terms[metric]()


def _pinball(error: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return error * ((error > 0) - levels)


def _crps(errors: np.ndarray) -> np.ndarray:
    """Score the errors of samples, or of evenly spread quantiles, along the last axis."""
    levels = (np.arange(errors.shape[-1]) + 0.5) / errors.shape[-1]
    return 2 * _pinball(np.sort(errors), levels).mean(axis=-1, keepdims=True)


def _rows(tile: Tile, *arrays: np.ndarray) -> list[np.ndarray]:
    """Return the codes, the weights and the arrays, each as (series, value)."""
    codes = tile.flat(CODES) if CODES in tile.arrays else np.zeros((), int)
    weights = tile.flat(WEIGHTS) if WEIGHTS in tile.arrays else np.ones(())
    shape = (tile.size, *arrays[0].shape[1:])
    return [np.broadcast_to(a, shape).reshape(tile.size, -1) for a in (codes, weights, *arrays)]


def _merged(
    metric: str, codes: np.ndarray, n_groups: int, moments: Sequence[np.ndarray]
) -> np.ndarray:
    """Merge (series, value) moments by group. Single values have no covariances to pass."""
    n_means, n_series = _N_MEANS.get(metric, 1), len(codes)
    counts, weights, means = moments[0], moments[1], moments[2 : 2 + n_means]
    counted = (weights > 0) & (codes >= 0)
    cells = np.arange(n_series)[:, None]
    if n_groups > 1:
        cells = cells * n_groups + np.maximum(codes, 0)

    def total(values: np.ndarray) -> np.ndarray:
        values = np.where(counted, values, 0)
        if n_groups == 1:
            return values.sum(axis=-1)
        return np.bincount(cells.ravel(), values.ravel(), n_series * n_groups)

    weight = total(weights)
    pooled = [divided(total(weights * mean), weight) for mean in means]
    # A pooled covariance is the mean of the parts' own, plus the covariance of their means.
    for number, (i, j) in enumerate(_COVARIANCES.get(metric, ())):
        products = (means[i] - pooled[i][cells]) * (means[j] - pooled[j][cells])
        if within := moments[2 + n_means :]:
            products += within[number]
        pooled.append(divided(total(weights * products), weight))
    return np.stack([total(counts), weight, *pooled], axis=-1)


def _beyond_rounding(variance: SameArray, mean: SameArray) -> SameArray:
    # A rounded mean would leave a constant series a tiny variance, and a huge score.
    return variance * (variance > (1e-12 * mean) ** 2)

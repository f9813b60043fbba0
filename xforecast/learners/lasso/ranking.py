"""The weights that rank lags: partial autocorrelations, or a seasonal curve."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xforecast.features.transforms import series_mean


def lagged_products(values: np.ndarray, most: int) -> np.ndarray:
    """Sum each series' products at distances 0 to ``most``, about its own mean.

    A missing value counts as the mean. The sums of a pool's series can then be added, and
    still give a positive semidefinite autocovariance matrix.
    """
    centred = np.nan_to_num(values - series_mean(values))
    n_times = values.shape[1]
    products = np.zeros((len(values), most + 1))
    for distance in range(min(most + 1, n_times)):
        products[:, distance] = np.vecdot(centred[:, distance:], centred[:, : n_times - distance])
    return products


def partial_autocorrelations(products: np.ndarray) -> np.ndarray:
    """Return (owner, lag) values from lag 1 on, by the Durbin-Levinson recursion."""
    correlation = products[:, 1:] / np.where(products[:, :1] > 0, products[:, :1], 1)
    partial, ar = np.zeros((2, *correlation.shape))
    unexplained = np.ones(len(products))
    for k in range(correlation.shape[1]):
        reverse = ar[:, :k][:, ::-1]
        residual = correlation[:, k] - np.vecdot(correlation[:, :k], reverse)
        partial[:, k] = np.clip(
            residual / np.where(unexplained > 1e-14, unexplained, np.inf), -1, 1
        )
        ar[:, :k] -= partial[:, k, None] * reverse
        ar[:, k] = partial[:, k]
        unexplained *= 1 - partial[:, k] ** 2
    return partial


def seasonal_weights(distances: np.ndarray, periods: Sequence[float]) -> np.ndarray:
    """Favour values near the target, and those a whole number of periods before it."""
    waves = sum(0.1 * np.cos(2 * np.pi * distances / period + 0.1) for period in periods)
    return np.exp(waves - 0.01 * distances)

"""Error measures, over the times at which both a forecast and an observation exist."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xforecast.features.transforms import series_mean
from xforecast.kernels.assembly import NAIVE_ERROR
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.tiles import Arrays, Outputs, Tile

Metric = str | Callable[[np.ndarray, np.ndarray], float]
OBSERVED, UPPER, LEVEL = "observed", "upper", "level"
COUNT = "count"


@dataclass(frozen=True)
class Scoring:
    """Scores (series, time) forecasts. Each step and quantile counts as a series of its own."""

    metric: Metric
    n_values: int  # of each series

    @property
    def outputs(self) -> Outputs:
        """One score, and how many values it covers."""
        return {VALUES: ((), np.float64), COUNT: ((), np.int64)}

    @property
    def tile_size(self) -> int:
        """How many series to score at a time."""
        return max(2**19 // self.n_values, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Score a tile."""
        forecast = tile.flat(VALUES)
        if self.metric == "crps":
            scores = _crps(forecast, tile.flat(OBSERVED).astype(float))
            return {VALUES: series_mean(scores), COUNT: np.count_nonzero(~np.isnan(scores), -1)}
        truth = np.broadcast_to(tile.flat(OBSERVED).astype(float), forecast.shape)
        error = forecast - truth
        scored = ~np.isnan(error)
        if self.metric in ("mape", "smape"):
            scored &= (truth != 0) | ((forecast != 0) & (self.metric == "smape"))
        count = np.count_nonzero(scored, axis=-1)
        if callable(self.metric):
            pairs = zip(truth, forecast.astype(float), strict=True)
            return {VALUES: np.array([_call(self.metric, *pair) for pair in pairs]), COUNT: count}

        def mse() -> np.ndarray:
            return series_mean(error**2)

        def variance() -> np.ndarray:
            seen = truth + 0 * error
            # A rounded mean would leave a constant series a tiny variance, and a huge score.
            seen = seen - np.fmax.reduce(seen, axis=-1, keepdims=True, initial=-np.inf)
            return series_mean((seen - series_mean(seen)) ** 2)

        measures: dict[str, Callable[[], np.ndarray]] = {
            "mse": mse,
            "rmse": lambda: np.sqrt(mse()),
            "mae": lambda: series_mean(abs(error)),
            "r2": lambda: 1 - divided(mse(), variance()),
            "mape": lambda: series_mean(divided(abs(error), abs(truth))),
            "smape": lambda: series_mean(divided(2 * abs(error), abs(forecast) + abs(truth))),
            "mase": lambda: divided(series_mean(abs(error)), tile.flat(NAIVE_ERROR)[:, None]),
            "bias": lambda: series_mean(error),
            "pinball": lambda: series_mean(error * ((error > 0) - tile.flat(LEVEL)[:, None])),
            "coverage": lambda: series_mean((error <= 0) * (tile.flat(UPPER) >= truth) + 0 * error),
        }
        return {VALUES: measures[self.metric](), COUNT: count}


def divided(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, giving NaN where the divisor is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _crps(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Score samples, or evenly spread quantiles, which lie along one more axis than the truth."""
    levels = (np.arange(draws.shape[-1]) + 0.5) / draws.shape[-1]
    error = np.sort(draws) - truth[..., None]
    return 2 * (error * ((error > 0) - levels)).mean(axis=-1)


def _call(metric: Callable[..., float], observed: np.ndarray, predicted: np.ndarray) -> float:
    both = ~np.isnan(observed + predicted)
    value = metric(observed[both], predicted[both]) if both.any() else np.nan
    if np.size(value) != 1 or value is None:
        raise TypeError("A metric must return one number for a series. Average its errors.")
    return np.asarray(value).item()

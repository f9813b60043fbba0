"""Simple forecasts that are linear in the response's lags, blended by how well each has done."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xforecast.learners.linear.moments import Moments, diagonal

#: In the exponentially weighted mean, each lag has this share of the weight of the one before.
SMOOTHING = 0.8
#: The most rows that step 1's errors count for when another step weighs the simple forecasts.
STEP_ONE_ROWS = 15
#: The log of each simple forecast's prior weight, with a constant and without, in the order of
#: `Lags.simple_forecasts`. Recent averages lead, since noise hides a change of level for long, and
#: single old values trail. The last one already follows a trend, so it takes no constant.
LOG_PRIOR = np.array([[1, 0, 0, 0, -1, -np.inf], [0, 0, 2, 2, -1, -2]])


@dataclass(frozen=True, eq=False)
class Lags:
    """How the columns of a batch of tables relate to their targets."""

    numbers: np.ndarray  # (predictor,): which lag of the response a column is, or 0 for none
    steps: np.ndarray  # (table, target)
    season: int
    differenced: bool  # whether lags and targets are changes, so that 0 is a sensible forecast
    starts_with_step_one: bool  # whether the first target is step 1, which then informs the rest
    averages: tuple[int, ...] = ()  # the places of other columns that follow the response's level

    @cached_property
    def follows_level(self) -> np.ndarray:
        """Mark the lags, and the averages and extremes of them."""
        return (self.numbers > 0) | np.isin(np.arange(len(self.numbers)), self.averages)

    @cached_property
    def seasonal(self) -> np.ndarray:
        """Mark the (table, target, predictor) lags that are whole seasons before the target."""
        in_phase = (self.numbers - 1 + self.steps[..., None]) % self.season == 0
        return in_phase & (self.numbers > 0) & (self.season > 1)

    @cached_property
    def simple_forecasts(self) -> np.ndarray:
        """The (table, target, forecast, predictor) coefficients of each simple forecast.

        They are 0, the latest value, the last season's mean, an exponentially weighted mean, the
        seasonal naive forecast, and that plus the change over the last season.
        """
        numbers, present = self.numbers, self.numbers > 0
        if not present.any():
            return np.zeros((*self.steps.shape, 1, len(numbers)))
        latest = numbers[present].min()
        naive = numbers == latest
        window = present & ((numbers < latest + self.season) | (self.season == 1))
        smoothed = present * SMOOTHING ** np.maximum(numbers - latest, 0)
        nearest = np.where(self.seasonal, numbers, np.inf).min(axis=-1, keepdims=True)
        has_season = nearest < np.inf
        seasonal_naive = np.where(has_season, numbers == nearest, naive)
        season_before = numbers == latest + self.season
        change_over_season = (1.0 * naive - season_before) * (has_season & season_before.any())

        forecasts = np.zeros((*self.steps.shape, 6, len(numbers)))
        forecasts[..., 1:4, :] = naive, window / window.sum(), smoothed / smoothed.sum()
        forecasts[..., 4, :] = seasonal_naive
        forecasts[..., 5, :] = seasonal_naive + change_over_season
        return forecasts


class Anchor(NamedTuple):
    """A blend of simple forecasts, for each (owner, table, target)."""

    coef: np.ndarray  # (..., predictor)
    constant: np.ndarray
    drift_variance: np.ndarray  # the variance of an estimate of that constant, if it is a drift


def blend_simple_forecasts(moments: Moments, lags: Lags) -> Anchor:
    """Weigh each simple forecast, with and without a constant, by its likelihood.

    The constant turns no lags into the mean, and the naive forecast into drift. A table with no
    rows blends the forecasts that need no constant, or is NaN if there are none.
    """
    forecasts, n_predictors = lags.simple_forecasts, len(lags.numbers)
    n_rows = moments.n_rows[..., None, None]
    bias, variance = _errors(moments, forecasts)
    # A fitted constant flatters the error, as any fitted parameter does.
    with_constant = variance * ((n_rows + 1) / np.maximum(n_rows - 1, 1))
    drift_variance = _drift_variance(moments, lags, variance)
    error = np.concatenate([with_constant + drift_variance, variance + bias**2], axis=-1)
    log_error = np.log(error + rounding_variance(moments, n_predictors)[..., None])

    rows = independent_rows(moments, lags)[..., None]
    n_forecasts = forecasts.shape[-2]
    score = LOG_PRIOR[:, :n_forecasts].ravel() - 0.5 * rows * log_error
    if lags.starts_with_step_one:
        # Step 1 has the most rows, and only its lags have seen the latest values.
        score -= 0.5 * np.minimum((rows[:, :1, :1] - 1) / 2, STEP_ONE_ROWS) * log_error[:, :1, :1]
    # A constant has the cost of any parameter. One row cannot test it against other forecasts.
    fewest_rows = 2 if n_forecasts > 1 else 1
    score[..., :n_forecasts] -= np.where(n_rows >= fewest_rows, 0.5 * np.log(rows + 1), np.inf)
    if not lags.differenced:
        score[..., n_forecasts] = -np.inf  # a forecast of 0

    with np.errstate(invalid="ignore"):
        shares = np.exp(score - score.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    both = shares[..., :n_forecasts] + shares[..., n_forecasts:]
    coef = (both.transpose(1, 2, 0, 3) @ forecasts).transpose(2, 0, 1, 3)
    return Anchor(coef, np.vecdot(shares[..., :n_forecasts], bias), np.vecdot(both, drift_variance))


def independent_rows(moments: Moments, lags: Lags) -> np.ndarray:
    """Count each target's rows, allowing for the overlap of errors made several steps ahead."""
    return np.maximum(moments.n_rows[..., None] / lags.steps, 1)


def rounding_variance(moments: Moments, n_predictors: int) -> np.ndarray:
    """Return the size below which each target's squared error cannot be told from 0."""
    spread = diagonal(moments.scatter)[..., n_predictors:] / moments.divisor[..., None]
    return 1e-13 * spread + (1e-14 * moments.mean[..., n_predictors:]) ** 2 + 1e-300


def _drift_variance(moments: Moments, lags: Lags, variance: np.ndarray) -> np.ndarray:
    """Return how unsure each forecast's constant is, judged by step 1 as for a random walk.

    Far ahead, every row may span the same level shift, which then looks like a steady drift.
    """
    if not lags.starts_with_step_one:
        return np.zeros_like(variance)
    spans = np.vecdot(lags.simple_forecasts, lags.numbers - 1 + lags.steps[..., None, None])
    n_rows = np.maximum(moments.n_rows[:, :1, None, None], 1)
    return variance[:, :1, :1] / n_rows * (spans**2 / np.maximum(spans[0, 0], 1))


def _errors(moments: Moments, forecasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of the errors, as (owner, table, target, forecast)."""
    size, scatter, mean = forecasts.shape[-1], moments.scatter, moments.mean
    bias = mean[..., size:, None] - np.vecdot(forecasts, mean[..., None, None, :size])
    products = forecasts @ scatter[..., None, :size, :size]
    products -= 2 * scatter[..., size:, None, :size]
    squares = diagonal(scatter)[..., size:, None] + np.vecdot(products, forecasts)
    return bias, np.maximum(squares, 0) / moments.divisor[..., None, None]

"""A few numbers that sum up how each series moved in training, which set its errors' scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xforecast.features.transforms import series_mean
from xforecast.kernels.assembly import Assembly
from xforecast.kernels.tiles import Arrays, Outputs, Tile

PROFILE, LOADINGS = "profile", "loadings"
# A profile's columns: the mean absolute change over a step, a season and the horizon, then the
# mean, the standard deviation, the mean again if the series was never negative, and 1 if all its
# values were counts.
STEP_CHANGE, SEASON_CHANGE, LONG_CHANGE, MEAN, DEVIATION, POSITIVE_MEAN, COUNTS = range(7)
PROFILE_SIZE = 7
MOST_CHANGES = 256  # how many of the latest changes show which series move together


@dataclass(frozen=True, eq=False)
class Profiling:
    """Gives each series' profile, and the factor loadings that its latest changes suggest."""

    assembly: Assembly
    last_step: int
    to_loadings: np.ndarray  # (change, factor)
    log_offset: float | None

    @property
    def outputs(self) -> Outputs:
        """What is kept about each series."""
        return {
            PROFILE: ((PROFILE_SIZE,), np.float64),
            LOADINGS: (self.to_loadings.shape[1:], np.float64),
        }

    @property
    def tile_size(self) -> int:
        """How many series to read at a time."""
        return max(2**18 // self.assembly.width, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Profile a tile."""
        assembly, season = self.assembly, self.assembly.needs.pace.season
        response = loggable(assembly.variable(tile, assembly.needs.response), self.log_offset)
        values = assembly.counted(tile, response, assembly.stop)[:, assembly.times]
        return {
            PROFILE: profile_of(values, season, self.last_step),
            LOADINGS: latest_changes(values) @ self.to_loadings,
        }


def loggable(values: np.ndarray, log_offset: float | None) -> np.ndarray:
    """Blank the values that a model of logarithms counts as missing."""
    return values if log_offset is None else np.where(values > -log_offset, values, np.nan)


def profile_of(values: np.ndarray, season: int, last_step: int) -> np.ndarray:
    """Sum up (series, time) values as (series, `PROFILE_SIZE`). What they cannot show is NaN."""
    lags = 1, season, season * max(-(-last_step // season), 2)
    changes = [series_mean(np.abs(values[:, lag:] - values[:, :-lag])) for lag in lags]
    mean = series_mean(values)
    deviation = np.sqrt(series_mean((values - mean) ** 2))
    # With no two values in a row, only their spread or their size hints at how far they move.
    hint = np.where(deviation > 0, deviation, np.abs(mean))
    changes[0] = np.where(np.isnan(changes[0]), hint, changes[0])
    positive_mean = np.where((values < 0).any(axis=-1, keepdims=True), np.nan, mean)
    counts = (positive_mean > 0) & ~(values != values.round()).any(
        -1, keepdims=True, where=values > 0
    )
    return np.concatenate([*changes, mean, deviation, positive_mean, counts], axis=-1)


def latest_changes(values: np.ndarray) -> np.ndarray:
    """Return each series' latest changes as a vector of length 1, or of zeros."""
    changes = np.diff(values[:, -MOST_CHANGES - 1 :])
    changes = np.nan_to_num(changes - series_mean(changes))
    length = np.linalg.norm(changes, axis=-1, keepdims=True)
    return changes / np.where(length > 0, length, 1)

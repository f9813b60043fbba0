"""What the candidates are chosen from: a response's length, noise and cycles."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xforecast.auto.cycles import autocorrelation, find_cycles, first_peak
from xforecast.features.seasons import Pace
from xforecast.features.transforms import series_mean
from xforecast.forecasters.baselines import repeats_year
from xforecast.kernels.blending import CENTRAL_SHARE

LONGEST_SEASON = 400
SPECTRUM_VALUES = 100_000  # cycles are looked for in about this much data


class Survey(NamedTuple):
    """Measurements of the training response."""

    pace: Pace
    long_season: int  # a multiple of the season, such as the week of hourly data; or 0
    cycles: tuple[float, ...]  # other periods that the data repeats
    length: int  # of an established series, from its first value to the end of the data
    gaps: float  # the share of that stretch which is missing
    least: float
    typical: float  # the mean size of a value
    root_bias: float  # the share by which a forecast of the square root would be too low
    step_bias: float  # the same for a forecast of the next time, which growth hardly adds to

    @classmethod
    def of(cls, values: np.ndarray, pace: Pace, season_given: bool, last_step: int) -> Survey:
        """Measure (series, time) values, each of which has data."""
        lengths = values.shape[-1] - np.isnan(values).argmin(axis=-1)
        length = int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))
        # Many new series must not hide the season from those that have repeated it.
        length = max(length, min(int(lengths.max()), 4 * pace.season))
        season, days = pace
        if season == 1 and not season_given:
            season = first_peak(autocorrelation(values, 1)[: min(length // 3, LONGEST_SEASON) + 2])
        if days is not None and round(season * days, 6) == 1:
            seasons = 7
        elif season > 1 and days is None:
            seasons = first_peak(autocorrelation(values, season)[: length // 3 : season][:16], True)
        else:
            seasons = 1
        long_season = season * seasons if seasons > 1 and length >= 3 * season * seasons else 0
        known = [season, season * seasons, *([365.25 / days] if days else [])]
        some = values[:: 1 + len(values) * length // SPECTRUM_VALUES, -length:]
        return cls(
            Pace(season, days),
            long_season,
            find_cycles(some, known),
            length,
            1 - np.count_nonzero(~np.isnan(values)) / lengths.sum(),
            float(np.nanmin(values)),
            float(np.nanmean(np.abs(values))),
            _root_bias(values, season * max(last_step // (2 * season), 1)),
            _root_bias(values, 1),
        )

    @property
    def season(self) -> int:
        """The season, once the data has repeated it; otherwise 1."""
        return self.pace.season if self.length >= 2 * self.pace.season else 1

    @property
    def yearly(self) -> bool:
        """Whether it repeats a year of steps that are too short for lags to cover one."""
        return repeats_year(self.pace, self.length)

    @property
    def skewed(self) -> bool:
        """Whether noise is so large beside the level that the median lies well below the mean."""
        return self.least >= 0 and self.root_bias > 0.03

    @property
    def lumpy(self) -> bool:
        """Whether noise is about as large as the level, as in rain and slow sales."""
        return self.least >= 0 and self.root_bias > 0.15 and self.step_bias > self.root_bias / 3

    @property
    def central(self) -> float:
        """The part of the shares to average. Lumpy forecasts would lose their mean if trimmed."""
        return 1.0 if self.lumpy else CENTRAL_SHARE


def _root_bias(values: np.ndarray, lag: int) -> float:
    """Squaring a forecast of the root loses the variance of its errors. Relate that to the mean."""
    values = np.maximum(values, 0)
    lag = lag if 2 * lag <= values.shape[-1] else 1
    late, early = values[:, lag:], values[:, :-lag]
    # Each pair is measured against its own size, so that no spike counts for more than 1.
    sizes = np.where(late + early > 0, late + early, np.nan)
    shares = series_mean((np.sqrt(late) - np.sqrt(early)) ** 2 / sizes)
    return float(np.nan_to_num(series_mean(shares.T)[0, 0]))

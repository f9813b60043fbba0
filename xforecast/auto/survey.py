"""What the candidates are chosen from: a response's length, sign and seasons."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xforecast.features.seasons import Pace
from xforecast.features.transforms import series_mean

LONGEST_SEASON = 400


class Survey(NamedTuple):
    """Measurements of the training response."""

    season: int
    long_season: int  # a multiple of the season, such as the week of hourly data; or 0
    yearly: bool  # whether it spans years of steps too short for lags to cover one
    length: int  # of the typical series, from its first value to the end of the data
    least: float
    typical: float  # the mean size of a value

    @classmethod
    def of(cls, values: np.ndarray, pace: Pace, season_given: bool) -> Survey:
        """Measure (series, time) values, each of which has data."""
        length = int(np.median(values.shape[-1] - np.isnan(values).argmin(axis=-1)))
        season, days = pace.season, pace.step_days
        if season == 1 and not season_given:
            season = _first_peak(
                _autocorrelation(values, 1)[: min(length // 3, LONGEST_SEASON) + 2]
            )
        if days is not None and round(season * days, 6) == 1:
            cycles = 7
        else:
            of_cycles = _autocorrelation(values, season)[: length // 3 : season][:16]
            cycles = _first_peak(of_cycles, standing_out=True) if season > 1 and days is None else 1
        long_season = season * cycles if cycles > 1 and length >= 3 * season * cycles else 0
        yearly = days is not None and days < 10 and length * days > 1.5 * 365
        size = float(np.nanmean(np.abs(values)))
        return cls(season, long_season, yearly, length, float(np.nanmin(values)), size)


def _autocorrelation(values: np.ndarray, lag: int) -> np.ndarray:
    """Average the series' autocorrelations of their changes over ``lag`` steps."""
    changes = values[:, lag:] - values[:, :-lag]
    if not changes.size:
        return np.zeros(1)
    changes = np.nan_to_num(changes - series_mean(changes))
    n_times = changes.shape[-1]
    products = np.fft.irfft(np.abs(np.fft.rfft(changes, 2 * n_times)) ** 2)[:, :n_times]
    varying = products[products[:, 0] > 0]
    return (varying / varying[:, :1]).sum(axis=0) / max(len(varying), 1)


def _first_peak(correlation: np.ndarray, standing_out: bool = False) -> int:
    """Return the shortest lag whose peak is nearly the highest, or 1 if none is clear."""
    middle = correlation[2:-1]
    rise = middle - np.maximum(correlation[1:-2], correlation[3:])
    height, clear = (
        (np.minimum(rise, middle), 0.05) if standing_out else (middle * (rise > 0), 0.25)
    )
    if height.max(initial=0) < clear:
        return 1
    return 2 + int(np.argmax(height >= 0.8 * height.max()))

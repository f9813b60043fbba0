"""Finding the cycles that series repeat, whatever their clock says."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xforecast.features.transforms import series_mean

LEAST_REPEATS = 3
LEAST_SHARE = 0.03  # of the variance, for a cycle to be worth a model's while
MOST_CYCLES = 3
FINENESS = 8  # how many frequencies are tried between two that the record can tell apart


def find_cycles(values: np.ndarray, known: Sequence[float]) -> tuple[float, ...]:
    """Return the periods of the sharp peaks in the series' mean spectrum, strongest first.

    Harmonics of a ``known`` period, or of a longer one that is found, are left out.
    """
    from scipy.ndimage import maximum_filter1d, median_filter

    n_times = values.shape[-1]
    if n_times < 24:
        return ()
    values = np.nan_to_num(values - series_mean(values))
    power = _spectrum(values)
    # Taking out each value's likeness to the last flattens the spectrum, so that peaks stand out.
    likeness = np.vecdot(values[:, 1:], values[:, :-1]) / (np.vecdot(values, values) + 1e-300)
    flat = _spectrum(values - likeness[:, None] * np.hstack([values[:, :1], values[:, :-1]]))
    usual = median_filter(flat[::FINENESS], 41, mode="mirror").repeat(FINENESS)[: len(flat)]
    # Noise exceeds k times its median once in 2**k, and there are half as many peaks as times.
    peaks = np.flatnonzero(
        (flat > (np.log2(n_times) + 12) * usual)
        & (flat == maximum_filter1d(flat, 3 * FINENESS))
        & (1.5 * FINENESS * power > LEAST_SHARE)
    )
    found: dict[float, float] = {}
    for peak in peaks[peaks >= LEAST_REPEATS * FINENESS]:
        repeats = peak / FINENESS
        if not any(_is_harmonic(repeats, n_times / period) for period in (*known, *found)):
            period = n_times / repeats
            whole = abs(n_times / round(period) - repeats) < 0.125
            found[round(period) if whole else round(period, 3)] = power[peak]
    return tuple(sorted(found, key=lambda period: -found[period])[:MOST_CYCLES])


def autocorrelation(values: np.ndarray, lag: int) -> np.ndarray:
    """Average the series' autocorrelations of their changes over ``lag`` steps."""
    changes = values[:, lag:] - values[:, :-lag]
    if not changes.size:
        return np.zeros(1)
    changes = np.nan_to_num(changes - series_mean(changes))
    n_times = changes.shape[-1]
    products = np.fft.irfft(np.abs(np.fft.rfft(changes, 2 * n_times)) ** 2)[:, :n_times]
    varying = products[products[:, 0] > 0]
    return (varying / varying[:, :1]).sum(axis=0) / max(len(varying), 1)


def first_peak(correlation: np.ndarray, standing_out: bool = False) -> int:
    """Return the shortest lag whose peak is nearly the highest, or 1 if none is clear."""
    middle = correlation[2:-1]
    rise = middle - np.maximum(correlation[1:-2], correlation[3:])
    height, clear = (
        (np.minimum(rise, middle), 0.05) if standing_out else (middle * (rise > 0), 0.25)
    )
    if height.max(initial=0) < clear:
        return 1
    return 2 + int(np.argmax(height >= 0.8 * height.max()))


def _spectrum(values: np.ndarray) -> np.ndarray:
    """Average, over series, the share of the variance at each frequency."""
    from scipy.signal import detrend

    n_times = values.shape[-1]
    power = np.abs(np.fft.rfft(detrend(values) * np.hanning(n_times), FINENESS * n_times)) ** 2
    total = power.sum(axis=-1, keepdims=True)
    # An exact line or constant leaves only rounding, which has no cycle.
    total[total <= 1e-18 * n_times * np.vecdot(values, values)[:, None]] = np.inf
    return (power / total).mean(axis=0)


def _is_harmonic(repeats: float, repeats_of_other: float) -> bool:
    multiple = round(repeats / repeats_of_other)
    # A period that has barely repeated has a harmonic near every frequency.
    distinct = repeats_of_other >= 2 * LEAST_REPEATS or multiple <= 4
    return distinct and multiple >= 1 and abs(repeats - multiple * repeats_of_other) < 0.75

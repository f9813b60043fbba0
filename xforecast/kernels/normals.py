"""What scores and baselines learn from each series' training values, given as (series, time)."""

from __future__ import annotations

import numpy as np

from xforecast.features.design import Design
from xforecast.features.panel import learn_transforms, undo_transforms
from xforecast.features.seasons import Timeline
from xforecast.features.transforms import series_mean
from xforecast.kernels.scoring import divided


def climatology(
    values: np.ndarray, design: Design, trained: Timeline, wanted: Timeline, places: np.ndarray
) -> np.ndarray:
    """Learn a design's transforms, and return no anomaly at these places among the wanted times."""
    no_anomaly = np.zeros((len(values), places.max() + 1))
    learnt = learn_transforms(design, values, trained)
    return undo_transforms(design, no_anomaly, learnt, wanted)[:, places]


def squared_change(values: np.ndarray) -> np.ndarray:
    """Return the mean squared change over one step, from the first value that is not 0."""
    started = np.logical_or.accumulate(abs(values) > 0, axis=-1)
    return series_mean(np.diff(np.where(started, values, np.nan)) ** 2)[:, 0]


def autocorrelations(anomalies: np.ndarray, lags: tuple[int, ...]) -> np.ndarray:
    """Correlate anomalies with those at each lag, about 0. A negative or unknown result is 0."""
    present, values = (~np.isnan(anomalies)).astype(float), np.nan_to_num(anomalies)
    squares, found = values**2, np.empty((len(values), len(lags)))

    def total(earlier: np.ndarray, later: np.ndarray, lag: int) -> np.ndarray:
        return np.einsum("st,st->s", earlier[:, :-lag], later[:, lag:])

    for number, lag in enumerate(lags):
        spread = np.sqrt(total(squares, present, lag) * total(present, squares, lag))
        found[:, number] = divided(total(values, values, lag), spread)
    return np.fmax(found, 0)


def quantiles(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the (series, level) quantiles of the values that are present."""
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True) - 1, 0)
    places, ordered = last * levels, np.sort(values)  # which puts NaN last
    low, high = (
        np.take_along_axis(ordered, f(places).astype(int), -1) for f in (np.floor, np.ceil)
    )
    return low + (high - low) * (places % 1)

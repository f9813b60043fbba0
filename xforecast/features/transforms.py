"""Transforms of the response's values: learnt per series in training, undone in every result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from xforecast.checks import whole_number
from xforecast.features.seasons import Pace, Timeline

ShiftAndScale = tuple[np.ndarray, np.ndarray | None]


class ValueTransform:
    """A pointwise transform: it may depend on a value's series and time, not on other values.

    Values are (series, time). ``learnt`` is (series, ``size``), the result of ``learn``.
    """

    @property
    def size(self) -> int:
        """How many parameters it learns for each series."""
        return 0

    @property
    def fields(self) -> tuple[str, ...]:
        """What it reads from the timeline."""
        return ()

    def on(self, pace: Pace) -> Self:
        """Fill in the defaults that depend on the clock."""
        return self

    def learn(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Estimate each series' parameters from training values."""
        return np.empty((len(values), 0))

    def shift_and_scale(self, learnt: np.ndarray, timeline: Timeline) -> ShiftAndScale:
        """Return what a linear transform subtracts and then divides by, if anything."""
        raise NotImplementedError

    def apply(self, values: np.ndarray, learnt: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Transform values."""
        shift, scale = self.shift_and_scale(learnt, timeline)
        return values - shift if scale is None else (values - shift) / scale

    def undo(self, values: np.ndarray, learnt: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Return transformed values to the response's units."""
        shift, scale = self.shift_and_scale(learnt, timeline)
        return (values if scale is None else values * scale) + shift


@dataclass(frozen=True)
class Standardize(ValueTransform):
    """Give each series mean 0 and deviation 1, so that large and small ones can share a learner.

    Parameters
    ----------
    lag : int, optional
        Divide by the mean absolute change over this many steps in place of the deviation. Series
        then count equally by how hard they are to forecast, whatever their trend.

    Examples
    --------
    >>> import xforecast as xf
    >>> prepared = xf.datasets.el_nino().direct.prepare("sst", transform=[xf.Standardize()])
    >>> prepared.table(1).sst_Step1.std().round(6).item()
    1.0
    """

    lag: int | None = None

    def __post_init__(self) -> None:
        if self.lag is not None:
            whole_number(self.lag, "Standardize's lag")

    @property
    def size(self) -> int:
        """A mean and a deviation."""
        return 2

    def learn(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Measure each series. A constant one keeps its scale."""
        mean = series_mean(values)
        deviation = np.sqrt(series_mean((values - mean) ** 2))
        if self.lag is not None:
            change = series_mean(np.abs(values[:, self.lag :] - values[:, : -self.lag]))
            deviation = np.where(change > 1e-9 * deviation, change, deviation)
        return np.hstack([mean, np.where(deviation > 1e-14 * np.abs(mean), deviation, 1.0)])

    def shift_and_scale(self, learnt: np.ndarray, timeline: Timeline) -> ShiftAndScale:
        """Return the mean and the deviation."""
        return learnt[:, :1], learnt[:, 1:]


def series_mean(values: np.ndarray) -> np.ndarray:
    """Average each series' present values into (series, 1); NaN if it has none."""
    if values.size and not np.isnan(total := values.sum(axis=-1, keepdims=True)).any():
        return total / values.shape[-1]
    present = ~np.isnan(values)
    count = np.count_nonzero(present, axis=-1, keepdims=True)
    total = np.where(present, values, 0.0).sum(axis=-1, keepdims=True)
    return total / np.where(count > 0, count, np.nan)

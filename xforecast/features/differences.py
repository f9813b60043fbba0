"""Transforms that look at a value's past: differences, window levels and filled gaps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xforecast.checks import whole_number

DRIFT = 1
MOST_DIFFERENCES = 4


@dataclass(frozen=True)
class Difference:
    """Model changes over ``lag`` steps in place of levels.

    Response lags read the differenced series. Step h predicts the change since the latest
    observed time that is a whole number of lags before its target, so sparse horizons work.

    Parameters
    ----------
    lag : int
        1 for a trend, the season's length for a season.

    Examples
    --------
    >>> import xarray as xr, xforecast as xf
    >>> ramp = xr.DataArray([2.0 * t for t in range(30)], coords={"time": range(30)})
    >>> model = ramp.direct.fit(horizon=[1, 10], response_lags=1, transform=[xf.Difference()])
    >>> model.forecast(ramp).values
    array([60., 78.])
    """

    lag: int = 1

    def __post_init__(self) -> None:
        whole_number(self.lag, "Difference's lag")

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Difference (series, time) values."""
        changes = np.full(values.shape, np.nan)
        changes[:, self.lag :] = values[:, self.lag :] - values[:, : -self.lag]
        return changes


@dataclass(frozen=True)
class WindowCenter:
    """Take each row's own recent level off its response lags and its target.

    The learner then sees shapes, not levels, and its forecasts follow a level shift at once.

    Parameters
    ----------
    window : int, optional
        The level is the mean of the values present in this many times, ending at the origin.
        Default: the longest response lag.

    Examples
    --------
    >>> import xarray as xr, xforecast as xf
    >>> ramp = xr.DataArray([0.0, 2, 4, 6], coords={"time": range(4)})
    >>> table = ramp.direct.prepare(response_lags=2, transform=[xf.WindowCenter()]).table(1)
    >>> table.isel(time=-1).to_dataarray().values
    array([ 1., -1.,  3.])
    """

    window: int | None = None

    def __post_init__(self) -> None:
        if self.window is not None:
            whole_number(self.window, "WindowCenter's window")


@dataclass(frozen=True)
class FillForward:
    """Fill gaps in what a learner reads with the last value before them. Targets stay missing.

    So does a leading predictor after the origin: an unknown plan is never guessed.

    Parameters
    ----------
    limit : int
        How many steps a value may be carried.

    Examples
    --------
    >>> import xarray as xr, xforecast as xf
    >>> gappy = xr.DataArray([1.0, 2, float("nan"), 4], coords={"time": range(4)})
    >>> table = gappy.direct.prepare(response_lags=1, transform=[xf.FillForward(1)]).table(1)
    >>> table.y_Lag1.values, table.y_Step1.values
    (array([nan,  1.,  2.,  2.]), array([ 1.,  2., nan,  4.]))
    """

    limit: int = 1

    def __post_init__(self) -> None:
        whole_number(self.limit, "FillForward's limit")

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Fill (series, time) values or labels."""
        times = np.arange(values.shape[-1])
        latest = np.maximum.accumulate(np.where(pd.isna(values), 0, times), axis=-1)
        return np.take_along_axis(values, np.where(times - latest > self.limit, times, latest), -1)


def undifference(lags: Sequence[int], last_step: int) -> list[Counter[int]]:
    """Express each step's value through the past, were every coming difference the same.

    Item h - 1 maps offsets from the origin (0 and below) to the factors of their values, and
    ``DRIFT`` to the factor of that constant difference.
    """
    polynomial = Counter({0: 1})
    for lag in lags:
        polynomial.subtract({back + lag: factor for back, factor in polynomial.items()})
    steps: list[Counter[int]] = []
    for step in range(1, last_step + 1):
        terms = Counter({DRIFT: 1})
        for back, factor in polynomial.items():
            if back:
                earlier = steps[step - back - 1] if back < step else {step - back: 1}
                terms.subtract({offset: factor * own for offset, own in earlier.items()})
        steps.append(Counter({offset: factor for offset, factor in terms.items() if factor}))
    return steps

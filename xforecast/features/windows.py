"""Features that summarise the past up to the origin."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from xforecast.checks import one_of, whole_number
from xforecast.features.differences import FillForward

STATISTICS = ("mean", "std", "min", "max", "sum")
#: How many values a window holds, then what its statistic needs to know of them.
State = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Rolling:
    """A statistic of the last ``window`` values, ending at the origin.

    Parameters
    ----------
    window : int
        How many times it covers.
    statistic : {"mean", "std", "min", "max", "sum"}
        ``"std"`` is the sample deviation, as in pandas.
    variable : str, optional
        The response (default) or any predictor that varies in time.
    min_periods : int, optional
        How many of the values must be present. Default: all of them.

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> nino.direct.fit("sst", response_lags=1, features=[xf.Rolling(12)]).prepared_predictor_names
    ('sst_Lag1', 'sst_RollingMean12')
    """

    window: int
    statistic: str = "mean"
    variable: str | None = None
    min_periods: int | None = None

    def __post_init__(self) -> None:
        one_of(self.statistic, "statistic", STATISTICS)
        whole_number(self.window, "Rolling's window", 2 if self.statistic == "std" else 1)
        if self.min_periods is not None:
            whole_number(self.min_periods, "min_periods")
            if self.min_periods > self.window:
                raise ValueError(f"min_periods cannot exceed the window of {self.window}.")

    @property
    def label(self) -> str:
        """The suffix of the column's name."""
        return f"Rolling{self.statistic.title()}{self.window}"

    @property
    def needs(self) -> int:
        """How many times make the first value."""
        return self.min_periods or self.window

    def scan(self, values: np.ndarray) -> State:
        """Return the state of the window that ends at each time of (series, time) values."""
        padded = np.full((len(values), self.window - 1 + values.shape[-1]), np.nan)
        padded[:, self.window - 1 :] = values
        state, combine = _single_values(padded, self.statistic, np.min_scalar_type(self.window))
        # Doubling takes log(window) passes and, unlike a running sum, lets no value
        # outside a window touch its result.
        total, covered, length = None, 0, 1
        while length <= self.window:
            if self.window & length:
                total = state if total is None else _join(total, state, covered, combine)
                covered += length
            if 2 * length <= self.window:
                state = _join(state, state, length, combine)
            length *= 2
        assert total is not None
        return total

    def finish(self, state: State) -> np.ndarray:
        """Turn a state into the feature."""
        return _statistic(state, self.statistic, self.needs)


@dataclass(frozen=True)
class Expanding:
    """A statistic of every value up to the origin, skipping missing ones.

    Every call needs the data from where training began, so pass ``history=`` to ``predict``.

    Parameters
    ----------
    statistic : {"mean", "std", "min", "max", "sum"}
    variable : str, optional
        The response (default) or any predictor that varies in time.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.Expanding("max").label
    'ExpandingMax'
    """

    statistic: str = "mean"
    variable: str | None = None
    window: ClassVar[None] = None

    def __post_init__(self) -> None:
        one_of(self.statistic, "statistic", STATISTICS)

    @property
    def label(self) -> str:
        """The suffix of the column's name."""
        return f"Expanding{self.statistic.title()}"

    @property
    def needs(self) -> int:
        """How many times make the first value."""
        return 2 if self.statistic == "std" else 1

    def scan(self, values: np.ndarray, before: State | None = None) -> State:
        """Return the running state at every time, continuing from ``before``."""
        (count, filled, *_), combine = _single_values(values, self.statistic)
        count = count.cumsum(axis=-1)
        state: State
        if self.statistic == "std":
            # Measuring from the first value keeps large offsets from cancelling.
            first = np.take_along_axis(filled, (count > 0).argmax(axis=-1)[:, None], axis=-1)
            moved = np.nan_to_num(values - first)
            total = moved.cumsum(axis=-1)
            mean = total / np.maximum(count, 1)
            state = count, (first + mean) * (count > 0), (moved**2).cumsum(axis=-1) - total * mean
        else:
            state = count, _REDUCERS[self.statistic].accumulate(filled, axis=-1)
        return state if before is None else combine(before, state)

    def finish(self, state: State) -> np.ndarray:
        """Turn a running state into the feature."""
        return _statistic(state, self.statistic, self.needs)


@dataclass(frozen=True)
class EWM:
    """The exponentially weighted mean up to the origin, as pandas' ``ewm(alpha).mean()``.

    A call needs the data from where training began, or about ``12 / alpha`` times, after which
    the start no longer matters. So pass ``history=`` to ``predict``.

    Parameters
    ----------
    alpha : float
        Above 0 and at most 1. Each older value counts ``1 - alpha`` times the next.
    variable : str, optional
        The response (default) or any predictor that varies in time.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.EWM(0.3).label
    'EWM0.3'
    """

    alpha: float
    variable: str | None = None
    window: ClassVar[None] = None
    statistic: ClassVar[str] = "mean"
    needs: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, Real) or not 0 < float(self.alpha) <= 1:
            raise ValueError(
                f"EWM's alpha must be above 0 and at most 1, not {self.alpha!r}. "
                "For a span of n times, use 2 / (n + 1)."
            )
        object.__setattr__(self, "alpha", float(self.alpha))

    @property
    def label(self) -> str:
        """The suffix of the column's name."""
        return f"EWM{self.alpha:g}"

    @property
    def warm_up(self) -> int:
        """After this many times, all earlier ones together would have had 0.001% of the weight."""
        return math.ceil(math.log(1e-5) / math.log1p(-self.alpha)) if self.alpha < 1 else 1

    def scan(self, values: np.ndarray, before: State | None = None) -> State:
        """Return the running weights and weighted sums, continuing from ``before``."""
        from scipy.signal import lfilter

        decay = 1 - self.alpha
        terms, _ = _single_values(values, "sum")
        starts = before or (np.zeros((len(values), 1)),) * 2
        return tuple(
            lfilter([1], [1, -decay], term, zi=decay * start)[0]
            for term, start in zip(terms, starts, strict=True)
        )

    def finish(self, state: State) -> np.ndarray:
        """Turn a running state into the feature."""
        weight, total = state
        faded = weight < 1e-290
        mean = total / np.where(faded, np.nan, weight)
        # A gap long enough for the weights to underflow leaves the mean where it was.
        in_gap = (faded[:, 1:] > faded[:, :-1]).any()
        return FillForward(mean.shape[-1]).apply(mean) if in_gap else mean


PastStatistic = Rolling | Expanding | EWM
_REDUCERS = {"mean": np.add, "sum": np.add, "min": np.fmin, "max": np.fmax}


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Average the values present in the window that ends at each time of (series, time) values."""
    rolling = Rolling(window, min_periods=1)
    return rolling.finish(rolling.scan(values))


def _single_values(
    values: np.ndarray, statistic: str, counted_as: DTypeLike = float
) -> tuple[State, Callable[..., State]]:
    """Return each value as a window of one, and the rule that joins two windows."""
    present = ~np.isnan(values)
    count = present.astype(counted_as)
    filled = values if statistic in ("min", "max") else np.where(present, values, 0.0)
    if statistic == "std":
        return (count, filled, np.zeros(values.shape)), _join_spreads
    reducer = _REDUCERS[statistic]
    return (count, filled), lambda a, b: (a[0] + b[0], reducer(a[1], b[1]))


def _join_spreads(a: State, b: State) -> State:
    count, gap = a[0] + b[0], b[1] - a[1]
    share = b[0] / np.maximum(count, 1)
    return count, a[1] + gap * share, a[2] + b[2] + gap**2 * a[0] * share


def _join(late: State, early: State, distance: int, combine: Callable[..., State]) -> State:
    """Extend the windows in ``late`` by those in ``early`` that end ``distance`` before.

    All states end at the last time, and begin with their first whole window.
    """
    size = early[0].shape[-1] - distance
    return combine([a[:, :size] for a in early], [a[:, a.shape[-1] - size :] for a in late])


def _statistic(state: State, statistic: str, needs: int) -> np.ndarray:
    count = np.where(state[0] >= max(needs, 2 if statistic == "std" else 1), state[0], np.nan)
    if statistic == "std":
        return np.sqrt(np.maximum(state[2], 0) / (count - 1))
    return state[1] / count if statistic == "mean" else state[1] + 0 * count

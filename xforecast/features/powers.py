"""Transforms that stabilise the variance of a response, where it grows with the level."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from xforecast.features.seasons import Timeline
from xforecast.features.transforms import ValueTransform, series_mean


@dataclass(frozen=True)
class Log(ValueTransform):
    """Model ``log(y + offset)``, for series whose swings grow with their level.

    Undoing it gives a forecast of the median, not the mean.

    Parameters
    ----------
    offset : float
        Use 1 for counts that can be zero.
    strict : bool, default True
        Whether a value that has no logarithm is an error. If not, it counts as missing.

    Examples
    --------
    >>> import xarray as xr, xforecast as xf
    >>> doubling = xr.DataArray([1.0, 2, 4, 8, 16, 32], coords={"time": range(6)})
    >>> model = doubling.direct.fit(response_lags=1, transform=[xf.Log()])
    >>> model.forecast(doubling).round(3).item()
    64.0
    """

    offset: float = 0.0
    strict: bool = True

    def __post_init__(self) -> None:
        _check_offset(self.offset)

    def apply(self, values: np.ndarray, learnt: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Take logarithms."""
        return _logarithm(values, self)

    def undo(self, values: np.ndarray, learnt: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Exponentiate."""
        return np.exp(values) - self.offset


@dataclass(frozen=True)
class BoxCox(ValueTransform):
    """Model a power of the response, between the logarithm and the square.

    Parameters
    ----------
    power : float, optional
        From 0 to 2. By default each series gets its maximum-likelihood power in that range,
        and is first divided by its geometric mean so that its units do not matter.
    offset : float
        Added first. Use 1 for counts that can be zero.
    strict : bool, default True
        As for `Log`.

    Examples
    --------
    >>> import xarray as xr, xforecast as xf
    >>> squares = xr.DataArray([1.0, 4, 9, 16, 25], coords={"time": range(5)})
    >>> model = squares.direct.fit(response_lags=1, transform=[xf.BoxCox(0.5)])
    >>> model.forecast(squares).round(3).item()
    36.0
    """

    power: float | None = None
    offset: float = 0.0
    strict: bool = True

    def __post_init__(self) -> None:
        if self.power is not None and not (isinstance(self.power, Real) and 0 <= self.power <= 2):
            raise ValueError(f"BoxCox's power must be from 0 to 2, or None, not {self.power!r}.")
        _check_offset(self.offset)

    @property
    def size(self) -> int:
        """A power and a mean logarithm, unless the power is given."""
        return 2 if self.power is None else 0

    def learn(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Find the maximum-likelihood power, by bisection on the derivative of the variance."""
        if self.power is not None:
            return super().learn(values, timeline)
        logs = _logarithm(values, self)
        centre = series_mean(logs)
        logs = logs - centre
        power, change = np.ones_like(centre), 0.5
        for _ in range(20):
            raised = np.expm1(power * logs) / power
            slope = (logs * (1 + power * raised) - raised) / power
            rising = series_mean((raised - series_mean(raised)) * slope)
            power, change = power - change * np.sign(rising), change / 2
        return np.hstack([power, centre])

    def apply(self, values: np.ndarray, learnt: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Raise to the power."""
        power, centre = self._power_and_centre(learnt)
        logs = _logarithm(values, self) - centre
        return np.expm1(power * logs) / power

    def undo(self, values: np.ndarray, learnt: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Take the root. A forecast below the transform's range is raised to its lower limit."""
        power, centre = self._power_and_centre(learnt)
        with np.errstate(divide="ignore"):
            return np.exp(np.log1p(np.maximum(power * values, -1)) / power + centre) - self.offset

    def _power_and_centre(
        self, learnt: np.ndarray
    ) -> tuple[np.ndarray | float, np.ndarray | float]:
        # A power of 1e-100 gives the logarithm to machine precision, and avoids dividing by 0.
        if self.power is not None:
            return max(self.power, 1e-100), 0.0
        return learnt[:, :1], learnt[:, 1:]


def _check_offset(offset: object) -> None:
    if not isinstance(offset, Real) or not np.isfinite(float(offset)):
        raise ValueError(f"offset must be a finite number, such as 1 for counts, not {offset!r}.")


def _logarithm(values: np.ndarray, settings: Log | BoxCox) -> np.ndarray:
    offset, transform = settings.offset, type(settings).__name__
    moved = values + offset
    if not settings.strict:
        moved[moved <= 0] = np.nan
    elif (moved <= 0).any():
        raise ValueError(
            f"{transform} needs values above {0 - offset:g}, but meets {np.nanmin(values):g}. "
            f"For counts with zeros use {transform}(offset=1), and put {transform} before "
            "transforms that centre the response."
        )
    return np.log(moved)

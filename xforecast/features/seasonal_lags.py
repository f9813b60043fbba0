"""Lags of the response whose effect changes through a cycle."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from xforecast.checks import lags_in, whole_number
from xforecast.features.seasons import Fourier, Pace, check_period
from xforecast.features.trends import default_cycle


@dataclass(frozen=True, init=False)
class Seasonal:
    """Let the coefficients of the response's lags vary smoothly through a cycle.

    An El Niño in June lasts, and one in February fades. Each column is a lag times a sine or
    cosine of the origin's place in the cycle. Use it on values around zero, as `Anomaly` gives.

    Parameters
    ----------
    period : float or {"day", "week", "year"}, optional
        Default: as for `Anomaly`.
    harmonics : int, default 1
        More let the coefficients change faster.
    lags : int or list of int, default 1
        As for ``response_lags``.

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> nino.direct.fit("sst", response_lags=1, features=[xf.Seasonal()]).prepared_predictor_names
    ('sst_Lag1', 'sst_year_Sin1_Lag1', 'sst_year_Cos1_Lag1')
    """

    period: float | str | None
    harmonics: int
    lags: tuple[int, ...]

    def __init__(
        self, period: float | str | None = None, harmonics: int = 1, lags: int | Iterable[int] = 1
    ) -> None:
        if period is not None:
            check_period(period)
        self.__dict__.update(
            period=period,
            harmonics=whole_number(harmonics, "harmonics"),
            lags=lags_in(lags, "Seasonal's lags"),
        )

    def on(self, pace: Pace) -> Seasonal:
        """Fill in the period, and check it against a clock."""
        period = default_cycle(self.period, pace, "Seasonal")
        Fourier(period, self.harmonics).on(pace)
        return Seasonal(period, self.harmonics, self.lags)

    @property
    def waves(self) -> Fourier:
        """What the lags are multiplied by."""
        assert self.period is not None
        return Fourier(self.period, self.harmonics)

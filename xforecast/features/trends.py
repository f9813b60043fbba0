"""Transforms that remove a curve in time: a trend or a climatology."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xforecast.checks import whole_number
from xforecast.features.seasons import Fourier, Pace, Timeline, check_period, phase, phase_field
from xforecast.features.transforms import ShiftAndScale, ValueTransform, series_mean

MOST_PLACES = 100_000


@dataclass(frozen=True)
class Detrend(ValueTransform):
    """Remove each series' least-squares line, and continue it in forecasts.

    Examples
    --------
    >>> import xarray as xr, xforecast as xf
    >>> ramp = xr.DataArray([0.0, 2, 4, 6, 8], coords={"time": range(5)})
    >>> model = ramp.direct.fit(horizon=2, response_lags=1, transform=[xf.Detrend()])
    >>> model.forecast(ramp).round(6).values
    array([10., 12.])
    """

    @property
    def size(self) -> int:
        """An intercept and a slope."""
        return 2

    @property
    def fields(self) -> tuple[str, ...]:
        """The step count."""
        return ("elapsed",)

    def learn(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Fit the lines."""
        return _regress(values, timeline["elapsed"][None])

    def shift_and_scale(self, learnt: np.ndarray, timeline: Timeline) -> ShiftAndScale:
        """Return the lines."""
        return learnt[:, :1] + learnt[:, 1:] * timeline["elapsed"], None


@dataclass(frozen=True)
class Anomaly(ValueTransform):
    """Remove each series' climatology: its mean at each place in a cycle.

    A place that training never saw gets the series' overall mean.

    Parameters
    ----------
    period : int or {"day", "week", "year"}, optional
        Default: the year on daily and slower clocks, the day on faster ones, and ``season=``
        on integer time.
    harmonics : int, optional
        Fit a smooth curve of this many harmonics in place of one mean for each step of the
        cycle. Default: 4 for a year of steps under a month, whose plain means are noisy.

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> anomalies = nino.direct.prepare("sst", transform=[xf.Anomaly()]).table(1).sst_Step1
    >>> bool(abs(anomalies.groupby("time.month").mean()).max() < 1e-9)
    True
    """

    period: float | str | None = None
    harmonics: int | None = None
    places: int = 0

    def __post_init__(self) -> None:
        if self.period is not None:
            check_period(self.period)
        if self.harmonics is not None:
            whole_number(self.harmonics, "harmonics")

    def __repr__(self) -> str:
        smooth = f", harmonics={self.harmonics}" if self.harmonics else ""
        return f"Anomaly({self.period!r}{smooth})"

    def on(self, pace: Pace) -> Self:
        """Fill in the period, and choose between harmonics and one mean for each step of it."""
        period = default_cycle(self.period, pace, "Anomaly")
        places = round(pace.steps_in(period))
        harmonics = self.harmonics or (4 if period == "year" and places > 12 else None)
        if harmonics:
            Fourier(period, harmonics).on(pace)
        elif places > MOST_PLACES:
            raise ValueError(
                f"Anomaly cannot keep a mean for each of {places:,} steps. Use a shorter period, "
                "or a smooth curve with harmonics=."
            )
        return replace(self, period=period, harmonics=harmonics, places=places)

    @property
    def size(self) -> int:
        """The curve's coefficients, or a mean for each place."""
        return 1 + 2 * self.harmonics if self.harmonics else self.places

    @property
    def fields(self) -> tuple[str, ...]:
        """The place in the cycle."""
        return ("month",) if self._by_month else (phase_field(self._cycle),)

    def learn(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Estimate the climatology."""
        if self.harmonics:
            # Over whole cycles, the harmonics' covariance has eigenvalues of 0.5. Over part of a
            # cycle some are near 0, and without a floor the fit would diverge in the other part.
            return _regress(values, self._waves(timeline), least_variance=0.2)
        mean, place = series_mean(values), self._place(timeline)
        order = np.argsort(place, kind="stable")
        seen, starts = np.unique(place[order], return_index=True)
        departures, present, pattern = _departures(values.take(order, axis=-1), mean)
        counts = np.add.reduceat(present, starts, axis=-1)[pattern]
        climatology = mean.repeat(self.places, axis=-1)
        climatology[:, seen] += np.add.reduceat(departures, starts, axis=-1) / np.maximum(counts, 1)
        return climatology

    def shift_and_scale(self, learnt: np.ndarray, timeline: Timeline) -> ShiftAndScale:
        """Return the climatology."""
        if self.harmonics:
            return learnt[:, :1] + _matmul_by_row(learnt[:, 1:], self._waves(timeline)), None
        return learnt.take(self._place(timeline), axis=-1), None

    @property
    def _cycle(self) -> float | str:
        assert self.period is not None
        return self.period

    @property
    def _by_month(self) -> bool:
        # Months differ in length, so equal parts of a year would put some in the same place.
        return self.period == "year" and not self.harmonics

    def _waves(self, timeline: Timeline) -> np.ndarray:
        return np.stack(Fourier(self._cycle, self.harmonics or 1).compute(timeline))

    def _place(self, timeline: Timeline) -> np.ndarray:
        passed = (timeline["month"] - 1) / 12 if self._by_month else phase(timeline, self._cycle)
        return (passed * self.places + 1e-6).astype(int) % self.places


def anomaly_of(period: float | str, most_places: int = MOST_PLACES) -> Anomaly:
    """Describe a cycle by its means, or by a curve if its places are many or never come round."""
    if isinstance(period, str) or period == round(period) <= most_places:
        return Anomaly(period)
    return Anomaly(period, min(int(period // 4), 6) or 1)


def default_cycle(period: float | str | None, pace: Pace, needed_by: str) -> float | str:
    """Return the period if it is given, or else the main cycle of the clock."""
    if period is None and pace.step_days is not None:
        period = "day" if pace.step_days < 1 else "year"
    elif period is None and pace.season > 1:
        period = pace.season
    if period is None or pace.steps_in(period) < 1.5:
        raise ValueError(
            f"{needed_by} finds no cycle on this clock. Give one: {needed_by}(period=12)."
        )
    return period


def _regress(values: np.ndarray, basis: np.ndarray, least_variance: float = 1e-9) -> np.ndarray:
    """Regress each series on a (term, time) basis; return its intercept, then its slopes.

    Eigenvalues of the basis' covariance are raised to at least ``least_variance``.
    """
    mean = series_mean(values)
    departures, present, pattern = _departures(values, mean)
    count = np.maximum(present.sum(axis=-1), 1)[:, None]
    middle = basis.mean(axis=-1)
    basis = basis - middle[:, None]
    centre = _matmul_by_row(present, basis.T) / count
    pairs = (basis[:, None] * basis).reshape(len(basis) ** 2, -1)
    squares = (_matmul_by_row(present, pairs.T) / count).reshape(-1, len(basis), len(basis))
    scatter = squares - centre[:, None] * centre[..., None]
    products = _matmul_by_row(departures, basis.T) / count[pattern]
    eigenvalues, eigenvectors = (part[pattern] for part in np.linalg.eigh(scatter))
    eigenvalues = np.maximum(eigenvalues, least_variance)
    loadings = np.einsum("stm,st->sm", eigenvectors, products) / eigenvalues
    slopes = np.einsum("stm,sm->st", eigenvectors, loadings)
    return np.hstack(
        [mean - ((centre[pattern] + middle) * slopes).sum(axis=-1, keepdims=True), slopes]
    )


def _departures(values: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return values less their mean, with 0 for a gap; rows that mark the present; and each one's.

    Series with no gap share one of those rows, and so do those with no data, so that work on the
    rows is done once for all of them.
    """
    departures, empty = values - mean, np.isnan(mean[:, 0])
    departures[empty] = 0
    gappy = np.flatnonzero(np.isnan(departures.sum(axis=-1)))
    present = np.vstack([np.ones(values.shape[-1]), ~np.isnan(values[gappy])])
    departures[gappy] = np.where(present[1:], departures[gappy], 0)
    pattern = np.zeros(len(values), int)
    pattern[gappy] = np.arange(1, len(present))
    return departures, present, pattern


def _matmul_by_row(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    # The rounding of a single matrix product depends on its number of rows, and so on the
    # chunks. Even that small a difference can change a tree's splits.
    return (rows[:, None] @ matrix)[:, 0]

"""The result of a backtest or a cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.evaluation.folds import Fold
from xforecast.evaluation.metrics import QUANTILE_METRICS, count_name, score
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.scoring import Metric, divided
from xforecast.labels.results import origin_coords, time_coord
from xforecast.plot.scores import error_by_step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Model = TypeVar("Model")
_ERRORS = ("mse", "rmse", "mae", "mape", "smape", "mase")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Generic[Model]):
    """Out-of-sample forecasts from many origins, from ``backtest`` or ``crossval``.

    A backtest has one window. On dask data everything here is lazy.

    Examples
    --------
    >>> import xforecast as xf
    >>> scores = xf.datasets.el_nino().direct.fit("sst", horizon=2).crossval(xf.Holdout(0.2))
    >>> scores.skill("seasonal_naive").round(1).values
    array([0.9, 0.6])
    """

    _folds: tuple[Fold, ...]
    _as_model: Callable[[Fitted], Model]

    def __repr__(self) -> str:
        return f"<xforecast.Evaluation>\n{self.windows.to_string(max_rows=20)}"

    def _repr_html_(self) -> str:
        return f"<p><b>xforecast.Evaluation</b></p>{self.windows.to_html()}"

    @property
    def models(self) -> tuple[Model, ...]:
        """Each window's model."""
        return tuple(self._as_model(window.fitted) for window in self._folds)

    @property
    def windows(self) -> pd.DataFrame:
        """When each window trained and was tested, and from how many origins."""
        rows = []
        for window in self._folds:
            ends = [*window.fitted.training.span, *_scored_ticks(window)[[0, -1]]]
            rows.append((*window.inputs.clock.stamps(ends), len(window.origins)))
        columns = ["train_start", "train_end", "test_start", "test_end", "origins"]
        return pd.DataFrame(rows, columns=columns).rename_axis("window")

    @property
    def forecasts(self) -> xr.DataArray:
        """Every forecast, as ``(origin, horizon, *series)``, with its target time and its window.

        It has a ``quantile`` or ``sample`` dimension if that was asked for. A cross-validation
        forecast whose target is outside its test window is NaN. Overlapping windows repeat origins.
        """
        return self._joined([_asked_for(window) for window in self._folds])

    @property
    def observed(self) -> xr.DataArray:
        """What happened, laid out as `forecasts` is, and as totals if those are."""
        return self._joined([window.observed for window in self._folds])

    def predict(self) -> xr.DataArray:
        """Return the forecasts by target time, as ``predict`` does, averaging any overlap."""
        source, clock = self._folds[0].inputs.source, self._folds[0].inputs.clock
        ticks = np.unique(np.concatenate([_scored_ticks(window) for window in self._folds]))
        made = origin_coords(source, clock, ticks, self._folds[0].steps)
        steps = []
        for number in range(len(self._folds[0].steps)):
            parts = []
            for window in self._folds:
                step = _asked_for(window).isel(horizon=number).drop_vars([source.dim, *made])
                parts.append(
                    step.assign_coords(origin=window.targets[number]).reindex(origin=ticks)
                )
            steps.append(_average(parts))
        stamped = xr.concat(steps, "horizon").transpose(*_asked_for(self._folds[0]).dims)
        time = time_coord(source, clock, ticks, source.dim)
        return stamped.rename(origin=source.dim).assign_coords({source.dim: time, **made})

    def loss(
        self, metric: Metric = "mse", *, per_window: bool = False, baseline: str | None = None
    ) -> xr.DataArray:
        """Score the forecasts for each step and series.

        Parameters
        ----------
        metric : str or callable, default "mse"
            As for a model's ``loss``.
        per_window : bool, default False
            Keep a ``window`` dimension in place of averaging over it. Either way, the coordinate
            ``n`` counts the values behind each score.
        baseline : {"naive", "seasonal_naive"}, optional
            Score that forecast instead, on the rows that the model forecast.
        """
        if baseline is not None and metric in QUANTILE_METRICS:
            raise ValueError(f"A baseline has no quantiles for {metric!r} to score. Use 'mae'.")
        losses = []
        for window in self._folds:
            point, spread = window.point, window.for_metric(metric).spread
            if baseline is not None:
                point, spread = window.baseline(baseline).where(point.variable.notnull()), None
            losses.append(_score(metric, window, point, spread))
        return _combined(losses, per_window)

    def skill(
        self, baseline: str = "seasonal_naive", metric: Metric = "mse", *, per_window: bool = False
    ) -> xr.DataArray:
        """Return ``1 - loss / the baseline's loss`` on the rows that both forecast.

        Parameters
        ----------
        baseline : {"seasonal_naive", "naive"}
        metric : str or callable, default "mse"
            An error for which 0 is perfect.
        per_window : bool, default False
            Keep a ``window`` dimension in place of averaging the losses over it.

        Returns
        -------
        DataArray
            1 is perfect, 0 is no better than the baseline, and below 0 is worse.
        """
        if not callable(metric) and str(metric).lower() not in _ERRORS:
            raise ValueError(f"Skill needs an error for which 0 is perfect: {', '.join(_ERRORS)}.")
        pairs = [(window, window.point, window.baseline(baseline)) for window in self._folds]
        losses = [_score(metric, w, a.where(b.variable.notnull())) for w, a, b in pairs]
        ours = _combined(losses, per_window)
        theirs = self.loss(metric, per_window=per_window, baseline=baseline)
        skill = ours.copy(data=1 - divided(ours.data, theirs.data))
        against = baseline.replace("_", " ")
        skill.attrs = {
            "long_name": f"{ours.attrs['metric']} skill against {against}",
            "metric": "skill",
        }
        return skill

    def plot(self, metric: Metric = "rmse", *, ax: Axes | None = None) -> Axes:
        """Draw the error by step, averaged over series, beside the naive forecasts'."""
        losses = {"model": self.loss(metric)}
        seasonal = self._folds[0].fitted.needs.pace.season > 1
        baselines = ["naive", "seasonal_naive"] if seasonal else ["naive"]
        for name in () if metric in QUANTILE_METRICS else baselines:
            losses[name.replace("_", " ")] = self.loss(metric, baseline=name)
        return error_by_step(losses, ax=ax)

    def _joined(self, arrays: Sequence[xr.DataArray]) -> xr.DataArray:
        numbers = np.repeat(np.arange(len(arrays)), [a.sizes["origin"] for a in arrays])
        joined = arrays[0] if len(arrays) == 1 else _concat(arrays, "origin")
        return joined.assign_coords(window=("origin", numbers))


def _asked_for(window: Fold) -> xr.DataArray:
    return window.point if window.spread is None else window.spread


def _scored_ticks(window: Fold) -> np.ndarray:
    ticks = (
        np.intersect1d(window.targets, window.inputs.ticks)
        if window.scored is None
        else window.scored
    )
    return np.asarray(ticks)


def _score(
    metric: Metric, window: Fold, point: xr.DataArray, spread: xr.DataArray | None = None
) -> xr.DataArray:
    naive_error = window.fitted.naive_error(window.inputs.source)
    return score(metric, window.observed, point, "origin", naive_error, spread)


def _concat(arrays: Sequence[xr.DataArray], dim: str) -> xr.DataArray:
    return xr.concat(arrays, dim, coords="minimal", compat="override", join="override")


def _combined(losses: Sequence[xr.DataArray], per_window: bool) -> xr.DataArray:
    """Stack or average the windows' losses, with the counts of their values."""
    name = count_name(losses[0])
    counts = xr.Variable.concat([loss[name].variable for loss in losses], "window")
    if not per_window:
        return _average(losses).assign_coords({name: counts.sum("window", keep_attrs=True)})
    return _concat(losses, "window").assign_coords({"window": range(len(losses)), name: counts})


def _average(arrays: Sequence[xr.DataArray]) -> xr.DataArray:
    if len(arrays) == 1:
        return arrays[0]
    stacked = _concat(arrays, "window").variable
    mean = divided(stacked.sum("window").data, stacked.count("window").data)
    return arrays[0].copy(data=mean.astype(stacked.dtype))

"""The forecasts that a model is compared with, on the rows of one of its windows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np
import xarray as xr

from xforecast.checks import listing
from xforecast.evaluation.folds import AXES, Fold
from xforecast.evaluation.matching import matched
from xforecast.evaluation.metrics import QUANTILE_METRICS, request_for
from xforecast.evaluation.retraining import fit_window
from xforecast.evaluation.views import View
from xforecast.features.columns import later_by
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels import normals
from xforecast.kernels.forecasting import SPREAD, VALUES
from xforecast.kernels.requests import Request
from xforecast.kernels.scoring import Metric
from xforecast.kernels.tiles import Arrays
from xforecast.labels.inputs import Inputs
from xforecast.plot.arrays import SPREAD_DIMS

NAIVE, LEARNT = ("naive", "seasonal_naive"), ("climatology", "damped_persistence")
#: Point forecasts, and any quantiles or samples.
Forecasts = tuple[xr.DataArray, xr.DataArray | None]


@runtime_checkable
class FittedModel(Protocol):
    """A model, full or compact."""

    @property
    def _fitted(self) -> Fitted: ...

    def _kept_inputs(self) -> Inputs | None: ...


def reference(
    baseline: str | FittedModel | xr.DataArray, view: View, metric: Metric
) -> tuple[View, Forecasts]:
    """Return the view to compare a baseline with, and what the metric reads of its forecasts."""
    if isinstance(baseline, FittedModel):
        request = request_for(metric, view.fold.request)
        if metric not in QUANTILE_METRICS:
            request = replace(request, quantiles=None, samples=0)
        other = _other_model(baseline, view.fold, request)
        view, point = view.against(other.point)
        return view, (point, view.spread_of(other))
    if isinstance(baseline, xr.DataArray):
        return _given(baseline, view, metric)
    if baseline == "climatology":
        view, point = view.against(view.whole.climatology)
        spread = _climatological_quantiles(view, metric) if metric in QUANTILE_METRICS else None
        return view, (point, spread)
    if metric in QUANTILE_METRICS:
        raise _no_quantiles(metric)
    view, point = _naive(baseline, view) if baseline in NAIVE else _damped_persistence(view)
    return view, (point, None)


def _naive(name: str, view: View) -> tuple[View, xr.DataArray]:
    """Forecast the origin's value, or the latest one at the target's place in the season."""
    fold, needs = view.fold, view.fold.fitted.needs
    period = 1 if name == "naive" else needs.pace.season
    values = fold.response_at(tuple(-(-h % period) for h in fold.steps), needs.training_weights)
    return view.against(fold.laid_out(fold.totalled(values)))


def _damped_persistence(view: View) -> tuple[View, xr.DataArray]:
    """Add to the climatology the origin's anomaly, times the autocorrelation at each step."""
    fold, training, steps = view.fold, view.training, view.fold.steps
    latest = fold.response_at((0,) * len(steps), fold.fitted.needs.training_weights)
    anomaly = latest - training.climatology(xr.Variable(AXES[1], np.array(fold.origins)))
    correlate = partial(normals.autocorrelations, lags=steps)
    damping = training.learn(correlate, view.of(training.anomalies), {"horizon": len(steps)})
    view, undamped = view.against(fold.laid_out(anomaly))
    kept = undamped.variable * fold.totalled(damping).astype(latest.dtype)
    return view, view.point.copy(data=(view.climatology.variable + kept).data)


def _climatological_quantiles(view: View, metric: Metric) -> xr.DataArray | None:
    """Add to the climatology the quantiles of the training anomalies, of all seasons together."""
    training = view.training
    if view.fold.request.cumulative:
        raise ValueError("Climatology has no quantiles of totals. Compare with a calibrated model.")
    if (levels := _levels(view, metric)) is None:
        return None
    function, new = partial(normals.quantiles, levels=levels), {"quantile": len(levels)}
    spread = training.learn(function, view.of(training.anomalies), new, view.point.dtype)
    return xr.DataArray(view.climatology.variable + spread, {"quantile": levels})


def _given(array: xr.DataArray, view: View, metric: Metric) -> tuple[View, Forecasts]:
    """Read another's point forecasts, quantiles or samples."""
    if "horizon" in array.coords and "horizon" not in array.dims:  # each value has its own step
        steps = array["horizon"].variable
        every = xr.DataArray(np.unique(steps), dims="horizon", attrs=steps.attrs)
        array = array.drop_vars("horizon").where(every == steps).assign_coords(horizon=every)
    if "sample" in array.dims and metric not in QUANTILE_METRICS:
        array = array.mean("sample")
    if metric not in QUANTILE_METRICS and "quantile" not in array.dims:
        view, point = _on_rows(array, view)
        return view, (point, None)
    dim = "sample" if metric == "crps" and "sample" in array.dims else "quantile"
    if dim == "quantile":
        if view.fold.request.cumulative and "horizon" not in array.dims:
            raise ValueError("Quantiles do not add up. Give those of totals, with a 'horizon'.")
        array = _at_levels(array, metric, _levels(view, metric))
    view, spread = _on_rows(array, view)
    return view, (spread.mean(dim, skipna=False), spread)  # the mean only marks the rows it has


def _at_levels(array: xr.DataArray, metric: Metric, levels: np.ndarray | None) -> xr.DataArray:
    if metric not in QUANTILE_METRICS:
        raise ValueError("This metric scores point forecasts. Select the baseline's median.")
    if "quantile" not in array.indexes:
        raise _no_quantiles(metric)
    if levels is None:  # the model has none either, which scoring reports
        return array
    places = abs(np.subtract.outer(levels, array["quantile"].values)).argmin(axis=1)
    if not np.allclose(array["quantile"][places], levels):
        raise ValueError(
            f"{metric!r} needs the baseline's quantiles at {listing(levels)}. Give it those"
            + (", or a 'sample' dimension." if metric == "crps" else ".")
        )
    return array.isel(quantile=places).assign_coords(quantile=levels)


def _on_rows(array: xr.DataArray, view: View) -> tuple[View, xr.DataArray]:
    """Lay forecasts out as the view's. Those of series that it combines are combined too."""
    start, series = view, set(array.dims) & set(view.whole.series_dims)
    while start.before is not None and series - {*start.series_dims, *start.point.coords}:
        start = start.before
    values = matched(array, start, "baseline", are_forecasts=True).astype(view.point.dtype)
    values = values.set_dims({**start.point.sizes, **values.sizes})
    if "horizon" not in array.dims:
        values = view.fold.totalled(values)
    spread = {dim: array[dim].variable for dim in array.dims if dim in SPREAD_DIMS}
    return view.against(xr.DataArray(values, start.point.coords).assign_coords(spread), start)


def _levels(view: View, metric: Metric) -> np.ndarray | None:
    return request_for(metric, replace(view.fold.request, samples=0)).quantiles


def _no_quantiles(metric: Metric) -> ValueError:
    return ValueError(
        f"This baseline has no quantiles for {metric!r} to score. Use 'mae', or compare with "
        "'climatology' or a calibrated model."
    )


def _other_model(model: FittedModel, fold: Fold, request: Request) -> Fold:
    """Forecast the same rows with another model, fitted again if this window's was."""
    models, kept, ours = model._fitted.answering(), model._kept_inputs(), fold.inputs
    if (fitted := models.get(ours.source.response)) is None:
        raise ValueError(
            f"The baseline forecasts {listing(list(models))}, not {ours.source.response!r}. "
            "Pass a model of the same variable, or its forecasts as a DataArray."
        )
    data = ours.source.data
    # A cross-validation holds only the variables that its own model reads.
    if fold.scored is not None and kept is not None:
        lacking = (fitted.variables - set(data.variables)) & set(kept.source.data)
        data = data.merge(kept.source.data[sorted(lacking)], join="left", compat="override")
    inputs = fitted.read(data, ours.history)
    shift = inputs.first - ours.first  # each model counts ticks from its own start
    if (inputs.ticks != ours.ticks + shift).any():
        raise ValueError(
            f"The baseline's clock ticks {inputs.clock}, not {ours.clock}. Fit both with one freq=."
        )
    if fold.scored is not None:
        first, last = fold.fitted.training.span
        window = inputs.between(range(first + shift, last + shift + 1))
        fitted = fit_window(fitted, window)
    elif fitted.training.span[1] > fold.origins[0] + shift:
        raise ValueError(
            f"The baseline was trained up to {inputs.clock.stamp(fitted.training.span[1])}, after "
            f"the origin {ours.clock.stamp(fold.origins[0])}, so its scores would flatter it. Fit "
            "it on earlier data, or start the backtest later."
        )
    steps = _steps_covering(request, fitted.needs.horizon)
    scored = None if fold.scored is None else later_by(fold.scored, shift)
    other = Fold.run(
        fitted, inputs, later_by(fold.origins, shift), replace(request, steps=steps), scored
    )
    wanted = (*(slice(None) for _ in ours.source.shape), np.searchsorted(steps, request.steps))
    made: Arrays = {key: other.made[key][wanted] for key in (VALUES, SPREAD) if key in other.made}
    return replace(fold, request=request, made=made)


def _steps_covering(request: Request, horizon: tuple[int, ...]) -> tuple[int, ...]:
    """Choose the steps to ask of a model. Past its horizon, its forecasts are fed back."""
    if len(horizon) == horizon[-1]:
        return tuple(range(1, request.steps[-1] + 1))
    if request.cumulative or not set(request.steps) <= set(horizon):
        raise ValueError(
            f"The baseline forecasts the steps {listing(horizon)}, but this needs "
            f"{listing(request.steps)}. Fit it with horizon={request.steps[-1]}."
        )
    return horizon

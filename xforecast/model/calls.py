"""The four calls on a model: which origins each runs from, and how its result is labelled."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real

import numpy as np
import xarray as xr

from xforecast.checks import as_tuple, flag, listing, whole_number
from xforecast.evaluation.folds import Fold
from xforecast.evaluation.metrics import score
from xforecast.evaluation.origins import backtest_origins
from xforecast.forecasters.fitted import Fitted, label_forecasts
from xforecast.kernels.forecasting import MOST_STEPS, SPREAD, VALUES, Request
from xforecast.kernels.scoring import Metric
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import forecast_coords, prediction_coords

Quantiles = float | Iterable[float] | None


def read_request(
    fitted: Fitted, steps: int | None, quantiles: Quantiles = None, cumulative: bool = False
) -> Request:
    """Check the options that the calls share."""
    made = horizon = fitted.needs.horizon
    if steps is not None:
        if whole_number(steps, "steps") > MOST_STEPS:
            raise ValueError(f"steps can be at most {MOST_STEPS:,}, not {steps:,}.")
        made = tuple(range(1, steps + 1))
    if (flag(cumulative, "cumulative") or steps is not None) and len(horizon) != horizon[-1]:
        raise ValueError(
            f"{'cumulative=True' if steps is None else 'steps='} needs every step from 1 on, but "
            f"the horizon has gaps: {listing(horizon)}. Fit with horizon={horizon[-1]}."
        )
    return Request(made, cumulative, None if quantiles is None else _levels(quantiles))


def forecast(fitted: Fitted, inputs: Inputs, request: Request) -> xr.DataArray:
    """Forecast from the last time."""
    _require_times(inputs, fitted.needs.max_lag, "forecast", "Pass more of the past.")
    source, origin = inputs.source, inputs.last
    made = fitted.run(inputs, range(origin, origin + 1), request, has_future=True)
    only_origin = (slice(None),) * (len(source.shape) + 1) + (0,)
    made = {key: made[key][only_origin] for key in (VALUES, SPREAD) if key in made}
    coords = forecast_coords(source, inputs.clock, origin, request.steps)
    point, spread = label_forecasts(source, made, request, (source.dim,), coords)
    return point if spread is None else spread


def predict(
    fitted: Fitted, inputs: Inputs, request: Request
) -> tuple[xr.DataArray, xr.DataArray | None]:
    """Return the point forecasts of the data's own times, and the quantiles if any."""
    source, steps = inputs.source, request.steps
    needed = fitted.needs.max_lag + steps[-1]
    _require_times(inputs, needed, "predict", "Pass earlier data as history=.")
    order = np.argsort(inputs.ticks)
    targets = inputs.ticks[order]
    origins = range(targets[0] - steps[-1], inputs.last - steps[0] + 1)
    made = fitted.run(inputs, origins, request, targets)
    coords = prediction_coords(source, inputs.clock, order, steps)
    return label_forecasts(source, made, request, ("horizon", source.dim), coords)


def loss(fitted: Fitted, inputs: Inputs, request: Request, metric: Metric) -> xr.DataArray:
    """Score the predictions of the data's own times."""
    source, observed = inputs.source, inputs.source.variable
    point, spread = predict(fitted, inputs, request)
    if not (np.diff(inputs.ticks) > 0).all():
        observed = observed.isel({source.dim: np.argsort(inputs.ticks)})
    naive_error = fitted.naive_error(source)
    return score(metric, xr.DataArray(observed), point, source.dim, naive_error, spread)


def backtest(fitted: Fitted, inputs: Inputs, request: Request, start: object, stride: int) -> Fold:
    """Forecast from origins after training."""
    trained_until, max_lag = fitted.training.span[1], fitted.needs.max_lag
    origins = backtest_origins(inputs, trained_until, max_lag, request.steps[0], start, stride)
    return Fold.run(fitted, inputs, origins, request)


def _levels(quantiles: Quantiles) -> np.ndarray:
    levels = as_tuple(quantiles)
    if not levels or not all(isinstance(q, Real) and 0 < float(q) < 1 for q in levels):
        raise ValueError(f"quantiles lie between 0 and 1, as in [0.05, 0.95], not {quantiles!r}.")
    return np.unique(np.array(levels, float))


def _require_times(inputs: Inputs, needed: int, call: str, remedy: str) -> None:
    if (found := inputs.last - inputs.first + 1) < needed:
        raise ValueError(
            f"{call} needs {needed:,} times with this model, but has {found:,}. {remedy}"
        )

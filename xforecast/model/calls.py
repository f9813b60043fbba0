"""The four calls on a model: which origins each runs from, and how its result is labelled."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real

import numpy as np
import xarray as xr

from xforecast.checks import as_tuple, flag, listing, whole_number
from xforecast.evaluation.folds import Fold
from xforecast.evaluation.metrics import parts_for, read_metric, request_for, score
from xforecast.evaluation.origins import backtest_origins
from xforecast.evaluation.training_data import TrainingData
from xforecast.features.columns import as_slice
from xforecast.forecasters.fitted import Fitted, label_forecasts
from xforecast.kernels.forecasting import SPREAD, VALUES
from xforecast.kernels.requests import MOST_STEPS, Request
from xforecast.kernels.scoring import NORMAL, SCALE, Metric
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import forecast_coords, prediction_coords

Quantiles = float | Iterable[float] | None


def read_request(
    fitted: Fitted,
    steps: int | None,
    quantiles: Quantiles = None,
    cumulative: bool = False,
    samples: int | None = None,
    seed: int = 0,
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
    if quantiles is not None and samples is not None:
        raise ValueError(
            "Ask for quantiles or for samples, not both. Samples give quantiles too, with "
            ".quantile([0.05, 0.95], 'sample')."
        )
    if whole_number(seed, "seed", 0) >= 2**64:
        raise ValueError(f"seed must be below 2**64, not {seed}. Use a smaller one.")
    levels = None if quantiles is None else _levels(quantiles)
    n_samples = 0 if samples is None else whole_number(samples, "samples")
    return Request(made, cumulative, levels, n_samples, int(seed))


def forecast(fitted: Fitted, inputs: Inputs, request: Request) -> xr.DataArray:
    """Forecast from the last time."""
    _require_times(fitted, inputs, 0, "forecast", "Pass more of the past.")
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
    """Return the point forecasts of the data's own times, and any quantiles or samples."""
    source, steps = inputs.source, request.steps
    _require_times(fitted, inputs, steps[-1], "predict", "Pass earlier data as history=.")
    order = np.argsort(inputs.ticks)
    targets = inputs.ticks[order]
    origins = range(targets[0] - steps[-1], inputs.last - steps[0] + 1)
    made = fitted.run(inputs, origins, request, targets)
    coords = prediction_coords(source, inputs.clock, order, steps)
    return label_forecasts(source, made, request, ("horizon", source.dim), coords)


def loss(
    fitted: Fitted,
    inputs: Inputs,
    request: Request,
    metric: Metric,
    in_sample: bool,
    kept: Inputs | None,
) -> xr.DataArray:
    """Score the predictions of the data's own times, by default only those outside training."""
    source, (first, last), metric = inputs.source, fitted.training.span, read_metric(metric)
    order = np.argsort(inputs.ticks)
    ticks = inputs.ticks[order]
    places = np.flatnonzero(flag(in_sample, "in_sample") | (ticks < first) | (ticks > last))
    if not len(places):
        raise ValueError(
            f"The model was trained on every time of this data, up to {inputs.clock.stamp(last)}, "
            "so a score would flatter it. Score later data, use model.crossval(), or pass "
            "in_sample=True."
        )
    learnt, training = {}, TrainingData(fitted, inputs, kept)
    if metric == "acc":
        learnt[NORMAL] = training.climatology(xr.Variable(source.dim, ticks[places]))
    elif metric == "rmsse":
        learnt[SCALE] = training.scale("rmsse", training.response)
    elif metric == "mase":
        learnt[SCALE] = fitted.naive_error(source).variable
    point, spread = predict(fitted, inputs, request_for(metric, request))
    if len(places) < len(ticks):
        scored = {source.dim: as_slice(places)}
        point, spread = point.isel(scored), None if spread is None else spread.isel(scored)
    observed = source.variable.isel({source.dim: as_slice(order[places])})
    return score(metric, [parts_for(metric, observed, point, spread) | learnt], point, source.dim)


def backtest(
    fitted: Fitted, inputs: Inputs, request: Request, start: object, stride: int, origins: object
) -> Fold:
    """Forecast from origins after training."""
    trained_until, max_lag = fitted.training.span[1], fitted.past_needed(inputs)
    ticks = backtest_origins(
        inputs, trained_until, max_lag, request.steps[0], start, stride, origins
    )
    return Fold.run(fitted, inputs, ticks, request)


def _levels(quantiles: Quantiles) -> np.ndarray:
    levels = as_tuple(quantiles)
    if not levels or not all(isinstance(q, Real) and 0 < float(q) < 1 for q in levels):
        raise ValueError(f"quantiles lie between 0 and 1, as in [0.05, 0.95], not {quantiles!r}.")
    return np.unique(np.array(levels, float))


def _require_times(fitted: Fitted, inputs: Inputs, n_steps: int, call: str, remedy: str) -> None:
    past = fitted.past_needed(inputs)
    if (found := inputs.last - fitted.earliest(inputs) + 1) < past + n_steps:
        if past > fitted.needs.max_lag:
            remedy += " A window or an EWM reads that many, or all since training began."
        raise ValueError(
            f"{call} needs {past + n_steps:,} times with this model, but has {found:,}. {remedy}"
        )

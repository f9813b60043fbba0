"""``calibrate``: fitting a model again on earlier data, to see its errors out of sample."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from xforecast.evaluation.between_responses import fit_mixing, fit_turn
from xforecast.evaluation.calibration import calibrated_on, carried_over
from xforecast.evaluation.partitions import Partition, Windows, split
from xforecast.evaluation.past_errors import Stretch, measured_steps, origin_stride
from xforecast.evaluation.retraining import fit_window
from xforecast.evaluation.training_data import observe
from xforecast.features.columns import later_by
from xforecast.forecasters.calibrated import Calibrated, point_forecaster
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import unadjusted
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.regression import Regression
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.kernels.forecasting import BATCH_VALUES, VALUES
from xforecast.kernels.profiles import LOADINGS
from xforecast.kernels.requests import Request
from xforecast.labels.inputs import Inputs
from xforecast.labels.moving import moved
from xforecast.learners.linear.linear_engine import LinearEngine

N_WINDOWS = 3
LEAST_HELD_OUT = 4  # with fewer times to test on, naive changes say more
LEAST_QUICK_SHARE = 0.6
MOST_QUICK_COLUMNS = 200
MOST_NEW = 0.1  # once this share of the times or the series is new, errors are measured again


def calibrate(
    fitted: Fitted,
    inputs: Inputs,
    sample: Inputs,
    partition: Partition | None,
    steps: tuple[int, ...],
) -> Fitted:
    """Calibrate on the errors of a cross-validation of ``sample``, some series of ``inputs``."""
    for model in fitted.by_response().values():
        model.require_known(model.needs.read_ahead(steps))
    if partition is None:
        windows = _later_half(fitted, sample)
    else:
        windows = split(partition, sample.n_times, steps[-1])
    # A search is made afresh only when asked for, as it costs many times more than its members.
    stretches = _stretches(fitted, sample, windows, steps, afresh=partition is not None)
    return _calibrated_by(fitted, inputs, sample, stretches, steps)


def renew(
    fitted: Fitted,
    previous: Fitted,
    inputs: Inputs,
    load_sample: Callable[[], Inputs],
    steps: tuple[int, ...],
) -> Fitted:
    """Calibrate a model that was trained again, at a cost that suits a nightly run.

    ``auto`` keeps the errors that it has measured until the data has moved on. Then, as in its
    search, it is judged in one window at the end of the data.
    """
    if not all(isinstance(unadjusted(model.forecaster), Ensemble) for model in fitted.models):
        return calibrate(fitted, inputs, load_sample(), None, steps)
    before = previous.by_response()
    after = {name: (model, inputs.about(name)) for name, model in fitted.by_response().items()}
    if all(_errors_still_apply(before[name], *after[name]) for name in after):
        kept = {name: carried_over(before[name], *after[name]) for name in after}
        return fitted.map_models(
            lambda model: replace(model, forecaster=kept[model.needs.response])
        )
    sample = load_sample()
    quick = fitted.map_models(_without_slow_members)
    most = max(sample.n_times // 5, steps[-1], LEAST_HELD_OUT)
    stretches = _stretches(quick, sample, _later_half(quick, sample, 1, most), steps, False)
    return _calibrated_by(fitted, inputs, sample, stretches, steps)


def _errors_still_apply(previous: Fitted, fitted: Fitted, inputs: Inputs) -> bool:
    """Tell whether the errors of one model were measured on much the same times and series."""
    old, (first, last) = previous.forecaster, previous.training.span
    if not isinstance(old, Calibrated) or inputs.last < last:
        return False
    has_data, known = fitted.training.has_data, previous.training.has_data_for(inputs.source)
    new_times = (old.age + inputs.last - last) / (min(last - first, inputs.last - inputs.first) + 1)
    return max(new_times, (has_data & ~known).sum() / has_data.sum()) <= MOST_NEW


def _calibrated_by(
    fitted: Fitted,
    inputs: Inputs,
    sample: Inputs,
    stretches: dict[str, list[Stretch]],
    steps: tuple[int, ...],
) -> Fitted:
    def calibrated(model: Fitted) -> Fitted:
        name = model.needs.response
        return calibrated_on(model, inputs.about(name), sample.about(name), stretches[name], steps)

    return _tied(fitted.map_models(calibrated), sample, stretches)


def tie_responses(fitted: Fitted, sample: Inputs) -> Fitted:
    """Make the samples of responses that were calibrated apart go together as their errors do."""
    windows = _later_half(fitted, sample, n_windows=1)
    return _tied(fitted, sample, _stretches(fitted, sample, windows, fitted.needs.horizon, False))


def _stretches(
    fitted: Fitted, sample: Inputs, windows: Windows, steps: tuple[int, ...], afresh: bool
) -> dict[str, list[Stretch]]:
    """Forecast each test window of every response, from the same origins."""
    n_series, n_origins = math.prod(sample.source.shape), sum(len(test) for _, test in windows)
    season = fitted.needs.pace.season
    stride = origin_stride(n_series, len(measured_steps(steps)), n_origins, season)
    stretches: dict[str, list[Stretch]] = {name: [] for name in fitted.responses}
    for window in windows:
        train, test = (later_by(part, sample.first) for part in window)
        try:
            earlier = fit_window(fitted, sample.between(train), afresh)
        except ValueError:
            if afresh:
                raise
            continue  # there was too little data by then
        origins = range(test.start - 1, test.stop - 1, stride)
        for name, model in earlier.map_models(_without_networks).by_response().items():
            stretches[name].append(forecast_stretch(model, sample.about(name), origins, steps))
    return stretches


def _without_networks(model: Fitted) -> Fitted:
    point = point_forecaster(model.forecaster)
    return (
        replace(model, forecaster=point.without_networks())
        if isinstance(point, Ensemble)
        else model
    )


def _without_slow_members(model: Fitted) -> Fitted:
    """Let the quick members stand for all, if they have enough of the shares.

    Their errors are a little larger than those of the whole, which errs on the side of width.
    """
    point = unadjusted(model.forecaster)
    assert isinstance(point, Ensemble)
    quick = [n for n, member in enumerate(point.parts) if not any(map(_is_slow, member.walk()))]
    if sum(point.shares[n] for n in quick) < LEAST_QUICK_SHARE * sum(point.shares):
        return replace(model, forecaster=point)
    return replace(model, forecaster=point.with_members(quick))


def _is_slow(part: Forecaster) -> bool:
    if not isinstance(part, Regression):
        return isinstance(part, ZeroShot)
    width = len(part.engine.tables[0].predictors)
    return not isinstance(part.engine, LinearEngine) or width > MOST_QUICK_COLUMNS


def _tied(fitted: Fitted, sample: Inputs, stretches: dict[str, list[Stretch]]) -> Fitted:
    if not fitted.others:
        return fitted
    errors = [_errors(model, sample, stretches[model.needs.response]) for model in fitted.models]
    rows = dict(zip(stretches, fit_mixing(np.array(errors)), strict=True))

    def mixed(model: Fitted) -> Fitted:
        own, name = model.forecaster, model.needs.response
        assert isinstance(own, Calibrated)
        loadings = moved(own.state[LOADINGS], sample.about(name).source, sample.source)
        turn = fit_turn(loadings, fitted.forecaster.state[LOADINGS])
        return replace(model, forecaster=replace(own, mixing=rows[name], turn=turn))

    return fitted.map_models(mixed)


def _errors(model: Fitted, sample: Inputs, stretches: list[Stretch]) -> np.ndarray:
    """Return one response's (series, step, origin) errors, in the sample's order of series."""
    own, n_series = sample.about(model.needs.response), math.prod(sample.source.shape)
    if not stretches:
        return np.empty((n_series, 1, 0))
    each = [
        observe(model, own, stretch.origins, stretch.steps, None).astype(float) - stretch.forecasts
        for stretch in stretches
    ]
    errors = moved(np.concatenate(each, axis=-1), own.source, sample.source)
    return errors.reshape(n_series, *errors.shape[-2:])


def forecast_stretch(
    fitted: Fitted, sample: Inputs, origins: range, steps: tuple[int, ...]
) -> Stretch:
    """Forecast a few origins at a time, and keep only the steps that are worth measuring."""
    measured = measured_steps(steps)
    batch = max(BATCH_VALUES // (math.prod(sample.source.shape) * len(steps)), 1)
    runs = (origins[first : first + batch] for first in range(0, len(origins), batch))
    made = (fitted.run(sample, run, Request(steps), quiet=True)[VALUES] for run in runs)
    kept = [part[..., np.searchsorted(steps, measured), :] for part in made]
    return Stretch(origins, measured, np.concatenate(kept, axis=-1))


def _later_half(
    fitted: Fitted, sample: Inputs, n_windows: int = N_WINDOWS, most: float = math.inf
) -> Windows:
    """Test on half of the times that one training row leaves spare, in a few windows."""
    n_times, max_lag = sample.n_times, fitted.joint_needs.max_lag
    n_spare = n_times - max_lag - fitted.needs.horizon[-1]
    if (n_held := min(n_spare // 2, most)) < LEAST_HELD_OUT:
        return []
    ends = np.linspace(n_times - n_held, n_times, n_windows + 1).round().astype(int).tolist()
    return [(range(start), range(start, stop)) for start, stop in pairwise(ends)]

"""Quantile forecasts from a model's out-of-sample errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from xforecast.evaluation.folds import Fold, cross_validate
from xforecast.evaluation.partitions import ExpandingWindow, Partition
from xforecast.features.needs import Needs
from xforecast.features.powers import Log
from xforecast.features.transforms import series_mean
from xforecast.forecasters.calibrated import LEVELS, Calibrated, point_forecaster
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.requests import Request
from xforecast.kernels.scoring import divided
from xforecast.labels.inputs import Inputs


def calibrate(
    fitted: Fitted, inputs: Inputs, partition: Partition | None, steps: tuple[int, ...]
) -> Fitted:
    """Measure the errors of a cross-validation on the training data, and wrap the forecaster."""
    needs, point, source = fitted.needs, point_forecaster(fitted.forecaster), inputs.source
    n_times = inputs.last - inputs.first + 1
    partition = partition or calibration_partition(
        n_times, needs.max_lag, needs.horizon[-1], steps[-1]
    )
    # A large grid has errors to spare, so its origins are thinned to keep them in memory.
    stride = 1 + source.variable.size * len(steps) // 10**8
    folds = list(cross_validate(fitted, inputs, partition, Request(steps), stride))
    offset = _log_offset(needs)
    errors = _errors(folds, offset)
    if len(unscored := np.flatnonzero(np.isnan(errors).all(axis=(0, 2)))):
        raise ValueError(
            f"No test row could be scored at step {steps[unscored[0]]}. Calibrate on a "
            "partition whose test windows have data."
        )
    scale, scaled = _scaled(errors)
    quantiles = np.array([_quantiles(scaled[:, number]) for number in range(len(steps))])

    # A series with no errors of its own takes the usual multiple of its naive error.
    naive = fitted.training.naive_error.ravel() if offset is None else np.ones(len(scale))
    known = (naive > 0) & ~np.isnan(scale)
    usual = np.median(scale[known] / naive[known]) if known.any() else np.nan
    state = {"scale": np.where(np.isnan(scale), usual * naive, scale).reshape(source.shape)}
    calibrated = Calibrated(steps, quantiles, offset, state=state, parts=(point,))
    return replace(fitted, forecaster=calibrated)


def _log_offset(needs: Needs) -> float | None:
    """Return the offset of the logarithm that every design starts with, if there is one."""
    firsts = {design.transforms[0] if design.transforms else None for design in needs.designs}
    log = firsts.pop() if len(firsts) == 1 else None
    return log.offset if isinstance(log, Log) else None


def _errors(folds: Sequence[Fold], offset: float | None) -> np.ndarray:
    """Return (series, step, origin) outcomes less forecasts."""
    parts = []
    for fold in folds:
        both = xr.Dataset({"made": fold.point.variable, "seen": fold.observed.variable})
        both = both.astype(float)
        if offset is not None:  # a value with no logarithm counts as missing, as in training
            both = (both.where(both + offset > 0) + offset).map(np.log)
        errors = (both.seen - both.made).transpose(..., "horizon", "origin").values
        parts.append(errors.reshape(-1, *errors.shape[-2:]))
    return np.concatenate(parts, axis=-1)


def calibration_partition(
    n_times: int, max_lag: int, horizon: int, last_step: int
) -> ExpandingWindow:
    """Test on about the later half of the rows, in up to three windows."""
    spare = n_times - max_lag - horizon
    if spare < last_step:
        raise ValueError(
            f"Calibrating needs {max_lag + horizon + last_step:,} times, to train on some and "
            f"test step {last_step} on the rest, but there are {n_times:,}. Use fewer lags."
        )
    n_windows = min(max(spare // 2 // last_step, 1), 3)
    return ExpandingWindow(n_windows, test_size=max(spare // 2 // n_windows, last_step))


def _scaled(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' scale, and its (series, step, origin) errors divided by a scale.

    Errors are divided by the scale of the stretch before them, as future ones will be. So the
    quantiles allow for a scale that is uncertain or drifting.
    """
    n_series, sizes = len(errors), np.abs(errors)

    def mean_by_series(values: np.ndarray) -> np.ndarray:
        return series_mean(values.reshape(n_series, -1))[..., None]

    relative = divided(sizes, mean_by_series(sizes))
    growth = series_mean(relative.swapaxes(0, 1).reshape(errors.shape[1], -1))
    sizes = sizes / np.where(growth > 0, growth, 1)
    stretches = np.array_split(np.arange(errors.shape[-1]), min(3, errors.shape[-1]))
    scale = mean_by_series(sizes[..., stretches[0]])
    scaled = np.full(errors.shape, np.nan)
    for stretch in stretches[1:]:
        scaled[..., stretch] = divided(errors[..., stretch], scale)
        latest = mean_by_series(sizes[..., stretch])
        scale = series_mean(np.concatenate([scale, latest], axis=-1))
    unscored = np.isnan(scaled).all(axis=(0, 2))
    scaled[:, unscored] = divided(errors[:, unscored], scale)
    return scale[:, 0, 0], scaled


def _quantiles(scaled: np.ndarray) -> np.ndarray:
    present = scaled[~np.isnan(scaled)]
    # This plotting position gives a new error the nominal chance of falling below.
    return np.quantile(present, LEVELS, method="weibull") if len(present) else np.zeros(len(LEVELS))

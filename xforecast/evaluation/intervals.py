"""``calibrate``: fitting a model again on earlier data, to see its errors out of sample."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from xforecast.evaluation.calibration import calibrated_on
from xforecast.evaluation.folds import fit_window
from xforecast.evaluation.partitions import Partition, Windows, split
from xforecast.evaluation.past_errors import Stretch, measured_steps, origin_stride
from xforecast.forecasters.calibrated import point_forecaster
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.forecasting import BATCH_VALUES, VALUES
from xforecast.kernels.requests import Request
from xforecast.labels.inputs import Inputs

N_WINDOWS = 3
LEAST_HELD_OUT = 4  # with fewer times to test on, naive changes say more


def calibrate(
    fitted: Fitted,
    inputs: Inputs,
    sample: Inputs,
    partition: Partition | None,
    steps: tuple[int, ...],
) -> Fitted:
    """Calibrate on the errors of a cross-validation of ``sample``, some series of ``inputs``."""
    point, needs = point_forecaster(fitted.forecaster), fitted.needs
    fitted.require_known(needs.read_ahead(steps))
    n_times, measured = sample.last - sample.first + 1, measured_steps(steps)
    if partition is None:
        windows = _later_half(n_times, n_times - needs.max_lag - needs.horizon[-1])
    else:
        windows = split(partition, n_times, steps[-1])
    n_series, n_origins = math.prod(sample.source.shape), sum(len(test) for _, test in windows)
    stride = origin_stride(n_series, len(measured), n_origins, needs.pace.season)
    # A search is made afresh only when asked for, as it costs many times more than its members.
    fit = point.refit if partition is None else point.recipe.fit
    stretches = []
    for window in windows:
        train, test = (range(sample.first + r.start, sample.first + r.stop) for r in window)
        try:
            earlier = fit_window(fit, sample.between(train), fitted.bounds)
        except ValueError:
            if partition is not None:
                raise
            continue  # there was too little data by then
        origins = range(test.start - 1, test.stop - 1, stride)
        if isinstance(ensemble := point_forecaster(earlier.forecaster), Ensemble):
            earlier = replace(earlier, forecaster=ensemble.without_networks())
        stretches.append(forecast_stretch(earlier, sample, origins, steps))
    return calibrated_on(fitted, inputs, sample, stretches, steps)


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


def _later_half(n_times: int, n_spare: int) -> Windows:
    """Test on half of the times that one training row leaves spare, in a few windows."""
    if (n_held := n_spare // 2) < LEAST_HELD_OUT:
        return []
    ends = np.linspace(n_times - n_held, n_times, N_WINDOWS + 1).round().astype(int).tolist()
    return [(range(start), range(start, stop)) for start, stop in pairwise(ends)]

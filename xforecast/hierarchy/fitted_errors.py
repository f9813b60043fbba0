"""The errors that MinT learns from: those of the first step, on the end of the training data."""

from __future__ import annotations

import numpy as np

from xforecast.blocks.schedulers import compute
from xforecast.evaluation.training_data import observe
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import Job
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.labels.inputs import Inputs

MOST_KEPT = 4_000_000  # errors in all, since the model stores them
FEWEST_ORIGINS, MOST_ORIGINS = 32, 1000


def error_origins(model: Fitted, inputs: Inputs, n_series: int) -> range:
    """Choose the latest origins: fewer if series are many, or a pretrained network is to run."""
    slow = any(isinstance(part, ZeroShot) for part in model.forecaster.walk())
    count = np.clip(0 if slow else MOST_KEPT // n_series, FEWEST_ORIGINS, MOST_ORIGINS)
    stop = inputs.last - model.needs.horizon[0] + 1
    return range(min(max(stop - int(count), inputs.first), stop - 1), stop)


def first_step_errors(model: Fitted, inputs: Inputs, origins: range) -> np.ndarray:
    """Return (series, origin) errors. A time that has no weight has none."""
    steps = model.needs.horizon[:1]
    observed = observe(model, inputs, origins, steps, model.needs.training_weights).astype(float)
    errors = observed - model.point_forecasts(Job(inputs, origins, steps, False))
    return compute(errors).reshape(-1, len(origins))

"""Checking that the parts of a model read from a file fit together."""

from __future__ import annotations

from typing import Any

import numpy as np

from xforecast.features.differences import MOST_DIFFERENCES, Difference
from xforecast.features.seasons import Calendar, Fourier
from xforecast.kernels.assembly import HAS_DATA, LEARNT, SCALE
from xforecast.model.compact import MOST_STEPS, CompactDirectForecaster
from xforecast.model.fitted import Fitted


def check_model(model: Any) -> None:
    """Raise unless the arrays have the shapes that the model's description calls for."""
    _require(type(model) is CompactDirectForecaster, "contents")
    (first, last), blend, calibration = model._span, model._blend, model._calibration
    _require(first <= last and isinstance(model.dim, str), "training period")
    model._clock.stamps([0, 1])
    _require(len(blend.members) == len(blend.shares) > 0 and min(blend.shares) >= 0, "shares")
    for fit in blend.members:
        _check_arrays_cover_design(fit, last - first + 1)
        _check_shapes(fit)
        _require(fit.design.horizon == model.horizon, "members")
    if calibration is not None:
        _require(len(calibration.errors) == len(calibration.steps) > 0, "calibration")
        _require(calibration.scale.shape == blend.members[0].statistics[SCALE].shape, "calibration")


def _check_arrays_cover_design(fit: Fitted, n_times: int) -> None:
    """Bound the numbers that decide how much it takes to list the columns."""
    design, steps = fit.design, fit.design.horizon
    _require(list(steps) == sorted(set(steps)) and 0 < steps[0] <= steps[-1] < n_times, "steps")
    _require(fit.parameters["n_rows"].shape[-1] in (1, len(steps)), "steps")
    lags = [difference.lag for difference in design.transforms_of(Difference)]
    _require(sum(lags) <= n_times and len(lags) <= MOST_DIFFERENCES, "differences")
    if lags or design.centre_window:
        _require(steps[-1] <= MOST_STEPS, "differences")
    n_columns = sum(2 * f.order for f in design.features if isinstance(f, Fourier))
    if any(isinstance(f, Calendar) and "season" in f.fields for f in design.features):
        n_columns += design.pace.season
    width = fit.parameters["coef"].shape[-1] if "coef" in fit.parameters else 10**5
    _require(n_columns <= width, "features")
    _require(design.max_lag <= n_times, "lags")


def _check_shapes(fit: Fitted) -> None:
    layout, n_learnt = fit.layout, fit.design.n_learnt
    for axis in (*layout.axes, *layout.groups):
        _require(axis.labels is None or axis.labels.shape == (axis.size,), "labels")
    series = tuple(axis.size for axis in layout.axes) or (1,)
    owners = tuple(1 if i in layout.shared_axes else size for i, size in enumerate(series))
    leading = (*owners, layout.n_groups, len(fit.engine.tables))
    for name, (own, dtype) in fit.engine.outputs.items():
        _check_array(fit.parameters[name], (*leading, *own), dtype, name)
    _check_array(fit.statistics[HAS_DATA], series, bool, HAS_DATA)
    _check_array(fit.statistics[SCALE], series, float, SCALE)
    if n_learnt:
        _check_array(fit.statistics[LEARNT], (*series, n_learnt), float, LEARNT)


def _check_array(array: np.ndarray, shape: tuple[int, ...], dtype: Any, name: str) -> None:
    _require(array.shape == shape and np.can_cast(array.dtype, dtype, "equiv"), f"array {name!r}")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"the model does not agree with its {what}")

"""Checking that the parts of a model read from a file fit together."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import DTypeLike

from xforecast.checks import is_whole
from xforecast.features.differences import MOST_DIFFERENCES, Difference
from xforecast.features.seasons import Calendar, Fourier
from xforecast.forecasters.baselines import Baseline
from xforecast.forecasters.bounds import read_bounds
from xforecast.forecasters.calibrated import OWN_EFFECT, Calibrated, FixedWidths
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.field_kinds import Modes, Surroundings
from xforecast.forecasters.fields import Field
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.newcomers import Newcomers
from xforecast.forecasters.regression import Regression
from xforecast.forecasters.thinned import Thinned
from xforecast.forecasters.training_facts import Training
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.hierarchy.levels import NO_TOTAL, level_slices
from xforecast.hierarchy.reconciled import MEMBERS, METHODS, OWN, SHARED, Reconciled
from xforecast.kernels.assembly import LEARNT
from xforecast.kernels.draws import N_PATTERNS
from xforecast.kernels.field_channels import MEAN
from xforecast.kernels.field_passes import AREA, PATTERNS
from xforecast.kernels.newcomers.learning import COUNT
from xforecast.kernels.newcomers.rehearsal import parameter_shapes
from xforecast.kernels.newcomers.standing_in import EXPECTED
from xforecast.kernels.profiles import LOADINGS, PROFILE, PROFILE_SIZE
from xforecast.kernels.requests import MOST_STEPS
from xforecast.kernels.spreading import HEIGHTS, SCORES
from xforecast.kernels.tiles import Array
from xforecast.learners.chronos.checkpoints import BOLT, CHRONOS_2, Checkpoint


def check_model(model: Fitted) -> None:
    """Raise unless the arrays have the shapes that the model's description calls for."""
    _require(type(model) is Fitted and all(type(m) is Fitted for m in model.others), "contents")
    _require(len(set(model.responses)) == len(model.responses), "responses")
    for one in model.models:
        alike = (
            one.needs.horizon == model.needs.horizon and one.training.span == model.training.span
        )
        _require(alike and not one.others, "responses")
        _check_response(one)


def _check_response(model: Fitted) -> None:
    training = model.training
    first, last = training.span
    _require(first <= last and isinstance(training.dim, str), "training period")
    training.clock.stamps([0, 1])
    known = model.bounds != "auto" or training.never_negative is not None
    _require(known and read_bounds(model.bounds) == model.bounds, "bounds")
    series = _series_shape(training)
    for name, array in training.arrays.items():
        _require(array.shape == series and array.dtype.kind in "bf", f"array {name!r}")
    if model.newcomers is not None:
        _check_newcomers(model.newcomers, model, series)
    for part in model.forecaster.walk():
        if isinstance(part, Regression | Baseline):
            _check_design(part, last - first + 1)
            if n_learnt := part.design.n_learnt:
                _check_array(part.state[LEARNT], (*series, n_learnt), float, LEARNT)
        if isinstance(part, Regression):
            _check_parameters(part, training)
            _require([f.feature for f in part.fields] == list(part.design.across), "fields")
            for field in part.fields:
                _check_field(field)
        elif isinstance(part, ZeroShot):
            _check_design(part, last - first + 1)
            _check_network(part)
        elif isinstance(part, Ensemble):
            _require(len(part.parts) == len(part.shares) > 0 and min(part.shares) >= 0, "shares")
            _require(all(p.needs.horizon == part.needs.horizon for p in part.parts), "members")
            _require(len(part.recent) in (0, len(part.parts)) and 0 < part.central <= 1, "shares")
        elif isinstance(part, Thinned):
            (inner,) = part.parts
            _require(inner.needs.horizon[-1] == part.horizon[-1] == max(part.horizon), "steps")
        elif isinstance(part, Reconciled):
            _check_hierarchy(part, series)
        elif isinstance(part, Calibrated):
            _check_calibration(part, series)
        elif isinstance(part, FixedWidths):
            _require(
                len(part.errors) == len(part.steps) > 0 and len(part.parts) == 1, "calibration"
            )
            _check_array(part.state["scale"], series, float, "scale")


def _series_shape(training: Training) -> tuple[int, ...]:
    return tuple(axis.size for axis in training.axes) or (1,)


def _check_design(part: Regression | Baseline | ZeroShot, n_times: int) -> None:
    """Bound the numbers that decide how much it takes to list the columns."""
    design, steps = part.design, part.design.horizon
    _require(list(steps) == sorted(set(steps)) and 0 < steps[0] <= steps[-1] <= n_times, "steps")
    if isinstance(part, Regression):
        _require(part.state["n_rows"].shape[-1] in (1, len(steps)), "steps")
    lags = [difference.lag for difference in design.transforms_of(Difference)]
    _require(sum(lags) <= n_times and len(lags) <= MOST_DIFFERENCES, "differences")
    if lags or design.centre_window:
        _require(steps[-1] <= MOST_STEPS, "differences")
    n_columns = sum(2 * f.order for f in design.features if isinstance(f, Fourier))
    if any(isinstance(f, Calendar) and "season" in f.fields for f in design.features):
        n_columns += design.pace.season
    width = part.state["coef"].shape[-1] if "coef" in part.state else 10**5
    _require(n_columns <= width, "features")
    _require(design.max_lag <= n_times, "lags")


def _check_network(part: ZeroShot) -> None:
    """Check what can be without its files, which are compared with it when it first forecasts."""
    network = part.checkpoint
    _require(type(network) is Checkpoint and network.pipeline in (CHRONOS_2, BOLT), "network")
    pinned = re.fullmatch("[0-9a-f]{40,64}", network.revision)
    _require(isinstance(network.name, str) and pinned is not None, "revision")
    _require(len(network.levels) > 1 and all(np.diff([0, *network.levels, 1]) > 0), "quantiles")
    _require(is_whole(part.context) and 0 < part.context <= network.longest_context, "context")


def _check_parameters(regression: Regression, training: Training) -> None:
    layout, series = regression.layout(training), _series_shape(training)
    for axis in (*layout.axes, *layout.groups):
        _require(axis.labels is None or axis.labels.shape == (axis.size,), "labels")
    owners = tuple(1 if i in layout.shared_axes else size for i, size in enumerate(series))
    leading = (*owners, layout.n_groups, len(regression.engine.tables))
    for name, (own, dtype) in regression.engine.outputs.items():
        _check_array(regression.state[name], (*leading, *own), dtype, name)


def _check_newcomers(part: Newcomers, model: Fitted, series: tuple[int, ...]) -> None:
    likeness, needs = part.likeness, model.needs
    sizes = [(axis.name, len(axis.order)) for axis in part.axes]
    _require(sizes == list(likeness.dims) and 0 < likeness.window <= needs.memory, "newcomers")
    for name, lag in likeness.lags.items():
        _require(lag in needs.leading_lags[name], "newcomers")
    _check_array(part.state[COUNT], series, np.int64, COUNT)
    _check_array(part.state[EXPECTED], series, bool, EXPECTED)
    for name, shape in parameter_shapes(likeness).items():
        _check_array(part.state[name], (*(1,) * len(series), *shape), float, name)


def _check_field(field: Field) -> None:
    sizes = {axis.name: axis.size for axis in field.axes}
    series = cells = tuple(sizes.values())
    if isinstance(field, Modes):
        cells = tuple(
            size if dim in (field.feature.dims or ()) else 1 for dim, size in sizes.items()
        )
        _check_array(field.state[PATTERNS], (*cells, field.feature.n), float, PATTERNS)
        _check_array(field.state[AREA], (*cells, 1), float, AREA)
    elif isinstance(field, Surroundings):
        for dim, ring in zip(field.feature.dims or (), field.rings, strict=True):
            whole = len(ring) == sizes[dim] + 2 * field.feature.radius
            _require(whole and np.array_equal(np.unique(ring), range(sizes[dim])), "neighbours")
    _check_array(field.state[MEAN], (*cells, 1), float, MEAN)
    if n_learnt := field.design.n_learnt:
        _check_array(field.state[LEARNT], (*series, n_learnt), float, LEARNT)


def _check_hierarchy(part: Reconciled, series: tuple[int, ...]) -> None:
    (inner,), members, (n_totals, n_factors) = part.parts, part.state[MEMBERS], part.shared.shape
    for total in part.totals:
        check_model(total)
        _require(total.needs.horizon == inner.needs.horizon, "totals")
    _check_array(members, (*series, len(part.levels)), np.int64, MEMBERS)
    counts = [level.stop - level.start for level in level_slices(np.asarray(members))]
    _require(counts == [total.training.has_data.size for total in part.totals], "totals")
    _require(members.min() >= NO_TOTAL and sum(counts) == n_totals, "totals")
    _require(part.method in METHODS, "method")
    _check_array(part.own, (n_totals,), float, OWN)
    _check_array(part.state[OWN], series, float, OWN)
    _check_array(part.state[SHARED], (*series, n_factors), float, SHARED)


def _check_calibration(part: Calibrated, series: tuple[int, ...]) -> None:
    _require(len(part.parts) == 1 and part.steps == part.widths.steps, "calibration")
    needs, conditions, weights = part.needs, part.conditions, part.step_weights
    _require(list(part.steps) == sorted({*part.steps, *needs.horizon[:1]}), "calibrated steps")
    read = {name for name, *_ in (*conditions.numbers, *conditions.labels)}
    known = {*needs.leading_lags, *needs.spreads}
    _require(read <= known and conditions.window <= needs.max_lag, "conditions")
    _require(len(weights) == N_PATTERNS and min(weights) >= 0, "step weights")
    _require(np.isclose(np.linalg.norm(part.mixing), 1), "mixing")
    n_columns, n_factors = conditions.n_columns, len(part.usual_loadings)
    if part.turn is not None:
        _check_array(part.turn, (n_factors, n_factors), float, "turn")
    _check_array(part.widths.growth, (len(part.steps),), float, "growth")
    _check_array(part.widths.usual, (n_columns,), float, "usual")
    _check_array(part.widths.effects, (n_columns, 2), float, "effects")
    _check_array(part.shape, (len(HEIGHTS), len(SCORES)), float, "shape")
    _check_array(part.factor_trends, (n_factors + 1,), float, "factor_trends")
    for name, size in (PROFILE, PROFILE_SIZE), (OWN_EFFECT, 2), (LOADINGS, n_factors):
        _check_array(part.state[name], (*series, size), float, name)


def _check_array(array: Array, shape: tuple[int, ...], dtype: DTypeLike, name: str) -> None:
    _require(array.shape == shape and np.can_cast(array.dtype, dtype, "equiv"), f"array {name!r}")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"the model does not agree with its {what}")

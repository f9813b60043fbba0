"""Building a calibrated model from forecasts that were made out of sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xforecast.blocks.run import map_series
from xforecast.blocks.schedulers import compute
from xforecast.evaluation import dependence
from xforecast.evaluation.past_errors import PastErrors, Stretch, log_offset_of
from xforecast.evaluation.widths import fit_widths
from xforecast.forecasters.calibrated import OWN_EFFECT, Calibrated, point_forecaster
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.profiles import LOADINGS, PROFILE, Profiling, latest_changes
from xforecast.kernels.scales import farness
from xforecast.kernels.shapes import fit_shape, normal_scores
from xforecast.kernels.spreading import heights, limits_of
from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Source


def calibrated_on(
    fitted: Fitted,
    inputs: Inputs,
    sample: Inputs,
    stretches: Sequence[Stretch],
    steps: tuple[int, ...] | None = None,
) -> Fitted:
    """Return the model with quantiles and samples for ``steps``, by default its horizon.

    Parameters
    ----------
    fitted : Fitted
        The final model, computed.
    inputs : Inputs
        What it was trained on. It may be lazy, and its response is read once.
    sample : Inputs
        Some or all of those series at all of their times, in memory.
    stretches : sequence of Stretch
        Forecasts of the sample, oldest first and all of the same steps. Targets may lie past the
        data. If none can be scored, the errors of a naive forecast stand in.
    steps : tuple of int, optional
        They include those of the stretches. Widths at the others are interpolated.
    """
    steps = steps or fitted.needs.horizon
    errors = PastErrors(fitted, sample, stretches, steps)
    if not stretches or np.isnan(errors.in_units).all():
        errors = PastErrors(fitted, sample, [errors.naive_stretch()], steps)
    conditions, offset = errors.conditions, log_offset_of(fitted.needs)
    found = fit_widths(
        errors.in_units,
        errors.columns(),
        conditions.expected_effects(offset is not None),
        errors.targets,
        errors.measured,
        steps,
        errors.naive,
    )
    scaled = errors.in_units / np.where(found.scales > 0, found.scales, np.nan)
    low = limits_of(errors.tile, offset)[0][errors.rows]
    above, scored = heights(errors.forecasts, found.scales * errors.unit, low), ~np.isnan(scaled)
    shape = fit_shape(scaled[scored], above[scored], found.weights, found.n_independent)

    scores, season = scaled.copy(), fitted.needs.pace.season
    scores[scored] = normal_scores(scaled[scored], above[scored])
    step_weights = dependence.fit_step_weights(scores, errors.measured, season, found.n_independent)
    loadings, has_errors = dependence.fit_loadings(scores), scored.any(axis=(1, 2))
    trends = dependence.fit_factor_trends(scores, loadings, farness(errors.measured, steps))
    rows, loadings = errors.rows[has_errors], loadings[has_errors]
    usual = loadings.sum(axis=0) / max(len(rows), 1)
    to_loadings = dependence.loadings_from_changes(latest_changes(errors.values[rows]), loadings)
    state = _state(fitted, inputs, steps[-1], to_loadings)
    if (places := _places(sample.source, inputs.source, rows)) is not None:
        state[LOADINGS][places], state[OWN_EFFECT][places] = loadings, found.own[has_errors]
    state[LOADINGS] /= np.maximum(np.linalg.norm(state[LOADINGS], axis=-1, keepdims=True), 1)
    point = point_forecaster(fitted.forecaster)
    learnt = conditions, found.widths, shape, step_weights, usual, trends, offset
    return replace(fitted, forecaster=Calibrated(steps, *learnt, state=state, parts=(point,)))


def carried_over(previous: Fitted, fitted: Fitted, inputs: Inputs) -> Calibrated:
    """Give a model the errors that its predecessor measured, in each series' present units."""
    old = previous.forecaster
    assert isinstance(old, Calibrated)
    n_changes = latest_changes(np.zeros((1, inputs.n_times))).size
    state = _state(fitted, inputs, old.steps[-1], np.zeros((n_changes, len(old.usual_loadings))))
    kept = old.state_for(previous.training, inputs.source)
    for name, for_new_series in (LOADINGS, old.usual_loadings), (OWN_EFFECT, 0):
        state[name][...] = np.where(np.isnan(kept[name]), for_new_series, kept[name])
    age = old.age + inputs.last - previous.training.span[1]
    return replace(old, state=state, age=age, parts=(point_forecaster(fitted.forecaster),))


def _state(
    fitted: Fitted, inputs: Inputs, last_step: int, to_loadings: np.ndarray
) -> dict[str, Array]:
    """Profile every series, in one pass over the response."""
    needs = fitted.needs
    assembly, data, _ = inputs.assemble(needs.of_response((1,), needs.training_weights), 1)
    kernel = Profiling(assembly, last_step, to_loadings, log_offset_of(needs))
    made = map_series(kernel, data)
    profile, loadings = compute([made[PROFILE], made[LOADINGS]])
    return {PROFILE: profile, LOADINGS: loadings, OWN_EFFECT: np.zeros((*data.shape, 2))}


def _places(sample: Source, whole: Source, rows: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """Index the sample's flat ``rows`` among all series; None if they have no labels to go by."""
    places = dict(zip(sample.dims or [None], np.unravel_index(rows, sample.shape), strict=True))
    for dim in whole.dims:
        if (labels := whole.labels(dim)) is not None:
            places[dim] = labels.get_indexer(sample.labels(dim))[places[dim]]
        elif sample.data.sizes[dim] < whole.data.sizes[dim]:
            return None
    return tuple(places[dim] for dim in whole.dims or [None])

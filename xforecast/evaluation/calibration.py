"""Building a calibrated model from forecasts that were made out of sample."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from xforecast.blocks.run import map_series
from xforecast.blocks.schedulers import compute
from xforecast.evaluation import dependence
from xforecast.evaluation.shapes import fit_shape
from xforecast.evaluation.widths import fit_widths
from xforecast.features.design import Design
from xforecast.features.differences import FillForward
from xforecast.features.needs import Needs
from xforecast.features.powers import Log
from xforecast.forecasters.bounds import bounds_for
from xforecast.forecasters.calibrated import OWN_EFFECT, Calibrated, point_forecaster
from xforecast.forecasters.fitted import Fitted, with_timeline
from xforecast.kernels import profiles
from xforecast.kernels.assembly import Assembly
from xforecast.kernels.conditions import EXPECTED_EFFECTS, MOST_LEVELS, Conditions, leading_values
from xforecast.kernels.profiles import LOADINGS, PROFILE, Profiling, latest_changes, profile_of
from xforecast.kernels.requests import Call, Request
from xforecast.kernels.spreading import heights, limits_of
from xforecast.kernels.tiles import Array, Tile
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Layout
from xforecast.labels.source import Source

MOST_ERRORS = 300_000  # more are thinned: first steps, then origins, then series
MOST_MEASURED_STEPS = 14
LEAST_ORIGINS = 16
MOST_PREDICTORS = 8  # leading ones, of each kind, that widths may follow


@dataclass(frozen=True, eq=False)
class Stretch:
    """Point forecasts from a run of origins, by a model that learnt nothing after the first."""

    origins: range  # ticks
    steps: tuple[int, ...]
    forecasts: np.ndarray  # (*series, step, origin) or (series, step, origin); NaN for none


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
    """
    steps = steps or fitted.needs.horizon
    errors = _Errors(fitted, sample, stretches, steps)
    if not stretches or np.isnan(errors.outcomes - errors.forecasts).all():
        errors = _Errors(fitted, sample, [errors.naive_stretch()], steps)
    conditions, offset = errors.conditions, _log_offset(fitted.needs)
    expected = EXPECTED_EFFECTS | ({} if offset is None else {"forecast level": 1.0})
    found = fit_widths(
        errors.in_units,
        errors.columns(),
        np.array([*expected.values()]),
        errors.targets,
        errors.measured,
        steps,
        errors.naive_size,
    )
    scaled = errors.in_units / np.where(found.scales > 0, found.scales, np.nan)
    low = limits_of(errors.tile, offset)[0][errors.rows]
    above, scored = heights(errors.forecasts, found.scales * errors.unit, low), ~np.isnan(scaled)
    shape = fit_shape(scaled[scored], above[scored], found.n_independent)

    scores, season = dependence.normal_scores(scaled), fitted.needs.pace.season
    step_weights = dependence.fit_step_weights(scores, errors.measured, season, found.n_independent)
    loadings, has_errors = dependence.fit_loadings(scores), scored.any(axis=(1, 2))
    rows, loadings = errors.rows[has_errors], loadings[has_errors]
    usual = loadings.sum(axis=0) / max(len(rows), 1)
    to_loadings = dependence.loadings_from_changes(latest_changes(errors.values[rows]), loadings)
    state = _state(fitted, inputs, steps[-1], to_loadings)
    if (places := _places(sample.source, inputs.source, rows)) is not None:
        state[LOADINGS][places], state[OWN_EFFECT][places] = loadings, found.own[has_errors]
    state[LOADINGS] /= np.maximum(np.linalg.norm(state[LOADINGS], axis=-1, keepdims=True), 1)
    point = point_forecaster(fitted.forecaster)
    learnt = conditions, found.widths, shape, step_weights, usual, offset
    return replace(fitted, forecaster=Calibrated(steps, *learnt, state=state, parts=(point,)))


def measured_steps(steps: tuple[int, ...]) -> tuple[int, ...]:
    """Choose the steps whose errors are worth measuring: the first few, then ever fewer."""
    if (count := len(steps)) <= MOST_MEASURED_STEPS:
        return steps
    half = MOST_MEASURED_STEPS // 2
    places = np.r_[np.geomspace(1, count, half), np.linspace(2, count - 1, half)]
    return tuple(steps[place - 1] for place in np.unique(places.round().astype(int)))


def origin_stride(n_series: int, n_steps: int, n_origins: int, season: int) -> int:
    """Choose how to thin origins, so that they still visit every place in the season and week."""
    most = max(MOST_ERRORS // (n_series * n_steps), LEAST_ORIGINS)
    stride = max(math.ceil(n_origins / most), 1)
    while math.gcd(stride, season * 7) > 1:
        stride += 1
    return stride


class _Errors:
    """The errors that are learnt from, as (series, step, origin), and their conditions.

    Series are in the order of their labels, so that the data's own order changes nothing.
    """

    def __init__(
        self, fitted: Fitted, sample: Inputs, stretches: Sequence[Stretch], steps: tuple[int, ...]
    ) -> None:
        self.needs, self.sample, self.steps = _with_weights(fitted.needs), sample, steps
        n_steps = self.needs.steps_up_to(steps[-1])[-1]
        assembly, data, self.zero = sample.assemble(self.needs, n_steps)
        self.assembly: Assembly = assembly
        response = assembly.variable(data, self.needs.response)
        self.response = profiles.loggable(response, _log_offset(self.needs))
        self.counted = assembly.counted(data, self.response, assembly.stop)
        self.values = self.counted[:, assembly.times]
        self.profile = profile_of(self.values, self.needs.pace.season, steps[-1])
        never_negative = ~(self.values < 0).any(axis=-1).reshape(data.shape)
        layout = Layout.of(sample.source, None, None)
        training = replace(
            fitted.training,
            axes=layout.axes,
            has_data=np.ones(data.shape, bool),
            never_negative=never_negative,
        )
        limits = bounds_for(fitted.bounds, training, sample.source, pooled=False)
        self.tile = Tile({**data.arrays, **limits}, data.shape)

        given = stretches[0].steps if stretches else steps
        self.measured = measured_steps(given)
        ordered = np.argsort(layout.ranks().ravel())
        moving = ordered[self.profile[ordered, profiles.STEP_CHANGE] > 0]
        n_origins = sum(len(stretch.origins) for stretch in stretches)
        stride = origin_stride(
            max(len(moving), 1), len(self.measured), n_origins, self.needs.pace.season
        )
        n_per_series = len(self.measured) * math.ceil(max(n_origins, 1) / stride)
        n_series = min(len(moving), max(MOST_ERRORS // n_per_series, 1))
        self.rows = moving[np.linspace(0, len(moving) - 1, n_series).round().astype(int)]
        self.stretches = []
        for stretch in stretches:
            made = stretch.forecasts.reshape(data.size, len(given), -1)[..., ::stride]
            made = made[np.ix_(self.rows, np.searchsorted(given, self.measured))].astype(float)
            self.stretches.append(Stretch(stretch.origins[::stride], self.measured, made))

    def naive_stretch(self) -> Stretch:
        """Forecast every step as the value at the origin."""
        n_origins, season = self.values.shape[-1], self.needs.pace.season
        stride = origin_stride(len(self.values), len(self.measured), n_origins, season)
        last = np.repeat(self.values[:, None, ::stride], len(self.measured), axis=1)
        return Stretch(range(self.sample.first, self.sample.last + 1, stride), self.measured, last)

    @cached_property
    def targets(self) -> np.ndarray:
        """The tick of each (step, origin)."""
        return np.add.outer(self.measured, np.concatenate([s.origins for s in self.stretches]))

    @cached_property
    def forecasts(self) -> np.ndarray:
        """What was forecast."""
        return np.concatenate([stretch.forecasts for stretch in self.stretches], axis=-1)

    @cached_property
    def outcomes(self) -> np.ndarray:
        """What happened."""
        return self.counted[np.ix_(self.rows, self.targets.ravel() - self.zero)].reshape(
            self.forecasts.shape
        )

    @cached_property
    def unit(self) -> np.ndarray:
        """Each series' usual change, as it was known at each origin."""
        response = self.response[self.rows]
        units = [self.conditions.unit(call, response, known) for call, known in self._calls]
        return np.concatenate(units, axis=-1)

    @cached_property
    def in_units(self) -> np.ndarray:
        """The errors. One far beyond its series' whole range tells only of a failed fit."""
        values = self.values[self.rows]
        most = (
            2 * (np.fmax.reduce(values, axis=-1) - np.fmin.reduce(values, axis=-1))[:, None, None]
        )
        return np.clip(self.outcomes - self.forecasts, -most, most) / self.unit

    @property
    def naive_size(self) -> float:
        """The error of the better naive forecast at step 1, in units."""
        known = self.profile[self.rows]
        ratios = np.fmin(known[:, profiles.SEASON_CHANGE] / known[:, profiles.STEP_CHANGE], 1)
        return max(float(np.median(ratios)), 0.1) if len(ratios) else 1.0

    @cached_property
    def conditions(self) -> Conditions:
        """Choose the conditions that these errors can speak for."""
        needs, (season, days) = self.needs, self.needs.pace
        span = int(np.ptp(self.targets.clip(max=self.sample.last))) + 1
        cycles = [("season", min(season // 2, 4))] if 1 < season <= span / 1.5 else []
        for name in ("week", "year") if days else ():
            period = needs.pace.steps_in(name)
            if 1.5 * season < period <= span / 0.95:
                cycles.append((f"phase of {name}", 2))
        numbers, labels = [], []
        for name in needs.leading_lags:
            if name in needs.categorical:
                levels = needs.levels.get(name, ())
                labels += [(name, levels)] if 1 < len(levels) <= MOST_LEVELS else []
                continue
            calls = (self._call(stretch, self.assembly) for stretch in self.stretches)
            values = np.concatenate(
                [self._of_rows(leading_values(c, self.tile, name)) for c in calls], -1
            )
            if len(values := values[~np.isnan(values)]) and np.ptp(values):
                numbers.append((name, float(values.mean()), float(values.std())))
        window = min(needs.first_origin(needs.horizon[-1]) + 1, needs.max_lag)
        kept = tuple(numbers[:MOST_PREDICTORS]), tuple(labels[:MOST_PREDICTORS])
        return Conditions(window, tuple(cycles), *kept)

    def columns(self) -> np.ndarray:
        """Build the conditions of the errors that are present, as (column, error)."""
        present = ~np.isnan(self.in_units)
        table = np.empty((self.conditions.n_columns, present.sum()))
        each = (
            self._columns(s, *call) for s, call in zip(self.stretches, self._calls, strict=True)
        )
        for row, parts in zip(table, zip(*each, strict=True), strict=True):
            row[:] = np.concatenate(parts, axis=-1)[present]
        return table

    def _columns(self, stretch: Stretch, call: Call, known: np.ndarray) -> Iterator[np.ndarray]:
        conditions, response = self.conditions, self.response[self.rows]
        unit = conditions.unit(call, response, known)
        for column in chain(
            conditions.of_series(call, response, known, unit, stretch.forecasts),
            map(self._of_rows, conditions.of_target(call, self.tile)),
        ):
            yield np.broadcast_to(column, stretch.forecasts.shape)

    @cached_property
    def _calls(self) -> list[tuple[Call, np.ndarray]]:
        """Each stretch's call, and the profiles as they were before it, as in real use."""
        fields = {field for field, _ in self.conditions.cycles}
        assembly = with_timeline(self.assembly, self.sample.clock, self.zero, fields)
        final, calls = self.profile[self.rows], []
        for stretch in self.stretches:
            past = self.values[self.rows, : stretch.origins[0] + 1 - self.sample.first]
            known = profile_of(past, self.needs.pace.season, self.steps[-1])
            # A series that began flat would have huge errors in its own units, and widen all.
            flat = ~(known[:, profiles.STEP_CHANGE] > final[:, profiles.STEP_CHANGE] / 3)
            short = np.count_nonzero(~np.isnan(past), axis=-1) < 4
            known = np.where((flat | short)[:, None], final, known)
            calls.append((self._call(stretch, assembly), known))
        return calls

    def _call(self, stretch: Stretch, assembly: Assembly) -> Call:
        origins = stretch.origins
        places = range(origins.start - self.zero, origins.stop - self.zero, origins.step)
        trained = range(assembly.start, assembly.stop)
        return Call(Request(stretch.steps), assembly, places, False, trained)

    def _of_rows(self, array: np.ndarray) -> np.ndarray:
        return array if len(array) == 1 else array[self.rows]


def _state(
    fitted: Fitted, inputs: Inputs, last_step: int, to_loadings: np.ndarray
) -> dict[str, Array]:
    """Profile every series, in one pass over the response."""
    design = fitted.needs.designs[0]
    plain = Design(design.response, (1,), (1,), design.pace)
    assembly, data, _ = inputs.assemble(Needs((plain,), _with_weights(fitted.needs).weights), 1)
    made = map_series(Profiling(assembly, last_step, to_loadings, _log_offset(fitted.needs)), data)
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


def _with_weights(needs: Needs) -> Needs:
    """Also read the weights, since a time that has none is no error."""
    weights = next((design.weights for design in needs.designs if design.weights), None)
    return replace(needs, weights=weights)


def _log_offset(needs: Needs) -> float | None:
    """Return the offset of the logarithm that every design starts with, if there is one."""
    firsts = {
        next((t for t in design.transforms if not isinstance(t, FillForward)), None)
        for design in needs.designs
    }
    log = firsts.pop() if len(firsts) == 1 else None
    return log.offset if isinstance(log, Log) else None

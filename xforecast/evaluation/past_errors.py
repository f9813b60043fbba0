"""The out-of-sample errors that calibration learns from, and what was known at their origins."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from xforecast.evaluation.widths import NaiveErrors
from xforecast.features.columns import later_by
from xforecast.features.differences import FillForward
from xforecast.features.needs import Needs
from xforecast.features.powers import Log
from xforecast.features.transforms import series_mean
from xforecast.forecasters.bounds import bounds_for
from xforecast.forecasters.fitted import Fitted, with_timeline
from xforecast.kernels import profiles
from xforecast.kernels.assembly import Assembly
from xforecast.kernels.conditions import MOST_LEVELS, Conditions, leading_values
from xforecast.kernels.profiles import profile_of
from xforecast.kernels.requests import Call, Request
from xforecast.kernels.tiles import Tile
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Layout

MOST_ERRORS = 300_000  # more are thinned: first steps, then origins, then series
MOST_MEASURED_STEPS = 14
LEAST_ORIGINS = 16
LEAST_DISAGREEMENT = 1e-4  # in usual changes; less is rounding, or a member with a token share
MOST_PREDICTORS = 8  # leading ones, of each kind, that widths may follow


@dataclass(frozen=True, eq=False)
class Stretch:
    """Point forecasts from a run of origins, by a model that learnt nothing after the first."""

    origins: range  # ticks
    steps: tuple[int, ...]
    forecasts: np.ndarray  # (*series, step, origin) or (series, step, origin); NaN for none
    disagreement: np.ndarray | None = None  # between an ensemble's members, in the same shape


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
    return stride_round(season * 7, at_least=max(math.ceil(n_origins / most), 1))


def stride_round(cycle: int, at_least: int) -> int:
    """Find the shortest stride, from a least one up, that visits every place in a cycle."""
    stride = at_least
    while math.gcd(stride, cycle) > 1:
        stride += 1
    return stride


class PastErrors:
    """The errors that are learnt from, as (series, step, origin), and their conditions.

    Series are in the order of their labels, so that the data's own order changes nothing.
    """

    def __init__(
        self, fitted: Fitted, sample: Inputs, stretches: Sequence[Stretch], steps: tuple[int, ...]
    ) -> None:
        # A time that has no weight has no error, so the weights are read too.
        self.needs = replace(fitted.needs, weights=fitted.needs.training_weights)
        self.sample, self.steps = sample, steps
        n_steps = self.needs.steps_up_to(steps[-1])[-1]
        assembly, data, self.zero = sample.assemble(self.needs, n_steps)
        self.assembly: Assembly = assembly
        response = assembly.variable(data, self.needs.response)
        self.response = profiles.loggable(response, log_offset_of(self.needs))
        self.counted = assembly.counted(data, self.response, assembly.stop)
        self.values = self.counted[:, assembly.times]
        self.profile = profile_of(self.values, self.needs.pace.season, steps[-1])
        never_negative = np.count_nonzero(self.values < 0, axis=-1).reshape(data.shape) == 0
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

        def thinned(array: np.ndarray) -> np.ndarray:
            array = array.reshape(data.size, len(given), -1)[..., ::stride]
            return array[np.ix_(self.rows, np.searchsorted(given, self.measured))].astype(float)

        self.stretches = [
            Stretch(
                stretch.origins[::stride],
                self.measured,
                thinned(stretch.forecasts),
                None if stretch.disagreement is None else thinned(stretch.disagreement),
            )
            for stretch in stretches
        ]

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
        response, plain = self.response[self.rows], self._plain_conditions
        units = [plain.unit(call, response, known) for call, known in self._calls]
        return np.concatenate(units, axis=-1)

    @cached_property
    def in_units(self) -> np.ndarray:
        """The errors. One far beyond its series' whole range tells only of a failed fit."""
        values = self.values[self.rows]
        most = (
            2 * (np.fmax.reduce(values, axis=-1) - np.fmin.reduce(values, axis=-1))[:, None, None]
        )
        errors = np.clip(self.outcomes - self.forecasts, -most, most) / self.unit
        # Before its launch, a series would teach that a quiet spell is certain to last.
        moved = np.fmax.accumulate(values, axis=-1) > np.fmin.accumulate(values, axis=-1)
        origins = self.targets[0] - self.measured[0] - self.sample.first
        return np.where(moved[:, None, origins], errors, np.nan)

    @property
    def naive(self) -> NaiveErrors:
        """The better naive forecast's errors, which grow at most as a random walk's do."""
        if not len(self.rows):
            return NaiveErrors(1.0, 0.5)
        values, known = self.values[self.rows], self.profile[self.rows]
        usual = known[:, profiles.STEP_CHANGE, None]
        size = np.median(np.fmin(known[:, profiles.SEASON_CHANGE, None] / usual, 1))
        powers = []
        for lag in 2, 4:
            ratios = series_mean(np.abs(values[:, lag:] - values[:, :-lag])) / usual
            powers.append(np.log(np.median(np.fmin(ratios, lag)) + 1e-9) / np.log(lag))
        return NaiveErrors(max(float(size), 0.1), float(np.clip(0.15 + max(powers), 0.1, 0.5)))

    @cached_property
    def conditions(self) -> Conditions:
        """Choose the conditions that these errors can speak for."""
        return replace(self._plain_conditions, disagreement=self._usual_disagreement())

    def _usual_disagreement(self) -> tuple[float, float] | None:
        """Fit its size and its growth with the step. None if members are as good as one."""
        found = [s.disagreement for s in self.stretches if s.disagreement is not None]
        if not (found and len(self.rows)):
            return None
        sizes = (np.concatenate(found, axis=-1) / self.unit).swapaxes(0, 1)
        medians = {
            step: np.median(size[size > LEAST_DISAGREEMENT])
            for step, size in zip(self.measured, sizes, strict=True)
            if (size > LEAST_DISAGREEMENT).any()
        }
        if not medians:
            return None
        steps, logs = np.log([*medians]), np.log([*medians.values()])
        power = np.polyfit(steps, logs, 1)[0] if len(steps) > 1 else 0.5
        return float(np.exp(np.mean(logs - power * steps))), float(power)

    @cached_property
    def _plain_conditions(self) -> Conditions:
        """Choose those that need no forecast."""
        needs, (season, days) = self.needs, self.needs.pace
        span = int(np.ptp(self.targets.clip(max=self.sample.last))) + 1
        cycles = [("season", min(season // 2, 4))] if 1 < season <= span / 1.5 else []
        for name in ("week", "year") if days else ():
            period = needs.pace.steps_in(name)
            if 1.5 * season < period <= span / 0.95:
                cycles.append((f"phase of {name}", 2))
        numbers, labels = [], []
        for name in (*needs.leading_lags, *needs.spreads):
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
            conditions.of_series(
                call, response, known, unit, stretch.forecasts, stretch.disagreement
            ),
            map(self._of_rows, conditions.of_target(call, self.tile)),
        ):
            yield np.broadcast_to(column, stretch.forecasts.shape)

    @cached_property
    def _calls(self) -> list[tuple[Call, np.ndarray]]:
        """Each stretch's call, and the profiles as they were before it, as in real use."""
        fields = {field for field, _ in self._plain_conditions.cycles}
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
        places = later_by(stretch.origins, -self.zero)
        trained = range(assembly.start, assembly.stop)
        return Call(Request(stretch.steps), assembly, places, False, trained)

    def _of_rows(self, array: np.ndarray) -> np.ndarray:
        return array if len(array) == 1 else array[self.rows]


def log_offset_of(needs: Needs) -> float | None:
    """Return the offset of the logarithm that every design starts with, if there is one."""
    firsts = {
        next((t for t in design.transforms if not isinstance(t, FillForward)), None)
        for design in needs.designs
    }
    log = firsts.pop() if len(firsts) == 1 else None
    return log.offset if isinstance(log, Log) else None

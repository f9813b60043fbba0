"""Fitting and predicting with the default learner for whole tiles of series at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xforecast.features.columns import TARGET, WEIGHT, Channel, Column, as_slice
from xforecast.features.differences import Difference
from xforecast.features.panel import Panel, distinct
from xforecast.learners.engine import Outputs, Ownership, Parameters
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.linear.anchors import Lags
from xforecast.learners.linear.extent import Extent, recent_mean
from xforecast.learners.linear.linear_engine import LinearEngine
from xforecast.learners.linear.moments import Moments, Owned
from xforecast.learners.linear.ranges import RANGE_MARGIN, trusted_range
from xforecast.learners.linear.shrinkage import NO_PLACES, Corrected, in_proportion, solve_anchored
from xforecast.learners.linear.spike_guard import SpikeGuard
from xforecast.learners.linear.spikes import guard_lags


@dataclass(frozen=True)
class AnchoredEngine(LinearEngine):
    """Solves ``AnchoredRidge``. A step with no rows gets the blend of simple forecasts alone."""

    @property
    def outputs(self) -> Outputs:
        """Coefficients and intercepts in raw units, the step, and the limits of the guards."""
        ranges = ((len(self._ranged),), np.float64)
        guards = {"low": ranges, "high": ranges} if len(self._ranged) else {}
        return {
            **super().outputs,
            "step": ((), np.int64),
            "spike_limit": ((), np.float64),
            "level": ((), np.float64),
            **guards,
        }

    @property
    def unsure(self) -> np.ndarray:
        """The places of the columns whose coefficients' covariance a subclass wants."""
        return NO_PLACES

    def summarise(self, panel: Panel, ownership: Ownership) -> tuple[Owned, Extent]:
        """Measure each owner's extent and moments, once spikes are taken out."""
        jumps, level = self._spikes.measure(panel)
        panel, times = self._spikes.for_training(panel, jumps), np.s_[:, panel.start : panel.stop]
        low, high = ranges = np.empty((2, panel.n_series, len(self._ranged_channels)))
        for number, channel in enumerate(self._ranged_channels):
            values = distinct(panel.channels[channel])[times]
            low[:, number], high[:, number] = np.fmin.reduce(values, -1), np.fmax.reduce(values, -1)
        weights = panel.channels[WEIGHT][times] if WEIGHT in panel.channels else None
        recent = recent_mean(panel.channels[TARGET][times], weights)
        extent = Extent.of(ownership.owner, jumps, level, recent, ranges)
        return super().summarise(panel, ownership), extent

    def merge(self, summaries: Iterable[tuple[Owned, Extent]]) -> tuple[Owned, Extent]:
        """Join moments and extents owner by owner."""
        extents = []

        def moments() -> Iterator[Owned]:
            for measured, extent in summaries:
                extents.append(extent)
                yield measured

        merged = super().merge(moments())
        if len(extents) == 1:
            return merged, extents[0]
        return merged, Extent(*map(np.concatenate, zip(*extents, strict=True))).by_owner()

    def solve(self, summary: tuple[Owned, Extent], n_owners: int) -> Parameters:
        """Solve the owners that have data, and leave the rest missing."""
        (owners, moments), extent = summary
        if not len(owners):
            return self._unfitted(n_owners)
        places = np.searchsorted(extent.owners, owners)
        level, recent, mean_jump = extent.means[:, places]
        lags, n_changes = self._lags, extent.n_changes[places]
        recent = recent if self._reads_levels else None
        solution = solve_anchored(moments, lags, n_changes, recent, self.unsure)
        if self._reads_levels:
            size, jump, *signed = extent.smallest[places].T
            # Series on both sides of zero, such as anomalies, have a mean that is no scale.
            jump_share = np.where(np.max(signed, axis=0) < 0, 1, jump / mean_jump)
            solution = in_proportion(solution, moments, lags, size, jump_share)
        solved = {"n_rows": moments.n_rows, **self._reported(solution, moments)}
        solved |= self._terms(solution, moments)
        solved["spike_limit"] = extent.spike_limit[places, None]
        solved["level"] = level[:, None]
        solved["step"] = self._lags.steps[None, :, -1]
        if len(ranged := self._ranged_measured):
            number = {channel: i for i, channel in enumerate(self._ranged_channels)}
            read = [[number[t.predictors[i].channel] for i in ranged] for t in self._measured]
            low, high = extent.low[places][:, read], extent.high[places][:, read]
            columns = [self.tables[0].predictors[i] for i in self._ranged]
            # A column less its level has another range than its channel, which its rows bound.
            centred = np.array([bool(c.baseline) for c in columns])
            low, high = (np.where(centred, np.nan, end) for end in (low, high))
            # Other series follow a trend as the lags do, and only a spike should be held back.
            free = [
                c.channel[0] == "across" or c.variable in self.design.companions for c in columns
            ]
            margins = np.where(free, 1, RANGE_MARGIN)
            solved["low"], solved["high"] = trusted_range(
                moments, ranged, low, high, solution.unexplained, margins
            )
        return self._placed(solved, owners, n_owners)

    def predict(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> np.ndarray:
        """Predict, and do so afresh for the rows in which a transform or feature hides a spike."""
        calm = len(origins) > 1 and self._is_calm(parameters, owner, panel, origins)
        guards = {k: v for k, v in parameters.items() if not (calm and k == "spike_limit")}
        values = super().predict(guards, owner, panel, origins)
        if not self._spikes.hidden_from_rows:
            return values
        owner = owner * (len(parameters["coef"]) > 1)
        limit, level = (parameters[name][owner, 0] for name in ("spike_limit", "level"))
        if spiky := self._spikes.with_spikes(panel, origins, limit, level):
            series, origin, cleaned = spiky
            at = range(cleaned.stop - 1, cleaned.stop)
            redone = super().predict(parameters, owner[series], cleaned, at)[..., 0]
            # The caller adds each target's baseline, which still holds the spike.
            for place, target in enumerate(t for table in self.tables for t in table.targets):
                if target.baseline:
                    redone[:, place] += target.read_baseline(cleaned.channels, at)[:, 0]
                    redone[:, place] -= target.read_baseline(panel.channels, origins)[
                        series, origin
                    ]
            values[series, :, origin] = redone
        return values

    def learner(self, parameters: Parameters) -> AnchoredRidge:
        """Put the solution into an estimator that knows what its columns are."""
        learner = super().learner(parameters)
        learner.set_params(
            lags=self._lag_numbers.tolist(),
            step=list(self.design.horizon) if self.design.multioutput else int(parameters["step"]),
            season=self.design.pace.season,
            differenced=self._differenced,
        )
        learner.spike_limit_ = float(self._row_limit(parameters))
        learner.level_ = float(parameters["level"])
        ranges = (parameters.get(name, np.empty(0)) for name in ("low", "high"))
        return learner.with_ranges(self._ranged, *ranges)

    def _reported(self, solution: Corrected, moments: Moments) -> dict[str, np.ndarray]:
        """Let a subclass give more outputs."""
        return {}

    def _guard(
        self, block: np.ndarray, places: list[int], parameters: Parameters, table: int
    ) -> None:
        numbers = self._lag_numbers[places]
        if numbers.any() and "spike_limit" in parameters:
            is_lag = as_slice(np.flatnonzero(numbers))
            limit, level = (
                np.broadcast_to(values[:, :1], block.shape[1:])
                for values in (self._row_limit(parameters), parameters["level"])
            )
            guard_lags(block[is_lag], numbers[is_lag], limit, level)
        elif len(self._ranged) and not numbers.any():
            _, rows, columns = np.intersect1d(places, self._ranged, return_indices=True)
            low, high = (parameters[k][:, table, columns].T[..., None] for k in ("low", "high"))
            block[rows] = np.clip(block[rows], low, high)

    def _is_calm(
        self, parameters: Parameters, owner: np.ndarray, panel: Panel, origins: range
    ) -> bool:
        """Tell from the series, far smaller than their rows, that no lag needs a guard."""
        lags = self.design.response_lags
        if not lags or lags[-1] - lags[0] >= len(lags):
            return False
        first = max(origins[0] + 1 - lags[-1], panel.start)
        read = panel.channels[self._lag_channel][:, first : origins[-1] + 1]
        limit = self._row_limit(parameters)[owner * (len(parameters["coef"]) > 1), :1]
        return bool((np.abs(np.diff(read)) <= limit).all())

    def _row_limit(self, parameters: Parameters) -> np.ndarray:
        """Return the spike limit for a row's lags: none, if `predict` sees to spikes itself."""
        return parameters["spike_limit"] + (np.inf if self._spikes.hidden_from_rows else 0)

    @cached_property
    def _spikes(self) -> SpikeGuard:
        # Every step is described, so that taking them in several passes changes nothing.
        return SpikeGuard(self.design, self.encoded(self.design.tables))

    @property
    def _eliminates(self) -> bool:
        return not len(self.unsure)

    @property
    def _differenced(self) -> bool:
        return bool(self.design.transforms_of(Difference))

    @property
    def _reads_levels(self) -> bool:
        """Whether there are lags, and they and the targets are neither changes nor centred."""
        design = self.design
        return bool(design.response_lags) and not (design.centre_window or self._differenced)

    def _lags_equal_targets(self, panel: Panel) -> bool:
        if not super()._lags_equal_targets(panel):
            return False
        # A spike that a predictor explains is left among the targets alone.
        lags, targets = panel.channels[self._lag_channel], panel.channels[TARGET]
        return lags is targets or not (np.abs(lags - targets) > 0).any()

    @property
    def _needs_step_one(self) -> bool:
        # An issued forecast is read only for the steps that were asked for.
        design = self.design
        return bool(design.response_lags) and not design.multioutput and not design.issued

    @cached_property
    def _lag_numbers(self) -> np.ndarray:
        columns = self.tables[0].predictors
        return np.array([1 - c.offset if c.role == "response lag" else 0 for c in columns], int)

    @cached_property
    def _lags(self) -> Lags:
        steps = np.array([[target.offset for target in t.targets] for t in self._measured])
        step_one = self._needs_step_one or (self.design.multioutput and steps[0, 0] == 1)
        # With no lags, the blend is the mean, and an average has to carry the whole level.
        columns = self._measured[0].predictors if self.design.response_lags else ()
        averages = tuple(i for i, column in enumerate(columns) if self._follows_level(column))
        season = self.design.pace.season
        numbers = np.delete(self._lag_numbers, self._eliminated)
        return Lags(numbers, steps, season, self._differenced, step_one, averages)

    def _follows_level(self, column: Column) -> bool:
        """Say whether a column is a feature that rises with the response, one for one."""
        is_own = column.channel[0] == "window" and column.variable == self.design.response
        return is_own and column.channel[1].statistic in ("mean", "min", "max")

    @cached_property
    def _ranged(self) -> np.ndarray:
        """The places of the predictors that are clipped to a range.

        Indicators are not, nor are lags and their rolling averages, which must follow a trend.
        """
        return np.flatnonzero(
            [
                not (c.channel == self._lag_channel or (c.span and self._follows_level(c)))
                and c.level is None
                for c in self.tables[0].predictors
            ]
        )

    @cached_property
    def _ranged_measured(self) -> np.ndarray:
        """Their places among the columns that are measured."""
        return self._ranged - len(self._eliminated) * (self._ranged >= self._eliminated.stop)

    @cached_property
    def _ranged_channels(self) -> list[Channel]:
        read = (
            table.predictors[i].channel for table in self._measured for i in self._ranged_measured
        )
        return list(dict.fromkeys(read))

    @property
    def _varying_with_step(self) -> list[int]:
        return sorted({*super()._varying_with_step, *self._ranged.tolist()})

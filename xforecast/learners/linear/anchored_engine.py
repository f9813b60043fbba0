"""Fitting and predicting with the default learner for whole tiles of series at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xforecast.features.columns import TARGET, WEIGHT, Channel, as_slice
from xforecast.features.differences import Difference
from xforecast.features.panel import Panel, counted
from xforecast.learners.engine import Outputs, Ownership, Parameters
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.linear.anchors import Lags
from xforecast.learners.linear.guards import Jumps, clip_spikes, guard_lags, trusted_range
from xforecast.learners.linear.linear_engine import LinearEngine
from xforecast.learners.linear.moments import Owned
from xforecast.learners.linear.shrinkage import solve_anchored


class Extent(NamedTuple):
    """How far each owner's data ranged."""

    owners: np.ndarray
    spike_limit: np.ndarray
    n_changes: np.ndarray
    low: np.ndarray  # (owner, channel)
    high: np.ndarray

    def by_owner(self) -> Extent:
        """Combine the entries that have one owner, and sort them."""
        order = np.argsort(self.owners, kind="stable")
        owners, starts = np.unique(self.owners[order], return_index=True)
        # A pool takes its widest spike limit, so that no series loses its usual peaks.
        parts = zip((np.fmax, np.add, np.fmin, np.fmax), self[1:], strict=True)
        return Extent(owners, *(how.reduceat(part[order], starts) for how, part in parts))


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
            **guards,
        }

    def summarise(self, panel: Panel, ownership: Ownership) -> tuple[Owned, Extent]:
        """Measure each owner's extent, and its moments once spikes are clipped."""
        times = np.s_[:, panel.start : panel.stop]
        jumps = Jumps.of(self._weighted(panel, self._lag_channel), self._lag_numbers.max(initial=0))
        limit = jumps.spike_limit if self._clips_spikes else np.full(panel.n_series, np.inf)
        low, high = np.empty((2, panel.n_series, len(self._ranged_channels)))
        for number, channel in enumerate(self._ranged_channels):
            low[:, number] = np.fmin.reduce(panel.channels[channel][times], axis=-1)
            high[:, number] = np.fmax.reduce(panel.channels[channel][times], axis=-1)
        extent = Extent(ownership.owner, limit, jumps.n_changes, low, high).by_owner()
        # A time with no weight sets no limit, but is still read as a lag.
        spiky = (jumps.largest > limit) | (WEIGHT in panel.channels and self._clips_spikes)
        if spiky.any():
            panel = self._without_spikes(panel, spiky, limit[spiky])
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
        solution = solve_anchored(moments, self._lags, extent.n_changes[places])
        solved = {"n_rows": moments.n_rows, **solution._asdict()}
        solved["spike_limit"] = extent.spike_limit[places, None]
        solved["step"] = self._lags.steps[None, :, -1]
        if len(self._ranged):
            number = {channel: i for i, channel in enumerate(self._ranged_channels)}
            read = [[number[t.predictors[i].channel] for i in self._ranged] for t in self._measured]
            seen = extent.low[places][:, read], extent.high[places][:, read]
            solved["low"], solved["high"] = trusted_range(
                moments, self._ranged, seen[0], seen[1], solution.unexplained
            )
        return self._placed(solved, owners, n_owners)

    def learner(self, parameters: Parameters) -> AnchoredRidge:
        """Put the solution into an estimator that knows what its columns are."""
        learner = super().learner(parameters)
        learner.set_params(
            lags=self._lag_numbers.tolist(),
            step=list(self.design.horizon) if self.design.multioutput else int(parameters["step"]),
            season=self.design.pace.season,
            differenced=self._differenced,
        )
        learner.spike_limit_ = float(parameters["spike_limit"])
        ranges = (parameters.get(name, np.empty(0)) for name in ("low", "high"))
        return learner.with_ranges(self._ranged, *ranges)

    def _guard(
        self, block: np.ndarray, places: list[int], parameters: Parameters, table: int
    ) -> None:
        numbers = self._lag_numbers[places]
        if numbers.any():
            is_lag = as_slice(np.flatnonzero(numbers))
            limit = np.broadcast_to(parameters["spike_limit"][:, :1], (block.shape[1], 1))
            lags = block[is_lag]
            # Most series need nothing, which is cheaper to find out than to act on.
            jumps = np.abs(lags[1:] - lags[:-1]).max(axis=(0, 2), initial=0)
            if (needy := ~(jumps <= limit[:, 0])).any():
                lags[:, needy] = guard_lags(lags[:, needy], numbers[is_lag], limit[needy])
        elif len(self._ranged):
            _, rows, columns = np.intersect1d(places, self._ranged, return_indices=True)
            low, high = (parameters[k][:, table, columns].T[..., None] for k in ("low", "high"))
            block[rows] = np.clip(block[rows], low, high)

    def _without_spikes(self, panel: Panel, spiky: np.ndarray, limit: np.ndarray) -> Panel:
        """Clip these series' lags, and their targets unless a predictor may explain them."""
        times, channels = slice(panel.start, panel.stop), dict(panel.channels)

        def clipped(channel: Channel, values: np.ndarray) -> np.ndarray:
            result = panel.channels[channel].copy()
            result[spiky, times] = clip_spikes(values[spiky].T, limit).T
            return result

        lagged = self._lag_channel
        channels[lagged] = clipped(lagged, panel.channels[lagged][:, times])
        if self._lags_equal_targets and WEIGHT not in channels:
            # An estimated gap is read as a lag, but is never a target.
            channels[TARGET] = np.where(np.isnan(channels[TARGET]), np.nan, channels[lagged])
        elif not self._has_predictors:
            channels[TARGET] = clipped(TARGET, self._weighted(panel, TARGET))
        return replace(panel, channels=channels)

    @staticmethod
    def _weighted(panel: Panel, channel: Channel) -> np.ndarray:
        """Return a channel over the data's times, with NaN at those that have no weight."""
        times = np.s_[:, panel.start : panel.stop]
        values = panel.channels[channel][times]
        weights = panel.channels.get(WEIGHT)
        return values if weights is None else counted(values, weights[times])

    @property
    def _has_predictors(self) -> bool:
        return bool(self.design.predictor_lags or self.design.leading_lags)

    @property
    def _differenced(self) -> bool:
        return bool(self.design.transforms_of(Difference))

    @property
    def _clips_spikes(self) -> bool:
        return bool(self.design.response_lags) and not self._differenced

    @property
    def _lags_equal_targets(self) -> bool:
        return super()._lags_equal_targets and not self._has_predictors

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
        return Lags(self._lag_numbers, steps, self.design.pace.season, self._differenced, step_one)

    @cached_property
    def _ranged(self) -> np.ndarray:
        """The places of the predictors that are clipped to a range: not lags or indicators."""
        columns = self.tables[0].predictors
        return np.flatnonzero([c.role != "response lag" and c.level is None for c in columns])

    @cached_property
    def _ranged_channels(self) -> list[Channel]:
        read = (table.predictors[i].channel for table in self._measured for i in self._ranged)
        return list(dict.fromkeys(read))

    @property
    def _varying_with_step(self) -> list[int]:
        return sorted({*super()._varying_with_step, *self._ranged.tolist()})

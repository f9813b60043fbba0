"""Keeping a response's spikes out of every channel that is made from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xforecast.features.columns import FILLED, TARGET, WEIGHT, Channel, Table
from xforecast.features.design import Design
from xforecast.features.differences import Difference, FillForward
from xforecast.features.panel import Panel, counted, derive, distinct
from xforecast.features.seasonal_lags import Seasonal
from xforecast.features.windows import Rolling
from xforecast.learners.linear.spikes import (
    Jumps,
    guard_lags,
    latest_level,
    rare_events,
    without_spikes,
)


class Spiky(NamedTuple):
    """Rows that read a spike."""

    series: np.ndarray
    origin: np.ndarray  # its place among the origins
    cleaned: Panel  # a series for each row, without the spike, whose last time is the origin


@dataclass(frozen=True)
class SpikeGuard:
    """Finds spikes in the response before it is differenced, centred or summarised."""

    design: Design
    tables: Sequence[Table]

    @cached_property
    def hidden_from_rows(self) -> bool:
        """Whether a row mixes a spike into other values, so that its lags alone cannot undo it."""
        design = self.design
        rolls = any(w.variable == design.response for w in self._bounded.windows)
        reshapes = design.centre_window or design.transforms_of(Difference)
        return bool(rolls or reshapes or design.seasonal_lags)

    def measure(self, panel: Panel) -> tuple[Jumps, np.ndarray]:
        """Return each series' jumps and latest level, from the times that have weight."""
        design, values = self.design, _weighted(panel, self._source)
        differenced = sum(difference.lag for difference in design.transforms_of(Difference))
        jumps = Jumps.of(values, max((differenced, *design.response_lags)), design.pace.season)
        return jumps, latest_level(values)

    def for_training(self, panel: Panel, jumps: Jumps) -> Panel:
        """Take spikes out of what rows read, and of the targets that no predictor explains."""
        # A time with no weight sets no limit, but is still read as a lag.
        weighted = WEIGHT in panel.channels
        spiky = np.flatnonzero((np.inf if weighted else jumps.largest) > jumps.spike_limit)
        if not len(spiky):
            return panel
        part, limit = panel.take(spiky), jumps.spike_limit[spiky]
        times = np.s_[:, panel.start : panel.stop]
        source, targets = part.channels[self._source].copy(), part.channels[TARGET].copy()
        source[times] = without_spikes(source[times].T, limit).T
        cleaned = without_spikes(_weighted(part, TARGET).T, limit).T if weighted else source[times]
        # An estimated gap is read as a lag, but is never a target.
        kept = np.isnan(targets[times]) | self._explained(part)
        targets[times] = np.where(kept, targets[times], cleaned)

        channels = dict(panel.channels)
        changed = {TARGET: targets, **derive(self._unfilled, self.design.response, source)}
        for channel, values in changed.items():
            channels[channel] = channels[channel].copy()
            channels[channel][spiky] = values
        return replace(panel, channels=channels)

    def with_spikes(
        self, panel: Panel, origins: range, limit: np.ndarray, level: np.ndarray
    ) -> Spiky | None:
        """Find the rows that read a spike, given each series' limit and latest level.

        Whether a value is a spike depends on those that follow it, so it differs by origin.
        """
        span, values = self._bounded.memory, panel.channels[self._source]
        series, number = self._reading_a_jump(values, origins, limit)
        if not len(series):
            return None
        ahead = self.design.horizon[-1]
        times = np.asarray(origins)[number, None] + np.arange(1 - span, ahead + 1)
        read = times.clip(0, values.shape[-1] - 1)
        past = np.where(times[:, :span] < 0, np.nan, values[series[:, None], read[:, :span]])
        guarded = past.copy()
        guard_lags(guarded.T[::-1], np.arange(span), limit[series], level[series])
        guarded += 0 * past  # a gap stays one
        changed = np.flatnonzero((np.abs(guarded - past) > 0).any(axis=-1))
        if not len(changed):
            return None
        places = series[changed, None], read[changed]
        source = np.pad(guarded[changed], [(0, 0), (0, ahead)], constant_values=np.nan)
        derived = derive(self._bounded, self.design.response, source)
        others = {k: v[places] for k, v in panel.channels.items() if k not in derived}
        return Spiky(series[changed], number[changed], Panel(others | derived, 0, span))

    def _reading_a_jump(
        self, values: np.ndarray, origins: range, limit: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the series and origin numbers of the rows that read a jump above ``limit``."""
        span = self._bounded.memory
        first = max(origins[0] + 1 - span, 0)
        values = values[:, first : origins[-1] + 1]
        seen = (np.abs(np.diff(values, prepend=np.nan)) > limit[:, None]).cumsum(axis=-1)
        ends = np.asarray(origins) - first
        return np.nonzero(seen[:, ends] > seen[:, np.maximum(ends + 1 - span, 0)])

    def _explained(self, panel: Panel) -> np.ndarray:
        """Mark the (series, time) targets for which some predictor reads a rare event."""
        distances: dict[tuple[Channel, int | None], set[int]] = {}
        for table in self.tables:
            for column in table.predictors:
                if column.role in ("predictor", "leading"):
                    found = distances.setdefault((column.channel, column.level), set())
                    found.update(target.offset - column.offset for target in table.targets)
        n_times = panel.stop - panel.start
        explained = np.zeros((panel.n_series, n_times), bool)
        for (channel, level), found in distances.items():
            values = distinct(panel.channels[channel])[:, panel.start : panel.stop]
            rare = rare_events(values if level is None else 1.0 * (values == level))
            for distance in found.intersection(range(n_times)):
                explained[:, distance:] |= rare[:, : n_times - distance]
        return explained

    @property
    def _source(self) -> Channel:
        return FILLED if self.design.transforms_of(Difference) else ("value", self.design.response)

    @cached_property
    def _unfilled(self) -> Design:
        """The design for a response whose gaps have been filled already."""
        transforms = (t for t in self.design.transforms if not isinstance(t, FillForward))
        return replace(self.design, transforms=tuple(transforms))

    @cached_property
    def _bounded(self) -> Design:
        """The same without the features that read the whole past, which keep to their range."""
        features = (f for f in self.design.features if isinstance(f, Rolling | Seasonal))
        return replace(self._unfilled, features=tuple(features))


def _weighted(panel: Panel, channel: Channel) -> np.ndarray:
    """Return a channel over the data's times, with NaN at those that have no weight."""
    times = np.s_[:, panel.start : panel.stop]
    values, weights = panel.channels[channel][times], panel.channels.get(WEIGHT)
    return values if weights is None else counted(values, weights[times])

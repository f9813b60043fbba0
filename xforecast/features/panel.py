"""The channels that columns read, built for a tile of series."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from xforecast.features.columns import FILLED, LEVEL, TARGET, Channel, as_slice
from xforecast.features.design import Design
from xforecast.features.differences import Difference, FillForward
from xforecast.features.gaps import estimate_gaps, longest_gap
from xforecast.features.seasons import Timeline
from xforecast.features.transforms import Standardize, ValueTransform
from xforecast.features.windows import PastStatistic, Rolling, State, trailing_mean

Carried = dict[PastStatistic, State]


@dataclass(frozen=True)
class Panel:
    """(series, time) channels on one regular clock. The data's times are ``start`` to ``stop``.

    Missing values pad both ends, so that any column can be read at any origin.
    """

    channels: dict[Channel, np.ndarray]
    start: int
    stop: int

    @property
    def n_series(self) -> int:
        """How many series it holds."""
        return len(self.channels[TARGET])

    @property
    def shared(self) -> frozenset[Channel]:
        """The channels that are one row, broadcast to every series."""
        return frozenset(key for key, v in self.channels.items() if len(distinct(v)) < len(v))

    def take(self, series: np.ndarray) -> Panel:
        """Select series, each at most once. What is shared, or a run of neighbours, is a view."""
        rows, shared = as_slice(series), self.shared
        channels = {
            k: v[slice(len(series)) if k in shared else rows] for k, v in self.channels.items()
        }
        return replace(self, channels=channels)


def distinct(values: np.ndarray) -> np.ndarray:
    """Return a channel's one row if it is broadcast to every series, or else all its rows."""
    return values if values.strides[0] else values[:1]


def counted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Blank the times that have no weight, such as an outage, unless a series has no others."""
    weighted = weights > 0
    return np.where(weighted | ~weighted.any(axis=-1, keepdims=True), values, np.nan)


def learn_transforms(design: Design, values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Learn every value transform from a training response; return (series, number)."""
    learnt = [np.empty((len(values), 0))]
    differences: list[Difference] = []
    for transform in design.transforms:
        if isinstance(transform, Difference):
            differences.append(transform)
        elif isinstance(transform, ValueTransform):
            seen = values
            for difference in differences:
                seen = difference.apply(seen)
            learnt.append(transform.learn(seen, timeline))
            if isinstance(transform, Standardize) and differences:
                # Differences lose any constant, so only their scale is left to remove.
                learnt[-1][:, 0] = 0
            values = transform.apply(values, learnt[-1], timeline)
    return np.hstack(learnt)


def apply_transforms(
    design: Design, values: np.ndarray, learnt: np.ndarray, timeline: Timeline
) -> np.ndarray:
    """Take a (series, time) response into the units that learners see."""
    for transform, numbers in _with_numbers(design, learnt):
        values = transform.apply(values, numbers, timeline)
    return values


def undo_transforms(
    design: Design, values: np.ndarray, learnt: np.ndarray, timeline: Timeline
) -> np.ndarray:
    """Take (series, time) values back to the response's units."""
    for transform, numbers in reversed(_with_numbers(design, learnt)):
        values = transform.undo(values, numbers, timeline)
    return values


def _with_numbers(design: Design, learnt: np.ndarray) -> list[tuple[ValueTransform, np.ndarray]]:
    pairs, used = [], 0
    for transform in design.transforms_of(ValueTransform):
        pairs.append((transform, learnt[:, used : used + transform.size]))
        used += transform.size
    return pairs


def recent_level(design: Design, values: np.ndarray) -> np.ndarray:
    """Return what `WindowCenter` takes off the rows of each (series, origin)."""
    return trailing_mean(values, design.centre_window)


def derive(
    design: Design, name: str, values: np.ndarray, carried: Carried | None = None, fresh: int = 0
) -> dict[Channel, np.ndarray]:
    """Build the channels that come from one variable.

    With ``carried``, running features resume from their state before the last ``fresh`` times,
    cover those times alone, and leave their new state in it.
    """
    channels: dict[Channel, np.ndarray] = {}
    for fill in design.transforms_of(FillForward):
        values = fill.apply(values)
    if name == design.response:
        for difference in design.transforms_of(Difference):
            channels.setdefault(FILLED, values)
            values = difference.apply(values)
        if design.centre_window:
            channels[LEVEL] = recent_level(design, values)
    channels["value", name] = values
    for window in design.windows:
        if window.variable != name:
            continue
        if carried is None or isinstance(window, Rolling):
            state = window.scan(values)
        else:
            state = window.scan(values[:, -fresh:], carried[window])
            carried[window] = tuple(part[:, -1:] for part in state)
        feature = window.finish(state)
        if LEVEL in channels and window.statistic != "std":
            # A sum holds the level once for each value present, and a spread not at all.
            times_held = state[0] if window.statistic == "sum" else 1
            feature = feature - times_held * channels[LEVEL][:, -feature.shape[-1] :]
        channels["window", window] = feature
    return channels


def build_channels(
    design: Design,
    variables: Mapping[str, np.ndarray],
    timeline: Timeline,
    learnt: np.ndarray,
    stretches: Mapping[str, Sequence[slice]],
) -> dict[Channel, np.ndarray]:
    """Build every channel of the response, the predictors and the clock, keeping labels.

    A variable's gaps are estimated within the first of its ``stretches`` of time that can do so.
    """
    variables, used = dict(variables), 0
    for name, own in design.responses.items():
        variables[name] = apply_transforms(own, variables[name], learnt[:, used:], timeline)
        used += sum(transform.size for transform in own.transforms_of(ValueTransform))
    channels = {TARGET: variables[design.response]}
    for name in (design.response, *design.observed, *design.known_ahead):
        values = variables[name]
        if design.fills_gaps and name in design.known_ahead:
            channels["plan", name] = values
        if name in design.estimated:
            if name in design.categorical:
                values = FillForward(longest_gap(design.pace)).apply(values)
            else:
                first, *others = (estimate_gaps(values, s, design.pace) for s in stretches[name])
                values = reduce(
                    lambda kept, more: np.where(np.isnan(kept), more, kept), others, first
                )
        derived = derive(design.responses.get(name, design), name, values)
        if name in design.companions:  # these two keys are for the response that is forecast
            derived = {("level", name) if k == LEVEL else k: v for k, v in derived.items()}
            derived.pop(FILLED, None)
        channels |= derived
    channels |= {("value", name): variables[name] for name in design.static}
    for feature in design.clock_readers:
        for name, values in zip(feature.names, feature.compute(timeline), strict=True):
            channels["clock", name] = values[None]
    return channels


def to_codes(labels: np.ndarray, levels: Sequence[object]) -> np.ndarray:
    """Number labels by their place in ``levels``. An unseen one is -1 and a missing one NaN."""
    found, uniques = pd.factorize(labels.ravel())
    places = {level: code for code, level in enumerate(levels)}
    codes = np.array([*(places.get(label, -1) for label in uniques), np.nan], dtype=float)
    return codes[found].reshape(labels.shape)

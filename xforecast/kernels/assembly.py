"""Placing a tile's raw arrays on one regular clock, and building its panel."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xforecast.features.columns import WEIGHT, Channel
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.features.panel import (
    Panel,
    build_channels,
    counted,
    learn_transforms,
    recent_level,
    to_codes,
)
from xforecast.features.seasons import Timeline
from xforecast.kernels.field_channels import field_channels
from xforecast.kernels.tiles import Tile

LEARNT = "learnt"  # each series' transform numbers
HAS_DATA = "has_data"
NAIVE_ERROR = "naive_error"  # each series' seasonal-naive error in training
NEVER_NEGATIVE = "never_negative"
GROUP = "group"
RANK = "rank"
RUN_OF_TIMES = 400


class Piece(NamedTuple):
    """Part of a variable: from the history, the data or the future."""

    key: Hashable  # of its array in the tile
    # A slice or indices of the panel's times for its values in turn. For an issued forecast,
    # the (step, time) places in its flattened (origin, horizon) axes, with -1 for none.
    slots: slice | np.ndarray


@dataclass(frozen=True)
class Assembly:
    """How the arrays of any tile become a panel ``width`` times wide."""

    needs: Needs
    pieces: Mapping[str, tuple[Piece, ...]]
    width: int
    start: int
    stop: int
    timeline: Timeline
    n_steps: int  # how far beyond an origin it can be read
    began: int = 0  # where training did

    @property
    def times(self) -> slice:
        """The part of the panel that the data covers."""
        return slice(self.start, self.stop)

    def ticks(self, zero: int) -> range:
        """Return those times as ticks, given the tick of the panel's first slot."""
        return range(zero + self.start, zero + self.stop)

    def variable(self, tile: Tile, name: str) -> np.ndarray:
        """Return (series or 1, time) values, with one time for a static variable."""
        parts = [(tile.flat(key), slots) for key, slots in self.pieces[name]]
        numeric = (
            all(part.dtype.kind in "fiu" for part, _ in parts) or name not in self.needs.categorical
        )
        n_series = max(len(part) for part, _ in parts)
        width = 1 if name in self.needs.static else self.width
        values = np.empty((n_series, width), float if numeric else object)
        slots = parts[0][1]
        if isinstance(slots, slice):
            values[:, : slots.start] = values[:, slots.stop :] = np.nan
        else:
            values[...] = np.nan
        for part, slots in parts:
            _place(part, values, slots)
        return refuse_infinite(values, name) if numeric else values

    def issue(self, tile: Tile, name: str, step: int) -> np.ndarray:
        """Return (series or 1, origin) values of an issued forecast for one step."""
        values, number = np.full((1, 1), np.nan), self.issued_steps.index(step)
        for key, slots in self.pieces[name]:
            issues, places = tile.flat(key), np.asarray(slots)[number]
            values = np.where(places >= 0, issues.reshape(len(issues), -1)[:, places], values)
        return refuse_infinite(values, name)

    def counted(self, tile: Tile, response: np.ndarray, until: int) -> np.ndarray:
        """Blank the times before ``until`` that have no weight, if the data has the weights."""
        if (name := self.needs.weights) is None or name not in self.pieces:
            return response
        given = self.given(name)
        given[max(until, 0) :] = False
        kept = response.copy()
        kept[:, given] = counted(response[:, given], self.variable(tile, name)[:, given])
        return kept

    def learn(
        self, design: Design, tile: Tile, response: np.ndarray, n_held_out: int = 0
    ) -> np.ndarray:
        """Learn the transforms from the times that have weight, less the last ``n_held_out``."""
        times = slice(self.start, self.stop - n_held_out)
        timeline, learnt = {k: v[times] for k, v in self.timeline.items()}, []
        for name, own in design.responses.items():
            values = response if own is design else self.variable(tile, name)
            values = self.counted(tile, values, times.stop) if own.n_learnt else values
            learnt.append(learn_transforms(own, values[:, times], timeline))
        return np.hstack(learnt)

    def channels(
        self, design: Design, tile: Tile, response: np.ndarray, learnt: np.ndarray
    ) -> dict[Channel, np.ndarray]:
        """Build every channel as (series or 1, time or 1), keeping labels."""
        names = (*design.observed, *design.known_ahead, *design.static)
        variables = {design.response: response, **{n: self.variable(tile, n) for n in names}}
        stretches = {name: self._stretches(name) for name in design.estimated}
        channels = build_channels(design, variables, self.timeline, learnt, stretches)
        for feature, variable in design.across.items():
            own = channels["value", design.response][:, self.times]
            for label, part in zip(feature.labels, field_channels(feature, tile, own), strict=True):
                name = f"{variable}_{label}"
                values = np.empty((*part.shape[:-1], self.width), part.dtype)
                values[..., : self.start] = values[..., self.stop :] = np.nan
                values[..., self.times] = part
                channels["across", name] = values = values.reshape(-1, self.width)
                if design.centre_window and variable == design.response:
                    channels["level", name] = recent_level(design, values.astype(float))
        for name in (*design.issued, *design.spreads):
            for step in self.issued_steps:
                channels["issue", name, step] = self.issue(tile, name, step)
        if design.weights is not None and design.weights in self.pieces:
            channels[WEIGHT] = self.variable(tile, design.weights)
            if (channels[WEIGHT] < 0).any():
                raise ValueError(f"The weights {design.weights!r} must not be negative.")
        return channels

    def panel(self, design: Design, tile: Tile, response: np.ndarray, learnt: np.ndarray) -> Panel:
        """Build the panel that learners read, with categories as codes."""
        channels = self.channels(design, tile, response, learnt)
        for channel, levels in design.channel_levels.items():
            channels[channel] = to_codes(channels[channel], levels)
        shape = (tile.size, self.width)
        full = {
            k: v if v.shape == shape else np.broadcast_to(v, shape) for k, v in channels.items()
        }
        return Panel(full, self.start, self.stop)

    def given(self, name: str) -> np.ndarray:
        """Mark the times at which a variable was passed, missing or not."""
        given = np.zeros(self.width, bool)
        for piece in self.pieces[name]:
            given[piece.slots] = True
        return given

    def _stretches(self, name: str) -> list[slice]:
        """List the times to estimate gaps from. Those before training are a last resort."""
        stop = self.stop
        if name in self.needs.known_ahead:  # feeding back moves the origin into the plan
            stop = max(stop, int(np.flatnonzero(self.given(name))[-1]) + 1)
        since_training = [slice(self.began, stop)] * (self.start < self.began < stop)
        return [*since_training, slice(self.start, stop)]

    @property
    def issued_steps(self) -> tuple[int, ...]:
        """The steps that issued forecasts are read for."""
        return self.needs.steps_up_to(self.n_steps)


def _place(part: np.ndarray, values: np.ndarray, slots: slice | np.ndarray) -> None:
    """Copy (series, time) values to their slots."""
    if not isinstance(slots, slice) or len(part) == 1 or part.strides[1] <= part.strides[0]:
        values[:, slots] = part
        return
    # Where time varies slowest in memory, a run of times at once stays in the cache.
    for first in range(0, part.shape[1], RUN_OF_TIMES):
        run = np.s_[:, first : first + RUN_OF_TIMES]
        values[:, slots][run] = part[run]


def learnt_in(tile: Tile, design: Design) -> np.ndarray:
    """Return the (series, number) results of a design's transforms from a tile's state."""
    return tile.flat(LEARNT) if design.n_learnt else np.empty((1, 0))


def refuse_infinite(values: np.ndarray, name: str) -> np.ndarray:
    """Return the values of a variable if none is infinite."""
    if np.isinf(values).any():
        raise ValueError(
            f"{name!r} holds infinite values. Mark them as missing first: "
            f"ds[{name!r}] = ds[{name!r}].where(np.isfinite)."
        )
    return values

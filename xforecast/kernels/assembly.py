"""Placing a tile's raw arrays on one regular clock, and building its panel."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xforecast.features.columns import WEIGHT, Channel
from xforecast.features.design import Design
from xforecast.features.panel import Panel, build_channels, counted, learn_transforms, to_codes
from xforecast.features.seasons import Timeline
from xforecast.kernels.tiles import Tile

LEARNT = "learnt"  # each series' transform numbers
HAS_DATA = "has_data"
SCALE = "scale"  # each series' seasonal-naive error in training
GROUP = "group"
RANK = "rank"


class Piece(NamedTuple):
    """Part of a variable: from the history, the data or the future."""

    key: Hashable  # of its array in the tile
    # A slice or indices of the panel's times for its values in turn. For an issued forecast,
    # the (step, time) places in its flattened (origin, horizon) axes, with -1 for none.
    slots: Any


@dataclass(frozen=True)
class Assembly:
    """How the arrays of any tile become a panel ``width`` times wide."""

    design: Design
    pieces: Mapping[str, tuple[Piece, ...]]
    width: int
    start: int
    stop: int
    timeline: Timeline
    n_steps: int  # how far beyond an origin it can be read

    def variable(self, tile: Tile, name: str) -> np.ndarray:
        """Return (series or 1, time) values, with one time for a static variable."""
        parts = [(tile.flat(key), slots) for key, slots in self.pieces[name]]
        numeric = (
            all(part.dtype.kind in "fiu" for part, _ in parts)
            or name not in self.design.categorical
        )
        n_series = max(len(part) for part, _ in parts)
        width = 1 if name in self.design.static else self.width
        values = np.empty((n_series, width), float if numeric else object)
        slots = parts[0][1]
        if isinstance(slots, slice):
            values[:, : slots.start] = values[:, slots.stop :] = np.nan
        else:
            values[...] = np.nan
        for part, slots in parts:
            values[:, slots] = part
        return refuse_infinite(values, name) if numeric else values

    def learn(self, tile: Tile, response: np.ndarray, n_held_out: int = 0) -> np.ndarray:
        """Learn the transforms from the times that have weight, less the last ``n_held_out``."""
        design, times = self.design, slice(self.start, self.stop - n_held_out)
        values = response[:, times]
        if design.n_learnt and design.weights is not None and design.weights in self.pieces:
            values = counted(values, self.variable(tile, design.weights)[:, times])
        return learn_transforms(design, values, {k: v[times] for k, v in self.timeline.items()})

    def channels(self, tile: Tile, response: np.ndarray, learnt: np.ndarray) -> dict[Channel, Any]:
        """Build every channel as (series or 1, time or 1), keeping labels."""
        design = self.design
        names = (*design.observed, *design.known_ahead, *design.static)
        variables = {design.response: response, **{n: self.variable(tile, n) for n in names}}
        channels = build_channels(design, variables, self.timeline, learnt)
        for name in design.issued:
            for number, step in enumerate(self.issued_steps):
                values = np.full((1, 1), np.nan)
                for key, places in self.pieces[name]:
                    issues = tile.flat(key)
                    found = issues.reshape(len(issues), -1)[:, places[number]]
                    values = np.where(places[number] >= 0, found, values)
                channels["issue", name, step] = refuse_infinite(values, name)
        if design.weights is not None and design.weights in self.pieces:
            channels[WEIGHT] = self.variable(tile, design.weights)
            if (channels[WEIGHT] < 0).any():
                raise ValueError(f"The weights {design.weights!r} must not be negative.")
        return channels

    def panel(self, tile: Tile, response: np.ndarray, learnt: np.ndarray) -> Panel:
        """Build the panel that learners read, with categories as codes."""
        channels = self.channels(tile, response, learnt)
        for channel, levels in self.design.channel_levels.items():
            channels[channel] = to_codes(channels[channel], levels)
        shape = (tile.size, self.width)
        full = {
            k: v if v.shape == shape else np.broadcast_to(v, shape) for k, v in channels.items()
        }
        return Panel(full, self.start, self.stop)

    @property
    def issued_steps(self) -> tuple[int, ...]:
        """The steps that issued forecasts are read for."""
        return self.design.steps_up_to(self.n_steps)


def refuse_infinite(values: np.ndarray, name: str) -> np.ndarray:
    """Return the values of a variable if none is infinite."""
    if np.isinf(values).any():
        raise ValueError(
            f"{name!r} holds infinite values. Mark them as missing first: "
            f"ds[{name!r}] = ds[{name!r}].where(np.isfinite)."
        )
    return values

"""The description of a prepared column, and the code that reads one from the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

#: A channel is a (series, time) array that columns read at an offset from the origin. This is
#: its key: a kind such as "value" or "window", then whatever identifies it within that kind.
Channel = tuple[Any, ...]
Channels = Mapping[Channel, Any]
Origins = range | np.ndarray
Times = TypeVar("Times", range, Origins)

TARGET: Channel = ("target",)  # the response after its pointwise transforms
FILLED: Channel = ("filled",)  # the same with gaps filled, before any differencing
LEVEL: Channel = ("level",)  # the mean that WindowCenter removes
WEIGHT: Channel = ("weight",)


class Column(NamedTuple):
    """One column of a prepared table.

    Attributes
    ----------
    name : str
        The name in the table, such as ``"sales_Lag2"``.
    variable : str
        The variable or calendar field it comes from.
    role : str
        ``"predictor"``, ``"response lag"``, ``"leading"``, ``"feature"``, ``"static"``
        or ``"response"``.
    offset : int
        The time it is read at, in steps after the origin: 0 is the origin itself.
    span : int or None
        How many times, ending at ``offset``, it summarises. None means the whole past.
    categorical : bool
        Whether it holds labels.

    Examples
    --------
    >>> import xforecast as xf
    >>> lag = xf.datasets.el_nino().direct.prepare("sst", response_lags=[12]).columns(1)[0]
    >>> lag.name, lag.role, lag.offset
    ('sst_Lag12', 'response lag', -11)
    """

    name: str
    variable: str
    role: str
    offset: int
    channel: Channel
    span: int | None = 1
    categorical: bool = False
    # How many times up to the origin must lie inside the data; None if it needs no data.
    reach: int | None = None
    # Whether its offset depends on the step, as a leading predictor's does.
    moves: bool = False
    # (channel, offset, factor) terms to subtract, such as the window's mean or last season's value.
    baseline: tuple[tuple[Channel, int, float], ...] = ()
    # On an indicator column, the code of the category it marks.
    level: int | None = None
    # A channel whose value at the origin multiplies it, such as a wave of the season.
    factor: Channel | None = None

    def read(self, channels: Channels, origins: Origins) -> np.ndarray:
        """Return the column's values at these origins, as a view where possible."""
        values = shifted(channels[self.channel], origins, self.offset)
        if self.level is not None:
            return np.where(np.isnan(values), np.nan, values == self.level)
        values = values - self.read_baseline(channels, origins) if self.baseline else values
        return values * shifted(channels[self.factor], origins, 0) if self.factor else values

    def read_baseline(self, channels: Channels, origins: Origins) -> np.ndarray:
        """Return what ``read`` subtracts."""
        terms = [
            shifted(channels[channel], origins, offset)
            if factor == 1
            else shifted(channels[channel], origins, offset) * factor
            for channel, offset, factor in self.baseline
        ]
        return sum(terms[1:], terms[0])


class Table(NamedTuple):
    """The columns of one learner: one step's, or every step's for a multi-output learner."""

    predictors: tuple[Column, ...]
    targets: tuple[Column, ...]
    # The earliest origin, counted from the first time, whose row lies inside the data.
    first_origin: int

    @property
    def columns(self) -> tuple[Column, ...]:
        """The predictors, then the responses."""
        return self.predictors + self.targets

    @property
    def last_step(self) -> int:
        """The furthest step predicted."""
        return self.targets[-1].offset

    def read_weights(self, channels: Channels, origins: Origins) -> np.ndarray | None:
        """Return each row's weight: its targets' mean weight, or 0 if any has none."""
        if WEIGHT not in channels:
            return None
        weights = np.stack([shifted(channels[WEIGHT], origins, t.offset) for t in self.targets])
        return np.where((weights > 0).all(axis=0), weights.mean(axis=0), 0.0)


def spread_name(name: str) -> str:
    """Name the spread between the members of an issued forecast."""
    return f"{name}_Spread"


def later_by(times: Times, by: int) -> Times:
    """Add to each time. A range stays one, so that reading at it copies nothing."""
    if isinstance(times, range):
        return range(times.start + by, times.stop + by, times.step)
    return times + by


def shifted(values: np.ndarray, origins: Origins, offset: int) -> np.ndarray:
    """Read the last axis at ``origins + offset``."""
    if isinstance(origins, range):
        return values[..., origins.start + offset : origins.stop + offset : origins.step]
    return values[..., origins + offset]


def stack(
    columns: Sequence[Column], channels: Channels, origins: Origins, out: np.ndarray | None = None
) -> np.ndarray:
    """Build columns side by side, with shape (column, *series, origin)."""
    shape = (len(columns), *channels[TARGET].shape[:-1], len(origins))
    block = np.empty(shape) if out is None else out
    for place, column in enumerate(columns):
        block[place] = column.read(channels, origins)
    return block


def as_slice(places: np.ndarray) -> slice | np.ndarray:
    """Turn consecutive indices into a slice, which selects without copying."""
    consecutive = len(places) and (np.diff(places) == 1).all()
    return slice(int(places[0]), int(places[-1]) + 1) if consecutive else places

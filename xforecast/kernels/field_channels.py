"""Turning what the passes over a whole field gave into one tile's channels."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np

from xforecast.features.across import EOF, AcrossSeries, GroupMean
from xforecast.kernels.tiles import Tile

FIELD = "field"  # values after their transforms, or what is made of them, along time
MEAN, MEMBERSHIP = "mean", "membership"


def key_of(feature: AcrossSeries, name: Hashable) -> Hashable:
    """Return the key in a tile of one of a feature's arrays."""
    return "across", feature, name


def field_channels(feature: AcrossSeries, tile: Tile, own: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (*series or 1, time) values for each label. ``own`` is what the series' lags read."""
    if isinstance(feature, EOF):
        yield from tile.flat(key_of(feature, FIELD)).swapaxes(0, 1)
    elif isinstance(feature, GroupMean):
        key = key_of(feature, FIELD)
        place = tile.index_into(tile.arrays[key].shape[: len(tile.shape)])
        yield tile.compact(key)[place, tile.flat(key_of(feature, MEMBERSHIP))]
    else:
        own, own_mean = own.reshape(*tile.shape, -1), tile.arrays[key_of(feature, MEAN)]
        for offset in feature.offsets:
            values, mean = (tile.arrays[key_of(feature, (name, offset))] for name in (FIELD, MEAN))
            if np.isnan(values.min()):
                # A missing neighbour is taken to be as far from its own mean as the cell is.
                values = np.where(np.isnan(values), own + np.nan_to_num(mean - own_mean), values)
            yield np.broadcast_to(values, own.shape)

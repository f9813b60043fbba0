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
    """Yield (series or 1, time) values for each label. ``own`` is what the series' lags read."""
    if isinstance(feature, EOF):
        yield from tile.flat(key_of(feature, FIELD)).swapaxes(0, 1)
    elif isinstance(feature, GroupMean):
        key = key_of(feature, FIELD)
        place = tile.index_into(tile.arrays[key].shape[: len(tile.shape)])
        yield tile.compact(key)[place, tile.flat(key_of(feature, MEMBERSHIP))]
    else:
        own_mean = tile.flat(key_of(feature, MEAN))
        for offset in feature.offsets:
            values, mean = (tile.flat(key_of(feature, (name, offset))) for name in (FIELD, MEAN))
            if (missing := np.isnan(values)).any():
                # A missing neighbour is taken to be as far from its own mean as the cell is.
                values = np.where(missing, own + np.nan_to_num(mean - own_mean), values)
            yield values

"""Ensembles: members are equally likely runs of one system, and observations are one more run."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np

from xforecast.kernels.tiles import Array

REALIZATION = "realization"
_NAMES = (REALIZATION, "member", "member_id", "ensemble_member")


def is_members(dim: Hashable, attrs: Mapping[Hashable, object]) -> bool:
    """Tell whether a dimension lists ensemble members, by its standard name or else its own."""
    return str(attrs.get("standard_name", dim)) in _NAMES


def mean_and_spread(members: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of the members that are present.

    The variance is unbiased, since hindcasts often have fewer members than later forecasts.
    """
    present = ~np.isnan(members)
    count = present.sum(axes, keepdims=True)
    total = np.where(present, members, 0).sum(axes, float, keepdims=True)
    mean = total / np.where(count > 0, count, np.nan)
    squares = (np.where(present, members - mean, 0) ** 2).sum(axes, keepdims=True)
    spread = np.sqrt(squares / np.where(count > 0, np.maximum(count - 1, 1), np.nan))
    return mean.squeeze(axes), spread.squeeze(axes)


def over_members(array: Array, axes: tuple[int, ...]) -> Array:
    """Give one more member the mean of what the others learnt, and the marks that most have."""
    if not axes:
        return array
    mean = np.expand_dims(mean_and_spread(array, axes)[0], axes)
    return mean > 0.5 if array.dtype == bool else mean

"""Combining several forecasts into one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

CENTRAL_SHARE = 0.4
RUN = 2**13
DISAGREEMENT = "disagreement"  # what an ensemble returns beside its forecasts, for their widths


def blended(
    forecasts: Sequence[np.ndarray], shares: Sequence[float], central: float = CENTRAL_SHARE
) -> np.ndarray:
    """Average the forecasts that make up the ``central`` part of the shares, value by value.

    Like a median, this ignores a member that goes astray on one series. Where some forecasts are
    missing, the rest take their shares.
    """
    flat = [values.ravel() for values in forecasts]
    result = np.empty_like(flat[0])
    for start in range(0, len(result), RUN):
        values = np.stack([member[start : start + RUN] for member in flat], dtype=float)
        result[start : start + RUN] = Ranked.of(values, central).central_mean(np.asarray(shares))
    return result.reshape(forecasts[0].shape)


def disagreement(
    forecasts: Sequence[np.ndarray], shares: Sequence[float], combined: np.ndarray
) -> np.ndarray:
    """Return how far the forecasts that are present lie from their combination, on average."""
    total, weight = np.zeros((2, *combined.shape))
    for values, share in zip(forecasts, shares, strict=True):
        distance = np.abs(values - combined)
        present = np.isfinite(distance)
        total += share * np.where(present, distance, 0)
        weight += share * present
    return total / np.where(weight > 0, weight, np.nan)


class Ranked(NamedTuple):
    """(member, value) forecasts, made ready to be averaged with many different shares."""

    values: np.ndarray  # with 0 for a missing one, and sorted for each value if ``member`` is set
    present: np.ndarray  # as 1 or 0, in the members' own order
    member: np.ndarray | None  # whose each value is; one past the last member if it is missing
    central: float

    @classmethod
    def of(cls, forecasts: np.ndarray, central: float) -> Ranked:
        """Sort the members' forecasts, unless all of them are to count."""
        present = np.isfinite(forecasts)
        values = np.where(present, forecasts, 0)
        if central == 1:
            return cls(values, present.astype(float), None, central)
        order = np.ascontiguousarray(forecasts.argsort(axis=0))
        member = np.where(np.take_along_axis(present, order, axis=0), order, len(order))
        values = np.take_along_axis(values, order, axis=0)
        return cls(values, present.astype(float), member, central)

    def central_mean(self, shares: np.ndarray) -> np.ndarray:
        """Weigh each forecast by how much of its share lies in the middle of the ranking."""
        total = np.einsum("m,mv->v", shares, self.present)
        total[total == 0] = np.nan
        if self.member is None:
            return np.einsum("m,mv->v", shares, self.values) / total
        reached = np.append(shares, 0.0).take(self.member)
        for rank in range(1, len(reached)):  # much faster than cumsum along a short first axis
            reached[rank] += reached[rank - 1]
        low, high = (total * (1 + side * self.central) / 2 for side in (-1, 1))
        np.minimum(np.maximum(reached, low, out=reached), high, out=reached)
        for rank in reversed(range(len(reached))):
            reached[rank] -= reached[rank - 1] if rank else low
        return np.einsum("mv,mv->v", reached, self.values) / (high - low)

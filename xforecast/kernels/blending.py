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
    """(member, value) forecasts, sorted for each value."""

    values: np.ndarray
    member: np.ndarray
    present: np.ndarray
    central: float

    @classmethod
    def of(cls, forecasts: np.ndarray, central: float) -> Ranked:
        """Sort the members' forecasts."""
        member = np.ascontiguousarray(forecasts.argsort(axis=0))
        values = np.take_along_axis(forecasts, member, axis=0)
        present = np.isfinite(values)
        return cls(np.where(present, values, 0), member, present, central)

    def central_mean(self, shares: np.ndarray) -> np.ndarray:
        """Weigh each forecast by how much of its share lies in the middle of the ranking."""
        reached = shares[self.member] * self.present
        for rank in range(1, len(reached)):  # much faster than cumsum along a short first axis
            reached[rank] += reached[rank - 1]
        reached /= np.where(reached[-1] > 0, reached[-1], np.nan) * self.central
        inside = np.clip(reached + (0.5 - 0.5 / self.central), 0, 1)
        return np.einsum("mv,mv->v", np.diff(inside, axis=0, prepend=0), self.values)

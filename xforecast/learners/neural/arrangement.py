"""Turning a table's columns into the network's inputs: past sequence, known future and context."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xforecast.features.columns import Column

MOST_PATCHES = 12
ABSENT = -1  # the index of the column of zeros that `arrange` appends


class Arrangement(NamedTuple):
    """Where a network's inputs lie in the table, and how they are scaled."""

    sequence: np.ndarray  # (patch, value) column numbers, oldest first
    ahead: np.ndarray  # (step, value) columns of what is known at each target time
    context: np.ndarray  # the static columns and window statistics
    own: np.ndarray  # the columns of response lags, whose mean is the row's level
    centre: np.ndarray  # (column,)
    scale: np.ndarray  # (column,)
    levels: np.ndarray  # the middle and half the range of the levels seen in training
    target: np.ndarray  # the centre and scale of the targets, less their level

    @classmethod
    def learn(
        cls, rows: np.ndarray, targets: np.ndarray, columns: Sequence[Column], patch: int | None
    ) -> Arrangement:
        """Arrange the predictors, and learn their scales from some training rows."""
        predictors, responses = columns[: rows.shape[1]], columns[rows.shape[1] :]
        timed: dict[tuple[str, str, int | None], dict[int, int]] = defaultdict(dict)
        context = []
        for place, column in enumerate(predictors):
            kind = column.channel[0]
            if column.role == "static" or kind == "window":
                context.append(place)
            else:
                time = column.channel[-1] if kind == "issue" else column.offset
                timed[column.role, column.variable, column.level][time] = place
        # A differenced or centred target has no level left to remove.
        own = [i for i, column in enumerate(predictors) if column.role == "response lag"]
        own = [] if responses[0].baseline else own

        level = _level(rows, own)
        values = rows.copy()
        values[:, own] -= level
        centre, scale = np.zeros(len(predictors)), np.ones(len(predictors))
        # All times of a variable share a scale, as they share the network's weights.
        for places in (*(list(at.values()) for at in timed.values()), *([i] for i in context)):
            if predictors[places[0]].level is None:
                centre[places], scale[places] = _centre_and_scale(values[:, places])
        return cls(
            _patches(list(timed.values()), patch),
            _at_targets([at for at in timed.values() if max(at) > 0], responses),
            np.array(context, int),
            np.array(own, int),
            centre,
            scale,
            np.array([(level.max() + level.min()) / 2, np.ptp(level) / 2 or 1.0]),
            np.array(_centre_and_scale(targets - level)),
        )

    def arrange(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return the (row, patch, value) sequence, (row, step, value) future and context."""
        level = _level(rows, self.own)
        values = np.column_stack([rows, np.zeros(len(rows))])
        values[:, self.own] -= level
        values[:, :-1] = (values[:, :-1] - self.centre) / self.scale
        # The level is an input so that forecasts can revert to a mean. It is clipped to its
        # training range, so that the network does not extrapolate that effect along a trend.
        seen = np.clip((level - self.levels[0]) / self.levels[1], -1, 1)
        context = np.column_stack([values[:, self.context], seen])
        return [values[:, self.sequence], values[:, self.ahead], context]

    def scale_targets(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Take targets into the network's units."""
        return (targets - _level(rows, self.own) - self.target[0]) / self.target[1]

    def restore_targets(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Take the network's outputs back to the table's units."""
        return outputs * self.target[1] + self.target[0] + _level(rows, self.own)


def plain_columns(n_predictors: int, n_targets: int) -> list[Column]:
    """Describe a plain table as one variable's lags, latest first, and the steps after them."""
    lags = [Column("x", "x", "predictor", -back, ("value", "x")) for back in range(n_predictors)]
    return lags + [Column("y", "y", "response", 1 + i, ("target",)) for i in range(n_targets)]


def _level(rows: np.ndarray, own: Sequence[int] | np.ndarray) -> np.ndarray:
    return rows[:, own].sum(axis=1, keepdims=True) / max(len(own), 1)


def _centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    centre, scale = float(values.mean()), float(values.std())
    return centre, scale if scale > 1e-12 * abs(centre) else 1.0


def _patches(variables: list[dict[int, int]], patch: int | None) -> np.ndarray:
    """Lay the past out in time order, ``patch`` times to a row, padded at its old end."""
    past = [at for at in variables if min(at) <= 0]
    times = sorted({time for at in past for time in at if time <= 0})
    if not times:
        return np.full((1, 1), ABSENT)
    patch = min(patch or math.ceil(len(times) / MOST_PATCHES), len(times))
    places = [[at.get(time, ABSENT) for at in past] for time in times]
    padding = [[ABSENT] * len(past)] * (-len(times) % patch)
    return np.array(padding + places).reshape(-1, patch * len(past))


def _at_targets(variables: list[dict[int, int]], responses: Sequence[Column]) -> np.ndarray:
    """Return the (step, value) columns known ahead, at those lags that every step has."""
    steps = [response.offset for response in responses]
    places = [
        [at[step - lag] for step in steps]
        for at in variables
        for lag in (steps[0] - time for time in at)
        if all(step - lag in at for step in steps)
    ]
    return np.array(places, int).reshape(-1, len(steps)).T

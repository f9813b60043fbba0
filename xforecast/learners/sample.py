"""The checked rows that an estimator is fitted to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

#: Rows are prepared in parts that stay in the processor's cache.
PART_ROWS = 8_192


class Sample(NamedTuple):
    """Checked rows, with weights whose mean is 1 so that their units do not matter."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def of(
        cls,
        estimator: BaseEstimator,
        X: ArrayLike,
        y: ArrayLike | None,
        weights: ArrayLike | None,
        reset: bool = True,
    ) -> Sample:
        """Check the rows that an estimator was given, and drop those with no weight."""
        tags = get_tags(estimator)
        table, y = validate_data(
            estimator,
            X,
            y,
            reset=reset,
            dtype=np.float64,
            multi_output=tags.target_tags.multi_output,
            ensure_all_finite="allow-nan" if tags.input_tags.allow_nan else True,
        )
        target = np.asarray(y, float)
        if weights is None:
            return cls(table, target, None)
        weights = np.asarray(weights, float)
        if weights.shape != (len(table),) or not 0 <= weights.min() <= weights.max() < np.inf:
            raise ValueError("Give one finite weight of at least 0 for each row.")
        if not (kept := weights > 0).any():
            raise ValueError("Every weight is zero, so there is nothing to learn from.")
        if not kept.all():
            table, target, weights = table[kept], target[kept], weights[kept]
        return cls(table, target, weights / weights.mean())

    def at(self, rows: slice | np.ndarray) -> Sample:
        """Select rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Sample(self.X[rows], self.y[rows], weights)

    def error(self, predicted: ArrayLike) -> float:
        """Return the weighted mean squared error of a prediction."""
        squares = np.square(self.y - predicted).reshape(len(self.y), -1).mean(axis=1)
        return float(np.average(squares, weights=self.weights))


def row_parts(n_rows: int) -> Iterator[slice]:
    """Split rows into runs of ``PART_ROWS``."""
    return (slice(start, start + PART_ROWS) for start in range(0, n_rows, PART_ROWS))

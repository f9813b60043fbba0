"""Keeping a predictor near the range that training saw it in."""

from __future__ import annotations

import numpy as np

from xforecast.learners.linear.moments import Moments, diagonal

#: The share of its range by which a predictor that explains nothing may leave that range.
RANGE_MARGIN = 0.15


def trusted_range(
    moments: Moments,
    places: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    unexplained: np.ndarray,
    margins: np.ndarray | float = RANGE_MARGIN,
) -> tuple[np.ndarray, np.ndarray]:
    """Widen the range of the columns at ``places``, without end as the noise falls to nothing.

    ``low`` and ``high`` may cover times that are not among a table's rows. No row can lie
    further from the mean than the root of the sum of squares, so that bounds the range too.
    """
    mean = moments.mean[..., places]
    row_weight = moments.divisor / np.maximum(moments.n_rows, 1)
    reach = np.sqrt(diagonal(moments.scatter)[..., places] / row_weight[..., None])
    low, high = np.fmax(low, mean - reach), np.fmin(high, mean + reach)
    margin = margins * np.abs(high - low) / np.sqrt(unexplained)[..., None]
    return low - margin, high + margin

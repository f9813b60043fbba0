"""Replacing values by bin numbers before boosting.

scikit-learn's own binning takes as long as fitting twenty trees, and far longer with weights.
It is quick on columns that are already binned.
"""

from __future__ import annotations

import numpy as np

N_BINS = 64
# The quantiles of the bin edges. They are denser in the tails, where promotions and peaks lie.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, N_BINS - 1)) ** 2


def learn_edges(table: np.ndarray) -> np.ndarray:
    """Return (edge, column) values midway between neighbouring values, padded with inf."""
    edges = np.full((N_BINS - 1, table.shape[1]), np.inf, table.dtype)
    for place, column in enumerate(table.T):
        ordered = np.sort(column[~np.isnan(column)])
        distinct = np.unique(ordered)
        middles = distinct[:-1] / 2 + distinct[1:] / 2
        if len(middles) > len(edges):
            quantiles = ordered[(_QUANTILES * (len(ordered) - 1)).astype(int)]
            middles = middles[np.unique(np.searchsorted(distinct[:-2], quantiles))]
        edges[: len(middles), place] = middles
    return edges


def to_bins(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count the edges below each value. NaN stays NaN."""
    table = np.asfortranarray(table)
    counts, above = np.zeros_like(table, np.uint8), np.empty_like(table, bool)
    # With so few edges, comparing against each is several times quicker than a binary search.
    for edge in edges:
        counts += np.greater(table, edge, out=above).view(np.uint8)
    return np.where(np.isnan(table), table, counts)

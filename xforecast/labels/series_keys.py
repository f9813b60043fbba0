"""A number for each series that follows from its labels, wherever it lies in the data."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from xforecast.labels.source import Source


def series_keys(source: Source, dims: Iterable[Hashable]) -> np.ndarray:
    """Hash each series' labels along some dimensions, which a selection may have left scalar."""
    keys = np.zeros(source.shape, np.uint64)
    # Scenarios get the same luck, so that their samples differ only by their plans.
    for dim in set(dims).difference(source.scenarios):
        labels = source.labels(dim)
        listed = range(source.variable.sizes.get(dim, 1)) if labels is None else labels
        texts = np.array([f"{dim}={label}" for label in listed], object)
        shape = [-1 if other == dim else 1 for other in source.dims]
        keys += pd.util.hash_array(texts, categorize=False).reshape(shape)
    return keys

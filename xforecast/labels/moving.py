"""Moving arrays between sets of series: to a selection of them, or to other dimensions."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import xarray as xr

from xforecast.checks import listing
from xforecast.kernels.tiles import Array
from xforecast.labels.source import Source

Indexer = int | slice | Sequence[int] | np.ndarray
#: Positions along series dimensions, as ``isel`` takes them, applied one after another.
Selections = tuple[Mapping[Hashable, Indexer], ...]


def moved(array: Array, source: Source, target: Source, selections: Selections = ()) -> Array:
    """Put a (*series, ...) array of one source on another's axes. Length 1 is shared by all."""
    if not selections and source.dims == target.dims:
        return array
    sizes = dict(zip(source.dims or [None], array.shape, strict=False))
    varying = [dim for dim, size in sizes.items() if size > 1]
    own = [("own", number) for number in range(array.ndim - len(sizes))]
    squeezed = array[(*(slice(None) if dim in varying else 0 for dim in sizes), ...)]
    variable = xr.Variable([*varying, *own], squeezed)
    for selection in selections:
        variable = variable.isel(selection, missing_dims="ignore")
    if extra := [dim for dim in varying if dim in variable.dims and dim not in target.dims]:
        raise ValueError(
            f"{source.response!r} varies along {listing(extra)}, and {target.response!r} does "
            "not. Let the modes span it with dims=, or select from it."
        )
    values = variable.transpose(*target.dims, *own, missing_dims="ignore").data
    return values[tuple(slice(None) if d in variable.dims else None for d in target.dims or [None])]

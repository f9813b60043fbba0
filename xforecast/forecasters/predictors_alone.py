"""Forecasting from data that lacks the response, with a model that never reads its past."""

from __future__ import annotations

import numpy as np
import xarray as xr

from xforecast.forecasters.fitted import Fitted
from xforecast.labels.source import Data


def with_blank_responses(fitted: Fitted, data: Data) -> Data:
    """Add as missing values each response that is absent and unread, to give results a shape."""
    needs, dim = fitted.joint_needs, fitted.training.dim
    unread = [name for name in fitted.responses if name not in needs.read_up_to_origin]
    if unread and isinstance(data, xr.DataArray) and data.name in needs.predictor_names:
        data = data.to_dataset()
    if not isinstance(data, xr.Dataset) or dim not in data.dims:
        return data
    if not (absent := [name for name in unread if name not in data.variables]):
        return data

    # Along a dimension that the predictors lack, every trained series is meant.
    axes = [a for a in fitted.training.axes if a.name in data.dims or a.name not in data.coords]
    lacked = [axis for axis in axes if axis.name not in data.dims]
    sizes = {**data.sizes, **{axis.name: axis.size for axis in lacked}}
    labels = {a.name: (a.name, a.labels, a.attrs) for a in lacked if a.labels is not None}
    names = (*needs.observed, *needs.known_ahead)
    predictors = [data.variables[name] for name in names if name in data.variables]
    widest = max((variable.dims for variable in predictors), key=len, default=())
    dims = tuple(dict.fromkeys([*widest, dim, *(axis.name for axis in axes)]))
    floats = [variable.dtype for variable in predictors if variable.dtype.kind == "f"]
    narrow = bool(floats) and all(dtype.itemsize == 4 for dtype in floats)
    blank = np.broadcast_to(np.float32("nan") if narrow else np.nan, [sizes[d] for d in dims])
    return data.assign_coords(labels).assign(dict.fromkeys(absent, (dims, blank)))

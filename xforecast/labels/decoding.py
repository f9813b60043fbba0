"""Masking and unpacking variables whose attributes show that they are still as stored."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.labels.attributes import MISSING, PACKING, RANGES, SCALING, without


def decoded(data: xr.Dataset) -> xr.Dataset:
    """Return the data as ``open_dataset`` would have, lazily and without modifying it."""
    changed = {
        name: _decoded(variable)
        for name, variable in data.variables.items()
        if not PACKING.isdisjoint(variable.attrs) and _is_encoded(name, variable)
    }
    if not changed:
        return data
    coords = {name: changed.pop(name) for name in data.coords if name in changed}
    return data.assign(changed).assign_coords(coords)


def plain_values(variable: xr.Variable) -> np.ndarray:
    """Return a variable's values, with pandas' extension arrays as NumPy ones that use NaN."""
    values = variable.data
    if not isinstance(values, pd.api.extensions.ExtensionArray):
        return np.asarray(values)
    return pd.Series(values).to_numpy(
        float if values.dtype.kind in "fiub" else object, na_value=np.nan
    )


def _is_encoded(name: Hashable, variable: xr.Variable) -> bool:
    if variable.dtype.kind in "fiu" and not SCALING.isdisjoint(variable.attrs):
        return True
    # A dimension has no missing labels, and masking would turn its integers into floats.
    return name not in variable.dims and bool(_missing_markers(variable))


def _missing_markers(variable: xr.Variable) -> list[object]:
    """List the distinct values that stand for missing, in a type that can equal the data's."""
    declared = [value for key in MISSING for value in np.ravel(variable.attrs.get(key, []))]
    markers, kind = pd.Series(declared, dtype=object), variable.dtype.kind
    if kind not in "fiuOU":
        return []
    if kind in "fiu":
        markers = pd.to_numeric(markers, errors="coerce")
    if kind == "f":  # as a float32, -999.9 is not the float64 -999.9
        with np.errstate(over="ignore"):
            markers = markers.astype(f"f{variable.dtype.itemsize}")
    return list(dict.fromkeys(markers.dropna().to_numpy()))


def _decoded(stored: xr.Variable) -> xr.Variable:
    variable = stored.to_base_variable()
    if not isinstance(variable.dtype, np.dtype):
        variable = xr.Variable(variable.dims, plain_values(variable))
    scaling = {key: value for key, value in stored.attrs.items() if key in SCALING}
    # xarray warns when given several markers at once, so each has a pass. Scaling comes last.
    passes = [{"_FillValue": marker} for marker in _missing_markers(stored)] or [{}]
    if "_Unsigned" in scaling:
        passes[0]["_Unsigned"] = scaling.pop("_Unsigned")
    passes[-1] |= scaling
    for attrs in passes:
        variable.attrs, variable.encoding = attrs, {}
        variable = xr.decode_cf(xr.Dataset({None: variable}), decode_times=False).variables[None]
    variable.attrs = without(stored.attrs, PACKING | RANGES if scaling else PACKING)
    variable.encoding = without(stored.encoding, PACKING | {"dtype"})
    return variable

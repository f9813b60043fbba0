"""Lining a user's array up with a window's forecasts, by label and time stamp."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import brief, listing, suggest
from xforecast.evaluation.folds import AXES, Fold
from xforecast.evaluation.views import View
from xforecast.labels.source import Source, as_dataset, check_numeric, labels_of
from xforecast.plot.arrays import SPREAD_DIMS


def named_array(value: object, view: View, role: str) -> xr.DataArray:
    """Return an array, a Dataset's for this response, or a coordinate or variable by its name."""
    if isinstance(value, xr.DataArray):
        return value
    if isinstance(value, xr.Dataset):
        if view.response not in value:
            raise ValueError(
                f"A Dataset for {role}= needs a variable for each response, but has no "
                f"{view.response!r}. Add it, or pass one DataArray."
            )
        return value[view.response]
    if not isinstance(value, str):
        raise TypeError(f"{role}= takes a DataArray or a name, not {brief(value)}.")
    source = view.fold.inputs.source
    if value in view.point.coords:
        return view.point[value]
    if value not in source.data.variables:
        raise ValueError(
            f"There is no {value!r} for {role}=. {suggest(value, source.data.variables)} A "
            "cross-validation has only the variables that the model reads, so pass an array."
        )
    return source.data.assign_coords({source.dim: source.index})[value]


def matched(array: xr.DataArray, view: View, role: str, are_forecasts: bool = False) -> xr.Variable:
    """Return numbers along some of the forecasts' dimensions. Along time, they are the target's.

    Forecasts may have quantiles or samples, and are NaN at the times and steps that they lack.
    """
    fold, name = view.fold, f"{role}="
    check_numeric(array.variable, name, "It must hold numbers.")
    data = as_dataset(array.rename(name), name, "the call")
    wanted = {
        "origin": xr.Variable("origin", np.array(fold.origins)),
        "horizon": xr.Variable("horizon", np.array(fold.steps)),
        fold.inputs.source.dim: xr.Variable(AXES, fold.targets),
    }
    own = tuple(dim for dim in wanted if dim in array.dims)
    spread = tuple(dim for dim in SPREAD_DIMS if are_forecasts and dim in array.dims)
    series = Source.of(view.point.isel(horizon=0, drop=True), None, "origin")
    values = series.array(name, (*own, *spread), data, "the array passed")
    variable = xr.Variable((*(series.dims or [name]), *own, *spread), values)
    variable = variable.squeeze([dim for dim in variable.dims if dim not in array.dims])
    if not own:
        return variable
    needed = xr.Variable(
        AXES, np.isin(fold.targets, np.intersect1d(fold.scored_ticks, fold.inputs.ticks))
    )
    places, found = {}, xr.Variable((), True)
    for dim in own:
        at = _positions(data, dim, fold, name).get_indexer(wanted[dim].values.ravel())
        places[dim] = wanted[dim].copy(data=at.reshape(wanted[dim].shape))
        found = found & (places[dim] >= 0)
        absent = np.unique(
            wanted[dim].set_dims(needed.sizes).values[(needed & (places[dim] < 0)).values]
        )
        # One window of a cross-validation may lie outside the period of a baseline.
        is_of_use = are_forecasts and (fold.scored is not None or (found & needed).any())
        if len(absent) and not is_of_use:
            labels = absent if dim == "horizon" else fold.inputs.clock.stamps(absent)
            raise ValueError(
                f"{name} lacks the {dim} {listing(labels)}. Add them, as NaN if need be."
            )
    return variable.isel(places).where(found)


def read_weights(weights: object, view: View) -> xr.Variable:
    """Line weights up with the forecasts. A missing one is 0."""
    variable = matched(named_array(weights, view, "weights"), view, "weights")
    checked: xr.Variable = xr.apply_ufunc(
        _checked_weights, variable, dask="parallelized", output_dtypes=[float]
    )
    return checked


def _checked_weights(weights: np.ndarray) -> np.ndarray:
    # A pole's cosine can round to just below 0.
    if (weights < -1e-6).any() or np.isinf(weights).any():
        raise ValueError("weights must be finite, and not negative. Use 0 to leave a value out.")
    return np.fmax(weights, 0, dtype=float)


def _positions(data: xr.Dataset, dim: Hashable, fold: Fold, name: str) -> pd.Index:
    """Return the ticks, or the steps, along one of an array's dimensions."""
    labels = labels_of(data, dim)
    if labels is None or not len(labels):
        raise ValueError(f"{name} is matched by label, so it needs labels along {dim!r}.")
    if dim != "horizon":
        return pd.Index(fold.inputs.clock.ticks(labels))
    counts_steps = str(data[dim].attrs.get("units", "1")) in ("", "1", "step", "steps")
    if labels.dtype.kind not in "iuf" or not counts_steps or not labels.is_unique:
        raise ValueError(
            f"The 'horizon' of {name} must count steps of the clock ({fold.inputs.clock}). Give "
            "it distinct whole numbers and no units, with assign_coords."
        )
    return labels

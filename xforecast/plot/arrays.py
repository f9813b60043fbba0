"""Finding time, steps and series in the arrays that are to be drawn."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

import pandas as pd
import xarray as xr

from xforecast.checks import as_tuple, listing
from xforecast.labels.decoding import decoded

SPREAD_DIMS = ("quantile", "sample")
_OBSERVED = "<observed>"  # a name that no coordinate has
_DATES = (pd.DatetimeIndex, pd.PeriodIndex, xr.CFTimeIndex)


def require_array(array: object, name: str) -> None:
    """Refuse anything but a DataArray with values in it."""
    if not isinstance(array, xr.DataArray):
        raise TypeError(f"{name} must be a DataArray, not {type(array).__name__}.")
    if not array.size:
        raise ValueError(f"{name} is empty: its sizes are {dict(array.sizes)}.")


def time_dim(array: xr.DataArray) -> Hashable:
    """Find the dimension along which a forecast or a prediction runs."""
    dims = [dim for dim in array.dims if dim not in ("horizon", *SPREAD_DIMS)]
    stepped = [dim for dim in dims if "horizon" in array.coords and dim in array["horizon"].dims]
    dated = [dim for dim in dims if isinstance(array.indexes.get(dim), _DATES)]
    for candidates in (stepped, dated, [dim for dim in dims if dim == "time"], dims):
        if len(candidates) == 1:
            return candidates[0]
    raise ValueError(
        f"Cannot tell which of the dimensions {array.dims} is time. Keep it with a list, as in "
        ".isel(time=[0]), or rename it to 'time'."
    )


def in_time_order(array: xr.DataArray, dim: Hashable) -> xr.DataArray:
    """Sort by time. On stamps with a time zone, ``sortby`` makes pandas warn."""
    return array.isel({dim: array.get_index(dim).argsort()})


def only_dims(array: xr.DataArray, wanted: Collection[Hashable], remedy: str) -> xr.DataArray:
    """Drop other dimensions of length 1, and refuse longer ones."""
    others = [dim for dim in array.dims if dim not in wanted]
    if long := [dim for dim in others if array.sizes[dim] > 1]:
        raise ValueError(f"There are several values along {listing(long)}. {remedy}")
    return array.squeeze(others)


def same_series(data: xr.Dataset | xr.DataArray, like: xr.DataArray, dim: Hashable) -> xr.DataArray:
    """Pick from observations, by name and label, the series that a result is about."""
    if isinstance(data, xr.Dataset):
        if like.name not in data:
            raise ValueError(f"The data has no variable {like.name!r}. Pass the one to draw.")
        data = data[like.name]
    require_array(data, "The observed data")
    data = decoded(data.to_dataset(name=_OBSERVED))[_OBSERVED].rename(data.name)
    if dim not in data.dims:
        raise ValueError(f"The observed data has no dimension {dim!r}, only {data.dims}.")
    for name in [
        name for name in data.dims if name != dim and name in {*data.indexes} & {*like.coords}
    ]:
        labels = like[name].values
        if absent := [x for x in labels.ravel().tolist() if x not in data.indexes[name]]:
            raise ValueError(f"The observed data has no {name} {listing(absent)}.")
        data = data.sel({name: labels})
    return data


def by_step(array: xr.DataArray, step: int | Iterable[int] | None) -> list[xr.DataArray]:
    """Split an array into the steps asked for, or into all that it has."""
    if "horizon" not in array.coords and "horizon" not in array.dims:
        if step is not None:
            raise ValueError("step= needs a 'horizon' coordinate, and this array has none.")
        return [array]
    steps = array["horizon"]
    have = steps.values.ravel().tolist()
    wanted = have if step is None else list(as_tuple(step))
    if not wanted or any(one not in have for one in wanted):
        raise ValueError(f"Cannot draw step {step}. The steps are {listing(have, 12)}.")
    return [array.isel(dict.fromkeys(steps.dims, have.index(one))) for one in wanted]


def labelled_steps(
    array: xr.DataArray, step: int | Iterable[int] | None, otherwise: str
) -> dict[str, xr.DataArray]:
    """Take the steps asked for, by default the first and the last, and name each for a legend."""
    if step is None and "horizon" in array.dims:
        step = sorted(set(array["horizon"].values[[0, -1]].tolist()))

    def label(part: xr.DataArray) -> str:
        has_step = "horizon" in part.coords and not part["horizon"].ndim
        return f"step {part['horizon'].item()}" if has_step else otherwise

    return {label(part): part for part in ([array] if step is None else by_step(array, step))}

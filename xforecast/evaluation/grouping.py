"""Reading ``by=``, ``over=`` and ``weights=``: which values share a score, and their weights."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from types import EllipsisType
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import as_tuple, brief, listing, suggest
from xforecast.evaluation.folds import AXES
from xforecast.evaluation.matching import matched, named_array, read_weights
from xforecast.evaluation.metrics import Pooling, joint_codes
from xforecast.evaluation.views import View
from xforecast.kernels.scoring import CODES, WEIGHTS
from xforecast.labels.results import stamps_like

Named = str | xr.DataArray | xr.Dataset
By = Named | Sequence[Named] | None
Dims = str | Iterable[Hashable] | EllipsisType | None


class Grouping(NamedTuple):
    """One entry of ``by=``."""

    names: tuple[str, str]  # for its dimension; the second if the first is taken
    labels: pd.Index
    attrs: dict[Hashable, object]
    codes: list[xr.Variable]  # in each window: the place of each value's label, or -1

    @property
    def is_timed(self) -> bool:
        """Whether it varies with the origin."""
        return "origin" in self.codes[0].dims


def read_pooling(
    views: Sequence[View], by: By, over: Dims, weights: Named | None
) -> tuple[Pooling, list[dict[str, xr.Variable]]]:
    """Return what is pooled, and each window's codes and weights."""
    view, keys = views[0], (by,) if isinstance(by, Named) else as_tuple(by)
    kept = [key for key in keys if isinstance(key, str) and key in (*view.series_dims, "horizon")]
    pooled = read_dims(over, view.series_dims, "over=", also=("horizon", "window"))
    if both := [dim for dim in kept if dim in as_tuple(over)]:
        raise ValueError(f"{listing(both)} cannot be in both by= and over=. Choose one.")
    groupings = [_grouping(k, views) for k in keys if not (isinstance(k, str) and k in kept)]
    timed, others = ([g for g in groupings if g.is_timed == kind] for kind in (True, False))
    spanned = {dim for grouping in others for dim in grouping.codes[0].dims}
    dims = [d for d in view.point.dims if d in spanned or (d in pooled and d not in kept)]
    if both := [dim for dim in kept if dim in spanned]:
        raise ValueError(f"by= both keeps {listing(both)} and groups along it. Choose one.")
    names = _dimension_names(groupings, view.point, {*dims, "origin"})
    pooling = Pooling(
        tuple(dims),
        {n: xr.Variable(n, g.labels, g.attrs) for n, g in zip(names, groupings, strict=True)},
        tuple(name for name, g in zip(names, groupings, strict=True) if g.is_timed),
        _joint(others, 0) if others else None,
    )
    parts = [{CODES: _joint(timed, number)} if timed else {} for number in range(len(views))]
    if weights is not None:
        for part, each in zip(parts, views, strict=True):
            part[WEIGHTS] = read_weights(weights, each)
        if not dims and "origin" not in parts[0][WEIGHTS].dims:
            raise ValueError(
                "These weights would change nothing, as each series has its own score. Pool the "
                "series with over=..., or score their mean with .mean(weights=)."
            )
    return pooling, parts


def read_dims(
    dims: Dims, series: Sequence[Hashable], role: str, also: Sequence[str] = ()
) -> tuple[Hashable, ...]:
    """Check names of dimensions. ``...`` stands for all those of the series."""
    names = [name for dim in as_tuple(dims) for name in (series if dim is ... else [dim])]
    for name in names:
        if not isinstance(name, Hashable) or name not in (*series, *also):
            raise ValueError(
                f"{role} takes series dimensions, not {brief(name)}. "
                f"{suggest(name, [*series, *also])}"
            )
    return tuple(dict.fromkeys(names))


def _grouping(key: object, views: Sequence[View]) -> Grouping:
    dim, _, field = key.rpartition(".") if isinstance(key, str) and "." in key else (key, "", "")
    if isinstance(dim, str) and dim in ("origin", "time", views[0].fold.inputs.source.dim):
        like, values = _times(dim, field, views)
        names = (field or str(like.dims[0]), f"{dim}_{field or 'group'}")
    elif isinstance(key, str) and key == "window":
        raise ValueError("To score each window apart, use per_window=True.")
    else:
        like = named_array(key, views[0], "by")
        values, name = like.values.ravel(), "group" if like.name is None else str(like.name)
        names = (name, f"{name}_group")
    numbers, labels = pd.factorize(values, sort=True)
    numbered = xr.DataArray(numbers.reshape(like.shape), like.coords, like.dims)
    codes = [_scored_codes(matched(numbered, view, "by"), view) for view in views]
    used = np.setdiff1d(np.concatenate([np.unique(part) for part in codes]), [-1])
    if not len(used) or not like.ndim:
        raise ValueError(f"by={brief(key)} has no labels that vary among the values scored.")
    codes = [part.copy(data=np.searchsorted(used, part.values, "right") - 1) for part in codes]
    attrs = {key: value for key, value in like.attrs.items() if key in ("long_name", "units")}
    if isinstance(labels, pd.CategoricalIndex):  # which netCDF cannot hold
        labels = np.asarray(labels)
    return Grouping(names, pd.Index(labels[used]).rename(None), attrs, codes)


def _times(dim: str, field: str, views: Sequence[View]) -> tuple[xr.DataArray, pd.Index]:
    """Return every origin or target time as a coordinate, and a field of each in local time."""
    source, clock = views[0].fold.inputs.source, views[0].fold.inputs.clock
    dim, role = (dim, "origin") if dim == "origin" else (source.dim, "target time")
    ticks = [np.ravel(v.fold.origins if dim == "origin" else v.fold.targets) for v in views]
    stamps = stamps_like(source, clock, np.unique(np.concatenate(ticks)))
    like = xr.DataArray(np.zeros(len(stamps)), {dim: xr.Variable(dim, stamps)}, [dim])
    like.attrs["long_name"] = f"{field} of the {role}" if field else role
    if not field:
        return like, stamps
    if isinstance(stamps, pd.PeriodIndex):
        stamps = stamps.to_timestamp()
    elif isinstance(stamps, pd.DatetimeIndex):
        stamps = stamps.tz_localize(None)
    values = getattr(getattr(xr.DataArray(stamps), "dt", None), field, None)
    if not isinstance(values, xr.DataArray):
        raise ValueError(
            f"Times such as {stamps[0]} have no {field!r}. Dates have the fields of xarray's .dt, "
            "such as 'month' and 'season'. For any others, pass a DataArray of labels."
        )
    if field == "season":  # which would otherwise be sorted by the alphabet
        return like, pd.CategoricalIndex(values.values, ["DJF", "MAM", "JJA", "SON"])
    return like, pd.Index(values.values)


def _scored_codes(codes: xr.Variable, view: View) -> xr.Variable:
    """Leave out targets that are not scored, so that they add no empty group."""
    if "origin" in codes.dims:
        scored = xr.Variable(AXES, np.isin(view.fold.targets, view.fold.scored_ticks))
        codes = (codes + 1) * scored - 1
    return codes.fillna(-1).astype(np.int64)


def _joint(groupings: Sequence[Grouping], window: int) -> xr.Variable:
    return joint_codes([g.codes[window] for g in groupings], [len(g.labels) for g in groupings])


def _dimension_names(
    groupings: Sequence[Grouping], like: xr.DataArray, reduced: set[Hashable]
) -> list[str]:
    """Name each grouping as xarray would, unless something else in the result has that name."""
    coords = [name for name, coord in like.coords.items() if reduced.isdisjoint(coord.dims)]
    taken = [like.name, "n", "window", *coords, *(g.names[0] for g in groupings)]
    names = [g.names[taken.count(g.names[0]) > 1] for g in groupings]
    if len(set(names)) < len(names):
        raise ValueError(f"by= needs distinct names, not {listing(names)}. Rename the arrays.")
    return names

"""Scoring labelled forecasts against labelled observations."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import xarray as xr

from xforecast.checks import one_of
from xforecast.evaluation.reducing import Parts, reduce_dims
from xforecast.kernels import scoring
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Request
from xforecast.kernels.scoring import CODES, LEVEL, OBSERVED, UPPER, Metric
from xforecast.labels.datasets import COUNT_ATTRS
from xforecast.labels.results import Coords

#: Errors of point forecasts, for which 0 is perfect.
ERRORS = ("mse", "rmse", "mae", "mape", "smape", "wape", "mase", "rmsse")
QUANTILE_METRICS = ("pinball", "coverage", "crps")
METRICS = (*ERRORS, "r2", "acc", "bias", *QUANTILE_METRICS)
CRPS_LEVELS = (np.arange(20) + 0.5) / 20
# Working dimensions, with names that no data has.
_MOMENT, _GROUP, _DRAW = "<moment>", "<group>", "<draw>"
Sizes = Mapping[Hashable, int]


@dataclass(frozen=True, eq=False)
class Pooling:
    """Which values share a score, besides those of one series and step."""

    dims: tuple[Hashable, ...] = ()  # that are pooled
    labels: Coords = field(default_factory=dict)  # of each dimension of groups
    timed: tuple[Hashable, ...] = ()  # those that vary in time. Each window has their codes.
    codes: xr.Variable | None = None  # of the others, along ``dims``

    def sizes(self, timed: bool) -> dict[Hashable, int]:
        """Return the lengths of the dimensions of groups that vary in time, or of the others."""
        return {dim: v.size for dim, v in self.labels.items() if (dim in self.timed) == timed}


def read_metric(metric: Metric) -> Metric:
    """Return a function as it is, and a name in lower case."""
    return metric if callable(metric) else one_of(str(metric).lower(), "metric", METRICS)


def request_for(metric: Metric, request: Request) -> Request:
    """Ask for evenly spread quantiles if the metric is the CRPS and there are no samples."""
    if metric != "crps" or request.samples:
        return request
    return replace(request, quantiles=CRPS_LEVELS)


def parts_for(
    metric: Metric, observed: xr.Variable, point: xr.DataArray, spread: xr.DataArray | None
) -> dict[str, xr.Variable]:
    """Choose what a metric compares. The arrays are in the same order along shared dimensions."""
    if metric not in QUANTILE_METRICS:
        return {VALUES: point.variable, OBSERVED: observed}
    if metric == "crps" and spread is not None:
        return {VALUES: xr.Variable((*spread.dims[:-1], _DRAW), spread.data), OBSERVED: observed}
    if spread is None or spread.sizes.get("quantile", 0) < 1 + (metric == "coverage"):
        raise ValueError(f"{metric!r} scores quantiles. Pass quantiles=[0.05, 0.95], for example.")
    if metric == "pinball":
        return {VALUES: spread.variable, OBSERVED: observed, LEVEL: spread["quantile"].variable}
    lower, upper = (spread.variable.isel(quantile=end) for end in (0, -1))
    return {VALUES: lower, OBSERVED: observed, UPPER: upper}


def score(
    metric: Metric,
    windows: Sequence[Parts],
    like: xr.DataArray,
    dim: Hashable,
    pooling: Pooling | None = None,
) -> xr.DataArray:
    """Pool the windows' values along ``dim`` into scores, which take the labels of ``like``."""
    pooling = pooling or Pooling()
    if callable(metric):
        name = getattr(metric, "__name__", "loss")
        count, values = _called(metric, windows, dim, pooling)
    else:
        name, (count, _, *moments) = metric, _moments(metric, windows, dim, pooling)
        values = count.copy(data=scoring.finish(metric, [moment.data for moment in moments]))
    kept = set(values.dims) - set(pooling.labels)
    coords = {k: v.variable for k, v in like.coords.items() if set(v.dims) <= kept}
    if LEVEL in windows[0]:
        coords["quantile"] = windows[0][LEVEL]
    counts = xr.Variable(count.dims, count.data.astype(np.int64), COUNT_ATTRS)
    attrs = {"long_name": f"{name} of {like.attrs.get('long_name', like.name or 'the response')}"}
    if "units" in like.attrs and name in ("rmse", "mae", "bias", "pinball", "crps"):
        attrs["units"] = like.attrs["units"]
    if "grid_mapping" in like.attrs:
        attrs["grid_mapping"] = like.attrs["grid_mapping"]
    coords |= {**pooling.labels, count_name(like): counts}
    scores = xr.DataArray(values.astype(like.dtype), coords, attrs={**attrs, "metric": name})
    return scores.rename(like.name).transpose(*pooling.labels, ...)


def count_name(like: xr.DataArray) -> str:
    """Name the coordinate that counts the values scored: ``n``, unless a series label has it."""
    own = "n" in like.coords and like["n"].attrs == COUNT_ATTRS
    return "n_" if "n" in (*like.dims, *like.coords, like.name) and not own else "n"


def joint_codes(codes: Sequence[xr.Variable], sizes: Sequence[int]) -> xr.Variable:
    """Number the combinations of several groupings. A value that one leaves out stays out."""
    joint = codes[0]
    for more, size in zip(codes[1:], sizes[1:], strict=True):
        joint = (joint * size + more).where((joint >= 0) & (more >= 0), -1)
    return joint


def _moments(metric: str, windows: Sequence[Parts], dim: Hashable, pooling: Pooling) -> xr.Variable:
    """Summarise each series along time, and then merge the summaries that are pooled."""
    timed, others, size = pooling.sizes(True), pooling.sizes(False), scoring.n_moments(metric)

    def summarised(parts: Parts, dims: Sequence[Hashable], groups: Sizes) -> xr.Variable:
        count, draws = math.prod(groups.values()), [_DRAW] if metric == "crps" else []
        summarise, new = partial(scoring.summarise, metric, count), {_GROUP: count, _MOMENT: size}
        return _unstacked(reduce_dims(summarise, parts, (*dims, *draws), new), groups)

    def merged(
        summaries: list[xr.Variable], dims: Sequence[Hashable], groups: Sizes, codes: Parts
    ) -> xr.Variable:
        count, parts = math.prod(groups.values()), {VALUES: xr.Variable.concat(summaries, dim)}
        pool, new = partial(scoring.pool, metric, count), {_GROUP: count, _MOMENT: size}
        return _unstacked(reduce_dims(pool, {**parts, **codes}, (dim, *dims, _MOMENT), new), groups)

    # With a group for nearly every time, as in a pattern correlation, summaries of each series
    # would outgrow its values. The series are then pooled first.
    across = [d for d in pooling.dims if d != "horizon"]
    outgrown = timed and math.prod(timed.values()) * size > windows[0][VALUES].sizes[dim]
    if outgrown and across and not others and set(across).isdisjoint(windows[0][CODES].dims):
        fields = [summarised({k: w[k] for k in w if k != CODES}, across, {}) for w in windows]
        codes = {CODES: xr.Variable.concat([w[CODES] for w in windows], dim)}
        return merged(fields, [d for d in pooling.dims if d not in across], timed, codes)
    summaries = [summarised(window, [dim], timed) for window in windows]
    if len(windows) == 1 and not pooling.dims:
        return summaries[0]
    codes = {} if pooling.codes is None else {CODES: pooling.codes}
    return merged(summaries, pooling.dims, others, codes)


def _called(
    metric: scoring.Function, windows: Sequence[Parts], dim: Hashable, pooling: Pooling
) -> xr.Variable:
    """Give a user's function all the values of each group at once."""
    timed, others = pooling.sizes(True), pooling.sizes(False)
    parts = dict(windows[0])
    for key, part in parts.items():
        if len(windows) > 1 and dim in part.dims:
            parts[key] = xr.Variable.concat([window[key] for window in windows], dim)
    if pooling.codes is not None:
        codes = [parts.get(CODES, xr.Variable((), 0)), pooling.codes]
        parts[CODES] = joint_codes(codes, [1, math.prod(others.values())])
    n_groups = math.prod((timed | others).values())
    call, new = partial(scoring.call_by_group, metric, n_groups), {_GROUP: n_groups, _MOMENT: 2}
    return _unstacked(reduce_dims(call, parts, (dim, *pooling.dims), new), timed | others)


def _unstacked(moments: xr.Variable, sizes: Sizes) -> xr.Variable:
    """Give each grouping its own dimension, after the moments."""
    moments = moments.unstack({_GROUP: sizes}) if sizes else moments.isel({_GROUP: 0})
    return moments.transpose(_MOMENT, ...)

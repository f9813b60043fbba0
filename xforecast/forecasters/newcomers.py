"""The small pooled model that a model carries for series with little or no past."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from dask.base import is_dask_collection

from xforecast.blocks.run import fit_series
from xforecast.features.columns import as_slice
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.forecasters.calibrated import point_forecaster
from xforecast.forecasters.ensemble import Ensemble, most_recent
from xforecast.forecasters.given import Given, unadjusted
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.regression import Regression
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.assembly import RANK
from xforecast.kernels.newcomers.learning import COUNT, Learning
from xforecast.kernels.newcomers.likeness import TRAIT, Likeness
from xforecast.kernels.newcomers.rehearsal import SETTLED
from xforecast.kernels.newcomers.standing_in import EARLIER, EXPECTED, KEYS, NEWCOMERS, StandingIn
from xforecast.kernels.requests import Call
from xforecast.kernels.tiles import Array, Tile
from xforecast.labels.categories import learn_levels
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis
from xforecast.labels.series_keys import series_keys
from xforecast.labels.source import Source, find_labels

LONGEST_WINDOW = 56  # of a newcomer's own times
LEAST_TIMES = 128  # that the effects of plans and seasons are learnt from, if there are as many
MOST_EVENTS = 12  # the levels of a leading label that is used


@dataclass(frozen=True, eq=False)
class Newcomers:
    """Its state is each series' `COUNT` and `EXPECTED`, and the parameters that all share."""

    likeness: Likeness
    axes: tuple[Axis, ...]  # those of ``likeness.dims``
    open_along: tuple[Hashable, ...]  # the dimensions whose new labels are no error
    learns_each: bool  # whether the forecaster needs a series in training, and not just its lags
    state: Mapping[str, Array]

    @classmethod
    def learn(
        cls, forecaster: Forecaster, training: Training, inputs: Inputs, lazy: bool = False
    ) -> Newcomers | None:
        """Learn it for ``auto``, or for a pool whose new series it can help."""
        point, source = unadjusted(forecaster), inputs.source
        if not isinstance(point, Ensemble | Regression) or math.prod(source.shape) < 2:
            return None
        needs, recipe = point.needs, point.recipe
        asked, groupby = recipe.design, recipe.groupby  # type: ignore[attr-defined]
        if isinstance(point, Ensemble):
            open_along = source.dims
        elif _helps_pool(point, training):
            open_along = point.shared
        else:
            return None
        axes = sorted(training.axes, key=lambda axis: str(axis.name))
        axes = [axis for axis in axes if axis.size > 1]
        # The labels of a lone dimension say nothing that its series do not.
        axes = [_sorted(axis) for axis in axes if axis.labels is not None and len(axes) > 1]
        likeness = _likeness(needs, asked, groupby, axes, inputs)
        learns_each = isinstance(point, Ensemble) or bool(point.design.n_learnt)
        newcomers = cls(likeness, tuple(axes), open_along, learns_each, {})
        return replace(newcomers, state=newcomers._learnt(needs, training, inputs, lazy))

    def map_state(self, change: Callable[[Array], Array]) -> Newcomers:
        """Return a copy with every array changed."""
        return replace(self, state={name: change(array) for name, array in self.state.items()})

    def serving(
        self, forecaster: Forecaster, training: Training, inputs: Inputs, call: Call, zero: int
    ) -> tuple[StandingIn | None, dict[Hashable, Array]]:
        """Return the kernel of a call and the arrays that it reads, unless no series is new."""
        source, layout, state = inputs.source, training.layout, dict(self.state)
        count = layout.per_series_for(state.pop(COUNT), source, absent=0)
        # Data that lacks a dimension, as observations lack a model's members, is not new for that.
        comparable = all(_is_matched(axis, source) for axis in training.axes)
        if not comparable or _never(count < max(SETTLED, self.likeness.window)):
            return None, {}
        new = _new_labels(training.axes, source)
        expected = layout.per_series_for(state.pop(EXPECTED), source, absent=False) | new
        earlier: Array = np.zeros((1,) * len(source.shape), bool)
        if not _never(expected):
            # What was empty in training has no value in it, so only new labels need it all.
            since = inputs.first if new.any() else training.span[1] + 1
            earlier = _has_values(inputs, call, range(since, zero + call.assembly.start))
        rank = max(len(training.axes), 1)
        arrays = {
            k: v.reshape(*(1,) * len(source.shape), *v.shape[rank:]) for k, v in state.items()
        }
        arrays |= {COUNT: count, EXPECTED: expected, EARLIER: earlier}
        if call.request.samples:
            arrays[KEYS] = self._keys(training, source)
        # Given forecasts come from an earlier run, which has already stood in for new series.
        final = isinstance(point_forecaster(forecaster), Given)
        kernel = StandingIn(self.likeness, call, zero, self.learns_each, final)
        return kernel, {(NEWCOMERS, k): v for k, v in arrays.items()} | self._traits(source)

    def _learnt(
        self, needs: Needs, training: Training, inputs: Inputs, lazy: bool
    ) -> dict[str, Array]:
        likeness, source = self.likeness, inputs.source
        n_times, season = inputs.n_times, likeness.season
        n_recent = min(max(n_times // 4, season, 4), max(2 * season, LONGEST_WINDOW), n_times)
        n_read = max(n_recent + likeness.window + likeness.steps[-1], LEAST_TIMES)
        read = _plans_only(needs, likeness)
        assembly, data, zero = inputs.assemble(read, 1, inputs.last - n_read + 1)
        count = _present(source.array(source.response, (source.dim,))).sum(axis=-1)
        arrays = {**data.arrays, **self._traits(source), COUNT: count}
        tile = Tile({**arrays, RANK: training.layout.ranks()}, data.shape)
        kernel = Learning(likeness, assembly, zero, n_recent, tuple(range(len(data.shape))))
        shared = {str(name): array for name, array in fit_series(kernel, tile, lazy)[1].items()}
        planned = _planned(read, most_recent(inputs, n_read).source, count)
        return {COUNT: count, EXPECTED: (count == 0) & planned, **shared}

    def _traits(self, source: Source) -> dict[Hashable, Array]:
        """Read the labels and the static variables. One that the data lacks is unknown."""
        arrays: dict[Hashable, Array] = {}
        for axis in self.axes:
            arrays[TRAIT, str(axis.name)] = _places(axis, source)
        for name in (*self.likeness.attributes, *dict(self.likeness.categories)):
            unknown = np.full((1,) * len(source.shape), np.nan)
            arrays[TRAIT, name] = (
                source.array(name, ()) if name in source.data.variables else unknown
            )
        return arrays

    def _keys(self, training: Training, source: Source) -> np.ndarray:
        whole = series_keys(source, [*source.dims, *(axis.name for axis in training.axes)])
        each = [series_keys(source, [axis.name]) for axis in self.axes]
        return np.stack([*each, ~whole], axis=-1)


def _likeness(
    needs: Needs, asked: Design, groupby: tuple[str, ...], axes: list[Axis], inputs: Inputs
) -> Likeness:
    source, n_times = inputs.source, inputs.n_times
    static = [name for name in dict.fromkeys((*asked.static, *groupby)) if name not in source.dims]
    labelled = [name for name in static if name in (*asked.categorical, *groupby)]
    levels = learn_levels({name: source.array(name, ()) for name in labelled})
    leading = [(name, needs.leading_lags[name][0]) for name in needs.known_ahead]
    events = [(name, lag, needs.levels[name]) for name, lag in leading if name in needs.levels]
    furthest = max(min(max(needs.horizon[-1], 3), n_times // 3), 1)
    return Likeness(
        dims=tuple((str(axis.name), axis.size) for axis in axes),
        categories=tuple(levels.items()),
        attributes=tuple(name for name in static if name not in labelled),
        plans=tuple((name, lag) for name, lag in leading if name not in needs.levels),
        events=tuple(event for event in events if len(event[2]) <= MOST_EVENTS),
        season=needs.pace.season if 2 * needs.pace.season <= n_times else 1,
        window=min(max(needs.max_lag, 1), LONGEST_WINDOW),
        steps=tuple(np.unique(np.geomspace(1, furthest, 5).round().astype(int)).tolist()),
    )


def _plans_only(needs: Needs, likeness: Likeness) -> Needs:
    """Read the response and the plans, at the times that have weight."""
    lags = {name: (lag,) for name, lag in likeness.lags.items()}
    labelled = tuple(name for name, *_ in likeness.events)
    design = Design.one_step(needs.response, needs.pace, leading_lags=lags, categorical=labelled)
    return Needs((design,), needs.training_weights)


def _planned(needs: Needs, source: Source, count: Array) -> Array:
    """Mark the series for which a plan would announce a launch.

    Land has had its predictors all along, and never a value. A product has not had them, or is a
    name that has no value anywhere.
    """
    planned: Any = np.zeros((1,) * len(source.shape), bool)
    for name in needs.known_ahead:
        dims = source.data.variables[name].dims
        if set(dims) & set(source.dims):
            planned = planned | (_present(source.array(name, (source.dim,))).mean(axis=-1) < 0.5)
        for number, dim in enumerate(source.dims):
            if (
                dim in dims
                and (labels := source.labels(dim)) is not None
                and labels.dtype.kind == "O"
            ):
                others = tuple(axis for axis in range(count.ndim) if axis != number)
                planned = planned | (count.sum(axis=others, keepdims=True) == 0)
    return planned


def _has_values(inputs: Inputs, call: Call, ticks: range) -> Array:
    """Mark the series that have a value at any of the ticks, in the data or its history."""
    needs = call.assembly.needs
    assembly, data, zero = inputs.assemble(needs.of_response(), 1)
    found: Any = np.zeros((1,) * len(data.shape), bool)
    for key, slots in assembly.pieces[needs.response]:
        stamped = np.arange(assembly.width)[slots] + zero
        if len(places := np.flatnonzero((stamped >= ticks.start) & (stamped < ticks.stop))):
            found = found | _present(data.arrays[key][..., as_slice(places)]).any(axis=-1)
    return found


def _present(values: Array) -> Array:
    return xr.Variable(tuple(map(str, range(values.ndim))), values).notnull().data


def _never(marks: Array) -> bool:
    return not is_dask_collection(marks) and not marks.any()


def _helps_pool(pool: Regression, training: Training) -> bool:
    """Tell whether there is something to tell series apart by, or lags alone would not do."""
    design, named = pool.design, any(axis.names_things for axis in training.axes)
    described = design.static or design.known_ahead or pool.groups
    return bool(pool.shared and (described or (design.n_learnt and named)))


def _sorted(axis: Axis) -> Axis:
    assert axis.labels is not None
    return axis._replace(labels=axis.labels[axis.order], attrs={})


def _along(dim: Hashable, values: np.ndarray, source: Source) -> np.ndarray:
    return values.reshape([-1 if other == dim else 1 for other in source.dims or [None]])


def _places(axis: Axis, source: Source) -> np.ndarray:
    """Find the data's labels along a trained dimension, with -1 for those that are new."""
    labels = source.labels(axis.name)
    assert labels is not None
    places = find_labels(axis.name, labels, axis.labels, (len(labels), axis.size), "the model")
    return _along(axis.name, np.arange(axis.size) if places is None else places, source)


def _is_matched(axis: Axis, source: Source) -> bool:
    if axis.labels is None:
        return source.variable.sizes.get(axis.name) == axis.size
    return source.labels(axis.name) is not None


def _new_labels(axes: tuple[Axis, ...], source: Source) -> np.ndarray:
    new = np.zeros((1,) * len(source.shape), bool)
    for axis in axes:
        if axis.names_things:
            new = new | (_places(axis, source) < 0)
    return new

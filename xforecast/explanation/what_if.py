"""Running a model with some of its inputs as they are, and the rest made ordinary."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np
import xarray as xr

from xforecast.checks import warn
from xforecast.explanation.ordinary import TRENDING, USUAL, ordinary_pasts, usual_value
from xforecast.explanation.seasonality import cycles_of
from xforecast.features.holidays import Holidays
from xforecast.features.seasons import Timeline, days_field
from xforecast.features.trends import Anomaly
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import Job
from xforecast.forecasters.protocol import Forecaster
from xforecast.hierarchy.reconciled import Reconciled
from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import future_as_dataset

USUAL_LEVEL, RECENT_LEVEL, SEASON = "usual level", "recent level", "season"
TREND, HOLIDAYS, OTHER_SERIES = "trend", "holidays", "other series"
OWN_TERMS = (USUAL_LEVEL, RECENT_LEVEL, SEASON, TREND, HOLIDAYS, OTHER_SERIES)
TREND_FIELDS = {"elapsed", "year"}


def term_of(variable: str) -> str:
    """Name a variable's term."""
    return f"{variable} (predictor)" if variable in OWN_TERMS else variable


@dataclass(frozen=True)
class WhatIf:
    """A model and the inputs of one forecast."""

    fitted: Fitted
    inputs: Inputs

    @cached_property
    def cycles(self) -> list[Anomaly]:
        """The cycles that make up the season."""
        return cycles_of(self._forecasters)

    @property
    def has_trend(self) -> bool:
        """Whether the model reads how much time has passed."""
        return any(TREND_FIELDS & one.needs.timeline_fields for one in self._forecasters)

    @cached_property
    def causes(self) -> list[str]:
        """The terms that move a forecast off its ordinary course."""
        needs = self.fitted.needs
        holidays = any(isinstance(f, Holidays) for design in needs.designs for f in design.features)
        others = [HOLIDAYS] * holidays + [OTHER_SERIES] * needs.reads_other_series
        return [RECENT_LEVEL, *others, *map(term_of, self._variables)]

    def forecast(self, real: Collection[str], past: str, origins: range | None = None) -> Array:
        """Give (*series, step, origin) forecasts in which only the ``real`` terms are at work.

        ``past`` is what the response has in place of its own. The default origin is the last time.
        """
        inputs, needs = self.inputs, self.fitted.needs
        usual, past = (TRENDING, TRENDING) if TREND in real else (USUAL, past)
        held = {name: usual for name in self._variables if term_of(name) not in real}
        edit = partial(self._timeline, real)
        own = held if RECENT_LEVEL in real else held | {needs.response: past}
        changed = replace(self._own.instead_of(own), edit=edit)
        if needs.reads_other_series or inputs.whole:  # features across series read from here
            others = held if OTHER_SERIES in real else held | {needs.response: usual}
            changed = replace(changed, whole=replace(self._whole.instead_of(others), edit=edit))
        origins = origins or range(inputs.last, inputs.last + 1)
        return self.fitted.point_forecasts(Job(changed, origins, needs.horizon, True))

    @cached_property
    def _forecasters(self) -> list[Forecaster]:
        """Its own, and those of any totals, for which ``auto`` may have chosen otherwise."""
        own = self.fitted.forecaster
        reconciled = [part for part in own.walk() if isinstance(part, Reconciled)]
        return [own, *(total.forecaster for part in reconciled for total in part.totals)]

    @cached_property
    def _variables(self) -> list[str]:
        """What is read besides the response. What never changes is part of the usual level."""
        needs = self.fitted.needs
        names = dict.fromkeys([*needs.leading_lags, *needs.observed, *needs.fields])
        return [name for name in names if name != self.inputs.source.dim]

    @cached_property
    def _own(self) -> Ordinary:
        return self._ordinary(self.inputs)

    @cached_property
    def _whole(self) -> Ordinary:
        return self._ordinary(self.inputs.whole) if self.inputs.whole else self._own

    def _ordinary(self, inputs: Inputs) -> Ordinary:
        needs, source, future = self.fitted.needs, inputs.source, self._future
        series = [dim for dim in source.dims if dim not in source.scenarios]
        pasts, values = {}, {}
        for name in (needs.response, *self._variables):
            if name in self.fitted.responses or name not in needs.predictor_names:
                pasts[name] = ordinary_pasts(inputs.about(name), needs, self.cycles, self.has_trend)
                continue
            if name not in source.data.variables:
                warn(f"Without past issues of {name!r} in the data, the terms are rough. Add them.")
            # The plan says what is usual where the past cannot, as for a new product's price.
            holders = [d for d in (source.data, future) if d is not None and name in d.variables]
            found = (usual_value(d[name], series, name in needs.categorical) for d in holders)
            values[name] = reduce(xr.DataArray.fillna, found)
        return Ordinary(replace(inputs, future=future), pasts, values)

    @cached_property
    def _future(self) -> xr.Dataset | None:
        """The plans by name. One that all series share gets their labels, for its usual values."""
        needs, data, future = self.fitted.needs, self.inputs.source.data, self.inputs.future
        if future is None or not (read := needs.read_ahead(needs.horizon)):
            return None
        plans = future_as_dataset(future, next(iter(read)))
        for dim in set(self.inputs.source.dims).difference(plans.dims):
            plans = plans.assign_coords(data[dim].reset_coords(drop=True).coords)
        return plans

    def _timeline(self, real: Collection[str], ticks: np.ndarray, timeline: Timeline) -> Timeline:
        """Stop the trend at the origin, and leave each step no days to hold a holiday."""
        edited = dict(timeline)
        for name in TREND_FIELDS.intersection(timeline) if TREND not in real else ():
            edited[name] = np.full(len(ticks), np.interp(self.inputs.last, ticks, timeline[name]))
        for name in timeline if HOLIDAYS not in real else ():
            if name.startswith("days "):
                edited[name] = timeline[days_field(0, int(name.split()[-1]))]
        return edited


@dataclass(frozen=True)
class Ordinary:
    """Some inputs, the ordinary pasts of responses and fields, and predictors' usual values."""

    inputs: Inputs
    pasts: Mapping[str, Mapping[str, xr.Variable]]
    values: Mapping[str, xr.DataArray]

    def instead_of(self, held: Mapping[str, str]) -> Inputs:
        """Replace some variables, each by the past that is named for it or by its usual value."""

        def with_usual_values(data: xr.Dataset) -> xr.Dataset:
            names = [name for name in held if name in self.values and name in data.variables]
            usual = {name: self.values[name].broadcast_like(data[name]) for name in names}
            # A bare variable leaves the coordinates alone, as a MultiIndex needs.
            return data.assign(
                {k: v.reindex_like(data, copy=False).variable for k, v in usual.items()}
            )

        source, future = self.inputs.source, self.inputs.future
        pasts = {name: self.pasts[name][past] for name, past in held.items() if name in self.pasts}
        source = replace(source, data=with_usual_values(source.data).assign(pasts))
        future = with_usual_values(future) if isinstance(future, xr.Dataset) else None
        return replace(self.inputs, source=source, future=future)

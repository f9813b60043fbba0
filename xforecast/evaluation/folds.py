"""One model's forecasts from a run of origins: a backtest, or one window of a cross-validation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from xforecast.blocks.run import map_series
from xforecast.checks import one_of
from xforecast.evaluation.metrics import request_for
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.forecasters.fitted import Fitted, label_forecasts
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.observing import Observing
from xforecast.kernels.requests import Request
from xforecast.kernels.scoring import Metric
from xforecast.kernels.tiles import Arrays
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import Coords, backtest_coords, result


@dataclass(frozen=True, eq=False)
class Fold:
    """Forecasts by (origin, horizon), which count only where the target is in ``scored``."""

    fitted: Fitted
    inputs: Inputs
    origins: range
    request: Request
    scored: range | None
    made: Arrays

    @classmethod
    def run(
        cls,
        fitted: Fitted,
        inputs: Inputs,
        origins: range,
        request: Request,
        scored: range | None = None,
    ) -> Fold:
        """Forecast from every origin in one pass."""
        inputs.source.reserve("origin")
        inputs.source.reserve("window")
        made = fitted.run(inputs, origins, request, quiet=scored is not None)
        return cls(fitted, inputs, origins, request, scored, made)

    @property
    def steps(self) -> tuple[int, ...]:
        """The steps that were forecast."""
        return self.request.steps

    @property
    def targets(self) -> np.ndarray:
        """The tick of each (step, origin)."""
        return np.add.outer(self.steps, self.origins)

    @property
    def point(self) -> xr.DataArray:
        """The point forecasts."""
        return self._forecasts[0]

    @property
    def spread(self) -> xr.DataArray | None:
        """The quantiles or samples, if any were asked for."""
        return self._forecasts[1]

    @cached_property
    def observed(self) -> xr.DataArray:
        """What happened."""
        return self._response_at(self.steps)

    def baseline(self, name: str) -> xr.DataArray:
        """Forecast the origin's value, or the latest one at the target's place in the season."""
        naive = one_of(name, "baseline", ("naive", "seasonal_naive")) == "naive"
        season = self.fitted.needs.pace.season
        offsets = tuple(0 if naive else -(-step % season) for step in self.steps)
        return self._response_at(offsets, self.fitted.needs.designs[0].weights)

    def for_metric(self, metric: Metric) -> Fold:
        """Return these forecasts, or the same ones with the quantiles that a metric needs."""
        request = request_for(metric, self.request)
        if request is self.request:
            return self
        return self.run(self.fitted, self.inputs, self.origins, request, self.scored)

    @cached_property
    def _forecasts(self) -> tuple[xr.DataArray, xr.DataArray | None]:
        source, own = self.inputs.source, ("horizon", "origin")
        point, spread = label_forecasts(source, self.made, self.request, own, self._coords)
        return self._scored_only(point), None if spread is None else self._scored_only(spread)

    def _response_at(self, offsets: tuple[int, ...], weights: str | None = None) -> xr.DataArray:
        source, origins, pace = self.inputs.source, self.origins, self.fitted.needs.pace
        needs = Needs((Design(source.response, self.steps, (pace.season,), pace),), weights)
        assembly, data, zero = self.inputs.assemble(needs, self.steps[-1], origins.start)
        places = range(origins.start - zero, origins.stop - zero, origins.step)
        after_training = self.fitted.training.span[1] + 1 - zero
        kernel = Observing(assembly, places, offsets, source.dtype, after_training)
        values = map_series(kernel, data)[VALUES]
        if self.request.cumulative:
            values = values.cumsum(axis=-2, dtype=float).astype(source.dtype)
        return self._scored_only(result(source, values, ("horizon", "origin"), self._coords))

    def _scored_only(self, array: xr.DataArray) -> xr.DataArray:
        if self.scored is None:
            return array
        counts = (self.targets >= self.scored.start) & (self.targets < self.scored.stop)
        kept = array.variable.where(xr.Variable(("horizon", "origin"), counts))
        return array.copy(data=kept.data)

    @cached_property
    def _coords(self) -> Coords:
        return backtest_coords(self.inputs.source, self.inputs.clock, self.origins, self.steps)

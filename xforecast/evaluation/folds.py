"""One model's forecasts from a run of origins: a backtest, or one window of a cross-validation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from xforecast.blocks.run import any_lazy
from xforecast.evaluation.metrics import request_for
from xforecast.evaluation.origins import even_runs
from xforecast.evaluation.training_data import observe
from xforecast.features.columns import Origins, as_slice
from xforecast.forecasters.fitted import Fitted, label_forecasts
from xforecast.kernels.forecasting import SPREAD, UNSERVED, VALUES, warn_of_unserved
from xforecast.kernels.requests import Request
from xforecast.kernels.scoring import Metric
from xforecast.kernels.tiles import Arrays
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import backtest_coords, labelled

AXES = ("horizon", "origin")


@dataclass(frozen=True, eq=False)
class Fold:
    """Forecasts by (origin, horizon), which count only where the target is in ``scored``."""

    fitted: Fitted
    inputs: Inputs
    origins: Origins
    request: Request
    scored: range | None  # None in a backtest
    made: Arrays

    @classmethod
    def run(
        cls,
        fitted: Fitted,
        inputs: Inputs,
        origins: Origins,
        request: Request,
        scored: range | None = None,
    ) -> Fold:
        """Forecast from every origin, in one pass if they are evenly spaced."""
        inputs.source.reserve("origin")
        inputs.source.reserve("window")
        if isinstance(origins, range):
            made = fitted.run(inputs, origins, request, quiet=scored is not None)
        else:
            made = _run_unevenly(fitted, inputs, origins, request)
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
    def scored_ticks(self) -> np.ndarray:
        """The target times that count."""
        if self.scored is None:
            return np.intersect1d(self.targets, self.inputs.ticks)
        return np.array(self.scored)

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
        return self.laid_out(self.totalled(self.response_at(self.steps)))

    def response_at(self, offsets: tuple[int, ...], weights: str | None = None) -> xr.Variable:
        """Read the response at one offset from the origin for each step."""
        values = observe(self.fitted, self.inputs, self.origins, offsets, weights)
        return labelled(self.inputs.source, values, AXES)

    def totalled(self, values: xr.Variable) -> xr.Variable:
        """Add up the steps so far, if the forecasts do."""
        if not self.request.cumulative:
            return values
        totals = values.data.cumsum(axis=values.get_axis_num("horizon"), dtype=float)
        return values.copy(data=totals.astype(self.inputs.source.dtype))

    def laid_out(self, values: xr.Variable) -> xr.DataArray:
        """Label values that have the forecasts' dimensions."""
        return self._scored_only(self.point.copy(data=values.transpose(*self.point.dims).data))

    def for_metric(self, metric: Metric) -> Fold:
        """Return these forecasts, or the same ones with the quantiles that a metric needs."""
        request = request_for(metric, self.request)
        if request is self.request:
            return self
        return self.run(self.fitted, self.inputs, self.origins, request, self.scored)

    @cached_property
    def _forecasts(self) -> tuple[xr.DataArray, xr.DataArray | None]:
        source = self.inputs.source
        coords = backtest_coords(source, self.inputs.clock, self.origins, self.steps)
        point, spread = label_forecasts(source, self.made, self.request, AXES, coords)
        return self._scored_only(point), None if spread is None else self._scored_only(spread)

    def _scored_only(self, array: xr.DataArray) -> xr.DataArray:
        if self.scored is None:
            return array
        counts = (self.targets >= self.scored.start) & (self.targets < self.scored.stop)
        kept = array.variable.where(xr.Variable(AXES, counts))
        return array.copy(data=kept.data)


def _run_unevenly(fitted: Fitted, inputs: Inputs, origins: np.ndarray, request: Request) -> Arrays:
    """Forecast evenly spaced runs of origins, each from no later data than it reads."""
    source, runs, parts = inputs.source, even_runs(origins), []
    reach = fitted.needs.steps_up_to(request.steps[-1])[-1]
    for run in runs:
        end = inputs.ticks[inputs.ticks >= min(run[-1] + reach, inputs.last)].min()
        data = source.data.isel({source.dim: as_slice(np.flatnonzero(inputs.ticks <= end))})
        parts.append(fitted.run(inputs.with_data(data), run, request, quiet=True))
    if not any_lazy(parts[0]):
        warn_of_unserved(np.all([part[UNSERVED] for part in parts], axis=0), fitted.needs)
    axis, wanted = len(source.shape) + 1, np.flatnonzero(np.isin(np.concatenate(runs), origins))
    return {
        key: np.concatenate([part[key] for part in parts], axis)[(slice(None),) * axis + (wanted,)]
        for key in (VALUES, SPREAD)
        if key in parts[0]
    }

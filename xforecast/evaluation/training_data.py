"""The response over a model's training period, and the climatology and scales that it gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from xforecast.blocks.run import map_series
from xforecast.blocks.schedulers import compute
from xforecast.checks import as_tuple
from xforecast.evaluation.reducing import reduce_dims
from xforecast.features.columns import Origins, later_by
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.forecasters.baselines import Baseline
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels import normals
from xforecast.kernels.fitting import naive_error
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.observing import Observing
from xforecast.kernels.tiles import Array, Tile
from xforecast.labels.calendar_fields import read_timeline
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import result


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Read from the data and history of a call, or else from the copy that a full model keeps."""

    fitted: Fitted
    inputs: Inputs
    kept: Inputs | None = None

    @property
    def is_available(self) -> bool:
        """Whether either holds all of it."""
        return self.kept is not None or self._was_passed

    @cached_property
    def response(self) -> xr.DataArray:
        """The call's series at each tick of training. Times that had no weight are missing."""
        source, training, weights = self.inputs.source, self.fitted.training, self._weights
        if not self.is_available:
            first, last = training.clock.stamps(training.span)
            names = " and ".join(map(repr, (source.response, *as_tuple(weights))))
            raise ValueError(
                f"This score is learnt from {names} over the whole training period, {first} to "
                f"{last}, which a compact or loaded model does not keep. Pass those times in the "
                "data, or as history=."
            )
        kept = None if self._was_passed else self.kept
        holder = self.inputs if kept is None else kept.about(source.response)
        values = observe(self.fitted, holder, self._ticks, (0,), weights)[..., 0, :]
        if kept is not None:
            values = training.layout.per_series_for(values, source, absent=np.nan)
            values = np.broadcast_to(values, (*source.shape, len(self._ticks)))
            if source.variable.chunks is None:
                (values,) = compute([values])
        return result(source, values, (source.dim,), {})

    @cached_property
    def anomalies(self) -> xr.DataArray:
        """The response less its climatology."""
        normal = self.climatology(xr.Variable(self.inputs.source.dim, np.array(self._ticks)))
        return self.response.copy(data=(self.response.variable - normal).data)

    def climatology(self, ticks: xr.Variable) -> xr.Variable:
        """Return what ``learner="climatology"`` would forecast for an array of ticks."""
        source, clock, pace = self.inputs.source, self.inputs.clock, self.fitted.needs.pace
        plain = Design.one_step(source.response, pace)
        design = Baseline.named("climatology", plain, len(self._ticks)).design
        distinct, places = np.unique(ticks.values, return_inverse=True)
        trained, wanted = (
            read_timeline(clock, np.array(at), design.timeline_fields, pace.season)
            for at in (self._ticks, distinct)
        )
        function = partial(
            normals.climatology, design=design, trained=trained, wanted=wanted, places=places
        )
        return self.learn(function, self.response, ticks.sizes, source.dtype)

    def scale(self, metric: str, response: xr.DataArray) -> xr.Variable:
        """Return what MASE or RMSSE divides by, for `response` or a total of it."""
        seasonal = partial(naive_error, season=self.fitted.needs.pace.season)
        return self.learn(seasonal if metric == "mase" else normals.squared_change, response, {})

    def learn(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        values: xr.DataArray,
        new: Mapping[Any, int],
        dtype: DTypeLike = np.float64,
    ) -> xr.Variable:
        """Apply a function of (series, time) values, which returns ``new`` dimensions for time."""
        parts, dim = {VALUES: values.variable}, self.inputs.source.dim
        return reduce_dims(partial(_on_values, function), parts, [dim], new, dtype)

    @property
    def _ticks(self) -> range:
        first, last = self.fitted.training.span
        return range(first, last + 1)

    @property
    def _weights(self) -> str | None:
        return self.fitted.needs.training_weights

    @cached_property
    def _was_passed(self) -> bool:
        inputs, (first, last) = self.inputs, self.fitted.training.span
        if inputs.first > first or inputs.last < last:
            return False
        needs = _response_alone(self.fitted, self._weights)
        assembly, _, zero = inputs.assemble(needs, 1)
        return all(
            name in assembly.pieces and assembly.given(name)[[first - zero, last - zero]].all()
            for name in (needs.response, *as_tuple(needs.weights))
        )


def observe(
    fitted: Fitted, inputs: Inputs, origins: Origins, offsets: tuple[int, ...], weights: str | None
) -> Array:
    """Read the response as (*series, offset, origin), blank where training gave it no weight."""
    needs = _response_alone(fitted, weights)
    assembly, data, zero = inputs.assemble(needs, max(*offsets, 1), origins[0])
    after_training = fitted.training.span[1] + 1 - zero
    kernel = Observing(
        assembly, later_by(origins, -zero), offsets, inputs.source.dtype, after_training
    )
    return map_series(kernel, data)[VALUES]


def _response_alone(fitted: Fitted, weights: str | None) -> Needs:
    """Leave room to read a season before any origin, as the seasonal naive forecast does."""
    return fitted.needs.of_response((fitted.needs.pace.season,), weights)


def _on_values(function: Callable[[np.ndarray], np.ndarray], tile: Tile) -> np.ndarray:
    return function(tile.flat(VALUES).astype(float, order="C"))

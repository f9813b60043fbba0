"""A forecaster with the facts of its training, and running it on labelled data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from dask.base import is_dask_collection

from xforecast.blocks.run import map_series
from xforecast.blocks.schedulers import compute
from xforecast.checks import listing, warn
from xforecast.features.needs import Needs
from xforecast.features.windows import Expanding
from xforecast.forecasters.calibrated import point_forecaster
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.assembly import HAS_DATA
from xforecast.kernels.forecasting import SPREAD, UNSERVED, VALUES, Call, Forecasting, Request
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import result
from xforecast.labels.source import Data, Source


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a model holds besides its training data, and all that a saved file holds."""

    forecaster: Forecaster
    training: Training

    def __post_init__(self) -> None:
        for array in self._arrays:
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @cached_property
    def needs(self) -> Needs:
        """What the forecaster reads."""
        return self.forecaster.needs

    @property
    def is_lazy(self) -> bool:
        """Whether some state has yet to be computed."""
        return any(map(is_dask_collection, self._arrays))

    def computed(self) -> Fitted:
        """Compute lazy state, in one pass over the data."""
        if not self.is_lazy:
            return self
        arrays = self._arrays
        done = dict(zip(map(id, arrays), compute(arrays), strict=True))
        return self.map_state(lambda array: done[id(array)])

    def reported(self, source: Source, quiet: bool = False) -> Fitted:
        """Compute it, and raise or warn if training on ``source`` left series with no model."""
        fitted = self.computed()
        point_forecaster(fitted.forecaster).report(fitted.training, source, quiet)
        return fitted

    def map_state(self, change: Callable[[Array], Array]) -> Fitted:
        """Return a copy in which every array that has the series axes is changed."""
        arrays: dict[str, Any] = {
            name: change(array) for name, array in self.training.arrays.items()
        }
        training = replace(self.training, **arrays)
        return replace(self, forecaster=self.forecaster.map_state(change), training=training)

    def read(self, data: Data, history: Data | None = None, future: Data | None = None) -> Inputs:
        """Put the data of a call on the clock of training."""
        source = Source.of(data, self.needs.response, self.training.dim)
        inputs = Inputs(source, self.training.clock, history, future)
        inputs.check_frequency()
        return inputs

    def run(
        self,
        inputs: Inputs,
        origins: range,
        request: Request,
        targets: np.ndarray | None = None,
        has_future: bool = False,
        quiet: bool = False,
    ) -> Arrays:
        """Return (*series, step, origin) forecasts. Origins and targets are ticks.

        With ``has_future``, leading predictors are also read from after the data.
        """
        needs, source, training = self.needs, inputs.source, self.training
        forecaster = self.forecaster.serving(request)
        ahead = needs.read_ahead(request.steps)
        self._check_inputs(inputs, {} if has_future else ahead)
        arrays = forecaster.arrays_for(training, source)
        arrays[HAS_DATA] = training.layout.per_series_for(training.has_data, source, absent=False)
        n_steps = needs.steps_up_to(request.steps[-1])[-1]
        assembly, data, zero = inputs.assemble(
            needs, n_steps, origins.start, ahead if has_future else None
        )
        places = range(origins.start - zero, origins.stop - zero, origins.step)
        call = Call(request, assembly, places, has_future)
        kernel = Forecasting(
            call,
            self._stateless.serving(request).run,
            forecaster.working_size(call),
            source.dtype,
            None if targets is None else targets - zero,
        )
        made = map_series(kernel, Tile({**data.arrays, **arrays}, data.shape))
        if not quiet and isinstance(unserved := made[UNSERVED], np.ndarray) and unserved.any():
            warn(
                f"{unserved.sum():,} series have data but get no forecast for some step: a value "
                "they need is missing, or they have no learner. The origin is the data's last "
                "time, so drop empty rows at its end; transform=[xf.FillForward(n)] bridges gaps."
            )
        return made

    def naive_error(self, source: Source) -> xr.DataArray:
        """Label the scale of MASE for the series of a call."""
        training = self.training
        errors = training.layout.per_series_for(training.naive_error, source, absent=np.nan)
        return result(source, np.broadcast_to(errors, source.shape), (), {})

    @property
    def _arrays(self) -> list[Array]:
        states = [self.training.arrays, *(part.state for part in self.forecaster.walk())]
        return [array for state in states for array in state.values()]

    @cached_property
    def _stateless(self) -> Forecaster:
        """The forecaster as each dask task gets it. Its state arrives in blocks."""
        return self.forecaster.map_state(lambda _: np.empty(0))

    def _check_inputs(self, inputs: Inputs, unknown: Mapping[str, np.ndarray]) -> None:
        needs, first = self.needs, self.training.span[0]
        windows = [window for design in needs.designs for window in design.windows]
        if inputs.first > first and any(isinstance(window, Expanding) for window in windows):
            raise ValueError(
                f"An Expanding feature runs from {self.training.clock.stamp(first)}, where "
                "training began, but this data begins later. Pass it from then on, in the data "
                "or as history=."
            )
        if names := [name for name in needs.observed if name in unknown]:
            raise ValueError(
                f"Going past step {needs.horizon[-1]} would read {listing(names)} after the "
                "origin, where it is not yet known. Fit a longer horizon, or make it leading= if "
                "it really is known ahead."
            )


def label_forecasts(
    source: Source,
    made: Arrays,
    request: Request,
    own: tuple[Hashable, ...],
    coords: Mapping[Hashable, object],
) -> tuple[xr.DataArray, xr.DataArray | None]:
    """Label the point forecasts of `Fitted.run`, and the quantiles if there are any."""
    point = result(source, made[VALUES], own, coords)
    if request.quantiles is None:
        return point, None
    source.reserve("quantile")
    levels = xr.Variable("quantile", request.quantiles)
    values = np.moveaxis(made[SPREAD], -1, len(source.shape))
    spread = result(source, values, ("quantile", *own), {**coords, "quantile": levels})
    return point, spread.transpose(*point.dims, "quantile")

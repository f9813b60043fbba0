"""A forecaster with the facts of its training, and running it on labelled data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from dask.base import is_dask_collection

from xforecast.blocks.run import any_lazy, map_series
from xforecast.blocks.schedulers import compute
from xforecast.checks import listing
from xforecast.features.columns import as_slice, later_by
from xforecast.features.needs import Needs
from xforecast.features.windows import EWM, Expanding, Rolling
from xforecast.forecasters.bounds import Bounds, bounds_for
from xforecast.forecasters.calibrated import point_forecaster
from xforecast.forecasters.feedback import fed_back
from xforecast.forecasters.given import Adjusting, Given, Job, unadjusted, with_point_forecaster
from xforecast.forecasters.newcomers import Newcomers
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.regression import Regression
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.assembly import HAS_DATA, Assembly
from xforecast.kernels.forecasting import SPREAD, UNSERVED, VALUES, Forecasting, warn_of_unserved
from xforecast.kernels.requests import Call, Request
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.calendar_fields import read_timeline
from xforecast.labels.clocks import Clock
from xforecast.labels.inputs import Inputs
from xforecast.labels.moving import moved
from xforecast.labels.results import result
from xforecast.labels.scenarios import with_scenarios
from xforecast.labels.source import Data, Source


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a model holds besides its training data, and all that a saved file holds."""

    forecaster: Forecaster
    training: Training
    bounds: Bounds = None
    #: If it was cut down to a few series, the data of all, which its features may read.
    among: Inputs | None = None
    #: The models of the other responses that were fitted with it, which have no others themselves.
    others: tuple[Fitted, ...] = ()
    #: Whether a list of responses was asked for, so that results are Datasets of them all.
    listed: bool = False
    #: Forecasts that were fed back in one call, kept so that its responses need not repeat them.
    rounds: dict[Hashable, tuple[Source, dict[str, Array]]] | None = None
    #: What answers for series that have little or no past.
    newcomers: Newcomers | None = None

    def __post_init__(self) -> None:
        for array in self._arrays:
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @cached_property
    def needs(self) -> Needs:
        """What the forecaster reads."""
        return self.forecaster.needs

    @cached_property
    def joint_needs(self) -> Needs:
        """What it and the models of the other responses read."""
        return Needs.of_all(model.needs for model in (self, *self.others))

    @cached_property
    def opened(self) -> Training:
        """The facts of training, with the dimensions along which a new label fails no call."""
        point = unadjusted(self.forecaster)
        shared = point.shared if isinstance(point, Regression) else ()
        dims = self.newcomers.open_along if self.newcomers else shared
        return replace(self.training, open_along=dims)

    @property
    def models(self) -> list[Fitted]:
        """Each response's model on its own, this one first."""
        if not (self.others or self.listed) and self.rounds is None:
            return [self]  # a copy would lose what is cached, and every call asks for this
        return [replace(self, others=(), listed=False, rounds=None), *self.others]

    @cached_property
    def responses(self) -> tuple[str, ...]:
        """The variables that it and its others forecast."""
        return (self.needs.response, *(other.needs.response for other in self.others))

    @property
    def variables(self) -> set[str]:
        """The variables that fitting it again reads."""
        return set().union(*(model.forecaster.recipe.variables for model in self.models))

    def by_response(self, in_one_call: bool = False) -> dict[str, Fitted]:
        """Put each response first in turn, so that a call gives that one's results."""
        models = self.models
        rounds: dict[Hashable, Any] | None = {} if in_one_call else None
        return {
            name: replace(models[n], others=(*models[:n], *models[n + 1 :]), rounds=rounds)
            for n, name in enumerate(self.responses)
        }

    def answering(self, in_one_call: bool = False) -> dict[str, Fitted]:
        """Return the model of each response that results hold."""
        return self.by_response(in_one_call) if self.listed else {self.needs.response: self}

    def map_models(self, change: Callable[[Fitted], Fitted]) -> Fitted:
        """Change each response's model on its own."""
        first, *others = map(change, self.models)
        return replace(first, others=tuple(others), listed=self.listed)

    def retrained(self, inputs: Inputs, afresh: bool, quiet: bool = False) -> Fitted:
        """Train on other data. ``auto`` chooses its members again only if ``afresh``."""

        def train(model: Fitted) -> Fitted:
            point = point_forecaster(model.forecaster)
            fit = point.recipe.fit if afresh else point.refit
            return Fitted(*fit(inputs.about(model.needs.response)), model.bounds)

        return self.map_models(train).reported(inputs, quiet)

    def with_newcomers(self, inputs: Inputs, lazy: bool = False) -> Fitted:
        """Also learn, from the data that it was trained on, what to expect of new series."""

        def learn(model: Fitted) -> Fitted:
            own = inputs.about(model.needs.response)
            learnt = Newcomers.learn(model.forecaster, model.training, own, lazy)
            return replace(model, newcomers=learnt)

        return self.map_models(learn)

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

    def reported(self, inputs: Inputs, quiet: bool = False) -> Fitted:
        """Compute it, and raise or warn if training on ``inputs`` left series with no model."""
        fitted = self.computed()
        for name, model in zip(self.responses, (fitted, *fitted.others), strict=True):
            source = inputs.about(name).source
            point_forecaster(model.forecaster).report(model.training, source, quiet)
        return fitted

    def map_state(self, change: Callable[[Array], Array], of_fields: bool = True) -> Fitted:
        """Return a copy with every array changed, or only those that have its own series axes."""
        arrays: dict[str, Any] = {
            name: change(array) for name, array in self.training.arrays.items()
        }
        training = replace(self.training, **arrays)
        forecaster = self.forecaster.map_state(change, of_fields)
        others = tuple(other.map_state(change, of_fields) for other in self.others)
        changed = replace(self, forecaster=forecaster, training=training, others=others)
        return replace(changed, newcomers=self.newcomers and self.newcomers.map_state(change))

    def read(self, data: Data, history: Data | None = None, future: Data | None = None) -> Inputs:
        """Put the data of a call on the clock of training."""
        source = Source.of(data, self.needs.response, self.training.dim)
        inputs = Inputs(source, self.training.clock, history, future)
        inputs.check_frequency()
        if (among := self.among) is None:
            return inputs
        return replace(inputs, whole=among.whole, selections=among.selections)

    def with_scenarios(self, inputs: Inputs) -> Inputs:
        """Give the data each dimension that only its plans have."""
        if inputs.future is None:
            return inputs
        needs, trained = self.joint_needs, [axis.name for axis in self.training.axes]
        return with_scenarios(
            inputs, (*needs.known_ahead, *needs.observed), self.responses, trained
        )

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
        needs, source, training = self.needs, inputs.source, self.opened
        forecaster = self.forecaster.serving(request)
        ahead = self._read_ahead(request.steps, inputs.end - inputs.last, has_future)
        if (given := self._given(Job(inputs, origins, request.steps, has_future))) is not None:
            return given.run(inputs, origins, request, targets, has_future, quiet)
        newcomers = self.newcomers
        arrays = forecaster.gathered(lambda part: part.state_for(training, source))
        n_steps = needs.steps_up_to(request.steps[-1])[-1]
        since = origins.start - forecaster.extra_past
        assembly, data, zero = inputs.assemble(
            needs, n_steps, since, ahead if has_future else None, self.earliest(inputs)
        )
        assembly = with_timeline(assembly, inputs.clock, zero, forecaster.extra_fields)
        places = later_by(origins, -zero)
        trained = range(training.span[0] - zero, training.span[1] + 1 - zero)
        assembly = replace(assembly, began=trained.start)
        call = Call(request, assembly, places, has_future, trained, self._warm_up(inputs))
        arrays |= forecaster.gathered(lambda part: part.field_arrays(inputs, assembly.ticks(zero)))
        arrays[HAS_DATA] = training.has_data_for(source)
        arrays |= bounds_for(self.bounds, training, source, forecaster.pools or bool(newcomers))
        standing_in = None
        if newcomers:
            standing_in, more = newcomers.serving(forecaster, training, inputs, call, zero)
            arrays |= more
        tile = Tile({**data.arrays, **arrays}, data.shape)
        lazy = any_lazy(tile.arrays)
        kernel = Forecasting(
            call,
            self._stateless.serving(request).run,
            forecaster.working_size(call),
            source.dtype,
            None if targets is None else targets - zero,
            warns=lazy and not quiet,
            standing_in=standing_in,
        )
        made = map_series(kernel, tile)
        if not (quiet or lazy):
            warn_of_unserved(made[UNSERVED], needs)
        return made

    def earliest(self, inputs: Inputs) -> int:
        """Return the first tick to read. Running features start where they did in training."""
        began = self.training.span[0]
        return (
            began
            if self.needs.reads_whole_past and inputs.first < began <= inputs.last
            else inputs.first
        )

    def past_needed(self, inputs: Inputs) -> int:
        """Count the times, ending at an origin, that a forecast from this data needs."""
        return max(self.needs.max_lag, self._warm_up(inputs))

    def naive_error(self, source: Source) -> xr.DataArray:
        """Label the scale of MASE for the series of a call."""
        training = self.training
        errors = training.layout.per_series_for(training.naive_error, source, absent=np.nan)
        return result(source, np.broadcast_to(errors, source.shape), (), {})

    def require_known(self, unknown: Mapping[str, np.ndarray]) -> None:
        """Refuse to read, after the origin, a predictor that is seen only up to it."""
        needs = self.needs
        unknown = {name: at for name, at in unknown.items() if name not in self.responses}
        if names := [name for name in (*needs.observed, *needs.fields) if name in unknown]:
            raise ValueError(
                f"Going past step {needs.horizon[-1]} would read {listing(names)} after the "
                "origin, where it is not yet known. Fit a longer horizon, or make it leading= if "
                "it really is known ahead."
            )

    def feeds_back_together(self, steps: tuple[int, ...]) -> bool:
        """Tell whether these steps read forecasts of other series or other responses."""
        needs = self.needs
        return steps[-1] > needs.horizon[-1] and (
            needs.reads_other_series or not needs.variables.isdisjoint(self.responses[1:])
        )

    def point_forecasts(self, job: Job) -> Array:
        """Return (*series, step, origin) forecasts, with no warning."""
        inputs, origins, steps, has_future = job
        return self.run(inputs, origins, Request(steps), None, has_future, quiet=True)[VALUES]

    def _read_ahead(
        self, steps: tuple[int, ...], n_fed: int, has_future: bool
    ) -> dict[str, np.ndarray]:
        """List the steps after the data that each variable is read at, if they can be known."""
        needs = self.needs
        ahead = needs.read_ahead(tuple(range(1, n_fed + steps[-1] + 1)) if n_fed else steps)
        ahead = {name: at for name, at in ahead.items() if name not in self.responses}
        self.require_known({k: v for k, v in ahead.items() if not has_future or k in needs.fields})
        return ahead

    def _given(self, job: Job) -> Fitted | None:
        """Make the point forecasts that tiles cannot, and return a model that just holds them."""
        point = point_forecaster(self.forecaster)
        if isinstance(point, Adjusting):
            plain = self.map_models(lambda m: replace(m, forecaster=unadjusted(m.forecaster)))
            values = replace(plain, rounds=self.rounds).point_forecasts(job)
            values = point.adjusted(values, job, self.training, self.bounds)
        elif self.feeds_back_together(job.steps) and not isinstance(point, Given):
            values = self._fed_back(job)
        else:
            return None
        given = Given(self.needs, point.pools, state={VALUES: values})
        return replace(self, forecaster=with_point_forecaster(self.forecaster, given))

    def _fed_back(self, job: Job) -> Array:
        rounds, key = {} if self.rounds is None else self.rounds, job[1:]
        if key not in rounds:
            rounds[key] = job.inputs.source, self._all_fed_back(job)
        source, made = rounds[key]
        own = made[self.needs.response][..., as_slice(np.array(job.steps) - 1), :]
        return moved(own, source, job.inputs.source)

    def _all_fed_back(self, job: Job) -> dict[str, Array]:
        """Move every series of every response on together, a round of the horizon at a time."""
        models, needs = self.by_response(), self.joint_needs
        if needs.issued or job.inputs.selections:
            raise ValueError(
                f"In a model that reads other series or responses, going past step "
                f"{needs.horizon[-1]} needs "
                f"{'no issued forecasts' if needs.issued else 'a model of all series'}. "
                f"Fit with horizon={job.steps[-1]}."
            )

        def one_round(inputs: Inputs, origins: range) -> dict[str, Array]:
            made = {}
            for name, model in models.items():
                own = Job(inputs.about(name), origins, needs.horizon, job.has_future)
                made[name] = moved(model.point_forecasts(own), own.inputs.source, inputs.source)
            return made

        past = max(m.needs.past_read + m.forecaster.extra_past for m in models.values())
        n_steps = needs.steps_up_to(job.steps[-1])[-1]
        read = None if needs.reads_whole_past else past
        return fed_back(one_round, job.inputs, job.origins, n_steps, read, not self.is_lazy)

    @property
    def _arrays(self) -> list[Array]:
        parts = list(self.forecaster.walk())
        states = [self.training.arrays, *(part.state for part in parts)]
        states += [field.state for part in parts for field in part.fields]
        states += [self.newcomers.state] if self.newcomers else []
        own = [array for state in states for array in state.values()]
        return own + [array for other in self.others for array in other._arrays]

    @cached_property
    def _stateless(self) -> Forecaster:
        """The forecaster as each dask task gets it. Its state arrives in blocks."""
        return self.forecaster.map_state(lambda _: np.empty(0))

    def _warm_up(self, inputs: Inputs) -> int:
        """Count the times until running features are as if the data began where training did."""
        needs, began = self.needs, self.training.span[0]
        if needs.partial or self.earliest(inputs) == began:
            return 0
        windows = [window for design in needs.designs for window in design.windows]
        if any(isinstance(window, Expanding) for window in windows):
            raise ValueError(
                f"An Expanding feature runs from {self.training.clock.stamp(began)}, where "
                "training began, but this data does not cover that time. Pass it from then on, "
                "in the data or as history=."
            )
        spans = [window.warm_up for window in windows if isinstance(window, EWM)]
        if inputs.first > began:
            spans += [window.window for window in windows if isinstance(window, Rolling)]
        return max(spans, default=0)


def with_timeline(assembly: Assembly, clock: Clock, zero: int, fields: set[str]) -> Assembly:
    """Add calendar fields to a panel whose first slot is the tick ``zero``."""
    if not fields:
        return assembly
    ticks = np.arange(zero, zero + assembly.width)
    added = read_timeline(clock, ticks, fields - set(assembly.timeline), assembly.needs.pace.season)
    return replace(assembly, timeline={**assembly.timeline, **added})


def label_forecasts(
    source: Source,
    made: Arrays,
    request: Request,
    own: tuple[Hashable, ...],
    coords: Mapping[Hashable, object],
) -> tuple[xr.DataArray, xr.DataArray | None]:
    """Label the point forecasts of `Fitted.run`, and any quantiles or samples."""
    point = result(source, made[VALUES], own, coords)
    if not request.n_spread:
        return point, None
    dim = "sample" if request.samples else "quantile"
    source.reserve(dim)
    labels = xr.Variable(dim, np.arange(request.samples) if request.samples else request.quantiles)
    values = np.moveaxis(made[SPREAD], -1, len(source.shape))
    spread = result(source, values, (dim, *own), {**coords, dim: labels})
    return point, spread.transpose(*point.dims, dim)

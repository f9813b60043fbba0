"""The forecaster whose series agree with forecasts of their totals, and how it is fitted."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from xforecast.blocks.schedulers import compute
from xforecast.checks import listing, one_of
from xforecast.display import Facts
from xforecast.features.needs import Needs
from xforecast.forecasters.bounds import Bounds, bounds_for
from xforecast.forecasters.calibrated import point_forecaster
from xforecast.forecasters.fields import places_in
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import Adjusting, Job, unadjusted, with_point_forecaster
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.hierarchy.adding_up import AddingUp, Categories
from xforecast.hierarchy.covariance import Covariance
from xforecast.hierarchy.fitted_errors import error_origins, first_step_errors
from xforecast.hierarchy.levels import NO_TOTAL, Level, memberships, read_levels, summing_matrix
from xforecast.hierarchy.projection import Projection
from xforecast.hierarchy.total_recipes import categorical_in, recipe_for, total_bounds
from xforecast.kernels.requests import HIGH, LOW
from xforecast.kernels.tiles import Array
from xforecast.labels.categories import learn_levels
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Source
from xforecast.threads import progress_bar, showing_progress

METHODS = {
    "mint": "MinT",
    "wls": "weighted least squares",
    "ols": "least squares",
    "bottom_up": "adding up",
}
MEMBERS, OWN, SHARED = "members", "own", "shared"
#: Fits a forecaster on some data.
Fit = Callable[[Inputs], tuple[Forecaster, Training]]


def reconcile(fitted: Fitted, inputs: Inputs, asked: Iterable[object], method: str) -> Fitted:
    """Reconcile each response of a computed model, in place of any earlier reconciliation."""
    method, responses = one_of(method, "method", METHODS), fitted.responses

    def one(model: Fitted) -> Fitted:
        own, base = inputs.about(model.needs.response), unadjusted(model.forecaster)
        model = replace(model, forecaster=with_point_forecaster(model.forecaster, base))
        levels = read_levels(asked, own.source, np.asarray(model.training.has_data))
        if method == "bottom_up":
            return model
        recipes = tuple(recipe_for(level, base.recipe, own.source, responses) for level in levels)
        plan = Reconciling(base.recipe, recipes, levels, method, model.bounds)
        return replace(model, forecaster=plan.around(model, own, [r.fit for r in recipes]))

    return fitted.map_models(one)


@dataclass(frozen=True, eq=False)
class Reconciled(Adjusting):
    """Its state is each series' `MEMBERS`, and its rows of the covariance: `OWN` and `SHARED`."""

    levels: tuple[Level, ...]
    method: str
    bounds: Bounds
    totals: tuple[Fitted, ...]  # a model for each level
    categories: Categories
    own: np.ndarray  # the totals' rows of the covariance
    shared: np.ndarray

    @cached_property
    def needs(self) -> Needs:  # type: ignore[override]
        """What its part reads, and any more that ``auto`` chose for the totals."""
        needs = self.parts[0].needs
        for design in (design for total in self.totals for design in total.needs.designs):
            joined = Needs.of_all([needs, Needs((design,))], needs.partial)
            if _extent(joined) != _extent(needs):
                needs = joined
        return needs

    @property
    def recipe(self) -> Reconciling:
        """The recipes of the series and of each level."""
        totals = tuple(total.forecaster.recipe for total in self.totals)
        return Reconciling(self.parts[0].recipe, totals, self.levels, self.method, self.bounds)

    def refit(self, inputs: Inputs) -> tuple[Forecaster, Training]:
        """Train on other data. Each level keeps the members that ``auto`` chose for it."""
        model = Fitted(*self.parts[0].refit(inputs), self.bounds).computed()
        fits = [total.forecaster.refit for total in self.totals]
        return self.recipe.around(model, inputs, fits), model.training

    def report(self, training: Training, source: Source, quiet: bool) -> None:
        """Report on the series."""
        self.parts[0].report(training, source, quiet)

    def facts(self, training: Training) -> Facts:
        """Add the method, and count each level's totals."""
        counts = [
            f"{total.training.has_data.size:,} by {' x '.join(level)}" if level else "1 of all"
            for level, total in zip(self.levels, self.totals, strict=True)
        ]
        own = [("Reconciled", f"by {METHODS[self.method]}"), ("Totals", ", ".join(counts))]
        return [*self.parts[0].facts(training), *own]

    def adjusted(self, values: Array, job: Job, training: Training, bounds: Bounds) -> Array:
        """Forecast the totals, and move the series towards them."""
        source = job.inputs.source
        if source.scenarios:  # each has totals of its own
            axis = source.dims.index(dim := source.scenarios[0])
            each = [
                self.adjusted(np.take(values, n, axis), _in_scenario(job, dim, n), training, bounds)
                for n in range(source.shape[axis])
            ]
            return np.stack(each, axis)
        members = self._members_for(training, source)
        adding = AddingUp(
            job.inputs, members, self.categories, self.needs.pace, self._first_read(job)
        )
        levels = zip(self.totals, adding.by_level(_predictors(self.totals)), strict=True)
        totals = np.concatenate([t.point_forecasts(job._replace(inputs=i)) for t, i in levels])

        def rows(array: Array) -> np.ndarray:
            own = array.shape[len(source.shape) :]
            return np.broadcast_to(array, (*source.shape, *own)).reshape(
                math.prod(source.shape), *own
            )

        of_series = (
            training.layout.per_series_for(self.state[k], source, 0) for k in (OWN, SHARED)
        )
        limits = {LOW: -np.inf, HIGH: np.inf} | bounds_for(bounds, training, source, self.pools)
        projection = Projection(
            summing_matrix(members, len(self.own)),
            Covariance(self.own, self.shared),
            Covariance(*map(rows, of_series)),
            *(rows(np.asarray(limits[end]))[:, None] for end in (LOW, HIGH)),
        )
        # The totals count a series that has no forecast, so its last value stands in for one.
        missing = np.isnan(values)
        values = np.where(missing, adding.counted_at(job.origins)[..., None, :], values)
        return np.where(missing, np.nan, projection(values, totals))

    def _first_read(self, job: Job) -> int:
        if any(total.needs.reads_whole_past for total in self.totals):
            return job.inputs.first
        past = max(total.needs.past_read + total.forecaster.extra_past for total in self.totals)
        return min(max(job.origins.start - past + 1, job.inputs.first), job.inputs.last)

    def _members_for(self, training: Training, source: Source) -> np.ndarray:
        """Line up each series' totals, and refuse data that would give other sums."""
        trained, dims = self.state[MEMBERS], [axis.name for axis in training.axes]
        if extra := [dim for dim in source.dims if dim not in dims and source.data.sizes[dim] > 1]:
            raise ValueError(
                f"A reconciled model adds up the series of training, which had no dimension "
                f"{listing(extra)}. Select one label of it at a time."
            )
        counted = trained[..., 0] != NO_TOTAL
        for number, axis in enumerate(training.axes):
            needed = counted.any(axis=tuple(n for n in range(counted.ndim) if n != number))
            if (lacking := needed & (places_in(source, axis) < 0)).any():
                labels = np.arange(axis.size) if axis.labels is None else axis.labels
                raise ValueError(
                    f"A reconciled model adds up all its series, but the data lacks the labels "
                    f"{listing(labels[lacking])} of {axis.name!r}. Pass every series, and select "
                    "from the result."
                )
        return np.asarray(training.layout.per_series_for(trained, source, NO_TOTAL))


@dataclass(frozen=True)
class Reconciling:
    """The recipe of a reconciled model, so that cross-validation learns it all in each window."""

    series: Recipe
    totals: tuple[Recipe, ...]
    levels: tuple[Level, ...]
    method: str
    bounds: Bounds

    @property
    def variables(self) -> set[str]:
        """The variables that fitting reads."""
        return self.series.variables.union(*self.levels)

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[Forecaster, Training]:
        """Fit the series and then the totals."""
        model = Fitted(*self.series.fit(inputs), self.bounds).computed()
        return self.around(model, inputs, [total.fit for total in self.totals]), model.training

    def around(self, model: Fitted, inputs: Inputs, fits: Iterable[Fit]) -> Forecaster:
        """Fit each level's totals and weigh them against a model, which keeps any calibration."""
        source, needs, has_data = inputs.source, model.needs, np.asarray(model.training.has_data)
        model.training.require_data(needs.response)
        members = memberships(self.levels, source, has_data)
        # Other data, or a sample of the series, may have no label for a level.
        used = (members != NO_TOTAL).reshape(-1, len(self.levels)).any(axis=0)
        members, fits = members[..., used], compress(fits, used)
        predictors = set().union(*(total.variables for total in self.totals)) - {needs.response}
        labelled = {name for total in self.totals for name in categorical_in(total)}
        categories = learn_levels(
            {name: source.array(name, (source.dim,)) for name in sorted(labelled)}
        )
        adding = AddingUp(inputs, members, categories, needs.pace, inputs.first)
        data, totals = adding.by_level(predictors, lazy=False), []
        with progress_bar(len(data)) as advance, showing_progress(None):
            for fit, level in zip(fits, data, strict=True):
                forecaster, training = fit(level)
                totals.append(
                    Fitted(point_forecaster(forecaster), training, total_bounds(self.bounds))
                )
                advance()

        n_totals = adding.slices[-1].stop
        if self.method == "mint":
            pairs = [*zip(totals, data, strict=True), (model, inputs)]
            origins = error_origins(model, inputs, n_totals + has_data.size)
            errors = np.concatenate([first_step_errors(*pair, origins) for pair in pairs])
            naive = np.concatenate([one.training.naive_error.ravel() for one, _ in pairs])
            own, shared = Covariance.shrunk(errors, np.nan_to_num(naive) ** 2)
        else:
            sizes = np.r_[summing_matrix(members, n_totals).sum(axis=1), np.ones(has_data.size)]
            own, shared = Covariance.diagonal(sizes if self.method == "wls" else sizes > 0)
        # A series that has stopped gets no forecast, so it can take no share of a change.
        live = has_data & compute(~np.isnan(adding.filled[..., -1]))
        state = {
            MEMBERS: members,
            OWN: own[n_totals:].reshape(source.shape) * live,
            SHARED: shared[n_totals:].reshape(*source.shape, shared.shape[-1]) * live[..., None],
        }
        reconciled = Reconciled(
            tuple(compress(self.levels, used)),
            self.method,
            self.bounds,
            tuple(totals),
            categories,
            own[:n_totals].copy(),
            shared[:n_totals].copy(),
            # Products round by the order in memory, so it must be that of a saved model.
            state={name: np.ascontiguousarray(array) for name, array in state.items()},
            parts=(point_forecaster(model.forecaster),),
        )
        return with_point_forecaster(model.forecaster, reconciled)


def _in_scenario(job: Job, dim: Hashable, number: int) -> Job:
    source, future = job.inputs.source, job.inputs.future
    assert future is not None
    data, future = source.data.isel({dim: number}, drop=True), future.isel({dim: number}, drop=True)
    source = replace(source, data=data, scenarios=source.scenarios[1:])
    return job._replace(inputs=replace(job.inputs, source=source, future=future))


def _extent(needs: Needs) -> object:
    """Sum up what a call must supply."""
    return needs.max_lag, needs.variables, needs.leading_lags, needs.reads_whole_past


def _predictors(totals: Iterable[Fitted]) -> list[str]:
    """List what the totals read besides the response, with what is known ahead first."""
    needs = Needs.of_all(total.needs for total in totals)
    return list(dict.fromkeys([*needs.leading_lags, *sorted(needs.variables - {needs.response})]))

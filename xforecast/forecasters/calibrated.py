"""The forecasters that add quantiles and samples to another's point forecasts."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np
from scipy.special import ndtri

from xforecast.display import Facts
from xforecast.features.needs import Needs
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.kernels import draws
from xforecast.kernels.blending import DISAGREEMENT
from xforecast.kernels.conditions import NEW_SERIES_PAST, Conditions
from xforecast.kernels.forecasting import SPREAD, VALUES
from xforecast.kernels.mixing import MIXTURE
from xforecast.kernels.profiles import COUNTS, LOADINGS, PROFILE, loggable
from xforecast.kernels.requests import Call, Request, clip
from xforecast.kernels.scales import Widths, farness
from xforecast.kernels.spreading import Distribution, as_requested, limits_of
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.series_keys import series_keys
from xforecast.labels.source import Source

OWN_EFFECT, KEY = "own_effect", "key"
MOST_JOINT_STEPS = 3000  # the correlations between steps are held as a square matrix


@dataclass(frozen=True, eq=False)
class Calibration(Forecaster):
    """Wraps one part, which makes the point forecasts."""

    steps: tuple[int, ...]

    @property
    def needs(self) -> Needs:
        """What the point forecasts read."""
        return self.parts[0].needs

    @property
    def recipe(self) -> Recipe:
        """How the point forecaster was made."""
        return self.parts[0].recipe

    def serving(self, request: Request) -> Forecaster:
        """Leave point forecasts to its part, and refuse steps that were not calibrated."""
        if not request.n_spread:
            return self.parts[0]
        if (last := request.steps[-1]) > self.steps[-1]:
            raise ValueError(
                f"The model is calibrated to step {self.steps[-1]}, not {last}. "
                f"Use model.calibrate(steps={last})."
            )
        return self

    def facts(self, training: Training) -> Facts:
        """Say how far the quantiles reach."""
        calibrated = ("Intervals", f"calibrated to step {self.steps[-1]}")
        return [*self.parts[0].facts(training), calibrated]


@dataclass(frozen=True, eq=False)
class Calibrated(Calibration):
    """An outcome is the point forecast plus a scale, set by the conditions, times an error.

    Errors are joined between steps and series by a Gaussian copula. The state is each series'
    `PROFILE`, `OWN_EFFECT` and `LOADINGS`.
    """

    conditions: Conditions
    widths: Widths
    shape: np.ndarray  # (height, score): the quantiles of scaled errors
    step_weights: tuple[float, ...]  # of each of `draws.step_patterns`
    usual_loadings: np.ndarray  # for a series that training did not see
    factor_trends: np.ndarray  # with the step, in each factor's strength and lastly in own noise
    log_offset: float | None = None
    mixing: tuple[float, ...] = (1.0,)  # of the draws of a model's responses, up to this one
    turn: np.ndarray | None = None  # lines its factors up with those of the first response
    age: int = 0  # the times that refits have added since the errors were measured

    @property
    def extra_past(self) -> int:
        """What a series that is new to the model is measured by, or what its part reads."""
        return max(NEW_SERIES_PAST, self.parts[0].extra_past)

    @property
    def extra_fields(self) -> set[str]:
        """The cycles that widths follow, and the ticks that seed samples."""
        return {"tick", *(field for field, _ in self.conditions.cycles)}

    def serving(self, request: Request) -> Forecaster:
        """Also refuse whole futures that are too long to draw."""
        if request.is_joint and len(self.steps) > MOST_JOINT_STEPS:
            raise ValueError(
                f"Samples and quantiles of totals reach at most {MOST_JOINT_STEPS:,} steps, but "
                f"the model is calibrated for {len(self.steps):,}. Resample to a coarser clock."
            )
        return super().serving(request)

    def state_for(self, training: Training, source: Source) -> dict[Hashable, Array]:
        """Find each series' numbers, which are NaN for a new one, and the key of its labels."""
        layout, state = training.layout, dict(self.state)
        for axis in layout.members_lacked(source):
            # Each member's series move with factors of their own, which a mean would cancel.
            # Observations take the loadings of the member that the factors describe best.
            squares = np.moveaxis(state[LOADINGS] ** 2, axis, 0)
            best = squares.reshape(len(squares), -1).sum(axis=-1).argmax()
            state[LOADINGS] = np.take(state[LOADINGS], [best], axis)
        arrays: dict[Hashable, Array] = {
            name: layout.per_series_for(array, source, absent=np.nan)
            for name, array in state.items()
        }
        dims = *source.dims, *(axis.name for axis in training.axes)
        return arrays | {KEY: series_keys(source, dims)}

    def working_size(self, call: Call) -> int:
        """Count the arrays that make up the scales, beside what the point forecasts hold."""
        own = 6 * len(call.steps) * len(call.origins) + 6 * call.assembly.width
        return super().working_size(call) + own

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile, with quantiles or samples."""
        request, made = call.request, self.run_part(0, call, tile, response)
        point, mixture = clip(made[VALUES], tile), made.get(MIXTURE)
        centre = point if mixture is None else mixture.centre
        response = loggable(response, self.log_offset)
        scale = self._scales(call, tile, response, centre, made.get(DISAGREEMENT))
        counts = _by_series(tile, PROFILE)[:, COUNTS, None, None] == 1
        limits = *limits_of(tile, self.log_offset), counts
        whole = Distribution(centre.swapaxes(1, 2), scale.swapaxes(1, 2), *limits, self.shape)
        spread = np.empty((*whole.point.shape, request.n_spread))
        for at, part in whole.batches(draws.N_EVEN_DRAWS if request.is_total else request.n_spread):
            values = part.at(scores := self._scores(call, tile, at))
            if mixture is not None:
                values = mixture.outcomes(values, scores, at, part.counts)
            spread[at] = as_requested(values, request)
        return {VALUES: point, SPREAD: spread.swapaxes(1, 2)}

    def _scales(
        self,
        call: Call,
        tile: Tile,
        response: np.ndarray,
        point: np.ndarray,
        disagreement: np.ndarray | None,
    ) -> np.ndarray:
        profile, conditions = _by_series(tile, PROFILE), self.conditions
        unit = conditions.unit(call, response, profile)
        columns = chain(
            conditions.of_series(call, response, profile, unit, point, disagreement),
            conditions.of_target(call, tile),
        )
        own = np.nan_to_num(_by_series(tile, OWN_EFFECT))
        return unit * self.widths.scales(call.steps, columns, own)

    def _scores(self, call: Call, tile: Tile, at: tuple[slice, slice]) -> np.ndarray:
        """Return the normal scores to read the distributions of some series and origins at."""
        request, n_steps = call.request, len(call.steps)
        between_steps = self.step_weights, self.steps, call.assembly.needs.pace.season
        if request.is_total:
            return draws.even_draws(*between_steps)[:n_steps]
        if request.quantiles is not None:
            return np.tile(ndtri(request.quantiles), (n_steps, 1))
        ticks = call.assembly.timeline["tick"][call.origins[at[1]]].astype(np.int64)
        seeds = draws.mixed(np.array([request.seed], np.uint64), np.arange(len(self.mixing)))
        loadings = _by_series(tile, LOADINGS)[at[0]]
        loadings = np.where(np.isnan(loadings), self.usual_loadings, loadings)
        strengths = np.exp(np.outer(farness(call.steps, self.steps), self.factor_trends))
        factor = draws.step_factor(*between_steps)[:n_steps, :n_steps]
        keys = _by_series(tile, KEY)[at[0]]
        joined = loadings, strengths, factor, request.samples, self.turn
        each = (
            weight * draws.joint_draws(keys, draws.mixed(seed, ticks), *joined)
            for weight, seed in zip(self.mixing, seeds[:, None], strict=True)
        )
        return reduce(np.add, each)


@dataclass(frozen=True, eq=False)
class FixedWidths(Calibration):
    """The calibration in older files: each series' ``"scale"`` times each step's quantiles."""

    errors: np.ndarray  # (step, level), at evenly spaced levels from 0 to 1
    log_offset: float | None = None  # if set, errors are between logarithms

    def serving(self, request: Request) -> Forecaster:
        """Also refuse whatever needs the dependence between errors."""
        if request.is_joint:
            raise ValueError(
                "This model was saved with an earlier calibration, which gives neither samples "
                "nor quantiles of totals. Refit it with model.refit(data)."
            )
        return super().serving(request)

    def state_for(self, training: Training, source: Source) -> dict[Hashable, Array]:
        """Find each series' scale."""
        scale, needed_by = self.state["scale"], "the intervals' width"
        return {"scale": training.layout.per_series_for(scale, source, needed_by=needed_by)}

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile, with quantiles."""
        point = clip(self.run_part(0, call, tile, response)[VALUES], tile)
        levels = call.request.quantiles
        assert levels is not None
        rows = self.errors[np.searchsorted(self.steps, call.steps)]
        table = np.array([np.interp(levels, np.linspace(0, 1, len(row)), row) for row in rows])
        errors = tile.flat("scale")[:, None, None, None] * table[:, None]
        if self.log_offset is None:
            return {VALUES: point, SPREAD: point[..., None] + errors}
        spread = (point[..., None] + self.log_offset) * np.exp(errors) - self.log_offset
        return {VALUES: point, SPREAD: spread}


def point_forecaster(forecaster: Forecaster) -> Forecaster:
    """Return the forecaster without its calibration, if it has one."""
    return forecaster.parts[0] if isinstance(forecaster, Calibration) else forecaster


def _by_series(tile: Tile, key: str) -> np.ndarray:
    array = tile.flat(key)
    return np.broadcast_to(array, (tile.size, *array.shape[1:]))

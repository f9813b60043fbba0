"""The forecaster that covers a long horizon with the learners of a few steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xforecast.display import Facts, steps_text
from xforecast.features.design import Lags
from xforecast.features.needs import Needs
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Call, Request, clip
from xforecast.kernels.tiles import Arrays, Tile
from xforecast.labels.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Thinned(Forecaster):
    """A step with no learner takes the next one's forecast for its target, from an older origin.

    Its one part has learners for some steps of ``horizon``, the last among them.
    """

    horizon: Lags

    @cached_property
    def needs(self) -> Needs:  # type: ignore[override]
        """What its part reads, as far back as the oldest origin."""
        (design,) = self.parts[0].needs.designs
        oldest = design.memory + int(self._delays.max())
        return Needs((replace(design, horizon=self.horizon, least_past=oldest),))

    @property
    def recipe(self) -> ThinnedRecipe:
        """How it was made."""
        return ThinnedRecipe(self.parts[0].recipe, self.horizon)

    def working_size(self, call: Call) -> int:
        """Count what its part holds."""
        return self.parts[0].working_size(self._inner_call(self._first_round(call)))

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Forecast a tile."""
        values = self._within_horizon(self._first_round(call), tile, response)
        if call.steps[-1] > self.horizon[-1]:
            values = self._fed_back(call, tile, response, values)
        return {
            VALUES: values[:, np.searchsorted(self.needs.steps_up_to(call.steps[-1]), call.steps)]
        }

    def facts(self, training: Training) -> Facts:
        """Add which steps have learners."""
        fitted = ("Steps fitted", steps_text(self.parts[0].needs.horizon))
        return [*self.parts[0].facts(training), fitted]

    @cached_property
    def _delays(self) -> np.ndarray:
        """Count, for each step of the horizon, the steps to the next that has a learner."""
        fitted = np.array(self.parts[0].needs.horizon)
        return fitted[np.searchsorted(fitted, self.horizon)] - self.horizon

    def _first_round(self, call: Call) -> Call:
        return replace(call, request=Request(self.horizon))

    def _within_horizon(self, call: Call, tile: Tile, response: np.ndarray) -> np.ndarray:
        """Run its part from every origin that is needed, and pick each step's forecast."""
        inner = self._inner_call(call)
        made = self.run_part(0, inner, tile, response)[VALUES]
        learners = np.searchsorted(inner.steps, self.horizon)
        places = np.array(call.origins) - self._delays[:, None] - inner.origins.start
        return made[:, learners[:, None], np.maximum(places, 0)]

    def _fed_back(
        self, call: Call, tile: Tile, response: np.ndarray, first: np.ndarray
    ) -> np.ndarray:
        """Go past the horizon, by writing forecasts into a copy of the response."""
        block, n_steps, origins = self.horizon[-1], call.assembly.n_steps, call.origins
        values = np.empty((len(first), n_steps, len(origins)))
        values[:, :block] = first
        # Origins so far apart that neither reads the other's forecasts can share one copy.
        apart = -(-(self.needs.past_read + n_steps) // origins.step)
        for phase in range(min(apart, len(origins))):
            some, at, written = origins[phase::apart], slice(phase, None, apart), response.copy()
            for done in range(block, n_steps, block):
                steps = np.arange(done - block, done)
                written[:, np.add.outer(steps + 1, some)] = clip(values[:, steps, at], tile)
                later = range(some.start + done, some[-1] + done + 1, some.step)
                again = replace(self._first_round(call), origins=later)
                values[:, done : done + block, at] = self._within_horizon(again, tile, written)
        return values

    def _inner_call(self, call: Call) -> Call:
        needs = self.parts[0].needs
        # Earlier origins would read before the panel, and their forecasts are blanked anyway.
        first = max(call.origins[0] - int(self._delays.max()), needs.memory - 1)
        origins = range(min(first, call.origins[-1]), call.origins[-1] + 1)
        return replace(call, request=Request(needs.horizon), origins=origins)


@dataclass(frozen=True)
class ThinnedRecipe:
    """A recipe for some of the steps, and the whole horizon."""

    inner: Recipe
    horizon: Lags

    @property
    def variables(self) -> set[str]:
        """The variables that fitting reads."""
        return self.inner.variables

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[Thinned, Training]:
        """Fit the few steps."""
        forecaster, training = self.inner.fit(inputs, lazy)
        return Thinned(self.horizon, parts=(forecaster,)), training


def thinned_steps(horizon: Lags, growth: float) -> Lags:
    """Pick the last step, then each that is about ``growth`` times nearer than the one after."""
    kept = [horizon[-1]]
    for step in reversed(horizon):
        if step * growth <= kept[-1]:
            kept.append(step)
    return tuple(reversed(kept))

"""The forecaster that covers a long horizon with the learners of a few steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xforecast.display import Facts, steps_text
from xforecast.features.design import Design, Lags
from xforecast.features.needs import Needs
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Call, Request
from xforecast.kernels.tiles import Arrays, Tile
from xforecast.labels.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Thinned(Forecaster):
    """A step with no learner takes the next one's forecast for its target, from an older origin.

    Its one part has learners for some steps of ``horizon``, the last among them. It gives
    nothing past that step.
    """

    horizon: Lags

    @cached_property
    def needs(self) -> Needs:  # type: ignore[override]
        """What its part reads, as far back as the oldest origin."""
        (design,) = self.parts[0].needs.designs
        oldest = design.memory + max(self._delays(self.horizon).values())
        reach = Design(design.response, self.horizon, (oldest,), design.pace)
        return Needs((replace(design, horizon=self.horizon), reach))

    @property
    def recipe(self) -> ThinnedRecipe:
        """How it was made."""
        return ThinnedRecipe(self.parts[0].recipe, self.horizon)

    def working_size(self, call: Call) -> int:
        """Count what its part holds."""
        return self.parts[0].working_size(self._inner_call(call))

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Run its part from every origin that is needed, and pick each step's forecast."""
        inner, origins = self._inner_call(call), np.array(call.origins)
        made = self.run_part(0, inner, tile, response)[VALUES]
        values = np.full((tile.size, len(call.steps), len(origins)), np.nan)
        delays = self._delays(call.steps)
        for number, step in enumerate(call.steps[: len(delays)]):
            places = np.maximum(origins - delays[step] - inner.origins.start, 0)
            values[:, number] = made[:, inner.steps.index(step + delays[step]), places]
        return {VALUES: values}

    def facts(self, training: Training) -> Facts:
        """Add which steps have learners."""
        fitted = ("Steps fitted", steps_text(self.parts[0].needs.horizon))
        return [*self.parts[0].facts(training), fitted]

    def _delays(self, steps: Lags) -> dict[int, int]:
        """Count, for each step within the horizon, the steps to the next that has a learner."""
        fitted = self.parts[0].needs.horizon
        within = [step for step in steps if step <= fitted[-1]]
        later = np.searchsorted(fitted, within)
        return {step: fitted[place] - step for step, place in zip(within, later, strict=True)}

    def _inner_call(self, call: Call) -> Call:
        needs = self.parts[0].needs
        # Earlier origins would read before the panel, and their forecasts are blanked anyway.
        first = max(call.origins[0] - max(self._delays(call.steps).values()), needs.memory - 1)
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

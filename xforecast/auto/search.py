"""The search behind ``auto``: score the candidates on the end of the data, and combine the best."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from xforecast.auto.candidates import Candidate, candidates
from xforecast.auto.sampling import sample_series
from xforecast.auto.survey import Survey
from xforecast.auto.trial import Trial
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.features.panel import counted
from xforecast.forecasters.arguments import read_design
from xforecast.forecasters.baselines import BASELINES, Baseline
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.regression import RegressionRecipe
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.assembly import refuse_infinite
from xforecast.labels.inputs import Inputs
from xforecast.learners.choice import resolve_learner
from xforecast.threads import progress_bar, showing_progress


@dataclass(frozen=True)
class Search:
    """The whole choice as a recipe, so that cross-validation makes it afresh in each window."""

    design: Design  # the horizon and the predictors, which every candidate has
    season_given: bool
    bounds: Bounds = None

    @property
    def variables(self) -> set[str]:
        """The variables that candidates may read."""
        return Needs((self.design,)).variables

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[Ensemble, Training]:
        """Score, share out and fit."""
        sample = sample_series(inputs, self.variables)
        values = _on_clock(sample, self.design.weights)
        has_data = ~np.isnan(values).all(axis=-1)
        if not has_data.any():
            raise ValueError(
                f"No series could be fitted: {self.design.response!r} is entirely missing."
            )
        survey = Survey.of(values[has_data], self.design.pace, self.season_given)
        last_step = self.design.horizon[-1]
        n_held = max(survey.length // 5, last_step)
        if values.shape[-1] - n_held <= last_step + 1:
            raise ValueError(
                f"auto needs over {2 * last_step + 1:,} times to train and score step {last_step}, "
                f"but there are {values.shape[-1]:,}. Use a shorter horizon, or fit."
            )
        n_rows = inputs.source.variable.size * len(self.design.horizon)
        dated = self.design.pace.step_days is not None and self.design.pace.step_days < 1
        dims = sorted((d for d in inputs.source.dims if inputs.source.data.sizes[d] > 1), key=str)
        shorter = survey._replace(length=max(survey.length - n_held, 1))
        listed = {c.name: c for c in candidates(shorter, dims, dated, n_rows)}

        with progress_bar(2 * len(listed)) as advance, showing_progress(None):
            trial = Trial(sample, values, n_held, self.design.horizon, survey.season, self.bounds)
            for name, candidate in listed.items():
                if trial.has_room_for(candidate):
                    trial.add(name, self._recipe(candidate, trial.training, survey))
                advance()
            board = trial.leaderboard()
            shares = board.share[board.share > 0].sort_values(ascending=False, kind="stable")
            members = []
            for name in shares.index:
                fitted = Fitted(*self._recipe(listed[name], inputs, survey).fit(inputs)).computed()
                members.append(fitted.forecaster)
                advance()
        return Ensemble(tuple(shares), board, self, parts=tuple(members)), fitted.training

    def _recipe(
        self, candidate: Candidate, inputs: Inputs, survey: Survey
    ) -> Baseline | RegressionRecipe:
        asked = self.design
        features, transforms = candidate.features, candidate.transforms
        own = read_design(
            inputs,
            asked.horizon,
            candidate.lags or 1,  # a baseline sets its own
            features=features,
            transform=transforms,
            season=survey.season,
        )
        if candidate.learner in BASELINES:
            own = replace(own, weights=asked.weights)
            return Baseline.named(candidate.learner, own, survey.length)
        design = replace(
            asked,
            response_lags=own.response_lags,
            pace=own.pace,
            features=own.features,
            transforms=own.transforms,
            estimates_gaps=True,
        )
        if candidate.pool is None:  # to a series' own learner, a static value is a constant
            labelled = tuple(name for name in design.categorical if name not in design.static)
            design = replace(design, static=(), categorical=labelled)
        return RegressionRecipe(design, resolve_learner(candidate.learner), candidate.pool)


def _on_clock(inputs: Inputs, weights: str | None) -> np.ndarray:
    """Return the response as (series, time), with absent stamps and outages missing."""
    source = inputs.source
    values = np.full((math.prod(source.shape), inputs.last - inputs.first + 1), np.nan)
    response = source.array(source.response, (source.dim,))
    if weights is not None:
        response = counted(response, source.array(weights, (source.dim,)))
    values[:, inputs.ticks - inputs.first] = refuse_infinite(
        response.reshape(len(values), -1), source.response
    )
    return values

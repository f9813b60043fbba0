"""Turning a candidate into a recipe that is cheap at any horizon."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, TypeVar

import numpy as np

from xforecast.auto.candidates import Candidate
from xforecast.auto.survey import Survey
from xforecast.features.design import Design, Feature, Lags
from xforecast.features.windows import Rolling
from xforecast.forecasters.arguments import read_design
from xforecast.forecasters.baselines import BASELINES, Baseline
from xforecast.forecasters.protocol import Recipe
from xforecast.forecasters.recipes import SingleRecipe
from xforecast.forecasters.regression import RegressionRecipe
from xforecast.forecasters.responses import reading_alike
from xforecast.forecasters.thinned import ThinnedRecipe, thinned_steps
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Pool
from xforecast.labels.source import Source
from xforecast.learners.choice import resolve_learner
from xforecast.threads import n_threads, parallel_map

Result = TypeVar("Result")

BOOSTED_ROWS = 200_000  # shared among the learners of a candidate
ROWS_PER_LEARNER = (20_000, 60_000)
MOST_ROWS = 20_000_000  # over all steps, if each has columns of its own; more are thinned
RESPONSE_LAGS = 4  # of each other response

#: A light candidate reads only its own series and has a linear learner or none. Trees are slow.
Effort = Literal["light", "slow", "unknown"]


@dataclass(frozen=True)
class Entry:
    """A named recipe in the search."""

    name: str
    recipe: SingleRecipe
    recent: int | None = None  # how many of the last times it trains on
    thinning: float | None = None  # if set, how far apart the steps that have learners grow
    effort: Effort = "unknown"

    def for_steps(self, steps: Lags) -> Recipe:
        """Return the recipe for a horizon."""
        fitted = steps if self.thinning is None else thinned_steps(steps, self.thinning)
        recipe = replace(self.recipe, design=replace(self.recipe.design, horizon=fitted))
        return recipe if fitted == steps else ThinnedRecipe(recipe, steps)

    def middle_steps(self, steps: Lags) -> Lags:
        """Return the steps that share the learner of the middle one."""
        fitted = steps if self.thinning is None else thinned_steps(steps, self.thinning)
        learners = np.searchsorted(fitted, steps)
        return tuple(compress(steps, learners == learners[(len(steps) - 1) // 2]))

    def times_needed(self, last_step: int) -> int:
        """Count the times that training needs for one row, or with no learner one forecast."""
        design = replace(self.recipe.design, horizon=(last_step,))
        if not isinstance(self.recipe, RegressionRecipe):
            return design.max_lag
        return max(design.tables[0].first_origin + last_step + 1, design.max_lag)


class WithResponses(Candidate):
    """A candidate that also reads the model's other responses."""


def for_each(
    work: Callable[[Entry], Result], entries: Sequence[Entry], small: bool = True
) -> Iterator[tuple[str, Result]]:
    """Yield names and results. On ``small`` data, one entry cannot keep every core busy.

    So light entries then run side by side, after any slow ones that are enough to fill the cores.
    """
    slow, light = ([e for e in entries if small and e.effort == kind] for kind in ("slow", "light"))
    together = {entry.name: entry for entry in slow * (len(slow) >= n_threads()) + light}
    with closing(parallel_map(work, list(together.values()))) as results:
        yield from zip(together, results, strict=True)
    yield from ((entry.name, work(entry)) for entry in entries if entry.name not in together)


def entry_for(candidate: Candidate, asked: Design, inputs: Inputs, survey: Survey) -> Entry:
    """Join a built-in candidate with the horizon, predictors and features that were asked for."""
    features = list(candidate.features)
    if candidate.pool is ... and candidate.learner == "linear":
        # Beside its own usual price, a price shows an offer, and not just a cheap product.
        numbers = [name for name in asked.known_ahead if name not in asked.categorical]
        plans = [n for n in numbers if set(inputs.source.data[n].dims) & set(inputs.source.dims)]
        features += [Rolling(max(candidate.lags), "mean", name, 1) for name in plans]
    own = read_design(
        inputs,
        response_lags=candidate.lags,
        features=features,
        transform=candidate.transforms,
        season=survey.pace.season,
    )
    own = replace(own, horizon=asked.horizon, weights=asked.weights)
    if candidate.learner in BASELINES:
        baseline = Baseline.named(candidate.learner, own, survey.length)
        return Entry(candidate.name, baseline, effort="light")
    design = replace(
        asked,
        response_lags=own.response_lags,
        pace=own.pace,
        leading_lags={**asked.leading_lags, **candidate.leading},
        features=_without_repeats(asked, own),
        transforms=own.transforms,
        estimates_gaps=True,
        companions={},
    )
    if isinstance(candidate, WithResponses):
        design = reading_alike(design, asked.companions, own.response_lags[:RESPONSE_LAGS])
    if candidate.pool is None and not candidate.groupby:
        # To a series' own learner, a static value is a constant.
        labelled = tuple(name for name in design.categorical if name not in design.static)
        design = replace(design, static=(), categorical=labelled)

    # A window may be partly empty in training, but must not depend on how much past is passed.
    design = replace(design, least_past=design.memory)

    n_steps, last = len(design.horizon), design.horizon[-1]
    width = len(design.step_table(last).predictors)
    boosted, thinning = candidate.learner == "boost", None
    n_rows = math.prod(inputs.source.shape) * survey.length * n_steps
    # One table for all steps costs one solve, but drops every row that lacks any of its targets.
    same_columns = not (boosted or design.leading_lags or design.seasons)
    if (
        same_columns
        and n_steps * width > 300
        and survey.length >= 10 * last
        and survey.gaps * n_steps < 0.2
    ):
        design = replace(design, multioutput=True)
    elif (
        not (design.issued or design.reads_whole_past)
        and n_steps > 6
        and (boosted or n_steps * width**2 > 200_000 or (not same_columns and n_rows > MOST_ROWS))
    ):
        thinning = 1.8 if boosted else 1.2
    n_learners = len(thinned_steps(design.horizon, thinning)) if thinning else n_steps
    recipe = RegressionRecipe(
        design,
        resolve_learner(candidate.learner),
        _sharing_members(candidate, inputs.source),
        candidate.groupby,
        sample=int(np.clip(BOOSTED_ROWS // n_learners, *ROWS_PER_LEARNER)) if boosted else None,
    )
    effort: Effort = "slow" if boosted else "unknown" if design.across else "light"
    return Entry(candidate.name, recipe, candidate.recent, thinning, effort)


def _sharing_members(candidate: Candidate, source: Source) -> Pool:
    """Pool an ensemble's members, which are runs of one system, so that observations fit too."""
    if candidate.pool is ... or candidate.groupby:
        return candidate.pool
    return tuple(dict.fromkeys([*(candidate.pool or ()), *source.member_dims])) or None


def _without_repeats(asked: Design, own: Design) -> tuple[Feature, ...]:
    """Join the features, leaving out a candidate's own where the user's give the same columns."""

    def names(features: tuple[Feature, ...]) -> set[str]:
        design = Design.one_step(asked.response, own.pace, features=features)
        return {column.name for column in design.all_predictors}

    taken = names(asked.features)
    return (
        *asked.features,
        *(feature for feature in own.features if not taken & names((feature,))),
    )

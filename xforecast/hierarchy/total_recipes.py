"""Adapting a model's recipe to the totals of one level."""

from __future__ import annotations

from dataclasses import replace

from xforecast.auto.search import Search
from xforecast.features.across import AcrossSeries
from xforecast.features.design import Design
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.protocol import Recipe
from xforecast.forecasters.recipes import SingleRecipe
from xforecast.forecasters.regression import RegressionRecipe
from xforecast.hierarchy.adding_up import TOTAL
from xforecast.hierarchy.levels import Level
from xforecast.labels.source import Source


def total_bounds(bounds: Bounds) -> Bounds:
    """Return the bounds of totals. A series' own range says little of a sum's."""
    return None if bounds is None else "auto"


def recipe_for(level: Level, recipe: Recipe, source: Source, responses: tuple[str, ...]) -> Recipe:
    """Keep what has a meaning for totals. They share learners if their series all did."""
    assert isinstance(recipe, Search | SingleRecipe)
    recipe = replace(recipe, design=_design_for_totals(recipe.design, responses))
    if isinstance(recipe, Search):
        entries = tuple(
            replace(entry, recipe=recipe_for(level, entry.recipe, source, responses))  # type: ignore[arg-type]
            for entry in recipe.entries
        )
        bounds = total_bounds(recipe.bounds)
        return replace(recipe, bounds=bounds, groupby=(), entries=entries, across_series=False)
    if isinstance(recipe, RegressionRecipe):
        pooled = source.dims if recipe.pool is ... else recipe.pool or ()
        kept = {dim for name in level for dim in source.data[name].dims}
        shares = kept and kept <= set(pooled) and not recipe.groupby
        return replace(recipe, pool=(TOTAL,) if shares else None, groupby=())
    return recipe


def categorical_in(recipe: Recipe) -> set[str]:
    """Name the predictors that a recipe reads as labels."""
    assert isinstance(recipe, Search | SingleRecipe)
    entries = recipe.entries if isinstance(recipe, Search) else ()
    return set(recipe.design.categorical).union(*(categorical_in(e.recipe) for e in entries))


def _design_for_totals(design: Design, responses: tuple[str, ...]) -> Design:
    """Drop what reads other series or responses, and what is static."""
    dropped = {*design.static, *responses} - {design.response}
    features = tuple(
        feature
        for feature in design.features
        if not (isinstance(feature, AcrossSeries) or getattr(feature, "variable", "") in dropped)
    )
    kept = replace(
        design,
        predictor_lags={k: v for k, v in design.predictor_lags.items() if k not in dropped},
        leading_lags={k: v for k, v in design.leading_lags.items() if k not in dropped},
        static=(),
        categorical=tuple(name for name in design.categorical if name not in dropped),
        features=features,
        levels={},
        companions={},
    )
    emptied = design.all_predictors and not kept.all_predictors
    return replace(kept, response_lags=(1,)) if emptied else kept

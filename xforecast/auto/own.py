"""Reading the candidates that a user gives to ``auto``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from types import EllipsisType
from typing import Any

from xforecast.auto.entries import Entry
from xforecast.checks import brief, suggest
from xforecast.display import estimator_text
from xforecast.forecasters.arguments import read_design, with_gaps_estimated
from xforecast.forecasters.recipes import SingleRecipe, is_baseline, read_recipe, validating
from xforecast.forecasters.responses import arguments_of, reading_each_other
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Layout
from xforecast.learners.chronos.checkpoints import Checkpoint
from xforecast.learners.chronos.pretrained import Pretrained, as_pretrained

Candidates = Iterable[Mapping[str, Any] | EllipsisType]
MODELLING = (
    *("response_lags", "predictors", "leading", "categorical", "features", "transform"),
    *("learner", "pool", "groupby", "strategy", "validation", "sample", "name"),
)
_FOR_ALL = ("horizon", "season", "weights")


def read_candidates(
    candidates: Candidates | None,
    inputs: Mapping[str, Inputs],
    shared: Mapping[str, Mapping[str, object]],
) -> tuple[dict[str, tuple[Entry, ...]], bool]:
    """Return the user's entries for each response, and whether the built-in ones are wanted too.

    ``shared`` holds the arguments of ``auto`` itself, which each candidate starts from.
    """
    if candidates is None or candidates is ...:
        return dict.fromkeys(inputs, ()), True
    if isinstance(candidates, str | Mapping) or not isinstance(candidates, Iterable):
        raise TypeError(
            "candidates is a list of dicts of fit's arguments, as in [..., {'learner': 'boost'}], "
            f"not {brief(candidates)}. For a grid, pass list(ParameterGrid(grid))."
        )
    if not (candidates := list(candidates)):
        raise ValueError(
            "candidates is empty. Leave it out, or put ... in it, for the built-in ones."
        )
    listed: dict[str, dict[str, Entry]] = {}
    for number, given in enumerate(candidates):
        if given is ...:
            continue
        try:
            label, recipes = _recipes(given, inputs, shared)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In candidates[{number}]: {error}") from error
        name = f"{label} ({number})" if label in listed else label
        listed[name] = {response: Entry(name, recipe) for response, recipe in recipes.items()}
    entries = {response: tuple(each[response] for each in listed.values()) for response in inputs}
    return entries, any(given is ... for given in candidates)


def _recipes(
    given: object, inputs: Mapping[str, Inputs], shared: Mapping[str, Mapping[str, object]]
) -> tuple[str, dict[str, SingleRecipe]]:
    """Return a candidate's name, and its recipe for each response."""
    if not isinstance(given, Mapping):
        raise TypeError(
            f"A candidate is a dict such as {{'learner': 'boost'}}, not {brief(given)}."
        )
    for name in given:
        if name in (*_FOR_ALL, "bounds", "dim", "freq"):
            raise ValueError(f"{name}= is the same for every candidate. Pass it to auto itself.")
        if name not in MODELLING:
            raise ValueError(f"{name!r} is not a modelling argument. {suggest(name, MODELLING)}")
    described = ", ".join(
        f"{k}={estimator_text(v).replace('Ellipsis', '...')}" for k, v in given.items()
    )
    each = arguments_of(inputs, {k: v for k, v in given.items() if k != "name"}, shared)
    recipes = {name: _recipe(own, inputs[name], shared[name]) for name, own in each.items()}
    return str(given.get("name") or described or "default fit"), reading_each_other(recipes)


def _recipe(given: Mapping[str, Any], inputs: Inputs, shared: Mapping[str, object]) -> SingleRecipe:
    arguments: dict[str, Any] = dict(shared)
    if is_baseline(given.get("learner")):
        arguments = {name: shared[name] for name in _FOR_ALL}
    elif (pretrained := as_pretrained(given.get("learner"))) is not None:
        arguments = {name: shared[name] for name in _FOR_ALL}
        if not {"predictors", "leading"} & set(given):
            arguments |= _readable_predictors(pretrained, inputs, shared)
    elif "pool" in given:
        del arguments["groupby"]
    arguments |= given
    share = arguments.pop("validation", None)
    recipe = read_recipe(inputs, **arguments)
    if share is not None:
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise ValueError(f"validation is a share between 0 and 1 here, not {brief(share)}.")
        recipe = validating(recipe, float(share))
    Layout.of(inputs.source, getattr(recipe, "pool", None), getattr(recipe, "groupby", ()))
    return replace(recipe, design=with_gaps_estimated(recipe.design))


def _readable_predictors(
    learner: Pretrained, inputs: Inputs, shared: Mapping[str, Any]
) -> dict[str, list[str]]:
    """Name those of the predictors of ``auto`` itself that a pretrained model can read."""
    roles = {role: shared[role] for role in ("predictors", "leading", "categorical")}
    design = read_design(inputs, response_lags=1, **roles)
    names = [*design.observed, *design.known_ahead]
    if not (names and Checkpoint.find(learner.name_or_folder, learner.revision).reads_predictors):
        return {}
    return {
        "predictors": list(design.observed),
        "leading": list(design.known_ahead),
        "categorical": [name for name in design.categorical if name in names],
    }

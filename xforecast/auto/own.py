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
from xforecast.forecasters.recipes import is_baseline, read_recipe, validating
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
    candidates: Candidates | None, inputs: Inputs, shared: Mapping[str, object]
) -> tuple[tuple[Entry, ...], bool]:
    """Return the user's entries, and whether the built-in ones are wanted too.

    ``shared`` holds the arguments of ``auto`` itself, which each candidate starts from.
    """
    if candidates is None or candidates is ...:
        return (), True
    if isinstance(candidates, str | Mapping) or not isinstance(candidates, Iterable):
        raise TypeError(
            "candidates is a list of dicts of fit's arguments, as in [..., {'learner': 'boost'}], "
            f"not {brief(candidates)}. For a grid, pass list(ParameterGrid(grid))."
        )
    if not (candidates := list(candidates)):
        raise ValueError(
            "candidates is empty. Leave it out, or put ... in it, for the built-in ones."
        )
    entries: dict[str, Entry] = {}
    for number, given in enumerate(candidates):
        if given is ...:
            continue
        try:
            entry = _entry(given, inputs, shared)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In candidates[{number}]: {error}") from error
        name = f"{entry.name} ({number})" if entry.name in entries else entry.name
        entries[name] = replace(entry, name=name)
    return tuple(entries.values()), any(given is ... for given in candidates)


def _entry(given: object, inputs: Inputs, shared: Mapping[str, object]) -> Entry:
    if not isinstance(given, Mapping):
        raise TypeError(
            f"A candidate is a dict such as {{'learner': 'boost'}}, not {brief(given)}."
        )
    for name in given:
        if name in (*_FOR_ALL, "bounds", "dim", "freq"):
            raise ValueError(f"{name}= is the same for every candidate. Pass it to auto itself.")
        if name not in MODELLING:
            raise ValueError(f"{name!r} is not a modelling argument. {suggest(name, MODELLING)}")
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
    name, share = arguments.pop("name", None), arguments.pop("validation", None)
    recipe = read_recipe(inputs, **arguments)
    if share is not None:
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise ValueError(f"validation is a share between 0 and 1 here, not {brief(share)}.")
        recipe = validating(recipe, float(share))
    Layout.of(inputs.source, getattr(recipe, "pool", None), getattr(recipe, "groupby", ()))
    recipe = replace(recipe, design=with_gaps_estimated(recipe.design))
    described = ", ".join(
        f"{k}={estimator_text(v).replace('Ellipsis', '...')}" for k, v in given.items()
    )
    return Entry(str(name or described or "default fit"), recipe)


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

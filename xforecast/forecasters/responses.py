"""Several responses: the arguments of each, and letting each read the others' lags."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import xarray as xr

from xforecast.checks import names_in, suggest
from xforecast.features.design import Design, Lags, Transform
from xforecast.features.powers import BoxCox, Log
from xforecast.forecasters.all_leading import all_leading, asks_for_all
from xforecast.forecasters.recipes import SingleRecipe
from xforecast.forecasters.regression import RegressionRecipe
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.labels.inputs import Inputs

Value = TypeVar("Value")
ByResponse: TypeAlias = Value | Mapping[str, Value]
Responses = str | Sequence[str] | None
#: The arguments that may be a dict by response, with what a response that it leaves out gets.
BY_RESPONSE = {
    "response_lags": "auto",
    "transform": None,
    "features": None,
    "learner": "linear",
    "bounds": "auto",
    "weights": None,
}


def is_listed(response: object) -> bool:
    """Tell whether a list of responses was given. Results are then Datasets, even of one."""
    return isinstance(response, Iterable) and not isinstance(response, str | xr.DataArray)


def response_names(response: Responses) -> Sequence[Any]:
    """List the responses. `Source.of` checks each."""
    if not is_listed(response):
        return [response]
    if not (names := names_in(response, "response")):
        raise ValueError("The list of responses is empty. Name the variables to forecast.")
    return names


def arguments_of(
    responses: Mapping[str, Inputs],
    arguments: Mapping[str, Any],
    shared: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, dict[str, Any]]:
    """Give each response its own value of the arguments that are dicts by response.

    ``shared`` holds any that each response has already, which ``leading="all"`` must know of.
    """
    # The first to read an iterator would use it up.
    arguments = {k: list(v) if isinstance(v, Iterator) else v for k, v in arguments.items()}
    if len(responses) > 1:
        for name in names_in(arguments.get("leading"), "leading"):
            if name in responses:
                raise ValueError(
                    f"{name!r} is a response, so it cannot be in leading: its future is what is "
                    "unknown. Every response reads the others' response_lags."
                )
    chosen = {response: dict(arguments) for response in responses}
    for role, default in BY_RESPONSE.items():
        if isinstance(by_name := arguments.get(role), Mapping):
            for name in set(by_name).difference(responses):
                raise ValueError(
                    f"{role} is given for {name!r}, which is not a response. "
                    f"{suggest(name, responses)}"
                )
            for response, own in chosen.items():
                own[role] = by_name.get(response, default)
    source = next(iter(responses.values())).source
    if asks_for_all(arguments.get("leading"), source):
        roles = {name: {**(shared or {}).get(name, {}), **own} for name, own in chosen.items()}
        leading = all_leading(arguments["leading"], source, roles)
        chosen = {name: own | {"leading": leading} for name, own in chosen.items()}
    return chosen


def reading_each_other(recipes: Mapping[str, SingleRecipe]) -> dict[str, SingleRecipe]:
    """Let each response's recipe read the other responses, if it can read predictors."""
    designs, joined = {name: recipe.design for name, recipe in recipes.items()}, dict(recipes)
    for name, recipe in recipes.items():
        if isinstance(recipe, RegressionRecipe):
            joined[name] = replace(recipe, design=reading_others(name, designs))
        elif isinstance(recipe, ZeroShot) and recipe.checkpoint.reads_predictors:
            lags = {other: (1,) for other in recipes if other != name}
            design = replace(recipe.design, predictor_lags={**lags, **recipe.design.predictor_lags})
            joined[name] = replace(recipe, design=design)
    return joined


def reading_others(response: str, designs: Mapping[str, Design]) -> Design:
    """Give a response the others' lags, as each of those reads its own."""
    others = {k: (d.response_lags, d.transforms) for k, d in designs.items() if k != response}
    return _with_companions(designs[response], others)


def reading_alike(design: Design, others: Iterable[str], lags: Lags) -> Design:
    """Add other responses with the design's transforms, less powers, which may not suit them."""
    transforms = tuple(t for t in design.transforms if not isinstance(t, Log | BoxCox))
    return _with_companions(design, dict.fromkeys(others, (lags, transforms)))


def _with_companions(
    design: Design, others: Mapping[str, tuple[Lags, tuple[Transform, ...]]]
) -> Design:
    read = {name: other for name, other in others.items() if other[0]}
    return replace(
        design,
        predictor_lags={
            **{name: lags for name, (lags, _) in read.items()},
            **design.predictor_lags,
        },
        companions={name: transforms for name, (_, transforms) in read.items()},
    )

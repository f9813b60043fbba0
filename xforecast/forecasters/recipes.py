"""From the modelling arguments of ``fit`` to a recipe."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator

from xforecast.checks import listing, names_in, one_of, whole_number
from xforecast.features.design import Design
from xforecast.features.differences import Difference, WindowCenter
from xforecast.forecasters.arguments import read_design, with_gaps_estimated
from xforecast.forecasters.baselines import BASELINES, Baseline
from xforecast.forecasters.regression import RegressionRecipe
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import read_pool
from xforecast.learners.choice import resolve_learner
from xforecast.learners.chronos.pretrained import as_pretrained
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.presets import PRESETS

SingleRecipe = Baseline | RegressionRecipe | ZeroShot
#: The arguments that mean nothing to a pretrained model, and why.
_NOT_FOR_PRETRAINED = {
    "response_lags": "it reads the whole recent past, which xf.Pretrained(context=) limits",
    "pool": "one network serves every series, each from its own past",
    "groupby": "one network serves every series, each from its own past",
    "sample": "it is not trained",
    "strategy": "it forecasts all steps at once",
    "features": "it reads raw values, and finds levels and cycles itself",
    "transform": "it scales each series itself, and accepts gaps",
}


def is_baseline(learner: object) -> bool:
    """Tell whether ``learner`` names a baseline."""
    return isinstance(learner, str) and learner in BASELINES


def read_recipe(
    inputs: Inputs,
    learner: str | BaseEstimator = "linear",
    pool: object = None,
    groupby: str | Iterable[str] | None = None,
    sample: int | None = None,
    **columns: Any,
) -> SingleRecipe:
    """Check the arguments against the data. ``columns`` are those of `read_design`."""
    if isinstance(learner, str):
        one_of(learner, "learner", (*PRESETS, *BASELINES, "pretrained"))
    if is_baseline(learner):
        design, lags = read_design(inputs, **columns), columns.get("response_lags", "auto")
        others = {"pool": pool, "groupby": groupby, "sample": sample}
        others["response_lags"] = None if isinstance(lags, str) else lags
        _refuse_for_baseline(str(learner), design, others)
        return Baseline.named(str(learner), design, inputs.n_times)
    if (pretrained := as_pretrained(learner)) is not None:
        others = {"pool": pool, "groupby": groupby, "sample": sample}
        return ZeroShot.of(pretrained, _pretrained_design(inputs, columns, others))
    estimator = resolve_learner(learner)
    if columns.get("strategy") is None and getattr(estimator, "draws_batches", False):
        columns["strategy"] = "multioutput"
    design = read_design(inputs, **columns)
    if isinstance(estimator, AnchoredRidge):
        design = with_gaps_estimated(design)
    sample = None if sample is None else whole_number(sample, "sample")
    sharing = read_pool(pool), names_in(groupby, "groupby")
    return RegressionRecipe(design, estimator, *sharing, sample=sample)


def validating(recipe: SingleRecipe, share: float) -> RegressionRecipe:
    """Have a recipe keep a trailing share of the times to decide when to stop training."""
    if isinstance(recipe, Baseline):
        raise ValueError(f"{recipe.name!r} has no use for 'validation'. Leave that out.")
    if isinstance(recipe, ZeroShot):
        raise ValueError(
            "A pretrained model has no use for 'validation': it is not trained. Leave that out."
        )
    return replace(recipe, validation=share)


def _pretrained_design(
    inputs: Inputs, columns: Mapping[str, Any], others: Mapping[str, object]
) -> Design:
    """Read the variables, and refuse whatever a pretrained model would ignore."""
    given = {**columns, **others}
    if isinstance(lags := given.get("response_lags"), str) and lags == "auto":
        del given["response_lags"]
    unused = {repr(k): why for k, why in _NOT_FOR_PRETRAINED.items() if given.get(k) is not None}
    if not unused:
        design = read_design(inputs, **{**columns, "response_lags": 1})
        lagged = [name for name, lags in design.predictor_lags.items() if lags != (1,)]
        lagged += [name for name, lags in design.leading_lags.items() if lags != (0,)]
        unused = {f"lags of {n!r}": "it reads a predictor's whole recent past" for n in lagged}
        unused |= {f"static {n!r}": "its scaling removes any constant" for n in design.static}
        unused |= {
            f"the issued forecasts {name!r}": "it needs one value for each time, past ones included"
            for name in design.issued
        }
        if not unused:
            return design
    reasons = "; nor for ".join(f"{what}: {why}" for what, why in unused.items())
    raise ValueError(
        f"A pretrained model has no use for {reasons}. Leave that out, or choose a learner such "
        "as 'linear'."
    )


def _refuse_for_baseline(name: str, design: Design, others: Mapping[str, object]) -> None:
    """Refuse the arguments that a baseline would ignore."""
    given = {
        **{argument: value is not None for argument, value in others.items()},
        "predictors": design.predictor_lags or design.static,
        "leading": design.leading_lags,
        "features": design.features,
        "strategy": design.multioutput,
        "Difference or WindowCenter": design.transforms_of(Difference | WindowCenter),
    }
    if unused := [argument for argument, value in given.items() if value]:
        raise ValueError(
            f"{name!r} repeats each series' own past, so it has no use for {listing(unused)}. "
            "Leave that out, or choose a learner such as 'linear'."
        )

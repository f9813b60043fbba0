"""Finding out what a scikit-learn estimator or pipeline supports."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

# Classes are matched by name, to avoid importing every family of estimators.
_ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
_IMPUTERS = ("SimpleImputer", "KNNImputer", "IterativeImputer")


def is_a(estimator: object, *names: str) -> bool:
    """Tell whether an estimator's class, or one it inherits from, has one of these names."""
    return any(kind.__name__ in names for kind in type(estimator).__mro__)


def parts(estimator: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield an estimator and every estimator inside it."""
    yield estimator
    yield from (p for p in estimator.get_params().values() if isinstance(p, BaseEstimator))


def final_step(estimator: BaseEstimator) -> tuple[str, BaseEstimator]:
    """Return the prefix that routes a fit argument to the regressor itself, and that regressor."""
    if is_a(estimator, "Pipeline"):
        name, last = estimator.steps[-1]
        prefix, regressor = final_step(last)
        return f"{name}__{prefix}", regressor
    if is_a(estimator, "TransformedTargetRegressor") and estimator.regressor is not None:
        return final_step(estimator.regressor)
    if is_a(estimator, "BaseSearchCV"):
        return final_step(estimator.estimator)
    return "", estimator


def name_of(estimator: BaseEstimator) -> str:
    """Name the regressor inside any pipelines and wrappers, for messages."""
    regressor = final_step(estimator)[1]
    wraps = is_a(regressor, "ScaledRegressor")
    return name_of(regressor.regressor) if wraps else type(regressor).__name__


def seeded(estimator: BaseEstimator) -> BaseEstimator:
    """Copy an estimator and set unset seeds to 0, so that fits repeat on any scheduler."""
    copy = clone(estimator)
    unset = [k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None]
    return copy.set_params(**dict.fromkeys(unset, 0)) if unset else copy


def following_openmp(estimator: BaseEstimator) -> BaseEstimator:
    """Copy an estimator, and have any LightGBM that would take every core obey OpenMP's limit."""
    copy = clone(estimator)
    for part in parts(copy):
        if is_a(part, "LGBMModel") and part.n_jobs in (None, -1):
            part.set_params(n_jobs=0)
    return copy


def fit_weighted(
    learner: BaseEstimator, X: object, y: object, weights: np.ndarray | None, **options: object
) -> BaseEstimator:
    """Give the weights to the parts that request them, or if none does, to the regressor."""
    if weights is None:
        return learner.fit(X, y, **options)
    if _requests(learner, "sample_weight"):
        return learner.fit(X, y, sample_weight=weights, **options)
    with config_context(enable_metadata_routing=False):
        return learner.fit(X, y, **{f"{final_step(learner)[0]}sample_weight": weights}, **options)


def _requests(estimator: BaseEstimator, argument: str) -> bool:
    """Tell whether scikit-learn's metadata routing is on, and some part asks for an argument."""
    if not get_config()["enable_metadata_routing"]:
        return False
    try:
        return bool(get_routing_for_object(estimator).consumes("fit", [argument]))
    except NotImplementedError:  # as for AdaBoost
        return False


def takes(estimator: BaseEstimator, argument: str) -> bool:
    """Tell whether the regressor's ``fit`` has an argument."""
    if _requests(estimator, argument):
        return True
    regressor = final_step(estimator)[1]
    if is_a(regressor, "VotingRegressor", "StackingRegressor"):
        # These pass the argument to each member with no prefix, which a pipeline would refuse.
        members = [member for _, member in regressor.estimators if member != "drop"]
        members.append(getattr(regressor, "final_estimator", None))
        return all(has_fit_parameter(m, argument) for m in members if m is not None)
    return has_fit_parameter(regressor, argument)


def stops_early(estimator: BaseEstimator) -> bool:
    """Tell whether its own ``fit`` takes validation rows."""
    return has_fit_parameter(estimator, "X_val")


def predicts_many_targets(estimator: BaseEstimator) -> bool:
    """Tell whether it fits several responses at once."""
    return get_tags(final_step(estimator)[1]).target_tags.multi_output


def selects_by_name(estimator: BaseEstimator) -> bool:
    """Tell whether it should get a DataFrame, because a part of it may pick columns by name."""
    picks = (is_a(part, "ColumnTransformer", "FunctionTransformer") for part in parts(estimator))
    return any(picks) or _looks_up_categories(estimator)


def named_categories(estimator: BaseEstimator) -> list[str]:
    """List the names in ``categorical_features`` of a regressor that gets the table as it is."""
    prefix, regressor = final_step(estimator)
    return [] if prefix else _category_names(regressor)


def _category_names(part: BaseEstimator) -> list[str]:
    given = getattr(part, "categorical_features", None)
    return [name for name in given if isinstance(name, str)] if np.ndim(given) else []  # type: ignore[union-attr, arg-type]


def _looks_up_categories(estimator: BaseEstimator) -> bool:
    """Tell whether a part of a pipeline or an ensemble names its categorical columns."""
    return not named_categories(estimator) and any(map(_category_names, parts(estimator)))


def category_encoding(estimator: BaseEstimator, most_levels: int) -> str:
    """Choose ``"labels"``, ``"codes"`` or ``"indicators"`` for categorical columns."""
    if any(is_a(part, *_ENCODERS) for part in parts(estimator)) or _looks_up_categories(estimator):
        return "labels"
    splits_on_sets = "categorical_features" in estimator.get_params(deep=False)
    if is_a(estimator, "LGBMModel") or (splits_on_sets and most_levels <= 255):
        return "codes"
    return "indicators"


def accepts_missing(estimator: BaseEstimator) -> bool:
    """Tell whether it can be given missing predictors."""
    return _handles_missing(estimator) != "fails"


def _handles_missing(step: BaseEstimator | str | None) -> str:
    """Say whether a step ``"fills"`` missing values, ``"passes"`` them on or ``"fails"``."""
    if step is None or isinstance(step, str):
        return "fills" if step == "drop" else "passes"
    if is_a(step, *_IMPUTERS, "OneHotEncoder", "TargetEncoder"):
        return "fills"
    if is_a(step, "Pipeline"):
        outcomes = (_handles_missing(part) for _, part in step.steps)
        return next((outcome for outcome in outcomes if outcome != "passes"), "passes")
    if is_a(step, "ColumnTransformer"):
        branches = [step.remainder, *(part for _, part, _ in step.transformers)]
        return min(map(_handles_missing, branches), key=["fails", "passes", "fills"].index)
    if is_a(step, "TransformedTargetRegressor") and step.regressor is not None:
        return _handles_missing(step.regressor)
    if is_a(step, "BaseSearchCV"):
        return _handles_missing(step.estimator)
    if is_a(step, "StackingRegressor") and step.passthrough:
        last = step.final_estimator
        if last is None or _handles_missing(last) == "fails":
            return "fails"
    if is_a(step, "FunctionTransformer"):
        return "fails" if step.validate else "passes"
    return "passes" if get_tags(step).input_tags.allow_nan else "fails"


def raw_terms(learner: BaseEstimator) -> tuple[np.ndarray, np.ndarray | float]:
    """Return a fitted linear learner's coefficients and intercept in the table's units."""
    *scalers, last = [step for _, step in learner.steps] if is_a(learner, "Pipeline") else [learner]
    if not hasattr(last, "coef_") or not all(is_a(s, "StandardScaler") for s in scalers):
        raise AttributeError(
            f"{type(last).__name__} has no coefficients for the prepared predictors. "
            "Fit a linear learner, or look at model.learner(step)."
        )
    coef, intercept = last.coef_, last.intercept_
    for scaler in reversed(scalers):
        coef = coef / scaler.scale_ if scaler.with_std else coef
        intercept = intercept - coef @ scaler.mean_ if scaler.with_mean else intercept
    return coef, intercept

"""From the ``learner`` argument to an estimator, and the engine that fits it."""

from __future__ import annotations

from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import get_tags

from xforecast.checks import one_of
from xforecast.features.design import Design
from xforecast.learners import traits
from xforecast.learners.engine import Engine
from xforecast.learners.estimator_engine import EstimatorEngine
from xforecast.learners.lasso.lasso_engine import RankedLassoEngine
from xforecast.learners.lasso.ranked_lasso import RankedLasso
from xforecast.learners.linear.anchored_engine import AnchoredEngine
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.linear.linear_engine import LinearEngine
from xforecast.learners.linear.ridge import StandardizedRidge, is_penalty
from xforecast.learners.neural.rnn import RNN
from xforecast.learners.presets import PRESETS


def resolve_learner(learner: object) -> BaseEstimator:
    """Return a private, seeded, unfitted copy of the estimator that ``learner`` means."""
    if isinstance(learner, str):
        return PRESETS[one_of(learner, "learner", PRESETS)]()
    if isinstance(learner, type):
        raise TypeError(f"learner must be an instance: write {learner.__name__}().")
    # Some regressors, such as a stack, have no `predict` until they are fitted.
    if not (
        isinstance(learner, BaseEstimator)
        and (hasattr(learner, "predict") or is_regressor(learner))
    ):
        raise TypeError(
            f"learner must be a scikit-learn regressor or one of {', '.join(map(repr, PRESETS))}, "
            f"not {type(learner).__name__}."
        )
    if (kind := get_tags(learner).estimator_type) not in ("regressor", None):
        raise TypeError(
            f"{type(traits.final_step(learner)[1]).__name__} is a {kind}, but forecasts are "
            "numbers. Use a regressor."
        )
    for part in traits.parts(learner):
        if part is not learner and isinstance(part, RankedLasso | RNN):
            raise ValueError(
                f"{type(part).__name__} must know which columns are lags, and cannot inside a "
                f"{type(learner).__name__}. Pass it alone: it scales its own inputs."
            )
    return traits.seeded(learner)


def engine_for(estimator: BaseEstimator, design: Design) -> Engine:
    """Choose cross-products where they give the estimator's own answer, else its ``fit``."""
    if isinstance(estimator, RankedLasso):
        return RankedLassoEngine(estimator, design).checked()
    if isinstance(estimator, RNN):
        estimator.check()
    kind = type(estimator)
    if kind is AnchoredRidge:
        return AnchoredEngine(estimator, design)
    if kind is StandardizedRidge:
        solvable = estimator.alpha is None or is_penalty(estimator.alpha)
    else:
        solvable = (
            kind.__module__.startswith("sklearn.")
            and kind.__name__ in ("Ridge", "LinearRegression")
            and is_penalty(getattr(estimator, "alpha", 0))
            and not estimator.positive
        )
    return (LinearEngine if solvable else EstimatorEngine)(estimator, design)

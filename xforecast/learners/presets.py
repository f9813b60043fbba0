"""The learners that have a name."""

from __future__ import annotations

from collections.abc import Callable

from sklearn.base import BaseEstimator

from xforecast.learners.boost import BoostedRidge
from xforecast.learners.lasso.ranked_lasso import RankedLasso
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.mlp import RidgeMLP
from xforecast.learners.neural.rnn import RNN
from xforecast.learners.scaled import ScaledRegressor
from xforecast.learners.splines import CubicSplines

# The smallest penalty nearly interpolates, and the largest adds almost nothing to the linear fit.
_PENALTIES = tuple(10 ** (power / 2) for power in range(-4, 11))


def _tree() -> ScaledRegressor:
    from sklearn.tree import DecisionTreeRegressor

    # Trees need scaling too: they split in float32, and take values within 1e-7 as equal.
    return ScaledRegressor(DecisionTreeRegressor(min_samples_leaf=5, random_state=0))


def _bag() -> ScaledRegressor:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(50, min_samples_leaf=3, max_features=0.5, random_state=0)
    return ScaledRegressor(forest)


def _gam() -> ScaledRegressor:
    return _ridge_on(CubicSplines())


def _gp() -> ScaledRegressor:
    from xforecast.learners.gp import GaussianProcess

    return ScaledRegressor(GaussianProcess(), linear_first=True)


def _kernel() -> ScaledRegressor:
    from sklearn.kernel_approximation import Nystroem

    return _ridge_on(Nystroem(n_components=200, random_state=0))


def _svm() -> ScaledRegressor:
    from sklearn.svm import SVR

    return ScaledRegressor(SVR(C=0.5, epsilon=0.2), linear_first=True)


def _ridge_on(basis: BaseEstimator) -> ScaledRegressor:
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline

    return ScaledRegressor(make_pipeline(basis, RidgeCV(_PENALTIES)), linear_first=True)


PRESETS: dict[str, Callable[[], BaseEstimator]] = {
    "linear": AnchoredRidge,
    "ranked_lasso": RankedLasso,
    "tree": _tree,
    "bag": _bag,
    "boost": BoostedRidge,
    "gam": _gam,
    "gp": _gp,
    "kernel": _kernel,
    "svm": _svm,
    "mlp": RidgeMLP,
    "rnn": RNN,
}

"""Estimators as skops archives, and the types that may be loaded from one unasked."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable
from typing import Any
from zipfile import ZIP_STORED, ZipFile

from sklearn.exceptions import InconsistentVersionWarning

from xforecast.storage.manifest import check_unpacked_size
from xforecast.storage.sklearn_internals import check_bounds

#: What the presets hold beyond skops's own list. Each is plain data, or `bounds` checks it.
#: Saved files hold these names, so a class that moves must stay importable by its old one.
PRESET_TYPES = (
    "functools.partial",
    "numpy.dtype",
    "sklearn._loss.link.IdentityLink",
    "sklearn._loss.link.Interval",
    "sklearn._loss.loss.HalfSquaredError",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "xforecast.learners.boost.BoostedRidge",
    "xforecast.learners.gp.GaussianProcess",
    "xforecast.learners.linear.ridge.StandardizedRidge",
    "xforecast.learners.mlp.RidgeMLP",
    "xforecast.learners.neural.rnn.RNN",
    "xforecast.learners.scaled.ScaledRegressor",
    "xforecast.learners.splines.CubicSplines",
)


def dump_estimator(estimator: Any) -> bytes:
    """Serialise an estimator that passes the checks that loading makes."""
    import skops.io

    check_bounds(estimator)
    return skops.io.dumps(estimator)


def load_estimator(content: bytes, trusted: Iterable[str]) -> Any:
    """Rebuild an estimator from trusted types only, and check it before anything predicts."""
    import skops.io

    _check_size(content)
    # Probes test what this warning can only suspect.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        estimator = skops.io.loads(content, trusted=[*PRESET_TYPES, *trusted])
    check_bounds(estimator)
    return estimator


def types_to_trust(content: bytes) -> set[str]:
    """Name the types and functions in an estimator that need ``trusted=``, importing none."""
    import skops.io

    _check_size(content)
    return set(skops.io.get_untrusted_types(data=content)).difference(PRESET_TYPES)


def _check_size(content: bytes) -> None:
    with ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(archive, len(content), (ZIP_STORED,))

"""Estimators as skops archives, and the types that may be loaded from one unasked."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable
from typing import Any
from zipfile import ZIP_STORED, ZipFile

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

from xforecast.learners.boost import BoostedRidge
from xforecast.learners.gp import GaussianProcess
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.linear.ridge import StandardizedRidge
from xforecast.learners.mlp import RidgeMLP
from xforecast.learners.neural.rnn import RNN
from xforecast.learners.scaled import ScaledRegressor
from xforecast.learners.splines import CubicSplines
from xforecast.process_wide import catching_warnings
from xforecast.storage.errors import NewerFileError
from xforecast.storage.manifest import check_unpacked_size, read_entry
from xforecast.storage.sklearn_internals import PRIVATE_TYPES, check_bounds

#: Our own estimators, by the name that a file knows them by in any release.
OWN_CLASSES: dict[str, type] = {
    "AnchoredRidge": AnchoredRidge,
    "BoostedRidge": BoostedRidge,
    "CubicSplines": CubicSplines,
    "GaussianProcess": GaussianProcess,
    "RidgeMLP": RidgeMLP,
    "RNN": RNN,
    "ScaledRegressor": ScaledRegressor,
    "StandardizedRidge": StandardizedRidge,
}
#: What the presets hold beyond skops's own list. Each is plain data, or `check_bounds` checks it.
PRESET_TYPES = (
    "functools.partial",
    "numpy.dtype",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.utils.validation.check_array",
    *PRIVATE_TYPES,
    *(f"{cls.__module__}.{cls.__name__}" for cls in OWN_CLASSES.values()),
)


def dump_estimator(estimator: BaseEstimator) -> bytes:
    """Serialise an estimator that passes the checks that loading makes."""
    import skops.io

    check_bounds(estimator)
    return _renamed(skops.io.dumps(estimator), _stored_name)


def load_estimator(content: bytes, trusted: Iterable[str]) -> BaseEstimator:
    """Rebuild an estimator from trusted types only, and check it before anything predicts."""
    import skops.io

    content = _renamed(content, _current_name)
    # Probes test what this warning can only suspect.
    with catching_warnings(InconsistentVersionWarning):
        estimator = skops.io.loads(content, trusted=[*PRESET_TYPES, *trusted])
    check_bounds(estimator)
    return estimator


def types_to_trust(content: bytes) -> set[str]:
    """Name the types and functions in an estimator that need ``trusted=``, importing none."""
    import skops.io

    content = _renamed(content, _current_name)
    return set(skops.io.get_untrusted_types(data=content)).difference(PRESET_TYPES)


def _stored_name(module: str, name: str) -> tuple[str, str]:
    for stored, cls in OWN_CLASSES.items():
        if (module, name) == (cls.__module__, cls.__name__):
            return "xforecast", stored
    raise TypeError(f"{name} cannot be stored inside another estimator")


def _current_name(module: str, name: str) -> tuple[str, str]:
    # Version 1 stored each class's module of the time, which is ignored.
    if name not in OWN_CLASSES:
        raise NewerFileError(f"the learner {name!r}")
    return OWN_CLASSES[name].__module__, OWN_CLASSES[name].__name__


def _renamed(content: bytes, rename: Callable[[str, str], tuple[str, str]]) -> bytes:
    """Change the module and name of our own classes in an archive, once its size is checked."""

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        module = node.get("__module__")
        if isinstance(module, str) and module.partition(".")[0] == "xforecast":
            node["__module__"], node["__class__"] = rename(module, node["__class__"])
        return node

    with ZipFile(io.BytesIO(content)) as old:
        check_unpacked_size(old.infolist(), len(content), (ZIP_STORED,))
        schema = json.dumps(json.loads(read_entry(old, "schema.json"), object_hook=visit))
        with ZipFile(buffer := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name, schema if name == "schema.json" else read_entry(old, name))
    return buffer.getvalue()

"""Bounds checks on the arrays that compiled code follows without checking them itself.

scikit-learn has no public view of most of these arrays, so this file, and no other, reads its
private attributes. One that is absent raises, and the file is refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from xforecast.learners.traits import is_a

#: The classes from private modules that the presets hold.
PRIVATE_TYPES = (
    "sklearn._loss.link.IdentityLink",
    "sklearn._loss.link.Interval",
    "sklearn._loss.loss.HalfSquaredError",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
)
# These check the width of a table once, and then hand it to their trees unchecked.
_TREE_OWNERS = ("BaseDecisionTree", "BaseForest", "BaseGradientBoosting", "IsolationForest")
_BOOSTER = "BaseHistGradientBoosting"
_PLAIN = (str, bytes, int, float, np.generic, type(None), type, ModuleType)


def check_bounds(estimator: BaseEstimator) -> None:
    """Raise unless every tree, support vector and sparse array stays inside its memory."""
    for part, owners in contents(estimator):
        library, name = type(part).__module__.partition(".")[0], type(part).__name__
        if sparse.issparse(part) and hasattr(part, "check_format"):
            part.check_format(full_check=True)
        elif library == "xforecast":
            _check_sizes(part, name)
        elif library != "sklearn":
            continue
        elif name == "Tree":
            _check_tree(part, _width(owners))
        elif name == "TreePredictor":
            _check_predictor(part, owners)
        elif is_a(part, _BOOSTER):
            _check_booster(part)
        elif is_a(part, "BaseGradientBoosting") and hasattr(part, "estimators_"):
            _require(part.estimators_.shape[1:] == (1,), "boosting stages")
            _require(all(is_a(s.tree_, "Tree") for s in part.estimators_.flat), "boosting stages")
        elif is_a(part, "BaseLibSVM") and hasattr(part, "support_vectors_"):
            _check_support_vectors(part)


def contents(root: BaseEstimator) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield every object inside an estimator, with the tree models that enclose it."""
    pending: list[tuple[Any, tuple[Any, ...]]] = [(root, ())]
    seen = set()
    while pending:
        part, owners = pending.pop()
        if (key := (id(part), *map(id, owners))) in seen:
            continue
        seen.add(key)
        inside: Any
        if isinstance(part, np.ndarray):
            inside = part.flat if part.dtype == object else ()
        elif isinstance(part, dict):
            inside = part.values()
        elif isinstance(part, list | tuple | set):
            inside = part
        elif isinstance(part, partial):
            inside = part.func, part.args, part.keywords
        else:
            yield part, owners
            inside = getattr(part, "__dict__", {}).values()
            if is_a(part, *_TREE_OWNERS, _BOOSTER):
                owners = (*owners, part)
                _require(len(owners) < 8, "nested trees")
        pending += [(item, owners) for item in inside if not isinstance(item, _PLAIN)][::-1]


def _width(owners: tuple[BaseEstimator, ...]) -> int:
    """Return how many columns a tree is sure to be given."""
    _require(owners, "trees")
    return min(owner.n_features_in_ for owner in owners)


def _check_tree(tree: Any, width: int) -> None:
    _require(0 < tree.node_count == tree.capacity, "tree nodes")
    _require(tree.n_outputs > 0 and tree.max_n_classes > 0, "tree values")
    _require(0 <= tree.max_depth < tree.node_count, "tree nodes")
    left = tree.children_left
    _check_splits(left != -1, left, tree.children_right, tree.feature, width)


def _check_splits(
    splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: int
) -> None:
    """Children must come after their parent, which also rules out an endless loop."""
    at = np.flatnonzero(splits)
    for child in left[at], right[at]:
        _require(((at < child) & (child < len(splits))).all(), "tree nodes")
    _require(((feature[at] >= 0) & (feature[at] < width)).all(), "tree features")


def _check_predictor(predictor: Any, owners: tuple[BaseEstimator, ...]) -> None:
    nodes, width = predictor.nodes, _width(owners)
    _require(nodes.ndim == 1 and len(nodes), "tree nodes")
    splits = nodes["is_leaf"] == 0
    _check_splits(splits, nodes["left"], nodes["right"], nodes["feature_idx"], width)
    if len(on_sets := nodes[splits & (nodes["is_categorical"] != 0)]):
        for bitsets in predictor.raw_left_cat_bitsets, predictor.binned_left_cat_bitsets:
            _require(bitsets.shape[1:] == (8,), "category bitsets")
            _require(on_sets["bitset_idx"].max() < len(bitsets), "category bitsets")
        categorical = owners[-1]._bin_mapper.is_categorical_
        _require(categorical[on_sets["feature_idx"]].all(), "category bitsets")


def _check_booster(booster: BaseEstimator) -> None:
    if not hasattr(booster, "_predictors"):
        return
    categorical, width = booster._bin_mapper.is_categorical_, booster.n_features_in_
    _require(categorical.shape == (width,) and np.isin(categorical, (0, 1)).all(), "categories")
    if booster._preprocessor is not None:  # it moves categories first, and must drop no column
        masks = [mask for _, step, mask in booster._preprocessor.transformers_ if step != "drop"]
        _require(np.array_equal(np.sum(masks, axis=0), np.ones(width)), "categories")


def _check_support_vectors(machine: BaseEstimator) -> None:
    n_vectors, width = machine.support_vectors_.shape
    n_classes = len(machine._n_support)
    _require(machine.kernel != "precomputed" and "_impl" not in vars(machine), "kernel settings")
    _require(n_classes > 1 and machine.support_.shape == (n_vectors,), "support vectors")
    _require(not n_vectors or width == machine.n_features_in_, "support vectors")
    _require(machine._dual_coef_.shape == (n_classes - 1, n_vectors), "dual coefficients")
    n_pairs = n_classes * (n_classes - 1) // 2
    _require(machine._intercept_.shape == (n_pairs,), "intercepts")
    _require(len(machine._probA) == len(machine._probB) in (0, n_pairs), "probabilities")
    if hasattr(machine, "classes_") or is_a(machine, "BaseSVC"):
        counts = machine._n_support
        _require(counts.min() >= 0 and counts.sum() == n_vectors, "support vectors")
    else:
        _require(n_classes == 2, "support vectors")


def _check_sizes(part: BaseEstimator, name: str) -> None:
    """Bound the settings from which a preset builds arrays or layers when it predicts."""
    if name == "CubicSplines":
        _require(part.n_knots <= 1000, "knots")
    elif name == "RNN" and hasattr(part, "weights_"):
        _require(part.n_layers <= len(part.weights_), "layers")


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"an estimator's {what} are out of bounds")

"""These fail when scikit-learn changes something private that the bounds checks read."""

import ast
import pydoc
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.svm import SVR

import xforecast
from xforecast.storage import sklearn_internals

SOURCE = Path(sklearn_internals.__file__)


def private_attributes(path):
    """Name the private attributes that a file reads from anything but itself."""
    nodes = [n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.Attribute)]
    names = {node.attr for node in nodes if ast.unparse(node.value) not in ("self", "cls")}
    return {name for name in names if re.match("_[^_]", name)}


def test_every_private_attribute_that_is_read_exists():
    rows = np.random.default_rng(0).integers(3, size=(60, 2))
    learners = SVR(), HistGradientBoostingRegressor(max_iter=1, categorical_features=[0])
    fitted = [learner.fit(rows, rows[:, 0]) for learner in learners]
    for name in {*private_attributes(SOURCE), "_predictors", "_impl"}:
        assert any(hasattr(learner, name) for learner in fitted), name
    for learner in fitted:
        sklearn_internals.check_bounds(learner)


@pytest.mark.parametrize("name", sklearn_internals.PRIVATE_TYPES)
def test_every_private_type_exists(name):
    assert isinstance(pydoc.locate(name), type)


def test_no_other_file_reads_them():
    watched = private_attributes(SOURCE)
    for path in set(Path(xforecast.__file__).parent.rglob("*.py")) - {SOURCE}:
        assert not private_attributes(path) & watched, path
        assert not re.search(r"sklearn(\.\w+)*\._", path.read_text()), path

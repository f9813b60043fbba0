import copy
import io
import json
import pickle
import tracemalloc
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import skops.io
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.ensemble import RandomForestRegressor as Forest
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from samples import panel
from saved.write import shop_forecast
from xforecast.learners.splines import CubicSplines
from xforecast.storage.manifest import VERSION

KEPT = Path(__file__).parents[1] / "saved"
SHOP = KEPT / f"{VERSION}/shop.xf"
DATA = panel(n_times=40)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.xf"


def entries_of(source):
    with zipfile.ZipFile(source) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(target, entries, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(target, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def places(node, trail=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*trail, key)
            yield from places(node[key], (*trail, key))


def edited(document, trail, value):
    node = document = copy.deepcopy(document)
    for key in trail[:-1]:
        node = node[key]
    node[trail[-1]] = value
    return json.dumps(document)


def attempt(path):
    """Return the model, or None if it was refused cleanly."""
    try:
        return xf.load(path)
    except xf.ModelFileError as error:
        assert path.name in str(error)
        return None


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_truncated_files_say_so(path):
    whole = SHOP.read_bytes()
    for length in [0, 2, *range(4, len(whole), 997), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(xf.ModelFileError, match="truncated or damaged"):
            xf.load(path)


def test_foreign_files_say_so(path):
    writers = [
        lambda: path.write_bytes(pickle.dumps(xf.load(SHOP))),
        lambda: path.write_text("time,sales\n"),
        lambda: skops.io.dump(SVR(), path),
        lambda: write(path, {"manifest.json": '{"name": "an extension"}'}),
    ]
    for writer in writers:
        writer()
        with pytest.raises(xf.ModelFileError, match="not a saved xforecast model"):
            xf.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    write(path, {"manifest.json": '{"format": "xforecast model", "version": 99}'})
    with pytest.raises(xf.ModelFileError, match=r"version 99.*Upgrade"):
        xf.load(path)


@pytest.mark.parametrize(
    ("trail", "value"),
    [
        (("version",), VERSION + 1),
        (("model", "forecaster", "is"), "oracle"),
        (("model", "clock", "leap_seconds"), True),
    ],
)
def test_what_a_later_release_adds_is_not_called_damage(trail, value, path):
    entries = entries_of(SHOP)
    entries["manifest.json"] = edited(json.loads(entries["manifest.json"]), trail, value)
    write(path, entries)
    if trail == ("version",):
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("weights", b"0" * 100, zipfile.ZIP_BZIP2)
    with pytest.raises(xf.ModelFileError, match=r"newer release.*Upgrade") as caught:
        xf.load(path)
    assert "damaged" not in str(caught.value)


def test_flipped_bits_are_refused_or_harmless(path):
    whole, rng = SHOP.read_bytes(), np.random.default_rng(0)
    expected, refused = shop_forecast(xf.load(SHOP)), 0
    for place in [*rng.integers(len(whole), size=100), *-rng.integers(1, 700, size=40)]:
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        model = attempt(path)
        refused += model is None
        assert model is None or shop_forecast(model).identical(expected)
    assert refused > 100


@pytest.mark.parametrize("value", [10**9, -(10**9), None, "x", [[]]], ids=str)
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_edit_of_the_manifest_is_refused_cleanly_or_loads(version, value, path, little_memory):
    entries = entries_of(KEPT / f"{version}/shop.xf")
    manifest, outcomes = json.loads(entries["manifest.json"]), []
    trails = list(places(manifest))
    numbers = [trail for trail in trails if type(reduce(getitem, trail, manifest)) is int]
    for trail in numbers if value == 10**9 else trails[::9]:
        write(path, entries | {"manifest.json": edited(manifest, trail, value)})
        outcomes.append(attempt(path) is None)
    assert np.mean(outcomes) > 0.3


def test_arrays_of_the_wrong_shape_or_kind_are_refused(path, little_memory):
    def npy(array):
        np.save(buffer := io.BytesIO(), array)
        return buffer.getvalue()

    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    np.lib.format.write_array_header_1_0(boastful := io.BytesIO(), header)
    entries = entries_of(SHOP)
    wrong = [npy(np.zeros(5)), npy(np.array([{}])), npy(np.empty((10**12, 0))), boastful.getvalue()]
    for name in (name for name in entries if name.endswith(".npy")):
        for content in wrong:
            write(path, entries | {name: content})
            assert attempt(path) is None, name


def test_a_file_that_swells_or_nests_without_end_is_refused(path):
    write(path, {"manifest.json": b" " * 10**7}, zipfile.ZIP_DEFLATED)
    with pytest.raises(xf.ModelFileError, match="out of proportion"):
        xf.load(path)
    write(path, {"manifest.json": "[" * 10**5})
    assert attempt(path) is None


def test_edits_inside_an_estimator_are_refused_cleanly_or_load(path):
    DATA.direct.fit("y", response_lags=2, learner="tree", pool=...).save(path)
    entries, rng = entries_of(path), np.random.default_rng(0)
    name = max(name for name in entries if name.endswith(".skops"))
    inner = entries_of(io.BytesIO(entries[name]))
    schema, refused = json.loads(inner["schema.json"]), 0
    trails = [trail for trail in places(schema) if trail[-1] in ("content", "file", "__class__")]
    for place in rng.integers(len(trails), size=60):
        value = ["1000000000", "-1", "null", []][rng.integers(4)]
        write(part := io.BytesIO(), inner | {"schema.json": edited(schema, trails[place], value)})
        write(path, entries | {name: part.getvalue()})
        refused += attempt(path) is None
    assert refused > 15


def tree_node(find, field, value):
    def damage(learner):
        tree = find(learner).tree_
        state = tree.__getstate__()
        state["nodes"] = state["nodes"].copy()
        state["nodes"][field][0] = value
        tree.__setstate__(state)

    return damage


def boosted_node(field, value):
    def damage(learner):
        nodes = learner._predictors[0][0].nodes
        nodes[field][np.flatnonzero(nodes["is_categorical"])[0]] = value

    return damage


def shortened(name, find=lambda learner: learner):
    return lambda learner: setattr(find(learner), name, getattr(find(learner), name)[..., :-1])


def widened_forest(forest):
    forest.estimators_[1].n_features_in_ = 99
    tree_node(lambda forest: forest.estimators_[1], "feature", 50)(forest)


TREE, FOREST = DecisionTreeRegressor(max_depth=2), Forest(2, max_depth=2)
STAGES = GradientBoostingRegressor(n_estimators=2)
BOOSTER = HistGradientBoostingRegressor(max_iter=1)
DAMAGE = {
    "child past the end": (TREE, tree_node(lambda tree: tree, "left_child", 7)),
    "negative child": (TREE, tree_node(lambda tree: tree, "right_child", -1)),
    "loop": (TREE, tree_node(lambda tree: tree, "left_child", 0)),
    "feature": (TREE, tree_node(lambda tree: tree, "feature", 3)),
    "negative feature": (FOREST, tree_node(lambda forest: forest[1], "feature", -2)),
    "tree wider than its forest": (FOREST, widened_forest),
    "tree with no owner": (
        Pipeline([("tree", TREE)]),
        lambda pipeline: setattr(pipeline, "steps", [("tree", pipeline[0].tree_)]),
    ),
    "stage": (STAGES, tree_node(lambda stages: stages[1][0], "right_child", 10**6)),
    "stages": (STAGES, lambda s: setattr(s, "estimators_", s.estimators_.reshape(1, 2))),
    "boosted child": (BOOSTER, boosted_node("left", 10**6)),
    "boosted loop": (BOOSTER, boosted_node("right", 0)),
    "boosted feature": (BOOSTER, boosted_node("feature_idx", 2)),
    "numeric feature split on sets": (BOOSTER, boosted_node("feature_idx", 1)),
    "bitset": (BOOSTER, boosted_node("bitset_idx", 99)),
    "short bitset": (BOOSTER, shortened("raw_left_cat_bitsets", lambda b: b._predictors[0][0])),
    "categories": (BOOSTER, shortened("is_categorical_", lambda booster: booster._bin_mapper)),
    **{
        name: (SVR(), shortened(name))
        for name in ("support_", "support_vectors_", "_dual_coef_", "_intercept_", "_n_support")
    },
    "knots": (
        make_pipeline(CubicSplines(), Ridge()),
        lambda pipeline: pipeline[0].set_params(n_knots=10**7),
    ),
    "precomputed": (SVR(), lambda machine: machine.set_params(kernel="precomputed")),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_arrays_out_of_bounds_are_refused_before_anything_predicts(case, path, monkeypatch):
    learner, damage = DAMAGE[case]
    data = DATA.assign(y=DATA.y + 50 * (DATA.state == "TX") * (DATA.time % 2))
    model = data.direct.fit("y", response_lags=1, predictors=["state"], learner=learner, pool=...)
    model.save(path)
    damage(broken := model.learner(1)[-1])
    entries = entries_of(path)
    name = max(name for name in entries if name.endswith(".skops"))
    write(path, entries | {name: skops.io.dumps(broken)})
    monkeypatch.setattr(type(learner), "predict", lambda *_: pytest.fail("it predicted"))
    with pytest.raises(xf.ModelFileError, match="out of bounds"):
        xf.load(path)

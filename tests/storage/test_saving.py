import ast
import json
import os
import pickle
import re
import subprocess
import sys
import zipfile
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from xarray.testing import assert_identical

import xforecast as xf
from samples import panel, ramp
from saved import gallery
from saved.write import every_kind, shop_forecast, shop_model
from xforecast.auto.search import Search
from xforecast.features.design import Feature, Transform
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.protocol import Forecaster
from xforecast.labels.clocks import Clock
from xforecast.learners.engine import Engine
from xforecast.learners.presets import PRESETS
from xforecast.storage.consistency import check_model
from xforecast.storage.manifest import BUILT_IN, VERSION
from xforecast.storage.schema import KINDS, PARTS, tag_of

KEPT = Path(__file__).parents[1] / "saved"
GALLERY = [
    (version, name)
    for version in range(1, VERSION + 1)
    for name in json.loads((KEPT / f"{version}/results.json").read_text())
]
DATA = panel(n_times=40)
OPTIONS = {"horizon": 2, "response_lags": 2, "predictors": ["state"], "pool": ...}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.xf"


class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.level_ = float(np.mean(y))
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)


def halved(table):
    return table / 2


def assert_survives(model, path, data=DATA, **options):
    model.save(path, overwrite=True)
    loaded = xf.load(path, **options)
    assert type(loaded) is xf.CompactDirectForecaster
    assert repr(loaded) == repr(model.compact())
    assert_identical(loaded.predict(data), model.predict(data))
    return loaded


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_kept_ramp_forecasts_in_a_fresh_process_without_skops(version):
    script = (
        "import sys, numpy as np, xarray as xr, xforecast as xf\n"
        "y = xr.DataArray(np.arange(0.0, 60, 2), {'time': np.arange(30)}, name='y')\n"
        "print(xf.load(sys.argv[1]).forecast(y).values.round(4).tolist(), 'skops' in sys.modules)"
    )
    command = [sys.executable, "-c", script, KEPT / f"{version}/ramp.xf"]
    assert subprocess.check_output(command, text=True).strip() == "[60.0, 62.0] False"


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_kept_model_with_every_option_forecasts_as_it_did(version):
    model = xf.load(KEPT / f"{version}/shop.xf")
    expected = json.loads((KEPT / f"{version}/shop.json").read_text())
    np.testing.assert_allclose(shop_forecast(model), expected, rtol=1e-8)
    assert list(model.coefficients.region) == ["north", "south"]
    assert model.training_period[1] == pd.Timestamp("2024-04-29", tz="Europe/Paris")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_kept_values_of_every_kind_are_read_as_they_were(version):
    found = xf.load(KEPT / f"{version}/kinds.xf").n_rows.site.attrs
    assert repr(found) == repr({name: every_kind()[name] for name in found})


@pytest.mark.parametrize(("version", "name"), GALLERY)
def test_kept_models_of_every_sort_forecast_as_they_did(version, name):
    if name == "rnn":
        pytest.importorskip("torch")
    model = xf.load(KEPT / f"{version}/{name.replace(' ', '-')}.xf")
    expected = json.loads((KEPT / f"{version}/results.json").read_text())[name]
    for call, found in gallery.results(name, model).items():
        np.testing.assert_allclose(np.array(found, float), np.array(expected[call], float), 1e-6)


def test_every_tag_is_in_a_kept_file():
    kept = b"".join(file.read_bytes() for file in KEPT.glob("*/*.xf"))
    tags = {tag.decode() for tag in re.findall(rb'"is": "([^"]+)"', kept)}
    assert tags == {*KINDS, *BUILT_IN, "blend", "fit", "layout", "calibration"}  # version 1's


@pytest.mark.parametrize("field", ["shape", "step_weights", "usual_loadings", "factor_trends"])
def test_a_calibration_whose_parts_disagree_is_refused(field):
    fitted = xf.load(KEPT / "2/distribution.xf")._fitted
    cut = replace(fitted.forecaster, **{field: getattr(fitted.forecaster, field)[1:]})
    with pytest.raises(ValueError, match="does not agree"):
        check_model(replace(fitted, forecaster=cut))


def test_every_option_survives(path):
    (model := shop_model()).save(path)
    assert_identical(shop_forecast(xf.load(path)), shop_forecast(model))
    assert_identical(xf.load(path).coefficients, model.coefficients)


def test_every_feature_transform_clock_engine_and_forecaster_has_a_tag():
    pending, untagged = [*get_args(Feature), *get_args(Transform), Clock, Engine, Forecaster], set()
    while pending:
        pending += (cls := pending.pop()).__subclasses__()
        if cls.__module__.startswith("xforecast") and not tag_of(cls):
            untagged.add(cls.__name__)
    bases = {"ValueTransform", "Clock", "Engine", "Forecaster", "Calibration", "Adjusting"}
    assert untagged == {*bases, "Given", "LendingEngine"}  # which last for one call


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_load_with_no_argument(preset, path):
    if preset == "rnn":
        pytest.importorskip("torch")
    options = OPTIONS | ({"predictors": None} if preset == "rnn" else {})
    assert_survives(DATA.direct.fit("y", learner=preset, **options), path)


def test_boosting_with_gaps_and_validation_loads_with_no_argument(path):
    data = panel(gaps=0.05)
    assert_survives(data.direct.fit("y", learner="boost", validation=0.2, **OPTIONS), path, data)


def test_an_estimator_that_compresses_to_almost_nothing_loads(path):
    model = ramp().direct.fit(learner=Mean())
    model._fitted.forecaster.parameters["learner"].item().zeros_ = np.zeros(2 * 10**6)
    assert_survives(model, path, ramp(), trusted=[Mean])


@pytest.mark.parametrize(
    "learner",
    [
        "linear",
        xf.StandardizedRidge(2),
        Ridge(np.float32(3), fit_intercept=False, random_state=np.random.RandomState(0)),
        LinearRegression(),
        "ranked_lasso",
        xf.RankedLasso(lag_weights=range(1, 3), exogenous={"state": 0}, keep_path=True),
    ],
)
def test_linear_models_are_a_manifest_and_plain_arrays(learner, path):
    model = DATA.direct.fit("y", learner=learner, **OPTIONS)
    model.save(path)
    loaded = xf.load(path)
    assert_identical(loaded.predict(DATA), model.predict(DATA))
    assert type(loaded.learner(1)[-1]) is type(model.learner(1)[-1])
    with zipfile.ZipFile(path) as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}
        assert "xforecast." not in archive.read("manifest.json").decode()


@pytest.mark.parametrize(
    "learner",
    [
        Ridge(positive=True),
        make_pipeline(StandardScaler(), Lasso(0.1)),
        GradientBoostingRegressor(n_estimators=3),
        HistGradientBoostingRegressor(max_iter=3),
        SVR(epsilon=100),
        TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
        make_pipeline(
            ColumnTransformer([("hot", OneHotEncoder(), ["state"])], remainder=StandardScaler()),
            Ridge(),
        ),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_scikit_learn_estimators_load_with_no_argument(learner, path):
    assert_survives(DATA.direct.fit("y", learner=learner, **OPTIONS), path)


@pytest.mark.parametrize("seed", range(8))
def test_options_survive_in_combination(seed, path):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    data = panel(seed, n_times=40)
    data["y"][:, 0, 0] = np.nan
    options = {
        "horizon": pick(1, 3, [2, 5]),
        "response_lags": pick([], 2, [1, 4]),
        "leading": ["price"],
        "learner": pick("linear", Ridge(), DecisionTreeRegressor(max_depth=2)),
        "strategy": pick("direct", "multioutput"),
        "weights": pick(None, "area"),
        "transform": pick(None, [xf.Standardize()], [xf.Log(), xf.Difference()]),
        "compute": pick(True, False),
        **pick({}, {"pool": "item"}, {"pool": ...}, {"groupby": "state"}),
    }
    assert_survives(data.direct.fit("y", **options), path, data)


def test_an_ensemble_keeps_its_members_and_leaderboard(path):
    models = [DATA.direct.fit("y", learner=name, **OPTIONS) for name in ("linear", "tree")]
    board = pd.DataFrame(
        {"score": [0.5, 0.7, np.nan], "share": [0.75, 0.25, 0], "note": ["", "<b>", None]},
        pd.Index(["line", "tree", "other"], name="candidate"),
    )
    members = tuple(model._fitted.forecaster for model in models)
    both = Ensemble((0.75, 0.25), board, Search(members[0].design, True), parts=members)
    model = xf.CompactDirectForecaster(replace(models[0]._fitted, forecaster=both))
    pd.testing.assert_frame_equal(assert_survives(model, path).leaderboard, board)


@pytest.mark.parametrize(
    ("version", "name"), [pair for pair in GALLERY if not re.search("auto|baseline", pair[1])]
)
def test_kept_models_refit_or_say_why_not(version, name):
    if name == "rnn":
        pytest.importorskip("torch")
    model, data = xf.load(KEPT / f"{version}/{name.replace(' ', '-')}.xf"), gallery.data_of(name)
    if version == 1 and b".skops" in (KEPT / f"1/{name.replace(' ', '-')}.xf").read_bytes():
        with pytest.raises(ValueError, match=r"version 1 file.*Fit it once more"):
            model.refit(data)
        return
    again = model.refit(data)
    assert again.training_period[1] == data.get_index("time")[-1]
    assert again.prepared_predictor_names == model.prepared_predictor_names
    assert (again.n_rows > model.n_rows).all()


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_kept_ensemble_refits_its_members_and_searches_afresh_in_a_window(version):
    model, data = xf.load(KEPT / f"{version}/auto.xf"), gallery.data_of("auto")
    again = model.refit(data)
    pd.testing.assert_frame_equal(again.leaderboard, model.leaderboard)
    assert [m.response_lags for m in again.members] == [m.response_lags for m in model.members]
    fresh = data.isel(time=slice(54)).direct.auto("y", horizon=2, leading=["price"], bounds=None)
    window = again.crossval(xf.Holdout(10)).models[0]
    pd.testing.assert_frame_equal(window.leaderboard, fresh.leaderboard)


def test_the_format_page_lists_every_tag_with_its_fields():
    page = (Path(__file__).parents[2] / "notebooks/format.md").read_text()
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", page.partition("## Tags")[2], re.MULTILINE)
    listed = {
        tag: set(re.findall(r"`(\w+)`", fields))
        for tags, fields in rows
        for tag in re.findall("`(.+?)`", tags)
    }
    names = {tag: kind.names or () for tag, kind in KINDS.items()} | BUILT_IN
    assert listed == {tag: set(fields) for tag, fields in names.items()}


def test_no_field_of_a_part_is_left_out_of_the_format():
    unsaved = {
        "steps",
        "sample_share",
        "validation_start",
        "parts",
        "state",
        "training",
        "recent",
        "thinning",
        "effort",  # like the two above, only built-in candidates set it, and they are not saved
        "fields",  # only a regression has any
        "among",
        "rounds",
    }
    for tag, kind in PARTS.items():
        if is_dataclass(kind.cls) and tag_of(kind.cls) == tag:
            assert {field.name for field in fields(kind.cls)} - set(kind.names) <= unsaved, tag
        elif kind.names and hasattr(kind.cls, "get_params"):
            assert set(kind.cls().get_params()) == set(kind.names)


def test_a_file_holds_no_module_path_of_ours(path):
    DATA.direct.fit("y", learner="gam", **OPTIONS).save(path)
    with zipfile.ZipFile(path) as archive:
        contents = b"".join(map(archive.read, archive.namelist()))
    assert b"ScaledRegressor" in contents
    assert b"xforecast." not in contents


def test_other_types_need_trust_and_the_error_lists_them_all(path):
    learner = make_pipeline(FunctionTransformer(halved), Mean())
    model = DATA.direct.fit("y", learner=learner, **OPTIONS)
    model.save(path)
    names = [f"{__name__}.Mean", f"{__name__}.halved"]
    for some in ([], names[:1]):
        with pytest.raises(xf.ModelFileError) as caught:
            xf.load(path, trusted=some)
        assert f"trusted={names}" in str(caught.value)
    assert_survives(model, path, trusted=names)
    assert_survives(model, path, trusted=[Mean, halved])
    with pytest.raises(TypeError, match="list of names"):
        xf.load(path, trusted=True)


def test_lightgbm_loads_once_trusted(path):
    lightgbm = pytest.importorskip("lightgbm")
    learner = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)
    model = DATA.direct.fit("y", learner=learner, **OPTIONS)
    model.save(path)
    with pytest.raises(xf.ModelFileError, match=r"lightgbm\.basic\.Booster") as caught:
        xf.load(path)
    listed = str(caught.value).partition("trusted=")[2].rstrip(".")
    assert_survives(model, path, trusted=ast.literal_eval(listed))


def test_probes_catch_an_estimator_that_has_changed(path, monkeypatch):
    DATA.direct.fit("y", learner="svm", **OPTIONS).save(path)
    predict = SVR.predict
    monkeypatch.setattr(SVR, "predict", lambda self, X: 1.1 * predict(self, X))
    with pytest.raises(xf.ModelFileError, match=r"predictions differ.*scikit-learn \d"):
        xf.load(path)
    monkeypatch.setattr(SVR, "predict", lambda self, X: self.renamed_)
    with pytest.raises(xf.ModelFileError, match=r"renamed_.*fit the model again"):
        xf.load(path)


def test_what_would_not_load_is_not_saved(path):
    class Local(Mean):
        pass

    ramp().direct.fit().save(path)
    before = path.read_bytes()
    for learner in (make_pipeline(FunctionTransformer(lambda x: x), Ridge()), Local()):
        with pytest.raises(TypeError, match="top level of a module"):
            ramp().direct.fit(learner=learner).save(path, overwrite=True)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_existing_file_needs_overwrite(path):
    ramp().direct.fit(horizon=1).save(path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        ramp().direct.fit(horizon=2).save(path)
    assert xf.load(str(path)).horizon == (1,)
    ramp().direct.fit(horizon=2).save(str(path), overwrite=True)
    assert xf.load(path).horizon == (1, 2)
    assert list(path.parent.iterdir()) == [path]


def test_a_file_that_appears_during_a_save_is_kept(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text("first"))
    with pytest.raises(FileExistsError):
        ramp().direct.fit().save(path)
    assert path.read_text() == "first"


def test_an_interrupted_save_leaves_nothing(path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ramp().direct.fit().save(path)
    assert not list(path.parent.iterdir())


def test_bad_paths_are_named(path):
    with pytest.raises(IsADirectoryError, match="Name a file"):
        ramp().direct.fit().save(path.parent)
    with pytest.raises(FileNotFoundError, match="Create it"):
        ramp().direct.fit().save(path / "model.xf")
    with pytest.raises(FileNotFoundError, match=r"model\.xf"):
        xf.load(path)


@pytest.mark.parametrize("learner", ["linear", "tree"])
def test_models_pickle_and_compact_ones_hold_no_data(learner):
    model = DATA.direct.fit("y", learner=learner, **OPTIONS).calibrate()
    expected = model.forecast(DATA, quantiles=[0.2])
    for kept in (model, model.compact()):
        copy = pickle.loads(pickle.dumps(kept))
        assert type(copy) is type(kept)
        assert_identical(copy.forecast(DATA, quantiles=[0.2]), expected)
    one_value = DATA.y.values[20, 1, 1].tobytes()
    assert one_value in pickle.dumps(model)
    assert one_value not in pickle.dumps(model.compact())

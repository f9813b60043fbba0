"""Pretrained models, on tiny random networks in folders. The makers' pipeline is the oracle."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm

import xforecast as xf
from samples import no_compute, panel, series
from xforecast import threads
from xforecast.auto import networks
from xforecast.kernels.quantile_tables import QuantileTable
from xforecast.learners.chronos import checkpoints, pipelines

LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
DATA = panel(n_times=70).assign(kind=("time", np.resize(["a", "b", "b", "c", "a"], 70)))
TRAIN, TEST = DATA.isel(time=slice(60)), DATA.isel(time=slice(60, None))
PREDICTORS = {"predictors": ["seen"], "leading": ["price", "kind"]}


def close(found, expected):
    xr.testing.assert_allclose(found, expected.transpose(*found.dims), atol=1e-3)


@pytest.fixture(scope="module")
def chronos():
    if "CI" not in os.environ and find_spec("chronos") is None:
        pytest.skip("needs the pretrained extra")
    import chronos

    return chronos


@pytest.fixture(scope="module")
def folders(chronos, tmp_path_factory):
    import torch
    from chronos.chronos2.config import Chronos2CoreConfig
    from chronos.chronos_bolt import ChronosBoltModelForForecasting
    from transformers import T5Config

    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("networks")
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "vocab_size": 2}
    sizes["initializer_factor"] = 1.0
    own = {"context_length": 128, "input_patch_size": 4, "input_patch_stride": 4}
    own |= {"quantiles": LEVELS, "use_reg_token": True}
    two = Chronos2CoreConfig(
        **sizes,
        chronos_pipeline_class="Chronos2Pipeline",
        chronos_config=own | {"output_patch_size": 4, "max_output_patches": 8},
    )
    bolt = T5Config(
        **sizes,
        decoder_start_token_id=0,
        chronos_pipeline_class="ChronosBoltPipeline",
        chronos_config=own | {"prediction_length": 16},
    )
    chronos.Chronos2Model(two).save_pretrained(root / "two")
    ChronosBoltModelForForecasting(bolt).save_pretrained(root / "bolt")
    return root


@pytest.fixture(scope="module")
def two(folders):
    return xf.Pretrained(folders / "two")


@pytest.fixture
def runs(monkeypatch):
    """The sizes of the batches that the network is given."""
    sizes, real = [], pipelines.forecast_quantiles

    def counting(checkpoint, contexts, n_steps):
        sizes.append(len(contexts))
        return real(checkpoint, contexts, n_steps)

    monkeypatch.setattr("xforecast.forecasters.zero_shot.forecast_quantiles", counting)
    return sizes


def fit(learner, data=TRAIN, **options):
    return data.direct.fit("y", learner=learner, **{"horizon": 3} | options)


def makers(chronos, name, one_input, n_steps):
    """Return (step, level) quantiles of one series."""
    import torch

    one_input = one_input if isinstance(one_input, dict) else torch.tensor(one_input)
    pipeline = chronos.BaseChronosPipeline.from_pretrained(str(name))
    return np.sort(pipeline.predict([one_input], n_steps)[0].numpy().reshape(-1, n_steps).T)


@pytest.mark.parametrize("kind", ["two", "bolt"])
def test_quantiles_are_the_makers(chronos, folders, kind):
    data = panel(gaps=0.1)
    data["y"][:17, 1] = np.nan  # a late start, which shares a batch with longer series
    model = fit(xf.Pretrained(folders / kind), data, horizon=[2, 6], bounds=None)
    found = model.forecast(data, quantiles=LEVELS)
    for place in {"store": 0, "item": 1}, {"store": 1, "item": 2}:
        expected = makers(chronos, folders / kind, data.y[place].values, 6)
        assert np.ptp(expected) > 0.1
        np.testing.assert_allclose(found[place], expected[[1, 5]], atol=1e-3)


def test_a_network_s_forecast_is_explained(two):
    model = TRAIN.direct.fit("y", horizon=3, learner=two, season=4, **PREDICTORS)
    terms = model.explain(TRAIN, future=TEST)
    assert list(terms.term[2:]) == ["season", "price", "kind", "seen"]
    close(terms.sum("term", skipna=False), model.forecast(TRAIN, future=TEST))
    assert not model.explain(TRAIN.assign(seen=0 * TRAIN.seen), future=TEST).sel(term="seen").any()


def test_predictors_are_read_as_the_makers_read_them(chronos, two):
    model = fit(two, bounds=None, **PREDICTORS)
    found = model.forecast(TRAIN, future=TEST, quantiles=LEVELS)[:, 2, 1]
    past, plan = TRAIN.isel(store=2, item=1), TEST.isel(store=2, time=slice(3))
    given = {
        "target": past.y.values,
        "past_covariates": {name: past[name].values for name in ("seen", "price", "kind")},
        "future_covariates": {name: plan[name].values for name in ("price", "kind")},
    }
    np.testing.assert_allclose(found, makers(chronos, two.name_or_folder, given, 3), atol=1e-3)
    for changed in TEST.assign(price=TEST.price + 3), TEST.assign(kind=TEST.kind.roll(time=1)):
        other = model.forecast(TRAIN, future=changed, quantiles=LEVELS)[:, 2, 1]
        assert abs(other - found).max() > 1e-3


def test_the_real_chronos_bolt(tmp_path):
    if "CI" not in os.environ:
        pytest.skip("downloads amazon/chronos-bolt-tiny; set CI=true to run it")
    import chronos

    name, nino = "amazon/chronos-bolt-tiny", xf.datasets.el_nino()
    train = nino.isel(time=slice(-60))
    model = train.direct.fit("sst", horizon=6, learner=xf.Pretrained(name))
    found = model.forecast(train, quantiles=LEVELS)
    np.testing.assert_allclose(found, makers(chronos, name, train.sst.values, 6), atol=1e-3)
    assert model.loss(nino, "mase").mean() < 1
    model.save(tmp_path / "model.xf")
    assert re.search(rb'"revision": "[0-9a-f]{40}"', (tmp_path / "model.xf").read_bytes())
    close(xf.load(tmp_path / "model.xf").forecast(train), model.forecast(train))


def test_the_point_forecast_is_the_mean_within_the_bounds(two):
    model = fit(two, bounds=(29, 40))
    spread = model.forecast(TRAIN, quantiles=(np.arange(4000) + 0.5) / 4000)
    assert spread.min() == 29 and spread.max() == 40
    np.testing.assert_allclose(model.forecast(TRAIN), spread.mean("quantile"), atol=0.002)


def test_a_table_of_normal_quantiles_is_that_normal_distribution():
    unbounded = np.full((1, 1, 1), np.inf)
    values = norm(5, 2).ppf(LEVELS).reshape(1, 1, 1, -1)
    table = QuantileTable(values, tuple(LEVELS), -unbounded, unbounded)
    np.testing.assert_allclose(table.at(np.array([-3, 0.2, 3])).ravel(), [-1, 5.4, 11])
    np.testing.assert_allclose(table.mean(), 5)


@pytest.mark.parametrize("options", [{}, PREDICTORS])
def test_chunks_order_and_other_series_change_nothing(two, options):
    model = fit(two, **options)
    expected = model.predict(TEST, history=TRAIN, quantiles=[0.2, 0.95])
    some = DATA.isel(store=[3, 1]).transpose("item", ...).chunk(store=1, time=25)
    with no_compute():
        lazy = model.predict(some.isel(time=slice(60, None)), history=some, quantiles=[0.2, 0.95])
    close(lazy.compute(), expected.isel(store=[3, 1]))
    renamed = TRAIN.isel(store=[0]).assign_coords(store=["new"])
    future = TEST.isel(store=[0]).assign_coords(store=["new"])
    found = model.forecast(renamed, future=future, quantiles=[0.2, 0.95])
    np.testing.assert_allclose(found[2, 0], expected[2, 2, 0], atol=1e-3)


def test_nothing_after_the_origin_is_read(two):
    model = fit(two, predictors=["seen"])
    changed = DATA.copy(deep=True)
    changed["y"][63:] += 50
    changed["seen"][63:] += 50
    made = [model.backtest(data).forecasts.sel(origin=slice(62)) for data in (DATA, changed)]
    close(*made)


def test_other_steps_change_nothing(two):
    model = fit(two, horizon=6)
    for steps in 2, 14:
        found = model.forecast(TRAIN, steps=steps)
        assert found.notnull().all()
        close(found[:2], model.forecast(TRAIN)[:2])


def test_the_past_that_is_passed_gives_the_same_answer_or_an_error(folders, two):
    model = fit(two, DATA.isel(time=slice(20, 60)))
    close(model.forecast(DATA), model.forecast(DATA.isel(time=slice(20, None))))
    with pytest.raises(ValueError, match=r"needs 50 times .* has 49\. Pass more"):
        model.forecast(DATA.isel(time=slice(21, None)))
    with pytest.raises(ValueError, match="history="):
        model.predict(TEST)
    with pytest.raises(ValueError, match="needs 128 times"):
        model.forecast(DATA.isel(time=slice(15)))

    short = fit(xf.Pretrained(folders / "two", context=16))
    close(short.forecast(DATA.isel(time=slice(-16, None))), short.forecast(DATA))
    with pytest.raises(ValueError, match="needs 16 times"):
        short.forecast(DATA.isel(time=slice(-15, None)))
    late = short.predict(DATA.isel(time=slice(40, None))).sel(horizon=1)
    assert late[:16].isnull().all()
    close(late[16:], short.predict(DATA).sel(horizon=1)[56:])


def test_empty_stopped_constant_and_offset_series(two, runs):
    y = TRAIN.y.isel(item=0).copy()
    y[:, 0], y[30:, 1], y[:, 2] = np.nan, np.nan, 0.1
    model = y.direct.fit(horizon=3, learner=two, bounds=None)
    with pytest.warns(UserWarning, match="1 series have data .* has stopped"):
        found = model.forecast(y)
    assert found[:, :2].isnull().all() and (found[:, 2] == 0.1).all() and runs == [2]
    np.testing.assert_allclose(model.forecast(y[:, 3:] + 1e9) - 1e9, found[:, 3:], atol=1e-3)
    assert model.forecast(y[:, 3:].astype("float32")).dtype == "float32"


def test_times_with_no_weight_are_gaps(two):
    outage = TRAIN.assign(y=TRAIN.y.where(TRAIN.open > 0, 0))
    gaps = TRAIN.assign(y=TRAIN.y.where(TRAIN.open > 0))
    close(fit(two, outage, weights="open").forecast(outage), fit(two, gaps).forecast(gaps))


def test_the_other_verbs(two):
    model = fit(two)
    assert model.loss(TEST, "pinball", history=TRAIN, quantiles=LEVELS).notnull().all()
    assert model.crossval(xf.SlidingWindow(2)).loss().notnull().all()
    close(model.refit(DATA).forecast(DATA), model.compact().forecast(DATA))
    assert "or all since training began" in repr(model)
    with pytest.raises(ValueError, match="calibrate"):
        model.predict(DATA, quantiles=LEVELS, cumulative=True)
    with pytest.raises(ValueError, match="horizon=5"):
        fit(two, predictors=["seen"]).forecast(TRAIN, steps=5)


@pytest.mark.parametrize("progress", [True, False])
def test_batches_show_progress(folders, runs, monkeypatch, capsys, progress):
    monkeypatch.setattr(threads, "QUIET_SECONDS", 0)
    fit(xf.Pretrained(folders / "two", progress=progress)).predict(DATA)
    assert len(runs) > 1 and max(runs) <= 128
    assert ("Forecasting" in capsys.readouterr().err) == progress


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ({"response_lags": 3}, "context="),
        ({"pool": ...}, "one network"),
        ({"groupby": "state"}, "one network"),
        ({"sample": 10}, "not trained"),
        ({"strategy": "direct"}, "all steps at once"),
        ({"features": xf.Rolling(3)}, "raw values"),
        ({"transform": xf.Log()}, "scales each series"),
        ({"leading": {"price": 2}}, "lags of 'price'"),
        ({"predictors": ["size"]}, "static 'size'"),
    ],
)
def test_meaningless_arguments_are_refused_before_any_download(option, reason, monkeypatch):
    monkeypatch.delattr(checkpoints, "_download")
    with pytest.raises(ValueError, match=f"no use for .*{reason}"):
        fit("pretrained", **option)


def test_wrong_settings_are_refused(folders, two, tmp_path):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    for learner, options, error, text in [
        (two, {"validation": 0.2}, ValueError, "not trained"),
        (xf.Pretrained(folders / "bolt"), {"leading": "price"}, ValueError, "only the response"),
        (xf.Pretrained(folders / "two", context=129), {}, ValueError, "at most 128"),
        (xf.Pretrained(folders / "two", revision="main"), {}, ValueError, "no revisions"),
        (xf.Pretrained(folders / "absent"), {}, FileNotFoundError, "no config.json"),
        (xf.Pretrained(tmp_path), {}, ValueError, "not a Chronos-2 or Chronos-Bolt"),
        (xf.Pretrained(3), {}, TypeError, "a name such as"),
    ]:
        with pytest.raises(error, match=text):
            fit(learner, **options)


def test_a_gpu_is_used_where_there_is_one(folders, monkeypatch, tmp_path):
    import torch

    moved = []
    model = fit(xf.Pretrained(shutil.copytree(folders / "two", tmp_path / "copy")))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        "chronos.Chronos2Model.to", lambda self, device, dtype: moved.append(device) or self
    )
    model.forecast(TRAIN)
    assert moved == ["cuda"]


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setattr(checkpoints, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"xforecast\[pretrained\]"):
        series(range(9)).direct.fit(learner="pretrained")


def test_no_network_names_the_remedy(chronos, monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(OSError, match=r"'amazon/chronos-2'.*offline.*no route"):
        fit("pretrained")


def test_importing_and_naming_a_model_import_no_torch():
    code = "import sys, xforecast; xforecast.Pretrained(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_calibration_adds_samples_and_keeps_the_mean(two):
    model = fit(two)
    calibrated = model.calibrate()
    close(calibrated.forecast(DATA), model.forecast(DATA))
    assert calibrated.forecast(DATA, samples=3).notnull().all()


def test_a_file_holds_no_weights_and_notices_a_changed_folder(folders, tmp_path):
    folder = shutil.copytree(folders / "two", tmp_path / "copy")
    model = fit(xf.Pretrained(folder, context=32), **PREDICTORS)
    model.save(path := tmp_path / "model.xf")
    assert path.stat().st_size < 10_000 < (folder / "model.safetensors").stat().st_size
    close(xf.load(path).forecast(TRAIN, future=TEST), model.forecast(TRAIN, future=TEST))
    pipelines._load.cache_clear()
    shutil.copy(folders / "bolt/model.safetensors", folder)
    loaded = xf.load(path)
    with pytest.raises(ValueError, match="have changed"):
        loaded.forecast(TRAIN, future=TEST)


def test_opening_a_kept_file_imports_and_downloads_nothing():
    code = """
import sys, xforecast
model = xforecast.load(sys.argv[1])
assert "amazon/chronos-bolt-tiny (revision" in repr(model) and "last 48 times" in repr(model)
assert not {"torch", "chronos", "huggingface_hub"} & set(sys.modules)
"""
    kept = Path(__file__).parents[1] / "saved/2/pretrained.xf"
    subprocess.run([sys.executable, "-c", code, kept], check=True)


# As a candidate


def auto(*candidates, data=TRAIN, **options):
    return data.direct.auto("y", horizon=3, candidates=candidates, progress=False, **options)


def test_auto_averages_a_network_with_the_rest(two):
    own = {"response_lags": 2}, {"learner": "naive"}
    model, rest = auto(*own, {"learner": two, "name": "network"}), auto(*own)
    board = model.leaderboard
    share = board.share["network"]
    assert 0 < share < 0.5  # a random network is poor
    assert board.share.sum() == pytest.approx(1) and board.index[-1] == "network"
    for options in {}, {"quantiles": [0.02, 0.5, 0.75]}:
        made = [m.forecast(DATA, **options) for m in (model, fit(two), rest)]
        close(made[0], share * made[1] + (1 - share) * made[2])
    samples = model.forecast(DATA, samples=4000)
    error = abs(samples.mean("sample") - model.forecast(DATA)) / samples.std("sample")
    assert error.max() < 0.1
    assert model.forecast(DATA, quantiles=LEVELS, cumulative=True).notnull().all()


def test_a_network_that_is_right_gets_most_of_the_forecast(two, monkeypatch):
    def repeating(checkpoint, contexts, n_steps):
        cycles = np.array([np.resize(context.response[-23:], n_steps) for context in contexts])
        return cycles[..., None] + np.array(LEVELS) - 0.5

    monkeypatch.setattr("xforecast.forecasters.zero_shot.forecast_quantiles", repeating)
    data = DATA.assign(y=DATA.y.copy(data=DATA.y.values[np.arange(70) % 23]))
    board = auto({"learner": "naive"}, {"learner": two}, data=data).leaderboard
    assert board.mase.iloc[0] < 1e-3 and 0.8 < board.share.iloc[0] < 1


def test_the_trial_keeps_to_its_budget_whatever_the_order(two, runs, monkeypatch):
    monkeypatch.setattr(networks, "BUDGET", 1000)
    board = auto({}, {"learner": two}).leaderboard
    assert 0 < sum(runs) <= 1000 // 60
    shuffled = TRAIN.isel(store=[2, 0, 3, 1]).transpose("item", ...).chunk(store=2)
    other = auto({}, {"learner": two}, data=shuffled).leaderboard
    np.testing.assert_allclose(other, board, atol=1e-4)


@pytest.mark.parametrize(("kind", "names"), [("two", ("seen", "price", "kind")), ("bolt", ())])
def test_a_candidate_takes_the_predictors_that_it_can_read(folders, kind, names, tmp_path):
    asked = {"predictors": {"seen": 2, "size": 1}, "leading": {"price": 1, "kind": 0}}
    network = {"learner": xf.Pretrained(folders / kind)}
    model = auto(..., network, features=xf.Rolling(3), groupby="state", **asked)
    (member,) = (member for member in model.members if "Pretrained" in repr(member))
    assert member.predictor_names == names
    expected = model.predict(DATA, quantiles=LEVELS)
    model.save(tmp_path / "model.xf")
    with no_compute():
        lazy = xf.load(tmp_path / "model.xf").predict(DATA.chunk(store=3), quantiles=LEVELS)
    close(lazy.compute(), expected)
    assert model.refit(DATA).forecast(TRAIN, future=TEST, quantiles=LEVELS).notnull().all()


def test_the_rest_never_answer_for_a_network_that_lacks_its_past(folders):
    model = auto({"learner": "naive"}, {"learner": xf.Pretrained(folders / "two", context=16)})
    with pytest.raises(ValueError, match="needs 16 times"):
        model.forecast(DATA.isel(time=slice(-15, None)))
    late = model.predict(DATA.isel(time=slice(40, None))).sel(horizon=1)
    assert late[:16].isnull().all()
    close(late[16:], model.predict(DATA).sel(horizon=1)[56:])


@pytest.mark.parametrize("n_times", [4, 60])
def test_a_network_as_the_only_candidate_gives_its_own_quantiles(two, n_times):
    data = DATA.isel(time=slice(n_times))
    models = auto({"learner": two}, data=data), fit(two, data)
    close(*(model.forecast(data, quantiles=LEVELS) for model in models))


def test_counts_stay_whole_and_one_series_is_enough(two):
    counts = series(np.random.default_rng(0).poisson(2, 80)).to_dataset()
    samples = auto(..., {"learner": two}, data=counts).forecast(counts, samples=50)
    assert (samples % 1 == 0).all() and samples.min() == 0


def test_refitting_auto_does_not_run_its_network(two, runs):
    model = auto({"response_lags": 2}, {"learner": two})
    runs.clear()
    again = model.refit(DATA)
    assert not runs
    assert again.forecast(DATA, quantiles=LEVELS).notnull().all()

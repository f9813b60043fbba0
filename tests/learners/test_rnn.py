import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import xforecast as xf
from samples import no_compute, panel, series
from xforecast.learners.training_rows import LazyTable

torch = pytest.importorskip("torch")

TINY = {"hidden_size": 4, "max_epochs": 2, "max_batches": 2}
QUICK = {"hidden_size": 16, "max_epochs": 25, "learning_rate": 0.02}


def fit(data, *response, **options):
    options = {"horizon": 3, "response_lags": 4, "learner": xf.RNN(**TINY), **options}
    return data.direct.fit(*response, progress=False, **options)


def noise(seed=0, n_times=400):
    return np.random.default_rng(seed).normal(size=n_times)


@pytest.mark.parametrize("cell", ["rnn", "lstm", "gru"])
def test_each_cell_continues_a_wave_on_a_trend(cell):
    time = np.arange(400)
    data = series(1e5 + time + 20 * np.sin(time / 2))
    model = fit(data[:300], response_lags=26, horizon=6, learner=xf.RNN(cell, **QUICK))
    assert model.loss(data[300:], "rmse", history=data[:300]).max() < 2


def test_it_reads_covariates_and_predictors_at_the_target_time():
    seen, price, holiday = noise(0), noise(1), noise(2) > 0.5
    y = np.roll(seen, 4) + price - np.roll(price, 1) + 2 * holiday
    data = xr.Dataset({"y": series(y), "seen": series(1e3 * seen), "price": series(price / 1e3)})
    data["holiday"] = "time", holiday
    options = {"predictors": {"seen": 4}, "leading": {"price": [0, 1], "holiday": [0]}}
    train, test = data.isel(time=slice(330)), data.isel(time=slice(330, None))
    model = fit(train, "y", horizon=[1, 2, 4], response_lags=[], learner=xf.RNN(**QUICK), **options)
    assert model.loss(test, "mse", history=train).max() < 0.05 * y.var()


def test_it_reads_issued_forecasts():
    y = noise()
    issued = np.stack([np.roll(y, -1), np.roll(y, -2)], axis=1)
    data = series(y).to_dataset()
    data["guess"] = xr.DataArray(issued, {"origin": np.arange(400), "horizon": [1, 2]})
    model = fit(data, "y", horizon=2, leading=["guess"], learner=xf.RNN(**QUICK))
    assert model.loss(data, "mse", in_sample=True).max() < 0.05


def test_it_learns_what_a_line_cannot():
    values = [0.3]
    for _ in range(400):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    data = series(values)
    options = {"horizon": 1, "response_lags": 1}
    network, line = (fit(data[:300], learner=k, **options) for k in (xf.RNN(**QUICK), "linear"))
    assert network.loss(data[300:], "mse") < 0.1 * line.loss(data[300:], "mse")


def test_the_forward_pass_matches_one_written_by_hand():
    data = series(noise(n_times=50))
    model = fit(data, learner=xf.RNN("rnn", patch=2, **TINY))
    learner, window = model.learner(1), data.values[-4:]
    weights, inputs, level = learner.weights_, learner.inputs_, window.mean()
    seen = np.clip((level - inputs["levels"][0]) / inputs["levels"][1], -1, 1)
    state = np.zeros(4)
    for patch in ((window - level - inputs["centre"]) / inputs["scale"]).reshape(2, 2):
        read = weights["reader.weight_ih_l0"] @ [*patch, seen] + weights["reader.bias_ih_l0"]
        state = np.tanh(
            read + weights["reader.weight_hh_l0"] @ state + weights["reader.bias_hh_l0"]
        )
    outputs = weights["head.weight"] @ [*state, seen] + weights["head.bias"]
    assert_allclose(
        model.forecast(data), outputs * inputs["target"][1] + inputs["target"][0] + level
    )


def test_units_do_not_matter():
    data = series(noise(n_times=80))
    moved = 1e6 + 1e3 * data
    assert_allclose((fit(moved).forecast(moved) - 1e6) / 1e3, fit(data).forecast(data), atol=1e-4)


def test_the_seed_decides_and_torch_is_left_alone():
    data, threads = panel(), torch.get_num_threads()
    first = fit(data, "y", pool="store").forecast(data)
    state = torch.manual_seed(7).get_state()
    xr.testing.assert_identical(fit(data, "y", pool="store").forecast(data), first)
    alone = data.sel(item=[20])
    xr.testing.assert_identical(fit(alone, "y", pool="store").forecast(alone), first.sel(item=[20]))
    other = fit(data, "y", pool="store", learner=xf.RNN(random_state=1, **TINY))
    assert (other.forecast(data) != first).all()
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_early_stopping_restores_the_best_weights():
    data = series(noise(n_times=160))
    learner = xf.RNN(hidden_size=32, learning_rate=0.03, patience=4, max_epochs=100)
    model = fit(data[:100], response_lags=10, learner=learner, validation=data[100:])
    curve = model.learner(1).validation_curve_
    assert len(curve) == curve.argmin() + 1 + 4 < 100
    origins, steps = np.arange(99, 157)[:, None], np.arange(1, 4)
    errors = (model.predict(data) - data).transpose("time", ...).values[origins + steps, steps - 1]
    assert_allclose((errors**2).mean(), curve.min(), rtol=1e-5)


def test_weights_pull_the_fit():
    high = noise() > 0
    data = xr.Dataset({"y": series(high), "trust": series(np.where(high, 9, 1))})
    model = fit(data, "y", horizon=1, weights="trust", learner=xf.RNN(**QUICK))
    assert model.predict(data).mean() == pytest.approx(0.9, abs=0.05)


def test_the_lag_matrix_is_never_built(monkeypatch):
    sizes, build = [], LazyTable.__getitem__

    def counted(table, rows):
        sizes.append(len(table.position[rows]))
        return build(table, rows)

    monkeypatch.setattr(LazyTable, "__getitem__", counted)
    model = fit(series(noise(n_times=100_000)), response_lags=300)
    assert 0 < max(sizes) < model.n_rows[0] / 10


@pytest.mark.parametrize(
    "options",
    [
        {"pool": ..., "predictors": ["seen", "state", "size"], "leading": {"price": 5}},
        {"groupby": "state", "features": [xf.Rolling(3), xf.Fourier(7, 1)], "validation": 0.2},
        {"pool": "store", "strategy": "direct", "transform": [xf.Difference()]},
    ],
)
def test_chunks_and_saving_change_nothing(options, tmp_path):
    data = panel(gaps=0.01)
    model = fit(data, "y", **options)
    expected = model.predict(data)
    assert expected.notnull().mean() > 0.6
    chunked = data.chunk(store=3, item=2, time=25).assign_coords(state=data.state)
    with no_compute():
        lazy = fit(chunked, "y", compute=False, **options).predict(chunked)
    xr.testing.assert_allclose(lazy.compute(), expected)
    model.save(tmp_path / "model.xf")
    xr.testing.assert_identical(xf.load(tmp_path / "model.xf").predict(data), expected)
    assert b"torch" not in pickle.dumps(model)


def test_recursion_and_cross_validation():
    data = series(noise(n_times=80))
    model = fit(data)
    first = model.forecast(data)
    second = model.forecast(series([*data.values, *first.values]))
    assert_allclose(model.forecast(data, steps=6), [*first, *second])
    assert model.crossval(xf.ExpandingWindow(2), progress=False).loss("mse").notnull().all()


def test_a_constant_series_stays_constant():
    data = series(np.full(40, 0.1))
    assert_allclose(fit(data).forecast(data), 0.1, atol=1e-3)


def test_a_bare_table():
    X = noise().reshape(-1, 2)
    learner = xf.RNN(**QUICK).fit(X, X[:, 0] - X[:, 1])
    assert learner.score(X, X[:, 0] - X[:, 1]) > 0.95
    assert_array_equal(learner.predict(X).shape, [200])


def test_without_torch_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="pip install torch"):
        fit(series(noise()), learner="rnn")


def test_nothing_else_imports_torch():
    code = "import sys, xforecast as xf; xf.RNN(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell": "ltsm"}, "Unknown cell"),
        ({"hidden_size": 0}, "hidden_size must be at least 1"),
        ({"patch": 1.5}, "patch must be a whole number"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"device": "gpu"}, "cannot use device='gpu'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(series(noise()), learner=xf.RNN(**settings))

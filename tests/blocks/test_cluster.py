"""The same calls on worker processes, over loopback."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor

import xforecast as xf
from samples import panel
from xforecast import threads
from xforecast.blocks import chunking
from xforecast.learners.estimator_engine import EstimatorEngine

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.mark.parametrize("learner", ["linear", "tree"])
@pytest.mark.parametrize("sharing", [{}, {"pool": ...}, {"groupby": "state"}])
def test_results_equal_those_without_a_cluster(client, learner, sharing):
    data = panel()
    lazy, arguments = data.chunk(time=30, store=2), {"horizon": 2, "learner": learner, **sharing}
    predicted = lazy.direct.fit("y", **arguments).predict(lazy).compute()
    xr.testing.assert_allclose(
        predicted, data.direct.fit("y", **arguments).predict(data), rtol=1e-10
    )


@pytest.mark.parametrize("pool", [None, ...])
def test_neither_data_nor_parameters_travel_in_bulk(client, monkeypatch, pool):
    values = da.random.default_rng(0).normal(size=(400, 8_000), chunks=(-1, 2_000))
    data, received = xr.DataArray(values, dims=("time", "cell")), []
    gather = distributed.Client.gather

    def measuring(self, *args, **kwargs):
        results = gather(self, *args, **kwargs)
        received.append(len(distributed.protocol.pickle.dumps(results)))
        return results

    monkeypatch.setattr(distributed.Client, "gather", measuring)
    # Under this setting a graph of over 1 MB warns, which the suite treats as an error.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1MB"}):
        model = data.direct.fit(horizon=4, response_lags=10, pool=pool)
        forecast = model.forecast(data).compute()
    assert forecast.notnull().all()
    assert 0 < sum(received) < data.nbytes / 5


def test_progress_shows(client, monkeypatch, capsys):
    monkeypatch.setattr(threads, "QUIET_SECONDS", 0)
    panel().chunk(store=1).direct.fit("y")
    assert "Fitting" in capsys.readouterr().err


def test_a_failing_learner_names_its_series_and_step(client):
    data = panel()
    data["y"].loc[{"store": "c", "item": 20, "time": slice(5, None)}] = np.nan
    learner = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1]})
    with pytest.raises(xf.LearnerError, match="step 1 of item=20, store='c'"):
        data.chunk(store=1).direct.fit("y", learner=learner)


def test_the_fit_survives_losing_a_worker(client, tmp_path):
    data = panel()

    def held_up(block):
        (tmp_path / "started").touch()
        for _ in range(600):
            if (tmp_path / "released").exists():
                break
            time.sleep(0.1)
        return block

    lazy = data.y.chunk(store=1, item=1)
    lazy = lazy.copy(data=lazy.data.map_blocks(held_up, meta=np.empty((0, 0, 0))))
    with ThreadPoolExecutor(1) as background:
        fitting = background.submit(lazy.direct.fit, horizon=2, pool="store")
        while not (tmp_path / "started").exists() and not fitting.done():
            time.sleep(0.05)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        client.restart_workers([busy], timeout=60)
        (tmp_path / "released").touch()
        model = fitting.result()
    xr.testing.assert_allclose(
        model.coefficients, data.y.direct.fit(horizon=2, pool="store").coefficients
    )


@contextmanager
def running_worker(cluster):
    async def start():
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        return await distributed.Worker(cluster.scheduler_address, nthreads=1, **options)

    worker = cluster.sync(start)
    try:
        yield
    finally:
        cluster.sync(worker.close)


def test_a_lazy_forecast_needs_no_worker_yet_and_outlives_any():
    values = da.random.default_rng(0).normal(size=(40, 5_000), chunks=(-1, 4_000))
    lazy = xr.DataArray(values, dims=("time", "cell"))
    data = lazy.compute(scheduler="synchronous")
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=0, **options) as cluster,
        cluster.get_client() as client,
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1MB"}),
    ):
        model = data.direct.fit(horizon=4, response_lags=10)
        forecast = model.forecast(lazy)
        for _ in range(2):
            with running_worker(cluster):
                xr.testing.assert_allclose(forecast.compute(), model.forecast(data))
                assert client.submit(threads.n_threads, pure=False).result() == 1


def test_only_a_lazy_fit_is_held_to_the_memory_of_the_workers(client, monkeypatch):
    workers = {"workers": {"small": {"memory_limit": 10**8}}}
    monkeypatch.setattr(distributed.Client, "scheduler_info", lambda *_, **__: workers)
    monkeypatch.setattr(EstimatorEngine, "_fit", lambda *_: (None, 1))
    data = xr.DataArray(np.ones((1_000, 600)), dims=("time", "cell"))
    arguments = {"response_lags": 20, "learner": "tree", "pool": ...}
    data.direct.fit(**arguments)
    with pytest.raises(MemoryError, match=r"0\.1 GB is free"):
        data.chunk().direct.fit(**arguments)


def test_a_large_field_is_kept_on_the_workers_while_its_modes_are_found(client, monkeypatch):
    monkeypatch.setattr(chunking, "HELD_BYTES", 100)
    data = panel().y
    found, expected = (d.direct.fit(features=xf.EOF(2)).modes for d in (data.chunk(store=2), data))
    xr.testing.assert_allclose(found, expected)

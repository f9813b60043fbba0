"""Laziness, graph sizes, threads and progress."""

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_info, threadpool_limits

import xforecast  # noqa: F401
from samples import no_compute, panel
from xforecast import threads
from xforecast.blocks import chunking
from xforecast.learners.linear import linear_engine as engine


class Interrupting(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise KeyboardInterrupt

    def predict(self, X):
        return X[:, 0]


@pytest.mark.parametrize("pool", [None, "x", ...])
@pytest.mark.parametrize(("learner", "n_times"), [(Ridge(), 50), ("linear", 100)])
def test_task_counts_do_not_grow_with_the_lags(pool, learner, n_times):
    # One chunk holds the past that a forecast reads, which is longer if gaps are estimated.
    data = xr.DataArray(da.zeros((400, 40, 40), chunks=(n_times, 20, 20)), dims=("time", "x", "z"))

    def counts(lags):
        with no_compute():
            model = data.direct.fit(
                horizon=3, response_lags=lags, learner=learner, pool=pool, compute=False
            )
            return [
                len(x.data.dask) for x in (model.n_rows, model.predict(data), model.forecast(data))
            ]

    few, many = counts(3), counts(40)
    assert few == many


@pytest.mark.parametrize("sharing", [{}, {"pool": ...}, {"pool": "item"}, {"groupby": "state"}])
@pytest.mark.parametrize(
    "learner", ["linear", DecisionTreeRegressor(max_depth=3)], ids=["linear", "tree"]
)
def test_small_blocks_tiles_and_passes_change_nothing(monkeypatch, learner, sharing):
    data = panel()
    arguments = {"horizon": 2, "leading": ["price"], "learner": learner, **sharing}
    expected = data.direct.fit("y", **arguments).predict(data)
    monkeypatch.setattr(engine, "BATCH_VALUES", 300)
    xr.testing.assert_allclose(data.direct.fit("y", **arguments).predict(data), expected)
    monkeypatch.setattr(chunking, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(chunking, "HELD_BYTES", 1_000)
    by_time = data.chunk(time=20).assign_coords(state=data.state)
    with no_compute():
        lazy = by_time.direct.fit("y", compute=False, **arguments).predict(by_time)
    assert lazy.data.npartitions > 1
    xr.testing.assert_allclose(lazy.compute(scheduler="synchronous"), expected)


def test_a_lazy_fit_streams_to_zarr(tmp_path):
    data = panel()
    lazy = data.chunk(store=2)
    with no_compute():
        forecast = lazy.direct.fit("y", horizon=2, learner="tree", compute=False).forecast(lazy)
    forecast.drop_vars(["state", "store"]).to_zarr(tmp_path / "out.zarr", consolidated=False)
    stored = xr.open_dataarray(tmp_path / "out.zarr", engine="zarr", consolidated=False)
    np.testing.assert_array_equal(
        stored, data.direct.fit("y", horizon=2, learner="tree").forecast(data)
    )


@pytest.mark.parametrize("chunks", [None, {"store": 1}])
def test_an_interrupt_leaves_thread_limits_as_they_were(chunks):
    data = panel() if chunks is None else panel().chunk(chunks)
    with threadpool_limits(2):
        before = threadpool_info()
        with pytest.raises(KeyboardInterrupt):
            data.direct.fit("y", learner=Interrupting())
        assert threadpool_info() == before
    assert not dask.callbacks.Callback.active


@pytest.mark.parametrize("chunks", [None, {"store": 1}])
def test_only_long_fits_show_a_bar_and_it_can_be_turned_off(monkeypatch, capsys, chunks):
    data = panel() if chunks is None else panel().chunk(chunks)
    monkeypatch.setattr(threads, "QUIET_SECONDS", 1e6)
    data.direct.fit("y", learner="tree")
    monkeypatch.setattr(threads, "QUIET_SECONDS", 0)
    data.direct.fit("y", learner="tree", progress=False)
    assert capsys.readouterr().err == ""
    data.direct.fit("y", learner="tree")
    assert "Fitting" in capsys.readouterr().err

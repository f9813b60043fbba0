"""Data that is chunked by time is read once, however many blocks of series it makes."""

import io
import pickle
import shutil
import tempfile
from types import SimpleNamespace

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr

import xforecast as xf
from xforecast.auto import sampling
from xforecast.blocks import chunking, schedulers, scratch
from xforecast.kernels import modes

VALUES = np.random.default_rng(0).normal(size=(60, 7, 5)).astype("f4")


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(chunking, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(chunking, "HELD_BYTES", 1_000)
    monkeypatch.setattr(schedulers, "JOINED_BYTES", 100)
    reads = []

    def read(chunk):
        reads.append(None)
        return chunk

    lazy = da.from_array(VALUES, (25, 4, 5)).map_blocks(read, meta=VALUES[:0, :0, :0], name="read")
    return xr.DataArray(lazy, dims=("time", "y", "x")), lambda: len(reads) / lazy.npartitions


def check_fit(data, **arguments):
    found = data.direct.fit(horizon=2, **arguments).coefficients
    expected = data.copy(data=VALUES).direct.fit(horizon=2, **arguments).coefficients
    xr.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("pool", [None, "y", ...])
def test_each_chunk_is_read_once_and_no_file_is_left(store, tmp_path, pool):
    data, passes = store
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        check_fit(data, pool=pool)
    assert passes() == 1
    assert not list(tmp_path.iterdir())


def test_auto_reads_each_chunk_a_few_times_whatever_its_members(store, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 250)
    data, passes = store
    assert len(data.direct.auto(horizon=2, across_series=False).members) > 1
    assert passes() <= 4


class FullDisk(io.BytesIO):
    def write(self, content):
        raise OSError("No space left on device")


@pytest.mark.parametrize(
    "patch",
    [
        (shutil, "disk_usage", lambda _: SimpleNamespace(free=100)),
        (tempfile, "TemporaryFile", lambda dir: FullDisk()),
    ],
    ids=["full", "filling up"],
)
def test_with_no_room_on_disk_it_takes_more_passes(store, monkeypatch, patch):
    data, passes = store
    monkeypatch.setattr(*patch)
    check_fit(data)
    assert passes() > 2


def test_the_graph_also_runs_where_results_travel_between_processes(store):
    def get(graph, keys, **options):
        def copied(key, result, graph, state, worker):
            state["cache"][key] = pickle.loads(pickle.dumps(result))

        return dask.get(graph, keys, callbacks=[(None, None, None, copied, None)])

    with dask.config.set(scheduler=get):
        check_fit(store[0])


@pytest.mark.parametrize("dtype", ["f8", "?", "M8[s]", "U3", "O"])
def test_any_values_come_back_in_any_chunks(dtype):
    values = np.arange(120).reshape(4, 5, 6).astype(dtype)
    wanted = ((1, 3), (2, 2, 1), (6,))
    rechunked = scratch.through_disk(da.from_array(values, (3, 3, 4)), wanted, None)
    assert rechunked.chunks == wanted
    np.testing.assert_array_equal(rechunked.compute(), values)


@pytest.mark.parametrize("held_bytes", [1_000, 10**9])
@pytest.mark.parametrize("exact_side", [10, 1_500])
def test_finding_modes_reads_the_data_once(store, monkeypatch, held_bytes, exact_side):
    data, passes = store
    monkeypatch.setattr(chunking, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(modes, "EXACT_SIDE", exact_side)
    monkeypatch.setattr(modes, "N_SPARE", 33)  # with every mode among them, the result is exact
    arguments = {"response_lags": 1, "features": xf.EOF(2), "transform": xf.Detrend()}
    found = data.direct.fit(**arguments).modes
    assert passes() <= 3  # the others are for the modes' strengths and for the learners
    expected = data.copy(data=VALUES).direct.fit(**arguments).modes
    xr.testing.assert_allclose(found, expected, atol=1e-3)

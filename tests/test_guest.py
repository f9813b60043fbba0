"""A call obeys the caps and settings of its process, and leaves them as it found them."""

import signal
import sys
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import dask
import joblib
import numpy as np
import pytest
import sklearn
import xarray as xr
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.utils.parallel import delayed
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import xforecast as xf
from samples import panel
from xforecast import memory, threads
from xforecast.labels.source import Source
from xforecast.process_wide import restoring_warning_filters
from xforecast_widgets.notices import attempt

either = pytest.mark.parametrize("chunks", [None, {"store": 2}], ids=["numpy", "dask"])


def stores(chunks):
    return panel() if chunks is None else panel().chunk(chunks)


def calling(action):
    class Calling(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            action()
            return self

        def predict(self, X):
            action()
            return X[:, 0]

    return Calling()


def as_scikit_learn_does():
    with warnings.catch_warnings(action="ignore"):
        time.sleep(0.001)


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(threads, "CPU_COUNT", 4)


@contextmanager
def leaving_no_trace():
    interval = sys.getswitchinterval()
    before = list(warnings.filters), warnings.showwarning, threadpool_info()
    sys.setswitchinterval(1e-5)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
    assert (warnings.filters, warnings.showwarning, threadpool_info()) == before


def overlapping(call, count=4):
    with ThreadPoolExecutor(count) as pool:
        for future in [pool.submit(call) for _ in range(count)]:
            future.result()


def test_overlapping_scores_of_lazy_data_leave_no_trace():
    scores = stores({"store": 2}).direct.fit("y", horizon=2).crossval(xf.ExpandingWindow(2))
    with leaving_no_trace():
        overlapping(lambda: (scores.mean().forecasts, scores.predict()))


@either
def test_overlapping_calls_leave_no_trace(chunks):
    data, learner = stores(chunks), calling(as_scikit_learn_does)

    def call():
        data.direct.fit("y", horizon=2, learner=learner).predict(data).compute()

    call()  # imports may add filters
    with leaving_no_trace():
        overlapping(call)


def test_no_call_lets_dask_swap_the_warning_filters_unguarded(monkeypatch):
    data, unguarded, enter = stores({"store": 2}), [], warnings.catch_warnings.__enter__

    def watched(context):
        stack = traceback.extract_stack()
        is_the_guard = stack[-2].name == "_routing_warnings"
        if not (is_the_guard or restoring_warning_filters._n_inside):
            unguarded.append([frame.name for frame in stack[-12:]])
        return enter(context)

    with monkeypatch.context() as patch:
        patch.setattr(warnings.catch_warnings, "__enter__", watched)
        model = data.direct.auto("y", horizon=2, candidates=[{"response_lags": 2}])
        model.refit(data).forecast(data, samples=2), model.predict(data), model.explain(data)
        model = data.direct.fit("y", horizon=2)
        model.loss(data, in_sample=True), model.calibrate(), model.reconcile("store")
        made = model.forecast(data)
        _ = model.coefficients, xf.to_frame(made), xf.datasets.el_nino()
        xf.plot.panels(data, made, axes=Figure().subplots(12))
        scores = model.crossval()
        _ = scores.forecasts, scores.predict(), scores.mean().observed, scores.sum().skill("naive")
        prepared = data.direct.prepare(model, history=data).isel(store=[1, 0])
        prepared.until(50).table(1), prepared.trainable(1), prepared.compute()
    assert not unguarded


def test_the_fit_that_starts_second_may_end_last():
    inside, may_end = [threading.Event(), threading.Event()], [threading.Event(), threading.Event()]

    def fit(number):
        learner = calling(lambda: inside[number].set() or may_end[number].wait(60))
        panel().direct.fit("y", learner=learner, progress=False)

    with ThreadPoolExecutor(2) as pool, leaving_no_trace():
        fits = [(pool.submit(fit, number), inside[number].wait(60))[0] for number in (0, 1)]
        for event, future in zip(may_end, fits, strict=True):
            event.set()
            future.result()


@pytest.mark.parametrize("learner", ["boost", "bag"])
def test_presets_leave_no_trace(learner):
    data = panel().isel(store=0, item=0)
    data.direct.fit("y", learner=learner)
    with leaving_no_trace():
        data.direct.fit("y", horizon=4, learner=learner).forecast(data)


def test_saving_and_loading_leave_no_trace(tmp_path):
    model, path = panel().direct.fit("y", learner="tree", pool=...), tmp_path / "model.xf"
    model.save(path)
    with leaving_no_trace():
        overlapping(partial(model.save, path, overwrite=True))
        overlapping(partial(xf.load, path))


def test_only_the_thread_that_asks_and_its_workers_have_warnings_caught():
    with xf.catching_warnings(UserWarning) as caught, ThreadPoolExecutor(1) as pool:
        warnings.warn("own", stacklevel=1)
        list(threads.parallel_map(warnings.warn, ["a worker's"] * 2))
        with pytest.raises(RuntimeWarning):
            warnings.warn("of another kind", RuntimeWarning, stacklevel=1)
        with pytest.raises(UserWarning):
            pool.submit(warnings.warn, "in another thread").result()
    assert list(map(str, caught)) == ["own", "a worker's", "a worker's"]


def test_the_inspector_shows_its_own_warnings_and_may_end_before_another_call():
    inside, may_end = threading.Event(), threading.Event()
    learner, fits = calling(lambda: inside.set() or may_end.wait(60)), []

    def draw():
        fits.append(pool.submit(panel().direct.fit, "y", learner=learner, progress=False))
        inside.wait(60)
        warnings.warn("own", stacklevel=1)
        pool.submit(warnings.warn, "another thread's", FutureWarning).result()

    with pytest.warns(FutureWarning), ThreadPoolExecutor(2) as pool, leaving_no_trace():
        _, (message,) = attempt(draw)
        may_end.set()
        fits[0].result()
    assert "own" in message


@either
@pytest.mark.parametrize("arguments", [{"horizon": 3}, {"pool": ...}], ids=["many", "one"])
@pytest.mark.parametrize(
    "cap",
    [
        partial(dask.config.set, num_workers=1),
        partial(joblib.parallel_config, n_jobs=1),
        partial(joblib.parallel_config, n_jobs=-4),
    ],
    ids=["dask", "joblib", "joblib, all but three"],
)
def test_threads_can_be_capped(cap, arguments, chunks):
    seen, libraries = set(), ThreadpoolController()

    def note():
        seen.add((threading.get_ident(), max(pool["num_threads"] for pool in libraries.info())))

    with threadpool_limits(2), cap():
        stores(chunks).direct.fit("y", learner=calling(note), **arguments)
    assert [n_inner for _, n_inner in seen] == [1]


def test_a_joblib_worker_keeps_to_its_share(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    jobs = [joblib.delayed(threads.n_threads)()] * 2
    assert joblib.Parallel(2, backend="threading")(jobs) == [1, 1]
    assert threads.n_threads() == 4


def test_lightgbm_follows_openmp_unless_it_is_given_a_number():
    lightgbm = pytest.importorskip("lightgbm")
    for given, used in [(None, 0), (-1, 0), (2, 2)]:
        learner = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=given)
        model = panel().direct.fit("y", learner=learner, pool=...)
        assert model.learner(1).booster_.params["num_threads"] == used


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal to a thread")
@either
def test_an_interrupt_ends_all_work(chunks):
    calls, first = [], threading.Lock()

    def slow():
        calls.append(None)
        if len(calls) > 4 and first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            stores(chunks).direct.fit("y", horizon=20, learner=calling(slow))
    finally:
        signal.signal(signal.SIGINT, handler)
    count = len(calls)
    time.sleep(0.15)
    assert len(calls) == count < 40


@either
def test_numpy_error_settings_reach_the_threads(chunks):
    with np.errstate(divide="ignore"):
        stores(chunks).direct.fit("y", learner=calling(lambda: np.ones(1) / 0))


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "use", "prefix"),
    [
        ("0::/", "", "memory.max", "memory.current", ""),
        ("0::/job/step", "job", "memory.max", "memory.current", ""),
        (
            "4:memory:/docker/1",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_",
        ),
    ],
)
def test_a_container_limits_the_free_memory(
    monkeypatch, tmp_path, membership, folder, limit, use, prefix
):
    monkeypatch.setattr(memory, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.available_memory() > 10**6
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{membership}\n")
    (group := tmp_path / folder).mkdir(exist_ok=True)
    (group / use).write_text("700\n")
    (group / "memory.stat").write_text(f"anon 500\n{prefix}inactive_file 200\n")
    (group / limit).write_text("max\n")
    assert memory.available_memory() > 10**6
    (group / limit).write_text("1000\n")
    assert memory.available_memory() == 500


@pytest.mark.parametrize("still_empty", [False, True])
def test_scikit_learn_emptying_the_filters_in_another_thread_raises_no_alarm(still_empty, recwarn):
    class Interrupted(LinearRegression):
        def fit(self, X, y):
            task, *_ = delayed(int)()
            task.with_config_and_warning_filters(sklearn.get_config(), [])
            with warnings.catch_warnings():
                if still_empty:
                    warnings.resetwarnings()
                task()
            return super().fit(X, y)

    warnings.simplefilter("error", UserWarning)
    xr.DataArray(np.arange(9.0), dims="time").direct.fit(response_lags=1, learner=Interrupted())
    assert not recwarn.list


def test_threads_that_first_read_the_same_labels_find_no_duplicates():
    labels = np.random.default_rng(0).permutation(100_000)
    for _ in range(10):
        data = xr.DataArray(np.zeros((1, len(labels))), {"time": [0], "item": labels.copy()})
        with ThreadPoolExecutor(4) as pool:
            sources = [Source.of(data, None, "time") for _ in range(4)]
            found = list(pool.map(lambda source: source.labels("item"), sources))
        assert all(index.equals(data.indexes["item"]) for index in found)

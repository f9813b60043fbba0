"""Running independent pieces of work on every core, with a progress bar when they take long."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import dask
import joblib
import numpy as np
import sklearn
from dask.base import get_scheduler
from dask.system import CPU_COUNT

from xforecast.checks import flag
from xforecast.process_wide import catcher, libraries, one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0
_serial: ContextVar[bool] = ContextVar("serial", default=False)
_inherited_cap: ContextVar[int | None] = ContextVar("cap", default=None)
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_caption: ContextVar[str | None] = ContextVar("caption", default=None)


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """Yield ``work(item)`` in order. Only the outermost call with several items starts threads.

    A caller that may stop early must close it, which ends the threads.
    """

    def checked(item: Item) -> Result:
        stop_if_abandoned()
        return work(item)

    def alone(item: Item) -> Result:
        with serial():
            return checked(item)

    if _serial.get() or len(items) < 2:
        for item in items:
            with within_the_cap():
                result = checked(item)
            yield result
        return
    n_workers = min(n_threads(), len(items))
    with one_blas_thread, progress_bar(len(items)) as advance, thread_pool(n_workers) as pool:
        for result in pool.map(alone, items):
            advance()
            yield result


@contextmanager
def thread_pool(n_workers: int) -> Iterator[ThreadPoolExecutor]:
    """Start threads that have this one's settings. Leaving stops their work, and waits for it."""
    config, errors, stop = sklearn.get_config(), np.geterr(), threading.Event()
    stops, allowed, catching = (*_stops.get(), stop), n_threads(), catcher.get()

    def begin() -> None:
        sklearn.set_config(**config)
        np.seterr(**errors)
        _stops.set(stops)
        _inherited_cap.set(allowed)
        catcher.set(catching)

    pool = ThreadPoolExecutor(n_workers, "xforecast", begin)
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """Raise if an interrupt, or an error in another thread, has ended the call that this serves."""
    if any(stop.is_set() for stop in _stops.get()):
        raise CancelledError


def n_threads() -> int:
    """Count the cores that this thread's work may use, within any cap set for dask or joblib."""
    if allowed := 1 if _serial.get() else _inherited_cap.get():
        return allowed
    caps = [CPU_COUNT, dask.config.get("num_workers", None)]
    backend, n_jobs = joblib.parallel.get_active_backend()
    if n_jobs:
        caps.append(n_jobs if n_jobs > 0 else max(CPU_COUNT + 1 + n_jobs, 1))
    elif backend.nesting_level:  # in one of joblib's workers, whose share this variable gives
        share = os.environ.get("OMP_NUM_THREADS", "")
        caps.append(int(share) if share.isdigit() else 1)
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # it is no worker's thread
            caps.append(distributed.get_worker().state.nthreads)
    return min(filter(None, caps))


def serial() -> AbstractContextManager[None]:
    """Keep this thread's work on one core, because other threads have the rest."""
    return _on_cores(1)


def within_the_cap() -> AbstractContextManager[None]:
    """Keep an estimator's own threads within `n_threads`."""
    if _serial.get() or (allowed := n_threads()) == CPU_COUNT:
        return nullcontext()
    return _on_cores(allowed)


@contextmanager
def _on_cores(count: int) -> Iterator[None]:
    token = _serial.set(count == 1)
    try:
        # Unlike the BLAS limit, OpenMP's belongs to the thread that sets it.
        with one_blas_thread, libraries("openmp").limit(limits=count):
            yield
    finally:
        _serial.reset(token)


@contextmanager
def showing_progress(caption: str | None, progress: bool = True) -> Iterator[None]:
    """Let the work inside show a bar, if there is a caption and the user wants ``progress``."""
    token = _caption.set(caption if flag(progress, "progress") else None)
    try:
        yield
    finally:
        _caption.reset(token)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], object]]:
    """Give a function to call after each piece. The bar appears only if the work is slow."""
    caption = _caption.get()
    if caption is None:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=caption, delay=QUIET_SECONDS, leave=False, unit="part") as bar:
        yield bar.update
        # Work may end early. In a notebook, a bar that closes short of its total stays, in red.
        bar.total = bar.n


def active_client() -> Any:
    """Return the ``distributed`` client that dask would compute with, if any."""
    distributed = sys.modules.get("distributed")
    owner = getattr(get_scheduler(), "__self__", None) if distributed else None
    return owner if distributed and isinstance(owner, distributed.Client) else None

"""Running independent pieces of work on every core, with a progress bar when they take long."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

from dask.base import get_scheduler
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0
_serial: ContextVar[bool] = ContextVar("serial", default=False)
_caption: ContextVar[str | None] = ContextVar("caption", default=None)
_blas_lock = threading.Lock()
_blas_users: list[Any] = []


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield ``work(item)`` in order. Only the outermost call with several items starts threads."""
    if len(items) < 2 or _serial.get():
        yield from map(work, items)
        return

    def alone(item: Item) -> Result:
        with serial():
            return work(item)

    with one_blas_thread(), progress_bar(len(items)) as advance:
        pool = ThreadPoolExecutor(min(CPU_COUNT, len(items)), "xforecast")
        try:
            for result in pool.map(alone, items):
                advance()
                yield result
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def serial() -> Iterator[None]:
    """Keep this thread's work on one core, because other threads have the rest."""
    token = _serial.set(True)
    try:
        # Unlike the BLAS limit, OpenMP's belongs to the thread that sets it.
        with _libraries("openmp").limit(limits=1):
            yield
    finally:
        _serial.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS for the process until the last of any overlapping callers is done."""
    with _blas_lock:
        _blas_users.append(_blas_users[0] if _blas_users else _libraries("blas").limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_users.pop()
            if not _blas_users:
                limit.restore_original_limits()


@contextmanager
def showing_progress(caption: str | None) -> Iterator[None]:
    """Let the work inside show a bar with this caption, or no bar for None."""
    token = _caption.set(caption)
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


def _libraries(api: str) -> ThreadpoolController:
    # Finding libraries takes milliseconds, so look again only once more modules are loaded.
    return _find_libraries(api, len(sys.modules))


@lru_cache(maxsize=2)
def _find_libraries(api: str, n_modules: int) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=api)

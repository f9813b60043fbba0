"""Borrowing settings that all threads share, and leaving them as they were found."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_silenced: ContextVar[type[Warning] | None] = ContextVar("silenced", default=None)


class SharedContext:
    """A context that the first of any overlapping callers enters, and the last one leaves."""

    def __init__(self, make: Callable[[], AbstractContextManager[object]]) -> None:
        self._make, self._entered = make, ExitStack()
        self._lock, self._n_inside = threading.RLock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                self._entered.enter_context(self._make())
            self._n_inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._entered.close()

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """Decorate a function. With contextlib's decorator, warnings would point to contextlib."""

        @wraps(function)
        def inside(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with self:
                return function(*args, **kwargs)

        return inside


class _AsksTheThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        silenced = _silenced.get()
        return category is cls or (silenced is not None and issubclass(category, silenced))


class _Silenced(Warning, metaclass=_AsksTheThread):
    """In a filter, matches whatever the thread that warns has silenced."""


def libraries(api: str) -> ThreadpoolController:
    """Return the ``"blas"`` or ``"openmp"`` libraries that are loaded."""
    # Finding libraries takes milliseconds, so look again only once more modules are loaded.
    return _find_libraries(api, len(sys.modules))


@lru_cache(maxsize=2)
def _find_libraries(api: str, n_modules: int) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=api)


@lru_cache(maxsize=1)
def _with_own_threads(blas: ThreadpoolController) -> ThreadpoolController:
    """Leave out a BLAS that runs on OpenMP, and so follows each thread's own limit for that."""
    on_openmp = "openmp", "intel", "gnu"
    own = [one["filepath"] for one in blas.info() if one.get("threading_layer") not in on_openmp]
    return blas.select(filepath=own)


@contextmanager
def _limiting_blas() -> Iterator[None]:
    blas = _with_own_threads(libraries("blas"))
    # Once a thread has set OpenBLAS's limit, threadpoolctl ignores all others until that thread
    # leaves a `with` block. These empty ones let another thread put the limit back.
    nothing = blas.select(filepath=[])
    with nothing.limit():
        limit = blas.limit(limits=1)
    try:
        yield
    finally:
        with nothing.limit():
            limit.restore_original_limits()


one_blas_thread = SharedContext(_limiting_blas)

#: For any code that runs an estimator or builds a dask graph. Both call ``warnings.catch_warnings``
#: again and again, and threads that overlap in it put back each other's temporary filters.
restoring_warning_filters = SharedContext(
    lambda: warnings.catch_warnings(action="ignore", category=_Silenced)
)


@contextmanager
def silencing(category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore these warnings in this thread alone."""
    token = _silenced.set(category)
    try:
        with restoring_warning_filters:
            yield
    finally:
        _silenced.reset(token)

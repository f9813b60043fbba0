"""Borrowing settings that all threads share, and leaving them as they were found."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from inspect import isfunction
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

#: scikit-learn says this if it finds no warning filters, which it empties briefly in other threads.
FALSE_ALARM = "`sklearn.utils.parallel.delayed` should be used with"

#: The kind of warning that this thread is catching, and those that it has caught.
catcher: ContextVar[tuple[type[Warning], list[Warning]] | None] = ContextVar(
    "catcher", default=None
)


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


class _AsksTheThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        catching = catcher.get()
        return category is cls or (catching is not None and issubclass(category, catching[0]))


class _Caught(Warning, metaclass=_AsksTheThread):
    """In a filter, matches whatever the thread that warns is catching."""


@contextmanager
def _routing_warnings() -> Iterator[None]:
    def route(message: Any, category: type[Warning], *where: Any) -> None:
        if str(message).startswith(FALSE_ALARM):
            return
        if (catching := catcher.get()) and issubclass(category, catching[0]):
            catching[1].append(message)
        else:
            show(message, category, *where)

    with warnings.catch_warnings(action="always", category=_Caught):
        warnings.filterwarnings("ignore", FALSE_ALARM)
        show, warnings.showwarning = warnings.showwarning, route  # type: ignore[assignment]
        yield


#: For every public function, and for tasks that run an estimator. pandas, xarray, dask and
#: scikit-learn all call ``warnings.catch_warnings``, and threads that overlap in it put back each
#: other's temporary filters.
restoring_warning_filters = SharedContext(_routing_warnings)


class RestoresWarningFilters:
    """A base class whose subclasses' public methods and properties all restore the filters."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in vars(cls).items():
            if name.startswith("_"):
                continue
            if isinstance(member, property) and member.fget:
                setattr(cls, name, property(restoring_warning_filters(member.fget)))
            elif isfunction(member):
                setattr(cls, name, restoring_warning_filters(member))


@contextmanager
def catching_warnings(category: type[Warning] = Warning) -> Iterator[list[Warning]]:
    """Collect this thread's warnings in a list, in place of showing them.

    Unlike ``warnings.catch_warnings``, it is safe while other threads call xforecast.

    Examples
    --------
    >>> import warnings, xforecast as xf
    >>> with xf.catching_warnings(UserWarning) as caught:
    ...     warnings.warn("late")
    >>> caught
    [UserWarning('late')]
    """
    caught: list[Warning] = []
    token = catcher.set((category, caught))
    try:
        with restoring_warning_filters:
            yield caught
    finally:
        catcher.reset(token)

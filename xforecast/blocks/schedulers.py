"""Computing dask arrays with progress, on threads or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Sized
from contextlib import ExitStack
from typing import TypeVar

import dask
from dask.callbacks import Callback

from xforecast.threads import active_client, one_blas_thread, progress_bar

Nested = TypeVar("Nested")


def compute(lazy: Nested) -> Nested:
    """Compute every dask array in nested dicts and lists, in one pass over the data."""
    client = active_client()
    if client is None:
        with one_blas_thread(), ExitStack() as bars:
            return dask.compute(lazy, callbacks=[*Callback.active, _progress_callbacks(bars)])[0]
    from distributed import as_completed, futures_of

    (started,) = dask.persist(lazy)
    futures = futures_of(started)
    try:
        with progress_bar(len(futures)) as advance:
            for future in as_completed(futures):
                if future.status == "error":
                    future.result()
                advance()
        return dask.compute(started)[0]
    except BaseException:
        client.cancel(futures)
        raise


def _progress_callbacks(bars: ExitStack) -> tuple[Callable[..., object] | None, ...]:
    """Make local-scheduler callbacks that open a bar and advance it after each task."""
    advance = []

    def start_state(graph: object, state: dict[str, Sized]) -> None:
        total = len(state["ready"]) + len(state["waiting"])
        advance.append(bars.enter_context(progress_bar(total)))

    return None, start_state, None, lambda *task: advance[0](), None

"""Computing dask arrays with progress, on threads or on a cluster."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sized
from contextlib import ExitStack
from typing import Any, TypeVar

import dask
import numpy as np
from dask.base import get_scheduler, unpack_collections
from dask.callbacks import Callback

from xforecast.process_wide import one_blas_thread
from xforecast.threads import active_client, n_threads, progress_bar, thread_pool

Nested = TypeVar("Nested")

JOINED_BYTES = 2**24  # a larger result is filled in block by block, so that it is not held twice


def compute(lazy: Nested) -> Nested:
    """Compute every dask array in nested dicts and lists, in one pass over the data."""
    arrays, repack = unpack_collections(lazy)
    if not arrays:
        return lazy
    client = active_client()
    return repack(_on_cluster(arrays, client) if client else _locally(arrays))[0]


def _locally(arrays: list[Any]) -> list[Any]:
    scheduler, targets = get_scheduler(collections=arrays), {}
    if scheduler in (dask.threaded.get, dask.get):  # their tasks share this process's memory
        large = {n: a for n, a in enumerate(arrays) if _is_large_array(a)}
        targets = {n: np.empty(array.shape, array.dtype) for n, array in large.items()}
    wanted = [_stored(a, targets[n]) if n in targets else a for n, a in enumerate(arrays)]
    with one_blas_thread, ExitStack() as stack:
        options: dict[str, Any] = {"callbacks": [*Callback.active, _progress_callbacks(stack)]}
        if scheduler is dask.threaded.get and not dask.config.get("pool", None):
            # dask's own threads would work on after an error or an interrupt.
            options["pool"] = stack.enter_context(thread_pool(n_threads()))
        return [targets.get(n, done) for n, done in enumerate(dask.compute(*wanted, **options))]


def _is_large_array(lazy: Any) -> bool:
    return hasattr(type(lazy), "numblocks") and lazy.nbytes > JOINED_BYTES


def _stored(array: Any, target: np.ndarray) -> Any:
    """Return an array whose computing writes each block into the target."""
    meta, name = np.empty((0,) * array.ndim, bool), f"xforecast-store-{uuid.uuid4().hex}"

    def store(block: np.ndarray, block_info: dict[Any, Any]) -> np.ndarray:
        target[tuple(slice(*ends) for ends in block_info[0]["array-location"])] = block
        return np.ones((1,) * block.ndim, bool)

    return array.map_blocks(store, chunks=(1,) * array.ndim, meta=meta, name=name)


def _on_cluster(arrays: list[Any], client: Any) -> tuple[Any, ...]:
    from distributed import as_completed, futures_of

    started = dask.persist(*arrays)
    futures = futures_of(started)
    try:
        with progress_bar(len(futures)) as advance:
            for future in as_completed(futures):
                if future.status == "error":
                    future.result()
                advance()
        return dask.compute(*started)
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

"""Running the makers' pipeline on a batch of series. Only this file imports their package."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xforecast.learners.chronos.checkpoints import Checkpoint
from xforecast.process_wide import libraries, restoring_warning_filters
from xforecast.threads import n_threads

_loading = threading.Lock()
_gpu = threading.Lock()  # threads take turns on it, so that it holds one batch at a time


class Context(NamedTuple):
    """What the network reads for one forecast."""

    response: np.ndarray  # up to the origin
    # Over the same times, then over the steps if known ahead. Categories have the object dtype.
    predictors: Mapping[str, np.ndarray]


def forecast_quantiles(
    checkpoint: Checkpoint, contexts: Sequence[Context], n_steps: int
) -> np.ndarray:
    """Return (context, step, level) quantiles, in order along the levels.

    No context sees another, so a result does not depend on the rest of the batch.
    """
    with _loading, restoring_warning_filters:
        pipeline = _load(checkpoint)
    import torch

    # The network scales its inputs too, but in float32, where a large offset hides the changes.
    centres, scales = np.array([_centre_and_scale(c.response) for c in contexts]).T
    targets = [
        torch.from_numpy(((context.response - centre) / (scale or 1)).astype(np.float32))
        for context, centre, scale in zip(contexts, centres, scales, strict=True)
    ]
    inputs = [
        {"target": target, **_covariates(context)} if context.predictors else target
        for target, context in zip(targets, contexts, strict=True)
    ]
    # PyTorch sets a thread's OpenMP limit on first use. So ask it, and then set ours again.
    n_cores = min(torch.get_num_threads(), n_threads())
    turn = nullcontext() if pipeline.model.device.type == "cpu" else _gpu
    with turn, libraries("openmp").limit(limits=n_cores):
        made = np.array([part.numpy() for part in pipeline.predict(inputs, n_steps)], float)
    made = np.sort(made.reshape(len(contexts), -1, n_steps).swapaxes(1, 2))  # they can cross
    return centres[:, None, None] + scales[:, None, None] * made


@lru_cache(maxsize=2)
def _load(checkpoint: Checkpoint) -> Any:
    folder = checkpoint.folder()
    import chronos
    import torch

    with _no_loading_bar():
        pipeline = getattr(chronos, checkpoint.pipeline).from_pretrained(
            str(folder),
            local_files_only=True,
            use_safetensors=True,
            trust_remote_code=False,
            # Left to the configuration, this could name code to download.
            attn_implementation="sdpa" if checkpoint.reads_predictors else "eager",
        )
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    device = next((name for name, there in found.items() if there), "cpu")
    pipeline.model.to(device=device, dtype=torch.float32).eval()
    return pipeline


@contextmanager
def _no_loading_bar() -> Iterator[None]:
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


def _covariates(context: Context) -> dict[str, dict[str, np.ndarray]]:
    past, future, n_past = {}, {}, len(context.response)
    for name, values in context.predictors.items():
        if values.dtype == object:
            values = pd.factorize(values)[0].astype(str)  # a missing label is one more category
        else:
            centre, scale = _centre_and_scale(values[:n_past])
            values = ((values - centre) / (scale or 1)).astype(np.float32)
        past[name] = values[:n_past]
        if len(values) > n_past:
            future[name] = values[n_past:]
    return {"past_covariates": past, "future_covariates": future}


def _centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    present = values[~np.isnan(values)]
    if len(present) and np.ptp(present):
        return present.mean(), present.std()
    return (present[0] if len(present) else 0.0), 0.0

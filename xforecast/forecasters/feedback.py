"""Going past the horizon when series read each other, so that all must move on together."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import xarray as xr
from dask.base import is_dask_collection
from dask.delayed import delayed

from xforecast.features.columns import later_by
from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data

#: With more data and first forecasts than this, each block's work is worth a task of its own.
ONE_TASK_BYTES = 2**28

#: Gives each response's (*series, step, origin) forecasts of the horizon.
Round = Callable[[Inputs, range], Mapping[str, Array]]


def fed_back(
    forecast: Round,
    inputs: Inputs,
    origins: range,
    n_steps: int,
    past_read: int | None,
    computed: bool = False,
) -> dict[str, Array]:
    """Forecast whole rounds of the horizon up to ``n_steps``, each from those before it.

    ``past_read`` counts the times that a forecast reads, or is None if it reads them all.
    ``computed`` says that the models hold no lazy arrays.
    """
    # Origins before the data cannot be forecast from, so they are skipped.
    early = min(len(range(origins.start, inputs.first, origins.step)), len(origins) - 1)
    first = forecast(inputs, origins[early:])
    if computed and len(origins) > 1 and any(map(is_dask_collection, first.values())):
        held = inputs.source.data, inputs.history, inputs.future, *first.values()
        if sum(data.nbytes for data in held if data is not None) <= ONE_TASK_BYTES:
            return _in_one_task(forecast, inputs, first, origins, n_steps, past_read)
    origins = origins[early:]
    # Origins so far apart that neither reads the other's forecasts can share one run.
    apart = len(origins) if past_read is None else -(-(past_read + n_steps) // origins.step)
    phases = [slice(phase, None, apart) for phase in range(min(apart, len(origins)))]
    paths = [
        _carried_on(
            forecast, inputs, origins[at], {k: v[..., at] for k, v in first.items()}, n_steps
        )
        for at in phases
    ]
    order = np.argsort(np.concatenate([origins[at] for at in phases]))
    order = np.pad(order, (early, 0), "edge")  # fills the skipped origins, which are blanked later
    return {k: np.concatenate([path[k] for path in paths], axis=-1)[..., order] for k in first}


def _in_one_task(
    forecast: Round,
    inputs: Inputs,
    first: Mapping[str, Array],
    origins: range,
    n_steps: int,
    past_read: int | None,
) -> dict[str, Array]:
    """Feed back lazily but in memory, in place of a graph for every round of every run."""
    from dask.array import from_delayed

    bare = replace(inputs.with_data(xr.Dataset()), history=None, future=None)

    def run(data: xr.Dataset, history: Data | None, future: Data | None) -> dict[str, Array]:
        loaded = replace(bare.with_data(data), history=history, future=future)
        return fed_back(forecast, loaded, origins, n_steps, past_read)

    made = delayed(run, pure=False)(inputs.source.data, inputs.history, inputs.future)
    return {
        name: from_delayed(made[name], (*like.shape[:-2], n_steps, len(origins)), like.dtype)
        for name, like in first.items()
    }


def _carried_on(
    forecast: Round, inputs: Inputs, origins: range, made: dict[str, Array], n_steps: int
) -> dict[str, Array]:
    while (done := next(iter(made.values())).shape[-2]) < n_steps:
        ticks = np.add.outer(np.arange(1, done + 1), origins).ravel()
        fed = {name: values.reshape(*values.shape[:-2], -1) for name, values in made.items()}
        more = forecast(replace(inputs, fed=fed, fed_ticks=ticks), later_by(origins, done))
        made = {name: np.concatenate([made[name], more[name]], axis=-2) for name in made}
    return made

"""Going past the horizon when series read each other, so that all must move on together."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs

#: Gives each response's (*series, step, origin) forecasts of the horizon.
Round = Callable[[Inputs, range], Mapping[str, Array]]


def fed_back(
    forecast: Round, inputs: Inputs, origins: range, n_steps: int, past_read: int | None
) -> dict[str, Array]:
    """Forecast whole rounds of the horizon up to ``n_steps``, each from those before it.

    ``past_read`` counts the times that a forecast reads, or is None if it reads them all.
    """
    # Earlier origins have no data, and no place on the panel of a single round.
    early = min(len(range(origins.start, inputs.first, origins.step)), len(origins) - 1)
    origins = origins[early:]
    first = forecast(inputs, origins)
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
    order = np.pad(order, (early, 0), "edge")  # these stand-ins are blanked with the rest
    return {k: np.concatenate([path[k] for path in paths], axis=-1)[..., order] for k in first}


def _carried_on(
    forecast: Round, inputs: Inputs, origins: range, made: dict[str, Array], n_steps: int
) -> dict[str, Array]:
    while (done := next(iter(made.values())).shape[-2]) < n_steps:
        ticks = np.add.outer(np.arange(1, done + 1), origins).ravel()
        fed = {name: values.reshape(*values.shape[:-2], -1) for name, values in made.items()}
        later = range(origins.start + done, origins[-1] + done + 1, origins.step)
        more = forecast(replace(inputs, fed=fed, fed_ticks=ticks), later)
        made = {name: np.concatenate([made[name], more[name]], axis=-2) for name in made}
    return made

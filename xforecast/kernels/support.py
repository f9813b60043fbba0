"""Which forecasts the data can support: none before a series starts, nor long after it stops."""

from __future__ import annotations

import numpy as np
import pandas as pd

from xforecast.features.columns import shifted
from xforecast.features.gaps import last_present
from xforecast.kernels.assembly import HAS_DATA
from xforecast.kernels.requests import Call
from xforecast.kernels.tiles import Tile


def blank_unsupported(
    call: Call, tile: Tile, response: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Blank (series, step, origin) forecasts in place. Return which series have any data."""
    assembly, needs = call.assembly, call.assembly.needs
    call.blank_outside_data(values, needs)
    trained = np.broadcast_to(tile.flat(HAS_DATA), tile.size)
    has_data = trained.copy()
    if not trained.all():
        # A series with no past at all gets no forecast, whatever a learner would make of it.
        seen = np.logical_or.accumulate(~np.isnan(response[~trained]), axis=-1)
        started = shifted(seen, call.origins, 0)[:, None]
        values[~trained] = np.where(started, values[~trained], np.nan)
        has_data[~trained] = seen[:, -1]
    for name in needs.patience | needs.bridges:
        series = response if name == needs.response else assembly.variable(tile, name)
        missing = pd.isna(series[:, assembly.start : assembly.stop])
        if missing.any():
            missing = np.broadcast_to(missing, (tile.size, missing.shape[-1]))
            rows = np.flatnonzero(has_data & missing.any(axis=-1))
            blank = _unsupported(call, name, missing[rows], trained[rows])
            values[rows] = np.where(blank[:, None], np.nan, values[rows])
    return has_data


def lacking_variables(call: Call, tile: Tile, response: np.ndarray) -> np.ndarray:
    """Mark, as (series, variable), which of the response and predictors the last origin lacks."""
    assembly, needs = call.assembly, call.assembly.needs
    lacking = np.empty((tile.size, 1 + len(needs.predictor_names)), bool)
    lacking[:, 0] = np.isnan(response[:, assembly.stop - 1])
    for number, name in enumerate(needs.predictor_names, start=1):
        if name in needs.leading_lags:
            lacking[:, number] = call.holes_in_plan(tile, name).all(axis=-1).any(axis=-1)
        elif name in needs.static:
            lacking[:, number] = pd.isna(assembly.variable(tile, name)[:, 0])
        else:  # feeding back reads it from future= too
            read = assembly.given(name)
            read[: assembly.stop], read[assembly.stop - 1] = False, True
            lacking[:, number] = pd.isna(assembly.variable(tile, name)[:, read]).any(axis=-1)
    return lacking


def _unsupported(call: Call, name: str, missing: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Mark the (series, origin) at which a variable has stopped, or a gap's past was not passed."""
    needs, times = call.assembly.needs, np.arange(missing.shape[-1])
    origins = np.maximum(np.array(call.origins) - call.assembly.start, 0)
    latest = last_present(missing)
    stopped = origins - latest[:, origins] > needs.patience.get(name, len(times))
    reads_one = np.zeros_like(stopped)
    for longest, past, reach in needs.bridges.get(name, ()) if call.begins_late else ():
        # These gaps would be filled otherwise, had more of the past been passed.
        unsure = missing & (times - latest <= longest) & (latest < past)
        unsure &= trained[:, None] | (latest >= 0)  # a new series may just not have begun
        last_unsure = last_present(~unsure)[:, origins]
        reads_one |= (last_unsure >= 0) & (origins - last_unsure < reach) & ~stopped
    if call.has_future and reads_one[trained].any():
        raise ValueError(
            f"{name!r} has a gap among the lags that this forecast reads. Filling it needs "
            f"{needs.past_read:,} times, or all since training began, but the data has "
            f"{len(times):,}. Pass more of the past."
        )
    return stopped | reads_one

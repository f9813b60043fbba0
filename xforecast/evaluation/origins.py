"""Choosing the origins of a backtest."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import as_tuple, brief, is_whole, whole_number
from xforecast.features.columns import Origins
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import stamps_like

MOST_WASTE = 3  # forecasts made for each one wanted, where that saves passes over the data


def backtest_origins(
    inputs: Inputs,
    trained_until: int,
    max_lag: int,
    first_step: int,
    start: Any,
    stride: int,
    listed: object = None,
) -> Origins:
    """Return the origins listed, or those from ``start``. Each has something to be scored by."""
    stamp, stride = inputs.clock.stamp, whole_number(stride, "stride")
    earliest = max(inputs.first + max_lag, int(inputs.ticks.min())) - 1
    if listed is None:
        first = last = max(trained_until, earliest) if start is None else _start_tick(inputs, start)
    elif start is not None or stride != 1:
        raise ValueError("origins= lists every origin, so leave out start= and stride=.")
    else:
        ticks = _listed_ticks(inputs, listed)
        first, last = int(ticks[0]), int(ticks[-1])
    if first < trained_until:
        raise ValueError(
            f"The origin {stamp(first)} is inside the training period, which ends at "
            f"{stamp(trained_until)}, so its scores would flatter. Start there or later, or use "
            "model.crossval, which fits again for each window."
        )
    if first < earliest:
        raise ValueError(
            f"The first origin that the data allows is {stamp(earliest)}, not {stamp(first)}. "
            "Start later, or pass data that begins earlier."
        )
    if last + first_step > inputs.last:
        remedy = "Fit on earlier data only, or use model.crossval."
        raise ValueError(
            f"The data ends at {stamp(inputs.last)}, which leaves nothing to score after the "
            f"origin {stamp(last)}. {remedy if listed is None else 'Leave it out.'}"
        )
    if listed is None:
        return range(first, inputs.last - first_step + 1, stride)
    return covering if len(covering := _covering(ticks)) == len(ticks) else ticks


def even_runs(origins: np.ndarray) -> list[range]:
    """Cover sorted origins with evenly spaced runs, which hold few others."""
    if len(whole := _covering(origins)) <= MOST_WASTE * len(origins):
        return [whole]
    runs, start, gaps = [], 0, np.diff(origins)
    while start < len(origins):
        stop = start + 1
        while stop < len(origins) and gaps[stop - 1] == gaps[start]:
            stop += 1
        runs.append(_covering(origins[start:stop]))
        start = stop
    return runs


def _covering(ticks: np.ndarray) -> range:
    """Return the shortest range that holds them all."""
    return range(ticks[0], ticks[-1] + 1, max(np.gcd.reduce(np.diff(ticks)), 1))


def _listed_ticks(inputs: Inputs, listed: object) -> np.ndarray:
    index = _every_stamp(inputs)
    if isinstance(listed, xr.DataArray):
        listed = (listed.variable if listed.ndim else listed.variable.set_dims("origin")).to_index()
    if not (stamps := as_tuple(listed)):
        raise ValueError("origins= is empty. List the times to forecast from, or leave it out.")
    return np.unique([_listed_tick(inputs, index, _plain_stamp(one, index)) for one in stamps])


def _listed_tick(inputs: Inputs, index: pd.Index, stamp: Any) -> int:
    """Find one stamp. Text may leave out what the clock implies, such as the day of the month."""
    found: Sequence[int] = ()
    with suppress(TypeError, ValueError, KeyError):
        if isinstance(stamp, str):
            found = range(inputs.first, inputs.last + 1)[index.slice_indexer(stamp, stamp)]
        elif not pd.isna(stamp):
            ticks, off = inputs.clock.locate(xr.Variable("origin", pd.Index([stamp])).to_index())
            found = ticks[~off].tolist()
    if len(found) > 1:
        example = inputs.clock.stamp(found[0])
        raise ValueError(
            f"The origin {stamp!r} names {len(found):,} times. Write one, as {example}."
        )
    if not found:
        raise ValueError(
            f"The origin {brief(stamp)} is not a time on the clock of the data, which ticks "
            f"{inputs.clock} from {index[0]} to {index[-1]}. Round it, or leave it out."
        )
    return found[0]


def _every_stamp(inputs: Inputs) -> pd.Index:
    # A stamp may lie in the history, or on a time that the data lacks.
    return stamps_like(inputs.source, inputs.clock, np.arange(inputs.first, inputs.last + 1))


def _plain_stamp(stamp: Any, index: pd.Index) -> Any:
    if isinstance(stamp, xr.DataArray):
        stamp = stamp.values[()] if getattr(index, "tz", None) is None else _zoned(stamp)
    if isinstance(stamp, np.timedelta64):  # which NumPy counts as an integer
        return pd.Timedelta(stamp)
    return stamp.isoformat() if type(stamp) is date else stamp


def _start_tick(inputs: Inputs, start: Any) -> int:
    ticks, index = np.sort(inputs.ticks), _every_stamp(inputs)
    numbered, start = index.dtype.kind in "iuf", _plain_stamp(start, index)
    if isinstance(start, float) and 0 < start < 1:
        return int(ticks[int(start * (len(ticks) - 1))])
    if is_whole(start) and (not numbered or (start < 0 and start not in index)):
        if not -len(ticks) <= start < len(ticks):
            raise ValueError(f"start={start} is not a position among {len(ticks):,} times.")
        return int(ticks[start])
    try:
        if isinstance(start, Real) != numbered:
            raise TypeError
        later = range(inputs.first, inputs.last + 1)[index.slice_indexer(start, None)]
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(
            f"start={start!r} is not a time like {index[0]}, a position or a fraction."
        ) from error
    return later[0] if later else inputs.last


def _zoned(stamp: xr.DataArray) -> pd.Timestamp:
    # NumPy has no time zones, so xarray hands over the stamp in UTC.
    return pd.to_datetime(stamp.values[()], utc=True)

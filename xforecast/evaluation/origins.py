"""Choosing the origins of a backtest."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.checks import is_whole, whole_number
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import stamps_like


def backtest_origins(
    inputs: Inputs, trained_until: int, max_lag: int, first_step: int, start: Any, stride: int
) -> range:
    """List the origins from ``start`` that have something to be scored against."""
    stamp, stride = inputs.clock.stamp, whole_number(stride, "stride")
    earliest = max(inputs.first + max_lag, int(inputs.ticks.min())) - 1
    first = max(trained_until, earliest) if start is None else _start_tick(inputs, start)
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
    if first + first_step > inputs.last:
        raise ValueError(
            f"The data ends at {stamp(inputs.last)}, which leaves nothing to score after the "
            f"origin {stamp(first)}. Fit on earlier data only, or use model.crossval."
        )
    return range(first, inputs.last - first_step + 1, stride)


def _start_tick(inputs: Inputs, start: Any) -> int:
    ticks = np.sort(inputs.ticks)
    # A stamp may lie in the history, or on a time that the data lacks.
    index = stamps_like(inputs.source, inputs.clock, np.arange(inputs.first, inputs.last + 1))
    numbered = index.dtype.kind in "iuf"
    if isinstance(start, xr.DataArray):
        start = start.values[()] if getattr(index, "tz", None) is None else _zoned(start)
    if isinstance(start, np.timedelta64):  # which NumPy counts as an integer
        start = pd.Timedelta(start)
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

"""Finding the row that a typed time means."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from xforecast_widgets.markup import stamp_texts

_WALL_TIME = re.compile(r"(.* \d+:\d\d(?::\d\d)?)(?: (\S+))?")


def row_at(times: pd.Index, time: Any, early: bool = False) -> int:
    """Find the first row at or after a time, which may be partial text such as ``2014-03``.

    A time before the data is refused, unless ``early``.
    """
    try:
        start, stop = _rows(times, time)
    except (KeyError, TypeError, ValueError) as error:
        (example,) = stamp_texts(times[-1:], times[:64])
        raise ValueError(f"{time!r} is not a time of this data. Write it as {example}.") from error
    if start >= len(times) or not (stop or early):
        first, last = stamp_texts(times[[0, -1]], times[:64])
        raise ValueError(f"{time} is outside the data, which runs from {first} to {last}.")
    return int(start)


def _rows(times: pd.Index, time: Any) -> tuple[int, int]:
    if isinstance(time, str) and times.dtype.kind in "iuf":
        time = float(time)
    elif isinstance(time, str) and getattr(times, "tz", None) and (m := _WALL_TIME.fullmatch(time)):
        # pandas reads neither a zone's abbreviation, nor the hour that repeats as clocks go back.
        wall, zone = pd.Timestamp(m[1]), m[2]
        for row in np.flatnonzero(times.tz_localize(None) == wall).tolist():
            if zone in (None, times[row].tzname()):
                return row, row + 1
        time = wall.tz_localize(times.tz, True, "shift_forward") if _is_own(zone, times) else time
    return times.slice_locs(time, time)


def _is_own(zone: str | None, times: pd.Index) -> bool:
    """Tell whether an abbreviation is that of the clock's winter or summer."""
    months = pd.date_range(times[-1], periods=12, freq="720h")
    return zone is None or zone in months.strftime("%Z")

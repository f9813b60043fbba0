"""The labels, attributes and containers that a saved model can hold: their tags and fields."""

from __future__ import annotations

import datetime as dt
import decimal
import re
import uuid
import zoneinfo
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from dateutil.relativedelta import weekday

from xforecast.storage.kind import Kind, record

Stamps = TypeVar("Stamps", pd.Timestamp, pd.DatetimeIndex)


def _text(
    cls: type, write: Callable[[Any], str] = str, read: Callable[[str], object] | None = None
) -> Kind:
    return Kind(
        cls, ("text",), lambda value: {"text": write(value)}, lambda text: (read or cls)(str(text))
    )


def _items(cls: type) -> Kind:
    return Kind(
        cls, ("items",), lambda value: {"items": tuple(value)}, lambda items: cls(tuple(items))
    )


def _zone_fields(zone: dt.tzinfo) -> dict[str, object]:
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return {"name": name}
    if found := re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?([^/].*)'\)", repr(zone)):
        return {"name": f"dateutil/{found[1]}"}
    if (offset := zone.utcoffset(None)) is None:
        raise TypeError(
            f"The time zone {zone!r} has no name to save. Convert the times with tz_convert to a "
            "named zone such as 'Europe/Paris', and fit again."
        )
    return {"seconds": offset.total_seconds()}


def _zone(name: str | None = None, seconds: float = 0) -> dt.tzinfo:
    if name is None:
        return dt.timezone(dt.timedelta(seconds=seconds))
    zoneinfo.ZoneInfo(name.removeprefix("dateutil/"))  # refuses a path, which dateutil would open
    return pd.DatetimeTZDtype(tz=name).tz


def _offset_fields(offset: pd.offsets.BaseOffset) -> dict[str, object]:
    name = type(offset).__name__
    if getattr(pd.offsets, name, None) is not type(offset):
        raise TypeError(f"The offset {name} cannot be saved. Fit with one of pandas.offsets.")
    return {"name": name, "n": offset.n, "normalize": offset.normalize, "options": offset.kwds}


def _offset(
    name: str, n: int, normalize: bool, options: dict[str, object]
) -> pd.offsets.BaseOffset:
    cls = getattr(pd.offsets, name)
    if not issubclass(cls, pd.offsets.BaseOffset):
        raise ValueError(f"{name!r} is not an offset")
    return cls(n=n, normalize=normalize, **options)


def _cftime(calendar: str, has_year_zero: bool, **parts: Any) -> cftime.datetime:
    # num2date gives the calendar's own subclass, which is what xarray's indexes hold.
    cls = type(cftime.num2date(0, "days since 2000-01-01", calendar))
    return cls(**parts, has_year_zero=has_year_zero)


def _scalar_fields(value: np.generic) -> dict[str, object]:
    item = value.astype(np.int64) if value.dtype.kind in "Mm" else value
    return {"dtype": value.dtype.name, "value": item.item()}


def _scalar(dtype: str, value: object) -> np.generic:
    if np.dtype(dtype).kind not in "biufcMm":
        raise ValueError(f"{dtype!r} is not a type of number")
    return np.array([value], dtype)[0]


def _zoned(values: Stamps, zone: dt.tzinfo | None) -> Stamps:
    return values if zone is None else values.tz_localize("UTC").tz_convert(zone)


def _index_fields(index: pd.Index) -> dict[str, object]:
    if isinstance(index.dtype, np.dtype) and index.dtype != object:
        return {"values": index.to_numpy(), "name": index.name}
    return {"values": tuple(index), "name": index.name, "dtype": str(index.dtype)}


def _frame_fields(frame: pd.DataFrame) -> dict[str, object]:
    values = tuple(pd.Index(column) for _, column in frame.items())
    return {"index": frame.index, "columns": frame.columns, "values": values, "attrs": frame.attrs}


def _frame(
    index: pd.Index, columns: pd.Index, values: tuple[pd.Index, ...], attrs: dict[Hashable, object]
) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)
    frame.attrs = attrs
    return frame


_DAY, _TIME = "year month day", "hour minute second microsecond"

#: The first that a value is an instance of matches.
VALUES: dict[str, Kind] = {
    "scalar": Kind(np.generic, ("dtype", "value"), _scalar_fields, _scalar),
    "float": _text(float),
    "complex": _text(complex),
    "decimal": _text(decimal.Decimal),
    "uuid": _text(uuid.UUID),
    "bytes": _text(bytes, bytes.hex, bytes.fromhex),
    "list": _items(list),
    "set": _items(set),
    "frozen set": _items(frozenset),
    "mapping": Kind(
        Mapping, ("items",), lambda m: {"items": tuple(m.items())}, lambda items: dict(items)
    ),
    "missing": record(type(pd.NA), "", lambda: pd.NA),
    "missing time": record(type(pd.NaT), "", lambda: pd.NaT),
    "ellipsis": record(type(...), "", lambda: ...),
    "timestamp": Kind(
        pd.Timestamp,
        ("utc", "zone"),
        lambda stamp: {"utc": stamp.to_datetime64(), "zone": stamp.tz},
        lambda utc, zone: _zoned(pd.Timestamp(utc), zone),
    ),
    "duration": Kind(
        pd.Timedelta, ("value",), lambda span: {"value": span.to_timedelta64()}, pd.Timedelta
    ),
    "period": record(pd.Period, "ordinal freq"),
    "interval": record(pd.Interval, "left right closed"),
    "datetime": record(dt.datetime, f"{_DAY} {_TIME} tzinfo fold"),
    "date": record(dt.date, _DAY),
    "time": record(dt.time, f"{_TIME} tzinfo"),
    "timedelta": record(dt.timedelta, "days seconds microseconds"),
    "cftime": record(cftime.datetime, f"{_DAY} {_TIME} calendar has_year_zero", _cftime),
    "zone": Kind(dt.tzinfo, ("name", "seconds"), _zone_fields, _zone),
    "offset": Kind(
        pd.offsets.BaseOffset, ("name", "n", "normalize", "options"), _offset_fields, _offset
    ),
    "weekday": record(weekday, "weekday n"),
    "working days": record(np.busdaycalendar, "weekmask holidays"),
    "multi-index": record(pd.MultiIndex, "levels codes names"),
    "interval index": record(
        pd.IntervalIndex, "left right closed name", pd.IntervalIndex.from_arrays
    ),
    "categorical index": record(
        pd.CategoricalIndex,
        "codes categories ordered name",
        lambda name, **parts: pd.CategoricalIndex(pd.Categorical.from_codes(**parts), name=name),
    ),
    "date index": Kind(
        pd.DatetimeIndex,
        ("utc", "zone", "name"),
        lambda index: {
            "utc": index.to_numpy(f"M8[{index.unit}]"),
            "zone": index.tz,
            "name": index.name,
        },
        lambda utc, zone, name: _zoned(pd.DatetimeIndex(utc, name=name), zone),
    ),
    "cftime index": Kind(
        xr.CFTimeIndex,
        ("values", "name"),
        lambda index: {"values": tuple(index), "name": index.name},
        lambda values, name: xr.CFTimeIndex(list(values), name=name),
    ),
    "index": Kind(
        pd.Index,
        ("values", "name", "dtype"),
        _index_fields,
        lambda values, name, dtype=None: pd.Index(values, dtype, name=name, tupleize_cols=False),
    ),
    "table": Kind(pd.DataFrame, ("index", "columns", "values", "attrs"), _frame_fields, _frame),
}

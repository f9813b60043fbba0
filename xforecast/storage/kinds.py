"""The closed list of what a manifest can hold: each kind's tag, its fields, and how to rebuild it.

Tags and field names are the file format. A new field needs a default, so that older files still
open. Any other change needs a new ``VERSION`` and code that reads the old one.
"""

from __future__ import annotations

import dataclasses
import datetime as dt
import decimal
import functools
import re
import uuid
import zoneinfo
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from dateutil.relativedelta import weekday
from sklearn.linear_model import LinearRegression, Ridge

from xforecast.evaluation.intervals import Calibration
from xforecast.features import differences, powers, seasons, transforms, trends, windows
from xforecast.features.design import Design
from xforecast.labels import clocks
from xforecast.labels.layout import Axis, Layout
from xforecast.labels.timebase import Timebase
from xforecast.learners.estimator_engine import EstimatorEngine
from xforecast.learners.lasso.lasso_engine import RankedLassoEngine
from xforecast.learners.lasso.ranked_lasso import RankedLasso
from xforecast.learners.linear.linear_engine import LinearEngine
from xforecast.learners.linear.ridge import StandardizedRidge
from xforecast.model.compact import CompactDirectForecaster
from xforecast.model.fitted import Fitted
from xforecast.model.recipe import Blend


class Kind(NamedTuple):
    """How one class is taken apart into named fields, and built from them."""

    cls: type
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


def _attributes(cls: type, names: str, build: Callable[..., Any] | None = None) -> Kind:
    return Kind(cls, lambda value: {n: getattr(value, n) for n in names.split()}, build or cls)


def _record(cls: Any) -> Kind:
    """Store a dataclass or named tuple by its fields, less any leading underscores."""
    names = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
    stored = {name.lstrip("_"): name for name in names}
    return Kind(
        cls,
        lambda value: {key: getattr(value, name) for key, name in stored.items()},
        lambda **fields: cls(**{stored[key]: value for key, value in fields.items()}),
    )


def _settings(cls: Any) -> Kind:
    """Store an unfitted estimator by its settings, ignoring any that its library has dropped."""
    defaults = cls().get_params()

    def changed(estimator: Any) -> dict[str, Any]:
        settings = estimator.get_params()
        # These learners are solved exactly, so the state of a random generator means nothing.
        kept = {k: v for k, v in settings.items() if not isinstance(v, np.random.RandomState)}
        kept |= {k: tuple(v) for k, v in kept.items() if isinstance(v, range | pd.Series)}
        return {k: v for k, v in kept.items() if repr(v) != repr(defaults[k])}

    return Kind(cls, changed, lambda **given: cls(**{k: given[k] for k in given if k in defaults}))


def _text(cls: type, write: Callable[[Any], str] = str, read: Any = None) -> Kind:
    return Kind(cls, lambda value: {"text": write(value)}, lambda text: (read or cls)(str(text)))


def _items(cls: type) -> Kind:
    return Kind(cls, lambda value: {"items": tuple(value)}, lambda items: cls(tuple(items)))


def _zone_fields(zone: Any) -> dict[str, Any]:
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


def _offset_fields(offset: Any) -> dict[str, Any]:
    name = type(offset).__name__
    if getattr(pd.offsets, name, None) is not type(offset):
        raise TypeError(f"The offset {name} cannot be saved. Fit with one of pandas.offsets.")
    return {"name": name, "n": offset.n, "normalize": offset.normalize, "options": offset.kwds}


def _offset(name: str, n: int, normalize: bool, options: dict[str, Any]) -> Any:
    cls = getattr(pd.offsets, name)
    if not issubclass(cls, pd.offsets.BaseOffset):
        raise ValueError(f"{name!r} is not an offset")
    return cls(n=n, normalize=normalize, **options)


def _cftime(calendar: str, has_year_zero: bool, **parts: Any) -> Any:
    # num2date gives the calendar's own subclass, which is what xarray's indexes hold.
    cls = type(cftime.num2date(0, "days since 2000-01-01", calendar))
    return cls(**parts, has_year_zero=has_year_zero)


def _scalar_fields(value: np.generic) -> dict[str, Any]:
    item = value.astype(np.int64) if value.dtype.kind in "Mm" else value
    return {"dtype": value.dtype.name, "value": item.item()}


def _scalar(dtype: str, value: Any) -> Any:
    if np.dtype(dtype).kind not in "biufcMm":
        raise ValueError(f"{dtype!r} is not a type of number")
    return np.array([value], dtype)[0]


def _zoned(values: Any, zone: dt.tzinfo | None) -> Any:
    return values if zone is None else values.tz_localize("UTC").tz_convert(zone)


def _index_fields(index: pd.Index) -> dict[str, Any]:
    if isinstance(index.dtype, np.dtype) and index.dtype != object:
        return {"values": index.to_numpy(), "name": index.name}
    return {"values": tuple(index), "name": index.name, "dtype": str(index.dtype)}


def _frame_fields(frame: pd.DataFrame) -> dict[str, Any]:
    values = tuple(pd.Index(column) for _, column in frame.items())
    return {"index": frame.index, "columns": frame.columns, "values": values, "attrs": frame.attrs}


def _frame(index: pd.Index, columns: pd.Index, values: Any, attrs: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)
    frame.attrs = attrs
    return frame


#: The parts of a model. Only these very classes match, since a subclass may behave otherwise.
PARTS: dict[str, Kind] = {
    "model": _record(CompactDirectForecaster),
    "blend": _record(Blend),
    "fit": _record(Fitted),
    "design": _record(Design),
    "pace": _record(seasons.Pace),
    "layout": _record(Layout),
    "axis": _record(Axis),
    "calibration": _record(Calibration),
    "timebase": _record(Timebase),
    "step clock": _record(clocks.StepClock),
    "month clock": _record(clocks.MonthClock),
    "business clock": _record(clocks.BusinessClock),
    "offset clock": _record(clocks.OffsetClock),
    "calendar": _attributes(seasons.Calendar, "fields", lambda fields: seasons.Calendar(*fields)),
    "fourier": _record(seasons.Fourier),
    "rolling": _record(windows.Rolling),
    "expanding": _record(windows.Expanding),
    "ewm": _record(windows.EWM),
    "log": _record(powers.Log),
    "box-cox": _record(powers.BoxCox),
    "standardize": _record(transforms.Standardize),
    "detrend": _record(trends.Detrend),
    "anomaly": _record(trends.Anomaly),
    "difference": _record(differences.Difference),
    "window center": _record(differences.WindowCenter),
    "fill forward": _record(differences.FillForward),
    "linear engine": _attributes(LinearEngine, "estimator design"),
    "estimator engine": _attributes(EstimatorEngine, "estimator design"),
    "ranked lasso engine": _attributes(RankedLassoEngine, "estimator design"),
    "ranked lasso": _settings(RankedLasso),
    "standardized ridge": _settings(StandardizedRidge),
    "ridge": _settings(Ridge),
    "least squares": _settings(LinearRegression),
}

_DAY, _TIME = "year month day", "hour minute second microsecond"

#: Labels, attributes and their containers. The first that a value is an instance of matches.
VALUES: dict[str, Kind] = {
    "scalar": Kind(np.generic, _scalar_fields, _scalar),
    "float": _text(float),
    "complex": _text(complex),
    "decimal": _text(decimal.Decimal),
    "uuid": _text(uuid.UUID),
    "bytes": _text(bytes, bytes.hex, bytes.fromhex),
    "list": _items(list),
    "set": _items(set),
    "frozen set": _items(frozenset),
    "mapping": Kind(Mapping, lambda m: {"items": tuple(m.items())}, lambda items: dict(items)),
    "missing": _attributes(type(pd.NA), "", lambda: pd.NA),
    "missing time": _attributes(type(pd.NaT), "", lambda: pd.NaT),
    "timestamp": Kind(
        pd.Timestamp,
        lambda stamp: {"utc": stamp.to_datetime64(), "zone": stamp.tz},
        lambda utc, zone: _zoned(pd.Timestamp(utc), zone),
    ),
    "duration": Kind(pd.Timedelta, lambda span: {"value": span.to_timedelta64()}, pd.Timedelta),
    "period": _attributes(pd.Period, "ordinal freq"),
    "interval": _attributes(pd.Interval, "left right closed"),
    "datetime": _attributes(dt.datetime, f"{_DAY} {_TIME} tzinfo fold"),
    "date": _attributes(dt.date, _DAY),
    "time": _attributes(dt.time, f"{_TIME} tzinfo"),
    "timedelta": _attributes(dt.timedelta, "days seconds microseconds"),
    "cftime": _attributes(cftime.datetime, f"{_DAY} {_TIME} calendar has_year_zero", _cftime),
    "zone": Kind(dt.tzinfo, _zone_fields, _zone),
    "offset": Kind(pd.offsets.BaseOffset, _offset_fields, _offset),
    "weekday": _attributes(weekday, "weekday n"),
    "working days": _attributes(np.busdaycalendar, "weekmask holidays"),
    "multi-index": _attributes(pd.MultiIndex, "levels codes names"),
    "interval index": _attributes(
        pd.IntervalIndex, "left right closed name", pd.IntervalIndex.from_arrays
    ),
    "categorical index": _attributes(
        pd.CategoricalIndex,
        "codes categories ordered name",
        lambda name, **parts: pd.CategoricalIndex(pd.Categorical.from_codes(**parts), name=name),
    ),
    "date index": Kind(
        pd.DatetimeIndex,
        lambda index: {
            "utc": index.to_numpy(f"M8[{index.unit}]"),
            "zone": index.tz,
            "name": index.name,
        },
        lambda utc, zone, name: _zoned(pd.DatetimeIndex(utc, name=name), zone),
    ),
    "cftime index": Kind(
        xr.CFTimeIndex,
        lambda index: {"values": tuple(index), "name": index.name},
        lambda values, name: xr.CFTimeIndex(list(values), name=name),
    ),
    "index": Kind(
        pd.Index,
        _index_fields,
        lambda values, name, dtype=None: pd.Index(values, dtype, name=name, tupleize_cols=False),
    ),
    "table": Kind(pd.DataFrame, _frame_fields, _frame),
}

KINDS = PARTS | VALUES


@functools.cache
def tag_of(cls: type) -> str | None:
    """Return the tag that instances of a class are stored under, if there is one."""
    exact = (tag for tag, kind in PARTS.items() if cls is kind.cls)
    inherited = (tag for tag, kind in VALUES.items() if issubclass(cls, kind.cls))
    return next(exact, None) or next(inherited, None)

"""Reading the feature arguments of ``fit`` into a design, and refusing what makes no sense."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from inspect import signature
from types import UnionType
from typing import Any, get_args

import numpy as np

from xforecast.checks import (
    as_tuple,
    brief,
    is_whole,
    listing,
    names_in,
    one_of,
    suggest,
    whole_number,
)
from xforecast.features.across import EOF, AcrossSeries, GroupMean, Neighbours
from xforecast.features.design import Design, Feature, Lags, Transform
from xforecast.features.differences import MOST_DIFFERENCES, Difference, FillForward, WindowCenter
from xforecast.features.powers import BoxCox, Log
from xforecast.features.seasons import Pace
from xforecast.features.transforms import ValueTransform
from xforecast.features.trends import Anomaly, Detrend
from xforecast.features.windows import PastStatistic
from xforecast.labels.categories import holds_labels, refuse_numbers_as_text
from xforecast.labels.geography import grid_dims
from xforecast.labels.inputs import Inputs
from xforecast.labels.issued import ensembles_among, is_issued
from xforecast.labels.layout import Layout
from xforecast.labels.source import Source, check_numeric, find_variable

MOST_SEASON = 100_000  # steps, unless the data is longer still
Steps = int | Iterable[int]
Variables = str | Iterable[str] | Mapping[str, Steps] | None


def read_design(
    inputs: Inputs,
    horizon: Steps = 1,
    response_lags: Steps | str = "auto",
    predictors: Variables = None,
    leading: Variables = None,
    categorical: str | Iterable[str] | None = None,
    weights: str | None = None,
    features: Feature | Iterable[Feature] | None = None,
    transform: Transform | Iterable[Transform] | None = None,
    season: int | None = None,
    strategy: str | None = None,
    **others: object,
) -> Design:
    """Normalise the arguments against the data. Nothing is computed."""
    for name in others:
        known = list(signature(read_design).parameters)[1:-1]
        raise TypeError(f"{name}= is not one of the feature arguments. {suggest(name, known)}")
    source, n_times = inputs.source, inputs.n_times
    pace = inputs.clock.pace
    if season is not None:
        pace = pace._replace(season=whole_number(season, "season"))
        if season > max(MOST_SEASON, n_times):
            raise ValueError(f"season counts steps, such as 12 for months, so not {season:,}.")
    steps = _steps(horizon, "horizon", 1, n_times)
    if not steps:
        raise ValueError("horizon is empty. Give n for steps 1 to n, or a list of steps.")
    transforms = _transforms(transform, pace)
    if isinstance(response_lags, str) and response_lags == "auto":
        usable = n_times - sum(t.lag for t in transforms if isinstance(t, Difference))
        response_lags = max(min(pace.season + 1, usable // 3, usable - steps[-1]), 1)
    lags = _steps(response_lags, "response_lags", 1, n_times)

    observed = _variables(source, predictors, "predictors", 1, n_times)
    ahead = _variables(source, leading, "leading", 0, n_times)
    if both := [name for name in observed if name in ahead]:
        raise ValueError(
            f"{listing(both)} cannot be in both predictors and leading. A leading predictor's "
            "larger lags already read its past."
        )
    variables = {name: source.data.variables[name] for name in (*observed, *ahead)}
    categorical = names_in(categorical, "categorical")
    for name in categorical:
        variable = find_variable(source.data, name, "the data")
        if name == source.response:
            raise ValueError(f"{name!r} is the response: it is forecast as a number, not a label.")
        if name not in variables and source.dim in variable.dims:
            raise ValueError(f"categorical names {name!r}: list it in predictors or leading too.")
        variables[name] = variable
    labelled = [n for n, v in variables.items() if holds_labels(v) or n in categorical]
    for name, variable in variables.items():
        if name not in labelled:
            check_numeric(variable, name, "For dates use features=[xf.Calendar()].")
        elif name not in categorical:
            refuse_numbers_as_text(name, variable, source.dim in variable.dims)
    issued = [name for name in variables if is_issued(source, name)]
    for name in issued:
        if ahead.get(name) != (0,) or name in labelled:
            raise ValueError(
                f"{name!r} holds forecasts by (origin, horizon), which are read as numbers at "
                f"the target time. Pass it as leading=[{name!r}], with no other lags."
            )
    static = [n for n, v in variables.items() if source.dim not in v.dims and n not in issued]
    if weights is not None:
        if not isinstance(weights, str):
            raise TypeError(
                "weights names a variable. Add yours with ds.assign(w=...), then pass 'w'."
            )
        check_numeric(
            find_variable(source.data, weights, "the data"), weights, "Weights are numbers."
        )

    design = Design(
        source.response,
        steps,
        lags,
        pace,
        {name: lags for name, lags in observed.items() if name not in static},
        {name: lags for name, lags in ahead.items() if name not in static},
        tuple(issued),
        tuple(static),
        tuple(labelled),
        tuple(
            _feature(item, source, pace, labelled) for item in _items(features, "features", Feature)
        ),
        tuple(_sized(item, lags) for item in transforms),
        weights,
        _is_multioutput(strategy),
        ensembles=ensembles_among(source, issued),
    )
    _check_columns(design, n_times)
    return design


def with_gaps_estimated(design: Design) -> Design:
    """Estimate missing lags, unless the user has said how to fill them."""
    return replace(design, estimates_gaps=not design.transforms_of(FillForward))


def _is_multioutput(strategy: str | None) -> bool:
    if strategy == "recursive":
        raise ValueError("To forecast recursively, fit with horizon=1 and forecast with steps=.")
    choices = ("direct", "multioutput")
    return strategy is not None and one_of(strategy, "strategy", choices) == "multioutput"


def _steps(value: Any, name: str, least: int, n_times: int) -> Lags:
    """Read n as ``least`` to n, and a list as itself, sorted."""
    if hasattr(value, "ndim") and np.asarray(value).dtype.kind in "iuf":
        value = np.asarray(value).tolist()
    if is_whole(value):
        value = range(least, value + 1) if value >= 0 else [value]
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise TypeError(
            f"{name} must be a whole number of steps or a list of them, not {brief(value)}."
        )
    if not isinstance(value, range):
        value = [whole_number(step, f"Each of {name}", -(2**63)) for step in value]
    ends = (value[0], value[-1]) if isinstance(value, range) and value else value
    if min(ends, default=least) < least:
        if name == "horizon":
            reason = "Step 1 is the first time after the data."
        elif least:
            reason = "Lag 1 is the last observed value; one known at the target time is leading=."
        else:
            reason = "Lags count back from the target time; to read later values, shift them first."
        raise ValueError(f"{name} must be at least {least}, not {min(ends)}. {reason}")
    if max(ends, default=0) > n_times:
        raise ValueError(
            f"{name} reaches {max(ends):,} steps, but the data has only {n_times:,} times. "
            + ("Fit fewer, and go further with steps=." if name == "horizon" else "Use fewer lags.")
        )
    return tuple(sorted(set(value)))


def _variables(
    source: Source, value: Variables, role: str, least: int, n_times: int
) -> dict[str, Lags]:
    lags = {}
    for name in names_in(value, role):
        steps = value[name] if isinstance(value, Mapping) else (least,)
        variable = find_variable(source.data, name, "the data")
        if name == source.response:
            raise ValueError(
                f"{name!r} is the response, so it cannot be in {role}: its future is what is "
                "unknown. Use response_lags for its past."
            )
        timed = source.dim in variable.dims or is_issued(source, name)
        lags[name] = _steps(steps, f"{role}[{name!r}]", least, n_times) if timed else ()
        if timed and not lags[name]:
            raise ValueError(f"{role}[{name!r}] has no lags. Give at least lag {least}.")
    return lags


def _items(value: object, role: str, kinds: UnionType) -> tuple[Any, ...]:
    for item in (items := as_tuple(value)):
        if not isinstance(item, kinds):
            families = [k.__subclasses__() if k is ValueTransform else [k] for k in get_args(kinds)]
            names = ", ".join(f"xf.{kind.__name__}(...)" for family in families for kind in family)
            raise TypeError(f"{role} takes a list of {names}, not {brief(item)}.")
    return items


def _feature(feature: Feature, source: Source, pace: Pace, categorical: list[str]) -> Feature:
    if isinstance(feature, GroupMean | Neighbours):
        return _among_series(feature, source)
    if not isinstance(feature, PastStatistic | EOF):
        return feature.on(pace)
    name = feature.variable or source.response
    variable = find_variable(source.data, name, "the data")
    if source.dim not in variable.dims or name in categorical or variable.dtype.kind not in "fiub":
        raise ValueError(f"{feature} needs a number that varies in time, and {name!r} is not one.")
    if isinstance(feature, EOF):
        return _among_series(
            replace(feature, variable=name), Source.of(source.data, name, source.dim)
        )
    return replace(feature, variable=name)


def _among_series(feature: AcrossSeries, source: Source) -> AcrossSeries:
    """Fill in the dimensions that a feature reads across, and check them."""
    if not source.dims:
        raise ValueError(
            f"{feature} reads many series, but {source.response!r} is one. Pass the whole field"
            f"{', or name it with variable=' * isinstance(feature, EOF)}."
        )
    if isinstance(feature, GroupMean):
        try:
            layout = Layout.of(source, ..., feature.by)
        except ValueError as error:
            raise ValueError(f"{feature} takes its labels as groupby= does. {error}") from error
        if not layout.shared:
            raise ValueError(f"In {feature} each series is a group of its own. Name fewer labels.")
        return feature
    if isinstance(feature, Neighbours):
        dims = feature.dims or grid_dims(source)
    else:
        spanned = [dim for dim in source.dims if dim not in source.member_dims] or source.dims
        dims = feature.dims or tuple(sorted(map(str, spanned)))
    for dim in dims:
        one_of(dim, f"series dimension for {feature}:", map(str, source.dims))
    return replace(feature, dims=dims)


def _transforms(value: object, pace: Pace) -> list[Transform]:
    transforms = _items(value, "transform", Transform)
    if sum(isinstance(transform, Difference) for transform in transforms) > MOST_DIFFERENCES:
        raise ValueError(f"transform takes at most {MOST_DIFFERENCES} differences. Drop some.")
    for place, transform in enumerate(transforms):
        earlier = [type(other) for other in transforms[:place]]
        name = type(transform).__name__
        if isinstance(transform, WindowCenter | FillForward) and type(transform) in earlier:
            raise ValueError(f"transform has {name} twice. Keep one.")
        blocking = (
            {Difference, WindowCenter}
            if isinstance(transform, Log | BoxCox | Anomaly | Detrend)
            else set()
        )
        if isinstance(transform, Difference):
            blocking = {WindowCenter}
        if before := [kind.__name__ for kind in earlier if kind in blocking]:
            raise ValueError(
                f"Put {name} before {before[0]} in transform: {before[0]} works on each row, "
                "relative to its origin, once the series itself is transformed."
            )
    return [t.on(pace) if isinstance(t, ValueTransform) else t for t in transforms]


def _sized(transform: Transform, lags: Lags) -> Transform:
    if not isinstance(transform, WindowCenter) or transform.window:
        return transform
    if not lags:
        raise ValueError("With no response lags, WindowCenter needs its window: WindowCenter(7).")
    return WindowCenter(lags[-1])


def _check_columns(design: Design, n_times: int) -> None:
    longest = max([design.centre_window, *(window.window or 0 for window in design.windows)])
    longest = max(longest, sum(d.lag for d in design.transforms_of(Difference)))
    if longest > n_times:
        raise ValueError(
            f"A window or difference of {longest:,} steps exceeds the data's {n_times:,} times."
        )
    for feature in (*design.seasonal_lags, *design.across):
        _steps(feature.lags, f"The lags of {feature}", 1, n_times)
    table = design.step_table(design.horizon[-1])
    if not table.predictors and not design.transforms:
        raise ValueError(
            "There is nothing to learn from. Give response_lags, predictors, leading or features."
        )
    if repeated := [name for name, n in Counter(c.name for c in table.columns).items() if n > 1]:
        raise ValueError(
            f"Two columns would be called {listing(repeated)}. Drop the repeated feature, or "
            "rename the variable."
        )

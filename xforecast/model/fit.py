"""``fit``: from data and arguments to a model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from types import EllipsisType
from typing import Any

import xarray as xr
from sklearn.base import BaseEstimator

from xforecast.checks import brief, flag, listing
from xforecast.features.design import Design, Feature, Transform
from xforecast.forecasters.arguments import Steps, Variables
from xforecast.forecasters.bounds import Bounds, read_bounds
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.protocol import Recipe
from xforecast.forecasters.recipes import read_recipe, validating
from xforecast.forecasters.responses import (
    ByResponse,
    Responses,
    arguments_of,
    is_listed,
    reading_each_other,
    response_names,
)
from xforecast.labels.clock_finding import find_clock
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import stamps_like
from xforecast.labels.source import (
    Data,
    Source,
    as_dataset,
    find_labels,
    find_variable,
    require_labels,
)
from xforecast.model.classes import DirectForecaster
from xforecast.process_wide import restoring_warning_filters
from xforecast.threads import showing_progress


@restoring_warning_filters
def fit(
    data: Data,
    response: Responses = None,
    *,
    horizon: Steps = 1,
    response_lags: ByResponse[Steps | str] = "auto",
    predictors: Variables = None,
    leading: Variables = None,
    learner: ByResponse[str | BaseEstimator] = "linear",
    pool: str | Iterable[str] | EllipsisType | None = None,
    groupby: str | Iterable[str] | None = None,
    dim: str | None = None,
    freq: object = None,
    season: int | None = None,
    categorical: str | Iterable[str] | None = None,
    weights: ByResponse[str | None] = None,
    features: ByResponse[Feature | Iterable[Feature] | None] = None,
    transform: ByResponse[Transform | Iterable[Transform] | None] = None,
    bounds: ByResponse[Iterable[float | None] | str | None] = "auto",
    strategy: str | None = None,
    validation: Data | float | None = None,
    sample: int | None = None,
    compute: bool = True,
    progress: bool = True,
) -> DirectForecaster:
    """Fit one learner for each step of the horizon.

    Parameters
    ----------
    response : str or list of str
        The variable to forecast. Left out on a DataArray. Several with the same dimensions each
        read the others' lags, and give Datasets. ``response_lags``, ``learner``, ``weights``,
        ``features``, ``transform`` and ``bounds`` may then be dicts by response.
    horizon : int or list of int, default 1
        ``n`` means steps 1 to n.
    response_lags : int, list of int or "auto"
        ``n`` means 1 to n, and lag 1 is the last observed value. ``"auto"`` covers one season
        plus a step, and at most a third of the data.
    predictors : list of str, or dict of str to lags
        Variables seen only up to the origin. A list means lag 1. One with no time dimension,
        such as a series coordinate, is static.
    leading : list of str, or dict of str to lags
        Variables known ahead. Lags count back from the target time; ``n`` means 0 to n and a
        list means lag 0. ``"all"``, alone or as a key, is every variable that varies in time and
        is no response, predictor or weight. One with ``origin`` and ``horizon`` dimensions, or
        their CF equivalents, is itself a forecast, and each row reads the latest issue made by its
        origin. An ensemble's members give a mean and a spread.
    learner : str or scikit-learn regressor, default "linear"
        ``"linear"``, ``"ranked_lasso"``, ``"tree"``, ``"bag"``, ``"boost"``, ``"gam"``,
        ``"gp"``, ``"kernel"``, ``"svm"``, ``"mlp"``, ``"rnn"``, or any regressor or pipeline.
        It is copied, and a ``random_state`` of None becomes 0. The baselines ``"naive"``,
        ``"seasonal_naive"`` and ``"climatology"`` read only the response. ``"pretrained"`` or a
        `Pretrained` is a network that needs no training.
    pool : str, list of str or ``...``, optional
        Dimensions whose series share learners; ``...`` for all. By default none do.
    groupby : str or list of str, optional
        Coordinates or dimensions: series with equal labels share learners. With ``pool`` too,
        dimensions that neither of them covers keep separate learners.
    dim : str, optional
        The time dimension. Default: the one that holds dates, else ``"time"``.
    freq : str, offset, timedelta or number, optional
        The clock, where the stamps do not show it: many gaps, or holidays.
    season : int, optional
        The season's length in steps. Default: the clock's, and 1 for integer time.
    categorical : list of str, optional
        Numeric predictors that are labels. Text, booleans and categoricals always are.
    weights : str, optional
        A variable that weighs each row, read at the target time. Zero or NaN leaves it out.
    features : list, optional
        Of `Rolling`, `Expanding`, `EWM`, `Calendar`, `Fourier`, `Holidays` and `Seasonal`, and to
        read other series `EOF`, `Neighbours` and `GroupMean`.
    transform : list, optional
        Of `Log`, `BoxCox`, `Standardize`, `Anomaly`, `Detrend`, `Difference`, `WindowCenter`
        and `FillForward`. They apply in order, and are undone in every result.
    bounds : (low, high), None or "auto"
        The range that forecasts and quantiles are held in. Either end may be None, and None is
        no bound. By default a series that was never negative in training is never forecast to be.
    strategy : {"direct", "multioutput"}, optional
        One learner for each step (the default, except for networks), or one for all steps.
    validation : Dataset, DataArray or float, optional
        Later data, or a trailing share of this data, that decides when to stop training.
    sample : int, optional
        Train each learner on a seeded sample of at most about this many rows.
    compute : bool, default True
        With False the learners stay lazy, and are fitted block by block with each result.
    progress : bool, default True
        Whether a fit that takes over two seconds shows a bar.

    Returns
    -------
    DirectForecaster

    Examples
    --------
    >>> import xforecast as xf
    >>> jobs = xf.datasets.us_employment()
    >>> model = jobs.direct.fit("jobs", horizon=6, response_lags=3, groupby="group")
    >>> model.forecast(jobs).sizes
    Frozen({'time': 6, 'sector': 15})
    """
    each = read_inputs(data, response, dim, freq)
    asked: dict[str, Any] = {
        "horizon": horizon,
        "response_lags": response_lags,
        "predictors": predictors,
        "leading": leading,
        "categorical": categorical,
        "weights": weights,
        "features": features,
        "transform": transform,
        "season": season,
        "strategy": strategy,
        "learner": learner,
        "bounds": bounds,
    }
    limits, recipes = {}, {}
    for name, own in arguments_of(each, asked).items():
        limits[name] = read_bounds(own.pop("bounds"))
        recipes[name] = read_recipe(each[name], pool=pool, groupby=groupby, sample=sample, **own)
    recipes = reading_each_other(recipes)
    if validation is not None:
        for name, recipe in recipes.items():
            each[name], share = _with_validation(each[name], validation, recipe.design)
            recipes[name] = validating(recipe, share)
    with showing_progress("Fitting", progress):
        return fit_recipes(
            {name: (recipes[name], limits[name]) for name in each},
            next(iter(each.values())),
            is_listed(response),
            lazy=not flag(compute, "compute"),
        )


def read_inputs(
    data: Data, response: Responses, dim: str | None, freq: object
) -> dict[str, Inputs]:
    """Find the responses and the clock of data that has no model yet."""
    if isinstance(data, xr.DataArray) and not (response is None or isinstance(response, str)):
        raise TypeError(
            f"Pass the horizon by name: horizon={brief(response)}. For several responses, use a "
            "Dataset."
        )
    first, *others = response_names(response)
    source = Source.of(data, first, dim)
    inputs = Inputs(source, find_clock(source.index, freq))
    inputs.check_frequency()
    each = {source.response: inputs} | {str(name): inputs.about(str(name)) for name in others}
    for name, other in each.items():
        if set(other.source.dims) != set(source.dims):
            raise ValueError(
                f"Responses need the same dimensions, but {first!r} has "
                f"{listing(source.variable.dims)} and {name!r} has "
                f"{listing(other.source.variable.dims)}. Fit them apart. One can still read the "
                f"other, in predictors or through xf.EOF(variable=)."
            )
    return each


def _with_validation(
    inputs: Inputs, validation: Data | float, design: Design
) -> tuple[Inputs, float]:
    """Return the training and validation data as one, and the share of it that validates."""
    if not isinstance(validation, Data):
        if not isinstance(validation, Real) or not 0 < float(validation) < 1:
            raise ValueError(
                f"validation is later data, or a share between 0 and 1, not {brief(validation)}."
            )
        return inputs, float(validation)
    source, clock = inputs.source, inputs.clock
    validation = as_dataset(validation, source.response, "validation")
    for name in filter(
        None, (source.response, *design.observed, *design.known_ahead, design.weights)
    ):
        if source.dim in source.data.variables[name].dims:
            find_variable(validation, name, "validation")
    later = Inputs(Source.of(validation, source.response, source.dim), clock)
    later.check_frequency()
    if later.first <= inputs.last:
        raise ValueError(
            f"validation must start after training ends at {clock.stamp(inputs.last)}, but starts "
            f"at {clock.stamp(later.first)}. Its first rows read their lags from the training data."
        )
    _require_trained_series(source, later.source)
    stamps = stamps_like(source, clock, later.ticks)
    parts = [source.data, later.source.data.assign_coords({source.dim: stamps})]
    timed = [{n for n, v in part.variables.items() if source.dim in v.dims} for part in parts]
    parts = [part.drop_vars(timed[0] ^ timed[1], errors="ignore") for part in parts]
    both = xr.concat(parts, source.dim, "minimal", "minimal", "override", join="outer")
    joined = Inputs(replace(source, data=both), clock)
    return joined, (later.last - inputs.last) / (later.last - inputs.first + 1)


def _require_trained_series(source: Source, later: Source) -> None:
    if set(later.dims) != set(source.dims):
        raise ValueError(
            f"validation has the series dimensions {later.dims}, but the data has {source.dims}. "
            "Select the same way from both."
        )
    source.require_same_selection(later.data, "validation")
    for dim in source.dims:
        sizes = later.data.sizes[dim], source.data.sizes[dim]
        places = find_labels(dim, later.labels(dim), source.labels(dim), sizes, "the data")
        require_labels(dim, later.labels(dim), places, "are only in validation. Leave them out.")


def fit_recipes(
    recipes: Mapping[str, tuple[Recipe, Bounds]],
    inputs: Inputs,
    listed: bool = False,
    lazy: bool = False,
) -> DirectForecaster:
    """Train each response on the variables that the recipes name, and keep a copy of them."""
    inputs = inputs.keeping({name for recipe, _ in recipes.values() for name in recipe.variables})
    first, *others = (
        Fitted(*recipe.fit(inputs.about(name), lazy), bounds)
        for name, (recipe, bounds) in recipes.items()
    )
    fitted = replace(first, others=tuple(others), listed=listed).with_newcomers(inputs, lazy)
    if not (lazy and fitted.is_lazy):
        fitted = fitted.reported(inputs)
    return DirectForecaster(fitted, inputs.copied())

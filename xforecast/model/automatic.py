"""``auto``: from data to a model whose choices are made for the user."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from xforecast.auto.own import Candidates, read_candidates
from xforecast.auto.sampling import sample_series
from xforecast.auto.search import Search
from xforecast.checks import flag, listing, names_in, warn
from xforecast.evaluation.intervals import tie_responses
from xforecast.features.design import Feature
from xforecast.features.needs import Needs
from xforecast.forecasters.arguments import Steps, Variables, read_design
from xforecast.forecasters.baselines import BASELINES
from xforecast.forecasters.bounds import read_bounds
from xforecast.forecasters.responses import (
    ByResponse,
    Responses,
    arguments_of,
    is_listed,
)
from xforecast.labels.layout import Layout
from xforecast.labels.source import Data
from xforecast.model.classes import DirectForecaster
from xforecast.model.fit import fit_recipes, read_inputs
from xforecast.process_wide import restoring_warning_filters
from xforecast.threads import showing_progress


@restoring_warning_filters
def auto(
    data: Data,
    response: Responses = None,
    *,
    horizon: Steps = 1,
    predictors: Variables = None,
    leading: Variables = None,
    categorical: str | Iterable[str] | None = None,
    weights: ByResponse[str | None] = None,
    features: ByResponse[Feature | Iterable[Feature] | None] = None,
    groupby: str | Iterable[str] | None = None,
    candidates: Candidates | None = None,
    across_series: bool = True,
    bounds: ByResponse[Iterable[float | None] | str | None] = "auto",
    dim: str | None = None,
    freq: object = None,
    season: int | None = None,
    progress: bool = True,
) -> DirectForecaster:
    """Find the cycles, try about twenty models, and combine the good ones.

    The candidates differ in lags, transforms, pooling and learner, and include naive, seasonal
    naive and climatology. Each is fitted without the last part of the data and scored from
    rolling origins in it. Shares are set to lower the error of the combination, and those with
    one are fitted again. The point forecast is the mean, and the model comes calibrated.
    ``model.leaderboard`` shows the outcome and ``model.members`` the parts.

    Parameters
    ----------
    response, horizon, predictors, leading, categorical, weights, bounds, dim, freq, progress
        As for `fit`. Some candidates also read earlier values of the leading predictors. Each of
        several responses has its own search, in which the others' lags are tried.
    features : list, optional
        As for `fit`. Every candidate that has a learner gets them.
    groupby : str or list of str, optional
        Adds candidates whose learners are shared within these groups.
    candidates : list of dict, optional
        Your own, each a dict of `fit`'s modelling arguments and optionally a ``"name"``. They
        start from the arguments given here. ``...`` among them stands for the built-in ones.
        ``[..., {"learner": "pretrained"}]`` adds a pretrained network to them.
    across_series : bool, default True
        Whether built-in candidates may read other series, through `EOF`, `Neighbours` and
        `GroupMean`. If one of them is chosen, every call needs the series that it reads.
    season : int, optional
        The season's length in steps. Default: the clock's, or on integer time the data's.

    Returns
    -------
    DirectForecaster

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> model = nino.direct.auto("sst", horizon=6)
    >>> errors = model.leaderboard.mase
    >>> bool(errors.iloc[0] < errors["seasonal naive"])
    True

    To tune, give a grid:

    >>> from sklearn.model_selection import ParameterGrid
    >>> grid = list(ParameterGrid({"response_lags": [1, 24]}))
    >>> list(nino.direct.auto("sst", horizon=6, candidates=grid).leaderboard.index)
    ['response_lags=24', 'response_lags=1']
    """
    each = read_inputs(data, response, dim, freq)
    inputs, groups = next(iter(each.values())), names_in(groupby, "groupby")
    Layout.of(inputs.source, None, groups)  # to refuse a wrong name before any work
    asked: dict[str, Any] = {
        "horizon": horizon,
        "predictors": predictors,
        "leading": leading,
        "categorical": categorical,
        "weights": weights,
        "features": features,
        "season": season,
        "bounds": bounds,
    }
    shared = arguments_of(each, asked)
    limits = {name: read_bounds(own.pop("bounds")) for name, own in shared.items()}
    designs = {name: read_design(each[name], response_lags=1, **shared[name]) for name in each}
    grouped = {name: {**own, "groupby": groups or None} for name, own in shared.items()}
    entries, built_in = read_candidates(candidates, each, grouped)
    searches = {
        name: Search(
            replace(design, companions={other: () for other in each if other != name}),
            season is not None,
            limits[name],
            groups,
            entries[name],
            built_in,
            flag(across_series, "across_series"),
        )
        for name, design in designs.items()
    }
    with showing_progress("Trying models", progress):
        recipes = {name: (search, search.bounds) for name, search in searches.items()}
        model = fit_recipes(recipes, inputs, is_listed(response))
        if len(each) > 1:
            sample = sample_series(inputs, model._fitted.variables)
            model = replace(model, _fitted=tie_responses(model._fitted, sample))
    for name, search in searches.items():
        _warn_of_untried(model[name].leaderboard, search)
    return model


def _warn_of_untried(board: pd.DataFrame, search: Search) -> None:
    """Warn if something that the user gave had no part in the outcome."""
    design, idle = search.design, board.index[board.mase.isna() & (board.share == 0)]
    given = [*Needs((design,)).predictor_names, *map(repr, design.features)]
    if untried := [entry.name for entry in search.entries if entry.name in idle]:
        warn(
            f"The candidates {listing(untried)} got no share: too few times are left to score "
            "them. Give them fewer lags, or use them with fit."
        )
    elif given and search.built_in and all(n.replace(" ", "_") in BASELINES for n in board.index):
        warn(
            f"The model does not use {listing(given)}: there were too few complete rows to score "
            "anything but baselines. Use shorter lags and windows, or drop variables that are "
            "mostly missing."
        )

"""``auto``: from data to a model whose choices are made for the user."""

from __future__ import annotations

from collections.abc import Iterable

from xforecast.auto.search import Search
from xforecast.checks import listing, warn
from xforecast.features.needs import Needs
from xforecast.forecasters.arguments import Steps, Variables, read_design
from xforecast.forecasters.baselines import BASELINES
from xforecast.forecasters.bounds import read_bounds
from xforecast.labels.source import Data
from xforecast.model.classes import DirectForecaster, fit_recipe
from xforecast.model.fit import read_inputs
from xforecast.threads import showing_progress


def auto(
    data: Data,
    response: str | None = None,
    *,
    horizon: Steps = 1,
    predictors: Variables = None,
    leading: Variables = None,
    categorical: str | Iterable[str] | None = None,
    weights: str | None = None,
    bounds: Iterable[float | None] | str | None = "auto",
    dim: str | None = None,
    freq: object = None,
    season: int | None = None,
    progress: bool = True,
) -> DirectForecaster:
    """Find the seasons, try about twenty models, and combine the good ones.

    The candidates differ in lags, transforms, pooling and learner, and include naive, seasonal
    naive and climatology. Each is fitted without the last part of the data and scored from
    rolling origins in it. Shares are set to lower the error of the combination, and those with
    one are fitted again on everything.
    ``model.leaderboard`` shows the outcome and ``model.members`` the parts.

    Parameters
    ----------
    response, horizon, predictors, leading, categorical, weights, bounds, dim, freq, progress
        As for `fit`.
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
    """
    limits = read_bounds(bounds)
    inputs = read_inputs(data, response, dim, freq)
    design = read_design(
        inputs, horizon, 1, predictors, leading, categorical, weights, season=season
    )
    with showing_progress("Trying models" if progress else None):
        model = fit_recipe(Search(design, season is not None, limits), inputs, limits)
    named = Needs((design,)).predictor_names
    if named and all(name.replace(" ", "_") in BASELINES for name in model.leaderboard.index):
        warn(
            f"The model does not use {listing(named)}: there were too few complete rows to score "
            "anything but baselines. Use shorter lags, or drop variables that are mostly missing."
        )
    return model

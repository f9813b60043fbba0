"""``auto``: score the candidates on the end of the training data, and combine the good ones."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xforecast.auto.candidates import Candidate, candidates
from xforecast.auto.sampling import sample_series
from xforecast.auto.survey import Survey
from xforecast.auto.trial import Trial
from xforecast.checks import as_tuple, listing, warn
from xforecast.features.design import Design
from xforecast.features.panel import counted
from xforecast.kernels.assembly import HAS_DATA, refuse_infinite
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Layout
from xforecast.labels.source import Data, Source
from xforecast.learners.choice import resolve_learner
from xforecast.model.arguments import Steps, Variables, read_design
from xforecast.model.fit import read_inputs
from xforecast.model.fitted import Fitted
from xforecast.model.full import DirectForecaster
from xforecast.model.recipe import Blend, Recipe
from xforecast.threads import progress_bar, showing_progress


def auto(
    data: Data,
    response: str | None = None,
    *,
    horizon: Steps = 1,
    predictors: Variables = None,
    leading: Variables = None,
    categorical: str | Iterable[str] | None = None,
    weights: str | None = None,
    dim: str | None = None,
    freq: Any = None,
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
    response, horizon, predictors, leading, categorical, weights, dim, freq, progress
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
    inputs = read_inputs(data, response, dim, freq)
    design = read_design(
        inputs, horizon, 1, predictors, leading, categorical, weights, season=season
    )
    search = Search(design, season is not None)
    with showing_progress("Trying models" if progress else None):
        return DirectForecaster.trained(search, inputs)


@dataclass(frozen=True)
class Search:
    """The whole choice as a recipe, so that cross-validation makes it afresh in each window."""

    design: Design  # the horizon and the predictors, which every candidate has
    season_given: bool
    groupby: None = None

    def blend(self, inputs: Inputs, lazy: bool = False, quiet: bool = False) -> Blend:
        """Score, share out and fit."""
        sample = sample_series(inputs)
        values = _on_clock(sample, self.design.weights)
        has_data = ~np.isnan(values).all(axis=-1)
        if not has_data.any():
            raise ValueError(
                f"No series could be fitted: {self.design.response!r} is entirely missing."
            )
        survey = Survey.of(values[has_data], self.design.pace, self.season_given)
        last_step = self.design.horizon[-1]
        n_held = max(survey.length // 5, last_step)
        if values.shape[-1] - n_held <= last_step + 1:
            remedy = (
                " in a training window. Use a partition that trains on more, such as Holdout."
                if quiet
                else ". Use a shorter horizon, or fit."
            )
            raise ValueError(
                f"auto needs over {2 * last_step + 1:,} times to train and score step {last_step}, "
                f"but there are {values.shape[-1]:,}{remedy}"
            )
        n_rows = inputs.source.variable.size * len(self.design.horizon)
        dated = self.design.pace.step_days is not None and self.design.pace.step_days < 1
        dims = sorted((d for d in inputs.source.dims if inputs.source.data.sizes[d] > 1), key=str)
        shorter = survey._replace(length=max(survey.length - n_held, 1))
        listed = {c.name: c for c in candidates(shorter, dims, dated, n_rows)}

        with progress_bar(2 * len(listed)) as advance, showing_progress(None):
            trial = Trial(sample, values, n_held, self.design.horizon, survey.season)
            for name, candidate in listed.items():
                if trial.has_room_for(candidate):
                    trial.add(name, self._recipe(candidate, trial.training, survey))
                advance()
            board = trial.leaderboard()
            members = {}
            for name in board.index[board.share > 0]:
                members[name] = self._recipe(listed[name], inputs, survey).fit(inputs)
                advance()
        if not quiet:
            if not any(listed[name].lags for name in board.index):
                _warn_of_unused(self.design)
            _warn_of_unfitted(list(members.values()), inputs.source)
        order = board.share[board.share > 0].sort_values(ascending=False, kind="stable")
        return Blend(tuple(members[name] for name in order.index), tuple(order), board)

    def _recipe(self, candidate: Candidate, inputs: Inputs, survey: Survey) -> Recipe:
        from sklearn.linear_model import LinearRegression

        asked = self.design
        features, transforms = candidate.features, candidate.transforms
        own = read_design(
            inputs,
            asked.horizon,
            candidate.lags,
            features=features,
            transform=transforms,
            season=survey.season,
        )
        if not candidate.lags:
            return Recipe(own, LinearRegression(fit_intercept=False))
        design = replace(
            asked,
            response_lags=own.response_lags,
            pace=own.pace,
            features=own.features,
            transforms=own.transforms,
        )
        if candidate.pool is None:  # to a series' own learner, a static value is a constant
            labelled = tuple(name for name in design.categorical if name not in design.static)
            design = replace(design, static=(), categorical=labelled)
        return Recipe(design, resolve_learner(candidate.learner), candidate.pool)


def _warn_of_unused(design: Design) -> None:
    """Warn that only baselines were scored, if the caller named variables, which they ignore."""
    named = [*design.observed, *design.leading_lags, *design.static, *as_tuple(design.weights)]
    if named:
        warn(
            f"The model does not use {listing(list(dict.fromkeys(named)))}: there were too few "
            "complete rows to score anything but baselines. Use shorter lags, or drop variables "
            "that are mostly missing."
        )


def _warn_of_unfitted(members: Sequence[Fitted], source: Source) -> None:
    """Warn once if some series have data, but no member has every step's learner for them."""
    has_data = members[0].statistics[HAS_DATA]
    lacking = has_data
    for member in members:
        lacking = lacking & ~member.parameters["n_rows"].all(axis=(-2, -1))
    if lacking.any():
        layout = Layout.of(source, None, None)
        names = "; ".join(map(layout.describe, layout.ranks()[lacking][:3]))
        warn(
            f"{lacking.sum():,} of {has_data.sum():,} series have data but too few complete rows "
            f"for any chosen model to fit every step, such as {names}. Use a shorter horizon, or "
            "fit with pool=."
        )


def _on_clock(inputs: Inputs, weights: str | None) -> np.ndarray:
    """Return the response as (series, time), with absent stamps and outages missing."""
    source = inputs.source
    values = np.full((math.prod(source.shape), inputs.last - inputs.first + 1), np.nan)
    response = source.array(source.response, (source.dim,))
    if weights is not None:
        response = counted(response, source.array(weights, (source.dim,)))
    values[:, inputs.ticks - inputs.first] = refuse_infinite(
        response.reshape(len(values), -1), source.response
    )
    return values

"""Giving pretrained networks their shares, from as few forecasts as a small budget allows.

They are too slow to run from every origin of every series, so they do not vote with the other
candidates. They start with two thirds of the forecast, and the evidence moves them from there.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.auto.trial import Trial
from xforecast.auto.voting import loss_for
from xforecast.evaluation.past_errors import Stretch, stride_round
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Request
from xforecast.labels.layout import Layout

BUDGET = 2**16  # the times that a network reads in all, over the response and its predictors
OVERHEAD = 32  # what each of those variables costs besides its times
LONGEST_CONTEXT = 1024  # many forecasts from a shorter past tell more than a few from all of it
FEW_ORIGINS = 4  # more are tried only if the budget covers every series
PRIOR_SHARE = 2 / 3  # on public benchmarks, Chronos-2 usually beats all the others together
PRIOR_STRETCHES = 20  # the prior counts as much as this many independent stretches of errors
N_PORTIONS = 20


def with_networks(
    board: pd.DataFrame, networks: Mapping[str, ZeroShot], trial: Trial, others: Sequence[Stretch]
) -> pd.DataFrame:
    """Add networks to the other candidates' leaderboard. ``others`` is their combination."""
    if not networks:
        return board
    has_others = bool(board.share.any())
    prior = np.full(len(networks), (PRIOR_SHARE if has_others else 1) / len(networks))
    rows = pd.DataFrame({"mase": np.nan, "bias": np.nan, "share": prior}, list(networks))
    series, origins = _affordable(trial, list(networks.values()))
    if len(series) and len(origins):
        made = [_forecasts(network, trial, series, origins) for network in networks.values()]
        made += [stretch.forecasts for stretch in others]
        missed = np.array(made) - trial.observed
        scored = np.isfinite(missed / trial.scale).all(axis=0)
        if scored.any():
            errors, n = (missed / trial.scale)[:, scored], len(networks)
            mase = np.abs(errors).mean(axis=-1)
            if others and mase[-1]:
                # These values may be easier or harder than all those that the others are scored on.
                mase *= np.nanmean(np.abs(missed[-1] / trial.scale)) / mase[-1]
            size = np.abs(trial.observed[scored]).sum() or np.nan
            rows["mase"] = mase[:n].round(6)
            rows["bias"] = (missed[:n, scored].sum(axis=-1) / size).round(6)
            if others or not has_others:
                trust = _trust(trial, scored)
                rows["share"] += trust * (_best_shares(errors, scored, trial)[:n] - prior)
    if has_others:
        board = board.assign(share=board.share * (1 - rows.share.sum()))
    joined = pd.concat([board, rows]) if len(board) else rows
    return joined.sort_values("mase", kind="stable").rename_axis("candidate")


def _affordable(trial: Trial, networks: Sequence[ZeroShot]) -> tuple[np.ndarray, range]:
    """Choose evenly spread series, by label, and the origins to forecast them from."""
    last, n_times = trial.steps[-1], trial.n_trained + trial.n_held
    cost = max(
        (min(n_times, network.context, LONGEST_CONTEXT) + last + OVERHEAD)
        * (1 + len(network.needs.predictor_names))
        for network in networks
    )
    n_forecasts = max(BUDGET // cost, 1)
    every = trial.origins
    whole = range(every.start, trial.inputs.last - last + 1, every.step)  # all steps can be scored
    ordered = np.argsort(Layout.of(trial.inputs.source, None, None).ranks().ravel())
    n_scorable = np.isfinite(trial.observed / trial.scale).sum(axis=(1, 2))
    series = ordered[n_scorable[ordered] > 0]
    if not (len(series) and whole):
        return series, range(0)
    apart = math.ceil(len(whole) * every.step / last)  # how many origins share no targets
    n_origins = min(max(n_forecasts // len(series), min(FEW_ORIGINS, apart)), n_forecasts)
    stride = max(math.ceil(len(whole) / n_origins), math.ceil(last / 2 / every.step))
    stride = stride_round(trial.survey.pace.season, at_least=stride)
    origins = whole[(len(whole) - 1) % stride :: stride]
    count = min(n_forecasts // len(origins), len(series))
    return series[((np.arange(count) + 0.5) * len(series) / count).astype(int)], origins


def _forecasts(network: ZeroShot, trial: Trial, series: np.ndarray, origins: range) -> np.ndarray:
    """Forecast some series from some origins, and leave the rest of the trial's places NaN."""
    source = trial.inputs.source
    chosen = np.isin(np.arange(len(trial.observed)), series)
    mask = xr.Variable(source.dims, chosen.reshape([source.data.sizes[d] for d in source.dims]))
    data = source.data.assign({source.response: source.variable.where(mask)})  # NaN costs nothing
    inputs = trial.inputs.with_data(data)
    design = replace(network.design, horizon=tuple(range(1, trial.steps[-1] + 1)))
    context = min(network.context, LONGEST_CONTEXT)
    fitted = Fitted(
        *replace(network, design=design, context=context, progress=False).fit(inputs), trial.bounds
    )
    made = fitted.run(inputs, origins, Request(trial.steps), quiet=True)[VALUES]
    forecasts = np.full(trial.observed.shape, np.nan)
    places = [trial.origins.index(origin) for origin in origins]
    forecasts[..., places] = made.reshape(len(forecasts), len(trial.steps), -1)
    return forecasts


def _trust(trial: Trial, scored: np.ndarray) -> float:
    """Return how far to move from the prior."""
    n_stretches = len(np.unique(trial.stretch_of(*np.nonzero(scored.any(axis=1)))))
    return n_stretches / (n_stretches + PRIOR_STRETCHES)


def _best_shares(errors: np.ndarray, scored: np.ndarray, trial: Trial) -> np.ndarray:
    """Hand out equal portions, each to the forecaster that then makes the average err least."""
    loss, portions = loss_for(np.nonzero(scored)[0], trial.survey), np.zeros(len(errors))
    for _ in range(N_PORTIONS):
        total = portions @ errors
        portions[np.argmin([loss(total + row) for row in errors])] += 1
    return portions / N_PORTIONS

"""The search behind ``auto``: try the candidates on the end of the data, and combine the best."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from dask.base import is_dask_collection

from xforecast.auto.candidates import Candidate
from xforecast.auto.drivers import CatalogueWithDrivers
from xforecast.auto.entries import Entry, entry_for, for_each
from xforecast.auto.heats import add_finalists
from xforecast.auto.networks import with_networks
from xforecast.auto.related import Related, best_first, try_related, with_field_share
from xforecast.auto.sampling import sample_series
from xforecast.auto.survey import Survey
from xforecast.auto.trial import Trial
from xforecast.auto.voting import MOST_MEMBERS
from xforecast.evaluation.calibration import calibrated_on
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.features.panel import counted
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.ensemble import Ensemble, most_recent
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.training_facts import Training
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.kernels.assembly import refuse_infinite
from xforecast.labels.inputs import Inputs
from xforecast.threads import progress_bar, showing_progress

MOST_TIMES = 20_000  # built-in candidates learn from this many last times, or thirty horizons
MOST_SERIES = 800  # in the trial, where a short series costs about as much as a long one
LAST_RESORT = 1e-9  # naive's least share, which counts only where no other member has a forecast


@dataclass(frozen=True)
class Search:
    """The whole choice as a recipe, so that cross-validation makes it afresh in each window."""

    design: Design  # the horizon, predictors and features, which every built-in candidate has
    season_given: bool
    bounds: Bounds = None
    groupby: tuple[str, ...] = ()
    entries: tuple[Entry, ...] = ()  # the user's own candidates
    built_in: bool = True
    across_series: bool = True  # whether built-in candidates may read other series

    @property
    def variables(self) -> set[str]:
        """The variables that candidates may read."""
        asked = Needs((self.design,)).variables | {*self.groupby, *self.design.companions}
        return asked.union(*(entry.recipe.variables for entry in self.entries))

    def fit(self, inputs: Inputs, lazy: bool = False) -> tuple[Forecaster, Training]:
        """Score, share out, fit and calibrate."""
        horizon = self.design.horizon
        sample = sample_series(
            most_recent(inputs, self._longest(inputs)), self.variables, MOST_SERIES
        )
        values = _on_clock(sample, self.design.weights)
        has_data = ~np.isnan(values).all(axis=-1)
        if not has_data.any():
            raise ValueError(
                f"No series could be fitted: {self.design.response!r} is entirely missing."
            )
        # Empty times at either end can neither train a candidate nor score it.
        first, last = np.flatnonzero(~np.isnan(values).all(axis=0))[[0, -1]].tolist()
        tried = sample.between(range(sample.first + first, sample.first + last + 1))
        values = values[:, first : last + 1]
        survey = Survey.of(values[has_data], self.design.pace, self.season_given, horizon[-1])
        trial = Trial(tried, values, survey, horizon, self.bounds, math.prod(inputs.source.shape))
        shorter = survey._replace(length=max(survey.length - trial.n_held, 1))
        offered = self._offered(inputs, shorter, trial)
        entries = self._entries(offered, inputs, shorter, trial)
        networks = {k: e.recipe for k, e in entries.items() if isinstance(e.recipe, ZeroShot)}
        voters = {name: entry for name, entry in entries.items() if name not in networks}
        slow = [entry for entry in voters.values() if entry.effort == "slow"]
        others = [entry for entry in voters.values() if entry.effort != "slow"]

        def score_related(candidate: Candidate) -> None:
            entries[candidate.name] = entry_for(candidate, self.design, inputs, shorter)
            trial.keep(candidate.name, trial.forecast(entries[candidate.name]))

        with progress_bar(len(others) + len(networks) + 3) as advance, showing_progress(None):
            for name, made in for_each(trial.forecast, others):
                trial.keep(name, made)
                advance()
            add_finalists(trial, slow)
            advance()
            facts = shorter, self.design, inputs.source, self.groupby, trial.n_held / horizon[-1]
            related = Related(best_first(offered, trial), *facts, self.across_series)
            of_field = try_related(related, trial, score_related)
            advance()
            board = with_field_share(self._leaderboard(trial, voters), of_field)
            stretches = trial.honest_forecasts(horizon, board.share)
            board = with_networks(board, networks, trial, stretches)
            for _ in networks:
                advance()
            ensemble = self._ensemble(board, entries, inputs, trial)
            fitted = Fitted(ensemble, ensemble.measured(inputs), self.bounds).computed()
            fitted = calibrated_on(fitted, inputs, sample, stretches)
            advance()
        return fitted.forecaster, fitted.training

    def _ensemble(
        self, board: pd.DataFrame, entries: dict[str, Entry], inputs: Inputs, trial: Trial
    ) -> Ensemble:
        """Fit the candidates that have a share, on all series and the latest times."""
        shares = board.share[board.share > 0].sort_values(ascending=False, kind="stable")
        recent = {name: entries[name].recent or self._longest(inputs) for name in shares.index}

        def train(entry: Entry) -> Forecaster:
            times = most_recent(inputs, recent[entry.name])
            return entry.for_steps(self.design.horizon).fit(times)[0]

        small = trial.has_all_series and not is_dask_collection(inputs.source.data)
        members = dict(for_each(train, [entries[name] for name in recent], small))
        return Ensemble(
            tuple(shares),
            board,
            self,
            recent=tuple(recent.values()),
            central=trial.survey.central,
            parts=tuple(members[name] for name in recent),
        )

    def _longest(self, inputs: Inputs) -> int | None:
        """Limit how many times are learnt from, unless the user's choices may need them all."""
        limited = not (self.entries or self.design.reads_whole_past or self.design.categorical)
        return max(MOST_TIMES, 30 * self.design.horizon[-1]) if limited else None

    def _offered(self, inputs: Inputs, survey: Survey, trial: Trial) -> list[Candidate]:
        """List the built-in candidates, less any whose name one of the user's has taken."""
        if not self.built_in:
            return []
        source, n_times = inputs.source, trial.n_trained + trial.n_held
        longest_lag = max(min(survey.length // 3, n_times - self.design.horizon[-1]), 1)
        dims = sorted(str(dim) for dim in source.dims if source.data.sizes[dim] > 1)
        n_values = math.prod(source.shape) * n_times
        catalogue = CatalogueWithDrivers(
            survey, self.design, longest_lag, dims, self.groupby, n_values
        )
        taken = {entry.name for entry in self.entries}
        return [candidate for candidate in catalogue if candidate.name not in taken]

    def _entries(
        self, offered: list[Candidate], inputs: Inputs, survey: Survey, trial: Trial
    ) -> dict[str, Entry]:
        """List the user's candidates and the built-in ones that the data is long enough for."""
        last, n_times = self.design.horizon[-1], trial.n_trained + trial.n_held
        # Members share one clock, so the user's own take the season that was found.
        entries = [
            replace(e, recipe=replace(e.recipe, design=replace(e.recipe.design, pace=survey.pace)))
            for e in self.entries
        ]
        entries += [entry_for(candidate, self.design, inputs, survey) for candidate in offered]
        listed = {entry.name: entry for entry in entries if entry.times_needed(last) <= n_times}
        if not listed:
            raise ValueError(
                f"The {n_times:,} times are too few for any of the candidates. Give them fewer "
                "lags, or add ... to the list for the built-in ones."
            )
        return listed

    def _leaderboard(self, trial: Trial, entries: dict[str, Entry]) -> pd.DataFrame:
        """Rank the candidates. If the data is too short to score any, they share equally."""
        if trial.forecasts:
            board = trial.leaderboard()
        else:
            names = pd.Index(list(entries)[:MOST_MEMBERS], name="candidate")
            equal = 1 / max(len(names), 1)
            board = pd.DataFrame({"mase": np.nan, "bias": np.nan, "share": equal}, names)
        # The user's candidates are all shown, with no score if they were too long to try.
        own = [entry.name for entry in self.entries if not isinstance(entry.recipe, ZeroShot)]
        unscored = [name for name in own if name not in board.index]
        if self.built_in and "naive" not in board.index:
            unscored.append("naive")
        board = board.reindex([*board.index, *unscored]).fillna({"share": 0})
        if self.built_in:
            board.loc["naive", "share"] = max(board.share["naive"], LAST_RESORT)
        return board


def _on_clock(inputs: Inputs, weights: str | None) -> np.ndarray:
    """Return the response as (series, time), with absent stamps and outages missing."""
    source = inputs.source
    values = np.full((math.prod(source.shape), inputs.n_times), np.nan)
    response = source.array(source.response, (source.dim,))
    if weights is not None:
        response = counted(response, source.array(weights, (source.dim,)))
    values[:, inputs.ticks - inputs.first] = refuse_infinite(
        response.reshape(len(values), -1), source.response
    )
    return values

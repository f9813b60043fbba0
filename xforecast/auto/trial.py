"""Scoring candidates on the end of the training data, and sharing out the forecast."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from xforecast.auto.candidates import NAIVE, Candidate
from xforecast.features.differences import Difference
from xforecast.forecasters.baselines import Baseline
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.regression import RegressionRecipe
from xforecast.kernels.blending import Ranked
from xforecast.kernels.fitting import naive_error
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Request
from xforecast.labels.inputs import Inputs

SCORED_VALUES = 300_000
VOTING_VALUES = 40_000
# The share of the error that doubling a candidate's votes, or dropping it, must save.
GAIN_TO_ADD, GAIN_TO_DROP = 0.003, 0.001
LAST_RESORT = 1e-9  # a share that counts only where no other member has a forecast


class Trial:
    """Holds out the last ``n_held`` times of (series, time) ``values``."""

    def __init__(
        self,
        inputs: Inputs,
        values: np.ndarray,
        n_held: int,
        steps: tuple[int, ...],
        season: int,
        bounds: Bounds,
    ) -> None:
        self.inputs, self.steps, self.bounds = inputs, steps, bounds
        n_times, end = values.shape[-1], inputs.last - n_held
        self.training = inputs.between(range(inputs.first, end + 1))
        stride = math.ceil(len(values) * len(steps) * n_held / SCORED_VALUES)
        while math.gcd(stride, season) > 1:  # so that origins visit every place in the season
            stride += 1
        self.origins = range(end, inputs.last - steps[0] + 1, stride)
        targets = np.add.outer(steps, self.origins) - inputs.first
        observed = values[:, np.minimum(targets, n_times - 1)]
        self.observed = np.where(targets < n_times, observed, np.nan)
        scale = naive_error(values, season)[:, None, None]
        self.scale = np.where(scale > 0, scale, np.nan) if (scale > 0).any() else 1.0
        self.errors: dict[str, np.ndarray] = {}

    def has_room_for(self, candidate: Candidate) -> bool:
        """Tell whether the training part holds a few rows of the candidate's table."""
        differenced = sum(t.lag for t in candidate.transforms if isinstance(t, Difference))
        needed = max(candidate.lags, default=0) + differenced + self.steps[-1]
        return needed + 5 * bool(candidate.lags) <= self.training.last - self.training.first + 1

    def add(self, name: str, recipe: Baseline | RegressionRecipe) -> None:
        """Fit a candidate and keep its scaled errors, unless its predictors' lags are too long."""
        table = recipe.design.tables[-1]
        if table.first_origin + table.last_step > self.training.last - self.training.first:
            return
        forecaster, training = recipe.fit(self.training)
        fitted = Fitted(forecaster, training, self.bounds)
        made = fitted.run(self.inputs, self.origins, Request(self.steps), quiet=True)[VALUES]
        errors = (made.reshape(self.observed.shape) - self.observed) / self.scale
        if name == NAIVE or np.isfinite(errors).any():
            self.errors[name] = errors.ravel()

    def leaderboard(self) -> pd.DataFrame:
        """Return each candidate's MASE and share, best first. Naive stands in for its gaps."""
        scored = np.isfinite(self.errors.get(NAIVE, np.empty(0)))
        if not scored.any():
            raise ValueError(
                "auto scores models on the last fifth of the times, and no series has enough "
                "values both there and before. Drop the empty times, or use fit."
            )
        errors = pd.DataFrame({name: made[scored] for name, made in self.errors.items()})
        errors = errors.where(np.isfinite(errors))
        filled = errors.abs().mask(errors.isna(), errors[NAIVE].abs(), axis=0)
        mase = filled.mean().round(9).sort_values(kind="stable")
        voting = errors.sample(min(len(errors), VOTING_VALUES), random_state=0)[mase.index]
        shares = _vote(voting.to_numpy().T, np.where(mase.index == NAIVE, LAST_RESORT, 0))
        return pd.DataFrame({"mase": mase, "share": shares}).rename_axis("candidate")


def _vote(errors: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Start from equal shares of (candidate, value) errors, best first, and keep clear gains.

    What counts is the error of the combination: a weak model that errs differently earns its
    place, and equal shares are hard to beat on new data.
    """
    ranked = Ranked.of(errors)

    def error(votes: np.ndarray) -> float:
        return float(np.abs(ranked.central_mean(votes + least)).mean())

    votes = np.ones(len(errors))
    lowest = error(votes)
    for number in [*reversed(range(len(votes)))] * 3:
        for new in (0, 2 * votes[number]) if votes[number] else (1,):
            tried = np.where(np.arange(len(votes)) == number, new, votes)
            gain = GAIN_TO_ADD if new else GAIN_TO_DROP
            if tried.any() and (score := error(tried)) < lowest * (1 - gain) - 1e-9:
                votes, lowest = tried, score
                break
    alone = np.eye(len(votes))[0]
    if error(alone) < 0.98 * lowest + 1e-9:
        votes = alone
    return np.maximum(votes / votes.sum(), least)

"""Dropping slow candidates early, after a heat that costs one of their learners."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xforecast.auto.entries import Entry, for_each
from xforecast.auto.trial import Trial
from xforecast.auto.voting import loss_for, with_stand_ins
from xforecast.threads import parallel_map

MOST_AHEAD = 3  # behind more quick candidates than this, a slow one adds too little for its cost


def add_finalists(trial: Trial, slow: Sequence[Entry]) -> None:
    """Try each on the middle of the horizon, and only those that do well there on the rest."""

    def heat(entry: Entry) -> np.ndarray:
        return trial.forecast(entry, entry.middle_steps(trial.steps))

    def final(entry: Entry) -> np.ndarray:
        middle = set(entry.middle_steps(trial.steps))
        return trial.forecast(entry, tuple(step for step in trial.steps if step not in middle))

    heats = dict(zip((entry.name for entry in slow), parallel_map(heat, slow), strict=True))
    finalists = [entry for entry in slow if _does_well(trial, heats[entry.name])]
    for name, rest in for_each(final, finalists):
        trial.keep(name, np.fmin(heats[name], rest))


def _does_well(trial: Trial, made: np.ndarray) -> bool:
    """Compare some forecasts with those that the trial has kept, on the same values."""
    scored = np.isfinite(trial.scaled_errors(made))
    if not scored.any():
        return False
    errors = [trial.scaled_errors(one)[scored] for one in (made, *trial.forecasts.values())]
    loss = loss_for(np.nonzero(scored)[0], trial.survey)
    own, *others = (round(loss(row), 9) for row in with_stand_ins(np.array(errors)))
    return sum(other < own for other in others) <= MOST_AHEAD

"""Dropping slow candidates early, after a heat that costs one of their learners."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xforecast.auto.entries import Entry
from xforecast.auto.trial import Trial
from xforecast.auto.voting import loss_for, with_stand_ins
from xforecast.threads import parallel_map

MOST_AHEAD = 3  # behind more quick candidates than this, a slow one adds too little for its cost


def add_finalists(trial: Trial, slow: Sequence[Entry]) -> None:
    """Try each on the middle of the horizon, and only those that do well there on the rest."""
    heats = list(parallel_map(lambda e: trial.forecast(e, e.middle_steps(trial.steps)), slow))
    passed = [_does_well(trial, made) for made in heats]
    for entry, made, finalist in zip(slow, heats, passed, strict=True):
        if finalist:
            rest = sorted(set(trial.steps).difference(entry.middle_steps(trial.steps)))
            trial.keep(entry.name, np.fmin(made, trial.forecast(entry, tuple(rest))))


def _does_well(trial: Trial, made: np.ndarray) -> bool:
    """Compare some forecasts with those that the trial has kept, on the same values."""
    scored = np.isfinite(trial.scaled_errors(made))
    if not scored.any():
        return False
    errors = [trial.scaled_errors(one)[scored] for one in (made, *trial.forecasts.values())]
    loss = loss_for(np.nonzero(scored)[0], trial.survey)
    own, *others = (round(loss(row), 9) for row in with_stand_ins(np.array(errors)))
    return sum(other < own for other in others) <= MOST_AHEAD

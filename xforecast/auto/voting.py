"""Sharing out the forecast among candidates, and ranking them without flattery."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from xforecast.auto.survey import Survey
from xforecast.kernels.blending import CENTRAL_SHARE, Ranked

VOTING_VALUES = 10_000  # and five times as many of lumpy data, which are mostly noise
# The share of the error that doubling a candidate's votes, or dropping it, must save.
GAIN_TO_ADD, GAIN_TO_DROP, GAIN_ALONE = 0.003, 0.001, 0.02
FEW_STRETCHES = 50  # with this many independent stretches of errors, those gains are doubled
ENOUGH_EVENTS = 25  # with fewer stretches that no other series shares, the vote is in doubt
MERIT_POWER = 6  # a candidate with an eighth more error merits half as much
LEAST_SHARE = 0.01  # a member with less is not worth its cost
MOST_MEMBERS = 12  # more add cost, and no accuracy
FEWEST_MEMBERS = 4  # enough for the central mean to leave out one that goes astray
HOPELESS = 3  # a candidate with this many times the best error starts with no vote
TINY = 1e-9


def vote(
    errors: np.ndarray,
    series: np.ndarray,
    n_stretches: int,
    copies: float,
    survey: Survey,
    most_members: int = MOST_MEMBERS,
) -> np.ndarray:
    """Start from equal shares of (candidate, value) errors, and keep the changes that clearly gain.

    What counts is the error of the combination: a weak model that errs differently earns its
    place, and equal shares are hard to beat on new data. The absolute error is the steadier
    judge, but would favour low forecasts of skewed data, which is judged by the squared one.

    If ``copies`` series err as one, a large panel may have seen only a few events. A combination
    that was fitted to so few gives way to shares by each candidate's own error.
    """
    chosen = np.random.default_rng(0).permutation(errors.shape[1])[
        : VOTING_VALUES * (1 + 4 * survey.lumpy)
    ]
    errors, loss = errors[:, chosen], loss_for(series[chosen], survey)
    own = np.array([round(loss(row), 9) for row in with_stand_ins(errors)])
    order = np.argsort(own, kind="stable")
    ranked, caution = Ranked.of(errors[order], survey.central), 1 + FEW_STRETCHES / n_stretches

    known: dict[bytes, float] = {}  # later rounds mostly repeat earlier tries

    def error(votes: np.ndarray) -> float:
        if (key := votes.tobytes()) not in known:
            known[key] = loss(ranked.central_mean(votes + TINY))
        return known[key]

    votes = 1.0 * (own[order] <= HOPELESS * own.min())
    lowest = error(votes)
    for number in [*reversed(range(len(votes)))] * 3:
        for new in (0, 2 * votes[number]) if votes[number] else (1,):
            tried = np.where(np.arange(len(votes)) == number, new, votes)
            gain = caution * (GAIN_TO_ADD if new else GAIN_TO_DROP)
            if tried.any() and (score := error(tried)) < lowest * (1 - gain) - TINY:
                votes, lowest = tried, score
                break
    doubt = max(1 - n_stretches / copies / ENOUGH_EVENTS, 0)
    merits = ((own.min() + TINY) / (own[order] + TINY)) ** MERIT_POWER
    votes = (1 - doubt) * votes / votes.sum() + doubt * merits / merits.sum()
    votes[np.argsort(-votes, kind="stable")[MOST_MEMBERS:]] = 0
    votes[votes < LEAST_SHARE] = 0
    while len(members := np.flatnonzero(votes)) > most_members:
        places = np.arange(len(votes))
        votes[min(members, key=lambda number: round(error(votes * (places != number)), 9))] = 0
    alone = np.eye(len(votes))[0]
    if error(alone) < lowest * max(1 - caution * GAIN_ALONE, 0.3) + TINY:
        votes = alone
    return (votes / votes.sum())[np.argsort(order)]


def affordable_members(share_tried: float) -> int:
    """Limit the members, which are fitted on all series, by the share that the trial had."""
    return max(round(MOST_MEMBERS * share_tried), FEWEST_MEMBERS)


def expected_errors(errors: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """Return each candidate's mean absolute error, less the luck in any lead that it has.

    The best of many is partly the luckiest. So a lead over the plain combination of all counts
    only as far as it is steady from one ``stretch`` of errors to another.
    """
    plain = np.abs(Ranked.of(errors, CENTRAL_SHARE).central_mean(np.ones(len(errors))))
    leads = plain - np.abs(with_stand_ins(errors))
    lead = leads.mean(axis=-1)
    _, stretch = np.unique(stretch, return_inverse=True)
    n_stretches = stretch.max() + 1
    if n_stretches == 1:
        return plain.mean() - np.minimum(lead, 0)
    totals = np.array([np.bincount(stretch, row) for row in leads - lead[:, None]])
    variance = (totals**2).sum(axis=-1) / len(plain) ** 2 * n_stretches / (n_stretches - 1)
    # The largest of n chance leads is about sqrt(2 log n) standard errors, or more if they are few.
    luck = 2 * np.log(len(errors)) * variance * (1 + 4 / (n_stretches - 1))
    kept = np.maximum(1 - luck / (lead**2 + 1e-300), 0)
    return plain.mean() - np.where(lead > 0, kept * lead, lead)


def with_stand_ins(errors: np.ndarray) -> np.ndarray:
    """Where a candidate has no forecast, count the others' mean error against it."""
    missing = np.isnan(errors)
    return (
        np.where(missing, np.nanmean(np.abs(errors), axis=0), errors) if missing.any() else errors
    )


def loss_for(series: np.ndarray, survey: Survey) -> Callable[[np.ndarray], float]:
    """Return the measure of scaled errors, which belong to these series, that suits the data."""
    return _root_mean_square(series) if survey.skewed else _mean_size


def _mean_size(errors: np.ndarray) -> float:
    return float(np.abs(errors).mean())


def _root_mean_square(series: np.ndarray) -> Callable[[np.ndarray], float]:
    """Make a loss that averages the series' own, so that no wild one decides."""
    _, series, counts = np.unique(series, return_inverse=True, return_counts=True)
    return lambda errors: float(np.sqrt(np.bincount(series, errors**2) / counts).mean())

"""Telling the parts of a cycle that never have data from gaps that fell there by chance."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from scipy.special import gammaln

# The accepted chance of finding a closure among random gaps. A false one would refuse later data.
SIGNIFICANCE = 3e-4
# How many times that chance is accepted if closures would explain every gap, and if they are
# also customary or too large a share of the time for any plain clock.
_ALONE, _EXPECTED_ALONE = 10, 30
_SUGGESTIVE = 0.2  # closures that are each this unlikely may be significant together


def find_closed(
    places: np.ndarray,
    present: np.ndarray,
    n_places: int,
    *,
    customary: Collection[tuple[int, int]] = (),
    shortest: int = 1,
    significance: float = SIGNIFICANCE,
) -> np.ndarray:
    """Mark the places in a cycle, such as the hours of a day, that are closed.

    A *stretch* is a run of places that never have data. It is closed if the record passes through
    it at least twice, and gaps as common and as long as the record's others are unlikely to have
    covered any such stretch on every pass.

    Parameters
    ----------
    places, present : numpy.ndarray
        For each possible stamp in order, its place in the cycle from 0, and whether it has data.
    n_places : int
        The length of the cycle.
    customary : collection of (int, int)
        The first and last places of stretches that are often closed, such as the weekend. They
        are named in advance, so they need less evidence.
    shortest : int
        The fewest places in any other closure.
    significance : float
        The accepted chance of finding a closure among random gaps, if some would be left.
    """
    within = slice(present.argmax(), len(present) - present[::-1].argmax())
    places, present = places[within], present[within]
    used = np.bincount(places[present], minlength=n_places) > 0
    unused = ~used[places]
    if not unused.any():
        return np.zeros(n_places, bool)

    # Each stretch is numbered by the used place before it.
    anchors, cycle = np.flatnonzero(used), np.arange(n_places)
    stretch = (np.searchsorted(anchors, cycle, "right") - 1) % len(anchors)
    depth = (cycle - anchors[stretch]) % n_places
    passed = np.unique(places[unused])
    first, last = np.full(len(anchors), n_places), np.zeros(len(anchors), int)
    np.minimum.at(first, stretch[passed], depth[passed])
    np.maximum.at(last, stretch[passed], depth[passed])

    passes, log_chance = _chance_of_gaps(stretch[places], present, unused, len(anchors))
    is_customary = np.zeros(len(anchors), bool)
    for low, high in customary:
        is_customary |= ((anchors + first) % n_places == low) & (last - first == high - low)
    log_chance += np.where(is_customary, 0, np.log(n_places))
    eligible = np.where(is_customary, passes > 0, (passes > 1) & (last - first + 1 >= shortest))
    if present[~eligible[stretch[places]] | ~unused].all():
        expected = is_customary[eligible].all() or unused.mean() > 0.5
        significance *= _EXPECTED_ALONE if expected else _ALONE
    closed = eligible & (log_chance < np.log(significance))
    suggestive = eligible & ~closed & (log_chance < np.log(_SUGGESTIVE))
    if log_chance[suggestive].sum() < np.log(significance):
        closed |= suggestive
    return closed[stretch] & (first[stretch] <= depth) & (depth <= last[stretch])


def _chance_of_gaps(
    stretch: np.ndarray, present: np.ndarray, unused: np.ndarray, n_stretches: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count the passes through each stretch, and give the log chance that gaps cover them all."""
    entries = np.flatnonzero(unused[1:] & (~unused[:-1] | (np.diff(stretch) != 0))) + 1
    passes = np.bincount(stretch[entries], minlength=n_stretches)
    length = np.bincount(stretch[unused], minlength=n_stretches) / np.maximum(passes, 1)
    length = np.maximum(length.round(), 1)
    # A record that starts as a stretch ends, and ends as it starts, has in effect one more pass.
    if passes[stretch[-1]] and (stretch[-1] + 1) % n_stretches == stretch[0]:
        passes[stretch[-1]] += 1

    # Count the positions at which a stretch of each length would fit inside an ordinary gap.
    gaps = np.diff(np.flatnonzero(present[~unused])) - 1
    # A stretch that is passed only once is an ordinary gap to every stretch but itself.
    ordered = np.sort(np.r_[gaps[gaps > 0], length[passes == 1]])
    too_short = np.searchsorted(ordered, length)
    totals = np.r_[0, ordered.cumsum()]
    fits = totals[-1] - totals[too_short] - (len(ordered) - too_short) * (length - 1)
    fits -= passes == 1
    # A gap that overhangs the stretch may be one long outage, in which it fits several ways.
    overhang = gaps[present.cumsum()[entries] - 1]
    overhang = np.minimum(overhang, length[stretch[entries]] - 1)
    fits += np.bincount(stretch[entries], overhang, n_stretches)

    # If chance is the cause, the passes are gaps too, so pass i has the chance
    # (fits + i / length) / positions. Dividing by the length makes long gaps rarer than short.
    positions = np.count_nonzero(~unused) + passes
    log_product = gammaln(fits * length + passes + 1) - gammaln(fits * length + 1)
    return passes, log_product - passes * np.log(length * positions)

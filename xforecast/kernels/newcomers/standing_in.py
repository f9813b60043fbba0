"""Answering for the series that a forecaster knows too little about, and handing over to it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from xforecast.features.gaps import last_present, longest_gap
from xforecast.kernels import draws
from xforecast.kernels.newcomers.learning import COUNT
from xforecast.kernels.newcomers.likeness import Likeness, rows_of
from xforecast.kernels.newcomers.outlook import Own, Scaling, error_unit, unlinked
from xforecast.kernels.newcomers.rehearsal import parameter_shapes
from xforecast.kernels.newcomers.usual import label_effects, usual_values
from xforecast.kernels.requests import HIGH, LOW, Call, clip
from xforecast.kernels.spreading import Distribution, as_requested, limits_of
from xforecast.kernels.tiles import Arrays, Tile

NEWCOMERS = "newcomers"  # with a name, the key of each of the arrays that only they need
EXPECTED = "expected"  # whether a series is forecast before its first value, unlike land
EARLIER = "earlier"  # whether it has a value before the times that are read
KEYS = "keys"  # the hash of its label along each dimension, and lastly of all its labels


@dataclass(frozen=True)
class StandingIn:
    """Changes a tile's finished forecasts in place, in the rows of its newcomers."""

    likeness: Likeness
    call: Call
    zero: int  # the tick of the panel's first time
    learns_each: bool  # whether the forecaster needs a series in training, and not just its lags
    final: bool  # whether the point forecasts that are there must stay as they are

    def __call__(
        self, tile: Tile, response: np.ndarray, values: np.ndarray, spread: np.ndarray | None
    ) -> None:
        """Amend (series, step, origin) values, and any quantiles or samples."""
        learnt: Arrays = {
            k: tile.compact((NEWCOMERS, k))[0] for k in parameter_shapes(self.likeness)
        }
        enough = learnt["settled"] if self.learns_each else self.likeness.window
        young = tile.flat((NEWCOMERS, COUNT)) < np.maximum(enough, 1)
        wanted = tile.flat((NEWCOMERS, EXPECTED)) | ~np.isnan(response).all(axis=-1)
        if np.isnan(learnt["constant"]):
            return
        rows = np.flatnonzero(young & wanted)
        width = self.call.assembly.width * (self.likeness.n_columns + 4)
        size = max(2**21 // (width + 4 * self.likeness.window * len(self.call.origins)), 1)
        for first in range(0, len(rows), size):
            some = _Newcomers(self, tile, learnt, rows[first : first + size], response)
            some.amend(values, spread)


class _Newcomers:
    """Some of a tile's series. Arrays are (series, step, origin), or broadcast to that."""

    def __init__(
        self, job: StandingIn, tile: Tile, learnt: Arrays, rows: np.ndarray, response: np.ndarray
    ) -> None:
        self.job, self.call, self.tile, self.learnt, self.rows = job, job.call, tile, learnt, rows
        self.response = job.call.assembly.counted(tile, response, job.call.trained.stop)[rows]
        self.origins = np.array(job.call.origins)
        self.found = label_effects(job.likeness.codes(tile, rows), learnt["effects"])
        # Of the ways in which a series is new, the one with the largest errors decides.
        new = np.c_[np.isnan(self.found[:, : len(job.likeness.dims)]), np.ones(len(rows))]
        self.case = np.argmax(new * learnt["sizes"][:, 0].sum(axis=-1), axis=-1)
        limits: Arrays = {k: rows_of(tile.flat(k), rows) for k in (LOW, HIGH) if k in tile.arrays}
        self.limits = Tile(limits, rows.shape)

    def amend(self, values: np.ndarray, spread: np.ndarray | None) -> None:
        """Blend its forecasts with those that are there."""
        theirs, (ours, n_own), trust = values[self.rows], self._forecasts(), self._trust()
        taken = ~np.isnan(ours) & ((trust < 1) | np.isnan(theirs))  # a new group has no learner
        blend = theirs if self.job.final else ours + trust * (theirs - ours)
        point = np.where(taken, np.where(np.isnan(theirs), ours, blend), theirs)
        values[self.rows] = point
        # Calibration has seen no error of a new product, so its spread is from here until a refit.
        known = taken | (~np.isnan(ours) & self._own(EXPECTED)[:, None, None])
        if spread is not None and known.any():
            ours = self._spread(np.nan_to_num(point), np.nan_to_num(point - ours), n_own)
            spread[self.rows] = np.where(known[..., None], ours, spread[self.rows])

    def _own(self, name: str) -> np.ndarray:
        return rows_of(self.tile.flat((NEWCOMERS, name)), self.rows)

    def _trust(self) -> np.ndarray:
        """Return the forecaster's share, which grows with what it has to go on."""
        if self.job.learns_each:
            return self._own(COUNT)[:, None, None] / np.maximum(self.learnt["settled"], 1)
        begun = np.logical_or.accumulate(~np.isnan(self.response), axis=-1)
        return begun.cumsum(axis=-1)[:, None, self.origins] / self.job.likeness.window

    def _forecasts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the forecasts, and how many of its own values each one reads."""
        call, likeness, learnt = self.call, self.job.likeness, self.learnt
        ratios, targets = bool(learnt["ratios"]), np.add.outer(call.steps, self.origins)
        raw = likeness.columns(call.assembly, self.tile, self.rows, self.job.zero)
        table, static = Scaling(*learnt["scaling"])(raw), np.s_[..., : len(likeness.attributes)]
        table[static] = np.nan_to_num(table[static])
        swing = unlinked(table @ learnt["swings"], ratios)
        usual = usual_values(self.found, learnt["unknown"], table, learnt["slopes"], ratios)
        usual = usual * learnt["constant"] if ratios else usual + learnt["constant"]
        weights = learnt["fade"][self.case, None] ** np.arange(likeness.window)
        own = Own.of(self.response, swing, self.origins, weights)
        doubt = learnt["doubt"][self.case, None, None]
        values = own.forecast(usual[:, targets], swing[:, targets], doubt, ratios)
        values[np.isnan(swing[:, targets]) | self._unsupported()] = np.nan
        call.blank_outside_data(values, call.assembly.needs)
        seen = np.cumsum(~np.isnan(self.response), axis=-1)
        before = np.pad(seen, ((0, 0), (likeness.window, 0)))
        return clip(values, self.limits), (seen[:, self.origins] - before[:, self.origins])

    def _unsupported(self) -> np.ndarray:
        """Mark the forecasts of a series that has stopped, is not expected, or lacks a plan."""
        needs = self.call.assembly.needs
        latest = last_present(np.isnan(self.response))[:, self.origins]
        patience = needs.patience.get(needs.response, longest_gap(needs.pace))
        awaited = self._own(EXPECTED) & ~self._own(EARLIER)
        blank = np.where(latest < 0, ~awaited[:, None], self.origins - latest > patience)[:, None]
        for name in needs.leading_lags:
            blank = blank | rows_of(self.call.holes_in_plan(self.tile, name), self.rows)
        return blank

    def _spread(self, point: np.ndarray, apart: np.ndarray, n_own: np.ndarray) -> np.ndarray:
        """Return quantiles or samples around the point forecasts, as (series, step, origin, n).

        The errors that were measured are of its own forecasts, which lie ``apart`` from these.
        """
        request, learnt, likeness = self.call.request, self.learnt, self.job.likeness
        by_age = _interpolation(np.log1p(n_own), np.log1p(likeness.ages))
        by_step = _interpolation(np.log(request.steps), np.log(likeness.steps))
        sizes = by_age @ learnt["sizes"][self.case] @ by_step.T
        lasting = (by_age @ learnt["lasting"][self.case, :, None])[..., None]
        point, apart, counts = point.swapaxes(1, 2), apart.swapaxes(1, 2), bool(learnt["counts"])
        unit = error_unit(point - apart, bool(learnt["ratios"]), counts, learnt["least"])
        scale = np.hypot(sizes * unit, apart)
        limits = *limits_of(self.limits, None), np.full((len(point), 1, 1), counts)
        whole = Distribution(point, scale, *limits, learnt["shape"][0])
        spread = np.empty((*point.shape, request.n_spread))
        for at, part in whole.batches(draws.N_EVEN_DRAWS if request.is_total else request.n_spread):
            scores = self._scores(at, lasting[at])
            begun = Distribution(**vars(part) | {"shape": learnt["shape"][1]})
            values = np.where(n_own[at][..., None, None] > 0, begun.at(scores), part.at(scores))
            spread[at] = as_requested(values, request)
        return spread.swapaxes(1, 2)

    def _scores(self, at: tuple[slice, slice], lasting: np.ndarray) -> np.ndarray:
        """Draw normal scores. A wrong level lasts, and a new label's series share some of it."""
        request, n_steps = self.call.request, len(self.call.steps)
        if request.is_total:
            even = draws.normals(np.zeros(1, np.uint64), n_steps, draws.N_EVEN_DRAWS)[0]
            level = ndtri((np.arange(draws.N_EVEN_DRAWS) + 0.5) / draws.N_EVEN_DRAWS)
            return np.sqrt(lasting) * level + np.sqrt(1 - lasting) * even
        if request.quantiles is not None:
            return np.tile(ndtri(request.quantiles), (n_steps, 1))
        case, keys = self.case[at[0]], self._own(KEYS)[at[0]]
        seeds = draws.mixed(
            np.array([request.seed], np.uint64), self.origins[at[1]] + self.job.zero
        )
        own = draws.normals(draws.mixed(keys[:, -1:], seeds), n_steps + 1, request.samples)
        label = np.take_along_axis(keys, case[:, None], axis=-1)
        shared = draws.normals(draws.mixed(label, seeds), 1, request.samples)
        together = self.learnt["together"][case, None, None, None]
        level = np.sqrt(together) * shared + np.sqrt(1 - together) * own[:, :, :1]
        return np.sqrt(lasting) * level + np.sqrt(1 - lasting) * own[:, :, 1:]


def _interpolation(places: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the weights, along a new last axis, that interpolate values at ``known`` places."""
    return np.stack([np.interp(places, known, row) for row in np.eye(len(known))], axis=-1)

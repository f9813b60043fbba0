"""What is usual for a series with certain labels and columns, and how plans and seasons move it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from xforecast.kernels.newcomers.likeness import Likeness
from xforecast.kernels.newcomers.outlook import Scaling, unlinked
from xforecast.learners.linear.mixed_effects import MixedEffects
from xforecast.learners.linear.ranges import RANGE_MARGIN

IDLE_ROWS = 10.0  # an effect is shrunk as if this many more rows had shown none
N_NEWTON_STEPS = 5


def fit_scaling(likeness: Likeness, rows: np.ndarray, ratios: bool) -> Scaling:
    """Measure (row, column) values. Where effects multiply, positive numbers are logged."""
    rows = np.where(np.isnan(rows).all(axis=0), 0, rows)
    low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
    logged = ratios & (low > 0) & (np.arange(len(low)) < likeness.n_numbers)
    values = np.log(rows, out=rows.copy(), where=logged)
    margin = RANGE_MARGIN * (np.nanmax(values, axis=0) - np.nanmin(values, axis=0))
    factor = np.exp(np.where(logged, margin, 0))
    low, high = np.where(logged, [low / factor, high * factor], [low - margin, high + margin])
    centre, deviation = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    deviation[deviation <= 1e-9 * np.maximum(np.abs(centre), ~logged * (high < 1e-9))] = np.inf
    return Scaling(low, high, logged.astype(float), centre, deviation)


def fit_swings(values: np.ndarray, table: np.ndarray, ratios: bool) -> np.ndarray:
    """Regress (series, time) values on their columns, with a level of its own for each series.

    With ``ratios`` it is a Poisson regression, whose means are right for any positive data.
    """
    present = ~np.isnan(values + table.sum(axis=-1))
    values, table = np.where(present, values, 0), np.where(present[..., None], table, 0)
    coef, total = np.zeros(table.shape[-1]), values.sum(axis=-1, keepdims=True)

    def shares(weights: np.ndarray) -> np.ndarray:
        return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)

    for _ in range(N_NEWTON_STEPS if ratios else 1):
        weights = total * shares(present * np.exp(table @ coef)) if ratios else present * 1.0
        centred = table - shares(weights)[:, None] @ table
        centred = centred.reshape(values.size, len(coef))
        curvature = (centred.T * weights.ravel()) @ centred + IDLE_ROWS * np.eye(len(coef))
        step = np.linalg.solve(curvature, centred.T @ values.ravel() - IDLE_ROWS * coef)
        # A rare event with a huge effect makes a full step overshoot.
        coef += step / max(ratios * np.abs(centred @ step).max() / 2, 1)
    return coef


@dataclass(frozen=True, eq=False)
class Levels:
    """Regresses the levels of series on their labels and on the means of their columns."""

    likeness: Likeness
    levels: np.ndarray  # logarithms, if effects multiply
    means: np.ndarray  # (series, trait)
    codes: np.ndarray  # (series, factor)

    @cached_property
    def model(self) -> MixedEffects:
        """Its blocks are the factors, the attributes, and the plans."""
        likeness, (series, factor) = self.likeness, np.nonzero(self.codes >= 0)
        shape = len(self.levels), sum(likeness.sizes)
        labels = sparse.coo_array(
            (np.ones(len(series)), (series, self.codes[series, factor])), shape
        )
        blocks = [sparse.coo_array(np.ones((shape[0], 1))), labels, sparse.coo_array(self.means)]
        n_static = len(likeness.attributes)
        sizes = [*likeness.sizes, n_static, likeness.n_traits - n_static]
        return MixedEffects.of(sparse.csr_array(sparse.hstack(blocks)), self.levels, sizes)

    def slopes(self, rows: np.ndarray) -> np.ndarray:
        """Return how the levels of some series differ with their traits."""
        return self.model.solve(rows)[1 + sum(self.likeness.sizes) :]

    def effects(self, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Return the effect of each label, given slopes. One that no series has gets NaN."""
        sizes, model = self.likeness.sizes, self.model
        table, block = model.table[:, : 1 + sum(sizes)], model.block[: sum(sizes)]
        model = replace(model, table=table, target=self.levels - self.means @ slopes, block=block)
        effects = model.solve(rows)[1:]
        effects[~np.isin(np.arange(len(effects)), self.codes[rows])] = np.nan
        return effects


def label_effects(codes: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Look up (series, factor) labels. Those that are unknown give NaN."""
    return np.append(effects, np.nan)[codes]


def usual_values(
    found: np.ndarray, unknown: np.ndarray, table: np.ndarray, slopes: np.ndarray, ratios: bool
) -> np.ndarray:
    """Return (series, time) values from `label_effects` and columns, before any constant."""
    labels = np.where(np.isnan(found), unknown, found).sum(axis=-1, keepdims=True)
    return unlinked(labels + np.nan_to_num(table) @ slopes, ratios)

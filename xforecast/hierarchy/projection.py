"""Moving forecasts of series and of their totals as little as will make them agree."""

from __future__ import annotations

import math
import uuid
from dataclasses import dataclass
from functools import partial

import numpy as np
from dask.base import is_dask_collection
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import splu

from xforecast.hierarchy.covariance import Covariance
from xforecast.kernels.forecasting import BATCH_VALUES
from xforecast.kernels.tiles import Array

MOST_ROUNDS = 100  # of sharing out what the bounds cut off
TOLERANCE = 1e-7  # of the largest change that a round makes, as a share of the largest forecast
RIDGE = 1e-10  # keeps the system solvable where totals with no error repeat each other


@dataclass(frozen=True, eq=False)
class Projection:
    """Generalised least squares, solved for one multiplier for each total.

    With forecasts ``y`` of totals and series, error covariance ``W`` and ``C = [I, -sums]``, the
    answer is ``y - W C' (C W C')^-1 C y``.
    """

    sums: csr_array  # (total, series)
    of_totals: Covariance
    of_series: Covariance
    low: np.ndarray  # (series, 1)
    high: np.ndarray

    def __call__(self, values: Array, totals: Array) -> Array:
        """Reconcile (*series, step, origin) forecasts with (total, step, origin) ones."""
        if not (is_dask_collection(values) or is_dask_collection(totals)):
            return _project(self, np.asarray(values), np.asarray(totals))
        import dask.array as da

        lazy, series = da.asarray(values), [f"series {n}" for n in range(values.ndim - 2)]
        # Each block needs every series, so it takes only as many forecasts as then fit.
        whole = lazy.rechunk((*(-1 for _ in series), "auto", "auto"))
        return da.blockwise(
            partial(_project, self),
            (*series, "step", "origin"),
            whole,
            (*series, "step", "origin"),
            da.asarray(totals).rechunk((-1, *whole.chunks[-2:])),
            ("total", "step", "origin"),
            concatenate=True,
            meta=np.empty((0,) * values.ndim),
            name=f"xforecast-reconcile-{uuid.uuid4().hex}",  # so that dask need not hash the arrays
        ).rechunk(lazy.chunks)


def _project(projection: Projection, values: np.ndarray, totals: np.ndarray) -> np.ndarray:
    solver, n_series = _Solver(projection), math.prod(values.shape[:-2])
    made, totals = values.reshape(n_series, -1).astype(float), totals.reshape(len(totals), -1)
    batch = max(BATCH_VALUES // n_series, 1)
    for first in range(0, made.shape[-1], batch):
        some = np.s_[:, first : first + batch]
        made[some] = solver.within_bounds(solver.unbounded(made[some], totals[some]))
    return made.reshape(values.shape)


class _Solver:
    """``C W C'`` is a sparse matrix plus one of low rank, which Woodbury's identity deals with."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        sums, of_totals, of_series = projection.sums, projection.of_totals, projection.of_series
        self.shares = csr_array(diags_array(of_series.own) @ sums.T)
        overlaps = sums @ self.shares
        self.own = of_totals.own + RIDGE * overlaps.diagonal()
        self.own[self.own == 0] = 1  # none of such a total's series can move
        # Eliminating small totals first keeps the factors sparse. The matrix is positive definite,
        # so it needs no pivoting, which would spoil that order.
        self.order = np.argsort(sums.sum(axis=1), kind="stable")
        system = csr_array(overlaps + diags_array(self.own))[self.order][:, self.order]
        self.factors = splu(system.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
        self.shared = of_totals.shared - sums @ of_series.shared
        self.solved = self._solve(self.shared)
        self.core = cho_factor(np.eye(self.shared.shape[-1]) + self.shared.T @ self.solved)

    def unbounded(self, values: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Reconcile (series, forecast) values. A missing total is taken to agree."""
        projection = self.projection
        gaps = np.nan_to_num(totals - projection.sums @ values)
        strengths = cho_solve(self.core, self.solved.T @ gaps)
        multipliers = self._solve(gaps - self.shared @ strengths)
        return values + self.shares @ multipliers - projection.of_series.shared @ strengths

    def within_bounds(self, free: np.ndarray) -> np.ndarray:
        """Clip, and share out what that takes from each total among the series that have room.

        Each round is a step of ascent on the dual problem, and ends within the bounds. If errors
        are unrelated, the rounds lead to the exact constrained least squares.
        """
        projection = self.projection
        held = np.clip(free, projection.low, projection.high)
        unsettled = np.flatnonzero((held != free).any(axis=0))
        free, last = free[:, unsettled], held[:, unsettled]
        multipliers = np.zeros((len(self.own), len(unsettled)))
        enough = TOLERANCE * np.abs(free).max(axis=0)
        for _ in range(MOST_ROUNDS):
            if not len(unsettled):
                break
            lost = projection.sums @ (free - last) - self.own[:, None] * multipliers
            multipliers += self._solve(lost)
            moved = np.clip(free + self.shares @ multipliers, projection.low, projection.high)
            going = np.abs(moved - last).max(axis=0) > enough
            held[:, unsettled] = moved
            unsettled, enough = unsettled[going], enough[going]
            free, last, multipliers = free[:, going], moved[:, going], multipliers[:, going]
        return held

    def _solve(self, gaps: np.ndarray) -> np.ndarray:
        solved = np.empty(gaps.shape)
        solved[self.order] = self.factors.solve(gaps[self.order])
        return solved

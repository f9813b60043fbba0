"""A ridge regression whose blocks of columns each get the penalty that the data supports.

This is a linear mixed model: a block's coefficients are random effects with one variance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

N_ROUNDS = 8
N_PROBES = 64  # the degrees of freedom are exact up to this many columns, and estimated beyond
FIRST_SHARE = 0.1  # of the variance, which each block is expected to explain


@dataclass(frozen=True, eq=False)
class MixedEffects:
    """A table whose first column is the intercept, and the variances learnt from it."""

    table: sparse.csr_array
    target: np.ndarray
    block: np.ndarray  # of each column after the first
    variances: np.ndarray  # of each block's coefficients
    noise: float

    @classmethod
    def of(cls, table: sparse.csr_array, target: np.ndarray, sizes: list[int]) -> MixedEffects:
        """Learn the variances by MacKay's updates. ``sizes`` counts each block's columns."""
        block, n_blocks = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
        expected = FIRST_SHARE * (target.var() or 1)
        variances, noise = np.full(n_blocks, expected), expected
        gram, moment = table.T @ table, table.T @ target
        columns = np.arange(table.shape[1])
        probes = np.zeros((len(columns), min(len(columns), N_PROBES)))
        probes[columns, columns % N_PROBES] = np.random.default_rng(0).choice([-1, 1], len(columns))
        for _ in range(N_ROUNDS):
            system = _factored(gram, penalty := noise / variances[block])
            coef = system.solve(moment)
            inverse = np.vecdot(probes, system.solve(probes))[1:]
            freedom = np.clip(1 - penalty * inverse, 0, 1)
            # The expected variance counts as one more effect, so that none falls to nothing.
            squares = np.bincount(block, coef[1:] ** 2, n_blocks) + expected
            variances = squares / (np.bincount(block, freedom, n_blocks) + 1)
            left = np.sum((target - table @ coef) ** 2) + expected
            noise = left / max(len(target) - freedom.sum(), 1)
        return cls(table, target, block, variances, float(noise))

    def solve(self, rows: np.ndarray) -> np.ndarray:
        """Return the coefficients that some of the rows give."""
        table = self.table[rows]
        system = _factored(table.T @ table, self.noise / self.variances[self.block])
        return system.solve(table.T @ self.target[rows])


def _factored(gram: sparse.sparray, penalty: np.ndarray) -> SuperLU:
    system = sparse.csc_array(gram + sparse.diags_array(np.r_[0, penalty]))
    # It is positive definite, and pivoting would fill it in.
    return splu(system, diag_pivot_thresh=0, options={"SymmetricMode": True})

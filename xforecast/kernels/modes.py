"""Finding the leading modes of a field, on NumPy or dask arrays."""

from __future__ import annotations

import numpy as np
from dask.base import is_dask_collection
from scipy.linalg import eigh

from xforecast.kernels.tiles import Array
from xforecast.process_wide import one_blas_thread

EXACT_SIDE = 1500  # with no more cells or no more times than this, the modes are exact
N_SPARE, N_ROUNDS = 22, 4  # the extra modes and the power iterations of the randomised method
FAINT = 1e-12  # a mode with less than this share of the first one's variance is rounding


def is_exact(n_cells: int, n_times: int) -> bool:
    """Tell whether the modes are exact. If not, they are found in the data's own precision."""
    return min(n_cells, n_times) <= EXACT_SIDE


def leading_scores(weighted: Array, n: int, stepwise: bool) -> Array:
    """Return the (time, mode) strengths of the modes of centred (cell, time) values.

    Each has variance 1, or is 0 if the field has fewer modes. With ``stepwise``, a dask array is
    read several times now, in place of being held in memory later.
    """
    n_cells, n_times = weighted.shape
    if not is_exact(n_cells, n_times):
        singular, vectors = _randomised_svd(weighted, n, stepwise)
        scores = vectors.T * singular.astype(float)
    else:
        weighted = weighted.astype(float, copy=False)
        if n_times <= n_cells:
            scores = _leading_vectors(weighted.T @ weighted, n, scaled=True)
        else:
            scores = weighted.T @ _leading_vectors(weighted @ weighted.T, n, scaled=False)
    variances = (scores**2).mean(axis=0)
    return scores / np.sqrt(np.where(variances > FAINT * variances.max(), variances, np.inf))


def _leading_vectors(products: Array, n: int, scaled: bool) -> Array:
    """Return leading eigenvectors, which if ``scaled`` have the lengths of singular values."""
    size = products.shape[0]
    if not isinstance(products, np.ndarray):
        whole, meta = products.rechunk(-1), np.empty((0, 0))
        return whole.map_blocks(_leading_vectors, n, scaled, chunks=(size, n), meta=meta)
    with one_blas_thread:  # SciPy's and NumPy's own threads would fight over the cores
        values, vectors = eigh(products, subset_by_index=(size - n, size - 1))
    return (vectors * np.sqrt(np.maximum(values, 0)) if scaled else vectors)[:, ::-1]


def _randomised_svd(values: Array, n: int, stepwise: bool) -> tuple[Array, Array]:
    if not is_dask_collection(values):
        from sklearn.utils.extmath import randomized_svd

        with one_blas_thread:
            options = {"n_oversamples": N_SPARE, "n_iter": N_ROUNDS, "random_state": 0}
            return randomized_svd(values, n, **options)[1:]
    from dask.array.linalg import svd_compressed

    return svd_compressed(values, n, "QR", N_ROUNDS, N_SPARE, seed=0, compute=stepwise)[1:]

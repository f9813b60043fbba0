"""Fitting the scale of errors to their step, their conditions and their series.

Errors are (series, step, origin) arrays with NaN for none. Each effect is shrunk toward what is
expected beforehand, by how few independent errors speak for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.isotonic import isotonic_regression

from xforecast.kernels.scales import Widths, farness

N_BLOCKS = 4  # stretches of time, each of which is checked against the others
LARGEST = 6.0  # an error of more scales than this counts as this many
N_ROUNDS = 8  # of Fisher scoring
PENALTIES = 25.0 * 4.0 ** np.arange(6)  # on effects; the least is a prior deviation of 0.2
GROWTH_ERRORS = 3.0  # how many independent errors the growth of naive errors counts as
NAIVE_ERRORS = 4.0  # with this many, the size of naive changes counts as much as they do
CAUTION = 0.5  # a scale from n independent errors is widened by this over n


class NaiveErrors(NamedTuple):
    """What the series' own changes imply: errors of ``size * step ** power``."""

    size: float
    power: float


@dataclass(frozen=True, eq=False)
class FittedWidths:
    """The model of scales, and what the shape of errors is then learnt from."""

    widths: Widths
    own: np.ndarray  # (series, 2): each series' effect, and its trend with the step
    scales: np.ndarray  # of each error, from effects that were fitted to other times
    weights: np.ndarray  # of the errors that have a scale: larger where that is large for the step
    n_independent: float


def fit_widths(
    errors: np.ndarray,
    columns: np.ndarray,
    expected: np.ndarray,
    targets: np.ndarray,
    measured: tuple[int, ...],
    steps: tuple[int, ...],
    naive: NaiveErrors,
) -> FittedWidths:
    """Fit scales for ``steps`` to the errors at the ``measured`` ones.

    Parameters
    ----------
    errors : (series, step, origin) array
    columns : (column, error) array
        The conditions of the errors that are present. It is overwritten.
    expected : array
        The prior effects of the first columns. Only these have trends with the step.
    targets : (step, origin) array
        The tick of each error.
    measured, steps : tuple of int
    naive : NaiveErrors
    """
    present = ~np.isnan(errors)
    series, step, origin = np.nonzero(present)
    sizes, far = np.abs(errors[present]), farness(measured, steps)[step]
    counts = independent_errors(errors)
    n_independent = float(counts[counts > 0].mean()) if counts.any() else 0.0
    usual = _centre(columns)
    effects, own = np.zeros((len(columns), 2)), np.zeros((len(errors), 2))
    effects[: len(expected), 0] = expected
    fitted = held_out = effects[:, 0] @ columns
    if n_independent > N_BLOCKS and sizes.any():
        ticks = targets[step, origin]
        block = np.searchsorted(np.quantile(ticks, np.arange(1, N_BLOCKS) / N_BLOCKS), ticks)
        regression = _Regression(columns, len(expected), far, block, n_independent)
        prior = fitted
        for _ in range(N_ROUNDS):
            growth = _mean_by_step(sizes / np.exp(fitted), step, len(measured))
            ratios = sizes / np.maximum(np.exp(fitted) * growth[step], 1e-300)
            learnt, change, unseen = regression.solve(fitted - prior + _surprise(ratios))
            fitted, held_out = prior + change, prior + unseen
        ratios = sizes / np.maximum(np.exp(fitted) * growth[step], 1e-300)
        own, record, unseen = _own_effects(ratios, series, far, block, len(errors))
        effects, fitted, held_out = effects + learnt, fitted + record, held_out + unseen
    means = _mean_by_step(sizes / np.exp(fitted), step, len(measured))
    growth = _growth(means, counts, measured, steps, naive)
    scales = np.full(errors.shape, np.nan)
    scales[present] = np.exp(held_out) * means[step]
    relative = np.exp(held_out - np.median(held_out)) if len(sizes) else sizes
    weights = np.minimum(np.sqrt(relative), 3)[scales[present] > 0]
    return FittedWidths(Widths(steps, growth, usual, effects), own, scales, weights, n_independent)


def independent_errors(errors: np.ndarray) -> np.ndarray:
    """Estimate how many independent errors each step has.

    Forecasts from nearby origins share their surprises, and so do series that move together.
    """
    present = ~np.isnan(errors)
    values = _equally_large(errors)
    later, earlier = values[..., 1:], values[..., :-1]
    products = [
        (a * b).sum(axis=(0, 2)) for a, b in [(later, earlier), (later,) * 2, (earlier,) * 2]
    ]
    carried = products[0] ** 2 / (products[1] * products[2] + 1e-300)
    n_series = np.count_nonzero(present.any(axis=-1), axis=0)
    per_series = present.sum(axis=(0, 2)) / np.maximum(n_series, 1)
    n_times = np.maximum(per_series * (1 - carried) / (1 + carried), 1)
    # Series that share the direction of their errors share less of their size.
    return n_times * n_series / np.sqrt(n_copies(errors))


def n_copies(errors: np.ndarray) -> float:
    """Estimate how many series err as one, so that together they tell no more than one does."""
    values = _equally_large(errors)
    # The sum of n copies of one series has n times the variance that independent ones would give.
    return max(float((values.sum(axis=0) ** 2).sum() / ((values**2).sum() + 1e-300)), 1)


def _equally_large(errors: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(errors)
    return values / (np.sqrt((values**2).mean(axis=-1, keepdims=True)) + 1e-300)


class _Regression:
    """Ridge regression on the conditions, with the penalty that best predicts unseen blocks."""

    def __init__(
        self, columns: np.ndarray, n_trends: int, far: np.ndarray, block: np.ndarray, count: float
    ) -> None:
        self.n_columns, self.weight = len(columns), count / len(far)
        self.columns, self.n_trends, self.far = columns, n_trends, far
        self.blocks = [np.flatnonzero(block == number) for number in range(N_BLOCKS)]
        tables = (self._table(rows) for rows in self.blocks)
        self.grams = self.weight * np.array([table @ table.T for table in tables])

    def solve(self, response: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the (column, 2) effects, their fit, and the fit of each block from the others."""
        split = np.zeros((N_BLOCKS, len(response)))
        for number, rows in enumerate(self.blocks):
            split[number, rows] = self.weight * (response[rows] - response.mean())
        trending = self.columns[: self.n_trends]
        sums = np.concatenate([split @ self.columns.T, (split * self.far) @ trending.T], axis=1)
        gram, total, eye = self.grams.sum(axis=0), sums.sum(axis=0), np.eye(sums.shape[1])

        def from_others(penalty: float) -> np.ndarray:
            systems = gram - self.grams + penalty * eye
            return np.linalg.solve(systems, (total - sums)[..., None])[..., 0]

        def loss(penalty: float) -> float:
            found = from_others(penalty)
            return float(
                np.einsum("bi,bij,bj", found, self.grams, found) - 2 * np.vdot(found, sums)
            )

        penalty = min(PENALTIES, key=loss)
        found = np.vstack([np.linalg.solve(gram + penalty * eye, total), from_others(penalty)])
        level, trend = found[:, : self.n_columns], found[:, self.n_columns :]
        fits = level @ self.columns + (trend @ trending) * self.far
        unseen = np.empty(len(response))
        for number, rows in enumerate(self.blocks, start=1):
            unseen[rows] = fits[number, rows]
        effects = np.stack([level[0], np.pad(trend[0], (0, self.n_columns - self.n_trends))], 1)
        return effects, fits[0], unseen

    def _table(self, rows: np.ndarray) -> np.ndarray:
        columns = self.columns[:, rows]
        return np.concatenate([columns, columns[: self.n_trends] * self.far[rows]])


def _centre(columns: np.ndarray) -> np.ndarray:
    """Subtract each column's mean in place, with 0 for NaN. Return the means, NaN if none."""
    means = np.full(len(columns), np.nan)
    for number, column in enumerate(columns):
        if (known := ~np.isnan(column)).any():
            means[number] = column[known].mean()
        column[:] = np.where(known, column - means[number], 0)
    return means


def _surprise(ratios: np.ndarray) -> np.ndarray:
    """Return the step of Fisher scoring toward a mean ratio of 1, held back for outliers."""
    return np.minimum(ratios, LARGEST) - 1


def _mean_by_step(sizes: np.ndarray, step: np.ndarray, n_steps: int) -> np.ndarray:
    """Average the sizes at each step, capping those far above the mean."""
    counts = np.maximum(np.bincount(step, minlength=n_steps), 1)
    means = np.bincount(step, sizes, n_steps) / counts
    for _ in range(2):
        means = np.bincount(step, np.minimum(sizes, 2 * LARGEST * means[step]), n_steps) / counts
    return means


def _own_effects(
    ratios: np.ndarray, series: np.ndarray, far: np.ndarray, block: np.ndarray, n_series: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find how far each series' errors run above or below the model, at near and at far steps.

    A series' record counts by how well one block's record foretells another's, over all series.
    Return the (series, 2) effects, their fit, and the fit of each block from the others.
    """
    cell, shape = series * N_BLOCKS + block, (n_series, N_BLOCKS)
    records = []
    for weight in 0.5 - far, 0.5 + far:
        total = np.bincount(cell, weight, np.prod(shape)).reshape(shape)
        mean = np.bincount(cell, weight * ratios, np.prod(shape)).reshape(shape)
        seen = total > 0
        record = np.log(np.clip(mean / np.where(seen, total, 1), 0.1, 10))
        record -= record.sum(axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1)
        records.append(np.where(seen, record, 0))
    near, distant = records
    seen = np.bincount(cell, minlength=np.prod(shape)).reshape(shape) > 0
    n_seen = seen.sum(axis=1, keepdims=True)
    own, unseen = np.zeros((n_series, 2)), np.zeros((*shape, 2))
    for number, record in enumerate([(near + distant) / 2, 2 * (distant - near)]):
        # The covariance between a series' blocks is the part of its record that lasts.
        total, squares = record.sum(axis=1, keepdims=True), (record**2).sum()
        lasting = ((total**2).sum() - squares) / max((n_seen * (n_seen - 1)).sum(), 1)
        if lasting > 0:
            noise = max(squares / seen.sum() / lasting - 1, 0.1)
            own[:, number] = (total / (n_seen + noise))[:, 0]
            unseen[..., number] = (total - record) / (n_seen - seen + noise)
    fit = own[series, 0] + own[series, 1] * far
    return own, fit, unseen[series, block, 0] + unseen[series, block, 1] * far


def _growth(
    means: np.ndarray,
    counts: np.ndarray,
    measured: tuple[int, ...],
    steps: tuple[int, ...],
    naive: NaiveErrors,
) -> np.ndarray:
    """Return the logarithm of the scale at every step, which never falls.

    Where errors are few it starts and grows as naive errors would, and is widened for being
    uncertain.
    """
    wanted, known = np.log(steps), counts > 0
    if not known.any():
        return np.log(2 * naive.size) + wanted * naive.power
    at, means, counts = np.log(measured)[known], means[known], counts[known]
    logs = isotonic_regression(np.log(np.maximum(means, 1e-12)), sample_weight=counts)
    trust = counts[1:] / (counts[1:] + GROWTH_ERRORS)
    rises = trust * np.diff(logs) + (1 - trust) * np.diff(at) * naive.power
    doubt = 1 / (1 + (counts[0] / NAIVE_ERRORS) ** 2)
    first = np.log((1 - doubt) * np.exp(logs[0]) + doubt * naive.size * np.exp(at[0] * naive.power))
    logs = first + np.cumsum([0, *rises]) + np.log1p(CAUTION / np.sqrt(counts * counts[0]))
    beyond = np.maximum(wanted - at[-1], 0) * naive.power
    return np.maximum.accumulate(np.interp(wanted, at, logs) + beyond)

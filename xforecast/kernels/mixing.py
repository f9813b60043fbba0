"""Averaging a combined forecast with pretrained networks, which bring their own quantiles."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from xforecast.kernels.quantile_tables import QuantileTable

MIXTURE = "mixture"  # what an ensemble that has networks returns beside its point forecasts


@dataclass(frozen=True, eq=False)
class Mixture:
    """Outcomes of equal rank are averaged, so the mean is the average of the means."""

    centre: np.ndarray  # (series, step, origin): what a calibration spreads its errors around
    tables: tuple[QuantileTable, ...]
    weights: np.ndarray  # (1 + table, series, step, origin), the centre's first
    mean: np.ndarray

    @classmethod
    def of(
        cls, others: np.ndarray, tables: tuple[QuantileTable, ...], shares: list[float]
    ) -> Mixture:
        """Weigh the others' combination and each table. Those present take the rest's shares."""
        means = np.array([others, *(table.mean() for table in tables)])
        weights = np.isfinite(means) * np.reshape(shares, (-1, 1, 1, 1))
        total = weights.sum(axis=0)
        weights /= np.where(total > 0, total, np.nan)
        mean = (weights * np.where(weights > 0, means, 0)).sum(axis=0)
        return cls(np.where(np.isfinite(others), others, mean), tables, weights, mean)

    def outcomes(
        self,
        around_centre: np.ndarray,
        scores: np.ndarray,
        at: tuple[slice, slice],
        counts: np.ndarray,
    ) -> np.ndarray:
        """Average (series, origin, step, draw) outcomes with the tables' at the same scores.

        Series that are ``counts`` get whole numbers wherever the outcomes around the centre are.
        """
        series, origins = at
        parts = [around_centre]
        for table in self.tables:
            values = table.values.swapaxes(1, 2)[at]
            part = replace(table, values=values, low=table.low[series], high=table.high[series])
            parts.append(part.at(scores))
        weights = self.weights[:, series, :, origins].swapaxes(2, 3)[..., None]
        mixed = (weights * np.where(weights > 0, parts, 0)).sum(axis=0)
        np.rint(mixed, out=mixed, where=counts[..., None] & (around_centre % 1 == 0))
        return np.clip(mixed, part.low[..., None], part.high[..., None], out=mixed)

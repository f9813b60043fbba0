"""Stored predictions that show whether a loaded estimator still behaves as the saved one did."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from xforecast.features.columns import Column
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.regression import Regression
from xforecast.hierarchy.reconciled import Reconciled
from xforecast.process_wide import catching_warnings
from xforecast.storage.sklearn_internals import contents

MOST_PROBED = 8  # learners of each fit; an upgrade changes all learners of a kind alike
N_ROWS = 16
TOLERANCE = 1e-4  # allows for float32 sums on another processor

#: A learner's flat position, rows of its table, and its predictions for them.
Probe = tuple[int, np.ndarray, np.ndarray]


def regressions(fitted: Fitted) -> list[Regression]:
    """List the forecasters that may hold estimators, in the order that probes are stored."""
    parts = [part for model in fitted.models for part in model.forecaster.walk()]
    totals = (total for part in parts if isinstance(part, Reconciled) for total in part.totals)
    parts += [part for total in totals for part in total.forecaster.walk()]
    return [part for part in parts if isinstance(part, Regression)]


def make_probes(fit: Regression) -> Iterator[Probe]:
    """Record what some of a fit's estimators predict for made-up rows."""
    if "learner" not in fit.parameters:
        return
    fitted = np.flatnonzero(fit.parameters["n_rows"])
    chosen = np.linspace(0, len(fitted) - 1, min(len(fitted), MOST_PROBED)).astype(int)
    for place in fitted[chosen].tolist():
        rows = _made_up_rows(fit, place)
        if not _accepts(fit, place, rows):  # a pipeline may refuse a sign or a category
            rows = rows[[_accepts(fit, place, row[None]) for row in rows]]
        yield place, rows, _predict(fit, place, rows)


def check_probe(fit: Regression, probe: Probe) -> None:
    """Raise if a learner no longer predicts what was recorded."""
    place, rows, expected = probe
    found = _predict(fit, place, rows)
    sizes = np.abs(expected[np.isfinite(expected)])
    typical = np.median(sizes) if len(sizes) else 0
    if found.shape != expected.shape or not np.allclose(
        found, expected, TOLERANCE, TOLERANCE * typical, equal_nan=True
    ):
        raise ValueError("its predictions differ from those recorded when it was saved")


def _made_up_rows(fit: Regression, place: int) -> np.ndarray:
    """Draw rows of every magnitude, and near the training data where a scaler tells of it."""
    columns, rng = _columns(fit, place), np.random.default_rng(place)
    noise = rng.normal(size=(N_ROWS, len(columns)))
    rows = np.exp(noise) * np.logspace(-2, 5, N_ROWS)[:, None]
    rows[1::4] = noise[1::4]
    for part, _ in contents(fit.parameters["learner"].flat[place]):
        state: dict[str, Any] = getattr(part, "__dict__", {})
        centre, scale = state.get("centre_", state.get("mean_", 0)), state.get("scale_", 0)
        if np.shape(centre) == np.shape(scale) == (len(columns),):
            rows[::2] = np.nan_to_num(centre) + np.nan_to_num(scale, posinf=0) * noise[::2]
            break
    for number, column in enumerate(columns):
        if column.categorical or column.level is not None:
            n_codes = len(fit.design.channel_levels[column.channel]) if column.categorical else 2
            rows[:, number] = rng.integers(max(n_codes, 1), size=N_ROWS)
    if fit.engine.accepts_missing:
        rows[-2:, ::2] = np.nan
    return rows


def _columns(fit: Regression, place: int) -> tuple[Column, ...]:
    return fit.engine.tables[place % len(fit.engine.tables)].predictors


def _predict(fit: Regression, place: int, rows: np.ndarray) -> np.ndarray:
    if not len(rows):
        return np.empty(0)
    table = fit.engine.present(rows.copy(), _columns(fit, place))
    with catching_warnings():  # made-up rows may lie outside any range
        return np.asarray(fit.parameters["learner"].flat[place].predict(table), float)


def _accepts(fit: Regression, place: int, rows: np.ndarray) -> bool:
    try:
        _predict(fit, place, rows)
    except Exception:
        return False
    return True

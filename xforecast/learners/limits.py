"""Refusing, before any work, the jobs that a learner cannot do or finish."""

from __future__ import annotations

import math

from sklearn.base import BaseEstimator

from xforecast.learners import traits
from xforecast.learners.engine import Engine
from xforecast.learners.estimator_engine import EstimatorEngine
from xforecast.memory import available_memory
from xforecast.threads import active_client, n_threads

#: The most rows for learners whose time grows with the square or the cube of their number.
MOST_ROWS = {
    "GaussianProcess": 5_000,
    "GaussianProcessRegressor": 5_000,
    "KernelRidge": 20_000,
    "SVR": 50_000,
    "NuSVR": 50_000,
}


def check_options(engine: Engine, validates: bool, samples: bool) -> None:
    """Refuse options that the learner would otherwise ignore."""
    estimator, design = engine.estimator, engine.design
    name = traits.name_of(estimator)
    if validates and not traits.stops_early(estimator):
        raise ValueError(
            f"validation= drives early stopping, which {name} does not offer here. Use it with "
            "'boost', 'mlp' or 'rnn', or score a model with crossval or backtest."
        )
    if not isinstance(engine, EstimatorEngine):
        if samples:
            raise ValueError(f"{name} never holds its rows in memory, so leave sample= out.")
        return
    if design.weights and not traits.takes(estimator, "sample_weight"):
        raise ValueError(
            f"{name} takes no sample weights. Choose another learner, or set the response to NaN "
            "where it should not count."
        )
    if design.multioutput and not traits.predicts_many_targets(estimator):
        raise ValueError(
            f"{name} predicts one value at a time. Use strategy='direct', or a learner such as "
            "'linear', 'tree', 'bag' or 'mlp'."
        )
    if not engine.tables[0].predictors:
        raise ValueError(f"{name} needs a predictor. Give response_lags, predictors or features.")


def check_size(engine: EstimatorEngine, n_rows: int, n_gathered: int, lazy: bool) -> None:
    """Refuse a learner of ``n_rows``, among ``n_gathered`` held at once, if it cannot finish."""
    for part in traits.parts(engine.estimator):
        most = next((most for name, most in MOST_ROWS.items() if traits.is_a(part, name)), n_rows)
        if n_rows > most:
            raise ValueError(
                f"{type(part).__name__} would get about {n_rows:,} rows, and cannot finish over "
                f"{most:,} in reasonable time. Use learner='kernel', which approximates it, or "
                f"draw rows with sample={most * 4 // 5}."
            )
    columns = engine.tables[0].columns
    # The table and a copy for each step being fitted, beside the series and the rows' bookkeeping.
    copies = 0 if engine.draws_batches else 2 + min(n_threads(), len(engine.tables))
    table = copies * n_rows * _widest(engine.estimator, len(columns))
    needed = 8 * (table + n_gathered * (2 * len({column.channel for column in columns}) + 12))
    if needed > 2**28 and needed > (available := _available_memory(lazy)):
        sample = int(float(f"{n_rows * available / needed / 4:.0e}"))
        raise MemoryError(
            f"This learner needs its {n_rows:,} rows of {len(columns):,} columns in memory, about "
            f"{needed / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free. Train on a seeded "
            f"sample of the rows with sample={sample}, "
            "or use learner='linear', which streams."
        )


def _widest(estimator: BaseEstimator, n_columns: int) -> int:
    """Count the columns of the widest table that a learner builds from its own."""
    widths = [n_columns]
    for part in traits.parts(estimator):
        if traits.is_a(part, "Nystroem", "RBFSampler"):
            widths.append(n_columns + part.n_components)
        elif traits.is_a(part, "CubicSplines", "SplineTransformer"):
            widths.append(n_columns * (part.n_knots + 3))
    return max(widths)


def _available_memory(lazy: bool) -> float:
    """Return what the smallest worker has, if the fit is for a cluster, or else what is free."""
    if not lazy or (client := active_client()) is None:
        return available_memory()
    # An adaptive cluster may have no workers yet, and nothing is known of those to come.
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return min((worker["memory_limit"] or math.inf for worker in workers), default=math.inf)

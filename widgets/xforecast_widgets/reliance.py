"""How much one learner relies on each predictor, by the best measure that it offers."""

from __future__ import annotations

from typing import cast

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from xforecast_widgets.series import Series

SHUFFLED_ROWS = 128
MOST_SHUFFLED = 64  # columns; the table to predict grows with their square


def reliance(series: Series, step: int) -> tuple[xr.DataArray | None, str]:
    """Return a number for each predictor if there is any, and a sentence on what they are."""
    prepared, model = series.prepared, series.model.members[0]
    names = [column.name for column in prepared.columns(step)[:-1]]
    labels = {str(dim): prepared.data[dim] for dim in model.learner_dims}
    if not names or not hasattr(model, "n_rows"):
        return None, "There is no learner to show: this is a baseline."
    for dim, label in labels.items():
        if label.values[()] not in model.n_rows.get_index(dim):
            return None, f"The model has no learner for {dim} {label.values}."
    rows = model.n_rows.sel(horizon=step).sel(labels).item()
    if not rows:
        return None, "This series had no complete rows to fit this step."
    source = f"the learner of step {step}, trained on {rows:,} rows"
    try:
        coefficients = cast(xr.DataArray, model.coefficients).sel(horizon=step).sel(labels)
    except AttributeError:
        pass
    else:
        marks = (
            *(f"{name}=" for name in prepared.prepared_categorical_predictors if name in names),
        )
        used = set(names)
        kept = [n in used or n.startswith(marks) for n in coefficients["predictor"].values.tolist()]
        return coefficients[kept], f"Coefficients of {source}, in the units of the table."

    learner = model.learner(step, **labels)
    # A pipeline has none, rightly: its last step may not see the table's columns.
    if hasattr(learner, "feature_importances_"):
        return _named(
            learner.feature_importances_, names, "importance"
        ), f"Importances of {source}."
    complete = np.flatnonzero(series.complete(step))[-SHUFFLED_ROWS:]
    if len(names) > MOST_SHUFFLED or len(complete) < 2:
        return None, "This learner has neither coefficients nor importances."
    table = prepared.frame(step, slice(complete[0], complete[-1] + 1)).iloc[complete - complete[0]]
    effects = _shuffling_effects(learner, table[names], prepared.horizon.index(step))
    return _named(effects, names, "RMS change when shuffled"), (
        f"How far the predictions of {source}, move when a column is shuffled among the last "
        f"{len(table)} usable rows. It has no coefficients or importances of its own."
    )


def _shuffling_effects(learner: BaseEstimator, table: pd.DataFrame, output: int) -> np.ndarray:
    """Predict the table and a copy for each shuffled column, all in one call."""
    n_rows, n_columns = table.shape
    order, columns = np.random.default_rng(0).permutation(n_rows), {}
    for place, name in enumerate(table):
        copies = np.tile(table[name].to_numpy(), (n_columns + 1, 1))
        copies[place + 1] = copies[0, order]
        columns[name] = copies.ravel()
    stacked = pd.DataFrame(columns)
    by_name = hasattr(learner, "feature_names_in_")
    made = np.asarray(learner.predict(stacked if by_name else stacked.to_numpy()))
    made = made.reshape(n_columns + 1, n_rows, -1)
    made = made[..., output if made.shape[-1] > 1 else 0]
    return np.sqrt(np.mean((made[1:] - made[0]) ** 2, axis=1))


def _named(values: ArrayLike, names: list[str], name: str) -> xr.DataArray:
    return xr.DataArray(values, {"predictor": names}, name=name)

"""How much one learner relies on each predictor, by the best measure that it offers."""

from __future__ import annotations

import itertools
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator

from xforecast import Column
from xforecast_widgets.bars import Bar, bars_html
from xforecast_widgets.kinds import columns_by_kind
from xforecast_widgets.markup import (
    Markup,
    counted,
    joined,
    note,
    role_class,
    signed_text,
    tag,
    value_text,
)
from xforecast_widgets.members import whose_html
from xforecast_widgets.series import Scene

MOST_ROWS = 5000  # of the latest, that a column's spread is measured on
SHUFFLED_ROWS = 128
MOST_SHUFFLES = 128  # the table to predict grows with these times the columns
MOST_BARS = 16


class Reliance(NamedTuple):
    """Bars that can be compared, the headings of their two values, and what they measure."""

    bars: list[Bar]
    headings: tuple[str, str]
    meaning: str


def learner_html(scene: Scene) -> Markup:
    """Draw how much the step's learner relies on each predictor, the most first."""
    series, step, whose = scene.series, scene.learner_step, whose_html(scene, "learner")
    if "Learner" not in dict(scene.subject.tables.settings):
        return joined([whose, note("This model is not a regression, so it has no learner.")])
    shown = scene.subject.shown if scene.subject.is_combination else None
    model = series.model.members[shown.number if shown else 0]
    labels = {str(dim): series.prepared.data[dim] for dim in model.learner_dims}
    for dim, label in labels.items():
        if label.values[()] not in model.n_rows.get_index(dim):
            return note(f"The model has no learner for {dim} {label.values}.")
    if not (rows := model.n_rows.sel(horizon=step).sel(labels).item()):
        return note("This series had no complete rows to fit this step.")

    columns = columns_by_kind(scene.subject, step)[:-1]
    if hasattr(model, "coefficients"):
        coefficients = cast(xr.DataArray, model.coefficients).sel(horizon=step).sel(labels)
        measured = _effects(
            coefficients.to_series(), columns, series.tables.frame(step, slice(-MOST_ROWS, None))
        )
    elif hasattr(learner := model.learner(step, **labels), "feature_importances_"):
        # A pipeline has none, rightly: its last step may not see the table's columns.
        measured = _importances(learner, columns)
    elif len(complete := np.flatnonzero(series.complete(step))[-SHUFFLED_ROWS:]) > 1:
        table = series.tables.frame(step, slice(complete[0], complete[-1] + 1))
        output = series.tables.horizon.index(step)
        measured = _shuffled(learner, columns, table.iloc[complete - complete[0], :-1], output)
    else:
        return note("This series has too few complete rows to try the learner on.")

    bars = sorted(measured.bars, key=lambda bar: -abs(np.nan_to_num(bar.size)))
    source = tag("b", f"The learner of step {step}, trained on {counted(rows, 'row')}. ")
    parts = [note(source, measured.meaning), bars_html(bars[:MOST_BARS], ("", *measured.headings))]
    if rest := bars[MOST_BARS:]:
        most = value_text(abs(np.nan_to_num(rest[0].size)), 3)
        parts.append(note(f"And {len(rest):,} more, at most {most} in size."))
    return joined([whose, *parts])


def _effects(coefficients: pd.Series, columns: list[Column], table: pd.DataFrame) -> Reliance:
    """Put coefficients on one scale, by how far each column moves the prediction."""
    bars = []
    for column in columns:
        values = table[column.name].to_numpy()
        values = values[~pd.isna(values)]
        if column.categorical:
            mark = f"{column.name}="
            levels = coefficients[coefficients.index.str.startswith(mark)]
            names = levels.index.str.removeprefix(mark)
            if values.dtype.kind in "fiu":
                effects = levels.set_axis(_numbers(names).astype(values.dtype)).reindex(values)
            else:
                effects = levels.set_axis(names).reindex(values.astype(str))
            size = effects.std(ddof=0)
            text, aside = f"±{value_text(size, 3)}", counted(len(levels), "level")
        else:
            size = coefficients[column.name] * values.std(dtype=float) if len(values) else np.nan
            text, aside = signed_text(size), value_text(coefficients[column.name], 3)
        if (values == values[:1]).all():
            size, text = np.nan, "constant"
        bars.append(Bar(column.name, size, text, aside, role_class(column.role)))
    meaning = (
        "An effect is how far the prediction moves, in the table's units, when a column rises by "
        "its standard deviation in this series."
    )
    return Reliance(bars, ("Effect", "Coefficient"), meaning)


def _numbers(names: pd.Index) -> pd.Index:
    """Read the levels of a category that the table holds as numbers."""
    return pd.to_numeric(names.map(lambda name: {"False": 0, "True": 1}.get(name, name)))


def _importances(learner: BaseEstimator, columns: list[Column]) -> Reliance:
    bars = [
        Bar(column.name, float(size), value_text(float(size), 3), cls=role_class(column.role))
        for column, size in zip(columns, learner.feature_importances_, strict=True)
    ]
    return Reliance(bars, ("Importance", ""), "These are its own feature importances.")


def _shuffled(
    learner: BaseEstimator, columns: list[Column], table: pd.DataFrame, output: int
) -> Reliance:
    """Predict the table, and a copy for each group of shuffled columns, all in one call."""
    groups, n_rows = _groups(columns), len(table)
    order, stacked = np.random.default_rng(0).permutation(n_rows), {}
    for place, group in enumerate(groups, 1):
        for column in group:
            copies = np.tile(table[column.name].to_numpy(), (len(groups) + 1, 1))
            copies[place] = copies[0, order]
            stacked[column.name] = copies.ravel()
    frame, by_name = pd.DataFrame(stacked), hasattr(learner, "feature_names_in_")
    made = np.asarray(learner.predict(frame if by_name else frame.to_numpy()))
    made = made.reshape(len(groups) + 1, n_rows, -1)
    made = made[..., output if made.shape[-1] > 1 else 0]
    sizes = np.sqrt(np.mean((made[1:] - made[0]) ** 2, axis=1))
    bars = []
    for (first, *rest), size in zip(groups, sizes, strict=True):
        name = f"{first.name} to {rest[-1].name.rpartition('_')[2]}" if rest else first.name
        bars.append(Bar(name, size, value_text(size, 3), cls=role_class(first.role)))
    meaning = (
        "An effect is how far its predictions move, in the table's units, when a column is "
        f"shuffled among this series' last {n_rows} complete rows."
    )
    return Reliance(bars, ("Effect", ""), meaning)


def _groups(columns: list[Column]) -> list[list[Column]]:
    """Take each column alone or, of very many, a few adjacent ones of a variable together."""
    size = -(-len(columns) // MOST_SHUFFLES)
    alike = [list(same) for _, same in itertools.groupby(columns, lambda c: (c.variable, c.role))]
    return [same[start : start + size] for same in alike for start in range(0, len(same), size)]

"""The tabs that set a model's predictions against the data."""

from __future__ import annotations

from typing import Any

import numpy as np

from xforecast import plot
from xforecast_widgets.figures import RULE, chart
from xforecast_widgets.markup import Markup, counted, joined, note, tag, value_text
from xforecast_widgets.series import Scene

PIXELS_A_TIME = 2.4
IN_SAMPLE = (
    "the model was trained on these times, so expect larger errors on new data. Inspect later "
    "data, or use crossval."
)


def predictions_html(scene: Scene) -> Markup:
    """Draw a step's predictions over the observations, around the chosen row."""
    series, dim, times = scene.series, scene.subject.dim, scene.subject.times
    most = int(scene.width / PIXELS_A_TIME)
    start = max(min(scene.row - most // 2, len(times) - most), 0)
    rows = slice(start, start + most)
    predicted = series.predicted.sel(horizon=scene.step).isel({dim: rows})
    if not predicted.count():
        return note("This series has no predictions here: it lacks data, or a learner.")
    trained = series.in_training[rows]
    mixed = trained.any() and not trained.all()
    keys = {"observed": "xf-observed", "predicted": "xf-up"} | (
        {"in-sample": "xf-shade"} if mixed else {}
    )
    with chart(scene.width, keys) as (ax, drawn):
        plot.predicted(series.observed.isel({dim: rows}), predicted, ax=ax)
        if mixed:
            x = np.asarray(ax.lines[0].get_xdata())
            span: Any = {"transform": ax.get_xaxis_transform(), "linewidth": 0, "zorder": 0}
            ax.fill_between(x, 0, 1, where=trained, color=RULE, alpha=0.5, **span)
    first, last = scene.subject.texts(times[rows][[0, -1]])
    text = f"Predictions made {counted(scene.step, 'step')} ahead, for {first} to {last}. "
    text += "Choose a row in the table to move there." * (len(times) > most)
    return joined([note(text), _sample_note(trained), *drawn])


def errors_html(scene: Scene) -> Markup:
    """Draw each step's error, keeping times that the model was trained on apart from the rest."""
    series, dim, step = scene.series, scene.subject.dim, scene.step
    squares = (series.predicted - series.observed.variable) ** 2
    units = {key: value for key, value in series.predicted.attrs.items() if key == "units"}
    losses, trained = {}, series.in_training
    for label, wanted in (("in-sample", trained), ("out-of-sample", ~trained)):
        if (part := squares.isel({dim: wanted})).count():
            losses[label] = (part.mean(dim) ** 0.5).drop_attrs().rename("RMSE").assign_attrs(units)
    if not losses:
        return note("This series has no errors to show: it lacks data, or a learner.")
    with chart(scene.width, dict(zip(losses, ("xf-up", "xf-down"), strict=False))) as (ax, drawn):
        plot.error_by_step(losses, ax=ax)
        ax.axvline(step, color=RULE, linewidth=12, zorder=0)
        ax.margins(0.03, 0.08)
        ax.set_ylim(bottom=0)
    scores = [f"{value_text(v.sel(horizon=step).item(), 3)} {label}" for label, v in losses.items()]
    text = f"Root mean squared error at step {step}: {', '.join(scores)}."
    kinds = np.array([label == "in-sample" for label in losses])
    return joined([note(text), _sample_note(kinds), *drawn])


def _sample_note(trained: np.ndarray) -> Markup:
    if trained.all():
        return note(tag("b", "In-sample: "), IN_SAMPLE, kind="warning")
    if trained.any():
        return Markup()
    return note(tag("b", "Out-of-sample: "), "the model was trained on none of these values.")

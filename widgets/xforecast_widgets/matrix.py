"""The picture of which predictors each step uses."""

from __future__ import annotations

import itertools

import numpy as np

from xforecast_widgets.kinds import columns_by_kind
from xforecast_widgets.markup import (
    BOLD,
    Markup,
    joined,
    note,
    picture,
    role_class,
    runs,
    shortened,
    tag,
    text_width,
)
from xforecast_widgets.members import whose_html
from xforecast_widgets.series import Scene
from xforecast_widgets.subject import Subject

TOP, LINE = 24, 19
MOST_LINES = 28  # beyond this, adjacent predictors used by the same steps share a line


def matrix_html(scene: Scene) -> Markup:
    """Draw a line for each predictor, filled at the steps that use it."""
    subject, step, whose = scene.subject, scene.learner_step, whose_html(scene, "design")
    if not (lines := _lines(subject)):
        return joined([whose, note("No step has any predictor.")])
    steps, longest = subject.tables.horizon, max(text_width(name, BOLD) for name, _, _ in lines)
    left = min(longest + 12, 0.55 * scene.width)
    pitch, chosen = min((scene.width - left - 10) / len(steps), 80.0), steps.index(step)
    height, every = TOP + LINE * len(lines) + 4, int(np.ceil(28 / pitch))
    parts = [
        tag("rect", cls="xf-band", x=left + chosen * pitch, width=pitch, height=height, rx=4),
        tag("text", "Step", cls="xf-flag", x=left - 10, y=15, text_anchor="end"),
    ]
    parts += [
        tag("text", number, cls="xf-tick", x=left + (place + 0.5) * pitch, y=15)
        for place, number in enumerate(steps)
        if place == chosen or (place % every == 0 and abs(place - chosen) >= every)
    ]
    for number, (name, role, used) in enumerate(lines):
        label = tag("title", name), shortened(name, left - 11, BOLD)
        line = [
            tag("text", *label, cls="xf-lane", x=left - 10, y=13),
            tag("path", cls="xf-rule", d=f"M{left:.1f} 9.5h{pitch * len(steps):.1f}"),
            *_cells(used, left, pitch),
        ]
        shift = f"translate(0 {TOP + LINE * number})"
        parts.append(tag("g", *line, cls=role_class(role), transform=shift))
    n_used, n_all = len(subject.tables.columns(step)) - 1, len(subject.tables.columns())
    summary = f"Step {step} uses {n_used:,} of {n_all:,} predictors. "
    text = note(
        tag("b", summary),
        "Lags count back from the origin, so all steps share them. What is known ahead is "
        "read near the target, so it can move with the step.",
    )
    drawn = picture(*parts, width=scene.width, height=height, aria_label=summary)
    return joined([whose, text, tag("div", drawn, cls="xf-matrix")])


def _lines(subject: Subject) -> list[tuple[str, str, np.ndarray]]:
    """List each line's name, its role, and the places of the steps that use it."""
    columns, used = columns_by_kind(subject), subject.uses

    def kind(place: int) -> object:
        column = columns[place]
        alike = column.variable, column.role, used[place].tobytes()
        return alike if len(columns) > MOST_LINES else place

    lines = []
    for _, (first, *rest) in itertools.groupby(range(len(columns)), kind):
        last = columns[rest[-1]].name.rpartition("_")[2] if rest else ""
        name = f"{columns[first].name} to {last} ({len(rest) + 1})" if rest else columns[first].name
        lines.append((name, columns[first].role, np.flatnonzero(used[first])))
    return lines


def _cells(places: np.ndarray, left: float, pitch: float) -> list[Markup]:
    spans, gap = ([(place, place) for place in places], 3) if pitch >= 10 else (runs(places), 0)
    edges = [(left + a * pitch + gap / 2, (b - a + 1) * pitch - gap) for a, b in spans]
    return [tag("rect", cls="xf-cell", x=x, y=2, width=w, height=15, rx=3) for x, w in edges]

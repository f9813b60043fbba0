"""The picture of which predictors each step uses."""

from __future__ import annotations

import itertools
from functools import cached_property

import numpy as np

from xforecast import Prepared
from xforecast_widgets.markup import Markup, joined, note, role_class, runs, shortened, tag

WIDTH, LEFT, TOP, LINE = 920, 250, 24, 19
MOST_LINES = 28  # beyond this, adjacent predictors used by the same steps share a line


class Matrix:
    """Draws the grid once. Only the band over the chosen step moves."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._steps = prepared, prepared.horizon
        self._pitch = min((WIDTH - LEFT - 10) / len(self._steps), 80.0)

    def html(self, step: int) -> Markup:
        """Draw a line for each predictor, filled at the steps that use it."""
        lines, pitch = self._lines, self._pitch
        if not lines:  # a baseline that auto chose
            return note("No step has any predictor.")
        height, chosen = TOP + LINE * len(lines) + 4, self._steps.index(step)
        band = tag("rect", cls="xf-band", x=LEFT + chosen * pitch, width=pitch, height=height, rx=4)
        every = int(np.ceil(28 / pitch))
        numbers = [
            tag("text", number, cls="xf-tick", x=LEFT + (place + 0.5) * pitch, y=15)
            for place, number in enumerate(self._steps)
            if place == chosen or (place % every == 0 and abs(place - chosen) >= every)
        ]
        heading = tag("text", "Step", cls="xf-flag", x=LEFT - 10, y=15, text_anchor="end")
        picture = tag("svg", band, heading, *numbers, *lines, viewBox=f"0 0 {WIDTH} {height}")
        n_used, n_all = len(self._prepared.columns(step)) - 1, len(self._prepared.columns())
        text = note(
            tag("b", f"Step {step} uses {n_used:,} of {n_all:,} predictors. "),
            "Lags count back from the origin, so all steps share them. What is known ahead is "
            "read near the target, so it can move with the step.",
        )
        return joined([text, tag("div", picture, cls="xf-matrix")])

    @cached_property
    def _lines(self) -> list[Markup]:
        columns = self._prepared.columns()
        used = self._prepared.prepared_predictors_per_horizon.to_numpy().T

        def kind(place: int) -> object:
            column = columns[place]
            alike = column.variable, column.role, used[place].tobytes()
            return alike if len(columns) > MOST_LINES else place

        lines = []
        for number, (_, group) in enumerate(itertools.groupby(range(len(columns)), kind)):
            first, *rest = group
            last = columns[rest[-1]].name.rpartition("_")[2] if rest else ""
            name = f"{columns[first].name} to {last}" if rest else columns[first].name
            label = tag("title", name), shortened(name, 30)
            parts = [
                tag("text", *label, cls="xf-lane", x=LEFT - 10, y=13),
                tag("path", cls="xf-rule", d=f"M{LEFT} 9.5h{self._pitch * len(self._steps):.1f}"),
                *self._cells(np.flatnonzero(used[first])),
            ]
            shift = f"translate(0 {TOP + LINE * number})"
            lines.append(tag("g", *parts, cls=role_class(columns[first].role), transform=shift))
        return lines

    def _cells(self, places: np.ndarray) -> list[Markup]:
        pitch, apart = self._pitch, self._pitch >= 10
        spans, gap = ([(place, place) for place in places], 3) if apart else (runs(places), 0)
        edges = [(LEFT + a * pitch + gap / 2, (b - a + 1) * pitch - gap) for a, b in spans]
        return [tag("rect", cls="xf-cell", x=x, y=2, width=w, height=15, rx=3) for x, w in edges]

"""A map of a grid, on which a click chooses a cell."""

from __future__ import annotations

import base64
import io
from collections.abc import Hashable, Iterator
from functools import lru_cache

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from xforecast_widgets.markup import Markup, joined, note, tag, value_text
from xforecast_widgets.rulers import Ruler
from xforecast_widgets.sample import SKILL_MEANING, Sample
from xforecast_widgets.sensor import Click, clickable
from xforecast_widgets.series import Scene

LEAST_HEIGHT, MOST_HEIGHT = 90, 210
GUTTER = 46  # for the labels on the left


class Map:
    """Draws each cell as one pixel, in the order of the labels. The browser enlarges them."""

    def __init__(self, up: Ruler, across: Ruler) -> None:
        self._up, self._across = up, across
        self.orders = {up.dim: up.order[::-1], across.dim: across.order}
        self._painted = lru_cache(1)(_painted)  # choosing a cell moves only the marker

    def cell(self, click: Click) -> dict[Hashable, int]:
        """Return the position of the clicked cell, even if the map was too coarse to draw it."""
        return {
            dim: int(order[min(max(int(share * len(order)), 0), len(order) - 1)])
            for (dim, order), share in zip(self.orders.items(), (click.y, click.x), strict=True)
        }

    def html(self, scene: Scene, sample: Sample, skill: bool) -> Markup:
        """Draw the data at the chosen row, or the skill at the chosen step."""
        subject = scene.subject
        if skill:
            title, units = f"Skill at step {scene.step}", "%"
            text = f"{SKILL_MEANING} {sample.scored_on} "
        else:
            title = f"{subject.name} at {subject.texts([subject.times[scene.row]])[0]}"
            units, text = f" {subject.response.attrs.get('units', '')}".rstrip(), ""
        text += f"One cell in {sample.stride} is drawn each way. " * (sample.stride > 1)
        image, scale = self._painted(sample, skill, scene.step if skill else scene.row)
        key = tag("span", scale, units, cls="xf-scale")
        side = tag("div", tag("b", title), key, note(text, "Click to choose a cell."))
        return tag("div", self._framed(scene, sample, image, title), side, cls="xf-atlas")

    def _framed(self, scene: Scene, sample: Sample, image: str, title: str) -> Markup:
        up, across = self._up, self._across
        spans = [np.ptp(r.values) * (1 + 1 / len(r.values)) or 1 for r in (up, across)]
        shape = spans[0] / spans[1]
        width = min(scene.width - GUTTER, max(MOST_HEIGHT / shape, 160))
        height = np.clip(width * shape, LEAST_HEIGHT, MOST_HEIGHT)
        # The last row and column of a coarse map may stand for fewer cells than the rest.
        down, over = (len(sample.kept[d]) * sample.stride / len(o) for d, o in self.orders.items())
        size = f"width: {over:.2%}; height: {down:.2%}"
        pixels = Markup(
            tag("img", src=image, alt=f"Map of {title}", style=size).removesuffix("</img>")
        )
        x, y = (_share(r, scene.series.positions[r.dim]) for r in (across, up))
        marker = tag("i", cls="xf-marker", style=f"left: {x:.2%}; bottom: {y:.2%}")
        ticks = [*_ticks(up, "bottom", height / 34), *_ticks(across, "left", width / 70)]
        cells = tag("div", pixels, cls="xf-cells", data_pick=clickable("cell")["data_pick"])
        box = f"width: {width:.0f}px; aspect-ratio: {width / height:.3f}"
        return tag("div", cells, marker, *ticks, cls="xf-map", style=box)


def _share(ruler: Ruler, position: int) -> float:
    return float(ruler.ranks[position] + 0.5) / len(ruler.order)


def _ticks(ruler: Ruler, side: str, most: float) -> Iterator[Markup]:
    """Label round numbers along an edge. Cells are drawn evenly, however they are spaced."""
    values, ranks = ruler.values, np.arange(len(ruler.values))
    for tick in MaxNLocator(max(int(most), 2), steps=[1, 2, 3, 5, 10]).tick_values(
        *values[[0, -1]]
    ):
        if values[0] <= tick <= values[-1]:
            rank = np.interp(tick, values, ranks)
            turns = round((values[round(rank)] - ruler.labels[ruler.order[round(rank)]]) / 360)
            place = f"{side}: {(rank + 0.5) / len(values):.2%}"
            yield tag(
                "span", f"{round(tick, 9) - 360 * turns + 0:g}", cls=f"xf-{side}", style=place
            )


def _painted(sample: Sample, skill: bool, step_or_row: int) -> tuple[str, Markup]:
    """Return the address of the picture, and its colour scale."""
    values = 100 * sample.scores(step_or_row).skill if skill else sample.values(step_or_row)
    name, low, high = _colours(values, skill)
    stops = ", ".join(map(to_hex, colormaps[name](np.linspace(0, 1, 9))))
    ramp = tag("i", cls="xf-ramp", style=f"background: linear-gradient(to right, {stops})")
    image = _png(colormaps[name]((values - low) / (high - low or 1), bytes=True))
    return image, joined([value_text(low, 3), ramp, value_text(high, 3)])


def _colours(values: np.ndarray, skill: bool) -> tuple[str, float, float]:
    """Choose a colour map and its ends. A few extreme cells must not wash out the rest."""
    present = values[np.isfinite(values)]
    low, high = np.percentile(present, [1, 99]) if present.size else (0.0, 0.0)
    reach = float(max(-low, high))
    if skill:
        reach = float(np.clip(np.ceil(reach / 10) * 10, 10, 100))
        return "RdBu", -reach, reach
    if min(-low, high) > reach / 20:  # anomalies
        return "RdBu_r", -reach, reach
    return "viridis", float(low), float(high)


def _png(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    imsave(file, pixels, format="png", origin="upper", metadata={"Software": "xforecast"})
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"

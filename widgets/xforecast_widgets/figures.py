"""Matplotlib charts as SVG that fits the inspector's width and follows the page's theme."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from xforecast_widgets.markup import Markup, scrolling, tag, text_width

BLUE, RED, ORANGE = "#2f7ed8", "#dc4468", "#d98a0b"
# Stand-ins that are swapped for the page's own colours.
INK, SOFT, RULE, PAPER = "#010101", "#020202", "#030303", "#040404"
THEMED = {INK: "var(--ink)", SOFT: "var(--soft)", RULE: "var(--rule)", PAPER: "var(--paper)"}
THEMED["#737373"] = THEMED[SOFT]  # the grey in which xforecast.plot draws observations
PIXELS = 72  # to the inch, so that a point is a pixel
LOOK: dict[Any, Any] = {
    "axes.edgecolor": RULE,
    "axes.labelcolor": SOFT,
    "axes.prop_cycle": cycler(color=[BLUE, RED, "#14a085"]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.xmargin": 0.015,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 11,
    "savefig.bbox": "standard",
    "svg.fonttype": "none",
    "svg.hashsalt": "xforecast",
    "text.color": INK,
    "text.usetex": False,
    "xtick.color": SOFT,
    "ytick.color": SOFT,
}


@contextmanager
def chart(
    width: int, keys: Mapping[str, str], height: int = 250
) -> Iterator[tuple[Axes, list[Markup]]]:
    """Give axes to draw on, and a list that afterwards holds a legend and their picture.

    ``keys`` has the CSS classes that draw each entry of the legend.
    """
    drawn: list[Markup] = []
    with matplotlib.rc_context(LOOK):
        figure = Figure(figsize=(width / PIXELS, height / PIXELS))
        ax = figure.subplots()
        yield ax, drawn
        # As HTML, the quantity and the legend can wrap, and never cover the data.
        quantity = ax.get_ylabel().replace("\n", " ").replace(r"\$", "$")
        ax.set(title="", ylabel="")
        if legend := ax.get_legend():
            legend.remove()
        ax.grid(axis="y", color=RULE, alpha=0.6, linewidth=0.8)
        ax.set_axisbelow(True)
        _fit_ticks(figure, ax, width, height)
        file = io.StringIO()
        unstamped = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", transparent=True, metadata=unstamped)
    svg = file.getvalue()
    # Matplotlib's style sheet would apply to the whole page.
    svg = svg[svg.index("<svg") : svg.index("<style")] + svg.partition("</style>")[2]
    for stand_in, colour in THEMED.items():
        svg = svg.replace(f": {stand_in}", f": {colour}")
    entries = [tag("span", tag("i", cls=f"xf-key {cls}"), name) for name, cls in keys.items()]
    drawn.append(tag("div", tag("b", quantity), *entries, cls="xf-legend"))
    drawn.append(tag("div", scrolling(Markup(svg), width), cls="xf-chart"))


def _fit_ticks(figure: Figure, ax: Axes, width: int, height: int) -> None:
    """Keep the ticks that fit, and leave room for them. A layout engine would be much slower."""
    ax.locator_params(axis="y", nbins=5)
    heights, places = _in_view(ax.yaxis), _in_view(ax.xaxis)
    decimals = 6 - int(np.log10(np.ptp(ax.get_ylim())))  # beyond these lies only float error
    values = [f"{round(y, decimals) + 0:,.12g}" for y in heights]
    stamps = ax.xaxis.get_major_formatter().format_ticks(places)
    lines = [stamp.split("\n") for stamp in stamps]
    widest = max((text_width(line) for stamp in lines for line in stamp), default=0)
    left, right = max(widest / 2, *(text_width(value) + 14 for value in values)), widest / 2 + 2
    bottom = 12 + 14 * max(map(len, lines), default=1) + 18 * bool(ax.get_xlabel())
    every = max(math.ceil(len(places) * (widest + 8) / (width - left - right)), 1)
    ax.set_xticks(places[::every], stamps[::every])
    ax.set_yticks(heights, values)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - 8 / height)


def _in_view(axis: Axis) -> list[float]:
    low, high = axis.get_view_interval()
    return [float(tick) for tick in axis.get_majorticklocs() if low <= tick <= high]

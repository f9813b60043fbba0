"""Matplotlib charts as SVG that fits the inspector's width and follows the page's theme."""

from __future__ import annotations

import io
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from xforecast_widgets.markup import Markup, picture, tag, text_width

BLUE, RED, ORANGE = "#2f7ed8", "#dc4468", "#d98a0b"
# Stand-ins that are swapped for the page's own colours. xforecast.plot draws observations in SOFT.
SOFT, RULE, PAPER = "#737373", "#030303", "#040404"
THEMED = {SOFT: "var(--soft)", RULE: "var(--rule)", PAPER: "var(--paper)"}
PIXELS = 72  # to the inch, so that a point is a pixel
TOP, LINE = 8, 14  # the margin above the axes, and the height of a line of text
LOOK: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=[BLUE, RED]),
    "axes.xmargin": 0.015,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
    "svg.hashsalt": "xforecast",
}
# All threads share matplotlib's settings, so each must put them back before the next borrows them.
_drawing = threading.Lock()


@contextmanager
def chart(
    width: int, keys: Mapping[str, str], height: int = 250
) -> Iterator[tuple[Axes, list[Markup]]]:
    """Give axes to draw on, and a list that afterwards holds a legend and their picture.

    ``keys`` has the CSS classes that draw each entry of the legend. Matplotlib draws only the
    data: its own ticks and layout would take longer than all the rest of a redraw.
    """
    drawn: list[Markup] = []
    with _drawing, matplotlib.rc_context(LOOK):
        figure = Figure(figsize=(width / PIXELS, height / PIXELS), dpi=PIXELS)
        ax = figure.subplots()
        yield ax, drawn
        ticks = _ticks(figure, ax, width, height)
        ax.set_title("")
        ax.set_axis_off()
        if legend := ax.get_legend():
            legend.remove()
        file = io.StringIO()
        unstamped = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", transparent=True, metadata=unstamped)
    # Matplotlib's style sheet would apply to the whole page.
    shapes = file.getvalue().partition("</defs>")[2].rpartition("</svg>")[0]
    for stand_in, colour in THEMED.items():
        shapes = shapes.replace(f": {stand_in}", f": {colour}")
    quantity = _plain(ax.get_ylabel())
    entries = [tag("span", tag("i", cls=f"xf-key {cls}"), name) for name, cls in keys.items()]
    drawn.append(tag("div", tag("b", quantity), *entries, cls="xf-legend"))
    drawn.append(
        picture(
            *ticks, Markup(shapes), width=width, height=height, cls="xf-chart", aria_label=quantity
        )
    )


def _ticks(figure: Figure, ax: Axes, width: int, height: int) -> list[Markup]:
    """Draw the ticks that fit, and shrink the axes to leave room for them."""
    ax.locator_params(axis="y", nbins=5)
    places, levels, title = _in_view(ax.xaxis), _in_view(ax.yaxis), _plain(ax.get_xlabel())
    stamps = [text.split("\n") for text in ax.xaxis.get_major_formatter().format_ticks(places)]
    decimals = 6 - int(np.log10(np.ptp(ax.get_ylim())))  # beyond these lies only float error
    values = [f"{round(level, decimals) + 0:,.12g}" for level in levels]
    widest = max((text_width(line) for stamp in stamps for line in stamp), default=0)
    left = max([widest / 2, *(text_width(value) + 10 for value in values)])
    right = width - widest / 2 - 2
    base = height - 8 - LINE * (max(map(len, stamps), default=1) + bool(title))
    figure.subplots_adjust(left / width, 1 - base / height, right / width, 1 - TOP / height)

    parts = [
        tag("path", cls="xf-rule", d=f"M{left:.1f} {base}H{right:.1f}"),
        tag("text", title, cls="xf-tick", x=(left + right) / 2, y=height - 4),
    ]
    for y, value in zip(np.interp(levels, ax.get_ylim(), (base, TOP)), values, strict=True):
        parts.append(tag("path", cls="xf-grid", d=f"M{left:.1f} {y:.1f}H{right:.1f}"))
        parts.append(tag("text", value, cls="xf-tick xf-level", x=left - 7, y=y + 4))
    every = max(math.ceil(len(places) * (widest + 8) / (right - left)), 1)
    across = np.interp(places, ax.get_xlim(), (left, right))
    for x, stamp in zip(across[::every], stamps[::every], strict=True):
        parts.append(tag("path", cls="xf-break", d=f"M{x:.1f} {base}v4"))
        lines = (tag("tspan", line, x=x, dy=LINE) for line in stamp)
        parts.append(tag("text", *lines, cls="xf-tick", y=base + 2))
    return parts


def _in_view(axis: Axis) -> list[float]:
    low, high = axis.get_view_interval()
    return [float(tick) for tick in axis.get_majorticklocs() if low <= tick <= high]


def _plain(label: str) -> str:
    """Undo what xforecast.plot did to a label for matplotlib."""
    return label.replace("\n", " ").replace(r"\$", "$")

"""Lists of labelled bars with their values. They are HTML, so that they fit any width."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xforecast_widgets.markup import Markup, tag


@dataclass(frozen=True)
class Bar:
    """One line. With a size of NaN it has only its texts."""

    label: str
    size: float
    text: str
    aside: str = ""
    cls: str = ""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    details: str = ""  # a second line


def bars_html(bars: Sequence[Bar], headings: Sequence[str] = ()) -> Markup:
    """Draw bars from a common zero, under headings for the label and the two values."""
    sizes = [0, *(bar.size for bar in bars)]
    low, high = np.nanmin(sizes), np.nanmax(sizes)
    scale = 100 / (high - low or 1)
    lines = []
    if headings:
        label, text, aside = (tag("span", heading) for heading in headings)
        lines.append(tag("div", label, tag("span"), text, aside, cls="xf-bar xf-bar-headings"))
    for bar in bars:
        place = (
            f"left: {(min(bar.size, 0) - low) * scale:.1f}%; width: {abs(bar.size) * scale:.1f}%"
        )
        drawn = [] if np.isnan(bar.size) else [tag("i", style=place)]
        parts = [
            tag("span", bar.label, cls="xf-bar-label", title=bar.label),
            tag("span", *drawn, cls="xf-track"),
            tag("span", bar.text, cls="xf-bar-value"),
            tag("span", bar.aside, cls="xf-bar-aside"),
            *([tag("span", bar.details, cls="xf-bar-details")] if bar.details else []),
        ]
        lines.append(tag("div", *parts, cls=f"xf-bar {bar.cls}", **bar.attributes))
    return tag("div", *lines, cls="xf-bars", style=f"--zero: {-low * scale:.1f}%")


def sign_class(value: float) -> str:
    """Name the CSS class that colours a gain or a loss."""
    return "xf-down" if value < 0 else "xf-up"

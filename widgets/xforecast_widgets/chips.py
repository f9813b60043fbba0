"""The shapes that hold values on the timeline."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from xforecast_widgets.markup import Markup, tag, text_width, value_text

HEIGHT = 18


def chip(
    x: float, width: float, title: str, value: object, suffix: str = "", beside: float = 0
) -> Markup:
    """Draw a value over the times it is read from, in as many digits as fit.

    If none do, it goes in the room ``beside`` the shape, or only in its tooltip.
    """
    texts = [value_text(value) + suffix, *(value_text(value, digits) for digits in (4, 3, 2))]
    fitting = [text for text in texts if text_width(text) <= width - 3]
    text = tag("text", *fitting[:1], x=x + width / 2, y=4)
    if not fitting and text_width(texts[2]) + 4 <= beside:
        text = tag("text", texts[2], cls="xf-beside", x=x + width + 4, y=4)
    return _outlined(x, width, title, text, missing=texts[1] == "NaN")


def bars_chip(x: float, width: float, values: Mapping[str, object], stamp: str) -> Markup:
    """Draw the values of several columns at one time as tiny bars about zero."""
    sizes = np.nan_to_num(np.array(list(values.values()), float))
    low, high = min(sizes.min(), 0), max(sizes.max(), 0)
    scale, pitch = (HEIGHT - 6) / (high - low or 1), max(width - 6, 1) / len(sizes)
    zero = high * scale - HEIGHT / 2 + 3
    strokes = [
        f"M{x + 3 + (number + 0.5) * pitch:.1f} {zero:.1f}v{-size * scale:.1f}"
        for number, size in enumerate(sizes)
    ]
    lines = [f"From {stamp}:", *(f"{name} = {value_text(value)}" for name, value in values.items())]
    bars = tag("path", d="".join(strokes), stroke_width=0.7 * pitch)
    return _outlined(x, width, "\n".join(lines), bars, missing=not sizes.any())


def _outlined(x: float, width: float, title: str, content: Markup, missing: bool) -> Markup:
    outline = tag("rect", x=x, y=-HEIGHT // 2, width=width, height=HEIGHT, rx=min(5.0, width / 2))
    return tag("g", tag("title", title), outline, content, cls="xf-chip" + " xf-missing" * missing)

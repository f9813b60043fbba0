"""Turning values into short text, and text into HTML and SVG."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any
from unicodedata import east_asian_width

import numpy as np
import pandas as pd

BOLD = 13.6  # bold text of 12 pixels is as wide as plain text of this size


class Markup(str):
    """Text that is already HTML. `tag` escapes everything else."""


def tag(name: str, *children: object, cls: str = "", **attributes: object) -> Markup:
    """Write an element. Underscores in the names of attributes become hyphens."""
    written = "".join(
        f' {key.replace("_", "-")}="{_attribute(value)}"'
        for key, value in {"class": cls, **attributes}.items()
        if value != ""
    )
    return Markup(f"<{name}{written}>{joined(children)}</{name}>")


def _attribute(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else escape(str(value))


def joined(parts: Iterable[object]) -> Markup:
    """Put markup and text end to end."""
    return Markup("".join(p if isinstance(p, Markup) else escape(str(p)) for p in parts))


def note(*parts: object, kind: str = "") -> Markup:
    """Write a line of explanation, or with a ``kind`` a boxed warning or error."""
    return tag("div", *parts, cls=f"xf-note xf-{kind}" if kind else "xf-note")


def role_class(role: str) -> str:
    """Name the CSS class that colours a column's role."""
    return f"xf-role-{role.replace(' ', '-')}"


def value_text(value: object, digits: int = 4) -> str:
    """Write a cell in a few significant digits. Labels stay as they are."""
    if pd.isna(value):
        return "NaN"
    if not isinstance(value, float | np.floating):
        return str(value)
    whole = 10**digits - 0.5 <= abs(float(value)) < 1e10
    return f"{value:.0f}" if whole else f"{value + 0.0:.{digits}g}"


def signed_text(value: float, digits: int = 3) -> str:
    """Write a change, with its sign."""
    return "+" * bool(value > 0) + value_text(float(value), digits)


def stamp_texts(stamps: Iterable[pd.Timestamp], sample: pd.Index) -> list[str]:
    """Write stamps without the trailing fields that are zero throughout a sample of the clock."""
    if not isinstance(sample, pd.DatetimeIndex) and not hasattr(sample, "calendar"):
        return [str(stamp) for stamp in stamps]
    if np.any(sample.microsecond):
        return [str(stamp) for stamp in stamps]
    clock = " %H:%M:%S" if np.any(sample.second) else " %H:%M"
    if not any(np.any(field) for field in (sample.hour, sample.minute, sample.second)):
        clock = ""
    elif getattr(sample, "tz", None):
        clock += " %Z"  # an hour repeats when clocks go back
    return [stamp.strftime(f"%Y-%m-%d{clock}") for stamp in stamps]


def text_width(text: str, size: float = 11) -> float:
    """Estimate the pixels that a text takes in DejaVu Sans, the widest of the usual fonts."""

    def em(letter: str) -> float:
        if letter in "mwMW%@…" or east_asian_width(letter) in "WF":
            return 1.0
        return 0.36 if letter in " .,:-ijlI" else 0.78 if letter.isupper() else 0.64

    return size * sum(map(em, text))


def shortened(text: str, room: float, size: float) -> str:
    """Cut the middle out of a text that is wider than its room."""
    if (width := text_width(text, size)) <= room:
        return text
    kept = max(int(len(text) * (room - size) / width), 2)
    return f"{text[: kept // 2]}…{text[-(kept - kept // 2) :]}"


def picture(*parts: Markup, width: int, height: float, **attributes: Any) -> Markup:
    """Write an SVG picture in pixels. With less room it shrinks only a little, and then scrolls."""
    svg = tag("svg", *parts, viewBox=f"0 0 {width} {height:g}", role="img", **attributes)
    return tag("div", svg, cls="xf-picture", style=f"--least: {0.88 * width:.0f}px")


def counted(number: int, noun: str) -> str:
    """Write ``1 step`` or ``3 steps``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """List the first and last of each run of consecutive numbers."""
    ordered = np.unique(list(numbers))
    parts = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [(int(part[0]), int(part[-1])) for part in parts if len(part)]

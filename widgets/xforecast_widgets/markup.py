"""Turning values into short text, and text into HTML and SVG."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

import numpy as np
import pandas as pd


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


def value_text(value: object) -> str:
    """Write a cell in a few significant digits. Labels stay as they are."""
    if pd.isna(value):
        return "NaN"
    if not isinstance(value, float | np.floating):
        return str(value)
    return f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e10 else f"{value:.4g}"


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


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a text that has too little room."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def counted(number: int, noun: str) -> str:
    """Write ``1 step`` or ``3 steps``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """List the first and last of each run of consecutive numbers."""
    ordered = np.unique(list(numbers))
    parts = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [(int(part[0]), int(part[-1])) for part in parts if len(part)]

"""The text and HTML forms of models and prepared data."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from html import escape

Facts = Sequence[tuple[str, str]]


def steps_text(steps: Sequence[int]) -> str:
    """Write whole numbers with runs shortened, as in ``1-7, 14``."""
    runs = [
        [s for _, s in run] for _, run in itertools.groupby(enumerate(steps), lambda p: p[1] - p[0])
    ]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(texts if len(texts) <= 8 else [*texts[:6], "...", texts[-1]]) or "none"


def estimator_text(estimator: object) -> str:
    """Describe an estimator on one line."""
    text = " ".join(repr(estimator).split())
    return text if len(text) <= 90 else f"{text[:87]}..."


def as_text(title: str, facts: Facts) -> str:
    """Lay facts out in two columns."""
    width = max(len(name) for name, _ in facts)
    return "\n".join(
        [f"<xforecast.{title}>", *(f"{name:<{width}}  {text}" for name, text in facts)]
    )


def as_html(title: str, facts: Facts) -> str:
    """Lay facts out as a card that takes its colours from the page."""
    rows = "".join(
        f'<div style="opacity:.65">{escape(name)}</div><div>{escape(text)}</div>'
        for name, text in facts
    )
    return (
        '<div style="display:inline-grid;grid-template-columns:auto 1fr;gap:.2em 1.4em;'
        'padding:.7em 1em;border:1px solid #8885;border-radius:6px;font-size:90%">'
        f'<div style="grid-column:1/3;font-weight:600">xforecast.{escape(title)}</div>{rows}</div>'
    )

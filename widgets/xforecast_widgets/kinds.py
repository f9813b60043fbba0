"""The kind of each column, which gives it a heading and a colour."""

from __future__ import annotations

from xforecast import EOF, Column, GroupMean, Neighbours, Prepared
from xforecast_widgets.subject import Subject

HEADINGS = {
    "predictor": "Predictors",
    "other response": "Other responses",
    "response lag": "Response lags",
    "leading": "Leading",
    "feature": "Features",
    "mode": "Modes",
    "neighbour": "Neighbours",
    "group mean": "Group means",
    "static": "Static",
    "also forecast": "Also forecast",
    "response": "Response",
}
_KINDS = {EOF: "mode", Neighbours: "neighbour", GroupMean: "group mean"}


def columns_by_kind(subject: Subject, step: int | None = None) -> list[Column]:
    """Describe the columns of the tables on show, with roles that are keys of `HEADINGS`."""
    kinds = {(other.response_name, "predictor"): "other response" for other in subject.others}
    kinds |= {(name, "feature"): kind for name, kind in _across_series(subject.tables).items()}
    columns = subject.tables.columns(step)
    return [c._replace(role=kinds.get((c.variable, c.role), c.role)) for c in columns]


def _across_series(tables: Prepared) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for feature in tables.features:
        if isinstance(feature, EOF | Neighbours | GroupMean):
            variable = getattr(feature, "variable", None) or tables.response_name
            kinds |= {f"{variable}_{label}": _KINDS[type(feature)] for label in feature.labels}
    return kinds

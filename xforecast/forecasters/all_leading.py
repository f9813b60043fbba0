"""``leading="all"``: every variable that has no other role is known ahead."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from xforecast.checks import names_in
from xforecast.labels.issued import is_issued
from xforecast.labels.source import Source

ALL = "all"


def asks_for_all(leading: object, source: Source) -> bool:
    """Tell whether ``leading`` is ``"all"``, or has lags for it. A variable of that name wins."""
    names = leading if isinstance(leading, Mapping) else [leading] * isinstance(leading, str)
    return ALL in names and ALL not in source.data.variables


def all_leading(
    leading: str | Mapping[str, Any], source: Source, arguments: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """Give the lags of each variable by name. ``arguments`` are those of each response."""
    named = dict(leading) if isinstance(leading, Mapping) else {ALL: 0}
    lags, taken = named.pop(ALL), [*arguments, *named]
    for own in arguments.values():
        taken += names_in(own.get("predictors"), "predictors")
        taken += [own["weights"]] if isinstance(own.get("weights"), str) else []
    names = [name for name in source.data.data_vars if isinstance(name, str) and name not in taken]
    found = {name: 0 for name in names if is_issued(source, name)}  # which take no other lags
    found |= {name: lags for name in names if _runs_beside_response(source, name)}
    if not found:
        raise ValueError(
            f"leading={ALL!r} finds no variable besides those that are responses, predictors or "
            f"weights. It takes those that vary along {source.dim!r} and have no dimension that "
            f"{source.response!r} lacks. Name any coordinates yourself."
        )
    return found | named


def _runs_beside_response(source: Source, name: str) -> bool:
    """Leave out what cannot be a column: dates, cell bounds, and fields on another grid."""
    variable = source.data.variables[name]
    fits = source.dim in variable.dims and set(variable.dims) <= set(source.variable.dims)
    return fits and variable.dtype.kind not in "Mm"

"""Rewriting the manifest of an earlier format version as today's, before anything is built."""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]


def migrated(manifest: Json) -> Json:
    """Return the manifest in the current version."""
    if manifest["version"] == 1:
        manifest = manifest | {"model": _model_from_1(manifest["model"])}
    return manifest


def _model_from_1(model: Json) -> Json:
    """Version 1 held every model as a blend of regressions, each with the facts of training."""
    blend, calibration = model["blend"], model["calibration"]
    fits, searched = blend["members"], blend["leaderboard"] is not None
    members = [_regression_from_1(fit, searched) for fit in fits]
    forecaster = members[0]
    if searched or len(members) > 1:
        forecaster = {
            "is": "ensemble",
            "members": members,
            "shares": blend["shares"],
            "leaderboard": blend["leaderboard"],
            "partial": True,
            "search": _search_from_1([fit["engine"]["design"] for fit in fits]),
        }
    if calibration is not None:
        forecaster = {
            "is": "calibrated",
            "wraps": [forecaster],
            **{name: calibration[name] for name in ("steps", "errors", "log_offset")},
            "state": {"is": "mapping", "items": [["scale", calibration["scale"]]]},
        }
    statistics = dict(fits[0]["statistics"]["items"])
    return {
        **{name: model[name] for name in ("is", "clock", "dim", "span")},
        "forecaster": forecaster,
        "axes": fits[0]["layout"]["axes"],
        "has_data": statistics["has_data"],
        "naive_error": statistics["scale"],
    }


def _regression_from_1(fit: Json, searched: bool) -> Json:
    learnt = [item for item in fit["statistics"]["items"] if item[0] == "learnt"]
    # validation= and sample= were not recorded. Only this engine took them, and never from auto.
    unknown = fit["engine"]["is"] == "estimator engine" and not searched
    return {
        "is": "regression",
        "engine": fit["engine"],
        "shared": fit["layout"]["shared"],
        "groups": fit["layout"]["groups"],
        "validation": None if unknown else 0.0,
        "state": {"is": "mapping", "items": [*fit["parameters"]["items"], *learnt]},
    }


def _search_from_1(designs: list[Json]) -> Json:
    """Recover what ``auto`` was asked from the member that reads the most of it."""
    fullest = max(
        designs, key=lambda design: (bool(design["response_lags"]), len(design["static"]))
    )
    plain = {"response_lags": [1], "features": [], "transforms": []}
    design = {name: field for name, field in fullest.items() if name != "levels"} | plain
    return {"is": "search", "design": design, "season_given": True}

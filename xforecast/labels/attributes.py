"""Which CF attributes of the data are still true of a result."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping

import xarray as xr

Attrs = dict[Hashable, object]

REFERENCE_TIME, PERIOD = FORECAST_TIMES = "forecast_reference_time", "forecast_period"
MISSING = ("_FillValue", "missing_value")
SCALING = frozenset(["scale_factor", "add_offset", "_Unsigned"])
PACKING = SCALING.union(MISSING)
RANGES = frozenset(["valid_range", "valid_min", "valid_max", "actual_range"])
#: These describe the stored values. Readers would apply them to new ones, and mask or rescale.
OF_STORED_VALUES = frozenset(
    [
        *PACKING,
        *RANGES,
        *("unpacked_valid_range", "flag_values", "flag_masks", "flag_meanings"),
        *("least_significant_digit", "quantization", "quantization_nsb", "quantization_nsd"),
        "_ChunkSizes",
    ]
)
#: These hold the names of other variables.
_REFERENCES = frozenset(
    [
        *("ancillary_variables", "bounds", "cell_measures", "climatology", "coordinates"),
        *("coordinate_interpolation", "formula_terms", "grid_mapping", "quantization"),
        *("geometry", "interior_ring", "node_coordinates", "node_count", "nodes"),
        *("part_node_count", "mesh", "location_index_set"),
    ]
)


def without(attrs: Mapping[Hashable, object], keys: Collection[str]) -> Attrs:
    """Copy attributes, leaving some out."""
    return {key: value for key, value in attrs.items() if key not in keys}


def is_forecast_time(name: Hashable, variable: xr.Variable) -> bool:
    """Tell whether a coordinate is a forecast's origin or lead, by name or standard name."""
    return name in FORECAST_TIMES or str(variable.attrs.get("standard_name")) in FORECAST_TIMES


def grid_mapping(variable: xr.Variable) -> str:
    """Return the ``grid_mapping`` attribute, which xarray may have moved to the encoding."""
    return str(variable.attrs.get("grid_mapping") or variable.encoding.get("grid_mapping") or "")


def grid_mapping_names(variable: xr.Variable) -> list[str]:
    """List the grid mappings named by ``"crs"``, or by ``"osgb: x y wgs84: lat lon"``."""
    return [entry.split(":")[0].strip() for entry in _entries(grid_mapping(variable))]


def without_absent(attrs: Mapping[Hashable, object], present: Collection[Hashable]) -> Attrs:
    """Copy attributes, or an encoding, leaving out references to variables that are not present."""
    kept = dict(attrs)
    for key in _REFERENCES.intersection(attrs):
        if not isinstance(text := attrs[key], str):
            continue
        entries = _entries(text)
        found = [entry for entry in entries if all(n in present for n in _names(key, entry))]
        # xarray writes a full list of coordinates only if it is given none.
        if key == "coordinates" or not found or (key == "formula_terms" and found != entries):
            del kept[key]
        elif found != entries:
            kept[key] = " ".join(found)
    if "formula_terms" in attrs and "formula_terms" not in kept:
        kept.pop("computed_standard_name", None)
    return kept


def coord_among(variable: xr.Variable, present: Collection[Hashable]) -> xr.Variable:
    """Return one of the data's coordinates, described for a result with these coordinates."""
    attrs, encoding = variable.attrs, variable.encoding
    if not SCALING.isdisjoint(encoding):  # its valid range is in packed units
        attrs, encoding = without(attrs, RANGES), without(encoding, PACKING | {"dtype"})
    elif _REFERENCES.isdisjoint(attrs) and _REFERENCES.isdisjoint(encoding):
        return variable
    variable = variable.copy(deep=False)
    variable.attrs = without_absent(attrs, present)
    variable.encoding = without_absent(encoding, present)
    return variable


def _entries(text: str) -> list[str]:
    """Split ``"a b"`` into names, and ``"area: a volume: b"`` before each key."""
    if ":" not in text:
        return text.split()
    return [entry.strip() for entry in re.split(r"\s(?=[^\s:]+\s*:)", text) if entry.strip()]


def _names(key: str, entry: str) -> list[str]:
    """List the variables in an entry. In these two attributes, the first word is only a role."""
    words = entry.replace(":", " ").split()
    return words[1:] if ":" in entry and key in ("cell_measures", "formula_terms") else words

"""Axes to draw on, and labels that show users' text as it was written."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import xarray as xr

from xforecast.labels.attributes import FORECAST_TIMES, grid_mapping_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ManyAxes: TypeAlias = "Axes | Sequence[Axes] | np.ndarray"

MOST_PANELS = 48
OBSERVED_COLOR = "0.45"  # readable on light and dark backgrounds
_UNITS = {"degC": "°C", "degF": "°F", "degrees_north": "°N", "degrees_east": "°E"}
_INVISIBLE = "\N{ZERO WIDTH SPACE}"


def one_axes(ax: Axes | None, size: tuple[float, float] = (7, 3.2)) -> Axes:
    """Return the axes given, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def many_axes(
    axes: ManyAxes | None, count: int, columns: int, size: tuple[float, float]
) -> np.ndarray:
    """Return ``count`` axes in a flat array: the first of those given, or a new grid's."""
    if axes is not None:
        flat = np.ravel(np.asarray(axes, dtype=object))
        if len(flat) < count:
            raise ValueError(f"There are {count} panels to draw, but only {len(flat)} axes.")
        return flat[:count]
    if count > MOST_PANELS:
        raise ValueError(
            f"{count:,} panels would be unreadable. Select at most {MOST_PANELS} with .sel or "
            ".isel, or pass axes of your own."
        )
    import matplotlib.pyplot as plt

    columns = min(columns, count)
    rows = -(-count // columns)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows + 0.5), layout="constrained")
    return np.array([figure.add_subplot(rows, columns, number + 1) for number in range(count)])


def literal(text: object) -> str:
    """Keep matplotlib from reading dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def legend_entry(text: object) -> str:
    """Keep a label literal, and keep a leading underscore from hiding it."""
    return _INVISIBLE * str(text).startswith("_") + literal(text)


def add_legend(ax: Axes, **placement: Any) -> None:
    """Show the labels of everything on the axes."""
    for text in ax.legend(edgecolor="none", fontsize="small", **placement).get_texts():
        text.set_text(text.get_text().removeprefix(_INVISIBLE))


def quantity(array: xr.DataArray, unnamed: str = "", width: int = 34) -> str:
    """Name what an array holds, with its units."""
    name = array.attrs.get("long_name", unnamed if array.name is None else array.name)
    units = str(array.attrs.get("units", ""))
    text = f"{name} [{_UNITS.get(units, units)}]" if units else str(name)
    return literal(textwrap.fill(text, width))


def selection(array: xr.DataArray, without: Collection[Hashable] = ()) -> str:
    """Name the labels that an array was selected at."""
    mappings = [name for name, v in array.coords.items() if "grid_mapping_name" in v.attrs]
    without = {*without, *FORECAST_TIMES, *mappings, *grid_mapping_names(array.variable)}
    chosen = {k: v for k, v in array.coords.items() if not v.ndim and k not in without}
    return literal(", ".join(f"{name} = {label_text(label)}" for name, label in chosen.items()))


def label_text(label: xr.DataArray) -> str:
    """Write one label briefly."""
    value = label.expand_dims("label").to_index()[0]
    return f"{value:.6g}" if label.dtype.kind == "f" else str(value).removesuffix(" 00:00:00")

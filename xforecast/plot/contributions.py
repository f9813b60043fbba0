"""The terms of a forecast, stacked on its usual level."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xforecast.plot.arrays import only_dims, require_array, time_dim
from xforecast.plot.canvas import (
    OBSERVED_COLOR,
    add_legend,
    legend_entry,
    one_axes,
    quantity,
    selection,
)
from xforecast.plot.timeaxis import label_times, positions
from xforecast.process_wide import restoring_warning_filters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BASE = "usual level"
MOST_TERMS = 10  # as many as there are colours
NEGLIGIBLE = 1e-4  # of the largest term


@restoring_warning_filters
def explanation(terms: xr.DataArray, *, ax: Axes | None = None) -> Axes:
    """Draw why one series' forecast is above or below its usual level.

    Terms that raise it are stacked above that level, and those that lower it hang below. Terms
    that do nothing are left out, and of more than ten, the smallest are joined.

    Parameters
    ----------
    terms : DataArray
        From ``explain``: one series, or the sum or mean of several.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> nino = xf.datasets.el_nino()
    >>> terms = nino.direct.fit("sst", horizon=12).explain(nino)
    >>> xf.plot.explanation(terms, ax=Figure().subplots()).get_legend_handles_labels()[1]
    ['forecast', 'usual level', 'recent level', 'season']
    """
    from matplotlib import rcParams

    require_array(terms, "terms")
    if "term" not in terms.dims:
        raise ValueError("There is no dimension 'term'. Pass the result of model.explain(data).")
    dim = time_dim(terms.isel(term=0))
    remedy = "Select one series with .sel, or add them up with .sum."
    terms = only_dims(terms, (dim, "term"), remedy).transpose("term", dim).compute()
    parts = dict(zip(terms["term"].values.tolist(), terms.values.astype(float), strict=True))
    ax, times = one_axes(ax, (8, 3.6)), positions(terms, dim)
    ink, dot = rcParams["text.color"], "." if len(times) <= 31 else ""
    name = "forecast" if BASE in parts else "total"
    ax.plot(times, sum(parts.values()), color=ink, marker=dot, linewidth=1.3, label=name)
    base = parts.pop(BASE, None)
    if base is not None:
        level: dict[str, Any] = {
            "marker": "_" * (len(times) == 1),
            "linestyle": "--",
            "linewidth": 1,
        }
        ax.plot(times, base, color=OBSERVED_COLOR, label=BASE, **level)

    top = bottom = np.zeros(len(times)) if base is None else base
    width = 0.8 * np.diff(np.sort(ax.convert_xunits(times))).min() if len(times) > 1 else 0.8
    for number, (label, values) in enumerate(_at_most_ten(parts).items()):
        if _size(values) <= NEGLIGIBLE * max(map(_size, parts.values())):
            continue  # the others keep their colours, so that pictures can be compared
        start = np.where(values < 0, bottom, top)
        bars = ax.bar(times, values, width, start, color=f"C{number}", label=legend_entry(label))
        for bar in bars:
            bar.sticky_edges.y.clear()  # or the axis would end at a bar's foot
        top, bottom = top + np.maximum(values, 0), bottom + np.minimum(values, 0)
    label_times(ax, terms, dim, ticks=6)
    ax.set(ylabel=quantity(terms), title=selection(terms))
    add_legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _at_most_ten(parts: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if len(parts) <= MOST_TERMS:
        return parts
    small = sorted(parts, key=lambda name: -_size(parts[name]))[MOST_TERMS - 1 :]
    kept = {name: values for name, values in parts.items() if name not in small}
    return kept | {f"{len(small)} other terms": np.sum([parts[name] for name in small], axis=0)}


def _size(values: np.ndarray) -> float:
    return float(np.nansum(np.abs(values)))

"""Maps of a forecast, a score or a coefficient over two series dimensions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xforecast.checks import whole_number
from xforecast.plot.arrays import by_step, only_dims, require_array
from xforecast.plot.canvas import ManyAxes, many_axes, quantity, selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EASTWARD = {"x", "lon", "longitude", "degrees_east"}


def map(
    field: xr.DataArray,
    *,
    step: int | Iterable[int] | None = None,
    x: Hashable | None = None,
    y: Hashable | None = None,
    columns: int | None = None,
    ax: Axes | None = None,
    axes: ManyAxes | None = None,
    **style: Any,
) -> Any:
    """Map a forecast, a loss, a skill or a coefficient, with one colour scale for all steps.

    Skill, bias and coefficients get a scale centred on zero. Missing cells are grey.

    Parameters
    ----------
    field : DataArray
        Over two numeric dimensions, and optionally over steps.
    step : int or list of int, optional
        The steps to draw, a panel for each. Default: all.
    x, y : str, optional
        The coordinates along each axis, which may be 2-D. Default: the two dimensions, with
        longitude, or else the last, along x.
    columns : int, optional
        The panels in each row of a new figure. Default: 1 for wide maps, else 3.
    ax : matplotlib.axes.Axes, optional
        Where to draw one step.
    axes : array of matplotlib.axes.Axes, optional
        Where to draw several.
    **style
        For ``pcolormesh``, such as ``cmap``, ``vmin``, ``vmax`` or ``transform``.

    Returns
    -------
    matplotlib.axes.Axes or numpy.ndarray
        The axes of a single map, or a flat array of them if there are several or `axes` is given.

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> air = xf.datasets.air_temperature()
    >>> ahead = air.direct.fit("tas", horizon=2, response_lags=3).forecast(air)
    >>> xf.plot.map(ahead, step=2, ax=Figure().subplots()).get_xlabel()
    'longitude [°E]'
    """
    require_array(field, "field")
    maps = by_step(field, step)
    if ax is not None and (axes is not None or len(maps) > 1):
        raise ValueError("ax= holds one map. Choose it with step=, or pass only axes=, one a step.")
    x, y = _axis_coords(maps[0], x, y)
    plane = tuple(dict.fromkeys((*field[y].dims, *field[x].dims)))
    order = [name for name in (x, y) if field[name].ndim == 1]
    remedy = "Select one with .sel."
    maps = [only_dims(one, plane, remedy).transpose(*plane).sortby(order) for one in maps]
    wide = maps[0].shape[1] > 3 * maps[0].shape[0]
    columns = (1 if wide else 3) if columns is None else whole_number(columns, "columns")
    size = (8, 1.5) if wide else (3.3, 2.4) if len(maps) > 1 else (6, 3.4)
    used = many_axes([ax] if ax is not None else axes, len(maps), columns, size)
    values = xr.Variable.concat([one.variable for one in maps], "panel").values.astype(float)
    style, extend = _colours(field, values, style)
    for panel, one, cells in zip(used, maps, values, strict=True):
        mesh = panel.pcolormesh(one[x].values, one[y].values, cells, **style)
        panel.set(xlabel=quantity(one[x]), ylabel=quantity(one[y]), facecolor="0.8")
        panel.set_title(selection(one), fontsize="medium")
        if ax is None and axes is None:
            panel.label_outer()
    label = quantity(field, width=24 if wide and len(maps) == 1 else 34)
    used[0].figure.colorbar(mesh, ax=list(used), label=label, extend=extend)
    return used[0] if len(used) == 1 and axes is None else used


def _axis_coords(one: xr.DataArray, x: Hashable, y: Hashable) -> tuple[Hashable, Hashable]:
    """Choose the coordinates along x and y, where they are not given."""
    if x is None or y is None:
        dims = [dim for dim in one.dims if one.ndim == 2 or one.sizes[dim] > 1]
        if len(dims) != 2:
            raise ValueError(
                f"A map needs two dimensions besides the step, but there are {one.dims}. "
                "Select along any others with .sel."
            )
        free = [dim for dim in dims if dim not in (x, y)]
        free.sort(key=lambda dim: bool(_EASTWARD & {str(dim).lower(), one[dim].attrs.get("units")}))
        x = free.pop() if x is None else x
        y = free.pop() if y is None else y
    for name in (x, y):
        if name not in (*one.coords, *one.dims) or one[name].dtype.kind not in "fiu":
            raise ValueError(
                f"{name!r} is not a numeric coordinate, so it cannot be an axis of a map. "
                "Name others with x= and y=."
            )
    return x, y


def _colours(
    field: xr.DataArray, values: np.ndarray, style: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """Return ``pcolormesh`` options that all panels share, and the colour bar's ``extend``."""
    from matplotlib.colors import Normalize

    finite = values[np.isfinite(values)]
    if not finite.size:
        raise ValueError("There is nothing to map: every value is missing.")
    low, high, cmap = finite.min(), finite.max(), "viridis"
    if field.attrs.get("metric") in ("skill", "r2"):
        low, high, cmap = -1, 1, "RdBu"  # unbounded below, so one bad cell would set the scale
    elif field.attrs.get("metric") == "bias" or field.name == "coefficients":
        high = np.abs(finite).max()
        low, cmap = -high, "RdBu_r"
    style = {"cmap": cmap, "rasterized": True, **style}
    if "norm" in style:
        if isinstance(style["norm"], Normalize):
            style["norm"].autoscale_None(finite)
            return style, "neither"
        return {"vmin": finite.min(), "vmax": finite.max(), **style}, "neither"
    style = {"vmin": low, "vmax": high, **style}
    below, above = finite.min() < style["vmin"], finite.max() > style["vmax"]
    return style, ("neither", "min", "max", "both")[int(below) + 2 * int(above)]

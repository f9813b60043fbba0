"""Maps of a forecast, a score or a coefficient over two series dimensions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xforecast.checks import as_tuple, brief, listing, suggest, whole_number
from xforecast.plot.arrays import by_step, require_array
from xforecast.plot.canvas import ManyAxes, many_axes, quantity, selection
from xforecast.plot.planes import axis_coords, cell_corners, in_order
from xforecast.process_wide import restoring_warning_filters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Skill and r2 have no lower bound, so one bad cell would otherwise set the scale.
_UP_TO_ONE = ("skill", "r2", "acc")


@restoring_warning_filters
def map(
    field: xr.DataArray,
    *,
    step: int | Iterable[int] | None = None,
    by: str | Sequence[Hashable] | None = None,
    x: Hashable | None = None,
    y: Hashable | None = None,
    center: float | bool | None = None,
    columns: int | None = None,
    ax: Axes | None = None,
    axes: ManyAxes | None = None,
    **style: Any,
) -> Any:
    """Map a forecast, a score, a mode or a coefficient, with one colour scale for all panels.

    Each label along the other dimensions, such as steps, seasons or quantiles, gets a panel.
    Missing cells are grey.

    Parameters
    ----------
    field : DataArray
        Over two numeric dimensions, and up to two more.
    step : int or list of int, optional
        The steps to draw. Default: all.
    by : str or list of str, optional
        The dimensions of the panels. Of two, the first runs down the figure and the second across.
        Default: all but the map's own, in the field's order.
    x, y : str, optional
        The coordinates along each axis, which may be 2-D. Default: longitude and latitude, unless
        they have gaps or surround a pole, and else the two dimensions.
    center : float or bool, optional
        The middle of a diverging scale: True for 0, and False for none. By default 0 is the middle
        for skill, correlation, bias, coefficients, what is named an anomaly, and values of both
        signs whose mean is within a standard deviation of 0.
    columns : int, optional
        The panels in each row of a new figure. Default: the length of a second dimension of
        panels, or else 1 for wide maps and up to 3 for others.
    ax : matplotlib.axes.Axes, optional
        Where to draw one map.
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
    if step is not None:
        field = _at_steps(field, step)
    named = _panel_dims(field, by)
    x, y = axis_coords(field, x, y, named)
    field = in_order(field, x, y)
    plane = tuple(dict.fromkeys((*field[y].dims, *field[x].dims)))
    field = _as_panels(field, plane, named)
    *grid, height, width = field.shape
    places = list(np.ndindex(*grid))
    if ax is not None and (axes is not None or len(places) > 1):
        raise ValueError(
            "ax= holds one map. Choose it with step= or .sel, or pass only axes=, one a panel."
        )
    wide = width > 3 * height
    if columns is None:
        columns = grid[1] if len(grid) == 2 else 1 if wide else 2 if len(places) == 4 else 3
    columns = whole_number(columns, "columns")
    size = (3.3, min(0.7 + 2.6 * height / width, 2.4)) if len(places) > 1 else (6, 3.4)
    if wide:
        size = (8 if columns == 1 else 4.5, 1.5)
    used = many_axes([ax] if ax is not None else axes, len(places), columns, size)
    values = field.values.astype(float)
    style, extend = _colours(field, values, center, style)
    corners = [cell_corners(field, name, plane) for name in (x, y)]
    for panel, place in zip(used, places, strict=True):
        mesh = panel.pcolormesh(*corners, values[place], **style)
        panel.set(xlabel=quantity(field[x]), ylabel=quantity(field[y]), facecolor="0.8")
        title = selection(field[place])
        if len(title) > 10 * size[0]:  # it would run into the next panel's
            title = title.replace(", ", "\n")
        panel.set_title(title, fontsize="medium")
        if ax is None and axes is None:
            panel.label_outer()
    label = quantity(field, width=24 if wide and len(places) == 1 else 34)
    used[0].figure.colorbar(mesh, ax=list(used), label=label, extend=extend)
    return used[0] if len(used) == 1 and axes is None else used


def _at_steps(field: xr.DataArray, step: int | Iterable[int]) -> xr.DataArray:
    maps = by_step(field, step)
    if len(maps) == 1:
        return maps[0]
    have = field["horizon"].values.tolist()
    places = [have.index(one["horizon"].item()) for one in maps]
    return field.isel({field["horizon"].dims[0]: places})


def _panel_dims(field: xr.DataArray, by: str | Sequence[Hashable] | None) -> list[Hashable]:
    """Find the dimension of each name. A forecast's ``horizon`` lies along time."""
    choices = [name for name in (*field.dims, *field.coords) if field[name].ndim < 2]
    for name in as_tuple(by):
        if name not in choices:
            raise ValueError(f"by= takes dimensions, not {brief(name)}. {suggest(name, choices)}")
    return list(dict.fromkeys(dim for name in as_tuple(by) for dim in field[name].dims))


def _as_panels(
    field: xr.DataArray, plane: Sequence[Hashable], named: Sequence[Hashable]
) -> xr.DataArray:
    """Put the dimensions of the panels first, and those of the map last."""
    if both := [dim for dim in named if dim in plane]:
        raise ValueError(f"{listing(both)} cannot be both in by= and an axis of the map.")
    field = field.transpose(*named, ..., *plane)
    field = field.squeeze([dim for dim in field.dims[:-2] if field.sizes[dim] == 1])
    if field.ndim > 4:
        raise ValueError(
            f"Panels can run along two dimensions, not {listing(field.dims[:-2])}. Select along "
            "the others with .sel."
        )
    return field


def _colours(
    field: xr.DataArray, values: np.ndarray, center: float | None, style: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """Return ``pcolormesh`` options that all panels share, and the colour bar's ``extend``."""
    from matplotlib.colors import Normalize

    finite = values[np.isfinite(values)]
    if not finite.size:
        raise ValueError("There is nothing to map: every value is missing.")
    style = {key: value for key, value in style.items() if value is not None}
    low, high, cmap = finite.min(), finite.max(), "viridis"
    if (middle := _middle(field, finite, center, style)) is not None:
        is_score = field.attrs.get("metric") in _UP_TO_ONE
        reach = 1 if is_score and not middle else abs(finite - middle).max() or 1
        given = max(middle - style.get("vmin", middle), style.get("vmax", middle) - middle)
        reach = given or reach
        low, high, cmap = middle - reach, middle + reach, "RdBu" if is_score else "RdBu_r"
    style = {"cmap": cmap, "rasterized": True, **style}
    if "norm" in style:
        if isinstance(style["norm"], Normalize):
            style["norm"].autoscale_None(finite)
            return style, "neither"
        return {"vmin": finite.min(), "vmax": finite.max(), **style}, "neither"
    style = {"vmin": low, "vmax": high, **style}
    below, above = finite.min() < style["vmin"], finite.max() > style["vmax"]
    return style, ("neither", "min", "max", "both")[int(below) + 2 * int(above)]


def _middle(
    field: xr.DataArray, values: np.ndarray, center: float | None, style: dict[str, Any]
) -> float | None:
    """Choose the middle of a diverging scale, or None for a sequential one."""
    if isinstance(center, bool | np.bool_):
        return 0 if center else None
    if center is not None:
        if not isinstance(center, Real) or not np.isfinite(float(center)):
            raise TypeError(f"center must be a number, True or False, not {brief(center)}.")
        return center
    if (metric := field.attrs.get("metric")) is not None:
        return 0 if metric in (*_UP_TO_ONE, "bias") else None
    if field.name == "coefficients":
        return 0
    if "norm" in style or style.get("vmin", -1) >= 0 or style.get("vmax", 1) <= 0:
        return None
    names = f"{field.name} {field.attrs.get('long_name')} {field.attrs.get('standard_name')}"
    # Degrees Celsius have both signs too, but seldom lie around 0.
    around_zero = values.min() < 0 < values.max() and abs(values.mean()) < values.std()
    return 0 if around_zero or "anom" in names.lower() else None

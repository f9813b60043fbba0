"""Forecasts and predictions drawn beside what was observed."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xforecast.checks import one_of, whole_number
from xforecast.plot.arrays import (
    SPREAD_DIMS,
    in_time_order,
    labelled_steps,
    only_dims,
    require_array,
    same_series,
    time_dim,
)
from xforecast.plot.canvas import (
    OBSERVED_COLOR,
    ManyAxes,
    add_legend,
    label_text,
    literal,
    many_axes,
    one_axes,
    quantity,
    selection,
)
from xforecast.plot.timeaxis import label_times, positions
from xforecast.process_wide import restoring_warning_filters

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

FAN_LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
N_PATHS = 5
_ONE_SERIES = "Select one series with .sel, or draw several with xf.plot.panels."


@restoring_warning_filters
def forecast(
    history: xr.Dataset | xr.DataArray, forecast: xr.DataArray, *, ax: Axes | None = None
) -> Axes:
    """Draw one series and its forecast, as a fan chart if it has quantiles or samples.

    Parameters
    ----------
    history : Dataset or DataArray
        The observations to show. The forecast's variable and series are picked from them.
    forecast : DataArray
        From ``forecast``. Quantiles are paired from the outside in, and each pair is a band.
        Samples give bands of 50% and 90%, and the first few are drawn as thin lines.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> nino = xf.datasets.el_nino()
    >>> ahead = nino.direct.fit("sst", horizon=12).forecast(nino)
    >>> xf.plot.forecast(nino.tail(time=60), ahead, ax=Figure().subplots()).get_ylabel()
    'sea surface temperature [°C]'
    """
    require_array(forecast, "forecast")
    dim = time_dim(forecast)
    forecast = only_dims(forecast, (dim, *SPREAD_DIMS), _ONE_SERIES)
    observed = only_dims(same_series(history, forecast, dim), (dim,), _ONE_SERIES)
    ax = one_axes(ax)
    _draw_forecast(ax, observed, forecast, dim)
    label_times(ax, forecast, dim)
    ax.set(ylabel=quantity(forecast), title=selection(forecast))
    add_legend(ax)
    return ax


@restoring_warning_filters
def panels(
    history: xr.Dataset | xr.DataArray,
    forecast: xr.DataArray,
    *,
    columns: int = 3,
    axes: ManyAxes | None = None,
) -> np.ndarray:
    """Draw each series and its forecast in a small panel of its own.

    Parameters
    ----------
    history, forecast
        As for `forecast`, with any series dimensions.
    columns : int, default 3
        The panels in each row of a new figure.
    axes : array of matplotlib.axes.Axes, optional
        At least one for each series.

    Returns
    -------
    numpy.ndarray
        The axes that were drawn on, one for each series.

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> jobs = xf.datasets.us_employment()
    >>> ahead = jobs.direct.fit("jobs", horizon=6).forecast(jobs).isel(sector=[1, -1])
    >>> [ax.get_title() for ax in xf.plot.panels(jobs, ahead, axes=Figure().subplots(2))]
    ['construction', 'government']
    """
    require_array(forecast, "forecast")
    dim = time_dim(forecast)
    sizes = {name: n for name, n in forecast.sizes.items() if name not in (dim, *SPREAD_DIMS)}
    observed = only_dims(same_series(history, forecast, dim), (dim, *sizes), _ONE_SERIES)
    count = int(np.prod(list(sizes.values())))
    used = many_axes(axes, count, whole_number(columns, "columns"), (3.1, 1.8))
    observed, forecast = observed.compute(), forecast.compute()
    for ax, place in zip(used, np.ndindex(*sizes.values()), strict=True):
        at = dict(zip(sizes, place, strict=True))
        _draw_forecast(ax, observed.isel(at, missing_dims="ignore"), forecast.isel(at), dim)
        label_times(ax, forecast, dim, ticks=4)
        names = (_series_name(forecast[name][number]) for name, number in at.items())
        ax.set_title(literal(", ".join(names)), fontsize="medium")
        ax.tick_params(labelsize="small")
    if axes is None:
        used[0].figure.supylabel(quantity(forecast, width=50), fontsize="medium")
        # Inside so small a panel, a legend would hide the data.
        entries = used[0].get_legend_handles_labels()
        style: dict[str, Any] = {"ncols": 2 * min(columns, count), "fontsize": "small"}
        used[0].figure.legend(*entries, loc="outside lower center", frameon=False, **style)
    else:
        used[0].set_ylabel(quantity(forecast))
        add_legend(used[0])
    return used


@restoring_warning_filters
def predicted(
    observed: xr.Dataset | xr.DataArray,
    predicted: xr.DataArray,
    *,
    step: int | Iterable[int] | None = None,
    kind: str = "line",
    ax: Axes | None = None,
) -> Axes:
    """Draw predictions against the observations of the same times.

    Parameters
    ----------
    observed : Dataset or DataArray
        The variable, series and times that were predicted are picked from it.
    predicted : DataArray
        From ``predict``.
    step : int or list of int, optional
        The steps to show. Default: the first and the last, or one line through them all if no
        time is predicted twice, as in a backtest whose stride is the horizon.
    kind : {"line", "scatter"}
        One series over time, or a point for every time of any number of series.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> nino = xf.datasets.el_nino()
    >>> train, test = nino.sel(time=slice("1999")), nino.sel(time=slice("2000", None))
    >>> made = train.direct.fit("sst", horizon=6).predict(test, history=train)
    >>> ax = xf.plot.predicted(test, made, ax=Figure().subplots())
    >>> [line.get_label() for line in ax.lines]
    ['observed', 'step 1', 'step 6']
    """
    one_of(kind, "kind", ("line", "scatter"))
    require_array(predicted, "predicted")
    dim = time_dim(predicted)
    if kind == "line":
        remedy = "Select one series with .sel, or pass kind='scatter'."
        predicted = only_dims(predicted, (dim, "horizon", *SPREAD_DIMS), remedy)
        if step is None:
            predicted = _join_disjoint(predicted.compute())
    elif "quantile" in predicted.dims:
        raise ValueError("A scatter shows one value per time. Select one with .sel(quantile=0.5).")
    elif "sample" in predicted.dims:
        raise ValueError("A scatter shows one value per time. Take .mean('sample') first.")
    predicted = in_time_order(predicted, dim)
    truth = only_dims(same_series(observed, predicted, dim), predicted.dims, _ONE_SERIES)
    if dim in truth.indexes:
        if not predicted.get_index(dim).isin(truth.indexes[dim]).any():
            raise ValueError("No predicted time was observed. Draw those with xf.plot.forecast.")
        truth = truth.reindex({dim: predicted.get_index(dim)})
    steps = labelled_steps(predicted, step, "predicted")
    if kind == "scatter":
        ax = one_axes(ax, (4.2, 4))
        _draw_scatter(ax, truth.compute(), steps)
    else:
        ax = one_axes(ax)
        _draw_line(ax, truth, dim, "observed", color=OBSERVED_COLOR)
        for label, part in steps.items():
            _draw_fan(ax, part, dim, label)
        label_times(ax, predicted, dim)
        ax.set_ylabel(quantity(predicted))
    ax.set_title(selection(predicted, without=["horizon"]))
    add_legend(ax)
    return ax


def _join_disjoint(predicted: xr.DataArray) -> xr.DataArray:
    """Join forecasts that do not overlap into one line. Each step alone would be only dots."""
    if predicted.sizes.get("horizon", 1) == 1 or predicted.count("horizon").max() != 1:
        return predicted
    return predicted.sum("horizon", min_count=1, keep_attrs=True)


def _series_name(label: xr.DataArray) -> str:
    """Write a series' label, with its dimension if it is a bare number."""
    return f"{label.name} = " * (label.dtype.kind in "fiu") + label_text(label)


def _draw_forecast(ax: Axes, observed: xr.DataArray, ahead: xr.DataArray, dim: Hashable) -> None:
    _draw_line(ax, in_time_order(observed, dim), dim, "observed", color=OBSERVED_COLOR)
    ahead = in_time_order(ahead, dim).compute()
    _draw_fan(ax, ahead, dim, "forecast")
    if "sample" in ahead.dims:
        paths, color = ahead.transpose(dim, "sample").values[:, :N_PATHS], ax.lines[-1].get_color()
        lines = ax.plot(positions(ahead, dim), paths, color=color, linewidth=0.6, alpha=0.6)
        lines[0].set_label("samples")


def _draw_line(ax: Axes, series: xr.DataArray, dim: Hashable, label: str, **style: Any) -> Line2D:
    """Draw a line, with a dot on each value that has gaps on both sides."""
    values = series.values.astype(float)
    present = np.pad(~np.isnan(values), 1)
    alone = present[1:-1] & ~present[:-2] & ~present[2:]
    if alone.any():
        style |= {"marker": ".", "markevery": alone.tolist()}
    return ax.plot(positions(series, dim), values, label=label, linewidth=1.3, **style)[0]


def _draw_fan(ax: Axes, series: xr.DataArray, dim: Hashable, label: str) -> None:
    """Draw a line, or a band for each pair of quantiles and a line for an unpaired middle one."""
    if "sample" in series.dims:
        series = series.compute().quantile(FAN_LEVELS, "sample", skipna=False)
    if "quantile" not in series.dims:
        _draw_line(ax, series, dim, label)
        return
    series = series.sortby("quantile").transpose("quantile", dim).compute()
    levels, times = series["quantile"].values, positions(series, dim)
    pairs, has_middle = divmod(len(levels), 2)
    if has_middle:
        name = "median" if levels[pairs] == 0.5 else f"{100 * levels[pairs]:g}% quantile"
        color = _draw_line(ax, series[pairs], dim, f"{label}, {name}").get_color()
    else:
        color = ax.plot([], [])[0].get_color()  # takes the next colour, as a line would
    for low in range(pairs):
        name = f"{100 * levels[low]:g}% to {100 * levels[-1 - low]:g}%"
        limits = times, series.values[low], series.values[-1 - low]
        style: dict[str, Any] = {"color": color, "alpha": 0.18 + 0.2 * low / pairs, "label": name}
        if len(times) == 1:
            ax.vlines(*limits, linewidth=8, **style)
        else:
            ax.fill_between(*limits, linewidth=0, **style)


def _draw_scatter(ax: Axes, truth: xr.DataArray, steps: dict[str, xr.DataArray]) -> None:
    for number, (label, part) in enumerate(steps.items()):
        x, y = truth.variable.set_dims(dict(part.sizes)).values.ravel(), part.values.ravel()
        dots = ax.scatter(x, y, s=10, alpha=0.6, linewidths=0, label=label)
        # The tighter cloud of the first step goes on top.
        dots.set(zorder=1.5 - number / len(steps), rasterized=x.size > 10_000)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot(limits, limits, color=OBSERVED_COLOR, linewidth=0.8)
    name = quantity(next(iter(steps.values())), width=44)
    ax.set(xlim=limits, ylim=limits, xlabel=f"observed\n{name}", ylabel=f"predicted\n{name}")

"""Errors by step, and the weight that a learner gives each predictor."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import xarray as xr

from xforecast.checks import listing
from xforecast.plot.arrays import only_dims, require_array
from xforecast.plot.canvas import (
    OBSERVED_COLOR,
    add_legend,
    legend_entry,
    literal,
    one_axes,
    quantity,
    selection,
)
from xforecast.process_wide import restoring_warning_filters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Label = TypeVar("Label", bound=Hashable)

MOST_BARS = 25


@restoring_warning_filters
def error_by_step(
    loss: xr.DataArray | Mapping[Label, xr.DataArray], *, ax: Axes | None = None
) -> Axes:
    """Draw how an error or a skill changes with the step.

    Parameters
    ----------
    loss : DataArray, or dict of label to DataArray
        From ``loss`` or ``skill``. Every dimension but ``horizon`` is averaged, skipping NaN.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> scores = xf.datasets.el_nino().direct.fit("sst", horizon=3).crossval(xf.Holdout())
    >>> errors = {"model": scores.loss("mae"), "naive": scores.loss("mae", baseline="naive")}
    >>> len(xf.plot.error_by_step(errors, ax=Figure().subplots()).lines)
    2
    """
    losses = dict(loss) if isinstance(loss, Mapping) else {None: loss}
    if not losses:
        raise ValueError("There is no loss to draw. Pass one, or a dict of label to loss.")
    for array in losses.values():
        require_array(array, "loss")
        if "horizon" not in array.dims:
            raise ValueError(f"A loss needs a 'horizon' dimension, but has {array.dims}.")
    from matplotlib.ticker import MaxNLocator

    ax = one_axes(ax, (5.5, 3.2))
    for label, array in losses.items():
        mean = _mean_by_step(array)
        marker = "o" if mean.size <= 40 else ""
        name = None if label is None else legend_entry(label)
        ax.plot(mean["horizon"].values, mean.values, marker=marker, markersize=4, label=name)
    first = next(iter(losses.values()))
    averaged = ", ".join(str(dim) for dim in first.dims if dim != "horizon")
    title = [selection(first), literal(f"mean over {averaged}") if averaged else ""]
    ax.set(
        xlabel="steps ahead", ylabel=quantity(first, "loss"), title=", ".join(filter(None, title))
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    # Include zero, so that the axis does not exaggerate differences.
    ax.update_datalim([(float(first["horizon"][0]), 0)])
    ax.autoscale_view()
    ax.grid(axis="y", alpha=0.3)
    if isinstance(loss, Mapping):
        add_legend(ax)
    return ax


def strongest(losses: Mapping[Label, xr.DataArray]) -> dict[Label, xr.DataArray]:
    """Keep the scores that are the best at some step."""
    if len(losses) < 2:
        return dict(losses)
    means = np.stack([_mean_by_step(loss).values for loss in losses.values()])
    metric = next(iter(losses.values())).attrs.get("metric")
    badness = -means if metric in ("r2", "acc") else abs(means) if metric == "bias" else means
    best = np.nan_to_num(badness, nan=np.inf).argmin(axis=0)[~np.isnan(means).all(axis=0)]
    return {label: loss for place, (label, loss) in enumerate(losses.items()) if place in best}


def _mean_by_step(loss: xr.DataArray) -> xr.DataArray:
    others = [dim for dim in loss.dims if dim != "horizon"]
    # Unlike mean(), this is silent about a step with nothing to score.
    count = loss.count(others)
    return (loss.sum(others) / count.where(count > 0)).sortby("horizon")


@restoring_warning_filters
def coefficients(values: xr.DataArray, *, ax: Axes | None = None) -> Axes:
    """Draw one learner's coefficients or importances.

    A few predictors get a bar each. Many are drawn side by side, with the largest named.

    Parameters
    ----------
    values : DataArray
        Along ``predictor``, such as ``model.coefficients`` at one step and series.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> model = xf.datasets.el_nino().direct.fit("sst", response_lags=2)
    >>> ax = xf.plot.coefficients(model.coefficients.sel(horizon=1), ax=Figure().subplots())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['sst_Lag1', 'sst_Lag2']
    """
    require_array(values, "values")
    if "predictor" not in values.dims:
        raise ValueError(f"values needs a 'predictor' dimension, but has {listing(values.dims)}.")
    values = only_dims(values, ["predictor"], "Select one step and series with .sel.")
    names, heights = [literal(name) for name in values["predictor"].values], values.values
    places = np.arange(len(names))
    if len(names) <= MOST_BARS:
        ax = one_axes(ax, (5.5, 1.2 + 0.2 * len(names)))
        ax.barh(places, heights)
        ax.set_yticks(places, names, fontsize="small")
        ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=quantity(values))
        ax.axvline(0, color=OBSERVED_COLOR, linewidth=0.8)
    else:
        ax = one_axes(ax)
        ax.axhline(0, color=OBSERVED_COLOR, linewidth=0.8)
        ax.vlines(places, 0, heights, linewidth=max(1, 150 / len(names)))
        named = _largest_apart(heights)
        ax.plot(named, heights[named], "o", markersize=3)
        ax.set_xticks(named, [names[place] for place in named], fontsize="small")
        ax.tick_params(axis="x", labelrotation=90)
        ax.set(xlabel=f"{len(names):,} predictors in order", ylabel=quantity(values))
    ax.set_title(selection(values))
    return ax


def _largest_apart(heights: np.ndarray, most: int = 12) -> list[int]:
    """Choose the largest values that lie far enough apart for their names not to overlap."""
    sizes, reach = np.abs(np.nan_to_num(heights)), len(heights) // 30
    chosen: list[int] = []
    while len(chosen) < most and sizes.any():
        chosen.append(int(sizes.argmax()))
        sizes[max(chosen[-1] - reach, 0) : chosen[-1] + reach + 1] = 0
    return sorted(chosen)

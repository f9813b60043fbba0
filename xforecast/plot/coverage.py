"""Whether quantiles are exceeded as often as they promise."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from xforecast.plot.arrays import (
    labelled_steps,
    only_dims,
    require_array,
    same_series,
    time_dim,
)
from xforecast.plot.canvas import OBSERVED_COLOR, add_legend, one_axes, selection
from xforecast.process_wide import restoring_warning_filters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SAMPLE_LEVELS = np.arange(1, 20) / 20


@restoring_warning_filters
def reliability(
    observed: xr.Dataset | xr.DataArray,
    predicted: xr.DataArray,
    *,
    step: int | Iterable[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of outcomes below each quantile against its level, over all series.

    Honest quantiles lie on the diagonal. A flatter line means that intervals are too narrow.
    Outcomes that equal a quantile, as zeros do, may count on either side: a band shows that
    range, and the line takes its point nearest the diagonal.

    Parameters
    ----------
    observed : Dataset or DataArray
        The data, or a backtest's ``observed``.
    predicted : DataArray
        Quantiles or samples from ``predict``, or a backtest's ``forecasts``.
    step : int or list of int, optional
        The steps to show. Default: the first and the last.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> nino = xf.datasets.el_nino()
    >>> model = nino.sel(time=slice("1999")).direct.fit("sst", horizon=6).calibrate()
    >>> test = model.backtest(nino, quantiles=[0.1, 0.3, 0.5, 0.7, 0.9])
    >>> ax = xf.plot.reliability(test.observed, test.forecasts, ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['step 1', 'step 6']
    """
    require_array(predicted, "predicted")
    if "quantile" not in predicted.dims and "sample" not in predicted.dims:
        raise ValueError(
            "Reliability is of quantiles or samples, and predicted has neither. Pass "
            "quantiles=[0.1, 0.5, 0.9], for example, to predict or backtest."
        )
    truth = _outcomes(observed, predicted)
    steps = labelled_steps(predicted, step, "all steps")
    shares = {label: _shares_below(truth, part.compute()) for label, part in steps.items()}

    ax = one_axes(ax, (4.2, 4))
    ax.plot([0, 1], [0, 1], color=OBSERVED_COLOR, linewidth=0.8)
    for label, (levels, below, up_to) in shares.items():
        (line,) = ax.plot(levels, levels.clip(below, up_to), marker="o", markersize=4, label=label)
        ax.fill_between(levels, below, up_to, color=line.get_color(), alpha=0.15, linewidth=0)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="quantile level", ylabel="share of outcomes below")
    ax.set_title(selection(predicted, without=["horizon"]))
    add_legend(ax)
    return ax


def _outcomes(observed: xr.Dataset | xr.DataArray, predicted: xr.DataArray) -> xr.DataArray:
    """Line the observations up with the predictions' series and times."""
    dim = "origin" if "origin" in predicted.dims else time_dim(predicted)
    if dim == "origin" and dim not in getattr(observed, "dims", [dim]):
        raise ValueError("A backtest's forecasts go with its own outcomes. Pass its .observed.")
    truth = same_series(observed, predicted, dim)
    truth = only_dims(truth, predicted.dims, "Select the series that were predicted with .sel.")
    if dim in truth.indexes and not truth.indexes[dim].equals(predicted.get_index(dim)):
        truth = truth.reindex({dim: predicted.get_index(dim)})
    return truth.compute()


def _shares_below(
    truth: xr.DataArray, predicted: xr.DataArray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the levels, and the shares of outcomes below and at or below their quantiles."""
    if "horizon" in truth.dims:
        truth = truth.sel(horizon=predicted["horizon"].values)
    if "quantile" not in predicted.dims:
        predicted = predicted.quantile(SAMPLE_LEVELS, "sample", skipna=False)
    predicted = predicted.sortby("quantile").transpose("quantile", ...)
    misses = (predicted.variable - truth.variable).values.reshape(len(predicted), -1)
    misses = misses[:, ~np.isnan(misses).any(axis=0)]
    if not misses.size:
        raise ValueError("No predicted time was observed. Pass the data that was predicted.")
    return predicted["quantile"].values, (misses > 0).mean(axis=1), (misses >= 0).mean(axis=1)

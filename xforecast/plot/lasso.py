"""The ranked lasso's coefficient path."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from xforecast.checks import one_of
from xforecast.learners.summary import Summary
from xforecast.plot.canvas import OBSERVED_COLOR, add_legend, legend_entry, one_axes
from xforecast.process_wide import restoring_warning_filters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 6
_MARKS = {"aicc": ("AICc", "--"), "bic": ("BIC", ":")}


@restoring_warning_filters
def lasso_path(summary: Summary, *, criterion: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a ranked lasso's coefficients as its penalty falls, with both choices marked.

    Each gamma has its own path and scale of penalties. So a criterion that chose another gamma is
    marked at the same share of the largest penalty, with its own coefficients as dots.

    Parameters
    ----------
    summary : Summary
        From ``model.summary()``, which picks the step and the series.
    criterion : {"aicc", "bic"}, optional
        Whose gamma to draw the path of. Default: the learner's own.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import xforecast as xf
    >>> from matplotlib.figure import Figure
    >>> model = xf.datasets.el_nino().direct.fit("sst", learner="ranked_lasso")
    >>> xf.plot.lasso_path(model.summary(), ax=Figure().subplots()).get_xscale()
    'log'
    """
    if not isinstance(summary, Summary):
        raise TypeError(f"Pass model.summary(), not a {type(summary).__name__}.")
    paths, choices = summary.path, summary.choices
    assert choices is not None
    criterion = one_of(summary.criterion if criterion is None else criterion, "criterion", _MARKS)
    path = paths.sel(criterion=criterion)
    if not path["penalty"][0] > 0:
        raise ValueError("There is no path to draw: no penalised predictor adds to the fit.")
    shares = path["penalty"].values / path["penalty"].values[0]
    points = {
        name: int(np.abs(paths["penalty"].sel(criterion=name).values - penalty).argmin())
        for name, penalty in choices["penalty"].items()
    }

    ax = one_axes(ax, (6.5, 3.6))
    sizes = np.abs(path.values[points[criterion]])
    named = [place for place in np.argsort(-sizes, kind="stable")[:MOST_NAMED] if sizes[place]]
    others = np.delete(path.values, named, axis=1)
    if (others := others[:, others.any(axis=0)]).size:
        ax.plot(shares, others, color=OBSERVED_COLOR, alpha=0.3, linewidth=0.6)
    lines = [
        ax.plot(shares, path.values[:, place], label=legend_entry(path["predictor"].values[place]))
        for place in named
    ]
    for name, (title, style) in _MARKS.items():
        gamma, n_terms = choices.loc[name, ["gamma", "active terms"]]
        share, chosen = shares[points[name]], paths.sel(criterion=name).values[points[name]]
        label = f"{title}: gamma {gamma:g}, {n_terms:.0f} active"
        ax.axvline(share, color=OBSERVED_COLOR, linestyle=style, label=label)
        colors = [line.get_color() for (line,) in lines]
        ax.scatter(np.full(len(named), share), chosen[named], 14, color=colors, zorder=3)
    ax.set(
        xscale="log",
        xlim=(1.15, shares[-1] / 1.15),
        xlabel="penalty, as a share of the largest",
        ylabel="standardised coefficient",
        title=f"gamma = {choices.loc[criterion, 'gamma']:g}",
    )
    add_legend(ax, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax

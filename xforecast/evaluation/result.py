"""The result of a backtest or a cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.blocks.schedulers import compute
from xforecast.checks import as_tuple, brief, flag, listing, one_of
from xforecast.evaluation.folds import AXES, Fold
from xforecast.evaluation.grouping import By, Dims, Named, read_dims, read_pooling
from xforecast.evaluation.matching import named_array, read_weights
from xforecast.evaluation.metrics import (
    ERRORS,
    QUANTILE_METRICS,
    count_name,
    parts_for,
    read_metric,
    score,
)
from xforecast.evaluation.references import LEARNT, NAIVE, FittedModel, Forecasts, reference
from xforecast.evaluation.training_data import TrainingData
from xforecast.evaluation.views import Selection, Total, View
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.scoring import Metric, divided
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import origin_coords, time_coord
from xforecast.plot.scores import error_by_step, strongest
from xforecast.process_wide import RestoresWarningFilters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Model = TypeVar("Model")
Reference: TypeAlias = "str | FittedModel | Evaluation[Any] | xr.DataArray | xr.Dataset"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(RestoresWarningFilters, Generic[Model]):
    """Out-of-sample forecasts from many origins, from ``backtest`` or ``crossval``.

    A backtest has one window. On dask data everything here is lazy.

    Examples
    --------
    >>> import xforecast as xf
    >>> scores = xf.datasets.el_nino().direct.fit("sst", horizon=2).crossval(xf.Holdout(0.2))
    >>> scores.skill("seasonal_naive").round(1).values
    array([0.9, 0.6])
    """

    _folds: tuple[Fold, ...]
    _as_model: Callable[[Fitted], Model]
    _trained_on: Inputs | None = None  # a full model's data, which a backtest's may not cover
    _changes: tuple[Selection | Total, ...] = ()

    def __repr__(self) -> str:
        return f"<xforecast.Evaluation>\n{self.windows.to_string(max_rows=20)}"

    def _repr_html_(self) -> str:
        return f"<p><b>xforecast.Evaluation</b></p>{self.windows.to_html()}"

    @property
    def models(self) -> tuple[Model, ...]:
        """Each window's model."""
        return tuple(self._as_model(window.fitted) for window in self._folds)

    @property
    def windows(self) -> pd.DataFrame:
        """When each window trained and was tested, and from how many origins."""
        rows = []
        for window in self._folds:
            ends = [*window.fitted.training.span, *window.scored_ticks[[0, -1]]]
            rows.append((*window.inputs.clock.stamps(ends), len(window.origins)))
        columns = ["train_start", "train_end", "test_start", "test_end", "origins"]
        return pd.DataFrame(rows, columns=columns).rename_axis("window")

    @property
    def forecasts(self) -> xr.DataArray:
        """Every forecast, as ``(origin, horizon, *series)``, with its target time and its window.

        It has a ``quantile`` or ``sample`` dimension if that was asked for. A cross-validation
        forecast whose target is outside its test window is NaN. Overlapping windows repeat origins.
        """
        return self._joined([_asked_for(view) for view in self._views])

    @property
    def observed(self) -> xr.DataArray:
        """What happened, laid out as `forecasts` is, and as totals if those are."""
        return self._joined([view.observed for view in self._views])

    def predict(self) -> xr.DataArray:
        """Return the forecasts by target time, as ``predict`` does, averaging any overlap."""
        source, clock = self._folds[0].inputs.source, self._folds[0].inputs.clock
        ticks = np.unique(np.concatenate([window.scored_ticks for window in self._folds]))
        made = origin_coords(source, clock, ticks, self._folds[0].steps)
        forecasts, steps = [_asked_for(view) for view in self._views], []
        for number in range(len(self._folds[0].steps)):
            parts = []
            for window, asked in zip(self._folds, forecasts, strict=True):
                step = asked.isel(horizon=number).drop_vars([source.dim, *made])
                parts.append(
                    step.assign_coords(origin=window.targets[number]).reindex(origin=ticks)
                )
            steps.append(_average(parts))
        stamped = xr.concat(steps, "horizon").transpose(*forecasts[0].dims)
        time = time_coord(source, clock, ticks, source.dim)
        return stamped.rename(origin=source.dim).assign_coords({source.dim: time, **made})

    # Other things to score

    def sel(self, *, method: str | None = None, **labels: object) -> Self:
        """Keep some of the series.

        Parameters
        ----------
        method : str, optional
        **labels
            As for xarray's ``sel``, along series dimensions or the levels of their MultiIndex.

        Examples
        --------
        >>> import xforecast as xf
        >>> scores = xf.datasets.us_employment().direct.fit("jobs").crossval(xf.Holdout())
        >>> scores.sel(sector="construction").loss("mae").dims
        ('horizon',)
        """
        indexed = [name for name in self._views[0].point.xindexes if name not in AXES]
        read_dims(labels, list(dict.fromkeys([*self._series_dims, *indexed])), "sel")
        selected = replace(self, _changes=(*self._changes, Selection(labels, method)))
        if empty := [dim for dim, size in selected._views[0].point.sizes.items() if not size]:
            raise ValueError(
                f"The selection is empty along {listing(empty)}. A slice runs in the labels' order."
            )
        return selected

    def mean(self, dim: Dims = ..., *, weights: Named | None = None) -> Self:
        """Turn to the mean of the series, such as an index of an area.

        Forecasts, samples and observations are averaged before they are scored, so errors of
        opposite sign cancel. To pool the errors of the series instead, use ``loss(over=)``.
        Each mean covers the series that have both a forecast and an observation, and in a
        comparison a baseline too. Scales and autocorrelations are those of the mean, over the
        series present at each time of training.

        Parameters
        ----------
        dim : str or list of str, optional
            Series dimensions. Default: all.
        weights : DataArray or str, optional
            One for each series, matched by label, or the name of a variable or coordinate. A
            series whose weight is 0 or missing is left out, so a mask can choose any region.

        Examples
        --------
        >>> import numpy as np, xforecast as xf
        >>> air = xf.datasets.air_temperature()
        >>> scores = air.direct.fit("tas", horizon=2, response_lags=2).crossval(xf.Holdout())
        >>> scores.mean(weights=np.cos(np.deg2rad(air.lat))).loss("acc").dims
        ('horizon',)
        """
        return self._combining(dim, weights, is_mean=True)

    def sum(self, dim: Dims = ..., *, weights: Named | None = None) -> Self:
        """Turn to the total of the series, such as the top of a hierarchy.

        Parameters
        ----------
        dim, weights
            As for `mean`.

        Examples
        --------
        >>> import xforecast as xf
        >>> scores = xf.datasets.us_employment().direct.fit("jobs").crossval(xf.Holdout())
        >>> scores.sum("sector").loss("mase").dims
        ('horizon',)
        """
        return self._combining(dim, weights, is_mean=False)

    # Scores

    def loss(
        self,
        metric: Metric = "mse",
        *,
        by: By = None,
        over: Dims = None,
        weights: Named | None = None,
        per_window: bool = False,
        baseline: Reference | None = None,
    ) -> xr.DataArray:
        """Score the forecasts for each step and series, or for groups of them.

        Parameters
        ----------
        metric : str or callable, default "mse"
            As for a model's ``loss``. A callable gets any weights as ``sample_weight``.
        by : str, DataArray or a list of them, optional
            Add a dimension of groups for each: a field of the origin or of the target time, such
            as ``"origin.month"`` or ``"time.season"``, or labels in a coordinate, a variable or
            an array. Labels along time are read at the target. Labels that do not vary in time
            pool the series that share them. Lazy labels are computed.
        over : str, list of str or ``...``, optional
            Pool the values along these dimensions into one score. ``...`` is every series
            dimension, and ``"horizon"`` and ``"window"`` can be named too.
        weights : DataArray or str, optional
            The weight of each value in its score, matched by label, or the name of a variable or
            coordinate. A value whose weight is 0 or missing is left out.
        per_window : bool, default False
            Keep a ``window`` dimension. Otherwise the windows' scores are averaged, or with
            ``by`` or ``over`` their values are pooled.
        baseline : optional
            Score this forecast instead, on the rows that the model forecast. As for `skill`.

        Returns
        -------
        DataArray
            By ``(*groups, horizon, *series)``. The coordinate ``n`` counts the values behind each
            score.

        Examples
        --------
        >>> import xforecast as xf
        >>> scores = xf.datasets.el_nino().direct.fit("sst", horizon=6).crossval()
        >>> scores.loss("acc", by="origin.month").sizes
        Frozen({'month': 12, 'horizon': 6})
        """
        metric = read_metric(metric)
        scorer = self._scorer(metric, by, over, weights, per_window)
        if baseline is None:
            return scorer(self._views, _forecasts(self._views, metric), None)
        views, references = zip(*self._references(baseline, metric), strict=True)
        return scorer(views, references, [view.point for view in views])

    def skill(
        self,
        baseline: Reference = "seasonal_naive",
        metric: Metric = "mse",
        *,
        by: By = None,
        over: Dims = None,
        weights: Named | None = None,
        per_window: bool = False,
    ) -> xr.DataArray:
        """Return ``1 - loss / the baseline's loss`` on the rows that both forecast.

        Parameters
        ----------
        baseline : str, model, Evaluation or DataArray, default "seasonal_naive"
            - ``"naive"`` or ``"seasonal_naive"``: the last value, or last season's.
            - ``"climatology"``: each window's training mean for the time of year, or of the season.
              Its quantiles are those of the training anomalies, of all seasons together.
            - ``"damped_persistence"``: climatology, plus the origin's anomaly times the
              autocorrelation in training at that step's lag, where that is positive.
            - A model, which is fitted again in each window of a cross-validation. In a backtest
              its training must end by the first origin.
            - Another Evaluation with the same windows.
            - Forecasts by (origin, horizon), by (time, horizon) or by time, matched by label, with
              any ``quantile`` or ``sample`` dimension. A point metric scores the samples' mean.
              Those with a ``horizon`` must be totals if these forecasts are.

            After `sel`, `mean` or `sum`, a baseline of the separate series is changed likewise.

            For climatology and damped persistence, the backtest of a compact model needs the whole
            training period in its data or history.
        metric : str or callable, default "mse"
            An error for which 0 is perfect. ``"crps"`` and ``"pinball"`` need a baseline with
            quantiles or samples, such as climatology or a calibrated model.
        by, over, weights, per_window
            As for `loss`. Each loss is pooled or averaged before the two are divided.

        Returns
        -------
        DataArray
            1 is perfect, 0 is no better than the baseline, and below 0 is worse.

        Examples
        --------
        >>> import xforecast as xf
        >>> scores = xf.datasets.el_nino().direct.fit("sst", horizon=2).crossval(xf.Holdout(0.2))
        >>> scores.skill("climatology").round(1).values
        array([ 0.5, -0.3])
        """
        metric, errors = read_metric(metric), (*ERRORS, "pinball", "crps")
        if not callable(metric) and metric not in errors:
            raise ValueError(f"Skill needs an error for which 0 is perfect: {', '.join(errors)}.")
        scorer = self._scorer(metric, by, over, weights, per_window)
        views, references = zip(*self._references(baseline, metric), strict=True)
        ours = scorer(views, _forecasts(views, metric), [point for point, _ in references])
        theirs = scorer(views, references, [view.point for view in views])
        skill = ours.copy(data=1 - divided(ours.data, theirs.data))
        against = baseline.replace("_", " ") if isinstance(baseline, str) else "the baseline"
        skill.attrs = {
            "long_name": f"{ours.attrs['metric']} skill against {against}",
            "metric": "skill",
        }
        return skill

    def plot(
        self,
        metric: Metric = "rmse",
        *,
        over: Dims = None,
        weights: Named | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the score by step, beside each named baseline that is the strongest at some step.

        Parameters
        ----------
        metric, over, weights
            As for `loss`. The scores of series that are not pooled are averaged.
        ax : matplotlib.axes.Axes, optional

        Examples
        --------
        >>> import xforecast as xf
        >>> from matplotlib.figure import Figure
        >>> scores = xf.datasets.el_nino().direct.fit("sst", horizon=2).crossval()
        >>> [line.get_label() for line in scores.plot(ax=Figure().subplots()).lines]
        ['model', 'damped persistence']
        """
        metric, view = read_metric(metric), self._views[0]
        names = [*NAIVE[: 1 + (view.fold.fitted.needs.pace.season > 1)], *LEARNT]
        if metric in QUANTILE_METRICS:
            names = [] if view.fold.request.cumulative else ["climatology"]
        usable = [name for name in names if name in NAIVE or view.training.is_available]
        losses = [
            self.loss(metric, over=over, weights=weights, baseline=b) for b in (None, *usable)
        ]
        computed = compute([loss.data for loss in losses])  # in one pass over lazy forecasts
        model, *others = (loss.copy(data=v) for loss, v in zip(losses, computed, strict=True))
        baselines = {n.replace("_", " "): loss for n, loss in zip(usable, others, strict=True)}
        if metric != "coverage":
            baselines = strongest(baselines)
        ax = error_by_step({"model": model, **baselines}, ax=ax)
        if usable != names and (legend := ax.get_legend()) is not None:
            legend.set_title("no training data for climatology")
            legend.get_title().set_fontsize("x-small")
        return ax

    @cached_property
    def _views(self) -> list[View]:
        views = [View(f, TrainingData(f.fitted, f.inputs, self._trained_on)) for f in self._folds]
        for change in self._changes:
            views = [View(view.fold, view.training, view, change) for view in views]
        return views

    @property
    def _series_dims(self) -> tuple[Hashable, ...]:
        return self._views[0].series_dims

    def _combining(self, dim: Dims, weights: Named | None, is_mean: bool) -> Self:
        view, verb = self._views[0], "mean" if is_mean else "sum"
        if not (dims := read_dims(... if dim is None else dim, self._series_dims, verb)):
            raise ValueError("There is no series dimension to combine. Score it as it is.")
        shares = None if weights is None else read_weights(weights, view)
        if shares is not None and set(AXES) & set(shares.dims):
            raise ValueError(
                "The weights of a total or a mean cannot vary in time. Pass one for each series, "
                "or weight the errors with loss(over=..., weights=)."
            )
        combined = replace(self, _changes=(*self._changes, Total(dims, shares, is_mean)))
        if view.fold.request.quantiles is not None:
            combined._views[0].spread_of(view.fold)  # raises now, as quantiles do not add up
        return combined

    def _references(self, baseline: Reference, metric: Metric) -> list[tuple[View, Forecasts]]:
        """Return for each window the view to compare, and a baseline's forecasts."""
        if isinstance(baseline, Evaluation):
            given = self._forecasts_of(baseline, metric)
            return [reference(*pair, metric) for pair in zip(given, self._views, strict=True)]
        if isinstance(baseline, str):
            one_of(baseline, "baseline", (*NAIVE, *LEARNT))
        elif isinstance(baseline, xr.Dataset):
            baseline = named_array(baseline, self._views[0], "baseline")
        elif not isinstance(baseline, FittedModel | xr.DataArray):
            raise TypeError(
                f"A baseline is a name, a model, an Evaluation or a DataArray, not "
                f"{brief(baseline)}."
            )
        return [reference(baseline, view, metric) for view in self._views]

    def _forecasts_of(self, other: Evaluation[Any], metric: Metric) -> list[xr.DataArray]:
        """Return what a metric scores in each window of an Evaluation that can be compared."""
        theirs = other._by_response.get(self._views[0].response)
        if theirs is None or theirs._outline != self._outline:
            raise ValueError(
                "An Evaluation that is a baseline needs the same test windows, response and "
                "cumulative=. Make both in the same way, or pass the model itself."
            )
        if lacking := set(self._series_dims) - set(theirs._series_dims):
            raise ValueError(
                f"The baseline has no dimension {listing(lacking)}. Select and combine the same "
                "series in both."
            )
        made = _forecasts(theirs._views, metric)
        return [point if spread is None else spread for point, spread in made]

    @property
    def _by_response(self) -> Mapping[str, Evaluation[Model]]:
        return {self._views[0].response: self}

    @property
    def _outline(self) -> tuple[object, ...]:
        """What two Evaluations must share. Lone windows are compared wherever they overlap."""
        tests = [list(f.inputs.clock.stamps(f.scored_ticks[[0, -1]])) for f in self._folds]
        return tests if len(tests) > 1 else None, self._folds[0].request.cumulative

    def _scorer(
        self, metric: Metric, by: By, over: Dims, weights: Named | None, per_window: bool
    ) -> Callable[
        [Sequence[View], Sequence[Forecasts], Sequence[xr.DataArray] | None], xr.DataArray
    ]:
        """Return a function that scores forecasts on the rows that any rivals forecast too."""
        like = self._views[0].point
        pooling, grouped = read_pooling(self._views, by, over, weights)
        if flag(per_window, "per_window") and "window" in as_tuple(over):
            raise ValueError("per_window=True keeps the windows that over= pools. Choose one.")

        def scorer(
            views: Sequence[View], made: Sequence[Forecasts], rivals: Sequence[xr.DataArray] | None
        ) -> xr.DataArray:
            windows = []
            for number, view in enumerate(views):
                observed = view.observed.variable
                if rivals is not None:
                    observed = observed.where(rivals[number].variable.notnull())
                parts = parts_for(metric, observed, *made[number])
                windows.append(parts | grouped[number] | view.learnt_for(metric))
            if not per_window and (by is not None or over is not None):
                return score(metric, windows, like, "origin", pooling)
            losses = [score(metric, [window], like, "origin", pooling) for window in windows]
            return _combined(losses, per_window)

        return scorer

    def _joined(self, arrays: Sequence[xr.DataArray]) -> xr.DataArray:
        numbers = np.repeat(np.arange(len(arrays)), [a.sizes["origin"] for a in arrays])
        joined = arrays[0] if len(arrays) == 1 else _concat(arrays, "origin")
        return joined.assign_coords(window=("origin", numbers))


def _forecasts(views: Sequence[View], metric: Metric) -> list[Forecasts]:
    """Return each window's own forecasts, with any quantiles or samples that the metric reads."""
    if metric not in QUANTILE_METRICS:
        return [(view.point, None) for view in views]
    return [(view.point, view.spread_of(view.fold.for_metric(metric))) for view in views]


def _asked_for(view: View) -> xr.DataArray:
    return view.point if (spread := view.spread_of(view.fold)) is None else spread


def _concat(arrays: Sequence[xr.DataArray], dim: str) -> xr.DataArray:
    return xr.concat(arrays, dim, coords="minimal", compat="override", join="override")


def _combined(losses: Sequence[xr.DataArray], per_window: bool) -> xr.DataArray:
    """Stack or average the windows' losses, with the counts of their values."""
    name = count_name(losses[0])
    counts = xr.Variable.concat([loss[name].variable for loss in losses], "window")
    if not per_window:
        return _average(losses).assign_coords({name: counts.sum("window", keep_attrs=True)})
    return _concat(losses, "window").assign_coords({"window": range(len(losses)), name: counts})


def _average(arrays: Sequence[xr.DataArray]) -> xr.DataArray:
    if len(arrays) == 1:
        return arrays[0]
    stacked = _concat(arrays, "window").variable
    mean = divided(stacked.sum("window").data, stacked.count("window").data)
    return arrays[0].copy(data=mean.astype(stacked.dtype))

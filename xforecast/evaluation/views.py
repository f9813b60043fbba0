"""A window's forecasts of a selection of its series, or of their total or mean."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import xarray as xr

from xforecast.evaluation.folds import AXES, Fold
from xforecast.evaluation.training_data import TrainingData
from xforecast.kernels.scoring import NORMAL, SCALE, Metric
from xforecast.labels.attributes import without


@dataclass(frozen=True, eq=False)
class Selection:
    """Picks series by label."""

    indexers: Mapping[str, object]
    method: str | None

    def apply(self, array: xr.DataArray, among: xr.Variable | None) -> xr.DataArray:
        """Select from any array that has the series' labels."""
        return array.sel(self.indexers, method=self.method)


@dataclass(frozen=True, eq=False)
class Total:
    """Adds up or averages series."""

    dims: tuple[Hashable, ...]
    weights: xr.Variable | None
    is_mean: bool

    def apply(self, array: xr.DataArray, among: xr.Variable | None) -> xr.DataArray:
        """Combine the values marked, all of which must exist, or else those that do."""
        among = array.variable.notnull() if among is None else among
        weights = among.astype(float) if self.weights is None else among * self.weights
        weight = weights.sum(self.dims)
        total = xr.dot(array.variable.where(weights > 0, 0), weights, dim=self.dims)
        total = total / weight.where(weight > 0) if self.is_mean else total.where(weight > 0)
        like = array.isel(dict.fromkeys(self.dims, 0), drop=True)
        like = like.drop_vars([n for n in like.coords if set(array[n].dims) & set(self.dims)])
        combined = like.copy(data=total.transpose(*like.dims).data.astype(array.dtype))
        if self.weights is not None and not self.is_mean:
            combined.attrs = without(array.attrs, ("units", "standard_name"))
        return combined

    def shared(self, point: xr.Variable, observed: xr.Variable) -> xr.Variable:
        """Mark the series that have both values, or only a forecast if none was observed."""
        both = point.notnull() & observed.notnull()
        if self.weights is not None:
            both = both & (self.weights > 0)
        return both | (point.notnull() & ~both.any(self.dims))


@dataclass(frozen=True, eq=False)
class View:
    """A window, or what a change makes of the view before it."""

    fold: Fold
    training: TrainingData
    before: View | None = None
    change: Selection | Total | None = None
    rival: xr.DataArray | None = None  # other forecasts of the series of the view before

    @cached_property
    def point(self) -> xr.DataArray:
        """The point forecasts."""
        return self.of(self.fold.point)

    @cached_property
    def observed(self) -> xr.DataArray:
        """What happened."""
        return self.of(self.fold.observed)

    @cached_property
    def climatology(self) -> xr.DataArray:
        """The training climatology at the target times."""
        if self.before is not None:
            return self.changed(self.before.climatology)
        normal = self.training.climatology(xr.Variable(AXES, self.fold.targets))
        return self.fold.laid_out(self.fold.totalled(normal))

    @property
    def whole(self) -> View:
        """The window before any change."""
        return self if self.before is None else self.before.whole

    @property
    def response(self) -> str:
        """The name of the variable that was forecast."""
        return self.fold.inputs.source.response

    @property
    def series_dims(self) -> tuple[Hashable, ...]:
        """The dimensions along which series are left."""
        return tuple(dim for dim in self.point.dims if dim not in AXES)

    @property
    def is_total(self) -> bool:
        """Whether any series are added up or averaged."""
        return self.before is not None and (isinstance(self.change, Total) or self.before.is_total)

    def of(self, array: xr.DataArray) -> xr.DataArray:
        """Change an array of the window's series, by (origin, horizon) or by training time."""
        return array if self.before is None else self.changed(self.before.of(array))

    def changed(self, array: xr.DataArray) -> xr.DataArray:
        """Change an array of the series of the view before."""
        if isinstance(self.change, Total) and "quantile" in array.dims:
            raise ValueError(
                "The quantiles of a total or a mean do not follow from those of its series. Use "
                "backtest(samples=200), whose futures can be added up."
            )
        among = self._among if "origin" in array.dims else None
        return array if self.change is None else self.change.apply(array, among)

    def against(self, rival: xr.DataArray, start: View | None = None) -> tuple[View, xr.DataArray]:
        """Change other forecasts of the window, or of an earlier view of it.

        Also return this view with totals of just the series that those forecasts have.
        """
        if self.before is None or self is start:
            return self, rival
        before, rival = self.before.against(rival, start)
        view = replace(self, before=before, rival=rival)
        return view, view.changed(rival)

    def spread_of(self, fold: Fold) -> xr.DataArray | None:
        """Return the quantiles or samples of this window, or of other forecasts of its rows."""
        return None if fold.spread is None else self.of(fold.spread)

    def learnt_for(self, metric: Metric) -> dict[str, xr.Variable]:
        """Return what a metric needs from training."""
        training = self.training
        if metric == "acc":
            return {NORMAL: self.climatology.variable}
        if metric == "mase" and not self.is_total:  # which every model keeps
            return {SCALE: self.of(self.fold.fitted.naive_error(self.fold.inputs.source)).variable}
        if metric in ("mase", "rmsse"):
            return {SCALE: training.scale(str(metric), self.of(training.response))}
        return {}

    @cached_property
    def _among(self) -> xr.Variable | None:
        """The series in each total, so that every forecast of it covers the same ones."""
        if self.before is None or not isinstance(self.change, Total):
            return None
        point = self.before.point.variable
        if self.rival is not None:
            samples = [dim for dim in self.rival.dims if dim not in point.dims]
            point = point.where(self.rival.variable.notnull().all(samples))
        return self.change.shared(point, self.before.observed.variable)

"""One series' forecast from one origin: its terms, its fan, and its what-ifs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, cast

import xarray as xr

from xforecast import CompactDirectForecaster, Prepared
from xforecast_widgets.levers import Lever
from xforecast_widgets.series import Series
from xforecast_widgets.subject import Subject

FAN = (0.05, 0.25, 0.75, 0.95)


class Explained(NamedTuple):
    """A forecast, and the terms that add up to it."""

    point: xr.DataArray
    terms: xr.DataArray
    fan: xr.DataArray | None  # the `FAN` quantiles, if the model has any


class Outlook:
    """Computes the planned forecast once, and remembers the latest what-if."""

    def __init__(self, series: Series, row: int) -> None:
        self.series, self.row = series, row
        self._made: dict[tuple[Any, ...], Explained] = {}

    @cached_property
    def then(self) -> Prepared:
        """The data as it stood at the origin."""
        return self.series.fitted.until(self.series.subject.times[self.row])

    @cached_property
    def levers(self) -> dict[str, Lever]:
        """The leading predictors that have a plan, and a past to say how far it could move."""
        model, data, plans = self.series.model, self.series.prepared.data, self.then.future or ()
        names = [name for name in model.leading_predictors if name in plans and name in data]
        return {
            name: Lever(data[name], name in model.categorical_predictors)
            for name in names
            if data[name].count()
        }

    @cached_property
    def planned(self) -> xr.DataArray:
        """The point forecast with no what-if."""
        return self._forecast(self.then.future)

    def explained(self, what_if: Mapping[str, Any]) -> Explained:
        """Forecast with some of the plans changed."""
        if (key := tuple(what_if.items())) not in self._made:
            plans: Any = self.then.future
            for name, change in what_if.items():
                plans = plans.assign({name: self.levers[name].applied(plans[name], change)})
            terms = cast(xr.DataArray, self._model.explain(self.then.data, future=plans))
            terms = terms.transpose(self.series.subject.dim, "term")
            has_fan = {"Intervals", "Pretrained"} & set(self.series.subject.settings)
            fan = self._forecast(plans, quantiles=FAN) if has_fan else None
            point = terms.sum("term", skipna=False, keep_attrs=True)
            self._made = {key: Explained(point, terms, fan)}
        return self._made[key]

    @property
    def _model(self) -> CompactDirectForecaster:
        # Unlike the series' own, it reads other series only up to the origin.
        return cast(CompactDirectForecaster, self.then.model)

    def _forecast(self, plans: Any, **options: Any) -> xr.DataArray:
        made = self._model.forecast(self.then.data, future=plans, **options)
        return cast(xr.DataArray, made)


def last_origin(subject: Subject) -> int:
    """Return the last row that can be forecast from. With no future, the data holds the plans."""
    model, times, data = subject.model, subject.times, subject.prepared.data
    if model is None or subject.prepared.future is not None:
        return len(times) - 1
    timed = {
        k: v for k, v in model.leading_lags.items() if k in data and subject.dim in data[k].dims
    }
    ahead = max((subject.horizon[-1] - min(lags) for lags in timed.values()), default=0)
    (latest,) = subject.prepared.stamps(times[-1], [-max(ahead, 0)])
    return max(int(times.searchsorted(latest, "right")) - 1, 0)

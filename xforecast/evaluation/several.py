"""The result of a backtest or a cross-validation of several responses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import xarray as xr

from xforecast.checks import listing, one_of
from xforecast.evaluation.grouping import Dims, Named
from xforecast.evaluation.result import Evaluation, Model
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.scoring import Metric
from xforecast.labels.datasets import by_response
from xforecast.plot.canvas import ManyAxes, many_axes

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluations(Evaluation[Model]):
    """Gives Datasets where an `Evaluation` gives arrays. ``scores["tas"]`` is one response's."""

    _each: Mapping[str, Evaluation[Model]] = field(kw_only=True)

    @classmethod
    def of(
        cls, each: Mapping[str, Evaluation[Model]], as_model: Callable[[Fitted], Model]
    ) -> Evaluations[Model]:
        """Join evaluations that have the same windows."""
        return cls(next(iter(each.values()))._folds, as_model, _each=each)

    def __getitem__(self, response: str) -> Evaluation[Model]:
        return self._each[one_of(response, "response", self._each)]

    @property
    def forecasts(self) -> Any:
        """Every response's forecasts."""
        return by_response(self._map(lambda one: one.forecasts), True)

    @property
    def observed(self) -> Any:
        """What happened."""
        return by_response(self._map(lambda one: one.observed), True)

    def predict(self) -> Any:
        """Return the forecasts by target time."""
        return by_response(self._map(lambda one: one.predict()), True)

    def sel(self, *, method: str | None = None, **labels: object) -> Self:
        """Keep some of the series."""
        return replace(self, _each=self._map(lambda one: one.sel(method=method, **labels)))

    def loss(self, metric: Metric = "mse", *, baseline: Any = None, **options: Any) -> Any:
        """Score each response, as `Evaluation.loss` does."""
        self._check(baseline)
        losses = self._map(lambda one: one.loss(metric, baseline=baseline, **options))
        return by_response(losses, True)

    def skill(
        self, baseline: Any = "seasonal_naive", metric: Metric = "mse", **options: Any
    ) -> Any:
        """Compare each response with a baseline, as `Evaluation.skill` does."""
        self._check(baseline)
        return by_response(self._map(lambda one: one.skill(baseline, metric, **options)), True)

    def plot(self, metric: Metric = "rmse", *, ax: ManyAxes | None = None, **options: Any) -> Any:
        """Draw `Evaluation.plot` for each response, on an array of axes, and return those."""
        axes = many_axes(ax, len(self._each), 2, (4.5, 2.8))
        for one, panel in zip(self._each.values(), axes, strict=True):
            one.plot(metric, ax=panel, **options)
        return axes

    @property
    def _by_response(self) -> Mapping[str, Evaluation[Model]]:
        return self._each

    def _combining(self, dim: Dims, weights: Named | None, is_mean: bool) -> Self:
        return replace(self, _each=self._map(lambda one: one._combining(dim, weights, is_mean)))

    def _map(self, call: Callable[[Evaluation[Model]], Result]) -> dict[str, Result]:
        return {name: call(one) for name, one in self._each.items()}

    def _check(self, baseline: object) -> None:
        if isinstance(baseline, xr.DataArray) and len(self._each) > 1:
            raise TypeError(
                f"One array cannot be the baseline of {listing(list(self._each))}. Pass a Dataset "
                "of them, or choose one response with scores[name]."
            )

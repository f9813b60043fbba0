"""The result of a backtest or a cross-validation of several responses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from xforecast.checks import one_of
from xforecast.evaluation.result import Evaluation, Model
from xforecast.forecasters.fitted import Fitted
from xforecast.labels.datasets import by_response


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
        return by_response({k: one.forecasts for k, one in self._each.items()}, True)

    @property
    def observed(self) -> Any:
        """What happened."""
        return by_response({k: one.observed for k, one in self._each.items()}, True)

    def predict(self) -> Any:
        """Return the forecasts by target time."""
        return by_response(self._call("predict"), True)

    def loss(self, *arguments: Any, **options: Any) -> Any:
        """Score each response, as `Evaluation.loss` does."""
        return by_response(self._call("loss", *arguments, **options), True)

    def skill(self, *arguments: Any, **options: Any) -> Any:
        """Compare each response with a baseline, as `Evaluation.skill` does."""
        return by_response(self._call("skill", *arguments, **options), True)

    def _call(self, method: str, *arguments: Any, **options: Any) -> dict[str, Any]:
        return {
            name: getattr(one, method)(
                *(_part(value, name) for value in arguments),
                **{key: _part(value, name) for key, value in options.items()},
            )
            for name, one in self._each.items()
        }


def _part(value: Any, response: str) -> Any:
    """Take one response from a baseline that has several."""
    several = isinstance(value, xr.Dataset | Evaluations) or getattr(value, "_listed", False)
    return value[response] if several else value

"""The ``.direct`` accessor. It holds no state, and forwards to plain functions and models."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, Concatenate, ParamSpec, TypeVar

import xarray as xr

from xforecast.forecasters.responses import Responses
from xforecast.labels.source import Data
from xforecast.model.automatic import auto
from xforecast.model.classes import CompactDirectForecaster
from xforecast.model.fit import fit
from xforecast.model.prepared import prepare
from xforecast.process_wide import restoring_warning_filters

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _of_data(
    function: Callable[Concatenate[Data, Arguments], Result],
) -> Callable[Concatenate[DirectAccessor, Arguments], Result]:
    """Turn ``function(data, ...)`` into ``data.direct.function(...)``."""

    @wraps(function, assigned=("__name__", "__doc__"))
    def method(
        self: DirectAccessor, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return function(self._data, *args, **kwargs)

    return method


def _of_model(
    function: Callable[Concatenate[CompactDirectForecaster, Data, Arguments], Result],
) -> Callable[Concatenate[DirectAccessor, CompactDirectForecaster, Arguments], Result]:
    """Turn ``model.function(data, ...)`` into ``data.direct.function(model, ...)``."""
    name = function.__name__

    def method(
        self: DirectAccessor,
        model: CompactDirectForecaster,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        if not isinstance(model, CompactDirectForecaster):
            raise TypeError(
                f"{name} takes a model from ds.direct.fit first, not {type(model).__name__}."
            )
        return function(model, self._data, *args, **kwargs)

    self, _, *rest = signature(function).parameters.values()
    shown = [self, self.replace(name="model", annotation="CompactDirectForecaster"), *rest]
    method.__signature__ = signature(function).replace(parameters=shown)  # type: ignore[attr-defined]
    method.__name__ = name
    method.__doc__ = f"Call ``model.{name}`` on this data.\n\n        {function.__doc__}"
    return method


@xr.register_dataset_accessor("direct")
@xr.register_dataarray_accessor("direct")
class DirectAccessor:
    """Forecasting for a Dataset or DataArray, as ``data.direct``.

    Examples
    --------
    >>> import xforecast as xf
    >>> jobs = xf.datasets.us_employment().jobs
    >>> jobs.direct.forecast(jobs.direct.fit(horizon=3)).dims
    ('time', 'sector')
    """

    def __init__(self, data: Data) -> None:
        self._data = data

    fit = _of_data(fit)
    auto = _of_data(auto)
    prepare = _of_data(prepare)
    predict = _of_model(CompactDirectForecaster.predict)
    forecast = _of_model(CompactDirectForecaster.forecast)
    explain = _of_model(CompactDirectForecaster.explain)
    loss = _of_model(CompactDirectForecaster.loss)
    backtest = _of_model(CompactDirectForecaster.backtest)

    @restoring_warning_filters
    def inspect(self, model: CompactDirectForecaster | Responses = None, **arguments: Any) -> Any:
        """Open the inspector: a notebook widget that shows a forecast and what lies behind it.

        Parameters
        ----------
        model, **arguments
            As for `prepare`: a fitted model with any ``history`` and ``future``, or the response's
            name and feature arguments.

        Returns
        -------
        xforecast_widgets.Inspector

        Examples
        --------
        >>> import xforecast as xf
        >>> inspector = xf.datasets.el_nino().direct.inspect("sst", horizon=3, response_lags=1)
        >>> inspector.horizon = 3
        >>> list(inspector.table)
        ['sst_Lag1', 'sst_Step3']
        >>> inspector.close()
        """
        from xforecast_widgets import Inspector

        return Inspector(prepare(self._data, model, **arguments))

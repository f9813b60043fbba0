"""The model that predicts, forecasts and scores, and holds no training data."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from xforecast.checks import listing, warn, whole_number
from xforecast.evaluation.intervals import Calibration, read_quantiles
from xforecast.evaluation.metrics import score
from xforecast.evaluation.origins import backtest_origins, forecasts_from
from xforecast.evaluation.result import Evaluation
from xforecast.features.windows import Expanding
from xforecast.kernels.assembly import SCALE
from xforecast.kernels.forecasting import UNSERVED, VALUES
from xforecast.kernels.scoring import Metric
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import forecast_coords, prediction_coords, result
from xforecast.labels.source import Data, Source
from xforecast.model.blending import blended, warn_of_baselines
from xforecast.model.description import DescribesLearners
from xforecast.model.display import as_html, as_text
from xforecast.model.recipe import Blend
from xforecast.threads import showing_progress

MOST_STEPS = 100_000
Quantiles = float | Iterable[float] | None


@dataclass(frozen=True, eq=False, repr=False)
class CompactDirectForecaster(DescribesLearners):
    """A fitted model without its training data, from ``model.compact()`` or ``xf.load``.

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> compact = nino.direct.fit("sst", horizon=3).compact()
    >>> compact.forecast(nino).horizon.values
    array([1, 2, 3])
    """

    _calibration: Calibration | None = None

    def __repr__(self) -> str:
        return as_text(type(self).__name__, self._facts())

    def _repr_html_(self) -> str:
        return as_html(type(self).__name__, self._facts())

    @property
    def members(self) -> tuple[CompactDirectForecaster, ...]:
        """The models that ``auto`` combined, largest share first. Any other model has one."""
        state = self._clock, self._dim, self._span
        return tuple(CompactDirectForecaster(Blend((fit,)), *state) for fit in self._blend.members)

    def forecast(
        self,
        data: Data,
        *,
        future: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
    ) -> xr.DataArray:
        """Forecast beyond the last time of the data.

        Parameters
        ----------
        data : Dataset or DataArray
            At least the last `max_lag` times of any of the series.
        future : Dataset or DataArray, optional
            Leading predictors after the data, read by name, label and time stamp.
        steps : int, optional
            Forecast steps 1 to this. Past the horizon, forecasts are fed back as data.
        quantiles : list of float, optional
            Add a ``quantile`` dimension. The model must be calibrated.

        Returns
        -------
        DataArray
            One time for each step, with ``horizon`` as a coordinate along time.

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> nino.direct.fit("sst", horizon=2).forecast(nino).round(1).values
        array([23.8, 25.2])
        """
        inputs, made = self._read(data, future=future), self._steps(steps)
        source, levels = inputs.source, read_quantiles(quantiles, self._calibration, made)
        self._require_times(inputs, self.max_lag, "forecast", "Pass more of the past.")
        values = self._run(inputs, range(inputs.last, inputs.last + 1), made, beyond=True)
        coords = forecast_coords(source, self._clock, inputs.last, made)
        return self._spread(result(source, values[..., 0], (self.dim,), coords), source, levels)

    def predict(
        self,
        data: Data,
        *,
        history: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        cumulative: bool = False,
    ) -> xr.DataArray:
        """Predict each time of the data, at each step from the origin that many times before.

        Parameters
        ----------
        data : Dataset or DataArray
            The times to predict, with the response and the predictors.
        history : Dataset or DataArray, optional
            Earlier data. Without it, rows whose lags reach before the data are NaN.
        steps : int, optional
            Predict steps 1 to this. Past the horizon, predictions are fed back as data.
        quantiles : list of float, optional
            Add a ``quantile`` dimension. The model must be calibrated.
        cumulative : bool, default False
            Give at step k the total of steps 1 to k, all made from one origin.

        Returns
        -------
        DataArray
            The response's dimensions, with ``horizon`` after time. Times are target times.

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> train, test = nino.sel(time=slice("1999")), nino.sel(time=slice("2000", None))
        >>> train.direct.fit("sst", horizon=3).predict(test, history=train).sizes
        Frozen({'time': 132, 'horizon': 3})
        """
        inputs, made = self._read(data, history), self._steps(steps)
        levels = read_quantiles(quantiles, self._calibration, made)
        if cumulative and levels is not None:
            raise ValueError(
                "Quantiles of single steps do not add up to those of a total. Ask for only one."
            )
        if cumulative:
            self._require_every_step("cumulative=True")
        return self._spread(self._predict(inputs, made, cumulative), inputs.source, levels)

    def loss(
        self,
        data: Data,
        metric: Metric = "mse",
        *,
        history: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
    ) -> xr.DataArray:
        """Score `predict` against the data, for each step and series.

        Parameters
        ----------
        data, history, steps, quantiles
            As for `predict`.
        metric : str or callable, default "mse"
            ``"mse"``, ``"rmse"``, ``"mae"``, ``"r2"``, ``"bias"`` (predicted less observed),
            ``"mape"`` and ``"smape"`` (fractions; zero denominators are skipped), ``"mase"``
            (scaled by the seasonal-naive error in training), or with ``quantiles``
            ``"pinball"`` and ``"coverage"``. A callable gets one series' observed and predicted
            values as NumPy arrays with no gaps, as scikit-learn's metrics do.

        Returns
        -------
        DataArray
            The response's dimensions, with ``horizon`` in the place of time.

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> train, test = nino.sel(time=slice("1999")), nino.sel(time=slice("2000", None))
        >>> train.direct.fit("sst", horizon=2).loss(test, "mae", history=train).round(1).values
        array([0.4, 0.6])
        """
        inputs, made = self._read(data, history), self._steps(steps)
        source, levels = inputs.source, read_quantiles(quantiles, self._calibration, made)
        predicted = self._predict(inputs, made)
        observed = source.variable
        if not (np.diff(inputs.ticks) > 0).all():
            observed = observed.isel({self.dim: np.argsort(inputs.ticks)})
        spread = None if levels is None else self._spread(predicted, source, levels)
        return score(
            metric, xr.DataArray(observed), predicted, self.dim, self._naive_error(source), spread
        )

    def backtest(
        self,
        data: Data,
        *,
        start: Any = None,
        stride: int = 1,
        history: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
    ) -> Evaluation:
        """Forecast from many origins after training, in one pass and with no refit.

        Parameters
        ----------
        data : Dataset or DataArray
            It must reach past the end of training.
        start : time, int or float, optional
            The first origin: a stamp, a position, or a fraction of the data. On integer time an
            int is a stamp. Default: the end of training. Earlier origins are refused.
        stride : int, default 1
            The steps between origins.
        history, steps, quantiles
            As for `predict`.

        Returns
        -------
        Evaluation

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> model = nino.sel(time=slice("1999")).direct.fit("sst", horizon=3)
        >>> model.backtest(nino, stride=12).forecasts.sizes
        Frozen({'origin': 11, 'horizon': 3})
        """
        inputs, made = self._read(data, history), self._steps(steps)
        levels = read_quantiles(quantiles, self._calibration, made)
        origins = backtest_origins(inputs, self._span[1], self.max_lag, made[0], start, stride)
        return Evaluation((forecasts_from(self, inputs, origins, made, levels),))

    def compact(self) -> CompactDirectForecaster:
        """Return the model without its training data. It predicts identically.

        Examples
        --------
        >>> import xforecast as xf
        >>> type(xf.datasets.el_nino().direct.fit("sst").compact()).__name__
        'CompactDirectForecaster'
        """
        blend = self.compute()._blend  # lazy learners would hold on to the data
        return CompactDirectForecaster(blend, self._clock, self._dim, self._span, self._calibration)

    def compute(self, progress: bool = True) -> Self:
        """Fit the learners that ``fit(compute=False)`` left lazy.

        Examples
        --------
        >>> import xforecast as xf
        >>> xf.datasets.el_nino().direct.fit("sst", compute=False).compute().is_lazy
        False
        """
        with showing_progress("Fitting" if progress else None):
            members = tuple(member.computed() for member in self._blend.members)
        return replace(self, _blend=self._blend._replace(members=members))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the compact model as one file that holds no pickle. `load` reads it.

        Parameters
        ----------
        path : str or path
        overwrite : bool, default False
            Whether to replace an existing file. Either way, the file appears whole or not at all.

        Examples
        --------
        >>> import pathlib, tempfile, xforecast as xf
        >>> path = pathlib.Path(tempfile.mkdtemp()) / "nino.xf"
        >>> xf.datasets.el_nino().direct.fit("sst", horizon=3).save(path)
        >>> xf.load(path).horizon
        (1, 2, 3)
        """
        from xforecast.storage.saving import save

        save(self, path, overwrite)

    # The steps that the public calls share

    def _read(self, data: Data, history: Any = None, future: Any = None) -> Inputs:
        inputs = Inputs(Source.of(data, self.response_name, self.dim), self._clock, history, future)
        inputs.check_frequency()
        return inputs

    def _steps(self, steps: int | None) -> tuple[int, ...]:
        if steps is None:
            return self.horizon
        if whole_number(steps, "steps") > MOST_STEPS:
            raise ValueError(f"steps can be at most {MOST_STEPS:,}, not {steps:,}.")
        self._require_every_step("steps=")
        return tuple(range(1, steps + 1))

    def _require_every_step(self, option: str) -> None:
        if len(self.horizon) != self.horizon[-1]:
            raise ValueError(
                f"{option} needs every step from 1 on, but the horizon has gaps: "
                f"{listing(self.horizon)}. Fit with horizon={self.horizon[-1]}."
            )

    def _require_times(self, inputs: Inputs, needed: int, call: str, remedy: str) -> None:
        if (found := inputs.last - inputs.first + 1) < needed:
            raise ValueError(
                f"{call} needs {needed:,} times with this model, but has {found:,}. {remedy}"
            )

    def _predict(
        self, inputs: Inputs, steps: tuple[int, ...], cumulative: bool = False
    ) -> xr.DataArray:
        self._require_times(
            inputs, self.max_lag + steps[-1], "predict", "Pass earlier data as history=."
        )
        order = np.argsort(inputs.ticks)
        targets = inputs.ticks[order]
        origins = range(targets[0] - steps[-1], inputs.last - steps[0] + 1)
        values = self._run(inputs, origins, steps, cumulative=cumulative, targets=targets)
        coords = prediction_coords(inputs.source, self._clock, order, steps)
        return result(inputs.source, values, ("horizon", self.dim), coords)

    def _run(
        self,
        inputs: Inputs,
        origins: range,
        steps: tuple[int, ...],
        quiet: bool = False,
        **options: Any,
    ) -> Any:
        """Return (*series, step, origin) forecasts, averaged over the members that have one."""
        expands = any(isinstance(window, Expanding) for window in self._design.windows)
        if expands and inputs.first > self._span[0]:
            raise ValueError(
                f"An Expanding feature runs from {self.training_period[0]}, where training began, "
                "but this data begins later. Pass it from then on, in the data or as history=."
            )
        outputs = [member.run(inputs, origins, steps, **options) for member in self._blend.members]
        values, unserved = outputs[0][VALUES], outputs[0][UNSERVED]
        if len(outputs) > 1:
            values = blended([output[VALUES] for output in outputs], self._blend.shares)
            unserved = np.stack([output[UNSERVED] for output in outputs]).all(axis=0)
            pairs = zip(self._blend.members, outputs, strict=True)
            learned = [output[UNSERVED] for fit, output in pairs if fit.design.tables[0].predictors]
            if learned and not quiet and isinstance(unserved, np.ndarray):
                warn_of_baselines(np.all(learned, axis=0) & ~unserved)
        if not quiet and isinstance(unserved, np.ndarray) and unserved.any():
            warn(
                f"{unserved.sum():,} series have data but get no forecast for some step: a value "
                "they need is missing, or they have no learner. The origin is the data's last "
                "time, so drop empty rows at its end; transform=[xf.FillForward(n)] bridges gaps."
            )
        return values

    def _per_series(self, values: Any, source: Source, **options: Any) -> xr.DataArray:
        lined_up = self._blend.members[0].layout.per_series_for(values, source, **options)
        return result(source, np.broadcast_to(lined_up, source.shape), (), {})

    def _naive_error(self, source: Source) -> xr.DataArray:
        return self._per_series(self._blend.members[0].statistics[SCALE], source, absent=np.nan)

    def _spread(
        self, point: xr.DataArray, source: Source, levels: np.ndarray | None
    ) -> xr.DataArray:
        if levels is None or self._calibration is None:
            return point
        source.reserve("quantile")
        scale = self._per_series(self._calibration.scale, source, needed_by="the intervals' width")
        return self._calibration.spread(point, scale, levels)

    def _facts(self) -> list[tuple[str, str]]:
        calibrated = (
            [("Intervals", f"calibrated to step {self._calibration.steps[-1]}")]
            if self._calibration
            else []
        )
        return super()._facts() + calibrated

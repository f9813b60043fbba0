"""The two public model classes. They document each call, and forward it to what does the work."""

from __future__ import annotations

import os
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator

from xforecast.auto.sampling import sample_series
from xforecast.checks import flag
from xforecast.display import as_html, as_text
from xforecast.evaluation.folds import cross_validate
from xforecast.evaluation.intervals import calibrate
from xforecast.evaluation.partitions import Partition
from xforecast.evaluation.result import Evaluation
from xforecast.features.needs import Needs
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.calibrated import Calibration, point_forecaster
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.field_kinds import Modes
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.protocol import Recipe
from xforecast.forecasters.regression import Regression
from xforecast.kernels.scoring import Metric
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data
from xforecast.learners.summary import Summary
from xforecast.model import calls
from xforecast.model.calls import Quantiles, read_request
from xforecast.model.description import Described, model_facts
from xforecast.model.learner_view import LearnerView
from xforecast.threads import showing_progress


@dataclass(frozen=True, eq=False, repr=False)
class CompactDirectForecaster(Described):
    """A fitted model without its training data, from ``model.compact()`` or ``xf.load``.

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> compact = nino.direct.fit("sst", horizon=3).compact()
    >>> compact.forecast(nino).horizon.values
    array([1, 2, 3])
    """

    _fitted: Fitted

    def __repr__(self) -> str:
        return as_text(type(self).__name__, model_facts(self._fitted))

    def _repr_html_(self) -> str:
        return as_html(type(self).__name__, model_facts(self._fitted))

    @property
    def _needs(self) -> Needs:
        return self._fitted.needs

    # Forecasting and scoring

    def forecast(
        self,
        data: Data,
        *,
        future: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        cumulative: bool = False,
        samples: int | None = None,
        seed: int = 0,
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
            Add a ``quantile`` dimension. The model must be calibrated, or pretrained.
        cumulative : bool, default False
            Give at step k the total of steps 1 to k. Quantiles are then those of the total.
        samples : int, optional
            Add a ``sample`` dimension of this many whole futures, whose errors go together
            between steps and between series as past ones did. The model must be calibrated.
        seed : int, default 0
            With a series' labels and the origin, it decides the samples. Chunks, order and the
            choice of other series do not.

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
        >>> model = nino.direct.fit("sst", horizon=2).calibrate()
        >>> model.forecast(nino, samples=100).sizes
        Frozen({'time': 2, 'sample': 100})
        """
        request = read_request(self._fitted, steps, quantiles, cumulative, samples, seed)
        return calls.forecast(self._fitted, self._fitted.read(data, future=future), request)

    def predict(
        self,
        data: Data,
        *,
        history: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        cumulative: bool = False,
        samples: int | None = None,
        seed: int = 0,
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
            Add a ``quantile`` dimension. The model must be calibrated, or pretrained.
        cumulative : bool, default False
            Give at step k the total of steps 1 to k, all made from one origin. Quantiles are
            then those of the total.
        samples, seed
            As for `forecast`. One future's steps are those that share an origin.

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
        request = read_request(self._fitted, steps, quantiles, cumulative, samples, seed)
        point, spread = calls.predict(self._fitted, self._fitted.read(data, history), request)
        return point if spread is None else spread

    def loss(
        self,
        data: Data,
        metric: Metric = "mse",
        *,
        history: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        samples: int | None = None,
        seed: int = 0,
        in_sample: bool = False,
    ) -> xr.DataArray:
        """Score `predict` for each step and series, on the times that training did not see.

        Parameters
        ----------
        data, history, steps, quantiles, samples, seed
            As for `predict`.
        metric : str or callable, default "mse"
            ``"mse"``, ``"rmse"``, ``"mae"``, ``"r2"``, ``"bias"`` (predicted less observed),
            ``"mape"`` and ``"smape"`` (fractions; zero denominators are skipped), ``"mase"``
            (scaled by the seasonal-naive error in training), or with ``quantiles``
            ``"pinball"`` and ``"coverage"``. ``"crps"`` scores a calibrated model's whole
            distribution, by its ``samples`` if given and else by 20 evenly spread quantiles.
            A callable gets one series' observed and predicted values as NumPy arrays with no
            gaps, as scikit-learn's metrics do.
        in_sample : bool, default False
            Whether times within the training period count too.

        Returns
        -------
        DataArray
            The response's dimensions, with ``horizon`` in the place of time. The coordinate
            ``n`` counts the values behind each score.

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> train, test = nino.sel(time=slice("1999")), nino.sel(time=slice("2000", None))
        >>> train.direct.fit("sst", horizon=2).loss(test, "mae", history=train).round(1).values
        array([0.4, 0.7])
        """
        request = read_request(self._fitted, steps, quantiles, samples=samples, seed=seed)
        inputs = self._fitted.read(data, history)
        return calls.loss(self._fitted, inputs, request, metric, in_sample)

    def backtest(
        self,
        data: Data,
        *,
        start: object = None,
        stride: int = 1,
        history: Data | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        cumulative: bool = False,
        samples: int | None = None,
        seed: int = 0,
    ) -> Evaluation[CompactDirectForecaster]:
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
        history, steps, quantiles, cumulative, samples, seed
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
        inputs = self._fitted.read(data, history)
        request = read_request(self._fitted, steps, quantiles, cumulative, samples, seed)
        fold = calls.backtest(self._fitted, inputs, request, start, stride)
        return Evaluation((fold,), CompactDirectForecaster)

    # What it was trained on, and what it is made of

    @property
    def dim(self) -> str:
        """The time dimension."""
        return self._fitted.training.dim

    @property
    def training_period(self) -> tuple[Any, Any]:
        """The first and last stamps that it learnt from, validation included."""
        first, last = self._fitted.training.clock.stamps(self._fitted.training.span)
        return first, last

    @property
    def is_lazy(self) -> bool:
        """Whether the learners are yet to be computed, after ``fit(compute=False)``."""
        return self._fitted.is_lazy

    @property
    def members(self) -> tuple[CompactDirectForecaster, ...]:
        """The models that ``auto`` combined, largest share first. Any other model has one."""
        point = point_forecaster(self._fitted.forecaster)
        parts = point.parts if isinstance(point, Ensemble) else (point,)
        return tuple(CompactDirectForecaster(replace(self._fitted, forecaster=p)) for p in parts)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The candidates that ``auto`` scored, best first, with their shares of the forecast."""
        point = point_forecaster(self._fitted.forecaster)
        if not isinstance(point, Ensemble):
            raise AttributeError("Only a model from ds.direct.auto has a leaderboard.")
        return point.leaderboard.copy()

    @property
    def learner_dims(self) -> tuple[Hashable, ...]:
        """The dimensions and ``groupby`` coordinates along which any learners differ."""
        training, parts = self._fitted.training, self._fitted.forecaster.walk()
        layouts = [part.layout(training) for part in parts if isinstance(part, Regression)]
        return tuple(dict.fromkeys(axis.name for layout in layouts for axis in layout.owners))

    @property
    def n_rows(self) -> xr.DataArray:
        """How many rows trained each learner, as ``(horizon, *unpooled dims)``."""
        return LearnerView.of(self._fitted, "n_rows").n_rows()

    @property
    def coefficients(self) -> xr.DataArray:
        """Linear coefficients in raw units, as ``(horizon, predictor, *unpooled dims)``.

        A column that a step does not use has 0, and a category has one for each level.
        """
        return LearnerView.of(self._fitted, "coefficients").coefficients()

    @property
    def intercept(self) -> xr.DataArray:
        """A linear learner's intercept, as ``(horizon, *unpooled dims)``."""
        return LearnerView.of(self._fitted, "intercept").intercept()

    @property
    def modes(self) -> xr.DataArray:
        """The patterns of the model's first `EOF`, as ``(mode, *grid)``, ready for a map.

        Each is the anomaly that goes with a strength of 1, in the units of the field after its
        transforms. The coordinate ``variance_share`` says how much of the field each explains.

        Examples
        --------
        >>> import xforecast as xf
        >>> xf.datasets.air_temperature().direct.fit("tas", features=[xf.EOF(3)]).modes.sizes
        Frozen({'mode': 3, 'lat': 19, 'lon': 25})
        """
        return self.modes_of(None)

    def modes_of(self, variable: str | None) -> xr.DataArray:
        """Return `modes` for one of several fields.

        Examples
        --------
        >>> import xforecast as xf
        >>> model = xf.datasets.air_temperature().direct.fit("tas", features=[xf.EOF(3)])
        >>> model.modes_of("tas").mode.values
        array([1, 2, 3])
        """
        for field in (f for part in self._fitted.forecaster.walk() for f in part.fields):
            if isinstance(field, Modes) and variable in (None, field.design.response):
                return field.labelled()
        of = f" of {variable!r}" if variable else ""
        raise AttributeError(f"This model has no modes{of}. Fit with features=[xf.EOF(10)].")

    def learner(self, horizon: int, **labels: object) -> BaseEstimator:
        """Return a copy of the fitted scikit-learn estimator of one step and series.

        Parameters
        ----------
        horizon : int
            The step.
        **labels
            One for each of `learner_dims`.

        Returns
        -------
        estimator
            It predicts the response column of ``prepare(model).table(horizon)`` from the others.
            With categorical columns it is a pipeline that encodes them first.

        Examples
        --------
        >>> import xforecast as xf
        >>> model = xf.datasets.us_employment().direct.fit("jobs", response_lags=2)
        >>> model.learner(1, sector="construction").coef_.shape
        (2,)
        """
        return LearnerView.of(self._fitted, "learner").learner(horizon, labels)

    def summary(self, horizon: int | None = None, **labels: object) -> Summary:
        """Report on one learner: its rows and coefficients, and a ranked lasso's choices.

        Parameters
        ----------
        horizon : int, optional
            The step. Default: the first.
        **labels
            One for each of `learner_dims`.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import xforecast as xf
        >>> model = xf.datasets.us_employment().direct.fit("jobs", learner="ranked_lasso")
        >>> model.summary(sector="construction").gammas.shape
        (2, 8)
        """
        step = self.horizon[0] if horizon is None else horizon
        return LearnerView.of(self._fitted, "summary()").summary(step, labels, self._kept_inputs())

    # Other models from this one

    def refit(self, data: Data, *, progress: bool = True) -> DirectForecaster:
        """Train the same recipe on other data, such as the same series with newer times.

        A model from ``auto`` keeps its members and their shares. A calibrated model is
        calibrated again.

        Parameters
        ----------
        data : Dataset or DataArray
            On the model's clock, with the variables that it reads. It may have other series.
        progress : bool, default True
            Whether a slow fit shows a bar.

        Returns
        -------
        DirectForecaster

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> model = nino.sel(time=slice("1999")).direct.fit("sst", horizon=3)
        >>> model.refit(nino).training_period[1].year
        2010
        """
        fitted, point = self._fitted, point_forecaster(self._fitted.forecaster)
        inputs = fitted.read(data).keeping(point.recipe.variables)
        with showing_progress("Fitting" if flag(progress, "progress") else None):
            forecaster, training = point.refit(inputs)
            new = replace(fitted, forecaster=forecaster, training=training).reported(inputs.source)
            if isinstance(fitted.forecaster, Calibration):
                new = _calibrated(new, inputs, None, fitted.forecaster.steps)
        return DirectForecaster(new, inputs.copied())

    def compact(self) -> CompactDirectForecaster:
        """Return the model without its training data. It predicts identically.

        Examples
        --------
        >>> import xforecast as xf
        >>> type(xf.datasets.el_nino().direct.fit("sst").compact()).__name__
        'CompactDirectForecaster'
        """
        return CompactDirectForecaster(self.compute()._fitted)  # lazy learners hold on to the data

    def compute(self, progress: bool = True) -> Self:
        """Fit the learners that ``fit(compute=False)`` left lazy.

        Examples
        --------
        >>> import xforecast as xf
        >>> xf.datasets.el_nino().direct.fit("sst", compute=False).compute().is_lazy
        False
        """
        if not self.is_lazy:
            return self
        with showing_progress("Fitting" if progress else None):
            fitted = self._fitted.computed()
        if (inputs := self._kept_inputs()) is not None:
            fitted.reported(inputs.source)
        return replace(self, _fitted=fitted)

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
        from xforecast.storage.saving import check_path, save  # slow to import, and seldom needed

        target = check_path(path, overwrite)
        save(self.compute()._fitted, target, overwrite)

    def _kept_inputs(self) -> Inputs | None:
        return None


@dataclass(frozen=True, eq=False, repr=False)
class DirectForecaster(CompactDirectForecaster):
    """A fitted model, from ``ds.direct.fit`` or ``ds.direct.auto``. It cannot be changed.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.datasets.el_nino().direct.fit("sst", horizon=6)
    <xforecast.DirectForecaster>
    Response       sst
    Horizon        1-6
    Response lags  1-13
    Trained on     1950-01-01 to 2010-12-01, every month
    Series         1
    Bounds         at least 0, as in training
    Learner        AnchoredRidge()
    Learners       6 fitted
    """

    _inputs: Inputs

    @property
    def n_observations(self) -> int:
        """How many times the training data has."""
        return len(self._inputs.source.index)

    def crossval(
        self, partition: Partition | None = None, *, steps: int | None = None, progress: bool = True
    ) -> Evaluation[CompactDirectForecaster]:
        """Fit again on each window of the training data, and forecast the times after it.

        Everything is learnt afresh in each window, ``auto``'s choices included. Test rows read
        their lags from earlier data, and no origin lies before the end of its window's training.

        Parameters
        ----------
        partition : Holdout, ExpandingWindow, SlidingWindow or scikit-learn splitter
            Default: ``ExpandingWindow(5)``.
        steps : int, optional
            As for `predict`.
        progress : bool, default True
            Whether slow fits show a bar.

        Returns
        -------
        Evaluation

        Examples
        --------
        >>> import xforecast as xf
        >>> model = xf.datasets.el_nino().direct.fit("sst", horizon=3)
        >>> model.crossval(xf.ExpandingWindow(4)).loss("rmse").round(1).values
        array([0.5, 0.8, 1. ])
        """
        request = read_request(self._fitted, steps)
        with showing_progress("Cross-validating" if progress else None):
            folds = tuple(cross_validate(self._fitted, self._inputs, partition, request))
        return Evaluation(folds, CompactDirectForecaster)

    def calibrate(
        self, partition: Partition | None = None, *, steps: int | None = None, progress: bool = True
    ) -> Self:
        """Return a model that gives quantiles and samples, from its errors out of sample.

        Widths follow the step, the level, the season, recent changes and leading predictors, as
        far as the errors support it. Of many series, only a sample is fitted again. The point
        forecasts do not change, and a model that is already calibrated as asked is returned as it
        is.

        Parameters
        ----------
        partition : optional
            As for `crossval`. Default: three expanding windows over the later part of the data,
            in which ``auto`` keeps its members. If none fits, naive changes stand in for errors.
        steps : int, optional
            Calibrate this far, to get quantiles past the horizon.
        progress : bool, default True
            Whether slow fits show a bar.

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> model = nino.direct.fit("sst", horizon=3).calibrate()
        >>> model.forecast(nino, quantiles=[0.05, 0.95]).sizes
        Frozen({'time': 3, 'quantile': 2})
        """
        request, model = read_request(self._fitted, steps), self.compute(progress)
        done = model._fitted.forecaster
        if partition is None and isinstance(done, Calibration) and done.steps == request.steps:
            return model
        with showing_progress("Calibrating" if progress else None):
            fitted = _calibrated(model._fitted, self._inputs, partition, request.steps)
        return replace(model, _fitted=fitted)

    def _kept_inputs(self) -> Inputs:
        return self._inputs


def _calibrated(
    fitted: Fitted, inputs: Inputs, partition: Partition | None, steps: tuple[int, ...]
) -> Fitted:
    if fitted.feeds_back_together(steps):  # a sample of the series could not do so
        sample = replace(inputs, source=replace(inputs.source, data=inputs.source.data.compute()))
    else:
        sample = sample_series(inputs, fitted.forecaster.recipe.variables)
    return calibrate(fitted, inputs, sample, partition, steps)


def fit_recipe(
    recipe: Recipe, inputs: Inputs, bounds: Bounds = "auto", lazy: bool = False
) -> DirectForecaster:
    """Train on the variables that a recipe names, and keep a copy of them."""
    inputs = inputs.keeping(recipe.variables)
    fitted = Fitted(*recipe.fit(inputs, lazy), bounds)
    if not (lazy and fitted.is_lazy):
        fitted = fitted.reported(inputs.source)
    return DirectForecaster(fitted, inputs.copied())

"""The two public model classes. They document each call, and forward it to what does the work."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import xarray as xr

from xforecast.auto.sampling import sample_series
from xforecast.checks import listing, one_of
from xforecast.evaluation.folds import Fold
from xforecast.evaluation.intervals import calibrate, renew
from xforecast.evaluation.partitions import Partition
from xforecast.evaluation.result import Evaluation
from xforecast.evaluation.retraining import cross_validate
from xforecast.evaluation.several import Evaluations
from xforecast.explanation.terms import explained
from xforecast.forecasters.calibrated import Calibration
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import unadjusted
from xforecast.forecasters.predictors_alone import with_blank_responses
from xforecast.hierarchy.reconciled import reconcile
from xforecast.kernels.scoring import Metric
from xforecast.labels.datasets import by_response
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data
from xforecast.model import calls
from xforecast.model.arrivals import read_call
from xforecast.model.calls import Quantiles, read_request
from xforecast.model.contents import Contents
from xforecast.tables.native import Table
from xforecast.threads import showing_progress


@dataclass(frozen=True, eq=False, repr=False)
class CompactDirectForecaster(Contents):
    """A fitted model without its training data, from ``model.compact()`` or ``xf.load``.

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> compact = nino.direct.fit("sst", horizon=3).compact()
    >>> compact.forecast(nino).horizon.values
    array([1, 2, 3])
    """

    # Forecasting and scoring

    def forecast(
        self,
        data: Data,
        *,
        future: Data | Table | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        cumulative: bool = False,
        samples: int | None = None,
        seed: int = 0,
    ) -> Data:
        """Forecast beyond the last time of the data.

        Parameters
        ----------
        data : Dataset or DataArray
            At least the last `max_lag` times of any of the series.
        future : Dataset, DataArray or long table, optional
            Leading predictors after the data, read by name, label and time stamp. A dimension that
            the data lacks, or a table's column ``scenario``, is a set of scenarios, and is added
            to the result. So are series that are new to a pooled model or to ``auto``.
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
        DataArray, or a Dataset of several responses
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
        each = self._reading(with_blank_responses(self._fitted, data), future=future)
        return by_response({k: calls.forecast(*v, request) for k, v in each.items()}, self._listed)

    def explain(self, data: Data, *, future: Data | Table | None = None) -> Data:
        """Split the forecast into terms that add up to it. `xf.plot.explanation` draws them.

        The model forecasts again with parts of its inputs made ordinary, so the terms say what
        moves this model, which need not be what moves the world. They are:

        ``"usual level"``
            The forecast for an average time of the season, had the series stayed at its mean and
            each predictor at its usual value. It includes static predictors, and any trend so far.
        ``"recent level"``
            The effect of the series' latest values being other than usual.
        ``"trend"``
            With `Detrend` or ``Calendar("year")``, the growth beyond the level reached so far.
        ``"season"``
            The effect of the time of day, week and year, at the series' latest level. It is 0
            unless the model reads a cycle from the clock, or has lags that span one.
        ``"holidays"``
            With `Holidays`, the difference from a calendar that has none.
        ``"other series"``
            With features across series, the effect of their values being other than usual.
        each predictor, and each other response
            The effect of its values, past and planned, being other than usual. A predictor's
            usual value is the series' median in ``data``, or its most common label. In a linear
            model, the term is the coefficient times the difference from that value. A response,
            or a field of `EOF`, is compared with its mean and seasonal pattern.

        Where effects depend on each other, such as a price cut and an advertisement, they share
        what they do together, whatever their order.

        Parameters
        ----------
        data : Dataset or DataArray
            As for `forecast`. It also says what is usual, so pass a past that is worth comparing
            with: several seasons, or all of it.
        future : Dataset, DataArray or long table, optional
            As for `forecast`.

        Returns
        -------
        DataArray, or a Dataset of several responses
            The forecast's dimensions and units, with ``term`` after time.

        Examples
        --------
        >>> import xforecast as xf
        >>> nino = xf.datasets.el_nino()
        >>> model = nino.direct.fit("sst", horizon=3, transform=[xf.Anomaly()])
        >>> model.explain(nino).isel(time=0).round(1).to_series().to_dict()
        {'usual level': 23.1, 'recent level': -0.5, 'season': 1.3}
        """
        each = self._reading(with_blank_responses(self._fitted, data), future=future)
        made = {k: calls.forecast(*v, read_request(self._fitted, None)) for k, v in each.items()}
        return by_response(explained(each, made), self._listed)

    def predict(
        self,
        data: Data,
        *,
        history: Data | Table | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        cumulative: bool = False,
        samples: int | None = None,
        seed: int = 0,
    ) -> Data:
        """Predict each time of the data, at each step from the origin that many times before.

        Parameters
        ----------
        data : Dataset or DataArray
            The times to predict, with the response and the predictors. A model that reads nothing
            of the response's past needs only the predictors.
        history : Dataset, DataArray or long table, optional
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
        DataArray, or a Dataset of several responses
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
        data = with_blank_responses(self._fitted, data)
        made = {k: calls.predict(*v, request) for k, v in self._reading(data, history).items()}
        asked = {k: point if spread is None else spread for k, (point, spread) in made.items()}
        return by_response(asked, self._listed)

    def loss(
        self,
        data: Data,
        metric: Metric = "mse",
        *,
        history: Data | Table | None = None,
        steps: int | None = None,
        quantiles: Quantiles = None,
        samples: int | None = None,
        seed: int = 0,
        in_sample: bool = False,
    ) -> Data:
        """Score `predict` for each step and series, on the times that training did not see.

        Parameters
        ----------
        data, history, steps, quantiles, samples, seed
            As for `predict`.
        metric : str or callable, default "mse"
            ``"mse"``, ``"rmse"``, ``"mae"``, ``"r2"``, ``"bias"`` (predicted less observed),
            ``"mape"`` and ``"smape"`` (fractions; zero denominators are skipped), ``"wape"``
            (total absolute error over total absolute value), ``"mase"`` (scaled by the
            seasonal-naive error in training), ``"rmsse"`` (scaled by the one-step naive error in
            training, from the first value that is not 0), ``"acc"`` (the centred correlation of
            anomalies from the training climatology), or with ``quantiles``
            ``"pinball"`` and ``"coverage"``. ``"crps"`` scores a calibrated model's whole
            distribution, by its ``samples`` if given and else by 20 evenly spread quantiles.
            A callable gets one series' observed and predicted values as NumPy arrays with no
            gaps, as scikit-learn's metrics do. For ``"acc"`` and ``"rmsse"``, a compact model
            needs the whole training period in the data or the history.
        in_sample : bool, default False
            Whether times within the training period count too.

        Returns
        -------
        DataArray, or a Dataset of several responses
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
        each, kept = self._reading(data, history), self._kept_inputs()
        losses = {k: calls.loss(*v, request, metric, in_sample, kept) for k, v in each.items()}
        return by_response(losses, self._listed)

    def backtest(
        self,
        data: Data,
        *,
        start: object = None,
        stride: int = 1,
        origins: object = None,
        history: Data | Table | None = None,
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
        origins : list of times, or DataArray, optional
            The issue dates, however uneven, in place of ``start`` and ``stride``. Each is a stamp
            on the clock, or text that names just one, at or after the end of training.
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
        each = self._reading(data, history)
        request = read_request(self._fitted, steps, quantiles, cumulative, samples, seed)
        return self._evaluation(
            [{k: calls.backtest(*v, request, start, stride, origins) for k, v in each.items()}]
        )

    # Other models from this one

    def __getitem__(self, response: str) -> Self:
        """Return the model of one of several responses, whose results are DataArrays.

        It still reads the other responses, and feeds back their forecasts past the horizon.
        """
        models = self._fitted.answering()
        return self._holding(models[one_of(response, "response", models)])

    @property
    def members(self) -> tuple[CompactDirectForecaster, ...]:
        """The models that ``auto`` combined, largest share first, for each response in turn.

        A model from ``fit`` has one for each response.
        """
        members = []
        for fitted in self._fitted.answering().values():
            point = unadjusted(fitted.forecaster)
            parts = point.parts if isinstance(point, Ensemble) else (point,)
            own = replace(fitted, newcomers=None) if isinstance(point, Ensemble) else fitted
            members += [CompactDirectForecaster(replace(own, forecaster=p)) for p in parts]
        return tuple(members)

    def refit(self, data: Data, *, progress: bool = True) -> DirectForecaster:
        """Train the same recipe on other data, such as the same series with newer times.

        A model from ``auto`` keeps its members and their shares. A calibrated model is
        calibrated again. To stay cheap, ``auto`` measures only each series' scale again, until a
        tenth of the times or of the series is new.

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
        fitted = self._fitted
        inputs = self._reading(data)[fitted.needs.response][1].keeping(fitted.variables)
        with showing_progress("Fitting", progress):
            new = fitted.retrained(inputs, afresh=False).with_newcomers(inputs).computed()
            if isinstance(fitted.forecaster, Calibration):
                steps = fitted.forecaster.steps
                new = renew(new, fitted, inputs, partial(_sample, new, inputs, steps), steps)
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
        with showing_progress("Fitting", progress):
            fitted = self._fitted.computed()
        if (inputs := self._kept_inputs()) is not None:
            fitted.reported(inputs)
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

    def _reading(
        self, data: Data, history: Data | Table | None = None, future: Data | Table | None = None
    ) -> dict[str, tuple[Fitted, Inputs]]:
        """Pair the model of each response that a call gives with that call's data."""
        models = self._fitted.answering(in_one_call=True)
        if len(models) > 1 and any(isinstance(given, xr.DataArray) for given in (data, history)):
            raise TypeError(
                f"This model forecasts {listing(list(models))}. Pass a Dataset of them."
            )
        return {
            name: (v, v.with_scenarios(read_call(v, data, history, future)))
            for name, v in models.items()
        }

    def _evaluation(self, windows: Sequence[Mapping[str, Fold]]) -> Evaluation[Any]:
        def as_model(fitted: Fitted, listed: bool = False) -> CompactDirectForecaster:
            return CompactDirectForecaster(replace(fitted, listed=listed, rounds=None))

        kept = self._kept_inputs()
        each = {k: Evaluation(tuple(w[k] for w in windows), as_model, kept) for k in windows[0]}
        return (
            Evaluations.of(each, partial(as_model, listed=True))
            if self._listed
            else each.popitem()[1]
        )

    def _holding(self, fitted: Fitted) -> Self:
        return replace(self, _fitted=fitted)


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
        with showing_progress("Cross-validating", progress):
            return self._evaluation(
                [*cross_validate(self._fitted, self._inputs, partition, request)]
            )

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
        with showing_progress("Calibrating", progress):
            sample = _sample(model._fitted, self._inputs, request.steps)
            fitted = calibrate(model._fitted, self._inputs, sample, partition, request.steps)
        return replace(model, _fitted=fitted)

    def reconcile(
        self, *levels: str | Iterable[str], method: str = "mint", progress: bool = True
    ) -> Self:
        """Also forecast totals of the series, and return a model that draws on every level.

        Each level's totals are fitted as the series were. The new model's forecasts have the usual
        shape, and their sums are the reconciled totals. Every call needs all the series. A
        calibrated model keeps its widths, around the new forecasts.

        Parameters
        ----------
        *levels : str or list of str
            Each is the dimensions or coordinates to keep, such as ``"state"`` or
            ``["state", "purpose"]``. The grand total is always a level.
        method : {"mint", "wls", "ols", "bottom_up"}
            How far each forecast is trusted. ``"mint"`` goes by the shrunk covariance of the
            first step's errors in training, ``"wls"`` takes a total's variance to be its number
            of series, and ``"ols"`` trusts all alike. ``"bottom_up"`` changes no series.
        progress : bool, default True
            Whether slow fits show a bar.

        Examples
        --------
        >>> import xforecast as xf
        >>> jobs = xf.datasets.us_employment()
        >>> model = jobs.direct.fit("jobs", horizon=6).reconcile("group")
        >>> model.forecast(jobs).groupby("group").sum().sizes
        Frozen({'time': 6, 'group': 3})
        """
        model = self.compute(progress)
        with showing_progress("Reconciling", progress):
            return replace(model, _fitted=reconcile(model._fitted, self._inputs, levels, method))

    def _kept_inputs(self) -> Inputs:
        return self._inputs

    def _holding(self, fitted: Fitted) -> Self:
        return replace(self, _fitted=fitted, _inputs=self._inputs.about(fitted.needs.response))


def _sample(fitted: Fitted, inputs: Inputs, steps: tuple[int, ...]) -> Inputs:
    """Load the series that a model is calibrated on."""
    if any(model.feeds_back_together(steps) for model in fitted.by_response().values()):
        # Series that read each other's forecasts must all be there.
        return inputs.with_data(inputs.source.data.compute())
    return sample_series(inputs, fitted.variables)

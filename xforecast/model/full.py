"""The model that ``fit`` returns. It keeps its training data, so it can be fitted again."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

from xforecast.checks import as_tuple
from xforecast.evaluation.intervals import Calibration, calibration_partition
from xforecast.evaluation.origins import forecasts_from
from xforecast.evaluation.partitions import split
from xforecast.evaluation.result import Evaluation
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Source
from xforecast.model.compact import CompactDirectForecaster
from xforecast.model.recipe import Refittable
from xforecast.threads import showing_progress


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
    Learner        StandardizedRidge()
    Learners       6 fitted
    """

    _recipe: Refittable = field(kw_only=True)
    _training: Source = field(kw_only=True)

    @classmethod
    def trained(cls, recipe: Refittable, inputs: Inputs, lazy: bool = False) -> Self:
        """Fit a recipe. Users call ``ds.direct.fit``."""
        blend = recipe.blend(inputs, lazy)
        state = inputs.clock, inputs.source.dim, (inputs.first, inputs.last)
        return cls(blend, *state, _recipe=recipe, _training=_kept(inputs.source, recipe))

    @property
    def n_observations(self) -> int:
        """How many times the training data has."""
        return len(self._training.index)

    def crossval(
        self, partition: Any = None, *, steps: int | None = None, progress: bool = True
    ) -> Evaluation:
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
        with showing_progress("Cross-validating" if progress else None):
            return self._crossval(partition, self._steps(steps))

    def calibrate(
        self, partition: Any = None, *, steps: int | None = None, progress: bool = True
    ) -> Self:
        """Return a model that gives quantiles, from its errors on data it was not fitted to.

        Each series' errors are divided by their typical size, and each step's quantiles are then
        taken over all series. The point forecasts do not change.

        Parameters
        ----------
        partition : optional
            As for `crossval`. Default: three expanding windows over the later part of the data.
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
        made, model = self._steps(steps), self.compute(progress)
        n_times = self._span[1] - self._span[0] + 1
        partition = partition or calibration_partition(
            n_times, self.max_lag, self.horizon[-1], made[-1]
        )
        # A large grid has errors to spare, so its origins are thinned to keep them in memory.
        stride = 1 + self._training.variable.size * len(made) // 10**8
        with showing_progress("Calibrating" if progress else None):
            errors = model._crossval(partition, made, stride)
        transforms = [member.design.transforms for member in self._blend.members]
        calibration = Calibration.of(
            errors, self._training, model._naive_error(self._training), transforms
        )
        return replace(model, _calibration=calibration)

    def _crossval(self, partition: Any, steps: tuple[int, ...], stride: int = 1) -> Evaluation:
        whole, first = Inputs(self._training, self._clock), self._span[0]
        windows = []
        for train, test in split(partition, whole.last - first + 1, steps[-1]):
            train, test = (range(first + r.start, first + r.stop) for r in (train, test))
            training = whole.between(train)
            blend = self._recipe.blend(training, quiet=True)
            model = CompactDirectForecaster(blend, self._clock, self.dim, (train[0], train[-1]))
            origins = range(max(train[-1], test.start - steps[-1]), test.stop - steps[0], stride)
            windows.append(forecasts_from(model, whole, origins, steps, scored=test))
        return Evaluation(tuple(windows))


def _kept(source: Source, recipe: Refittable) -> Source:
    """Copy the variables that were used, so that later edits to the data cannot reach the model."""
    design = recipe.design
    used = {design.response, design.weights, *design.observed, *design.leading_lags, *design.static}
    used |= set(as_tuple(recipe.groupby))
    data = source.data.drop_vars([name for name in source.data.data_vars if name not in used])
    return replace(source, data=data.copy(deep=True))

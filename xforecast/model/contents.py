"""What a fitted model shows of its training and of its learners."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator

from xforecast.display import as_html, as_text
from xforecast.features.needs import Needs
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.field_kinds import Modes
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import unadjusted
from xforecast.forecasters.regression import Regression
from xforecast.labels.datasets import by_response
from xforecast.labels.inputs import Inputs
from xforecast.labels.source import Data
from xforecast.learners.summary import Summary
from xforecast.model.description import Described, model_facts
from xforecast.model.learner_view import LearnerView
from xforecast.process_wide import RestoresWarningFilters


@dataclass(frozen=True, eq=False, repr=False)
class Contents(Described, RestoresWarningFilters):
    """The part of a model's interface that only looks at it."""

    _fitted: Fitted

    def __repr__(self) -> str:
        return as_text(type(self).__name__, model_facts(self._fitted))

    def _repr_html_(self) -> str:
        return as_html(type(self).__name__, model_facts(self._fitted))

    @property
    def _needs(self) -> Needs:
        return self._fitted.joint_needs if self._listed else self._fitted.needs

    @property
    def _listed(self) -> bool:
        return self._fitted.listed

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
    def leaderboard(self) -> pd.DataFrame:
        """The candidates that ``auto`` scored, best first, with their shares of the forecast."""
        boards = {}
        for name, model in self._fitted.answering().items():
            if not isinstance(point := unadjusted(model.forecaster), Ensemble):
                raise AttributeError("Only a model from ds.direct.auto has a leaderboard.")
            boards[name] = point.leaderboard.copy()
        return pd.concat(boards, names=["response"]) if self._listed else boards.popitem()[1]

    @property
    def learner_dims(self) -> tuple[Hashable, ...]:
        """The dimensions and ``groupby`` coordinates along which any learners differ."""
        layouts = [
            part.layout(model.training)
            for model in self._fitted.answering().values()
            for part in model.forecaster.walk()
            if isinstance(part, Regression)
        ]
        return tuple(dict.fromkeys(axis.name for layout in layouts for axis in layout.owners))

    @property
    def n_rows(self) -> Data:
        """How many rows trained each learner, as ``(horizon, *unpooled dims)``."""
        return self._of_learners("n_rows")

    @property
    def coefficients(self) -> Data:
        """Linear coefficients in raw units, as ``(horizon, predictor, *unpooled dims)``.

        A column that a step does not use has 0, and a category has one for each level.
        """
        return self._of_learners("coefficients")

    @property
    def intercept(self) -> Data:
        """A linear learner's intercept, as ``(horizon, *unpooled dims)``."""
        return self._of_learners("intercept")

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
        parts = (part for model in self._fitted.models for part in model.forecaster.walk())
        for field in (field for part in parts for field in part.fields):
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
        return LearnerView.of(self._only("learner(...)"), "learner").learner(horizon, labels)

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
        view = LearnerView.of(self._only("summary()"), "summary()")
        return view.summary(step, labels, self._kept_inputs())

    def _of_learners(self, name: str) -> Data:
        models = self._fitted.answering()
        arrays = {k: getattr(LearnerView.of(model, name), name)() for k, model in models.items()}
        return by_response(arrays, self._listed)

    def _only(self, wanted: str) -> Fitted:
        """Return the model, if it is that of one response."""
        if self._listed and self._fitted.others:
            raise ValueError(
                f"Each response has its own. Choose one, as in "
                f"model[{self._fitted.needs.response!r}].{wanted}."
            )
        return self._fitted

    def _kept_inputs(self) -> Inputs | None:
        return None

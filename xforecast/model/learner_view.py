"""Looking into a regression's learners: their rows, coefficients, estimators and reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import dask
import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, clone

from xforecast.display import estimator_text
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import unadjusted
from xforecast.forecasters.regression import Regression
from xforecast.forecasters.thinned import Thinned
from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Layout
from xforecast.labels.results import HORIZON_ATTRS
from xforecast.learners.encoding import with_encoder
from xforecast.learners.engine import Parameters
from xforecast.learners.lasso.lasso_engine import RankedLassoEngine
from xforecast.learners.lasso.ranked_lasso import choices_table, scores_table
from xforecast.learners.lasso.selection import CRITERIA
from xforecast.learners.summary import Summary

Labels = Mapping[str, object]


@dataclass(frozen=True)
class LearnerView:
    """One regression, with the labels of its series."""

    regression: Regression
    layout: Layout

    @classmethod
    def of(cls, fitted: Fitted, wanted: str) -> LearnerView:
        """Refuse a model that is not one regression, naming what was ``wanted`` of it."""
        point = unadjusted(fitted.forecaster)
        if isinstance(point, Thinned):
            point = point.parts[0]
        if isinstance(point, Regression):
            return cls(point, point.layout(fitted.training))
        numbers = [
            n for n, part in enumerate(point.parts) if isinstance(part, Regression | Thinned)
        ]
        if not numbers:
            raise AttributeError(f"This model has no learners, so it has no {wanted}.")
        raise AttributeError(
            f"This model combines {len(point.parts)} others, so it has no single {wanted}. "
            f"Look at model.members[{numbers[0]}].{wanted}."
        )

    def n_rows(self) -> xr.DataArray:
        """Label the count of each learner's training rows."""
        design, n_rows = self.regression.design, self.regression.state["n_rows"]
        if design.multioutput:
            n_rows = np.repeat(n_rows, len(design.horizon), axis=-1)
        return self._by_step(n_rows, "n_rows")

    def coefficients(self) -> xr.DataArray:
        """Label linear coefficients, with a place for every column of any step."""
        design, engine = self.regression.design, self.regression.engine
        coef, _ = engine.linear_terms(self.regression.parameters)
        coef = coef.reshape(*coef.shape[:-3], len(design.horizon), -1)
        names = pd.Index(
            [new.name for old in design.all_predictors for new in design.indicators(old)]
        )
        if len(names) > coef.shape[-1]:
            # An unused column reads an extra last place: 0, or NaN where there is no learner.
            coef = np.concatenate([coef, 0 * coef[..., :1]], axis=-1)
            places = [pd.Index(self._names(step)).get_indexer(names) for step in design.horizon]
            coef = np.stack([coef[..., i, :][..., at] for i, at in enumerate(places)], axis=-2)
        return self._by_step(coef, "coefficients", predictor=names)

    def intercept(self) -> xr.DataArray:
        """Label linear intercepts."""
        _, intercept = self.regression.engine.linear_terms(self.regression.parameters)
        return self._by_step(intercept, "intercept")

    def learner(self, step: int, labels: Labels) -> BaseEstimator:
        """Return a copy of one fitted estimator."""
        engine = self.regression.engine
        return with_encoder(engine, step, engine.learner(self._parameters(step, labels)))

    def summary(self, step: int, labels: Labels, inputs: Inputs | None) -> Summary:
        """Report on one learner. ``inputs`` is the training data, if the model kept it."""
        design, engine = self.regression.design, self.regression.engine
        parameters, target = self._parameters(step, labels), design.place(step)[1]
        chosen = [f"{name} = {np.asarray(label)[()]}" for name, label in labels.items()]
        facts = [
            ("Response", ", ".join([f"{design.response} at step {step}", *chosen])),
            ("Learner", estimator_text(engine.estimator)),
            ("Rows", f"{int(parameters['n_rows']):,}"),
        ]
        try:
            coef, intercept = engine.linear_terms(parameters)
        except AttributeError:
            return Summary([*facts, ("Coefficients", "none, as the learner is not linear")])
        values = np.append(intercept[target], coef[target])
        names = pd.Index(["intercept", *self._names(step)], name="term")
        active = pd.Series(values, names, name="coefficient")[np.append(True, coef[target] != 0)]
        facts.append(("Active terms", f"{len(active):,} of {len(names):,}"))
        if not isinstance(engine, RankedLassoEngine):
            return Summary(facts, active)
        scores = scores_table(parameters, target, engine.estimator.gammas)
        return Summary(
            facts,
            active,
            scores.sub(scores.min(axis=1), axis=0),
            choices_table(parameters, target),
            engine.estimator.criterion,
            partial(self._lasso_path, step, labels, inputs),
        )

    def _parameters(self, step: int, labels: Labels) -> Parameters:
        place = (*self.layout.owner_of(labels), self.regression.design.place(step)[0], ...)
        (parameters,) = dask.compute({k: a[place] for k, a in self.regression.parameters.items()})
        if not parameters["n_rows"]:
            raise ValueError(
                f"Step {step} of {labels or 'the series'} had no complete rows to fit."
            )
        return parameters

    def _names(self, step: int) -> list[str]:
        table = self.regression.engine.tables[self.regression.design.place(step)[0]]
        return [column.name for column in table.predictors]

    def _by_step(self, values: Array, name: str, **more: Sequence[object]) -> xr.DataArray:
        array = self.layout.label_owners(
            values, {"horizon": self.regression.design.horizon, **more}
        )
        array["horizon"].attrs.update(HORIZON_ATTRS)
        return array.rename(name)

    def _lasso_path(self, step: int, labels: Labels, inputs: Inputs | None) -> xr.DataArray:
        if not self.regression.engine.estimator.keep_path:
            groups = {k: v for k, v in labels.items() if k in self.regression.recipe.groupby}
            return self._refitted_with_path(step, labels, inputs)._lasso_path(step, groups, None)
        parameters, target = self._parameters(step, labels), self.regression.design.place(step)[1]
        coords = {
            "criterion": list(CRITERIA),
            "predictor": self._names(step),
            "penalty": (("criterion", "point"), parameters["penalties"][target].copy()),
        }
        dims = ("criterion", "point", "predictor")
        return xr.DataArray(parameters["path"][target].copy(), coords, dims, "coefficient")

    def _refitted_with_path(self, step: int, labels: Labels, inputs: Inputs | None) -> LearnerView:
        """Fit one step of one series or pool again, which spares every model from storing paths."""
        if inputs is None:
            raise ValueError(
                "This model holds neither the paths nor the data to trace them from. Use the model "
                "that fit returned, or fit with xf.RankedLasso(keep_path=True)."
            )
        layout, recipe = self.layout, self.regression.recipe
        places = zip(layout.axes, layout.owner_of(labels), strict=False)
        own = {axis.name: [place] for axis, place in places if axis.name not in layout.shared}
        if not recipe.design.multioutput:
            recipe = replace(recipe, design=replace(recipe.design, horizon=(step,)))
        recipe = replace(recipe, estimator=clone(recipe.estimator).set_params(keep_path=True))
        inputs = inputs.with_data(inputs.source.data.isel(own))
        return LearnerView.of(Fitted(*recipe.fit(inputs)).computed(), "path")

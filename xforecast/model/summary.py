"""A report on the learner of one step and series."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from xforecast.labels.inputs import Inputs
from xforecast.learners.lasso.lasso_engine import RankedLassoEngine
from xforecast.learners.lasso.ranked_lasso import choices_table, scores_table
from xforecast.learners.lasso.selection import CRITERIA
from xforecast.model.display import Facts, as_html, as_text, estimator_text
from xforecast.model.fitted import Fitted
from xforecast.model.recipe import Blend, Recipe

if TYPE_CHECKING:
    from xforecast.model.description import DescribesLearners

MOST_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What one learner found, from ``model.summary()``.

    Attributes
    ----------
    coefficients : Series or None
        A linear learner's intercept and non-zero coefficients, in raw units.
    gammas : DataFrame or None
        For a ranked lasso, how far each gamma's best AICc and BIC lie above the best of all.
    choices : DataFrame or None
        For a ranked lasso, each criterion's gamma, penalty and number of active terms, counting
        the intercept.
    criterion : str or None
        The criterion that the ranked lasso forecasts with.

    Examples
    --------
    >>> import xforecast as xf
    >>> model = xf.datasets.el_nino().direct.fit("sst", response_lags=2, learner="ranked_lasso")
    >>> list(model.summary().coefficients.index)
    ['intercept', 'sst_Lag1', 'sst_Lag2']
    """

    _facts: Facts
    coefficients: pd.Series | None = None
    gammas: pd.DataFrame | None = None
    choices: pd.DataFrame | None = None
    criterion: str | None = None
    _trace: Callable[[], xr.DataArray] | None = None

    @cached_property
    def path(self) -> xr.DataArray:
        """A ranked lasso's coefficients as its penalty falls, as (criterion, point, predictor).

        Each criterion has the path of the gamma it chose, with ``penalty`` as a coordinate. The
        coefficients are of standardised predictors. Unless the learner had ``keep_path=True``,
        this fits the one step and series again.
        """
        if self._trace is None:
            raise ValueError("Only a ranked lasso has a path. Fit with learner='ranked_lasso'.")
        return self._trace()

    def __repr__(self) -> str:
        tables = [f"{title}\n{table.to_string()}" for title, table in self._tables().items()]
        return "\n\n".join([as_text("Summary", self._facts), *tables])

    def _repr_html_(self) -> str:
        tables = [
            f"<p><b>{title}</b></p>{t.to_html(border=0)}" for title, t in self._tables().items()
        ]
        return "".join([as_html("Summary", self._facts), *tables])

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        if self.gammas is not None and self.choices is not None:
            gammas = self.gammas.map("{:.2f}".format).rename(columns="{:g}".format)
            tables["Score above the best"] = gammas.rename_axis(index=None)
            tables["Choices"] = self.choices.map("{:.4g}".format).rename_axis(index=None)
        if self.coefficients is not None:
            hidden = max(len(self.coefficients) - MOST_SHOWN, 0)
            title = "Coefficients" + f" (and {hidden:,} more in .coefficients)" * bool(hidden)
            shown = self.coefficients.iloc[:MOST_SHOWN].map("{:.5g}".format)
            tables[title] = shown.rename_axis(None).to_frame()
        return tables


def summarise(model: DescribesLearners, step: int, labels: dict[str, Any]) -> Summary:
    """Report on one learner."""
    fitted, parameters = model._parameters_of(step, labels)
    engine, target = fitted.engine, fitted.design.place(step)[1]
    chosen = [f"{name} = {np.asarray(label)[()]}" for name, label in labels.items()]
    facts = [
        ("Response", ", ".join([f"{model.response_name} at step {step}", *chosen])),
        ("Learner", estimator_text(engine.estimator)),
        ("Rows", f"{int(parameters['n_rows']):,}"),
    ]
    try:
        coef, intercept = engine.linear_terms(parameters)
    except AttributeError:
        return Summary([*facts, ("Coefficients", "none, as the learner is not linear")])
    values = np.append(intercept[target], coef[target])
    names = pd.Index(["intercept", *_names(fitted, step)], name="term")
    active = pd.Series(values, names, name="coefficient")[np.append(True, coef[target] != 0)]
    facts.append(("Active terms", f"{len(active):,} of {len(names):,}"))
    if not isinstance(engine, RankedLassoEngine):
        return Summary(facts, active)
    scores = scores_table(parameters, target)
    return Summary(
        facts,
        active,
        scores.sub(scores.min(axis=1), axis=0),
        choices_table(parameters, target),
        engine.estimator.criterion,
        partial(_path, model, step, labels),
    )


def _names(fitted: Fitted, step: int) -> list[str]:
    table = fitted.engine.tables[fitted.design.place(step)[0]]
    return [column.name for column in table.predictors]


def _path(model: DescribesLearners, step: int, labels: dict[str, Any]) -> xr.DataArray:
    if not model._blend.members[0].engine.estimator.keep_path:
        model = _refitted_with_path(model, step, labels)
        labels = {name: label for name, label in labels.items() if name in _group_names(model)}
    fitted, parameters = model._parameters_of(step, labels)
    target = fitted.design.place(step)[1]
    coords = {
        "criterion": list(CRITERIA),
        "predictor": _names(fitted, step),
        "penalty": (("criterion", "point"), parameters["penalties"][target].copy()),
    }
    dims = ("criterion", "point", "predictor")
    return xr.DataArray(parameters["path"][target].copy(), coords, dims, "coefficient")


def _group_names(model: DescribesLearners) -> list[Any]:
    return [group.name for group in model._blend.members[0].layout.groups]


def _refitted_with_path(model: Any, step: int, labels: Mapping[str, Any]) -> DescribesLearners:
    """Fit one step of one series or pool again, which spares every model from storing paths."""
    recipe = getattr(model, "_recipe", None)
    if not isinstance(recipe, Recipe):
        raise ValueError(
            "This model holds neither the paths nor the data to trace them from. Use the model "
            "that fit returned, or fit with xf.RankedLasso(keep_path=True)."
        )
    layout, source = model._blend.members[0].layout, model._training
    places = zip(layout.axes, layout.owner_of(labels), strict=False)
    own = {axis.name: [place] for axis, place in places if axis.name not in layout.shared}
    design = recipe.design if recipe.design.multioutput else replace(recipe.design, horizon=(step,))
    estimator = clone(recipe.estimator).set_params(keep_path=True)
    inputs = Inputs(replace(source, data=source.data.isel(own)), model._clock)
    fitted = replace(recipe, design=design, estimator=estimator).fit(inputs)
    return replace(model, _blend=Blend((fitted,)))

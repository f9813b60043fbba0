"""Fitting the ranked lasso for whole tiles of series, from cross-products and autocovariances."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from xforecast.checks import as_tuple, suggest
from xforecast.features.columns import WEIGHT
from xforecast.features.panel import Panel, counted
from xforecast.learners.engine import Outputs, Ownership, Parameters
from xforecast.learners.lasso.ranked_lasso import RankedLasso, exogenous_weight
from xforecast.learners.lasso.ranking import (
    lagged_products,
    partial_autocorrelations,
    seasonal_weights,
)
from xforecast.learners.lasso.selection import Standardised, shapes
from xforecast.learners.linear.linear_engine import LinearEngine

#: The numbers of some series or pools, and the sums of each one's lagged products.
Products = tuple[np.ndarray, np.ndarray]
#: `LinearEngine`'s summary, and the lagged products.
Summary = tuple[Any, Products]


@dataclass(frozen=True)
class RankedLassoEngine(LinearEngine):
    """Extends the linear engine's moments with the response's autocovariances, to rank lags."""

    def checked(self) -> Self:
        """Refuse settings that do not suit the design."""
        lasso, design = self.estimator, self.design
        lasso.check()
        if not self.tables[0].predictors:
            raise ValueError("RankedLasso needs a predictor. Give response_lags or predictors.")
        if lasso.ranking == "given" and len(lasso.given_weights) != len(design.response_lags):
            raise ValueError(
                f"lag_weights has {len(lasso.given_weights)} weights, but there are "
                f"{len(design.response_lags)} response lags. Give one for each."
            )
        if lasso.ranking == "seasonal" and not as_tuple(lasso.periods) and design.pace.season < 2:
            raise ValueError("This clock has no season. Give periods= for the seasonal weights.")
        others = [column for column in design.all_predictors if column.role != "response lag"]
        known = dict.fromkeys(name for column in others for name in (column.variable, column.name))
        for name in lasso.exogenous if isinstance(lasso.exogenous, Mapping) else ():
            if name not in known:
                raise ValueError(f"{name!r} is not an exogenous predictor. {suggest(name, known)}")
        return self

    @property
    def outputs(self) -> Outputs:
        """The coefficients, and how they were chosen."""
        table, lasso = self.tables[0], self.estimator
        own = shapes(len(table.predictors), len(lasso.gammas), lasso.keep_path)
        solved = {name: ((len(table.targets), *shape), np.float64) for name, shape in own.items()}
        return {"n_rows": ((), np.int64), **solved}

    def summarise(self, panel: Panel, ownership: Ownership) -> Summary:
        """Measure the moments, and the products that partial autocorrelations come from."""
        response = panel.channels["value", self.design.response][:, panel.start : panel.stop]
        if WEIGHT in panel.channels:
            response = counted(response, panel.channels[WEIGHT][:, panel.start : panel.stop])
        lags = self.design.response_lags if self.estimator.ranking == "pacf" else ()
        products = lagged_products(response, max(lags, default=0))
        return super().summarise(panel, ownership), _sum_by_owner(ownership.owner, products)

    def merge(self, summaries: Iterable[Summary]) -> Summary:
        """Add up the moments and products of each series or pool."""
        held = []

        def moments() -> Iterator[Any]:
            for measured, products in summaries:
                held.append(products)
                yield measured

        merged = super().merge(moments())
        return merged, _sum_by_owner(*map(np.concatenate, zip(*held, strict=True)))

    def solve(self, summary: Summary, n_owners: int) -> Parameters:
        """Solve the tables that have rows, and leave the rest missing."""
        (owners, moments), (listed, products) = summary
        n_tables, n_targets = len(self.tables), len(self.tables[0].targets)
        parameters = self._unfitted(n_owners)
        if not moments.n_rows.any():
            return parameters
        weights = self._weights(products[np.searchsorted(listed, owners)])
        weights = weights.reshape(len(owners), n_tables, n_targets, -1)
        owner, table = usable = np.nonzero(moments.n_rows)
        tables = Standardised.of(moments.at(usable), n_targets)
        solved = {"n_rows": tables.n_rows, **self.estimator.solve(tables, weights[usable])}
        for name, values in solved.items():
            parameters[name][owners[owner], table] = values
        return parameters

    def learner(self, parameters: Parameters) -> RankedLasso:
        """Put the solution into a copy of the estimator."""
        return clone(self.estimator).holding(parameters, self.design.multioutput)

    def _weights(self, products: np.ndarray) -> np.ndarray:
        """Return (owner, step, term) weights, as ``RankedLasso.solve`` takes them."""
        lasso, columns = self.estimator, self.tables[0].predictors
        steps = [target.offset for table in self.tables for target in table.targets]
        weights = np.empty((len(products), len(steps), len(columns)))
        weights[...] = [self._exogenous_weights(step) for step in steps]
        places = [i for i, column in enumerate(columns) if column.role == "response lag"]
        if not places:
            return weights
        back = np.array([-columns[i].offset for i in places])
        if lasso.ranking == "pacf":
            weights[..., places] = np.abs(partial_autocorrelations(products))[:, None, back]
        elif lasso.ranking == "seasonal":
            periods = as_tuple(lasso.periods) or (self.design.pace.season,)
            weights[..., places] = seasonal_weights(np.add.outer(steps, back), periods)
        else:
            weights[..., places] = np.array(lasso.given_weights)[back.argsort().argsort()]
        return weights

    def _exogenous_weights(self, step: int) -> list[float]:
        """Look up each column's weight by name, then by variable. Its indicators share it."""
        given = self.estimator.exogenous
        rules, default = (given, "correlation") if isinstance(given, Mapping) else ({}, given)
        return [
            exogenous_weight(rules.get(column.name, rules.get(column.variable, default)))
            for column in self.design.predictors(step)
            for _ in self.design.indicators(column)
        ]


def _sum_by_owner(owner: np.ndarray, products: np.ndarray) -> Products:
    owners, places = np.unique(owner, return_inverse=True)
    totals = np.zeros((len(owners), products.shape[1]))
    np.add.at(totals, places, products)
    return owners, totals

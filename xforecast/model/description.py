"""What a model tells of itself: its request, its columns and its repr."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xforecast.display import Facts, steps_text
from xforecast.features.design import Lags
from xforecast.features.needs import Needs
from xforecast.features.windows import PastStatistic
from xforecast.forecasters.bounds import bounds_facts
from xforecast.forecasters.fitted import Fitted


class Described:
    """The request and its columns, which models and prepared data both have.

    A model that combines others describes the whole.
    """

    @property
    def _needs(self) -> Needs:
        raise NotImplementedError

    @property
    def _listed(self) -> bool:
        """Whether a list of responses was asked for."""
        raise NotImplementedError

    @property
    def horizon(self) -> Lags:
        """The steps that have a learner."""
        return self._needs.horizon

    @property
    def response_name(self) -> Any:
        """The variable that is forecast, or `response_names` if a list was asked for."""
        return self.response_names if self._listed else self._needs.response

    @property
    def response_names(self) -> tuple[str, ...]:
        """The variables that are forecast, be they one or several."""
        return tuple(dict.fromkeys(design.response for design in self._needs.designs))

    @property
    def response_lags(self) -> Lags:
        """The response's lags. Lag 1 is its value at the origin."""
        return self._needs.response_lags

    @property
    def predictor_names(self) -> tuple[str, ...]:
        """Every variable read besides the response: observed, leading, static, then fields."""
        names = dict.fromkeys((*self._needs.predictor_names, *self._needs.fields))
        return tuple(name for name in names if name not in self.response_names)

    @property
    def predictor_lags(self) -> dict[str, Lags]:
        """The lags of the predictors that are seen only up to the origin."""
        lags = self._needs.predictor_lags
        return {name: lags[name] for name in lags if name not in self.response_names}

    @property
    def leading_predictors(self) -> tuple[str, ...]:
        """The predictors that are known ahead."""
        return tuple(self._needs.leading_lags)

    @property
    def leading_lags(self) -> dict[str, Lags]:
        """The lags of the leading predictors, counted back from the target time."""
        return dict(self._needs.leading_lags)

    @property
    def categorical_predictors(self) -> tuple[str, ...]:
        """The predictors that hold labels."""
        return self._needs.categorical

    @property
    def max_lag(self) -> int:
        """How many times, ending at the origin, a forecast needs."""
        return self._needs.max_lag

    @property
    def season(self) -> int:
        """The season's length in steps, as used by ``"auto"`` lags, MASE and seasonal naive."""
        return self._needs.pace.season

    @property
    def prepared_predictor_names(self) -> tuple[str, ...]:
        """The columns that any step uses."""
        return tuple(dict.fromkeys(c.name for d in self._needs.designs for c in d.all_predictors))

    @property
    def prepared_categorical_predictors(self) -> tuple[str, ...]:
        """Those of the columns that hold labels."""
        columns = (c for design in self._needs.designs for c in design.all_predictors)
        return tuple(dict.fromkeys(c.name for c in columns if c.categorical))

    @property
    def prepared_response_names(self) -> tuple[str, ...]:
        """The response column of each step, for each response in turn."""
        designs = {design.response: design for design in self._needs.designs[::-1]}
        tables = (table for name in self.response_names for table in designs[name].tables)
        return tuple(target.name for table in tables for target in table.targets)

    @property
    def prepared_predictors_per_horizon(self) -> pd.DataFrame:
        """Which columns each step uses: a row for each step, a column for each predictor."""
        names = pd.Index(self.prepared_predictor_names, name="predictor")
        designs = self._needs.designs
        used = [
            names.isin([c.name for d in designs for c in d.predictors(h)]) for h in self.horizon
        ]
        return pd.DataFrame(np.array(used), pd.Index(self.horizon, name="horizon"), names)


def request_facts(needs: Needs) -> list[tuple[str, str]]:
    """List the parts of a request that were used. Several designs show only what they read."""

    def lagged(variables: Mapping[str, Lags]) -> str:
        return ", ".join(f"{name} (lags {steps_text(lags)})" for name, lags in variables.items())

    alone = needs.designs if len(needs.designs) == 1 else ()
    features = [
        f"{f.variable}_{f.label}" if isinstance(f, PastStatistic) else str(f)
        for design in alone
        for f in design.features
    ]
    multioutput = any(design.multioutput for design in alone)
    facts = {
        "Response": needs.response,
        "Horizon": steps_text(needs.horizon) + ", from one learner" * multioutput,
        "Response lags": steps_text(needs.response_lags),
        "Predictors": lagged(needs.predictor_lags),
        "Leading": lagged(needs.leading_lags),
        "Static": ", ".join(needs.static),
        "Categorical": ", ".join(needs.categorical),
        "Features": ", ".join(features),
        "Transform": ", ".join(repr(t) for design in alone for t in design.transforms),
        "Weights": needs.training_weights or "",
    }
    return [(name, text) for name, text in facts.items() if text]


def joint_facts(each: Mapping[str, Facts]) -> Facts:
    """List once what all responses have in common, and then what is each one's own."""
    first, *others = each.values()
    if not others:
        return first
    shared = [fact for fact in first if all(fact in facts for facts in others)]
    # A member's line is labelled by its share, and belongs under its own response.
    shared = [(label, text) for label, text in shared if not label.endswith("%")]
    own = [
        (f"{name}: {label}", text)
        for name, facts in each.items()
        for label, text in facts[1:]
        if (label, text) not in shared
    ]
    return [("Responses", ", ".join(each)), *shared, *own]


def model_facts(fitted: Fitted) -> Facts:
    """List the lines of a model's text and HTML forms."""
    return joint_facts({name: _facts(model) for name, model in fitted.answering().items()})


def _facts(fitted: Fitted) -> Facts:
    training = fitted.training
    n_series = math.prod(axis.size for axis in training.axes)
    shape = " x ".join(f"{axis.name}: {axis.size:,}" for axis in training.axes)
    first, last = (str(t).removesuffix(" 00:00:00") for t in training.clock.stamps(training.span))
    return [
        *request_facts(fitted.needs),
        ("Trained on", f"{first} to {last}, {training.clock}"),
        ("Series", f"{n_series:,} ({shape})" if shape else "1"),
        *bounds_facts(fitted.bounds, training),
        *fitted.forecaster.facts(training),
    ]

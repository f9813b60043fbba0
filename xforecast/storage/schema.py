"""The parts of a saved model: each one's tag and fields. notebooks/format.md describes them.

Tags and field names are the file format, and never follow a renamed class or attribute. A new
field needs a default in its class, so that older files still open. Any other change needs a new
``VERSION`` and a step in `migration`.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, Ridge

from xforecast.auto.entries import Entry
from xforecast.auto.search import Search
from xforecast.features import across, differences, powers, seasons, transforms, trends, windows
from xforecast.features.design import Design
from xforecast.features.holidays import Holidays
from xforecast.features.seasonal_lags import Seasonal
from xforecast.forecasters import field_kinds
from xforecast.forecasters.baselines import Baseline
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.calibrated import Calibrated, FixedWidths
from xforecast.forecasters.ensemble import Ensemble
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.newcomers import Newcomers
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.regression import Regression, RegressionRecipe
from xforecast.forecasters.thinned import Thinned
from xforecast.forecasters.training_facts import Training
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.hierarchy.reconciled import Reconciled
from xforecast.kernels.conditions import Conditions
from xforecast.kernels.newcomers.likeness import Likeness
from xforecast.kernels.scales import Widths
from xforecast.labels import clocks
from xforecast.labels.layout import Axis
from xforecast.labels.pattern_clock import PatternClock
from xforecast.labels.timebase import Timebase
from xforecast.learners.chronos.checkpoints import Checkpoint
from xforecast.learners.estimator_engine import EstimatorEngine
from xforecast.learners.lasso.lasso_engine import RankedLassoEngine
from xforecast.learners.lasso.ranked_lasso import RankedLasso
from xforecast.learners.linear.anchored_engine import AnchoredEngine
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.linear.linear_engine import LinearEngine
from xforecast.learners.linear.ridge import StandardizedRidge
from xforecast.storage.kind import Kind, record
from xforecast.storage.values import VALUES


def _model(forecaster: Forecaster, bounds: Bounds = None, **fields: Any) -> Fitted:
    own = {name: fields.pop(name) for name in ("others", "listed", "newcomers") if name in fields}
    return Fitted(forecaster, Training(**fields), bounds, **own)


def _settings(cls: type[BaseEstimator], names: str | None = None) -> Kind:
    """Store an unfitted estimator by the settings that differ from their defaults.

    With no ``names`` they are another library's, and those that it has dropped are ignored.
    """
    defaults = cls().get_params()

    def changed(estimator: BaseEstimator) -> dict[str, object]:
        settings = estimator.get_params()
        # These learners are solved exactly, so the state of a random generator means nothing.
        kept = {k: v for k, v in settings.items() if not isinstance(v, np.random.RandomState)}
        kept |= {k: tuple(v) for k, v in kept.items() if isinstance(v, range | pd.Series)}
        return {k: v for k, v in kept.items() if repr(v) != repr(defaults[k])}

    def built(**given: object) -> BaseEstimator:
        return cls(**{name: value for name, value in given.items() if name in defaults})

    return Kind(cls, None if names is None else tuple(names.split()), changed, built)


#: Only these very classes match, since a subclass may behave otherwise.
PARTS: dict[str, Kind] = {
    "model": record(
        Fitted,
        "forecaster bounds others listed clock=training.clock dim=training.dim span=training.span "
        "axes=training.axes has_data=training.has_data naive_error=training.naive_error "
        "never_negative=training.never_negative newcomers",
        _model,
    ),
    "axis": record(Axis, "name size labels attrs"),
    "newcomers": record(Newcomers, "likeness axes open_along learns_each state"),
    "likeness": record(Likeness, "dims categories attributes plans events season window steps"),
    # Forecasters
    "regression": record(Regression, "engine shared groups validation sample state fields"),
    "modes": record(field_kinds.Modes, "feature design axes began state coords"),
    "surroundings": record(field_kinds.Surroundings, "feature design axes began state rings"),
    "groups": record(field_kinds.Groups, "feature design axes began state groups"),
    "baseline": record(Baseline, "name design state"),
    "ensemble": record(Ensemble, "members=parts shares leaderboard search partial recent central"),
    "search": record(Search, "design season_given bounds groupby entries built_in across_series"),
    "entry": record(Entry, "name recipe"),
    "regression recipe": record(
        RegressionRecipe, "design estimator pool groupby validation sample"
    ),
    "pretrained": record(ZeroShot, "checkpoint design context progress"),
    "checkpoint": record(Checkpoint, "name revision pipeline levels longest_context"),
    "thinned": record(Thinned, "wraps=parts horizon"),
    "reconciled": record(
        Reconciled, "wraps=parts levels method bounds totals categories own shared state"
    ),
    "distribution": record(
        Calibrated,
        "wraps=parts steps conditions widths shape step_weights usual_loadings factor_trends "
        "log_offset state mixing turn age",
    ),
    "conditions": record(Conditions, "window cycles numbers labels disagreement"),
    "widths": record(Widths, "steps growth usual effects"),
    "calibrated": record(FixedWidths, "wraps=parts steps errors log_offset state"),
    # Learners
    "anchored engine": record(AnchoredEngine, "estimator design"),
    "linear engine": record(LinearEngine, "estimator design"),
    "estimator engine": record(EstimatorEngine, "estimator design"),
    "ranked lasso engine": record(RankedLassoEngine, "estimator design"),
    "ranked lasso": _settings(
        RankedLasso, "criterion gamma lag_weights periods exogenous keep_path"
    ),
    "anchored ridge": _settings(AnchoredRidge, "lags step season differenced"),
    "standardized ridge": _settings(StandardizedRidge, "alpha"),
    "ridge": _settings(Ridge),
    "least squares": _settings(LinearRegression),
    # Columns
    "design": record(
        Design,
        "response horizon response_lags pace predictor_lags leading_lags issued static "
        "categorical features transforms weights multioutput levels estimates_gaps least_past "
        "companions ensembles",
    ),
    "pace": record(seasons.Pace, "season step_days"),
    "calendar": record(seasons.Calendar, "fields", lambda fields: seasons.Calendar(*fields)),
    "fourier": record(seasons.Fourier, "period order"),
    "holidays": record(Holidays, "country subdiv before after"),
    "rolling": record(windows.Rolling, "window statistic variable min_periods"),
    "expanding": record(windows.Expanding, "statistic variable"),
    "ewm": record(windows.EWM, "alpha variable"),
    "seasonal": record(Seasonal, "period harmonics lags"),
    "eof": record(across.EOF, "n lags variable dims"),
    "neighbours": record(across.Neighbours, "radius lags dims"),
    "group mean": record(across.GroupMean, "by lags"),
    "log": record(powers.Log, "offset strict"),
    "box-cox": record(powers.BoxCox, "power offset strict"),
    "standardize": record(transforms.Standardize, "lag"),
    "detrend": record(trends.Detrend, ""),
    "anomaly": record(trends.Anomaly, "period harmonics places"),
    "difference": record(differences.Difference, "lag"),
    "window center": record(differences.WindowCenter, "window"),
    "fill forward": record(differences.FillForward, "limit"),
    # Clocks
    "timebase": record(Timebase, "kind unit calendar has_year_zero zone local"),
    "step clock": record(clocks.StepClock, "base start step"),
    "month clock": record(clocks.MonthClock, "base start step anchor shift"),
    "pattern clock": record(PatternClock, "base days times rules holidays step"),
    # Only read, since the tag above matches first.
    "business clock": record(
        PatternClock, "base start weekmask holidays step", PatternClock.of_business_days
    ),
    "offset clock": record(clocks.OffsetClock, "base start offset"),
}

KINDS = PARTS | VALUES


@functools.cache
def tag_of(cls: type) -> str | None:
    """Return the tag that instances of a class are stored under, if there is one."""
    exact = (tag for tag, kind in PARTS.items() if cls is kind.cls)
    inherited = (tag for tag, kind in VALUES.items() if issubclass(cls, kind.cls))
    return next(exact, None) or next(inherited, None)

"""Sharing a forecast out among its terms."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np
import xarray as xr

from xforecast.checks import warn
from xforecast.explanation.ordinary import LATEST, USUAL
from xforecast.explanation.seasonality import spread_over
from xforecast.explanation.what_if import (
    OWN_TERMS,
    RECENT_LEVEL,
    SEASON,
    TREND,
    USUAL_LEVEL,
    WhatIf,
)
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.tiles import Array
from xforecast.labels.attributes import without
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import labelled

TERM = "term"


def explained(
    calls: Mapping[str, tuple[Fitted, Inputs]], forecasts: Mapping[str, xr.DataArray]
) -> dict[str, xr.DataArray]:
    """Split each response's forecast. All get the same terms, so that they fit in one Dataset."""
    each = {}
    for name, (fitted, inputs) in calls.items():
        source = inputs.source
        source.reserve(TERM)
        total = forecasts[name].transpose(*source.dims, source.dim).data
        each[name] = _terms(WhatIf(fitted, inputs), total.reshape(*source.shape, -1))
    found = dict.fromkeys(term for terms in each.values() for term in terms)
    names = [*dict.fromkeys([*(term for term in OWN_TERMS if term in found), *found])]
    return {k: _labelled(each[k], names, calls[k][1], forecasts[k]) for k in calls}


def _terms(what_if: WhatIf, total: Array) -> dict[str, Array]:
    """Build the forecast up from an ordinary time: its season, its trend, then all other causes."""

    @cache
    def forecast(*real: str) -> Array:
        return what_if.forecast(real, USUAL)[..., 0].astype(float)

    course = forecast()
    terms = {USUAL_LEVEL: course, SEASON: np.zeros_like(course)}
    if what_if.cycles:
        origins = _origins_of_a_cycle(what_if)
        usual, latest = (what_if.forecast((), past, origins) for past in (USUAL, LATEST))
        terms = {USUAL_LEVEL: _average(usual), SEASON: latest[..., -1] - _average(latest)}
    given = [TREND] * what_if.has_trend
    if given:
        terms[TREND] = (trending := forecast(TREND)) - course
        course = trending

    causes = what_if.causes
    if len(causes) > 1:
        alone = [forecast(*given, cause) - course for cause in causes]
        on_top = [total - forecast(*given, *(c for c in causes if c != k)) for k in causes]
        shares = shared_out(np.stack(alone), np.stack(on_top), total - course)
        terms |= dict(zip(causes[1:], shares[1:], strict=True))
    # The recent level takes what is left, as its effect on the season's size is in that term.
    terms[RECENT_LEVEL] = total - sum(terms.values())
    return terms


def shared_out(alone: Array, on_top: Array, joint: Array) -> Array:
    """Share a joint effect, given each cause's effect alone and on top of all the others.

    The mean of the two is the Shapley value, if causes act together at most in pairs. What is left
    goes to those that depend most on the others. So a cause with no effect gets nothing.
    """
    shares, dependence = (alone + on_top) / 2, np.abs(on_top - alone)
    weights = dependence / (dependence.sum(axis=0) + 1e-300)
    return shares + weights * (joint - shares.sum(axis=0))


def _origins_of_a_cycle(what_if: WhatIf) -> range:
    fitted, inputs = what_if.fitted, what_if.inputs
    wanted = spread_over(what_if.cycles, fitted.needs.pace, inputs.last)
    first = fitted.earliest(inputs) + max(fitted.past_needed(inputs), 1) - 1
    if not (n_lacking := len(range(wanted.start, first, wanted.step))):
        return wanted
    if inputs.first > fitted.training.span[0]:
        n_times = inputs.n_times
        warn(
            f"Telling the season from the level needs {n_times + first - wanted.start:,} times "
            f"with this model, but the data has {n_times:,}. Pass more of the past."
        )
    return wanted[n_lacking:]


def _average(values: Array) -> Array:
    """Average the origins that have a forecast. Measuring from the last keeps equal ones exact."""
    last = values[..., -1].astype(float)
    present = np.maximum((~np.isnan(values)).sum(axis=-1), 1)
    return last + np.nansum(values - values[..., -1:], axis=-1, dtype=float) / present


def _labelled(
    terms: Mapping[str, Array], names: list[str], inputs: Inputs, forecast: xr.DataArray
) -> xr.DataArray:
    source, nothing = inputs.source, 0 * terms[RECENT_LEVEL]  # NaN where there is no forecast
    values = np.stack([terms.get(name, 0) + nothing for name in names], axis=-2)
    variable = labelled(source, values.astype(source.dtype), (TERM, source.dim))
    # A term is a part of the quantity, which a standard name would not describe.
    attrs = without(forecast.attrs, ["standard_name"])
    terms_of = xr.DataArray(variable, forecast.coords, attrs=attrs).assign_coords({TERM: names})
    return terms_of.rename(forecast.name)

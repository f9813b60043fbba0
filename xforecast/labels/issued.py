"""Leading predictors that are themselves forecasts, issued by (origin, horizon)."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.labels.clocks import Clock
from xforecast.labels.source import find_variable, labels_of

ISSUE_DIMS = ("origin", "horizon")


def is_issued(variable: xr.Variable) -> bool:
    """Tell whether a variable holds forecasts."""
    return set(ISSUE_DIMS) <= set(variable.dims)


def issue_places(
    data: xr.Dataset, name: str, clock: Clock, origins: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Find, for each (step, origin), the latest issue made by then and its lead to the target.

    Returns places in the flattened (origin, horizon) axes, with -1 where there is none.
    """
    issues, leads = (labels_of(data, dim) for dim in ISSUE_DIMS)
    if not is_issued(find_variable(data, name, "the data")) or issues is None or leads is None:
        raise ValueError(
            f"{name!r} is read as a forecast, so it needs the dimensions 'origin' (when it was "
            "issued) and 'horizon' (how many steps ahead), each with a coordinate."
        )
    if not len(issues):
        return np.full((len(steps), len(origins)), -1)
    issued = clock.ticks(issues)
    order = np.argsort(issued)
    latest = np.searchsorted(issued[order], origins, side="right") - 1
    issue = order[latest]
    lead = _in_steps(leads, clock).get_indexer((origins - issued[issue] + steps[:, None]).ravel())
    lead = lead.reshape(len(steps), -1)
    return np.where((latest >= 0) & (lead >= 0), issue * len(leads) + lead, -1)


def _in_steps(leads: pd.Index, clock: Clock) -> pd.Index:
    if isinstance(leads, pd.TimedeltaIndex) and clock.pace.step_days:
        leads = pd.Index(np.round(leads / pd.Timedelta(days=1) / clock.pace.step_days, 9))
    if leads.dtype.kind not in "iuf" or not leads.is_unique or not (leads % 1 == 0).any():
        raise ValueError(
            f"'horizon' must count distinct whole steps of the clock ({clock}), as integers "
            "or as durations."
        )
    return leads

"""The what-ifs that a leading predictor allows, and what each does to its plan."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.ticker import MaxNLocator

from xforecast_widgets.markup import signed_text, value_text

AS_PLANNED = "as planned"
NOTCHES = 24  # about so many on a slider
MOST_LEVELS = 60


class Lever:
    """Adds a number to every planned value, or puts one label in place of them all.

    What was never negative stays so, and a flag stays between 0 and 1.
    """

    def __init__(self, past: xr.DataArray, categorical: bool) -> None:
        values = np.ravel(past.values)
        self._values, self._categorical = pd.unique(values[~pd.isna(values)]), categorical
        self._is_flag = not categorical and np.isin(self._values, (0, 1)).all()

    def options(self, chosen: Any) -> list[tuple[str, Any]]:
        """List the texts and values of a slider. None leaves the plan alone."""
        extra = [] if chosen is None else [chosen]
        if self._categorical:
            levels = dict.fromkeys([*sorted(self._values.tolist(), key=str)[:MOST_LEVELS], *extra])
            return [(AS_PLANNED, None), *((self.text(level), level) for level in levels)]
        if self._is_flag:
            shifts = [-1.0, 1.0]
        else:
            # Half of the range that the model has seen, either way.
            reach = np.ptp(self._values.astype(float)) / 2 or abs(float(self._values[0])) / 2
            ticks = MaxNLocator(NOTCHES, steps=[1, 2, 5, 10]).tick_values(-reach, reach)
            shifts = [float(f"{tick:.6g}") for tick in ticks if abs(tick) > reach * 1e-6]
        return [(self.text(shift or None), shift or None) for shift in sorted({0, *shifts, *extra})]

    def text(self, change: Any) -> str:
        """Describe a change."""
        if change is None:
            return AS_PLANNED
        if self._categorical:
            return value_text(change)
        if self._is_flag and abs(change) == 1:
            return "on" if change > 0 else "off"
        return signed_text(change, 4)

    def applied(self, plan: xr.DataArray, change: Any) -> xr.DataArray:
        """Change a plan. What is missing from it stays missing."""
        if self._categorical:
            return plan.where(plan.isnull(), change)
        low = None if (self._values < 0).any() or (plan < 0).any() else 0
        return (plan + change).clip(low, 1 if self._is_flag else np.inf)


def check_change(name: str, change: object, categorical: bool) -> None:
    """Refuse what cannot be added to a number."""
    if not categorical and not (isinstance(change, Real) and np.isfinite(float(change))):
        raise ValueError(f"A what-if adds a number to the plan of {name!r}, not {change!r}.")

"""A report on the learner of one step and series."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import xarray as xr

from xforecast.display import Facts, as_html, as_text
from xforecast.process_wide import restoring_warning_filters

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
    @restoring_warning_filters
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

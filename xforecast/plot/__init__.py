"""Matplotlib plots of forecasts, errors and coefficients.

Each function draws on the axes it is given, without pyplot, and returns them. Given none, it
opens a pyplot figure. Labels come from the ``long_name`` and ``units`` attributes.
"""

from xforecast.plot.contributions import explanation
from xforecast.plot.coverage import reliability
from xforecast.plot.lasso import lasso_path
from xforecast.plot.lines import forecast, panels, predicted
from xforecast.plot.maps import map
from xforecast.plot.scores import coefficients, error_by_step

__all__ = [
    "coefficients",
    "error_by_step",
    "explanation",
    "forecast",
    "lasso_path",
    "map",
    "panels",
    "predicted",
    "reliability",
]

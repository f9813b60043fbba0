"""Turn data and results back into a long table."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.evaluation.result import Evaluation
from xforecast.labels.attributes import grid_mapping_names, is_forecast_time
from xforecast.labels.source import UNNAMED, Data
from xforecast.process_wide import restoring_warning_filters
from xforecast.tables.lookup import refuse_repeats


@restoring_warning_filters
def to_frame(result: Data | Evaluation) -> pd.DataFrame:
    """Turn forecasts, scores or data into a long table, with a row for each time and series.

    Parameters
    ----------
    result : DataArray, Dataset or Evaluation
        An Evaluation gives its forecasts, beside a column such as ``sales_observed``. Lazy data
        is computed.

    Returns
    -------
    pandas.DataFrame
        A column for each dimension and coordinate, and then for each variable. Quantiles are
        columns such as ``sales_q0.05``; samples are rows. There is no row where every value is
        missing, as for an item that a store never sold.

    Examples
    --------
    >>> import xforecast as xf
    >>> jobs = xf.datasets.us_employment().jobs
    >>> model = jobs.direct.fit(horizon=2).calibrate()
    >>> list(to_frame(model.forecast(jobs, quantiles=[0.1, 0.9])))
    ['time', 'sector', 'group', 'horizon', 'jobs_q0.1', 'jobs_q0.9']
    """
    beside: dict[Hashable, xr.Variable] = {}
    if isinstance(result, Evaluation):
        observed = _as_dataset(result.observed)
        beside = {f"{name}_observed": array.variable for name, array in observed.items()}
        result = result.forecasts
    data = _as_dataset(result).assign(beside).compute()
    values = [pair for name in data.data_vars for pair in _columns(name, data[name])]
    dims = max((variable.dims for _, variable in values), key=len, default=())
    if strays := [name for name, variable in values if not set(variable.dims) <= set(dims)]:
        raise ValueError(f"{strays} do not lie along {dims}, so they need a table of their own.")
    exists = xr.Variable(dims, np.zeros([data.sizes[dim] for dim in dims], bool))
    for name, variable in values:
        # A static value or an observation does not show that a series has a row.
        if variable.ndim == len(dims) and name not in beside and not exists.all():
            exists = exists | variable.notnull()
    cells = dict(zip(dims, np.nonzero(exists.values) if dims else (), strict=True))
    columns = [*_labels(data, dims), *values]
    refuse_repeats([name for name, _ in columns])
    n_rows = int(exists.sum()) if dims else 1
    table = pd.DataFrame(
        {name: _at(variable, cells, n_rows) for name, variable in columns}, copy=False
    )
    # A backtest's target times are held in UTC, because they have two dimensions.
    if zone := getattr(data.indexes.get("origin"), "tz", None):
        for name in table.select_dtypes("datetime"):
            if data[name].dims == ("origin", "horizon"):
                table[name] = table[name].dt.tz_localize("UTC").dt.tz_convert(zone)
    return table


def _as_dataset(data: Data) -> xr.Dataset:
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name=UNNAMED if data.name is None else data.name)
    if not isinstance(data, xr.Dataset):
        raise TypeError(f"Expected a DataArray, Dataset or Evaluation, not {type(data).__name__}.")
    return data


def _columns(name: Hashable, array: xr.DataArray) -> list[tuple[Hashable, xr.Variable]]:
    if "quantile" not in array.dims:
        return [(name, array.variable)]
    levels = enumerate(array["quantile"].values)
    return [(f"{name}_q{level:.10g}", array.variable.isel(quantile=i)) for i, level in levels]


def _labels(data: xr.Dataset, dims: tuple[Hashable, ...]) -> list[tuple[Hashable, xr.Variable]]:
    """List the dimensions and then other coordinates. A MultiIndex is there as its levels."""
    mappings = {name for array in data.values() for name in grid_mapping_names(array.variable)}
    others = [
        name
        for name, coord in data.coords.items()
        if set(coord.dims) <= set(dims)
        and not (name in dims or name in mappings or is_forecast_time(name, coord.variable))
    ]
    keys = [key for dim in dims for key in data.get_index(dim).names]
    return [(name, data[name].variable) for name in dict.fromkeys([*keys, *others])]


def _at(variable: xr.Variable, cells: dict[Hashable, np.ndarray], n_rows: int) -> object:
    """Take a variable's value in each cell, keeping a time zone or other pandas type."""
    if variable.ndim == 1:
        return variable.to_index().take(cells[variable.dims[0]]).array
    if not variable.ndim:
        return np.repeat(variable.values[None], n_rows)
    return variable.values[tuple(cells[dim] for dim in variable.dims)]

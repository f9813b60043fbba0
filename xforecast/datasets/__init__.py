"""Small data sets that ship with the package and need no network.

The two ``store_`` tables are generated. The rest are real, and each is a new Dataset held in
memory. Its ``source`` and ``license`` attributes, and the NOTICE file in this folder, give the
credit to keep when passing the data on.
"""

from pathlib import Path

import xarray as xr

from xforecast.datasets.stores import store_plan, store_sales
from xforecast.process_wide import restoring_warning_filters

__all__ = [
    "air_temperature",
    "el_nino",
    "sea_temperature",
    "seattle_weather",
    "store_plan",
    "store_sales",
    "us_employment",
]


def sea_temperature() -> xr.Dataset:
    """Monthly sea surface temperature around the equator, April 2006 to September 2010.

    Returns
    -------
    xarray.Dataset
        ``sst`` (time, lat, lon) in degrees Celsius, stamped at mid-month. Land is NaN.

    Examples
    --------
    >>> from xforecast import datasets
    >>> dict(datasets.sea_temperature().sst.sizes)
    {'time': 54, 'lat': 18, 'lon': 432}
    """
    return _load("sea_temperature")


def air_temperature() -> xr.Dataset:
    """Yearly air temperature over North America from a climate model, 1860 to 2099.

    Returns
    -------
    xarray.Dataset
        ``tas`` (time, lat, lon) in kelvin under the A1B scenario, on a 360-day calendar.

    Examples
    --------
    >>> from xforecast import datasets
    >>> datasets.air_temperature().time.dt.calendar
    '360_day'
    """
    return _load("air_temperature")


def seattle_weather() -> xr.Dataset:
    """Daily weather in Seattle, 2012 to 2015.

    Returns
    -------
    xarray.Dataset
        ``temp_max``, ``temp_min``, ``precipitation``, ``wind`` and the text label ``weather``,
        each along time.

    Examples
    --------
    >>> from xforecast import datasets
    >>> datasets.seattle_weather().weather.values[:3].tolist()
    ['drizzle', 'rain', 'rain']
    """
    return _load("seattle_weather")


def us_employment() -> xr.Dataset:
    """Monthly nonfarm employment in the United States by sector, 2006 to 2015.

    Returns
    -------
    xarray.Dataset
        ``jobs`` (time, sector) in thousands, seasonally adjusted. The sectors add up to the
        nonfarm total. The coordinate ``group`` puts each in goods, services or government.

    Examples
    --------
    >>> from xforecast import datasets
    >>> datasets.us_employment().group.sel(sector="construction").item()
    'goods'
    """
    return _load("us_employment")


def el_nino() -> xr.Dataset:
    """Monthly sea surface temperature of the Nino 1+2 region, 1950 to 2010.

    Returns
    -------
    xarray.Dataset
        ``sst`` (time) in degrees Celsius.

    Examples
    --------
    >>> from xforecast import datasets
    >>> dict(datasets.el_nino().sst.sizes)
    {'time': 732}
    """
    return _load("el_nino")


@restoring_warning_filters
def _load(name: str) -> xr.Dataset:
    # Drop the file's encoding: its time units could not hold resampled or shifted times.
    path = Path(__file__).with_name(f"{name}.nc")
    # Left to its default, decode_timedelta adds a warning filter.
    return xr.load_dataset(path, engine="netcdf4", decode_timedelta=False).drop_encoding()

"""Rebuild the bundled data sets from the packages that publish them.

Install ``iris-sample-data``, ``vega_datasets`` and ``statsmodels``, then run
``python -m xforecast.datasets.rebuild``.
"""

from collections.abc import Hashable
from pathlib import Path

import pandas as pd
import xarray as xr

CROWN = "Open Government Licence. British Crown copyright, 2018."
PUBLIC_DOMAIN = "Public domain (a work of the United States government)."
SST = {"long_name": "sea surface temperature", "units": "degC"}
SECTORS = {
    "goods": ["mining_and_logging", "construction", "durable_goods", "nondurable_goods"],
    "services": [
        "wholesale_trade",
        "retail_trade",
        "transportation_and_warehousing",
        "utilities",
        "information",
        "financial_activities",
        "professional_and_business_services",
        "education_and_health_services",
        "leisure_and_hospitality",
        "other_services",
    ],
    "government": ["government"],
}


def _iris_grid(file: str, variable: str) -> xr.DataArray:
    import iris_sample_data

    grid = xr.load_dataset(Path(iris_sample_data.path, file))[variable]
    grid = grid.reset_coords(drop=True).drop_attrs().rename(latitude="lat", longitude="lon")
    grid.lat.attrs.update(long_name="latitude", units="degrees_north")
    grid.lon.attrs.update(long_name="longitude", units="degrees_east")
    return grid


def _sea_temperature() -> xr.Dataset:
    kelvin = _iris_grid("ostia_monthly.nc", "surface_temperature")
    sst = (kelvin.astype("float64") - 273.15).astype("float32").assign_attrs(SST)
    source = "Met Office OSTIA analysis, by way of iris-sample-data"
    return xr.Dataset({"sst": sst}, attrs={"source": source, "license": CROWN})


def _air_temperature() -> xr.Dataset:
    tas = _iris_grid("A1B_north_america.nc", "air_temperature").thin(lat=2, lon=2)
    tas.attrs.update(long_name="near-surface air temperature", units="K")
    source = "Met Office Unified Model, A1B scenario, by way of iris-sample-data"
    return xr.Dataset({"tas": tas}, attrs={"source": source, "license": CROWN})


def _seattle_weather() -> xr.Dataset:
    from vega_datasets import local_data

    table = local_data.seattle_weather()
    attrs = {
        "temp_max": {"long_name": "highest temperature", "units": "degC"},
        "temp_min": {"long_name": "lowest temperature", "units": "degC"},
        "precipitation": {"long_name": "precipitation", "units": "mm"},
        "wind": {"long_name": "wind speed", "units": "m s-1"},
        "weather": {"long_name": "kind of weather"},
    }
    return xr.Dataset(
        {name: ("time", table[name].tolist(), attrs[name]) for name in attrs},
        {"time": table["date"].to_numpy()},
        {"source": "NOAA, by way of vega_datasets", "license": PUBLIC_DOMAIN},
    )


def _us_employment() -> xr.Dataset:
    from vega_datasets import local_data

    table = local_data.us_employment()
    group_of = {sector: group for group, sectors in SECTORS.items() for sector in sectors}
    attrs = {"long_name": "employment, seasonally adjusted", "units": "thousands"}
    return xr.Dataset(
        {"jobs": (("time", "sector"), table[list(group_of)].to_numpy("float64"), attrs)},
        {
            "time": pd.to_datetime(table["month"]).to_numpy(),
            "sector": list(group_of),
            "group": ("sector", list(group_of.values())),
        },
        {
            "source": "US Bureau of Labor Statistics, by way of vega_datasets",
            "license": PUBLIC_DOMAIN,
        },
    )


def _el_nino() -> xr.Dataset:
    from statsmodels.datasets import elnino

    table = elnino.load_pandas().data.set_index("YEAR")
    time = pd.date_range(f"{table.index[0]:.0f}-01-01", periods=table.size, freq="MS")
    return xr.Dataset(
        {"sst": ("time", table.to_numpy().ravel(), SST)},
        {"time": time},
        {"source": "NOAA ERSST v3b, Nino 1+2, by way of statsmodels", "license": PUBLIC_DOMAIN},
    )


def main() -> None:
    """Write each data set as compressed netCDF beside this file."""
    for build in (_sea_temperature, _air_temperature, _seattle_weather, _us_employment, _el_nino):
        data = build().drop_encoding()
        encoding: dict[Hashable, dict[str, object]] = {
            name: {"zlib": True, "complevel": 9} for name in data.data_vars
        }
        if "weather" in data:
            encoding["weather"]["dtype"] = "S1"  # variable-length text cannot be compressed
        path = Path(__file__).with_name(f"{build.__name__.lstrip('_')}.nc")
        data.to_netcdf(path, engine="netcdf4", encoding=encoding)


if __name__ == "__main__":
    main()

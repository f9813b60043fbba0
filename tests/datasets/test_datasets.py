from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from xforecast import datasets


@pytest.mark.parametrize("name", [n for n in datasets.__all__ if not n.startswith("store_")])
def test_each_set_is_described_credited_and_survives_netcdf(name, tmp_path):
    data = getattr(datasets, name)()
    assert data.attrs["source"] and data.attrs["license"]
    assert f"{name}.nc" in Path(datasets.__file__).with_name("NOTICE").read_text()
    assert data.indexes["time"].is_monotonic_increasing and data.indexes["time"].is_unique
    for variable in data.data_vars.values():
        assert variable.attrs["long_name"]
        assert "units" in variable.attrs or variable.dtype.kind != "f"
    data.to_netcdf(tmp_path / "copy.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "copy.nc"), data)


def test_editing_a_set_does_not_change_the_next_load():
    datasets.el_nino().sst[:] = 0
    assert datasets.el_nino().sst.min() > 15


def test_sea_temperature_is_celsius_with_fixed_land_and_mid_month_stamps():
    sst = datasets.sea_temperature().sst
    assert sst.dtype == np.float32
    assert 15 < sst.min() < sst.max() < 35
    assert set(np.unique(sst.count("time"))) == {0, 54}
    assert set(sst.time.dt.day.values) == {15, 16}


def test_air_temperature_warms():
    yearly = datasets.air_temperature().tas.mean(["lat", "lon"])
    assert yearly[-30:].mean() - yearly[:30].mean() > 3


def test_seattle_has_every_day_and_text_labels():
    weather = datasets.seattle_weather()
    assert weather.sizes == {"time": 4 * 365 + 1}
    assert (weather.temp_max >= weather.temp_min).all()
    assert set(weather.weather.values) == {"drizzle", "fog", "rain", "snow", "sun"}


def test_sectors_add_up_to_the_published_totals():
    jobs = datasets.us_employment().jobs.sel(time="2006-01-01")
    assert jobs.sum().item() == pytest.approx(135_450, abs=1)
    assert jobs.groupby("group").sum().sel(group="goods") == 22_467


def test_el_nino_months_are_in_order():
    sst = datasets.el_nino().sst
    assert sst.sel(time=["2010-01-01", "2010-12-01"]).values.tolist() == [24.70, 22.07]


def test_the_plan_agrees_with_the_sales_table_and_starts_with_a_launch():
    sales, plan = datasets.store_sales(), datasets.store_plan()
    both = sales.merge(plan, on=["date", "store", "item"])
    assert len(both) > 30 and (both.price_x == both.price_y).all()
    assert sales.date[sales["item"] == "rye"].min() == plan.date.min() == sales.date.max()
    assert len(plan) == 15 * 4 * 12

"""Data is read as its CF attributes say, and results carry only attributes that are true."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute, panel, series
from stamps import CLOCKS
from xforecast.labels.source import Source

DAYS = pd.date_range("2024-01-01", periods=60)
STEPS = [1, 3]


def results(data):
    """A forecast from the 40th time, and predictions and a backtest of the times after it."""
    train = data.isel(time=slice(40))
    model = train.direct.fit("y", horizon=STEPS, response_lags=2)
    return {
        "forecast": model.forecast(train),
        "predict": model.predict(data.isel(time=slice(40, None)), history=train),
        "backtest": model.backtest(data).forecasts,
    }


# Declared missing values and packing


def marked(data, attrs, marker=-999):
    """Write each variable's gaps as a number."""
    return data.assign(
        {name: v.fillna(marker).assign_attrs(attrs) for name, v in data.data_vars.items()}
    )


def every_call(data):
    train, test = data.isel(time=slice(45)), data.isel(time=slice(45, None))
    options = {"predictors": ["seen", "size"], "leading": ["price"], "weights": "trust"}
    model = train.direct.fit("y", horizon=2, response_lags=2, learner=LinearRegression(), **options)
    return [
        model.n_rows,
        model.predict(test, history=train),
        model.loss(test, "mase", history=train),
        model.forecast(train, future=test),
        model.backtest(data).observed,
        model.crossval(xf.Holdout()).loss(),
        test.direct.prepare(model, history=train).table(2).y_Lag2,
    ]


def gappy():
    data = panel(gaps=0.03, time=DAYS)
    data.trust[20:25] = data.price[45, 0] = data.y[44, 1] = np.nan
    return data


@pytest.mark.filterwarnings("ignore:.*series have data but")
@pytest.mark.parametrize(
    ("attrs", "marker"),
    [
        ({"missing_value": -999}, -999),
        ({"_FillValue": 1e20}, 1e20),
        ({"missing_value": "-999"}, -999),
        ({"missing_value": [-888, 999], "_FillValue": -1}, 999),
    ],
)
def test_a_declared_missing_value_is_missing_in_every_role(attrs, marker):
    data = marked(gappy(), attrs, marker)
    before = data.copy(deep=True)
    for found, expected in zip(every_call(data), every_call(gappy()), strict=True):
        xr.testing.assert_identical(found, expected)
    xr.testing.assert_identical(data, before)


def test_declared_missing_values_are_masked_lazily():
    data = gappy().y
    model = data[:30].direct.fit()
    lazy = data.fillna(-999).assign_attrs(_FillValue=-999).chunk(time=9)
    with no_compute():
        loss = model.loss(lazy[30:], history=lazy[:30])
    xr.testing.assert_allclose(loss.compute(), model.loss(data[30:], history=data[:30]))


@pytest.mark.parametrize(
    ("dtype", "marker"), [("f4", -999.9), (">f4", 1e20), ("i2", -999), ("u1", 255), ("Int64", -9)]
)
def test_a_marker_is_recognised_in_any_type(dtype, marker):
    values = (
        pd.array([1, marker, 3], dtype) if dtype == "Int64" else np.array([1, marker, 3], dtype)
    )
    data = xr.Dataset({"y": ("time", values, {"missing_value": marker})}, {"time": [0, 1, 2]})
    data.time.attrs["_FillValue"] = -1
    source = Source.of(data, "y", None)
    assert_array_equal(source.variable, [1, np.nan, 3])
    assert source.index.dtype.kind == "i"


def test_a_marker_may_be_declared_after_opening_a_file():
    y = series([1, -999, 3]).assign_attrs(_FillValue=-999)
    y.encoding["_FillValue"] = np.nan
    assert_array_equal(Source.of(y, None, None).variable, [1, np.nan, 3])


def test_a_future_of_markers_is_refused():
    data = panel()
    future = marked(data[["plan"]].where(data.time != 45), {"missing_value": -999})
    train = data.isel(time=slice(45))
    with pytest.raises(ValueError, match="no value of 'plan' at 45"):
        train.direct.fit("y", leading=["plan"]).forecast(train, future=future)


def test_plots_do_not_draw_markers():
    y = series([1, 2, -999, 4, 5, 6, 7, 8, 9]).assign_attrs(missing_value=-999)
    ax = xf.plot.forecast(y, y.direct.fit(response_lags=1).forecast(y), ax=Figure().subplots())
    assert_array_equal(ax.lines[0].get_ydata()[:4], [1, 2, np.nan, 4])
    assert ax.get_title() == ""


@pytest.mark.parametrize("options", [{}, {"mask_and_scale": False}, {"decode_cf": False}])
@pytest.mark.parametrize("chunks", [None, {"time": 7}])
def test_packed_data_gives_a_file_that_netcdf4_reads(tmp_path, options, chunks):
    with netCDF4.Dataset(tmp_path / "in.nc", "w") as file:
        file.createDimension("time", 60)
        time = file.createVariable("time", "i4", ["time"])
        time.setncatts({"units": "days since 2000-01-01", "valid_max": 59})
        time[:] = np.arange(60)
        y = file.createVariable("y", "i2", ["time"], fill_value=-999)
        y.setncatts({"scale_factor": 0.5, "add_offset": 1000.0, "valid_range": np.int16([0, 200])})
        y[:] = np.ma.masked_equal(1000 + np.arange(60), 1020)
    with xr.open_dataset(tmp_path / "in.nc", chunks=chunks, **options) as data:
        model = data.direct.fit("y", horizon=2, response_lags=1, learner=LinearRegression())
        model.forecast(data).to_netcdf(tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert_allclose(file["y"][:].filled(np.nan), [1060, 1061])
        for name, days in (("time", [1, 2]), ("forecast_reference_time", [29])):
            dates = netCDF4.num2date(file[name][:], file[name].units)
            assert [date.day for date in np.ravel(dates)] == days
        assert list(file["forecast_period"][:]) == [1, 2]
        assert file["forecast_period"].units == "days"


# Attributes that name other variables


def described():
    data = panel(time=DAYS)[["y", "seen"]].assign_coords(
        area=("item", [1.0, 2, 3]), flag=("time", np.zeros(60)), top=0.0
    )
    data["crs"] = (), 0, {"grid_mapping_name": "latitude_longitude"}
    data["time_bnds"] = ("time", "two"), np.c_[DAYS, DAYS + pd.Timedelta(days=1)]
    data["item_bnds"] = ("item", "two"), np.ones((3, 2))
    data.time.attrs["bounds"] = "time_bnds"
    data.time.encoding["units"] = "days since 2000-01-01"
    data["item"].attrs |= {"bounds": "item_bnds", "formula_terms": "ptop: top ps: seen"}
    data.y.attrs |= {"grid_mapping": "crs", "ancillary_variables": "seen flag", "valid_min": 0}
    data.y.attrs |= {"cell_measures": "area: area volume: seen", "cell_methods": "time: mean"}
    return data


@pytest.mark.parametrize("decode_coords", [None, False, True, "all"])
def test_every_variable_that_a_file_names_is_in_it(tmp_path, decode_coords):
    data = described()
    if decode_coords is not None:
        data.to_netcdf(tmp_path / "in.nc")
        data = xr.load_dataset(tmp_path / "in.nc", decode_coords=decode_coords)
    before = data.copy(deep=True)
    found = results(data) | {"table": data.direct.prepare("y").table(1)}
    keys = "bounds", "formula_terms", "ancillary_variables", "cell_measures", "coordinates"
    for call, result in found.items():
        result.to_netcdf(tmp_path / call)
        with netCDF4.Dataset(tmp_path / call) as file:
            for variable in file.variables.values():
                words = " ".join(getattr(variable, key, "") for key in keys).split()
                assert {word for word in words if ":" not in word} <= set(file.variables)
            if call != "table":
                y = file["y"]
                assert file[y.grid_mapping].grid_mapping_name == "latitude_longitude"
                assert {"forecast_period", "forecast_reference_time"} <= set(y.coordinates.split())
                assert (y.cell_methods, hasattr(y, "valid_min")) == ("time: mean", False)
    xr.testing.assert_identical(data, before)
    assert all(data[name].encoding == before[name].encoding for name in ("time", "item"))


def test_references_to_what_a_result_holds_are_kept():
    found = results(described())
    assert found["forecast"].attrs["cell_measures"] == "area: area"
    assert found["predict"].attrs["ancillary_variables"] == "flag"
    assert "ancillary_variables" not in found["forecast"].attrs
    assert "formula_terms" not in found["forecast"]["item"].attrs


def test_a_grid_mapping_is_kept_in_every_form():
    data = described()
    data["crs"] = data.crs.expand_dims(time=DAYS)
    data.y.attrs["grid_mapping"] = "crs: store item absent: store item"
    assert Source.of(data, "y", None).metadata_names == ("crs",)
    for result in results(data).values():
        assert (result.attrs["grid_mapping"], result.crs.dims) == ("crs: store item", ())
    assert "grid_mapping" not in results(data.drop_vars("crs"))["forecast"].attrs


# The forecast's reference time and period


def plain(stamps):
    if isinstance(stamps, pd.PeriodIndex):
        return stamps.to_timestamp().to_numpy()
    return np.asarray(stamps.tz_convert(None) if getattr(stamps, "tz", None) else stamps)


@pytest.mark.filterwarnings("ignore:.*(Zarr V3|Zarr format 3) specification")
@pytest.mark.parametrize("store", [None, "netcdf4", "zarr"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_results_say_when_and_how_far_ahead_they_were_made(tmp_path, clock, store):
    stamps = CLOCKS[clock](63)
    times = plain(stamps)
    places = {
        "forecast": np.array(39),
        "predict": np.subtract.outer(np.arange(40, 60), STEPS),
        "backtest": np.arange(39, 59)[:, None],
    }
    for call, result in results(series(np.sin(np.arange(60)), stamps[:60]).to_dataset()).items():
        if store:  # xarray cannot write the zoned or period stamps themselves
            result = result.drop_vars(["time", "origin"], errors="ignore")
            (result.to_zarr if store == "zarr" else result.to_netcdf)(tmp_path / call)
            result = xr.load_dataarray(tmp_path / call, engine=store)
        origins = np.broadcast_to(places[call], result.shape)
        made, period = (
            result[name].variable.set_dims(result.sizes)
            for name in ("forecast_reference_time", "forecast_period")
        )
        assert_array_equal(made, times[origins])
        assert_array_equal(period, (times[origins + STEPS] - times[origins]).astype(period.dtype))
        if clock not in ("integers", "durations"):
            assert made.attrs["standard_name"] == "forecast_reference_time"
            assert period.attrs["standard_name"] == "forecast_period"


def test_origins_count_absent_and_unsorted_times():
    y = series(np.sin(np.arange(60)), DAYS)
    predicted = y.direct.fit(horizon=2, response_lags=1).predict(y[[9, 3, 4, 5, 7, 8]])
    assert_array_equal(predicted.forecast_reference_time[:, 1], DAYS[[1, 2, 3, 5, 6, 7]])


@pytest.mark.parametrize("freq", ["MS", "ME", "D"])
@pytest.mark.parametrize("calendar", ["noleap", "360_day", "standard"])
def test_data_may_start_in_the_calendars_first_year(tmp_path, calendar, freq):
    time = xr.date_range("0001-01-01", periods=30, freq=freq, calendar=calendar, use_cftime=True)
    y = series(np.sin(np.arange(30)), time)
    predicted = y.direct.fit(horizon=2, response_lags=2).predict(y)
    predicted.to_netcdf(tmp_path / "out.nc")
    found = xr.load_dataarray(tmp_path / "out.nc", decode_times=xr.coders.CFDatetimeCoder(True))
    assert_array_equal(found.forecast_reference_time[2:, 1], time[:-2])


@pytest.mark.parametrize("names", [("forecast_reference_time", "forecast_period"), ("run", "lead")])
def test_the_datas_own_origin_and_lead_are_replaced(names):
    clean = panel(time=DAYS)[["y"]]
    hours = pd.Timedelta(hours=6)
    standard = [{"standard_name": f"forecast_{kind}"} for kind in ("reference_time", "period")]
    own = {names[0]: ("time", DAYS - hours, standard[0]), names[1]: ((), 6, standard[1])}
    expected = results(clean)
    for call, result in results(clean.assign_coords(own)).items():
        xr.testing.assert_identical(result, expected[call])


def test_a_dimension_of_origins_or_leads_keeps_its_labels():
    data = panel(time=DAYS)[["y"]].rename(item="forecast_period")
    data.time.attrs["standard_name"] = "forecast_reference_time"
    data.forecast_period.attrs["standard_name"] = "forecast_period"
    for result in results(data).values():
        assert list(result.forecast_period) == [10, 20, 30]
        named = [
            n for n, v in result.coords.items() if "forecast" in v.attrs.get("standard_name", "")
        ]
        assert named == ["forecast_reference_time", "forecast_period_"]


@pytest.mark.parametrize("clock", ["daily", "integers", "360-day monthly"])
def test_results_can_be_fed_back(clock):
    data = panel(time=CLOCKS[clock](60))[["y", "seen"]].isel(store=0, item=0)
    seen = data.direct.fit("seen", horizon=2, response_lags=2)
    stand_in = seen.predict(data).sel(horizon=2, drop=True)
    data = data.assign(seen=stand_in)
    model = data.direct.fit("y", horizon=2, response_lags=2, leading=["seen"])
    future = seen.forecast(data)
    bare = data.reset_coords(drop=True)
    forecast = model.forecast(data, future=future)
    assert_allclose(forecast, model.forecast(bare, future=future.reset_coords(drop=True)))

    longer = xr.concat([bare.y, forecast.reset_coords(drop=True)], "time")
    again = longer.direct.fit(response_lags=2).forecast(forecast.drop_vars("horizon"))
    assert again.forecast_reference_time == forecast.time[-1]


def test_a_future_from_another_origin_is_not_another_series():
    data = panel().assign_coords(forecast_reference_time=3, forecast_period=0)
    train, future = data.isel(time=slice(45)), data.assign_coords(forecast_reference_time=44)
    model = train.direct.fit("y", leading=["price"])
    assert model.forecast(train, future=future.assign_coords(forecast_period=1)).notnull().all()

"""Whether intervals hold where it is hard, on held-out periods of public data."""

import warnings

import dask.array
import measuring
import numpy as np
import pandas as pd
import xarray as xr

NINETY = [0.05, 0.95]


def fit(train, *response, **arguments):
    return train.direct.fit(*response, progress=False, **arguments).calibrate(progress=False)


def auto(train, *response, **arguments):
    return train.direct.auto(*response, progress=False, **arguments)


def covered(made, observed):
    """Mark outcomes inside the interval with 1, those outside with 0, and the rest with NaN."""
    low, high = (made.isel(quantile=end, drop=True) for end in (0, -1))
    return ((low <= observed) & (observed <= high)).where(low.notnull() & observed.notnull())


def electricity(folder, calibrated):
    """Victoria's half-hourly demand, from the R package tsibbledata. 2014 is held out."""
    table = pd.read_csv(folder / "vic_elec.csv", parse_dates=["time_utc", "local_date"])
    data = table.rename(columns={"time_utc": "time"}).set_index("time").to_xarray()
    data["hottest"] = "time", table.groupby("local_date").temperature.transform("max").values
    held_out = data.local_date.dt.year == 2014
    train, test = data.sel(time=~held_out), data.sel(time=held_out)
    model = calibrated(train, "demand", horizon=48, leading=["temperature"])
    inside = covered(model.predict(test, history=train, quantiles=NINETY), test.demand)
    for name, part in ("steps 1-48", inside.mean("horizon")), ("step 48", inside.sel(horizon=48)):
        monthly = part.groupby(test.local_date.dt.month).mean()
        yield f"{name}: 90% covers on days of 32 C or more", part.where(test.hottest >= 32).mean()
        yield f"{name}: in the worst month", monthly.min()
        yield f"{name}: in the best month", monthly.max()


def orange_juice(folder, calibrated):
    """Dominick's weekly sales, from the R package bayesm. The last fifth is held out."""
    data = xr.load_dataset(folder / "orange_juice.nc")
    train, test = data.isel(time=slice(96)), data.isel(time=slice(96, None))
    choices = {"default": {}}
    if calibrated is fit:
        choices |= {"pooled": {"pool": "store"}, "4 lags": {"response_lags": 4}}
    for name, more in choices.items():
        model = calibrated(train, "logmove", horizon=4, leading=["price", "deal", "feat"], **more)
        inside = covered(model.predict(test, history=train, quantiles=NINETY), test.logmove)
        yield f"{name}: 90% covers in feature weeks", inside.where(test.feat > 0).mean()
        yield f"{name}: in other weeks", inside.where(test.feat == 0).mean()


def snow(folder, calibrated):
    """CanESM5's daily snow, from CMIP6. The last four of twenty years are held out."""
    data = xr.load_dataset(folder / "snw_day_CanESM5_noleap.nc").snw
    train, test = data[: 16 * 365], data[16 * 365 :]
    made = calibrated(train, horizon=14).predict(test, history=train, quantiles=NINETY)
    month, width = test.time.dt.month, made.diff("quantile")
    yield "90% covers in winter", covered(made, test).where(month.isin([12, 1, 2])).mean()
    yield "August's width / February's", width[month == 8].mean() / width[month == 2].mean()


def stock(folder, calibrated):
    """Walmart's daily sales, from the M5 competition. The last year is held out."""
    table = pd.read_parquet(folder / "m5_slice.parquet").rename(columns={"date": "time"})
    sales = table.set_index(["time", "item_id", "store_id"]).value.to_xarray()
    model = calibrated(sales[:-364], horizon=14)
    backtest = model.backtest(sales, stride=14, quantiles=0.95, cumulative=True)
    held, sold = backtest.forecasts.sel(horizon=14).squeeze(), backtest.observed.sel(horizon=14)
    known = held.notnull() & sold.notnull()
    yield "the 95% quantile of 14 days' total covers", (sold <= held).where(known).mean()
    yield "stock / demand", held.where(known).sum() / sold.where(known).sum()


def nino(folder, calibrated):
    """NOAA's Kaplan sea temperature anomalies. The years from 1980 are held out."""
    data = xr.load_dataset(folder / "kaplan_sst_pacific.nc").sst_anom.sel(time=slice("1900", None))
    model = calibrated(data.sel(time=slice("1979")), horizon=9)
    # auto reads the whole field. Lazily, only the chunks that hold the box draw samples.
    backtest = model.backtest(data.chunk(lat=1), samples=200)
    backtest = backtest.sel(lat=slice(-5, 5), lon=slice(-170, -120))
    made = backtest.forecasts.mean(["lat", "lon"]).compute().quantile(NINETY, "sample")
    inside = covered(made, backtest.observed.mean(["lat", "lon"]).compute())
    for step in 3, 6, 9:
        yield f"Nino3.4's 90% range covers at {step} months", inside.sel(horizon=step).mean()


def _added(n_series):
    values = dask.array.random.default_rng(0).normal(size=(700, n_series), chunks=(-1, 1000))
    data = xr.DataArray(values, {"time": np.arange(700), "s": np.arange(n_series)})
    model = data.direct.fit(horizon=14, progress=False)
    before = measuring.peak_megabytes()
    model.calibrate(progress=False)
    return measuring.peak_megabytes() - before


CASES = {case.__name__: case for case in (electricity, orange_juice, snow, stock, nino)}


def intervals(folder):
    warnings.simplefilter("ignore", UserWarning)
    for name, case in CASES.items():
        by_auto = {measure: float(value) for measure, value in case(folder, auto)}
        for measure, value in case(folder, fit):
            yield {
                "data": name,
                "measure": measure,
                "fit": float(value),
                "auto": by_auto.get(measure, ""),
            }


def calibration_memory(folder):
    """The peak memory that calibrating adds to fitting, on lazy noise of 700 times."""
    for n_series in 10_000, 40_000:
        yield {
            "data MB": n_series * 700 * 8 // 10**6,
            "MB added": measuring.alone(_added, n_series),
        }

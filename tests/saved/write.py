"""Writes the files kept for the current format version: python -m saved.write, in tests/.

Run it for each new version or sort of model. Files that exist are never replaced, since every later
release must open them as they are.
"""

import datetime as dt
import decimal
import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from dateutil.relativedelta import FR
from sklearn.linear_model import LinearRegression, Ridge

import xforecast as xf
from saved import gallery
from xforecast.features.design import Design
from xforecast.features.seasons import Pace
from xforecast.labels.clock_finding import find_clock
from xforecast.learners.choice import engine_for
from xforecast.storage.manifest import VERSION


def shop():
    """Daily sales of four stores, by a formula so that no library's generator matters."""
    time = pd.date_range("2024-01-01", periods=127, tz="Europe/Paris")
    day, store = np.arange(127.0)[:, None], np.arange(4)
    price = 2 + np.sin(day**2 / 7 + store)
    weather = np.array(["sun", "rain", "fog"])[np.arange(127) ** 3 // 5 % 3]
    sales = 40 + 5 * store + day / 9 + 4 * np.sin(day * 0.9) - 3 * price + np.sin(day**3 + store)
    return xr.Dataset(
        {
            "sales": (("time", "store"), sales + 2 * (weather == "sun")[:, None]),
            "price": (("time", "store"), price),
            "weather": ("time", weather),
        },
        coords={
            "time": time,
            "store": ("store", ["d", "a", "c", "b"], {"long_name": "Store"}),
            "region": ("store", ["north", "south", "north", "south"]),
        },
    )


def shop_forecast(model):
    data = shop()
    return model.forecast(data.isel(time=slice(120)), future=data, quantiles=[0.1, 0.5, 0.9])


def shop_model():
    return (
        shop()
        .isel(time=slice(120))
        .direct.fit(
            "sales",
            horizon=[1, 2, 7],
            response_lags=[1, 7],
            leading={"price": [0, 1], "weather": 0},
            groupby="region",
            features=[
                xf.Calendar("weekday"),
                xf.Fourier("year"),
                xf.Rolling(7),
                xf.Expanding("max"),
                xf.EWM(0.3),
            ],
            transform=[
                xf.FillForward(2),
                xf.Log(1),
                xf.BoxCox(1),
                xf.Detrend(),
                xf.Anomaly("week"),
                xf.Standardize(),
                xf.Difference(),
                xf.WindowCenter(3),
            ],
        )
        .calibrate()
    )


def every_kind():
    """Attributes with a value of each kind that the shop's model does not hold."""
    months = pd.date_range("2020", periods=3, freq="BME", unit="s")
    cftimes = xr.date_range("2000-02-28", periods=3, calendar="360_day", use_cftime=True)
    design = Design("y", (1,), (1,), Pace(1, None))
    learners = [Ridge(2.0), LinearRegression(positive=True), xf.RankedLasso("bic")]
    return {
        "units": "°C",
        "is": "array",
        "numbers": [np.float32("nan"), -np.inf, decimal.Decimal("1.10"), uuid.UUID(int=1)],
        "arrays": [np.array([0, 9], ">i2"), np.array(["a", "bc"]), np.array([1, "a"], object)],
        "nested": {1: [None, (True, b"\0")], "sets": [{2j}, frozenset([1])]},
        "stamps": [np.datetime64("2020-01-01"), pd.Timestamp("2020", tz="UTC"), cftimes[2]],
        "spans": [pd.Timedelta(1, "D"), pd.Period("2020Q1"), pd.Interval(0, 1), pd.NaT, pd.NA],
        "plain": [dt.datetime(2020, 1, 2, 3), dt.date(2020, 1, 2), dt.time(4), dt.timedelta(5)],
        "offsets": [pd.DateOffset(weekday=FR(2)), pd.offsets.CBMonthEnd(holidays=["2020-01-31"])],
        "indexes": [
            pd.MultiIndex.from_product([[1, 2], [3]]),
            pd.interval_range(0, 2),
            pd.CategoricalIndex([2, 1], ordered=True),
            pd.DatetimeIndex(months.to_numpy()),
            cftimes,
            pd.DataFrame({"share": [0.5]}),
        ],
        "clocks": [find_clock(months[:1], freq) for freq in ("ME", "B", "BME")],
        "engines": [engine_for(learner, design) for learner in learners],
    }


def write_gallery(folder):
    """Add the sorts of model that a version has no file for yet."""
    listed = folder / "results.json"
    results = json.loads(listed.read_text()) if listed.exists() else {}
    for name in gallery.MAKERS:
        if name not in results:
            (model := gallery.make(name)).save(folder / f"{name.replace(' ', '-')}.xf")
            results[name] = gallery.results(name, model)
    listed.write_text(json.dumps(results) + "\n")


def write_pretrained(path):
    """Needs the pretrained extra and the Hub. Tests only open it, which needs neither."""
    if not path.exists():
        own = [{"learner": xf.Pretrained("amazon/chronos-bolt-tiny", context=48)}, {}]
        gallery.sales().direct.auto("y", horizon=2, candidates=own, progress=False).save(path)


def write_first(folder):
    folder.mkdir()
    ramp = xr.DataArray(np.arange(0.0, 60, 2), {"time": np.arange(30)}, name="y")
    ramp.direct.fit(horizon=2, response_lags=2).save(folder / "ramp.xf")
    one = ramp.expand_dims(site=[1])
    one["site"].attrs.update(every_kind())
    one.direct.fit().save(folder / "kinds.xf")
    (model := shop_model()).save(folder / "shop.xf")
    expected = shop_forecast(model).values.round(9).tolist()
    (folder / "shop.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    folder = Path(__file__).parent / str(VERSION)
    if not folder.exists():
        write_first(folder)
    write_gallery(folder)
    write_pretrained(folder / "pretrained.xf")

"""Sales tables that leave out the days with no sales."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import xforecast as xf

KEYS = ["store", "item"]
DAYS = pd.date_range("2024-01-01", periods=200)


def sales(seed=0, rate=0.4):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(itertools.product(DAYS, "abc", range(6)), columns=["day", *KEYS])
    table["sales"] = rng.poisson(rate, len(table))
    table["price"] = rng.uniform(1, 2, len(table))
    table["holiday"] = (table.day.dt.day % 5 == 0) * 1.0
    table["local"] = ((table.day.dt.day % 3 == 0) & (table.store == "a")) * 1.0
    return table[(table.store != "c") | (table["item"] != 0)]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_fill_agrees_with_reindexing_each_series(seed, flat):
    sold = sales(seed, 0.1).query("sales > 0")[["day", *KEYS, "sales", "price"]]
    shuffled = sold.sample(frac=1, random_state=seed)
    ds = xf.from_frame(shuffled, "day", KEYS, fill={"sales": 0, "price": "ffill"}, flat=flat)
    result = xf.to_frame(ds).groupby(KEYS)
    assert result.ngroups == 17
    for keys, rows in sold.groupby(KEYS):
        rows = rows.set_index("day").reindex(pd.date_range(rows.day.min(), sold.day.max()))
        own = result.get_group(keys)
        assert list(own.day) == list(rows.index)
        assert_array_equal(own.sales, rows.sales.fillna(0))
        assert_array_equal(own.price, rows.price.ffill())


def test_shared_columns_are_copied_and_others_are_reported():
    table = sales(rate=1.5)
    with pytest.warns(UserWarning, match="on which 'price' are missing.*full price list"):
        ds = xf.from_frame(table.query("sales > 0"), "day", KEYS, fill={"sales": 0})
    whole = xf.from_frame(table, "day", KEYS).where(ds.sales.notnull())
    xr.testing.assert_equal(ds[["sales", "holiday", "local"]], whole[["sales", "holiday", "local"]])
    assert ds.price.where(ds.sales == 0).isnull().all()


def test_slow_movers_are_forecast_at_their_rate_or_the_cause_is_named():
    sold = sales().query("sales > 0")[["day", *KEYS, "sales"]]
    with pytest.warns(UserWarning, match=r"no row.*fill=\{'sales': 0\}"):
        xf.from_frame(sold, "day", KEYS)
    assert xf.from_frame(sold, "day", KEYS, fill={}).sales.min() == 1
    y = xf.from_frame(sold, "day", KEYS, fill={"sales": 0}).sales
    assert_allclose(y.direct.fit(horizon=7).forecast(y).mean(), 0.4, atol=0.05)


@pytest.mark.parametrize("change", ["zeros", "measurements", "late starts", "weekdays"])
def test_other_gaps_get_no_warning(change):
    table = sales()[["day", *KEYS, "sales"]]
    counts = table.assign(sales=table.sales + 1)
    table = {
        "zeros": table.sample(frac=0.5, random_state=0),
        "measurements": table.assign(sales=table.sales + 0.5).sample(frac=0.5, random_state=0),
        "late starts": counts[counts.day >= DAYS[0] + pd.to_timedelta(counts["item"] * 30, "D")],
        "weekdays": counts[counts.day.dt.day_of_week < 5],
    }[change]
    assert xf.from_frame(table, "day", KEYS).sales.count() == len(table)


def test_a_blank_in_a_row_stays_unknown():
    table = pd.DataFrame({"t": [1, 2, 4], "y": [5, None, 7]})
    assert_array_equal(xf.from_frame(table, "t", fill={"y": 0}).y, [5, np.nan, 0, 7])


def test_blanks_of_a_wide_table_are_its_absent_rows():
    table = pd.DataFrame({"t": [1, 2, 4], "a": [5, None, 7], "b": [None, 1, None]})
    ds = xf.from_frame(table, "t", stack="shop", fill={"value": 0})
    assert_array_equal(ds.value.T, [[5, 0, 0, 7], [np.nan, 1, 0, 0]])


@pytest.mark.parametrize(
    "time",
    [
        pd.date_range("2024-03-25", periods=12, tz="Europe/Paris"),
        pd.date_range("2024-01-31", periods=12, freq="ME"),
        xr.date_range("2000-02-25", periods=12, calendar="360_day", use_cftime=True),
    ],
)
def test_times_that_no_series_has_are_added(time):
    table = pd.DataFrame({"t": time, "y": 1}).drop([4, 7])
    y = xf.from_frame(table, "t", fill={"y": 0}).y
    assert list(y.indexes["t"]) == list(time) and list(np.flatnonzero(y == 0)) == [4, 7]


def test_a_rare_seller_needs_its_clock():
    table = pd.DataFrame({"day": DAYS[[0, 9, 10, 50]], "y": 1})
    with pytest.raises(ValueError, match="freq="):
        xf.from_frame(table, fill={"y": 0})
    assert xf.from_frame(table, fill={"y": 0}, freq="D").y.size == 51


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill": 0}, "value for each column"),
        ({"fill": {"sold": 0}}, "'sold'.*'sales'"),
        ({"fill": {"sales": "zero"}}, "holds numbers"),
        ({"freq": "D"}, "clock for fill="),
    ],
)
def test_bad_fills(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        xf.from_frame(sales().query("sales > 0"), "day", KEYS, **options)

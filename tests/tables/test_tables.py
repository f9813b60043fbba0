import itertools
import tracemalloc

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from xforecast.tables.frames import from_frame


def panel(**columns):
    return pd.DataFrame({"t": [1, 2, 1, 2], "store": list("aabb"), "y": [1, 2, 3, 4]} | columns)


def stamps(values, **options):
    table = pd.DataFrame({"t": values, "y": range(len(values))})
    return list(from_frame(table, "t", **options).sortby("y").indexes["t"])


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_ragged_tables_agree_with_pandas(seed):
    rng = np.random.default_rng(seed)
    keys = itertools.product(pd.date_range("2024-01-01", periods=6), "abc", [7, 3])
    table = pd.DataFrame(keys, columns=["day", "store", "item"])
    table["y"] = rng.normal(size=len(table)).astype("float32")
    table["n"] = rng.integers(-99, 9, size=len(table))
    table = table.sample(frac=rng.choice([0.6, 1]), random_state=seed)
    before = table.copy()
    indexed = table.set_index(["day", "store", "item"]).sort_index()
    result = from_frame(table, "day", ["store", "item"])
    xr.testing.assert_equal(result, indexed.to_xarray())
    xr.testing.assert_identical(result, from_frame(indexed, series=["store", "item"]))
    assert result.y.dtype == "float32"
    pd.testing.assert_frame_equal(table, before)

    flat = from_frame(table, "day", ["store", "item"], flat=True)
    for row in table.itertuples():
        cell = flat.sel(day=row.day, series=f"{row.store}/{row.item}")
        assert (cell.y, cell.store, cell["item"]) == (row.y, row.store, row.item)


def test_static_columns_keep_only_the_dimensions_they_vary_along():
    table = pd.DataFrame(itertools.product([1, 2], "ab", "xyz"), columns=["t", "store", "item"])
    table["y"] = range(12)
    table["area"] = table["store"].map({"a": 9, "b": 7})
    table["kind"] = table["item"].map({"x": "food", "y": "toy"})
    table["shelf"] = table["store"] + table["item"]
    result = from_frame(table.iloc[1:], "t", ["store", "item"])
    assert result.area.to_series().to_dict() == {"a": 9, "b": 7}
    assert result.kind.fillna("?").values.tolist() == ["food", "toy", "?"]
    assert result.shelf.dims == ("store", "item")


@pytest.mark.parametrize(
    "table",
    [
        panel(x=[np.nan, 5, 6, 6]),
        panel(x=[None, "p", "q", "q"]),
        panel(x=0),
        panel(x=[5, 5, 6, 6]).iloc[:2],
        panel(x=[5, 5, 6, 6]).iloc[[0, 2]],
        panel(x=[5, 5, 6, 6]).drop(columns="y"),
    ],
    ids=["known late", "label known late", "all zero", "one series", "one time", "only column"],
)
def test_doubtful_columns_keep_their_time(table):
    assert from_frame(table, "t", "store").x.dims == ("t", "store")


def test_a_change_far_down_the_table_is_seen():
    table = pd.DataFrame({"t": np.arange(4000) // 2, "store": [0, 1] * 2000, "y": range(4000)})
    table["x"] = np.where(table.y == 3001, 9, table.store)
    assert from_frame(table, "t", "store").x.sel(t=1500, store=1) == 9


def test_static_can_be_chosen_but_not_forced():
    table = panel(x=[5, 5, 6, 6], country="AU")
    assert from_frame(table, "t", "store", static=[]).x.dims == ("t", "store")
    assert from_frame(table, "t", "store", static="country").country.item() == "AU"
    with pytest.raises(ValueError, match="'y' changes"):
        from_frame(table, "t", "store", static="y")


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_and_nullable_columns_become_plain_arrays(dtype, tmp_path):
    table = panel(
        store=pd.Series(["007", "007", "NA", "NA"], dtype=dtype),
        sky=pd.Series(["sun", None, "1", "fog"], dtype=dtype),
        n=pd.array([1, None, 3, 4], "Int64"),
        deal=[True, False, None, True],
    )
    result = from_frame(table.iloc[:3], "t", "store")
    assert result.store.values.tolist() == ["007", "NA"]
    assert result.t.dtype.kind == "i" and result.sky.dtype == result.store.dtype == object
    assert [str(label) for label in result.sky.values.flat] == ["sun", "1", "nan", "nan"]
    np.testing.assert_array_equal(result.n, [[1, 3], [np.nan, np.nan]])
    np.testing.assert_array_equal(result.deal, [[1, np.nan], [0, np.nan]])
    result.to_netcdf(tmp_path / "table.nc")


def test_a_sparse_grid_is_refused_before_it_is_built_and_flat_is_the_remedy():
    ids = np.repeat(np.arange(3000), 2)
    table = pd.DataFrame({"t": [1, 2] * 3000, "a": ids, "b": ids, "c": ids, "y": range(6000)})
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"(?s)too sparse.*flat=True"):
        from_frame(table, "t", ["a", "b", "c"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert from_frame(table, "t", ["a", "b", "c"], flat="id").y.sizes == {"t": 2, "id": 3000}


def test_unshared_stamps_get_their_own_remedy():
    table = pd.DataFrame({"t": range(20_000), "id": np.arange(20_000) // 2, "y": 1.0})
    with pytest.raises(ValueError, match="shared clock"):
        from_frame(table, "t", "id", flat=True)


def test_flat_labels_never_collide():
    table = pd.DataFrame({"t": 1, "a": ["x/y", "x"], "b": ["z", "y/z"], "y": [1, 2]})
    assert from_frame(table, "t", ["a", "b"], flat=True).indexes["series"].is_unique


def test_wide_columns_stack_beside_series_keys():
    table = panel(z=[5, 6, 7, 8], heat=[0, 1, 2, 3])
    result = from_frame(table, "t", "store", stack="item", stack_columns=["z", "y"], stack_name="n")
    assert result.n.sel(store="b", item="z").values.tolist() == [7, 8]
    assert result.heat.dims == ("t", "store")


def test_one_row_per_series():
    table = pd.DataFrame({"id": ["q", "p"], "kind": ["u", "v"], "d_10": [3, None], "d_9": [1, 2]})
    result = from_frame(table, series="id", stack="time")
    assert result.time.values.tolist() == [9, 10] and result.kind.values.tolist() == ["v", "u"]
    np.testing.assert_array_equal(result.value, [[2, 1], [np.nan, 3]])
    aligned = from_frame(table, series="id", stack="time", align_ends=True)
    np.testing.assert_array_equal(aligned.value, [[np.nan, 1], [2, 3]])

    dated = table.rename(columns={"d_9": "1/31/24", "d_10": "2/1/24"})
    assert from_frame(dated, series="id", stack="time").time[-1] == np.datetime64("2024-02-01")
    with pytest.raises(ValueError, match="other dates"):
        from_frame(dated, series="id", stack="time", align_ends=True)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (panel(), {}, r"(?s)duplicated.*0 +1 +a +1\n2 +1 +b +3"),
        (panel(store=["a", None, "b", "b"]), {"series": "store"}, r"(?s)no value.*\n1 +2"),
        (panel(), {"series": "shop"}, r"no column 'shop'.*'store'"),
        (panel(), {"series": "t"}, "more than one"),
        (panel(), {"series": "store", "stack": "store"}, "more than one"),
        (panel(), {"series": "store", "tz": "UTC"}, "need dates"),
        (panel(), {"flat": True}, "need series="),
        (panel(), {"stack_name": "n"}, "need stack="),
        (panel(), {"time": None}, "Give time="),
        (panel(t=[0.5, 1, 2, 3]), {}, "whole numbers"),
        (panel().iloc[:0], {}, "no rows"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(table, options, message):
    with pytest.raises(ValueError, match=message):
        from_frame(table, **{"time": "t"} | options)


def spelled(spelling):
    step = "25h" if "%H" in spelling or "%I" in spelling else "D"
    days = pd.date_range("2023-12-20", periods=50, freq=step)
    return days.strftime(spelling), list(days)


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m-%d-%y", "%d. %m. %Y"],
        *["%d.%m.%y", "%d-%b-%y", "%a %d/%m/%Y", "%Y-%m-%d %a"],
        *["%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%b %d, %Y, %I:%M %p"],
        *["%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H.%M.%S"],
        *["%Y-%m-%d %H:%M:%S,%f", "%d/%m/%Y %I %p", "%m/%d/%Y %I:%M\u202f%p"],
    ],
)
def test_date_spellings(spelling):
    text, days = spelled(spelling)
    assert stamps(text) == days


@pytest.mark.parametrize(
    "spelling",
    [
        *["%H:%M %d/%m/%Y", "%Y-%m-%d %Hh%M", "%d/%m/%Y %H", "%d%b%Y:%H:%M:%S"],
    ],
)
def test_other_spellings_ask_for_their_format(spelling):
    text, days = spelled(spelling)
    with pytest.raises(ValueError, match="date_format="):
        stamps(text)
    assert stamps(text, date_format=spelling) == days


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%m/%Y", "%YQ%q", "Q%q %Y", None])
def test_months_and_quarters(spelling):
    quarters = pd.period_range("2023Q1", periods=6, freq="Q")
    source = quarters.asfreq("M", "start")
    values = source.strftime(spelling) if spelling else quarters
    assert stamps(values) == list(pd.date_range("2023-01-01", periods=6, freq="QS"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "01/03/2024"], r"(?s)day-first.* or month-first.*01/03/2024.*dayfirst="),
        (["13/02/2024", "02/14/2024"], r"(?s)not written like.*13/02/2024.*02/14/2024"),
        (["24/01/15", "24/01/16"], "year-first"),
        (["1/31/68", "1/31/69"], "century"),
        (["Jan-24", "Feb-24"], "date_format="),
        (["2024-01-01", "today"], "today"),
        (["31/01/2024", "31/02/2024"], "31/02/2024"),
        (["2024-01-01 00:00Z", "2024-01-01 01:00"], "offset"),
        (["2024-01-31", "31/01/2024"], "one order and form"),
    ],
)
def test_unclear_dates_are_shown(values, message):
    with pytest.raises(ValueError, match=message):
        stamps(values)


@pytest.mark.parametrize("offset", ["+02:00", " +0200", " GMT+2", " UTC+02:00"])
def test_offsets_east_of_greenwich(offset):
    assert stamps([f"31/01/2024 12:00{offset}"]) == [pd.Timestamp("2024-01-31 10:00Z")]


def test_options_settle_unclear_dates():
    assert stamps(["01/02/2024"], dayfirst=True) == [pd.Timestamp("2024-02-01")]
    assert stamps(["01/02/2024"], dayfirst=False) == [pd.Timestamp("2024-01-02")]
    assert stamps([20240131], date_format="%Y%m%d") == [pd.Timestamp("2024-01-31")]
    with pytest.raises(ValueError, match="13/02/2024"):
        stamps(["13/02/2024"], dayfirst=False)


def test_climate_calendars_and_date_indexes_pass_through():
    days = [cftime.Datetime360Day(2000, 2, day) for day in (30, 29)]
    assert stamps(days) == days
    series = pd.Series([1, 2], pd.date_range("2024-01-01", periods=2), name="y")
    assert from_frame(series).y.sel(time="2024-01-02") == 2


def test_zones_across_daylight_saving():
    zone = "Australia/Melbourne"
    hours = pd.date_range("2024-04-07", periods=6, freq="h", tz=zone)
    for result in [
        stamps(hours),
        stamps(hours.astype(str), tz=zone),
        stamps(hours.tz_convert(None).astype(str), utc=True, tz=zone),
    ]:
        assert [str(stamp) for stamp in result] == [str(stamp) for stamp in hours]
    with pytest.raises(ValueError, match=r"(?s)Daylight saving.*02:00"):
        stamps(hours.tz_localize(None), tz=zone)


@pytest.mark.parametrize(
    "columns",
    [
        {"date": "1/31/24", "hr": [13]},
        {"day": "2024-01-31", "time": ["1:00 PM"]},
        {"date": "2024-01-31", "hour": ["13:00"]},
        {"Day": 31, "Month": "January", "Year": 2024, "hour": 12, "minute": [59], "sec": 59},
    ],
)
def test_several_time_columns(columns):
    result = from_frame(pd.DataFrame(columns).assign(y=1), list(columns))
    assert result.indexes["time"].ceil("min")[0] == pd.Timestamp("2024-01-31 13:00")


@pytest.mark.parametrize(
    "columns", [{"year": [2024], "period": 2}, {"date": ["2024-01-31"], "period": 2}]
)
def test_numbers_of_unknown_unit_are_not_guessed(columns):
    with pytest.raises(ValueError, match="named"):
        from_frame(pd.DataFrame(columns).assign(y=1), list(columns))

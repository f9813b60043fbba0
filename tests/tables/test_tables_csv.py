import gzip
import io
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from xforecast.tables.delimited import read_csv

pytestmark = pytest.mark.filterwarnings(
    "error::pandas.errors.ParserWarning", "error::pandas.errors.DtypeWarning"
)

CLEAN = """date,store,sales,visits,deal
2024-01-30,007,1.5,10,None
2024-01-31,007,,11,half
2024-01-30,NA,3.25,12,
2024-01-31,NA,4.5,13,half
"""
EXPECTED = xr.Dataset(
    {
        "sales": (("date", "store"), [[1.5, 3.25], [np.nan, 4.5]]),
        "visits": (("date", "store"), [[10, 12], [11, 13]]),
        "deal": (("date", "store"), np.array([["None", np.nan], ["half", "half"]], object)),
    },
    {"date": np.array(["2024-01-30", "2024-01-31"], "M8[ns]"), "store": ["007", "NA"]},
)
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "padding": CLEAN.replace(",", " , "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "titles": "Sales by store, date and deal\n\nMade in 2024,,,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "rows that end in the separator": CLEAN.replace("\n", ",\n").replace("deal,", "deal"),
    "letter case": CLEAN.replace("date,store", "DATE,Store"),
    "missing marker": CLEAN.replace(",,11", ",n/a,11"),
    "day-first": CLEAN.replace("2024-01-30", "30/1/2024").replace("2024-01-31", "31/1/2024"),
}


def read(text, **options):
    return read_csv(io.StringIO(text), **{"time": "date", "series": "store"} | options)


@pytest.mark.parametrize("name", VARIANTS)
def test_files_as_people_save_them(name, tmp_path):
    path = tmp_path / "sales.csv"
    path.write_bytes(VARIANTS[name].encode())
    result = read_csv(path, time="date", series=["store"])
    xr.testing.assert_identical(result, EXPECTED)
    assert result.visits.dtype == np.int64 and result.deal.dtype == object


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n" + CLEAN + "\n2024-01-30,007,9,9,\n", r"(?s)duplicated.*\n3 .*\n8 "),
        (CLEAN + "Total,all,9,46,\n", r"(?s)not readable dates.*6 +Total"),
        (CLEAN.replace("3.25", '"3,250"'), r"(?s)'sales'.*4 +3,250.*thousands="),
        (CLEAN.replace("3.25", "3,250"), "do not match the header"),
        (CLEAN.replace("1.5,10", "1,500,10"), "do not match the header"),
        (CLEAN.replace("None", "None,").replace("3.25", "3,250,1"), "do not match the header"),
        (CLEAN.replace("3.25", "closed"), r"(?s)closed.*na_values="),
        (CLEAN.replace("NA,4", "na,4"), "letter case"),
        (CLEAN.replace("visits", "sales"), r"repeats \['sales'\]"),
        (CLEAN.replace("store", "shop"), r"(?s)No line is a header.*shop"),
        ("date;store;y\n1;a;1.250\n2;a;980\n", r"1\.250.*decimals or thousands"),
        ("", "No line is a header"),
        (CLEAN.splitlines()[0], "no rows"),
    ],
)
def test_unclear_files_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN.replace(",,11", ",-999,11"), {"na_values": [-999]}),
        (CLEAN.replace(",,11", ",closed,11"), {"na_values": {"sales": "closed"}}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        (CLEAN.replace(",", "::"), {"sep": "::", "engine": "python"}),
        (CLEAN + "Total,all,9,46,\n", {"skipfooter": 1, "engine": "python"}),
        (CLEAN.replace("\n", ",x\n"), {"usecols": range(5)}),
        (CLEAN.split("\n", 1)[1], {"names": ["date", "store", "sales", "visits", "deal"]}),
        ("Title\n\n" + CLEAN, {"skiprows": 1}),
        (CLEAN + "Total,all,9,46,\n", {"nrows": 4}),
        (CLEAN, {"parse_dates": ["date"], "dtype": {"sales": "float32", "store": str}}),
    ],
)
def test_pandas_options(text, options):
    xr.testing.assert_identical(read(text, **options), EXPECTED)


def test_parse_dates_does_not_bypass_the_check_of_order():
    with pytest.raises(ValueError, match=r"day-first.* or month-first"):
        read("date,store,y\n01/02/2024,a,1\n", parse_dates=["date"])


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        ("10 9", [9, 10]),
        ("-1.5 2", [-1.5, 2]),
        ("07 7", ["07", "7"]),
        ("1.1 1.10", ["1.1", "1.10"]),
    ],
)
def test_labels_become_numbers_only_without_loss(written, labels):
    result = read("date,store,y\n" + "".join(f"5,{label},1\n" for label in written.split()))
    assert result.store.values.tolist() == labels
    assert result.date.dtype == np.int64


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1,250.00", "\u22122,000"], {}),
        (["1.250,00", "-2.000"], {}),
        (["1 250", "-2\u00a0000"], {}),
        (["1.250", "-2.000"], {"thousands": "."}),
        (["1,250", "-2,000"], {"thousands": ","}),
    ],
)
def test_thousands(cells, options):
    result = read("date;store;y\n1;a;{}\n2;a;{}\n".format(*cells), **options)
    assert result.y.values.ravel().tolist() == [1250, -2000]


def test_stray_text_far_down_a_numeric_column_is_found():
    text = "date,store,y\n" + "".join(f"{step},a,{step}\n" for step in range(2000))
    with pytest.raises(ValueError, match=r"2002 +oops"):
        read(text + "2000,a,oops\n")


def test_the_warning_filters_are_left_alone(monkeypatch):
    """They belong to the whole process, so only the guard that threads share may swap them."""
    callers, enter = [], warnings.catch_warnings.__enter__

    def entered(self):
        callers.append(sys._getframe(1).f_globals["__name__"])
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", entered)
    before = list(warnings.filters)
    for text in VARIANTS.values():
        read(text)
    assert warnings.filters == before
    assert {name for name in callers if name.startswith("xforecast")} == {"xforecast.process_wide"}


def test_compressed_file_in_another_encoding(tmp_path):
    path = tmp_path / "sales.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.replace("NA", "Köln").encode("cp1252")))
    with pytest.raises(ValueError, match="encoding="):
        read_csv(path, "date", "store")
    assert read_csv(path, "date", "store", encoding="cp1252").store[1] == "Köln"


WEEKS = pd.date_range("2020-12-21", periods=4, freq="7D")
MONTHS = pd.date_range("2020-11-01", periods=4, freq="MS")
HOURS = pd.date_range("2004-03-13 18:00", periods=4, freq="h")
YEARS = "Year,Jan,Feb,Nov,Dec\n2020,,,1,2\n2021,3,4,,\n"
BY_MONTH = {"time": ["year", "month"], "stack": "month", "stack_name": "y"}


def rows(header, *cells):
    sep = ";" if ";" in header + cells[0] else ","
    return "\n".join([header, *(f"{cell}{sep}{n}" for n, cell in enumerate(cells, 1))])


@pytest.mark.parametrize(
    ("text", "options", "stamps"),
    [
        (rows("time,y", "2020-W52", "2020-W53", "2021-W01", "2021-W02"), {}, WEEKS),
        *[
            (rows("Year,Week,y", *cells.split()), {"time": ["year", "week"]}, WEEKS)
            for cells in ("2020,52 2020,53 2021,1 2021,2", "2020.0,W52 2020,53.0 2021,01 2021,w2")
        ],
        (
            rows("year,week,y", "2020,51", "2020,52", "2021,1", "2021,2"),
            {"time": ["year", "week"], "date_format": "%Y %W"},
            WEEKS,
        ),
        (YEARS, BY_MONTH, MONTHS),
        ("Rain\n\n" + YEARS.upper().replace(",", ";"), BY_MONTH, MONTHS),
        (YEARS.replace("Jan,Feb,Nov,Dec", "1,2,11,12"), BY_MONTH, MONTHS),
        (rows("", *WEEKS.strftime("%F;x")).replace(";x", ""), {"names": ["time", "y"]}, WEEKS),
        (rows("time;y", *HOURS.strftime("%d/%m/%Y %H.%M.%S")), {}, HOURS),
        *[
            (
                rows("Date;Time;y", *HOURS.strftime("%d/%m/%Y;%H.%M.%S")),
                {"time": ["Date", "Time"], "date_format": date_format},
                HOURS,
            )
            for date_format in (None, "%d/%m/%Y", "%d/%m/%Y %H.%M.%S")
        ],
    ],
)
def test_ordinary_files_give_the_clean_result(text, options, stamps):
    result = read_csv(io.StringIO(text), **{"time": "time"} | options)
    xr.testing.assert_equal(result, xr.Dataset({"y": ("time", [1, 2, 3, 4])}, {"time": stamps}))


def test_a_total_of_the_year_is_not_taken_for_a_month():
    text = "Year,Jan,Feb,Total\n2020,1,2,3\n"
    with pytest.warns(UserWarning, match="'Total' are not months"):
        assert read_csv(io.StringIO(text), **BY_MONTH).y.values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$131.96", "-$5"], [131.96, -5]),
        (["$1,250.50", "($5.00)"], [1250.5, -5]),
        (["$1,250", "$980"], [1250, 980]),
        (["131,96 €", "1.250,00 €"], [131.96, 1250]),
        (["1,5", "2,25"], [1.5, 2.25]),
    ],
)
def test_amounts(cells, values):
    result = read('date,store,y\n1,a,"{}"\n2,a,"{}"\n'.format(*cells))
    assert result.y.values.ravel().tolist() == values


def test_a_quoted_comma_does_not_turn_points_into_thousands():
    result = read('date,store,y\n1,"1,2",1.250\n')
    assert (result.store.item(), result.y.item()) == ("1,2", 1.25)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rows("date,y", "45296", "45297"), "Excel's serial.*1899-12-30"),
        (rows("date,y", "2021-W52", "2021-W53"), "2021-W53.*ISO weeks"),
        ("date,y\n1,$5\n2,€6", "one currency"),
        ("date,y\n1,5-\n2,6%", "cannot be read"),
        ('date,y\n1,"1,250"\n2,"2,300"', "two readings.*thousands="),
    ],
)
def test_other_readings_are_named(text, message):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        read(text, series=None)


@pytest.mark.parametrize(
    ("name", "first", "message"), [("day", 45296, "Excel"), ("date", 13012024, "date_format=")]
)
def test_steps_that_may_be_dates_are_reported_unless_declared(name, first, message):
    text = rows(f"{name},y", str(first), str(first + 1))
    with pytest.warns(UserWarning, match=message):
        read(text, time=name, series=None)
    assert read(text, time=name, series=None, freq=1)[name][0] == first

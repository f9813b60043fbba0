"""leading="all"."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from samples import no_compute


def table():
    rng, time = np.random.default_rng(0), pd.date_range("2021-01-01", periods=60)
    numbers = {name: (("time", "store"), rng.random((60, 2))) for name in ("y", "z", "price", "w")}
    others = {
        "deal": ("time", rng.choice(["on", "off"], 60)),
        "size": ("store", [1.0, 2.0]),
        "crs": 0,
        "date": ("time", time),
        "time_bnds": (("time", "end"), np.zeros((60, 2))),
    }
    return xr.Dataset(numbers | others, {"time": time, "store": ["a", "b"]})


DATA = table()


@pytest.mark.parametrize(
    ("response", "options", "expected"),
    [
        ("y", {}, ["z", "price", "w", "deal"]),
        ("y", {"predictors": ["z"], "weights": "w"}, ["price", "deal"]),
        (["y", "z"], {}, ["price", "w", "deal"]),
        (["y", "z"], {"weights": {"z": "w"}}, ["price", "deal"]),
    ],
)
def test_it_names_every_variable_in_time_that_has_no_other_role(response, options, expected):
    model = DATA.direct.fit(response, leading="all", **options)
    assert model.leading_predictors == tuple(expected)
    named = DATA.direct.fit(response, leading=expected, **options)
    xr.testing.assert_identical(model.predict(DATA), named.predict(DATA))


def test_as_a_key_it_gives_lags_to_those_that_have_none_of_their_own():
    with no_compute():
        prepared = (
            DATA[["y", "z", "price"]].chunk().direct.prepare("y", leading={"all": 1, "z": [3]})
        )
    assert dict(prepared.leading_lags) == {"price": (0, 1), "z": (3,)}


def test_it_takes_in_issued_forecasts_at_their_only_lag():
    coords = {"origin": DATA.time.values, "horizon": [1, 2]}
    data = DATA[["y", "price"]].assign(outlook=xr.DataArray(np.ones((60, 2)), coords))
    lags = data.direct.prepare("y", leading={"all": 1}).leading_lags
    assert dict(lags) == {"outlook": (0,), "price": (0, 1)}


@pytest.mark.parametrize("where", [{"leading": "all"}, {"candidates": [{"leading": "all"}]}])
def test_auto_and_its_candidates_take_it(where):
    options = {"candidates": [{}], "weights": "w", **where}
    assert DATA.direct.auto(["y", "z"], **options).leading_predictors == ("price", "deal")


def test_a_variable_called_all_is_itself():
    assert DATA.rename(z="all").direct.fit("y", leading="all").leading_predictors == ("all",)


def test_finding_nothing_is_refused():
    with pytest.raises(ValueError, match="leading='all' finds no variable"):
        DATA.y.direct.fit(leading="all")

"""Scenarios, against one forecast for each of them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute, panel

DATA = panel(0, 70).assign(z=lambda d: d.y.shift(time=1).fillna(9) - d.price)
PAST, PLAN = DATA.isel(time=slice(60)), DATA[["price", "plan"]].isel(time=slice(60, None))
SHIFTS = xr.DataArray([0.0, -0.5, 0.7], {"case": ["usual", "cut", "rise"]})
PLANS = PLAN.assign(price=PLAN.price + SHIFTS).assign_coords(shift=SHIFTS)
ASKED = {"horizon": 2, "leading": {"price": 1, "plan": 0}}


def test_each_scenario_has_its_own_plan():
    x = xr.DataArray([3.0, 1, 4, 1, 5, 9, 2, 6], {"time": range(8)}, name="x")
    data = xr.Dataset({"x": x, "y": 10 * x})
    model = data.direct.fit(
        "y", horizon=2, response_lags=[], leading="x", learner=LinearRegression()
    )
    plans = xr.DataArray([[1, 2], [5, 6], [7, 8]], {"time": [8, 9]}, ("draw", "time"))
    made = model.forecast(data, future=plans)
    assert made.dims == ("time", "draw")
    np.testing.assert_allclose(made, [[10, 50, 70], [20, 60, 80]])


@pytest.mark.parametrize(
    ("verb", "responses", "arguments"),
    [
        ("fit", "y", {"transform": xf.Standardize()}),
        ("fit", "y", {"groupby": "state", "learner": "tree"}),
        ("fit", "y", {"features": [xf.GroupMean("state"), xf.EOF(2), xf.Neighbours(dims="item")]}),
        ("fit", ["y", "z"], {"pool": "item"}),
        ("auto", "y", {}),
    ],
)
def test_scenarios_equal_separate_forecasts(verb, responses, arguments):
    model = getattr(PAST.direct, verb)(responses, **ASKED, **arguments).calibrate(steps=4)
    for options in {}, {"quantiles": [0.1, 0.9], "cumulative": True}, {"samples": 3}:
        made = model.forecast(PAST, future=PLANS, steps=4, **options)
        for case in PLANS.case.values:
            one = model.forecast(PAST, future=PLANS.sel(case=case), steps=4, **options)
            xr.testing.assert_allclose(made.sel(case=case).drop_vars(["case", "shift"]), one)
    with no_compute():
        lazy = model.forecast(PAST.chunk(store=2), future=PLANS.chunk(case=2), steps=4, **options)
    xr.testing.assert_allclose(lazy.compute(), made)


def test_a_table_names_its_scenarios_in_a_column():
    model = PAST.direct.fit("y", **ASKED)
    table = pd.concat(
        xf.to_frame(PLANS.sel(case=case, drop=True)).assign(Scenario=case)
        for case in PLANS.case.values
    )
    made = model.forecast(PAST, future=table).rename(Scenario="case")
    np.testing.assert_allclose(made.sel(case=PLANS.case), model.forecast(PAST, future=PLANS))


def test_a_trained_dimension_or_an_unread_variable_makes_no_scenario():
    model = PAST.direct.fit("y", pool=..., **ASKED)
    assert "case" not in model.forecast(PAST, future=PLAN.assign(cost=PLANS.price)).dims
    with pytest.raises(ValueError, match="'store'"):
        model.forecast(PAST.isel(store=0, drop=True), future=PLAN)

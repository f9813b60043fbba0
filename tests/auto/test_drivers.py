"""The candidates for a response that its leading predictors drive."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

from xforecast.auto.drivers import CatalogueWithDrivers
from xforecast.auto.survey import Survey
from xforecast.features.design import Design
from xforecast.features.seasons import Pace


def test_auto_learns_a_delayed_effect_that_is_not_straight():
    rng, time = np.random.default_rng(0), pd.date_range("2020", periods=9000, freq="h")
    heat = lfilter([0.87], [1, -0.5], rng.normal(size=len(time)))
    effect = 10 * np.abs(np.roll(heat, 2))
    demand = 100 + 10 * np.sin(np.arange(len(time)) * np.pi / 12) + effect
    data = xr.Dataset({"demand": ("time", demand), "heat": ("time", heat)}, {"time": time})
    model = data.isel(time=slice(8500)).direct.auto("demand", horizon=2, leading=["heat"])
    assert "by predictors" in model.leaderboard.index[0]
    assert model.loss(data, "rmse").max() < 0.3 * effect.std()


@pytest.mark.parametrize("horizon", [(1, 2, 3, 4, 5), (24,), (1, 7, 30), tuple(range(5, 10))])
def test_they_read_no_more_of_the_future_than_was_asked_for(horizon):
    pace = Pace(24, 1 / 24)
    survey = Survey.of(10 + np.random.default_rng(0).random((1, 9000)), pace, False, horizon[-1])
    asked = Design("y", horizon, (1,), pace, leading_lags={"heat": (0,), "plan": (2,)})
    offered = CatalogueWithDrivers(survey, asked, 3000, [], (), 9000)
    candidates = [candidate for candidate in offered if "by predictors" in candidate.name]
    assert candidates
    for candidate in candidates:
        assert list(candidate.leading) == ["heat"]
        read = {step - lag for step in horizon for lag in candidate.leading["heat"]}
        assert {step for step in read if step > 0} == set(horizon)

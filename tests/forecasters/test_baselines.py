import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xforecast as xf

SINE = 10 + 5 * np.sin(2 * np.pi * np.arange(60) / 12)
MONTHS = xr.DataArray(SINE, coords={"time": pd.date_range("2020", periods=60, freq="MS")})


@pytest.mark.parametrize("transform", [[], [xf.Standardize()], [xf.Log(), xf.Standardize()]])
def test_climatology_keeps_the_season_behind_any_scaling(transform):
    model = MONTHS.direct.fit(horizon=4, learner="climatology", transform=transform)
    np.testing.assert_allclose(model.forecast(MONTHS), SINE[:4])


@pytest.mark.parametrize("transform", [[], [xf.Standardize()]])
def test_climatology_is_the_mean_until_the_season_has_repeated(transform):
    data = MONTHS[:18]
    model = data.direct.fit(horizon=2, learner="climatology", transform=transform)
    np.testing.assert_allclose(model.forecast(data), SINE[:18].mean())

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from samples import panel
from xforecast.forecasters.recipes import read_recipe
from xforecast.forecasters.thinned import ThinnedRecipe, thinned_steps
from xforecast.model.fit import fit_recipes, read_inputs

DATA = panel(n_times=70)


def test_the_last_step_and_the_first_are_kept():
    assert thinned_steps(tuple(range(1, 25)), 2) == (1, 3, 6, 12, 24)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_step_takes_the_next_learners_forecast_of_its_target(lazy):
    options = {"learner": Ridge(), "response_lags": 3, "leading": {"price": [0, 1]}}
    train = DATA.isel(time=slice(60))
    inputs = read_inputs(train, "y", None, None)["y"]
    recipe = read_recipe(inputs, horizon=6, **options)
    few = replace(recipe, design=replace(recipe.design, horizon=(1, 3, 6)))
    model = fit_recipes(
        {inputs.source.response: (ThinnedRecipe(few, recipe.design.horizon), "auto")}, inputs
    )
    expected = (
        train.direct.fit("y", horizon=6, **options).predict(DATA).sel(horizon=[1, 3, 3, 6, 6, 6])
    )

    found = model.predict(DATA.chunk(store=2) if lazy else DATA)
    np.testing.assert_allclose(found[12:], expected[12:])
    assert model.max_lag == 5
    made = model.forecast(train.isel(time=slice(-5, None)), future=DATA)
    np.testing.assert_allclose(made, expected.values[60 + np.arange(6), np.arange(6)])
    assert model.response_lags == (1, 2, 3)

    past, far = DATA.isel(time=slice(50)), model.predict(DATA, steps=9)
    made = model.forecast(past, future=DATA, steps=9)
    np.testing.assert_allclose(far.values[50 + np.arange(9), np.arange(9)], made)
    appended = DATA.isel(time=slice(56)).copy(deep=True)
    appended["y"][50:] = made.values[:6]
    np.testing.assert_allclose(model.forecast(appended, future=DATA)[:3], made[6:])

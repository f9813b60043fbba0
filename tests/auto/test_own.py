import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsRegressor

import xforecast as xf
from samples import panel

DATA = panel(n_times=80)


def test_one_candidate_forecasts_as_fit_does_and_is_scored_on_the_last_fifth():
    given = {"learner": Ridge(), "response_lags": 3, "pool": "item", "transform": [xf.Log()]}
    model = DATA.direct.auto("y", horizon=2, leading=["price"], candidates=[given])
    plain = DATA.direct.fit("y", horizon=2, leading=["price"], **given)
    xr.testing.assert_allclose(model.predict(DATA), plain.predict(DATA))
    held = plain.crossval(xf.Holdout(16))
    scale = abs(DATA.y - DATA.y.shift(time=model.season)).mean("time")
    expected = (abs(held.forecasts - held.observed) / scale).mean().item()
    assert model.leaderboard.mase.item() == pytest.approx(expected)


def test_a_grid_is_tuned():
    grid = list(ParameterGrid({"learner": [Ridge(1e-3), Ridge(1e7)], "leading": [[], ["price"]]}))
    data = DATA.assign(y=DATA.y + 30 * DATA.price)
    board = data.direct.auto("y", candidates=grid).leaderboard
    assert len(board) == 4
    assert board.index[0] == "leading=['price'], learner=Ridge(alpha=0.001)"
    assert board.share.iloc[0] > 0.9


def test_own_candidates_join_the_built_in_ones_and_survive_a_file(tmp_path):
    own = [{"learner": "tree", "name": "<mine>", "pool": ...}, {"learner": "naive"}, {}, {}]
    model = DATA.direct.auto("y", horizon=2, leading=["price"], candidates=[..., *own])
    names = {"<mine>", "learner='naive'", "default fit", "default fit (4)", "climatology"}
    assert names < set(model.leaderboard.index)
    model.save(tmp_path / "model.xf")
    again = xf.load(tmp_path / "model.xf").refit(DATA)
    np.testing.assert_allclose(again.predict(DATA), model.predict(DATA))
    assert names < set(again.crossval(xf.Holdout(10)).models[0].leaderboard.index)


def test_a_candidate_may_read_a_variable_that_auto_was_not_given():
    model = DATA.direct.auto("y", candidates=[{"predictors": ["seen"]}])
    assert model.predictor_names == ("seen",)


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([], "is empty"),
        ({"learner": "tree"}, "list of dicts"),
        (["tree"], r"candidates\[0\]: A candidate is a dict"),
        ([..., {"horizon": 3}], r"candidates\[1\]: horizon= is the same for every"),
        ([{"lerner": "tree"}], "Did you mean 'learner'"),
        ([{"pool": "stor"}], "Did you mean 'store'"),
        ([{"learner": "naive", "pool": ...}], "has no use for 'pool'"),
        ([{"learner": "boost", "validation": DATA}], "a share between"),
        ([{"response_lags": 80}], "too few for any"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_candidates_are_named(candidates, message):
    with pytest.raises((TypeError, ValueError), match=message):
        DATA.direct.auto("y", candidates=candidates)


def test_a_candidate_that_fails_or_cannot_be_scored_is_named():
    with pytest.raises(ValueError, match=r"candidate 'wide' failed when tried on the first 64"):
        DATA.direct.auto("y", candidates=[{"learner": KNeighborsRegressor(70), "name": "wide"}])
    with pytest.warns(UserWarning, match="'response_lags=70' got no share"):
        DATA.direct.auto("y", candidates=[{"response_lags": 70}, {}])

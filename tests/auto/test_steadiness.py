import numpy as np
import pytest
import xarray as xr
from scipy.special import ndtr

import xforecast as xf
from xforecast.auto.survey import Survey
from xforecast.auto.voting import vote
from xforecast.evaluation.widths import n_copies
from xforecast.features.seasons import Pace
from xforecast.kernels.blending import disagreement
from xforecast.kernels.shapes import MIDDLE, fit_shape
from xforecast.kernels.spreading import HEIGHTS, SCORES


def survey_of(values, season=7):
    return Survey.of(values, Pace(season, None), True, 30)


def test_growth_from_zero_is_not_lumpy_but_rare_counts_are():
    rng = np.random.default_rng(0)
    days = np.arange(80) - rng.integers(0, 50, (20, 1))
    assert not survey_of(np.maximum(days, 0.0) ** 3).lumpy
    assert survey_of(rng.poisson(0.3, (20, 80)).astype(float)).lumpy


def test_the_season_is_not_found_again_as_another_cycle():
    rng = np.random.default_rng(0)
    hours = np.arange(5 * 168)
    values = 3 * np.sin(2 * np.pi * hours / 24) + rng.normal(size=(5, len(hours)))
    assert Survey.of(values, Pace(24, 1 / 24), True, 24).cycles == ()


def test_copies_are_counted():
    noise = np.random.default_rng(0).normal(size=(30, 2, 500))
    assert n_copies(noise) == pytest.approx(1, abs=0.2)
    assert n_copies(noise[:1] * np.arange(1, 31)[:, None, None]) == pytest.approx(30)


def test_errors_that_cancel_in_one_event_do_not_win_the_vote():
    noise = np.random.default_rng(0).normal(size=(3, 4000))
    errors = np.array([[1.5], [-1.5], [0.9]]) + 0.1 * noise
    series, survey = np.arange(4000), survey_of(noise)._replace(least=-1)
    many, one = (vote(errors, series, 4000, copies, survey) for copies in (1, 4000))
    assert many[2] < 0.6 < 0.8 < one[2]


def test_disagreement_is_the_mean_distance_of_the_members_present():
    members = [np.array([1.0, 1, np.nan]), np.array([5.0, np.nan, np.nan])]
    found = disagreement(members, [3, 1], np.array([2.0, 2, np.nan]))
    np.testing.assert_allclose(found, [1.5, 1, np.nan])


def test_a_past_bias_does_not_move_the_median():
    errors = 0.1 * np.random.default_rng(0).normal(size=2000) + 1
    shape = fit_shape(errors, np.full(2000, HEIGHTS[-1]), np.ones(2000), 500)
    assert shape[-1, MIDDLE] == pytest.approx(0, abs=0.02)


def test_a_closure_does_not_put_later_medians_at_zero():
    errors = np.r_[1.25 * np.random.default_rng(0).normal(size=1800), np.full(200, -3.0)]
    heights = np.r_[np.full(1800, 8.0), np.full(200, 3.0)]
    row = fit_shape(errors, heights, np.ones(2000), 200)[list(HEIGHTS).index(3)]
    assert row[ndtr(SCORES) >= 0.5].min() > -0.5


def test_widths_that_follow_disagreement_cover_and_are_saved(tmp_path):
    walks = np.random.default_rng(0).normal(size=(86, 90)).cumsum(axis=0)
    data = xr.DataArray(walks, {"time": np.arange(86)}, ("time", "series"), name="y")
    data += 3 * np.sin(2 * np.pi * data.time / 12)
    past = data[:80]
    model = past.direct.auto(horizon=6, season=12, progress=False)
    made = model.forecast(past, quantiles=[0.05, 0.95])
    low, high = (made.isel(quantile=k) for k in (0, 1))
    assert 0.84 < ((low <= data[80:]) & (data[80:] <= high)).mean() < 0.96
    model.save(tmp_path / "model.xf")
    loaded = xf.load(tmp_path / "model.xf")
    xr.testing.assert_allclose(loaded.forecast(past, quantiles=[0.05, 0.95]), made)

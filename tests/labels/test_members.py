"""Training on an ensemble's members, and forecasting observations that have none."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import xforecast as xf
from samples import no_compute


def runs(n_members, n_times, seed):
    """Four cells of different sizes, whose shocks have a correlation of 0.64 within a member."""
    rng = np.random.default_rng(seed)
    shape = (n_times, n_members)
    shocks = 0.8 * rng.normal(size=(*shape, 1)) + 0.6 * rng.normal(size=(*shape, 4))
    values = lfilter([1], [1, -0.7], shocks, axis=0) * [0.5, 1, 2, 4] + [0, 10, 20, 30]
    values += 5 * np.sin(np.arange(n_times) * np.pi / 6)[:, None, None]
    time = pd.date_range("1950", periods=n_times, freq="MS")
    return xr.DataArray(values, {"time": time, "member": range(n_members), "cell": range(4)})


ENSEMBLE, OBSERVED = runs(5, 240, 0), runs(1, 900, 1).isel(member=0, drop=True)
MODELS = {
    "plain": lambda: ENSEMBLE.direct.fit(horizon=3, pool="member"),
    "anomalies": lambda: ENSEMBLE.direct.fit(
        horizon=3, pool=..., transform=[xf.Anomaly(), xf.Standardize()]
    ),
    "auto": lambda: ENSEMBLE.direct.auto(horizon=3),
}


@pytest.mark.parametrize("kind", MODELS)
def test_observations_get_intervals_that_cover_and_samples_that_move_together(kind, tmp_path):
    MODELS[kind]().calibrate().save(tmp_path / "model.xf")
    model = xf.load(tmp_path / "model.xf")
    with no_compute():
        covered = model.loss(OBSERVED.chunk(cell=2), "coverage", quantiles=[0.05, 0.95])
    assert ((covered.mean("horizon") > 0.86) & (covered.mean("horizon") < 0.95)).all()
    samples = model.forecast(OBSERVED, samples=1000).isel(time=0)
    assert samples.dims == ("cell", "sample")
    assert 0.5 < np.corrcoef(samples)[np.triu_indices(4, 1)].mean() < 0.8


def test_observations_take_the_climatology_of_all_members_that_have_one():
    ensemble = ENSEMBLE.where(ENSEMBLE.member != 2).rename(member="run")
    ensemble.run.attrs["standard_name"] = "realization"
    model = ensemble.direct.fit(horizon=12, learner="climatology", transform=[xf.Anomaly(12)])
    expected = ensemble.groupby("time.month").mean(["time", "run"])
    np.testing.assert_allclose(model.forecast(OBSERVED), expected, atol=0.05)


@pytest.mark.parametrize(
    ("dim", "options"),
    [("member", {}), ("store", {"pool": "store", "transform": [xf.Anomaly()]})],
)
def test_only_pooled_members_stand_in_for_each_other(dim, options):
    model = ENSEMBLE.rename(member=dim).direct.fit(**options)
    with pytest.raises(ValueError, match=f"trained along '{dim}', which the data lacks"):
        model.forecast(OBSERVED)


def test_modes_and_group_means_stay_within_a_member():
    values = np.random.default_rng(2).normal(size=(400, 4, 4))
    for time in range(1, 400):  # each cell follows the mean of its own member's cells
        values[time] += 0.9 * values[time - 1].mean(axis=-1, keepdims=True)
    data = runs(4, 400, 0).copy(data=values)
    ensemble, observed = data.isel(member=slice(3)), data.isel(member=3, drop=True)
    chosen = ensemble.direct.auto()
    assert "with" in chosen.leaderboard.index[0]
    for model in (chosen, ensemble.direct.fit(pool="member", features=[xf.EOF(1)])):
        assert model.loss(observed, "rmse", in_sample=True).mean() < 1.06

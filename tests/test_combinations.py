"""Properties that must hold wherever options meet. Set XFORECAST_SEEDS to try more cases."""

import os
import pickle
from dataclasses import dataclass
from random import Random

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression, Ridge

import xforecast as xf
from samples import no_compute, panel
from stamps import CLOCKS

N_TIMES, N_TRAINED, ORIGIN = 90, 70, 76
FEATURES = [
    xf.Rolling(4, "std", min_periods=2),
    xf.Rolling(3, "sum", min_periods=1),
    xf.Expanding("max"),
    xf.EWM(0.3),
    xf.Fourier(7.5),
    xf.Calendar("season"),
]
LAGGED_FEATURES = [
    xf.Seasonal(4, lags=[1, 3]),
    xf.EOF(2, lags=2),
    xf.Neighbours(dims="item"),
    xf.GroupMean("state"),
]
# At most one of each kind, in an order that is allowed.
TRANSFORMS = [
    [xf.FillForward(2)],
    [xf.Log(), xf.BoxCox()],
    [xf.Detrend(), xf.Anomaly(4), xf.Anomaly(12, harmonics=1)],
    [xf.Difference(), xf.Difference(4)],
    [xf.Standardize()],
    [xf.WindowCenter(3)],
]

pytestmark = pytest.mark.filterwarnings("ignore:.*series have data")


@dataclass
class Case:
    data: xr.Dataset
    verb: str
    arguments: dict
    options: dict
    chunks: dict
    method: str | None  # of reconciling

    @classmethod
    def draw(cls, seed):
        random = Random(seed)
        pick = random.choice

        def some(items):
            return [item for item in items if random.random() < 0.35]

        stamps = CLOCKS[pick(list(CLOCKS))](N_TIMES)
        data = panel(seed, N_TIMES, pick([0, 0, 0.02]), stamps).isel(item=[0, 1])
        data["deal"] = data.price.copy(data=np.where(data.price > 0.3, "on", "off"))
        data["y"] = data.y.where((data.store != "c") | (data["item"] != pick([0, 20])))
        if seed % 5 in (1, 2):
            data["z"] = 2 * data.y.shift(time=1).roll(item=1) + np.cos(data.price)
        data = pick([data, data, data.drop_isel(time=[30])])

        horizon = pick([1, 3, [1, 4], [2, 3]])
        steps = pick([None, 5]) if isinstance(horizon, int) else None
        learner = pick(["linear", "linear", Ridge(), LinearRegression(), "tree", "ranked_lasso"])
        ranked = learner == "ranked_lasso"
        arguments = {
            "horizon": horizon,
            "response_lags": pick([2, [1, 4]]),
            "season": 4,
            "learner": learner,
            "strategy": "direct" if ranked else pick(["direct", "direct", "multioutput"]),
            "predictors": some(["size", "state"] if steps else ["size", "state", "seen"]),
            "leading": dict(some([("price", [0, 2]), ("plan", [1]), ("deal", [0])])),
            "features": some(FEATURES),
            "transform": [pick(kind) for kind in some(TRANSFORMS)],
            "weights": pick([None, None, "trust", "area"]),
            **pick([{}, {"pool": "item"}, {"pool": ...}, {"groupby": "state"}]),
        }
        options = {"steps": steps, "quantiles": pick([None, None, [0.1, 0.9]])}
        spread = {"samples": 3, "seed": seed} if seed % 3 == 0 else {}
        options |= {"cumulative": isinstance(horizon, int) and seed % 2 == 0}
        options |= {} if options["quantiles"] else spread
        arguments["features"] += some(LAGGED_FEATURES + [xf.EOF(1, variable="seen")] * (not steps))
        if seed % 2 and isinstance(stamps, pd.DatetimeIndex):
            arguments["features"] += [xf.Holidays("GB", "ENG", after=0)]
        chunks = {"time": pick([-1, 37]), "store": pick([-1, 3]), "item": pick([-1, 1])}
        method = pick([None, None, None, "mint", "mint", "ols"])
        if seed % 4 == 3:
            taken = ("horizon", "season", "predictors", "leading", "weights")
            arguments = {name: arguments[name] for name in taken}
            return cls(data, "auto", arguments, options, chunks, method)
        return cls(data, "fit", arguments, options, chunks, method)

    def until(self, data, position):
        return data.sel(time=data.time.isin(self.data.time[:position]))

    def fit(self, data):
        responses = ["z", "y"] if "z" in data else "y"
        train = getattr(self.until(data, N_TRAINED).direct, self.verb)
        model = train(responses, **self.arguments)["y"]
        if self.method:
            model = model.reconcile("state", ["state", "item"], method=self.method)
        if self.options["quantiles"] or "samples" in self.options:
            return model.calibrate(xf.Holdout(15), steps=self.options["steps"])
        return model

    def forecast(self, model, data):
        return model.forecast(self.until(data, ORIGIN + 1), future=data, **self.options)

    def results(self, model, data):
        return self.forecast(model, data), model.predict(data, **self.options)


@pytest.fixture(scope="module", params=range(int(os.environ.get("XFORECAST_SEEDS", 12))))
def fitted(request):
    case = Case.draw(request.param)
    model = case.fit(case.data)
    results = case.results(model, case.data)
    assert results[1].notnull().mean() > 0.3
    return case, model, results


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        ours = ours.sel(store=theirs.store, item=theirs["item"]).transpose(*theirs.dims)
        xr.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_what_follows_an_origin_never_changes_its_forecast(fitted):
    case, model, (forecast, _) = fitted
    spoilt = case.data.copy(deep=True)
    for name in {"y", "z", "seen", "trust"}.intersection(spoilt):
        spoilt[name][ORIGIN + 1 :] = 100
    backtest = model.backtest(spoilt, start=spoilt.time[ORIGIN], **case.options)
    np.testing.assert_allclose(backtest.forecasts[0], forecast)
    listed = model.backtest(spoilt, origins=spoilt.time[[ORIGIN]], **case.options)
    np.testing.assert_allclose(listed.forecasts[0], forecast)
    predicted = model.predict(spoilt, **case.options)
    steps = forecast.horizon.values
    np.testing.assert_allclose(predicted.values[ORIGIN + steps, np.arange(len(steps))], forecast)


def test_lazy_equals_eager(fitted):
    case, _, expected = fitted
    lazy = case.data.chunk(case.chunks)
    model = case.fit(lazy)
    with no_compute():
        found = case.results(model, lazy)
    assert_same([result.compute() for result in found], expected)


def test_the_order_of_dimensions_and_labels_does_not_matter(fitted):
    case, model, expected = fitted
    shuffled = case.data.isel(store=[2, 0, 3, 1], item=[1, 0], time=slice(None, None, -1))
    shuffled = shuffled.transpose("item", "time", "store")
    assert_same(case.results(model, shuffled), expected)
    assert_same(case.results(case.fit(shuffled), case.data), expected)


def test_terms_add_up_to_the_forecast_however_the_data_is_held(fitted):
    case, model, _ = fitted
    past = case.until(case.data, ORIGIN + 1)
    terms = model.explain(past, future=case.data)
    assert_same([terms.sum("term", skipna=False)], [model.forecast(past, future=case.data)])
    shuffled = past.isel(store=[2, 0, 3, 1], time=slice(None, None, -1))
    with no_compute():
        lazy = model.explain(shuffled.transpose("item", ...).chunk(case.chunks), future=case.data)
    assert_same([lazy.compute()], [terms])


def test_copies_of_a_model_forecast_identically(fitted, tmp_path):
    case, model, expected = fitted
    model.save(path := tmp_path / "model.xf")
    for copy in (model.compact(), pickle.loads(pickle.dumps(model)), xf.load(path)):
        for found, result in zip(case.results(copy, case.data), expected, strict=True):
            xr.testing.assert_identical(found, result)

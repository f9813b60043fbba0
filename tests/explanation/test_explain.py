"""The terms of a forecast, against coefficients, known ingredients and Shapley's formula."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import xforecast as xf
from samples import no_compute, panel, series
from xforecast.explanation.seasonality import spread_over
from xforecast.explanation.terms import shared_out
from xforecast.features.seasons import Pace

PLAIN = {"learner": LinearRegression(), "bounds": None}
WEEK = np.array([-3, -2, -1, 0, 1, 3, 2.0])
DAYS = pd.date_range("2021-01-04", periods=1200)  # from a Monday


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def past(data, n=3):
    return data.isel(time=slice(-n))


def close(found, expected, atol=1e-8):
    if isinstance(expected, xr.DataArray):
        expected = expected.broadcast_like(found).transpose(*found.dims)
    np.testing.assert_allclose(found, expected, atol=atol)


def explained(model, data, future=None):
    """Explain, and check that the terms add up."""
    terms = model.explain(data, future=future)
    xr.testing.assert_allclose(terms.sum("term", skipna=False), model.forecast(data, future=future))
    return terms


def test_a_linear_model_s_terms_are_coefficients_times_departures():
    data = panel(n_times=80)
    train = past(data)
    model = train.direct.fit(
        "y", horizon=3, response_lags=2, predictors=["seen"], leading=["price"], **PLAIN
    )
    terms = explained(model, train, data)
    assert list(terms.term) == ["usual level", "recent level", "season", "price", "seen"]
    mean, usual = train.y.mean("time"), train.median("time")
    for step in model.horizon:
        found, b = terms.isel(time=step - 1), model.coefficients.sel(horizon=step)
        price, seen = b.sel(predictor=f"price_Step{step}"), b.sel(predictor="seen_Lag1")
        lags = [b.sel(predictor=f"y_Lag{k}") for k in (1, 2)]
        close(found.sel(term="price"), price * (data.price[76 + step] - usual.price))
        close(found.sel(term="seen"), seen * (train.seen[-1] - usual.seen))
        recent = lags[0] * (train.y[-1] - mean) + lags[1] * (train.y[-2] - mean)
        close(found.sel(term="recent level"), recent)
        level = mean * (lags[0] + lags[1]) + price * usual.price + seen * usual.seen
        close(found.sel(term="usual level"), level + model.intercept.sel(horizon=step))


def test_the_result_is_labelled_like_the_forecast():
    data = panel().astype("float32").transpose("store", "time", "item")
    data.y.attrs["standard_name"] = "mass"
    before, model = data.copy(deep=True), data.direct.fit("y", horizon=2, predictors=["seen"])
    terms = data.direct.explain(model)
    assert (terms.dims, terms.dtype) == (("store", "time", "term", "item"), np.float32)
    assert (terms.name, terms.attrs) == ("y", {"units": "kg"})
    assert terms.isel(term=0, drop=True).coords.identical(model.forecast(data).coords)
    xr.testing.assert_identical(data, before)
    with pytest.raises(ValueError, match="dimension called 'term'"):
        model.explain(data.assign_coords(term=1))


@pytest.mark.parametrize(
    ("arguments", "atol"),
    [
        ({"response_lags": 1, "features": [xf.Calendar("weekday")]}, 0.1),
        ({"response_lags": 1, "features": [xf.Fourier("week", 3)]}, 0.1),
        ({"response_lags": 1, "transform": [xf.Anomaly(7)]}, 0.1),
        ({"response_lags": 1, "transform": [xf.Log(), xf.Anomaly("week")]}, 0.1),
        ({"response_lags": 1, "transform": [xf.Difference(7)]}, 0.1),
        ({"response_lags": 1, "features": [xf.Calendar("weekday")], "learner": "boost"}, 0.2),
        ({}, 0.1),
        ({"learner": "seasonal_naive"}, 0.1),
    ],
)
def test_the_season_is_found_however_the_model_reads_it(arguments, atol):
    data = series(20 + np.tile(WEEK, 60) + 0.3 * noise(420), DAYS[:420])
    terms = explained(data.direct.fit(horizon=7, **arguments), data)
    close(terms.sel(term="season"), WEEK, atol)
    close(terms.sel(term="usual level"), 20, atol)


@pytest.mark.parametrize("arguments", [{"learner": "naive"}, {"response_lags": 2}])
def test_a_model_with_no_season_shows_none_though_the_data_has_one(arguments):
    data = series(20 + np.tile(WEEK, 20) + noise(140), DAYS[:140])
    assert not explained(data.direct.fit(horizon=3, **arguments), data).sel(term="season").any()


def test_climatology_ignores_the_recent_level():
    nino = xf.datasets.el_nino().sst
    terms = explained(nino.direct.fit(horizon=12, learner="climatology"), nino)
    close(terms.sel(term="season"), (nino.groupby("time.month").mean() - nino.mean()).values)
    close(terms.sel(term="recent level"), 0)


def test_a_season_that_grows_with_the_level_is_shown_at_its_latest_size():
    level = np.repeat([10.0, 20, 10, 40], 140)
    data = series(level * (1 + np.tile(WEEK, 80) / 10), DAYS[:560])
    terms = explained(data.direct.fit(horizon=7, learner="seasonal_naive"), data)
    close(terms.sel(term="season"), 4 * WEEK, atol=0.5)
    close(terms.sel(term="recent level"), 20, atol=0.5)


def test_a_trend_is_kept_apart_from_a_cycle_that_counts_steps():
    data = series(0.5 * np.arange(700) + np.tile(WEEK, 100) + 0.01 * noise(700))
    transform = [xf.Detrend(), xf.Anomaly(7)]
    terms = explained(data.direct.fit(horizon=7, response_lags=1, transform=transform), data)
    close(terms.sel(term="trend"), 0.5 * np.arange(1, 8), atol=0.02)
    close(terms.sel(term="season"), WEEK, atol=0.02)
    close(terms.sel(term="usual level"), 349.5, atol=0.05)


def test_holidays_show_on_their_days_alone():
    data = series(20 + noise(1088), DAYS[:1088])  # to 27 December
    features = [xf.Holidays("US", before=0, after=0)]
    model = data.direct.fit(horizon=7, response_lags=1, features=features, **PLAIN)
    new_year = model.coefficients.sel(horizon=5, predictor="holiday_US_Step5").item()
    close(explained(model, data).sel(term="holidays"), [0, 0, 0, 0, new_year, 0, 0])
    twins = xr.concat([data, data], "store")  # their total's forecast agrees with theirs
    model = twins.direct.fit(horizon=7, response_lags=1, features=features, **PLAIN)
    terms = explained(model.reconcile(method="ols"), twins)
    close(terms.sel(term="holidays")[0], [0, 0, 0, 0, new_year, 0, 0])


def test_a_predictor_that_a_pipeline_drops_shows_nothing():
    data = panel().isel(store=0, item=0)
    without_plan = make_column_transformer(("passthrough", [0, 1]))
    learner = make_pipeline(without_plan, PolynomialFeatures(3), LinearRegression())
    model = data.direct.fit("y", response_lags=1, leading=["price", "plan"], learner=learner)
    terms = explained(model, past(data), data)
    assert terms.sel(term="plan") == 0
    assert terms.sel(term="price") != 0


def test_a_label_is_compared_with_the_most_common_one():
    deal = np.tile(["none", "half", "none", "none", "third"], 20)
    y = 10 + 5.0 * (deal == "half") + 2 * (deal == "third")
    data = series(y).to_dataset().assign(deal=("time", deal))
    model = data.direct.fit("y", horizon=5, response_lags=[], leading=["deal"], **PLAIN)
    close(explained(model, past(data, 5), data).sel(term="deal"), [0, 5, 0, 0, 2])


def test_a_shared_plan_is_compared_with_each_series_past_or_else_with_itself():
    data = panel().isel(item=0)
    model = data.direct.fit("y", horizon=3, response_lags=1, leading=["price"], **PLAIN)
    train, plan = past(data).copy(deep=True), data.plan[-3:].rename("price")
    train.price[:, 0] = np.nan
    usual = np.r_[plan.median(), train.price[:, 1:].median("time")]
    b = model.coefficients.sel(horizon=1, predictor="price_Step1").values
    close(explained(model, train, plan).sel(term="price")[0], b * (plan.values[0] - usual))


def test_shares_are_shapley_values_if_causes_act_in_pairs():
    pairs = np.triu(noise((4, 4)))

    def effect(causes):
        return pairs[np.ix_(*[np.array(list(causes), int)] * 2)].sum()

    gains = [
        [effect(order[: order.index(k) + 1]) - effect(order[: order.index(k)]) for k in range(4)]
        for order in permutations(range(4))
    ]
    alone = np.array([effect([k]) for k in range(4)])
    on_top = np.array([pairs.sum() - effect({0, 1, 2, 3} - {k}) for k in range(4)])
    close(shared_out(alone, on_top, pairs.sum()), np.mean(gains, axis=0))
    close(shared_out(np.zeros(4), np.array([6.0, 6, 6, 0]), 6), [2, 2, 2, 0])


def test_the_order_of_predictors_does_not_matter():
    data, options = panel(), {"horizon": 3, "response_lags": 1, "transform": [xf.Log()]}
    first, second = (
        explained(data.direct.fit("y", leading=names, **options, **PLAIN), past(data), data)
        for names in (["price", "plan", "seen"], ["seen", "plan", "price"])
    )
    xr.testing.assert_allclose(first, second.sel(term=first.term))


def test_other_responses_are_terms():
    data = panel()[["y", "seen"]].rename(seen="z")
    model = data.direct.fit(["y", "z"], response_lags=1, **PLAIN)
    terms = explained(model, data).isel(time=0)
    b = model["y"].coefficients.sel(horizon=1, predictor="z_Lag1")
    close(terms.y.sel(term="z"), b * (data.z[-1] - data.z.mean("time")))
    assert not terms.y.sel(term="y").any()
    assert terms.z.sel(term="y").all()


def test_other_series_are_a_term():
    data = panel()
    model = data.direct.fit("y", response_lags=1, features=[xf.GroupMean("store")], **PLAIN)
    terms, departure = explained(model, data).isel(time=0), data.y[-1] - data.y.mean("time")
    own, group = model.coefficients.sel(horizon=1).transpose("predictor", ...)
    close(terms.sel(term="other series"), group * departure.mean("item"))
    close(terms.sel(term="recent level"), own * departure)


def test_a_field_on_another_grid_is_a_term():
    sea = xr.DataArray(noise((200, 1)) * [1, 2, 3], dims=["time", "cell"])
    data = series(2 * sea[:, 0].shift(time=1)).to_dataset().assign(sea=sea)
    model = data.direct.fit("y", response_lags=1, features=[xf.EOF(1, variable="sea")], **PLAIN)
    close(explained(model, data).sel(term="sea"), 2 * (sea[-1, 0] - sea[:, 0].mean()).item())


def test_an_issued_forecast_is_a_term():
    issues = xr.DataArray(noise((100, 2)), {"origin": range(100), "horizon": [1, 2]})
    data = series(np.r_[0, 3 * issues[:-1, 0]]).to_dataset().assign(outlook=issues)
    model = data.direct.fit("y", response_lags=1, leading=["outlook"], **PLAIN)
    expected = 3 * (issues[-1, 0] - issues.median()).item()
    close(explained(model, data).sel(term="outlook"), expected)
    older, latest = data.isel(origin=slice(-1)), data[["outlook"]].isel(origin=[-1])
    expected = 3 * (issues[-1, 0] - issues[:-1].median()).item()
    close(explained(model, older, latest).sel(term="outlook"), expected)
    with pytest.warns(UserWarning, match="past issues of 'outlook'"):
        explained(model, data[["y"]], latest)


def test_scenarios_and_plans_of_any_form():
    data = panel()
    train, price = past(data), data.price[-3:]
    model = train.direct.fit("y", horizon=3, leading=["price"], season=4)
    expected = explained(model, train, data)
    cuts = xr.DataArray([0, 1], {"scenario": ["list", "cut"]})
    terms = explained(model, train, (price - cuts).rename("price"))
    xr.testing.assert_allclose(terms.sel(scenario="list", drop=True), expected)
    xr.testing.assert_allclose(*(terms.drop_sel(term="price")[..., n].variable for n in (0, 1)))
    for future in price.rename(None), price[:, ::-1], price.to_series().reset_index():
        xr.testing.assert_allclose(model.explain(train, future=future), expected)
    for ours, theirs in ("a", slice(None)), (["a"], "a"), (["b", "a"], slice(None)):
        found = model.explain(train.sel(store=ours), future=price.sel(store=theirs))
        xr.testing.assert_allclose(found, expected.sel(store=ours))
    stacked = train.stack(series=["store", "item"])
    model = stacked.direct.fit("y", horizon=3, leading=["price"], season=4)
    close(
        explained(model, stacked, data.stack(series=["store", "item"])),
        expected.values.reshape(3, 4, 12),
    )


def test_a_predictor_may_have_the_name_of_a_term():
    data = panel().rename(seen="season")
    terms = explained(data.direct.fit("y", predictors=["season"]), data)
    assert list(terms.term[2:]) == ["season", "season (predictor)"]


def test_an_outage_is_not_usual():
    data = series(np.r_[[5.0] * 10, [0] * 10, [5] * 9, 7]).to_dataset()
    data["open"] = (data.y > 0) * 1.0
    model = data.direct.fit("y", learner="naive", weights="open")
    close(explained(model, data)[0], [5.1, 1.9, 0])


def test_too_little_data_to_see_the_season_gives_a_warning():
    data = series(20 + np.tile(WEEK, 20), DAYS[:140])
    model = data.direct.fit(learner="seasonal_naive")
    with pytest.warns(UserWarning, match="needs 13 times with this model, but the data has 7"):
        explained(model, data[-7:])
    close(explained(model, data[-14:]).sel(term="season"), WEEK[0], atol=0.2)


@pytest.mark.parametrize(
    ("days", "periods"),
    [(1, ["year", 7]), (1, ["year"]), (1 / 48, ["year", "week"]), (None, [12, 7])],
)
def test_origins_cover_each_cycle_evenly(days, periods):
    pace = Pace(1, days)
    origins = np.array(spread_over([xf.Anomaly(p).on(pace) for p in periods], pace, 5))
    assert origins[-1] == 5
    assert len(origins) <= 336
    for period in periods:
        waves = np.exp(2j * np.pi * np.outer([1, 2, 3], origins) / pace.steps_in(period))
        assert abs(waves.mean(axis=1)).max() < (0.02 if period == "year" else 1e-9)


@pytest.mark.filterwarnings("ignore:.*series have data")
def test_auto_with_gaps_and_empty_series_loaded_and_lazy(tmp_path):
    data = panel(n_times=90, gaps=0.02, time=DAYS[:90]).drop_isel(time=[40])
    data["deal"] = data.price.copy(data=np.where(data.price > 0.3, "on", "off"))
    data["y"][:, 0, 0], data["y"][50:, 0, 1], data["y"][:50, 0, 2] = np.nan, np.nan, np.nan
    model = past(data).direct.auto("y", horizon=3, leading=["price", "deal"])
    terms = explained(model, past(data), data)
    assert (terms.isnull() == model.forecast(past(data), future=data).isnull()).all()
    model.save(path := tmp_path / "model.xf")
    chunked = data.chunk(time=30, store=3)
    with no_compute():
        lazy = xf.load(path).explain(past(chunked), future=chunked)
    assert lazy.chunks
    xr.testing.assert_allclose(lazy.compute(), terms)


def test_a_reconciled_model_s_terms_are_reconciled_too():
    data = panel().isel(item=0)
    train, arguments = past(data), {"horizon": 3, "response_lags": 1, "leading": ["price"], **PLAIN}
    model = train.direct.fit("y", **arguments)
    total = train.y.sum("store").to_dataset().assign(price=train.price.mean("store"))
    b = total.direct.fit("y", **arguments).coefficients.sel(horizon=1, predictor="price_Step1")
    of_total = b * (data.price[-3] - train.price.median("time")).mean()
    own = model.explain(train, future=data).sel(term="price")[0]
    terms = explained(model.reconcile(method="ols"), train, data)
    close(terms.sel(term="price")[0], own + (of_total.item() - own.sum()) / 5)


def test_a_reconciled_auto_gives_nothing_to_a_predictor_that_is_as_usual():
    data = panel(n_times=90, time=DAYS[:90])
    model = past(data).direct.auto("y", horizon=3, leading=["price"]).reconcile("state")
    data["price"] = 0 * data.price
    assert not explained(model, past(data), data).sel(term="price").any()

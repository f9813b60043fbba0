import ipywidgets as widgets
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

import xforecast as xf
from inspecting import Page, bars, control, inside, number, pick, shown, slide
from samples import panel, series
from xforecast.forecasters.thinned import ThinnedRecipe
from xforecast.model.fit import fit_recipes

DAYS = pd.date_range("2020-01-01", periods=60)


def opened(data, model, **arguments):
    inspector = data.direct.inspect(model, **arguments)
    inspector.tab = "Forecast"
    return inspector


def terms(inspector):
    page = shown(inspector)
    assert not page.texts("xf-error")
    return {name: number(value) for name, (value, _) in bars(page).items()}


def assert_explains(inspector, expected):
    expected = {**expected.to_series(), "forecast": expected.sum().item()}
    assert terms(inspector) == pytest.approx(expected, abs=0.051)


def levers(inspector):
    sliders = inside(inspector, widgets.SelectionSlider)
    return [slider for slider in sliders if "xf-lever" in slider._dom_classes]


@pytest.mark.parametrize("as_table", [False, True])
def test_terms_and_fan_are_those_of_the_whole_model(as_table):
    data = panel(time=DAYS)
    past, plans = data.isel(time=slice(57)), data[["price"]].isel(time=slice(57, None))
    model = past.direct.fit("y", horizon=3, response_lags=2, leading=["price"]).calibrate()
    future = plans.to_dataframe().reset_index() if as_table else plans.sortby("store")
    history, recent = past.isel(time=slice(50)), past.isel(time=slice(50, None))
    inspector = opened(recent, model, history=history, future=future)
    at = inspector.selection = {"store": "c", "item": 20}
    inspector.horizon = 2
    assert_explains(inspector, model.explain(past, future=plans).sel(at)[1])
    low, high = model.forecast(past, future=plans, quantiles=[0.05, 0.95]).sel(at)[1].values
    (summary,) = shown(inspector).texts("xf-summary")
    assert "for 2020-02-28" in summary
    ends = summary.partition("90% between ")[2].split(" and ")
    assert [*map(number, ends)] == pytest.approx([low, high], abs=0.051)


@pytest.mark.parametrize(
    "arguments", [{}, {"features": [xf.EOF(2), xf.GroupMean("state")]}], ids=["alone", "across"]
)
def test_an_earlier_origin_knows_nothing_after_it(arguments):
    data = panel(time=DAYS)
    model = data.direct.fit(["y", "seen"], horizon=2, response_lags=2, **arguments)
    past = data.isel(time=slice(41))
    inspector = opened(data.where(data.time <= DAYS[40], 1000 * data), model)
    control(inspector, "xf-from").value = 40
    assert inspector.origin == DAYS[40]
    assert_explains(inspector, model["y"].explain(past)[0, :, 0, 0])
    assert shown(inspector).texts("xf-note")[0].startswith("In-sample")


def shop():
    rng = np.random.default_rng(0)
    price, deal = rng.uniform(1, 3, 60), rng.integers(0, 2, 60)
    sky = np.array(["sun", "rain", "rain"] * 20)
    price[-1], deal[-1] = 2, 0
    sales = series(20 - 4 * price + 5 * deal + 3 * (sky == "sun"), DAYS)
    data = sales.to_dataset().assign(price=("time", price), sky=("time", sky))
    data = data.assign_coords(deal=("time", deal))
    arguments = {"response_lags": [], "leading": ["price", "deal", "sky"]}
    return data, data.direct.fit("y", horizon=2, learner=LinearRegression(), **arguments)


def test_each_slider_redraws_the_forecast_as_a_what_if():
    data, model = shop()
    before = data.copy(deep=True)
    inspector = opened(data, model)
    inspector.horizon = 2
    assert inspector.origin == DAYS[-3]  # the last two days supply the plans
    price, deal, sky = levers(inspector)
    assert deal.options == ("off", "as planned", "on")
    for slider, text, expected in [(price, "+0.5", 10), (deal, "on", 15), (sky, "sun", 18)]:
        slide(slider, text)
        assert terms(inspector)["forecast"] == pytest.approx(expected)
    assert inspector.what_if == {"price": 0.5, "deal": 1, "sky": "sun"}
    assert "+6.00 with price +0.5, deal on, sky sun" in shown(inspector).texts("xf-summary")[0]

    inspector.what_if = {"price": -7.25}  # a price stops at 0
    assert terms(inspector)["forecast"] == pytest.approx(20)
    assert [slider.value for slider in (price, deal, sky)] == ["-7.25", "as planned", "as planned"]
    slide(price, "as planned")
    assert inspector.what_if == {}
    xr.testing.assert_identical(data, before)


def test_what_cannot_be_forecast_is_refused():
    data, model = shop()
    inspector = opened(data, model)
    with pytest.raises(ValueError, match="pass future="):
        inspector.origin = DAYS[-1]
    with pytest.raises(ValueError, match="adds a number"):
        inspector.what_if = {"price": "low"}
    with pytest.raises(TypeError, match="needs a model"):
        data.direct.inspect("y", future=data)


def test_a_gap_in_the_plans_is_named_until_the_origin_leaves_it():
    data, model = shop()
    inspector = opened(data.assign(price=data.price.where(data.time != DAYS[-1])), model)
    assert "no value of 'price' at 2020-02-29" in shown(inspector).texts("xf-note")[0]
    inspector.origin = DAYS[-4]
    assert "forecast" in terms(inspector)


def test_each_scenario_can_be_chosen():
    data, model = shop()
    past, plans = data.isel(time=slice(-2)), data.isel(time=slice(-2, None)).drop_vars("y")
    plans["price"] = plans.price + xr.DataArray([0, 1], {"scenario": ["usual", "dear"]})
    inspector = opened(past, model, future=plans)
    inspector.horizon, inspector.selection = 2, {"scenario": "dear"}
    assert terms(inspector)["forecast"] == pytest.approx(8)


@pytest.fixture(scope="module")
def combined(tmp_path_factory):
    jobs = xf.datasets.us_employment().isel(sector=[0, 1])
    differenced = {"response_lags": 2, "transform": [xf.Difference()]}
    path = tmp_path_factory.mktemp("combined") / "jobs.xf"
    jobs.direct.auto("jobs", horizon=2, candidates=[differenced, ...]).save(path)
    return jobs, xf.load(path)


def test_members_are_listed_as_the_model_lists_them(combined):
    jobs, model = combined
    page = shown(jobs.direct.inspect(model))
    listed = [line.split(maxsplit=1) for line in repr(model).splitlines() if "% " in line[:5]]
    assert len(listed) > 1
    assert [[v[0], k] for k, v in bars(page).items() if v[0] != "fallback"] == listed
    assert f"{len(listed)} combined models" in page.texts("xf-heading")[0]
    for settings, member in zip(page.texts("xf-bar-details"), model.members, strict=True):
        assert all(part.partition(": ")[2] in repr(member) for part in settings.split(" · "))


def test_a_click_on_a_member_shows_it_alone(combined):
    jobs, model = combined
    inspector, member = jobs.direct.inspect(model), model.members[1]
    pick(inspector, "member 1")
    assert control(inspector, "xf-model").value.endswith(inspector.member)
    assert list(inspector.table)[:-1] == [
        c.name for c in jobs.direct.prepare(member).columns(1)[:-1]
    ]
    for shown_model in (member, model):
        inspector.tab = "Forecast"
        expected = shown_model.forecast(jobs)[0, 0].item()
        assert terms(inspector)["forecast"] == pytest.approx(expected, abs=0.51)
        assert Page(inspector.to_html()).texts("xf-error") == []
        inspector.tab = "Members"
        pick(inspector, "member 1")


def test_a_combination_shows_the_table_of_a_member_that_has_learners():
    noise = np.random.default_rng(0).normal(size=120)
    y = series(np.tile([0, 9, 2, 7], 30) + noise)
    candidates = [{"learner": "climatology"}, {"response_lags": 4}]
    model = y.direct.auto(horizon=2, season=4, candidates=candidates)
    assert model.members[0].prepared_predictor_names == ()
    inspector = y.direct.inspect(model)
    inspector.tab = "Table"
    assert "This is the table of one member" in shown(inspector).texts("xf-note")[0]
    assert inspector.table.shape == (120, 5)


def test_a_step_with_no_learner_shows_the_one_that_serves_it():
    y = series(np.random.default_rng(0).normal(size=60))
    sparse = y.direct.fit(horizon=[1, 4], response_lags=2)
    recipe = ThinnedRecipe(sparse._fitted.forecaster.recipe, (1, 2, 3, 4))
    inspector = y.direct.inspect(fit_recipes({"y": (recipe, None)}, sparse._inputs))
    inspector.horizon = 2
    assert list(inspector.table)[-1] == "y_Step4"
    page = Page(inspector.to_html())
    assert page.texts("xf-error") == []
    assert "no learner of step 2, and uses that of step 4" in page.texts("xf-note")[0]

import gc
import re
import weakref
from html.parser import HTMLParser

import dask.array as da
import ipywidgets as widgets
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from samples import no_compute, panel, series
from xforecast_widgets.reliance import reliance

DAYS = pd.date_range("2020-01-01", periods=60)


class Page(HTMLParser):
    """The elements of some HTML, as (tag, classes, text)."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.open = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.open.append([tag, dict(attrs).get("class", "").split(), ""])
        self.elements.append(self.open[-1])

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        for element in self.open:
            element[2] += data

    def texts(self, name):
        return [text for tag, classes, text in self.elements if name in (tag, *classes)]


def inside(widget, kind):
    found = [widget] if isinstance(widget, kind) else []
    return found + [w for child in getattr(widget, "children", ()) for w in inside(child, kind)]


def shown(inspector):
    """Read the live widgets, leaving out the tabs that are closed."""
    (tabs,) = inside(inspector, widgets.Tab)
    parts = [*inspector.children[1:-1], tabs.children[tabs.selected_index]]
    return Page("".join(html.value for part in parts for html in inside(part, widgets.HTML)))


def control(inspector, name):
    (found,) = [w for w in inside(inspector, widgets.DOMWidget) if name in w._dom_classes]
    return found


def click(inspector, tooltip, number=0):
    [b for b in inside(inspector, widgets.Button) if b.tooltip == tooltip][number].click()


@pytest.fixture(autouse=True)
def close_widgets():
    yield
    widgets.Widget.close_all()


def test_table_holds_shifted_values_of_the_chosen_step_and_series():
    data = panel(gaps=0.05, time=DAYS)
    inspector = data.direct.inspect("y", horizon=3, response_lags=2, leading=["price"])
    rng = np.random.default_rng(0)
    for _ in range(5):
        step, at = rng.integers(1, 4), {d: rng.choice(data[d].values) for d in ("store", "item")}
        inspector.horizon, inspector.selection = step, at
        y, price = data.y.sel(at).to_series(), data.price.sel(store=at["store"]).to_series()
        expected = {"y_Lag1": y.shift(step), "y_Lag2": y.shift(step + 1)}
        expected = pd.DataFrame({**expected, f"price_Step{step}": price, f"y_Step{step}": y})
        pd.testing.assert_frame_equal(inspector.table, expected, check_freq=False)
        cells = np.array(shown(inspector).texts("td"), float).reshape(8, 4)
        np.testing.assert_allclose(cells, expected[-8:], rtol=1e-3)


def test_learner_predicts_from_the_table_what_the_model_predicts():
    data = panel()
    model = data.direct.fit("y", horizon=2, response_lags=2, predictors=["seen"])
    inspector = data.direct.inspect(model)
    at = inspector.selection = {"store": "c", "item": 20}
    table = inspector.table.dropna().to_numpy()
    expected = model.predict(data).sel(horizon=1, **at).dropna("time")
    np.testing.assert_allclose(model.learner(1, **at).predict(table[:, :-1]), expected)


def test_controls_and_attributes_follow_each_other():
    inspector = panel().direct.inspect("y", horizon=[1, 7], response_lags=1)
    seen = []
    inspector.observe(lambda change: seen.append(change.new), ["horizon", "selection"])
    control(inspector, "xf-horizon").index = 1
    control(inspector, "xf-search").value = "C"
    control(inspector, "xf-number").value = "27"
    inspector.selection = {"store": "a", "item": 20}
    assert seen == [7, *({"store": s, "item": i} for s, i in (("c", 10), ("c", 30), ("a", 20)))]
    assert inside(inspector, widgets.Dropdown)[0].label == "a"
    assert inside(inspector, widgets.IntSlider)[0].value == 1
    assert repr(inspector) == "<Inspector of y: step 7, store a, item 20>"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("horizon", 2, "not in the horizon"),
        ("selection", {"store": "z"}, "no label 'z'"),
        ("selection", {"shop": "a"}, "not a series dimension"),
        ("time", "soon", "not a time of this data"),
        ("tab", "Errors", "no tab"),
    ],
)
def test_bad_values_are_refused_and_change_nothing(name, value, message):
    inspector = panel(time=DAYS).direct.inspect("y")
    before = getattr(inspector, name)
    with pytest.raises(ValueError, match=message):
        setattr(inspector, name, value)
    assert getattr(inspector, name) == before


def test_long_list_of_names_is_searched_in_the_kernel():
    names = [f"sku{n}" for n in range(5000)]
    data = xr.DataArray(np.ones((9, 5000)), {"time": range(9), "sku": names})
    inspector = data.direct.inspect()
    control(inspector, "xf-search").value = "u4999"
    assert inspector.selection == {"sku": "sku4999"}
    control(inspector, "xf-search").value = ""
    assert len(inside(inspector, widgets.Dropdown)[0].options) < 300


@pytest.mark.parametrize("chunks", [None, {"store": 1, "item": 2}, {"time": 7}])
def test_opens_on_a_series_with_data(chunks):
    data = panel()
    data["y"] = data.y.where((data.store == "b") & (data.item == 30))
    inspector = (data.chunk(chunks) if chunks else data).direct.inspect("y")
    assert inspector.selection == {"store": "b", "item": 30}


def test_pages_jumps_and_clicks_choose_a_row():
    inspector = series(np.arange(60), DAYS).direct.inspect(horizon=2, response_lags=[1, 5])
    click(inspector, "Previous page")
    assert inspector.time == DAYS[51]
    click(inspector, "Show this row on the timeline", 2)
    assert inspector.time == DAYS[46]
    inspector.horizon = 2
    control(inspector, "xf-jump").value = "2020-02"
    page = shown(inspector)
    assert page.texts("xf-flag") == ["Origin2020-01-30", "Target2020-02-01"]
    assert "y_Lag5 = 25, from 2020-01-26" in page.texts("title")
    assert page.texts("xf-chosen")[0].startswith("2020-02-01")
    control(inspector, "xf-jump").value = "soon"
    assert "not a time" in shown(inspector).texts("xf-error")[0]


def test_gaps_and_rows_left_out_are_marked():
    y = series([0, 1, 2, np.nan, 4, 5, 6, 7])
    page = shown(y.direct.inspect(response_lags=1))
    assert [text[0] for text in page.texts("xf-row-left-out")] == ["0", "3", "4"]
    assert sum(tag == "td" and "xf-missing" in classes for tag, classes, _ in page.elements) == 3
    for learner, n_rows in [(Ridge(), 3), ("linear", 4)]:  # the default estimates the missing lag
        model = y[:6].direct.fit(response_lags=1, learner=learner)
        page = shown(y.direct.inspect(model))
        assert len(page.texts("xf-row-trained")) == model.n_rows.item() == n_rows
        assert [text[0] for text in page.texts("xf-row-unseen")] == ["6", "7"]


def test_matrix_has_a_cell_for_each_use_of_a_predictor():
    inspector = panel().direct.inspect("y", horizon=3, response_lags=2, leading={"price": [0, 1]})
    inspector.tab = "Steps"
    assert len(shown(inspector).texts("xf-cell")) == 3 * 4
    assert "uses 4 of 6" in shown(inspector).texts("xf-note")[0]


def test_many_lags_are_shown_a_page_of_columns_at_a_time():
    inspector = series(np.arange(1000)).direct.inspect(response_lags=840)
    assert inspector.table.shape == (1000, 841)
    assert len(shown(inspector).texts("td")) < 500
    columns = control(inspector, "xf-columns")
    columns.index = len(columns.options) - 1
    assert shown(inspector).texts("td")[-2:] == ["159", "999"]


def test_errors_say_whether_they_are_in_sample():
    data = panel(time=DAYS).isel(store=0, item=0)
    train, test = data.isel(time=slice(40)), data.isel(time=slice(40, None))
    model = train.direct.fit("y", response_lags=2)
    inner = model.loss(train, "rmse", in_sample=True).item()
    outer = model.loss(test, "rmse", history=train).item()
    for inspector, text, warned in [
        (train.direct.inspect(model), f": {inner:.3g} in-sample.", True),
        (test.direct.inspect(model, history=train), f": {outer:.3g} out-of-sample.", False),
        (data.direct.inspect(model), f": {inner:.3g} in-sample, {outer:.3g} out-of-sample.", False),
    ]:
        inspector.tab = "Errors"
        assert shown(inspector).texts("xf-note")[0].endswith(text)
        assert bool(shown(inspector).texts("xf-warning")) == warned


@pytest.mark.parametrize(
    "learner", ["linear", DecisionTreeRegressor(), KNeighborsRegressor()], ids=str
)
def test_learner_tab_finds_the_predictor_that_matters(learner):
    data = panel()
    data["y"] = data.y * 0.001 + 0.1 * data.price
    model = data.direct.fit("y", horizon=2, response_lags=2, leading=["price"], learner=learner)
    values, _ = reliance(data.direct.inspect(model)._series, 2)
    assert values.predictor.values.tolist() == ["y_Lag1", "y_Lag2", "price_Step2"]
    assert abs(values).idxmax() == "price_Step2"


def issued(data):
    values = np.random.default_rng(0).normal(size=(60, 2))
    coords = {"origin": data.time.values, "horizon": [1, 2]}
    return data.assign(nwp=xr.DataArray(values, coords))


CASES = {
    "unlabelled": (
        lambda: panel().drop_vars(["store", "item", "time"]),
        {"transform": [xf.Standardize()]},
    ),
    "lazy": (lambda: panel().chunk(store=1), {"compute": False, "transform": [xf.Standardize()]}),
    "lazy pool": (lambda: panel().chunk(store=1), {"compute": False, "groupby": "state"}),
    "cftime": (
        lambda: panel(time=xr.date_range("2000", periods=60, calendar="360_day", use_cftime=True)),
        {"features": [xf.Rolling(3), xf.Expanding(), xf.Calendar("month")], "weights": "trust"},
    ),
    "zoned and shuffled": (
        lambda: panel(time=pd.date_range("2020-10-24", periods=60, freq="h", tz="CET")[::-1]),
        {"transform": [xf.Log(), xf.Difference()], "strategy": "multioutput"},
    ),
    "categories": (
        lambda: panel(gaps=0.03).assign(sky=("time", ["sun", "rain"] * 30)),
        {
            "leading": ["sky"],
            "predictors": ["state", "size"],
            "pool": ...,
            "learner": HistGradientBoostingRegressor(max_iter=3),
        },
    ),
    "issued": (lambda: issued(panel(time=DAYS)), {"leading": ["nwp"]}),
}


@pytest.mark.parametrize("case", CASES)
def test_every_tab_draws(case):
    make, arguments = CASES[case]
    data = make()
    model = data.direct.fit("y", horizon=2, response_lags=2, **arguments)
    inspector = data.direct.inspect(model)
    inspector.horizon, inspector.selection = 2, {"store": data.store.values[2]}
    inspector.time = data.get_index("time")[30]
    page = Page(inspector.to_html())
    assert page.texts("xf-error") == []
    assert len(page.texts("svg")) == 5
    whole = data.direct.prepare(model).table(2).isel(store=2, item=0).compute()
    for name, column in inspector.table.items():
        assert column.reset_index(drop=True).equals(pd.Series(whole[name].values))


def test_loaded_combined_model_shows_its_leading_member(tmp_path):
    jobs = xf.datasets.us_employment().isel(sector=[0, 1])
    jobs.direct.auto("jobs", horizon=2).save(tmp_path / "jobs.xf")
    model = xf.load(tmp_path / "jobs.xf")
    inspector = jobs.direct.inspect(model)
    assert len(model.members) > 1
    assert list(inspector.table)[:-1] == list(model.members[0].prepared_predictor_names)
    page = Page(inspector.to_html())
    assert page.texts("xf-error") == []
    assert "largest share" in page.texts("xf-note")[-1]


def test_series_unknown_to_the_model_is_named():
    data = panel()
    inspector = data.direct.inspect(data.sel(store=["a"]).direct.fit("y", response_lags=1))
    inspector.tab = "Predictions"
    assert "'d' of 'store' have no learner" in shown(inspector).texts("xf-error")[0]
    inspector.tab = "Learner"
    assert shown(inspector).texts("xf-note") == ["The model has no learner for store d."]


def test_history_and_model_are_matched_by_label():
    data = panel()
    model = data.direct.fit("y", response_lags=2, transform=[xf.Standardize()]).compact()
    test, history = data.isel(time=slice(50, None), store=[3, 1]), data.isel(time=slice(50))
    one = test.direct.prepare(model, history=history).isel(store=0, item=1).compute()
    expected = model.predict(data).sel(store="b", item=20).isel(time=slice(50, None))
    xr.testing.assert_allclose(one.model.predict(one.data, history=one.history), expected)
    with pytest.raises(ValueError, match="one series"):
        test.direct.prepare(model).frame(1)


@pytest.mark.parametrize("arguments", [{}, {"pool": "item"}, {"predictors": ["state"]}])
def test_selected_lazy_model_predicts_as_the_whole_does(arguments):
    data = panel(gaps=0.02)
    arguments = {"horizon": 2, "response_lags": 3, "transform": [xf.Standardize()], **arguments}
    lazy = data.direct.fit("y", compute=False, **arguments)
    some = data.sortby("store").direct.prepare(lazy).isel(store=[3, 0], item=1)
    expected = data.direct.fit("y", **arguments).predict(data).sel(store=["d", "a"], item=20)
    xr.testing.assert_allclose(some.model.predict(some.data).compute(), expected)


@pytest.mark.parametrize("strategy", ["direct", "multioutput"])
def test_rows_counted_in_training_are_those_the_model_had(strategy):
    data = panel(gaps=0.03).isel(store=0, item=0)
    train = data.isel(time=slice(10, 45))
    model = train.direct.fit("y", horizon=3, response_lags=2, weights="trust", strategy=strategy)
    legend = shown(data.direct.inspect(model)).texts("xf-legend")[0]
    assert legend.startswith(f"{model.n_rows.sel(horizon=1).item()} rows in training")


def test_only_the_block_on_show_is_read():
    read = set()

    def block(block_id):
        read.add(block_id)
        return np.random.default_rng(block_id).normal(size=(30, 100, 100))

    values = da.map_blocks(block, chunks=((30,), *[(100,) * 10] * 2), meta=np.empty((0, 0, 0)))
    grid = xr.DataArray(values, dims=("time", "y", "x"), name="v")
    inspector = grid.direct.inspect(grid.direct.fit(horizon=2, response_lags=2, compute=False))
    inspector.selection, inspector.tab = {"y": 512, "x": 999}, "Learner"
    assert read == {(0, 0, 0), (0, 5, 9)}
    with no_compute():
        inspector.horizon, inspector.tab = 2, "Table"
    assert len(shown(inspector).texts("td")) == 24


def test_failure_shows_in_the_widget_until_it_is_left():
    data = panel()
    data.y.loc[5, "a", 10] = np.inf
    inspector = data.direct.inspect("y")
    inspector.selection = {"store": "a"}
    assert "infinite" in shown(inspector).texts("xf-error")[0]
    assert not shown(inspector).texts("td")
    inspector.selection = {"store": "b"}
    assert shown(inspector).texts("td")
    assert not shown(inspector).texts("xf-error")


def test_labels_stay_text():
    name = "<u>$x^$"
    data = panel().assign(sky=("time", ['"><u>', "&lt;"] * 30)).rename(y=name, store="<u>$a$")
    data = data.assign_coords({"<u>$a$": ["<u>", "$b", "c", "d"]})
    inspector = data.direct.inspect(data.direct.fit(name, response_lags=1, leading=["sky"]))
    for page in (Page(inspector.to_html()), shown(inspector)):
        assert page.texts("u") == page.texts("xf-error") == []
        assert {'"><u>', "&lt;"} < set(page.texts("td"))
        assert f"{name}_Lag1" in page.texts("th")


def test_display_carries_a_static_form():
    bundle = series(np.arange(20)).direct.inspect(response_lags=1)._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle
    assert Page(bundle["text/html"]).texts("td")[-2:] == ["18", "19"]
    assert not re.search("<script|https?:", bundle["text/html"])


def test_close_releases_everything():
    inspector = panel().direct.inspect("y")
    parts = inside(inspector, widgets.DOMWidget)
    references = [weakref.ref(w) for part in parts for w in (part, part.layout)]
    inspector.close()
    del inspector, parts
    gc.collect()
    assert not any(reference() for reference in references)

import gc
import re
import weakref

import dask.array as da
import ipywidgets as widgets
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.font_manager import findfont, get_font
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from inspecting import Page, bars, click, control, inside, number, pick, shown
from samples import no_compute, panel, series

DAYS = pd.date_range("2020-01-01", periods=60)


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
    control(inspector, "xf-number").value = "30"
    inspector.selection = {"store": "a", "item": 20}
    assert seen == [7, *({"store": s, "item": i} for s, i in (("c", 10), ("c", 30), ("a", 20)))]
    assert control(inspector, "xf-labels").label == "a · TX"
    assert inside(inspector, widgets.IntSlider)[0].value == 1
    assert repr(inspector) == "<Inspector of y: step 7, store a, item 20>"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("horizon", 2, "not in the horizon"),
        ("selection", {"store": "z"}, "no label 'z'"),
        ("selection", {"shop": "a"}, "not a series dimension"),
        ("time", "soon", "not a time of this data"),
        ("time", "2041-07-04", "runs from 2020-01-01 to 2020-02-29"),
        ("tab", "Errors", "no tab"),
        ("response", "seen", "no response 'seen'"),
        ("member", "naive", "no member 'naive'"),
        ("overview", "skill", "no overview 'skill'"),
        ("what_if", {"price": 1}, "no leading predictor 'price'"),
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
    assert len(control(inspector, "xf-labels").options) < 300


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
    pick(inspector, "row 46")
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


def test_errors_are_those_of_loss_and_say_whether_they_are_in_sample():
    data = panel(time=DAYS).isel(store=0, item=0)
    train, test = data.isel(time=slice(40)), data.isel(time=slice(40, None))
    model = train.direct.fit("y", horizon=4, response_lags=2)
    inner = model.loss(train, "rmse", in_sample=True)[-1].item()
    outer = model.loss(test, "rmse", history=train)[-1].item()
    for inspector, text, warned in [
        (train.direct.inspect(model), f": {inner:.3g} in-sample.", True),
        (test.direct.inspect(model, history=train), f": {outer:.3g} out-of-sample.", False),
        (data.direct.inspect(model), f": {inner:.3g} in-sample, {outer:.3g} out-of-sample.", False),
    ]:
        inspector.horizon, inspector.tab = 4, "Errors"
        assert shown(inspector).texts("xf-note")[0].endswith(text)
        assert bool(shown(inspector).texts("xf-warning")) == warned


@pytest.mark.parametrize(
    ("learner", "n_lags"),
    [("linear", 2), (DecisionTreeRegressor(), 2), (KNeighborsRegressor(), 2)]
    + [(make_pipeline(DecisionTreeRegressor(max_depth=2)), n_lags) for n_lags in (100, 200)],
    ids=str,
)
def test_learner_tab_puts_first_the_predictor_that_matters(learner, n_lags):
    data = panel(n_times=60 + 2 * n_lags).isel(store=0, item=0)
    data["y"] = data.y * 0.001 + 0.1 * data.price
    model = data.direct.fit("y", response_lags=n_lags, leading=["price"], learner=learner)
    inspector = data.direct.inspect(model)
    inspector.tab = "Learner"
    (name, (first, _)), (_, (second, _)), *_ = bars(shown(inspector)).items()
    assert name == "price_Step1"
    assert number(first) > 5 * abs(number(second))


def test_effects_of_a_linear_learner_do_not_depend_on_units():
    rng = np.random.default_rng(0)
    tiny, huge, sky = rng.normal(0, 1e-3, 400), rng.normal(0, 1e3, 400), np.tile(["a", "b"], 200)
    y = series(1000 * tiny - 0.003 * huge + 4 * (sky == "a"))
    data = y.to_dataset().assign(tiny=("time", tiny), huge=("time", huge), sky=("time", sky))
    leading = ["tiny", "huge", "sky"]
    model = data.direct.fit("y", response_lags=[], leading=leading, learner=Ridge(1e-9))
    inspector = data.direct.inspect(model)
    inspector.tab = "Learner"
    found = bars(shown(inspector))
    assert list(found) == ["huge_Step1", "sky_Step1", "tiny_Step1"]
    np.testing.assert_allclose([number(v[0]) for v in found.values()], [-3, 2, 1], rtol=0.06)
    assert [v[1] for v in found.values()] == ["-0.003", "2 levels", "1000"]


def test_transforms_are_named_beside_the_table():
    jobs = xf.datasets.us_employment().jobs
    inspector = jobs.direct.inspect(response_lags=1, transform=[xf.Difference()])
    (text,) = shown(inspector).texts("xf-units")
    assert repr(xf.Difference()) in text
    assert f"jobs is {jobs[-1, 0].item():g} at 2015-12-01" in text
    assert not shown(jobs.direct.inspect(response_lags=1)).texts("xf-units")


def test_a_new_or_empty_series_is_announced_above_every_tab():
    data = panel()
    data.y.loc[:, "b"] = np.nan
    model = data.sel(store=["a", "b", "c"]).direct.fit("y", response_lags=1, pool=...)
    inspector = data.direct.inspect(model)
    assert shown(inspector).texts("xf-legend")[0].startswith("60 rows not trained on")
    for tab in ("Table", "Steps", "Forecast", "Predictions", "Errors", "Learner"):
        inspector.tab = tab
        for store, caution in (("d", "Training never saw"), ("b", "This series has no data")):
            inspector.selection = {"store": store}
            page = shown(inspector)
            assert [text[: len(caution)] for text in page.texts("xf-warning")] == [caution]
            assert not page.texts("xf-error")
        assert not page.texts("td")


def test_a_reconciled_model_says_that_one_series_is_not():
    data = panel()
    inspector = data.direct.inspect(data.direct.fit("y", response_lags=1).reconcile("store"))
    assert shown(inspector).texts("xf-warning")[0].startswith("Not reconciled")


def test_each_response_can_be_chosen_and_the_others_show_beside_it():
    data = panel()
    model = data.direct.fit(["y", "seen"], response_lags=1)
    inspector = data.direct.inspect(model)
    control(inspector, "xf-response").value = "seen"
    page, last = shown(inspector), data.isel(store=0, item=0, time=[-2, -1])
    assert list(inspector.table) == ["y_Lag1", "seen_Lag1", "seen_Step1"]
    headings = ["Other responses", "Response lags", "Also forecast", "Response"]
    assert page.texts("xf-roles") == ["".join(headings)]
    assert page.texts("xf-lane") == ["yy", "seenseen"] * 2  # each has a tooltip
    expected = last[["y", "seen"]].to_dataarray().T.values.ravel()
    np.testing.assert_allclose(np.array(page.texts("td")[-4:], float), expected, rtol=1e-3)


def test_modes_and_neighbours_have_their_own_headings_and_lanes():
    air = xf.datasets.air_temperature().isel(time=slice(30), lat=slice(4), lon=slice(4))
    inspector = air.direct.inspect("tas", response_lags=1, features=[xf.EOF(2), xf.Neighbours()])
    page = shown(inspector)
    assert page.texts("xf-roles") == ["Response lagsModesNeighboursResponse"]
    lanes = ["tas", "tas_EOF1", "tas_EOF2", "8 neighbours", "tas"]
    assert page.texts("xf-lane") == [2 * name for name in lanes]
    assert f"tas_lon+1_Lag1 = {air.tas[-2, 0, 1].item():.4g}" in "".join(page.texts("title"))


@pytest.mark.parametrize("width", [320, 450, 920])
def test_values_stay_inside_their_chips(width):
    y = series(np.random.default_rng(0).normal(size=40) * 10.0 ** (np.arange(40) % 9 - 4))
    inspector = y.direct.inspect(response_lags=9, horizon=3)
    control(inspector, "xf-sensor").width = width
    html = inspector.to_html()
    assert f'viewBox="0 0 {width} ' in html
    chips = re.findall(r'<rect x[^>]* width="([\d.]+)"[^>]*></rect><text x[^>]*>([^<]*)<', html)
    assert len(chips) >= 9
    font = get_font(findfont("DejaVu Sans"))
    font.set_size(11, 720)
    for room, text in chips:
        font.set_text(text)
        assert font.get_width_height()[0] / 640 <= float(room)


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


CHANGES = {"sky": "rain", "nwp": 1}


@pytest.mark.parametrize("case", CASES)
def test_every_tab_draws(case):
    make, arguments = CASES[case]
    data = make()
    model = data.direct.fit("y", horizon=2, response_lags=2, **arguments)
    inspector = data.direct.inspect(model)
    inspector.horizon, inspector.selection = 2, {"store": data.store.values[2]}
    inspector.time, inspector.overview = data.get_index("time")[30], "skill"
    inspector.what_if = {name: CHANGES[name] for name in model.leading_predictors}
    page = Page(inspector.to_html())
    assert page.texts("xf-error") == []
    assert len(page.texts("svg")) == 5
    assert len(page.texts("xf-bars")) == 3
    whole = data.direct.prepare(model).table(2).isel(store=2, item=0).compute()
    for name, column in inspector.table.items():
        assert column.reset_index(drop=True).equals(pd.Series(whole[name].values))


def test_series_unknown_to_the_model_is_named():
    data = panel()
    inspector = data.direct.inspect(data.sel(store=["a"]).direct.fit("y", response_lags=1))
    inspector.tab = "Predictions"
    assert "'d' of 'store' have no learner" in shown(inspector).texts("xf-error")[0]
    inspector.tab = "Learner"
    assert shown(inspector).texts("xf-note")[-1] == "The model has no learner for store d."


def test_history_and_model_are_matched_by_label():
    data = panel()
    model = data.direct.fit("y", response_lags=2, transform=[xf.Standardize()]).compact()
    test, history = data.isel(time=slice(50, None), store=[3, 1]), data.isel(time=slice(50))
    one = test.direct.prepare(model, history=history).isel(store=0, item=1).compute()
    expected = model.predict(data).sel(store="b", item=20).isel(time=slice(50, None))
    xr.testing.assert_allclose(one.model.predict(one.data, history=one.history), expected)
    with pytest.raises(ValueError, match="one series"):
        test.direct.prepare(model).frame(1)


@pytest.mark.parametrize(
    "arguments", [{}, {"pool": "item"}, {"predictors": ["state"]}, {"leading": ["price"]}]
)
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


def test_display_adds_a_copy_that_the_live_widget_hides(monkeypatch):
    outputs = []
    monkeypatch.setattr("xforecast_widgets.inspector.display", lambda b, raw: outputs.append(b))
    inspector = series(np.arange(20)).direct.inspect(response_lags=1)
    inspector._ipython_display_()
    live, copy = outputs
    assert "application/vnd.jupyter.widget-view+json" in live
    page = Page(copy["text/html"])
    assert page.texts("td")[-2:] == ["18", "19"]
    assert not re.search("<script|https?:", copy["text/html"])
    assert f".{page.elements[0][1][-1]}," in control(inspector, "xf-style").value


def test_close_releases_everything():
    inspector = panel().direct.inspect("y")
    parts = inside(inspector, widgets.DOMWidget)
    references = [weakref.ref(w) for part in parts for w in (part, part.layout)]
    inspector.close()
    del inspector, parts
    gc.collect()
    assert not any(reference() for reference in references)

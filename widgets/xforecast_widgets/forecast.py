"""The Forecast tab: the past, the forecast and its fan, its terms, and what-if sliders."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.axes import Axes

from xforecast import plot
from xforecast_widgets.bars import Bar, bars_html, sign_class
from xforecast_widgets.controls import Choice, caption, reveal, styled
from xforecast_widgets.figures import BLUE, ORANGE, PAPER, RED, RULE, chart
from xforecast_widgets.markup import Markup, joined, note, tag, value_text
from xforecast_widgets.outlook import Explained, Outlook, last_origin
from xforecast_widgets.pages import Page
from xforecast_widgets.series import Scene

BASE = "usual level"
OWN_PLANS = "The data itself supplies the plans. To forecast past its end, pass future=."
LEAST_PAST = 20  # times drawn before the origin


class ForecastPage(Page):
    """It asks for another origin by its row, and for a what-if by name and value."""

    needs_data = False  # a new series may be forecast from its labels and plans

    def __init__(
        self,
        leading: tuple[str, ...],
        move_to: Callable[[int], object],
        change: Callable[[str, Any], object],
    ) -> None:
        self._outlook: Outlook | None = None
        self._drawing = False
        self._origin = styled(widgets.IntSlider(readout=False, continuous_update=False), "xf-from")
        self._origin.observe(lambda moved: self._drawing or move_to(moved.new), "value")
        self._stamp, self._terms = widgets.HTML(), widgets.HTML()
        self._levers = {
            name: Choice(name, _lever_slider(), partial(change, name)) for name in leading
        }
        self._heading = widgets.HTML(tag("h4", "What if the plan were different?"))
        origin = styled(widgets.HBox([caption("Origin"), self._origin, self._stamp]), "xf-control")
        sliders = styled(widgets.VBox([origin, self._heading, *self._levers.values()]), "xf-levers")
        super().__init__(
            self._chart_html, styled(widgets.HBox([self._terms, sliders]), "xf-halves")
        )

    def draw(self, scene: Scene) -> Markup:
        """Show the forecast, and return it with its terms but without the sliders."""
        return joined([super().draw(scene), Markup(self._terms.value)])

    def clear(self) -> None:
        """Keep the sliders, which may undo what went wrong."""
        self._html.value = self._terms.value = ""

    def _chart_html(self, scene: Scene) -> Markup:
        outlook = self._outlook
        if outlook is None or (outlook.series, outlook.row) != (scene.series, scene.origin):
            outlook = self._outlook = Outlook(scene.series, scene.origin)
        self._show_sliders(scene, outlook)
        what_if = {k: v for k, v in scene.what_if.items() if k in outlook.levers}
        self._terms.value = ""
        try:
            made = outlook.explained(what_if)
        except ValueError as error:  # such as too little past, or a gap in the plans
            return _no_forecast(scene, error)
        if not made.point.count():
            return _no_forecast(scene, "The series lacks recent values, a plan or a learner.")
        self._terms.value = _terms_html(scene, made)
        keys = {"observed": "xf-observed", "what if" if what_if else "forecast": "xf-up"}
        keys |= {"as planned": "xf-planned"} if what_if else {}
        keys |= {} if made.fan is None else {"50% and 90% intervals": "xf-fan"}
        with chart(scene.width, keys, 235) as (ax, drawn):
            _draw(ax, scene, made, outlook.planned.values if what_if else None)
        return joined([_summary(scene, outlook, made, what_if), *drawn, _caveats(scene, made)])

    def _show_sliders(self, scene: Scene, outlook: Outlook) -> None:
        self._drawing = True
        self._origin.max, self._origin.value = last_origin(scene.subject), scene.origin
        self._drawing = False
        self._stamp.value = tag("span", *scene.subject.texts([scene.subject.times[scene.origin]]))
        reveal(self._heading, outlook.levers)
        for name, slider in self._levers.items():
            chosen, lever = scene.what_if.get(name), outlook.levers.get(name)
            slider.show(lever.options(chosen) if lever else (), chosen)


def _lever_slider() -> widgets.SelectionSlider:
    return styled(widgets.SelectionSlider(options=[""], continuous_update=False), "xf-lever")


def _no_forecast(scene: Scene, reason: object) -> Markup:
    if scene.series.is_empty:  # which is said above
        return Markup()
    own_plans = f" {OWN_PLANS}" * (last_origin(scene.subject) < len(scene.subject.times) - 1)
    return note(tag("b", "There is no forecast from this origin. "), reason, own_plans)


def _draw(ax: Axes, scene: Scene, made: Explained, planned: np.ndarray | None) -> None:
    subject, observed = scene.subject, scene.series.observed
    dim, last = subject.dim, subject.horizon[-1]
    season = min(subject.prepared.season, 60)
    start = max(scene.origin + 1 - max(LEAST_PAST, 3 * last, 2 * season), 0)
    observed = observed.assign_coords({dim: subject.times})[start : scene.origin + 1 + last]
    plot.forecast(observed, made.point, ax=ax)
    past, ahead = (np.asarray(line.get_xdata()) for line in ax.lines)
    ax.lines[1].set(linewidth=2)
    origin, known = past[scene.origin - start], float(observed[scene.origin - start])
    x = np.append(origin, ahead)
    # The fan and the lines open from the last value known.
    ax.plot(x[:2], [known, made.point.values[0]], color=BLUE, linewidth=2)
    if made.fan is not None:
        fan = np.insert(made.fan.transpose("quantile", dim).values, 0, known, axis=1)
        for low, high in (fan[[0, -1]], fan[[1, -2]]):
            ax.fill_between(x, low, high, color=BLUE, alpha=0.18, linewidth=0)
    if planned is not None:
        ax.plot(x, np.append(known, planned), color=ORANGE, linestyle=(0, (3, 2)), linewidth=1.5)
    ax.axvline(origin, color=RULE, linewidth=1.5, zorder=0)
    place = subject.horizon.index(scene.step)
    dot: dict[str, Any] = {"marker": "o", "markersize": 9, "markeredgewidth": 1.5}
    ax.plot(ahead[place], made.point.values[place], color=RED, markeredgecolor=PAPER, **dot)


def _summary(scene: Scene, outlook: Outlook, made: Explained, what_if: Mapping[str, Any]) -> Markup:
    """State the chosen step's forecast."""
    subject, place = scene.subject, scene.subject.horizon.index(scene.step)
    target, value = made.point.get_index(subject.dim)[place], made.point.values[place]
    written = partial(_written, made, place)
    parts = [f"for {subject.texts([target])[0]}"]
    if made.fan is not None:
        low, high = map(written, made.fan.isel({subject.dim: place}).values[[0, -1]])
        parts.append(f"90% between {low} and {high}")
    if what_if:
        changes = ", ".join(f"{k} {outlook.levers[k].text(v)}" for k, v in what_if.items())
        gain = value - outlook.planned.values[place]
        parts.append(f"{written(gain, '+')} with {changes}")
    row = subject.times.get_indexer([target])[0]
    if row >= 0 and not np.isnan(outcome := scene.series.observed.values[row]):
        parts.append(f"observed {value_text(outcome)}")
    return tag("div", tag("b", written(value)), " ", " · ".join(parts), cls="xf-summary")


def _caveats(scene: Scene, made: Explained) -> Markup:
    subject, parts = scene.subject, list[object]()
    assert subject.model is not None
    if subject.times[scene.origin] < subject.model.training_period[1] and not scene.series.is_new:
        parts += [tag("b", "In-sample: "), "the model was trained on times after this origin. "]
    if last_origin(subject) < len(subject.times) - 1:
        parts.append(f"{OWN_PLANS} ")
    if made.fan is None and not subject.members:
        parts.append("For intervals, inspect model.calibrate().")
    return note(*parts) if parts else Markup()


def _terms_html(scene: Scene, made: Explained) -> Markup:
    """List the chosen step's terms, from the usual level to the forecast."""
    place = scene.subject.horizon.index(scene.step)
    terms = made.terms.isel({scene.subject.dim: place}).to_series()
    written = partial(_written, made, place)
    bars = [Bar(BASE, np.nan, written(terms[BASE]))]
    for name, size in terms.drop(BASE).items():
        text = written(size, "+")
        bars.append(Bar(name, size * (text != "0"), text, cls=sign_class(size)))
    bars.append(Bar("forecast", np.nan, written(made.point.values[place]), cls="xf-total"))
    return joined([tag("h4", f"What makes up step {scene.step}"), bars_html(bars)])


def _written(made: Explained, place: int, value: float, sign: str = "") -> str:
    """Write all numbers of a step to the same precision, so that they can be seen to add up."""
    size = np.abs(np.nan_to_num(made.terms.values[place])).sum() or 1
    decimals = max(2 - int(np.floor(np.log10(size / 3))), 0)
    if not (rounded := round(float(value), decimals)):
        return "0"
    return f"{rounded:{sign},.{decimals}f}" if decimals < 7 else f"{rounded:{sign}.4g}"

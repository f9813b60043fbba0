"""The inspector: its state, its controls and its tabs."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from functools import partial
from typing import Any

import ipywidgets as widgets
import pandas as pd
import traitlets
from IPython.display import display

from xforecast import Prepared
from xforecast_widgets.charts import errors_html, predictions_html
from xforecast_widgets.controls import Choice, close_all, styled
from xforecast_widgets.forecast import ForecastPage
from xforecast_widgets.levers import check_change
from xforecast_widgets.markup import Markup, joined, note, tag
from xforecast_widgets.matrix import matrix_html
from xforecast_widgets.members import member_options, members_html
from xforecast_widgets.notices import attempt, cautions_html, heading_html
from xforecast_widgets.outlook import last_origin
from xforecast_widgets.overview import Overview
from xforecast_widgets.pages import ModelPage, Page
from xforecast_widgets.pickers import picker
from xforecast_widgets.reliance import learner_html
from xforecast_widgets.rows import RowsPage
from xforecast_widgets.sensor import Click, Sensor
from xforecast_widgets.series import Scene, Series, first_with_data
from xforecast_widgets.static import CLASSES, STYLE, saved_copy, static_html
from xforecast_widgets.subject import Subject
from xforecast_widgets.times import row_at

LEAST_WIDTH = 320


class Inspector(widgets.VBox):
    """A notebook widget that shows a forecast and what lies behind it, from ``ds.direct.inspect``.

    It computes only the series on show, and draws only the open tab. Its attributes can be set,
    and watched with ``observe``.

    Parameters
    ----------
    prepared : xforecast.Prepared

    Attributes
    ----------
    horizon : int
        The step on show.
    selection : dict
        The label on show for each series dimension, or the position where there are no labels.
        Dimensions left out of an assignment stay as they are. A place, such as a latitude, goes
        to the cell that holds it. An identifier must be exact.
    time
        The target time of the chosen row. Setting it goes to the first row at or after it.
    tab : str
        ``"Table"`` or ``"Steps"``. With a model also ``"Forecast"``, ``"Predictions"``,
        ``"Errors"`` or ``"Learner"``, and with one from ``auto``, ``"Members"``.
    response : str
        Which of several responses is on show.
    member : str or None
        The name of one of the models that ``auto`` combined, or None for their combination.
    overview : {"data", "skill", None}
        What colours the map of a grid. On a panel, ``"skill"`` lists the series worst first.
    origin
        The last time that the Forecast tab takes as known.
    what_if : dict
        For leading predictors, a number to add to every planned value, or a label to replace them.

    Examples
    --------
    >>> import xforecast as xf
    >>> inspector = xf.datasets.us_employment().direct.inspect("jobs", horizon=3, response_lags=2)
    >>> inspector.horizon, inspector.selection = 3, {"sector": "construction"}
    >>> list(inspector.table)
    ['jobs_Lag1', 'jobs_Lag2', 'jobs_Step3']
    >>> inspector.close()
    """

    horizon = traitlets.Any()
    selection: traitlets.Dict[Hashable, Any] = traitlets.Dict()
    time = traitlets.Any()
    tab = traitlets.Unicode("Table")
    response = traitlets.Unicode()
    member = traitlets.Unicode(None, allow_none=True)
    overview = traitlets.Unicode(None, allow_none=True)
    origin = traitlets.Any()
    what_if: traitlets.Dict[str, Any] = traitlets.Dict()

    def __init__(self, prepared: Prepared) -> None:
        super().__init__()
        self._prepared = prepared = _with_shared_learners_fitted(prepared)
        self._subject = subject = Subject(prepared, prepared.response_names[0], None)
        self._pickers = {
            dim: picker(subject.response, dim, position)
            for dim, position in first_with_data(subject.response, subject.dim).items()
        }
        self._series = Series(subject, self._positions())
        self._overview, self._pages = Overview(subject, self._pickers), self._make_pages()
        self._lay_out()

        self.response, self.horizon, self.selection = subject.name, subject.horizon[0], {}
        self.time, self.origin = subject.times[-1], subject.times[last_origin(subject)]
        self.tab = "Members" if subject.members else "Table"
        self.overview = "data" if self._overview.map and not subject.response.chunks else None
        self._following = False
        for dim, control in self._pickers.items():
            control.observe(partial(self._on_pick, dim), "position")
            control.observe(self._show_messages, "problem")
        self._tabs.observe(
            lambda c: setattr(self, "tab", self._tabs.titles[c.new]), "selected_index"
        )
        self._sensor.observe(self._redraw, "width")
        self.observe(self._on_change, list(Inspector.class_own_traits()))
        self._redraw()

    @property
    def table(self) -> pd.DataFrame:
        """The table on show, with all its pages: the predictors, then the response."""
        return self._series.tables.frame(self._scene.learner_step)

    def to_html(self) -> str:
        """Return every tab as it is now, as HTML that needs no kernel and no script.

        Examples
        --------
        >>> import xforecast as xf
        >>> inspector = xf.datasets.el_nino().direct.inspect("sst", response_lags=2)
        >>> "sst_Lag2" in inspector.to_html()
        True
        >>> inspector.close()
        """
        sections = []
        for name in self._pages:
            view, messages = self._draw_tab(name)
            state: dict[str, Any] = {"open": "open"} if name == self.tab else {}
            sections.append(tag("details", tag("summary", name), *messages, view, **state))
        return str(static_html(*self._top(), *self._cautions, *sections))

    def close(self) -> None:
        """Release the widget and its controls. A notebook then shows the copy that it saved."""
        close_all(self)
        super().close()

    def __repr__(self) -> str:
        return f"<Inspector of {self.response}: {self._where()}>"

    def _ipython_display_(self) -> None:
        # Given one output that has both forms, a notebook with no kernel would show an error.
        parts = *self._top(), Markup(self._message.value), self._shown
        copy, hiding = saved_copy(self.response, *parts)
        self._style.value += hiding
        display(
            {**self._repr_mimebundle_(), "text/plain": repr(self), "text/html": "<span></span>"},
            raw=True,
        )
        display({"text/html": str(copy)}, raw=True)

    # Building

    def _make_pages(self) -> dict[str, Page]:
        subject = self._subject
        pages: dict[str, Page] = {
            "Table": RowsPage(subject.times, partial(self._set_time, "time")),
            "Steps": ModelPage(matrix_html),
        }
        if subject.model:
            move_to = partial(self._set_time, "origin")
            pages["Forecast"] = ForecastPage(self._leading(), move_to, self._on_lever)
            pages["Predictions"], pages["Errors"] = Page(predictions_html), Page(errors_html)
            pages["Learner"] = Page(learner_html)
        return pages | ({"Members": ModelPage(members_html)} if subject.members else {})

    def _lay_out(self) -> None:
        controls = {
            "horizon": ("Step", styled(widgets.SelectionSlider(options=[0]), "xf-horizon")),
            "response": ("Response", styled(widgets.Dropdown(), "xf-response")),
            "member": ("Model", styled(widgets.Dropdown(), "xf-model")),
            "overview": ("Map" if self._overview.map else "List", widgets.ToggleButtons()),
        }
        self._choices = {k: Choice(*v, partial(setattr, self, k)) for k, v in controls.items()}
        *first, last = self._choices.values()
        bar = styled(widgets.HBox([*first, *self._pickers.values(), last]), "xf-controls")
        clicks = {
            "row": lambda click: self._set_time("time", *click.numbers),
            "cell": lambda click: self._select(self._overview.map.cell(click)),  # type: ignore[union-attr]
            "series": lambda click: self._select(
                dict(zip(self._pickers, click.numbers, strict=True))
            ),
            "page": self._on_page,
            "member": self._on_member,
        }
        self._sensor, self._style = Sensor(clicks), styled(widgets.HTML(STYLE), "xf-style")
        self._title, self._glance, self._message = (widgets.HTML() for _ in range(3))
        self._tabs = widgets.Tab(list(self._pages.values()), titles=tuple(self._pages))
        self.children = (
            self._style,
            self._title,
            bar,
            self._glance,
            self._message,
            self._tabs,
            self._sensor,
        )
        styled(self, *CLASSES, "xf-live")

    # State

    @traitlets.validate("horizon")
    def _valid_horizon(self, proposal: traitlets.Bunch) -> int:
        if isinstance(proposal.value, bool) or proposal.value not in self._subject.horizon:
            first, last = self._subject.horizon[0], self._subject.horizon[-1]
            raise ValueError(f"Step {proposal.value!r} is not in the horizon, {first} to {last}.")
        return int(proposal.value)

    @traitlets.validate("selection")
    def _valid_selection(self, proposal: traitlets.Bunch) -> dict[Hashable, Any]:
        if unknown := [dim for dim in proposal.value if dim not in self._pickers]:
            raise ValueError(
                f"{unknown[0]!r} is not a series dimension. They are {list(self._pickers)}."
            )
        positions = self._positions(proposal.value).items()
        return {dim: self._pickers[dim].labels[[at]].tolist()[0] for dim, at in positions}

    @traitlets.validate("time")
    def _valid_time(self, proposal: traitlets.Bunch) -> Any:
        return self._subject.times[row_at(self._subject.times, proposal.value, early=True)]

    @traitlets.validate("origin")
    def _valid_origin(self, proposal: traitlets.Bunch) -> Any:
        times, last = self._subject.times, last_origin(self._subject)
        if (row := row_at(times, proposal.value)) > last:
            raise ValueError(
                f"The data holds the plans only for origins up to {times[last]}. For later ones, "
                "pass future= to inspect."
            )
        return times[row]

    @traitlets.validate("what_if")
    def _valid_what_if(self, proposal: traitlets.Bunch) -> dict[str, Any]:
        labelled = (self._prepared.model or self._prepared).categorical_predictors
        for name, change in proposal.value.items():
            _require("leading predictor", name, self._leading())
            check_change(name, change, name in labelled)
        return {k: v for k, v in proposal.value.items() if k in labelled or v}

    @traitlets.validate("tab", "response", "member", "overview")
    def _valid_option(self, proposal: traitlets.Bunch) -> Any:
        name = proposal.trait.name
        options = self._pages if name == "tab" else [value for _, value in self._options()[name]]
        return _require(name, proposal.value, options)

    def _options(self) -> dict[str, list[tuple[str, Any]]]:
        return {
            "horizon": [(str(step), step) for step in self._subject.horizon],
            "response": [(name, name) for name in self._prepared.response_names],
            "member": member_options(self._subject),
            "overview": self._overview.options,
        }

    def _leading(self) -> tuple[str, ...]:
        return self._prepared.model.leading_predictors if self._prepared.model else ()

    def _positions(self, labels: Mapping[Hashable, Any] | None = None) -> dict[Hashable, int]:
        found = {dim: self._pickers[dim].find(label) for dim, label in (labels or {}).items()}
        return {dim: found.get(dim, control.position) for dim, control in self._pickers.items()}

    def _select(self, positions: Mapping[Hashable, int]) -> None:
        self.selection = {dim: self._pickers[dim].labels[at] for dim, at in positions.items()}

    def _set_time(self, name: str, row: int) -> None:
        setattr(self, name, self._subject.times[row])

    def _on_pick(self, dim: Hashable, change: traitlets.Bunch) -> None:
        if not self._following:
            self._select({dim: change.new})

    def _on_lever(self, name: str, change: Any) -> None:
        self.what_if = {k: v for k, v in {**self.what_if, name: change}.items() if v is not None}

    def _on_member(self, click: Click) -> None:
        name = self._subject.members[click.numbers[0]].name
        self.member = None if name == self.member else name

    def _on_page(self, click: Click) -> None:
        (self._overview.page,) = click.numbers
        self._redraw()

    def _on_change(self, change: traitlets.Bunch) -> None:
        if change.name == "response" and self.member is not None:
            self.member = None  # each response has its own, and this comes back here
            return
        if change.name in ("response", "member"):
            self._subject = Subject(self._prepared, self.response, self.member)
        if change.name in ("response", "member", "selection"):
            self._series = Series(self._subject, self._positions(self.selection))
        self._redraw()

    # Drawing

    @property
    def _scene(self) -> Scene:
        row, origin = (self._subject.times.get_loc(time) for time in (self.time, self.origin))
        width = max(self._sensor.width, LEAST_WIDTH)
        return Scene(self._series, self.horizon, row, width, origin, self.what_if)

    def _redraw(self, _: object = None) -> None:
        self._show_controls()
        self._title.value = heading_html(self._subject, self._where())
        glance, problems = attempt(partial(self._overview.html, self._scene, self.overview))
        self._glance.value = glance or ""
        cautions, failures = attempt(partial(cautions_html, self._series))
        self._cautions = [*problems, cautions or Markup(), *failures]
        self._shown, self._messages = self._draw_tab(self.tab)
        self._show_messages()

    def _show_controls(self) -> None:
        self._following = True  # or the first picker to move would undo the others
        for dim, position in self._series.positions.items():
            self._pickers[dim].position = position
        self._following = False
        for name, options in self._options().items():
            self._choices[name].show(options, getattr(self, name))
        self._tabs.selected_index = list(self._pages).index(self.tab)

    def _draw_tab(self, name: str) -> tuple[Markup, list[Markup]]:
        page = self._pages[name]

        def draw() -> Markup:
            return Markup() if page.needs_data and self._series.is_empty else page.draw(self._scene)

        view, messages = attempt(draw)
        if not view:
            page.clear()
        return view or Markup(), messages

    def _show_messages(self, _: object = None) -> None:
        typed = [note(p.problem, kind="error") for p in self._pickers.values() if p.problem]
        self._message.value = joined(dict.fromkeys([*typed, *self._cautions, *self._messages]))

    def _top(self) -> tuple[Markup, Markup]:
        return Markup(self._title.value), Markup(self._glance.value)

    def _where(self) -> str:
        labels = [
            f"{dim} {control.text(control.position)}" for dim, control in self._pickers.items()
        ]
        return ", ".join([f"step {self.horizon}", *labels])


def _require(what: str, value: str | None, options: Collection[str | None]) -> str | None:
    if value not in options:
        raise ValueError(f"There is no {what} {value!r}. The choices are {list(options)}.")
    return value


def _with_shared_learners_fitted(prepared: Prepared) -> Prepared:
    """Fit a lazy model once if its pools span the data: each series would fit them again."""
    model = prepared.model
    if model is None or not model.is_lazy or set(model.learner_dims) & set(prepared.data.dims):
        return prepared
    return prepared.data.direct.prepare(
        model.compute(), history=prepared.history, future=prepared.future
    )

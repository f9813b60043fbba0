"""The inspector: its state, its controls and its tabs."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any

import ipywidgets as widgets
import pandas as pd
import traitlets

from xforecast import Prepared
from xforecast_widgets import charts
from xforecast_widgets.controls import caption, close_all, picker, styled
from xforecast_widgets.markup import Markup, counted, joined, note, tag
from xforecast_widgets.matrix import Matrix
from xforecast_widgets.rows import RowsTab
from xforecast_widgets.series import Series, first_with_data, row_at

STYLE = tag("style", Markup(files(__package__).joinpath("style.css").read_text("utf-8")))
CLASSES = ("xf-inspector", "mathjax_ignore", "tex2jax_ignore")


class Inspector(widgets.VBox):
    """A notebook widget that shows what each learner sees, from ``ds.direct.inspect``.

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
        Dimensions left out of an assignment stay as they are.
    time
        The target time of the chosen row. Setting it goes to the first row at or after it.
    tab : str
        ``"Table"``, ``"Steps"``, and with a model ``"Predictions"``, ``"Errors"`` or
        ``"Learner"``.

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

    def __init__(self, prepared: Prepared) -> None:
        super().__init__()
        prepared = prepared[prepared.response_names[0]]
        response = prepared.data[prepared.response_name]
        self._prepared = prepared = _with_shared_learners_fitted(prepared)
        self._pickers = {
            dim: picker(dim, response.get_index(dim), position)
            for dim, position in first_with_data(response, prepared.dim).items()
        }
        self._rows, matrix = RowsTab(prepared.times), Matrix(prepared)
        self._views: dict[str, Callable[[Series, int, int], Markup]] = {
            "Table": self._rows.draw,
            "Steps": lambda series, step, row: matrix.html(step),
            **(charts.VIEWS if prepared.model else {}),
        }
        self._title, self._message = widgets.HTML(), widgets.HTML()
        pages = [self._rows, *(widgets.HTML() for _ in range(len(self._views) - 1))]
        self._tabs = widgets.Tab(pages, titles=tuple(self._views))
        slider = styled(widgets.SelectionSlider(options=prepared.horizon), "xf-horizon")
        steps = styled(widgets.HBox([caption("Step"), slider]), "xf-control")
        controls = styled(widgets.HBox([steps, *self._pickers.values()]), "xf-controls")
        style = styled(widgets.HTML(STYLE), "xf-style")
        self.children = (style, self._title, controls, self._message, self._tabs)
        styled(self, *CLASSES)

        self.horizon, self.selection, self.time = prepared.horizon[0], {}, prepared.times[-1]
        self._series = Series(prepared, self._positions())
        traitlets.link((self, "horizon"), (slider, "value"))
        for dim, control in self._pickers.items():
            control.observe(partial(self._picked, dim), "position")
        self._rows.observe(lambda c: setattr(self, "time", prepared.times[c.new]), "row")
        self._tabs.observe(
            lambda change: setattr(self, "tab", self._tabs.titles[change.new]), "selected_index"
        )
        self._follow = False
        self.observe(self._changed, ["horizon", "selection", "time", "tab"])
        self._redraw()

    @property
    def table(self) -> pd.DataFrame:
        """The table on show, with all its pages: the predictors, then the response."""
        return self._series.prepared.frame(self.horizon)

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
        for name in self._views:
            view, messages = self._attempt(name)
            state: dict[str, Any] = {"open": "open"} if name == self.tab else {}
            sections.append(tag("details", tag("summary", name), messages, view, **state))
        return self._static(*sections)

    def close(self) -> None:
        """Remove the widget from the page, and release its controls."""
        close_all(self)
        super().close()

    def __repr__(self) -> str:
        return f"<Inspector of {self._prepared.response_name}: {self._where()}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        static = self._static(Markup(self._message.value), self._shown)
        return {**super()._repr_mimebundle_(**options), "text/html": static}

    # State

    @traitlets.validate("horizon")
    def _valid_horizon(self, proposal: traitlets.Bunch) -> int:
        self._prepared.columns(0 if proposal.value is None else proposal.value)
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
        return self._prepared.times[row_at(self._prepared.times, proposal.value)]

    @traitlets.validate("tab")
    def _valid_tab(self, proposal: traitlets.Bunch) -> str:
        if proposal.value not in self._views:
            raise ValueError(f"There is no tab {proposal.value!r}. They are {list(self._views)}.")
        return proposal.value

    def _positions(self, labels: Mapping[Hashable, Any] | None = None) -> dict[Hashable, int]:
        found = {dim: self._pickers[dim].find(label) for dim, label in (labels or {}).items()}
        return {dim: found.get(dim, control.position) for dim, control in self._pickers.items()}

    def _picked(self, dim: Hashable, _: traitlets.Bunch) -> None:
        if not self._follow:
            self.selection = {dim: self._pickers[dim].label}

    def _changed(self, change: traitlets.Bunch) -> None:
        if change.name == "selection":
            positions = self._positions(change.new)
            self._series = Series(self._prepared, positions)
            self._follow = True  # or the first control to move would undo the others
            for dim, position in positions.items():
                self._pickers[dim].position = position
            self._follow = False
        self._rows.row = row_at(self._prepared.times, self.time)
        self._tabs.selected_index = list(self._views).index(self.tab)
        self._redraw()

    # Drawing

    def _redraw(self) -> None:
        self._title.value = self._heading()
        self._shown, self._message.value = self._attempt(self.tab)
        page = self._tabs.children[self._tabs.selected_index]
        if page is not self._rows:
            page.value = self._shown
        elif not self._shown:
            page.clear()

    def _attempt(self, tab: str) -> tuple[Markup, Markup]:
        """Draw a tab, and say what went wrong. A notebook hides what a callback raises."""
        view, messages = Markup(), []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                view = self._views[tab](self._series, self.horizon, self._rows.row)
            except Exception as error:
                messages.append(note(tag("b", f"{type(error).__name__}: "), error, kind="error"))
        texts = dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, UserWarning))
        return view, joined([*messages, *(note(text, kind="warning") for text in texts)])

    def _where(self) -> str:
        labels = [f"{dim} {control.text}" for dim, control in self._pickers.items()]
        return ", ".join([f"step {self.horizon}", *labels])

    def _heading(self) -> Markup:
        prepared, model = self._prepared, self._prepared.model
        n_series = prepared.data[prepared.response_name].size // len(prepared.times)
        facts = [f"{n_series:,} series", counted(len(prepared.times), "time")]
        if model is None:
            facts.append("not fitted")
        elif len(model.members) > 1:
            facts.append(f"the leading one of {len(model.members)} combined models")
        return tag(
            "div",
            tag("b", prepared.response_name),
            tag("span", self._where(), cls="xf-where"),
            tag("span", " · ".join(facts), cls="xf-aside"),
            cls="xf-heading",
        )

    def _static(self, *parts: Markup) -> str:
        classes = " ".join([*CLASSES, "xf-static"])
        return str(tag("div", STYLE, self._heading(), *parts, cls=classes))


def _with_shared_learners_fitted(prepared: Prepared) -> Prepared:
    """Fit a lazy model once if its pools span the data: each series would fit them again."""
    model = prepared.model
    if model is None or not model.is_lazy or set(model.learner_dims) & set(prepared.data.dims):
        return prepared
    return prepared.data.direct.prepare(model.compute(), history=prepared.history)

"""The first tab: a timeline of the chosen row, over a page of the table."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import ipywidgets as widgets
import pandas as pd
import traitlets

from xforecast_widgets.controls import styled
from xforecast_widgets.markup import Markup, joined, note, stamp_texts, tag
from xforecast_widgets.series import Series, row_at
from xforecast_widgets.table import PAGE_ROWS, column_pages, legend_html, page_of, table_html
from xforecast_widgets.timeline import timeline_html


class RowsTab(widgets.VBox):
    """Pages through the rows. ``row`` is the position of the chosen one."""

    row = traitlets.Int()

    def __init__(self, times: pd.Index) -> None:
        super().__init__()
        self._times, self.row = times, len(times) - 1
        self._redraw: Callable[[], object] | None = None
        self._timeline, self._legend, self._problem = (widgets.HTML() for _ in range(3))
        self._table = styled(widgets.HTML(), "xf-scroll")
        self._place = styled(widgets.HTML(), "xf-place")
        # Transparent buttons lie over the stamps, so that a row can be clicked without any script.
        picks = [
            self._button("", "Show this row on the timeline", partial(self._on_page, place))
            for place in range(min(PAGE_ROWS, len(times)))
        ]
        moves = [
            self._button("«", "First page", lambda: 0),
            self._button("\u2039", "Previous page", lambda: self.row - PAGE_ROWS),
            self._button("\u203a", "Next page", lambda: self.row + PAGE_ROWS),
            self._button("»", "Last page", lambda: len(times) - 1),
        ]
        (example,) = stamp_texts(times[:1], times[:64])
        jump = widgets.Text(placeholder=f"Go to, as {example}", continuous_update=False)
        jump.observe(self._on_jump, "value")
        self._columns = styled(widgets.Dropdown(tooltip="Columns on show"), "xf-columns")
        self._columns.observe(lambda _: self._redraw and self._redraw(), "index")
        pager = [*moves, self._place, self._columns, styled(jump, "xf-jump")]
        self.children = (
            self._timeline,
            styled(widgets.Box([self._table, styled(widgets.VBox(picks), "xf-picks")]), "xf-sheet"),
            styled(widgets.HBox(pager), "xf-pager"),
            self._problem,
            self._legend,
        )

    def draw(self, series: Series, step: int, row: int) -> Markup:
        """Show a row and its page, and return the same without the controls."""
        self._redraw = None
        names, kept = column_pages(series.prepared.columns(step)), self._columns.index or 0
        self._columns.options = names
        self._columns.index = kept if names else None
        self._columns.layout.display = None if len(names) > 1 else "none"
        self._redraw = partial(self.draw, series, step, row)

        rows = page_of(row, len(self._times))
        page = series.prepared.frame(step, rows)
        values = page.to_numpy(object)[row - rows.start]
        timeline = timeline_html(series, step, self._times[row], values)
        table = table_html(series, step, page, rows.start, row, kept)
        legend = legend_html(series, step)
        self._timeline.value, self._table.value, self._legend.value = timeline, table, legend
        self._place.value = f"Rows {rows.start + 1:,} to {rows.stop:,} of {len(self._times):,}"
        self._problem.value = ""
        return joined([timeline, tag("div", table, cls="xf-scroll"), legend])

    def clear(self) -> None:
        """Empty the tab, so that after an error the previous series' table is not left on show."""
        self._redraw = None
        self._timeline.value = self._table.value = self._legend.value = ""

    def _on_page(self, place: int) -> int:
        return page_of(self.row, len(self._times)).start + place

    def _button(self, text: str, tooltip: str, goal: Callable[[], int]) -> widgets.Button:
        button = widgets.Button(description=text, tooltip=tooltip)
        button.on_click(lambda _: setattr(self, "row", min(max(goal(), 0), len(self._times) - 1)))
        return button

    def _on_jump(self, change: traitlets.Bunch) -> None:
        self._problem.value = ""
        if text := change.new.strip():
            try:
                self.row = row_at(self._times, text)
            except ValueError as error:
                self._problem.value = note(error, kind="error")

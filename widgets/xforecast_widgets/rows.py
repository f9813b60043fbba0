"""The first tab: a timeline of the chosen row, over a page of the table."""

from __future__ import annotations

from collections.abc import Callable

import ipywidgets as widgets
import pandas as pd
import traitlets

from xforecast_widgets.controls import Choice, styled
from xforecast_widgets.markup import Markup, joined, note, stamp_texts
from xforecast_widgets.members import whose_html
from xforecast_widgets.pages import Page
from xforecast_widgets.series import Scene
from xforecast_widgets.table import (
    PAGE_ROWS,
    column_pages,
    legend_html,
    page_of,
    read_page,
    table_html,
    units_html,
)
from xforecast_widgets.timeline import timeline_html
from xforecast_widgets.times import row_at


class RowsPage(Page):
    """Pages through the rows. It asks for another by calling ``go_to`` with its position."""

    def __init__(self, times: pd.Index, go_to: Callable[[int], object]) -> None:
        self._times, self._go_to, self._column_page = times, go_to, 0
        self._problem, self._legend = widgets.HTML(), widgets.HTML()
        self._place = styled(widgets.HTML(), "xf-place")
        moves = [
            self._button("«", "First page", -len(times)),
            self._button("\u2039", "Previous page", -PAGE_ROWS),
            self._button("\u203a", "Next page", PAGE_ROWS),
            self._button("»", "Last page", len(times)),
        ]
        (example,) = stamp_texts(times[:1], times[:64])
        jump = widgets.Text(placeholder=f"Go to, as {example}", continuous_update=False)
        jump.observe(self._on_jump, "value")
        self._columns = Choice(
            "Columns", styled(widgets.Dropdown(), "xf-columns"), self._on_columns
        )
        pager = widgets.HBox([*moves, self._place, self._columns, styled(jump, "xf-jump")])
        super().__init__(self._rows_html, styled(pager, "xf-pager"), self._problem, self._legend)

    def draw(self, scene: Scene) -> Markup:
        """Show a row and its page, and return the same without the controls."""
        self._scene, self._problem.value = scene, ""
        shown = super().draw(scene)
        self._legend.value = legend_html(scene)
        return joined([shown, Markup(self._legend.value)])

    def _rows_html(self, scene: Scene) -> Markup:
        rows = page_of(scene.row, len(self._times))
        columns, page = read_page(scene, rows)
        names = column_pages(columns)
        self._column_page = min(self._column_page, max(len(names) - 1, 0))
        self._columns.show(zip(names, range(len(names)), strict=True), self._column_page)
        self._place.value = f"Rows {rows.start + 1:,} to {rows.stop:,} of {len(self._times):,}"
        timeline = timeline_html(scene, columns, page.to_numpy(object)[scene.row - rows.start])
        table = table_html(scene, columns, page, rows.start, self._column_page)
        return joined([whose_html(scene, "table"), timeline, units_html(scene), table])

    def _button(self, text: str, tooltip: str, move: int) -> widgets.Button:
        button, last = widgets.Button(description=text, tooltip=tooltip), len(self._times) - 1
        button.on_click(lambda _: self._go_to(min(max(self._scene.row + move, 0), last)))
        return button

    def _on_columns(self, number: int) -> None:
        self._column_page = number
        self.draw(self._scene)

    def _on_jump(self, change: traitlets.Bunch) -> None:
        self._problem.value = ""
        if text := change.new.strip():
            try:
                self._go_to(row_at(self._times, text))
                change.owner.value = ""  # or typing the same time again would be no change
            except ValueError as error:
                self._problem.value = note(error, kind="error")

"""What a tab holds: a view, and any controls of its own."""

from __future__ import annotations

from collections.abc import Callable

import ipywidgets as widgets

from xforecast_widgets.controls import reveal
from xforecast_widgets.markup import Markup
from xforecast_widgets.series import Scene


class Page(widgets.VBox):
    """Shows what a function draws, over some controls."""

    #: Whether it has nothing to show for a series with no values.
    needs_data = True

    def __init__(self, view: Callable[[Scene], Markup], *controls: widgets.DOMWidget) -> None:
        self._view, self._html = view, widgets.HTML()
        super().__init__([self._html, *controls])

    def draw(self, scene: Scene) -> Markup:
        """Show the view, and return it without the controls."""
        self._html.value = shown = self._view(scene)
        for child in self.children:
            reveal(child, True)
        return shown

    def clear(self) -> None:
        """Empty the tab, so that the previous series is not left on show."""
        self._html.value = ""
        for child in self.children:
            reveal(child, False)


class ModelPage(Page):
    """Shows what is the same for every series."""

    needs_data = False

"""Small things that all controls share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import ipywidgets as widgets
import traitlets

from xforecast_widgets.markup import tag

Widget = TypeVar("Widget", bound=widgets.DOMWidget)


def styled(widget: Widget, *classes: str) -> Widget:
    """Give a widget CSS classes."""
    for name in classes:
        widget.add_class(name)
    return widget


def caption(text: object) -> widgets.HTML:
    """Label a control. A widget's own description would typeset ``$x$`` as mathematics."""
    return styled(widgets.HTML(tag("span", text)), "xf-caption")


def reveal(widget: widgets.DOMWidget, wanted: object) -> None:
    """Show a widget or hide it."""
    widget.layout.display = None if wanted else "none"


class Choice(widgets.HBox):
    """A captioned list, slider or row of buttons, which reports only what the user chooses."""

    def __init__(
        self, name: object, control: widgets.ValueWidget, chosen: Callable[[Any], object]
    ) -> None:
        super().__init__([caption(name), control])
        self._control, self._chosen, self._showing = control, chosen, False
        control.observe(self._on_change, "index")
        styled(self, "xf-control")

    def show(self, options: Iterable[tuple[str, Any]], value: Any) -> None:
        """Offer (text, value) options. With fewer than two, there is nothing to choose."""
        pairs = list(options)
        reveal(self, len(pairs) > 1)
        if pairs:
            self._values = [option for _, option in pairs]
            self._showing = True  # setting options selects the first
            self._control.options = tuple(text for text, _ in pairs)
            self._control.index = self._values.index(value)
            self._showing = False

    def _on_change(self, change: traitlets.Bunch) -> None:
        if not self._showing:
            self._chosen(self._values[change.new])


def close_all(widget: widgets.Widget) -> None:
    """Close what a widget holds. ipywidgets keeps every open widget alive."""
    parts = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*getattr(widget, "children", ()), *filter(None, parts)):
        close_all(part)
        part.close()

"""Controls that each choose one position: along a series dimension, or among a table's rows."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import TypeVar

import ipywidgets as widgets
import numpy as np
import pandas as pd
import traitlets
import xarray as xr

from xforecast_widgets.markup import tag

MOST_LISTED = 200  # names sent to the browser at a time
FEW = 8  # a list this short has no search box
Widget = TypeVar("Widget", bound=widgets.DOMWidget)


def styled(widget: Widget, *classes: str) -> Widget:
    """Give a widget CSS classes."""
    for name in classes:
        widget.add_class(name)
    return widget


def caption(text: object) -> widgets.HTML:
    """Label a control. A widget's own description would typeset ``$x$`` as mathematics."""
    return styled(widgets.HTML(tag("span", text)), "xf-caption")


class Picker(widgets.HBox):
    """Chooses a label along a dimension. ``position`` is its place in the data."""

    position = traitlets.Int()

    def __init__(self, dim: Hashable, labels: pd.Index, position: int) -> None:
        super().__init__()
        self.dim, self.labels, self.position = dim, labels, position
        styled(self, "xf-control")

    @property
    def label(self) -> Hashable:
        """The chosen label."""
        return self.labels[self.position]

    @property
    def text(self) -> str:
        """The chosen label, written out."""
        return str(self.label)

    def find(self, label: object) -> int:
        """Return a label's position."""
        wanted = pd.Index(
            [label.values[()] if isinstance(label, xr.DataArray | xr.Variable) else label]
        )
        if self.labels.dtype == np.float32 and wanted.dtype.kind == "f":
            wanted = wanted.astype(np.float32)
        if (position := int(self.labels.get_indexer(wanted)[0])) < 0:
            some = ", ".join(map(str, self.labels[:5].values)) + ", ..." * (len(self.labels) > 5)
            raise ValueError(f"{self.dim!r} has no label {label!r}. It has {some}.")
        return position


class NumberPicker(Picker):
    """A slider through the sorted labels, and a box that goes to the one nearest to a number."""

    def __init__(self, dim: Hashable, labels: pd.Index, position: int) -> None:
        super().__init__(dim, labels, position)
        self._order = np.asarray(labels.argsort())
        self._ranks = np.argsort(self._order)
        self._spacing = float(np.diff(labels.values[self._order]).min(initial=1))
        self.slider = widgets.IntSlider(max=len(labels) - 1, readout=False)
        self.box = styled(widgets.Text(continuous_update=False), "xf-number")
        self.children = (caption(dim), self.slider, self.box)
        self._show()
        self.observe(self._show, "position")
        self.slider.observe(self._on_slide, "value")
        self.box.observe(self._on_type, "value")

    @property
    def text(self) -> str:
        """The chosen label, rounded to a thousandth of the labels' spacing to hide float error."""
        if self.labels.dtype.kind != "f" or not self._spacing > 0:
            return str(self.label)
        decimals = 3 - int(np.floor(np.log10(self._spacing)))
        return np.format_float_positional(
            round(float(self.labels[self.position]), decimals) + 0, trim="-"
        )

    def _show(self, _: object = None) -> None:
        self.slider.value = self._ranks[self.position]
        self.box.value = self.text

    def _on_slide(self, change: traitlets.Bunch) -> None:
        self.position = int(self._order[change.new])

    def _on_type(self, change: traitlets.Bunch) -> None:
        number = pd.to_numeric(change.new, errors="coerce")
        if np.isfinite(number) and change.new != self.text:
            self.position = int(np.nanargmin(np.abs(self.labels.to_numpy(float) - number)))
        self._show()


class NamePicker(Picker):
    """A list of names, with a search box if it is long."""

    def __init__(self, dim: Hashable, labels: pd.Index, position: int) -> None:
        super().__init__(dim, labels, position)
        self.list = widgets.Dropdown()
        self.search = styled(widgets.Text(placeholder=f"Search {len(labels):,}"), "xf-search")
        self.search.layout.display = "none" if len(labels) <= FEW else None
        self.children = (caption(dim), self.list, self.search)
        self._matches = np.arange(min(len(labels), MOST_LISTED))
        self._show()
        self.observe(self._show, "position")
        self.list.observe(self._on_choose, "value")
        self.search.observe(self._on_search, "value")

    @cached_property
    def _names(self) -> pd.Index:
        return self.labels.map(str).str.lower()

    def _show(self, _: object = None) -> None:
        self._updating = True  # setting options selects the first, which must be ignored
        listed = np.union1d(self._matches, [self.position]).tolist()
        self.list.options = list(zip(map(str, self.labels[listed]), listed, strict=True))
        self.list.value = self.position
        self._updating = False

    def _on_choose(self, change: traitlets.Bunch) -> None:
        if not self._updating:
            self.position = change.new

    def _on_search(self, change: traitlets.Bunch) -> None:
        text = change.new.strip().lower()
        exact = np.flatnonzero(self._names == text)
        self._matches = np.flatnonzero(self._names.str.contains(text, regex=False))[:MOST_LISTED]
        found = len(self._matches) > 0
        (self.search.remove_class if found else self.search.add_class)("xf-unmatched")
        if text and found and (len(exact) or self.position not in self._matches):
            self.position = int([*exact, *self._matches][0])
        self._show()


def picker(dim: Hashable, labels: pd.Index, position: int) -> NumberPicker | NamePicker:
    """Make the control that suits a dimension's labels."""
    return (NumberPicker if labels.dtype.kind in "iuf" else NamePicker)(dim, labels, position)


def close_all(widget: widgets.Widget) -> None:
    """Close what a widget holds. ipywidgets keeps every open widget alive."""
    parts = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*getattr(widget, "children", ()), *filter(None, parts)):
        close_all(part)
        part.close()

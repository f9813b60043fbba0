"""Controls that each choose a label along one series dimension."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

import ipywidgets as widgets
import numpy as np
import pandas as pd
import traitlets
import xarray as xr

from xforecast_widgets.controls import caption, reveal, styled
from xforecast_widgets.rulers import Ruler, map_dims

MOST_LISTED = 200  # names sent to the browser at a time
FEW = 8  # a list this short has no search box


class Picker(widgets.HBox):
    """``position`` is the label's place in the data. ``problem`` says why typing chose none."""

    position = traitlets.Int()
    problem = traitlets.Unicode()

    def __init__(self, response: xr.DataArray, dim: Hashable, position: int) -> None:
        super().__init__()
        self.dim, self.labels, self.position = dim, response.get_index(dim), position
        self._ruler = Ruler(response, dim) if self.labels.dtype.kind in "iuf" else None
        self.observe(lambda _: setattr(self, "problem", ""), "position")
        styled(self, "xf-control")

    def text(self, position: int) -> str:
        """Write a label."""
        if isinstance(self.labels, pd.MultiIndex):
            return " / ".join(map(str, self.labels[position]))
        return self._ruler.text(position) if self._ruler else str(self.labels[position])

    def name(self, position: int) -> str:
        """Write a label so that it makes sense alone: a bare number follows its dimension."""
        return f"{self.dim} " * bool(self._ruler) + self.text(position)

    def find(self, label: object) -> int:
        """Return a label's position."""
        label = label.values[()] if isinstance(label, xr.DataArray | xr.Variable) else label
        if self._ruler:
            return self._ruler.find(label)
        if (position := int(self.labels.get_indexer(pd.Index([label]))[0])) < 0:
            some = ", ".join(map(str, self.labels[:5].values)) + ", ..." * (len(self.labels) > 5)
            raise ValueError(f"{self.dim!r} has no label {label!r}. It has {some}.")
        return position

    def _go_to(self, typed: str) -> None:
        try:
            self.position = self.find(typed)
        except ValueError as error:
            self.problem = str(error)


class NumberPicker(Picker):
    """A slider through the labels in order, and a box to type one in."""

    def __init__(self, response: xr.DataArray, dim: Hashable, position: int) -> None:
        super().__init__(response, dim, position)
        self.slider = widgets.IntSlider(max=len(self.labels) - 1, readout=False)
        self.box = styled(widgets.Text(continuous_update=False), "xf-number")
        self.children = (caption(dim), self.slider, self.box)
        self._show()
        self.observe(self._show, "position")
        self.slider.observe(self._on_slide, "value")
        self.box.observe(self._on_type, "value")

    def _show(self, _: object = None) -> None:
        assert self._ruler
        self.slider.value = self._ruler.ranks[self.position]
        self.box.value = self.text(self.position)

    def _on_slide(self, change: traitlets.Bunch) -> None:
        assert self._ruler
        self.position = int(self._ruler.order[change.new])

    def _on_type(self, change: traitlets.Bunch) -> None:
        if change.new != self.text(self.position):
            self.problem = ""
            self._go_to(change.new)
            self._show()


class NamePicker(Picker):
    """A list of labels with the names of their side coordinates, and a search of them all."""

    def __init__(self, response: xr.DataArray, dim: Hashable, position: int) -> None:
        super().__init__(response, dim, position)
        self._sides = _side_names(response, dim)
        self.list = styled(widgets.Dropdown(), "xf-labels")
        self.search = styled(widgets.Text(placeholder=f"Search {len(self.labels):,}"), "xf-search")
        reveal(self.search, len(self.labels) > FEW)
        self.children = (caption(dim), self.list, self.search)
        self._matches = np.arange(min(len(self.labels), MOST_LISTED))
        self._show()
        self.observe(self._show, "position")
        self.list.observe(self._on_choose, "value")
        self.search.observe(self._on_search, "value")

    @cached_property
    def _searched(self) -> list[pd.Index]:
        return [pd.Index(names).map(str).str.lower() for names in (self.labels, *self._sides)]

    def _show(self, _: object = None) -> None:
        self._updating = True  # setting options selects the first, which must be ignored
        self.list.options = [
            (" · ".join([self.text(at), *(str(names[at]) for names in self._sides)]), at)
            for at in np.union1d(self._matches, [self.position]).tolist()
        ]
        self.list.value = self.position
        self._updating = False

    def _on_choose(self, change: traitlets.Bunch) -> None:
        if not self._updating:
            self.position = change.new

    def _on_search(self, change: traitlets.Bunch) -> None:
        text, self.problem = change.new.strip().lower(), ""
        if self._ruler and text.isdigit():  # store 99 is not store 199
            self._go_to(text)
            return
        exact = np.concatenate([np.flatnonzero(names == text) for names in self._searched])
        within = np.any([names.str.contains(text, regex=False) for names in self._searched], axis=0)
        self._matches = np.flatnonzero(within)[:MOST_LISTED]
        if not within.any():
            self.problem = f"No label of {self.dim!r} contains {change.new.strip()!r}."
        elif text and self.position not in (best := exact if len(exact) else self._matches):
            self.position = int(best[0])
        self._show()


def picker(response: xr.DataArray, dim: Hashable, position: int) -> Picker:
    """Make the control that suits a dimension's labels."""
    named = _side_names(response, dim) and dim not in map_dims(response)
    numbered = response.get_index(dim).dtype.kind in "iuf" and not named
    return (NumberPicker if numbered else NamePicker)(response, dim, position)


def _side_names(response: xr.DataArray, dim: Hashable) -> list[np.ndarray]:
    """List the coordinates that give names along a dimension, besides its own labels."""
    sides = [c for name, c in response.coords.items() if name not in response.indexes]
    return [c.values for c in sides if c.dims == (dim,) and c.dtype.kind in "OUT"]

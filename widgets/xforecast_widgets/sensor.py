"""The inspector's only script, which reports its width and its clicks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import anywidget
import traitlets

FIRST_WIDTH = 700  # until a browser reports its own, and so of every page that has no kernel


class Click(NamedTuple):
    """The numbers of a clicked element, and how far across and down it the click was, of 1."""

    numbers: tuple[int, ...]
    x: float
    y: float


def clickable(kind: str, *numbers: int) -> dict[str, Any]:
    """Return the attributes that make an element report a `Click`, by mouse or by keyboard."""
    return {"data_pick": " ".join(map(str, (kind, *numbers))), "tabindex": 0}


class Sensor(anywidget.AnyWidget):
    """An empty line in the inspector. It calls the handler for each kind of `clickable`."""

    _esm = files(__package__).joinpath("sensor.js").read_text("utf-8")
    width = traitlets.Int(FIRST_WIDTH).tag(sync=True)

    def __init__(self, handlers: Mapping[str, Callable[[Click], object]]) -> None:
        super().__init__()
        self._handlers = handlers
        self.add_class("xf-sensor")
        self.on_msg(self._on_click)

    def _on_click(self, _: object, message: dict[str, Any], buffers: object) -> None:
        kind, *numbers = message["pick"].split()
        self._handlers[kind](Click(tuple(map(int, numbers)), message["x"], message["y"]))

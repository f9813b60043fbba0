"""All series at a glance, above the tabs: a grid's map, or a panel's list."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np

from xforecast_widgets.maps import Map
from xforecast_widgets.markup import Markup, tag
from xforecast_widgets.pickers import Picker
from xforecast_widgets.ranking import ranking_html
from xforecast_widgets.rulers import Ruler, map_dims
from xforecast_widgets.sample import Sample
from xforecast_widgets.series import Scene
from xforecast_widgets.subject import Subject


class Overview:
    """Keeps the latest sample of each kind, so that choosing a series reads no other.

    Attributes
    ----------
    options : list of (text, kind)
        What it can show. The kind None is nothing.
    """

    def __init__(self, subject: Subject, pickers: Mapping[Hashable, Picker]) -> None:
        self._pickers, self.page = pickers, 0
        self._samples: dict[str, tuple[object, Sample]] = {}
        dims = map_dims(subject.response.isel({subject.dim: 0}, drop=True))
        self.map = Map(*(Ruler(subject.response, dim) for dim in dims)) if dims else None
        self.options: list[tuple[str, str | None]] = [("Hide", None)]
        self.options += [("Data", "data")] if self.map else []
        if subject.model and subject.response.size > len(subject.times):
            self.options.append(("Skill" if self.map else "Worst first", "skill"))

    def html(self, scene: Scene, kind: str | None) -> Markup:
        """Draw the series' data or their skill."""
        if kind is None:
            return Markup()
        sample = self._sample(scene, kind)
        if self.map:
            drawn = self.map.html(scene, sample, kind == "skill")
        else:
            drawn = ranking_html(scene, sample, self._pickers, self.page)
        return tag("div", drawn, cls="xf-overview")

    def _sample(self, scene: Scene, kind: str) -> Sample:
        every = {dim: np.arange(len(picker.labels)) for dim, picker in self._pickers.items()}
        orders = self.map.orders if self.map else every
        fixed = {dim: at for dim, at in scene.series.positions.items() if dim not in orders}
        key = scene.subject, fixed
        if kind not in self._samples or self._samples[kind][0] != key:
            self._samples[kind] = key, Sample(scene.subject, orders, fixed, kind == "skill")
        return self._samples[kind][1]

"""The picture of one row: its origin, its target, and the time each predictor is read from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from xforecast import Column, Prepared
from xforecast_widgets.chips import bars_chip, chip
from xforecast_widgets.markup import (
    BOLD,
    Markup,
    counted,
    picture,
    role_class,
    runs,
    shortened,
    tag,
    text_width,
    value_text,
)
from xforecast_widgets.series import Scene

LANE, LINE = 25, 14  # the heights of a lane and of a line of text
LONGEST_GAP = 3  # unread times that are drawn before the axis is broken
MOST_ALIKE = 4  # more modes or neighbours than this share a lane
Reads = list[tuple[Column, object]]


class Scale:
    """Maps offsets from the origin to x positions.

    Long runs of times that no column reads are shortened. The past gets 30% to 75% of the width.
    """

    def __init__(self, offsets: Sequence[int], last_step: int, left: float, right: float) -> None:
        self.left = left
        self.offsets = np.union1d(offsets, np.arange(last_step + 1))
        self.breaks = self.offsets[:-1][np.diff(self.offsets) > LONGEST_GAP]
        places = np.r_[0, np.minimum(np.diff(self.offsets), LONGEST_GAP).cumsum()]
        places -= places[self.offsets == 0]
        n_past, n_future, room = 1 - places[0], places[-1], right - left
        share = float(np.clip(n_past / (n_past + n_future), 0.3, 0.75))
        self._pitches = share * room / n_past, (1 - share) * room / n_future
        self.now = left + share * room
        self._x = self.now + (places - 0.5) * np.where(places > 0, *self._pitches[::-1])

    def __call__(self, offset: float) -> float:
        """Return the middle of a time."""
        return float(np.interp(offset, self.offsets, self._x))

    def pitch(self, offset: int) -> float:
        """Return the width of one time."""
        return float(self._pitches[int(offset > 0)])

    def extent(self, first: int, last: int) -> tuple[float, float]:
        """Return the left edge and the width of a shape that covers these times."""
        before, after = (max(min(self.pitch(at) - 3, 56) / 2, 2.0) for at in (first, last))
        return self(first) - before, self(last) - self(first) + before + after


def timeline_html(scene: Scene, columns: Sequence[Column], values: Iterable[object]) -> Markup:
    """Draw the chosen row, with a lane for each variable."""
    prepared, step, width = scene.series.tables, scene.learner_step, scene.width
    time, lanes = scene.subject.times[scene.row], _lanes(columns, values)
    read = [at for column in columns if column.span for at in _offset_range(column, prepared, step)]
    # Include the first step's offsets too, so that the axis stays put as the step changes.
    read += [column.offset for column in prepared.columns(prepared.horizon[0])]
    left = min(max(text_width(name, BOLD) for name, _ in lanes) + 12, 0.3 * width)
    flag = _flag_lines("Target", scene.subject.texts([time])[0])
    right = width - max(text_width(line, 12) for line in flag) - 12
    scale = Scale(read, prepared.horizon[-1], left, right)
    texts = scene.subject.texts(prepared.stamps(time, scale.offsets - step))
    stamps = dict(zip(scale.offsets.tolist(), texts, strict=True))

    drawing, top = Drawing(prepared, step, scale, stamps, width), 24 + LINE * len(flag)
    bottom = top + LANE * len(lanes)
    parts = [*drawing.backdrop(top, bottom), *drawing.axis(bottom + 2)]
    for number, ((name, role), reads) in enumerate(lanes.items()):
        shift = f"translate(0 {top + LANE * (number + 0.5)})"
        parts.append(tag("g", *drawing.lane(name, reads), cls=role_class(role), transform=shift))
    label = f"From the origin {stamps[0]}, step {step} predicts {stamps[step]}"
    return picture(*parts, width=width, height=bottom + 24, cls="xf-timeline", aria_label=label)


def _lanes(columns: Sequence[Column], values: Iterable[object]) -> dict[tuple[str, str], Reads]:
    """Group the columns by their lane's name and role."""
    across = {(c.variable, c.role) for c in columns if c.role in ("mode", "neighbour")}
    alike = Counter(role for _, role in across)
    lanes: dict[tuple[str, str], Reads] = {}
    for column, value in zip(columns, values, strict=True):
        name = column.variable if column.span == 1 else column.name
        if alike[column.role] > MOST_ALIKE:
            name = counted(alike[column.role], column.role)
        lanes.setdefault((name, column.role), []).append((column, value))
    return lanes


@dataclass(frozen=True)
class Drawing:
    """Draws the parts of one timeline. ``stamps`` has the text of each offset from the origin."""

    prepared: Prepared
    step: int
    scale: Scale
    stamps: dict[int, str]
    width: int

    def backdrop(self, top: int, bottom: int) -> list[Markup]:
        """Shade the future, and label the origin and the target."""
        origin, target, now = self.scale(0), self.scale(self.step), self.scale.now
        size = {"width": self.width - now, "height": bottom - top + 4}
        parts = [tag("rect", cls="xf-future", x=now, y=top - 2, **size)]
        for x, name in ((origin, "xf-origin"), (target, "xf-target")):
            parts.append(tag("line", cls=name, x1=x, x2=x, y1=top - 12, y2=bottom + 2))
        rise = f"{origin:.1f} 10 {target:.1f} 10 {target:.1f} {top - 14}"
        ahead = f"{counted(self.step, 'step')} ahead"
        return [
            *parts,
            tag("path", cls="xf-arc", d=f"M{origin:.1f} {top - 12}C{rise}"),
            tag("path", cls="xf-arrow", d=f"M{target:.1f} {top - 9}l-4 -8h8z"),
            tag("text", ahead, cls="xf-ahead", x=(origin + target) / 2, y=11),
            _flag("Origin", self.stamps[0], origin - 9, "end"),
            _flag("Target", self.stamps[self.step], target + 9, "start"),
        ]

    def axis(self, y: int) -> list[Markup]:
        """Draw the axis, with its breaks and as many stamps as fit."""
        scale, parts = self.scale, []
        for offset in scale.breaks:
            x = scale(offset) + scale.pitch(offset) * LONGEST_GAP / 2
            parts.append(tag("path", cls="xf-break", d=f"M{x - 5:.1f} {y + 4}l4 -9m2 9l4 -9"))
        taken: list[float] = []
        room = text_width(self.stamps[0], 10.5) + 10
        for offset in (0, self.step, *self.stamps):
            x = min(max(scale(offset), room / 2), self.width - room / 2)
            if all(abs(x - other) >= room for other in taken):
                taken.append(x)
                parts.append(tag("path", cls="xf-break", d=f"M{scale(offset):.1f} {y}v4"))
                parts.append(tag("text", self.stamps[offset], cls="xf-tick", x=x, y=y + 16))
        return [*parts, tag("path", cls="xf-rule", d=f"M{scale.left:.1f} {y}H{self.width}")]

    def lane(self, name: str, reads: Reads) -> list[Markup]:
        """Draw a lane's name, its line and its values."""
        left = self.scale.left
        label = tag("title", name), shortened(name, left - 11, BOLD)
        return [
            tag("text", *label, cls="xf-lane", x=left - 10, y=4),
            tag("path", cls="xf-rule", d=f"M{left:.1f} 0H{self.width}"),
            *self._values(name, reads),
        ]

    def _values(self, name: str, reads: Reads) -> Iterable[Markup]:
        scale, stamps, (first, value) = self.scale, self.stamps, reads[0]
        offsets = sorted({column.offset for column, _ in reads})
        if first.span is None:
            static = first.role == "static"
            width = (self.width - 1 if static else sum(scale.extent(0, 0))) - scale.left
            when = "the same at all times" if static else f"all times to {stamps[0]}"
            yield chip(scale.left, width, f"{name}: {when}", value, f" ({when})")
        elif len(offsets) > 1 and min(map(scale.pitch, offsets)) < 8:
            for start, stop in runs(offsets):
                title = f"{name}: {stamps[start]} to {stamps[stop]}"
                count = sum(start <= column.offset <= stop for column, _ in reads)
                yield chip(*scale.extent(start, stop), title, counted(count, "column"))
        elif len(offsets) < len(reads):
            for at in offsets:
                values = {column.name: value for column, value in reads if column.offset == at}
                yield bars_chip(*scale.extent(at, at), values, stamps[at])
        else:
            if first.role == "response":
                target = scale(self.step)  # whose value may need the room beside it
                others = [scale(other) for other in self.prepared.horizon if scale.pitch(other) > 8]
                others = [x for x in others if not target < x < target + 66]
                yield from (tag("circle", cls="xf-other", cx=x, r=2.5) for x in others)
            for column, value in reads:
                yield from self._value(column, value, alone=len(reads) == 1)

    def _value(self, column: Column, value: object, alone: bool) -> Iterable[Markup]:
        scale, stamps = self.scale, self.stamps
        start, stop = _offset_range(column, self.prepared, self.step)
        when = stamps[stop] if start == stop else f"{stamps[start]} to {stamps[stop]}"
        if _is_issued(column, self.prepared):
            when += f", as issued by {stamps[0]}"
            yield tag("path", cls="xf-issue", d=f"M{scale(0):.1f} 0H{scale(self.step):.1f}")
            yield tag("circle", cls="xf-issue", cx=scale(0), r=3)
        title = f"{column.name} = {value_text(value)}, from {when}"
        x, width = scale.extent(start, stop)
        yield chip(x, width, title, value, beside=alone * (self.width - x - width))


def _is_issued(column: Column, prepared: Prepared) -> bool:
    variable = prepared.data.variables.get(column.variable)
    own = prepared.data[prepared.response_name].dims
    return column.role == "leading" and variable is not None and not set(variable.dims) <= set(own)


def _offset_range(column: Column, prepared: Prepared, step: int) -> tuple[int, int]:
    """Return the first and last offsets of the times that a column describes."""
    if _is_issued(column, prepared):
        return step, step
    return column.offset - (column.span or 1) + 1, column.offset


def _flag_lines(name: str, stamp: str) -> list[str]:
    return [name, *stamp.split(" ", 1)]


def _flag(name: str, stamp: str, x: float, anchor: str) -> Markup:
    _, *rest = _flag_lines(name, stamp)
    lines = tag("tspan", name, font_weight=700), *(tag("tspan", t, x=x, dy=LINE) for t in rest)
    return tag("text", *lines, cls="xf-flag", x=x, y=29, text_anchor=anchor)

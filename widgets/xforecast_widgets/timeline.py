"""The picture of one row: its origin, its target, and the time each predictor is read from."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from xforecast import Column, Prepared
from xforecast_widgets.markup import (
    Markup,
    counted,
    role_class,
    runs,
    shortened,
    tag,
    value_text,
)
from xforecast_widgets.series import Series

WIDTH, TOP, LANE = 920, 52, 25
LONGEST_NAME = 26
LONGEST_GAP = 3  # unread times that are drawn before the axis is broken
LETTER = 6.2  # the width of a digit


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


def timeline_html(series: Series, step: int, time: Hashable, values: Iterable[object]) -> Markup:
    """Draw the row whose target is at ``time``, with a lane for each variable."""
    prepared = series.prepared
    columns = prepared.columns(step)
    lanes: dict[tuple[str, str], list[tuple[Column, object]]] = {}
    for column, value in zip(columns, values, strict=True):
        name = column.variable if column.span == 1 else column.name
        lanes.setdefault((name, column.role), []).append((column, value))
    read = [at for column in columns if column.span for at in _offset_range(column, prepared, step)]
    # Include the first step's offsets too, so that the axis stays put as the step changes.
    read += [column.offset for column in prepared.columns(prepared.horizon[0])]
    left = 18.0 + 7.8 * min(max(len(name) for name, _ in lanes), LONGEST_NAME)
    flag = 7.5 * max(len(series.texts([time])[0]), len("Target"))
    scale = Scale(read, prepared.horizon[-1], left, WIDTH - flag)
    texts = series.texts(prepared.stamps(time, scale.offsets - step))
    stamps = dict(zip(scale.offsets.tolist(), texts, strict=True))

    bottom = TOP + LANE * len(lanes)
    parts = [_backdrop(scale, stamps, step, bottom)]
    for number, ((name, role), reads) in enumerate(lanes.items()):
        lane = _lane(name, reads, prepared, step, scale, stamps)
        shift = f"translate(0 {TOP + LANE * (number + 0.5)})"
        parts.append(tag("g", *lane, cls=role_class(role), transform=shift))
    label = f"From the origin {stamps[0]}, step {step} predicts {stamps[step]}"
    box = f"0 0 {WIDTH} {bottom + 24}"
    return tag("svg", *parts, cls="xf-timeline", viewBox=box, role="img", aria_label=label)


def _is_issued(column: Column, prepared: Prepared) -> bool:
    variable = prepared.data.variables.get(column.variable)
    own = prepared.data[prepared.response_name].dims
    return column.role == "leading" and variable is not None and not set(variable.dims) <= set(own)


def _offset_range(column: Column, prepared: Prepared, step: int) -> tuple[int, int]:
    """Return the first and last offsets of the times that a column describes."""
    if _is_issued(column, prepared):
        return step, step
    return column.offset - (column.span or 1) + 1, column.offset


def _backdrop(scale: Scale, stamps: dict[int, str], step: int, bottom: int) -> Markup:
    """Shade the future, label the origin and the target, and draw the axis."""
    origin, target, y = scale(0), scale(step), bottom + 16
    height = bottom - TOP + 4
    parts = [
        tag("rect", cls="xf-future", x=scale.now, y=TOP - 2, width=WIDTH - scale.now, height=height)
    ]
    for x, name in ((origin, "xf-origin"), (target, "xf-target")):
        parts.append(tag("line", cls=name, x1=x, x2=x, y1=TOP - 12, y2=bottom + 2))
    rise = f"{origin:.1f} 10 {target:.1f} 10 {target:.1f} {TOP - 14}"
    ahead = f"{counted(step, 'step')} ahead"
    parts += [
        tag("path", cls="xf-arc", d=f"M{origin:.1f} {TOP - 12}C{rise}"),
        tag("path", cls="xf-arrow", d=f"M{target:.1f} {TOP - 9}l-4 -8h8z"),
        tag("text", ahead, cls="xf-ahead", x=(origin + target) / 2, y=10),
        _flag("Origin", stamps[0], origin - 9, "end"),
        _flag("Target", stamps[step], target + 9, "start"),
    ]
    for offset in scale.breaks:
        x = scale(offset) + scale.pitch(offset) * LONGEST_GAP / 2
        parts.append(tag("path", cls="xf-break", d=f"M{x - 5:.1f} {bottom + 6}l4 -9m2 9l4 -9"))
    taken: list[float] = []
    room = LETTER * len(stamps[0]) + 10
    for offset in (0, step, *stamps):
        x = max(scale(offset), room / 2)
        if all(abs(x - other) >= room for other in taken):
            taken.append(x)
            parts.append(tag("path", cls="xf-break", d=f"M{scale(offset):.1f} {bottom + 2}v4"))
            parts.append(tag("text", stamps[offset], cls="xf-tick", x=x, y=y + 2))
    parts.append(tag("path", cls="xf-rule", d=f"M{scale.left} {bottom + 2}H{WIDTH}"))
    return tag("g", *parts)


def _flag(name: str, stamp: str, x: float, anchor: str) -> Markup:
    lines = tag("tspan", name, font_weight=700), tag("tspan", stamp, x=x, dy=14)
    return tag("text", *lines, cls="xf-flag", x=x, y=TOP - 23, text_anchor=anchor)


def _lane(
    name: str,
    reads: list[tuple[Column, object]],
    prepared: Prepared,
    step: int,
    scale: Scale,
    stamps: dict[int, str],
) -> list[Markup]:
    first, value = reads[0]
    parts = [
        tag(
            "text",
            tag("title", name),
            shortened(name, LONGEST_NAME),
            cls="xf-lane",
            x=scale.left - 10,
            y=4,
        ),
        tag("path", cls="xf-rule", d=f"M{scale.left} 0H{WIDTH}"),
    ]
    if first.span is None:
        static = first.role == "static"
        width = WIDTH - scale.left if static else sum(scale.extent(0, 0)) - scale.left
        when = "the same at all times" if static else f"all times to {stamps[0]}"
        return [*parts, _chip(scale.left, width, f"{name}: {when}", value, f" ({when})")]
    if first.role == "response":
        others = [scale(other) for other in prepared.horizon if scale.pitch(other) > 8]
        parts += [tag("circle", cls="xf-other", cx=x, r=2.5) for x in others]
    if len(reads) > 1 and min(scale.pitch(column.offset) for column, _ in reads) < 8:
        for start, stop in runs(column.offset for column, _ in reads):
            title = f"{name}: {stamps[start]} to {stamps[stop]}"
            count = counted(stop - start + 1, "column")
            parts.append(_chip(*scale.extent(start, stop), title, count))
        return parts
    for column, value in reads:
        start, stop = _offset_range(column, prepared, step)
        when = stamps[stop] if start == stop else f"{stamps[start]} to {stamps[stop]}"
        if _is_issued(column, prepared):
            when += f", as issued by {stamps[0]}"
            parts.append(tag("path", cls="xf-issue", d=f"M{scale(0):.1f} 0H{scale(step):.1f}"))
            parts.append(tag("circle", cls="xf-issue", cx=scale(0), r=3))
        title = f"{column.name} = {value_text(value)}, from {when}"
        parts.append(_chip(*scale.extent(start, stop), title, value))
    return parts


def _chip(x: float, width: float, title: str, value: object, suffix: str = "") -> Markup:
    """Draw a value over the times it is read from, with its text if that fits."""
    text = value_text(value)
    classes = "xf-chip" + " xf-missing" * (text == "NaN")
    fitting = [t for t in (text + suffix, text) if LETTER * len(t) <= width + 2]
    return tag(
        "g",
        tag("title", title),
        tag("rect", x=x, y=-9, width=width, height=18, rx=min(5.0, width / 2)),
        tag("text", *fitting[:1], x=x + width / 2, y=4),
        cls=classes,
    )

"""What the inspector says above every tab: its heading, its cautions and its failures."""

from __future__ import annotations

from collections.abc import Callable

from xforecast import catching_warnings
from xforecast_widgets.markup import Markup, counted, joined, note, tag
from xforecast_widgets.members import n_combined
from xforecast_widgets.series import Series
from xforecast_widgets.subject import Subject


def heading_html(subject: Subject, where: str) -> Markup:
    """Name the response and the series on show, and say what else there is."""
    n_times = len(subject.times)
    facts = [f"{subject.response.size // n_times:,} series", counted(n_times, "time")]
    if subject.model is None:
        facts.append("not fitted")
    elif subject.chosen:
        facts.append("one member alone")
    elif subject.members and (count := n_combined(subject)) > 1:
        facts.append(f"{count} combined models")
    return tag(
        "div",
        tag("b", subject.name),
        tag("span", where, cls="xf-where"),
        tag("span", " · ".join(facts), cls="xf-aside"),
        cls="xf-heading",
    )


def cautions_html(series: Series) -> Markup:
    """Say what would otherwise make every tab misleading."""
    cautions = {}
    if series.is_empty:
        cautions["This series has no data. "] = f"Every value of {series.subject.name} is missing."
    elif series.is_new:
        cautions["Training never saw this series. "] = "The model learnt nothing from its values."
    if "Reconciled" in series.subject.settings:
        cautions["Not reconciled. "] = (
            "The inspector forecasts one series at a time, so these are its values before the "
            "totals adjust them."
        )
    return joined(note(tag("b", title), text, kind="warning") for title, text in cautions.items())


def attempt(draw: Callable[[], Markup]) -> tuple[Markup | None, list[Markup]]:
    """Draw something, and say what went wrong. A notebook hides what a callback raises."""
    drawn, messages = None, []
    with catching_warnings(UserWarning) as warned:
        try:
            drawn = draw()
        except Exception as error:
            messages.append(note(tag("b", f"{type(error).__name__}: "), error, kind="error"))
    return drawn, [*messages, *(note(text, kind="warning") for text in warned)]

"""The models that ``auto`` combined: their shares and settings, and which one a tab shows."""

from __future__ import annotations

from xforecast_widgets.bars import Bar, bars_html
from xforecast_widgets.markup import Markup, counted, joined, note, tag, value_text
from xforecast_widgets.sensor import clickable
from xforecast_widgets.series import Scene
from xforecast_widgets.subject import LEAST_SHARE, Member, Subject

_ALIKE = ("Response", "Horizon", "Trained on", "Series", "Bounds", "Learners")


def members_html(scene: Scene) -> Markup:
    """List each member with its share, its score and its settings."""
    subject = scene.subject
    bars = [
        Bar(
            member.name,
            member.share,
            member.share_text,
            "" if member.mase != member.mase else value_text(member.mase, 3),
            "xf-up xf-member" + " xf-chosen" * (member is subject.chosen),
            clickable("member", member.number),
            _settings(member),
        )
        for member in subject.members
    ]
    text = "Click one to see it alone in the other tabs, and again to go back. MASE is from "
    text += "the trial in which auto chose them, and lower is better. "
    if subject.members[-1].share <= LEAST_SHARE:
        text += "The fallback answers only where no other model can."
    heading = tag("b", f"The forecast comes from {counted(n_combined(subject), 'model')}. ")
    return joined([note(heading, text), bars_html(bars, ("Model", "Share", "MASE"))])


def n_combined(subject: Subject) -> int:
    """Count the members that have a share."""
    return sum(member.share > LEAST_SHARE for member in subject.members)


def member_options(subject: Subject) -> list[tuple[str, str | None]]:
    """List the combination and each of its members, for a control."""
    each = [(f"{member.share_text} · {member.name}", member.name) for member in subject.members]
    return [("Combined", None), *each]


def whose_html(scene: Scene, what: str) -> Markup:
    """Say whose table or learner is shown, if not that of the model and step that were chosen."""
    shown, parts = scene.subject.shown, list[object]()
    if shown and scene.subject.is_combination:
        parts += [f"This is the {what} of one member: ", tag("b", shown.name)]
        parts += [f" ({shown.share_text}). Choose another under Model. "]
    if scene.learner_step != scene.step:
        parts += [
            f"It has no learner of step {scene.step}, and uses that of step "
            f"{scene.learner_step} from an earlier origin."
        ]
    return note(*parts) if parts else Markup()


def _settings(member: Member) -> str:
    settings = [(label, text) for label, text in member.prepared.settings if label not in _ALIKE]
    return " · ".join(f"{label}: {text}" for label, text in settings if text != "none")

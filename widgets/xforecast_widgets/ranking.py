"""The series of a panel, worst first. A click chooses one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np

from xforecast_widgets.bars import Bar, bars_html, sign_class
from xforecast_widgets.markup import Markup, joined, note, tag, value_text
from xforecast_widgets.pickers import Picker
from xforecast_widgets.sample import SKILL_MEANING, Sample
from xforecast_widgets.sensor import clickable
from xforecast_widgets.series import Scene

PAGE_SERIES = 8


def ranking_html(
    scene: Scene, sample: Sample, pickers: Mapping[Hashable, Picker], page: int
) -> Markup:
    """List a page of the series that have a score, by their skill at the chosen step."""
    rmse, skill = sample.scores(scene.step)
    ranked = np.argsort(skill, axis=None, kind="stable")[: np.count_nonzero(~np.isnan(skill))]
    if not len(ranked):
        return note("No series has both predictions and changing values at these times.")
    last = (len(ranked) - 1) // PAGE_SERIES
    page, bars = min(page, last), []
    start = page * PAGE_SERIES
    for flat in ranked[start : start + PAGE_SERIES]:
        place = np.unravel_index(flat, skill.shape)
        at = {dim: int(kept[n]) for (dim, kept), n in zip(sample.kept.items(), place, strict=True)}
        name = ", ".join(pickers[dim].name(position) for dim, position in at.items())
        own = float(skill[place])
        cls = sign_class(own) + " xf-chosen" * (at == scene.series.positions)
        texts = f"{own:+.0%}", value_text(rmse[place], 3)
        bars.append(Bar(name, own, *texts, cls, clickable("series", *at.values())))

    turns = [("« Worst", 0), ("\u2039", page - 1), ("\u203a", page + 1), ("Best »", last)]
    buttons = [
        tag("span", text, cls="xf-turn", **clickable("page", min(max(to, 0), last)))
        for text, to in turns
        if last
    ]
    count = f"{start + 1:,} to {start + len(bars):,} of {len(ranked):,} scored series"
    count += f", from one label in {sample.stride}" * (sample.stride > 1)
    return joined(
        [
            bars_html(bars, (f"Worst first, at step {scene.step}", "Skill", "RMSE")),
            tag("div", *buttons, tag("span", count), cls="xf-legend xf-turns"),
            note(f"{SKILL_MEANING} {sample.scored_on}"),
        ]
    )

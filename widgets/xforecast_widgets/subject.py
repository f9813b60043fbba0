"""What is inspected: one response's model, or one of the models that it combines."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xforecast import Prepared
from xforecast_widgets.markup import stamp_texts

LEAST_SHARE = 1e-6  # a member with less answers only where no other can


class Member(NamedTuple):
    """One of the models that ``auto`` combined."""

    number: int
    name: str
    share: float
    mase: float
    prepared: Prepared

    @property
    def has_learner(self) -> bool:
        """Whether it is a regression."""
        return "Learner" in dict(self.prepared.settings)

    @property
    def share_text(self) -> str:
        """Its share, as a percentage."""
        return f"{self.share:.0%}" if self.share > LEAST_SHARE else "fallback"


class Subject:
    """All series of one response, unread.

    Attributes
    ----------
    prepared : Prepared
        For the model that forecasts: the chosen member, or else the whole.
    shown : Member or None
        Whose tables and learners are shown, since a combination has none of its own.
    """

    def __init__(self, everything: Prepared, response: str, member: str | None) -> None:
        whole = everything[response]
        self.name, self.members = response, _members(whole)
        self.others = [everything[name] for name in everything.response_names if name != response]
        self.chosen = next((one for one in self.members if one.name == member), None)
        self.prepared = self.chosen.prepared if self.chosen else whole
        learners = (one for one in self.members if one.has_learner)
        self.shown = self.chosen or next(learners, self.members[0] if self.members else None)
        self.tables = self.shown.prepared if self.shown else whole
        self.model, self.times, self.dim = self.prepared.model, whole.times, whole.dim
        self.horizon = (whole.model or whole).horizon
        self.settings = dict(self.prepared.settings)

    @cached_property
    def response(self) -> xr.DataArray:
        """The values of all series. Whatever describes one dimension's labels is a coordinate."""
        data = self.prepared.data
        sides = [k for k, v in data.data_vars.items() if v.ndim == 1 and self.dim not in v.dims]
        return data.set_coords(sides)[self.name]

    @property
    def is_combination(self) -> bool:
        """Whether the forecasts come from other models than the tables do."""
        return bool(self.members) and self.chosen is None

    @cached_property
    def in_training(self) -> np.ndarray:
        """Which rows' times the model was trained on. With no model, any could be."""
        if self.model is None:
            return np.ones(len(self.times), bool)
        first, last = self.model.training_period
        return np.asarray((self.times >= first) & (self.times <= last))

    @cached_property
    def uses(self) -> np.ndarray:
        """Which steps use each predictor of the tables, as (predictor, step)."""
        return self.tables.prepared_predictors_per_horizon.to_numpy().T

    def learner_step(self, step: int) -> int:
        """Return the step whose learner serves one. For a long horizon, a member has only some."""
        return next(fitted for fitted in self.tables.horizon if fitted >= step)

    def texts(self, stamps: pd.Index | list[Hashable]) -> list[str]:
        """Write stamps as briefly as the clock allows."""
        return stamp_texts(stamps, self.times[:64])


def _members(whole: Prepared) -> list[Member]:
    if (board := getattr(whole.model, "leaderboard", None)) is None:
        return []
    board = board[board["share"] > 0].sort_values("share", ascending=False, kind="stable")
    rows = zip(board.index, board["share"], board["mase"], whole.members, strict=True)
    return [Member(number, *row) for number, row in enumerate(rows)]

"""The forecaster that combines others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from xforecast.display import Facts
from xforecast.features.needs import Needs
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.kernels.blending import blended
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Call, clip
from xforecast.kernels.tiles import Arrays, Tile
from xforecast.labels.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Ensemble(Forecaster):
    """Its parts are its members, largest share first."""

    shares: tuple[float, ...]
    leaderboard: pd.DataFrame
    search: Recipe  # what chose the members and their shares
    partial: bool = False  # as in version 1 files: members answer before all have enough past

    @cached_property
    def needs(self) -> Needs:  # type: ignore[override]
        """Whatever any member reads."""
        return Needs.of_all((member.needs for member in self.parts), self.partial)

    @property
    def recipe(self) -> Recipe:
        """The whole search, so that cross-validation chooses afresh in each window."""
        return self.search

    def refit(self, inputs: Inputs) -> tuple[Ensemble, Training]:
        """Train the same members on other data, and keep their shares."""
        members, trainings = zip(*(member.refit(inputs) for member in self.parts), strict=True)
        return replace(self, parts=members, partial=False), trainings[0]

    def working_size(self, call: Call) -> int:
        """Count every member's forecasts, beside what one of them holds while it runs."""
        return super().working_size(call) + len(self.parts) * len(call.steps) * len(call.origins)

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Run every member on the tile, and combine them."""
        made = [
            clip(self.run_part(n, call, tile, response)[VALUES], tile)
            for n in range(len(self.parts))
        ]
        for member, values in zip(self.parts, made, strict=True) if self.partial else ():
            call.blank_outside_data(values, member.needs)
        values = blended(made, self.shares)
        for name in self.needs.leading_lags:
            # The members that ignore a plan must not answer for those that could not read it.
            np.copyto(values, np.nan, where=call.holes_in_plan(tile, name))
        return {VALUES: values}

    def facts(self, training: Training) -> Facts:
        """List the members by their shares."""
        shares = self.leaderboard["share"].sort_values(ascending=False, kind="stable")
        return [(f"{share:.0%}", str(name)) for name, share in shares[shares > 1e-6].items()]

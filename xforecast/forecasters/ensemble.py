"""The forecaster that combines others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from xforecast.display import Facts
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.forecasters.protocol import Forecaster, Recipe
from xforecast.forecasters.training_facts import Training
from xforecast.forecasters.zero_shot import ZeroShot
from xforecast.kernels.blending import CENTRAL_SHARE, DISAGREEMENT, blended, disagreement
from xforecast.kernels.contexts import lacks_past
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.mixing import MIXTURE, Mixture
from xforecast.kernels.requests import Call, clip
from xforecast.kernels.tiles import Arrays, Tile
from xforecast.labels.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Ensemble(Forecaster):
    """Its parts are its members, largest share first.

    Pretrained networks stand apart from the central mean, in which a share as large as theirs
    would decide alone. They are averaged with its result.
    """

    shares: tuple[float, ...]
    leaderboard: pd.DataFrame
    search: Recipe  # what chose the members and their shares
    partial: bool = False  # as in version 1 files: members answer before all have enough past
    recent: tuple[int | None, ...] = ()  # how many of the last times each member trains on
    central: float = CENTRAL_SHARE  # the part of the shares that is averaged; 1 is the plain mean

    @cached_property
    def needs(self) -> Needs:  # type: ignore[override]
        """Whatever any member reads."""
        return Needs.of_all((member.needs for member in self.parts), self.partial)

    @property
    def recipe(self) -> Recipe:
        """The whole search, so that cross-validation chooses afresh in each window."""
        return self.search

    @property
    def extra_past(self) -> int:
        """The most that any member may read."""
        return max(member.extra_past for member in self.parts)

    def without_networks(self) -> Ensemble:
        """Return the members whose errors a calibration describes: all, if all are networks."""
        return self.with_members(self._voters) if self._voters else self

    def with_members(self, kept: list[int]) -> Ensemble:
        """Keep some of the members, by their places."""
        return replace(
            self,
            parts=tuple(self.parts[n] for n in kept),
            shares=tuple(self.shares[n] for n in kept),
            recent=self.recent and tuple(self.recent[n] for n in kept),
        )

    def refit(self, inputs: Inputs) -> tuple[Ensemble, Training]:
        """Train the same members on other data, and keep their shares."""
        recent = self.recent or (None,) * len(self.parts)
        members = tuple(
            member.refit(most_recent(inputs, count))[0]
            for member, count in zip(self.parts, recent, strict=True)
        )
        return replace(self, parts=members, partial=False), self.measured(inputs)

    def measured(self, inputs: Inputs) -> Training:
        """Gather the facts of all the training data, which a member may have seen only part of."""
        needs = self.needs
        design = Design.one_step(needs.response, needs.pace, weights=needs.training_weights)
        return Training.measured(inputs, design)[0]

    def working_size(self, call: Call) -> int:
        """Count every member's forecasts, beside what one of them holds while it runs."""
        tables = sum(network.working_size(call) for network in self._networks.values())
        forecasts = len(self.parts) * len(call.steps) * len(call.origins)
        return super().working_size(call) + forecasts + tables

    def run(self, call: Call, tile: Tile, response: np.ndarray) -> Arrays:
        """Run every member on the tile, and combine them."""
        made = {n: clip(self.run_part(n, call, tile, response)[VALUES], tile) for n in self._voters}
        for number, values in made.items() if self.partial else ():
            call.blank_outside_data(values, self.parts[number].needs)
        shares, mixture = [self.shares[number] for number in made], None
        if made:
            values = blended(list(made.values()), shares, self.central)
        else:
            values = np.full((tile.size, len(call.steps), len(call.origins)), np.nan)
        for_spread = bool(call.request.n_spread)
        apart = disagreement(list(made.values()), shares, values) if for_spread else None
        if networks := self._networks:
            tables = tuple(network.table(call, tile, response) for network in networks.values())
            mixture = Mixture.of(values, tables, [sum(shares), *(self.shares[n] for n in networks)])
            values = mixture.mean
            # Were the others to answer alone, the result would depend on how much past is passed.
            values[..., lacks_past(call, max(n.context for n in networks.values()))] = np.nan
        for name in self.needs.leading_lags:
            # The members that ignore a plan must not answer for those that could not read it.
            np.copyto(values, np.nan, where=call.holes_in_plan(tile, name))
        return {VALUES: values} | ({MIXTURE: mixture, DISAGREEMENT: apart} if for_spread else {})

    def facts(self, training: Training) -> Facts:
        """List the members by their shares."""
        shares = self.leaderboard["share"].sort_values(ascending=False, kind="stable")
        listed = [(f"{share:.0%}", str(name)) for name, share in shares[shares > 1e-6].items()]
        return [
            *listed,
            *(f for network in self._networks.values() for f in network.facts(training)),
        ]

    @property
    def _networks(self) -> dict[int, ZeroShot]:
        return {n: part for n, part in enumerate(self.parts) if isinstance(part, ZeroShot)}

    @property
    def _voters(self) -> list[int]:
        return [n for n, part in enumerate(self.parts) if not isinstance(part, ZeroShot)]


def most_recent(inputs: Inputs, count: int | None) -> Inputs:
    """Keep the last ``count`` times, or with None all of them."""
    if count is None or inputs.n_times <= count:
        return inputs
    return inputs.between(range(inputs.last - count + 1, inputs.last + 1))

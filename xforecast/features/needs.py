"""What a forecaster reads from the data, over all of its designs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from xforecast.features import gaps
from xforecast.features.design import Design, Lags
from xforecast.features.differences import FillForward
from xforecast.features.seasons import Pace

Item = TypeVar("Item")


class Bridge(NamedTuple):
    """How one design stands in for a variable's missing values."""

    longest: int  # the missing times in a row that it fills
    past: int  # the times before a gap's last value that it reads
    reach: int  # the times, ending at the origin, whose filled values are read


@dataclass(frozen=True)
class Needs:
    """The union of designs that share a response, a horizon and a clock."""

    designs: tuple[Design, ...]
    weights: str | None = None  # read wherever the data has it
    partial: bool = False  # whether one design's times are enough, and the others may lack theirs

    @classmethod
    def of_all(cls, parts: Iterable[Needs], partial: bool = False) -> Needs:
        """Join the needs of several forecasters."""
        parts = list(parts)
        weights = next((part.weights for part in parts if part.weights), None)
        return cls(tuple(design for part in parts for design in part.designs), weights, partial)

    def of_response(self, lags: Lags = (), weights: str | None = None) -> Needs:
        """Read only the response and any weights. With no lags, a history may lack it."""
        return Needs((Design.one_step(self.response, self.pace, lags),), weights)

    @property
    def response(self) -> str:
        """The variable that is forecast."""
        return self.designs[0].response

    @property
    def horizon(self) -> Lags:
        """The steps that were fitted."""
        return self.designs[0].horizon

    @property
    def pace(self) -> Pace:
        """The length of a step and of the season."""
        return self.designs[0].pace

    # Variables

    @cached_property
    def response_lags(self) -> Lags:
        """Every lag of the response."""
        return tuple(sorted(_once_each(design.response_lags for design in self.designs)))

    @cached_property
    def predictor_lags(self) -> dict[str, Lags]:
        """Every lag of the predictors that are seen only up to the origin."""
        return _joined_lags(design.predictor_lags for design in self.designs)

    @cached_property
    def leading_lags(self) -> dict[str, Lags]:
        """Every lag of the predictors that are known ahead."""
        return _joined_lags(design.leading_lags for design in self.designs)

    @cached_property
    def observed(self) -> tuple[str, ...]:
        """The variables besides the response that are seen only up to the origin."""
        return _once_each(design.observed for design in self.designs)

    @cached_property
    def read_up_to_origin(self) -> tuple[str, ...]:
        """The variables whose past is read."""
        return _once_each(design.read_up_to_origin for design in self.designs)

    @cached_property
    def known_ahead(self) -> tuple[str, ...]:
        """The leading predictors that have one value for each time."""
        return _once_each(design.known_ahead for design in self.designs)

    @cached_property
    def issued(self) -> tuple[str, ...]:
        """The leading predictors that are themselves forecasts."""
        return _once_each(design.issued for design in self.designs)

    @cached_property
    def spreads(self) -> tuple[str, ...]:
        """The spreads of those that are ensembles."""
        return _once_each(design.spreads for design in self.designs)

    @cached_property
    def static(self) -> tuple[str, ...]:
        """The predictors that have no time dimension."""
        return _once_each(design.static for design in self.designs)

    @cached_property
    def categorical(self) -> tuple[str, ...]:
        """The predictors that hold labels."""
        return _once_each(design.categorical for design in self.designs)

    @cached_property
    def levels(self) -> dict[str, tuple[object, ...]]:
        """The labels that training saw in each categorical predictor."""
        return {name: seen for design in self.designs for name, seen in design.levels.items()}

    @property
    def predictor_names(self) -> tuple[str, ...]:
        """Every variable that a call must supply besides the response."""
        return (*self.observed, *self.leading_lags, *self.static)

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The variables besides the response whose modes are read, on any grid."""
        names = _once_each(design.across.values() for design in self.designs)
        return tuple(name for name in names if name != self.response)

    @cached_property
    def reads_other_series(self) -> bool:
        """Whether a series' forecast depends on the response of others."""
        return any(self.response in design.across.values() for design in self.designs)

    @property
    def training_weights(self) -> str | None:
        """The variable that weighted the training rows, whether or not a forecast reads it."""
        return next((design.weights for design in self.designs if design.weights), None)

    @property
    def variables(self) -> set[str]:
        """Every variable that training reads."""
        weights = [design.weights for design in self.designs if design.weights]
        groups = _once_each(getattr(f, "by", ()) for d in self.designs for f in d.across)
        return {self.response, *self.predictor_names, *self.fields, *groups, *weights}

    @cached_property
    def timeline_fields(self) -> set[str]:
        """What is read from the clock."""
        return set(_once_each(design.timeline_fields for design in self.designs))

    # Times

    @cached_property
    def max_lag(self) -> int:
        """How many times, ending at the origin, a forecast needs."""
        return max(design.max_lag for design in self.designs)

    @cached_property
    def memory(self) -> int:
        """How many times, ending at the origin, are read besides running statistics."""
        return max(design.memory for design in self.designs)

    @cached_property
    def estimated(self) -> tuple[str, ...]:
        """The variables whose gaps are estimated."""
        return _once_each(d.read_up_to_origin for d in self.designs if d.estimates_gaps)

    @cached_property
    def bridges(self) -> dict[str, set[Bridge]]:
        """The ways in which each variable's gaps are filled."""
        bridges: dict[str, set[Bridge]] = {}
        for design in self.designs:
            if design.estimates_gaps:
                bridge = Bridge(
                    gaps.longest_gap(self.pace), gaps.past_read(self.pace), design.memory
                )
            elif design.fills_gaps and not self.partial:
                (fill,) = design.transforms_of(FillForward)
                bridge = Bridge(fill.limit, 0, design.memory - fill.limit)
            else:
                continue
            for name in design.read_up_to_origin:
                bridges.setdefault(name, set()).add(bridge)
        return bridges

    @cached_property
    def patience(self) -> dict[str, int]:
        """For how many missing times in a row a variable's past still supports a forecast."""
        longest = gaps.longest_gap(self.pace)
        reads_response = self.response in self.read_up_to_origin
        others = {self.response: max(longest, self.memory)} if reads_response else {}
        return others | dict.fromkeys(self.estimated, longest)

    @cached_property
    def past_read(self) -> int:
        """How many times, ending at the origin, can affect a forecast, running statistics aside."""
        around_gaps = gaps.longest_gap(self.pace) + gaps.past_read(self.pace)
        lags = self.memory + around_gaps * bool(self.estimated)
        return max(lags, 1 + max(self.patience.values(), default=0))

    @cached_property
    def reads_whole_past(self) -> bool:
        """Whether a feature runs from the first time."""
        return any(design.reads_whole_past for design in self.designs)

    def steps_up_to(self, last: int) -> Lags:
        """List the steps made on the way to ``last``, in whole rounds of the horizon."""
        return self.designs[0].steps_up_to(last)

    def first_origin(self, step: int) -> int:
        """Count the times before the first origin whose lags for a step lie inside the data."""
        step = step if step <= self.horizon[-1] else 1  # later steps are fed back from step 1
        origins = [design.first_origin(step) for design in self.designs]
        return min(origins) if self.partial else max(origins)

    def furthest_read(self, step: int) -> int:
        """Count the steps after the origin to the last leading value that a step reads."""
        return max(design.furthest_read(step) for design in self.designs if design.known_ahead)

    def read_ahead(self, steps: Lags) -> dict[str, np.ndarray]:
        """List, for each variable, the steps after the origin that a forecast reads."""
        read: dict[str, np.ndarray] = {}
        for design in self.designs:
            for name, offsets in _offsets_read(design, steps).items():
                read[name] = np.union1d(read.get(name, offsets), offsets)
        return {name: at[at > 0] for name, at in read.items() if (at > 0).any()}


def _offsets_read(design: Design, steps: Lags) -> dict[str, np.ndarray]:
    if not (design.leading_lags or design.observed or design.across):
        return {}
    block = design.horizon[-1]
    made = np.array(design.steps_up_to(steps[-1]) if design.multioutput else steps)
    origins = np.unique((made - 1) // block * block)
    read = {name: made[:, None] - lags for name, lags in design.leading_lags.items()}
    read |= {name: origins[:, None] + 1 - lags for name, lags in design.predictor_lags.items()}
    summarised = {*(str(window.variable) for window in design.windows), *design.across.values()}
    for name in summarised - {design.response}:
        read[name] = np.union1d(read.get(name, 0), np.arange(origins[-1] + 1))
    return read


def _once_each(groups: Iterable[Iterable[Item]]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _joined_lags(groups: Iterable[Mapping[str, Lags]]) -> dict[str, Lags]:
    joined: dict[str, Lags] = {}
    for group in groups:
        for name, lags in group.items():
            joined[name] = tuple(sorted({*joined.get(name, ()), *lags}))
    return joined

"""Letting the best candidates read related series: modes, neighbours, groups, other responses.

Each kind of reading is first tried once, and is taken further only if that clearly gains. A model
that has any of them needs every series in each call, so none gets in on luck alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from xforecast.auto.candidates import Candidate
from xforecast.auto.entries import WithResponses
from xforecast.auto.survey import Survey
from xforecast.auto.trial import Trial
from xforecast.auto.voting import TINY, loss_for
from xforecast.features.across import EOF, GroupMean, Neighbours
from xforecast.features.design import Design, Feature
from xforecast.features.seasonal_lags import Seasonal
from xforecast.features.transforms import Standardize
from xforecast.labels.geography import LONGITUDE, find_degrees, map_dims
from xforecast.labels.source import Source

MOST_VALUES = 50_000_000  # each of these candidates reads every series, not just the sample
MOST_LAGS = 60  # a candidate with more is too slow to try in several forms
ROWS_PER_COLUMN = 10  # the times that a series' own learner needs for each column that is added
LEAST_CYCLES = 8  # for coefficients to vary through one
# The share of the error that a trial must save, where a relation is expected and where it is not.
EXPECTED_GAIN, CLEAR_GAIN = 0.003, 0.02
LEAST_HORIZONS = 3  # in fewer held-out ones, series can move together by chance
# A field's errors move together, so its held-out times hold a few events however many cells there
# are. They show well whether the field tells anything new, but not how much. So it is the average
# of the two forecasts that must gain, and the forms that read the field then get at least a share.
FIELD_GAIN, FIELD_SHARE = 0.005, 0.6


class Family(NamedTuple):
    """A candidate, and forms of it that read more. The first form is the test."""

    plain: Candidate
    least_gain: float
    forms: list[Candidate]
    of_field: bool = False


def try_related(related: Related, trial: Trial, score: Callable[[Candidate], None]) -> list[str]:
    """Score each family's first form, and then all its others or, if it gains too little, none.

    Return the names of the forms that read a field, and were kept.
    """
    of_field = []
    for family in related:
        score(first := family.forms[0])
        if _gain(trial, family) > family.least_gain:
            for candidate in family.forms[1:]:
                score(candidate)
            of_field += [form.name for form in family.forms if family.of_field]
        else:
            trial.forecasts.pop(first.name, None)
    return [name for name in of_field if name in trial.forecasts]


def with_field_share(board: pd.DataFrame, of_field: Sequence[str]) -> pd.DataFrame:
    """Raise the forms that read a field to their least share, each by as much."""
    if not of_field or (voted := board.share[of_field].sum()) >= FIELD_SHARE:
        return board
    added = (FIELD_SHARE - voted) / (1 - voted)
    equal = board.index.isin(of_field) / len(of_field)
    return board.assign(share=(1 - added) * board.share + added * equal)


def best_first(candidates: Sequence[Candidate], trial: Trial) -> list[Candidate]:
    """Sort the candidates that were scored by their mean absolute error."""
    scored = [candidate for candidate in candidates if candidate.name in trial.forecasts]
    return sorted(scored, key=lambda c: np.nanmean(np.abs(_errors(trial, c.name))).round(9))


def _gain(trial: Trial, family: Family) -> float:
    """Return the share of a candidate's error that its first form saves, on the values of both."""
    if family.forms[0].name not in trial.forecasts:
        return 0.0
    before, after = _errors(trial, family.plain.name), _errors(trial, family.forms[0].name)
    if family.of_field:
        after = (before + after) / 2
    if not (both := np.isfinite(before + after)).any():
        return 0.0
    loss = loss_for(np.nonzero(both)[0], trial.survey)
    return 1 - (loss(after[both]) + TINY) / (loss(before[both]) + TINY)


def _errors(trial: Trial, name: str) -> np.ndarray:
    return trial.scaled_errors(trial.forecasts[name])


@dataclass(frozen=True)
class Related:
    """Lists the families that suit the data's shape."""

    ranked: Sequence[Candidate]  # those that were scored, best first
    survey: Survey
    asked: Design
    source: Source
    groupby: tuple[str, ...]
    n_horizons: float  # how many fit in the held-out times
    across_series: bool

    def __iter__(self) -> Iterator[Family]:
        plain = [c for c in self.ranked if len(c.lags) <= MOST_LAGS and not c.recent]
        linear = [c for c in plain if c.learner == "linear"]
        own = next((c for c in linear if c.pool is None and not c.groupby), None)
        if own is None:
            return
        pooled = next((c for c in linear if c.pool is ...), own)
        if self.asked.companions:
            bases = {c.name: c for c in (own, pooled, *linear[:3])}
            bases |= {c.name: c for c in plain if c.learner == "boost"}
            forms = (_with(candidate, "other responses") for candidate in bases.values())
            yield Family(own, EXPECTED_GAIN, [WithResponses(**vars(form)) for form in forms])
        n_values = math.prod(self.source.shape) * self.survey.length
        # Issued forecasts could not be fed back past the horizon beside other series.
        across = self.across_series and n_values <= MOST_VALUES and not self.asked.issued
        if across and (grid := map_dims(self.source)):
            yield from self._on_a_map(own, pooled, grid)
        elif self.n_horizons >= LEAST_HORIZONS:
            if self._seasonal:
                yield Family(own, CLEAR_GAIN / 2, [_with(own, "seasonal lags", *self._seasonal)])
            if across and math.prod(self._sizes.values()) > 1:
                yield from self._in_a_panel(own, linear[0])

    def _on_a_map(
        self, own: Candidate, pooled: Candidate, grid: tuple[str, ...]
    ) -> Iterator[Family]:
        """Nearby cells share their weather, and how long it lasts depends on the season."""
        seasonal, near = self._seasonal, Neighbours(1, 2, grid)
        n_cells = math.prod(self.source.data.sizes[dim] for dim in grid)
        ample = self._room >= 200
        if (few := min(10, self._room // 2, n_cells // 2)) > 0:
            many = EOF(min(20, self._room, n_cells), dims=grid)
            forms = [
                _with(own, "modes", *seasonal, EOF(few, dims=grid)),
                _with(own, "more modes", *seasonal, replace(many, lags=(1, 2)[: 1 + ample])),
                _with(own, "modes and neighbours", *seasonal, many, near),
            ]
            if len(grid) > 1:  # cells at one latitude have much the same climate
                circle = find_degrees(self.source, LONGITUDE)
                dim = (
                    circle if circle in grid else max(grid, key=self.source.data.sizes.__getitem__)
                )
                name = own.name.replace("per series", f"pooled over {dim}")
                row = replace(_standardised(own), name=name, pool=(dim,))
                forms.append(_with(row, "modes", *seasonal, many))
            yield Family(own, FIELD_GAIN, forms, of_field=True)
        if self._room >= 2 * len(near.offsets):
            wide = _with(own, "neighbours", *seasonal, replace(near, radius=1 + ample))
            yield Family(own, FIELD_GAIN, [wide], of_field=True)
        yield Family(pooled, EXPECTED_GAIN, [_with(pooled, "nearest neighbours", near)])

    def _in_a_panel(self, own: Candidate, best: Candidate) -> Iterator[Family]:
        """Series of any size and unit may share movements, so each counts equally."""
        sizes = self._sizes
        dims, n_series = sorted(dim for dim in sizes if sizes[dim] > 1), math.prod(sizes.values())
        groups = [(), *([dim] for dim in dims[:3] if len(dims) > 1)]
        groups += [self.groupby] if set(self.groupby) - set(dims) else []
        means = [
            GroupMean(tuple(dict.fromkeys([*by, *self.source.member_dims])), 2) for by in groups
        ]
        bases = {c.name: _standardised(c) for c in (best, own)}
        yield Family(best, CLEAR_GAIN, [_with(c, "group means", *means) for c in bases.values()])
        if (n_modes := min(10, self._room // 4, n_series)) > 1:
            modes = {"modes": EOF(n_modes, 2), "fewer modes": EOF(max(n_modes // 3, 1), 2)}
            forms = [_with(_standardised(own), *each) for each in modes.items()]
            yield Family(own, CLEAR_GAIN, forms)

    @property
    def _sizes(self) -> dict[str, int]:
        """The dimensions to read across. Observations have no other members to read."""
        dims = [str(dim) for dim in self.source.dims if dim not in self.source.member_dims]
        return {dim: self.source.data.sizes[dim] for dim in dims}

    @property
    def _room(self) -> int:
        """How many more columns a series' own learner can take."""
        return self.survey.length // ROWS_PER_COLUMN

    @property
    def _seasonal(self) -> list[Seasonal]:
        """Seasonal lags for the longest cycle that the data has repeated often enough."""
        survey, days = self.survey, self.survey.pace.step_days
        if days and days < 100 and survey.length * days >= LEAST_CYCLES * 365:
            return [Seasonal("year")]
        repeats = survey.season > 2 and survey.length >= LEAST_CYCLES * survey.season
        return [Seasonal(survey.season)] if repeats else []


def _with(candidate: Candidate, name: str, *features: Feature) -> Candidate:
    return replace(
        candidate, name=f"{candidate.name}, with {name}", features=[*candidate.features, *features]
    )


def _standardised(candidate: Candidate) -> Candidate:
    if any(isinstance(transform, Standardize) for transform in candidate.transforms):
        return candidate
    return replace(candidate, transforms=[*candidate.transforms, Standardize()])

"""Letting the best candidates read related series: modes, neighbours, groups, other responses.

Each kind of reading is first tried once, and is taken further only if that clearly gains. A model
that has any of them needs every series in each call, so none gets in on luck alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xforecast.auto.candidates import Candidate
from xforecast.auto.entries import WithResponses
from xforecast.auto.survey import Survey
from xforecast.auto.trial import Trial
from xforecast.auto.voting import TINY, loss_for
from xforecast.features.across import EOF, GroupMean, Neighbours
from xforecast.features.design import Design, Feature
from xforecast.features.seasonal_lags import Seasonal
from xforecast.features.transforms import Standardize
from xforecast.labels.geography import map_dims
from xforecast.labels.source import Source

MOST_VALUES = 50_000_000  # each of these candidates reads every series, not just the sample
MOST_LAGS = 60  # a candidate with more is too slow to try in several forms
ROWS_PER_COLUMN = 10  # the times that a series' own learner needs for each column that is added
LEAST_CYCLES = 8  # for coefficients to vary through one
# The share of the error that a trial must save, where a relation is expected and where it is not.
EXPECTED_GAIN, CLEAR_GAIN = 0.003, 0.02
LEAST_HORIZONS = 3  # in fewer held-out ones, series can move together by chance

#: A candidate, the gain over it that is asked for, and its forms. The first form is the test.
Family = tuple[Candidate, float, list[Candidate]]


def try_related(related: Related, trial: Trial, score: Callable[[Candidate], None]) -> None:
    """Score each family's first form, and then all its others or, if it gains too little, none."""
    for plain, least_gain, (first, *others) in related:
        score(first)
        if _gain(trial, plain.name, first.name) > least_gain:
            for candidate in others:
                score(candidate)
        else:
            trial.forecasts.pop(first.name, None)


def best_first(candidates: Sequence[Candidate], trial: Trial) -> list[Candidate]:
    """Sort the candidates that were scored by their mean absolute error."""
    scored = [candidate for candidate in candidates if candidate.name in trial.forecasts]
    return sorted(scored, key=lambda c: np.nanmean(np.abs(_errors(trial, c.name))).round(9))


def _gain(trial: Trial, plain: str, other: str) -> float:
    """Return the share of one candidate's error that another saves, on the values of both."""
    if other not in trial.forecasts:
        return 0.0
    before, after = _errors(trial, plain), _errors(trial, other)
    if not (both := np.isfinite(before + after)).any():
        return 0.0
    loss = loss_for(np.nonzero(both)[0], trial.survey)
    return 1 - (loss(after[both]) + TINY) / (loss(before[both]) + TINY)


def _errors(trial: Trial, name: str) -> np.ndarray:
    return (trial.forecasts[name] - trial.observed) / trial.scale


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
            yield own, EXPECTED_GAIN, [WithResponses(**vars(form)) for form in forms]
        n_values = math.prod(self.source.shape) * self.survey.length
        # Issued forecasts could not be fed back past the horizon beside other series.
        across = self.across_series and n_values <= MOST_VALUES and not self.asked.issued
        if across and (grid := map_dims(self.source)):
            yield from self._on_a_map(own, pooled, grid)
        elif self.n_horizons >= LEAST_HORIZONS:
            if self._seasonal:
                yield own, CLEAR_GAIN / 2, [_with(own, "seasonal lags", *self._seasonal)]
            if across and math.prod(self.source.shape) > 1:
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
            for dim in grid if len(grid) > 1 else ():
                name = own.name.replace("per series", f"pooled over {dim}")
                row = replace(_standardised(own), name=name, pool=(dim,))
                forms.append(_with(row, "modes", *seasonal, many))
            yield own, EXPECTED_GAIN, forms
        if self._room >= 2 * len(near.offsets):
            wide = replace(near, radius=1 + ample)
            yield own, EXPECTED_GAIN, [_with(own, "neighbours", *seasonal, wide)]
        yield pooled, EXPECTED_GAIN, [_with(pooled, "nearest neighbours", near)]

    def _in_a_panel(self, own: Candidate, best: Candidate) -> Iterator[Family]:
        """Series of any size and unit may share movements, so each counts equally."""
        sizes = {str(dim): self.source.data.sizes[dim] for dim in self.source.dims}
        dims, n_series = sorted(dim for dim in sizes if sizes[dim] > 1), math.prod(sizes.values())
        groups = [(), *([dim] for dim in dims[:3] if len(dims) > 1)]
        groups += [self.groupby] if set(self.groupby) - set(dims) else []
        means = [GroupMean(by, 2) for by in groups]
        bases = {c.name: _standardised(c) for c in (best, own)}
        yield best, CLEAR_GAIN, [_with(c, "group means", *means) for c in bases.values()]
        if (n_modes := min(10, self._room // 4, n_series)) > 1:
            forms = [EOF(n_modes, 2), EOF(max(n_modes // 3, 1), 2)]
            scaled, names = _standardised(own), ["modes", "fewer modes"]
            yield own, CLEAR_GAIN, [_with(scaled, *each) for each in zip(names, forms, strict=True)]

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

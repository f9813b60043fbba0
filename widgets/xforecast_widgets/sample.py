"""A value for each of many series: one time of the data, or the model's skill at one step."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import xarray as xr

from xforecast import Prepared
from xforecast_widgets.subject import Subject

MOST_SERIES = 40_000
MOST_VALUES = 20_000_000  # that are loaded, or predicted
MOST_SCORED = 200  # of the latest times
LEAST_STEPS = 10  # that a horizon counts as, so that one step is still scored at once
SKILL_MEANING = "Skill is the share of the RMSE saved over the better of naive and seasonal naive."


class Scores(NamedTuple):
    """Each series' error, and the share of the error of a naive forecast that it saves."""

    rmse: np.ndarray
    skill: np.ndarray


class Sample:
    """Some series, evenly spread. ``kept`` has their positions along each of its dimensions."""

    def __init__(
        self,
        subject: Subject,
        orders: Mapping[Hashable, np.ndarray],
        fixed: Mapping[Hashable, int],
        scored: bool,
    ) -> None:
        self._subject, n_times = subject, len(subject.times)
        each = n_times if scored or subject.response.chunks else 1
        if scored:
            each = max(each, min(n_times, MOST_SCORED) * max(len(subject.horizon), LEAST_STEPS))
        most, self.stride = min(max(MOST_VALUES // each, 1), MOST_SERIES), 1
        while math.prod(-(-len(order) // self.stride) for order in orders.values()) > most:
            self.stride += 1
        self.kept = {dim: order[:: self.stride] for dim, order in orders.items()}
        self._at: dict[Hashable, Any] = {**fixed, **self.kept}
        self._scores: dict[int, Scores] = {}

    def values(self, row: int) -> np.ndarray:
        """Return the response at one time."""
        response, dim = self._subject.response, self._subject.dim
        time = {dim: response.get_index(dim).get_loc(self._subject.times[row])}
        if response.chunks:  # a single time would cost as much to read as all of them
            return self._loaded.isel(time).transpose(*self.kept).values
        return response.variable.isel(time | self._at).transpose(*self.kept).values

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows that are scored: the latest that training did not see, if there are any."""
        unseen = np.flatnonzero(~self._subject.in_training)
        return (unseen if len(unseen) else np.arange(len(self._subject.times)))[-MOST_SCORED:]

    @property
    def scored_on(self) -> str:
        """Say which times are scored."""
        first, last = self._subject.texts(self._subject.times[self.rows[[0, -1]]])
        kind = "In-sample" if self._subject.in_training.all() else "Out-of-sample"
        return f"{kind}, {first} to {last}."

    def scores(self, step: int) -> Scores:
        """Score a step against the better of the last value and that of a season before."""
        if step not in self._scores:
            prepared, predicted, observed = self._predicted
            errors, ratio = (self._array(predicted.sel(horizon=step)) - observed) ** 2, np.nan
            for lag in {step, -(-step // prepared.season) * prepared.season}:
                naive = (self._array(prepared.earlier(lag))[..., self.rows] - observed) ** 2
                both = ~np.isnan(errors + naive)
                ratio = np.fmax(
                    ratio, _ratio(errors.sum(-1, where=both), naive.sum(-1, where=both))
                )
            scored = ~np.isnan(errors)
            rmse = _ratio(errors.sum(-1, where=scored), scored.sum(-1)) ** 0.5
            self._scores[step] = Scores(self._spread(rmse), self._spread(1 - ratio**0.5))
        return self._scores[step]

    @cached_property
    def _loaded(self) -> xr.Variable:
        return self._subject.response.variable.isel(self._at).compute()

    @cached_property
    def _known(self) -> dict[Hashable, np.ndarray]:
        """Mark the kept labels that the model had data of, as others may be refused."""
        seen = self._subject.prepared.seen_in_training.variable.isel(self._at)
        if not seen.values.any():
            raise ValueError("The model was trained on none of these series, so none is scored.")
        return {dim: seen.any([d for d in seen.dims if d != dim]).values for dim in self.kept}

    @cached_property
    def _predicted(self) -> tuple[Prepared, xr.DataArray, np.ndarray]:
        subject, dim = self._subject, self._subject.dim
        chosen = {name: self.kept[name][known] for name, known in self._known.items()}
        prepared = subject.prepared.isel(self._at | chosen).compute(learners=True)
        then = prepared.until(subject.times[self.rows[-1]])
        assert then.model is not None
        data, times = then.data, subject.times[self.rows]
        early = data.isel({dim: data.get_index(dim) < times[0]})
        late = data.sel({dim: slice(times[0], None)})
        predicted = then.model.predict(late, history=early)
        observed = self._array(data[subject.name].sel({dim: times})).astype(float)
        return prepared, cast(xr.DataArray, predicted).sel({dim: times}), observed

    def _array(self, values: xr.DataArray) -> np.ndarray:
        return values.variable.transpose(*self.kept, self._subject.dim).values

    def _spread(self, known: np.ndarray) -> np.ndarray:
        """Put the scores of the known labels among all that are kept."""
        values = np.full([len(kept) for kept in self.kept.values()], np.nan)
        values[np.ix_(*self._known.values())] = known
        return values


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)

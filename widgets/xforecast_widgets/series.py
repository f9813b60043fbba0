"""The one series on show, in memory, and the search for a first one."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr

from xforecast import CompactDirectForecaster, Prepared
from xforecast_widgets.markup import stamp_texts

SLAB = 64  # labels of each dimension that are searched at a time, where there are no chunks


class Series:
    """Computes each thing once, and only when a view asks for it."""

    def __init__(self, whole: Prepared, positions: dict[Hashable, int]) -> None:
        self._whole, self._positions = whole, positions
        self._complete: dict[int, np.ndarray] = {}

    @cached_property
    def prepared(self) -> Prepared:
        """Its tables."""
        return self._whole.isel(self._positions).compute()

    @cached_property
    def model(self) -> CompactDirectForecaster:
        """Its learners."""
        assert self.prepared.model is not None
        return self.prepared.model.compute(progress=False)

    @cached_property
    def observed(self) -> xr.DataArray:
        """Its response, in order of time."""
        prepared = self.prepared
        response = prepared.data[prepared.response_name]
        return response.sortby(prepared.dim) if prepared.dim in response.coords else response

    @cached_property
    def predicted(self) -> xr.DataArray:
        """Its predictions, as (time, horizon)."""
        predicted = self.model.predict(self.prepared.data, history=self.prepared.history)
        return cast(xr.DataArray, predicted)

    @cached_property
    def in_training(self) -> np.ndarray:
        """Which rows' times the model was trained on. With no model, any could be."""
        times, model = self._whole.times, self._whole.model
        if model is None:
            return np.ones(len(times), bool)
        first, last = model.training_period
        return np.asarray((times >= first) & (times <= last))

    def complete(self, step: int) -> np.ndarray:
        """Mark the rows that a learner can train on."""
        if step not in self._complete:
            self._complete[step] = self.prepared.trainable(step).values
        return self._complete[step]

    def texts(self, stamps: Any) -> list[str]:
        """Write stamps as briefly as the clock allows."""
        return stamp_texts(stamps, self._whole.times[:64])


def first_with_data(response: xr.DataArray, dim: str) -> dict[Hashable, int]:
    """Find the first series if it has data, or else the fullest in the first block that has any."""
    dims = [name for name in response.dims if name != dim]
    first = dict.fromkeys(dims, 0)
    variable = response.variable
    if not dims or variable.isel(first).count().values:
        return first
    slices = []
    for name in dims:
        sizes = variable.chunksizes.get(name) or [SLAB] * -(-variable.sizes[name] // SLAB)
        slices.append([slice(*ends) for ends in itertools.pairwise([0, *np.cumsum(sizes)])])
    for block in itertools.product(*slices):
        counts = variable.isel(dict(zip(dims, block, strict=True))).count(dim).values
        if counts.any():
            place = np.unravel_index(counts.argmax(), counts.shape)
            return {d: int(s.start + i) for d, s, i in zip(dims, block, place, strict=True)}
    return first


def row_at(times: pd.Index, time: Any) -> int:
    """Find the first row at or after a time, which may be partial text such as ``2014-03``."""
    try:
        numeric = isinstance(time, str) and times.dtype.kind in "iuf"
        row = times.slice_locs(float(time) if numeric else time)[0]
    except (KeyError, TypeError, ValueError) as error:
        (example,) = stamp_texts(times[-1:], times[:64])
        raise ValueError(f"{time!r} is not a time of this data. Write it as {example}.") from error
    return min(int(row), len(times) - 1)

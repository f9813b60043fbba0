"""Cutting a tile into the stretches of past that a pretrained network reads, in batches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from xforecast.features.design import Design
from xforecast.features.gaps import last_present, longest_gap
from xforecast.kernels.requests import Call
from xforecast.kernels.tiles import Tile
from xforecast.learners.chronos.pipelines import Context

BATCH_TIMES = 2**14  # summed over a batch's series and their predictors
BATCH_ROWS = 128  # Chronos-2 compares every row of a batch with every other, then masks the result


def context_starts(call: Call, length: int) -> np.ndarray:
    """Return the first time that each origin reads, whether or not the data has it.

    That is ``length`` times back, but not before training began, so that passing more of the past
    changes nothing.
    """
    origins, began = np.array(call.origins), call.trained.start
    earliest = origins - length + 1
    return np.where(origins >= began, np.maximum(earliest, began), earliest)


def lacks_past(call: Call, length: int) -> np.ndarray:
    """Mark the origins that would read before the data."""
    return context_starts(call, length) < call.assembly.start


class Contexts:
    """The (series, origin) pairs of a tile that can be forecast, and what each of them reads."""

    def __init__(
        self, design: Design, length: int, call: Call, tile: Tile, response: np.ndarray
    ) -> None:
        assembly, self.design, self.origins = call.assembly, design, np.array(call.origins)
        counted = assembly.counted(tile, response, call.trained.stop)
        self.response = np.broadcast_to(counted, (tile.size, assembly.width))
        self.predictors = {}
        for name in (*design.observed, *design.known_ahead):
            values = assembly.variable(tile, name)
            values = values.astype(object) if name in design.categorical else values
            self.predictors[name] = np.broadcast_to(values, self.response.shape)

        # A context starts at its first value: the network would only mask the times before it.
        missing, last = np.isnan(self.response), assembly.width - 1
        next_present = last - last_present(missing[:, ::-1])[:, ::-1]
        self.starts = next_present[:, np.maximum(context_starts(call, length), 0)]
        gaps = self.origins - last_present(np.isnan(response))[:, self.origins]
        self.usable = (self.starts <= self.origins) & (gaps <= longest_gap(design.pace))
        self.usable &= ~lacks_past(call, length)
        if design.known_ahead and not call.has_future:
            self.usable &= self.origins + design.horizon[-1] < assembly.stop

    def batches(self, n_steps: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the series and origin numbers of contexts of like length, to waste no padding."""
        series, numbers = np.nonzero(self.usable)
        lengths = self.origins[numbers] - self.starts[series, numbers] + 1
        order, first = np.argsort(-lengths, kind="stable"), 0
        while first < len(order):
            n_rows = min(BATCH_TIMES // (lengths[order[first]] + n_steps), BATCH_ROWS)
            batch = order[first : first + max(n_rows // (1 + len(self.predictors)), 1)]
            yield series[batch], numbers[batch]
            first += len(batch)

    def read(self, series: int, number: int, steps: tuple[int, ...]) -> Context:
        """Cut out one context. Leading predictors are known at ``steps``, and at no others."""
        start, stop = self.starts[series, number], self.origins[number] + 1
        predictors = {name: values[series, start:stop] for name, values in self.predictors.items()}
        places = np.array(steps) - 1
        for name in self.design.known_ahead:
            plan = np.full(steps[-1], np.nan, predictors[name].dtype)
            plan[places] = self.predictors[name][series, stop + places]
            predictors[name] = np.concatenate([predictors[name], plan])
        return Context(self.response[series, start:stop], predictors)

"""One model's forecasts from a run of origins: the engine of backtests and cross-validation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.blocks.run import map_series
from xforecast.checks import is_whole, one_of, whole_number
from xforecast.features.design import Design
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.observing import Observing
from xforecast.labels.inputs import Inputs
from xforecast.labels.results import backtest_coords, result, stamps_like

if TYPE_CHECKING:
    from xforecast.model.compact import CompactDirectForecaster


@dataclass(frozen=True, eq=False)
class Window:
    """Forecasts by (origin, horizon), which count only where the target is in ``scored``."""

    model: CompactDirectForecaster
    inputs: Inputs
    origins: range
    steps: tuple[int, ...]
    scored: range | None
    values: Any
    levels: np.ndarray | None = None

    @property
    def targets(self) -> np.ndarray:
        """The tick of each (step, origin)."""
        return np.add.outer(self.steps, self.origins)

    @cached_property
    def point(self) -> xr.DataArray:
        """The point forecasts."""
        return self._labelled(self.values)

    @cached_property
    def quantiles(self) -> xr.DataArray | None:
        """The quantile forecasts, if any were asked for."""
        if self.levels is None:
            return None
        return self.model._spread(self.point, self.inputs.source, self.levels)

    @cached_property
    def observed(self) -> xr.DataArray:
        """What happened."""
        return self._response_at(self.steps)

    def baseline(self, name: str) -> xr.DataArray:
        """Forecast the origin's value, or the latest one at the target's place in the season."""
        naive = one_of(name, "baseline", ("naive", "seasonal_naive")) == "naive"
        season = self.model.season
        return self._response_at(tuple(0 if naive else -(-step % season) for step in self.steps))

    def _response_at(self, offsets: tuple[int, ...]) -> xr.DataArray:
        source, origins, model = self.inputs.source, self.origins, self.model._design
        design = Design(source.response, self.steps, (model.pace.season,), model.pace)
        assembly, data, zero = self.inputs.assemble(design, self.steps[-1], origins.start)
        moved = range(origins.start - zero, origins.stop - zero, origins.step)
        return self._labelled(
            map_series(Observing(assembly, moved, offsets, source.dtype), data)[VALUES]
        )

    def _labelled(self, values: Any) -> xr.DataArray:
        if self.scored is not None:
            counts = (self.targets >= self.scored.start) & (self.targets < self.scored.stop)
            values = np.where(counts, values, np.nan)
        return result(self.inputs.source, values, ("horizon", "origin"), self._coords)

    @cached_property
    def _coords(self) -> dict[Any, Any]:
        return backtest_coords(self.inputs.source, self.inputs.clock, self.origins, self.steps)


def forecasts_from(
    model: CompactDirectForecaster,
    inputs: Inputs,
    origins: range,
    steps: tuple[int, ...],
    levels: np.ndarray | None = None,
    scored: range | None = None,
) -> Window:
    """Forecast from every origin in one pass."""
    running = any(member.design.reads_whole_past for member in model._blend.members)
    if running and scored is not None and model._span[0] > inputs.first:
        # Running features must start where they did in this window's training.
        inputs = inputs.between(range(model._span[0], inputs.last + 1))
    inputs.source.reserve("origin")
    inputs.source.reserve("window")
    values = model._run(inputs, origins, steps, quiet=scored is not None)
    return Window(model, inputs, origins, steps, scored, values, levels)


def backtest_origins(
    inputs: Inputs, trained_until: int, max_lag: int, first_step: int, start: Any, stride: int
) -> range:
    """List the origins from ``start`` that have something to be scored against."""
    stamp, stride = inputs.clock.stamp, whole_number(stride, "stride")
    earliest = max(inputs.first + max_lag, int(inputs.ticks.min())) - 1
    first = max(trained_until, earliest) if start is None else _start_tick(inputs, start)
    if first < trained_until:
        raise ValueError(
            f"The origin {stamp(first)} is inside the training period, which ends at "
            f"{stamp(trained_until)}, so its scores would flatter. Start there or later, or use "
            "model.crossval, which fits again for each window."
        )
    if first < earliest:
        raise ValueError(
            f"The first origin that the data allows is {stamp(earliest)}, not {stamp(first)}. "
            "Start later, or pass data that begins earlier."
        )
    if first + first_step > inputs.last:
        raise ValueError(
            f"The data ends at {stamp(inputs.last)}, which leaves nothing to score after the "
            f"origin {stamp(first)}. Fit on earlier data only, or use model.crossval."
        )
    return range(first, inputs.last - first_step + 1, stride)


def _start_tick(inputs: Inputs, start: Any) -> int:
    ticks = np.sort(inputs.ticks)
    # A stamp may lie in the history, or on a time that the data lacks.
    index = stamps_like(inputs.source, inputs.clock, np.arange(inputs.first, inputs.last + 1))
    numbered = index.dtype.kind in "iuf"
    if isinstance(start, xr.DataArray):
        start = start.values[()] if getattr(index, "tz", None) is None else _zoned(start)
    if isinstance(start, np.timedelta64):  # which NumPy counts as an integer
        start = pd.Timedelta(start)
    if isinstance(start, float) and 0 < start < 1:
        return int(ticks[int(start * (len(ticks) - 1))])
    if is_whole(start) and (not numbered or (start < 0 and start not in index)):
        if not -len(ticks) <= start < len(ticks):
            raise ValueError(f"start={start} is not a position among {len(ticks):,} times.")
        return int(ticks[start])
    try:
        if isinstance(start, Real) != numbered:
            raise TypeError
        later = range(inputs.first, inputs.last + 1)[index.slice_indexer(start, None)]
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(
            f"start={start!r} is not a time like {index[0]}, a position or a fraction."
        ) from error
    return later[0] if later else inputs.last


def _zoned(stamp: xr.DataArray) -> pd.Timestamp:
    # NumPy has no time zones, so xarray hands over the stamp in UTC.
    return pd.to_datetime(stamp.values[()], utc=True)

"""One design with its fitted learners: what a model is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xforecast.blocks.run import any_lazy, map_series
from xforecast.blocks.schedulers import compute
from xforecast.checks import listing, warn
from xforecast.features.design import Design
from xforecast.kernels.assembly import GROUP, HAS_DATA, LEARNT
from xforecast.kernels.forecasting import Forecasting
from xforecast.kernels.tiles import Arrays, Tile
from xforecast.labels.inputs import Inputs, steps_read_ahead
from xforecast.labels.layout import Layout
from xforecast.labels.source import Source
from xforecast.learners.engine import Engine


@dataclass(frozen=True, eq=False)
class Fitted:
    """Parameters are (*series, group, table, ...) arrays, and statistics are (*series, ...)."""

    engine: Engine
    layout: Layout
    parameters: Mapping[str, Any]
    statistics: Mapping[str, Any]

    def __post_init__(self) -> None:
        for array in (*self.parameters.values(), *self.statistics.values()):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @property
    def design(self) -> Design:
        """The description of the columns."""
        return self.engine.design

    @property
    def is_lazy(self) -> bool:
        """Whether the learners have yet to be computed."""
        return any_lazy(self.parameters)  # type: ignore[arg-type]

    def computed(self) -> Fitted:
        """Compute lazy parameters."""
        if not self.is_lazy:
            return self
        parameters, statistics = compute([dict(self.parameters), dict(self.statistics)])
        return replace(self, parameters=parameters, statistics=statistics)

    def report_unfitted(self, source: Source, quiet: bool = False) -> None:
        """Raise if no series got a learner, and warn once if some that have data got none."""
        design, n_rows, has_data = self.design, self.parameters["n_rows"], self.statistics[HAS_DATA]
        if n_rows.all():
            return
        if not n_rows.any():
            cause = (
                f"every row has a gap{' or no weight' if design.weights else ''}, and a row needs "
                f"{design.max_lag + design.horizon[0]} times. Use fewer lags or "
                "transform=[xf.FillForward(n)], drop predictors that are always missing, or "
                "check the clock with freq="
            )
            cause = cause if has_data.any() else f"{design.response!r} is entirely missing"
            raise ValueError(f"No series could be fitted: {cause}.")
        groups = self.layout.group_numbers(source)[..., None]
        lacking = has_data & ~np.take_along_axis(n_rows.all(axis=-1), groups, axis=-1)[..., 0]
        if lacking.any() and not quiet:
            ranks = self.layout.ranks()[lacking]
            names = dict.fromkeys(map(self.layout.describe, ranks[:3]))
            warn(
                f"{len(ranks):,} of {has_data.sum():,} series have data but too few complete rows "
                f"to fit every step, such as {'; '.join(names)}. Those steps are NaN. Use fewer "
                "lags, pool=, or transform=[xf.FillForward(n)]."
            )

    def learnt_for(self, source: Source) -> dict[Any, Any]:
        """Return each series' transform numbers, if there are any."""
        if not self.design.n_learnt:
            return {}
        needed_by = listing(
            [type(t).__name__ for t in self.design.transforms if getattr(t, "size", 0)]
        )
        return {
            LEARNT: self.layout.per_series_for(self.statistics[LEARNT], source, None, needed_by)
        }

    def run(
        self,
        inputs: Inputs,
        origins: range,
        steps: tuple[int, ...],
        cumulative: bool = False,
        targets: np.ndarray | None = None,
        beyond: bool = False,
    ) -> Arrays:
        """Forecast from ``origins``, in ticks. With ``beyond``, the future is read too."""
        design, source, layout = self.design, inputs.source, self.layout
        ahead = steps_read_ahead(design, steps)
        if not beyond and (unknown := [name for name in design.observed if name in ahead]):
            raise ValueError(
                f"Going past step {design.horizon[-1]} would read {listing(unknown)} after the "
                "origin, where it is not yet known. Fit a longer horizon, or make it leading= if "
                "it really is known ahead."
            )
        arrays: dict[Any, Any] = {
            name: layout.parameters_for(array, source) for name, array in self.parameters.items()
        }
        arrays[GROUP] = layout.group_numbers(source, lazy=True)
        arrays[HAS_DATA] = layout.per_series_for(self.statistics[HAS_DATA], source, absent=False)
        arrays |= self.learnt_for(source)
        n_steps = design.steps_up_to(steps[-1])[-1]
        assembly, data, zero = inputs.assemble(
            design, n_steps, origins.start, ahead if beyond else None
        )
        kernel = Forecasting(
            assembly,
            self.engine,
            range(origins.start - zero, origins.stop - zero, origins.step),
            steps,
            source.dtype,
            cumulative,
            None if targets is None else targets - zero,
            has_future=beyond,
        )
        return map_series(kernel, Tile({**data.arrays, **arrays}, data.shape))

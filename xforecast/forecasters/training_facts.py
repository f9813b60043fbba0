"""What a model remembers of its training data, whichever forecaster it holds."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

from xforecast.blocks.run import map_series
from xforecast.checks import listing
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.kernels.assembly import HAS_DATA, LEARNT, NAIVE_ERROR, NEVER_NEGATIVE
from xforecast.kernels.fitting import Measuring
from xforecast.kernels.tiles import Array, Arrays
from xforecast.labels.clocks import Clock
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis, Layout
from xforecast.labels.source import Source


@dataclass(frozen=True, eq=False)
class Training:
    """The clock, the span and the series. Arrays have one value for each series."""

    clock: Clock
    dim: str
    span: tuple[int, int]  # the first and last ticks that anything was learnt from
    axes: tuple[Axis, ...]
    has_data: Array
    naive_error: Array  # the mean absolute change over a season, which scales MASE
    never_negative: Array | None = None  # None if a file did not record it
    open_along: tuple[Hashable, ...] = ()  # in a call, where a new label is no error

    @classmethod
    def of(cls, inputs: Inputs, layout: Layout, measured: Arrays) -> Training:
        """Gather the facts from the data and the outputs of the `Measuring` kernel."""
        span = inputs.first, inputs.last
        arrays = measured[HAS_DATA], measured[NAIVE_ERROR], measured[NEVER_NEGATIVE]
        return cls(inputs.clock, inputs.source.dim, span, layout.axes, *arrays)

    @classmethod
    def measured(cls, inputs: Inputs, design: Design) -> tuple[Training, dict[str, Array]]:
        """Gather the facts in a pass of their own. Also return what the transforms learn."""
        assembly, data, _ = inputs.assemble(Needs((design,), design.weights), 1)
        measured = map_series(Measuring(assembly, design), data)
        training = cls.of(inputs, Layout.of(inputs.source, None, None), measured)
        return training, {LEARNT: measured[LEARNT]} if design.n_learnt else {}

    @cached_property
    def layout(self) -> Layout:
        """The series, each on its own."""
        return Layout(self.axes, (), (), self.open_along)

    @property
    def arrays(self) -> dict[str, Array]:
        """The fields that have a value for each series."""
        arrays = {name: getattr(self, name) for name in (HAS_DATA, NAIVE_ERROR, NEVER_NEGATIVE)}
        return {name: array for name, array in arrays.items() if array is not None}

    def has_data_for(self, source: Source) -> Array:
        """Mark the series of a call that had a value in training."""
        return self.layout.per_series_for(self.has_data, source, absent=False)

    def require_data(self, response: str) -> None:
        """Raise if no series had a value."""
        if not self.has_data.any():
            raise ValueError(f"No series could be fitted: {response!r} is entirely missing.")

    def learnt_for(
        self, design: Design, state: Mapping[str, Array], source: Source
    ) -> dict[Hashable, Array]:
        """Line up the numbers that a design's transforms learnt, if they learn any."""
        if not design.n_learnt:
            return {}
        names = listing(sorted({type(t).__name__ for t in design.value_transforms if t.size}))
        return {LEARNT: self.layout.per_series_for(state[LEARNT], source, needed_by=names)}

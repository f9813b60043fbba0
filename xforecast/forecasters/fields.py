"""What a feature across series learns of its field, and the arrays that it gives to a call.

A tile holds only some series, so these features first take a pass of their own over all of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from dask.base import is_dask_collection

from xforecast.blocks.run import any_lazy, map_series
from xforecast.blocks.schedulers import compute
from xforecast.checks import listing
from xforecast.features.across import AcrossSeries
from xforecast.features.design import Design
from xforecast.features.needs import Needs
from xforecast.kernels.assembly import LEARNT
from xforecast.kernels.field_channels import FIELD, MEAN, key_of
from xforecast.kernels.field_passes import Centring, Transforming
from xforecast.kernels.modes import is_exact
from xforecast.kernels.tiles import Array, Arrays, Tile
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis, Layout
from xforecast.labels.moving import moved
from xforecast.labels.source import Source, find_labels


@dataclass(frozen=True, eq=False)
class Field(ABC):
    """One feature's variable over all of its series, as training saw it."""

    feature: AcrossSeries
    design: Design  # whose response is that variable, with the transforms that it is read after
    axes: tuple[Axis, ...]
    began: int  # the first tick of training
    state: Mapping[str, Array]  # each series' `MEAN` and `LEARNT`, and what each kind adds
    learns_from_values: ClassVar[bool] = False

    @classmethod
    def learn(
        cls, feature: AcrossSeries, design: Design, inputs: Inputs, n_held_out: int, lazy: bool
    ) -> Self:
        """Learn from all but the last ``n_held_out`` times. Unless ``lazy``, compute it all."""
        design = design.of_field(feature)
        whole = inputs.of_all_series(design.response)
        assembly, data, _ = whole.assemble(Needs((design,), design.weights), 1)
        n_times = assembly.stop - assembly.start
        dtype = float if is_exact(data.size, n_times) else whole.source.dtype
        kernel = Centring(assembly, design, n_times, dtype, n_held_out, cls.learns_from_values)
        made = map_series(kernel, data)
        if cls.learns_from_values and any_lazy(made) and not lazy:
            from xforecast.blocks.chunking import computed_once

            made = computed_once(made, FIELD)  # which is about to be read many times
        state = {str(name): array for name, array in made.items()}
        axes = Layout.of(whole.source, None, None).axes
        field = cls(feature, design, axes, whole.first, state).completed(whole.source, lazy)
        return field if lazy else replace(field, state=compute(field.state))

    @abstractmethod
    def completed(self, source: Source, lazy: bool) -> Self:
        """Add what this kind learns besides each series' mean and transforms."""

    @abstractmethod
    def read(self, kernel: Transforming, data: Tile, source: Source) -> Arrays:
        """Make the arrays that `field_channels` reads, on the axes of the source's series."""

    @abstractmethod
    def needed(self, source: Source) -> tuple[tuple[Hashable, ...], np.ndarray]:
        """Name the dimensions that are read across, and mark the series that a call must have."""

    def map_state(self, change: Callable[[Array], Array]) -> Self:
        """Return a copy with every array changed."""
        return replace(self, state={name: change(array) for name, array in self.state.items()})

    def arrays_for(self, inputs: Inputs, ticks: range) -> dict[Hashable, Array]:
        """Return what the tiles of a call need to build the feature's channels over its ticks."""
        design, whole = self.design, inputs.of_all_series(self.design.response)
        self._require_series(source := whole.source)
        if whole.first > ticks.start or whole.end < ticks[-1]:
            raise ValueError(f"{self.feature} lacks the other series at these times. Pass them.")
        assembly, data, zero = whole.assemble(Needs((design,)), 1, since=ticks.start)
        assembly = replace(assembly, began=self.began - zero, stop=ticks.stop - zero)
        if design.n_learnt:
            data = Tile({**data.arrays, LEARNT: self.each(LEARNT, source)}, data.shape)
        made = self.read(Transforming(assembly, design, len(ticks), source.dtype), data, source)
        arrays = {
            key_of(self.feature, name): moved(array, source, inputs.source, inputs.selections)
            for name, array in made.items()
        }
        loaded = inputs.selections and inputs.source.variable.chunks is None
        return compute(arrays) if loaded else arrays

    def each(self, name: str, source: Source) -> Array:
        """Line up an array that has a value for each series. New series get NaN."""
        return Layout(self.axes, (), ()).per_series_for(self.state[name], source, absent=np.nan)

    @property
    def has_data(self) -> np.ndarray:
        """Mark the series that had data, or all of them if that is yet to be computed."""
        mean = self.state[MEAN][..., 0]
        return np.ones(mean.shape, bool) if is_dask_collection(mean) else ~np.isnan(mean)

    def _require_series(self, source: Source) -> None:
        dims, needed = self.needed(source)
        for number, axis in enumerate(self.axes):
            others = tuple(other for other in range(needed.ndim) if other != number)
            if axis.name not in dims:
                continue
            if (lacking := (places_in(source, axis) < 0) & needed.any(axis=others)).any():
                labels = np.arange(axis.size) if axis.labels is None else axis.labels
                raise ValueError(
                    f"The model's {self.feature} reads other series, but the data lacks the "
                    f"labels {listing(labels[lacking])} of {axis.name!r}. Pass every series, as "
                    "NaN if need be, and select from the result."
                )


def places_in(source: Source, axis: Axis) -> np.ndarray:
    """Find each trained label in the data, with -1 for nowhere."""
    labels, size = source.labels(axis.name), source.variable.sizes.get(axis.name, 0)
    if labels is None and not size:
        return np.full(axis.size, -1)
    places = find_labels(axis.name, axis.labels, labels, (size, axis.size), "the model")
    return np.arange(axis.size) if places is None else places

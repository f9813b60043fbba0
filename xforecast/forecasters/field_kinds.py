"""The three ways to read a field: by its modes, by each cell's neighbours and by groups."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from xforecast.blocks.run import map_series, reduce_series
from xforecast.blocks.schedulers import compute
from xforecast.features.across import EOF, GroupMean, Neighbours
from xforecast.features.columns import as_slice
from xforecast.features.design import Design
from xforecast.forecasters.fields import Field, places_in
from xforecast.kernels.field_channels import FIELD, MEAN, MEMBERSHIP
from xforecast.kernels.field_passes import AREA, PATTERNS, Averaging, Projecting, Transforming
from xforecast.kernels.modes import leading_scores
from xforecast.kernels.tiles import Array, Arrays, Tile, collapse
from xforecast.labels.geography import cell_areas, cells_in_order, map_coords
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis, Layout
from xforecast.labels.source import Source

SHARES = "shares"
Coordinate = tuple[str, tuple[Hashable, ...], np.ndarray, dict[Hashable, object]]


@dataclass(frozen=True, eq=False)
class Modes(Field):
    """Its state adds each cell's `PATTERNS` and `AREA`, and each mode's `SHARES` of variance."""

    feature: EOF
    coords: tuple[Coordinate, ...] = ()  # latitudes and longitudes that are not dimensions
    learns_from_values: ClassVar[bool] = True

    def completed(self, source: Source, lazy: bool) -> Self:
        """Find the modes. Labels of the dimensions that they do not span count as more times."""
        state, n, others = dict(self.state), self.feature.n, self._layout.shared_axes
        weighted, area = state.pop(FIELD), cell_areas(source)[..., None]
        weighted *= np.sqrt(area).astype(weighted.dtype)
        shape = collapse(source.shape, others)
        last = range(-1 - len(others), -1)
        weighted = np.moveaxis(weighted, others, last).reshape(math.prod(shape), -1)
        if n > min(weighted.shape):
            raise ValueError(
                f"{self.feature} asks for more modes than {weighted.shape[0]:,} series at "
                f"{weighted.shape[1]:,} times have. Ask for fewer."
            )
        scores = leading_scores(weighted, n, stepwise=not lazy)
        scores = (scores if lazy else compute(scores)).astype(weighted.dtype)
        loadings = (weighted @ scores).astype(float) / weighted.shape[1]
        total = np.einsum("ct,ct->", weighted, weighted, dtype=float) / weighted.shape[1]
        state[SHARES] = (loadings**2).sum(axis=0) / (total + 1e-300)
        state[AREA] = area = np.broadcast_to(area.mean(others, keepdims=True), (*shape, 1)).copy()
        # The sign of a mode is arbitrary, so make its strongest part positive.
        loadings = loadings * np.where((loadings**2 * loadings).sum(axis=0) < 0, -1, 1)
        state[PATTERNS] = loadings.reshape(*shape, n) / np.sqrt(np.where(area > 0, area, np.inf))
        present = (~np.isnan(state[MEAN])).sum(others, keepdims=True)
        state[MEAN] = np.nansum(state[MEAN], others, keepdims=True) / np.where(
            present > 0, present, np.nan
        )
        return replace(self, state=state, coords=map_coords(source))

    def read(self, kernel: Transforming, data: Tile, source: Source) -> Arrays:
        """Project each time onto the modes. Cells that are new have no part in them."""
        learnt: Arrays = {
            name: self._layout.parameters_for(self.state[name], source, absent)
            for name, absent in ((MEAN, np.nan), (PATTERNS, 0), (AREA, 0))
        }
        spanned = tuple(n for n, dim in enumerate(source.dims) if dim in (self.feature.dims or ()))
        projecting = Projecting(kernel, spanned, self.feature.n)
        return reduce_series(projecting, Tile({**data.arrays, **learnt}, data.shape))

    def needed(self, source: Source) -> tuple[tuple[Hashable, ...], np.ndarray]:
        """Require every cell that had data."""
        return self.feature.dims or (), self.has_data

    def labelled(self) -> xr.DataArray:
        """Return the patterns as (mode, *cells), with NaN where a cell had no data."""
        patterns = self.state[PATTERNS] + 0 * self.state[MEAN]
        modes = self._layout.label_owners(patterns, {"mode": range(1, self.feature.n + 1)})
        share = {"long_name": "share of the variance"}
        coords = {name: rest for name, *rest in self.coords if set(rest[0]) <= set(modes.dims)}
        modes = modes.assign_coords({name: tuple(parts) for name, parts in coords.items()})
        modes.attrs["long_name"] = f"anomaly of {self.design.response} in a mode of strength 1"
        modes = modes.assign_coords(variance_share=("mode", self.state[SHARES], share))
        return modes.rename(self.design.response)

    @property
    def _layout(self) -> Layout:
        others = (axis.name for axis in self.axes if axis.name not in (self.feature.dims or ()))
        return Layout(self.axes, tuple(others), ())


@dataclass(frozen=True, eq=False)
class Surroundings(Field):
    """Knows the order of the cells along each dimension of a grid."""

    feature: Neighbours
    #: For each of those, its positions in order, with those that stand beyond each end.
    rings: tuple[np.ndarray, ...] = ()

    def completed(self, source: Source, lazy: bool) -> Self:
        """Order the cells."""
        axes = {axis.name: axis for axis in self.axes}
        orders = (cells_in_order(source, axes[dim]) for dim in self.feature.dims or ())
        radius = self.feature.radius
        rings = (np.pad(order, radius, "wrap" if meets else "edge") for order, meets in orders)
        return replace(self, rings=tuple(rings))

    def read(self, kernel: Transforming, data: Tile, source: Source) -> Arrays:
        """Shift the field, and its means, by each neighbour's offset."""
        mean = self.each(MEAN, source)
        made: dict[Hashable, Array] = {MEAN: mean}
        made |= {(MEAN, offset): near for offset, near in self._shifted(mean, source).items()}
        nearby = self._shifted(map_series(kernel, data)[FIELD], source)
        return made | {(FIELD, offset): near for offset, near in nearby.items()}

    def needed(self, source: Source) -> tuple[tuple[Hashable, ...], np.ndarray]:
        """Require the very grid of training."""
        dims = self.feature.dims or ()
        for axis in self.axes:
            if axis.name in dims and source.variable.sizes.get(axis.name, 1) > axis.size:
                raise ValueError(
                    f"The model's {self.feature} reads the grid of training, but the data has "
                    f"more labels of {axis.name!r}. Select the trained ones, or use model.refit."
                )
        return dims, np.ones_like(self.has_data)

    def _shifted(self, array: Array, source: Source) -> dict[tuple[int, ...], Array]:
        """Shift (*series, ...) values. On a grid that is in order, all are views of one copy."""
        radius, axes, moves = self.feature.radius, {axis.name: axis for axis in self.axes}, []
        if array.shape[:-1] != source.shape:
            array = np.broadcast_to(array, (*source.shape, array.shape[-1]))
        for dim, ring in zip(self.feature.dims or (), self.rings, strict=True):
            number, ring = source.dims.index(dim), places_in(source, axes[dim])[ring]
            direction = -1 if ring[radius] > ring[-1 - radius] else 1
            ring = ring[::direction]
            array = np.take(array, ring, axis=number)
            moves.append((number, radius + np.argsort(ring[radius:-radius]), direction))
        shifted = {}
        for offset in self.feature.offsets:
            shifted[offset] = array
            for (number, places, direction), distance in zip(moves, offset, strict=True):
                at = (slice(None),) * number + (as_slice(places + direction * distance),)
                shifted[offset] = shifted[offset][at]
        return shifted


@dataclass(frozen=True, eq=False)
class Groups(Field):
    """Its state adds each series' `MEMBERSHIP`: its number among the combinations of labels."""

    feature: GroupMean
    groups: tuple[Axis, ...] = ()  # the labels of each coordinate that forms groups

    def completed(self, source: Source, lazy: bool) -> Self:
        """Note each series' group."""
        layout = Layout.of(source, ..., self.feature.by)
        state = {**self.state, MEMBERSHIP: layout.group_numbers(source)}
        return replace(self, state=state, groups=layout.groups)

    def read(self, kernel: Transforming, data: Tile, source: Source) -> Arrays:
        """Average each group of the data, new series included."""
        n_groups = self._layout.n_groups + 1  # the last is for labels that training did not see
        groups: Arrays = {MEMBERSHIP: self._layout.group_numbers(source, lazy=True) % n_groups}
        shared = tuple(n for n, dim in enumerate(source.dims) if dim in self._averaged)
        averaging = Averaging(kernel, shared, n_groups)
        return {**groups, **reduce_series(averaging, Tile({**data.arrays, **groups}, data.shape))}

    def needed(self, source: Source) -> tuple[tuple[Hashable, ...], np.ndarray]:
        """Require the series that had data, in the groups that the call has."""
        needed, numbers = self.has_data, self._layout.group_numbers(source, lazy=True)
        if isinstance(numbers, np.ndarray):
            needed = needed & np.isin(self.state[MEMBERSHIP], numbers)
        return self._averaged, needed

    @property
    def _averaged(self) -> tuple[Hashable, ...]:
        """The dimensions that a group spans. New ones, such as scenarios, are kept apart."""
        return tuple(axis.name for axis in self.axes if axis.name not in self.feature.by)

    @property
    def _layout(self) -> Layout:
        return Layout(self.axes, (), self.groups)


def learn_fields(
    design: Design, inputs: Inputs, n_held_out: int = 0, lazy: bool = False
) -> tuple[Field, ...]:
    """Learn what each of a design's features across series needs."""
    kinds: dict[type, type[Field]] = {EOF: Modes, Neighbours: Surroundings, GroupMean: Groups}
    return tuple(kinds[type(f)].learn(f, design, inputs, n_held_out, lazy) for f in design.across)

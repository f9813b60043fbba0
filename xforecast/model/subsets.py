"""Cutting data, its history and its model down to the same few series."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xforecast.features.columns import as_slice
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import unadjusted, with_point_forecaster
from xforecast.forecasters.regression import Regression
from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis
from xforecast.labels.moving import Indexer
from xforecast.labels.source import Source, as_dataset, find_labels, labels_of, require_labels
from xforecast.model.classes import CompactDirectForecaster


def select_inputs(inputs: Inputs, dim: Hashable, indexer: Indexer) -> Inputs:
    """Select along one dimension. Series that have no labels take their positions as labels."""
    source = inputs.source
    data, beside = source.data.isel({dim: indexer}), dict[str, Any]()
    if dim in source.dims:
        labels, size = source.labels(dim), source.data.sizes[dim]
        positions = np.arange(size)[indexer]
        numbered = {dim: positions} if labels is None else {}
        data = data.assign_coords(numbered)
        for role, given in (("history", inputs.history), ("future", inputs.future)):
            if given is not None and dim in given.dims:
                other = as_dataset(given, source.response, role)
                wanted, sizes = labels_of(data, dim), (size, other.sizes[dim])
                places = find_labels(dim, labels, labels_of(other, dim), sizes, role)
                places = positions if places is None else places[positions]
                problem = f"are not in {role}. Add them, as NaN if need be."
                require_labels(dim, wanted, np.atleast_1d(places), problem)
                beside[role] = other.isel({dim: places}).assign_coords(numbered)
    return replace(inputs.selected(replace(source, data=data), {dim: indexer}), **beside)


def select_model(
    model: CompactDirectForecaster, source: Source, indexers: Mapping[str, Indexer]
) -> CompactDirectForecaster:
    """Keep the learners of the series that `select_inputs` keeps.

    Labels that the model does not know leave it whole, so that using it gives the usual error.
    """
    fitted, found = model._fitted, {}
    unreconciled = with_point_forecaster(fitted.forecaster, unadjusted(fitted.forecaster))
    fitted = replace(fitted, forecaster=unreconciled, others=())
    # Cutting lazy parameters is slow, and would still fit every series in their blocks.
    kept = model._kept_inputs() if model.is_lazy and _fits_series_alone(fitted) else None
    if kept:
        fitted = fitted.map_state(lambda array: np.empty((1,) * array.ndim))
    for number, axis in enumerate(fitted.training.axes):
        wanted = axis.name in indexers and axis.name in source.dims
        if wanted and (places := _places(axis, source, indexers[str(axis.name)])) is not None:
            fitted, found[axis.name] = _cut(fitted, number, places), as_slice(places)
    if not found:
        return model
    if kept:
        few = kept.with_data(kept.source.data.isel(found))
        forecaster, training = fitted.forecaster.recipe.fit(few, lazy=True)
        training = replace(training, axes=fitted.training.axes)
        fitted = replace(fitted, forecaster=forecaster, training=training)
    # `explain` treats the other responses as such. Lazy ones would be fitted for every series.
    others = () if model.is_lazy else model._fitted.others
    return CompactDirectForecaster(replace(fitted, others=others))


def _fits_series_alone(fitted: Fitted) -> bool:
    """Tell whether a series gets the same learners, whichever others are fitted with it."""
    one = fitted.forecaster
    if not isinstance(one, Regression) or one.borrows(fitted.training):
        return False
    return not (one.shared or one.groups or one.design.categorical or one.sample or one.fields)


def _places(axis: Axis, source: Source, indexer: Indexer) -> np.ndarray | None:
    """Find the selected series along the model's axis; None unless all are there."""
    labels, size = source.labels(axis.name), source.data.sizes[axis.name]
    positions = np.atleast_1d(np.arange(size)[indexer])
    if labels is None or axis.labels is None:
        return positions if labels is axis.labels and size == axis.size else None
    places = axis.labels.get_indexer(labels[positions])
    return places if (places >= 0).all() else None


def _cut(fitted: Fitted, number: int, places: np.ndarray) -> Fitted:
    axes, at = list(fitted.training.axes), (slice(None),) * number + (as_slice(places),)
    axis = axes[number]
    kept = pd.Index(places, name=axis.name) if axis.labels is None else axis.labels[places]
    axes[number] = axis._replace(size=len(places), labels=kept)

    def cut(array: Array) -> Array:
        return array[at] if array.shape[number] > 1 else array  # length 1 is shared by all

    fitted = fitted.map_state(cut, of_fields=False)
    return replace(fitted, training=replace(fitted.training, axes=tuple(axes)))

"""Cutting data, its history and its model down to the same few series."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from xforecast.features.columns import as_slice
from xforecast.forecasters.fitted import Fitted
from xforecast.forecasters.given import unadjusted
from xforecast.forecasters.regression import Regression
from xforecast.kernels.tiles import Array
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis
from xforecast.labels.moving import Indexer
from xforecast.labels.source import Source, as_dataset, find_labels, labels_of, require_labels
from xforecast.model.classes import CompactDirectForecaster


def select_inputs(inputs: Inputs, dim: Hashable, indexer: Indexer) -> Inputs:
    """Select along one dimension. Series that have no labels take their positions as labels."""
    source, history = inputs.source, inputs.history
    data = source.data.isel({dim: indexer})
    if dim in source.dims:
        labels, size = source.labels(dim), source.data.sizes[dim]
        positions = np.arange(size)[indexer]
        numbered = {dim: positions} if labels is None else {}
        data = data.assign_coords(numbered)
        history = None if history is None else as_dataset(history, source.response, "history")
        if history is not None and dim in history.dims:
            wanted, sizes = labels_of(data, dim), (size, history.sizes[dim])
            places = find_labels(dim, labels, labels_of(history, dim), sizes, "history")
            places = positions if places is None else places[positions]
            problem = "are not in history. Add them, as NaN if need be."
            require_labels(dim, wanted, np.atleast_1d(places), problem)
            history = history.isel({dim: places}).assign_coords(numbered)
    return replace(inputs.selected(replace(source, data=data), {dim: indexer}), history=history)


def select_model(
    model: CompactDirectForecaster, source: Source, indexers: Mapping[str, Indexer]
) -> CompactDirectForecaster:
    """Keep the learners of the series that `select_inputs` keeps.

    Labels that the model does not know leave it whole, so that using it gives the usual error.
    """
    fitted, found = model._fitted, {}
    fitted = replace(fitted, forecaster=unadjusted(fitted.forecaster), others=())
    for number, axis in enumerate(fitted.training.axes):
        wanted = axis.name in indexers and axis.name in source.dims
        if wanted and (places := _places(axis, source, indexers[str(axis.name)])) is not None:
            fitted, found[axis.name] = _cut(fitted, number, places), as_slice(places)
    if not found:
        return model
    if model.is_lazy and (kept := model._kept_inputs()) and _fits_series_alone(fitted):
        # Cutting lazy parameters would still fit every series in their blocks.
        few = replace(kept, source=replace(kept.source, data=kept.source.data.isel(found)))
        forecaster, training = fitted.forecaster.recipe.fit(few, lazy=True)
        training = replace(training, axes=fitted.training.axes)
        fitted = replace(fitted, forecaster=forecaster, training=training)
    return CompactDirectForecaster(fitted)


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

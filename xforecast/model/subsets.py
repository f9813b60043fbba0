"""Cutting data, its history and its model down to the same few series."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xforecast.features.columns import as_slice
from xforecast.labels.inputs import Inputs
from xforecast.labels.layout import Axis
from xforecast.labels.source import Source, as_dataset, find_labels, labels_of, require_labels
from xforecast.model.compact import CompactDirectForecaster
from xforecast.model.fitted import Fitted
from xforecast.model.full import DirectForecaster
from xforecast.model.recipe import Recipe


def select_inputs(inputs: Inputs, dim: Hashable, indexer: Any) -> Inputs:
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
    return replace(inputs, source=replace(source, data=data), history=history)


def select_model(
    model: CompactDirectForecaster, source: Source, indexers: Mapping[Hashable, Any]
) -> CompactDirectForecaster:
    """Keep the learners of the series that `select_inputs` keeps.

    Labels that the model does not know leave it whole, so that using it gives the usual error.
    """
    members, found = [], {}
    for fitted in model._blend.members:
        for number, axis in enumerate(fitted.layout.axes):
            wanted = axis.name in indexers and axis.name in source.dims
            if wanted and (places := _places(axis, source, indexers[axis.name])) is not None:
                fitted, found[axis.name] = _cut(fitted, number, places), as_slice(places)
        members.append(fitted)
    if not found:
        return model
    if isinstance(model, DirectForecaster) and model.is_lazy and _fits_series_alone(model):
        # Cutting lazy parameters would still fit every series in their blocks.
        training = replace(model._training, data=model._training.data.isel(found))
        (alone,) = model._recipe.blend(Inputs(training, model._clock), lazy=True).members
        members = [replace(alone, layout=members[0].layout)]
    blend = model._blend._replace(members=tuple(members))
    return CompactDirectForecaster(blend, model._clock, model.dim, model._span)


def _fits_series_alone(model: DirectForecaster) -> bool:
    """Tell whether a series gets the same learners, whichever others are fitted with it."""
    recipe, layout = model._recipe, model._blend.members[0].layout
    plain = isinstance(recipe, Recipe) and recipe.sample is None
    return plain and not (layout.shared or layout.groups or model.categorical_predictors)


def _places(axis: Axis, source: Source, indexer: Any) -> np.ndarray | None:
    """Find the selected series along the model's axis; None unless all are there."""
    labels, size = source.labels(axis.name), source.data.sizes[axis.name]
    positions = np.atleast_1d(np.arange(size)[indexer])
    if labels is None or axis.labels is None:
        return positions if labels is axis.labels and size == axis.size else None
    places = axis.labels.get_indexer(labels[positions])
    return places if (places >= 0).all() else None


def _cut(fitted: Fitted, number: int, places: np.ndarray) -> Fitted:
    layout, axes, at = fitted.layout, list(fitted.layout.axes), as_slice(places)
    axis = axes[number]
    kept = pd.Index(places, name=axis.name) if axis.labels is None else axis.labels[places]

    def cut(arrays: Any) -> dict[str, Any]:
        return {key: array[(slice(None),) * number + (at,)] for key, array in arrays.items()}

    axes[number] = axis._replace(size=len(places), labels=kept)
    return replace(
        fitted,
        layout=replace(layout, axes=tuple(axes)),
        parameters=fitted.parameters if axis.name in layout.shared else cut(fitted.parameters),
        statistics=cut(fitted.statistics),
    )

"""Scenarios: the dimensions of ``future=`` that the data lacks."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import replace

import xarray as xr

from xforecast.labels.inputs import Inputs


def with_scenarios(
    inputs: Inputs, read: Collection[str], responses: Collection[str], trained: Collection[Hashable]
) -> Inputs:
    """Repeat the responses, without copying, along new dimensions of the plans that are ``read``.

    Each scenario is then one more series, with the same past and the same learners.
    """
    future, source = inputs.future, inputs.source
    assert future is not None
    if isinstance(future, xr.DataArray):
        plans = [future.variable] if future.name in (None, *read) and read else []
    else:
        plans = [future.variables[name] for name in read if name in future.variables]
    known = {*trained, *source.data.dims, *source.data.coords}
    sizes = {dim: size for plan in plans for dim, size in plan.sizes.items() if dim not in known}
    # An array whose time has another name is a mistake, which reading it will point out.
    if not sizes or source.dim not in future.coords:
        return inputs
    labels = future.coords.to_dataset()
    labels = labels[
        [k for k, v in labels.variables.items() if v.ndim and set(v.dims) <= set(sizes)]
    ]
    labels = labels.drop_vars([k for k, v in labels.variables.items() if not v.ndim])
    data = source.data.assign_coords(labels.coords)
    for name in set(responses).intersection(data.data_vars):
        variable = data.variables[name]
        data[name] = variable.set_dims({**variable.sizes, **sizes})
    return replace(inputs, source=replace(source, data=data, scenarios=tuple(sizes)))

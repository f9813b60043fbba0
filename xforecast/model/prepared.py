"""The tables that learners see, for people to look at."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from dask.base import is_dask_collection
from numpy.typing import ArrayLike, DTypeLike

from xforecast.blocks.run import map_series
from xforecast.checks import listing, one_of, whole_number
from xforecast.display import Facts, as_html, as_text
from xforecast.features.columns import WEIGHT, Channel, Column, Origins, as_slice
from xforecast.features.design import Design, Feature, Transform
from xforecast.features.needs import Needs
from xforecast.forecasters.arguments import read_design
from xforecast.forecasters.field_kinds import learn_fields
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.regression import Regression
from xforecast.forecasters.responses import Responses, arguments_of, is_listed, reading_others
from xforecast.kernels.assembly import Assembly
from xforecast.kernels.preparing import Preparing
from xforecast.kernels.tiles import Array, Tile
from xforecast.labels.datasets import by_response
from xforecast.labels.inputs import Inputs
from xforecast.labels.moving import Indexer
from xforecast.labels.results import labelled, series_coords, stamps_like, time_coords
from xforecast.labels.source import Data, as_dataset, future_as_dataset
from xforecast.model.classes import CompactDirectForecaster
from xforecast.model.description import Described, joint_facts, model_facts, request_facts
from xforecast.model.fit import read_inputs
from xforecast.model.rewinding import rewound
from xforecast.model.subsets import select_inputs, select_model
from xforecast.process_wide import RestoresWarningFilters, restoring_warning_filters
from xforecast.tables.beside import with_tables
from xforecast.tables.native import Table


@restoring_warning_filters
def prepare(
    data: Data,
    model: CompactDirectForecaster | Responses = None,
    *,
    history: Data | Table | None = None,
    future: Data | Table | None = None,
    **arguments: Any,
) -> Prepared:
    """Prepare the tables that learners see, lazily and without copying a lag.

    Parameters
    ----------
    model : model, str or list of str
        A fitted model, or the responses' names. A combined model shows its leading member.
    history : Dataset, DataArray or long table, optional
        Earlier data for the first rows' lags.
    future : Dataset, DataArray or long table, optional
        With a model, leading predictors after the data, as for `forecast`. They add no rows, and
        the inspector forecasts with them.
    **arguments
        With no model, the feature arguments of `fit`: ``horizon``, ``response_lags``,
        ``predictors``, ``leading``, ``categorical``, ``weights``, ``features``, ``transform``,
        ``strategy``, ``season``, ``dim`` and ``freq``. Transforms are then learnt from this data.

    Returns
    -------
    Prepared

    Examples
    --------
    >>> import xforecast as xf
    >>> weather = xf.datasets.seattle_weather()
    >>> prepared = weather.direct.prepare("temp_max", horizon=3, response_lags=2, leading=["wind"])
    >>> list(prepared.table(3))
    ['temp_max_Lag1', 'temp_max_Lag2', 'wind_Step3', 'temp_max_Step3']
    """
    if isinstance(model, CompactDirectForecaster):
        if arguments:
            raise TypeError(
                f"The model already sets {', '.join(arguments)}. Pass one or the other."
            )
        if isinstance(future, xr.DataArray):
            future = future_as_dataset(future, next(iter(model.leading_predictors), "future"))
        each = {
            name: _for_model(inputs, model[name])
            for name, (_, inputs) in model._reading(data, history, future).items()
        }
        return _joined(each, model if model._listed else None, model._listed)
    if future is not None:
        raise TypeError("future= is for a forecast, which needs a model. Fit one, and pass it.")
    response = arguments.pop("response", model)
    read = read_inputs(data, response, arguments.pop("dim", None), arguments.pop("freq", None))
    inputs = {name: with_tables(one, history) for name, one in read.items()}
    designs = {k: read_design(inputs[k], **v) for k, v in arguments_of(read, arguments).items()}
    each = {k: Prepared(inputs[k], reading_others(k, designs), None) for k in designs}
    return _joined(each, None, is_listed(response))


def _for_model(inputs: Inputs, model: CompactDirectForecaster) -> Prepared:
    return Prepared(inputs, _shown(model).needs.designs[0], model)


def _joined(
    each: dict[str, Prepared], model: CompactDirectForecaster | None, listed: bool
) -> Prepared:
    first = next(iter(each.values()))
    return PreparedResponses(first._inputs, first._design, model, each) if listed else first


@dataclass(frozen=True, eq=False, repr=False)
class Prepared(Described, RestoresWarningFilters):
    """Data with a description of its columns, from ``ds.direct.prepare``.

    It has a model's properties for what was asked and built, such as ``horizon`` and
    ``prepared_predictors_per_horizon``.

    Attributes
    ----------
    model : model or None
        The model it was prepared for.

    Examples
    --------
    >>> import xforecast as xf
    >>> jobs = xf.datasets.us_employment()
    >>> jobs.direct.prepare("jobs", response_lags=2).isel(sector=0).table(1).sizes
    Frozen({'time': 120})
    """

    _inputs: Inputs
    _design: Design
    model: CompactDirectForecaster | None

    def __repr__(self) -> str:
        return as_text("Prepared", self._facts)

    def _repr_html_(self) -> str:
        return as_html("Prepared", self._facts)

    @property
    def _facts(self) -> Facts:
        return request_facts(self._needs)

    @property
    def _needs(self) -> Needs:
        return Needs((self._design,))

    @property
    def _listed(self) -> bool:
        return False

    def __getitem__(self, response: str) -> Prepared:
        """Return the tables of one of several responses."""
        one_of(response, "response", self.response_names)
        return self

    @property
    def dim(self) -> str:
        """The time dimension."""
        return self._inputs.source.dim

    @property
    def data(self) -> xr.Dataset:
        """The data, as a Dataset."""
        return self._inputs.source.data

    @property
    def history(self) -> Data | None:
        """The earlier data, if any was given."""
        return self._inputs.history

    @property
    def future(self) -> Data | None:
        """The leading predictors after the data, if any were given."""
        return self._inputs.future

    @property
    def features(self) -> tuple[Feature, ...]:
        """The features that the tables hold."""
        return self._design.features

    @property
    def transforms(self) -> tuple[Transform, ...]:
        """What is done to the response before it reaches the tables, in order."""
        return self._design.transforms

    @property
    def settings(self) -> Facts:
        """The lines of the model's repr, or else of this one, as (label, text) pairs."""
        return self._facts if self.model is None else model_facts(self.model._fitted)

    @property
    def members(self) -> tuple[Prepared, ...]:
        """The same data, prepared for each of the model's `members`."""
        members = self.model.members if self.model else ()
        return tuple(_for_model(self._inputs.about(m.response_name), m) for m in members)

    @property
    def seen_in_training(self) -> xr.DataArray:
        """Mark the series that the model had data of. A lazy one is taken to have all it knows."""
        source = self._inputs.source
        seen: Array = np.array(False)
        if self.model is not None:
            training = self.model._fitted.training
            if is_dask_collection(training.has_data):
                training = replace(training, has_data=np.ones(training.has_data.shape, bool))
            seen = training.has_data_for(source)
        marks = labelled(source, np.broadcast_to(seen, source.shape), ())
        return xr.DataArray(marks, series_coords(source)).rename("seen_in_training")

    @cached_property
    def times(self) -> pd.Index:
        """The target times of every table's rows, in order."""
        return self._inputs.source.index[np.argsort(self._inputs.ticks)]

    def isel(self, indexers: Mapping[Any, Indexer] | None = None, **more: Indexer) -> Prepared:
        """Select series by position, so that only those are ever computed.

        The history and the future are cut to the same series, and `model` becomes a compact model
        that holds only their learners and intervals. It is no longer reconciled.
        """
        inputs, indexers = self._inputs, {**(indexers or {}), **more}
        model = self.model and select_model(self.model, inputs.source, indexers)
        for dim, indexer in indexers.items():
            inputs = select_inputs(inputs, dim, indexer)
        return self._with(inputs, model)

    def until(self, time: object) -> Prepared:
        """Go back to a time of the data, so that the model can forecast from it.

        The history joins the `data`, and the leading predictors after that time join the `future`.

        Examples
        --------
        >>> import xforecast as xf
        >>> weather = xf.datasets.seattle_weather()
        >>> model = weather.direct.fit("temp_max", horizon=2, leading=["wind"])
        >>> then = weather.direct.prepare(model).until("2015-07-04")
        >>> model.forecast(then.data, future=then.future).time.dt.day.values
        array([5, 6])
        """
        if (row := self.times.get_indexer([time])[0]) < 0:
            first, last = self.times[[0, -1]]
            raise ValueError(f"{time!r} is not a time of the data, from {first} to {last}.")
        described, inputs = self.model or self, self._inputs
        if not described._needs.fields and not described._needs.reads_other_series:
            inputs = replace(inputs, whole=None, selections=())  # nothing reads the other series
        return self._with(
            rewound(inputs, self.times[row], described.leading_predictors), self.model
        )

    def earlier(self, n_steps: int) -> xr.DataArray:
        """Return the untransformed response ``n_steps`` before each row: a naive forecast of it.

        Examples
        --------
        >>> import xforecast as xf
        >>> xf.datasets.el_nino().direct.prepare("sst").earlier(12).count().item()
        720
        """
        name, step = self._design.response, whole_number(n_steps, "n_steps")
        naive = Prepared(self._inputs, Design(name, (step,), (1,), self._design.pace), None)
        return naive.table(step)[f"{name}_Lag1"].rename(name)

    def _with(self, inputs: Inputs, model: CompactDirectForecaster | None) -> Prepared:
        """Take part of the data. A model that reads other series is told where the rest are."""
        if model and inputs.whole and any(part.fields for part in model._fitted.forecaster.walk()):
            model = CompactDirectForecaster(replace(model._fitted, among=inputs))
        return replace(self, _inputs=inputs, model=model)

    def compute(self, learners: bool = False) -> Prepared:
        """Load the variables that are used, and drop the rest. Select series first.

        A lazy model is fitted only with ``learners``, or if the tables need what its transforms
        learn.
        """
        model, source = self.model, self._inputs.source
        used = {*self._needs.variables, *source.metadata_names}
        if model is not None:
            used |= {*model._needs.variables, *map(str, model.learner_dims)}

        def loaded(data: Data) -> xr.Dataset:
            dataset = as_dataset(data, self.response_name, "history")
            return dataset.drop_vars(set(dataset.data_vars) - used).compute()

        history, future = (None if d is None else loaded(d) for d in (self.history, self.future))
        source = replace(source, data=loaded(source.data))
        if model and (learners or self._design.n_learnt):
            model = model.compute(progress=False)
        inputs = replace(self._inputs, source=source, history=history, future=future)
        return replace(self, _inputs=inputs, model=model)

    def columns(self, step: int | None = None) -> tuple[Column, ...]:
        """Describe the columns of a step's table, in order: the predictors, then the response.

        With no step, describe the predictors of all steps.
        """
        if step is None:
            return self._design.all_predictors
        table = self._design.table(step)
        return (*table.predictors, table.targets[self._design.place(step)[1]])

    def frame(self, step: int, rows: slice = slice(None)) -> pd.DataFrame:
        """Return one series' `table` as a DataFrame, building only the rows at these positions.

        Examples
        --------
        >>> import xforecast as xf
        >>> prepared = xf.datasets.el_nino().direct.prepare("sst", horizon=2, response_lags=12)
        >>> prepared.frame(2, slice(-5, None)).shape
        (5, 13)
        """
        if (source := self._inputs.source).shape != (1,) * len(source.shape):
            raise ValueError(
                f"frame shows one series, but there are more along {listing(source.dims)}. "
                "Select one with isel, or use table."
            )
        channels = {key: np.ravel(a) for key, a in dask.compute(self._channels)[0].items()}
        origins = np.asarray(self._origins(step))[rows]
        values = {column.name: column.read(channels, origins) for column in self.columns(step)}
        return pd.DataFrame(values, self.times[rows])

    def table(self, step: int) -> xr.Dataset:
        """Return what the learner of a step sees, stamped at the target time.

        Returns
        -------
        Dataset
            One variable for each prepared predictor, then the response, in transformed units.
            Categories keep their labels. A value from before the data is NaN.
        """
        source, origins = self._inputs.source, self._origins(step)
        variables = {
            column.name: labelled(source, column.read(self._channels, origins), (self.dim,))
            for column in self.columns(step)
        }
        # A static predictor takes its coordinate's place, unless that labels a dimension.
        variables = {name: v for name, v in variables.items() if name not in source.dims}
        return xr.Dataset(variables, {k: v for k, v in self._coords.items() if k not in variables})

    def trainable(self, step: int) -> xr.DataArray:
        """Mark the rows of a step's table that a learner would train on.

        A row is left out if it reaches before the data, lacks its response, has no weight, or
        lacks a predictor that the learner needs. With a model, so is a row within its training
        period that reaches outside that period.
        """
        table, origins = self._design.table(step), self._origins(step)
        shown = None if self.model is None else _shown(self.model)
        tolerant = isinstance(shown, Regression) and shown.engine.accepts_missing
        assembly, _, zero = self._plan
        usable = np.asarray(origins) >= assembly.start + table.first_origin
        if self.model is not None:
            (first, last), ticks = self.model._fitted.training.span, np.asarray(origins) + zero
            reaches_out = (ticks - table.first_origin < first) | (ticks + table.last_step > last)
            usable &= ~reaches_out | (ticks + step < first) | (ticks + step > last)
        for column in table.targets if tolerant else table.columns:
            values = column.read(self._channels, origins)
            usable = usable & (values == values)
            if values.dtype == object:
                usable = usable & (values != None)  # noqa: E711
        if (weights := table.read_weights(self._channels, origins)) is not None:
            usable = usable & (weights > 0)
        marks = labelled(self._inputs.source, usable, (self.dim,))
        return xr.DataArray(marks, self._coords).rename("trainable")

    def stamps(self, time: object, offsets: ArrayLike) -> pd.Index:
        """Return the stamps that lie ``offsets`` steps after a stamp, on the data's clock."""
        clock = self._inputs.clock
        index = xr.IndexVariable(self.dim, pd.Index([time])).to_index()
        return stamps_like(self._inputs.source, clock, clock.ticks(index)[0] + np.asarray(offsets))

    @cached_property
    def _plan(self) -> tuple[Assembly, Tile, int]:
        design, inputs = self._design, self._inputs
        since = int(inputs.ticks.min()) - design.horizon[-1]
        needs, n_steps = Needs((design,), design.weights), design.horizon[-1]
        if self.model is None:
            return inputs.assemble(needs, n_steps, since)
        fitted = self.model._fitted
        assembly, data, zero = inputs.assemble(needs, n_steps, since, None, fitted.earliest(inputs))
        return replace(assembly, began=fitted.training.span[0] - zero), data, zero

    @cached_property
    def _channels(self) -> Mapping[Any, Array]:
        design, source, (assembly, data, zero) = self._design, self._inputs.source, self._plan
        dtypes: dict[Channel, DTypeLike] = (
            {WEIGHT: float} if design.weights in assembly.pieces else {}
        )
        for column in (
            *design.all_predictors,
            *(t for table in design.tables for t in table.targets),
        ):
            dtypes |= {channel: float for channel, _, _ in column.baseline}
            dtypes |= {column.factor: float} if column.factor else {}
            dtypes.setdefault(column.channel, self._dtype(column))
        learnt: dict[Hashable, Array] = {}
        if self.model is None:
            fields = learn_fields(design, self._inputs, lazy=True)
        else:
            shown = _shown(self.model)
            learnt = self.model._fitted.opened.learnt_for(design, shown.state, source)
            fields = shown.fields
        for field in fields:
            learnt |= field.arrays_for(self._inputs, assembly.ticks(zero))
        channels = map_series(
            Preparing(assembly, design, dtypes), Tile({**data.arrays, **learnt}, data.shape)
        )
        for values in channels.values():
            if isinstance(values, np.ndarray):
                values.flags.writeable = False  # every column is a view of these
        return channels

    def _dtype(self, column: Column) -> DTypeLike:
        """Keep labels as they are, and float32 where a column only copies float32 values."""
        responses = self._design.responses
        if column.role == "feature" or (
            column.variable in responses and responses[column.variable].transforms
        ):
            return float
        dtype = self.data.variables[column.variable].dtype
        if column.categorical and dtype.kind not in "fiu":
            return object
        return np.float32 if dtype == np.float32 else float

    @cached_property
    def _coords(self) -> dict[Hashable, xr.Variable]:
        source = self._inputs.source
        return {**time_coords(source, np.argsort(self._inputs.ticks)), **series_coords(source)}

    def _origins(self, step: int) -> Origins:
        self._design.place(step)  # refuses a step outside the horizon
        *_, zero = self._plan
        places = as_slice(np.sort(self._inputs.ticks) - zero - step)
        return range(places.start, places.stop) if isinstance(places, slice) else places


@dataclass(frozen=True, eq=False, repr=False)
class PreparedResponses(Prepared):
    """The tables of several responses, side by side."""

    _each: Mapping[str, Prepared]

    @property
    def _needs(self) -> Needs:
        return Needs.of_all(one._needs for one in self._each.values())

    @property
    def _listed(self) -> bool:
        return True

    @property
    def _facts(self) -> Facts:
        return joint_facts({name: one._facts for name, one in self._each.items()})

    def __getitem__(self, response: str) -> Prepared:
        return self._each[one_of(response, "response", self._each)]

    def isel(self, indexers: Mapping[Any, Indexer] | None = None, **more: Indexer) -> Prepared:
        """Select series by position. Each response then has its own model: ``[name].model``."""
        return _joined({k: one.isel(indexers, **more) for k, one in self._each.items()}, None, True)

    def until(self, time: object) -> Prepared:
        """Go back to a time of the data."""
        return _joined({k: one.until(time) for k, one in self._each.items()}, self.model, True)

    def compute(self, learners: bool = False) -> Prepared:
        """Load the variables that are used."""
        each = {name: one.compute(learners) for name, one in self._each.items()}
        return _joined(each, self.model, True)

    def columns(self, step: int | None = None) -> tuple[Column, ...]:
        """Describe every predictor that any response reads, and then the responses."""
        each = [one.columns(step) for one in self._each.values()]
        targets = [] if step is None else [columns[-1] for columns in each]
        named: dict[str, Column] = {}
        for column in (column for columns in each for column in columns):
            named.setdefault(column.name, column)
        return (*(column for column in named.values() if column not in targets), *targets)

    def frame(self, step: int, rows: slice = slice(None)) -> pd.DataFrame:
        """Return one series' `table` as a DataFrame."""
        frames = pd.concat([one.frame(step, rows) for one in self._each.values()], axis=1)
        return frames.loc[:, ~frames.columns.duplicated()][[c.name for c in self.columns(step)]]

    def table(self, step: int) -> xr.Dataset:
        """Return `columns` as a Dataset. A shared name has the values that the first one sees."""
        tables = xr.merge([one.table(step) for one in self._each.values()], "override", "override")
        return tables[
            [column.name for column in self.columns(step) if column.name in tables.data_vars]
        ]

    def trainable(self, step: int) -> Any:
        """Mark the rows that each response's learner would train on."""
        return by_response({k: one.trainable(step) for k, one in self._each.items()}, True)


def _shown(model: CompactDirectForecaster) -> Forecaster:
    """Pick the forecaster whose table is shown: the model's own, or its leading member."""
    return next(part for part in model._fitted.forecaster.walk() if not part.parts)

"""The one description of a model's columns, which every call builds its tables from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from types import UnionType
from typing import Any

from xforecast.checks import listing
from xforecast.features.across import EOF, AcrossSeries
from xforecast.features.columns import FILLED, LEVEL, TARGET, Channel, Column, Table, spread_name
from xforecast.features.differences import (
    DRIFT,
    Difference,
    FillForward,
    WindowCenter,
    undifference,
)
from xforecast.features.holidays import Holidays
from xforecast.features.seasonal_lags import Seasonal
from xforecast.features.seasons import Calendar, Fourier, Pace
from xforecast.features.transforms import ValueTransform
from xforecast.features.trends import Anomaly, Detrend
from xforecast.features.windows import PastStatistic

Lags = tuple[int, ...]
Feature = PastStatistic | Calendar | Fourier | Holidays | Seasonal | AcrossSeries
Transform = ValueTransform | Difference | WindowCenter | FillForward


@dataclass(frozen=True)
class Design:
    """What was asked for, normalised, and the columns that follow from it."""

    response: str
    horizon: Lags
    response_lags: Lags
    pace: Pace
    predictor_lags: Mapping[str, Lags] = field(default_factory=dict)
    leading_lags: Mapping[str, Lags] = field(default_factory=dict)
    issued: tuple[str, ...] = ()  # leading predictors that are forecasts, by (origin, horizon)
    static: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    transforms: tuple[Transform, ...] = ()
    weights: str | None = None
    multioutput: bool = False
    # Each categorical variable's labels. Empty until they are learnt from training data.
    levels: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    estimates_gaps: bool = False  # whether a missing lag is estimated from its series' past
    least_past: int = 0  # the times that a forecast needs, if more than its columns do
    # The predictors that are other responses of the model, with the transforms that they have.
    companions: Mapping[str, tuple[Transform, ...]] = field(default_factory=dict)
    ensembles: tuple[str, ...] = ()  # issued forecasts whose members' spread is a column too

    @classmethod
    def one_step(cls, response: str, pace: Pace, lags: Lags = (), **more: Any) -> Design:
        """Describe a response for a pass that reads or transforms it, and fits no learner."""
        return cls(response, (1,), lags, pace, **more)

    def __getstate__(self) -> dict[str, object]:
        # Cached columns would swell every dask task and pickle.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    # Parts of the request

    def transforms_of(self, kind: type | UnionType) -> list[Any]:
        """Return the transforms of one kind, in order."""
        return [transform for transform in self.transforms if isinstance(transform, kind)]

    @cached_property
    def windows(self) -> list[PastStatistic]:
        """The features that summarise the past."""
        return [feature for feature in self.features if isinstance(feature, PastStatistic)]

    @cached_property
    def seasons(self) -> list[Calendar | Fourier | Holidays]:
        """The features read from the clock."""
        others = PastStatistic | Seasonal | AcrossSeries
        return [feature for feature in self.features if not isinstance(feature, others)]

    @cached_property
    def seasonal_lags(self) -> list[Seasonal]:
        """The features that multiply lags by waves."""
        return [feature for feature in self.features if isinstance(feature, Seasonal)]

    @cached_property
    def clock_readers(self) -> list[Calendar | Fourier | Holidays]:
        """What gives channels from the clock, as columns or as factors."""
        return [*self.seasons, *(feature.waves for feature in self.seasonal_lags)]

    @cached_property
    def across(self) -> dict[AcrossSeries, str]:
        """The features that read other series, each with the variable that it reads."""
        return {
            feature: (isinstance(feature, EOF) and feature.variable) or self.response
            for feature in self.features
            if isinstance(feature, AcrossSeries)
        }

    def of_field(self, feature: AcrossSeries) -> Design:
        """Describe the variable of a feature across series, as a response with one lag."""
        name, weights = self.across[feature], self.weights
        # Rows are centred after the feature is made, each column on its own level.
        transforms = [t for t in self.transforms if not isinstance(t, WindowCenter)]
        if name != self.response:
            transforms, weights = self.transforms_of(Anomaly | Detrend | FillForward), None
        options = {"weights": weights, "estimates_gaps": self.estimates_gaps}
        return Design.one_step(name, self.pace, (1,), transforms=tuple(transforms), **options)

    @cached_property
    def responses(self) -> dict[str, Design]:
        """How each response that it reads is transformed, its own first."""
        designs = {self.response: self}
        for name, transforms in self.companions.items():
            # The gaps of every variable are filled in the way of the one that is forecast.
            kept = [t for t in transforms if not isinstance(t, FillForward)]
            kept += self.transforms_of(FillForward)
            designs[name] = replace(self, response=name, transforms=tuple(kept), companions={})
        return designs

    @cached_property
    def value_transforms(self) -> list[ValueTransform]:
        """Those of every response that it reads, in the order of what they learn."""
        return [
            t for design in self.responses.values() for t in design.transforms_of(ValueTransform)
        ]

    @cached_property
    def timeline_fields(self) -> set[str]:
        """What features and transforms read from the clock."""
        readers = [*self.clock_readers, *self.value_transforms]
        return {name for reader in readers for name in reader.fields}

    @cached_property
    def observed(self) -> tuple[str, ...]:
        """The variables besides the response that are seen only up to the origin."""
        summarised = [str(window.variable) for window in self.windows]
        names = dict.fromkeys([*self.predictor_lags, *summarised])
        return tuple(n for n in names if n != self.response and n not in self.leading_lags)

    @property
    def known_ahead(self) -> tuple[str, ...]:
        """The leading predictors that have one value for each time."""
        return tuple(name for name in self.leading_lags if name not in self.issued)

    @property
    def spreads(self) -> tuple[str, ...]:
        """The ensembles' spreads, which are read like issued forecasts."""
        return tuple(map(spread_name, self.ensembles))

    @cached_property
    def centre_window(self) -> int:
        """How many times make a row's level; 0 if rows are not centred."""
        return next((centre.window for centre in self.transforms_of(WindowCenter)), 0)

    @property
    def n_learnt(self) -> int:
        """How many numbers the transforms learn for each series."""
        return sum(transform.size for transform in self.value_transforms)

    @property
    def reshapes_inputs(self) -> bool:
        """Whether response lags read something other than past targets."""
        return bool(self.transforms_of(Difference | FillForward))

    @cached_property
    def fills_gaps(self) -> bool:
        """Whether anything stands in for a missing lag."""
        return self.estimates_gaps or bool(self.transforms_of(FillForward))

    @cached_property
    def read_up_to_origin(self) -> tuple[str, ...]:
        """The variables whose past is read."""
        own = self.response_lags or self.centre_window or self._differenced or self.seasonal_lags
        own = own or self.response in self.across.values()
        leading = [n for n in self.known_ahead if self.leading_lags[n][-1] >= self.horizon[0]]
        summarised = [str(window.variable) for window in self.windows]
        names = [self.response] * bool(own) + [*self.predictor_lags, *leading, *summarised]
        return tuple(dict.fromkeys(names))

    @cached_property
    def estimated(self) -> tuple[str, ...]:
        """The variables whose gaps are estimated. They do not depend on the steps asked for."""
        lagged = [name for name in self.known_ahead if self.leading_lags[name][-1]]
        return tuple(dict.fromkeys([*self.read_up_to_origin, *lagged])) * self.estimates_gaps

    @cached_property
    def channel_levels(self) -> dict[Channel, Sequence[object]]:
        """The categories of each channel that learners read as codes."""
        levels: dict[Channel, Sequence[object]] = {("value", n): v for n, v in self.levels.items()}
        if self.fills_gaps:
            levels |= {("plan", n): v for n, v in self.levels.items() if n in self.known_ahead}
        for feature in self.seasons:
            for name in feature.names:
                if values := feature.levels(name, self.pace):
                    levels["clock", name] = values
        return levels

    # How much of the past it needs

    @cached_property
    def max_lag(self) -> int:
        """How many times, ending at the origin, a forecast needs."""
        columns = [*self._origin_columns, *self._step_columns(self.horizon[0])]
        return max(self.least_past, _reach([*columns, *self._targets.values()]))

    @cached_property
    def memory(self) -> int:
        """How many times, ending at the origin, are read besides running statistics."""
        spans = [self.centre_window, *(window.window or 0 for window in self.windows)]
        filled = sum(fill.limit for fill in self.transforms_of(FillForward))
        return max(1, self.max_lag, max(spans) + max(map(self._warm_up, self.responses))) + filled

    @property
    def reads_whole_past(self) -> bool:
        """Whether a feature runs from the first time."""
        return any(window.window is None for window in self.windows)

    def steps_up_to(self, last: int) -> Lags:
        """List the steps made on the way to ``last``, in whole rounds of the horizon."""
        block = self.horizon[-1]
        return self.horizon if last <= block else tuple(range(1, -(-last // block) * block + 1))

    def first_origin(self, step: int) -> int:
        """Count the times before the first origin from which a step can be forecast."""
        first = self.table(step).first_origin
        return max(first, self.least_past - 1) if self.least_past else first

    def furthest_read(self, step: int) -> int:
        """Count the steps after the origin to the last leading value that a step reads."""
        made_with = self.steps_up_to(step)[-1] if self.multioutput else step
        return made_with - min(min(self.leading_lags[name]) for name in self.known_ahead)

    # Columns

    def predictors(self, step: int) -> tuple[Column, ...]:
        """Return the prepared predictors that the learner of a step sees."""
        return self.table(step).predictors

    def table(self, step: int) -> Table:
        """Return the columns of the learner of a step, with categories unexpanded."""
        return self.tables[self.place(step)[0]]

    def place(self, step: int) -> tuple[int, int]:
        """Return which table predicts a step, and as which of its targets."""
        if isinstance(step, bool) or step not in self.horizon:
            raise ValueError(f"Step {step!r} is not in the horizon: {listing(self.horizon, 12)}.")
        index = self.horizon.index(step)
        return (0, index) if self.multioutput else (index, 0)

    @cached_property
    def all_predictors(self) -> tuple[Column, ...]:
        """Every step's prepared predictors, once each."""
        moving = [self._step_columns(step) for step in self.horizon]
        columns = {column.name: column for step in moving for column in step}
        order = {name: i for i, name in enumerate(dict.fromkeys(c.variable for c in moving[0]))}
        latest_first = sorted(columns.values(), key=lambda c: (order[c.variable], -c.offset))
        return self._arrange(latest_first)

    @cached_property
    def tables(self) -> tuple[Table, ...]:
        """The columns of each learner, with categories unexpanded."""
        if self.multioutput:
            targets = tuple(self._targets.values())
            first = _reach([*self.all_predictors, *targets]) - 1
            return (Table(self.all_predictors, targets, first),)
        return tuple(self.step_table(step) for step in self.horizon)

    def step_table(self, step: int) -> Table:
        """Describe the learner of any step up to the last, asked for or not."""
        moving, target = self._step_columns(step), self._target(step)
        first = max(self._origin_reach, _reach([*moving, target])) - 1
        return Table(self._arrange(moving), (target,), first)

    def with_indicators(self, table: Table) -> Table:
        """Replace each categorical column by one indicator for each of its levels."""
        if not self.channel_levels:
            return table
        predictors = tuple(new for old in table.predictors for new in self.indicators(old))
        return table._replace(predictors=predictors)

    def indicators(self, column: Column) -> list[Column]:
        """Return a categorical column's indicators, or a numeric column itself."""
        if not column.categorical:
            return [column]
        if column not in self._indicators:
            self._indicators[column] = [
                column._replace(name=f"{column.name}={label}", level=code, categorical=False)
                for code, label in enumerate(self.channel_levels[column.channel])
            ]
        return self._indicators[column]

    @cached_property
    def _indicators(self) -> dict[Column, list[Column]]:
        """Those made so far. Every step has the same for a static category."""
        return {}

    def _arrange(self, moving: Iterable[Column]) -> tuple[Column, ...]:
        lagged, windows, static = self._fixed_columns
        moving = list(moving)
        leading = [column for column in moving if column.role == "leading"]
        return (*lagged, *leading, *windows, *moving[len(leading) :], *static)

    @cached_property
    def _fixed_columns(self) -> tuple[list[Column], ...]:
        """The columns that are the same for every step: lags, features and statics."""
        lagged = [
            self._value(name, "predictor", 1 - lag)
            for name, lags in self.predictor_lags.items()
            for lag in lags
        ]
        lagged += [self._value(self.response, "response lag", 1 - k) for k in self.response_lags]
        static = [
            Column(name, name, "static", 0, ("value", name), None, name in self.categorical)
            for name in self.static
        ]
        return lagged, [*map(self._window, self.windows), *self._lagged_features()], static

    def _lagged_features(self) -> Iterator[Column]:
        """Yield the columns of seasonal lags, and of the features that read other series."""
        for seasonal in self.seasonal_lags:
            for lag, wave in product(seasonal.lags, seasonal.waves.names):
                name = f"{self.response}_{wave}"
                yield self._value(self.response, "feature", 1 - lag)._replace(
                    name=f"{name}_Lag{lag}", variable=name, factor=("clock", wave)
                )
        for feature, variable in self.across.items():
            for name, lag in product((f"{variable}_{n}" for n in feature.labels), feature.lags):
                centred = self.centre_window and variable == self.response
                yield Column(
                    f"{name}_Lag{lag}",
                    name,
                    "feature",
                    1 - lag,
                    ("across", name),
                    reach=lag + self._warm_up(variable),
                    baseline=((("level", name), 0, 1),) if centred else (),
                )

    @property
    def _origin_columns(self) -> list[Column]:
        return [column for columns in self._fixed_columns for column in columns]

    @cached_property
    def _origin_reach(self) -> int:
        return _reach(self._origin_columns)

    def _step_columns(self, step: int) -> list[Column]:
        """Return the columns that are read relative to the target time."""
        columns = []
        for name, lags in self.leading_lags.items():
            if name in self.issued:
                channel = ("issue", name, step)
                columns.append(
                    Column(f"{name}_Step{step}", name, "leading", 0, channel, moves=True)
                )
            else:
                columns += [self._value(name, "leading", step - lag) for lag in lags]
        for name in self.spreads:
            channel = ("issue", name, step)
            columns.append(Column(f"{name}_Step{step}", name, "feature", 0, channel, moves=True))
        for name in (name for feature in self.seasons for name in feature.names):
            categorical = ("clock", name) in self.channel_levels
            column = Column(f"{name}_Step{step}", name, "feature", step, ("clock", name))
            columns.append(column._replace(categorical=categorical, moves=True))
        return columns

    def _value(self, name: str, role: str, offset: int) -> Column:
        # After the origin a gap is an unknown plan, which no earlier value may stand in for.
        unfilled = offset > 0 and self.fills_gaps
        # The target's baseline already reaches over the times behind the response's own level.
        span = self.responses[name].centre_window if name in self.companions else 0
        return Column(
            f"{name}_Step{offset}" if offset > 0 else f"{name}_Lag{1 - offset}",
            name,
            role,
            offset,
            ("plan" if unfilled else "value", name),
            categorical=name in self.categorical,
            reach=(max(1 - offset, span) if span else 1 - offset) + self._warm_up(name),
            moves=role == "leading",
            baseline=self._centred(name, 1),
        )

    def _window(self, window: PastStatistic) -> Column:
        name = str(window.variable)
        return Column(
            f"{name}_{window.label}",
            name,
            "feature",
            0,
            ("window", window),
            window.window,
            reach=window.needs + self._warm_up(name),
        )

    @cached_property
    def _targets(self) -> dict[int, Column]:
        return {step: self._target(step) for step in self.horizon}

    def _target(self, step: int) -> Column:
        name = f"{self.response}_Step{step}"
        target = Column(name, self.response, "response", step, TARGET, reach=1 - step, moves=True)
        if not (self.centre_window or self._warm_up(self.response)):
            return target
        terms = self._undifferenced[step - 1]
        past = sorted((offset for offset in terms if offset != DRIFT), reverse=True)
        baseline = tuple((FILLED, offset, float(terms[offset])) for offset in past)
        centre = self.centre_window and self.centre_window + self._differenced
        return target._replace(
            baseline=baseline + self._centred(self.response, float(terms[DRIFT])),
            reach=max(centre, 1 - min(past, default=0)),
        )

    @cached_property
    def _undifferenced(self) -> Sequence[Mapping[int, int]]:
        return undifference([d.lag for d in self.transforms_of(Difference)], self.horizon[-1])

    def _centred(self, name: str, factor: float) -> tuple[tuple[Channel, int, float], ...]:
        centred = factor and name in self.responses and self.responses[name].centre_window
        return (
            ((LEVEL if name == self.response else ("level", name), 0, factor),) if centred else ()
        )

    def _warm_up(self, name: str) -> int:
        """Count the first times that differencing leaves missing."""
        return self.responses[name]._differenced if name in self.responses else 0

    @cached_property
    def _differenced(self) -> int:
        return sum(difference.lag for difference in self.transforms_of(Difference))


def _reach(columns: Iterable[Column]) -> int:
    return max((c.reach for c in columns if c.reach is not None), default=-(2**62))

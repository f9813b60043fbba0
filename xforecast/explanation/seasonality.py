"""The cycles that a model can follow, and origins that cover them evenly."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from xforecast.features.differences import Difference
from xforecast.features.seasons import CYCLE_DAYS, Calendar, Fourier, Pace
from xforecast.features.trends import Anomaly, anomaly_of
from xforecast.forecasters.protocol import Forecaster
from xforecast.forecasters.zero_shot import ZeroShot

CYCLE_OF_FIELD = {
    **dict.fromkeys(["minute", "hour"], "day"),
    "weekday": "week",
    **dict.fromkeys(["day", "dayofyear", "week", "month", "quarter"], "year"),
}
MOST_ORIGINS = 75  # unless a day or a week has more steps
LONGEST_JOINT_CYCLE = 400


def cycles_of(forecasters: Sequence[Forecaster]) -> list[Anomaly]:
    """List the cycles that they read from the clock or span with their lags, longest first."""
    pace, designs = forecasters[0].needs.pace, [d for f in forecasters for d in f.needs.designs]
    removed = [t for design in designs for t in design.value_transforms if isinstance(t, Anomaly)]
    periods = [p for f in forecasters for p in _periods_read(f) if pace.steps_in(p) >= 1.5]
    cycles = dict.fromkeys([*removed, *(anomaly_of(period).on(pace) for period in periods)])
    return sorted(cycles, key=lambda cycle: -cycle.places)


def spread_over(cycles: Sequence[Anomaly], pace: Pace, last: int) -> range:
    """Choose origins up to ``last`` at every place of the short cycles, and all through a year."""
    lengths = [pace.steps_in(cycle.period or 1) for cycle in cycles]
    short = [round(n) for n in lengths if n * (pace.step_days or 0) < 360] or [1]
    turn = math.lcm(*short) if math.lcm(*short) <= LONGEST_JOINT_CYCLE else max(short)
    span = max(*lengths, turn)
    # A stride that shares no factor with a cycle visits each of its places in turn.
    strides = [s for s in range(1, math.ceil(span / turn) + 2) if math.gcd(s, turn) == 1]
    options = [(turn * max(round(span / (turn * stride)), 1), stride) for stride in strides]
    count, stride = min(
        (option for option in options if option[0] <= max(MOST_ORIGINS, turn)),
        key=lambda option: abs(math.prod(option) - span),
    )
    return range(last - (count - 1) * stride, last + 1, stride)


def _periods_read(forecaster: Forecaster) -> Iterator[float | str]:
    needs = forecaster.needs
    pace, reaches = needs.pace, [*needs.response_lags]
    for design in needs.designs:
        reaches += [difference.lag for difference in design.transforms_of(Difference)]
        for feature in design.clock_readers:
            if isinstance(feature, Fourier):
                yield feature.period
            elif isinstance(feature, Calendar):
                yield from (CYCLE_OF_FIELD[f] for f in feature.fields if f in CYCLE_OF_FIELD)
                yield from [pace.season] * ("season" in feature.fields)
    reaches += [part.context for part in forecaster.walk() if isinstance(part, ZeroShot)]
    for period in (pace.season, *(CYCLE_DAYS if pace.step_days else ())):
        if max(reaches, default=0) >= 0.99 * pace.steps_in(period):  # 52 weeks count as a year
            yield period

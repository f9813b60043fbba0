"""The models that ``auto`` tries. No one recipe wins everywhere, so they differ in kind."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xforecast.auto.survey import Survey
from xforecast.features.design import Design, Feature, Lags, Transform
from xforecast.features.differences import Difference, WindowCenter
from xforecast.features.powers import BoxCox, Log
from xforecast.features.seasons import Calendar, Fourier
from xforecast.features.transforms import Standardize
from xforecast.features.trends import Anomaly, Detrend, anomaly_of
from xforecast.features.windows import Rolling
from xforecast.labels.layout import Pool

MOST_DENSE_LAGS = 400  # a longer span is read only around the turns of its cycle
MOST_POOLED_LAGS = 720  # a pool solves one system, so it can afford more
YEAR_OF_WEEKS = 53 * 7
BOOSTED_VALUES = (8_000, 5_000_000)  # fewer teach trees little, and more do not fit in memory
FEW_VALUES = 100_000  # with more, the slowest forms of a candidate cost more than they gain


@dataclass(frozen=True)
class Candidate:
    """A model to try, in terms of what it changes in the design that was asked for."""

    name: str
    lags: Sequence[int]
    transforms: Sequence[Transform] = ()
    features: Sequence[Feature] = ()
    pool: Pool = None
    groupby: tuple[str, ...] = ()
    learner: str = "linear"
    leading: Mapping[str, Lags] = field(default_factory=dict)
    recent: int | None = None  # how many of the last times it trains on


@dataclass(frozen=True)
class Catalogue:
    """Lists the candidates that suit some data."""

    survey: Survey
    asked: Design
    longest_lag: int
    dims: Sequence[str]
    groupby: tuple[str, ...]
    n_values: int

    def __iter__(self) -> Iterator[Candidate]:
        yield Candidate("naive", [1], learner="naive")
        if self.survey.season > 1:
            yield Candidate("seasonal naive", [1], learner="seasonal_naive")
        yield Candidate("climatology", [1], self._anomalies, learner="climatology")
        yield from self._per_series()
        yield from self._for_other_cycles()
        yield from self._for_holidays()
        yield from self._pooled()
        yield from self._with_matching_lags()

    def _per_series(self) -> Iterator[Candidate]:
        survey, (power, named), anomalies = self.survey, self._power, self._anomalies
        own, centre, long = self._lags(self._cycle), self._centre, survey.long_season
        yield Candidate("per series: levels", own)
        yield Candidate("per series: centred", own, [centre])
        steady = not survey.lumpy  # or a single old value, and a trend, are mostly noise
        if steady:
            yield Candidate("per series: changes", own, [Difference(1)])
        else:  # every other candidate is flat, and slow sales often fade
            yield Candidate("per series: detrended", own, [Detrend()])
        if self._smooth:
            yield Candidate("per series: levels, smoothed", own, [], self._smooth)
        if power:
            yield Candidate(f"per series: {named}levels", own, power)
            yield Candidate(f"per series: {named}centred", own, [*power, centre])
        if self._recent:
            yield Candidate("per series: recent levels", own, [], self._smooth, recent=self._recent)
        if survey.season > 1 and steady:
            changes = [*power, Difference(survey.season)]
            yield Candidate(f"per series: {named}seasonal changes", own[:3], changes)
        if long:
            yield Candidate(f"per series: {named}long season", self._lags(long), [*power, centre])
        if long and steady:
            changes = [*power, Difference(long)]
            yield Candidate(f"per series: {named}long-season changes", self._turns(0), changes)
        if anomalies:
            name, plain = f"per series: {named}", [*power, *anomalies]
            yield Candidate(f"{name}anomalies, smoothed", own, plain, self._smooth)
            yield Candidate(f"{name}anomalies, centred", own[:3], [*plain, centre])
        if survey.season > 1 and steady:
            # Averages over ever longer spans remember far back, and need few coefficients.
            spans = {2, 4, 8, *(survey.season * 2**power for power in range(6))}
            means = [Rolling(n, min_periods=1) for n in sorted(spans) if n <= self.longest_lag]
            wide = WindowCenter(max((mean.window for mean in means), default=1))
            removed = [*power, self._seasonal_anomaly, wide]
            yield Candidate(f"per series: {named}anomalies, long memory", own, removed, means)
        if anomalies and steady:
            detrended = [*power, Detrend(), *anomalies, centre]
            yield Candidate(f"{name}detrended anomalies, centred", own[:3], detrended)

    def _for_other_cycles(self) -> Iterator[Candidate]:
        cycles = [period for period in self.survey.cycles if self.survey.length >= 2 * period]
        if not cycles:
            return
        named = "cycle of " + " and ".join(f"{period:.4g}" for period in cycles)
        removed = [*self._anomalies, *(anomaly_of(period, MOST_DENSE_LAGS) for period in cycles)]
        own, whole = self._lags(self._cycle), self._lags(round(max(*cycles, self._cycle)))
        yield Candidate(f"per series: {named}, as lags", whole, [self._centre])
        yield Candidate(f"per series: {named}, as anomalies", own, removed, self._smooth)
        yield Candidate(f"per series: {named}, centred", own[:3], [*removed, self._centre])

    def _for_holidays(self) -> Iterator[Candidate]:
        """Let daily data learn its special days from earlier years, by weekday or by date."""
        if self.survey.pace.step_days != 1 or self.longest_lag < YEAR_OF_WEEKS:
            return
        power, named = self._power
        year, own = self._lags(YEAR_OF_WEEKS), self._lags(2 * self._cycle)
        if self._is_large:
            # A year before the targets and the origin is what matters, for a tenth of the cost.
            year = sorted({*own, *year[-self.asked.horizon[-1] - 9 :]})
        yield Candidate(f"per series: {named}last year's days", year, [*power, self._centre])
        dated = [*power, Detrend(), Anomaly(365.25), Anomaly(7)]
        yield Candidate(f"per series: {named}anomalies by date", own, dated, self._smooth)

    def _pooled(self) -> Iterator[Candidate]:
        (power, named), anomalies, smooth = self._power, self._anomalies, self._smooth
        scaled: list[Transform] = [Standardize(self.survey.season), self._centre]
        own, twice = self._lags(self._cycle), self._lags(2 * self._cycle)
        longest = self._lags(max(3 * self._cycle, self.survey.long_season))
        if self.survey.lumpy:
            # Rare values give no steady scale. Left unscaled, the series share their rise or fall.
            yield Candidate("pooled: unscaled", own, pool=...)
            yield Candidate("pooled: unscaled, smoothed", longest, [], smooth, ...)
        else:
            yield Candidate("pooled: centred, long", longest, scaled, pool=...)
        if (span := min(2 * self.survey.long_season, MOST_POOLED_LAGS, self.longest_lag)) > 0:
            whole = [scaled[0], WindowCenter(span)]
            yield Candidate("pooled: centred, very long", range(1, span + 1), whole, pool=...)
        centred, kind = [*power, *scaled], f"{named}centred, smoothed"
        yield Candidate(f"pooled: {kind}", twice, centred, smooth, ...)
        if self._recent:
            yield Candidate(
                f"pooled: recent, {kind}", twice, centred, smooth, ..., recent=self._recent
            )
        if anomalies and not self.survey.lumpy:
            name = f"pooled: {named}detrended anomalies, centred"
            detrended = [*power, Detrend(), *anomalies, *scaled]
            yield Candidate(name, self._turns(2 * self._cycle), detrended, pool=...)
        levels = [*power, *anomalies, Standardize()]
        kind = f"{named}{'anomalies' if anomalies else 'levels'}, smoothed"
        yield Candidate(f"pooled: {kind}", own, levels, smooth, ...)
        for dim in self.dims if len(self.dims) > 1 else ():
            yield Candidate(f"pooled over {dim}: {kind}", own, levels, smooth, (dim,))
        if self.groupby:
            by = f"by {' and '.join(self.groupby)}"
            yield Candidate(f"{by}: {kind}", own, levels, smooth, groupby=self.groupby)
            yield Candidate(f"{by}: {named}centred", twice, centred, groupby=self.groupby)
        if self._boosts:
            features: list[Feature] = [
                *smooth,
                *self._calendar,
                *[Fourier("year", 2)] * self.survey.yearly,
            ]
            lags, transforms = self._turns(self.survey.long_season), [*power, Standardize()]
            yield Candidate(f"pooled: {named}boosted", lags, transforms, features, ..., (), "boost")

    def _with_matching_lags(self) -> Iterator[Candidate]:
        """Show a leading predictor where the response is read too, so that changes can be seen."""
        asked, survey, (power, named) = self.asked, self.survey, self._power
        if not (names := self._drivers):
            return
        lags = self._cycles_back
        lags |= {min(lags) + survey.season} if lags else set()
        older = {lag for lag in lags if lag < self.longest_lag}
        leading = {name: (0, *sorted(older)) for name in names if asked.leading_lags[name] == (0,)}
        levels = self._driver_levels
        turns, centred = self._turns(survey.long_season), [*power, self._centre]
        name = "predictors at matching lags"
        yield Candidate(f"per series: {named}{name}", turns, centred, levels, leading=leading)
        yield Candidate(
            f"per series: {named}predictors and calendar",
            turns[:3],
            centred,
            [*levels, *self._calendar],
        )
        own, averages = self._lags(self._cycle), [*levels, *self._smooth]
        yield Candidate(f"per series: {named}levels, {name}", own, power, averages, leading=leading)
        if self._recent:
            yield Candidate(
                f"per series: recent, {name}",
                turns,
                [self._centre],
                levels,
                leading=leading,
                recent=self._recent,
            )
        if self._boosts:
            features: list[Feature] = [*levels, *self._smooth, *self._calendar]
            yield Candidate(
                f"pooled: boosted, {name}",
                turns,
                [Standardize()],
                features,
                ...,
                (),
                "boost",
                leading,
                self._recent,
            )

    # The ingredients

    @property
    def _drivers(self) -> list[str]:
        """The leading predictors that are numbers."""
        return [name for name in self.asked.known_ahead if name not in self.asked.categorical]

    @property
    def _driver_levels(self) -> list[Rolling]:
        """Their latest values, and their means over the window that centres the response."""
        windows = dict.fromkeys((1, self._centre.window or 1))
        return [Rolling(window, "mean", name, 1) for name in self._drivers for window in windows]

    @property
    def _cycles_back(self) -> set[int]:
        """The fewest whole cycles that span the horizon, as lags that ask no more of future=."""
        periods = [period for period in (self.survey.season, self.survey.long_season) if period > 1]
        return {-(-self.asked.horizon[-1] // period) * period for period in periods}

    @property
    def _cycle(self) -> int:
        """The span of one set of lags: the season, or a few steps if there is none."""
        return self.survey.season if self.survey.season > 1 else 6

    def _lags(self, span: int) -> list[int]:
        """Take every lag of a span and one more, or of too long a span only its turns."""
        if span > MOST_DENSE_LAGS:
            return self._turns(span)
        return list(range(1, min(span + 1, self.longest_lag) + 1))

    def _turns(self, span: int) -> list[int]:
        """Take the latest lags, and those around each cycle's turn as far back as ``span``."""
        cycle = self._cycle
        turns = [*range(cycle, max(span, cycle) + 1, cycle)[:8], max(span, cycle)]
        near = {*range(1, min(cycle, 30) + 2), *(turn + k for turn in turns for k in (-1, 0, 1))}
        return sorted(lag for lag in near if lag <= self.longest_lag)

    @property
    def _centre(self) -> WindowCenter:
        window = self._cycle * (-(-50 // self._cycle) if self.survey.lumpy else 1)
        return WindowCenter(min(window, max(self.survey.length // 4, 1), self.longest_lag))

    @property
    def _smooth(self) -> list[Rolling]:
        return [Rolling(n, min_periods=1) for n in (6, 20, 100) if n <= self.survey.length // 2]

    @property
    def _power(self) -> tuple[list[Transform], str]:
        """A logarithm or a root, where undoing it loses next to nothing of the mean."""
        survey = self.survey
        if survey.least < 0 or survey.skewed or not survey.typical:
            return [], ""
        if survey.least > 0 and survey.root_bias < 0.015:  # a logarithm loses twice as much
            return [Log(strict=False)], "log, "
        return [BoxCox(0.5, 1e-9 * survey.typical, strict=False)], "root, "

    @cached_property
    def _anomalies(self) -> list[Anomaly]:
        """Remove the cycles of the clock that the data has repeated."""
        survey, days = self.survey, self.survey.pace.step_days
        year = [Anomaly("year")] * survey.yearly
        if survey.long_season:
            return [Anomaly("week" if days else survey.long_season), *year]
        return list(dict.fromkeys([self._seasonal_anomaly, *year])) if survey.season > 1 else year

    @property
    def _seasonal_anomaly(self) -> Anomaly:
        """Remove the season, as a smooth curve if it is a year of short steps."""
        survey = self.survey
        is_the_year = survey.yearly and survey.season * (survey.pace.step_days or 0) > 300
        return Anomaly("year" if is_the_year else survey.season)

    @property
    def _calendar(self) -> list[Calendar]:
        survey = self.survey
        dated_week = survey.long_season and survey.pace.step_days
        fields = ["season"] * (1 < survey.season <= 24) + ["weekday"] * bool(dated_week)
        return [Calendar(name) for name in fields]

    @property
    def _recent(self) -> int | None:
        """The last quarter of the times, or enough horizons and seasons to learn from."""
        survey = self.survey
        count = max(
            survey.length // 4,
            12 * self.asked.horizon[-1],
            8 * (survey.long_season or self._cycle),
            200,
        )
        # A category or a running feature may need what came before.
        needs_all = self.asked.reads_whole_past or set(self.asked.categorical) - set(
            self.asked.static
        )
        return count if 1.6 * count < survey.length and not needs_all else None

    @property
    def _is_large(self) -> bool:
        """Whether there are many values, counting those of the predictors that vary in time."""
        n_variables = 1 + len(self.asked.observed) + len(self.asked.known_ahead)
        return self.n_values * n_variables > FEW_VALUES

    @property
    def _boosts(self) -> bool:
        return BOOSTED_VALUES[0] <= self.n_values <= BOOSTED_VALUES[1]

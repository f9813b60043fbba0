"""The models that ``auto`` tries. No one recipe wins everywhere, so they differ in kind."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from xforecast.auto.survey import Survey
from xforecast.features.design import Feature, Transform
from xforecast.features.differences import Difference, WindowCenter
from xforecast.features.powers import BoxCox, Log
from xforecast.features.seasons import Fourier
from xforecast.features.transforms import Standardize
from xforecast.features.trends import Anomaly, Detrend
from xforecast.features.windows import Rolling
from xforecast.labels.layout import Pool

NAIVE = "naive"
MOST_DENSE_LAGS = 200
MOST_BOOSTED_ROWS = 3_000_000  # over all steps


class Candidate(NamedTuple):
    """A model to try."""

    name: str
    lags: Sequence[int]
    transforms: Sequence[Transform]
    features: Sequence[Feature] = ()
    pool: Pool = None
    learner: str = "linear"


def candidates(
    survey: Survey, dims: Sequence[Hashable], dated: bool, n_rows: int
) -> list[Candidate]:
    """List what suits the data. ``n_rows`` counts a pooled learner's rows over all steps."""
    return [*_baselines(survey, dated), *_learned(survey, dims, dated, n_rows)]


def _baselines(survey: Survey, dated: bool) -> Iterator[Candidate]:
    yield Candidate(NAIVE, (), [], learner="naive")
    if survey.season > 1:
        yield Candidate("seasonal naive", (), [], learner="seasonal_naive")
    yield Candidate("climatology", (), _anomaly(survey, dated), learner="climatology")


def _learned(
    survey: Survey, dims: Sequence[Hashable], dated: bool, n_rows: int
) -> Iterator[Candidate]:
    season, long_season = survey.season, survey.long_season
    cycle = season if season > 1 else 6
    centre = WindowCenter(min(cycle, max(survey.length // 4, 1)))
    scale, anomaly = Standardize(season), _anomaly(survey, dated)
    waves = [Fourier("year", 2)] if survey.yearly else []
    smooth = [Rolling(n, min_periods=1) for n in (6, 20, 100) if n <= survey.length // 2]

    def lags(cycles: int = 1, span: int = 0) -> list[int]:
        """Take whole cycles, then the times around each season's turn as far back as ``span``."""
        turns = range(cycle, max(span, cycles * cycle) + 1, cycle)
        near = {*range(1, min(cycles * cycle, 54) + 2), *(t + k for t in turns for k in (-1, 0, 1))}
        return sorted(lag for lag in near if lag <= max(survey.length // 3, 1))

    own, few = lags(1, long_season), lags()[:3]
    powers: dict[str, list[Transform]] = {"": []}
    if survey.least >= 0 and survey.typical > 0:
        powers["root, "] = [BoxCox(0.5, 1e-9 * survey.typical * (survey.least == 0), strict=False)]
    if survey.least > 0:
        powers["log, "] = [Log(strict=False)]
    mild, strong = list(powers)[:2][-1], list(powers)[-1]

    # Every lag of a long season costs far more than its turns alone, and is worth it for a few.
    whole = range(1, long_season + 2) if 0 < long_season <= MOST_DENSE_LAGS else own
    for name, power in powers.items():
        chosen = own if name == "log, " else whole
        yield Candidate(f"per series: {name}centred", chosen, [*power, centre], waves)
    yield Candidate("per series: levels", own, [])
    yield Candidate("per series: changes", own, [Difference(1)])
    if season > 1:
        yield Candidate("per series: seasonal changes", own, [Difference(season)])
    if long_season:
        longer = [*powers[strong], centre]
        yield Candidate(f"per series: {strong}two long seasons", lags(1, 2 * long_season), longer)
        yield Candidate(
            "per series: long-season changes", lags(), [*powers[strong], Difference(long_season)]
        )
    if anomaly:
        seasonal = [*powers[strong], Detrend(), *anomaly]
        yield Candidate(
            f"per series: {strong}anomalies, centred", few, [*powers[strong], *anomaly, centre]
        )
        yield Candidate(
            f"per series: {strong}detrended anomalies, centred", few, [*seasonal, centre]
        )
        yield Candidate(f"per series: {mild}anomalies", few, [*powers[mild], *anomaly])
        yield Candidate(
            f"pooled: {strong}detrended anomalies, centred",
            lags(2),
            [*seasonal, scale, centre],
            pool=...,
        )
    yield Candidate("pooled: centred, long", lags(3, long_season), [scale, centre], waves, ...)
    rooted = [*powers[mild], scale, centre]
    yield Candidate(f"pooled: {mild}centred", lags(2, long_season), rooted, waves, ...)
    levels = [*powers[mild], *anomaly, Standardize()]
    kind = f"{mild}{'anomalies' if anomaly else 'levels'}, smoothed"
    yield Candidate(f"pooled: {kind}", own, levels, smooth, ...)
    for dim in dims if len(dims) > 1 else ():
        yield Candidate(f"pooled over {dim}: {kind}", own, levels, smooth, (dim,))
    if 2_000 <= n_rows <= MOST_BOOSTED_ROWS:
        boosted = [*powers[mild], Standardize()]
        yield Candidate(f"pooled: {mild}boosted", own, boosted, [*smooth, *waves], ..., "boost")


def _anomaly(survey: Survey, dated: bool) -> list[Anomaly]:
    """Remove the longest cycle that the data repeats."""
    if survey.yearly and not survey.long_season:
        return [Anomaly("year")]
    if survey.season == 1 or survey.length < 2 * survey.season:
        return []
    return (
        [Anomaly("week" if dated else survey.long_season)]
        if survey.long_season
        else [Anomaly(survey.season)]
    )

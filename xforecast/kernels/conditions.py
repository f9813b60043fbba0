"""What is known at an origin that may make its errors larger or smaller than usual."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xforecast.features.columns import shifted
from xforecast.features.differences import Difference
from xforecast.features.windows import trailing_mean
from xforecast.kernels import profiles
from xforecast.kernels.requests import Call
from xforecast.kernels.tiles import Tile

NEW_SERIES_PAST = 13  # the times that stand in for the training of a series that had none
LATEST = 4  # the changes that count as the very latest
MOST_LEVELS = 12  # of a categorical predictor
SMALL = 0.05  # added to ratios before their logarithm, so that a flat stretch has some width
#: The columns of `Conditions.of_series`, with the effect of each before any error is seen.
#: Saved models rely on the columns and their order.
EXPECTED_EFFECTS = {
    "change over a season": 0.0,
    "change over the horizon": 0.0,
    "latest changes": 0.0,
    "recent changes": 0.1,
    "recent changes over a season": 0.0,
    "recent level": 0.0,
    "forecast level": 0.5,
    "forecast above the mean": 0.0,
    "forecast below the mean": 0.0,
    "forecast change": 0.0,
}
#: Where members disagree, their combination errs more. This much of a width starts from that.
DISAGREEMENT_EFFECT = 0.4
DISAGREEMENT_RANGE = (0.2, 10.0)  # times the usual; members can agree by chance, or one run wild


@dataclass(frozen=True)
class Conditions:
    """Builds columns that broadcast to (series, step, origin). NaN stands for the usual value.

    A trained series is read only where its point forecast needs data too, so passing more of the
    past changes nothing.
    """

    window: int  # how many times, ending at the origin, are read
    cycles: tuple[tuple[str, int], ...]  # a field of the timeline, and its number of harmonics
    numbers: tuple[tuple[str, float, float], ...]  # a leading predictor, its mean and deviation
    labels: tuple[tuple[str, tuple[object, ...]], ...]  # a categorical one, and its levels
    # If set, an ensemble's members usually disagree by ``size * step ** power`` usual changes.
    disagreement: tuple[float, float] | None = None

    @property
    def n_columns(self) -> int:
        """How many columns `of_series` and `of_target` give together."""
        n_waves = 2 * sum(harmonics for _, harmonics in self.cycles)
        n_levels = sum(len(levels) for _, levels in self.labels)
        n_own = len(self.expected_effects(False))
        return n_own + n_waves + 3 * len(self.numbers) + n_levels

    def expected_effects(self, of_logarithms: bool) -> np.ndarray:
        """Return the effect of each column of `of_series` before any error is seen."""
        named = EXPECTED_EFFECTS | ({"forecast level": 1.0} if of_logarithms else {})
        effects = np.array([*named.values()])
        if self.disagreement is None:
            return effects
        return np.append((1 - DISAGREEMENT_EFFECT) * effects, DISAGREEMENT_EFFECT)

    def unit(self, call: Call, response: np.ndarray, profile: np.ndarray) -> np.ndarray:
        """Return the (series, 1, origin) size of a usual change, which errors are measured in."""
        usual = profile[:, profiles.STEP_CHANGE, None, None]
        changes = _changes(response, 1)
        recent = _mean_up_to(changes, call.origins, self.window - 1)
        # A series that was flat in training may have been launched since.
        unit = np.fmax(usual, np.where(usual > 0, SMALL, 1) * recent)
        # After a jump far beyond the usual, it is unsure whether the series will stay there.
        latest = _mean_up_to(changes, call.origins, min(self.window - 1, 1))
        unit = np.fmax(unit, latest / 4)
        if (new := np.isnan(usual[:, 0, 0])).any():
            unit[new] = self._unit_of_new(call, response[new])
        return unit

    def of_series(
        self,
        call: Call,
        response: np.ndarray,
        profile: np.ndarray,
        unit: np.ndarray,
        point: np.ndarray,
        disagreement: np.ndarray | None,
    ) -> Iterator[np.ndarray]:
        """Yield the columns whose effects may change with the step, `EXPECTED_EFFECTS` first."""
        origins, window, season = call.origins, self.window, call.assembly.needs.pace.season
        known, unit = profile.T[..., None, None], np.where(unit > 0, unit, np.nan)
        known = np.where(known[profiles.STEP_CHANGE] > 0, known, np.nan)
        changes = _changes(response, 1)
        for size in (
            known[profiles.SEASON_CHANGE],
            known[profiles.LONG_CHANGE],
            _mean_up_to(changes, origins, min(window - 1, LATEST)),
            _mean_up_to(changes, origins, window - 1),
            _mean_up_to(_changes(response, season), origins, window - season),
        ):
            yield np.log(size / unit + SMALL)
        for level in _mean_up_to(response, origins, window), point:
            usual = known[profiles.POSITIVE_MEAN] + SMALL * unit
            yield np.log((np.abs(level) + SMALL * unit) / usual)
        anomaly = (point - known[profiles.MEAN]) / np.maximum(known[profiles.DEVIATION], unit / 2)
        yield np.clip(anomaly, 0, 3)
        yield np.clip(-anomaly, 0, 3)
        yield np.log1p(np.abs(point - _mean_up_to(response, origins, min(window, 1))) / unit)
        if self.disagreement is not None:
            assert disagreement is not None
            factor, power = self.disagreement
            usual = unit * factor * np.array(call.steps)[:, None] ** power
            least, most = DISAGREEMENT_RANGE
            yield np.log(np.minimum(disagreement / usual + least, most))

    def of_target(self, call: Call, tile: Tile) -> Iterator[np.ndarray]:
        """Yield the columns of the target time: its place in each cycle, and what is planned."""
        targets = np.add.outer(call.steps, call.origins)[None]
        for field, harmonics in self.cycles:
            phase = call.assembly.timeline[field]
            phase = phase / call.assembly.needs.pace.season if field == "season" else phase
            for harmonic in range(1, harmonics + 1):
                yield np.sin(2 * np.pi * harmonic * phase)[targets]
                yield np.cos(2 * np.pi * harmonic * phase)[targets]
        for name, mean, deviation in self.numbers:
            score = np.clip((leading_values(call, tile, name) - mean) / deviation, -4, 4)
            yield from (score, np.maximum(score, 0), np.maximum(score - 1, 0))
        for name, levels in self.labels:
            values = leading_values(call, tile, name)
            yield from ((values == level).astype(float) for level in levels)

    def _unit_of_new(self, call: Call, response: np.ndarray) -> np.ndarray:
        """Measure series that training did not see by the times before each origin."""
        needed, origins = max(self.window, NEW_SERIES_PAST), call.origins
        unit = _mean_up_to(_changes(response, 1), origins, needed - 1)
        size = _mean_up_to(np.abs(response), origins, needed)
        passed = np.array(origins) - call.assembly.start + 1
        # A forecast makes do with the times that were passed, so that it fails no batch.
        unsure = (passed < needed) & call.begins_late & (not call.has_future)
        return np.where(unsure, np.nan, np.where(np.isnan(unit), size, unit))


def leading_values(call: Call, tile: Tile, name: str) -> np.ndarray:
    """Read the latest value of a leading predictor that each forecast reads."""
    assembly, origins = call.assembly, call.origins
    if name not in assembly.needs.known_ahead:
        issues = (assembly.issue(tile, name, step) for step in call.steps)
        return np.stack([shifted(issue, origins, 0) for issue in issues], axis=1)
    lag = assembly.needs.leading_lags[name][0]
    return assembly.variable(tile, name)[:, np.add.outer(call.steps, origins) - lag]


def _changes(values: np.ndarray, lag: int) -> np.ndarray:
    return np.abs(Difference(lag).apply(values))


def _mean_up_to(values: np.ndarray, origins: range, count: int) -> np.ndarray:
    """Average the values present in the ``count`` times up to each origin: (series, 1, origin)."""
    if count < 1:
        return np.full((len(values), 1, len(origins)), np.nan)
    first = max(origins[0] + 1 - count, 0)
    means = trailing_mean(values[:, first : origins[-1] + 1], count)
    return means[:, None, origins[0] - first :: origins.step]

"""Scoring candidates from rolling origins at the end of the training data."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from xforecast.auto.entries import Entry
from xforecast.auto.survey import Survey
from xforecast.auto.voting import affordable_members, expected_errors, vote, with_stand_ins
from xforecast.evaluation.past_errors import Stretch, measured_steps, stride_round
from xforecast.evaluation.widths import n_copies
from xforecast.features.design import Lags
from xforecast.forecasters.bounds import Bounds
from xforecast.forecasters.ensemble import most_recent
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.blending import blended, disagreement
from xforecast.kernels.fitting import naive_error
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.requests import Request
from xforecast.labels.inputs import Inputs
from xforecast.learners.estimator_engine import LearnerError
from xforecast.threads import parallel_map

SCORED_VALUES = 200_000
MOST_STEPS = 32  # of a longer horizon, only some are scored
FEW_SERIES = 20


class Trial:
    """Holds out the last fifth of (series, time) ``values``, or what short data can spare.

    They may be a sample of the data's ``n_series``.
    """

    def __init__(
        self,
        inputs: Inputs,
        values: np.ndarray,
        survey: Survey,
        horizon: Lags,
        bounds: Bounds,
        n_series: int,
    ) -> None:
        self.inputs, self.bounds, self.survey = inputs, bounds, survey
        self.most_members = affordable_members(len(values) / n_series)
        self.has_all_series = len(values) == n_series
        n_times = values.shape[-1]
        furthest = max(n_times // 3, 1)
        steps = tuple(step for step in horizon if step <= furthest) or (furthest,)
        self.steps = steps if len(steps) <= MOST_STEPS else measured_steps(steps)
        last = self.steps[-1]
        # Older origins than forty horizons say little more, and cost the learners recent data.
        self.n_held = min(max(min(survey.length // 5, max(40 * last, 2000)), last), n_times - 1)
        self.n_trained, end = n_times - self.n_held, inputs.last - self.n_held
        stride = max(math.ceil(len(values) * len(self.steps) * self.n_held / SCORED_VALUES), 1)
        stride = stride_round(survey.pace.season, at_least=stride)
        self.origins = range(end, inputs.last - self.steps[0] + 1, stride)
        targets = np.add.outer(self.steps, np.array(self.origins, int)) - inputs.first
        observed = values[:, np.minimum(targets, n_times - 1)]
        self.observed = np.where(targets < n_times, observed, np.nan)
        scale = naive_error(values, survey.pace.season)[:, None, None]
        self.scale = np.where(scale > 0, scale, np.nan) if (scale > 0).any() else 1.0
        self.forecasts: dict[str, np.ndarray] = {}

    def forecast(self, entry: Entry, steps: Lags | None = None) -> np.ndarray:
        """Fit a candidate without the held times, and forecast them, at all steps or some."""
        made, steps = np.full(self.observed.shape, np.nan), self.steps if steps is None else steps
        if not (steps and self.origins and (self.inputs.ticks <= self.origins[0]).any()):
            return made
        training = self.inputs.between(range(self.inputs.first, self.origins[0] + 1))
        training = most_recent(training, entry.recent)
        if entry.times_needed(self.steps[-1]) > training.n_times:
            return made
        try:
            fitted = Fitted(*entry.for_steps(steps).fit(training), self.bounds)
            values = fitted.run(self.inputs, self.origins, Request(steps), quiet=True)[VALUES]
        except (ValueError, LearnerError) as error:
            raise type(error)(
                f"The candidate {entry.name!r} failed when tried on the first {self.n_trained:,} "
                f"times: {error}"
            ) from error
        made[:, np.searchsorted(self.steps, steps)] = values.reshape(len(made), len(steps), -1)
        return made

    def keep(self, name: str, made: np.ndarray) -> None:
        """Enter a candidate's forecasts, if any of them can be scored."""
        if np.isfinite(self.scaled_errors(made)).any():
            self.forecasts[name] = made

    def scaled_errors(self, made: np.ndarray) -> np.ndarray:
        """Divide the errors of (series, step, origin) forecasts by each series' naive error."""
        return (made - self.observed) / self.scale

    def leaderboard(self) -> pd.DataFrame:
        """Return each candidate's MASE, bias and share, best first."""
        errors, series, stretch = self._errors(slice(None))
        made = np.array(list(self.forecasts.values()))
        missed = made - self.observed
        sizes = np.nansum(np.abs(self.observed) + 0 * missed, axis=(1, 2, 3))
        board = {
            "mase": expected_errors(errors, stretch).round(9),
            "bias": (np.nansum(missed, axis=(1, 2, 3)) / np.where(sizes > 0, sizes, np.nan)).round(
                9
            ),
            "share": self._vote(errors, series, stretch),
        }
        as_scored = np.abs(with_stand_ins(errors)).mean(axis=-1).round(9)
        order = np.lexsort((as_scored, board["mase"]))
        return pd.DataFrame(board, pd.Index(self.forecasts, name="candidate")).iloc[order]

    def honest_forecasts(self, horizon: Lags, final: pd.Series) -> list[Stretch]:
        """Combine each half of the origins with the shares that the other half would choose.

        Disagreement reads no outcome, so it is measured as it will be later, by ``final`` shares.
        """
        if not self.forecasts or self.steps[0] not in horizon:
            return []
        made, middle = list(self.forecasts.values()), len(self.origins) // 2

        def combined_by(judged: slice, other: slice) -> np.ndarray:
            errors, series, stretch = self._errors(other)
            shares = (
                self._vote(errors, series, stretch) + 1e-9 if errors.size else np.ones(len(made))
            )
            return blended([part[..., judged] for part in made], list(shares), self.survey.central)

        halves = slice(middle), slice(middle, None)
        parts = parallel_map(lambda pair: combined_by(*pair), [halves, halves[::-1]])
        combined = np.concatenate(list(parts), axis=-1)
        chosen = [name for name in self.forecasts if final[name] > 0]
        members, votes = [self.forecasts[name] for name in chosen], list(final[chosen])
        apart = disagreement(members, votes, blended(members, votes, self.survey.central))
        return [Stretch(self.origins, self.steps, combined, apart)]

    def stretch_of(self, series: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Give each stretch a number. It is one series over one horizon, whose errors overlap."""
        return series * self.n_held + origin * self.origins.step // max(self.steps[-1], 2)

    def _vote(self, errors: np.ndarray, series: np.ndarray, stretch: np.ndarray) -> np.ndarray:
        """Let large series count for more, as totals need, if there are enough to go round."""
        sizes = np.broadcast_to(self.scale, (len(self.observed), 1, 1)).ravel()[series]
        n_series = len(np.unique(series))
        weights = sizes ** (0.5 * n_series / (n_series + FEW_SERIES))
        best = [*self.forecasts.values()][np.abs(with_stand_ins(errors)).mean(axis=-1).argmin()]
        evidence = len(np.unique(stretch)), n_copies(best - self.observed)
        return vote(
            errors * weights / weights.mean(), series, *evidence, self.survey, self.most_members
        )

    def _errors(self, origins: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return (candidate, value) scaled errors, with each value's series and its stretch."""
        made = np.array([part[..., origins] for part in self.forecasts.values()])
        errors = (made - self.observed[..., origins]) / self.scale
        errors[~np.isfinite(errors)] = np.nan
        series, step, origin = np.nonzero(~np.isnan(errors).all(axis=0))
        return errors[:, series, step, origin], series, self.stretch_of(series, origin)

"""Candidates for a response that its leading predictors drive, as the weather drives demand.

Such an effect is seldom straight: heat and cold both raise demand, by day more than by night, and
most after some hours of them. Trees can learn that, if they need not learn the cycle as well.
"""

from __future__ import annotations

from collections.abc import Iterator

from xforecast.auto.candidates import Candidate, Catalogue
from xforecast.features.design import Feature, Lags
from xforecast.features.seasons import Calendar, Fourier
from xforecast.features.transforms import Standardize

MOST_DRIVERS = 6  # with more, trees would have too many columns to search


class CatalogueWithDrivers(Catalogue):
    """Adds boosted trees on anomalies, which read the time leading up to the target."""

    def __iter__(self) -> Iterator[Candidate]:
        candidates = [*super().__iter__(), *self._boosted_anomalies()]
        # Trees are most of the cost, so large data gets only the form that reads the most.
        boosted = [candidate for candidate in candidates if candidate.learner == "boost"]
        spared = boosted[:-1] if self._is_large else []
        return (candidate for candidate in candidates if candidate not in spared)

    def _boosted_anomalies(self) -> Iterator[Candidate]:
        asked, survey, drivers = self.asked, self.survey, self._drivers
        if not (drivers and self._boosts and self._anomalies) or survey.lumpy:
            return
        power, named = self._power
        features: list[Feature] = [*self._driver_levels, *self._smooth, *self._calendar]
        if survey.season > 1 and Calendar("season") not in features:
            features.append(Fourier(survey.season))
        lags = self._driver_lags(len(drivers))
        leading = {name: lags for name in drivers if asked.leading_lags[name] == (0,)}
        # Many lags of the response help the first steps, and distract the last.
        latest = {1, 2, 3, survey.season, survey.season + 1, survey.long_season}
        forms = {"": self._turns(survey.long_season)}
        if not self._is_large:
            forms[", few lags"] = sorted(lag for lag in latest if 0 < lag <= self.longest_lag)
        for form, own in forms.items():
            yield Candidate(
                f"pooled: {named}boosted anomalies, by predictors{form}",
                own,
                [*power, *self._anomalies, Standardize()],
                features,
                ...,
                learner="boost",
                leading=leading,
            )

    def _driver_lags(self, n_drivers: int) -> Lags:
        """Take whole cycles back, and doubling lags within one. None asks more of ``future=``."""
        horizon, lags = self.asked.horizon, {0, *self._cycles_back}
        if len(horizon) == horizon[-1] and n_drivers <= MOST_DRIVERS:
            lags |= {2**power for power in range((self._cycle - 1).bit_length())}
        return tuple(sorted(lag for lag in lags if lag < self.longest_lag))

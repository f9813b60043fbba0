"""What every forecast goes through, whichever forecaster makes it and whichever call asks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from xforecast.checks import listing, warn
from xforecast.features.needs import Needs
from xforecast.kernels.requests import Call, clip
from xforecast.kernels.support import blank_unsupported, lacking_variables
from xforecast.kernels.tiles import Arrays, Outputs, Tile

VALUES = "values"  # point forecasts, as (series, step, origin)
SPREAD = "spread"  # quantiles or samples, along one more axis; of the totals if cumulative
# Whether a series that has data lacks a forecast for some step, then which variables it lacks.
UNSERVED = "unserved"
BATCH_VALUES = 2**21


@dataclass(frozen=True)
class Forecasting:
    """Runs a forecaster on a tile, and blanks what the data cannot support.

    With ``targets``, those times take the place of origins, each step from its own origin.
    """

    call: Call
    run: Callable[[Call, Tile, np.ndarray], Arrays]
    working_size: int  # how many numbers ``run`` holds for each series
    dtype: DTypeLike
    targets: np.ndarray | None = None
    warns: bool = False  # for lazy results, whose series cannot be counted beforehand
    #: Amends the forecasts of series that have little or no past.
    standing_in: Callable[[Tile, np.ndarray, np.ndarray, np.ndarray | None], None] | None = None

    @property
    def outputs(self) -> Outputs:
        """The forecasts, and which series were left without."""
        n_spread = self.call.request.n_spread
        length = len(self.call.origins if self.targets is None else self.targets)
        shape = (len(self.call.steps), length)
        spread = {SPREAD: ((*shape, n_spread), self.dtype)} if n_spread else {}
        n_flags = 2 + len(self.call.assembly.needs.predictor_names)
        return {VALUES: (shape, self.dtype), UNSERVED: ((n_flags,), bool), **spread}

    @property
    def tile_size(self) -> int:
        """How many series to forecast at a time."""
        call, assembly = self.call, self.call.assembly
        results = (3 + call.request.n_spread) * len(call.steps) * len(call.origins)
        per_series = self.working_size + results + assembly.width * len(assembly.pieces)
        return max(BATCH_VALUES // per_series, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Forecast a tile."""
        call = self.call
        response = call.assembly.variable(tile, call.assembly.needs.response)
        made = dict(self.run(call, tile, response))
        values = clip(made[VALUES], tile)
        has_data = blank_unsupported(call, tile, response, values)
        if self.standing_in is not None:
            self.standing_in(tile, response, values, made.get(SPREAD))
        if call.request.cumulative:
            made[VALUES] = values = values.cumsum(axis=1)
        if SPREAD in made:
            spread = made[SPREAD] if call.request.cumulative else clip(made[SPREAD], tile)
            spread[np.isnan(values)] = np.nan
        if self.targets is not None:
            made = {key: self._at_targets(array, self.targets) for key, array in made.items()}
        unserved = np.zeros((tile.size, *self.outputs[UNSERVED][0]), bool)
        unserved[:, 0] = has_data & np.isnan(made[VALUES]).all(axis=-1).any(axis=-1)
        if unserved.any():
            unserved[:, 1:] = unserved[:, :1] & lacking_variables(call, tile, response)
            if self.warns:
                warn_of_unserved(unserved, call.assembly.needs, counted=False)
        return {**made, UNSERVED: unserved}

    def _at_targets(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        stamped = np.empty((*values.shape[:2], len(targets), *values.shape[3:]), self.dtype)
        whole = targets[-1] - targets[0] + 1 == len(targets)
        for number, step in enumerate(self.call.steps):
            places = targets - step - self.call.origins.start
            stamped[:, number] = values[
                :, number, slice(places[0], places[-1] + 1) if whole else places
            ]
        return stamped


def warn_of_unserved(unserved: np.ndarray, needs: Needs, counted: bool = True) -> None:
    """Warn once of the series that `UNSERVED` marks, with the variables that they lack."""
    count, stopped, *lacking = unserved.reshape(-1, unserved.shape[-1]).sum(axis=0)
    if not count:
        return
    causes = []
    if names := [name for name, n in zip(needs.predictor_names, lacking, strict=True) if n]:
        causes.append(f"They read {listing(names)} where it is missing, in the data or future=.")
    if stopped:
        causes.append(
            f"{needs.response!r} is missing at the origin, which is the data's last time for "
            "every series. Drop any empty times at its end."
        )
    if stopped and needs.response in needs.estimated:
        causes.append(
            f"After {needs.patience[needs.response]:,} missing times a series has stopped."
        )
    elif not names:
        causes.append(
            "A lag is missing, or they have no learner. The default learner estimates missing "
            "lags; for others, transform=[xf.FillForward(n)] bridges gaps. If they were not in "
            "training, refit."
        )
    subject = f"{count:,}" if counted else "Some"
    warn(f"{subject} series have data but get no forecast for some step. {' '.join(causes)}")

"""Fitting a model again on windows of its data."""

from __future__ import annotations

from collections.abc import Iterator

from xforecast.evaluation.folds import Fold
from xforecast.evaluation.partitions import Partition, split
from xforecast.features.columns import later_by
from xforecast.forecasters.fitted import Fitted
from xforecast.kernels.requests import Request
from xforecast.labels.inputs import Inputs


def cross_validate(
    model: Fitted, inputs: Inputs, partition: Partition | None, request: Request
) -> Iterator[dict[str, Fold]]:
    """Fit a model's recipe on each training window, and forecast the test window after it."""
    steps = request.steps
    for positions in split(partition, inputs.n_times, steps[-1]):
        train, test = (later_by(part, inputs.first) for part in positions)
        window = inputs.between(train)
        fitted = fit_window(model, window).with_newcomers(window).computed()
        origins = range(max(train[-1], test.start - steps[-1]), test.stop - steps[0])
        yield {
            name: Fold.run(one, inputs.about(name), origins, request, scored=test)
            for name, one in fitted.answering(in_one_call=True).items()
        }


def fit_window(model: Fitted, window: Inputs, afresh: bool = True) -> Fitted:
    """Fit on a training window, or say why that fails."""
    try:
        return model.retrained(window, afresh, quiet=True)
    except ValueError as error:
        raise ValueError(
            f"Fitting failed in a training window of {window.n_times:,} times. Use "
            f"a partition that trains on more, such as Holdout, or see the cause: {error}"
        ) from error

"""Letting a learner that was fitted on encoded categories predict from the labelled table."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from xforecast.features.columns import TARGET, Channel, Column, stack
from xforecast.features.panel import to_codes
from xforecast.learners.engine import Engine


def with_encoder(engine: Engine, step: int, learner: BaseEstimator) -> BaseEstimator:
    """Put the engine's own encoding in front of a learner, if its table has categories."""
    if not engine.design.channel_levels or engine.reads_labels:
        return learner
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import FunctionTransformer

    encoder = FunctionTransformer(_encode, kw_args={"engine": engine, "step": step})
    return Pipeline([("encode", encoder), ("learn", learner)])


def _encode(table: ArrayLike, engine: Engine, step: int) -> np.ndarray | pd.DataFrame:
    frame, design = pd.DataFrame(table), engine.design
    channels: dict[Channel, np.ndarray] = {TARGET: np.empty(len(frame))}
    columns: list[Column] = []
    for place, column in enumerate(design.predictors(step)):
        values = frame.iloc[:, place].to_numpy()
        levels = design.channel_levels.get(column.channel, ())
        channels[place,] = to_codes(values, levels) if column.categorical else values.astype(float)
        encoded = design.indicators(column) if engine.needs_indicators else [column]
        columns += [new._replace(channel=(place,), offset=0, baseline=()) for new in encoded]
    return engine.present(stack(columns, channels, range(len(frame))).T, columns)

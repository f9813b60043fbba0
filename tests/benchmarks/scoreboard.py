"""Accuracy and time on public benchmark tasks, beside Chronos-2's published scores.

The folder ``scoreboard`` beside the data folder holds the tasks and their scorer, ``score.py``.
"""

import contextlib
import importlib.util
import io
import re

import numpy as np
import pandas as pd

SMALL = "cb2|/[DWM]/|epf"
# No rule of auto or of the default learner was chosen for its score on these.
KEPT_ASIDE = "tourism|nn5|jena|epf_(be|np)|births|car_parts"


def auto_on_scoreboard(folder):
    return _summary(_scores(folder, "auto"))


def fit_on_scoreboard(folder):
    return _summary(_scores(folder, "fit"))


def pretrained_on_scoreboard(folder):
    return _summary(_scores(folder, "pretrained", SMALL))


def chronos_on_scoreboard(folder):
    """Score the network alone, through ``fit``."""
    return _summary(_scores(folder, "alone", SMALL))


def auto_beside_chronos(folder):
    """Time both on each small task in turn, so that a busy machine slows them alike."""
    tasks = pd.read_csv(folder.resolve().parent / "scoreboard" / "tasks.csv").task
    seconds = [
        [
            _scores(folder, model, f"^{re.escape(task)}$").seconds.sum()
            for model in ("auto", "alone")
        ]
        for task in tasks[tasks.str.contains(SMALL)]
    ]
    ours, theirs = np.sum(seconds, axis=0)
    yield {"auto's seconds": ours, "Chronos-2's": theirs, "times as fast": theirs / ours}


def _scores(folder, model, only=""):
    board = folder.resolve().parent / "scoreboard"
    spec = importlib.util.spec_from_file_location("score", board / "score.py")
    spec.loader.exec_module(scorer := importlib.util.module_from_spec(spec))
    scorer.MODELS["alone"] = lambda past, **asked: past.direct.fit(
        "y", learner="pretrained", **asked
    )
    with contextlib.redirect_stdout(io.StringIO()):
        return scorer.run(board, model, only)


def _summary(scores):
    """Give geometric means over tasks, as multiples of Chronos-2's errors."""
    aside, small = (
        np.array([bool(re.search(pattern, task)) for task in scores.index])
        for pattern in (KEPT_ASIDE, SMALL)
    )
    parts = {"all": scores, "tuned on": scores[~aside], "kept aside": scores[aside]}
    for name, part in (parts | {"small": scores[small]}).items():
        ratios = {m: np.log(part[m] / part[f"chronos_2_{m}"]).mean() for m in ("MASE", "WQL")}
        yield {
            "tasks": f"{name} ({len(part)})",
            **{metric: float(np.exp(ratio)) for metric, ratio in ratios.items()},
            "worst MASE / seasonal naive's": part.MASE.max(),
            "most unanswered": f"{part.unanswered.max():.1%}",
            "seconds": part.seconds.sum(),
            "slowest task": part.seconds.max(),
        }

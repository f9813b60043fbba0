"""The user's choice of a pretrained model."""

from __future__ import annotations

import os

from sklearn.base import BaseEstimator

DEFAULT_NAME = "amazon/chronos-2"


class Pretrained(BaseEstimator):
    """A Chronos-2 or Chronos-Bolt network, which forecasts each series from its own past.

    Pass it as ``learner=``; ``learner="pretrained"`` means ``Pretrained()``. It needs the
    ``pretrained`` extra. ``fit`` downloads the model if it is not in the Hugging Face cache, and
    trains nothing. The model gives quantiles without ``calibrate``, and runs on a GPU if
    PyTorch finds one.

    Parameters
    ----------
    name_or_folder : str or path, default "amazon/chronos-2"
        A name on the Hugging Face Hub, or a folder with ``config.json`` and ``model.safetensors``.
    revision : str, optional
        A branch, tag or commit on the Hub. Default: the latest. The fitted model keeps the commit.
    context : int, optional
        The most times that a forecast reads. Its cost grows in proportion. Default: the
        network's limit, which is 8,192 for Chronos-2 and 2,048 for Chronos-Bolt.
    progress : bool, default True
        Whether a forecast that takes over two seconds shows a bar.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.Pretrained("amazon/chronos-bolt-tiny", context=512)
    Pretrained(context=512, name_or_folder='amazon/chronos-bolt-tiny')
    """

    def __init__(
        self,
        name_or_folder: str | os.PathLike[str] = DEFAULT_NAME,
        *,
        revision: str | None = None,
        context: int | None = None,
        progress: bool = True,
    ) -> None:
        self.name_or_folder = name_or_folder
        self.revision = revision
        self.context = context
        self.progress = progress


def as_pretrained(learner: object) -> Pretrained | None:
    """Return the pretrained model that ``learner`` means, if it means one."""
    if isinstance(learner, str) and learner == "pretrained":
        return Pretrained()
    return learner if isinstance(learner, Pretrained) else None

"""``load``: from a saved file to a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from xforecast.checks import as_tuple
from xforecast.model.classes import CompactDirectForecaster

Trusted = str | Callable[..., object]


def load(
    path: str | os.PathLike[str], *, trusted: Iterable[Trusted] = ()
) -> CompactDirectForecaster:
    """Read a model that ``model.save`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
    trusted : list of str, classes or functions, optional
        What the learners may be built from, besides scikit-learn's estimators and the presets.
        The error lists the names that a file needs. Loading imports and calls what you trust.

    Returns
    -------
    CompactDirectForecaster

    Raises
    ------
    ModelFileError
        If the file is damaged, foreign or newer, if it needs more in ``trusted``, or if an
        estimator no longer predicts as it did when it was saved.

    Examples
    --------
    >>> import pathlib, tempfile, xforecast as xf
    >>> nino, path = xf.datasets.el_nino(), pathlib.Path(tempfile.mkdtemp()) / "nino.xf"
    >>> model = nino.direct.fit("sst", horizon=3)
    >>> model.save(path)
    >>> xf.load(path).forecast(nino).identical(model.forecast(nino))
    True
    """
    from xforecast.storage.loading import read_model  # slow to import, and seldom needed

    names = [_name_of(item) for item in as_tuple(trusted)]
    with Path(path).expanduser().open("rb") as file:
        return CompactDirectForecaster(read_model(file, repr(os.fspath(path)), names))


def _name_of(item: Trusted) -> str:
    if isinstance(item, str):
        return item
    if not hasattr(item, "__qualname__"):
        raise TypeError(
            f"trusted takes a list of names, classes or functions, not {item!r}. Load without it, "
            "and the error lists the names."
        )
    return f"{item.__module__}.{item.__name__}"

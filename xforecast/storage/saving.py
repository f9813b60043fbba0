"""Writing a model as one file, which appears whole and loadable or not at all."""

from __future__ import annotations

import json
import os
import sys
import uuid
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile, ZipInfo

import numpy as np
from sklearn.base import BaseEstimator

from xforecast.forecasters.fitted import Fitted
from xforecast.process_wide import restoring_warning_filters
from xforecast.storage.errors import ModelFileError
from xforecast.storage.loading import read_model
from xforecast.storage.manifest import FORMAT, MANIFEST, VERSION, Writer
from xforecast.storage.probes import make_probes, regressions
from xforecast.storage.skops_archives import dump_estimator, types_to_trust
from xforecast.version import __version__


def check_path(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """Return the file to write, or say why it cannot be written."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{os.fspath(path)!r} is a directory. Name a file in it.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no directory {str(target.parent)!r}. Create it first.")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{os.fspath(path)!r} exists. Pass overwrite=True to replace it.")
    return target


def save(model: Fitted, target: Path, overwrite: bool) -> None:
    """Write a draft beside ``target``, read it back, and only then give it its name."""
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("x+b") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            with restoring_warning_filters:
                _write(model, file)
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            try:
                return os.link(draft, target)  # unlike a rename, it fails if another save won
            except OSError:  # or the file system has no links
                check_path(target, overwrite)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write(model: Fitted, file: BinaryIO) -> None:
    fits = regressions(model)
    probes = tuple(tuple(make_probes(fit)) for fit in fits)
    # Reading back every estimator would triple the time, and the rest are of the same make.
    unread: set[int] = set()
    for fit, recorded in zip(fits, probes, strict=True):
        learners = fit.parameters.get("learner", np.empty(0)).ravel()
        unread.update(map(id, np.delete(learners, [place for place, _, _ in recorded])))
    trusted: set[str] = set()

    def dump(estimator: BaseEstimator) -> bytes:
        try:
            content = dump_estimator(estimator)
            trusted.update(() if id(estimator) in unread else types_to_trust(content))
        except Exception as error:
            raise _unsavable(error) from error
        return content

    with ZipFile(file, "w") as archive:
        writer = Writer(archive, dump)
        contents = {"model": writer.encode(model), "probes": writer.encode(probes)}
        header = {"format": FORMAT, "version": VERSION, "libraries": _libraries(trusted)}
        archive.writestr(ZipInfo(MANIFEST), json.dumps(header | contents, allow_nan=False))
    try:
        skipped = {name for name, item in writer.estimators.items() if id(item) in unread}
        read_model(file, "the file", sorted(trusted), skipped.__contains__)
    except ModelFileError as error:
        raise _unsavable(error.__cause__ or error) from error


def _unsavable(cause: BaseException) -> TypeError:
    return TypeError(
        f"This model would not load again, so it was not saved ({cause}). If its learner holds a "
        "lambda, or a function or class defined inside a function, define that at the top level "
        "of a module, or use a NumPy function such as np.log1p, and fit again."
    )


def _libraries(trusted: set[str]) -> dict[str, str]:
    """Give the versions that a reader may need to install."""
    versions = {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "skops")}
    for package in sorted({name.partition(".")[0] for name in trusted} - {"sklearn"}):
        if number := getattr(sys.modules.get(package), "__version__", None):
            versions[package] = str(number)
    return {"xforecast": __version__, **versions}

"""Reading a saved model, without running code from the file."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from xforecast.checks import as_tuple
from xforecast.model.compact import CompactDirectForecaster


class ModelFileError(ValueError):
    """A file cannot be loaded: it is damaged, foreign or newer, or holds untrusted types.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.load(xf.__file__)
    Traceback (most recent call last):
    xforecast.storage.loading.ModelFileError: ... is not a saved xforecast model. ...
    """


def load(path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> CompactDirectForecaster:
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
    names = [_name_of(item) for item in as_tuple(trusted)]
    with Path(path).expanduser().open("rb") as file:
        return read_model(file, repr(os.fspath(path)), names)


def read_model(
    file: BinaryIO, name: str, trusted: list[str], skip: Callable[[str], bool] = lambda _: False
) -> CompactDirectForecaster:
    """Read and check a model, leaving out the estimators whose entries ``skip`` picks."""
    from xforecast.storage import skops_archives as estimators
    from xforecast.storage.consistency import check_model
    from xforecast.storage.manifest import Reader, read_entry
    from xforecast.storage.probes import check_probe

    def load_estimator(entry: str, content: bytes) -> Any:
        if skip(entry):
            return None
        with _reported(lambda error: _broken_estimator(name, manifest, error)):
            try:
                return estimators.load_estimator(content, trusted)
            except TypeError:
                if estimators.types_to_trust(content) <= set(trusted):
                    raise
            entries = [entry for entry in archive.namelist() if entry.endswith(".skops")]
            found = (estimators.types_to_trust(read_entry(archive, entry)) for entry in entries)
            raise ModelFileError(
                f"{name} holds types that are not loaded unasked. If you trust where it came "
                f"from, pass trusted={sorted(set().union(*found))}."
            )

    with _reported(
        lambda error: f"{name} is truncated or damaged ({error}). Copy or save it again."
    ):
        archive, manifest = _open(file, name)
        reader = Reader(archive, load_estimator)
        model, probes = reader.decode(manifest["model"]), reader.decode(manifest["probes"])
        check_model(model)
        for fit, recorded in zip(model._blend.members, probes, strict=True):
            for probe in recorded:
                with _reported(lambda error: _broken_estimator(name, manifest, error)):
                    check_probe(fit, probe)
    return model


def _open(file: BinaryIO, name: str) -> tuple[ZipFile, dict[str, Any]]:
    """Return the archive and its manifest, if they are a model in a format that is known."""
    from xforecast.storage import manifest as form

    foreign = ModelFileError(f"{name} is not a saved xforecast model. Write one with model.save.")
    file.seek(0)
    if not b"PK\3\4".startswith(file.read(4)):
        raise foreign
    archive = ZipFile(file)
    if form.MANIFEST not in archive.namelist():
        raise foreign
    most = form.MOST_COMPRESSION * file.seek(0, os.SEEK_END)
    form.check_unpacked_size(archive, most, (ZIP_STORED, ZIP_DEFLATED))
    manifest = json.loads(form.read_entry(archive, form.MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != form.FORMAT:
        raise foreign
    if manifest["version"] > form.VERSION:
        raise ModelFileError(
            f"{name} has format version {manifest['version']}, and this xforecast reads up to "
            f"version {form.VERSION}. Upgrade xforecast."
        )
    return archive, manifest


@contextmanager
def _reported(message: Callable[[str], str]) -> Iterator[None]:
    """Report any failure as one kind of error, since a bad file can upset any library."""
    try:
        yield
    except ModelFileError:
        raise
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ModelFileError(message(cause[:300])) from error


def _broken_estimator(name: str, manifest: dict[str, Any], cause: str) -> str:
    saved = ", ".join(f"{library} {number}" for library, number in manifest["libraries"].items())
    return (
        f"An estimator in {name} cannot be restored ({cause}). It was saved with {saved}, and "
        f"this is scikit-learn {version('scikit-learn')}. Install those versions, define or "
        "import any class or function of your own, or fit the model again."
    )


def _name_of(item: Any) -> str:
    if isinstance(item, str):
        return item
    if not hasattr(item, "__qualname__"):
        raise TypeError(
            f"trusted takes a list of names, classes or functions, not {item!r}. Load without it, "
            "and the error lists the names."
        )
    return f"{item.__module__}.{item.__name__}"

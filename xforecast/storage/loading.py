"""Reading a saved model, without running code from the file."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from xforecast.forecasters.fitted import Fitted
from xforecast.process_wide import restoring_warning_filters
from xforecast.storage import manifest as form
from xforecast.storage import skops_archives
from xforecast.storage.consistency import check_model
from xforecast.storage.errors import ModelFileError, NewerFileError
from xforecast.storage.migration import Json, migrated
from xforecast.storage.probes import check_probe, regressions


def read_model(
    file: BinaryIO, name: str, trusted: list[str], skip: Callable[[str], bool] = lambda _: False
) -> Fitted:
    """Read and check a model, leaving out the estimators whose entries ``skip`` picks."""

    def load_estimator(entry: str, content: bytes) -> object:
        if skip(entry):
            return None
        with _reported(lambda error: _broken_estimator(name, manifest, error)):
            try:
                return skops_archives.load_estimator(content, trusted)
            except TypeError:
                if skops_archives.types_to_trust(content) <= set(trusted):
                    raise
            entries = [entry for entry in archive.namelist() if entry.endswith(".skops")]
            found = (
                skops_archives.types_to_trust(form.read_entry(archive, entry)) for entry in entries
            )
            raise ModelFileError(
                f"{name} holds types that are not loaded unasked. If you trust where it came "
                f"from, pass trusted={sorted(set().union(*found))}."
            )

    damaged = f"{name} is truncated or damaged"
    try:
        with (
            restoring_warning_filters,
            _reported(lambda error: f"{damaged} ({error}). Copy or save it again."),
        ):
            archive, manifest = _open(file, name)
            reader = form.Reader(archive, load_estimator)
            model, probes = reader.decode(manifest["model"]), reader.decode(manifest["probes"])
            check_model(model)
            for regression, recorded in zip(regressions(model), probes, strict=True):
                for probe in recorded:
                    with _reported(lambda error: _broken_estimator(name, manifest, error)):
                        check_probe(regression, probe)
    except NewerFileError as new:
        raise ModelFileError(
            f"{name} comes from a newer release: it has {new}, which this one does not know. "
            "Upgrade xforecast."
        ) from None
    return model


def _open(file: BinaryIO, name: str) -> tuple[ZipFile, Json]:
    """Return the archive and its manifest, if they are a model in a format that is known."""
    foreign = ModelFileError(f"{name} is not a saved xforecast model. Write one with model.save.")
    file.seek(0)
    if not b"PK\3\4".startswith(file.read(4)):
        raise foreign
    archive = ZipFile(file)
    if form.MANIFEST not in archive.namelist():
        raise foreign
    most, methods = form.MOST_COMPRESSION * file.seek(0, os.SEEK_END), (ZIP_STORED, ZIP_DEFLATED)
    # The version comes first, as a later one may pack its other entries in another way.
    form.check_unpacked_size([archive.getinfo(form.MANIFEST)], most, methods)
    manifest = json.loads(form.read_entry(archive, form.MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != form.FORMAT:
        raise foreign
    if manifest["version"] > form.VERSION:
        raise NewerFileError(f"format version {manifest['version']}")
    form.check_unpacked_size(archive.infolist(), most, methods)
    return archive, migrated(manifest)


@contextmanager
def _reported(message: Callable[[str], str]) -> Iterator[None]:
    """Report any failure as one kind of error, since a bad file can upset any library."""
    try:
        yield
    except (ModelFileError, NewerFileError):
        raise
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ModelFileError(message(cause[:300])) from error


def _broken_estimator(name: str, manifest: Json, cause: str) -> str:
    saved = ", ".join(f"{library} {number}" for library, number in manifest["libraries"].items())
    return (
        f"An estimator in {name} cannot be restored ({cause}). It was saved with {saved}, and "
        f"this is scikit-learn {version('scikit-learn')}. Install those versions, define or "
        "import any class or function of your own, or fit the model again."
    )

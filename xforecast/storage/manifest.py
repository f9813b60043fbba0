"""Turning a model into JSON and zip entries, and back.

JSON's own values stand for themselves, and its arrays for tuples. Every other value is an object
whose ``"is"`` holds a tag: one from `schema`, ``"array"``, ``"objects"`` or ``"estimator"``.
"""

from __future__ import annotations

import io
import math
import zlib
from collections.abc import Callable
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from sklearn.base import BaseEstimator

from xforecast.storage.errors import NewerFileError
from xforecast.storage.schema import KINDS, tag_of

FORMAT = "xforecast model"
VERSION = 2
MANIFEST = "manifest.json"
BUILT_IN = {"array": ("entry",), "objects": ("shape", "items"), "estimator": ("entry",)}
MOST_COMPRESSION = 200  # how many times larger than the file its contents may be


class Writer:
    """Describes values in JSON, and puts their arrays and estimators in an archive."""

    def __init__(self, archive: ZipFile, dump_estimator: Callable[[BaseEstimator], bytes]) -> None:
        self._archive, self._dump_estimator = archive, dump_estimator
        self._count = 0
        self.estimators: dict[str, BaseEstimator] = {}  # by the name of their entry

    def encode(self, value: object) -> object:
        """Return the JSON for a value."""
        if value is None or isinstance(value, str | int):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if isinstance(value, np.bytes_):
            value = bytes(value)
        cls: type = type(value)
        # A fitted linear estimator is more than the settings that its tag stores.
        if (tag := tag_of(cls)) and not hasattr(value, "n_features_in_"):
            fields = KINDS[tag].fields(value)
            return {"is": tag, **{name: self.encode(field) for name, field in fields.items()}}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
            items = [self.encode(item) for item in value.flat]
            return {"is": "objects", "shape": list(value.shape), "items": items}
        if isinstance(value, np.ndarray):
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            return {"is": "array", "entry": self._add("arrays/{}.npy", buffer.getvalue())}
        if isinstance(value, BaseEstimator):
            entry = self._add("estimators/{}.skops", self._dump_estimator(value), ZIP_DEFLATED)
            self.estimators[entry] = value
            return {"is": "estimator", "entry": entry}
        raise TypeError(
            f"A {type(value).__name__} cannot be saved: {value!r:.80}. If it is a label or a "
            "coordinate's attribute, make it text, a number or a date, and fit again."
        )

    def _add(self, pattern: str, content: bytes, compression: int = ZIP_STORED) -> str:
        name = pattern.format(self._count)
        self._count += 1
        if compression and len(zlib.compress(content, 1)) * MOST_COMPRESSION < 2 * len(content):
            compression = ZIP_STORED  # or loading would take it for a file that swells on purpose
        self._archive.writestr(ZipInfo(name), content, compression, compresslevel=1)
        return name


class Reader:
    """Rebuilds values from JSON and an archive. It builds nothing but the listed kinds."""

    def __init__(self, archive: ZipFile, load_estimator: Callable[[str, bytes], object]) -> None:
        self._archive, self._load_estimator = archive, load_estimator
        self._unread = set(archive.namelist())

    def decode(self, node: object) -> Any:
        """Return the value that some JSON stands for."""
        if isinstance(node, list):
            return tuple(map(self.decode, node))
        if not isinstance(node, dict):
            return node
        tag = node["is"]
        _require_known(tag, node.keys() - {"is"})
        fields = {name: self.decode(field) for name, field in node.items() if name != "is"}
        if tag == "array":
            return _array(self._take(fields["entry"]))
        if tag == "objects":
            items = np.fromiter(fields["items"], object, len(fields["items"]))
            return _unless_hollow(items.reshape(fields["shape"]))
        if tag == "estimator":
            return self._load_estimator(fields["entry"], self._take(fields["entry"]))
        return KINDS[tag].build(**fields)

    def _take(self, name: str) -> bytes:
        """Read an entry only once, so that a short manifest cannot multiply a large one."""
        if name not in self._unread:
            raise ValueError(f"the entry {name!r} is absent or used twice")
        self._unread.remove(name)
        return read_entry(self._archive, name)


def _require_known(tag: object, names: set[str]) -> None:
    """Tell a later release's additions, which have passed the checksum, from damage."""
    if not isinstance(tag, str):
        raise ValueError(f"{tag!r} is not a tag")
    if tag not in KINDS and tag not in BUILT_IN:
        raise NewerFileError(f"a {tag!r}")
    known = KINDS[tag].names if tag in KINDS else BUILT_IN[tag]
    if known is not None and (new := sorted(names.difference(known))):
        raise NewerFileError(f"a {tag!r} with {new[0]!r}")


def read_entry(archive: ZipFile, name: str) -> bytes:
    """Unpack an entry no further than the size that it declares, and verify its checksum."""
    with archive.open(name) as entry:
        return entry.read(archive.getinfo(name).file_size + 1)


def check_unpacked_size(entries: list[ZipInfo], most: int, methods: tuple[int, ...]) -> None:
    """Refuse entries that would unpack to more than ``most`` bytes."""
    if any(entry.compress_type not in methods for entry in entries):
        raise ValueError("an entry is compressed in an unexpected way")
    if (size := sum(entry.file_size for entry in entries)) > most:
        raise ValueError(f"it would unpack to {size:,} bytes, out of proportion to its size")


def _array(content: bytes) -> np.ndarray:
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array's header does not match its length")
    return _unless_hollow(np.load(io.BytesIO(content), allow_pickle=False))


def _unless_hollow(array: np.ndarray) -> np.ndarray:
    """Refuse an empty array so long that a loop over its rows would not end."""
    if not array.size and math.prod(filter(None, array.shape)) > 10**7:
        raise ValueError(f"an array has the shape {array.shape}")
    return array

"""How the objects of one class are taken apart into named fields, and built from them."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple


class Kind(NamedTuple):
    """One tag of the file format."""

    cls: type
    names: tuple[str, ...] | None  # the fields that a file may hold; None if ``build`` checks
    fields: Callable[[Any], dict[str, object]]
    build: Callable[..., object]


def record(cls: type, fields: str, build: Callable[..., object] | None = None) -> Kind:
    """Store the listed attributes. ``name=path`` keeps a file's name for one that has moved.

    The class, or ``build``, is called with each value under the last part of its path.
    """
    paths = {field.partition("=")[0]: field.rpartition("=")[2] for field in fields.split()}

    def built(**stored: object) -> object:
        return (build or cls)(**{paths[k].rpartition(".")[2]: v for k, v in stored.items()})

    return Kind(
        cls, tuple(paths), lambda value: {k: attrgetter(p)(value) for k, p in paths.items()}, built
    )

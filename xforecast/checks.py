"""Small argument checks and message fragments that every layer shares."""

from __future__ import annotations

import difflib
import sys
import warnings
from collections.abc import Iterable, Sized
from itertools import islice
from numbers import Integral
from typing import Any, TypeGuard

import numpy as np

MOST_LAGS = 100_000


def is_whole(value: object) -> TypeGuard[int]:
    """Tell whether a value is an integer. Booleans and durations do not count."""
    return isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64)


def whole_number(value: object, name: str, least: int = 1) -> int:
    """Return ``value`` as an int, or say why it is not one."""
    if not is_whole(value):
        raise TypeError(f"{name} must be a whole number, not {brief(value)}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def lags_in(value: object, name: str) -> tuple[int, ...]:
    """Read n as lags 1 to n, and a list as itself, sorted."""
    if is_whole(value):
        if value > MOST_LAGS:
            raise ValueError(f"{name} can be at most {MOST_LAGS:,}, not {value:,}.")
        return tuple(range(1, whole_number(value, name) + 1))
    if not (lags := {whole_number(lag, f"Each of {name}") for lag in as_tuple(value)}):
        raise ValueError(f"{name} is empty. Give at least lag 1.")
    return tuple(sorted(lags))


def flag(value: object, name: str) -> bool:
    """Return ``value`` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {brief(value)}.")
    return bool(value)


def names_in(value: object, role: str) -> tuple[str, ...]:
    """Read None, a name or several names as a tuple with no repeats. A set is sorted."""
    names = (value,) if hasattr(value, "dims") else as_tuple(value)
    for name in names:
        if not isinstance(name, str):
            raise TypeError(
                f"{role} takes names from the data, not {brief(name)}. To use an array, add it "
                "with ds.assign(name=array) and pass its name."
            )
    return tuple(dict.fromkeys(map(str, sorted(names) if isinstance(value, set) else names)))


def one_of(value: object, name: str, choices: Iterable[str]) -> str:
    """Return ``value`` if it is one of the named choices."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"Unknown {name} {brief(value)}. {suggest(value, choices)}")
    return value


def suggest(wrong: object, choices: Iterable[object]) -> str:
    """Offer the nearest spelling, or else list the choices."""
    names = {str(choice).lower(): choice for choice in choices}
    near = difflib.get_close_matches(str(wrong).lower(), names, n=1, cutoff=0.7)
    if near:
        return f"Did you mean {names[near[0]]!r}?"
    return f"Choose from {listing(list(names.values()), 12)}." if names else "There are none."


def brief(value: object) -> str:
    """Return a value's repr, or only its type if the repr is too long for a message."""
    text = repr(value)
    return text if len(text) <= 80 and "\n" not in text else f"this {type(value).__name__}"


def listing(items: Iterable[object], most: int = 5) -> str:
    """Show the first few items and count the rest."""
    items = items if isinstance(items, Sized) else list(items)
    shown = ", ".join(repr(str(x)) if isinstance(x, str) else str(x) for x in islice(items, most))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def as_tuple(value: object) -> tuple[Any, ...]:
    """Turn None into (), an iterable into its items, and anything else into a tuple of one."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def warn(message: str) -> None:
    """Give a UserWarning that points to the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("xforecast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)

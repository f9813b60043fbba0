"""How much more memory this process may take."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By a control group's controller: its files of the limit and of the use, and the prefix of the
# statistics that count its subgroups too. Version 2 has one unnamed controller.
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available_memory() -> int:
    """Return the free bytes of the machine, or of a container or batch job if it has fewer."""
    return min([psutil.virtual_memory().available, *_left_in_control_groups()])


def _left_in_control_groups() -> Iterator[int]:
    """Yield what each limited Linux control group around this process has left."""
    with suppress(OSError):
        for line in MEMBERSHIPS.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            # A container sees its own group at the root, whatever path it is told.
            for group in (own, *own.parents) if controller in _FILES else ():
                with suppress(OSError, ValueError):  # no such group, or a limit of "max"
                    yield _left_in(CGROUPS / controller / group, *_FILES[controller])


def _left_in(group: Path, limit: str, use: str, prefix: str) -> int:
    left = int((group / limit).read_text()) - int((group / use).read_text())
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    # Cached files count as used, but are dropped when their memory is wanted.
    cached = sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
    return max(left + cached, 0)

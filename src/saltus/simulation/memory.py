"""Refusing what would not fit in memory, before it is allocated."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saltus.errors import ModelError

SMALL_OUTPUT = 2**26  # bytes, below which free memory is not looked up
MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Controller(NamedTuple):
    """The names of a version of cgroups, from Linux's admin guide."""

    folder: str
    limit: str
    usage: str
    cache: tuple[str, ...]  # what in memory.stat the kernel would reclaim before it killed


V1 = Controller(
    "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
V2 = Controller("", "memory.max", "memory.current", ("active_file", "inactive_file"))


class NoRoom(MemoryError):
    """A buffer cannot take `size` more bytes."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __str__(self) -> str:
        return f"it needs {gigabytes(self.size)} more, and {gigabytes(free_memory())} are free"


def require_memory(size: int, what: str, remedy: str) -> None:
    """For what is known before a run."""
    if size >= SMALL_OUTPUT and size > (free := free_memory()):
        raise ModelError(f"{what} needs {gigabytes(size)}, and {gigabytes(free)} are free. {remedy}")


def require_room(size: int) -> None:
    """For what grows during one."""
    if size >= SMALL_OUTPUT and size > free_memory():
        raise NoRoom(size)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{1 if size >= 1e9 else 2}f} GB"


def free_memory() -> float:
    """The least that the machine, `ulimit -v` and the cgroups of a container or a batch job leave."""
    import psutil  # slow to import, and small runs do without

    limits = [psutil.virtual_memory().available, *_left_in_cgroups()]
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - psutil.Process().memory_info().vms)
    return max(min(limits), 0)


def _left_in_cgroups() -> Iterator[float]:
    """A limit may be on any ancestor of this process's group. A container sees its own group as the root."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            controller, group = V1 if controllers else V2, Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                yield _left_in(CGROUPS / controller.folder / folder, controller)


def _left_in(group: Path, controller: Controller) -> float:
    limit, usage = _text(group / controller.limit), _text(group / controller.usage)
    if not (limit.isdigit() and usage.isdigit()):
        return math.inf
    counts = dict(line.split() for line in _text(group / "memory.stat").splitlines())
    return int(limit) - int(usage) + sum(int(counts.get(name, 0)) for name in controller.cache)


def _text(file: Path) -> str:
    """Nothing, on a system or in a group that lacks the file."""
    try:
        return file.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""


def doubled(array: Any) -> Any:
    return np.resize(array, 2 * len(array))

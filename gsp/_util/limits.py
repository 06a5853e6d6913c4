"""How gsp says that it could not do what was asked."""

import inspect
import mmap
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from traceback import walk_stack

_GIB = 2**30
_ASSUMED_MEMORY = 16 * _GIB  # on Windows, where the standard library cannot tell
_PROCESS = Path("/proc/self")
_CGROUPS = Path("/sys/fs/cgroup")


class ConvergenceWarning(UserWarning):
    """An iterative method stopped short of its tolerance. The message gives the figure reached."""


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the line that called into gsp, however deep the cause lies."""
    package = f"{Path(__file__).parents[1]}{os.sep}"
    files = [frame.f_code.co_filename for frame, _ in walk_stack(inspect.currentframe())]
    # Frames of other libraries, such as a decorator or a solver that calls back, may lie between.
    ours = [depth for depth, file in enumerate(files) if file.startswith(package)]
    level = max(ours, default=0) + 2
    warnings.warn(message, category, stacklevel=level)


def check_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse at once a request that would not fit."""
    budget = memory_budget()
    if n_bytes > budget:
        raise MemoryError(
            f"{what} would need {_in_gib(n_bytes)}, more than the limit of {_in_gib(budget)} "
            f"(at most half of the memory that this process may use). {advice}"
        )


def memory_budget() -> int:
    """The most bytes that one request may need: half of what the process may use.

    That is the least of the machine's memory, a container's limit and a ``ulimit``. The last counts
    every library that is mapped, so the budget is also no more than what is left of it.
    """
    budget = total_memory() // 2
    for limit, used in _ulimits():
        budget = min(budget, limit // 2, limit - used)
    return max(budget, 0)


@cache
def total_memory() -> int:
    """The bytes that this process and its children share: the machine's, or its container's."""
    if sys.platform == "win32":
        return _ASSUMED_MEMORY
    physical = mmap.PAGESIZE * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """The limits of Linux's control groups, from this process's own group up to the root.

    Each of them binds. A container may see its own group as the root, and then finds only that.
    """
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # version 2
            root, file = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):  # version 1
            root, file = _CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            limit = _read(root / folder / file).strip()
            if limit.isdigit():  # and not "max"
                yield int(limit)


def _ulimits() -> Iterator[tuple[int, int]]:
    """The limits that ``ulimit -v`` and ``-d`` have set, each with the bytes already in use."""
    if sys.platform == "win32":
        return
    import resource

    # Each limit, with the column of Linux's statm that counts its pages.
    for kind, column in [(resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)]:
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            pages = _read(_PROCESS / "statm").split()
            used = mmap.PAGESIZE * int(pages[column]) if pages else 0
            yield limit, used


def _read(path: Path) -> str:
    """A file of the kernel's, or nothing on a system that does not show it."""
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""


def _in_gib(n_bytes: float) -> str:
    gib = min(n_bytes, sys.float_info.max) / _GIB  # an integer can exceed every float
    return f"{gib:,.1f} GiB" if 0.1 <= gib < 1e9 else f"{gib:.2g} GiB"

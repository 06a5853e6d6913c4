"""How gsp says that it could not do what was asked: warnings, and refusals of large requests."""

import inspect
import os
import sys
import warnings
from functools import cache
from pathlib import Path
from traceback import walk_stack

import psutil

from gsp._util.pickles import publish

_GIB = 2**30
# Where a container shows its memory limit, under versions 2 and 1 of Linux's control groups.
_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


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
    if sys.platform == "linux":  # other systems do not enforce these limits
        import resource

        for kind, counter in [(resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")]:
            limit, _ = resource.getrlimit(kind)
            if limit != resource.RLIM_INFINITY:
                used = getattr(psutil.Process().memory_info(), counter)
                budget = min(budget, limit // 2, limit - used)
    return max(budget, 0)


@cache
def total_memory() -> int:
    """The bytes that this process and its children share: the machine's, or its container's."""
    texts = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    limits = [int(text) for text in texts if text.isdigit()]  # without a limit it is "max"
    return min([psutil.virtual_memory().total, *limits])


def _in_gib(n_bytes: float) -> str:
    gib = min(n_bytes, sys.float_info.max) / _GIB  # an integer can exceed every float
    return f"{gib:,.1f} GiB" if 0.1 <= gib < 1e9 else f"{gib:.2g} GiB"


publish(__name__)

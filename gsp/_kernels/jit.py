"""The compilation policy: lazy, cached on disk, free of the GIL, IEEE arithmetic."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from gsp._kernels.cache import KernelCache


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that Python calls."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write a cache
        compiled._cache = KernelCache(function)  # as ``cache=True`` would, with Numba's own
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece that only kernels call. It counts no references, so it cannot allocate."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)

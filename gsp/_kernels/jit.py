"""The compilation policy: lazy, cached on disk, free of the GIL, IEEE arithmetic.

Numba refreshes a cached kernel only when the kernel's own file changes. After editing a function
that kernels in other files call (`lanes`, `powers`, `products`, `stencil`), run ``make clean``.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that Python calls."""
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # nowhere to write a cache
        return numba.njit(nogil=True, error_model="numpy")(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece that only kernels call. It counts no references, so it cannot allocate."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)

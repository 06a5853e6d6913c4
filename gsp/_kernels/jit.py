"""How kernels are compiled: lazily, free of the GIL, with IEEE arithmetic, and cached on disk.

Numba's own cache looks at the file of a kernel, and not at those of the functions that it calls.
It also trusts whatever it reads. Ours uses a compiled kernel only if it comes from the present
source, and its checksum is right.
"""

import hashlib
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

# Kernels are never passed to C and hold no array expressions, so two stages of compiling can go.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}
_SIBLING_IMPORT = re.compile(r"^from gsp\._kernels\.(\w+) import", re.MULTILINE)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that Python calls."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # nowhere to write a cache
        compiled._cache = _KernelCache(function)  # as ``cache=True`` would, with Numba's own
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece that only kernels call. It counts no references, so it cannot allocate."""
    options: dict[str, Any] = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
    return numba.njit(forceinline=True, **options)(function)


class _KernelCache(FunctionCache):
    """Numba's cache of one function, in checked files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = _source_digest(function.__module__.rpartition(".")[2])
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, digest)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a compiled kernel, if the disk allows it."""
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):
    """An index and its data files. Whatever cannot be read counts as absent, and is compiled."""

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((self._source_stamp, key, data))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            checksum, payload = super().load(key)
            if zlib.crc32(payload) == checksum:
                stamp, stored_key, data = pickle.loads(payload)
                # Two processes that compile at once may have chosen one name for different kernels.
                if (stamp, stored_key) == (self._source_stamp, key):
                    return data
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}


@cache
def _source_digest(module: str) -> str:
    """A digest of one of this package's modules, and of those that it imports, in turn."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = [_source_digest(name) for name in _SIBLING_IMPORT.findall(source)]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()

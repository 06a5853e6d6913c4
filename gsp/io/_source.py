"""From a path to its bytes or its text, and errors that name the file."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from gsp._util.errors import OptionError
from gsp._util.limits import check_memory

FilePath: TypeAlias = str | os.PathLike[str]

CHUNK = 2**17  # the bytes that are decompressed at a time

_COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".graphmlz": gzip}
_GROWTH = 20  # the peak memory of parsing, as a multiple of the size of the text


class TooLargeError(MemoryError, ValueError):
    """A file that would not fit in memory. It is bad input, and so also a ValueError."""


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Prefix the file's name to any error about its contents."""
    try:
        yield
    except OptionError as error:
        raise error.within(Path(path).name) from None
    except MemoryError as error:
        raise TooLargeError(f"{Path(path).name}: {str(error) or 'Out of memory.'}") from None
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


@contextmanager
def parsing(format: str) -> Iterator[None]:
    """Turn whatever a library's parser raises on a damaged file into a ValueError."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        raise ValueError(f"This is not a valid {format} file: {error}") from None


def suffix(path: FilePath) -> str:
    """The extension that tells the format: ``.csv`` for ``edges.CSV.gz``."""
    name = Path(Path(path).name.lower())
    return name.with_suffix("").suffix if name.suffix in _COMPRESSORS else name.suffix


def read_bytes(path: FilePath) -> bytes:
    """The contents, decompressed if the name says so."""
    check_size(size := Path(path).stat().st_size)
    step = max(size, CHUNK)
    chunks: list[bytes] = []
    with _COMPRESSORS.get(Path(path).suffix.lower(), io).open(path, "rb") as file:
        try:
            while chunk := file.read(step):
                check_size(step * len(chunks) + len(chunk))
                chunks.append(chunk)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"The file is damaged, or misnamed: {error}.") from None
    if not chunks:
        raise ValueError("The file is empty.")
    return b"".join(chunks)


def packed(data: bytes, path: FilePath) -> bytes:
    """The bytes to write to a file, compressed if its name ends in .gz, .bz2 or .xz."""
    compressor = _COMPRESSORS.get(Path(path).suffix.lower())
    return compressor.compress(data) if compressor else data


def check_size(n_bytes: int, growth: int = _GROWTH) -> None:
    """Refuse contents that could not be parsed in memory."""
    check_memory(growth * n_bytes, "Reading the file", "Load it yourself, and call gsp.Graph.")


def decode(data: bytes, encoding: str) -> str:
    r"""Text without a byte-order mark, whose lines end in ``\n``."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
        if "\0" in text:
            raise UnicodeError("it holds NUL characters")
    except (UnicodeError, LookupError) as error:
        raise OptionError(
            f"The file is not {encoding} text ({error}).",
            "Pass its encoding, such as `encoding='cp1252'` for a CSV from Windows, or "
            "`encoding='utf-16'` for Excel's Unicode text.",
        ) from None
    return text.removeprefix("\ufeff")

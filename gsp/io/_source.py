"""From a path to its bytes or its text, and errors that name the file."""

import bz2
import gzip
import io
import lzma
import os
import stat
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.limits import check_memory

FilePath: TypeAlias = str | os.PathLike[str]

CHUNK = 2**19  # the bytes that are decompressed at a time

_COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".graphmlz": gzip}
_UNSUPPORTED = {
    "Unpack it.": ".7z .tar .tgz .zip",
    "Save it as CSV or .xlsx.": ".h5 .ods .rds .xls",
    "Load it yourself, and call gsp.Graph, Graph.from_edges or Graph.from_networkx.": (
        ".cyjs .dot .gpickle .gv .json .pickle .picklez .pkl .pt .svg .xgmml"
    ),
}
_GROWTH = 20  # the peak memory of parsing, as a multiple of the size of the text
_ENCODINGS = remedy(
    "Pass its encoding, such as {} for a CSV from Windows, or {} for Excel's Unicode text.",
    Option("encoding", "cp1252"),
    Option("encoding", "utf-16"),
)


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
    status = Path(path).stat()
    check_size(status.st_size)
    compressor = _COMPRESSORS.get(Path(path).suffix.lower())
    with compressor.open(path) if compressor else Path(path).open("rb") as file:
        try:
            if compressor and stat.S_ISREG(status.st_mode):
                deque(_chunks(file), maxlen=0)  # measure it first, without keeping any
                file.seek(0)
            data = b"".join(_chunks(file))
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"The file is damaged, or misnamed: {error}.") from None
    if not data:
        raise ValueError("The file is empty.")
    return data


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    size = 0
    while chunk := file.read(CHUNK):
        size += len(chunk)
        check_size(size)
        yield chunk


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
    except (UnicodeError, LookupError) as error:
        raise OptionError(f"The file is not {encoding} text ({error}).", *_ENCODINGS) from None
    if "\0" in text:
        raise OptionError(
            f"The file holds NUL characters, so it is not {encoding} text.", *_ENCODINGS
        )
    return text.removeprefix("\ufeff")


def check_supported(suffix: str) -> None:
    """Refuse a well-known kind of file that gsp does not read, and say what to do with it."""
    for advice, suffixes in _UNSUPPORTED.items():
        if suffix in suffixes.split():
            raise ValueError(f"{suffix} files are not supported. {advice}")

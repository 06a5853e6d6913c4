"""From a path to its bytes or text, and errors that name the file."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from gsp._errors import Option, OptionError, remedy
from gsp._limits import check_memory

FilePath: TypeAlias = str | os.PathLike[str]

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FOREIGN = ".dot .gv .h5 .json .ods .parquet .pickle .pkl .pt .rds .tar .tgz .xls .xlsx .zip"
_GROWTH = 20  # about the peak memory of parsing, over the size of the text
_ENCODINGS = remedy(
    "Pass its encoding, such as {} or {}.",
    Option("encoding", "cp1252"),
    Option("encoding", "utf-16"),
)


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except OptionError as error:
        raise error.within(Path(path).name) from None
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def suffix(path: FilePath) -> str:
    """The extension that tells the format: ``.csv`` for ``edges.CSV.gz``."""
    name = Path(Path(path).name.lower())
    return name.with_suffix("").suffix if name.suffix in _OPENERS else name.suffix


def read_bytes(path: FilePath) -> bytes:
    """The contents, decompressed if the name says so."""
    if suffix(path) in _FOREIGN.split():
        raise ValueError(f"{suffix(path)} files are not supported. Unpack it, or save it as CSV.")
    chunks = []
    size = 0
    with _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as file:
        try:
            while chunk := file.read(2**24):
                chunks.append(chunk)
                size += len(chunk)
                check_size(size)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"The file is damaged, or misnamed: {error}.") from None
    if not size:
        raise ValueError("The file is empty.")
    return b"".join(chunks)


def check_size(n_bytes: int) -> None:
    """Refuse contents that could not be parsed in memory."""
    check_memory(_GROWTH * n_bytes, "Reading the file", "Load it yourself, and call gsp.Graph.")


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


def read_text(path: FilePath, encoding: str) -> str:
    """The contents as text."""
    return decode(read_bytes(path), encoding)

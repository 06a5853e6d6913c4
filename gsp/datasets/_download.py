"""The files of the public data sets: where they come from, and where they are kept."""

import gzip
import hashlib
import os
import tomllib
import zlib
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import pooch

from gsp._util.files import check_writable
from gsp._util.progress import is_watched

_TIMEOUT = 30  # seconds of silence from the server
_RETRIES = 2
_CHUNK_BYTES = 2**16


def data_folder() -> Path:
    """``GSP_DATA``, or else the user's cache directory."""
    return Path(os.environ.get("GSP_DATA") or pooch.os_cache("gsp")).expanduser()


def fetch(folder: str, file: str) -> bytes:
    """Return a file's checked contents. It is downloaded unless it is there, plain or gzipped."""
    source = _sources()[folder]
    url = source.get("split_url" if "_split_" in file else "url", source["url"]) + file
    checksum = source["sha256"][file]
    path = data_folder() / folder / file
    packed = path.with_name(f"{file}.gz")
    if packed.exists() and not path.exists():
        path = packed
        contents = _unpacked(packed)
    else:
        if not path.exists():
            _download(url, checksum, path)
        contents = path.read_bytes()
    if hashlib.sha256(contents).hexdigest() != checksum:
        raise ValueError(
            f"{path} is damaged, or is not the published file: its SHA-256 checksum differs. "
            f"Delete it, and it will be downloaded again from {url}."
        )
    return contents


def needs_download(folder: str) -> bool:
    """Whether any of a data set's files has yet to be fetched."""
    files = _sources()[folder]["sha256"] if folder in _sources() else ()
    paths = (data_folder() / folder / file for file in files)
    return not all(path.exists() or Path(f"{path}.gz").exists() for path in paths)


def _unpacked(path: Path) -> bytes:
    """A gzipped file's contents. A damaged one gives none, and so fails its checksum."""
    try:
        return gzip.decompress(path.read_bytes())
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return b""


def _download(url: str, checksum: str, path: Path) -> None:
    """Fetch a file whole or not at all."""
    try:
        check_writable(path)
    except OSError as error:
        error.add_note("Set GSP_DATA to a folder that data sets can be downloaded into.")
        raise
    source = pooch.Pooch(
        path.parent, "", {path.name: checksum}, {path.name: url}, retry_if_failed=_RETRIES
    )
    try:
        source.fetch(path.name, downloader=_receive)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {url} ({_cause(error)}). Save that file as {path}, "
            f"or set GSP_DATA to a folder that holds {path.parent.name}/{path.name}."
        ) from error


def _receive(url: str, draft: str, _: object) -> None:
    # Only its owner could read pooch's draft. A new file obeys the umask, as a shared folder needs.
    Path(draft).unlink()
    download = pooch.HTTPDownloader(is_watched(), _CHUNK_BYTES, timeout=_TIMEOUT)
    try:
        download(url, draft, None)
    except OSError as error:
        if (reply := getattr(error, "response", None)) is not None:
            reply.close()  # pooch leaves the connection of a refusal open
        raise


def _cause(error: OSError | ValueError) -> str:
    reply = getattr(error, "response", None)
    if reply is not None:
        return f"HTTP {reply.status_code} {reply.reason}"
    if isinstance(error, OSError):  # those of requests are, but their text is long
        return error.strerror or type(error).__name__
    return "its checksum is wrong"


@cache
def _sources() -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath("sources.toml").read_text("utf-8"))

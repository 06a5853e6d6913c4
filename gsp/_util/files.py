"""Files that are written whole or not at all, wherever the shell's ``>`` would write them.

A writer fills a draft. Only a finished draft reaches the user's path, and where it can, by a
rename, which no crash can leave half done.
"""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

_STDOUT_AND_STDERR = (1, 2)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft of the same name, whose contents go to `path` if the block succeeds.

    A symbolic link is followed, a pipe or device is written to, and a file keeps its mode, its
    owner and its other names. Missing folders are made. An error of the system names `path`.
    """
    path = Path(path)
    with _blaming(path):
        status = _writable_status(path)
        target = path.resolve()
        renamed = status is None or _may_rename_over(target, status)
        if status is None:
            target.parent.mkdir(parents=True, exist_ok=True)

        # In a folder of its own the draft is private, and can bear the name that writers read the
        # format from, however long that is. A rename cannot leave the target's file system.
        with TemporaryDirectory(prefix=".", dir=target.parent if renamed else None) as folder:
            draft = Path(folder, path.name)
            yield draft
            if renamed:
                _rename(draft, target, status)
            else:
                _copy(draft, path)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write a text as UTF-8, whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise before the work what `replacing` would raise after it. Nothing is left behind."""
    path = Path(path)
    with _blaming(path):
        if _writable_status(path) is not None:
            return
        # Only trying tells: permissions say nothing of a name that the file system will not have.
        target = path.resolve()
        nearest = next((folder for folder in target.parents if folder.exists()), target.parent)
        with TemporaryDirectory(prefix=".", dir=nearest) as folder:
            trial = Path(folder, target.relative_to(nearest))
            trial.parent.mkdir(parents=True, exist_ok=True)
            trial.touch()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Make the system's errors name the user's path, and not the draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from error


def _writable_status(path: Path) -> os.stat_result | None:
    """The status of what is at the end of a path, which must take writing. None if nothing is."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, "It is a folder")
    # A pipe is not opened on trial, since its reader would take the closing for the end.
    if _standard_stream(status) is None and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "It is read-only")
    return status


def _may_rename_over(target: Path, status: os.stat_result) -> bool:
    """Whether a new file can stand in for this one without anyone seeing a difference."""
    is_ours = sys.platform == "win32" or status.st_uid == os.geteuid()
    return (
        stat.S_ISREG(status.st_mode)
        and status.st_nlink == 1
        and is_ours
        and _standard_stream(status) is None
        and os.access(target.parent, os.W_OK)
    )


def _rename(draft: Path, target: Path, former: os.stat_result | None) -> None:
    if former is not None:
        if sys.platform != "win32":
            with suppress(PermissionError):  # a group that we are not in
                os.chown(draft, -1, former.st_gid)
        with suppress(PermissionError):  # a file system without modes
            draft.chmod(stat.S_IMODE(former.st_mode))
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        _copy(draft, target)  # a single file that is mounted into a container


def _copy(draft: Path, path: Path) -> None:
    with draft.open("rb") as source, _opened(path) as sink:
        shutil.copyfileobj(source, sink)


def _opened(path: Path) -> BinaryIO:
    descriptor = _standard_stream(path.stat())
    if descriptor is None:
        return path.open("wb")
    # Opening /dev/stdout anew would erase what the file behind it already holds.
    sys.stdout.flush()
    return os.fdopen(descriptor, "wb", closefd=False)


def _standard_stream(status: os.stat_result) -> int | None:
    """The descriptor of this process's output or errors, if they go to that file."""
    for descriptor in _STDOUT_AND_STDERR:
        with suppress(OSError):  # it is closed
            if status.st_ino and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None

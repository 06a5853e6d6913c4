"""Writing a file whole or not at all.

A writer fills a temporary file, the *draft*. It is flushed to the disk and then renamed into place,
which neither a crash nor a full disk can leave half done.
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

_STDOUT = 1


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft of the same name, which replaces `path` if the block succeeds.

    A symbolic link is followed, a pipe or device is written to, and a file keeps its mode.
    Missing folders are made. An error of the system names `path`.
    """
    path = Path(path)
    with _naming(path):
        _check_replaceable(path)
        target = path.resolve()
        is_stream = _is_stream(path)
        if not is_stream:
            target.parent.mkdir(parents=True, exist_ok=True)
        # In a folder of its own, the draft can have the name from which writers take the format.
        with TemporaryDirectory(prefix=".", dir=None if is_stream else target.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            if is_stream:
                _append(draft, path)
            else:
                _rename(draft, target)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write a text as UTF-8, whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise before the work what `replacing` would raise after it. Nothing is left behind."""
    path = Path(path)
    with _naming(path):
        _check_replaceable(path)
        if _is_stream(path):
            return
        # Permissions say nothing about a name that the file system refuses, so try the name.
        target = path.resolve()
        nearest = next(folder for folder in target.parents if folder.exists())
        with TemporaryDirectory(prefix=".", dir=nearest) as folder:
            Path(folder, target.relative_to(nearest)).mkdir(parents=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make the system's errors name the user's path, and not the draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from error


def _check_replaceable(path: Path) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(path.stat().st_mode):
            raise OSError(errno.EISDIR, "It is a folder")
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, "It is read-only")


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or a file that is open already, as ``/dev/stdout`` can be."""
    return path.exists() and (not path.is_file() or path.parent.as_posix() in ("/dev", "/dev/fd"))


def _append(draft: Path, stream: Path) -> None:
    # If stdout goes to a file, opening that anew would let later lines overwrite these.
    is_stdout = os.path.samestat(stream.stat(), os.fstat(_STDOUT))
    sys.stdout.flush()
    with (
        draft.open("rb") as source,
        open(_STDOUT if is_stdout else stream, "ab", closefd=not is_stdout) as sink,
    ):
        shutil.copyfileobj(source, sink)


def _rename(draft: Path, target: Path) -> None:
    with draft.open("ab") as file:
        os.fsync(file.fileno())
    if target.exists():
        with suppress(PermissionError):  # a file system without modes
            shutil.copymode(target, draft)
        if sys.platform != "win32":
            former = target.stat()
            with suppress(PermissionError):  # only root can give a file to another owner
                os.chown(draft, -1, former.st_gid)
                os.chown(draft, former.st_uid, -1)
    draft.replace(target)

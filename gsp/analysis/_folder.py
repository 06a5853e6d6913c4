"""The folder of results, in which gsp replaces only what it wrote itself for the same graph.

summary.json records the source of the graph, and a digest of each other file as it was written.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gsp._util.files import check_writable, replacing, write_text

_RECORD = "summary.json"
_TABLES = ("summary.txt", "nodes.csv")
_FIGURES = ("spectrum.png", "eigenvectors.png", "p_eigenvectors.png", "signal.png", "regimes.png")


def check_results_folder(folder: Path, source: str | Path, *, figures: bool) -> None:
    """Refuse a folder in which the results would overwrite anything but earlier ones."""
    own = _own_files(folder, source)
    for name in (_RECORD, *_TABLES, *(_FIGURES if figures else ())):
        check_writable(folder / name)
        if (folder / name).exists() and name not in own:
            raise FileExistsError(
                f"The results would overwrite {folder / name}, which is not an unchanged result "
                f"for {source}. Move it, or choose another folder."
            )


def write_results(
    folder: Path, source: str | Path, summary: dict[str, Any], files: Mapping[str, bytes]
) -> dict[str, Any]:
    """Write the files and the summary, and return the summary as it was written."""
    stale = _own_files(folder, source) - {_RECORD, *files}
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    for name in stale:  # an earlier run's figures would pass for this one's
        (folder / name).unlink()
    digests = {name: _digest(content) for name, content in files.items()}
    summary = summary | {"format": 1, "source": _identity(folder, source), "files": digests}
    write_text(folder / _RECORD, json.dumps(summary, indent=2) + "\n")
    return summary


def _own_files(folder: Path, source: str | Path) -> set[str]:
    """The files that an earlier analysis of this source wrote, and that nobody has changed."""
    own = set()
    # Anything else under the name of the record is the user's file.
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / _RECORD).read_bytes())
        if record["source"] == _identity(folder, source):
            written = dict(record["files"])
            own.add(_RECORD)
            for name in (*_TABLES, *_FIGURES):
                file = folder / name
                if file.is_file() and _digest(file.read_bytes()) == written.get(name):
                    own.add(name)
    return own


def _identity(folder: Path, source: str | Path) -> str:
    """A name as it is, and a file by its path from the folder, so that both can move together."""
    if isinstance(source, str):
        return source
    with suppress(ValueError):  # on Windows, no path leads to another drive
        return Path(os.path.relpath(source.resolve(), folder.resolve())).as_posix()
    return source.resolve().as_posix()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

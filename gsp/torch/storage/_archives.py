"""Torch's zip archives of tensors and plain values, written whole and read without running code.

Each member of an archive has a CRC-32. Torch does not compare those when it loads, so a damaged
file would give other weights. They are compared here.
"""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from gsp._util.files import replacing
from gsp._util.limits import check_memory


def write_archive(contents: dict[str, Any], path: Path) -> None:
    """Write the file, whole or not at all."""
    archive = io.BytesIO()  # torch's own writing would hide the system's error
    torch.save(contents, archive)
    with replacing(path) as draft:
        draft.write_bytes(archive.getbuffer())


def read_archive(path: Path) -> dict[str, Any] | None:
    """The dict in a file, on the CPU. None if it is damaged, or holds anything else."""
    check_memory(path.stat().st_size, f"Reading {path}", "Check that it is the right file.")
    archive = io.BytesIO(path.read_bytes())
    try:
        contents = _load_if_intact(archive, path)
    except MemoryError:
        raise
    except Exception:  # damage can raise nearly anything in the readers of zips and pickles
        return None
    return contents if isinstance(contents, dict) else None


def _load_if_intact(archive: io.BytesIO, path: Path) -> Any:
    with zipfile.ZipFile(archive) as members:
        unpacked = sum(member.file_size for member in members.infolist())
        check_memory(unpacked, f"Unpacking {path}", "Check that it is the right file.")
        # A user can switch the sums off, with torch.serialization.set_crc32_options.
        has_sums = any(member.CRC for member in members.infolist())
        if has_sums and members.testzip() is not None:
            return None
    archive.seek(0)
    with warnings.catch_warnings(action="ignore"):  # of foreign files, which are refused anyway
        return torch.load(archive, map_location="cpu", weights_only=True)

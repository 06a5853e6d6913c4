"""Torch's zip archives of tensors and plain values, written whole and read without running code."""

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
        with warnings.catch_warnings(action="ignore"):  # about foreign files, which are refused
            contents = torch.load(_verified(archive, path), map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception:  # damage can raise nearly anything in the readers of zips and pickles
        return None
    return contents if isinstance(contents, dict) else None


def _verified(archive: io.BytesIO, path: Path) -> io.BytesIO:
    """A new archive of the members, each of which has been compared with its CRC-32.

    Torch compares no checksums, and it obeys fields of the zip directory that none covers. So it
    is given only bytes that were verified, under a new directory.
    """
    copy = io.BytesIO()
    with zipfile.ZipFile(archive) as original, zipfile.ZipFile(copy, "w") as verified:
        members = original.infolist()
        unpacked = sum(member.file_size for member in members)
        check_memory(unpacked, f"Unpacking {path}", "Check that it is the right file.")
        # torch.serialization.set_crc32_options can switch the checksums off.
        if not any(member.CRC for member in members):
            return io.BytesIO(archive.getvalue())
        for member in members:
            verified.writestr(member.filename, original.read(member))
    copy.seek(0)
    return copy

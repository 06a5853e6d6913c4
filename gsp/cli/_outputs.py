"""Checks of ``--out``, made before the work so that none is lost."""

from collections.abc import Iterable
from pathlib import Path

from gsp._files import check_writable


def check_file(out: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse a file that cannot be written, or that is one of the inputs under any name."""
    check_writable(out)
    for path in filter(None, inputs):
        if out.is_file() and path.is_file() and out.samefile(path):
            raise ValueError(
                f"The results would overwrite {path}, one of the inputs. Choose another --out."
            )


def check_folder(folder: Path, names: Iterable[str], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a folder in which `check_file` would refuse one of the named files."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--out must be a folder, but {folder} is a file.")
    inputs = list(inputs)
    for name in names:
        check_file(folder / name, inputs)

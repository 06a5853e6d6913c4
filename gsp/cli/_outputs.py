"""Checks of ``--out``, made before the work so that none is lost."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

from gsp._util.files import check_writable

_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".zip")


def check_file(out: Path, inputs: Iterable[Path | None], flag: str = "--out") -> None:
    """Refuse a file that cannot be written, or that is one of the inputs under any name."""
    check_writable(out)
    for path in filter(None, inputs):
        if out.is_file() and path.is_file() and out.samefile(path):
            raise ValueError(
                f"The results would overwrite {path}, one of the inputs. Choose another {flag}."
            )


def check_files(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """`check_file` for the file of each flag that is given. No two may be the same."""
    given = {flag: path for flag, path in outputs.items() if path is not None}
    inputs = list(inputs)
    for flag, path in given.items():
        check_file(path, inputs, flag)
    for (flag, path), (other_flag, other) in combinations(given.items(), 2):
        are_linked = path.is_file() and other.is_file() and path.samefile(other)
        if are_linked or path.resolve() == other.resolve():
            raise ValueError(f"{flag} and {other_flag} are both {path}. Give each its own file.")


def check_named_as_text(flag: str, path: Path) -> None:
    """Refuse a name under which a spreadsheet would not open a table."""
    if path.suffix.lower() in _NOT_TEXT:
        raise ValueError(f"{flag} is written as text, not as {path.suffix}. Name it .csv.")


def check_folder(folder: Path, names: Iterable[str], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a folder in which `check_file` would refuse one of the named files."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--out must be a folder, but {folder} is a file.")
    inputs = list(inputs)
    for name in names:
        check_file(folder / name, inputs)

"""Where commands write. It is checked before the work, so that none is lost."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

from gsp._util.files import check_writable

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_NOT_WRITTEN = (".xls", ".ods", ".zip")


def stem(file: Path) -> str:
    """The name without its extension: roads.2024 for roads.2024.csv or roads.2024.csv.gz."""
    return Path(file.stem).stem if file.suffix.lower() in _COMPRESSED else file.stem


def check_files(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse the file of a flag if it cannot be written, or is an input or another flag's."""
    given = {flag: path for flag, path in outputs.items() if path is not None}
    read = [path for path in inputs if path is not None and path.is_file()]
    for flag, out in given.items():
        if out.suffix.lower() in _NOT_WRITTEN and flag != "--save":
            raise ValueError(f"{flag} cannot be written as {out.suffix}. Name it .csv or .xlsx.")
        check_writable(out)
        for path in read:
            if _are_same(out, path):
                raise ValueError(
                    f"The results would overwrite {path}, one of the inputs. Choose another {flag}."
                )
    for (flag, path), (other_flag, other) in combinations(given.items(), 2):
        if _are_same(path, other):
            raise ValueError(f"{flag} and {other_flag} are both {path}. Give each its own file.")


def _are_same(path: Path, other: Path) -> bool:
    are_linked = path.is_file() and other.is_file() and path.samefile(other)
    return are_linked or path.resolve() == other.resolve()

"""Write a new table, or change some cells of a user's. No text in either can act as a formula."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any

from gsp._util.files import replacing
from gsp._util.typing import Node
from gsp.io._numbers import is_number
from gsp.io._source import FilePath, packed, suffix
from gsp.io._spelling import protect
from gsp.io._table import Table
from gsp.io._workbooks import WORKBOOKS, Changes, as_workbook, edited_workbook

if TYPE_CHECKING:
    import pandas as pd

_QUOTED = r'"(?:[^"]|"")*+"'
_BYTE_ORDER_MARK = "\ufeff"


def write_table(frame: pd.DataFrame | pd.Series, path: FilePath) -> None:
    """Write a table that is indexed by node id, whole or not at all.

    It is CSV, unless the name ends in ``.xlsx`` or ``.parquet``. Text gets an apostrophe in front
    where a spreadsheet would take it for a formula, and gsp's readers take that off again.
    """
    import pandas as pd

    table = pd.DataFrame(frame).rename_axis(frame.index.name or "node").rename(columns=str)
    if suffix(path) != ".parquet":
        table = table.astype(object).map(_safe, na_action="ignore")
        table = table.rename(index=_safe, columns=_safe).rename_axis(_safe(table.index.name))
    if suffix(path) in WORKBOOKS:
        data = as_workbook(table, suffix(path))
    else:
        data = table.to_csv(quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").encode()
    with replacing(path) as draft:
        draft.write_bytes(packed(data, path))


def _safe(value: Any) -> Any:
    return value if isinstance(value, Number) else protect(str(value))


def id_cells(ids: Iterable[Node], sep: str) -> list[str]:
    """Each id as a cell. Text is quoted, except plain words between blanks, for simpler readers."""
    cells = []
    for node in ids:
        text = str(_safe(node))
        bare = isinstance(node, Number) or (sep == " " and re.fullmatch(r"\w[\w.:/+-]*", text))
        cells.append(text if bare else _quoted(text))
    return cells


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def rewritten(
    contents: bytes,
    suffix: str,
    table: Table,
    changes: Changes,
    added: Sequence[Mapping[int, str]] = (),
    decimal: str = ".",
) -> bytes:
    """The file of a table, with new text in some cells and with rows `added` under the last one.

    Cells are given by their line and column in the file. Numbers are given with a decimal point,
    which becomes `decimal`. Text is edited in place, because a CSV writer would choose its own
    quotes and padding. The only other change is an apostrophe before what a spreadsheet would run.
    """
    last = int(table.lines[-1])
    if suffix in WORKBOOKS:
        if added and table.dialect.skipfooter:
            raise ValueError("Rows cannot be added above the footer of a workbook. Delete it.")
        return edited_workbook(contents, suffix, {**changes, **dict(enumerate(added, last + 1))})

    sep, encoding = str(table.dialect.sep), table.dialect.encoding
    lines = list(io.TextIOWrapper(io.BytesIO(contents), encoding, newline=""))
    for line, row in zip(table.lines, table.grid.joined(table.lines).split(b"\n"), strict=False):
        if breaks := row.count(b"\r"):  # join the lines of one row, and keep the others' numbers
            own = slice(line - 1, line + breaks)
            lines[own] = ["".join(lines[own]), *[""] * breaks]
    start = _BYTE_ORDER_MARK if lines[0].startswith(_BYTE_ORDER_MARK) else ""
    lines[0] = lines[0].removeprefix(start)
    lines = [_edited(line, changes.get(k, {}), sep, decimal) for k, line in enumerate(lines, 1)]
    if added:
        line_end = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
        width = range(table.columns[-1] + 1)
        new = [sep.join(_in_place_of("", r.get(k, ""), sep, decimal) for k in width) for r in added]
        lines[last - 1] = line_end.join([lines[last - 1].rstrip("\r\n"), *new, ""])
    return "".join([start, *lines]).encode(encoding)


def _edited(line: str, changes: Mapping[int, str], sep: str, decimal: str) -> str:
    """One row, with new text in some cells and no formula in the others."""
    if sep == " ":  # then each cell includes the blanks before it
        row, joint, cell = line.rstrip(), "", rf"\s*(?:{_QUOTED}|[^ \t]+)"
    else:
        row, joint, cell = line.rstrip("\r\n"), sep, rf" *{_QUOTED}|[^{re.escape(sep)}]*"
    cells = list(map(_without_formula, re.findall(rf"({cell}){re.escape(joint)}", row + joint)))
    for column, new in changes.items():
        cells += [""] * (column + 1 - len(cells))
        cells[column] = _in_place_of(cells[column], new, sep, decimal)
    return joint.join(cells) + line[len(row) :]


def _in_place_of(old: str, new: str, sep: str, decimal: str) -> str:
    """New text, with the padding and the quotes of the cell that it replaces."""
    content = old.strip()
    new = new.replace(".", decimal) if is_number(new) else new
    if re.search(rf'["\n{re.escape(sep)}]', new) or (content.startswith('"') and content != '""'):
        new = _quoted(new)
    new = _without_formula(new) or ("NA" if sep == " " else "")
    return old.replace(content, new) if content else old + new


def _without_formula(cell: str) -> str:
    """The cell, with an apostrophe in front if it is a formula. Dashes alone are not one."""
    content = cell.strip()
    if content.startswith('"') and content.endswith('"'):
        content = content[1:-1]
    is_safe = protect(content) == content or content.startswith("'") or is_number(content)
    if is_safe or not any(map(str.isalnum, content)):
        return cell
    return cell.replace(content, protect(content), 1)

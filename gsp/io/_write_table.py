"""Write a new table, or change some cells of a user's. No text in either can act as a formula."""

from __future__ import annotations

import csv
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from itertools import accumulate
from numbers import Number
from typing import TYPE_CHECKING, Any

from gsp._util.files import replacing
from gsp._util.typing import Node
from gsp.io._numbers import is_number
from gsp.io._source import FilePath, packed, suffix
from gsp.io._spelling import protect
from gsp.io._workbooks import WORKBOOKS, Changes, as_workbook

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


def edited_text(lines: list[str], row_lines: Collection[int], sep: str, changes: Changes) -> str:
    """Delimited text with some cells changed. `row_lines` are the lines on which rows begin.

    The text is edited in place, because a CSV writer would choose its own quotes and padding. The
    only other change is an apostrophe before text that a spreadsheet would run.
    """
    text = "".join(lines)
    ends = list(accumulate(map(len, lines)))
    # Where blanks separate the cells, each cell includes the blanks before it.
    joint = "" if sep == " " else sep
    if joint:
        cell = rf" *{_QUOTED}|[^{re.escape(sep)}\r\n]*"
    else:
        cell = rf"[^\S\r\n]*(?:{_QUOTED}|[^ \t\r\n]+)"
    row_pattern = re.compile(rf"(?:{cell})(?:{re.escape(joint)}(?:{cell}))*+")
    cell_pattern = re.compile(rf"({cell}){re.escape(joint)}")

    done = 1 if text.startswith(_BYTE_ORDER_MARK) else 0
    pieces = [text[:done]]
    for line, end in enumerate(ends, 1):
        if end <= done:
            continue  # this line lies within a quoted cell
        # A quotation mark in a title need not be closed, so only a row may run over its line.
        row = row_pattern.match(text, done, len(text) if line in row_lines else end)
        if row:
            cells = [_without_formula(cell) for cell in cell_pattern.findall(row[0] + joint)]
            for column, new in changes.get(line, {}).items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = _in_place_of(cells[column], new, sep)
            pieces.append(joint.join(cells))
            done = row.end()
        line_end = ends[bisect_left(ends, done + 1, hi=len(ends) - 1)]
        pieces.append(text[done:line_end])
        done = line_end
    return "".join(pieces)


def new_line(cells: Iterable[str], sep: str) -> str:
    """A row of delimited text, without its line end."""
    return sep.join(_in_place_of("", cell, sep) for cell in cells)


def _in_place_of(old: str, new: str, sep: str) -> str:
    """New text, with the padding and the quotes of the cell that it replaces."""
    content = old.strip()
    if re.search(rf'["\n{re.escape(sep)}]', new) or (content.startswith('"') and content != '""'):
        new = _quoted(new)
    new = _without_formula(new) or ("NA" if sep == " " else "")
    return old.replace(content, new) if content else old + new


def _without_formula(cell: str) -> str:
    """The cell, with an apostrophe in front if it is a formula. Dashes alone are not one."""
    written = cell.strip()
    is_quoted = bool(re.fullmatch(_QUOTED, written))
    content = written[1:-1] if is_quoted else written
    is_safe = protect(content) == content or content.startswith("'") or is_number(content)
    if is_safe or not any(map(str.isalnum, content)):
        return cell
    return cell.replace(content, protect(content), 1)

"""A user's table again, with some cells changed and every other character where it was.

The text is edited, not written anew: a CSV writer would choose its own quotes and padding.
"""

import re
from bisect import bisect_left
from collections.abc import Mapping
from itertools import accumulate

from gsp.io._ids import protect
from gsp.io._layout import Layout
from gsp.io._numbers import is_number

_QUOTED = r'"(?:[^"]|"")*+"'
_BYTE_ORDER_MARK = "\ufeff"


def rewritten(layout: Layout, changes: Mapping[int, Mapping[int, str]]) -> bytes:
    """The file with other numbers in some cells, given by line from 1 and then by column from 0.

    The only other change is an apostrophe before text that a spreadsheet would run.
    """
    sep = layout.table.dialect.sep or ","
    lines = layout.file_lines()
    text = "".join(lines)
    ends = list(accumulate(map(len, lines)))
    row_lines = set(layout.table.lines.tolist())
    # Between blanks, each cell keeps the blanks before it, and nothing else joins them.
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
            continue  # it lies within a quoted cell
        # A quotation mark in a title need not be closed, so only a row may run over its line.
        row = row_pattern.match(text, done, len(text) if line in row_lines else end)
        if row:
            cells = [_as_text(cell) for cell in cell_pattern.findall(row[0] + joint)]
            for column, number in changes.get(line, {}).items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = _in_place_of(cells[column], number, sep)
            pieces.append(joint.join(cells))
            done = row.end()
        line_end = ends[bisect_left(ends, done + 1, hi=len(ends) - 1)]
        pieces.append(text[done:line_end])
        done = line_end
    return "".join(pieces).encode(layout.encoding)


def _in_place_of(old: str, number: str, sep: str) -> str:
    """A number with the padding and the quotes of the cell that it replaces."""
    content = old.strip()
    if sep in number or (content.startswith('"') and content != '""'):
        number = f'"{number}"'
    if not number and sep == " ":
        number = "NA"
    return old.replace(content, number) if content else old + number


def _as_text(cell: str) -> str:
    """The cell, with an apostrophe if it is a formula. A dash or a rule of dashes is none."""
    content = cell.strip().strip('"')
    is_safe = protect(content) == content or content.startswith("'") or is_number(content)
    if is_safe or not any(map(str.isalnum, content)):
        return cell
    return cell.replace(content, protect(content), 1)

"""From delimited text to a `Table`: find the separator and the first row, and split the rest."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from statistics import mode
from typing import TypeAlias

import numpy as np

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array
from gsp.graphs import counted, name_nodes
from gsp.io._numbers import is_number, is_text
from gsp.io._table import Dialect, Row, Table
from gsp.io.cells import Cells, split_regular

_Line: TypeAlias = tuple[int, list[str]]  # its number from 1, and its cells

_HEAD = 200  # the rows that decide the separator and where the table starts
_MANY_ROWS = 100  # fewer are as quick to split one by one
_HEAD_SIZE = 2**20  # the most characters in which to look for the separator
# Short rows are filled with blanks, but not so many that a small file would become a huge table.
_MOST_PADDING = 10**7
_PADDING_PER_ROW = 30
_COMMENT = re.compile(
    r"""^\ *+(?:
        \#(?:[ \#].*)?               # but #python is a name
      | %(?:[^\w\n].*)?
      | ```.*                        # the fence of a table that was copied from Markdown
      | (?=.*---)[-|:+\ \t]++        # and its rule
    )$""",
    re.MULTILINE | re.VERBOSE,
)
_COMMENT_MARKS = "#", "%", "`", "---"  # every comment holds one
_LINE = re.compile(r".+\n?|\n")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*$', re.IGNORECASE | re.MULTILINE)
# A comma that no number holds: beside a letter, or in a run such as 1,2,3 or 1.5,2.
_SEPARATING_COMMA = re.compile(r"(?<!\d),\S|,[^\d\s]|,\d[\d.]*,|\d\.\d+,\d\d?\b")
# Tabs only align the cells if they follow commas, or if spaces separate numbers too.
_PADDING_TAB = re.compile(r",\t|^(?=.*\d +\d)[-\d.,eE+ \t]+$")
_TOTALS = ("total", "totals", "grand total", "sum")


def read_table(text: str, dialect: Dialect, is_header: Callable[[Row], bool]) -> Table:
    """Split text into a table. `is_header` recognises a header that is beyond doubt."""
    body = blank_lines(text, dialect.skiprows or 0)
    footer: list[str] = []
    if dialect.skipfooter:
        body, *footer = body.rstrip().rsplit("\n", min(dialect.skipfooter, len(body)))
    sep = dialect.sep
    if hint := _EXCEL_HINT.match(body):
        body = blank_lines(body, 1)
        sep = sep or hint[1]
    bare = _without_comments(body)
    sep = sep or _separator(bare)

    rows = _rows(bare, sep)
    head = list(islice(rows, _HEAD))
    if not head:
        raise ValueError("The file holds no data.")
    if dialect.skiprows is None:
        n_titles = _count_titles(head, sep, is_header)
        if n_titles and sep == " ":
            _refuse_doubtful_title(head[n_titles - 1 :], is_header)
        head = head[n_titles:]
    head = _header_in_comment(body, head[0], sep, is_header) + head
    if _lacks_corner(head):
        head[0][1].insert(0, "")

    cells, lines = _regular_rectangle(head, bare, sep) or _rectangle(chain(head, rows), sep)
    columns = np.flatnonzero([lengths.any() for lengths in cells.lengths.T])
    table = Table(
        raw=cells if len(columns) == cells.shape[1] else cells[:, columns],
        names=[""] * len(columns),
        lines=lines,
        columns=columns,
        dialect=replace(dialect, sep=sep),
        above="".join(islice(_lines(text), lines[0] - 1)),
        below="\n".join(footer),
    )
    if dialect.skipfooter is None:
        _refuse_totals(table, body)
    return table


def blank_lines(text: str, count: int) -> str:
    """Empty the first lines, so that the others keep their numbers."""
    pieces = text.split("\n", min(count, len(text)))
    return "\n" * (len(pieces) - 1) + "".join(pieces[count:])


def _without_comments(text: str) -> str:
    """Empty the comments. The pattern is slow, so it stops at the last line that may be one."""
    marks = [text.rfind(mark) for mark in _COMMENT_MARKS if mark[0] in text]
    if max(marks, default=-1) < 0:
        return text
    end = text.find("\n", max(marks))
    end = len(text) if end < 0 else end
    return _COMMENT.sub("", text[:end]) + text[end:]


def _lines(text: str) -> Iterator[str]:
    """Each line with its end, without the copy of the text that a StringIO would make."""
    return map(re.Match.group, _LINE.finditer(text))


def _rows(text: str, sep: str) -> Iterator[_Line]:
    """Each row that is not empty."""
    lines = _lines(text)
    if sep == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    start = 1
    try:
        for padded in reader:
            row = [cell.strip() for cell in padded]
            if any(row):
                yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise OptionError(
            f"Line {start} has a misplaced quotation mark or a huge cell ({error}).",
            *remedy(f"Mend it, or pass {{}} if cells are not separated by {sep!r}.", Option("sep")),
        ) from None


def _separator(text: str) -> str:
    """The mark that most lines hold equally often. Blanks come last, since names hold them too."""
    unquoted = re.sub(r'"[^"]*"', "q", text[:_HEAD_SIZE])
    lines = list(islice(filter(str.strip, unquoted.split("\n")), _HEAD))
    agreeing_lines = {}
    for mark in "\t;|,":
        counts = [line.count(mark) for line in lines if mark in line]
        if counts and len(counts) >= len(lines) / 2:
            agreeing_lines[mark] = max(Counter(counts).values())

    sample = "\n".join(lines)
    last = lines[-5:]  # well below any title
    decimal_commas = re.search(r"\d,\d", sample) and not _SEPARATING_COMMA.search(sample)
    if decimal_commas and all(re.search(r"\S[ \t;|]", line.strip()) for line in last):
        agreeing_lines.pop(",", None)
    if any(map(_PADDING_TAB.search, last)):
        agreeing_lines.pop("\t", None)
    return max(agreeing_lines, key=agreeing_lines.__getitem__, default=" ")


def _count_titles(head: list[_Line], sep: str, is_header: Callable[[Row], bool]) -> int:
    """How many rows lie above the table. One that may be data is kept, to be read or refused."""
    rows = [row for _, row in head]
    seen = Counter(chain.from_iterable(rows))
    width = mode(map(len, reversed(rows)))
    n_titles = 0
    for k, row in enumerate(rows):
        below = rows[k + 1] if k + 1 < len(rows) else []
        may_be_title = n_titles == k and bool(below)
        if may_be_title and row[0] in ("#", "%") and len(row) != width:
            n_titles += 1  # a comment whose words a spreadsheet has spread over cells
            continue
        if is_header(row):
            return k
        words_over_numbers = not any(map(is_number, row)) and any(map(is_number, below))
        if words_over_numbers and all(_extent(above) < _extent(row) for above in rows[n_titles:k]):
            n_titles = k
        names_a_node = any(seen[cell] > 1 and is_text(cell) for cell in row[:2])
        if is_number(row[0]) or names_a_node:
            break
        if below and n_titles == k and _is_title(row, below, width, sep):
            n_titles += 1
    return n_titles


def _is_title(row: Row, below: Row, width: int, sep: str) -> bool:
    """Whether a row is one cell above a wider table, or a sentence that was split at its blanks."""
    alone = width > 1 and sum(map(bool, row)) == 1
    if alone and (row[0] or not below[0]):
        return True
    return sep == " " and len(row) != width and not is_number(row[-1])


def _refuse_doubtful_title(head: list[_Line], is_header: Callable[[Row], bool]) -> None:
    """Above rows of nothing but words, a longer line of words may be one of them."""
    (line, title), (first_line, first), *rest = head
    double_spaced = bool(rest) and rest[0][0] > first_line + 1
    set_apart = first_line > line + 1 and not double_spaced
    if set_apart or len(title) < len(first) or is_header(first):
        return
    if not any(is_number(cell) for _, row in head[1:3] for cell in row):
        raise OptionError(
            f"Line {line} ({name_nodes(title)}) may be a title, or a row whose names hold blanks.",
            *remedy("Put quotes around such names, or pass {}.", Option("skiprows", line)),
        )


def _extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max(k for k, cell in enumerate(row, 1) if cell)


def _header_in_comment(
    text: str, first: _Line, sep: str, is_header: Callable[[Row], bool]
) -> list[_Line]:
    """The header that SNAP and NumPy write as a comment above the first row, if there is one."""
    line, row = first
    if line == 1 or is_header(row):
        return []
    above = text.split("\n", line - 1)[-2].strip()
    if not above.startswith(("#", "%")):
        return []
    remarks = _rows(above.lstrip("#% ").replace('"', ""), sep)
    return [
        (line - 1, cells) for _, cells in remarks if len(cells) == len(row) and is_header(cells)
    ]


def _lacks_corner(head: list[_Line]) -> bool:
    """Whether this is a matrix as R writes it, with no cell above the row labels."""
    first, *rest = (row for _, row in head)
    return bool(rest) and all(len(row) == len(first) + 1 and row[0] in first for row in rest)


def _regular_rectangle(head: list[_Line], text: str, sep: str) -> tuple[Cells, Array] | None:
    """As `_rectangle` on all the rows, if they are many, and regular from the head's last on."""
    if len(head) < _MANY_ROWS:
        return None
    line, _ = head[-1]
    cells, lines = _rectangle(iter(head[:-1]), sep)
    whole = split_regular(text.split("\n", line - 1)[-1], sep, above=cells)
    if whole is None:
        return None
    return whole[0], np.append(lines, line + whole[1])


def _rectangle(rows: Iterator[_Line], sep: str) -> tuple[Cells, Array]:
    """Stack rows that are as wide as the first, but for blanks. Return their lines too."""
    first_line, first = next(rows)
    width = len(first)
    least = _extent(first)
    cells = list(first)
    lines = array("q", [first_line])
    padding = 0
    for line, row in rows:
        if len(row) != width:
            follows_number = is_number(cells[-width])
            if row[0].startswith(("#", "%")) and (len(row) == 1 or follows_number):
                continue
            padding += max(width - len(row), 0)
            too_sparse = padding > _MOST_PADDING + _PADDING_PER_ROW * len(lines)
            if len(row) < least or any(row[width:]) or too_sparse:
                raise OptionError(
                    f"Line {line} has {counted(len(row), 'cell')} ({name_nodes(row)}), "
                    f"but line {first_line} has {width}.",
                    *remedy(
                        f"Put quotes around cells that hold {sep!r}, or pass {{}} for another "
                        "separator, or {} or {} for lines that are not part of the table.",
                        *map(Option, ["sep", "skiprows", "skipfooter"]),
                    ),
                )
            row = (row + [""] * width)[:width]
        cells += row
        lines.append(line)
    return Cells.of(np.array(cells, object).reshape(-1, width)), np.array(lines)


def _refuse_totals(table: Table, text: str) -> None:
    label, *rest = filter(None, table.row(-1))
    if label.casefold().rstrip(":") in _TOTALS and not any(map(is_text, rest)):
        to_the_end = text.rstrip().count("\n") + 2 - int(table.lines[-1])
        choices = Option("skipfooter", to_the_end), Option("skipfooter", 0)
        raise OptionError(
            f"Line {table.lines[-1]}, {label!r}, looks like a row of totals.",
            *remedy("Pass {} to leave it out, or {} to read it as data.", *choices),
        )

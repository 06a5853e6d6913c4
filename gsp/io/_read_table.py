"""From a file to a `Table`: find the separator and the first row, and split the text into cells."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from statistics import mode
from typing import Any, TypeAlias

import numpy as np

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array
from gsp.graphs import counted, name_nodes
from gsp.io._grid import Grid, split_below
from gsp.io._numbers import is_number, is_text
from gsp.io._source import FilePath, check_size, read_bytes, suffix
from gsp.io._text_table import Dialect, File, Row, Table
from gsp.io._workbooks import WORKBOOKS

_Line: TypeAlias = tuple[int, list[str]]  # its number from 1, and its cells
_IsHeader: TypeAlias = Callable[[Row], bool]

_HEAD = 200  # the rows that decide the separator and where the table starts
_HEAD_SIZE = 2**20  # the most characters in which to look for the separator
_DETECTOR_SIZE = 2**13  # the characters that clevercsv is shown, since it is slow
_COMMENT = re.compile(
    r"""^\ *+(?:
        \#(?:[ \#].*)?               # but #python is a name
      | %(?:[^\w\n].*)?
      | ```.*                        # the ``` around a table that was copied from Markdown
      | (?=.*---)[-|:+\ \t]++        # and the line under its header
    )$""",
    re.MULTILINE | re.VERBOSE,
)
_COMMENT_MARKS = "#", "%", "`", "---"  # every comment holds one
_LINE = re.compile(r".+\n?|\n")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*$', re.IGNORECASE | re.MULTILINE)
# A comma that cannot be part of a number: beside a letter, or in a run such as 1,2,3 or 1.5,2.
_SEPARATING_COMMA = re.compile(r"(?<!\d),\S|,[^\d\s]|,\d[\d.]*,|\d\.\d+,\d\d?\b")
# Tabs only align the cells if they follow commas, or if spaces separate numbers too.
_PADDING_TAB = re.compile(r",\t|^(?=.*\d +\d)[-\d.,eE+ \t]+$")
_TOTALS = ("total", "totals", "grand total", "sum")


def read_table(
    path: FilePath,
    *,
    is_header: _IsHeader = lambda _: False,
    parse_numbers: bool = False,
    encoding: str = "utf-8",
    **dialect: Any,
) -> Table:
    """Read delimited text, Excel or Parquet as cells of text. The header is not yet taken off.

    `is_header` recognises a row that is certainly the header, so that all above it is skipped.
    `parse_numbers` changes only the speed: it suits callers that want most cells as numbers.
    """
    file = File(read_bytes(path), suffix(path), encoding)
    return split_table(file, file.text(), Dialect(**dialect), is_header, parse_numbers)


def split_table(
    file: File, text: str, dialect: Dialect, is_header: _IsHeader, parse_numbers: bool = False
) -> Table:
    """Split the text of a file into a table."""
    if file.suffix in WORKBOOKS:
        dialect = replace(dialect, sep=",")
    if file.suffix == ".parquet":  # it always names its columns, and has nothing around them
        dialect = replace(dialect, header=True, skiprows=0, skipfooter=0)
    body = blank_lines(text, dialect.skiprows or 0)
    if dialect.skipfooter:
        body = body.rstrip().rsplit("\n", min(dialect.skipfooter, len(body)))[0]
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
    is_long = len(head) == _HEAD
    if dialect.skiprows is None:
        n_titles = _count_titles(head, sep, is_header)
        if n_titles and _lacks_corner(head[n_titles - 1 :]):
            n_titles -= 1
        if n_titles and sep == " ":
            _refuse_doubtful_title(head[n_titles - 1 :], is_header)
        head = head[n_titles:]
    head = _header_in_comment(body, head[0], sep, is_header) + head
    if _lacks_corner(head):
        head[0][1].insert(0, "")

    check_size(len(head[0][1]) * bare.count("\n"))  # short rows are filled up to this many cells
    dialect = replace(dialect, sep=sep)
    parse_numbers = parse_numbers and dialect.has_decimal_points
    regular = _split_by_pandas(head, bare, sep, parse_numbers) if is_long else None
    grid, lines = regular or _stack(chain(head, rows), sep)
    columns = grid.filled_columns()
    names = [""] * len(columns)
    table = Table(
        grid.of_columns(columns), np.arange(len(lines)), names, lines, columns, dialect, file
    )
    if dialect.skipfooter is None:
        _refuse_totals(table, body)
    return table


def blank_lines(text: str, count: int) -> str:
    """Empty the first lines, so that the others keep their numbers."""
    pieces = text.split("\n", min(count, len(text)))
    return "\n" * (len(pieces) - 1) + "".join(pieces[count:])


def _without_comments(text: str) -> str:
    """Blank out comment lines. The pattern is slow, so search only up to the last candidate."""
    marks = [text.rfind(mark) for mark in _COMMENT_MARKS if mark[0] in text]
    if max(marks, default=-1) < 0:
        return text
    end = text.find("\n", max(marks))
    end = len(text) if end < 0 else end
    return _COMMENT.sub("", text[:end]) + text[end:]


def _separator(text: str) -> str:
    """Detect the separator. Blanks are the last choice, since names may contain them too."""
    unquoted = re.sub(r'"[^"]*"', "q", text[:_HEAD_SIZE])
    lines = list(islice(filter(str.strip, unquoted.split("\n")), _HEAD))
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) >= len(lines)]

    sample = "\n".join(lines)
    last = lines[-5:]  # well below any title
    decimal_commas = re.search(r"\d,\d", sample) and not _SEPARATING_COMMA.search(sample)
    if decimal_commas and all(re.search(r"\S[ \t;|]", line.strip()) for line in last):
        marks = [mark for mark in marks if mark != ","]
    if any(map(_PADDING_TAB.search, last)):
        marks = [mark for mark in marks if mark != "\t"]
    if len(marks) > 1:
        from clevercsv import Detector

        height = max(_DETECTOR_SIZE * len(lines) // max(len(sample), 1), 2)
        shown = "\n".join(line[:_DETECTOR_SIZE] for line in lines[:height])
        found = Detector().detect(shown, delimiters=marks)
        if found is not None and found.delimiter in marks:
            return str(found.delimiter)
    return marks[0] if marks else " "


def _rows(text: str, sep: str) -> Iterator[_Line]:
    """Each row that is not empty."""
    lines: Iterator[str] = map(re.Match.group, _LINE.finditer(text))  # a StringIO would copy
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
            *remedy(
                f"Correct it, or pass {{}} if cells are not separated by {sep!r}.", Option("sep")
            ),
        ) from None


def _count_titles(head: list[_Line], sep: str, is_header: _IsHeader) -> int:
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


def _refuse_doubtful_title(head: list[_Line], is_header: _IsHeader) -> None:
    """Refuse a title above rows of words, since it may be a row whose names contain blanks."""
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


def _header_in_comment(text: str, first: _Line, sep: str, is_header: _IsHeader) -> list[_Line]:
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
    """Whether this is a matrix as R writes it, with no cell above the labels of the rows."""
    first, *rest = (row for _, row in head)
    if not rest or len(first) < 2 or any(len(row) != len(first) + 1 for row in rest):
        return False
    labels = [row[0] for row in rest]
    numbers = [str(k) for k in range(1, min(len(first) + 1, _HEAD))]
    return set(labels) <= set(first) or (labels == numbers and len(first) > 3)


def _split_by_pandas(
    head: list[_Line], text: str, sep: str, parse_numbers: bool
) -> tuple[Grid, Array] | None:
    """What `_stack` gives, but quickly. None unless each line after the head is one full row."""
    if len(head) < 2 or not sep.isascii():
        return None
    above, lines_above = _stack(iter(head[:-1]), sep)
    first_line = head[-1][0]
    rest = text.split("\n", first_line - 1)[-1].rstrip("\n")
    split = split_below(above.top, rest, sep, parse_numbers)
    if split is None:
        return None
    grid, lines = split
    return grid, np.append(lines_above, first_line + lines)


def _stack(rows: Iterator[_Line], sep: str) -> tuple[Grid, Array]:
    """The cells and the lines of rows, which must be as wide as the first, apart from blanks."""
    first_line, first = next(rows)
    width, least = len(first), _extent(first)
    cells, lines = list(first), [first_line]
    for line, row in rows:
        if len(row) != width:
            follows_number = is_number(cells[-width])
            if row[0].startswith(("#", "%")) and (len(row) == 1 or follows_number):
                continue  # a comment without a blank after its mark
            if len(row) < least or any(row[width:]):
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
    return Grid(np.array(cells, object).reshape(-1, width)), np.array(lines)


def _refuse_totals(table: Table, text: str) -> None:
    """Refuse a last row that begins with a word like "Total"."""
    unparsed = [k for k in range(table.shape[1]) if not table.grid.is_parsed(k)]
    words = table.grid.texts(table.rows[-1:], unparsed).flat
    if not any(word.casefold().startswith(_TOTALS) for word in words):
        return
    label, *rest = filter(None, table.row(-1))
    if label.casefold().rstrip(":") in _TOTALS and not any(map(is_text, rest)):
        to_the_end = text.rstrip().count("\n") + 2 - int(table.lines[-1])
        choices = Option("skipfooter", to_the_end), Option("skipfooter", 0)
        raise OptionError(
            f"Line {table.lines[-1]}, {label!r}, looks like a row of totals.",
            *remedy("Pass {} to leave it out, or {} to read it as data.", *choices),
        )

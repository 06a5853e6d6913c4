"""From a file to a `Table`: find the separator and the first row, and split the text into cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from statistics import mode
from typing import TypeAlias

import numpy as np

from gsp._util.errors import OptionError
from gsp.graphs import counted, name_nodes
from gsp.io._numbers import is_number, is_text
from gsp.io._source import FilePath, check_size, decode, read_bytes, suffix
from gsp.io._table import Dialect, Grid, Row, Table
from gsp.io._workbooks import WORKBOOKS, workbook_as_text

_IsHeader: TypeAlias = Callable[[Row], bool]

_UNSUPPORTED = {
    "Unpack it.": ".7z .tar .tgz .zip",
    "Save it as CSV or .xlsx.": ".h5 .ods .rds .xls",
    "Load it yourself, and call gsp.Graph, Graph.from_edges or Graph.from_networkx.": (
        ".cyjs .dot .gpickle .gv .json .pickle .picklez .pkl .pt .svg .xgmml"
    ),
}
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
_LINE = re.compile("^.*", re.MULTILINE)
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*$', re.IGNORECASE | re.MULTILINE)
# A comma that cannot be part of a number: beside a letter, or in a run such as 1,2,3 or 1.5,2.
_SEPARATING_COMMA = re.compile(r"(?<!\d),\S|,[^\d\s]|,\d[\d.]*,|\d\.\d+,\d\d?\b")
# Tabs only align the cells if they follow commas, or if spaces separate numbers too.
_PADDING_TAB = re.compile(r",\t|^(?=.*\d +\d)[-\d.,eE+ \t]+$")
_TOTALS = ("total", "totals", "grand total", "sum")


def read_table(path: FilePath, dialect: Dialect, is_header: _IsHeader) -> Table:
    """Read delimited text, Excel or Parquet. The header is not yet taken off.

    `is_header` recognises a row that is certainly the header, so that all above it is skipped.
    """
    text = as_text(read_bytes(path), suffix(path), dialect.encoding)
    return split_table(text, suffix(path), dialect, is_header)


def as_text(contents: bytes, suffix: str, encoding: str) -> str:
    """The contents of a file as text, which for Excel and Parquet is CSV."""
    for advice, suffixes in _UNSUPPORTED.items():
        if suffix in suffixes.split():
            raise ValueError(f"{suffix} files are not supported. {advice}")
    return workbook_as_text(contents, suffix) if suffix in WORKBOOKS else decode(contents, encoding)


def split_table(text: str, suffix: str, dialect: Dialect, is_header: _IsHeader) -> Table:
    """Split the text of a file into a table."""
    if suffix in WORKBOOKS:
        dialect = replace(dialect, sep=",")
    if suffix == ".parquet":  # it always names its columns, and has nothing around them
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
    plain, mark = _without_quotes(bare, sep)

    rows = ((k, _cells(line[0], mark)) for k, line in enumerate(_LINE.finditer(plain), 1))
    filled = dict(islice(((line, row) for line, row in rows if any(row)), _HEAD))
    if not filled:
        raise ValueError("The file holds no data.")
    lines, head = list(filled), list(filled.values())
    start = _first_row(head, lines, sep, is_header) if dialect.skiprows is None else 0
    line = lines[start]
    if header := _header_in_comment(body, line, head[start], sep, is_header):
        line -= 1
    elif _lacks_corner(head[start:]):
        header = ["", ""]  # one separator, which makes the corner
    if header:  # it goes in front of what that line holds
        *above, rest = plain.split("\n", line - 1)
        plain = "\n".join([*above, mark.join(header) + rest])

    table = _rectangle(Grid(plain, mark), line, replace(dialect, sep=sep))
    if dialect.skipfooter is None:
        _refuse_totals(table, body)
    return table


def blank_lines(text: str, count: int) -> str:
    """Empty the first lines, so that the others keep their numbers."""
    pieces = text.split("\n", min(count, len(text)))
    return "\n" * (len(pieces) - 1) + "".join(pieces[count:])


def _without_comments(text: str) -> str:
    """Blank out comment lines. The pattern is slow, so search only up to the last candidate."""
    last_mark = max(text.rfind(mark) if mark[0] in text else -1 for mark in _COMMENT_MARKS)
    if last_mark < 0:
        return text
    end = f"{text}\n".index("\n", last_mark)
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


def _without_quotes(text: str, sep: str) -> tuple[str, str]:
    r"""The same lines without quotes, and the one byte that now separates their cells.

    A row that runs over several lines is put on the first, with ``\r`` for its line breaks.
    """
    if sep == " ":
        text = text.replace("\t", " ")
        plain = re.sub("  +", " ", text).strip(" ").replace(" \n", "\n").replace("\n ", "\n")
    else:
        plain = text.replace(f"{sep} ", sep) if " " in text else text
    if '"' in plain:  # drop the quotes that hide nothing
        marks = rf"\n{re.escape(sep)}"
        plain = re.sub(rf'"(?<![^{marks}]")([^"{marks}]*+)"(?![^{marks}])', itemgetter(1), plain)
    if '"' not in plain and sep.isascii():  # the usual file needs no loop
        return plain, sep

    lines = (f"{line.strip() if sep == ' ' else line}\n" for line in text.split("\n"))
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    rows: list[str] = []
    try:
        for cells in reader:
            rows.append("\0".join(cells).replace("\n", "\r"))
            rows += [""] * (reader.line_num - len(rows))
    except csv.Error as error:
        raise OptionError(
            f"Line {len(rows) + 1} has a misplaced quotation mark or a huge cell ({error}).",
            f"Correct it, or pass `sep=` if cells are not separated by {sep!r}.",
        ) from None
    return "\n".join(rows), "\0"


def _cells(row: str, sep: str) -> list[str]:
    return list(map(str.strip, row.replace("\r", "\n").split(sep)))


def _first_row(head: list[list[str]], lines: list[int], sep: str, is_header: _IsHeader) -> int:
    """Where the table starts, under any titles.

    Between blanks, a title above rows of words may be a row whose names hold blanks, so ask.
    """
    start = _count_titles(head, sep, is_header)
    if start and _lacks_corner(head[start - 1 :]):
        start -= 1
    if not start or sep != " ":
        return start
    title, first = head[start - 1 : start + 1]
    above, *below = np.diff(lines[start - 1 : start + 2])  # the steps between their lines
    is_set_apart = above > 1 and max(below, default=1) == 1
    has_numbers = any(map(is_number, chain(*head[start : start + 2])))
    if is_set_apart or has_numbers or len(title) < len(first) or is_header(first):
        return start
    line = lines[start - 1]
    raise OptionError(
        f"Line {line} ({name_nodes(title)}) may be a title, or a row whose names hold blanks.",
        f"Put quotes around such names, or pass `skiprows={line}`.",
    )


def _count_titles(rows: list[list[str]], sep: str, is_header: _IsHeader) -> int:
    """How many rows lie above the table. One that may be data is kept, to be read or refused."""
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


def _extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max(k for k, cell in enumerate(row, 1) if cell)


def _header_in_comment(text: str, line: int, first: Row, sep: str, is_header: _IsHeader) -> Row:
    """The header that SNAP and NumPy write as a comment above the first row, if there is one."""
    if line == 1 or is_header(first):
        return []
    above = text.split("\n", line - 1)[-2].strip()
    header = _cells(*_without_quotes(above.lstrip("#% ").replace('"', ""), sep))
    fits = above.startswith(("#", "%")) and len(header) == len(first) and is_header(header)
    return header if fits else []


def _lacks_corner(head: list[list[str]]) -> bool:
    """Whether this is a matrix as R writes it, with no cell above the labels of the rows."""
    first, *rest = head
    if not rest or len(first) < 2 or any(len(row) != len(first) + 1 for row in rest):
        return False
    labels = [row[0] for row in rest]
    numbers = [str(k) for k in range(1, min(len(first) + 1, _HEAD))]
    return set(labels) <= set(first) or (labels == numbers and len(first) > 3)


def _rectangle(grid: Grid, first_line: int, dialect: Dialect) -> Table:
    """The table from a line on. Rows must be as wide as the first, apart from blanks at the end."""

    def row(line: int) -> list[str]:
        return _cells(grid.joined(np.array([line])).decode().removesuffix("\n"), grid.sep)

    lines = grid.filled_lines()
    lines = lines[lines >= first_line]
    width, least = len(row(first_line)), _extent(row(first_line))
    check_size(width * len(lines))  # short rows are filled up to this many cells
    is_row = np.ones(len(lines), bool)
    for k in np.flatnonzero(grid.widths(lines) != width):
        cells = row(lines[k])
        if cells[0].startswith(("#", "%")):  # a comment without a blank after its mark, or a name
            is_row[k] = len(cells) > 1 and is_row[k - 1] and not is_number(row(lines[k - 1])[0])
        if is_row[k] and (len(cells) < least or any(cells[width:])):
            raise OptionError(
                f"Line {lines[k]} has {counted(len(cells), 'cell')} ({name_nodes(cells)}), "
                f"but line {first_line} has {width}.",
                f"Put quotes around cells that hold {dialect.sep!r}, or pass `sep=` for another "
                "separator, or `skiprows=` or `skipfooter=` for lines that are not in the table.",
            )
    table = Table(grid, lines[is_row], np.arange(width), [""] * width, dialect)
    filled = [k for k in range(width) if any(table.sample.cells[:, k]) or any(table.texts(k))]
    return replace(table, columns=np.array(filled), names=[""] * len(filled))


def _refuse_totals(table: Table, text: str) -> None:
    """Refuse a last row that begins with a word like "Total"."""
    label, *rest = filter(None, table.row(-1))
    if label.casefold().rstrip(":") in _TOTALS and not any(map(is_text, rest)):
        to_the_end = text.rstrip().count("\n") + 2 - table.lines[-1]
        raise OptionError(
            f"Line {table.lines[-1]}, {label!r}, looks like a row of totals.",
            f"Pass `skipfooter={to_the_end}` to leave it out, or `skipfooter=0` if it is data.",
        )

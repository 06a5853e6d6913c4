"""Split regular delimited text all at once, with NumPy, as the csv module would line by line.

Text is *regular* if each line is empty or has the same number of cells, and quotes only wrap whole
cells. Most large files are. Anything else is left to the csv module, and so is every error.
"""

import csv
import re

import numpy as np

from gsp._util.typing import Array
from gsp.io.cells._cells import Cells, encoded

_SEPARATORS = ",;|\t "
_NEWLINE, _QUOTE, _SPACE, _TAB = b'\n" \t'
_CONTROLS = "\0\r\v\f\x1c\x1d\x1e\x1f"  # which csv or str.strip treat in ways of their own
_OTHER_BLANK = re.compile(r"[^\S \t\n]")  # such as a no-break space


def split_regular(text: str, sep: str, above: Cells) -> tuple[Cells, Array] | None:
    """Add the rows of a text to some others. None if it is not regular, or has another width.

    The line of each added row is returned too, from 0.
    """
    _, width = above.shape
    if sep not in _SEPARATORS or any(control in text for control in _CONTROLS):
        return None
    if not text.isascii() and _OTHER_BLANK.search(text):
        return None
    if sep == " ":
        text = text.replace("\t", " ")
    own = encoded(text)
    data = b"".join([own, b"\n", above.data])
    raw = np.frombuffer(data, np.uint8, len(own) + (not text.endswith("\n")))

    stops = _ends_of_cells(raw, sep, has_quotes='"' in text)
    if stops is None:
        return None
    starts, stops, lines = _without_gaps(raw, stops, sep)
    if not len(lines) or len(lines) % width or (stops - starts).max() >= csv.field_size_limit():
        return None
    first_lines, last_lines = lines[::width], lines[width - 1 :: width]
    if (first_lines != last_lines).any() or (first_lines[1:] == last_lines[:-1]).any():
        return None

    if '"' in text:
        is_wrapped = (raw[starts] == _QUOTE) & (raw[stops - 1] == _QUOTE)
        if 2 * np.count_nonzero(is_wrapped) != text.count('"'):
            return None
        starts += is_wrapped
        stops -= is_wrapped
    if " " in text or "\t" in text:
        _strip(raw, starts, stops)
    starts, lengths = starts.reshape(-1, width), (stops - starts).reshape(-1, width)
    if not lengths.all():
        is_filled = lengths.any(axis=1)
        starts, lengths, first_lines = starts[is_filled], lengths[is_filled], first_lines[is_filled]
    starts = np.vstack([above.starts + len(own) + 1, starts])
    return Cells(data, starts, np.vstack([above.lengths, lengths])), first_lines


def _ends_of_cells(raw: Array, sep: str, *, has_quotes: bool) -> Array | None:
    """The separators and line ends outside quotes. None if a quoted cell runs over its line."""
    stops = np.flatnonzero((raw == ord(sep)) | (raw == _NEWLINE))
    if not has_quotes:
        return stops
    is_quoted = np.logical_xor.accumulate(raw == _QUOTE)[stops]
    return None if (raw[stops[is_quoted]] == _NEWLINE).any() else stops[~is_quoted]


def _without_gaps(raw: Array, stops: Array, sep: str) -> tuple[Array, Array, Array]:
    """The start, stop and line of each cell. An empty line has none, nor has a run of blanks."""
    starts = np.append(-1, stops[:-1])
    starts += 1
    ends_line = raw[stops] == _NEWLINE
    lines = ends_line.cumsum()
    lines -= ends_line
    is_gap = starts == stops
    if sep != " ":
        is_gap &= ends_line & np.append(True, ends_line[:-1])
    if is_gap.any():
        return starts[~is_gap], stops[~is_gap], lines[~is_gap]
    return starts, stops, lines


def _strip(raw: Array, starts: Array, stops: Array) -> None:
    """Move the ends of the cells inwards past blanks, one at a time."""
    is_blank = (raw == _SPACE) | (raw == _TAB)
    for ends, inside, step in (starts, 0, 1), (stops, -1, -1):
        padded = np.flatnonzero(is_blank[ends + inside] & (starts < stops))
        while len(padded):
            ends[padded] += step
            padded = padded[is_blank[ends[padded] + inside] & (starts[padded] < stops[padded])]

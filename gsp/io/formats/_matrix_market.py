"""Matrix Market, and the older Harwell-Boeing.

SciPy reads a number as far as it can and fills what is missing, without a word. So each line is
checked first, and SciPy gets a clean copy.
"""

import io
import re
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import Option, OptionError, remedy
from gsp.graphs import Graph, counted
from gsp.io.formats._arrays import square_matrix
from gsp.io.formats._contents import Contents, Request, check_declared, parsing
from gsp.io.formats._network import both_ways

BANNER = re.compile(r"%MatrixMarket\b(.*)", re.IGNORECASE)
HARWELL_BOEING = re.compile(r"\A.*+\n[ \d]++\n[RIPC][SUHZR][AE] +\d+ +\d+ +\d+")
_KIND = re.compile(
    r"matrix (coordinate|array) (real|double|integer|unsigned-integer|pattern|complex) "
    r"(general|symmetric|skew-symmetric|hermitian)\b"
)
_INDEX = r"\d++"
_VALUE = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_DATA_LINE = re.compile(r"^[ \t]*+[^%#\s].*", re.MULTILINE)
_SQUARE_SIZES = re.compile(r"\s*(\d{1,18})\s+\1\s+(\d{1,18})\s*")


def read_mtx(text: str, request: Request) -> Contents:
    """Read a real matrix, also as a spreadsheet saves it again."""
    from scipy.io import mmread

    request.check_no_weight("mtx")
    banner = BANNER.search(text)
    if not banner:
        return _without_banner(text, request)
    kind = _KIND.match(" ".join(re.findall(r"[a-z-]+", banner[1].lower())))
    if not kind or kind.group(1, 2) == ("array", "pattern"):
        raise _invalid("its first line must go on like 'matrix coordinate real symmetric'")
    layout, field, symmetry = kind.groups()
    if field == "complex":
        raise ValueError("The matrix is complex, but weights must be real.")
    sizes, entries = _sizes_and_entries(text[banner.end() :])
    n, count = _declared(sizes, layout, symmetry)
    indices = [_INDEX, _INDEX] if layout == "coordinate" else []
    _check_entries(entries, indices if field == "pattern" else [*indices, _VALUE], count)
    if not count:
        return Contents(sp.coo_array((n, n)))

    one_triangle = layout == "coordinate" and symmetry != "general"
    clean = (
        f"%%MatrixMarket matrix {layout} {'pattern' if field == 'pattern' else 'real'} "
        f"{'general' if one_triangle else symmetry}\n{sizes}\n{entries}\n"
    )
    with parsing("Matrix Market"):
        matrix = mmread(io.BytesIO(clean.encode()), spmatrix=False)
    return square_matrix(_mirrored(matrix, symmetry) if one_triangle else matrix)


def _invalid(reason: str) -> ValueError:
    return ValueError(f"This is not a valid Matrix Market file: {reason}.")


def _sizes_and_entries(body: str) -> tuple[str, str]:
    """The line of sizes and the lines under it, with blanks between plain numbers."""
    body = re.sub(r'\n[ \t]*+"?%.*|\n[ \t,;]*+(?=\n|$)', "", body)
    commas_separate = re.match(r"\n[^\n]*\d,", body)  # the line of sizes holds no fraction
    body = body.translate(str.maketrans(';",', "   " if commas_separate else "  ."))
    sizes, _, entries = body.removeprefix("\n").partition("\n")
    return sizes, entries


def _declared(sizes: str, layout: str, symmetry: str) -> tuple[int, int]:
    """The number of nodes, and of the entries that must follow."""
    numbers = sizes.split()
    wanted = 3 if layout == "coordinate" else 2
    if len(numbers) != wanted or not all(map(str.isdecimal, numbers)):
        raise _invalid(f"the line of sizes must hold {wanted} integers, but reads {sizes[:80]!r}")
    n, columns, *listed = map(int, numbers)
    if n != columns:
        raise ValueError(f"An adjacency matrix must be square, but this has shape {n, columns}.")
    stored = {"general": n * n, "skew-symmetric": n * (n - 1) // 2}.get(symmetry, n * (n + 1) // 2)
    count = listed[0] if listed else stored
    check_declared(n, count)
    return n, count


def _check_entries(entries: str, fields: list[str], count: int) -> None:
    entry = r"[ \t]++".join(fields)
    bad = re.search(rf"^(?![ \t]*+{entry}[ \t]*+$).+", entries, re.MULTILINE | re.ASCII)
    if bad:
        raise _invalid(
            f"the line {bad[0][:80]!r} must hold {counted(len(fields), 'number')}, "
            "as plain numbers with whole indices"
        )
    found = entries.count("\n") + 1 if entries else 0
    if found != count:
        raise _invalid(f"it must hold {count:,} entries, but has {found:,}")


def _mirrored(triangle: sp.coo_array, symmetry: str) -> sp.coo_array:
    """Add the other triangle, which the file must not hold."""
    n = triangle.shape[0]
    rows, columns = triangle.coords
    listed = sp.csr_array((np.ones(triangle.nnz), (rows, columns)), triangle.shape)
    twice = sp.triu(listed.multiply(listed.T), 1)
    if twice.nnz:
        i, j = twice.row[0] + 1, twice.col[0] + 1
        raise _invalid(
            f"a {symmetry} matrix lists one triangle, but this has both {i} {j} and {j} {i}. "
            f"If it lists them both throughout, change '{symmetry}' to 'general'"
        )
    matrix = both_ways(rows, columns, triangle.data, np.zeros(triangle.nnz, bool), n)
    if symmetry == "skew-symmetric":
        matrix.data[triangle.nnz :] *= -1
    return matrix


def _without_banner(text: str, request: Request) -> Contents:
    """Read sizes and entries as undirected pairs, if they agree with each other."""
    first = _DATA_LINE.search(text)
    if not (first and _SQUARE_SIZES.fullmatch(first[0])):
        raise OptionError(
            "There is no %%MatrixMarket line, and no line of sizes.",
            *remedy("For an edge list, pass {}.", Option("format", "edges")),
        )
    entry = _DATA_LINE.search(text, first.end())
    field = "pattern" if entry and len(entry[0].split()) == 2 else "real"
    banner = f"%%MatrixMarket matrix coordinate {field} general\n"
    return replace(read_mtx(banner + text[first.start() :], request), pairs=True)


def line_of_sizes(text: str) -> int | None:
    """The number of the first line of data, if it can be Matrix Market's sizes for the others."""
    lines = _DATA_LINE.finditer(text)
    first = next(lines, None)
    sizes = _SQUARE_SIZES.fullmatch(first[0]) if first else None
    if not (first and sizes):
        return None
    n = int(sizes[1])
    ends = [end for line in lines for end in line[0].split()[:2]]
    if not ends or len(ends) != 2 * int(sizes[2]):
        return None
    if not all(end.isdecimal() and int(end) <= n for end in ends):
        return None
    return text.count("\n", 0, first.start()) + 1


def write_mtx(graph: Graph) -> bytes:
    """The lower triangle, with the shortest digits that read back exactly."""
    from scipy.io import mmwrite

    file = io.BytesIO()
    mmwrite(file, graph.adjacency.tocoo(), symmetry="symmetric")
    return file.getvalue()


def read_harwell_boeing(text: str, request: Request) -> Contents:
    """Read a real, unsymmetric, assembled matrix: the kind that SciPy writes."""
    from scipy.io import hb_read

    request.check_no_weight("hb")
    with parsing("Harwell-Boeing"):
        matrix = hb_read(io.StringIO(text), spmatrix=False)
    return square_matrix(matrix)

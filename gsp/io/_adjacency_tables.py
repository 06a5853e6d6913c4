"""A graph as a table of weights, with a row and a column for each node.

A table does not say whether it is such a matrix, nor whether it has labels. The functions here work
that out from the cells. Where two readings fit, they *ask*: they raise an error that names the
option which decides.
"""

from collections.abc import Collection, Iterable

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, arcs, name_nodes
from gsp.io._contents import Contents, Request
from gsp.io._numbers import as_float, is_gap, is_number, is_text, mostly_numbers
from gsp.io._spelling import WEIGHTS, Matcher, as_integer, clean, is_fraction, key, number_ids
from gsp.io._table import Table
from gsp.io._write_table import id_cells

_BYTES_PER_CELL = 40  # the memory that writing a matrix takes
_CORNER = 30  # the rows and columns that show what kind of matrix a table is
_EDGE_LIST_WIDTH = 4  # two ends, a weight and a time
_LARGE_ENTRY = 10  # similarities are rarely above this, and distances usually are
_TRIANGLE_SLACK = 1.05  # the factor by which rounded distances may break the triangle inequality


def is_adjacency(table: Table) -> bool:
    """Tell a matrix from an edge list, or ask."""
    is_wide = table.width > _EDGE_LIST_WIDTH
    lists_numbered_edges = not is_wide and len(table) > _CORNER and is_number(table.row(-1)[0])
    if lists_numbered_edges or min(len(table), table.width) < 2:
        return False
    inner = table.take(slice(1, _CORNER)).cells[:, 1:_CORNER]
    # A few bad cells, such as #DIV/0!, must not hide that a wide table is a matrix.
    numeric = sum(map(is_text, inner.flat)) < (len(inner) / 2 if is_wide else 1)
    may_have_labels = numeric or not table.row(0)[0]
    if may_have_labels and _has_row_labels(table) and _labels_agree(table, numeric):
        return True
    return numeric and _is_unlabelled_matrix(table)


def _has_row_labels(table: Table) -> bool:
    """Whether the first row and the first column hold labels."""
    corner, *across = table.row(0)
    down = table.texts(0)[1:]
    if not (across and all(across) and any(down)):
        return False
    if len(down) == len(across) and not any(map(is_text, [corner, *across])):
        return _numbers_are_labels(table)
    shares_labels = is_text(corner) and not set(across).isdisjoint(down)
    return is_gap(corner) or shares_labels or all(map(is_text, set(down)))


def _numbers_are_labels(table: Table) -> bool:
    """Whether the first row and column of a square of numbers are labels. If unclear, ask.

    Labels are distinct, and the corner cell between them does not look like a diagonal entry.
    """
    corner, *across = table.row(0)
    if len(set(across)) < len(across) or table.dialect.header is False:
        return False
    diagonal = (table.row(k)[k] for k in range(1, len(table)))
    if table.dialect.header or (is_gap(corner) and not all(map(is_gap, diagonal))):
        return True
    counts = _is_counting(across) and _is_counting(table.texts(0)[1:])
    if None in map(as_integer, across):
        return False
    if is_gap(corner):
        # They are labels if they differ in kind from the rest: integers beside fractions, or
        # 1, 2, 3, … beside a matrix that has zeros.
        inner = table.cells[1:_CORNER, 1:_CORNER]
        entries = inner[~np.eye(len(inner), dtype=bool)]
        is_sparse = any(is_gap(cell) or as_float(cell) == 0 for cell in entries)
        if any(map(is_fraction, entries)) or (counts and is_sparse):
            return True
    elif not (counts and table.width > _EDGE_LIST_WIDTH):
        return False
    raise OptionError(
        f"Line {table.lines[0]} and the first column may hold labels, or entries of the matrix.",
        "Pass `header=True` for labels, or `header=False`.",
    )


def _is_counting(labels: Iterable[str]) -> bool:
    """Whether the labels are 0, 1, 2, … or 1, 2, 3, …."""
    numbers = [as_integer(label) for label in labels]
    return numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])


def _labels(table: Table) -> tuple[Array, Array]:
    """The labels of the rows and of the columns, with each node spelled in one way."""
    down, across = table.texts(0)[1:], np.array(table.row(0)[1:], object)
    distinct = np.array(list(dict.fromkeys(down)), object)
    rows = Matcher([clean(label) for label in distinct]).rows(across)
    if len(down) == len(across) and (rows < 0).all():
        # The sides share no label, as when R writes the rows 1, 2, … under V1, V2, ….
        if _is_counting(down):
            return across, across
        if _is_counting(across) or (len(down) > 2 and _is_symmetric(table.cells[1:, 1:])):
            return down, down
    return down, np.where(rows >= 0, distinct[rows], across)


def _is_symmetric(cells: Array) -> bool:
    return np.array_equal(cells, cells.T)


def _labels_agree(table: Table, numeric: bool) -> bool:
    """Whether the first row and column name the same nodes. If they nearly do, ask."""
    down, across = map(set, _labels(table))
    corner, *names = table.row(0)
    if table.width > _EDGE_LIST_WIDTH:
        if across <= down or down <= across:
            return True
    elif across == down:
        are_renamed = down != set(table.texts(0)[1:]) or across.isdisjoint(names)
        # If so, only symmetry tells the matrix from a few numbered edges.
        return not are_renamed or _is_symmetric(table.cells[1:, 1:])
    if len(across & down) > len(across) / 2 or (numeric and not corner and table.width > 3):
        raise OptionError(
            "The table looks like a matrix, but some labels are only on a row or only on a "
            f"column: {name_nodes(sorted(across ^ down))}.",
            "Correct them, or pass `format='adjacency'` to make each a node, or `format='edges'` "
            "for an edge list.",
        )
    return False


def _is_unlabelled_matrix(table: Table) -> bool:
    """Whether numbers form a square, perhaps under a header. A small one may be an edge list."""
    width = table.width
    if len(table) not in (width, width + 1):
        return False
    body = table.take(slice(-width, None))
    n_words = sum(map(is_text, body.texts(0)))
    if width > _EDGE_LIST_WIDTH:
        return 2 * n_words < width
    if n_words:
        return False
    symmetric = _is_symmetric(body.cells)
    zero_diagonal = all(is_gap(cell) or not cell.strip("0.,e+") for cell in body.cells.diagonal())
    if symmetric != zero_diagonal and width > 2:
        raise OptionError(
            "The table may be a small matrix or an edge list.",
            "Pass `format='adjacency'` or `format='edges'`.",
        )
    return symmetric and zero_diagonal and (len(table) == width or is_text(table.row(0)[0]))


def read_adjacency(table: Table, request: Request) -> Contents:
    """Read a matrix in which a blank is zero. Rows and columns are matched by their labels."""
    request.check_no_weight("adjacency")
    height, width, first = len(table), table.width, table.row(0)
    header = table.dialect.header
    if header is None:
        header = height == width + 1 or _has_row_labels(table) or not mostly_numbers(first)
    row_labels = header and (height == width > 1 or _has_row_labels(table))
    body = table.under_header(or_data=True) if header else table
    if not row_labels and len(body) != width:
        raise OptionError(
            f"A matrix without labels on both sides must be square, but is {len(body)} by {width}.",
            "Check `header=` and `skiprows=`.",
        )
    tails, heads, ids = np.arange(width), np.arange(width), None
    if header:
        tails, heads, ids = _rows_of_labels(*(_labels(table) if row_labels else [first, first]))

    is_diagonal = tails[:, None] == heads
    values = _entries(body, is_diagonal)
    holds_weights = request.format == "adjacency" or (row_labels and key(first[0]) in WEIGHTS)
    if not holds_weights:
        if is_diagonal.sum() > 1 and (values[is_diagonal] == 1).all():
            values[is_diagonal] = 0  # as in correlations, these ones are not self-loops
        elif request.weight is not None:
            _refuse_distances(values, is_diagonal)
    rows, columns = np.nonzero(values)
    matrix = arcs(tails[rows], heads[columns], values[rows, columns], len(ids or tails))
    return Contents(matrix, ids)


def _rows_of_labels(
    down: Collection[str], across: Collection[str]
) -> tuple[Array, Array, list[Node]]:
    """The graph's row for each row and for each column of a matrix, and the ids."""
    if not (all(down) and all(across)):
        raise ValueError("A row or column of the matrix has no label. Name it, or delete it.")
    rows, ids = number_ids(np.array([*down, *across], object))
    tails, heads = np.split(rows, [len(down)])
    for counts in map(np.bincount, (tails, heads)):
        if counts.max() > 1:
            raise ValueError(f"The label {ids[counts.argmax()]!r} is on two rows or two columns.")
    return tails, heads, ids


def _entries(body: Table, is_diagonal: Array) -> Array:
    """The numbers beside any labels, without the infinite diagonal of a matrix of 1 / distance."""
    columns = list(range(body.width - is_diagonal.shape[1], body.width))
    advice = "A matrix holds numbers, or blanks for zero."
    diagonal = (body.row(i)[columns[j]] for i, j in np.argwhere(is_diagonal))
    if all(as_float(cell) == np.inf for cell in diagonal):
        numbers = body.converted(np.where(is_diagonal, "", body.texts(columns)), columns, advice)
    else:
        numbers = body.numbers(columns, advice)
    return np.nan_to_num(numbers.values)


def _refuse_distances(values: Array, is_diagonal: Array) -> None:
    """Ask about a full matrix with a zero diagonal, if its entries are large or form a metric."""
    n = len(values)
    if n < 3 or values.shape != (n, n) or is_diagonal.sum() < n or values[is_diagonal].any():
        return
    others = values[~is_diagonal]
    if others.min() <= 0 or others.min() == others.max():
        return
    some = values[:, is_diagonal.argmax(axis=1)][:_CORNER, :_CORNER] / others.max()
    is_metric = (some[:, None, :] / _TRIANGLE_SLACK <= some[:, :, None] + some).all()
    # The triangle inequality proves nothing if it holds by chance, among few nodes, or by
    # necessity, among entries that lie within a factor of two.
    is_evidence = n > 4 and others.max() / 2 > others.min()
    if (is_metric and is_evidence) or np.mean(others > _LARGE_ENTRY) > 0.5:
        raise OptionError(
            "The matrix is full and its diagonal is zero, so it may hold distances, not weights.",
            "Pass `format='adjacency'` if more means closer. For distances, load it with pandas "
            'and call Graph.from_points(matrix, metric="precomputed").',
        )


def write_adjacency(graph: Graph, sep: str) -> bytes:
    """The dense matrix, with the ids along both sides. Its corner says that it holds weights."""
    n = graph.n_nodes
    check_memory(_BYTES_PER_CELL * n * n, f"A table of {n:,} rows and columns", "Write its edges.")
    cells = id_cells(graph.nodes, sep)
    lines = [sep.join(["weight", *cells])]
    for cell, row in zip(cells, graph.adjacency.toarray(), strict=True):
        weights = (repr(weight) if weight else "0" for weight in row.tolist())
        lines.append(sep.join([cell, *weights]))
    return "\n".join([*lines, ""]).encode()

"""Tables that hold an adjacency matrix, with or without labels."""

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.limits import check_memory
from gsp._util.typing import Array
from gsp.graphs import Graph, arcs, name_nodes
from gsp.io._ids import Matcher, clean, number_ids
from gsp.io._numbers import is_text
from gsp.io._table import Table
from gsp.io._writing import id_cells
from gsp.io.cells import Cells
from gsp.io.formats._contents import Contents
from gsp.io.formats._edge_list import names_ends

_READINGS = Option("format", "adjacency"), Option("format", "edges")
_BYTES_PER_CELL = 80  # to write a matrix and to read it back
_SAMPLE = 30  # the rows and columns that must be numbers
_EDGE_LIST_WIDTH = 4  # two ends, a weight and a time


def is_adjacency(table: Table) -> bool:
    """Tell a matrix from an edge list, or ask."""
    cells, first = table.raw, table.row(0)
    if names_ends(first) or min(cells.shape) < 2:
        return False
    numeric = not any(map(is_text, cells[1:_SAMPLE, 1:_SAMPLE].texts().flat))
    if (numeric or not first[0]) and _has_row_labels(table) and _labels_agree(table, numeric):
        return True
    return numeric and _is_bare_matrix(cells)


def _labels_agree(table: Table, numeric: bool) -> bool:
    """Whether the first row and column name the same nodes. If they nearly do, ask."""
    first = np.array(table.row(0), object)
    _, row_labels = table.raw[1:, 0].distinct()
    down, across = map(set, _labels(row_labels, first[1:]))
    width = len(first)
    nested = width > _EDGE_LIST_WIDTH and (across <= down or down <= across)
    if across == down or nested:
        return True
    mostly_shared = len(across & down) > len(across) / 2
    blank_corner = numeric and not first[0] and width > 3
    if mostly_shared or blank_corner:
        raise OptionError(
            "The table looks like a matrix, but some labels are only on a row or only on a "
            f"column: {name_nodes(sorted(across ^ down))}.",
            *remedy(
                "Mend them, or pass {} to make each a node, or {} for an edge list.", *_READINGS
            ),
        )
    return False


def _is_bare_matrix(raw: Cells) -> bool:
    """Whether numbers form a square, perhaps under a header. A small one may be an edge list."""
    height, width = raw.shape
    if height not in (width, width + 1):
        return False
    cells = raw.texts()
    body = cells[-width:]
    if any(map(is_text, body[:, 0])):
        return False
    if width > _EDGE_LIST_WIDTH:
        return True
    symmetric = (body == body.T).all()
    zero_diagonal = not any(cell.strip("0.,e+") for cell in body.diagonal())
    if symmetric != zero_diagonal and width > 2:
        raise OptionError(
            "The table may be a small matrix or an edge list.",
            *remedy("Pass {} or {}.", *_READINGS),
        )
    return bool(symmetric and zero_diagonal) and (height == width or is_text(cells[0, 0]))


def adjacency_table(table: Table) -> Contents:
    """Read a matrix in which a blank is zero. Rows and columns are matched by their labels."""
    height, width = table.cells.shape
    header = table.dialect.header
    if header is None:
        header = height == width + 1 or _has_row_labels(table) or is_text(table.cells[0, -1])
    row_labels = header and (height == width > 1 or _has_row_labels(table))
    start = 1 if row_labels else 0
    table = table.under_header(or_data=True) if header else table
    advice = remedy("A matrix holds numbers, or blanks for zero.")
    values = table.numbers(range(start, width), advice).values
    entries = sp.coo_array(np.nan_to_num(values))
    if not row_labels and entries.shape[0] != entries.shape[1]:
        raise OptionError(
            f"A matrix without labels on both sides must be square, but this is {len(values)} by "
            f"{width}.",
            *remedy("Check {} and {}.", Option("header"), Option("skiprows")),
        )
    if not header:
        return Contents(entries)

    across = np.array(table.names[start:], object)
    down = table.cells[:, 0] if row_labels else across
    labels = np.concatenate(_labels(down, across))
    if (labels == "").any():
        raise ValueError("A row or column of the matrix has no label. Name it, or delete it.")
    rows, ids = number_ids(Cells.of(labels))
    tails, heads = np.split(rows, [len(down)])
    for part in (tails, heads):
        counts = np.bincount(part)
        if counts.max() > 1:
            raise ValueError(f"The label {ids[counts.argmax()]!r} is on two rows or two columns.")
    entries = arcs(tails[entries.row], heads[entries.col], entries.data, len(ids))
    return Contents(entries, ids, typed=True)


def _labels(down: Array, across: Array) -> tuple[Array, Array]:
    """The labels of rows and columns, with each column's spelled as its row's is."""
    rows = Matcher([clean(label) for label in down]).rows(across)
    return down, np.where(rows >= 0, down[rows], across)


def _has_row_labels(table: Table) -> bool:
    corner, *across = table.row(0)
    down = table.raw[1:, 0]
    if not (across and all(across)) or down.are_blank().all():
        return False
    if not corner:
        return True
    if not (is_text(corner) or is_text(table.row(1)[0])):
        return False  # as below, without a pass over a long list of numbered edges
    _, labels = down.distinct()
    numbered = is_text(corner) and not set(across).isdisjoint(labels)
    return numbered or all(map(is_text, labels))


def write_adjacency(graph: Graph, sep: str) -> bytes:
    """The dense matrix, with the ids along both sides."""
    n = graph.n_nodes
    check_memory(_BYTES_PER_CELL * n * n, f"A table of {n:,} rows and columns", "Write its edges.")
    cells = id_cells(graph.nodes, sep)
    lines = [sep.join(['""', *cells])]
    for cell, row in zip(cells, graph.adjacency.toarray(), strict=True):
        lines.append(
            sep.join([cell, *(repr(weight) if weight else "0" for weight in row.tolist())])
        )
    return "".join(f"{line}\n" for line in lines).encode()

"""Graphs in tables: one edge in each row (CSV, SNAP, KONECT, Gephi), or an adjacency matrix.

A table does not say which of the two it is, nor where its labels are. The functions here work that
out from the cells. Where two readings fit, they *ask*: they raise an error that names the option
which decides.
"""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, arcs, name_nodes
from gsp.io._contents import (
    NOT_WEIGHTS,
    OTHER_WEIGHTS,
    Contents,
    Request,
    Weight,
    both_ways,
    usual_weight,
)
from gsp.io._grid import plain_numbers
from gsp.io._numbers import as_float, is_gap, is_number, is_text, mostly_numbers
from gsp.io._read_table import blank_lines
from gsp.io._spelling import (
    ENDS,
    WEIGHTS,
    Matcher,
    as_integer,
    clean,
    find,
    find_group,
    key,
    number_ids,
)
from gsp.io._text_table import Row, Table
from gsp.io._write_table import id_cells

_KONECT = re.compile(r'^"?%\W*(sym|asym|bip)\b', re.MULTILINE)
_PAIRED_NAMES = re.compile(r"(\w{2,})(?:1 \1[2]|a \1b)")
_ERRORS = {"#DIV/0!", "#ERROR!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!", "<NA>"}
_HEADER = ["source", "target", "weight"]
_KONECT_RANGE = 1000  # the characters of title that may come before its first comment
_MOST_CANDIDATES = 4  # a table with more columns of unknown meaning is hardly an edge list
_SAMPLE = 1000  # the rows that decide what kind of thing a column holds

_READINGS = Option("format", "adjacency"), Option("format", "edges")
_BYTES_PER_CELL = 40  # the memory that writing a matrix takes
_CORNER = 30  # the rows and columns that show what kind of matrix a table is
_EDGE_LIST_WIDTH = 4  # two ends, a weight and a time
_LARGE_ENTRY = 10  # similarities are rarely above this, and distances usually are
_TRIANGLE_SLACK = 1.05  # the factor by which rounded distances may break the triangle inequality


def is_edge_header(row: Row) -> bool:
    """Whether a row is the header of an edge list."""
    return bool(find_group(row, ENDS))


def split_konect(text: str) -> tuple[str | None, str]:
    """The kind of graph that a KONECT file declares, if any, and the text from there on."""
    declared = _KONECT.search(text, 0, _KONECT_RANGE)
    if not declared:
        return None, text
    return declared[1], blank_lines(text, text.count("\n", 0, declared.start()))


def _header_and_ends(table: Table, request: Request) -> tuple[Table, list[int]]:
    """An edge list under its header, if it has one, and the columns of the ends."""
    first = table.row(0)
    if len(first) < 2:
        raise OptionError(
            f"An edge needs two columns, but line {table.lines[0]} reads {first[0]!r}.",
            *remedy("Pass {} with the character between them.", Option("sep")),
        )
    if request.format is None and any(cell.startswith("{'") for cell in first[2:3]):
        raise OptionError(
            f"Line {table.lines[0]} holds a dict, as NetworkX writes them.",
            *remedy(
                "Pass {} and {} to read its weights, or {} to ignore it.",
                Option("format", "networkx"),
                Option("skiprows", int(table.lines[0]) - 1),
                Option("format", "edges"),
            ),
        )
    header = table.dialect.header
    if header is None:
        names = [str(choice) for choice in request.ends if not str(choice).isdecimal()]
        header = any(name in first for name in names) or _has_header(table)
    if header:
        table = _without_repeated_header(table.under_header(or_data=True))
    return table, _end_columns(table, request.ends)


def edge_list(table: Table, konect: str | None, request: Request) -> Contents:
    """Read the edges of a table. `konect` is from `split_konect`."""
    table, ends = _header_and_ends(table, request)
    rows, ids = number_ids(table.cells[:, ends])
    if len(kept := _not_commented_out(rows[:, 0], ids)) < len(rows):
        table = table.take(kept)
        rows, ids = number_ids(table.cells[:, ends])
    if (absent := missing_id(ids)) is not None:
        raise _missing_end(table, ends, rows == ids.index(absent), absent)
    if konect == "bip":  # both sides count from 1
        rows, ids = number_ids(np.array(["left ", "right "], object) + table.cells[:, ends])

    tails, heads = rows.T
    column = _weight_column(table, ends, request.weight, konect=bool(konect))
    placeholders = _placeholders(table, tails == heads)
    weights = np.where(placeholders, 0.0, 1.0) if column is None else _weights(table, column)
    directed = _directed(table, ends) | (konect == "asym")
    if directed.any():
        entries = both_ways(tails, heads, weights, directed, len(ids))
    else:
        entries = arcs(tails, heads, weights, len(ids))
    weighted = column is not None
    contents = Contents(
        entries, ids, pairs=not directed.any(), weighted=weighted, may_have_typos=True
    )
    lists_nodes_first = placeholders[: len(ids)].sum() == len(ids)
    return contents if lists_nodes_first else contents.with_sorted_ids()


def numbered_edges(top: Table, rest: str, request: Request) -> Contents | None:
    """What `edge_list` gives, but quickly, if the text under the top of a table is all numbers.

    The top decides what the columns are. None means that the whole table must be read as text.
    """
    import pandas as pd

    if not is_number(top.row(-1)[0]) or len(top.columns) > _MOST_CANDIDATES:
        return None
    top, ends = _header_and_ends(top, request)
    sep = str(top.dialect.sep)
    text = "\n".join([*map(sep.join, top.cells), rest])
    frame = plain_numbers(text, sep, len(top.columns)) if top.dialect.has_decimal_points else None
    if frame is None or any(frame[k].dtype.kind != "i" for k in ends):
        return None
    column = _weight_column(top, ends, request.weight, konect=False)
    weights = None if column is None else frame[column].to_numpy(np.float64)
    has_placeholders = list(top.names) == _HEADER and not frame[2].all()
    if has_placeholders or (weights is not None and np.isinf(weights).any()):
        return None
    rows, ids = pd.factorize(frame[ends].to_numpy().ravel(), sort=True)
    entries = arcs(rows[::2], rows[1::2], weights, len(ids))
    return Contents(entries, ids.tolist(), pairs=True, weighted=weights is not None)


def missing_id(ids: Sequence[Node]) -> str | None:
    """An id that names no node: a blank, a spreadsheet's error, or NA among integers."""
    texts = [node for node in ids if isinstance(node, str) and as_integer(node) is None]
    if texts and len(texts) < len(ids) and all(map(is_gap, texts)):
        return texts[0]
    return next((text for text in texts if not text or text in _ERRORS), None)


def _missing_end(table: Table, ends: list[int], is_missing: Array, text: str) -> ValueError:
    row, side = np.argwhere(is_missing)[0]
    state = f"holds {text!r}, a spreadsheet error or a missing value" if text else "is blank"
    return OptionError(
        f"{table.place(row, ends[side])} {state}, but an edge needs two ends.",
        *remedy(
            "Delete the line, or pass {} for the last ones. Nodes without edges go in {}.",
            Option("skipfooter"),
            Option("nodes"),
        ),
    )


def _has_header(table: Table) -> bool:
    """Whether the first row names the columns. If it could also be an edge, ask."""
    first = table.row(0)
    below = table.cells[1:]
    if is_edge_header(first) or find_group(first, [("id", "label")]):
        return True
    if any(map(is_number, first)):  # a word among numbered nodes may be a title, as in "Roads 2024"
        numbered = len(below) > 1 and all(map(str.isdigit, below[:_SAMPLE, :2].flat))
        if not (numbered and is_text(first[0])):
            return False
        raise _header_or_edge(table)
    if len(first) == 2 and not len(below):
        return False
    over_numbers = [name for k, name in enumerate(first) if name and _is_numeric(below[:, k])]
    if any((below[:, :2] == cell).any() for cell in first[:3]):
        return find(over_numbers, WEIGHTS) is not None
    if any(map(is_text, over_numbers)):
        return True
    # Paired names, such as gene1 and gene2, unless the nodes are named like that too.
    paired = _PAIRED_NAMES.fullmatch(" ".join(map(key, first[:2])))
    if paired and not any(key(cell).startswith(paired[1]) for cell in below[:_SAMPLE, 0]):
        return True
    raise _header_or_edge(table)


def _header_or_edge(table: Table) -> ValueError:
    return OptionError(
        f"Line {table.lines[0]} ({name_nodes(table.row(0))}) may be a header or an edge.",
        *remedy("Pass {} or {}.", Option("header", True), Option("header", False)),
    )


def _without_repeated_header(table: Table) -> Table:
    """Drop the copies of the header in files that were joined end to end."""
    suspects = np.flatnonzero(table.cells[:, 0] == table.names[0])
    repeats = suspects[(table.cells[suspects] == np.array(table.names, object)).all(axis=1)]
    if 0 < len(repeats) < len(table.cells):
        return table.take(np.delete(np.arange(len(table.cells)), repeats))
    return table


def _is_numeric(column: Array) -> bool:
    """Whether the first filled cells of a column are mostly numbers."""
    return mostly_numbers(np.fromiter(islice(filter(None, column), _SAMPLE), object))


def _end_columns(table: Table, chosen: tuple[str | int, ...]) -> list[int]:
    if chosen:
        ends = [table.column("source", chosen[0]), table.column("target", chosen[1])]
        if ends[0] == ends[1]:
            raise ValueError("source and target must be different columns.")
        return ends
    ends = find_group(table.names, ENDS)
    if ends:
        return ends
    if not any(table.names) and len(table.names) > 2:
        _check_third_column(table)
    keys = [key(name) for name in table.names]
    ends = [0, 1]
    if any(keys) and len(keys) > 2:
        ends = [k for k, name in enumerate(keys) if name not in NOT_WEIGHTS - {"node"}]
        ends = [k for k in ends if keys[k] not in WEIGHTS]
    half_named = "source" in keys or "target" in keys
    lists_nodes = keys[:2] == ["id", "label"]
    if half_named or lists_nodes or not _may_be_ends(table, ends):
        raise OptionError(
            f"Cannot tell which columns hold the ends of the edges: {table.describe()}.",
            *remedy(
                "Pass {} and {} with their names or their positions from 0, or {} for a matrix. "
                "A table of nodes goes with its edges, as {}.",
                Option("source"),
                Option("target"),
                Option("format", "adjacency"),
                Option("nodes"),
            ),
        )
    return ends[:2]


def _check_third_column(table: Table) -> None:
    """Ask if the third column of a table without a header may hold nodes, as in SIF."""
    rows = table.cells[:_SAMPLE, :3]
    first, second, third = map(set, rows.T)
    words = all(map(is_text, third))
    alike = words or all(map(str.isdigit, first | third))
    few_kinds = len(second) <= len(third) and all(map(is_text, second))
    interactions = alike and few_kinds and second.isdisjoint(first | third)
    nodes = first | second
    other_nodes = words and any(c in nodes and c not in (a, b) for a, b, c in rows)
    if interactions or other_nodes:
        raise OptionError(
            f"Cannot tell which columns hold the ends of the edges: {table.describe()}.",
            *remedy(
                "Pass {} if the second is a kind of interaction, or {} and {} if the first two are "
                "the ends, or {} if a node is followed by its neighbours. Put quotes around names "
                "that hold blanks.",
                Option("format", "sif"),
                Option("source", 0),
                Option("target", 1),
                Option("format", "adjlist"),
            )
            if table.dialect.sep in (" ", "\t")
            else remedy(
                "Pass {} and {} with their positions from 0.", Option("source"), Option("target")
            ),
        )


def _may_be_ends(table: Table, candidates: list[int]) -> bool:
    """Whether the first two of some columns can be taken for the ends."""
    if not 2 <= len(candidates) <= _MOST_CANDIDATES:
        return False
    tails, heads = (table.cells[:, column] for column in candidates[:2])
    if len(candidates) > 2 and set(tails).isdisjoint(heads):
        return False
    return not (_holds_fractions(tails[:_SAMPLE]) or _holds_fractions(heads[:_SAMPLE]))


def _holds_fractions(column: Array) -> bool:
    fractions = (cell for cell in column if is_number(cell) and re.search("[.,]", cell))
    return _is_numeric(column) and any(as_integer(cell) is None for cell in fractions)


def _not_commented_out(tails: Array, ids: list[Node]) -> Array:
    """The rows that are not like ``#3 4`` among numbered nodes. Among names, ``#tag`` is a node."""
    rows = np.arange(len(tails))
    if not all(isinstance(node, str) and re.fullmatch(r"[#%]?\d+", node) for node in ids):
        return rows
    is_comment = np.array([not str(node).isdigit() for node in ids])[tails]
    return rows if is_comment.all() else rows[~is_comment]


def _weight_column(table: Table, ends: list[int], weight: Weight, *, konect: bool) -> int | None:
    if weight != "auto":
        return None if weight is None else table.column("weight", weight)
    others = [k for k in range(len(table.names)) if k not in ends]
    numeric = [k for k in others if _is_numeric(table.cells[:, k])]
    if any(table.names):
        names = [table.names[k] for k in others]
        found = usual_weight(names, [table.names[k] for k in numeric])
        return None if found is None else others[found]
    if not numeric:
        return None
    sample = table.cells[:_SAMPLE, numeric[0]]
    unix_times = all(re.fullmatch(r"\d{9,}", cell) for cell in sample)
    if not konect and (len(numeric) > 1 or unix_times):
        raise OptionError(
            f"Cannot tell whether column {numeric[0]} holds weights: {table.describe()}.",
            *remedy(
                "Pass {} (counting from 0) or {}, or {} for a matrix.",
                Option("weight", numeric[0]),
                Option("weight", None),
                Option("format", "adjacency"),
            ),
        )
    return numeric[0]


def _weights(table: Table, column: int) -> Array:
    weights = table.numbers([column], OTHER_WEIGHTS).values[:, 0]
    absent = np.isnan(weights)
    if absent.any():
        place = table.place(int(absent.argmax()), column)
        raise OptionError(f"{place} has no weight.", *OTHER_WEIGHTS)
    return weights


def _placeholders(table: Table, loops: Array) -> Array:
    """The loops of weight 0 with which `write_edges` lists a node."""
    placeholders = np.zeros(len(loops), bool)
    if list(table.names) == _HEADER:
        placeholders[loops] = table.cells[loops, 2] == "0.0"
    return placeholders


def _directed(table: Table, ends: list[int]) -> Array:
    """The rows that Gephi's Type column marks as arcs."""
    column = find(table.names, ["type"])
    if column is None or column in ends:
        return np.zeros(len(table.cells), bool)
    return np.array([kind.casefold() == "directed" for kind in table.cells[:, column]], bool)


def write_edges(graph: Graph, sep: str) -> bytes:
    """List the edges so that the nodes read back in row order.

    Each node comes with its edges to earlier nodes, the nearest first. A node that would then be
    absent or out of order is listed as a loop of weight 0. Integer ids are sorted on reading, so
    if they have another order, the file begins with such a loop for every node.
    """
    lower = sp.tril(graph.adjacency, format="coo")
    integers = [node for node in graph.nodes if type(node) is int]
    are_integers = len(integers) == graph.n_nodes
    is_shuffled = are_integers and integers != sorted(integers)
    appears = (graph.degrees > 0) & (are_integers and not is_shuffled)
    if not are_integers:
        appears[lower.row] = True
        appears[lower.col[lower.col == lower.row - 1]] = True
    extra = np.flatnonzero(~appears)
    earlier = np.append(extra, lower.col)
    later = np.append(extra, lower.row)
    weights = np.append(np.zeros(len(extra)), lower.data)
    order = slice(None) if is_shuffled else np.lexsort((-earlier, earlier == later, later))

    cells = id_cells(graph.nodes, sep)
    edges = zip(
        earlier[order].tolist(), later[order].tolist(), weights[order].tolist(), strict=True
    )
    comment = "# " if sep == " " else ""  # readers of such lists expect no header
    lines = [comment + sep.join(_HEADER)]
    lines += [f"{cells[i]}{sep}{cells[j]}{sep}{weight!r}" for i, j, weight in edges]
    return "\n".join([*lines, ""]).encode()


def is_adjacency(table: Table) -> bool:
    """Tell a matrix from an edge list, or ask."""
    first = table.row(0)
    if is_edge_header(first) or min(table.cells.shape) < 2:
        return False
    inner = table.cells[1:_CORNER, 1:_CORNER]
    # A few bad cells, such as #DIV/0!, must not hide that a large table is a matrix.
    n_texts = sum(map(is_text, inner.flat))
    numeric = n_texts < (len(inner) / 2 if len(first) > _EDGE_LIST_WIDTH else 1)
    if (numeric or not first[0]) and _has_row_labels(table) and _labels_agree(table, numeric):
        return True
    return numeric and _is_unlabelled_matrix(table.cells)


def _has_row_labels(table: Table) -> bool:
    """Whether the first row and the first column hold labels."""
    corner, *across = table.row(0)
    down = table.cells[1:, 0]
    if not (across and all(across) and any(down)):
        return False
    if not is_text(corner) and len(down) == len(across) and not any(map(is_text, across)):
        return _numbers_are_labels(table)
    if is_gap(corner):
        return True
    if not (is_text(corner) or is_text(down[0])):
        return False  # a shortcut for a long list of numbered edges
    labels = set(down)
    return (is_text(corner) and not labels.isdisjoint(across)) or all(map(is_text, labels))


def _numbers_are_labels(table: Table) -> bool:
    """Whether the first row and column of a square of numbers are labels. If unclear, ask.

    Labels are distinct, and the corner cell between them does not look like a diagonal entry.
    """
    corner, *across = table.row(0)
    inner = table.cells[1:, 1:]
    if len(set(across)) < len(across) or table.dialect.header is False:
        return False
    if table.dialect.header or (is_gap(corner) and not all(map(is_gap, inner.diagonal()))):
        return True
    labels = [as_integer(label) for label in across]
    if None in labels:
        return False
    counts = _is_counting(across) and _is_counting(table.cells[1:, 0])
    if not is_gap(corner) and not (counts and len(across) > _EDGE_LIST_WIDTH - 1):
        return False
    # They are labels if they differ in kind from the rest: integers beside fractions, or
    # 1, 2, 3, … beside a matrix that has zeros.
    others = inner[~np.eye(len(inner), dtype=bool)][:_SAMPLE]
    has_fractions = any(is_number(cell) and as_integer(cell) is None for cell in others)
    is_sparse = any(is_gap(cell) or as_float(cell) == 0 for cell in others)
    if is_gap(corner) and (has_fractions or (counts and is_sparse)):
        return True
    raise OptionError(
        f"Line {table.lines[0]} and the first column may hold labels, or entries of the matrix.",
        *remedy("Pass {} for labels, or {}.", Option("header", True), Option("header", False)),
    )


def _is_counting(labels: Sequence[str] | Array) -> bool:
    """Whether the labels are 0, 1, 2, … or 1, 2, 3, …."""
    numbers = [as_integer(label) for label in labels]
    return numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])


def _labels(table: Table) -> tuple[Array, Array]:
    """The labels of the rows and of the columns, with each node spelled in one way."""
    down, across = table.cells[1:, 0], table.cells[0, 1:]
    distinct = np.array(list(dict.fromkeys(down)), object)
    rows = Matcher([clean(label) for label in distinct]).rows(across)
    if len(down) == len(across) and (rows < 0).all():
        # The sides share no label, as when R writes the rows 1, 2, … under V1, V2, ….
        inner = table.cells[1:, 1:]
        if _is_counting(down):
            return across, across
        if _is_counting(across) or (len(down) > 2 and (inner == inner.T).all()):
            return down, down
    return down, np.where(rows >= 0, distinct[rows], across)


def _labels_agree(table: Table, numeric: bool) -> bool:
    """Whether the first row and column name the same nodes. If they nearly do, ask."""
    down, across = map(set, _labels(table))
    corner, *names = table.row(0)
    width = len(names) + 1
    is_wide = width > _EDGE_LIST_WIDTH
    renamed = down != set(table.cells[1:, 0]) or across.isdisjoint(names)
    if across == down and renamed and not is_wide:
        inner = table.cells[1:, 1:]  # only symmetry tells it from a few numbered edges
        return inner.shape[0] == inner.shape[1] and bool((inner == inner.T).all())
    if across == down or (is_wide and (across <= down or down <= across)):
        return True
    mostly_shared = len(across & down) > len(across) / 2
    if mostly_shared or (numeric and not corner and width > 3):
        raise OptionError(
            "The table looks like a matrix, but some labels are only on a row or only on a "
            f"column: {name_nodes(sorted(across ^ down))}.",
            *remedy(
                "Correct them, or pass {} to make each a node, or {} for an edge list.", *_READINGS
            ),
        )
    return False


def _is_unlabelled_matrix(cells: Array) -> bool:
    """Whether numbers form a square, perhaps under a header. A small one may be an edge list."""
    height, width = cells.shape
    if height not in (width, width + 1):
        return False
    body = cells[-width:]
    if width > _EDGE_LIST_WIDTH:
        return 2 * sum(map(is_text, body[:, 0])) < width
    if any(map(is_text, body[:, 0])):
        return False
    symmetric = (body == body.T).all()
    zero_diagonal = all(is_gap(cell) or not cell.strip("0.,e+") for cell in body.diagonal())
    if symmetric != zero_diagonal and width > 2:
        raise OptionError(
            "The table may be a small matrix or an edge list.",
            *remedy("Pass {} or {}.", *_READINGS),
        )
    return bool(symmetric and zero_diagonal) and (height == width or is_text(cells[0, 0]))


def adjacency_table(table: Table, request: Request) -> Contents:
    """Read a matrix in which a blank is zero. Rows and columns are matched by their labels."""
    request.check_no_weight("adjacency")
    height, width = table.cells.shape
    header = table.dialect.header
    if header is None:
        header = height == width + 1 or _has_row_labels(table) or not mostly_numbers(table.cells[0])
        header = header and any(table.cells[0])
    row_labels = header and (height == width > 1 or _has_row_labels(table))
    body = table.under_header(or_data=True) if header else table
    if not row_labels and len(body.cells) != width:
        raise OptionError(
            "A matrix without labels on both sides must be square, but this is "
            f"{len(body.cells)} by {width}.",
            *remedy("Check {} and {}.", Option("header"), Option("skiprows")),
        )
    ids = None
    tails = heads = np.arange(width)
    if header:
        tails, heads, ids = _rows_of_labels(
            *(_labels(table) if row_labels else [table.cells[0]] * 2)
        )

    columns = range(1 if row_labels else 0, width)
    is_diagonal = tails[:, None] == heads
    if all(np.isposinf(as_float(cell)) for cell in body.cells[:, columns][is_diagonal]):
        cells = body.cells.copy()  # a matrix of 1 / distance has an infinite diagonal
        cells[:, columns.start :][is_diagonal] = ""
        body = body.with_cells(cells)
    values = body.numbers(columns, remedy("A matrix holds numbers, or blanks for zero.")).values
    values = np.nan_to_num(values)
    holds_weights = request.format == "adjacency" or (row_labels and key(body.names[0]) in WEIGHTS)
    if not holds_weights:
        if is_diagonal.sum() > 1 and (values[is_diagonal] == 1).all():
            values[is_diagonal] = 0  # as in correlations, these ones are not self-loops
        elif request.weight is not None:
            _refuse_distances(values, is_diagonal)
    rows, entries = np.nonzero(values)
    matrix = arcs(tails[rows], heads[entries], values[rows, entries], len(ids or tails))
    return Contents(matrix, ids, may_have_typos=True)


def _rows_of_labels(down: Array, across: Array) -> tuple[Array, Array, list[Node]]:
    """The graph's row for each row and for each column of a matrix, and the ids."""
    if not (all(down) and all(across)):
        raise ValueError("A row or column of the matrix has no label. Name it, or delete it.")
    rows, ids = number_ids(np.concatenate([down, across]))
    tails, heads = np.split(rows, [len(down)])
    for part in (tails, heads):
        counts = np.bincount(part)
        if counts.max() > 1:
            raise ValueError(f"The label {ids[counts.argmax()]!r} is on two rows or two columns.")
    return tails, heads, ids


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
            *remedy(
                "Pass {} if more means closer. For distances, load it with pandas and call "
                'Graph.from_points(matrix, metric="precomputed").',
                _READINGS[0],
            ),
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

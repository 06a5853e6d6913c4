"""A graph as a table with one edge in each row: CSV, SNAP, KONECT, Gephi.

Such a table need not say whether it has a header, nor which columns hold the ends and the weights.
Where two readings fit, the functions here *ask*: they raise an error that names the option which
decides.
"""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import OptionError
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
from gsp.io._numbers import is_gap, is_number, is_text, mostly_numbers
from gsp.io._read_table import blank_lines
from gsp.io._spelling import (
    ENDS,
    WEIGHTS,
    as_integer,
    find,
    find_group,
    is_fraction,
    key,
    number_ids,
)
from gsp.io._table import Row, Table
from gsp.io._write_table import id_cells

_KONECT = re.compile(r'^"?%\W*(sym|asym|bip)\b', re.MULTILINE)
_KONECT_RANGE = 1000  # the characters of title that may come before its first comment
_ERRORS = {"#DIV/0!", "#ERROR!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!", "<NA>"}
_HEADER = ["source", "target", "weight"]
_MOST_CANDIDATES = 4  # a table with more columns of unknown meaning is hardly an edge list
_TOP = 1000  # the rows that decide what kind of thing a column holds


def is_edge_header(row: Row) -> bool:
    """Whether a row is the header of an edge list."""
    return bool(find_group(row, ENDS))


def split_konect(text: str) -> tuple[str | None, str]:
    """The kind of graph that a KONECT file declares, if any, and the text from there on."""
    declared = _KONECT.search(text, 0, _KONECT_RANGE)
    if not declared:
        return None, text
    return declared[1], blank_lines(text, text.count("\n", 0, declared.start()))


def read_edges(table: Table, konect: str | None, request: Request) -> Contents:
    """Read the edges of a table. `konect` is from `split_konect`."""
    table = _under_header(table, request, konect=bool(konect))
    ends = _end_columns(table, request.ends)
    rows, ids = number_ids(table.ids(ends))
    if (is_comment := _commented_out(ids)[rows[:, 0]]).any() and not is_comment.all():
        table = table.take(~is_comment)
        rows, ids = number_ids(table.ids(ends))
    if (absent := missing_id(ids)) is not None:
        row, side = np.argwhere(rows == ids.index(absent))[0]
        state = f"holds {absent!r}, a spreadsheet error or missing value" if absent else "is blank"
        raise OptionError(
            f"{table.place(row, ends[side])} {state}, but an edge needs two ends.",
            "Delete the line, or pass `skipfooter=` for the last ones. Nodes without edges go in "
            "`nodes=`.",
        )
    if konect == "bip":  # both sides count from 1
        rows, ids = number_ids(np.array(["left ", "right "], object) + table.texts(ends))

    tails, heads = rows.T
    column = _weight_column(table, ends, request.weight, konect=bool(konect))
    placeholders = _placeholders(table, tails == heads)
    weights = np.where(placeholders, 0.0, 1.0) if column is None else _weights(table, column)
    directed = _directed(table, ends) | (konect == "asym")
    if directed.any():
        entries = both_ways(tails, heads, weights, directed, len(ids))
    else:
        entries = arcs(tails, heads, weights, len(ids))
    contents = Contents(entries, ids, pairs=not directed.any(), weighted=column is not None)
    lists_nodes_first = placeholders[: len(ids)].sum() == len(ids)
    return contents if lists_nodes_first else contents.with_sorted_ids()


def _under_header(table: Table, request: Request, *, konect: bool) -> Table:
    """Take off the header, if there is one, and its copies in files that were joined end to end."""
    first, line = table.row(0), table.lines[0]
    if len(first) < 2:
        raise OptionError(
            f"An edge needs two columns, but line {line} reads {first[0]!r}.",
            "Pass `sep=` with the character between them.",
        )
    if request.format is None and "".join(first[2:]).startswith("{'"):
        raise OptionError(
            f"Line {line} holds a dict, as NetworkX writes them.",
            f"Pass `format='networkx'` and `skiprows={line - 1}` to read its weights, or "
            "`format='edges'` to ignore it.",
        )
    header = table.dialect.header
    if header is None:
        are_sizes = first[0].isdigit() and first[1:] == [first[0], str(len(table) - 1)]
        if are_sizes and len(table) > 1 and not konect and table.dialect.skiprows is None:
            raise OptionError(
                f"Line {line} may be a self-loop, or the sizes of a Matrix Market file.",
                f"Pass `skiprows={line}` to leave it out, or `header=False` to read it as an edge.",
            )
        names = [str(choice) for choice in request.ends if not str(choice).isdecimal()]
        header = any(name in first for name in names) or _has_header(table)
    if not header:
        return table
    body = table.under_header(or_data=True)
    if table.grid.data.count(table.grid.joined(table.lines[:1])) == 1:
        return body
    is_copy = (body.cells == first).all(axis=1)
    return body if is_copy.all() else body.take(~is_copy)


def _has_header(table: Table) -> bool:
    """Whether the first row names the columns. If it could also be an edge, ask."""
    first = table.row(0)
    if is_edge_header(first) or find_group(first, [("id", "label")]):
        return True
    top = table.take(slice(_TOP)).cells[1:]
    are_numbered = len(top) > 1 and all(map(str.isdigit, top[:, :2].flat))
    if any(map(is_number, first)):
        if not (are_numbered and is_text(first[0])):  # a title such as "Roads 2024" is in doubt
            return False
    elif len(first) == 2 and not len(top):
        return False
    else:
        over_numbers = [name for k, name in enumerate(first) if name and mostly_numbers(top[:, k])]
        nodes = set() if are_numbered else set(table.texts([0, 1])[1:].flat)
        if not nodes.isdisjoint(first[:3]):
            return find(over_numbers, WEIGHTS) is not None
        if any(map(is_text, over_numbers)):
            return True
    raise OptionError(
        f"Line {table.lines[0]} ({name_nodes(first)}) may be a header or an edge.",
        "Pass `header=True` or `header=False`.",
    )


def _top_cells(table: Table, column: int) -> list[str]:
    """The first filled cells of a column, which show what it holds."""
    top = table.take(slice(_TOP)).texts(column)
    return list(islice(filter(None, top if all(top) else table.texts(column)), _TOP))


def _end_columns(table: Table, chosen: tuple[str | int, ...]) -> list[int]:
    if chosen:
        ends = [table.column("source", chosen[0]), table.column("target", chosen[1])]
        if ends[0] == ends[1]:
            raise ValueError("source and target must be different columns.")
        return ends
    if ends := find_group(table.names, ENDS):
        return ends
    cause = f"Cannot tell which columns hold the ends of the edges: {table.describe()}."
    if not any(table.names) and table.width > 2 and _third_may_hold_nodes(table):
        raise OptionError(
            cause,
            "Pass `format='sif'` if the second is a kind of interaction, or `source=0` and "
            "`target=1` if the first two are the ends, or `format='adjlist'` if a node is followed "
            "by its neighbours. Put quotes around names that hold blanks."
            if table.dialect.sep in (" ", "\t")
            else "Pass `source=` and `target=` with their positions from 0.",
        )
    keys = [key(name) for name in table.names]
    ends = [0, 1]
    if any(keys) and len(keys) > 2:
        no_ends = {*NOT_WEIGHTS, *WEIGHTS} - {"node"}
        ends = [k for k, name in enumerate(keys) if name not in no_ends]
    half_named = "source" in keys or "target" in keys
    if half_named or keys[:2] == ["id", "label"] or not _may_be_ends(table, ends):
        raise OptionError(
            cause,
            "Pass `source=` and `target=` with their names or their positions from 0, or "
            "`format='adjacency'` for a matrix. A table of nodes goes with its edges, as `nodes=`.",
        )
    return ends[:2]


def _third_may_hold_nodes(table: Table) -> bool:
    """Whether a table without a header may be SIF, or may list each node's neighbours."""
    rows = table.take(slice(_TOP)).cells[:, :3]
    first, second, third = map(set, rows.T)
    are_words = all(map(is_text, third))
    are_alike = are_words or all(map(str.isdigit, first | third))
    are_few_kinds = len(second) <= len(third) and all(map(is_text, second))
    if are_alike and are_few_kinds and second.isdisjoint(first | third):
        return True
    nodes = first | second
    return are_words and any(c in nodes and c not in (a, b) for a, b, c in rows)


def _may_be_ends(table: Table, candidates: list[int]) -> bool:
    """Whether the first two of some columns can be taken for the ends."""
    if not 2 <= len(candidates) <= _MOST_CANDIDATES:
        return False
    tails, heads, *others = candidates
    if others and set(table.texts(tails)).isdisjoint(table.texts(heads)):
        return False
    tops = _top_cells(table, tails), _top_cells(table, heads)
    return not any(mostly_numbers(top) and any(map(is_fraction, top)) for top in tops)


def _commented_out(ids: list[Node]) -> Array:
    """Which ids are like the first of ``#3 4`` among numbered nodes. Among names, #tag is one."""
    if all(isinstance(node, str) and re.fullmatch(r"[#%]?\d+", node) for node in ids):
        return np.array([not str(node).isdigit() for node in ids])
    return np.zeros(len(ids), bool)


def missing_id(ids: Sequence[Node]) -> str | None:
    """An id that names no node: a blank, a spreadsheet's error, or NA among integers."""
    if not ids or isinstance(ids[0], int):  # then all are
        return None
    texts = [text for text in map(str, ids) if as_integer(text) is None]
    if texts and len(texts) < len(ids) and all(map(is_gap, texts)):
        return texts[0]
    return next((text for text in texts if not text or text in _ERRORS), None)


def _weight_column(table: Table, ends: list[int], weight: Weight, *, konect: bool) -> int | None:
    if weight != "auto":
        return None if weight is None else table.column("weight", weight)
    others = [k for k in range(table.width) if k not in ends]
    numeric = [k for k in others if mostly_numbers(_top_cells(table, k))]
    if any(table.names):
        found = usual_weight([table.names[k] for k in others], [table.names[k] for k in numeric])
        return None if found is None else others[found]
    if not numeric:
        return None
    unix_times = all(re.fullmatch(r"\d{9,}", cell) for cell in _top_cells(table, numeric[0]))
    if not konect and (len(numeric) > 1 or unix_times):
        raise OptionError(
            f"Cannot tell whether column {numeric[0]} holds weights: {table.describe()}.",
            f"Pass `weight={numeric[0]}` (counting from 0) or `weight=None`, or "
            "`format='adjacency'` for a matrix.",
        )
    return numeric[0]


def _weights(table: Table, column: int) -> Array:
    weights = table.numbers([column], OTHER_WEIGHTS).values[:, 0]
    if (absent := np.isnan(weights)).any():
        raise OptionError(f"{table.place(absent.argmax(), column)} has no weight.", OTHER_WEIGHTS)
    return weights


def _placeholders(table: Table, loops: Array) -> Array:
    """The loops of weight 0 with which `write_edges` lists a node."""
    placeholders = np.zeros(len(loops), bool)
    if table.names == _HEADER and loops.any():
        placeholders[loops] = table.take(loops).texts(2) == "0.0"
    return placeholders


def _directed(table: Table, ends: list[int]) -> Array:
    """The rows that Gephi's Type column marks as arcs."""
    column = find(table.names, ["type"])
    if column is None or column in ends:
        return np.zeros(len(table), bool)
    return np.array([kind.casefold() == "directed" for kind in table.texts(column)])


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

"""Tables with one edge in each row: CSV, SNAP, KONECT and Gephi."""

import re

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array
from gsp.graphs import Graph, arcs, name_nodes
from gsp.io._delimited import blank_lines
from gsp.io._ids import as_integer, number_ids
from gsp.io._names import ENDS, WEIGHTS, find, find_group, key
from gsp.io._numbers import is_number, is_text
from gsp.io._table import Row, Table
from gsp.io._writing import id_cells
from gsp.io.cells import Cells
from gsp.io.formats._contents import (
    NOT_WEIGHTS,
    OTHER_WEIGHTS,
    Contents,
    Request,
    Weight,
    usual_weight,
)
from gsp.io.formats._network import both_ways

_KONECT = re.compile(r'^"?%\W*(sym|asym|bip)\b', re.MULTILINE)
_TWINS = re.compile(r"(\w{2,})(?:1 \1[2]|a \1b)")
_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!", "<NA>"}
_HEADER = ["source", "target", "weight"]
_KONECT_REACH = 1000  # the characters of title that may come before its first comment
_MOST_CANDIDATES = 4  # a table with more columns of unknown meaning is hardly an edge list
_SAMPLE = 1000  # the rows that decide what kind of thing a column holds


def names_ends(row: Row) -> bool:
    """Whether a row is the header of an edge list."""
    return bool(find_group(row, ENDS))


def split_konect(text: str) -> tuple[str | None, str]:
    """The kind of graph that a KONECT file declares, if any, and the text from there on."""
    declared = _KONECT.search(text, 0, _KONECT_REACH)
    if not declared:
        return None, text
    return declared[1], blank_lines(text, text.count("\n", 0, declared.start()))


def edge_list(table: Table, konect: str | None, request: Request) -> Contents:
    """Read the edges of a table. `konect` is from `split_konect`."""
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

    ends = _end_columns(table, request.ends)
    table = _without_disabled(table, ends[0])
    pairs = table.raw[:, ends]
    if pairs.are_blank().any():
        row, side = np.argwhere(pairs.are_blank())[0]
        raise OptionError(
            f"{table.place(row, ends[side])} is blank, but an edge needs two ends.",
            *remedy(
                "Delete the line, or pass {} for the last ones. Lone nodes go in {}.",
                Option("skipfooter"),
                Option("nodes"),
            ),
        )
    if konect == "bip":  # both sides count from 1
        pairs = Cells.of(np.array(["left ", "right "], object) + pairs.texts())
    rows, ids = number_ids(pairs)
    errors = _ERRORS.intersection(ids)
    if errors:
        raise ValueError(
            f"An end of an edge is {min(errors)}, a spreadsheet error or a missing value. Mend it."
        )

    tails, heads = rows.T
    column = _weight_column(table, ends, request.weight, konect=bool(konect))
    weights = _presence(table, tails == heads) if column is None else _weights(table, column)
    directed = _directed(table, ends) | (konect == "asym")
    if directed.any():
        entries = both_ways(tails, heads, weights, directed, len(ids))
    else:
        entries = arcs(tails, heads, weights, len(ids))
    return Contents(entries, ids, pairs=not directed.any(), weighted=column is not None, typed=True)


def _has_header(table: Table) -> bool:
    """Whether the first row names the columns. Where it may as well be an edge, ask."""
    first = table.row(0)
    below = table.raw[1:]
    if names_ends(first) or find_group(first, [("id", "label")]):
        return True
    if any(map(is_number, first)):  # a word among numbered nodes may be a title, as in "Roads 2024"
        numbered = len(below) > 1 and all(map(str.isdigit, below[:_SAMPLE, :2].texts().flat))
        if not (numbered and is_text(first[0])):
            return False
        raise _header_or_edge(table)
    if len(first) == 2 and not len(below):
        return False
    over_numbers = [name for k, name in enumerate(first) if name and _is_numeric(below[:, k])]
    if any(below[:, :2].are(cell).any() for cell in first[:3]):
        return find(over_numbers, WEIGHTS) is not None
    if any(map(is_text, over_numbers)):
        return True
    # Twin names, such as gene1 and gene2, unless the nodes are named like that too.
    twins = _TWINS.fullmatch(" ".join(map(key, first[:2])))
    if twins and not any(key(cell).startswith(twins[1]) for cell in below[:_SAMPLE, 0].texts()):
        return True
    raise _header_or_edge(table)


def _header_or_edge(table: Table) -> ValueError:
    return OptionError(
        f"Line {table.lines[0]} ({name_nodes(table.row(0))}) may be a header or an edge.",
        *remedy("Pass {} or {}.", Option("header", True), Option("header", False)),
    )


def _without_repeated_header(table: Table) -> Table:
    """Drop the copies of the header in files that were joined end to end."""
    repeats = np.flatnonzero(table.raw[:, 0].are(table.names[0]))
    for column, name in enumerate(table.names):
        repeats = repeats[table.raw[repeats, column].are(name)]
    if 0 < len(repeats) < len(table.raw):
        return table.take(np.delete(np.arange(len(table.raw)), repeats))
    return table


def _is_numeric(column: Cells) -> bool:
    """Whether most filled cells are numbers, so that a few bad ones are reported, not ignored."""
    filled = column[np.flatnonzero(~column.are_blank())[:_SAMPLE]].texts()
    return 2 * sum(map(is_number, filled)) > len(filled)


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
        _refuse_third_end(table)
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


def _refuse_third_end(table: Table) -> None:
    """Ask if the third column of a table without a header may hold nodes, as in ``GA pp GB``."""
    rows = table.raw[:_SAMPLE, :3].texts()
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
    tails, heads = (table.raw[:, column] for column in candidates[:2])
    if len(candidates) > 2 and set(tails.distinct()[1]).isdisjoint(heads.distinct()[1]):
        return False
    return not (_holds_fractions(tails[:_SAMPLE]) or _holds_fractions(heads[:_SAMPLE]))


def _holds_fractions(column: Cells) -> bool:
    fractions = (cell for cell in column.texts() if is_number(cell) and re.search("[.,]", cell))
    return _is_numeric(column) and any(as_integer(cell) is None for cell in fractions)


def _without_disabled(table: Table, column: int) -> Table:
    """Drop lines such as ``#3 4`` among numbered nodes. Among names, ``#tag`` is a node."""
    cells = table.raw[:, column]
    if not (cells.start_with("#").any() or cells.start_with("%").any()):
        return table
    codes, texts = cells.distinct()
    marked = np.array([text[:1] in "#%" and text[1:].isdigit() for text in texts], bool)
    if marked.any() and not marked.all() and all(map(str.isdigit, texts[~marked])):
        return table.take(~marked[codes])
    return table


def _weight_column(table: Table, ends: list[int], weight: Weight, *, konect: bool) -> int | None:
    if weight != "auto":
        return None if weight is None else table.column("weight", weight)
    others = [k for k in range(len(table.names)) if k not in ends]
    numeric = [k for k in others if _is_numeric(table.raw[:, k])]
    if any(table.names):
        names = [table.names[k] for k in others]
        found = usual_weight(names, [table.names[k] for k in numeric])
        return None if found is None else others[found]
    if not numeric:
        return None
    sample = table.raw[:_SAMPLE, numeric[0]].texts()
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


def _presence(table: Table, loops: Array) -> Array:
    """Weights of 1, except for the loops of weight 0 with which `write_edges` lists a node."""
    if list(table.names) != _HEADER:
        return np.ones(len(loops))
    return np.where(loops & table.raw[:, 2].are("0.0"), 0.0, 1.0)


def _directed(table: Table, ends: list[int]) -> Array:
    """The rows that Gephi's Type column marks as arcs."""
    column = find(table.names, ["type"])
    if column is None or column in ends:
        return np.zeros(len(table.raw), bool)
    codes, kinds = table.raw[:, column].distinct()
    return np.array([kind.casefold() == "directed" for kind in kinds], bool)[codes]


def write_edges(graph: Graph, sep: str) -> bytes:
    """List the edges so that the nodes first appear in row order.

    Each node comes with its edges to earlier nodes, the nearest first. One that has none, and
    that the next node does not bring in, is listed as a loop of weight 0.
    """
    lower = sp.tril(graph.adjacency, format="coo")
    if graph.nodes == range(graph.n_nodes):  # these ids give the order themselves
        appears = graph.degrees > 0
    else:
        appears = np.zeros(graph.n_nodes, bool)
        appears[lower.row] = True
        appears[lower.col[lower.col == lower.row - 1]] = True
    extra = np.flatnonzero(~appears)
    earlier = np.append(lower.col, extra)
    later = np.append(lower.row, extra)
    weights = np.append(lower.data, np.zeros(len(extra)))
    order = np.lexsort((-earlier, earlier == later, later))

    cells = id_cells(graph.nodes, sep)
    edges = zip(
        earlier[order].tolist(), later[order].tolist(), weights[order].tolist(), strict=True
    )
    comment = "# " if sep == " " else ""  # readers of such lists expect no header
    lines = [comment + sep.join(_HEADER)]
    lines += [f"{cells[i]}{sep}{cells[j]}{sep}{weight!r}" for i, j, weight in edges]
    return "".join(f"{line}\n" for line in lines).encode()

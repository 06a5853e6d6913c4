"""Formats that declare how many nodes there are, and number them: Pajek, DIMACS, LEDA, graph6."""

import re
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import OptionError
from gsp._util.limits import warn
from gsp._util.typing import Array, Node
from gsp.graphs import Graph
from gsp.io._contents import (
    Contents,
    Request,
    are_distinct,
    both_ways,
    check_declared,
    each_edge,
    usual_weight,
)
from gsp.io._numbers import is_number, is_text, to_numbers
from gsp.io._source import parsing
from gsp.io._spelling import decode_references, distinct_or_text

# Its groups: a spreadsheet's separator, the number of vertices, and the number in the first mode.
PAJEK_START = re.compile(
    r"^[ \t]*\*vertices([,;]?)[ \t]*(\d+)[ \t,;]*(\d*)", re.IGNORECASE | re.MULTILINE
)
DIMACS_START = re.compile(r"\A(?:c\b.*+\n|\n)*+p (?:max|edges?|col|sp) +\d+ +\d+ *$", re.MULTILINE)
LEDA_START = re.compile(r"^LEDA\.GRAPH$", re.MULTILINE)
GRAPH6_START = re.compile(r"\A>>(?:graph|sparse)6<<")

_SECTIONS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
# NetworkX does not escape quotation marks in a label, so the coordinates must show its end.
_NETWORKX_VERTEX = re.compile(r'(\d+) "(.*?)" ([-+.\de]++) ([-+.\de]++) \w')
# Vertices without a line get their numbers as labels. A tiny file could declare billions of them.
_MOST_UNLISTED = 10**6
_LEDA_EDGE = re.compile(r"(\d+) +(\d+) +\d+ +\|\{(.*)\}\|")
_BYTES_PER_NETWORKX_NODE = 1000  # its dicts, and those of the conversion to a matrix


class _Links:
    """Links between nodes that are numbered from 1, gathered line by line."""

    def __init__(self, n_nodes: int) -> None:
        check_declared(n_nodes)
        self.n_nodes = n_nodes
        self._fields = array("q")  # the tail, head, direction and line of each link
        self._weights: list[str] = []

    def row(self, token: str, line: int) -> int:
        """The row of the node that a line names."""
        if not (token.isdecimal() and 1 <= int(token) <= self.n_nodes):
            raise ValueError(
                f"Line {line} names vertex {token!r}, but they are numbered 1 to {self.n_nodes}."
            )
        return int(token) - 1

    def add(self, tail: str, head: str, weight: str, line: int, *, directed: bool) -> None:
        """Add a link as a line spells it."""
        self._fields.extend([self.row(tail, line), self.row(head, line), directed, line])
        self._weights.append(weight)

    def entries(self, decimal: str | None) -> sp.coo_array:
        """The entries of the adjacency matrix."""
        tails, heads, directed, lines = np.array(self._fields).reshape(-1, 4).T
        weights = to_numbers(np.array(self._weights, object), lambda k: f"Line {lines[k]}", decimal)
        return both_ways(tails, heads, weights.values, directed == 1, self.n_nodes)

    def check_count(self, declared: str) -> None:
        """Refuse a file that has lost some of its links."""
        if len(self._weights) != int(declared):
            raise ValueError(f"The file declares {declared} edges, but has {len(self._weights)}.")


class _Record(NamedTuple):
    line: int
    tokens: list[str]


def read_pajek(text: str, request: Request) -> Contents:
    """Read every relation of a Pajek network as one graph, in which parallel edges add."""
    request.check_no_weight("pajek")
    declared = PAJEK_START.search(text)
    if not declared:
        raise OptionError(
            "There is no *Vertices line.",
            "Put one above the first section, or pass `format='edges'` for an edge list.",
        )
    links = _Links(int(declared[2]))
    (_, vertices), *sections = _sections(text, declared.start(), declared[1])
    for name, records in sections:
        if name == "*matrix":
            _add_matrix(links, records, int(declared[3] or 0))
        else:
            _add_lines(links, records, name)
    by_row = {links.row(record.tokens[0], record.line): record for record in vertices}
    decimal = request.dialect.decimal
    n = links.n_nodes
    return Contents(
        links.entries(decimal), _pajek_ids(by_row, n), _pajek_coords(by_row, n, decimal)
    )


def _sections(text: str, start: int, sep: str) -> list[tuple[str, list[_Record]]]:
    """The name and the lines of each section, from *Vertices on."""
    token = re.compile(rf'"([^"]*)"|([^\s{sep}]+)')
    sections: list[tuple[str, list[_Record]]] = []
    for line, content in enumerate(text[start:].split("\n"), text.count("\n", 0, start) + 1):
        tokens = [quoted or bare for quoted, bare in token.findall(content)]
        if not tokens or tokens[0].startswith("%"):
            continue
        if not sections or tokens[0].lower() in _SECTIONS:
            sections.append((tokens[0].lower(), []))
        elif tokens[0].startswith("*"):
            raise ValueError(
                f"Line {line} starts {tokens[0]}, which is not part of the network. "
                "Save the network alone, as a .net file."
            )
        else:
            vertex = _NETWORKX_VERTEX.match(content) if len(sections) == 1 else None
            sections[-1][1].append(_Record(line, list(vertex.groups()) if vertex else tokens))
    return sections


def _add_lines(links: _Links, records: list[_Record], section: str) -> None:
    directed = section.startswith("*arcs")
    for line, tokens in records:
        if tokens[0].endswith(":"):  # the number of a relation
            tokens = tokens[1:]
        if section.endswith("list"):
            for head in tokens[1:]:
                links.add(tokens[0], head, "1", line, directed=directed)
        elif len(tokens) < 2:
            raise ValueError(f"Line {line} must hold two vertex numbers, separated by blanks.")
        else:
            tail, head, *rest = tokens
            weight = rest[0] if rest and not _starts_with_style(rest) else "1"
            links.add(tail, head, weight, line, directed=directed)


def _starts_with_style(tokens: list[str]) -> bool:
    """Whether an edge has no weight, but goes on with pairs of a name and a value, as "c Red"."""
    return len(tokens) % 2 == 0 and tokens[0][:1].isalpha() and is_text(tokens[0])


def _add_matrix(links: _Links, records: list[_Record], first_mode: int) -> None:
    """In a bipartite (two-mode) network, the rows are one side and the columns the other."""
    n = links.n_nodes
    if not records:
        return
    two_mode = 0 < first_mode < n and len(records[0].tokens) != n
    offset = first_mode if two_mode else 0
    height = first_mode if two_mode else n
    for row, (line, tokens) in enumerate(records, 1):
        if len(tokens) != n - offset:
            raise ValueError(f"Line {line} has {len(tokens)} entries, but must have {n - offset}.")
        for column, weight in enumerate(tokens, offset + 1):
            if weight != "0":
                links.add(str(row), str(column), weight, line, directed=not two_mode)
    if len(records) != height:
        raise ValueError(f"The *Matrix has {len(records)} rows, but must have {height}.")


def _pajek_ids(vertices: dict[int, _Record], n: int) -> Sequence[Node]:
    """The labels if they are distinct, and otherwise the numbers."""
    numbers = range(1, n + 1)
    labels = {row: tokens[1] for row, (_, tokens) in vertices.items() if len(tokens) > 1}
    if not labels:
        return numbers
    if n - len(vertices) > _MOST_UNLISTED:
        warn(
            f"Only {len(labels):,} of {n:,} vertices have labels, so the ids are their numbers.",
            UserWarning,
        )
        return numbers
    names = [decode_references(labels.get(row, str(row + 1))) for row in range(n)]
    return distinct_or_text(names) if len(set(names)) == n else numbers


def _pajek_coords(vertices: dict[int, _Record], n: int, decimal: str | None) -> Array | None:
    """The x and y of the vertices, if all have them and they are not a placeholder."""
    if len(vertices) < n:
        return None
    places = [tuple(vertices[row].tokens[2:4]) for row in range(n)]
    if len(set(places)) < 2 or not all(len(xy) == 2 and all(map(is_number, xy)) for xy in places):
        return None
    cells = np.array(places, object)
    return to_numbers(cells, lambda k: f"Line {vertices[k // 2].line}", decimal).values


def write_pajek(graph: Graph) -> bytes:
    """The ids become labels. Quotes and line ends in them are escaped as igraph does it."""
    planar = graph.coords is not None and graph.coords.shape[1] == 2
    places = np.asarray(graph.coords).tolist() if planar else [[]] * graph.n_nodes
    lines = [f"*Vertices {graph.n_nodes}"]
    for number, (node, place) in enumerate(zip(graph.nodes, places, strict=True), 1):
        label = re.sub(r'["\\\n\r]|&(?=#)', lambda mark: f"&#{ord(mark[0])};", str(node))
        lines.append(" ".join([f'{number} "{label}"', *map(repr, place)]))
    lines.append("*Edges")
    lines += [f"{i + 1} {j + 1} {weight!r}" for i, j, weight in each_edge(graph)]
    return "".join(f"{line}\n" for line in lines).encode()


def read_dimacs(text: str, request: Request) -> Contents:
    """Read DIMACS. In a problem of shortest paths, the numbers are lengths and not weights."""
    problem = DIMACS_START.match(text)
    if not problem:
        raise ValueError("A DIMACS file must start with a line such as 'p edge 5 4'.")
    kind, n_nodes, n_links = problem[0].split()[-3:]
    if kind != "sp":
        request.check_no_weight("dimacs")
    elif request.weight not in ("length", None):
        usual_weight(["length"], ["length"])  # raises an error that asks whether to use them
    links = _Links(int(n_nodes))
    for line, content in enumerate(text.split("\n"), 1):
        letter, *fields = content.split() or ["c"]
        if letter in ("a", "e") and len(fields) in (2, 3):
            tail, head, weight, *_ = *fields, "1"
            links.add(tail, head, weight, line, directed=True)
        elif letter not in ("c", "n", "p"):
            raise ValueError(f"Line {line} must be like 'e 1 2', but reads {content[:80]!r}.")
    links.check_count(n_links)
    return Contents(links.entries(request.dialect.decimal), range(1, int(n_nodes) + 1), pairs=True)


def read_leda(text: str, request: Request) -> Contents:
    """Read LEDA: the nodes and then the edges, whose labels may be weights."""
    request.check_no_weight("leda")
    stripped = enumerate(map(str.strip, text.split("\n")), 1)
    records = [(line, content) for line, content in stripped if content[:1] not in ("", "#")]
    records = records[3:]  # after the banner, and the types of the labels
    direction = records.pop(0)[1] if records and records[0][1] in ("-1", "-2") else "-1"
    counts = [k for k, (_, content) in enumerate(records) if content.isdecimal()]
    if len(counts) != 2 or counts[0] != 0 or int(records[0][1]) != counts[1] - 1:
        raise ValueError("A LEDA file must count its nodes, list them, and then count its edges.")
    labels = [content[2:-2] for _, content in records[1 : counts[1]]]

    links = _Links(len(labels))
    edges = [(line, _LEDA_EDGE.fullmatch(content)) for line, content in records[counts[1] + 1 :]]
    weighted = any(edge and is_number(edge[3]) for _, edge in edges)
    for line, edge in edges:
        if not edge:
            raise ValueError(f"Line {line} must be an edge, such as '1 2 0 |{{0.5}}|'.")
        links.add(edge[1], edge[2], edge[3] if weighted else "1", line, directed=direction == "-1")
    links.check_count(records[counts[1]][1])
    named = are_distinct(labels)
    ids = distinct_or_text(labels) if named else range(1, len(labels) + 1)
    return Contents(links.entries(request.dialect.decimal), ids)


def read_graph6(text: str, request: Request) -> Contents:
    """Read one graph in nauty's graph6 or sparse6."""
    import networkx as nx
    from networkx.readwrite.graph6 import data_to_n

    request.check_no_weight("graph6")
    codes = GRAPH6_START.sub("", text).split()
    if len(codes) != 1:
        raise ValueError(f"The file holds {len(codes)} graphs. Save each in a file of its own.")
    code = codes[0].encode()
    if not re.fullmatch(rb":?[?-~]+", code):
        raise ValueError("This is not a valid graph6 file: it has characters outside ? to ~.")
    with parsing("graph6"):
        n_nodes, _ = data_to_n([byte - ord("?") for byte in code.lstrip(b":")[:8]])
        check_declared(n_nodes, bytes_each=_BYTES_PER_NETWORKX_NODE)
        g = nx.from_sparse6_bytes(code) if code.startswith(b":") else nx.from_graph6_bytes(code)
        return Contents(nx.to_scipy_sparse_array(g, range(n_nodes), np.float64).tocoo())

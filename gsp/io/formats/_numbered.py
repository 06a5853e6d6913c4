"""Formats that declare how many nodes there are and number them: LEDA, DIMACS and graph6."""

import re
from array import array

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import remedy
from gsp.io._numbers import is_number, to_numbers
from gsp.io.formats._contents import Contents, Request, check_declared, parsing, usual_weight
from gsp.io.formats._network import both_ways, distinct_or_text

DIMACS_START = re.compile(r"\A(?:c\b.*+\n|\n)*+p (?:max|edges?|col|sp) +\d+ +\d+ *$", re.MULTILINE)
LEDA_START = re.compile(r"^LEDA\.GRAPH$", re.MULTILINE)
GRAPH6_START = re.compile(r"\A>>(?:graph|sparse)6<<")
_LEDA_EDGE = re.compile(r"(\d+) +(\d+) +\d+ +\|\{(.*)\}\|")
_BYTES_PER_NETWORKX_NODE = 1000  # its dicts, and those of the conversion to a matrix


class Links:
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
        """The arcs."""
        tails, heads, directed, lines = np.array(self._fields).reshape(-1, 4).T
        weights = to_numbers(
            np.array(self._weights, object),
            lambda k: f"Line {lines[k]}",
            decimal=decimal,
            advice=remedy("Mend it."),
        )
        return both_ways(tails, heads, weights.values, directed == 1, self.n_nodes)

    def check_count(self, declared: str) -> None:
        """Refuse a file that has lost some of its links."""
        if len(self._weights) != int(declared):
            raise ValueError(f"The file declares {declared} edges, but has {len(self._weights)}.")


def read_dimacs(text: str, request: Request) -> Contents:
    """Read the edges or the arcs. Their numbers are lengths in a problem of shortest paths."""
    problem = DIMACS_START.match(text)
    if not problem:
        raise ValueError("A DIMACS file must start with a line such as 'p edge 5 4'.")
    kind, n_nodes, n_links = problem[0].split()[-3:]
    if kind != "sp":
        request.check_no_weight("dimacs")
    elif request.weight not in ("length", None):
        usual_weight(["length"], ["length"])  # asks
    links = Links(int(n_nodes))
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
    """Read the counted nodes and then the counted edges, whose labels may be weights."""
    request.check_no_weight("leda")
    stripped = enumerate(map(str.strip, text.split("\n")), 1)
    records = [(line, content) for line, content in stripped if content[:1] not in ("", "#")]
    records = records[3:]  # after the banner, and the types of the labels
    direction = records.pop(0)[1] if records and records[0][1] in ("-1", "-2") else "-1"
    counts = [k for k, (_, content) in enumerate(records) if content.isdecimal()]
    if len(counts) != 2 or counts[0] != 0 or int(records[0][1]) != counts[1] - 1:
        raise ValueError("A LEDA file must count its nodes, list them, and then count its edges.")
    labels = [content[2:-2] for _, content in records[1 : counts[1]]]

    links = Links(len(labels))
    edges = [(line, _LEDA_EDGE.fullmatch(content)) for line, content in records[counts[1] + 1 :]]
    weighted = any(edge and is_number(edge[3]) for _, edge in edges)
    for line, edge in edges:
        if not edge:
            raise ValueError(f"Line {line} must be an edge, such as '1 2 0 |{{0.5}}|'.")
        links.add(edge[1], edge[2], edge[3] if weighted else "1", line, directed=direction == "-1")
    links.check_count(records[counts[1]][1])
    named = all(labels) and len(set(labels)) == len(labels)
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

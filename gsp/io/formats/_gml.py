"""GML: nested lists of keys and values, with the numbers that igraph and NetworkX write."""

import re
from collections.abc import Iterator
from html.entities import html5
from typing import TypeAlias

from gsp.graphs import Graph, name_nodes
from gsp.io._ids import decode_references
from gsp.io.formats._contents import Contents, Request
from gsp.io.formats._network import Network, each_edge, places

_List: TypeAlias = list[tuple[str, "str | _List"]]  # strings keep their quotation marks

GML_START = re.compile(r"^[ \t]*graph\s*\[", re.MULTILINE)
_ENDS = ("source", "target")
_ESCAPES = str.maketrans({"&": "&amp;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;"})
_TOKEN = re.compile(r'"[^"]*"|#.*|[^\s\[\]"]+|\S')
_REFERENCE = re.compile(r"&#?\w+;")
_NUMPY_SCALAR = re.compile(r"NP\.\w+\((.*)\)")  # how NetworkX spells np.float64(0.5)
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")


def read_gml(text: str, request: Request) -> Contents:
    """Read the graph. Published files repeat edges without declaring a multigraph, so all may."""
    start = GML_START.search(text) or re.search(r"\bgraph\s*\[", text)
    if not start:
        raise ValueError("This is not a valid gml file: it has no 'graph ['.")
    graphs = _lists(_parse(text, start.start()), "graph")
    if len(graphs) > 1:
        raise ValueError(f"The file holds {len(graphs)} graphs. Save each in a file of its own.")
    graph = graphs[0]

    network = Network(counted=True)
    for k, node in enumerate(_lists(graph, "node"), 1):
        attributes = dict(_values(node))
        name = attributes.get("id")
        for drawing in _lists(node, "graphics"):
            attributes.update(_values(drawing))
        if name is None or name in network.nodes:
            raise ValueError(f"Node {k} of the file needs an id of its own, but has {name!r}.")
        network.add_node(name, attributes.items())
    directed = dict(_values(graph)).get("directed", "0") != "0"
    for k, edge in enumerate(_lists(graph, "edge"), 1):
        values = list(_values(edge))
        source, target = ([text for key, text in values if key == end] for end in _ENDS)
        if not (len(source) == len(target) == 1 and {*source, *target} <= network.nodes.keys()):
            raise ValueError(
                f"Edge {k} of the file needs the ids of two nodes, but has the source "
                f"{name_nodes(source)} and the target {name_nodes(target)}."
            )
        others = [(key, text) for key, text in values if key not in _ENDS]
        network.add_edge(source[0], target[0], directed, others)
        network.numeric.update(key for key, raw in edge if isinstance(raw, str) and raw[0] != '"')
    return network.contents(request)


def _parse(text: str, start: int) -> _List:
    """Pair each key with its value. A stack, not recursion, holds the lists that are open."""

    def fault(token: re.Match[str], expected: str) -> ValueError:
        line = text.count("\n", 0, token.start()) + 1
        return ValueError(f"Line {line} of this GML needs {expected}, but has {token[0][:40]!r}.")

    stack: list[_List] = [[]]
    tokens = (token for token in _TOKEN.finditer(text, start) if token[0][0] != "#")
    for key in tokens:
        if key[0] == "]" and len(stack) > 1:
            stack.pop()
            continue
        if not (key[0][0].isalpha() or key[0][0] == "_"):
            raise fault(key, "a key")
        value = next(tokens, None)
        if value is None or value[0] in ("]", '"'):
            raise fault(key, "a value after its key")
        if value[0] == "[":
            inner: _List = []
            stack[-1].append((key[0], inner))
            stack.append(inner)
        else:
            stack[-1].append((key[0], value[0]))
    if len(stack) > 1:
        raise ValueError("The GML ends before its last ']'. The file may have been cut short.")
    return stack[0]


def _lists(items: _List, key: str) -> list[_List]:
    return [value for name, value in items if name == key and isinstance(value, list)]


def _values(items: _List) -> Iterator[tuple[str, str]]:
    """Each key with its value as plain text. A list is of no use, except to be refused."""
    for key, raw in items:
        if isinstance(raw, list):
            yield key, "[...]"
        elif raw[0] == '"':
            yield key, _REFERENCE.sub(_character, raw[1:-1])
        elif _INTEGER.fullmatch(raw):
            yield key, str(int(raw))
        else:
            scalar = _NUMPY_SCALAR.fullmatch(raw)
            yield key, scalar[1] if scalar else raw


def _character(reference: re.Match[str]) -> str:
    return html5.get(reference[0][1:]) or decode_references(reference[0])


def write_gml(graph: Graph) -> bytes:
    """Ids are the labels, and coords x, y and z. igraph cannot read NetworkX's ``1.E-05``."""
    lines = ["graph ["]
    for row, (node, place) in enumerate(zip(graph.nodes, places(graph), strict=True)):
        label = str(node).translate(_ESCAPES)
        position = "".join(f" {axis} {_real(value)}" for axis, value in place.items())
        lines.append(f'  node [ id {row} label "{label}"{position} ]')
    for i, j, weight in each_edge(graph):
        lines.append(f"  edge [ source {i} target {j} weight {_real(weight)} ]")
    return "\n".join([*lines, "]\n"]).encode("ascii", "xmlcharrefreplace")


def _real(value: float) -> str:
    """GML's reals have a point: NetworkX reads 1e-05 as 1."""
    digits = repr(value)
    return digits if "." in digits else digits.replace("e", ".0e")

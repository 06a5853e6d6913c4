"""GML: nested lists of keys and values, with the numbers that igraph and NetworkX write."""

import re
from html.entities import html5
from itertools import islice
from typing import TypeAlias

from gsp.graphs import Graph, name_nodes
from gsp.io._contents import Contents, Network, Request, each_edge, places
from gsp.io._spelling import decode_references

_List: TypeAlias = list[tuple[str, "str | _List"]]  # strings keep their quotation marks

GML_START = re.compile(r"^[ \t]*graph\s*\[", re.MULTILINE)
_ESCAPES = str.maketrans({"&": "&amp;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;"})
_TOKEN = re.compile(r'"[^"]*"|#.*|[^\s\[\]"]+|\S')
_REFERENCE = re.compile(r"&#?\w+;")
_NUMPY_SCALAR = re.compile(r"NP\.\w+\((.*)\)")  # how NetworkX spells np.float64(0.5)
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")


def read_gml(text: str, request: Request) -> Contents:
    """Read the graph. Edges may repeat, as in published files that declare no multigraph."""
    start = GML_START.search(text) or re.search(r"\bgraph\s*\[", text)
    if not start:
        raise ValueError("This is not a valid gml file: it has no 'graph ['.")
    graphs = _lists(_parse(text, start.start()), "graph")
    if len(graphs) > 1:
        raise ValueError(f"The file holds {len(graphs)} graphs. Save each in a file of its own.")
    graph = graphs[0]

    network = Network(has_serial_ids=True)
    for k, node in enumerate(_lists(graph, "node"), 1):
        attributes = {key: _text(value) for key, value in node}
        name = attributes.get("id")
        for drawing in _lists(node, "graphics"):
            attributes |= {key: _text(value) for key, value in drawing}
        if name is None or name in network.nodes:
            raise ValueError(f"Node {k} of the file needs an id of its own, but has {name!r}.")
        network.add_node(name, attributes.items())
    directed = any(key == "directed" and _text(value) != "0" for key, value in graph)
    for k, edge in enumerate(_lists(graph, "edge"), 1):
        _add_edge(network, edge, k, directed)
    return network.contents(request)


def _add_edge(network: Network, edge: _List, number: int, directed: bool) -> None:
    source, target, attributes = [], [], []
    for key, value in edge:
        if key == "source":
            source.append(_text(value))
        elif key == "target":
            target.append(_text(value))
        else:
            attributes.append((key, _text(value)))
            if isinstance(value, str) and value[0] != '"':
                network.numeric.add(key)
    nodes = network.nodes
    if not (len(source) == len(target) == 1 and source[0] in nodes and target[0] in nodes):
        raise ValueError(
            f"Edge {number} of the file needs the ids of two nodes, but has the source "
            f"{name_nodes(source)} and the target {name_nodes(target)}."
        )
    network.add_edge(source[0], target[0], directed, attributes)


def _parse(text: str, start: int) -> _List:
    """Pair each key with its value. A stack, not recursion, holds the lists that are open."""

    def error(index: int, expected: str) -> ValueError:
        matches = (match for match in _TOKEN.finditer(text, start) if match[0][0] != "#")
        token = next(islice(matches, index, None))
        line = text.count("\n", 0, token.start()) + 1
        return ValueError(f"Line {line} of this GML needs {expected}, but has {token[0][:40]!r}.")

    stack: list[_List] = [[]]
    tokens = enumerate([token for token in _TOKEN.findall(text, start) if token[0] != "#"])
    for index, key in tokens:
        if key == "]" and len(stack) > 1:
            stack.pop()
            continue
        if not (key[0].isalpha() or key[0] == "_"):
            raise error(index, "a key")
        _, value = next(tokens, (0, "]"))
        if value in ("]", '"'):
            raise error(index, "a value after its key")
        if value == "[":
            inner: _List = []
            stack[-1].append((key, inner))
            stack.append(inner)
        else:
            stack[-1].append((key, value))
    if len(stack) > 1:
        raise ValueError("The GML ends before its last ']'. The file may have been cut short.")
    return stack[0]


def _lists(items: _List, key: str) -> list[_List]:
    return [value for name, value in items if name == key and isinstance(value, list)]


def _text(value: str | _List) -> str:
    """A value as plain text. A list becomes a placeholder, which is refused as a weight."""
    if isinstance(value, list):
        return "[...]"
    if value[0] == '"':
        return _REFERENCE.sub(_character, value[1:-1])
    if value[0] in "0+-" and _INTEGER.fullmatch(value):
        return str(int(value))  # 007 and +7 name the node 7
    if value[0] == "N" and (scalar := _NUMPY_SCALAR.fullmatch(value)):
        return scalar[1]
    return value


def _character(reference: re.Match[str]) -> str:
    return html5.get(reference[0][1:]) or decode_references(reference[0])


def write_gml(graph: Graph) -> bytes:
    """The ids become labels, and the coords become the attributes x, y and z."""
    lines = ["graph ["]
    for row, (node, place) in enumerate(zip(graph.nodes, places(graph), strict=True)):
        label = str(node).translate(_ESCAPES)
        position = "".join(f" {axis} {_real(value)}" for axis, value in place.items())
        lines.append(f'  node [ id {row} label "{label}"{position} ]')
    for i, j, weight in each_edge(graph):
        lines.append(f"  edge [ source {i} target {j} weight {_real(weight)} ]")
    return "\n".join([*lines, "]\n"]).encode("ascii", "xmlcharrefreplace")


def _real(value: float) -> str:
    """A float with a decimal point, without which NetworkX would read 1e-05 as 1."""
    digits = repr(value)
    return digits if "." in digits else digits.replace("e", ".0e")

"""The formats that NetworkX parses: GraphML, GEXF, GML, and its own edge lists."""

import re
from collections.abc import Mapping, Sequence
from io import StringIO
from numbers import Real
from typing import Any

import numpy as np

from gsp._errors import Option, OptionError, remedy
from gsp._typing import Array, Node
from gsp.graphs import arcs, name_nodes
from gsp.io._ids import typed_ids
from gsp.io._names import find_axes
from gsp.io._numbers import to_numbers
from gsp.io.formats._contents import Contents, Weight, usual_weight

GML_START = re.compile(r"^[ \t]*graph\s*\[", re.MULTILINE)


def networkx_file(text: str, format: str, weight: Weight, decimal: str | None) -> Contents:
    """Read a graph with attributes. Parallel edges add."""
    try:
        g = _parse(text, format)
    except MemoryError:
        raise
    except Exception as error:  # the parsers raise whatever malformed text leads them to
        raise ValueError(f"This is not a valid {format} file: {error}") from None
    ids = _ids(g, format)
    row = {node: k for k, node in enumerate(g)}
    defaults = g.graph.get("edge_default", {})
    edges = [(row[u], row[v], defaults | data) for u, v, data in g.edges(data=True)]
    if not g.is_directed():
        edges += [(v, u, data) for u, v, data in edges if u != v]

    name = _weight_name([data for *_, data in edges], weight)
    weights = to_numbers(
        np.array([str(data.get(name, 1)) for *_, data in edges], object),
        lambda k: f"The {name} of the edge {ids[edges[k][0]], ids[edges[k][1]]}",
        decimal=decimal,
        advice=remedy(
            "Pass {} with another attribute, or {} to ignore weights.",
            Option("weight"),
            Option("weight", None),
        ),
    ).values
    tails, heads = np.array([edge[:2] for edge in edges], np.intp).reshape(-1, 2).T
    return Contents(arcs(tails, heads, weights, len(ids)), ids, _coords(g))


def _parse(text: str, format: str) -> Any:
    import networkx as nx

    if format == "gml":  # published files repeat edges without declaring a multigraph
        opened = re.sub(r"(?s)\A.*?\bgraph\s*\[", _open_multigraph, text)
        return nx.parse_gml(opened, label=None)
    if format == "networkx":
        return nx.parse_edgelist(text.split("\n"), comments=None)
    xml = text[max(text.find("<"), 0) :]
    if format == "gexf":
        return nx.read_gexf(StringIO(xml))
    return nx.parse_graphml(xml, force_multigraph=True)


def _open_multigraph(start: re.Match[str]) -> str:
    """Replace all up to ``graph [``, a title included, and keep the line numbers."""
    return "\n" * start[0].count("\n") + "graph [ multigraph 1 "


def _ids(g: Any, format: str) -> list[Node]:
    """The names of the nodes where the ids only count them, if the names tell them apart."""
    ids = [str(node) for node in g]
    if format == "gml" or ids == [f"n{k}" for k in range(len(g))]:
        for attribute in ("name", "label"):
            names = [name for _, name in g.nodes(data=attribute) if name not in (None, "")]
            if len(set(named := typed_ids(map(str, names)))) == len(g):
                return named
    typed = typed_ids(ids)
    return typed if len(set(typed)) == len(g) else list(ids)


def _weight_name(edges: Sequence[Mapping[str, Any]], weight: Weight) -> Any:
    if weight is None:
        return None
    examples = {name: value for data in edges for name, value in data.items()}
    names = list(examples)
    if weight == "auto":
        numeric = [name for name in names if isinstance(examples[name], Real)]
        found = usual_weight(names, [name for name in numeric if not name.startswith("networkx")])
        return None if found is None else names[found]
    if weight not in names:
        raise OptionError(
            f"No edge has the attribute {weight!r}; theirs are {name_nodes(names, 8)}.",
            *remedy("For no weights, pass {}.", Option("weight", None)),
        )
    return weight


def _coords(g: Any) -> Array | None:
    """The layout, if every node has a place in it."""
    places = []
    for _, data in g.nodes(data=True):
        drawing = data.get("graphics", data.get("viz"))
        fields = data | (drawing.get("position", drawing) if isinstance(drawing, dict) else {})
        values = list(fields.values())
        places.append([values[k] for k in find_axes(list(fields))])
    try:
        coords = np.array(places, np.float64)
    except (TypeError, ValueError):
        return None
    if not (coords.size and np.isfinite(coords).all()):
        return None
    return coords if coords[:, 2:].any() else coords[:, :2]

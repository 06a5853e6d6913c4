"""Nodes and edges with named attributes, as GraphML, GEXF and GML describe a graph.

Attributes stay text until one is needed, so those that gsp does not use can hold anything.
NetworkX's readers convert them all, and drop nested graphs and edges that share an id.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, arcs, name_nodes
from gsp.io._ids import typed_ids
from gsp.io._names import find_axes
from gsp.io._numbers import as_float, to_numbers
from gsp.io.formats._contents import OTHER_WEIGHTS, Contents, Request, Weight, usual_weight


class Edge(NamedTuple):
    """An edge between the ids that the file uses."""

    source: str
    target: str
    directed: bool
    attributes: dict[str, str]


@dataclass
class Network:
    """What a parser has found so far."""

    nodes: dict[str, dict[str, str]] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    node_defaults: dict[str, str] = field(default_factory=dict)
    edge_defaults: dict[str, str] = field(default_factory=dict)
    numeric: set[str] = field(default_factory=set)  # the attributes of edges that are numbers
    changing: dict[str, Edge] = field(default_factory=dict)  # those with two values on one edge
    counted: bool = False  # the ids only count the nodes, whose names are an attribute
    pairs: bool = False  # the file is a list of edges, which may hold both directions

    def add_node(self, node: str, attributes: Iterable[tuple[str, str]] = ()) -> None:
        """Add a node, or more attributes of one."""
        self.nodes.setdefault(node, {}).update(attributes)

    def add_edge(
        self, source: str, target: str, directed: bool, attributes: Iterable[tuple[str, str]] = ()
    ) -> None:
        """Add an edge, and its ends if they are new."""
        self.add_node(source)
        self.add_node(target)
        edge = Edge(source, target, directed, {})
        for name, text in attributes:
            earlier = edge.attributes.setdefault(name, text)
            if earlier != text and as_float(earlier) != as_float(text):
                self.changing.setdefault(name, edge)
        self.edges.append(edge)

    def contents(self, request: Request) -> Contents:
        """Choose the ids, the weights and the coords among the attributes."""
        ids = self._ids(request.id_attribute)
        row = {node: k for k, node in enumerate(self.nodes)}
        tails = np.array([row[edge.source] for edge in self.edges], np.intp)
        heads = np.array([row[edge.target] for edge in self.edges], np.intp)
        spellings = self._weight_names(request.weight)
        weights = to_numbers(
            np.array([self._weight(edge, spellings) for edge in self.edges], object),
            lambda k: f"The {spellings[0]} of the edge {ids[tails[k]], ids[heads[k]]}",
            decimal=request.dialect.decimal,
            advice=OTHER_WEIGHTS,
        ).values
        if self.pairs:
            entries = arcs(tails, heads, weights, len(ids))
            return Contents(entries, ids, pairs=True, weighted=bool(spellings))
        directed = np.array([edge.directed for edge in self.edges], bool)
        return Contents(both_ways(tails, heads, weights, directed, len(ids)), ids, self._coords())

    def _values(self, attribute: str) -> list[str]:
        default = self.node_defaults.get(attribute, "")
        return [attributes.get(attribute, default) for attributes in self.nodes.values()]

    def _node_attributes(self) -> list[str]:
        names = (name for attributes in self.nodes.values() for name in attributes)
        return list(dict.fromkeys([*names, *self.node_defaults]))

    def _ids(self, attribute: str | None) -> Sequence[Node]:
        """An attribute that is asked for, or the names where the ids only count the nodes."""
        if attribute not in (None, "id"):
            chosen = self._values(str(attribute))
            if not _tell_apart(chosen):
                raise OptionError(
                    f"The attribute {attribute!r} does not give each node a name of its own. "
                    f"The nodes have {name_nodes(self._node_attributes(), 12)}.",
                    *remedy("For the file's own ids, pass {}.", Option("id_attribute", "id")),
                )
            return distinct_or_text(chosen)
        own = list(self.nodes)
        counted = self.counted or own == [f"n{k}" for k in range(len(own))]
        if counted and attribute is None:
            for names in map(self._values, ["name", "label"]):
                if _tell_apart(names):
                    return distinct_or_text(names)
        return distinct_or_text(own)

    def _weight_names(self, weight: Weight) -> list[str]:
        """The attribute that holds the weights, in each letter case that edges spell it in."""
        if weight is None:
            return []
        used = (name for edge in self.edges for name in edge.attributes)
        names = list(dict.fromkeys([*used, *self.edge_defaults]))
        if weight == "auto":
            found = usual_weight(names, self._possible_weights(names))
            if found is None:
                return []
            spellings = [name for name in names if name.casefold() == names[found].casefold()]
        elif weight in names:
            spellings = [str(weight)]
        else:
            raise OptionError(
                f"No edge has the attribute {weight!r}; theirs are {name_nodes(names, 8)}.",
                *remedy("For no weights, pass {}.", Option("weight", None)),
            )
        changing = [name for name in spellings if name in self.changing]
        if changing:
            name = changing[0]
            raise OptionError(
                f"The {name} of the edge {self.changing[name][:2]} has several values, as when it "
                "changes over time, but a graph has one. Export a single moment.",
                *remedy("Or pass {} to keep only which nodes are joined.", Option("weight", None)),
            )
        return spellings

    def _possible_weights(self, names: list[str]) -> list[str]:
        """The attributes that hold some finite number, and no infinite one."""
        finite = set(self.edge_defaults)
        infinite = set()
        for edge in self.edges:
            for name in self.numeric.intersection(edge.attributes):
                value = as_float(edge.attributes[name])
                if math.isfinite(value):
                    finite.add(name)
                elif math.isinf(value):
                    infinite.add(name)
        possible = (self.numeric & finite) - infinite
        return [name for name in names if name in possible]

    def _weight(self, edge: Edge, spellings: list[str]) -> str:
        for attributes in (edge.attributes, self.edge_defaults):
            for name in spellings:
                if name in attributes:
                    return attributes[name]
        return "1"

    def _coords(self) -> Array | None:
        """The layout, if every node has a place in it. A z that is nowhere used is left out."""
        names = self._node_attributes()
        axes = [[*map(as_float, self._values(names[k]))] for k in find_axes(names)]
        coords = np.array(axes).T
        if not (axes and np.isfinite(coords).all()):
            return None
        return coords if coords[:, 2:].any() else coords[:, :2]


def both_ways(tails: Array, heads: Array, weights: Array, directed: Array, n: int) -> sp.coo_array:
    """One arc for each directed edge or loop, and two for each other edge."""
    back = ~directed & (tails != heads)
    return arcs(
        np.append(tails, heads[back]),
        np.append(heads, tails[back]),
        np.append(weights, weights[back]),
        n,
    )


def distinct_or_text(names: list[str]) -> Sequence[Node]:
    """Distinct names as ids. They stay as written if typing would merge two, such as 1 and 1.0."""
    typed = typed_ids(names)
    return typed if len(set(typed)) == len(names) else names


def _tell_apart(names: list[str]) -> bool:
    return all(names) and len(set(names)) == len(names)


def places(graph: Graph) -> list[dict[str, float]]:
    """The x, y and perhaps z of each node, or nothing if those cannot hold its coords."""
    if graph.coords is None or graph.coords.shape[1] not in (2, 3):
        return [{} for _ in graph.nodes]
    return [dict(zip("xyz", place, strict=False)) for place in graph.coords.tolist()]


def each_edge(graph: Graph) -> Iterable[tuple[int, int, float]]:
    """The rows of the ends and the weight of each edge, once."""
    upper = sp.triu(graph.adjacency)
    return zip(upper.row.tolist(), upper.col.tolist(), upper.data.tolist(), strict=True)

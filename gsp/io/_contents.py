"""What every reader of a graph format is given, and how what it finds becomes a `Graph`.

A format that lists numbered nodes gives `Contents` directly. One that has named attributes fills a
`Network` first. Attributes stay text until they are needed, so unused ones can hold anything.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import OptionError
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, Symmetrize, arcs, name_nodes, undirected
from gsp.io._numbers import as_float, to_numbers
from gsp.io._spelling import IDS, TIMES, WEIGHTS, distinct_or_text, find, find_axes, key
from gsp.io._table import Dialect

Weight: TypeAlias = Literal["auto"] | str | int | None

# Numbers under these names are no weights. The last three are Cytoscape's and NetworkX's ids.
NOT_WEIGHTS = {*IDS, *TIMES, "", "index", "key", "edge", "type", "su", "rootindex", "networkxkey"}
OTHER_WEIGHTS = "Correct it, or pass `weight=` with another name, or `weight=None` for no weights."
_BYTES_PER_ITEM = 100  # about the peak, for each node and entry, of building a graph


@dataclass(frozen=True)
class Request:
    """What the user says about a file, in the options of `read_graph`."""

    format: str | None = None
    weight: Weight = "auto"
    ends: tuple[str | int, ...] = ()  # source and target, or neither
    variable: str | None = None
    id_attribute: str | None = None
    dialect: Dialect = field(default_factory=Dialect)

    def check_no_weight(self, format: str) -> None:
        """Refuse a choice of weight in a format that has only one number for an edge."""
        if self.weight not in ("auto", None):
            raise ValueError(f"The format {format!r} has no columns to choose a weight from.")


@dataclass(frozen=True, eq=False)
class Contents:
    """The arcs of a file, before they are checked."""

    entries: sp.coo_array
    ids: Sequence[Node] | None = None  # None if the format only numbers its rows
    coords: Array | None = None
    pairs: bool = False  # an entry that is listed in one direction stands for both
    weighted: bool = True  # if not, repeats are one edge

    def with_sorted_ids(self) -> Self:
        """The same graph with integer ids in ascending order, as in `Graph.from_edges`."""
        if not self.ids or not isinstance(self.ids[0], int):
            return self
        ids = np.array(self.ids)
        if ids.dtype != np.int64:  # some are too large for it, and may have been rounded
            ids = np.array(self.ids, object)
        order = ids.argsort()
        rows = np.argsort(order)
        entries = arcs(rows[self.entries.row], rows[self.entries.col], self.entries.data, len(ids))
        return replace(self, entries=entries, ids=ids[order].tolist())

    def graph(self, symmetrize: Symmetrize = None) -> Graph:
        """Check the weights, and build the graph."""
        entries = self.entries
        ids = range(entries.shape[0]) if self.ids is None else self.ids
        if not self.weighted:
            entries = entries.copy()
            entries.data = np.where(entries.data == 0, 0.0, 1.0)  # NaN also becomes 1
            entries = entries.tocsr().sign().tocoo()
        bad = ~(np.isfinite(entries.data) & (entries.data >= 0))
        if bad.any():
            k = bad.argmax()
            kind = "negative" if entries.data[k] < 0 else "non-finite"
            raise OptionError(
                f"The edge {ids[entries.row[k]], ids[entries.col[k]]} has the {kind} weight "
                f"{entries.data[k]:g}.",
                "Pass `weight=None` to keep only which nodes are joined.",
            )
        matrix = undirected(entries, ids) if self.pairs else entries
        try:
            return Graph(matrix, nodes=ids, coords=self.coords, symmetrize=symmetrize)
        except OverflowError as error:  # of a degree
            raise ValueError(str(error)) from None


def usual_weight(names: Sequence[str], numeric: Iterable[str]) -> int | None:
    """Find the weight among the edges' attributes. Other numbers may be distances, so ask."""
    found = find(names, WEIGHTS)
    if found is not None:
        return found
    if unknown := [name for name in numeric if key(name) not in NOT_WEIGHTS]:
        raise OptionError(
            f"The edges have numbers called {unknown[0]!r}, which may or may not be weights.",
            f"Pass `weight={unknown[0]!r}` if more means closer, or `weight=None` to ignore them.",
        )
    return None


def check_declared(n_nodes: int, n_entries: int = 0, *, bytes_each: int = _BYTES_PER_ITEM) -> None:
    """Refuse declared sizes that would not fit in memory, before anything is allocated."""
    what = f"A graph of {n_nodes:,} nodes and {n_entries:,} entries"
    count = min(n_nodes + n_entries, 2**64)  # a larger integer could overflow a float
    check_memory(bytes_each * count, what, "Check the sizes that the file declares.")


def both_ways(tails: Array, heads: Array, weights: Array, directed: Array, n: int) -> sp.coo_array:
    """One arc for each directed edge or loop, and two for each other edge."""
    back = ~directed & (tails != heads)
    return arcs(
        np.append(tails, heads[back]),
        np.append(heads, tails[back]),
        np.append(weights, weights[back]),
        n,
    )


def each_edge(graph: Graph) -> Iterable[tuple[int, int, float]]:
    """The rows of the ends and the weight of each edge, once."""
    upper = sp.triu(graph.adjacency)
    return zip(upper.row.tolist(), upper.col.tolist(), upper.data.tolist(), strict=True)


def places(graph: Graph) -> list[dict[str, float]]:
    """The x, y and perhaps z of each node, or nothing if those cannot hold its coords."""
    if graph.coords is None or graph.coords.shape[1] not in (2, 3):
        return [{} for _ in graph.nodes]
    return [dict(zip("xyz", place, strict=False)) for place in graph.coords.tolist()]


@dataclass
class Network:
    """Nodes and edges with named attributes, under the ids that the file uses."""

    nodes: dict[str, dict[str, str]] = field(default_factory=dict)  # the attributes of each
    ends: list[str] = field(default_factory=list)  # the source and the target of each edge in turn
    directed: list[bool] = field(default_factory=list)
    # For each attribute, its text by the number of the edge.
    edge_values: dict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    node_defaults: dict[str, str] = field(default_factory=dict)
    edge_defaults: dict[str, str] = field(default_factory=dict)
    numeric: set[str] = field(default_factory=set)  # the attributes of edges that are numbers
    changing: dict[str, tuple[str, str]] = field(default_factory=dict)  # an edge with two values
    has_serial_ids: bool = False  # the ids are serial numbers, and the names are an attribute
    pairs: bool = False  # the file is a list of edges, which may hold both directions

    def add_node(self, node: str, attributes: Iterable[tuple[str, str]] = ()) -> None:
        """Add a node, or more attributes of one."""
        self.nodes.setdefault(node, {}).update(attributes)

    def add_edge(
        self, source: str, target: str, directed: bool, attributes: Iterable[tuple[str, str]] = ()
    ) -> None:
        """Add an edge. Ends that are never added as nodes come after the others."""
        number = len(self.directed)
        self.ends += source, target
        self.directed.append(directed)
        for name, text in attributes:
            earlier = self.edge_values[name].setdefault(number, text)
            if earlier != text and as_float(earlier) != as_float(text):
                self.changing.setdefault(name, (source, target))

    def contents(self, request: Request) -> Contents:
        """Choose the ids, the weights and the coords among the attributes."""
        import pandas as pd

        rows, nodes = pd.factorize(np.array([*self.nodes, *self.ends], object))
        tails, heads = rows[len(self.nodes) :].reshape(-1, 2).T
        self.nodes |= {node: {} for node in nodes[len(self.nodes) :]}
        ids = self._ids(request.id_attribute)
        spellings = self._weight_names(request.weight)
        weights = to_numbers(
            self._weights(spellings),
            lambda k: f"The {spellings[0]} of the edge {ids[tails[k]], ids[heads[k]]}",
            request.dialect.decimal,
            OTHER_WEIGHTS,
        ).values
        if self.pairs:
            entries = arcs(tails, heads, weights, len(ids))
            return Contents(entries, ids, pairs=True, weighted=bool(spellings))
        entries = both_ways(tails, heads, weights, np.array(self.directed, bool), len(ids))
        return Contents(entries, ids, self._coords())

    def _values(self, attribute: str) -> list[str]:
        default = self.node_defaults.get(attribute, "")
        return [attributes.get(attribute, default) for attributes in self.nodes.values()]

    def _node_attributes(self) -> list[str]:
        names = (name for attributes in self.nodes.values() for name in attributes)
        return list(dict.fromkeys([*names, *self.node_defaults]))

    def _ids(self, attribute: str | None) -> Sequence[Node]:
        """The attribute that is asked for, else the file's ids, or names for serial numbers."""
        if attribute not in (None, "id"):
            chosen = self._values(str(attribute))
            if not are_distinct(chosen):
                raise OptionError(
                    f"The attribute {attribute!r} does not give each node a name of its own. "
                    f"The nodes have {name_nodes(self._node_attributes(), 12)}.",
                    "For the file's own ids, pass `id_attribute='id'`.",
                )
            return distinct_or_text(chosen)
        own = list(self.nodes)
        are_serial = self.has_serial_ids or own == [f"n{k}" for k in range(len(own))]
        if are_serial and attribute is None:
            for names in map(self._values, ["name", "label"]):
                if are_distinct(names):
                    return distinct_or_text(names)
        return distinct_or_text(own)

    def _weight_names(self, weight: Weight) -> list[str]:
        """The attribute that holds the weights, in each letter case that edges spell it in."""
        if weight is None:
            return []
        names = list(dict.fromkeys([*self.edge_values, *self.edge_defaults]))
        if weight == "auto":
            found = usual_weight(names, filter(self._may_be_weight, names))
            if found is None:
                return []
            spellings = [name for name in names if name.casefold() == names[found].casefold()]
        elif weight in names:
            spellings = [str(weight)]
        else:
            raise OptionError(
                f"No edge has the attribute {weight!r}; theirs are {name_nodes(names, 8)}.",
                "For no weights, pass `weight=None`.",
            )
        for name in self.changing.keys() & spellings:
            raise OptionError(
                f"The {name} of the edge {self.changing[name]} has several values, as when it "
                "changes over time, but a graph has one. Export a single moment.",
                "Or pass `weight=None` to keep only which nodes are joined.",
            )
        return spellings

    def _may_be_weight(self, name: str) -> bool:
        """Whether an attribute holds some finite number, and no infinite one."""
        if name not in self.numeric:
            return False
        values = np.array([as_float(text) for text in self.edge_values[name].values()])
        has_finite = name in self.edge_defaults or np.isfinite(values).any()
        return bool(has_finite and not np.isinf(values).any())

    def _weights(self, spellings: list[str]) -> Array:
        """The text of each edge's weight: its own, or else the default, or else 1."""
        defaults = [self.edge_defaults[name] for name in spellings if name in self.edge_defaults]
        texts = np.full(len(self.directed), defaults[0] if defaults else "1", object)
        for name in reversed(spellings):
            own = self.edge_values[name]
            texts[list(own)] = np.array(list(own.values()), object)
        return texts

    def _coords(self) -> Array | None:
        """The layout, if every node has a position. A z that is zero throughout is left out."""
        names = self._node_attributes()
        axes = [[*map(as_float, self._values(names[k]))] for k in find_axes(names)]
        coords = np.array(axes).T
        if not (axes and np.isfinite(coords).all()):
            return None
        return coords if coords[:, 2:].any() else coords[:, :2]


def are_distinct(names: list[str]) -> bool:
    """Whether these can serve as ids: none is empty, and none is repeated."""
    return all(names) and len(set(names)) == len(names)

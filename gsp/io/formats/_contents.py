"""What every format's reader is given, and what it returns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, Symmetrize, arcs, undirected
from gsp.io._names import IDS, TIMES, WEIGHTS, find, key
from gsp.io._table import Dialect

Weight: TypeAlias = Literal["auto"] | str | int | None

# Among them, the running numbers that Cytoscape and NetworkX give to edges.
NOT_WEIGHTS = frozenset(
    map(
        key,
        [*IDS, *TIMES, "", "index", "key", "edge", "type", "SUID", "root_index", "networkx_key"],
    )
)
OTHER_WEIGHTS = remedy(
    "Mend it, or pass {} with another name, or {} to ignore weights.",
    Option("weight"),
    Option("weight", None),
)
_BYTES_PER_ITEM = 100  # about the peak, for each node and entry, of building a graph


@dataclass(frozen=True)
class Request:
    """A file's suffix, and what the user says about it in the options of `read_graph`."""

    suffix: str
    format: str | None = None
    weight: Weight = "auto"
    ends: tuple[str | int, ...] = ()  # source and target, or neither
    variable: str | None = None
    id_attribute: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    encoding: str = "utf-8"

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
    typed: bool = False  # people type such files, so an id may be misspelt

    def graph(self, symmetrize: Symmetrize = None) -> Graph:
        """Check the weights, and build the graph."""
        entries = self.entries
        ids = range(entries.shape[0]) if self.ids is None else self.ids
        if self.pairs and not self.weighted and entries.data.all():
            return _unweighted_graph(entries, ids, self.coords)
        if not self.weighted:
            entries = entries.copy()
            entries.data = np.where(entries.data == 0, 0.0, 1.0)  # so also a weight that is NaN
            entries = entries.tocsr().sign().tocoo()
        bad = ~(np.isfinite(entries.data) & (entries.data >= 0))
        if bad.any():
            k = bad.argmax()
            kind = "negative" if entries.data[k] < 0 else "non-finite"
            raise OptionError(
                f"The edge {ids[entries.row[k]], ids[entries.col[k]]} has the {kind} weight "
                f"{entries.data[k]:g}.",
                *remedy("Pass {} to keep only which nodes are joined.", Option("weight", None)),
            )
        matrix = undirected(entries, ids) if self.pairs else entries
        try:
            return Graph(matrix, nodes=ids, coords=self.coords, symmetrize=symmetrize)
        except OverflowError as error:  # of a degree
            raise ValueError(str(error)) from None


def _unweighted_graph(pairs: sp.coo_array, ids: Sequence[Node], coords: Array | None) -> Graph:
    """The graph with an edge for each pair. Nothing can be wrong with it, so this is quick."""
    tails, heads = pairs.coords
    if coords is None and set(map(type, ids)) == {int} and set(ids) == set(range(len(ids))):
        rows = np.array(ids)  # as `Graph` would order them, but before there is a matrix to permute
        tails, heads, ids = rows[tails], rows[heads], range(len(ids))
    entries = arcs(tails, heads, None, len(ids))
    return Graph((entries + entries.T).sign(), nodes=ids, coords=coords)


def usual_weight(names: Sequence[str], numeric: Sequence[str]) -> int | None:
    """Find the weight among the edges' attributes. Other numbers may as well be distances."""
    found = find(names, WEIGHTS)
    unknown = [name for name in numeric if key(name) not in NOT_WEIGHTS]
    if found is None and unknown:
        choices = Option("weight", unknown[0]), Option("weight", None)
        raise OptionError(
            f"The edges have numbers called {unknown[0]!r}, which may or may not be weights.",
            *remedy("Pass {} if more means closer, or {} to ignore them.", *choices),
        )
    return found


def check_declared(n_nodes: int, n_entries: int = 0, *, bytes_each: int = _BYTES_PER_ITEM) -> None:
    """Refuse sizes that a file only declares, before anything is allocated for them."""
    what = f"A graph of {n_nodes:,} nodes and {n_entries:,} entries"
    count = min(n_nodes + n_entries, 2**64)  # which a float can hold
    check_memory(bytes_each * count, what, "Check the sizes that the file declares.")


@contextmanager
def parsing(format: str) -> Iterator[None]:
    """Call a library's parser, which raises whatever damaged input leads it to."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"This is not a valid {format} file: {error}") from None

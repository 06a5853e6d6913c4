"""What every graph format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import scipy.sparse as sp

from gsp._errors import Option, OptionError, remedy
from gsp._limits import check_memory
from gsp._typing import Array, Node
from gsp.io._names import IDS, TIMES, WEIGHTS, find, key
from gsp.io._table import Dialect

Weight: TypeAlias = Literal["auto"] | str | int | None

NOT_WEIGHTS = frozenset([*IDS, *TIMES, "", "index", "key", "edge", "type"])


@dataclass(frozen=True)
class Request:
    """What the user says about a file, in the options of `read_graph`."""

    format: str | None = None
    weight: Weight = "auto"
    ends: tuple[str | int, ...] = ()  # source and target, or neither
    variable: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    encoding: str = "utf-8"

    def check_no_weight(self, format: str) -> None:
        """Refuse a choice of weight in a format that has only one number for an edge."""
        if self.weight not in ("auto", None):
            raise ValueError(f"The format {format!r} has no columns to choose a weight from.")


@dataclass(frozen=True, eq=False)
class Contents:
    """The arcs of a file, before they are checked.

    `ids` is None if the format only numbers its rows. If `pairs`, an entry that is listed in one
    direction stands for both. Without `weighted`, repeats are one edge.
    """

    entries: sp.coo_array
    ids: Sequence[Node] | None = None
    coords: Array | None = None
    pairs: bool = False
    weighted: bool = True


def usual_weight(names: Sequence[str], numeric: Sequence[str]) -> int | None:
    """Find the weight among the edges' attributes. Other numbers may as well be distances."""
    found = find(names, WEIGHTS)
    unknown = [name for name in numeric if key(name) not in NOT_WEIGHTS]
    if found is None and unknown:
        raise OptionError(
            f"The edges have numbers called {unknown[0]!r}, which may or may not be weights.",
            *remedy(
                "Pass {} if more means closer, or {} to ignore them.",
                Option("weight", unknown[0]),
                Option("weight", None),
            ),
        )
    return found


def check_declared(n_nodes: int, n_entries: int = 0) -> None:
    """Refuse sizes that a file only declares, before anything is allocated for them."""
    what = f"A graph of {n_nodes:,} nodes and {n_entries:,} entries"
    check_memory(100 * (n_nodes + n_entries), what, "Check the sizes that the file declares.")

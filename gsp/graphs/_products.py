"""Graphs on the pairs of two graphs' nodes."""

from itertools import product as pairs
from typing import Literal

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_choice, ignoring_underflow
from gsp.graphs._adjacency import check_size
from gsp.graphs._graph import Graph, check_graph


@ignoring_underflow
def product(
    a: Graph, b: Graph, *, kind: Literal["cartesian", "kronecker", "strong"] = "cartesian"
) -> Graph:
    """Return the product of two graphs, such as a network of sensors and a path of times.

    Row ``i * b.n_nodes + j`` is the pair of row i of a and row j of b, and its id is the pair of
    their ids. So a table of a's nodes by b's nodes is the signal ``table.ravel()``.

    Parameters
    ----------
    a, b : Graph
    kind : {"cartesian", "kronecker", "strong"}
        The weights are A ⊗ I + I ⊗ B, or A ⊗ B, or the sum of both. In the Cartesian product an
        edge moves in one graph at a time, and each eigenvalue of D - W is the sum of one of a's and
        one of b's.

    Returns
    -------
    Graph
        Without coords.

    Examples
    --------
    >>> ladder = gsp.graphs.product(gsp.Graph.from_edges([("a", "b")]), gsp.graphs.path(3))
    >>> ladder
    Graph(6 nodes, 7 edges)
    >>> ladder.nodes[:4]
    (('a', 0), ('a', 1), ('a', 2), ('b', 0))
    """
    first, second = check_graph(a).adjacency, check_graph(b).adjacency
    factors = []
    if check_choice("kind", kind, ("cartesian", "kronecker", "strong")) != "kronecker":
        factors += [(first, sp.eye_array(b.n_nodes)), (sp.eye_array(a.n_nodes), second)]
    if kind != "cartesian":
        factors += [(first, second)]
    entries = sum(int(left.nnz) * int(right.nnz) for left, right in factors)
    check_size(a.n_nodes * b.n_nodes + entries / 2)
    with np.errstate(over="ignore"):  # Graph names an edge whose weight has overflowed
        weights = sum(sp.kron(left, right, format="csr") for left, right in factors)
    return Graph(weights, nodes=pairs(a.nodes, b.nodes))

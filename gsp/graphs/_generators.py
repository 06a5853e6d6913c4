"""Standard graphs with coordinates, and products of graphs. NetworkX generates many more."""

import itertools
from typing import Literal

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gsp._util.checks import check_choice, check_count, check_number, ignoring_underflow
from gsp._util.typing import Array, Rng
from gsp.graphs._adjacency import check_size
from gsp.graphs._graph import Graph, check_graph


def path(n: int) -> Graph:
    """Return n nodes in a row. The eigenvectors of D - W are the discrete cosine basis.

    Examples
    --------
    >>> gsp.graphs.path(4).degrees
    array([1., 2., 2., 1.])
    """
    return grid(1, check_count("n", n, least=1))


def ring(n: int) -> Graph:
    """Return a cycle of n ≥ 3 nodes on the unit circle. Its eigenvectors are sines and cosines.

    Examples
    --------
    >>> gsp.graphs.ring(5)
    Graph(5 nodes, 5 edges)
    """
    check_size(check_count("n", n, least=3))
    return _unweighted(np.arange(n), np.roll(np.arange(n), 1), _circle(n))


def grid(rows: int, columns: int | None = None) -> Graph:
    """Return a lattice, by default square, in which a node has up to four neighbours.

    Nodes are numbered and placed as an image's pixels, so ``image.ravel()`` is a signal.

    Examples
    --------
    >>> gsp.graphs.grid(2, 3)
    Graph(6 nodes, 7 edges)
    """
    rows = check_count("rows", rows, least=1)
    columns = rows if columns is None else check_count("columns", columns, least=1)
    check_size(2 * rows * columns)
    node = np.arange(rows * columns).reshape(rows, columns)
    tails, heads = np.append(node[:, :-1], node[:-1]), np.append(node[:, 1:], node[1:])
    row, column = np.divmod(node.ravel(), columns)
    return _unweighted(tails, heads, np.column_stack([column, rows - 1 - row]))


def sensor(n: int, *, k: int = 6, rng: Rng = 0) -> Graph:
    """Return n random points in the unit square, each joined to its k nearest neighbours.

    The weights are those of `Graph.from_points`. The graph may be disconnected.

    Examples
    --------
    >>> gsp.graphs.sensor(50).coords.shape
    (50, 2)
    """
    check_size(check_count("n", n, least=1) * check_count("k", k, least=1))
    return Graph.from_points(np.random.default_rng(rng).random((n, 2)), k=k)


def block_model(sizes: ArrayLike, *, p_in: float, p_out: float, rng: Rng = 0) -> Graph:
    """Return a stochastic block model, with each block drawn as a cloud of points.

    Parameters
    ----------
    sizes : sequence of int
        The nodes in each block. Their blocks are ``np.repeat(range(len(sizes)), sizes)``.
    p_in, p_out : float
        The probability of an edge between two nodes of one block, and of different blocks.
    rng : int or Generator

    Examples
    --------
    >>> gsp.graphs.block_model([3, 4], p_in=1, p_out=0)
    Graph(7 nodes, 9 edges)
    """
    if np.ndim(sizes) != 1 or not np.size(sizes):
        raise ValueError(f"sizes must list the size of each block, as in [30, 50]; got {sizes!r}.")
    counts = [check_count("Each of sizes", size, least=1) for size in np.asarray(sizes).tolist()]
    p_in = check_number("p_in", p_in, least=0, most=1)
    p_out = check_number("p_out", p_out, least=0, most=1)
    n, inside = sum(counts), sum(size**2 for size in counts)
    check_size(n + (p_in * inside + p_out * (n**2 - inside)) / 2)

    rng, edges, start = np.random.default_rng(rng), [], 0
    for size in counts:
        within, onward = (
            _entries(size, size, p_in, rng),
            _entries(size, n - start - size, p_out, rng),
        )
        edges += [within[within[:, 0] < within[:, 1]] + start, onward + np.r_[start, start + size]]
        start += size
    centres = np.repeat(_circle(len(counts)), counts, axis=0)
    coords = centres + rng.normal(scale=0.7 / max(len(counts), 2), size=(n, 2))
    tails, heads = np.vstack(edges).T
    return _unweighted(tails, heads, coords)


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
    return Graph(weights, nodes=itertools.product(a.nodes, b.nodes))


def _entries(rows: int, columns: int, p: float, rng: np.random.Generator) -> Array:
    """Pick each entry of a matrix with probability p, in time proportional to those picked."""
    picked = rng.choice(rows * columns, rng.binomial(rows * columns, p), replace=False)
    return np.column_stack(np.divmod(picked, columns))


def _circle(n: int) -> Array:
    angles = 2 * np.pi * np.arange(n) / n
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _unweighted(tails: Array, heads: Array, coords: Array) -> Graph:
    arcs = sp.coo_array((np.ones(len(tails)), (tails, heads)), shape=(len(coords), len(coords)))
    return Graph(arcs, coords=coords, symmetrize="max")

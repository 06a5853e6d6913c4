"""Positions for a graph that has no coordinates."""

import math

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial.distance import cdist

from gsp._util.checks import check_choice
from gsp._util.typing import Array, Rng
from gsp.calculus import Operator, couplings
from gsp.graphs import Graph, components_of, per_domain

_PAIRS = 600_000  # node-to-pivot distances in one sweep: all pairs, up to 770 nodes
_WORK = 60_000_000  # pairs and edges, over all sweeps
_MOST_COMPONENTS = 100  # the smaller ones are drawn as rings


def layout(graph: Graph | Operator, *, dim: int = 2, rng: Rng = 0) -> Array:
    """Place the nodes so that distances on the page are near those in hops.

    It lowers the stress Σ (‖x_i - x_j‖ / d_ij - 1)² over the edges and over pairs with a random
    set of pivots, which on a small graph is every node. Time and memory grow with the number of
    edges. Weights are ignored, and smaller components circle the largest.

    Parameters
    ----------
    graph : Graph or Operator
        Only the positive edges of a signed graph draw their ends together.
    dim : {2, 3}
    rng : int or Generator
        The layout for a seed is computed once for each graph, so all its plots agree.

    Returns
    -------
    (n, dim) ndarray
        In the largest component an edge is about 1 long.

    Examples
    --------
    >>> ends = gsp.plot.layout(gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)]))[[0, 3]]
    >>> round(float(np.linalg.norm(ends[0] - ends[1])), 1)
    3.0
    """
    place = _remembered if isinstance(rng, int) else _place
    return place(graph, check_choice("dim", dim, (2, 3)), rng).copy()


def _place(graph: Graph | Operator, dim: int, rng: Rng) -> Array:
    if isinstance(graph, Operator):
        graph = Graph((couplings(graph) > 0).astype(float), symmetrize="max")
    random, components = np.random.default_rng(rng), components_of(graph)
    order, sizes, starts = components.order, components.sizes, components.starts
    blocks = graph.adjacency[order][:, order]

    size = np.repeat(sizes, sizes)
    angle = 2 * np.pi * (np.arange(len(size)) - np.repeat(starts, sizes)) / size
    points = _polar(np.sqrt(size - 1) / 2, angle, dim)
    for start, n in zip(starts[:_MOST_COMPONENTS], sizes, strict=False):
        if n > 2:
            span = slice(start, start + n)
            points[span] = _relax(blocks[span, span], dim, n / len(size), random)

    # Shrink the small components, or a few stray pairs would crowd out the largest.
    radii = np.maximum.reduceat(np.linalg.norm(points, axis=1), starts) + 0.3
    room = np.minimum(radii, 1.3 * radii[:1] * np.sqrt(sizes / sizes[:1]))
    points *= np.repeat(room / radii, sizes)[:, None]
    points += np.repeat(_orbits(1.1 * room, dim), sizes, axis=0)
    return points[np.argsort(order)]


_remembered = per_domain(_place)


def _relax(matrix: sp.csr_array, dim: int, share: float, random: np.random.Generator) -> Array:
    """Lay out one component, with its share of the work: pivot scaling, then stress sweeps."""
    n = matrix.shape[0]
    pivots = random.permutation(n)[: max(12, _PAIRS // n)]
    hops = np.column_stack([_hops(matrix, pivot) for pivot in pivots])
    x = _scaling(hops, pivots, dim) + random.normal(0, 0.05, (n, dim))

    # Each pivot stands for n / len(pivots) nodes, except at close range, where edges suffice.
    weights = np.where(hops > 1, np.minimum(n / len(pivots), hops**2) / np.maximum(hops, 1) ** 2, 0)
    edges = matrix.sign()
    rows, total = edges.tocoo().row, weights.sum(axis=1) + edges.sum(axis=1)
    springs, pulls = weights * hops, edges.copy()
    for _ in range(int(np.clip(share * _WORK / (hops.size + 5 * edges.nnz), 10, 200))):
        pushes = springs / (cdist(x, x[pivots]) + 1e-9)
        steps = np.take(x, rows, axis=0) - np.take(x, edges.indices, axis=0)
        pulls.data = 1 / (np.sqrt(np.einsum("ij,ij->i", steps, steps)) + 1e-9)
        pulls.data[rows == edges.indices] = 0
        own = pushes.sum(axis=1) + pulls.sum(axis=1)
        target = (weights - pushes) @ x[pivots] + edges @ x - pulls @ x + own[:, None] * x
        x += 0.8 * (target / total[:, None] - x)  # a full step would make pairs swap places
    if len(pivots) < n:  # nodes with the same neighbours would otherwise coincide
        x += random.normal(0, 0.08, x.shape)
    return x - (x.min(axis=0) + x.max(axis=0)) / 2


def _hops(matrix: sp.csr_array, source: int) -> Array:
    """Distances from one node, by pointer jumping in its breadth-first tree."""
    _, above = breadth_first_order(matrix, source)
    hops, above[source] = (above >= 0).astype(np.float64), source
    while (above != source).any():
        hops, above = hops + hops[above], above[above]
    return hops


def _scaling(hops: Array, pivots: Array, dim: int) -> Array:
    """Classical scaling from the distances to a few pivots (Brandes and Pich 2007)."""
    centred = hops[:, :50] ** 2
    centred = centred - centred.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    u, s, _ = np.linalg.svd(centred, full_matrices=False)
    x = u[:, :dim] * np.sqrt(s[:dim])
    return x * hops.sum() / cdist(x, x[pivots]).sum()


def _orbits(radii: Array, dim: int) -> Array:
    """Centres for discs: the first in the middle, and the rest side by side on rings around it."""
    distance, angle = np.zeros((2, len(radii)))
    inner = outer = radii[0] if len(radii) else 0.0
    turned = 0.0
    for i, radius in enumerate(radii[1:].tolist(), start=1):
        if turned + 2 * math.asin(radius / (inner + radius)) > 2 * math.pi:
            inner, turned = outer, 0.0
        half = math.asin(radius / (inner + radius))
        distance[i], angle[i] = inner + radius, turned + half - math.pi / 8
        turned, outer = turned + 2 * half, max(outer, inner + 2 * radius)
    return _polar(distance, angle, dim)


def _polar(radius: Array, angle: Array, dim: int) -> Array:
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle), 0 * angle][:dim])

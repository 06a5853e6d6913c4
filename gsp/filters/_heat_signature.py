"""The heat kernel signature: the diagonal of exp(-tL), without filtering n impulses everywhere.

In a short time heat stays near its source. A polynomial of degree K then follows exp(-tλ), and its
diagonal at a node depends only on the nodes within K/2 hops. In a long time all but the lowest
frequencies die away, and a few eigenpairs give the diagonal. Each time takes the cheaper way.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gsp._kernels.lanes import LANES
from gsp._linalg import Reordered, on_kernels
from gsp._util.checks import finite_array, ignoring_underflow
from gsp._util.limits import check_memory, memory_budget
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import Matrix, Operator, form_of, matrix_of
from gsp.filters import _exact
from gsp.filters._filtering import GraphLike, chosen_normalization
from gsp.filters._plan import Plan, check_request
from gsp.filters._recurrence import Recurrence
from gsp.filters._responses import heat
from gsp.filters._series import Series
from gsp.spectral import Spectrum, eigenpairs

_TILE_NODES = 128  # neighbouring nodes that share one ball around them
_TILE_RADIUS = 5  # roughly, in hops
_FIRST_PAIRS = 16
_LEAST_MARGIN = 1e-5


@ignoring_underflow
def heat_kernel_signature(
    graph: GraphLike,
    times: ArrayLike,
    *,
    rtol: float = 1e-6,
    normalization: Normalization | None = None,
) -> Array:
    """Return Σ_k exp(-t λ_k) v_k(i)²: how much heat stays at its source i after each time t.

    It describes a node's surroundings at each scale (Sun, Ovsjanikov and Guibas, 2009). On a graph
    it is exp(-tL)_ii. On a mesh, or any `Operator` with masses, it is that divided by the mass of
    node i: a density, which does not depend on the sizes of the triangles.

    The work grows about as n on meshes, roads and point clouds. It grows as n² if a few hops reach
    most nodes, as in a social network, and the time is too short for a few eigenpairs to suffice.

    Parameters
    ----------
    graph : Graph, Operator or Spectrum
        For a `Spectrum` the sum runs over its pairs. A random walk's has the degrees as masses.
    times : (m,) array
    rtol : float
        The largest error in any exp(-tL)_ii.
    normalization : {"random_walk", "symmetric", "none"}, optional
        The first two give the same result, which is the default.

    Returns
    -------
    (n, m) ndarray

    Examples
    --------
    >>> gsp.filters.heat_kernel_signature(gsp.graphs.path(3), [0, 1], normalization="none")
    array([[1.    , 0.5256],
           [1.    , 0.3665],
           [1.    , 0.5256]])
    """
    times = finite_array("times", times).astype(np.float64)
    if times.ndim != 1 or not times.size:
        raise ValueError(f"times must list at least one time, got shape {times.shape}.")
    request = check_request(rtol)
    normalization = chosen_normalization(graph, normalization, "symmetric")
    n = len(graph.vectors) if isinstance(graph, Spectrum) else graph.n_nodes
    check_memory(16 * n * len(times), "The signature", "Ask for fewer times.")
    bank = [heat(t) for t in times]
    if isinstance(graph, Spectrum):
        return _sum_over_pairs(graph, times)

    form = form_of(graph, normalization)
    mass = graph.mass if isinstance(graph, Operator) else np.ones(n)
    # Dividing by a small mass magnifies an error, so the polynomials aim lower.
    margin = max(mass.min() / mass.mean(), _LEAST_MARGIN) if n else 1
    plan = Plan(graph, form, bank, request, n, margin)
    if not plan.series:  # no edges
        return np.ones((n, len(times))) / mass[:, None]
    matrix = matrix_of(graph, form)
    costs = _polynomial_costs(matrix, plan.series)
    costs[[series.error > plan.aim for series in plan.series]] = np.inf
    dense_cost = _exact.cost(graph, 0, 0) if _exact.is_small(graph) else np.inf

    signature = np.empty((n, len(times)))
    is_done = np.zeros(len(times), bool)
    spectrum = _lowest_pairs(plan, times, np.minimum(costs, dense_cost))
    if spectrum is not None:
        is_done = times * spectrum.values[-1] >= -math.log(request.rtol)
        signature[:, is_done] = _sum_over_pairs(spectrum, times[is_done])
    rest = np.flatnonzero(~is_done)
    if not rest.size:
        return signature
    if dense_cost < costs[rest].max():
        plan.method = "exact"
        diagonals, error = _exact.diagonal(graph, form, [bank[i] for i in rest])
    else:
        plan.method = "chebyshev"
        diagonals = _by_polynomials(plan, matrix, [plan.series[i] for i in rest])
        error = max(plan.series[i].error for i in rest)
    plan.check_error(error, signature.dtype)
    signature[:, rest] = diagonals / mass[:, None]
    return signature


def _sum_over_pairs(spectrum: Spectrum, times: Array) -> Array:
    return spectrum.vectors**2 @ np.exp(-np.outer(spectrum.values, times))


def _lowest_pairs(plan: Plan, times: Array, other_costs: Array) -> Spectrum | None:
    """As many of the lowest pairs as are cheaper than the other ways to the longest times."""
    graph = plan.graph
    n, rtol = graph.n_nodes, plan.request.rtol
    # A residual r changes exp(-tL) by up to t · r.
    tolerance = rtol / max(2 * plan.bound * times.max(), 1)
    if tolerance < 1e-13 and _exact.is_small(graph):  # the full decomposition measures its error
        return None
    spectrum, k = None, _FIRST_PAIRS
    for i in np.argsort(-times):
        while spectrum is None or times[i] * spectrum.values[-1] < -math.log(rtol):
            if spectrum is not None:  # on a surface the eigenvalues grow in proportion to k
                shortfall = -math.log(rtol) / max(times[i] * spectrum.values[-1], 1e-9)
                k = math.ceil(1.2 * shortfall * len(spectrum.values))
            nanoseconds = n * k * (2000 + 4 * k)
            if k > n / 4 or nanoseconds > other_costs[i] or 64 * n * k > memory_budget():
                return spectrum
            residual = min(max(tolerance, 1e-13), 1e-10)
            spectrum = eigenpairs(graph, k, normalization=plan.form, rtol=residual)
    return spectrum


def _polynomial_costs(matrix: Matrix, series: Sequence[Series]) -> Array:
    """Rough nanoseconds for each series, from the balls around one node."""
    n = matrix.shape[0]
    radii = np.array([each.order // 2 + 1 for each in series])
    sizes = np.full(len(series), n)
    if sp.issparse(matrix):
        busiest = np.diff(matrix.indptr).argmax(keepdims=True)
        shells = _shells(matrix, busiest, radii.max() + _TILE_RADIUS)
        within = np.cumsum([len(shell) for shell in shells])
        sizes = within[np.minimum(radii + _TILE_RADIUS, len(within) - 1)]
    return n * radii * (sizes * (2 + 0.3 * matrix.nnz / n) + 2000)


def _by_polynomials(plan: Plan, matrix: Matrix, series: Sequence[Series]) -> Array:
    """The (n, series) diagonals, from the Chebyshev moments of each node's impulse."""
    order = max(each.order for each in series)
    table = np.array([np.pad(each.coefficients, (0, order - each.order)) for each in series])
    diagonals = np.empty((matrix.shape[0], len(series)))
    for nodes, recurrence in _tiles(plan, matrix, (order + 1) // 2):
        size = len(recurrence.operator.order)
        for start in progress(range(0, len(nodes), LANES), "Impulses"):
            block = nodes[start : start + LANES]
            moments = recurrence.moments(np.eye(size, len(block), -start), order + 1)
            diagonals[block] = (table @ moments).T
    return diagonals


def _tiles(plan: Plan, matrix: Matrix, radius: int) -> Iterator[tuple[Array, Recurrence]]:
    """Groups of nodes, each with the recurrence on the ball around it, in which it comes first."""
    n = matrix.shape[0]
    if not sp.issparse(matrix) or n < 2 * _TILE_NODES:
        yield np.arange(n), plan.recurrence
        return
    from pymetis import CSRAdjacency, part_graph

    upper = sp.triu(matrix, 1, format="csr")
    pattern = upper + upper.T
    labels = part_graph(n // _TILE_NODES, CSRAdjacency(pattern.indptr, pattern.indices)).vertex_part
    tiles = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    for tile in progress(tiles, "Tiles"):
        ball = np.concatenate(list(_shells(matrix, tile, radius)))
        # A principal submatrix has its spectrum within that of the whole.
        local = Reordered(on_kernels(matrix[ball][:, ball]), np.arange(len(ball)))
        yield tile, Recurrence(local, plan.bound)


def _shells(matrix: sp.csr_array, nodes: Array, radius: int) -> Iterator[Array]:
    """The nodes at 0, 1, … radius hops from some nodes, until there are no more."""
    is_seen = np.zeros(matrix.shape[0], bool)
    for _ in range(radius + 1):
        yield nodes
        is_seen[nodes] = True
        neighbours = matrix[nodes].indices
        nodes = np.unique(neighbours[~is_seen[neighbours]])
        if not nodes.size:
            return

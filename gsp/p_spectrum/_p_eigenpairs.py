"""Certified eigenpairs of the p-Laplacian, one connected component at a time.

An eigenvector of a component, with zeros elsewhere, is one of the whole graph. So each component is
searched alone, and the best pairs of all are merged with the null pairs, which are known.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from gsp._linalg import mirror_entries
from gsp._util.checks import (
    check_choice,
    check_count,
    check_no_overflow,
    check_number,
    check_p,
    ignoring_underflow,
)
from gsp._util.limits import check_memory, warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Rng
from gsp.calculus import check_normalization, check_solver_p, meaning_of, node_measure, node_scaling
from gsp.cuts import count_starts
from gsp.graphs import (
    Graph,
    check_graph,
    components_of,
    entry_rows,
    neighbour_counts,
    node_index,
    stored_adjacency,
)
from gsp.p_spectrum._chord_newton import pair_with_flows
from gsp.p_spectrum._multistart import Search, Start, polished
from gsp.p_spectrum._p_spectrum import PSpectrum
from gsp.p_spectrum._problem import LEAST_RTOL, Eigenproblem, Pair
from gsp.spectral import Spectrum, eigenpairs, with_fixed_signs

_VECTORS_PER_PAIR = 20  # that the searches keep in memory at once
_BOUND_ROUNDING = 1e-12  # the bound is often attained, and then may differ from λ by this


class _Column(NamedTuple):
    """A pair in the graph's own units, on some rows. `flows` is for their edges i < j."""

    value: float
    rows: Array
    vector: Array
    flows: Array | float = 0.0
    residual: float = 0.0
    inexact: Sequence[int] = ()  # the rows whose own equation misses the tolerance


@ignoring_underflow
def p_eigenpairs(
    graph: Graph,
    k: int = 2,
    *,
    p: float,
    which: Literal["smallest", "largest"] = "smallest",
    normalization: Normalization = "symmetric",
    start: PSpectrum | Spectrum | None = None,
    rtol: float = 1e-9,
    n_starts: int | None = None,
    rng: Rng = 0,
) -> PSpectrum:
    r"""Return eigenpairs of the p-Laplacian, each certified by its residual.

    .. math:: \Delta_p u = \lambda \, \phi_p(u), \qquad \phi_p(u) = |u|^{p-2} u

    A residual certifies that a pair is an eigenpair, but not its rank. For p ≠ 2 a graph can have
    more than n of them, and one between those returned may have been missed. So the second value
    is an upper bound on λ_2, and the largest a lower bound on λ_max. No pair is returned twice,
    and none that misses `rtol`: if the search finds fewer than k, a `ConvergenceWarning` says so.

    The equation also holds in the row of each node whose degree is too small to count in the
    residual, or a warning names the node. A part of the graph attached by a weight of 1e-50
    has an eigenvalue of that order, which is found too, or a warning names the part.

    At p = 2 the pairs are those of `eigenpairs`, all k of them, with a warning for any that misses
    `rtol`. At p = 1 the smallest pairs are each component's null pair and the indicator of its
    `cheeger_cut`. The largest are indicators of single nodes, and the first gives λ_max exactly.

    Parameters
    ----------
    graph : Graph
    k : int
        How many pairs, at most n. It counts the null pairs, of which each component has one.
    p : float
        From 1 to 10.
    which : {"smallest", "largest"}
        The end of the spectrum to search.
    normalization : {"symmetric", "none", "random_walk"}
    start : PSpectrum or Spectrum, optional
        Pairs of this graph at another p. Each is followed to this p, and stays on its branch even
        if a lower one appears. A search replaces those that are lost.
    rtol : float
        The largest residual to accept, as `PSpectrum` defines it.
    n_starts : int, optional
        How many starts to try for the second or the largest pair. By default from 32 on small
        graphs to 4 on large ones.
    rng : int or Generator
        For the random starts.

    Returns
    -------
    PSpectrum
        With values in ascending order, for either end.

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> spectrum = gsp.p_eigenpairs(path, 3, p=3, normalization="none")
    >>> spectrum.values
    array([0.    , 1.    , 5.8284])
    >>> gsp.p_eigenpairs(path, 3, p=2.5, normalization="none", start=spectrum).values
    array([0.    , 1.    , 4.1619])
    """
    n = check_graph(graph).n_nodes
    p = check_solver_p(p)
    if check_count("k", k, least=1) > n:
        raise ValueError(f"k must be at most the number of nodes, {n}; got {k}.")
    largest = check_choice("which", which, ("smallest", "largest")) == "largest"
    normalization = check_normalization(normalization)
    rtol = check_number("rtol", rtol, least=LEAST_RTOL, most=1e-3)
    starts = _starts(graph, start, normalization)
    whole = Eigenproblem(graph, normalization, p, rtol)
    search = Search(whole, count_starts(graph, n_starts), np.random.default_rng(rng))
    size = 8 * k * (_VECTORS_PER_PAIR * n + 2 * stored_adjacency(graph).nnz)
    check_memory(size, f"{k:,} p-eigenpairs with their flows", "Ask for fewer with k.")

    with np.errstate(all="ignore"):  # a search that overflows fails its certificate
        columns = _linear(search, k, which) if p == 2 else _search(search, k, largest, starts)
    if len(columns) < k:
        advice = "Raise n_starts or rtol, or pass the pairs of a nearby p as start."
        if p == 1:
            advice = "At p=1 only a cut of each component, or single nodes, are found. Try p=1.1."
        warn(f"Found {len(columns)} of the k={k} p-eigenpairs, to rtol={rtol:g}. {advice}")
    inexact = [row for column in columns for row in column.inexact]
    if inexact:
        warn(
            f"The eigen-equation misses rtol={rtol:g} at {_name(graph, inexact)}, whose degree is "
            "too small to count in the residual. Raise rtol, or drop such nodes."
        )
    return _assemble(whole, columns)


@ignoring_underflow
@np.errstate(over="ignore")
def p_eigenvalue_bound(
    graph: Graph,
    *,
    p: float,
    method: Literal["edge", "paper"] = "edge",
    normalization: Normalization = "symmetric",
) -> float:
    r"""Return a number that no eigenvalue of Δ_p exceeds.

    .. math:: \lambda \le \max_{\{i, j\}} \big( \rho_i^{1/(p-1)} + \rho_j^{1/(p-1)} \big)^{p-1}

    ρ_i is S_p(δ_i) / ν_i, for the impulse δ_i at node i. The bound is attained on stars and
    complete bipartite graphs, and at p = 1, where it is max ρ_i, on every graph.

    Parameters
    ----------
    graph : Graph
    p : float
        At least 1.
    method : {"edge", "paper"}
        "paper" gives the looser bounds of Fu, Zhao and Bian (2022), for "symmetric" only: 2^(p-1)
        for p ≥ 2, and 2^(p-1) √N below, where N is the largest number of neighbours. At p = 1 the
        paper has the least number, which is false: a star of 4 leaves has the eigenvalue 2, not 1.
        So the largest is used there too.
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    float

    Examples
    --------
    >>> star = gsp.Graph.from_edges([(0, leaf) for leaf in range(1, 5)])
    >>> gsp.p_eigenvalue_bound(star, p=1)
    2.0
    >>> [round(gsp.p_eigenvalue_bound(star, p=1.5, method=m), 3) for m in ("edge", "paper")]
    [1.732, 2.828]
    """
    problem = Eigenproblem(check_graph(graph), check_normalization(normalization), check_p(p))
    most_neighbours = neighbour_counts(graph).max(initial=0)
    if check_choice("method", method, ("edge", "paper")) == "edge":
        bound = problem.unit * problem.bound() if most_neighbours else 0.0
    elif meaning_of(normalization).scales_by_degree:
        bound = np.exp2(problem.p - 1) * (np.sqrt(most_neighbours) if p < 2 else 1)
    else:
        raise ValueError(f"method='paper' holds only under 'symmetric', not {normalization!r}.")
    return float(check_no_overflow("The bound", np.array(bound)))


def _starts(
    graph: Graph, start: PSpectrum | Spectrum | None, normalization: Normalization
) -> list[Start]:
    """The pairs of `start`, in ascending order, without the null ones."""
    if start is None:
        return []
    if not isinstance(start, PSpectrum | Spectrum):
        raise TypeError(f"start must be a PSpectrum or Spectrum, got {type(start).__name__}.")
    nodes = range(len(start.vectors)) if start.nodes is None else start.nodes
    if tuple(nodes) != tuple(graph.nodes):
        raise ValueError("start must come from this graph, but has other nodes.")
    if isinstance(start, PSpectrum) and start.normalization != normalization:
        raise ValueError(f"start has normalization={start.normalization!r}, not {normalization!r}.")
    p = start.p if isinstance(start, PSpectrum) else 2.0
    return [Start(p, u) for u in start.vectors.T[start.values > 0]]


def _linear(search: Search, k: int, which: Literal["smallest", "largest"]) -> list[_Column]:
    """The pairs of `eigenpairs`, whose tolerance is relative to λ_max and not to each λ."""
    whole = search.problem
    rows = np.arange(whole.graph.n_nodes)
    spectrum = eigenpairs(whole.graph, k, which=which, normalization=whole.normalization)
    n_null = int(np.count_nonzero(spectrum.values == 0))
    columns = [_Column(0.0, rows, u) for u in spectrum.vectors.T[:n_null]]
    for value, u in zip(spectrum.values[n_null:], spectrum.vectors.T[n_null:], strict=True):
        columns.append(_linear_column(whole, value, u))

    # `eigenpairs` cannot resolve a value far below the weights, but the search for weak parts can.
    n_searched = n_null if n_null > len(components_of(whole.graph).sizes) else 0
    for rank, column in enumerate(columns, 1):
        if column.residual > whole.rtol or column.inexact:
            n_searched = rank
    if n_searched and which == "smallest" and whole.weak_parts(1):
        searched = _search(search, n_searched, largest=False, starts=[])
        if len(searched) == n_searched:
            columns[:n_searched] = searched
    worst = max(column.residual for column in columns)
    if worst > whole.rtol:
        warn(
            f"A residual is {worst:.1e} of its eigenvalue, above rtol={whole.rtol:g}: the value "
            "is too small beside the largest for float64. Raise rtol."
        )
    return sorted(columns, key=lambda column: column.value)


def _linear_column(whole: Eigenproblem, value: float, u: Array) -> _Column:
    """A pair of `eigenpairs` with its flows. It is changed only if it cannot be certified."""
    rows = np.arange(len(u))
    pair = whole.pair(value / whole.unit, u)
    if whole.error(pair) > whole.rtol:
        pair = min(pair, pair_with_flows(whole, u, pair.value), key=whole.error)
    if whole.error(pair) <= whole.rtol:
        return _column(whole, rows, pair)._replace(value=value, vector=u)
    return _column(whole, rows, polished(whole, pair))


def _search(search: Search, k: int, largest: bool, starts: list[Start]) -> list[_Column]:
    """Search each component that can contribute, and merge their pairs with the null ones."""
    whole = search.problem
    components = components_of(whole.graph)
    parts = components.rows()
    if largest:
        n_wanted = min(k, whole.graph.n_nodes - len(parts))
        starts = starts[::-1]
    else:
        n_wanted = max(k - len(parts), 0)
    starts_in: dict[int, list[Start]] = {}
    for start in starts:
        starts_in.setdefault(components.labels[abs(start.vector).argmax()], []).append(start)

    found: list[_Column] = []  # the best first
    missed: list[int] = []  # the rows of weak parts whose pairs were not certified
    uncertified = np.inf
    searched = [rows for rows in parts if len(rows) > 1] if n_wanted else []
    for rows in progress(searched, "Components"):
        problem = whole.on(rows)
        if largest and len(found) == n_wanted:
            bound = problem.unit * problem.bound()
            if bound <= found[-1].value * (1 + _BOUND_ROUNDING):
                continue
        own = [Start(p, u[rows]) for p, u in starts_in.get(components.labels[rows[0]], [])]
        local = Search(problem, search.n_starts, search.rng)
        pairs = local.pairs(min(n_wanted, len(rows) - 1), largest, own)
        if not (largest or own):
            missed += rows[local.missed_weak_part(pairs)].tolist()
        uncertified = min(uncertified, local.missed_value(pairs) * problem.unit)
        found += [_column(problem, rows, polished(problem, pair)) for pair in pairs]
        found = sorted(found, key=lambda column: column.value, reverse=largest)[:n_wanted]
    if missed:
        warn(
            f"The edges that attach {_name(whole.graph, missed)} are so weak that they cause an "
            "eigenvalue far below those returned, which could not be certified. Drop those edges "
            "or nodes, or narrow the range of the weights."
        )
    elif found and not largest and uncertified < found[-1].value:
        warn(
            f"There is an eigenvalue of at most {uncertified:.6g}, but its pair misses "
            f"rtol={whole.rtol:g}, so a higher one is returned in its place. Raise rtol."
        )
    if largest:
        found.reverse()
    return [*_null_columns(whole, parts[: k - n_wanted]), *found]


def _name(graph: Graph, rows: list[int]) -> str:
    return node_index(graph).name(np.bincount(rows, minlength=graph.n_nodes) > 0)


def _null_columns(whole: Eigenproblem, parts: list[Array]) -> Iterator[_Column]:
    null = 1 / node_scaling(whole.graph, whole.normalization)
    measure = node_measure(whole.graph, whole.normalization)
    for rows in parts:
        yield _Column(0.0, rows, null[rows] * _unit_factor(null[rows], measure[rows], whole.p))


def _column(problem: Eigenproblem, rows: Array, pair: Pair) -> _Column:
    """Scale a pair to the graph's units and to size 1, with the sign that `eigenpairs` gives."""
    p, u = problem.p, pair.vector
    factor = _unit_factor(u, node_measure(problem.graph, problem.normalization), p)
    sign = np.sign(with_fixed_signs(u[:, None])[:, 0] @ u)
    flows = sign * (factor * problem.edges.scale * problem.root_capacity) ** (p - 1) * pair.flows
    inexact = rows[problem.tiny_degree_errors(pair) > problem.rtol].tolist()
    value = pair.value * problem.unit
    return _Column(value, rows, sign * factor * u, flows, pair.residual, inexact)


def _unit_factor(u: Array, measure: Array, p: float) -> float:
    """The factor that gives u the size Σ measure |u|^p = 1."""
    top = abs(u).max()
    return float((measure @ abs(u / top) ** p) ** (-1 / p) / top)


def _assemble(whole: Eigenproblem, columns: list[_Column]) -> PSpectrum:
    """Collect the pairs, with each flow on both entries of its edge."""
    graph = whole.graph
    matrix = stored_adjacency(graph)
    tails = entry_rows(graph)
    upper = tails < matrix.indices
    mirror = mirror_entries(matrix.indptr, matrix.indices)
    vectors = np.zeros((len(columns), graph.n_nodes))
    flows = np.zeros((len(columns), matrix.nnz))
    for vector, flow, column in zip(vectors, flows, columns, strict=True):
        vector[column.rows] = column.vector
        if column.value:
            own = np.flatnonzero(upper & np.isin(tails, column.rows))
            flow[own] = column.flows
            flow[mirror[own]] = -column.flows
    values = check_no_overflow("An eigenvalue", np.array([column.value for column in columns]))
    residuals = np.array([column.residual for column in columns])
    measure = node_measure(graph, whole.normalization)
    return PSpectrum(
        values, vectors.T, residuals, flows.T, whole.p, whole.normalization, measure, graph.nodes
    )

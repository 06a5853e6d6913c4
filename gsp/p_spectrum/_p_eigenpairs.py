"""Certified eigenpairs of the p-Laplacian, one connected component at a time.

An eigenvector of a component, with zeros elsewhere, is one of the whole graph. So each component is
searched alone, and the best pairs of all are merged with the null pairs, which are written down.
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
    ignoring_underflow,
)
from gsp._util.limits import check_memory, warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Rng
from gsp.calculus import check_normalization, check_solver_p, node_measure, node_scaling
from gsp.cuts import (
    count_starts,
)
from gsp.graphs import Graph, check_graph, components_of, entry_rows, node_index
from gsp.p_spectrum._chord_newton import chord_newton, pair_with_flows
from gsp.p_spectrum._continuation import Start
from gsp.p_spectrum._multistart import Search
from gsp.p_spectrum._newton import newton
from gsp.p_spectrum._p_spectrum import PSpectrum
from gsp.p_spectrum._problem import Eigenproblem, Pair
from gsp.spectral import Spectrum, eigenpairs, with_fixed_signs

_VECTORS_PER_PAIR = 20  # what the searches hold at once
_SAME_VALUE = 1e-3  # a pair whose value moves by more while it is being mended is another pair
_FAR_ABOVE = 1e3  # times a weak part's estimate; a value beyond that is not the part's own
_BOUND_ROUNDING = 1e-12  # the bound is often attained, and then may differ from λ by this


class _Column(NamedTuple):
    """A pair in the graph's own units, on some rows. `flows` is for their edges i < j."""

    value: float
    rows: Array
    vector: Array
    flows: Array | float = 0.0
    residual: float = 0.0
    doubtful: Sequence[int] = ()  # the rows whose own equation misses the tolerance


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
    residual, or a warning names the node. A part of the graph that hangs on by a weight of 1e-50
    has an eigenvalue of that order, which is found too, or a warning names the part.

    At p = 2 the pairs are those of `eigenpairs`, all k of them, with a warning for any that misses
    `rtol`. At p = 1 the pairs offered are, for each
    component, the null pair and the indicator of a `cheeger_cut`, or from the top, indicators of
    single nodes, of which the first gives λ_max exactly.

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
    rtol = check_number("rtol", rtol, least=1e-13, most=1e-3)
    starts = _starts(graph, start, normalization)
    whole = Eigenproblem(graph, normalization, p)
    search = Search(whole, rtol, count_starts(graph, n_starts), np.random.default_rng(rng))
    size = 8 * k * (_VECTORS_PER_PAIR * n + 2 * graph.adjacency.nnz)
    check_memory(size, f"{k:,} p-eigenpairs with their flows", "Ask for fewer with k.")

    with np.errstate(all="ignore"):  # a search that overflows fails its certificate
        columns = _linear(search, k, which) if p == 2 else _search(search, k, largest, starts)
    if len(columns) < k:
        advice = "Raise n_starts or rtol, or pass the pairs of a nearby p as start."
        if p == 1:
            advice = "At p=1 only a cut of each component, or single nodes, are offered. Try p=1.1."
        warn(f"Found {len(columns)} of the k={k} p-eigenpairs, to rtol={rtol:g}. {advice}")
    doubtful = [row for column in columns for row in column.doubtful]
    if doubtful:
        warn(
            f"The eigen-equation misses rtol={rtol:g} at {_name(graph, doubtful)}, of too little "
            "degree for a residual to show it. Raise rtol, or drop such nodes."
        )
    return _assemble(whole, columns)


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
        columns.append(_linear_column(search, value, u))

    # A value far below the weights may be beyond `eigenpairs`, and yet be that of a weak part.
    n_searched = n_null if n_null > len(components_of(whole.graph).sizes) else 0
    for rank, column in enumerate(columns, 1):
        if column.residual > search.rtol or column.doubtful:
            n_searched = rank
    if n_searched and which == "smallest" and whole.weak_parts(1):
        searched = _search(search, n_searched, largest=False, starts=[])
        if len(searched) == n_searched:
            columns[:n_searched] = searched
    worst = max(column.residual for column in columns)
    if worst > search.rtol:
        warn(
            f"A residual is {worst:.1e} of its eigenvalue, above rtol={search.rtol:g}: the value "
            "is too small beside the largest for float64. Raise rtol."
        )
    return sorted(columns, key=lambda column: column.value)


def _linear_column(search: Search, value: float, u: Array) -> _Column:
    """A pair of `eigenpairs` with its flows. It is moved only if it cannot be certified."""
    whole = search.problem
    rows = np.arange(len(u))
    pair = whole.pair(value / whole.unit, u)
    if whole.error(pair) > search.rtol:
        pair = min(pair, pair_with_flows(whole, u, pair.value), key=whole.error)
    if whole.error(pair) <= search.rtol:
        return _column(search, rows, pair)._replace(value=value, vector=u)
    for method in (newton, chord_newton):
        moved = method(whole, u)
        if abs(moved.value / pair.value - 1) < _SAME_VALUE:
            pair = min(pair, moved, key=whole.error)
        if whole.error(pair) <= search.rtol:
            break
    return _column(search, rows, pair)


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
    missed: list[int] = []
    searched = [rows for rows in parts if len(rows) > 1] if n_wanted else []
    for rows in progress(searched, "Components"):
        problem = whole.on(rows)
        if largest and len(found) == n_wanted:
            bound = problem.unit * problem.bound()
            if bound <= found[-1].value * (1 + _BOUND_ROUNDING):
                continue
        own = [Start(p, u[rows]) for p, u in starts_in.get(components.labels[rows[0]], [])]
        in_component = search._replace(problem=problem)
        count = min(n_wanted, len(rows) - 1)
        pairs = in_component.pairs(count, largest, own)
        if not (largest or own):
            missed += rows[_missed_weak_parts(problem, pairs, count)].tolist()
        found += [_column(in_component, rows, _mended(in_component, pair)) for pair in pairs]
        found = sorted(found, key=lambda column: column.value, reverse=largest)[:n_wanted]
    if missed:
        warn(
            f"The edges that hold on {_name(whole.graph, missed)} are so weak that they cause an "
            "eigenvalue far below those returned, which could not be certified. Drop those edges "
            "or nodes, or narrow the range of the weights."
        )
    if largest:
        found.reverse()
    return [*_null_columns(whole, parts[: k - n_wanted]), *found]


def _mended(search: Search, pair: Pair) -> Pair:
    """The same pair, with the equation solved in the rows that its residual cannot see."""
    problem = search.problem
    if problem.p == 1 or problem.error(pair) <= search.rtol:
        return pair
    is_wrong = problem.light_row_errors(pair) > search.rtol
    for u in (pair.vector, np.where(is_wrong, 0, pair.vector)):  # wrong entries may be huge
        mended = chord_newton(problem, u, pair.value)
        if (
            problem.error(mended) <= search.rtol
            and abs(mended.value / pair.value - 1) < _SAME_VALUE
        ):
            return mended
    return pair


def _missed_weak_parts(problem: Eigenproblem, pairs: list[Pair], count: int) -> Array:
    """The nodes of the weakest part that should have a pair among these, and has none."""
    values = sorted(pair.value for pair in pairs)
    for merger, value in zip(problem.weak_parts(count), values, strict=False):
        # The estimate counts one edge of the cut, and one end of that edge's difference.
        leaving = np.count_nonzero(
            merger.lighter[problem.edges.tail] != merger.lighter[problem.edges.head]
        )
        if value > _FAR_ABOVE * 2**problem.p * leaving * merger.value:
            return merger.lighter
    return np.zeros(problem.graph.n_nodes, bool)


def _name(graph: Graph, rows: list[int]) -> str:
    return node_index(graph).name(np.bincount(rows, minlength=graph.n_nodes) > 0)


def _null_columns(whole: Eigenproblem, parts: list[Array]) -> Iterator[_Column]:
    null = 1 / node_scaling(whole.graph, whole.normalization)
    measure = node_measure(whole.graph, whole.normalization)
    for rows in parts:
        yield _Column(0.0, rows, null[rows] * _unit_factor(null[rows], measure[rows], whole.p))


def _column(search: Search, rows: Array, pair: Pair) -> _Column:
    """Scale a pair to the graph's units and to size 1, with the sign that `eigenpairs` gives."""
    problem = search.problem
    p, u = problem.p, pair.vector
    factor = _unit_factor(u, node_measure(problem.graph, problem.normalization), p)
    sign = np.sign(with_fixed_signs(u[:, None])[:, 0] @ u)
    flows = sign * (factor * problem.edges.scale * problem.root_capacity) ** (p - 1) * pair.flows
    doubtful = rows[problem.light_row_errors(pair) > search.rtol].tolist()
    value = pair.value * problem.unit
    return _Column(value, rows, sign * factor * u, flows, pair.residual, doubtful)


def _unit_factor(u: Array, measure: Array, p: float) -> float:
    """The factor that gives u the size Σ measure |u|^p = 1."""
    top = abs(u).max()
    return float((measure @ abs(u / top) ** p) ** (-1 / p) / top)


def _assemble(whole: Eigenproblem, columns: list[_Column]) -> PSpectrum:
    """Put the columns side by side, with each flow on both entries of its edge."""
    graph = whole.graph
    matrix = graph.adjacency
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

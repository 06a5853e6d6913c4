"""Eigenpairs of the Laplacian."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import scipy.sparse as sp

from gsp._linalg import has_wide_range, on_kernels
from gsp._util.checks import check_choice, check_count, check_number, ignoring_underflow
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, form_of, matrix_of, measure_of, root_masses
from gsp.graphs import Graph, check_domain, domain_index
from gsp.spectral._bound import DENSE_EIGH_NODES
from gsp.spectral._by_component import ASK_FOR_FEWER, Batch, at_every_node, component_pairs
from gsp.spectral._spectrum import Spectrum, with_fixed_signs

_ROW_ALLOWANCE = 1e4  # times rtol, by which a single row may miss: the solvers stop on a norm


@ignoring_underflow
def eigenpairs(
    graph: Graph | Operator,
    k: int | None = None,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    normalization: Normalization | None = None,
    rtol: float = 1e-10,
    maxiter: int = 500,
) -> Spectrum:
    """Return eigenvalues and eigenvectors of the Laplacian: L v = λ v.

    A repeated eigenvalue comes as often as it occurs. Each vector lives on one connected
    component, whose first eigenvalue is exactly zero. Every run gives the same vectors and signs.

    For an `Operator` the equation is A v = λ M v, and the vectors are orthonormal with nodes
    weighted by their masses. L then stands for M^(-1/2) A M^(-1/2), which need not have a zero.

    Parameters
    ----------
    graph : Graph or Operator
    k : int, optional
        How many pairs. By default all n, which takes memory for several n by n matrices.
    which : {"smallest", "largest"}
        The end of the spectrum that they come from.
    normalization : {"symmetric", "none", "random_walk"}, optional
        Under ``"random_walk"`` the vectors are orthonormal when nodes are weighted by degree. By
        default the pairs are those of ``"symmetric"``, while `Spectrum.filter` uses the random
        walk's, which have the same eigenvalues and keep a constant, as `apply_filter` does.
    rtol : float
        Each residual is at most rtol · 2 max L_ii, where 2 max L_ii lies between λ_max and
        2 λ_max. Otherwise a `ConvergenceWarning` gives the figure reached. It also names any node
        whose own row of the equation misses by over 10⁴ rtol, however small that node's degree.
    maxiter : int
        The most restarts of the block Lanczos method.

    Returns
    -------
    Spectrum
        With values in ascending order, for either end.

    Examples
    --------
    >>> ring = gsp.Graph.from_edges([(i, (i + 1) % 6) for i in range(6)])
    >>> gsp.eigenpairs(ring, normalization="none").values
    array([0., 1., 1., 3., 3., 4.])
    >>> gsp.eigenpairs(ring, 2, which="largest").values
    array([1.5, 2. ])
    """
    n = check_domain(graph).n_nodes
    k = n if k is None else check_count("k", k, least=1)
    if k > n:
        raise ValueError(f"k must be at most the number of nodes, {n}; got {k}.")
    largest = check_choice("which", which, ("smallest", "largest")) == "largest"
    rtol = check_number("rtol", rtol, least=1e-14, most=1e-2)
    maxiter = check_count("maxiter", maxiter, least=1)
    return solve_eigenpairs(graph, k, normalization, largest, rtol, maxiter, report=warn)


def solve_eigenpairs(
    graph: Graph | Operator,
    k: int,
    normalization: Normalization | None,
    largest: bool = False,
    rtol: float = 1e-10,
    maxiter: int = 500,
    report: Callable[[str], None] = lambda _: None,
) -> Spectrum:
    """The work of `eigenpairs`. By default a miss is not reported, which suits starting vectors."""
    n = graph.n_nodes
    is_default = normalization is None and isinstance(graph, Graph)
    normalization = "symmetric" if normalization is None else normalization
    form = form_of(graph, normalization)
    check_memory(32 * n * k, f"{k:,} eigenvectors of {n:,} nodes", ASK_FOR_FEWER)
    if not n:
        return Spectrum(np.empty(0), np.empty((0, 0)), np.empty(0))

    matrix = matrix_of(graph, form)
    batches = [
        at_every_node(batch, graph, matrix, form)
        for batch in component_pairs(graph, matrix, form, k, largest, rtol, maxiter, report)
    ]
    values, vectors = _merge(batches, n, k, largest)
    diagonal = matrix.diagonal()
    scale = 2 * diagonal.max() or 1.0
    is_large = sp.issparse(matrix) and n > DENSE_EIGH_NODES
    errors = (on_kernels(matrix) if is_large else matrix) @ vectors
    errors -= vectors * values
    errors /= scale  # so that the squares cannot overflow
    residuals = np.sqrt(np.einsum("ij,ij->j", errors, errors))
    if not (worst := residuals.max()) <= rtol:
        report(f"eigenpairs reached a relative residual of {worst:.1e}, not rtol={rtol:g}.")
    elif _has_wide_rows(roots := root_masses(graph, form), diagonal):
        errors *= scale
        by_row = _row_errors(errors, values, vectors, roots, diagonal)
        if (is_wrong := ~(by_row <= _ROW_ALLOWANCE * rtol)).any():
            report(
                f"The eigenvectors miss their equation by up to {by_row.max():.1e} of their "
                f"largest entry at {domain_index(graph).name(is_wrong)}. The degrees span too "
                "many decades: narrow the range of the weights or masses."
            )
    measure = measure_of(graph, normalization)
    if measure is not None:
        vectors /= np.sqrt(measure)[:, None]
    degrees = measure_of(graph, "random_walk") if is_default else None
    vectors = with_fixed_signs(vectors)
    return Spectrum(values, vectors, scale * residuals, measure, graph.nodes, degrees)


def _has_wide_rows(roots: Array, diagonal: Array) -> bool:
    """Whether the masses or the diagonal span so much that a small norm can hide a wrong row."""
    positive = diagonal[diagonal > 0]
    return bool(positive.size and (has_wide_range(roots) or has_wide_range(np.sqrt(positive))))


def _row_errors(
    residuals: Array, values: Array, vectors: Array, roots: Array, diagonal: Array
) -> Array:
    """The largest error in each row of the equation for v = u / roots, on that row's own scale."""
    row_scales = diagonal + np.median(diagonal[diagonal > 0])
    peaks = (abs(vectors) / roots[:, None]).max(axis=0)
    return (abs(residuals) / np.add.outer(row_scales, values) / peaks).max(axis=1) / roots


def _merge(batches: list[Batch], n: int, k: int, largest: bool) -> tuple[Array, Array]:
    """Choose k of the components' pairs, and extend their vectors by zeros."""
    values = np.concatenate([batch.values.ravel() for batch in batches])
    ranked = np.argsort(values, kind="stable")
    chosen = ranked[-k:] if largest else ranked[:k]
    if batches[0].rows.shape[1] == n:  # the graph is connected
        return values[chosen], batches[0].vectors[0].take(chosen, axis=1)
    columns = np.full(len(values), -1)  # each pair's column in the result, if it has one
    columns[chosen] = np.arange(k)
    ends = np.cumsum([batch.values.size for batch in batches])
    vectors = np.zeros((k, n))
    for batch, own_columns in zip(batches, np.split(columns, ends[:-1]), strict=True):
        own_columns = own_columns.reshape(batch.values.shape)
        component, pair = np.nonzero(own_columns >= 0)
        where = own_columns[component, pair, None], batch.rows[component]
        vectors[where] = batch.vectors[component, :, pair]
    return values[chosen], vectors.T

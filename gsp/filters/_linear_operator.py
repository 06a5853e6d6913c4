"""A filter as one of SciPy's linear operators."""

import numpy as np
from scipy.sparse.linalg import LinearOperator

from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array, Normalization
from gsp.calculus import measure_of
from gsp.filters._filtering import GraphLike, aligned, analyse, prepare
from gsp.filters._plan import check_request
from gsp.spectral import Response, Spectrum, filtering_basis


def as_operator(
    graph: GraphLike,
    response: Response,
    *,
    rtol: float = 1e-10,
    normalization: Normalization | None = None,
) -> LinearOperator:
    """Return the filter g(L) as a linear operator, for SciPy's solvers.

    A product with it is `apply_filter`. Under ``"random_walk"`` the matrix is not symmetric: its
    transpose is D g(L) D⁻¹. That suits ``gmres``, ``lsqr`` and ``eigs``, while ``cg`` and ``eigsh``
    need one of the other normalizations.

    Parameters
    ----------
    graph : Graph, Operator or Spectrum
    response : callable
    rtol, normalization
        As for `apply_filter`. Keep `rtol` below the tolerance of the solver.

    Returns
    -------
    (n, n) LinearOperator

    Examples
    --------
    Undo a blur:

    >>> from scipy.sparse.linalg import gmres
    >>> blur = gsp.filters.as_operator(gsp.graphs.path(4), gsp.filters.heat(1))
    >>> gmres(blur, blur @ [1, 2, 4, 8])[0]
    array([1., 2., 4., 8.])
    """
    request = check_request(rtol)
    bank, normalization = prepare(graph, [response], normalization)
    if isinstance(graph, Spectrum):
        n, measure = len(graph.vectors), filtering_basis(graph, response).measure
    else:
        n, measure = graph.n_nodes, measure_of(graph, normalization)
    weights = np.ones(n) if measure is None else measure

    @ignoring_underflow
    def product(x: Array) -> Array:
        if np.iscomplexobj(x):
            return product(x.real) + 1j * product(x.imag)
        filtered: Array = analyse(graph, aligned(graph, x), bank, request, normalization)[0]
        return filtered

    def transposed_product(x: Array) -> Array:
        column = weights.reshape(n, *[1] * (x.ndim - 1))
        return column * product(np.asarray(x) / column)

    product(np.empty((n, 0)))  # a bad response is refused now, and not inside a solver
    return LinearOperator(
        (n, n),
        matvec=product,
        matmat=product,
        rmatvec=transposed_product,
        rmatmat=transposed_product,
        dtype=np.float64,
    )

"""Upper bounds on the eigenvalues of the p-Laplacian, by Hölder's inequality on each edge."""

from typing import Literal

import numpy as np

from gsp._util.checks import check_choice, check_no_overflow, check_p, ignoring_underflow
from gsp._util.typing import Normalization
from gsp.calculus import check_normalization, meaning_of
from gsp.graphs import Graph, check_graph, neighbour_counts
from gsp.p_spectrum._problem import Eigenproblem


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

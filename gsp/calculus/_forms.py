"""What spectra and filters ask of a graph or an `Operator`. Only here are the two told apart.

Both pose an eigenproblem A v = λ M v with a diagonal M. Solvers work on its symmetric form
M^(-1/2) A M^(-1/2). A graph has two of those, each named by a normalization, and an operator one.
"""

# ruff: noqa: SLF001

import numpy as np

from gsp._kernels.products import Csr
from gsp._util.typing import Array, Normalization
from gsp.calculus._definiteness import rows_sum_to_zero
from gsp.calculus._directed import Matrix, SparseMinusRankTwo, scaled_matrix
from gsp.calculus._matrices import laplacian
from gsp.calculus._normalization import (
    check_normalization,
    meaning_of,
    node_measure,
    node_scaling,
    symmetric_form,
)
from gsp.calculus._symmetric_operator import Operator, couplings
from gsp.graphs import Graph, check_domain, per_domain


def form_of(
    graph: Graph | Operator, normalization: Normalization, default: Normalization = "symmetric"
) -> Normalization:
    """Check a public function's graph and normalization, and name their symmetric form."""
    if isinstance(check_domain(graph), Graph):
        return symmetric_form(normalization)
    if check_normalization(normalization) != default:
        raise ValueError(
            f"An Operator is used as it is, so {normalization=} does not apply. Leave it out. To "
            "normalize, pass it to Operator.from_signed or from_directed, or give masses."
        )
    return "symmetric"


def matrix_of(graph: Graph | Operator, form: Normalization) -> Matrix:
    """The symmetric form. Only read it."""
    if isinstance(graph, Operator):
        return _symmetrised(graph)
    return laplacian(graph, normalization=form)


@per_domain
def _symmetrised(operator: Operator) -> Matrix:
    mass = operator._mass
    return operator.matrix if mass is None else scaled_matrix(operator.matrix, mass**-0.5)


def n_entries(graph: Graph | Operator) -> int:
    """About how many numbers a product with the matrix reads."""
    return int((graph.matrix if isinstance(graph, Operator) else graph._matrix).nnz)


def measure_of(graph: Graph | Operator, normalization: Normalization) -> Array | None:
    """ν, which weights inner products. √ν takes signals to the symmetric form. None means 1."""
    if isinstance(graph, Operator):
        return graph._mass
    has_measure = meaning_of(normalization).measures_by_degree
    return node_measure(graph, normalization) if has_measure else None


def root_masses(graph: Graph | Operator, form: Normalization) -> Array:
    """The diagonal of √M."""
    if isinstance(graph, Operator):
        return np.sqrt(graph.mass)
    return 1 / node_scaling(graph, form)


@per_domain
def is_laplacian(graph: Graph | Operator) -> bool:
    """Whether A is a sparse D - W with W ≥ 0, so that `root_masses` are the null vectors."""
    if not isinstance(graph, Operator):
        return True
    has_weights = graph._pair is None and couplings(graph).data.min(initial=0) >= 0
    return bool(has_weights) and rows_sum_to_zero(graph._matrix)


def eigenvalue_ceiling(graph: Graph | Operator, matrix: Matrix | Csr) -> float:
    """Gershgorin's bound on the spectrum, given the symmetric form with its rows in any order."""
    if isinstance(matrix, SparseMinusRankTwo):  # a Laplacian too, but a dense one
        return 2 * float(matrix.diagonal().max())
    if is_laplacian(graph):  # only the entries on the diagonal are positive
        return 2 * float(matrix.data.max(initial=0))
    return float(abs(matrix_of(graph, "symmetric")).sum(axis=1).max(initial=0))

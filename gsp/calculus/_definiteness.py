"""The check that a user's symmetric matrix is positive semi-definite."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from gsp._linalg import gauss_rule, on_kernels, recurrence
from gsp._util.progress import progress
from gsp._util.typing import Array, Node
from gsp.calculus._matrices import scaled

_EPS = float(np.finfo(float).eps)
_SUM_ROUNDING = 8  # a sum counts as zero below this many eps times the sizes of its terms
_NEGLIGIBLE = 1e-13  # an eigenvalue above minus this share of the largest is a rounded zero
_DENSE_NODES = 1000  # up to here, all eigenvalues take a fraction of a second
_LANCZOS_STEPS = 1000  # they find an eigenvalue below -3e-4 λ_max, but for a chance of 1e-9


def semi_definite(matrix: sp.csr_array, precision: np.dtype, ids: Sequence[Node]) -> sp.csr_array:
    """Refuse a matrix with a negative eigenvalue, and repair one that float32 rounding caused."""
    _check_diagonal(matrix, ids)
    eps = float(np.finfo(precision).eps)
    if eps > _EPS and rows_sum_to_zero(matrix, eps):
        matrix = matrix - sp.diags_array(matrix.sum(axis=1))
    if _is_dominant(matrix):
        return matrix
    if eps > _EPS:  # enough to outweigh the rounding of the whole row
        matrix = matrix + sp.diags_array(eps * abs(matrix).sum(axis=1))
    # A unit diagonal keeps the signs of the eigenvalues, and puts all rows on one scale.
    root = np.sqrt(matrix.diagonal())
    values = _eigenvalue_estimates(scaled(matrix, 1 / np.where(root > 0, root, 1)), root)
    if values[0] < -_NEGLIGIBLE * values[-1]:
        raise ValueError(
            "matrix is not positive semi-definite: scaled to a unit diagonal, it has a negative "
            f"eigenvalue of {values[0]:.3g} or less. If that is rounding, add as large a share of "
            "the diagonal to it. For the weights of a signed graph, use Operator.from_signed."
        )
    return matrix


def rows_sum_to_zero(matrix: sp.csr_array, eps: float = _EPS) -> bool:
    """Whether a constant is a null vector, up to rounding."""
    return bool(np.all(abs(matrix.sum(axis=1)) <= _SUM_ROUNDING * eps * abs(matrix).sum(axis=1)))


def _check_diagonal(matrix: sp.csr_array, ids: Sequence[Node]) -> None:
    diagonal = matrix.diagonal()
    impossible = (diagonal <= 0) & (np.diff(matrix.indptr) > 0)
    if not impossible.any():
        return
    row = impossible.argmax()
    if diagonal[row] < 0:
        cause = f"is negative, {diagonal[row]:.6g}, at node {ids[row]!r}."
        remedy = "If its sign is the opposite, as that of libigl's cotmatrix is, pass -matrix."
    else:
        cause = f"is zero at node {ids[row]!r}, whose row is not."
        remedy = "For the weights of edges, use gsp.Graph or Operator.from_signed."
    raise ValueError(f"matrix is not positive semi-definite: its diagonal {cause} {remedy}")


def _is_dominant(matrix: sp.csr_array) -> bool:
    """Whether each diagonal entry outweighs the rest of its row, which is proof enough."""
    sizes = abs(matrix).sum(axis=1)
    return bool(np.all(2 * matrix.diagonal() >= (1 - _SUM_ROUNDING * _EPS) * sizes))


def _eigenvalue_estimates(matrix: sp.csr_array, smooth: Array) -> Array:
    """Ascending values within the range of the spectrum, and close to both of its ends."""
    n = len(smooth)
    if n <= _DENSE_NODES:
        return np.linalg.eigvalsh(matrix.toarray())
    # The lowest eigenvector is often nearly constant, and is then found however small its value.
    start = np.random.default_rng(0).standard_normal(n) + smooth / smooth.mean()
    steps = recurrence(on_kernels(matrix), start, _LANCZOS_STEPS)
    return gauss_rule(progress(steps, "Semi-definiteness"))[0]

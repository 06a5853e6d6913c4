"""Chung's Laplacian of a directed graph (2005).

In the long run a random walk P spends the share φ_i of its time at node i, and so φ_i P_ij of its
steps go along the arc i → j. The mean of that flow in the two directions is an undirected graph
with the degrees φ, whose Laplacian is Φ - (ΦP + PᵀΦ)/2.
"""

from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from gsp._linalg import on_kernels
from gsp._util.checks import check_number
from gsp._util.limits import check_memory, warn
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus._matrices import scaled, signed_laplacian

_TELEPORT = 0.05  # the chance of a jump, as in NetworkX
_BALANCE = 1e-12  # by how much a node's inflow may differ from its outflow, relative to either
_FACTOR_NODES = 1000  # up to here an LU factor is quick for any graph
_SURVEY_STEPS = 100  # of the walk, to find a node that it visits often
_ROUNDS = 6  # of refinement. Two are usual, and each further one reaches lighter nodes
_ROUND_RTOL = 1e-8
_ROUND_ITERATIONS = 500  # if that is too few, the graph has bottlenecks, and a factor stays sparse
_SWEEPS = 30  # before each round: they carry values from heavy nodes to light ones
_REMEDY = "Pass a larger teleport, such as teleport=0.05."


class SparseMinusRankTwo(LinearOperator):
    """S - (a bᵀ + b aᵀ), for a sparse symmetric S and the two columns a and b of `pair`.

    Teleportation joins every pair of nodes, and gives a Laplacian of this form.
    """

    def __init__(self, sparse: sp.csr_array, pair: Array) -> None:
        super().__init__(np.float64, sparse.shape)
        self.sparse = sparse
        self.pair = pair

    @property
    def nnz(self) -> int:
        """How many numbers a product reads."""
        return int(self.sparse.nnz + 2 * self.pair.size)

    def diagonal(self) -> Array:
        """The (n,) entries on the diagonal."""
        return self.sparse.diagonal() - 2 * self.pair.prod(axis=1)

    def toarray(self) -> Array:
        """The dense (n, n) matrix."""
        n = len(self.pair)
        check_memory(24 * n**2, f"A dense matrix of {n:,} nodes", "Multiply by it instead.")
        outer = np.outer(*self.pair.T)
        return self.sparse.toarray() - (outer + outer.T)

    def _matmat(self, x: Array) -> Array:
        if x.dtype.kind == "c":
            return self._matmat(x.real) + 1j * self._matmat(x.imag)
        x = np.asarray(x, np.float64)
        return on_kernels(self.sparse) @ x - self.pair @ (self.pair.T @ x)[::-1]

    _matvec = _matmat

    def _adjoint(self) -> Self:
        return self


Matrix: TypeAlias = sp.csr_array | SparseMinusRankTwo


def scaled_matrix(matrix: Matrix, factors: Array) -> Matrix:
    """F A F, for F = diag(factors)."""
    if isinstance(matrix, SparseMinusRankTwo):
        return SparseMinusRankTwo(scaled(matrix.sparse, factors), factors[:, None] * matrix.pair)
    return scaled(matrix, factors)


def chung_laplacian(weights: sp.csr_array, teleport: float | None) -> tuple[Matrix, Array]:
    """Φ - (ΦP + PᵀΦ)/2, and φ."""
    teleport = _checked_teleport(teleport, weights)
    n = weights.shape[0]
    out_degrees = weights.sum(axis=1)
    walk = weights.copy()
    walk.data = (1 - teleport) * (weights.data / np.repeat(out_degrees, np.diff(weights.indptr)))
    # With teleportation, φ is in proportion to the visits between two jumps.
    visits = _expected_visits(walk, np.ones(n)) if teleport else _visits_between_returns(walk)
    stationary = visits / visits.sum()

    flow = sp.diags_array(stationary) @ walk
    undirected = sp.csr_array((flow + flow.T) / 2)
    laplacian = signed_laplacian(undirected - sp.diags_array(undirected.diagonal()))
    if not teleport:
        return laplacian, stationary
    # Jumps leave node i at the rate 2 a_i, for a node that is drawn from b.
    a = stationary * np.where(out_degrees > 0, teleport, 1) / 2
    b = np.full(n, 1 / n)
    jump_degrees = sp.diags_array(a + a.sum() * b, format="csr")
    return SparseMinusRankTwo(laplacian + jump_degrees, np.column_stack([a, b])), stationary


def _checked_teleport(teleport: float | None, weights: sp.csr_array) -> float:
    from scipy.sparse.csgraph import connected_components

    is_strongly_connected = connected_components(weights, connection="strong")[0] == 1
    if teleport is None:
        return 0.0 if is_strongly_connected else _TELEPORT
    teleport = check_number("teleport", teleport, least=0, most=1)
    if not (teleport or is_strongly_connected):
        raise ValueError(
            "The graph is not strongly connected, so teleport must be positive: without jumps the "
            "walk would never return to some nodes."
        )
    return teleport


def _visits_between_returns(walk: sp.csr_array) -> Array:
    """How often the walk visits each node before it is back home: a multiple of φ.

    Home is a node that is visited often: the chance of returning to a rare one would underflow.
    """
    shares = np.ones(walk.shape[0])
    for _ in range(_SURVEY_STEPS):
        shares = (shares + shares @ walk) / 2  # a lazy walk, which cannot oscillate
    is_home = np.arange(len(shares)) == shares.argmax()
    until_home = walk @ sp.diags_array(1.0 * ~is_home)
    return _expected_visits(until_home, 1.0 * is_home, shares / shares.max())


def _expected_visits(walk: sp.csr_array, starts: Array, guess: Array | None = None) -> Array:
    """Solve x = starts + Qᵀx for a walk Q that ends, with a small relative error at every node."""
    arrivals = sp.csr_array(walk.T)
    if len(starts) > _FACTOR_NODES:
        visits = _by_refinement(arrivals, starts, starts if guess is None else guess)
        if visits is not None:
            return visits
    visits = _by_factor(arrivals, starts)
    if not visits.min() > np.finfo(float).tiny * visits.sum():
        raise ValueError(
            f"The walk visits some nodes too rarely for floating point to tell how often. {_REMEDY}"
        )
    misfit = abs(_imbalance(arrivals, starts, visits)).max()
    if misfit > _BALANCE:
        warn(f"The walk's stationary flow is out of balance by {misfit:.1e} at a node. {_REMEDY}")
    return visits


def _imbalance(arrivals: sp.csr_array, starts: Array, visits: Array) -> Array:
    return (starts + arrivals @ visits) / visits - 1


@np.errstate(all="ignore")  # a breakdown leaves the work to the factor
def _by_refinement(arrivals: sp.csr_array, starts: Array, visits: Array) -> Array | None:
    """BiCGSTAB for the relative correction at each node. None if that does not converge."""

    def relative_balance(change: Array) -> Array:
        return change - arrivals @ (visits * change) / visits

    system = LinearOperator(arrivals.shape, relative_balance, dtype=float)
    for _ in progress(range(_ROUNDS), "Stationary distribution"):
        for _ in range(_SWEEPS):
            visits = (visits + starts + arrivals @ visits) / 2
        imbalance = _imbalance(arrivals, starts, visits)
        misfit = abs(imbalance).max()
        if misfit <= _BALANCE:
            return visits
        change, failure = bicgstab(
            system, imbalance / misfit, rtol=_ROUND_RTOL, maxiter=_ROUND_ITERATIONS
        )
        if failure:
            break
        visits = visits * np.maximum(1 + misfit * change, _ROUND_RTOL)
    return None


def _by_factor(arrivals: sp.csr_array, starts: Array) -> Array:
    """Without exchanges of rows, elimination subtracts only on the diagonal."""
    system = sp.eye_array(len(starts), format="csc") - arrivals.tocsc()
    options = {"SymmetricMode": True}
    try:
        factor = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    except RuntimeError:  # singular to rounding
        return np.zeros(len(starts))
    return factor.solve(starts)

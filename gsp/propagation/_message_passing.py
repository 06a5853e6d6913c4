"""The pGNN iteration, and the linear operator that it applies at a given signal.

The minimiser of S_p(F) + μ‖F - X‖² satisfies Δ_p F + κ (F - X) = 0, with κ = 2μ/p. With the edge
weights M_ij = w_ij ‖∇F[i, j]‖^(p-2) frozen at the current F, that equation is linear:

    (diag(s) - D^(-1/2) M D^(-1/2) + κ) F = κ X,    s_i = Σ_j M_ij / d_i.

A step of message passing is one Jacobi sweep on it. The factor ‖∇F[i, j]‖^(p-2) is called the
*diffusivity* of an edge, as in nonlinear diffusion.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
import scipy.sparse as sp

from gsp._kernels import message
from gsp._util.checks import (
    check_count,
    check_no_overflow,
    check_number,
    check_p,
    ignoring_underflow,
)
from gsp._util.progress import progress
from gsp._util.typing import Array, Signal
from gsp.calculus import fused, network_of, stencil_of
from gsp.graphs import Graph, as_signal, check_graph, entry_rows, neighbour_counts, stored_adjacency

_RELATIVE_EPS = 1e-4  # of the typical gradient: it matters only between equal neighbours


@dataclass(frozen=True, eq=False, repr=False)
class MessageWeights:
    """The weights of one step F ← α D^(-1/2) M D^(-1/2) F + β X.

    Attributes
    ----------
    M : (n, n) csr_array
        Symmetric, with a zero diagonal.
    alpha, beta : (n,) ndarray
    eps : float
        The smoothing that was used.
    """

    M: sp.csr_array
    alpha: Array
    beta: Array
    eps: float

    def __repr__(self) -> str:
        return f"MessageWeights({len(self.alpha):,} nodes, eps={self.eps:.3g})"


@ignoring_underflow
def message_passing(
    graph: Graph, x: Signal, *, p: float, mu: float, steps: int, eps: float | None = None
) -> Array:
    r"""Run the p-Laplacian message passing of Fu, Zhao and Bian (2022), from F = X.

    .. math:: F \leftarrow \alpha D^{-1/2} M D^{-1/2} F + \beta X

    M, α and β are the `message_weights` of the current F. The fixed point minimises
    S_p(F) + μ‖F - X‖², smoothed by ε. This function takes the given number of steps and makes no
    claim to have reached it: the iteration converges for p ≤ 2, slowly near p = 1, and can cycle
    for p > 2 when μ is small.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
    p : float
        At least 1.
    mu : float
        Positive. A larger μ keeps F closer to X.
    steps : int
        The number of steps.
    eps : float, optional
        Gradients count as √(‖∇F‖² + ε²), which keeps M finite where neighbours are equal. By
        default 1e-4 times the root-mean-square gradient of x, or 1e-4 if that is zero.

    Returns
    -------
    ndarray of the shape of x

    Examples
    --------
    At p = 2 the limit is μ(L + μI)⁻¹X:

    >>> edge = gsp.Graph.from_edges([(0, 1)])
    >>> gsp.message_passing(edge, [1, 0], p=2, mu=1, steps=1)
    array([0.5, 0.5])
    >>> gsp.message_passing(edge, [1, 0], p=2, mu=1, steps=50)
    array([0.6667, 0.3333])
    """
    x = as_signal(graph, x)
    p = check_p(p)
    kappa = fidelity(p, mu)
    steps = check_count("steps", steps)
    eps = smoothing(graph, x, p, eps)
    return iterate(graph, x, x, p, kappa, eps, steps) if steps else x.copy()


@ignoring_underflow
def message_weights(
    graph: Graph, x: Signal, *, p: float, mu: float, eps: float | None = None
) -> MessageWeights:
    r"""Return the weights that message passing uses at the signal x.

    .. math::

        M_{ij} = w_{ij} (\|(\nabla x)[i, j]\|^2 + \varepsilon^2)^{(p-2)/2}, \quad
        \alpha_i = 1 \Big/ \Big( \sum_j M_{ij} / d_i + 2\mu / p \Big), \quad
        \beta_i = (2\mu / p) \, \alpha_i

    Self-loops are left out of M: their gradient is zero, so for p < 2 they would freeze their node.

    Parameters
    ----------
    graph, x, p, mu, eps
        As for `message_passing`.

    Returns
    -------
    MessageWeights
        In float64.

    Examples
    --------
    >>> weights = gsp.message_weights(gsp.Graph.from_edges([(0, 1)]), [4, 0], p=1, mu=0.375)
    >>> weights.M.toarray()
    array([[0.  , 0.25],
           [0.25, 0.  ]])
    >>> weights.alpha, weights.beta
    (array([1., 1.]), array([0.75, 0.75]))
    """
    x = as_signal(graph, x)
    p = check_p(p)
    kappa = fidelity(p, mu)
    eps = smoothing(graph, x, p, eps)
    diffusivity = diffusivities(graph, x, p, eps)
    alpha = 1 / (cutoffs(graph, diffusivity) + kappa)
    weights = _on_entries(graph, stored_adjacency(graph).data * diffusivity)
    return MessageWeights(weights, alpha, kappa * alpha, eps)


@ignoring_underflow
def frozen_laplacian(
    graph: Graph, x: Signal, *, p: float, eps: float | None = None
) -> sp.csr_array:
    r"""Return the linear operator that Δ_p is when its edge weights are frozen at x.

    .. math:: L_x = \operatorname{diag}(s) - D^{-1/2} M D^{-1/2}, \qquad s_i = \sum_j M_{ij} / d_i

    It is symmetric and positive semi-definite, and L_x x tends to Δ_p x as ε falls to zero.

    Parameters
    ----------
    graph, x, p, eps
        As for `message_passing`.

    Returns
    -------
    (n, n) csr_array

    Examples
    --------
    >>> path, x = gsp.Graph.from_edges([(0, 1), (1, 2)]), [1, 2, 4]
    >>> np.allclose(gsp.frozen_laplacian(path, x, p=3) @ x, gsp.p_laplacian(path, x, p=3))
    True
    """
    x = as_signal(graph, x)
    p = check_p(p)
    diffusivity = diffusivities(graph, x, p, smoothing(graph, x, p, eps))
    stencil = stencil_of(graph, "symmetric", diffusivity.dtype)
    neighbours = _on_entries(graph, diffusivity * (stencil.near * stencil.far))
    return sp.diags_array(cutoffs(graph, diffusivity), format="csr") - neighbours


@ignoring_underflow
def aggregation_entropy(graph: Graph, weights: MessageWeights) -> Array:
    r"""Return the entropy of each node's aggregation weights, in nats.

    .. math:: H_i = -\sum_j a_{ij} \log a_{ij}, \qquad
              a_{ij} \propto \alpha_i M_{ij} / \sqrt{d_i d_j}, \qquad \sum_j a_{ij} = 1

    It is 0 for a node that gives all its weight to one neighbour, or has none. It is at most
    log N_i, for equal weights on its N_i neighbours.

    Parameters
    ----------
    graph : Graph
    weights : MessageWeights
        From `message_weights`, at a signal or at a hidden state of a trained pGNN.

    Returns
    -------
    (n,) ndarray

    Examples
    --------
    The middle of a path follows the neighbour that is like it at p = 1, and both at p = 2:

    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> x = np.sqrt(path.degrees) * [0, 0, 1]
    >>> gsp.aggregation_entropy(path, gsp.message_weights(path, x, p=1, mu=1)).round(2)
    array([0., 0., 0.])
    >>> gsp.aggregation_entropy(path, gsp.message_weights(path, x, p=2, mu=1))
    array([0.    , 0.6931, 0.    ])
    """
    if not isinstance(weights, MessageWeights):
        raise TypeError("weights must be the result of gsp.message_weights.")
    if len(weights.alpha) != check_graph(graph).n_nodes:
        raise ValueError(f"weights has {len(weights.alpha):,} nodes, but graph {graph.n_nodes:,}.")
    entries = weights.M.tocoo()
    received = entries.data / np.sqrt(graph.degrees[entries.col])  # row i's own factors cancel
    totals = np.bincount(entries.row, received)[entries.row]
    shares = np.divide(received, totals, out=np.zeros_like(received), where=totals > 0)
    return np.bincount(entries.row, scipy.special.entr(shares), graph.n_nodes).astype(np.float64)


def fidelity(p: float, mu: float) -> float:
    """κ = 2μ/p, the weight of X in a step."""
    return 2 * check_number("mu", mu, above=0) / p


def smoothing(graph: Graph, x: Array, p: float, eps: float | None) -> float:
    """The ε to use: the default for None, and never so small that it underflows beside x."""
    unit = fused.unit_of(x)
    if eps is None:
        energy = 2 * fused.variation(graph, x / unit, 2.0, "symmetric")
        rms = unit * math.sqrt(energy / neighbour_counts(graph).sum()) if energy else 1.0
        eps = _RELATIVE_EPS * rms
    else:
        eps = check_number("eps", eps, least=0)
        if eps == 0 and p < 2:
            _refuse_zero_gradients(graph, x)
    return max(eps, unit * fused.least_gradient(x.dtype))


def _refuse_zero_gradients(graph: Graph, x: Array) -> None:
    rows, columns = entry_rows(graph), stored_adjacency(graph).indices
    is_flat = (fused.gradient_norms(graph, x) == 0) & (rows != columns)
    if is_flat.any():
        entry = is_flat.argmax()
        edge = graph.nodes[rows[entry]], graph.nodes[columns[entry]]
        raise ValueError(
            f"With eps=0 and p < 2 the edge {edge} has an infinite weight, because the "
            "gradient of x is zero there. Pass a positive eps, or None."
        )


@np.errstate(over="ignore")
def iterate(
    graph: Graph, state: Array, x: Array, p: float, kappa: float, eps: float, steps: int
) -> Array:
    """Take steps from a state of the shape of x, on checked input."""
    # The problem (X/t, κ t^(2-p), ε/t) has the solution F/t, so squares need never overflow.
    unit = max(fused.unit_of(state), 2.0 ** math.floor(math.log2(eps)))
    kappa = float(kappa * np.float64(unit) ** (2 - p))
    eps = eps / unit
    network = network_of(graph, x.dtype)
    counted = progress(range(steps), "Message passing")
    result = message.forward(network, state / unit, x / unit, p, kappa, eps, counted)
    return check_no_overflow("A weight of the message passing", unit * result)


@np.errstate(over="ignore")
def diffusivities(graph: Graph, x: Array, p: float, eps: float) -> Array:
    """M_ij / w_ij on each stored entry, in float64, and zero on self-loops."""
    diffusivity = np.hypot(fused.gradient_norms(graph, x), eps) ** (p - 2)
    diffusivity[entry_rows(graph) == stored_adjacency(graph).indices] = 0
    return check_no_overflow("A weight of the message passing", diffusivity)


def cutoffs(graph: Graph, diffusivity: Array) -> Array:
    """s_i = Σ_j M_ij / d_i: the mean of the `diffusivities` around each node."""
    rows = entry_rows(graph)
    shares = stored_adjacency(graph).data / graph.degrees[rows]
    return np.bincount(rows, shares * diffusivity, graph.n_nodes).astype(np.float64, copy=False)


def _on_entries(graph: Graph, values: Array) -> sp.csr_array:
    """The matrix with these values in place of the weights."""
    matrix = graph.adjacency
    matrix.data = values
    matrix.eliminate_zeros()
    return matrix

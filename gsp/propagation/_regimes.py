"""Proposition 1: the kind of filter that message passing is at each node.

Let v be an eigenvector of the frozen Laplacian, with the eigenvalue λ. The neighbours' part of a
step multiplies v_i by (s_i - λ) / (s_i + κ). So s_i is node i's cut-off frequency.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import (
    check_no_overflow,
    check_number,
    check_p,
    finite_array,
    ignoring_underflow,
)
from gsp._util.typing import Array, Signal
from gsp.calculus import fused
from gsp.graphs import Graph, as_signal, neighbour_counts
from gsp.propagation._message_passing import cutoffs, diffusivities, fidelity, smoothing


@dataclass(frozen=True, eq=False, repr=False)
class Regimes:
    """The filter that one step of message passing applies at each node.

    Attributes
    ----------
    gradient_norm : (n,) ndarray
        G_i = √(‖∇x(i)‖² + ε²).
    cutoff : (n,) ndarray
        s_i, the frequency at which the node's response changes sign.
    band : float
        Λ, the paper's bound on the eigenvalues of Δ_p.
    p, mu, eps : float
        The settings, with the ε that was used.
    """

    gradient_norm: Array
    cutoff: Array
    band: float
    p: float
    mu: float
    eps: float

    @property
    def low_pass(self) -> Array:
        """Where the response keeps its sign on all of [0, Λ]: s_i ≥ Λ.

        The other nodes are "low-high-pass": high frequencies pass too, with their sign flipped.
        """
        return self.cutoff >= self.band

    @property
    def threshold(self) -> float:
        """Λ^(1/(p-2)), the gradient norm at which Proposition 1 changes its verdict.

        It is infinite at p = 2, where no node is low-pass.
        """
        with np.errstate(over="ignore"):
            return math.inf if self.p == 2 else float(np.float64(self.band) ** (1 / (self.p - 2)))

    @property
    def predicted(self) -> Array:
        """Where Proposition 1 says "low-pass": G_i below `threshold` if p < 2, else above it."""
        if self.p < 2:
            return self.gradient_norm <= self.threshold
        return self.gradient_norm >= self.threshold

    @ignoring_underflow
    def response(self, frequencies: ArrayLike) -> Array:
        """Return each node's gain g_i(λ) = (s_i - λ) / (s_i + 2μ/p).

        Parameters
        ----------
        frequencies : float or (m,) array
            Eigenvalues λ of the `frozen_laplacian`.

        Returns
        -------
        (n,) or (n, m) ndarray

        Examples
        --------
        >>> edge = gsp.Graph.from_edges([(0, 1)])
        >>> gsp.filter_regimes(edge, [1, 0], p=2, mu=1).response([0, 1, 2])
        array([[ 0.5,  0. , -0.5],
               [ 0.5,  0. , -0.5]])
        """
        frequencies = finite_array("frequencies", frequencies)
        cutoff = self.cutoff.reshape(len(self.cutoff), *[1] * frequencies.ndim)
        gain: Array = (cutoff - frequencies) / (cutoff + fidelity(self.p, self.mu))
        return gain

    def __repr__(self) -> str:
        return (
            f"Regimes(p={self.p:g}, {self.low_pass.sum():,} of {len(self.cutoff):,} nodes "
            f"low-pass on [0, {self.band:.4g}], {self.predicted.sum():,} predicted)"
        )


@ignoring_underflow
def filter_regimes(
    graph: Graph, x: Signal, *, p: float, mu: float, eps: float | None = None
) -> Regimes:
    r"""Find the nodes at which message passing is a low-pass filter.

    With M frozen at x, an eigenvector v of the `frozen_laplacian` with eigenvalue λ leaves the
    neighbour part of a step as :math:`g_i(\lambda) v_i`, where

    .. math::

        g_i(\lambda) = \frac{s_i - \lambda}{s_i + 2\mu / p}, \qquad
        s_i = \sum_j \frac{w_{ij}}{d_i} \|(\nabla x)[i, j]\|^{p-2}.

    Node i is low-pass if :math:`s_i \ge \Lambda`. Here :math:`\Lambda = 2^{p-1}`, times the root of
    the largest number of neighbours if p < 2. Proposition 1 of Fu, Zhao and Bian (2022) predicts
    this with :math:`\|\nabla x(i)\|^{p-2}` in place of :math:`s_i`; see `verify_proposition1`.

    The verdict depends on the units of x: scaling x by t scales every s_i by t^(p-2), but not Λ.

    Parameters
    ----------
    graph, x, p, mu, eps
        As for `message_passing`.

    Returns
    -------
    Regimes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> gsp.filter_regimes(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    Regimes(p=1.5, 22 of 34 nodes low-pass on [0, 5.831], 4 predicted)
    """
    x = as_signal(graph, x).astype(np.float64, copy=False)
    p = check_p(p)
    mu = check_number("mu", mu, above=0)
    eps = smoothing(graph, x, p, eps)
    most_neighbours = neighbour_counts(graph).max(initial=1)
    band = np.float64(2) ** (p - 1) * (math.sqrt(most_neighbours) if p < 2 else 1)
    return Regimes(
        gradient_norm=np.hypot(fused.local_variation(graph, x, 2.0, "symmetric"), eps),
        cutoff=cutoffs(graph, diffusivities(graph, x, p, eps)),
        band=float(check_no_overflow("2^(p-1)", np.array(band))),
        p=p,
        mu=mu,
        eps=eps,
    )

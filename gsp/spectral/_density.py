"""The distribution of the eigenvalues, by stochastic Lanczos quadrature."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gsp._linalg import gauss_rule, recurrence
from gsp._util.checks import check_count, check_number, finite_array, ignoring_underflow
from gsp._util.display import picture
from gsp._util.limits import check_memory
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Rng
from gsp.calculus import Operator, eigenvalue_ceiling, form_of
from gsp.graphs import Graph
from gsp.spectral._bound import DENSE_EIGH_NODES, reordered_laplacian
from gsp.spectral._eigenpairs import eigenpairs
from gsp.spectral._spectrum import BAND_EDGE

_RANDOM_SIGNS = 200_000  # in all the probes together, for a standard error of about 0.2 %
_LEAST_PROBES, _MOST_PROBES = 4, 100


@dataclass(frozen=True, eq=False, repr=False)
class Density:
    """The distribution of the eigenvalues, as point masses: tr g(L) ≈ n Σ weight · g(value).

    Attributes
    ----------
    values : (m,) ndarray
        In ascending order.
    weights : (m,) ndarray
        They sum to 1.
    error : float
        How far `cdf` may be off: the quadrature's bound, plus three standard errors of sampling.
        The bound is largest at a much repeated eigenvalue, where the true function jumps.
    """

    values: Array
    weights: Array
    error: float

    @ignoring_underflow
    def cdf(self, at: ArrayLike) -> Array:
        """Return the share of eigenvalues that are at most each given value.

        Examples
        --------
        >>> gsp.spectral_density(gsp.graphs.ring(4)).cdf([0.5, 1.5, 2.5])
        array([0.25, 0.75, 1.  ])
        """
        below = np.searchsorted(self.values * (1 - BAND_EDGE), finite_array("at", at), side="right")
        return np.r_[0, self.weights.cumsum()][below]

    @ignoring_underflow
    def pdf(self, at: ArrayLike, *, bandwidth: float | None = None) -> Array:
        """Return the density at each given value, smoothed by a Gaussian.

        Its standard deviation is `bandwidth`, by default a fiftieth of the largest value.

        Examples
        --------
        >>> gsp.spectral_density(gsp.graphs.ring(4)).pdf([0, 0.5, 1], bandwidth=0.1)
        array([0.9974, 0.    , 1.9947])
        """
        if bandwidth is None:
            bandwidth = self.values[-1] / 50 or 1.0
        bandwidth = check_number("bandwidth", bandwidth, above=0)
        z = np.subtract.outer(finite_array("at", at), self.values) / bandwidth
        return np.exp(-(z**2) / 2) @ self.weights / (bandwidth * math.sqrt(2 * math.pi))

    def __repr__(self) -> str:
        return (
            f"Density(from {self.values[0]:.4g} to {self.values[-1]:.4g}, error {self.error:.2g})"
        )

    def _repr_html_(self) -> str:
        grid = np.linspace(0, self.values[-1] or 1, 200)
        return picture(repr(self), grid, [self.pdf(grid)])


@ignoring_underflow
def spectral_density(
    graph: Graph | Operator,
    *,
    normalization: Normalization = "symmetric",
    steps: int = 100,
    probes: int | None = None,
    rng: Rng = 0,
) -> Density:
    """Estimate how the Laplacian's eigenvalues are distributed, without computing them.

    For a vector z of random signs, zᵀ g(L) z has the mean tr g(L), and Lanczos turns it into a
    Gauss rule (Ubaru, Chen and Saad, 2017). This takes steps · probes products, and memory for a
    few signals. Graphs of up to 300 nodes get their exact eigenvalues.

    Parameters
    ----------
    graph : Graph or Operator
    normalization : {"symmetric", "none", "random_walk"}
    steps : int
        Point masses per probe. The resolution is about λ_max / steps.
    probes : int, optional
        The sampling error is below 1/√(2 n probes). By default from 100 for a small graph to 4
        for a large one.
    rng : int or Generator

    Returns
    -------
    Density

    Examples
    --------
    >>> density = gsp.spectral_density(gsp.graphs.ring(10_000))
    >>> density.cdf([0.5, 1.5]).round(1)
    array([0.3, 0.7])
    """
    form = form_of(graph, normalization)
    n = graph.n_nodes
    if not n:
        raise ValueError("graph has no nodes, and so no eigenvalues.")
    steps = check_count("steps", steps, least=1)
    check_memory(16 * steps**2, f"{steps:,} Lanczos steps", "Take fewer.")
    if probes is None:
        probes = min(max(_RANDOM_SIGNS // n, _LEAST_PROBES), _MOST_PROBES)
    probes = check_count("probes", probes, least=1)
    rng = np.random.default_rng(rng)
    if n <= DENSE_EIGH_NODES:
        return Density(eigenpairs(graph, normalization=form).values, np.full(n, 1 / n), 0.0)

    matrix = reordered_laplacian(graph, form).matrix
    rules = [
        gauss_rule(recurrence(matrix, rng.choice([-1.0, 1.0], n), steps))
        for _ in progress(range(probes), "Spectral density")
    ]
    # A Gauss rule's distribution is within one weight of the true one (Chebyshev and Markov).
    quadrature_error = np.mean([weights.max() for _, weights in rules])
    standard_error = 1 / math.sqrt(2 * n * probes)
    error = quadrature_error + 3 * standard_error
    values, weights = np.hstack(rules)
    order = np.argsort(values)
    values = np.clip(values[order], 0, eigenvalue_ceiling(graph, matrix))
    return Density(values, weights[order] / probes, float(error))

"""The gradients of g(L) x, with g as a Chebyshev series Σ c_k T_k(A) in A = 2L/bound - I.

Given the gradient b for the result, Clenshaw's recurrence β_k = c_k b + 2A β_(k+1) - β_(k+2) runs
down from the last term. With t_k = T_k(A) x, the gradients are

    x:  c_0 b + A β_1 - β_2        c_k:  ⟨b, t_k⟩        A:  β_1 t_0ᵀ + 2 Σ_(k>1) β_k t_(k-1)ᵀ

The recurrence for t_k runs backwards as well as forwards, so no term is stored.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.polynomial.chebyshev import chebder, chebval

from gsp._linalg import on_kernels
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import laplacian
from gsp.filters import chebyshev_coefficients, fitted
from gsp.graphs import Graph, stored_adjacency
from gsp.spectral import Response, spectral_bound

_LONGEST_SLOPE_SERIES = (
    2**13
)  # beyond it, k² times the rounding of a coefficient is no longer small
_LOOK_AHEAD = 4  # a series is cut only where this many times its terms have been seen
_NOISE = 2 * np.finfo(float).eps  # in a coefficient, beside the peak of the response
_SLOPE_SAMPLES = np.cos(np.linspace(0, np.pi, 257))


class FilterGradients(NamedTuple):
    """The gradients for the signal, for the gains at some points, and perhaps for the matrix L."""

    x: Array
    gains: Array | None
    entries: Array | None  # of L, where the adjacency matrix has them
    diagonal: Array | None


@dataclass(frozen=True, eq=False)
class Chebyshev:
    """The polynomial through the gains at `points`, and the relative error of its gradients."""

    graph: Graph
    form: Normalization
    bound: float
    order: int
    error: float
    for_gains: bool
    for_matrix: bool

    @classmethod
    def of(
        cls,
        graph: Graph,
        form: Normalization,
        response: Response,
        sensitivity: Response | None,
        for_matrix: bool,
        rtol: float,
    ) -> Self:
        """A series long enough for the response, its derivative for parameters, and its slope.

        Each may need more terms than the last: a response that starts out as zero needs none.
        """
        bound = spectral_bound(graph, normalization=form) or 1.0
        series = [fitted(g, bound, rtol) for g in (response, sensitivity) if g is not None]
        needs = [(each.order, each.error) for each in series]
        if for_matrix and series[0].error <= rtol:
            needs.append(_order_for_slope(response, bound, series[0].order, series[0].peak, rtol))
        orders, errors = zip(*needs, strict=True)
        order = max(*orders, 1)
        return cls(graph, form, bound, order, max(errors), sensitivity is not None, for_matrix)

    @property
    def points(self) -> Array:
        """The roots of the first polynomial that is left out, from high to low."""
        angles = np.pi * (np.arange(self.order + 1) + 0.5) / (self.order + 1)
        return self.bound * np.cos(angles / 2) ** 2

    def gradients(self, gains: Array, x: Array, b: Array) -> FilterGradients:
        """Those of ⟨b, g(L) x⟩, for (n, channels) arrays."""
        from scipy.fft import dct

        c = dct(gains, 2) / len(gains)
        c[0] /= 2
        matrix = laplacian(self.graph, normalization=self.form)
        shifted = on_kernels(matrix * (2 / self.bound) - sp.eye_array(len(x), format="csr"))
        pattern = on_kernels(stored_adjacency(self.graph))

        for_gains = None
        if self.for_gains or self.for_matrix:
            lower, upper = x, shifted @ x  # t_(k-1) and t_k
            moments = [np.vdot(b, lower), np.vdot(b, upper)]
            for _ in progress(range(self.order - 1), "Chebyshev"):
                lower, upper = upper, 2 * (shifted @ upper) - lower
                moments.append(np.vdot(b, upper))
            for_gains = dct(moments, 3) / len(gains)  # the transpose of the map from gains to c

        entries, diagonal = np.zeros(len(pattern.data)), np.zeros(len(x))
        beta, previous = np.zeros_like(b), np.zeros_like(b)
        for k in progress(range(self.order, 0, -1), "Chebyshev"):
            beta, previous = c[k] * b + 2 * (shifted @ beta) - previous, beta
            if self.for_matrix:
                factor = min(k, 2) * 2 / self.bound
                entries += factor * pattern.sampled_product(beta, lower)
                diagonal += factor * np.vecdot(beta, lower)
                lower, upper = 2 * (shifted @ lower) - upper, lower
        for_x = c[0] * b + shifted @ beta - previous
        if self.for_matrix:
            return FilterGradients(for_x, for_gains, entries, diagonal)
        return FilterGradients(for_x, for_gains, None, None)


def _order_for_slope(
    response: Response, bound: float, order: int, peak: float, rtol: float
) -> tuple[int, float]:
    """The order at which the derivative for the matrix meets rtol, and the error reached.

    That derivative of T_k has the norm k², so the error is at most 2 Σ k² |c_k| over the terms left
    out. It is measured against the largest slope of the response, or its peak if that is more.
    """
    while True:
        order = 2 * order + 8
        c = chebyshev_coefficients(response, min(_LOOK_AHEAD * order, 10**5), bound=bound)
        c[abs(c) < _NOISE * peak] = 0
        scale = max(peak, abs(chebval(_SLOPE_SAMPLES, chebder(c))).max())
        tails = np.cumsum((np.arange(len(c)) ** 2 * abs(c))[::-1])[::-1]
        errors = 2 * tails[1 : order + 2] / scale
        if errors[-1] <= rtol:
            least = int(np.argmax(errors <= rtol))
            return least, float(errors[least])
        if order > _LONGEST_SLOPE_SERIES:
            return order, float(errors[-1])

"""Couplings for large graphs, without eigenvectors: Q(ω) = w(L) D⁻¹ w(L).

In each band the whitening filter w is a quadratic, and D holds a variance for each sensor. The
likelihood of w needs only the moments ⟨Lʲc, Lᵏc⟩ of the data and the density of the eigenvalues.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.polynomial.polynomial import polyvander

from gsp._kernels.products import Csr
from gsp._linalg import on_kernels
from gsp._util.typing import Array
from gsp.calculus import laplacian
from gsp.graphs import Graph
from gsp.restoration._bands import Bands, Blend
from gsp.spectral import spectral_density

_DEGREE = 2
_LANCZOS_STEPS = 30  # log w is smooth, so a coarse density integrates it well
_POWER_FLOOR = 1e-4  # of a band's mean, which bounds the condition of Q
_MOST_STEPS = 100
_SETTLED = 1e-4  # Newton's decrement


class PolynomialFamily(NamedTuple):
    """The Laplacian, and what the likelihood and the diagonal of a polynomial in it depend on."""

    matrix: Csr
    eigenvalue_powers: Array  # λʲ at the points of a quadrature rule
    eigenvalue_weights: Array
    entrywise_products: dict[tuple[int, int], sp.csr_array]  # Lʲ ∘ Lᵏ, for j ≤ k

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """The graph must have no hubs, since L² is formed."""
        matrix = laplacian(graph, normalization="none").astype(np.float32)
        density = spectral_density(graph, normalization="none", steps=_LANCZOS_STEPS, probes=4)
        # Zero is always an eigenvalue. Its point keeps w positive for the smoothest signals.
        values = np.r_[0, density.values]
        weights = np.r_[1 / graph.n_nodes, density.weights]
        powers = [sp.eye_array(graph.n_nodes, dtype=np.float32, format="csr")]
        for _ in range(_DEGREE):
            powers.append(powers[-1] @ matrix)
        pairs = combinations_with_replacement(range(_DEGREE + 1), 2)
        products = {(j, k): powers[j] * powers[k] for j, k in pairs}
        return cls(on_kernels(matrix), polyvander(values, _DEGREE), weights, products)

    @property
    def learns_covariance(self) -> bool:
        """That would take an n by n matrix."""
        return False

    def fit(
        self, coefficients: Array, bands: Bands, trust: Array, blend: Blend
    ) -> "PolynomialCoupling":
        """Estimate w and then D, in each band."""
        n = len(coefficients)
        powers = [coefficients]
        for _ in range(_DEGREE):
            powers.append(self.matrix @ powers[-1])
        products = [[np.einsum("it,it->t", a, b, dtype=float) for a in powers] for b in powers]
        del powers
        moments = np.array(products) @ bands.shares / (n * bands.counts)
        taps = np.column_stack([self._most_likely(band) for band in moments.T]).astype(np.float32)
        whitened = _filtered(self.matrix, taps @ bands.shares.T, coefficients)
        variances = bands.sensor_variances(whitened**2 @ bands.shares, trust)
        return PolynomialCoupling(self, bands, taps, (1 / variances).astype(np.float32))

    def _most_likely(self, moments: Array) -> Array:
        """The coefficients w that minimise wᵀ M w / 2 - mean log w(λ), a convex function."""
        powers = self.eigenvalue_powers
        weights = self.eigenvalue_weights
        white_moments = (powers.T * weights) @ powers
        moments = moments + _POWER_FLOOR * max(moments[0, 0], 1) * white_moments
        taps = np.eye(_DEGREE + 1)[0] / np.sqrt(moments[0, 0])
        for _ in range(_MOST_STEPS):
            relative = powers / (powers @ taps)[:, None]
            gradient = moments @ taps - weights @ relative
            curvature = moments + (relative.T * weights) @ relative
            step = np.linalg.lstsq(curvature, gradient)[0]  # singular if eigenvalues are few
            if gradient @ step < _SETTLED**2:
                break
            # No gain may fall by more than half, so all stay positive.
            taps = taps - step / max(1, 2 * (relative @ step).max())
        return taps


class PolynomialCoupling(NamedTuple):
    """w and D⁻¹ for each band. A frequency between two bands gets their weighted mean."""

    family: PolynomialFamily
    bands: Bands
    taps: Array  # (degree + 1, bands)
    sensor_precisions: Array  # (sensors, bands)

    def times(self, coefficients: Array) -> Array:
        """Q(ω) times each column."""
        whitened = self._whiten(coefficients)
        whitened *= self.sensor_precisions @ self.bands.shares.T
        return self._whiten(whitened)

    def draw(self, rng: np.random.Generator) -> Array:
        """A normal table whose columns have the covariances Q(ω)."""
        table = np.sqrt(self.sensor_precisions @ self.bands.shares.T)
        table *= rng.standard_normal(table.shape, np.float32)
        return self._whiten(table)

    def diagonal(self) -> Array:
        """Q_ii = Σ_l w(L)_il² / D_l, expanded in the powers of L."""
        taps = self.taps @ self.bands.shares.T
        diagonal = np.zeros((len(self.sensor_precisions), taps.shape[1]), np.float32)
        for (j, k), product in self.family.entrywise_products.items():
            weights = taps[j] * taps[k] * (1 if j == k else 2)
            diagonal += (product @ self.sensor_precisions) @ (self.bands.shares.T * weights)
        return diagonal

    def _whiten(self, table: Array) -> Array:
        return _filtered(self.family.matrix, self.taps @ self.bands.shares.T, table)


def _filtered(matrix: Csr, taps: Array, table: Array) -> Array:
    """Σ_j taps[j] Lʲ table by Horner's rule, with its own taps for each column."""
    result = taps[-1] * table
    for tap in taps[-2::-1]:
        result = matrix @ result
        result += tap * table
    return result

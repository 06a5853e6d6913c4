"""The gradients of g(L) x, from the eigendecomposition L = V diag(λ) Vᵀ.

Given the gradient b for the result, that for L is V (F ∘ (Vᵀb)(Vᵀx)ᵀ) Vᵀ, with the divided
differences F_ij = (g_i - g_j) / (λ_i - λ_j), and the slope of g where λ_i = λ_j. This formula of
Daleckii and Krein holds for repeated eigenvalues too, at which eigenvectors have no derivative.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Normalization
from gsp.graphs import Graph, entry_rows, per_graph, stored_adjacency
from gsp.spectral import Response, Spectrum, eigenpairs, gains
from gsp.torch.implicit._chebyshev import FilterGradients

_STEP = 1e-6  # of each eigenvalue: slopes are central differences over it, right to about 1e-10
_CORNER = 1e-7  # of the peak: a second difference of a smooth response stays far below it
_BYTES_PER_SQUARE = 56  # the eigenvectors, and six arrays of their size


@dataclass(frozen=True, eq=False)
class Eigenbasis:
    """A full spectrum, with the slopes of the response if the matrix needs a gradient."""

    graph: Graph
    spectrum: Spectrum
    slopes: Array | None

    @classmethod
    def of(cls, graph: Graph, form: Normalization, response: Response, for_matrix: bool) -> Self:
        """Decompose the Laplacian."""
        advice = 'Use a smooth response, with method="auto".'
        check_memory(_BYTES_PER_SQUARE * graph.n_nodes**2, "An exact filter's gradient", advice)
        spectrum = _full_spectrum(graph, form)
        return cls(graph, spectrum, _slopes(response, spectrum.values) if for_matrix else None)

    @property
    def points(self) -> Array:
        """The eigenvalues."""
        return self.spectrum.values

    def gradients(self, gains: Array, x: Array, b: Array) -> FilterGradients:
        """Those of ⟨b, g(L) x⟩, for (n, channels) arrays."""
        values, vectors = self.spectrum.values, self.spectrum.vectors
        x_hat, b_hat = vectors.T @ x, vectors.T @ b
        for_x = vectors @ (gains[:, None] * b_hat)
        for_gains = np.vecdot(b_hat, x_hat)
        if self.slopes is None:
            return FilterGradients(for_x, for_gains, None, None)

        gaps = np.subtract.outer(values, values)
        divided = np.add.outer(self.slopes, self.slopes) / 2
        are_apart = abs(gaps) > _STEP * values
        np.divide(np.subtract.outer(gains, gains), gaps, out=divided, where=are_apart)
        for_matrix = vectors @ (divided * (b_hat @ x_hat.T)) @ vectors.T
        entries = for_matrix[entry_rows(self.graph), stored_adjacency(self.graph).indices]
        return FilterGradients(for_x, for_gains, entries, for_matrix.diagonal())


@per_graph
def _full_spectrum(graph: Graph, form: Normalization) -> Spectrum:
    return eigenpairs(graph, normalization=form)


def _slopes(response: Response, values: Array) -> Array:
    """The slope at each eigenvalue. One that is zero stays so for any weights, and needs none."""
    below, at, above = (gains(response, values * (1 + shift)) for shift in (-_STEP, 0, _STEP))
    is_abrupt = abs(above - 2 * at + below) > _CORNER * abs(at).max(initial=0)
    if is_abrupt.any():
        warn(
            f"The response has a jump or a corner at the eigenvalue {values[is_abrupt][0]:.6g}, "
            "where the filter has no gradient for the weights. Smooth it, or move its edge."
        )
    return np.divide(above - below, 2 * _STEP * values, out=np.zeros_like(at), where=values > 0)

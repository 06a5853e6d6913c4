"""Couplings for graphs that are small enough to diagonalise: a dense precision in each band.

Three steps whiten a band, each removing what the one before has left:

1. the graph filter W = P(L)^(-1/2), where P is the band's power spectrum on the graph;
2. a variance for each sensor, since some are noisier than others;
3. the correlations R that remain, learned from the data and shrunk towards the identity.

So Q = W D^(-1/2) R⁻¹ D^(-1/2) W. With R = I only the graph links the sensors.

Where the graph is a poor guide, slow bands hold too few coefficients to learn R. Step 1 can then
use the principal components of all bands together, in place of the graph's eigenvectors.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gsp._util.typing import Array
from gsp.graphs import Graph
from gsp.restoration._bands import Bands, Blend
from gsp.spectral import eigenpairs
from gsp.timevertex import fit_log_power, geometric_knots, hats

_KNOT_RATIO = 1.6
_POWER_FLOOR = 1e-5  # of a band's highest, which keeps Q positive definite in float32


class DenseCoupling(NamedTuple):
    """Q(ω) = Σ share of ω in the band · the band's precision."""

    bands: Bands
    whiteners: list[Array]  # F for each band, whose precision is FᵀF
    precisions: Array  # Q(ω) for each of the bands' runs

    @classmethod
    def of(cls, bands: Bands, whiteners: list[Array]) -> Self:
        """Multiply out the precisions."""
        of_bands = np.stack([whitener.T @ whitener for whitener in whiteners])
        shares = bands.shares[[run.start for run in bands.runs]]
        return cls(bands, whiteners, np.tensordot(shares, of_bands, 1))

    def times(self, coefficients: Array) -> Array:
        """Q(ω) times each column."""
        product = np.empty_like(coefficients)
        for run, precision in zip(self.bands.runs, self.precisions, strict=True):
            np.matmul(precision, coefficients[:, run], out=product[:, run])
        return product

    def draw(self, rng: np.random.Generator) -> Array:
        """A normal table whose columns have the covariances Q(ω)."""
        n = len(self.whiteners[0])
        table = np.zeros((n, len(self.bands.shares)), np.float32)
        for (span, shares), whitener in zip(self.bands.windows, self.whiteners, strict=True):
            white = rng.standard_normal((n, len(shares)), np.float32)
            table[:, span] += whitener.T @ (np.sqrt(shares) * white)
        return table

    def diagonal(self) -> Array:
        """The diagonal of each Q(ω), as a column."""
        lengths = [run.stop - run.start for run in self.bands.runs]
        return np.repeat(np.einsum("rii->ir", self.precisions), lengths, axis=1)


class DenseFamily(NamedTuple):
    """The graph's eigenvectors, and the interpolation of a spectrum over their eigenvalues."""

    vectors: Array
    basis: Array

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """Diagonalise the combinatorial Laplacian, whose smoothest signal is a constant."""
        spectrum = eigenpairs(graph, normalization="none")
        knots = geometric_knots(spectrum.values, _KNOT_RATIO)
        return cls(spectrum.vectors.astype(np.float32), hats(spectrum.values, knots))

    @property
    def learns_covariance(self) -> bool:
        """One sensor has no covariance with another."""
        return len(self.vectors) > 1

    def fit(self, coefficients: Array, bands: Bands, trust: Array, blend: Blend) -> DenseCoupling:
        """Estimate the precision of each band."""
        if blend.learns_basis:
            whiteners = self._in_learned_basis(coefficients, bands, trust, blend.graph_weight)
        else:
            whiteners = self._whiteners(coefficients, bands, trust, blend.graph_weight)
        return DenseCoupling.of(bands, whiteners)

    def _in_learned_basis(
        self, coefficients: Array, bands: Bands, trust: Array, graph_weight: float
    ) -> list[Array]:
        """Steps 1 and 2, with the precision of all bands together in the place of the Laplacian."""
        one_band = Bands(bands.shares.sum(axis=1, keepdims=True))
        [whitener] = self._whiteners(coefficients, one_band, trust, graph_weight)
        # In units of what the others cannot predict, all sensors are about equally noisy.
        scaling = np.linalg.norm(whitener, axis=0)
        scaled = (whitener / scaling).astype(float)
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        positions = np.log(values / values[0])
        basis = hats(positions, geometric_knots(positions, _KNOT_RATIO))
        learned = DenseFamily(vectors.astype(np.float32), basis)
        scaling /= scaling.mean()
        whiteners = learned._whiteners(scaling[:, None] * coefficients, bands, trust, np.inf)
        return [whitener * scaling for whitener in whiteners]

    def _whiteners(
        self, coefficients: Array, bands: Bands, trust: Array, graph_weight: float
    ) -> list[Array]:
        """The product of the three steps, in each band."""
        joint = self.vectors.T @ coefficients
        mean_squares = joint**2 @ bands.shares / bands.counts
        filters = [
            self._whitening(*band) for band in zip(mean_squares.T, bands.counts, strict=True)
        ]
        whitened = [
            graph_filter @ (np.sqrt(shares) * coefficients[:, span])
            for (span, shares), graph_filter in zip(bands.windows, filters, strict=True)
        ]
        sums_of_squares = np.column_stack([(band**2).sum(axis=1) for band in whitened])
        deviations = np.sqrt(bands.sensor_variances(sums_of_squares, trust), dtype=np.float32)
        for graph_filter, band, deviation in zip(filters, whitened, deviations.T, strict=True):
            graph_filter /= deviation[:, None]
            band /= deviation[:, None]
        if np.isfinite(graph_weight):
            return _decorrelated(filters, whitened, bands, trust, graph_weight)
        return filters

    def _whitening(self, mean_squares: Array, count: float) -> Array:
        """The matrix P(L)^(-1/2)."""
        floor = _POWER_FLOOR * max(mean_squares.max(), 1)
        log_power = self.basis @ fit_log_power(self.basis, mean_squares + floor, count)
        half = self.vectors * np.exp(-log_power / 4).astype(np.float32)
        return half @ half.T


def _decorrelated(
    filters: list[Array], whitened: list[Array], bands: Bands, trust: Array, graph_weight: float
) -> list[Array]:
    """Follow each filter by one that removes the correlations left in its output."""
    n = len(trust)
    trusted = [np.sqrt(trust, dtype=np.float32)[:, None] * band for band in whitened]
    scatters = np.stack([band @ band.T for band in trusted])
    prior_count = graph_weight * n
    whiteners = []
    for graph_filter, borrowing in zip(filters, bands.borrowing, strict=True):
        count = borrowing @ bands.counts
        scatter = np.tensordot(borrowing.astype(np.float32), scatters, 1).astype(float)
        scatter[np.diag_indices(n)] += prior_count + (1 - trust) * count
        factor = cholesky(scatter / (count + prior_count), lower=True).astype(np.float32)
        whiteners.append(solve_triangular(factor, graph_filter, lower=True))
    return whiteners

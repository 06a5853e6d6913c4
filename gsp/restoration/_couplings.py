"""How sensors move together: their precision Q(ω), in overlapping bands of temporal frequency.

A precision is an inverse covariance. To whiten is to transform data so that their covariance is the
identity, and if F whitens them, their precision is FᵀF.

A graph that is small enough to diagonalise gets a dense precision in each band. Three steps whiten
a band:

1. the graph filter W = P(L)^(-1/2), where P is the band's power spectrum on the graph;
2. a variance for each sensor, since some are noisier than others;
3. the correlations R that remain, learned from the data and shrunk towards the identity.

So Q = W D^(-1/2) R⁻¹ D^(-1/2) W. With R = I only the graph links the sensors.

Where the graph is a poor guide, low-frequency bands hold too few coefficients to learn R. Step 1
can then use the principal components of all bands together, in place of the graph's eigenvectors.

A large graph needs no eigenvectors: Q(ω) = w(L) D⁻¹ w(L).

In each band the whitening filter w is a quadratic, and D holds a variance for each sensor. The
likelihood of w needs only the density of L's eigenvalues, and the moments ⟨Lʲc, Lᵏc⟩ of the data's
cosine coefficients c.

A *family* belongs to a graph, and its `fit` makes a *coupling* from a table in the cosine basis.
There, `trust` weights each sensor, from 0 (all imputed) to 1.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.polynomial.polynomial import polyvander
from scipy.linalg import cholesky, solve_triangular

from gsp._kernels.products import Csr
from gsp._linalg import on_kernels
from gsp._util.typing import Array
from gsp.calculus import laplacian
from gsp.graphs import Graph
from gsp.spectral import eigenpairs, spectral_density
from gsp.timevertex import fit_log_power, geometric_knots, hats

_FIRST_CENTRE = 4  # index of the lowest band's central cosine. Too few lie below for a band
_CENTRE_RATIO = 2.2  # between the central frequencies of adjacent bands
_STEPS = 2  # in which one band fades into the next. Sharp edges cost 1 % in accuracy
_PRIOR_COUNT = 10  # the weight, in coefficients, of the prior that a sensor's variance is 1
_BORROWING = 0.3  # the weight of an adjacent band's coefficients, relative to the band's own

_KNOT_RATIO = 1.6
_POWER_FLOOR = 1e-5  # times a band's highest power, which keeps Q positive definite in float32

_DEGREE = 2
_LANCZOS_STEPS = 30  # log w is smooth, so a coarse density integrates it well
_MEAN_POWER_FLOOR = 1e-4  # times a band's mean power, which bounds the condition number of Q
_MOST_STEPS = 100
_SETTLED = 1e-4  # the Newton decrement at which the iteration stops


class Settings(NamedTuple):
    """The hyperparameters of a process, which are chosen on held-out readings."""

    graph_weight: float = np.inf  # the weight of the prior R = I, in coefficients per sensor
    learns_basis: bool = False  # whether principal components replace the graph's eigenvectors
    periods: tuple[float, ...] = ()  # of the seasonal mean


@dataclass(frozen=True)
class Bands:
    """The weight of each cosine in each band. They sum to 1, or to 0 for a cosine in no band."""

    shares: Array  # (times, bands)

    @classmethod
    @lru_cache(maxsize=4)
    def geometric(cls, n_times: int, *, with_level: bool) -> Self:
        """Bands that widen with frequency. `with_level` adds one for the constant cosine."""
        changes = np.arange(1, n_times)
        columns = []
        if with_level:
            columns.append(np.eye(n_times, 1))
        if changes.size:
            first = min(_FIRST_CENTRE, n_times - 1)
            count = 1 + round(np.log((n_times - 1) / first) / np.log(_CENTRE_RATIO))
            centres = np.geomspace(first, n_times - 1, count)
            # Shares change in steps, so that a run of frequencies can use one matrix.
            positions = np.interp(np.log(changes), np.log(centres), np.arange(count))
            stepped = np.round(_STEPS * positions) / _STEPS
            columns.append(np.pad(hats(stepped, np.arange(count)), [(1, 0), (0, 0)]))
        return cls(np.hstack(columns).astype(np.float32))

    @cached_property
    def counts(self) -> Array:
        """How many cosines each band holds."""
        return self.shares.sum(axis=0, dtype=float)

    @property
    def borrowing(self) -> Array:
        """The (bands, bands) weights with which each band draws on the data of the others."""
        index = np.arange(self.shares.shape[1])
        return _BORROWING ** np.abs(index[:, None] - index)

    @cached_property
    def windows(self) -> list[tuple[slice, Array]]:
        """The slice of frequencies that each band covers, and their shares in it."""
        spans = [slice(held[0], held[-1] + 1) for held in map(np.flatnonzero, self.shares.T)]
        return [(span, shares[span]) for span, shares in zip(spans, self.shares.T, strict=True)]

    @cached_property
    def runs(self) -> list[slice]:
        """The slices of consecutive frequencies that have the same shares."""
        changes = 1 + np.flatnonzero(np.diff(self.shares, axis=0).any(axis=1))
        return [slice(*ends) for ends in pairwise([0, *changes, len(self.shares)])]

    def sensor_variances(self, sums_of_squares: Array, trust: Array) -> Array:
        """The (sensors, bands) variances of whitened coefficients, shrunk towards 1."""
        sums = trust[:, None] * (sums_of_squares @ self.borrowing)
        counts = trust[:, None] * (self.counts @ self.borrowing)
        return (sums + _PRIOR_COUNT) / (counts + _PRIOR_COUNT)


class DenseCoupling(NamedTuple):
    """Q(ω) is the mean of the bands' precisions, weighted by the share of ω in each band."""

    bands: Bands
    whiteners: list[Array]  # F for each band, whose precision is FᵀF
    precisions: Array  # Q(ω) for each of the bands' runs

    @classmethod
    def of(cls, bands: Bands, whiteners: list[Array]) -> Self:
        """Form each band's FᵀF, and mix these for each run of frequencies."""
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
    """The graph's eigenvectors, and hat functions of the eigenvalue in which to expand log P."""

    vectors: Array
    basis: Array

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """Diagonalise the combinatorial Laplacian, whose smoothest signal is a constant."""
        spectrum = eigenpairs(graph, normalization="none")
        knots = geometric_knots(spectrum.values, _KNOT_RATIO)
        return cls(spectrum.vectors.astype(np.float32), hats(spectrum.values, knots))

    def fit(
        self, coefficients: Array, bands: Bands, trust: Array, settings: Settings
    ) -> DenseCoupling:
        """Estimate the precision of each band."""
        whiten = self._in_learned_basis if settings.learns_basis else self._whiteners
        return DenseCoupling.of(bands, whiten(coefficients, bands, trust, settings.graph_weight))

    def _in_learned_basis(
        self, coefficients: Array, bands: Bands, trust: Array, graph_weight: float
    ) -> list[Array]:
        """Steps 1 and 2, with the precision of all bands together in the place of the Laplacian."""
        one_band = Bands(bands.shares.sum(axis=1, keepdims=True))
        [whitener] = self._whiteners(coefficients, one_band, trust, graph_weight)
        # Divide each sensor by its deviation given the others, so that all are about equally noisy.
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
        """The whitening matrix of each band: the product of the module's three steps."""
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


class PolynomialFamily(NamedTuple):
    """The Laplacian, with terms precomputed for the likelihood of w and the diagonal of Q."""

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

    def fit(
        self, coefficients: Array, bands: Bands, trust: Array, settings: Settings
    ) -> "PolynomialCoupling":
        """Estimate w and then D, in each band. No covariance is learned, whatever the settings."""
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
        moments = moments + _MEAN_POWER_FLOOR * max(moments[0, 0], 1) * white_moments
        taps = np.eye(_DEGREE + 1)[0] / np.sqrt(moments[0, 0])
        for _ in range(_MOST_STEPS):
            relative = powers / (powers @ taps)[:, None]
            gradient = moments @ taps - weights @ relative
            curvature = moments + (relative.T * weights) @ relative
            step = np.linalg.lstsq(curvature, gradient)[0]  # singular if eigenvalues are few
            if gradient @ step < _SETTLED**2:
                break
            # Damp the step so that no w(λ) falls by more than half, and all stay positive.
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


Family: TypeAlias = DenseFamily | PolynomialFamily
Coupling: TypeAlias = DenseCoupling | PolynomialCoupling


def _filtered(matrix: Csr, taps: Array, table: Array) -> Array:
    """Σ_j taps[j] Lʲ table by Horner's rule, with its own taps for each column."""
    result = taps[-1] * table
    for tap in taps[-2::-1]:
        result = matrix @ result
        result += tap * table
    return result

"""How the energy of signals is spread over the eigenvalues of the Laplacian.

A large graph is not diagonalised. The moments xᵀ T_k(L) x give the energy xᵀ g(L) x in any smooth
window g, and the moments of random signs give the number of eigenvalues in it (Perraudin and
Vandergheynst, 2017).
"""

from typing import NamedTuple

import numpy as np
import scipy
import scipy.sparse as sp

from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, form_of, measure_of, root_masses
from gsp.filters import Recurrence, chosen_normalization
from gsp.graphs import Graph, components_of
from gsp.spectral import eigenpairs, spectral_bound

_EXACT_NODES = 1000
# The windows are Gaussians in the angle θ of λ = bound · sin²(θ/2), so they narrow towards λ = 0.
_WINDOWS = 72  # each as wide, in standard deviations, as they are apart
_MOMENTS = 160  # enough to give each window to 1e-10
_LEAKAGE = 1e-10
_ROUNDING = 1e-9  # a row whose sum is below this share of its diagonal sums to zero
# Random probes count the eigenvalues in each window. With three for each signal, they add little to
# the estimate's own random error.
_PROBES_PER_SIGNAL, _MOST_PROBES = 3, 32
_LEAST_COUNT = 0.2  # a window with fewer eigenvalues than this sees only its neighbours' tails


class Periodogram(NamedTuple):
    """The mean square of each channel's Fourier coefficients, at or around some eigenvalues."""

    values: Array  # ascending
    counts: Array  # how many eigenvalues each row stands for
    power: Array  # (values, channels)


def periodogram(
    graph: Graph | Operator, columns: Array, normalization: Normalization | None = None
) -> Periodogram:
    """At each eigenvalue of a small graph, or at zero and in each window of a large one."""
    normalization = chosen_normalization(graph, normalization, "random_walk")
    if graph.n_nodes <= _EXACT_NODES:
        spectrum = eigenpairs(graph, normalization=normalization)
        return Periodogram(spectrum.values, np.ones(len(columns)), spectrum.transform(columns) ** 2)

    # The null space is known. Taken out, a large mean cannot leak into the windows.
    form = form_of(graph, normalization)
    measure = measure_of(graph, normalization)
    if measure is not None:
        columns = np.sqrt(measure)[:, None] * columns
    null_space = _null_space(graph, form)
    at_zero = np.sum((null_space.T @ columns) ** 2, axis=0) / max(null_space.shape[1], 1)
    bound = spectral_bound(graph, normalization=form)
    if bound == 0:
        return Periodogram(np.zeros(1), np.array([len(columns)]), at_zero[None])

    def moments(x: Array) -> Array:
        return Recurrence.of(graph, form).moments(x - null_space @ (null_space.T @ x), _MOMENTS)

    n_probes = min(_PROBES_PER_SIGNAL * max(columns.shape[1], 1), _MOST_PROBES)
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(columns), n_probes))
    density = moments(probes).mean(axis=1)
    windows, weighted_windows = _window_series(bound)
    counts = windows @ density
    kept = counts >= _LEAST_COUNT
    centres = weighted_windows[kept] @ density / counts[kept]
    power = windows[kept] @ moments(columns) / counts[kept, None]
    power = np.maximum(power, _LEAKAGE * power.max(axis=0))
    order = np.argsort(centres)
    return Periodogram(
        np.r_[0, centres[order]],
        np.r_[null_space.shape[1], counts[kept][order]],
        np.vstack([at_zero, power[order]]),
    )


def _null_space(graph: Graph | Operator, form: Normalization) -> sp.csr_array:
    """An orthonormal column for each component, if constants are null vectors."""
    ones = np.ones(graph.n_nodes)
    if isinstance(graph, Operator) and np.any(
        abs(graph.matrix @ ones) > _ROUNDING * graph.matrix.diagonal()
    ):
        return sp.csr_array((graph.n_nodes, 0))
    labels = components_of(graph).labels
    entries = root_masses(graph, form)
    entries /= np.sqrt(np.bincount(labels, entries**2))[labels]
    return sp.csr_array((entries, (np.arange(len(labels)), labels)))


def _window_series(bound: float) -> tuple[Array, Array]:
    """The Chebyshev coefficients of each window g, and of λ g. The windows sum to 1."""
    width = np.pi / _WINDOWS
    centres = width * (np.arange(_WINDOWS)[:, None] + 1 / 2)
    angles = np.pi * (np.arange(_MOMENTS) + 1 / 2) / _MOMENTS
    # Mirrored at both ends, a Gaussian in the angle is a smooth function of its cosine.
    images = centres, -centres, 2 * np.pi - centres
    windows = sum(np.exp(-(((angles - image) / width) ** 2) / 2) for image in images)
    samples = np.array([windows, windows * bound * np.cos(angles / 2) ** 2]) / np.sqrt(2 * np.pi)
    series = scipy.fft.dct(samples) / _MOMENTS
    series[..., 0] /= 2
    return series[0], series[1]

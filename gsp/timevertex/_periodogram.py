"""How the energy of signals is spread over the eigenvalues of the Laplacian.

A large graph is not diagonalised. The moments xᵀ T_k(L) x give the energy xᵀ g(L) x in any smooth
window g, and the moments of random signs give the number of eigenvalues in it (Perraudin and
Vandergheynst, 2017).
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Signal
from gsp.calculus import laplacian, node_measure, node_scaling, symmetric_form
from gsp.graphs import Graph, as_signal, component_labels
from gsp.spectral import eigenpairs, spectral_bound
from gsp.timevertex._cosines import frequencies, to_cosines

_EXACT_NODES = 1000
# The windows are Gaussians in the angle θ of λ = bound · sin²(θ/2), so they narrow towards λ = 0.
_WINDOWS = 72  # each as wide, in standard deviations, as they are apart
_PRODUCTS = 80  # for twice as many moments, which give each window to 1e-10
_LEAKAGE = 1e-10
_PROBES = 32
_BLOCK = 16  # channels
_LEAST_COUNT = 0.2  # a window with fewer eigenvalues than this sees only its neighbours' tails


class Periodogram(NamedTuple):
    """The mean square of each channel's Fourier coefficients, at or round some eigenvalues."""

    values: Array  # ascending
    counts: Array  # how many eigenvalues each row stands for
    power: Array  # (values, channels)


class JointPower(NamedTuple):
    """The periodogram of a table over λ and ω."""

    values: Array  # λ, ascending
    frequencies: Array  # ω, in radians a step
    power: Array  # (values, frequencies)


def joint_power_spectrum(
    graph: Graph, x: Signal, *, normalization: Normalization = "symmetric"
) -> JointPower:
    """The squares of a table's joint Fourier coefficients, for plots.

    Beyond 1,000 nodes they are averaged in about 70 windows of λ, without eigenvectors.
    """
    table = checked_signals(graph, x)
    values, _, power = periodogram(graph, to_cosines(table), normalization)
    return JointPower(values, frequencies(table.shape[1]), power)


def checked_signals(graph: Graph, x: Signal) -> Array:
    """At least one signal, as float64 columns."""
    x = as_signal(graph, x)
    if not x.size:
        raise ValueError(f"x is empty, and so has no spectrum. Its shape is {x.shape}.")
    return x.reshape(len(x), -1).astype(float, copy=False)


def periodogram(graph: Graph, columns: Array, normalization: Normalization) -> Periodogram:
    """At each eigenvalue of a small graph, or in each window of a large one."""
    if graph.n_nodes <= _EXACT_NODES:
        spectrum = eigenpairs(graph, normalization=normalization)
        return Periodogram(spectrum.values, np.ones(len(columns)), spectrum.transform(columns) ** 2)

    # The null space is known. Taken out, a large mean cannot leak into the windows.
    form = symmetric_form(normalization)
    columns = np.sqrt(node_measure(graph, normalization))[:, None] * columns
    null_space = _null_space(graph, form)
    at_zero = np.mean((null_space.T @ columns) ** 2, axis=0, keepdims=True)
    bound = spectral_bound(graph, normalization=form)
    if bound == 0:
        return Periodogram(np.zeros(1), np.array([null_space.shape[1]]), at_zero)
    mapped = 2 / bound * laplacian(graph, normalization=form) - sp.eye_array(len(columns))
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(columns), _PROBES))
    density = _moments(mapped, null_space, probes).mean(axis=1)
    windows, weighted_windows = _window_series(bound)
    counts = windows @ density
    kept = counts >= _LEAST_COUNT
    centres = weighted_windows[kept] @ density / counts[kept]
    power = windows[kept] @ _moments(mapped, null_space, columns) / counts[kept, None]
    power = np.maximum(power, _LEAKAGE * power.max(axis=0))
    order = np.argsort(centres)
    return Periodogram(
        np.r_[0, centres[order]],
        np.r_[null_space.shape[1], counts[kept][order]],
        np.vstack([at_zero, power[order]]),
    )


def _null_space(graph: Graph, form: Normalization) -> sp.csr_array:
    """An orthonormal column for each component."""
    labels = component_labels(graph)
    entries = 1 / node_scaling(graph, form)
    entries /= np.sqrt(np.bincount(labels, entries**2))[labels]
    return sp.csr_array((entries, (np.arange(len(labels)), labels)))


def _moments(mapped: sp.csr_array, null_space: sp.csr_array, columns: Array) -> Array:
    """xᵀ T_k x for each column outside the null space, by T_(j+k) = 2 T_j T_k - T_(j-k)."""
    moments = np.empty((2 * _PRODUCTS, columns.shape[1]))
    for start in progress(range(0, columns.shape[1], _BLOCK), "Power spectrum"):
        block = slice(start, start + _BLOCK)
        previous = columns[:, block] - null_space @ (null_space.T @ columns[:, block])
        current = mapped @ previous
        for k in range(_PRODUCTS):
            moments[2 * k, block] = np.einsum("ic,ic->c", previous, previous)
            moments[2 * k + 1, block] = np.einsum("ic,ic->c", previous, current)
            previous, current = current, 2 * (mapped @ current) - previous
    moments[2::2] = 2 * moments[2::2] - moments[0]
    moments[3::2] = 2 * moments[3::2] - moments[1]
    return moments


def _window_series(bound: float) -> tuple[Array, Array]:
    """The Chebyshev coefficients of each window g, and of λ g. The windows sum to 1."""
    from scipy.fft import dct

    width = np.pi / _WINDOWS
    centres = width * (np.arange(_WINDOWS)[:, None] + 1 / 2)
    count = 2 * _PRODUCTS
    angles = np.pi * (np.arange(count) + 1 / 2) / count
    # Mirrored at both ends, a Gaussian in the angle is a smooth function of its cosine.
    images = centres, -centres, 2 * np.pi - centres
    windows = sum(np.exp(-(((angles - image) / width) ** 2) / 2) for image in images)
    samples = np.array([windows, windows * bound * np.cos(angles / 2) ** 2]) / np.sqrt(2 * np.pi)
    series = dct(samples) / count
    series[..., 0] /= 2
    return series[0], series[1]

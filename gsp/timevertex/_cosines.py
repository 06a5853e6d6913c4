"""The Fourier basis in time: the cosines of the DCT-II, which are the eigenvectors of a path.

They mirror a series at its ends. Complex exponentials would join its last value to its first, and
so turn every trend into a jump.
"""

import numpy as np

from gsp._util.typing import Array


def frequencies(n_times: int) -> Array:
    """ω = πk/T, in radians a step."""
    return np.pi * np.arange(n_times) / max(n_times, 1)


def to_cosines(table: Array) -> Array:
    """The orthonormal coefficients of each row."""
    from scipy.fft import dct

    return dct(table, norm="ortho") if table.size else table.copy()


def from_cosines(coefficients: Array) -> Array:
    """Undo `to_cosines`."""
    from scipy.fft import idct

    return idct(coefficients, norm="ortho") if coefficients.size else coefficients.copy()


def diagonal_in_time(gains: Array) -> Array:
    """The diagonal, time by time, of the filter that has these gains in each row.

    That is Σ_k g_k φ_k(t)², where φ_k(t)² = (1 + cos ω_k(2t + 1)) / T, and φ_0² = 1 / T.
    """
    from scipy.fft import dct

    n_times = gains.shape[1]
    cosine_sums = dct(gains, 1, n_times + 1)  # g_0 + 2 Σ g_k cos(ω_k j), for j = 0 … T
    odd = 2 * np.arange(n_times) + 1
    mirrored = np.minimum(odd, 2 * n_times - odd)
    return (cosine_sums[:, :1] + cosine_sums[:, mirrored]) / (2 * n_times)

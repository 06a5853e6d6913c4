"""The joint Fourier transform of a table of nodes by times.

The basis in time is the cosines of the DCT-II, which are the eigenvectors of a path. They mirror a
series at its ends. Complex exponentials would join its last value to its first, and so turn every
trend into a jump.
"""

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import check_no_overflow, finite_array, ignoring_underflow
from gsp._util.typing import Array, Signal
from gsp.spectral import Spectrum


@ignoring_underflow
def transform(spectrum: Spectrum, x: Signal) -> Array:
    """Return the joint Fourier transform: on the graph down each column, in time along each row.

    Entry [j, k] belongs to the j-th eigenvalue λ, and to the frequency ω = πk/T in radians a step.
    The basis in time is cos ω(t + 1/2), of unit norm. Those are the eigenvectors of a path, so
    the coefficients are real, and the end of the record does not wrap round to its start.

    Parameters
    ----------
    spectrum : Spectrum
        From `gsp.eigenpairs`, with all the pairs or some.
    x : (n, T) signal
        An (n,) signal is a single time.

    Returns
    -------
    (pairs, T) ndarray

    Examples
    --------
    >>> spectrum = gsp.eigenpairs(gsp.graphs.path(2))
    >>> gsp.timevertex.transform(spectrum, [[4, 2], [2, 1]])
    array([[4.5, 1.5],
           [1.5, 0.5]])
    """
    on_graph = _checked(spectrum).transform(x)
    coefficients = to_cosines(np.column_stack([on_graph]))
    return check_no_overflow("The transform", coefficients).reshape(on_graph.shape)


@ignoring_underflow
def inverse_transform(spectrum: Spectrum, c: ArrayLike) -> Array:
    """Return the table with these joint coefficients, which undoes `transform`.

    With a partial spectrum, that is the table's projection on its vectors.

    Parameters
    ----------
    spectrum : Spectrum
    c : (pairs, T) array

    Returns
    -------
    (n, T) ndarray

    Examples
    --------
    >>> spectrum = gsp.eigenpairs(gsp.graphs.path(2))
    >>> gsp.timevertex.inverse_transform(spectrum, [[4.5, 1.5], [1.5, 0.5]])
    array([[4., 2.],
           [2., 1.]])
    """
    on_nodes = _checked(spectrum).inverse_transform(finite_array("c", c))
    table = from_cosines(np.column_stack([on_nodes]))
    return check_no_overflow("The signal", table).reshape(on_nodes.shape)


def _checked(spectrum: Spectrum) -> Spectrum:
    if not isinstance(spectrum, Spectrum):
        raise TypeError(
            f"spectrum must be a gsp.Spectrum, got {type(spectrum).__name__}. Compute one with "
            "gsp.eigenpairs(graph)."
        )
    return spectrum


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

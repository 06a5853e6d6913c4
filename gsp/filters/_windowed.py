"""The windowed Fourier transform: which frequencies a signal has near each node."""

from dataclasses import dataclass

from gsp._util.checks import check_count, ignoring_underflow
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Normalization, Signal
from gsp.calculus import Operator
from gsp.filters._filtering import analyse, prepare
from gsp.filters._plan import check_request
from gsp.graphs import Graph, signal_on
from gsp.spectral import Response, Spectrum, eigenpairs, in_dtype


@dataclass(frozen=True, eq=False, repr=False)
class Spectrogram:
    """A signal's windowed Fourier transform. `gsp.plot.spectrogram` draws its square.

    Attributes
    ----------
    coefficients : (n, k) ndarray
        One for each node and frequency.
    spectrum : Spectrum
        The k frequencies, with their eigenvectors and the node ids.
    """

    coefficients: Array
    spectrum: Spectrum

    def __repr__(self) -> str:
        n, k = self.coefficients.shape
        return f"Spectrogram({n:,} nodes by {k:,} frequencies)"


@ignoring_underflow
def windowed_fourier(
    graph: Graph | Operator,
    x: Signal,
    window: Response,
    *,
    k: int | None = None,
    rtol: float = 1e-6,
    normalization: Normalization | None = None,
) -> Spectrogram:
    r"""Return the Fourier transform of a signal, as seen through a window around each node.

    .. math:: S(i, l) = n \sum_j g(L)_{ij} \, v_l(j) \, x(j)

    That is the transform of Shuman, Ricaud and Vandergheynst (2016). A wider window tells
    frequencies apart better, and places them less well. Where nodes have masses, as the
    degrees are under ``"random_walk"``, n is their total mass.

    Parameters
    ----------
    graph : Graph or Operator
    x : (n,) signal
    window : callable
        g, a low-pass response such as ``heat(t)``. Row i of g(L) is the window around node i.
    k : int, optional
        Keep only so many of the lowest frequencies. By default all n, which takes memory for
        several n by n matrices.
    rtol, normalization
        As for `apply_filter`, which is applied to each product v_l x.

    Returns
    -------
    Spectrogram

    Examples
    --------
    A chain oscillates slowly on the left, and quickly on the right:

    >>> path, steps = gsp.graphs.path(60), np.arange(60)
    >>> x = np.cos(np.pi * steps * np.where(steps < 30, 12, 40) / 59)
    >>> found = gsp.filters.windowed_fourier(path, x, gsp.filters.heat(20))
    >>> abs(found.coefficients[[15, 45]]).argmax(axis=1)
    array([12, 40])
    """
    x = signal_on(graph, x)
    if x.shape[1:] not in ((), (1,)):
        raise ValueError(f"x must have one channel, but has {x.shape[1]}. Pass one column.")
    if not callable(window):
        raise TypeError(
            "window must be a function of the eigenvalues, such as gsp.filters.heat(10), got "
            f"{type(window).__name__}."
        )
    request = check_request(rtol)
    [window], normalization = prepare(graph, [window], normalization)
    n = len(x)
    frequencies = n if k is None else min(check_count("k", k, least=1), n)
    check_memory(48 * n * frequencies, "The transform", "Ask for fewer frequencies with k.")
    spectrum = eigenpairs(graph, k, normalization=normalization)
    products = x.reshape(n, 1) * spectrum.vectors
    [windowed] = analyse(graph, products, [window], request, normalization)
    total_mass = n if spectrum.measure is None else spectrum.measure.sum()
    return Spectrogram(in_dtype("The transform", total_mass * windowed, x.dtype), spectrum)

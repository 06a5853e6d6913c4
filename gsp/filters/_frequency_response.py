"""The measured frequency response of any map of signals, without eigenvectors.

Noise is split into bands of the spectrum by Chebyshev polynomials. Each band is added to the signal
as a small perturbation, and the change of the output shows what the map does to that band.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_count, check_number, ignoring_underflow
from gsp._util.display import picture
from gsp._util.limits import check_memory
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Rng, Signal
from gsp.calculus import Operator, form_of, matrix_of, measure_of
from gsp.filters._filtering import chosen_normalization
from gsp.filters._recurrence import Recurrence
from gsp.graphs import Graph, signal_on

_MOST_BANDS = 200
_STEP = 1e-3  # the size of a perturbation, relative to the signal's standard deviation
_PROBE_ENTRIES = 400_000  # nodes times probes: a larger graph averages well with fewer probes
_TERMS_AT_ONCE = 32

# A band's edges are Gaussian slopes in the angle θ of λ = bound · (1 + cos θ) / 2.
_SLOPE = 0.32  # their standard deviation, times the number of bands
_ORDER = 4.6  # the polynomial's order, times that deviation: it leaves an error near 1e-6
_LEAKAGE_MARGIN = 3  # energy has left a band if it lies this many deviations outside
_EDGE_SHIFT = 0.01  # of a band: so the common eigenvalue 1 lies inside a band, and not between two
_LEAST_COUNT = 0.02  # a band that holds fewer eigenvalues than this is empty
_UNREACHED = 1e-6  # of a band's mean energy: a node with less gets the gain of the whole band


@dataclass(frozen=True, eq=False, repr=False)
class FrequencyResponse:
    """What a map does to each band of the spectrum. `gsp.plot.response` draws it.

    A band without eigenvalues has NaN as its gain, leakage and node gains.

    Attributes
    ----------
    frequencies : (n_bands,) ndarray
        The mean eigenvalue of each band, or the centre of an empty one.
    gain : (n_bands,) ndarray
        The root mean square of the output's change, over that of the input's. It has no sign.
    leakage : (n_bands,) ndarray
        The share of the output's energy that leaves the band. It is near 0 for a filter g(L), and
        grows as the map treats nodes differently.
    node_gain : (nodes, n_bands) ndarray
        The gain at each node.
    edges : (n_bands + 1,) ndarray
        The limits of the bands.
    normalization : str
        The Laplacian whose bands were used.
    """

    frequencies: Array
    gain: Array
    leakage: Array
    node_gain: Array
    edges: Array
    normalization: Normalization

    def __repr__(self) -> str:
        known = np.flatnonzero(~np.isnan(self.gain))
        n_empty = len(self.gain) - len(known)
        bands = f"{len(self.gain)} bands" + (f", {n_empty} empty" if n_empty else "")
        ends = (f"{self.gain[i]:.2g} at λ = {self.frequencies[i]:.2g}" for i in known[[0, -1]])
        return f"FrequencyResponse({bands}, gain from {' to '.join(ends)})"

    def _repr_html_(self) -> str:
        return picture(repr(self), self.frequencies, [self.gain], dots=True)


class Bands(NamedTuple):
    """Bands of equal width in the spectrum of a symmetric form, with smooth edges."""

    recurrence: Recurrence
    edges: Array

    @classmethod
    def of(cls, graph: Graph | Operator, form: Normalization, n_bands: int) -> Self:
        """Share out [0, `spectral_bound`]."""
        recurrence = Recurrence.of(graph, form)
        positions = np.r_[0, np.arange(1, n_bands) - _EDGE_SHIFT, n_bands]
        return cls(recurrence, recurrence.bound * positions / n_bands)

    def series(self, margin: float = 0) -> Array:
        """The (bands, terms) Chebyshev coefficients. With no margin, the bands sum to 1."""
        slope = _SLOPE / (len(self.edges) - 1)
        angles = np.arccos(np.clip(2 * self.edges[:, None] / self.edges[-1] - 1, -1, 1))
        start = np.maximum(angles[1:] - margin * slope, 0)
        stop = np.minimum(angles[:-1] + margin * slope, np.pi)
        # The cosine series of an interval, times the Fourier transform of a Gaussian.
        k = np.arange(1, math.ceil(_ORDER / slope))
        terms = 2 * (np.sin(k * stop) - np.sin(k * start)) / k * np.exp(-((k * slope) ** 2) / 2)
        return np.hstack([stop - start, terms]) / np.pi

    def split(self, x: Array) -> Array:
        """The part of an (n, channels) signal in each band: (bands, n, channels)."""
        series, order = self.series(), self.recurrence.operator.order
        terms = self.recurrence.polynomials(x[order])
        parts = np.zeros((len(series), x.size))
        # So many long series are quicker as matrix products than term by term.
        stack = np.empty((_TERMS_AT_ONCE, *x.shape))
        for start in progress(range(0, series.shape[1], _TERMS_AT_ONCE), "Bands"):
            coefficients = series[:, start : start + _TERMS_AT_ONCE]
            count = coefficients.shape[1]
            for k, term in enumerate(islice(terms, count)):
                stack[k] = term
            parts += coefficients @ stack[:count].reshape(count, -1)
        return parts.reshape(len(series), *x.shape)[:, np.argsort(order)]

    def energies(self, x: Array, margin: float = 0) -> Array:
        """The energy that each channel has in each band: (bands, channels)."""
        series = self.series(margin)
        return series @ self.recurrence.moments(x, series.shape[1])

    def mean_frequencies(self, parts: Array) -> Array:
        """The mean eigenvalue of each part of split white noise. NaN if its band is empty."""
        matrix, order = self.recurrence.operator
        frequencies = np.full(len(parts), np.nan)
        for i, part in enumerate(parts[:, order]):
            energy = np.vdot(part, part)
            if energy < _LEAST_COUNT * part.shape[1]:
                continue
            product = matrix @ part
            mean = np.vdot(part, product) / energy
            reach = 2 * np.linalg.norm(product - mean * part) / np.sqrt(energy)
            # An empty band still catches the eigenvalues just outside it, on its slopes.
            is_outside = i > 0 and mean + reach < self.edges[i]
            is_outside |= i < len(parts) - 1 and mean - reach > self.edges[i + 1]
            frequencies[i] = np.nan if is_outside else max(mean, 0)
        return frequencies


@ignoring_underflow
def frequency_response(
    graph: Graph | Operator,
    function: Callable[[Array], Any],
    x: Signal,
    *,
    n_bands: int = 16,
    normalization: Normalization | None = None,
    rng: Rng = 0,
) -> FrequencyResponse:
    r"""Measure which frequencies any map of signals passes, and where.

    .. math:: \text{gain}_b = \operatorname{rms}(J v_b) / \operatorname{rms}(v_b)

    J is the Jacobian of the function at x, by central differences, and v_b is random noise in band
    b. For a filter g(L) the gain is the root mean square of g over the band's eigenvalues. A
    nonlinear map has another response at each signal. No eigenvectors are needed: the cost is about
    20 products with L and at most 32 calls of the function for each band.

    Parameters
    ----------
    graph : Graph or Operator
    function : callable
        It takes a float64 array of the shape of x, and returns a signal with any number of
        channels. It must not be random. For a torch module, see `gsp.torch.frequency_response`.
    x : (n,) or (n, channels) signal
    n_bands : int
        The number of bands of equal width, from 2 to 200.
    normalization : {"symmetric", "random_walk", "none"}, optional
        The first two have the same eigenvalues. By default the one whose eigenvectors the function
        mixes less: ``"symmetric"`` for GCN's propagation, and ``"random_walk"`` for `apply_filter`.
    rng : int or Generator

    Returns
    -------
    FrequencyResponse

    Examples
    --------
    >>> ring = gsp.graphs.ring(400)
    >>> def average(x):
    ...     return (np.roll(x, 1) + 2 * x + np.roll(x, -1)) / 4
    >>> measured = gsp.frequency_response(ring, average, np.zeros(400))
    >>> np.allclose(measured.gain, 1 - measured.frequencies / 2, atol=0.02)
    True
    """
    x = signal_on(graph, x).astype(np.float64)
    if not x.size:
        raise ValueError(f"x is empty, with shape {x.shape}, so there is nothing to measure.")
    n_bands = check_count("n_bands", n_bands, least=2)
    check_number("n_bands", n_bands, most=_MOST_BANDS)
    n_probes = int(np.clip(_PROBE_ENTRIES // len(x), 4, 16))
    check_memory(8 * len(x) * n_probes * (4 * n_bands + 32), "The bands", "Lower n_bands.")
    rng = np.random.default_rng(rng)
    jacobian = _Jacobian(graph, function, x)
    if normalization is None and isinstance(graph, Graph):
        normalization = _best_normalization(graph, jacobian, rng)
    normalization = chosen_normalization(graph, normalization, "symmetric")
    jacobian.use_measure(measure_of(graph, normalization))

    bands = Bands.of(graph, form_of(graph, normalization), n_bands)
    probes = bands.split(rng.standard_normal((len(x), n_probes)))
    frequencies = bands.mean_frequencies(probes)
    entering, leaving, samples = _energies(jacobian, probes, ~np.isnan(frequencies), rng)

    gain_squared = leaving.sum(axis=0) / entering.sum(axis=0)
    floor = _UNREACHED * entering.mean(axis=0)
    node_gain = np.sqrt((leaving + floor * gain_squared) / (entering + floor))
    leakage = np.where(np.isnan(frequencies), np.nan, _leakage(bands, samples))
    centres = (bands.edges[:-1] + bands.edges[1:]) / 2
    frequencies = np.where(np.isnan(frequencies), centres, frequencies)
    gain = np.sqrt(gain_squared)
    return FrequencyResponse(frequencies, gain, leakage, node_gain, bands.edges, normalization)


class _Jacobian:
    """The derivative of a function at x, for (n, channels) directions in the symmetric form."""

    def __init__(self, graph: Graph | Operator, function: Callable[[Array], Any], x: Array) -> None:
        if not callable(function):
            raise TypeError(f"function must map a signal to a signal, got {function!r}.")
        self._graph, self._function, self._x = graph, function, x
        output = self._evaluate(x)
        self._step = _step_for(x, output.dtype)
        self.n_inputs, self.n_outputs = x.size // len(x), output.shape[1]
        self.use_measure(None)
        change = abs(self._evaluate(x) - output).max()
        if change > _STEP**2 * abs(output).max():
            raise ValueError(
                "function gives different outputs for the same input. Fix its seed, or switch off "
                "its dropout."
            )

    def use_measure(self, measure: Array | None) -> None:
        """Choose the symmetric form: that of a Laplacian whose nodes have this measure."""
        self._root = 1.0 if measure is None else np.sqrt(measure)[:, None]

    def __call__(self, direction: Array) -> Array:
        change = direction / self._root
        step = self._step / np.sqrt(np.mean(change**2))
        # A central difference cancels the kink of |x| or of a ReLU where features are exactly zero.
        shift = step * change.reshape(self._x.shape)
        difference = self._evaluate(self._x + shift) - self._evaluate(self._x - shift)
        return self._root * difference.astype(np.float64) / (2 * step)

    def _evaluate(self, x: Array) -> Array:
        output = self._function(x.copy())  # the function may write into its argument
        output = signal_on(self._graph, output, "function(x)")
        if not output.size:
            raise ValueError("function(x) has no channels.")
        return output.reshape(len(x), -1).copy()


def _step_for(x: Array, precision: np.dtype) -> float:
    """The size of a perturbation: small beside the spread of x, and large beside its rounding.

    The level of x is no guide, since it may be arbitrary, as in kelvin.
    """
    size = abs(x).max() or 1.0
    scaled = x.reshape(len(x), -1) / size
    spreads = scaled.std(axis=0)
    spreads = spreads[spreads > _STEP**4]
    rounding = np.finfo(precision).eps * np.sqrt(np.mean(scaled**2))
    return float(size * max(_STEP * (np.median(spreads) if spreads.size else 1), rounding / _STEP))


def _best_normalization(
    graph: Graph, jacobian: _Jacobian, rng: np.random.Generator
) -> Normalization:
    """Which of the two normalised Laplacians comes nearer to commuting with the Jacobian."""
    matrix = matrix_of(graph, "symmetric") + sp.eye_array(graph.n_nodes)  # never zero
    v = rng.standard_normal((graph.n_nodes, jacobian.n_inputs))

    def commutator(normalization: Normalization) -> float:
        jacobian.use_measure(measure_of(graph, normalization))
        return float(np.linalg.norm(jacobian(matrix @ v) - matrix @ jacobian(v)))

    # In case of doubt, take the Laplacian that networks use.
    is_walk = commutator("random_walk") < 0.9 * commutator("symmetric")
    return "random_walk" if is_walk else "symmetric"


def _energies(
    jacobian: _Jacobian, probes: Array, is_filled: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The (n, bands) mean squares of the input's and the output's change, and samples of that.

    Each channel gets a mixture of a band's probes. All bands share the mixtures, so that their
    random error changes the level of the response, but not its shape.
    """
    n_bands, n, n_probes = probes.shape
    n_calls = math.ceil(n_probes / min(jacobian.n_inputs, jacobian.n_outputs))
    mixtures, _ = np.linalg.qr(rng.standard_normal((n_calls * jacobian.n_inputs, n_probes)))
    mixtures = mixtures.reshape(n_calls, jacobian.n_inputs, n_probes)
    # A few random sums of the output's channels have the same spectrum as all of them.
    sums = rng.standard_normal((n_calls, jacobian.n_outputs, max(n_probes // 4, 1)))

    entering, leaving = np.zeros((2, n, n_bands))
    samples = np.zeros((n_bands, n, sums.shape[2]))
    for band in progress(np.flatnonzero(is_filled), "Frequency response"):
        for mixture, weights in zip(mixtures, sums, strict=True):
            direction = probes[band] @ mixture.T
            change = jacobian(direction)
            entering[:, band] += np.vecdot(direction, direction) / jacobian.n_inputs
            leaving[:, band] += np.vecdot(change, change) / jacobian.n_outputs
            samples[band] += change @ weights
    entering[:, ~is_filled] = np.nan
    return entering, leaving, samples


def _leakage(bands: Bands, samples: Array) -> Array:
    """The share of each band's (n, samples) output that lies outside that band."""
    n_bands = len(samples)
    energies = bands.energies(np.hstack(list(samples)), _LEAKAGE_MARGIN)
    inside = energies.reshape(n_bands, n_bands, -1).sum(axis=2).diagonal()
    total = np.sum(samples**2, axis=(1, 2))
    return np.clip(1 - np.divide(inside, total, out=np.ones(n_bands), where=total > 0), 0, 1)

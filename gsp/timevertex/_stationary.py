"""Signals that are stationary on a graph: their power spectrum, and surrogates for null tests."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import check_count, ignoring_underflow, real_array
from gsp._util.display import picture
from gsp._util.limits import check_memory
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Rng, Signal
from gsp.calculus import node_measure
from gsp.graphs import Graph, as_signal, components_of
from gsp.spectral import Response, eigenpairs, in_dtype
from gsp.timevertex._periodogram import periodogram
from gsp.timevertex._whittle import distinct, fit_log_power

_MOST_KNOTS = 60
_CORNER = 0.2  # the width of a smoothed corner, as a share of the distance to the nearest knot
_POWER_FLOOR = 1e-32  # of the largest squared value: rounding alone gives as much


@dataclass(frozen=True, eq=False, repr=False)
class PowerSpectrum:
    """A response whose logarithm is piecewise linear, with smooth corners for quick filters."""

    knots: Array
    log_power: Array

    def __call__(self, values: ArrayLike) -> Array:
        """The power at each eigenvalue."""
        values = real_array("values", values).astype(float)
        with np.errstate(under="ignore"):
            basis = _smooth_hats(values.ravel(), self.knots)
            return np.exp(basis @ self.log_power).reshape(values.shape)

    def __repr__(self) -> str:
        return f"power_spectrum(λ from 0 to {self.knots[-1]:.4g})"

    def _repr_html_(self) -> str:
        values = np.linspace(0, self.knots[-1], 250)
        decibels = 10 * np.log10(np.maximum(self(values), np.finfo(float).tiny))
        return picture(f"{self!r}, in dB", values, [decibels])


@ignoring_underflow
def power_spectrum(
    graph: Graph, x: Signal, *, normalization: Normalization = "random_walk"
) -> Response:
    """Estimate the power spectrum P of stationary signals, for which E[x xᵀ] = P(L).

    P(λ) is the expected square of the Fourier coefficient at λ, so white noise of deviation σ has
    P = σ². Under the default normalization nodes are weighted by degree over mean degree, and where
    degrees differ that holds on average over λ. The mean is not removed, and counts at λ = 0.

    The estimate is a smooth fit to the periodogram, whose detail grows with the amount of data.
    Beyond 1,000 nodes it takes 80 products with L for each signal, and no eigenvectors. It then
    resolves about 2 % of the spectrum's width, and less near zero.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, signals) signal
        Each column is one draw.
    normalization : {"random_walk", "symmetric", "none"}
        Filter with the same one.

    Returns
    -------
    callable
        P, a positive response. It can be pickled.

    Examples
    --------
    >>> ring = gsp.graphs.ring(200)
    >>> white = np.random.default_rng(0).standard_normal((200, 1000))
    >>> x = gsp.apply_filter(ring, white, gsp.filters.heat(0.5))  # P = exp(-λ)
    >>> gsp.power_spectrum(ring, x)([0.5, 1, 2]).round(1)
    array([0.6, 0.4, 0.1])
    """
    x = as_signal(graph, x)
    if not x.size:
        raise ValueError(f"x is empty, and so has no spectrum. Its shape is {x.shape}.")
    columns = x.reshape(len(x), -1).astype(float, copy=False)
    unit = np.abs(columns).max() or np.finfo(float).tiny
    values, counts, power = periodogram(graph, columns / unit, normalization)
    knots = _knots(values, counts, columns.size)
    mean_squares = power.mean(axis=1) / node_measure(graph, normalization).mean() + _POWER_FLOOR
    log_power = fit_log_power(_smooth_hats(values, knots), mean_squares, counts * columns.shape[1])
    return PowerSpectrum(knots, log_power + 2 * np.log(unit))


def _knots(values: Array, counts: Array, n_coefficients: int) -> Array:
    """Knots that are denser at low frequencies. Zero has its own, for the power of the mean."""
    n_knots = min(2 + round(n_coefficients ** (1 / 3)), _MOST_KNOTS)
    shares = np.linspace(0, 1, n_knots) ** 2
    chosen = values[np.searchsorted(np.cumsum(counts)[:-1], shares * counts.sum())]
    return distinct(np.sort(np.r_[chosen, values[values > 0][:1]]))


def _smooth_hats(values: Array, knots: Array) -> Array:
    """Like `hats` for values ≥ 0, with each max(0, λ - knot) replaced by a smooth softplus."""
    if len(knots) == 1:
        return np.ones((len(values), 1))
    spacings = np.diff(knots)
    widths = _CORNER * np.minimum(spacings, np.r_[spacings[1:], np.inf])
    corners = widths * np.logaddexp(0, (values[:, None] - knots[1:]) / widths)
    ramps = np.column_stack([values, corners])
    rises = -np.diff(ramps, axis=1) / spacings  # each from 0 to 1, between two knots
    return -np.diff(rises, axis=1, prepend=1, append=0)


@ignoring_underflow
def surrogates(
    graph: Graph, x: Signal, n: int, *, normalization: Normalization = "random_walk", rng: Rng = 0
) -> Array:
    """Return random signals with exactly the power of x at every frequency of the graph.

    Each Fourier coefficient gets a random sign (Pirondini et al., 2016), except those at λ = 0. A
    statistic on which x stands out from its surrogates shows more than smoothness on the graph.
    All channels get the same signs, which keeps their products with one another. This takes every
    eigenvector, and so suits graphs of up to some thousands of nodes.

    Parameters
    ----------
    graph : Graph
    x : (nodes,) or (nodes, channels) signal
    n : int
        How many surrogates.
    normalization : {"random_walk", "symmetric", "none"}
        Every surrogate has the mean of x: weighted by degree under the first, plain under the last.
    rng : int or Generator

    Returns
    -------
    (n, nodes) or (n, nodes, channels) ndarray

    Examples
    --------
    >>> path = gsp.graphs.path(5)
    >>> fakes = gsp.surrogates(path, [0, 0, 3, 4, 3], 2)
    >>> [round(gsp.variation(path, fake, p=2, normalization="none"), 6) for fake in fakes]
    [11.0, 11.0]
    """
    x = as_signal(graph, x)
    n = check_count("n", n, least=1)
    check_memory(8 * n * x.size, f"{n:,} surrogates", "Make fewer at a time, with other seeds.")
    check_memory(32 * len(x) ** 2, "The eigenvectors", "Test a subgraph, or a coarser graph.")
    spectrum = eigenpairs(graph, normalization=normalization)
    coefficients = spectrum.transform(np.column_stack([x]).astype(float))
    signs = np.random.default_rng(rng).choice([-1.0, 1.0], (n, len(x)))
    signs[:, : len(components_of(graph).sizes)] = 1
    result = np.empty((n, *coefficients.shape))
    for channel, column in enumerate(progress(coefficients.T, "Channels")):
        result[..., channel] = (signs * column) @ spectrum.vectors.T
    return in_dtype("A surrogate", result, x.dtype).reshape(n, *x.shape)

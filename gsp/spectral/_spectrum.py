"""Eigenpairs or Ritz pairs, as a value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import check_no_overflow, finite_array, ignoring_underflow, real_array
from gsp._util.display import picture
from gsp._util.limits import warn
from gsp._util.typing import Array, Node, Signal
from gsp.calculus import has_tiny_measure
from gsp.graphs import NodeIndex, channelwise

Response: TypeAlias = Callable[[Array], ArrayLike]

BAND_EDGE = 1e-10  # widens a band, so that rounding cannot split an eigenspace on its edge
_TIE = 1e-6  # entries this close in size count as equal, so that rounding decides no sign
_COEFFICIENT_ROUNDING = 1e-15  # of the inner product of two unit vectors
_NODE_TOLERANCE = 1e-6  # as for apply_filter, by default


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """Some or all of the eigenpairs of an operator A, or approximations to them.

    ``spectrum[1:5]`` and ``spectrum[spectrum.values < 0.1]`` keep some of the pairs.

    Attributes
    ----------
    values : (k,) ndarray
        In ascending order.
    vectors : (n, k) ndarray
        V, whose columns are orthonormal in the inner product that `measure` weights.
    residuals : (k,) ndarray
        ‖A v - λ v‖ for each pair. An eigenvalue of A lies at most that far from λ.
    measure : (n,) ndarray or None
        The weight ν of each node in inner products and norms: its degree under
        ``"random_walk"``, or its mass in an `Operator`. None means 1.
    nodes : sequence or None
        The id of each row, by which dicts and tables are aligned. None means 0 … n-1.
    degrees : (n,) ndarray or None
        Given if `filter` is to use the random walk's eigenvectors V / √d, which keep a constant.
    """

    values: Array
    vectors: Array
    residuals: Array
    measure: Array | None = None
    nodes: Sequence[Node] | None = None
    degrees: Array | None = None

    @channelwise(("node",), ("frequency",))
    @ignoring_underflow
    def transform(self, x: Signal) -> Array:
        """Return the graph Fourier transform Vᵀ ν x.

        Parameters
        ----------
        x : (n,) or (n, channels) signal

        Returns
        -------
        (k,) or (k, channels) ndarray

        Examples
        --------
        >>> spectrum = gsp.eigenpairs(gsp.Graph.from_edges([("a", "b")]))
        >>> spectrum.transform({"a": 3, "b": 1})
        array([2.8284, 1.4142])
        """
        x = spectrum_signal(self, x)
        return in_dtype("The transform", _coefficients(self, x), x.dtype)

    @channelwise(("frequency",), ("node",))
    @ignoring_underflow
    def inverse_transform(self, coefficients: ArrayLike) -> Array:
        """Return V c. After `transform` that is x, or its projection if the spectrum is partial.

        Parameters
        ----------
        coefficients : (k,) or (k, channels) array

        Returns
        -------
        (n,) or (n, channels) ndarray

        Examples
        --------
        >>> spectrum = gsp.eigenpairs(gsp.Graph.from_edges([(0, 1)]), 1)
        >>> spectrum.inverse_transform(spectrum.transform([3, 1]))
        array([2., 2.])
        """
        c, k = finite_array("coefficients", coefficients), len(self.values)
        if c.ndim not in (1, 2) or len(c) != k:
            raise ValueError(
                f"coefficients must have one row per eigenpair, with shape ({k},) or "
                f"({k}, channels), but has shape {c.shape}."
            )
        x = self.vectors @ c
        _check_cancellation(self, np.any(c != 0, axis=tuple(range(1, c.ndim))), c, x)
        return in_dtype("The signal", x, c.dtype)

    @channelwise(("node",), ("node",))
    @ignoring_underflow
    def filter(self, x: Signal, response: Response | ArrayLike) -> Array:
        """Return V g(R) Vᵀ ν x, where R holds the values.

        With a partial spectrum this is a filter of rank k, which drops the rest of x.

        If `eigenpairs` was given no normalization, the result is that of `apply_filter`. V and ν
        are then the random walk's, so that a constant c becomes g(0) c, except for the layers
        `gcn`, `sgc` and `appnp`, which their papers define by the symmetric Laplacian.

        Parameters
        ----------
        x : (n,) or (n, channels) signal
        response : callable or (k,) array
            g, a function of an array of eigenvalues, or its gain at each of `values`.

        Returns
        -------
        ndarray, with the shape of x

        Examples
        --------
        >>> spectrum = gsp.eigenpairs(gsp.Graph.from_edges([(0, 1)]))
        >>> spectrum.filter([1, 0], lambda values: 1 / (1 + values))
        array([0.6667, 0.3333])
        >>> spectrum.filter([1, 0], [1, 0])
        array([0.5, 0.5])
        """
        if self.degrees is not None and is_network_layer(response):
            return replace(self, degrees=None).filter(x, response)
        x = spectrum_signal(self, x)
        g = self._gains(response)
        # Scaling the signal is cheaper than forming the vectors of `filtering_basis`.
        roots = 1.0 if self.degrees is None else np.sqrt(self.degrees)
        coefficients = _coefficients(self, (roots * x.T).T)
        filtered = ((self.vectors @ (g * coefficients.T).T).T / roots).T
        measure = self.measure if self.degrees is None else self.degrees
        if measure is not None and has_tiny_measure(measure).any():
            weighted = (np.sqrt(measure) * x.T).T
            _check_cancellation(filtering_basis(self), abs(g), weighted, abs(g).max(initial=0) * x)
        return in_dtype("The filtered signal", filtered, x.dtype)

    def __getitem__(self, pairs: int | slice | ArrayLike) -> "Spectrum":
        """Keep some pairs, by a slice, positions or a mask. They stay in ascending order."""
        kept = np.unique(np.arange(len(self.values))[cast(Any, pairs)])
        return replace(
            self,
            values=self.values[kept],
            vectors=self.vectors[:, kept],
            residuals=self.residuals[kept],
        )

    def _gains(self, response: Response | ArrayLike) -> Array:
        is_bank = isinstance(response, list | tuple) and any(map(callable, response))
        if callable(response) or is_bank:
            return gains(cast(Response, response), self.values)
        given = finite_array("response", response)
        if given.shape != self.values.shape:
            raise ValueError(
                f"response must be a function, or one gain for each of the {len(self.values)} "
                f"eigenvalues; got shape {given.shape}."
            )
        return given

    def __repr__(self) -> str:
        n, k = self.vectors.shape
        if not k:
            return f"Spectrum(0 of {n:,} pairs)"
        return (
            f"Spectrum({k:,} of {n:,} pairs, from {self.values[0]:.4g} to {self.values[-1]:.4g}, "
            f"largest residual {self.residuals.max():.1e})"
        )

    def _repr_html_(self) -> str:
        return picture(repr(self), np.arange(len(self.values)), [self.values], dots=True)


def spectrum_signal(spectrum: Spectrum, x: Signal) -> Array:
    """Check a signal, and put it in the order of a spectrum's rows."""
    return _index(spectrum).align(x, "x")


def is_network_layer(response: object) -> bool:
    """Whether a response stands for a layer of a network, and so for the symmetric Laplacian."""
    return getattr(response, "is_network_layer", False)


def filtering_basis(spectrum: Spectrum, response: object = None) -> Spectrum:
    """The pairs that `Spectrum.filter` uses."""
    if spectrum.degrees is None or is_network_layer(response):
        return spectrum
    vectors = spectrum.vectors / np.sqrt(spectrum.degrees)[:, None]
    return replace(spectrum, vectors=vectors, measure=spectrum.degrees, degrees=None)


def _coefficients(spectrum: Spectrum, x: Array) -> Array:
    return spectrum.vectors.T @ (x if spectrum.measure is None else (spectrum.measure * x.T).T)


def _check_cancellation(spectrum: Spectrum, weights: Array, signal: Array, result: Array) -> None:
    """Warn where a sum of weighted eigenvectors is smaller than the error of its terms.

    In each channel, that error is proportional to the norm of `signal`. It is compared with the
    largest entry of `result`.
    """
    if spectrum.measure is None or not signal.size:
        return
    is_tiny = has_tiny_measure(spectrum.measure)
    if not is_tiny.any():
        return
    sizes = abs(result).reshape(len(result), -1).max(axis=0)
    norms = np.hypot.reduce(signal.reshape(len(signal), -1), axis=0)
    relative_norm = np.max(norms[sizes > 0] / sizes[sizes > 0], initial=0)
    errors = relative_norm * cancellation(spectrum.vectors, weights, spectrum.residuals)
    is_lost = is_tiny & (errors > _NODE_TOLERANCE)
    if is_lost.any():
        warn(
            f"The result may be off by {errors[is_lost].max():.1e} of its size at "
            f"{_index(spectrum).name(is_lost)}, of tiny degree, where huge eigenvectors cancel."
        )


def cancellation(vectors: Array, weights: Array, residuals: Array | float = 0.0) -> Array:
    """The error at each node of Σ_k weight_k ⟨v_k, x⟩ v_k, for an x of unit norm.

    A coefficient is off by about the rounding or the residual of its vector. Under a measure, a
    vector that is concentrated on a node of tiny degree is huge there, and so is that error.
    """
    return abs(vectors) @ (weights * np.maximum(residuals, _COEFFICIENT_ROUNDING))


def _index(spectrum: Spectrum) -> NodeIndex:
    return NodeIndex(range(len(spectrum.vectors)) if spectrum.nodes is None else spectrum.nodes)


def gains(response: Response, values: Array) -> Array:
    """Evaluate a user's response at an array of eigenvalues, and check what it returns."""
    if not callable(response):
        raise TypeError(
            "response must be a function of the eigenvalues, such as gsp.filters.heat(1), got "
            f"{type(response).__name__}. A sequence of responses goes to gsp.apply_bank."
        )
    with np.errstate(all="ignore"):  # np.where(λ > 0, 1 / λ, 0) is a valid response
        result = real_array("response(λ)", response(values.flatten()))
    if result.shape not in ((), (values.size,)):
        raise ValueError(
            f"response must return one gain per eigenvalue, {values.size} here, but returned "
            f"shape {result.shape}."
        )
    result = np.broadcast_to(result.astype(np.float64), values.size).reshape(values.shape)
    if (bad := ~np.isfinite(result)).any():
        raise ValueError(
            f"response must be finite, but is {result[bad][0]} at λ = {values[bad][0]:.6g}."
        )
    return result


def in_dtype(what: str, result: Array, dtype: np.dtype) -> Array:
    """Round a float64 result to the precision of the input."""
    with np.errstate(over="ignore"):
        return check_no_overflow(what, result.astype(dtype, copy=False))


def with_fixed_signs(vectors: Array) -> Array:
    """Make positive the first entry of each column that is nearly its largest in size."""
    if not vectors.size:
        return vectors
    size = np.abs(vectors)
    leading = (size >= (1 - _TIE) * size.max(axis=0)).argmax(axis=0)
    signs: Array = np.sign(vectors[leading, np.arange(vectors.shape[1])])
    return vectors * signs

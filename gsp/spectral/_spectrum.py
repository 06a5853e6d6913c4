"""Eigenpairs or Ritz pairs, as a value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gsp._checks import check_no_overflow, finite_array, real_array
from gsp._typing import Array, Node, Signal
from gsp.graphs import NodeIndex

Response: TypeAlias = Callable[[Array], ArrayLike]

_TIE = 1e-6  # entries this close in size count as equal, so that rounding decides no sign


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """Some or all of the eigenpairs of an operator A, or approximations to them.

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
        ``"random_walk"``. None means 1.
    nodes : sequence or None
        The id of each row, by which dicts and tables are aligned. None means 0 … n-1.
    """

    values: Array
    vectors: Array
    residuals: Array
    measure: Array | None = None
    nodes: Sequence[Node] | None = None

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
        return in_dtype("The transform", self._analyse(x), x.dtype)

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
        return in_dtype("The signal", self.vectors @ c, c.dtype)

    def filter(self, x: Signal, response: Response) -> Array:
        """Return V g(R) Vᵀ ν x, where R holds the values.

        With a partial spectrum this is a filter of rank k, which drops the rest of x.

        Parameters
        ----------
        x : (n,) or (n, channels) signal
        response : callable
            g, a function of an array of eigenvalues.

        Returns
        -------
        ndarray, with the shape of x

        Examples
        --------
        >>> spectrum = gsp.eigenpairs(gsp.Graph.from_edges([(0, 1)]))
        >>> spectrum.filter([1, 0], lambda values: 1 / (1 + values))
        array([0.6667, 0.3333])
        """
        x = spectrum_signal(self, x)
        filtered = self.vectors @ (gains(response, self.values) * self._analyse(x).T).T
        return in_dtype("The filtered signal", filtered, x.dtype)

    def _analyse(self, x: Array) -> Array:
        return self.vectors.T @ (x if self.measure is None else (self.measure * x.T).T)

    def __repr__(self) -> str:
        n, k = self.vectors.shape
        if not k:
            return f"Spectrum(0 of {n:,} pairs)"
        return (
            f"Spectrum({k:,} of {n:,} pairs, from {self.values[0]:.4g} to {self.values[-1]:.4g}, "
            f"largest residual {self.residuals.max():.1e})"
        )


def spectrum_signal(spectrum: Spectrum, x: Signal) -> Array:
    """Check a signal, and put it in the order of a spectrum's rows."""
    ids = range(len(spectrum.vectors)) if spectrum.nodes is None else spectrum.nodes
    return NodeIndex(ids).align(x, "x")


def gains(response: Response, values: Array) -> Array:
    """Evaluate a user's response at an array of eigenvalues, and check what it returns."""
    if not callable(response):
        raise TypeError(
            "response must be a function of the eigenvalues, such as gsp.filters.heat(1), got "
            f"{type(response).__name__}. A sequence of responses goes to gsp.apply_bank."
        )
    with np.errstate(all="ignore"):  # np.where(λ > 0, 1 / λ, 0) is a sound response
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

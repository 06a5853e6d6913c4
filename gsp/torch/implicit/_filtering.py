"""Spectral filters to a tolerance, with gradients for the signal, the response and the weights.

The core's fit says how many terms a Chebyshev series needs. The coefficients are then a cosine
transform of the gains at Chebyshev's points, which autograd follows to the response's parameters.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import torch
from numpy.polynomial.chebyshev import chebder, chebval
from torch import Tensor, nn

from gsp import filters
from gsp._util.checks import check_choice
from gsp._util.limits import warn
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, has_tiny_measure, measure_of, symmetric_form
from gsp.graphs import Graph
from gsp.spectral import Response, spectral_bound
from gsp.torch.implicit._eigenbasis import exact_filters
from gsp.torch.implicit._responses import Gains, side_by_side
from gsp.torch.operators import (
    GraphLike,
    as_columns,
    as_domain,
    first_order,
    is_differentiated,
    shifted_laplacian,
    uncompiled,
    widest_float,
)

Method: TypeAlias = Literal["auto", "chebyshev", "exact"]
AnyResponse: TypeAlias = Callable[[Any], Any]

_TINY_NODES = 128  # up to here, eigenvectors cost no more than choosing a series
_SMALL_NODES = 5000  # up to here they take seconds, and replace a series that does not converge
# The longest series that is tried for a response in torch: if eigenvectors can replace it, or not.
_SHORT_SERIES, _LONG_SERIES = 2**9, 2**12
_OVERSAMPLING = 8  # samples for each coefficient
_LEAST_SAMPLES = 256
_LEAST_RTOL = 1e-12  # that a mixture of channels is fitted to, unless less is asked for

_LONGEST_SLOPE_SERIES = 2**13  # beyond it, k² times the rounding of a coefficient is not small
_LOOK_AHEAD = 4  # a series is cut only where this many times its terms have been seen
_NOISE = 2 * np.finfo(float).eps  # in a coefficient, relative to the peak of the response
_SLOPE_SAMPLES = np.cos(np.linspace(0, np.pi, 257))


@uncompiled
def apply_filter(
    graph: GraphLike | Operator,
    x: Tensor,
    response: AnyResponse | Iterable[AnyResponse],
    *,
    rtol: float | None = 1e-6,
    method: Method = "auto",
    order: int | None = None,
    normalization: Normalization | None = None,
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.apply_filter` and `gsp.apply_bank`: g(L) x, to a tolerance.

    Gradients reach x, the edge weights, and every tensor that the response uses. Memory does not
    grow with the order of the polynomial.

    Parameters
    ----------
    graph : TensorGraph, Graph, Operator, (2, entries) edge_index or PyTorch Geometric's Data
    x : (n,) or (n, channels) Tensor
    response : callable, or a sequence of them
        g: one of `gsp.filters`, whose parameters may be tensors, or a function or module of an (m,)
        tensor of eigenvalues. It returns (m,) gains, or (m, channels) to give each channel its own
        response. It is called several times, so it must not be random. A sequence is a bank.
    rtol : float or None
        In each channel ‖error‖ ≤ rtol · max|g| · ‖x‖. Without an `order` the gradients are held to
        it likewise, with the derivative of g for its parameters or for λ in place of g, and the
        work is done in float64. A `ConvergenceWarning` reports a miss.
    method : {"auto", "chebyshev", "exact"}
        ``"auto"`` is Chebyshev, but ``"exact"`` on a tiny graph, or on one of up to 5,000 nodes if
        no polynomial follows the response. ``"exact"`` runs on the CPU, and has only first
        derivatives.
    order : int, optional
        Fix the polynomial's degree. With ``rtol=None`` that polynomial is the filter, however
        far from g it is. A response with corners, such as a ReLU network, needs this on a large
        graph, and is refused there without it.
    normalization : {"random_walk", "symmetric", "none"}, optional
        By default ``"random_walk"``, which keeps a constant, as in the core. The gradient for the
        weights includes what they do to the degrees.
    edge_weight : (entries,) Tensor, optional
        As for `gradient`.

    Returns
    -------
    Tensor of the shape of x
        For a bank, these are stacked along a new first axis.

    Examples
    --------
    On one edge, heat leaves (1 + exp(-2t)) / 2 where it started:

    >>> import torch
    >>> from gsp.torch import functional
    >>> t, x = torch.tensor(0.5, requires_grad=True), torch.tensor([1.0, 0.0])
    >>> y = functional.apply_filter(gsp.graphs.path(2), x, gsp.filters.heat(t))
    >>> y.detach(), torch.autograd.grad(y[0], t)
    (tensor([0.6839, 0.3161]), (tensor(-0.3679),))
    """
    check_choice("method", method, get_args(Method))
    tolerance = filters.check_request(rtol, method, order).rtol
    columns = as_columns(x)
    prepared = as_domain(graph, len(x), x.device, edge_weight)
    domain = prepared if isinstance(prepared, Operator) else prepared.graph
    is_bank = isinstance(response, nn.ModuleList) or not callable(response)
    responses, chosen = filters.prepare(domain, _as_bank(response, is_bank), normalization)
    bank = [Gains(g, columns.shape[1]) for g in responses]
    learns_weights = not isinstance(prepared, Operator) and is_differentiated(prepared.edge_weight)
    form = symmetric_form(chosen)
    if order is not None and form == "symmetric" and (learns_weights or edge_weight is not None):
        bound = 2.0  # so that the polynomial does not change with the weights
    else:
        bound = spectral_bound(domain, normalization=form) or 1.0

    normalization = None if isinstance(domain, Operator) else chosen
    by_core = partial(_by_core, domain, bank, rtol=rtol, method=method, normalization=normalization)

    if order is not None:
        laplacian = shifted_laplacian(prepared, chosen, bound, columns)
        y = laplacian.series(_coefficients(bank, bound, order), columns)
        if rtol is not None:
            _check_order(bank, bound, order, tolerance)
    elif not (is_differentiated(x) or learns_weights or any(map(_needs_torch, bank))):
        y = first_order(by_core, None, columns)
    else:
        wide = columns.to(widest_float(x.device))
        laplacian = shifted_laplacian(prepared, chosen, bound, wide)
        measure = measure_of(domain, chosen)
        is_uneven = measure is not None and bool(has_tiny_measure(measure).any())
        order = _Search(bound, tolerance, learns_weights).order(bank, method, len(x), is_uneven)
        if order is None:
            y = exact_filters(domain, form, laplacian, bound, bank, wide)
        else:
            y = laplacian.series(_coefficients(bank, bound, order), wide)
        if is_uneven:  # only the core meets the tolerance at each node of tiny degree
            y = first_order(by_core, None, columns.detach()) + (y - y.detach())
    y = (y if x.ndim == 2 else y[..., 0]).to(x.dtype)
    return y if is_bank else y[0]


def _as_bank(response: Any, is_bank: bool) -> list[AnyResponse]:
    bank = list(response) if is_bank and isinstance(response, Iterable) else [response]
    if not bank:
        raise ValueError("A bank must hold at least one response.")
    return bank


def _needs_torch(g: Gains) -> bool:
    return g.is_in_torch or not g.is_shared


def _by_core(domain: Graph | Operator, bank: list[Gains], x: Array, **options: Any) -> list[Array]:
    """The (filters, n, channels) result, without a gradient."""
    apply: Callable[..., Array] = partial(filters.apply_filter, **options)
    y = np.empty((len(bank), *x.shape))
    for g, filtered in zip(bank, y, strict=True):
        for channel in range(1 if g.is_shared else x.shape[1]):
            columns = slice(None) if g.is_shared else channel
            filtered[:, columns] = apply(domain, x[:, columns], _channel(g, channel))
    return [y]


def _channel(g: Gains, channel: int) -> Response:
    """One channel's response, for the core. A built-in one goes as it is, with its known jumps."""
    return (lambda values: g.as_array(values)[:, channel]) if _needs_torch(g) else g.response


def _coefficients(bank: Sequence[Gains], bound: float, order: int) -> Tensor:
    """The (order + 1, filters, channels or 1) Chebyshev coefficients."""

    def of(g: Gains) -> Tensor:
        if not _needs_torch(g):
            fixed = filters.chebyshev_coefficients(g.response, order, bound=bound)
            return torch.tensor(fixed, device="cpu")[:, None]
        intervals = max(_LEAST_SAMPLES, 2 ** (_OVERSAMPLING * order).bit_length())
        samples = g(filters.sample_points(bound, intervals))
        if not samples.numel():
            return samples[: order + 1]
        # A cosine transform is the Fourier transform of the samples and their mirror image.
        periodic = torch.cat([samples, samples[1:-1].flip(0)])
        c = torch.fft.rfft(periodic, dim=0).real[: order + 1] / intervals
        return torch.cat([c[:1] / 2, c[1:]])

    return side_by_side([of(g) for g in bank])


def _check_order(bank: Sequence[Gains], bound: float, order: int, rtol: float) -> None:
    error = max(filters.truncated(_as_one(g, bound), bound, order).error for g in bank)
    if error > rtol:
        warn(
            f"The filter's relative error is up to {error:.1e}, not rtol={rtol:g}. Raise order, or "
            "pass rtol=None if the polynomial itself is the filter that you want."
        )


def _as_one(g: Gains, bound: float) -> Response:
    return _channel(g, 0) if g.is_shared else _mixture(g.as_array, bound)


def _mixture(columns: Callable[[Array], Array], bound: float) -> Response:
    """A random sum of the columns, each scaled to its peak: as hard to fit as the hardest."""
    peaks = abs(columns(filters.sample_points(bound, _LEAST_SAMPLES))).max(axis=0)
    rng = np.random.default_rng(0)
    factors = rng.choice([-1, 1], len(peaks)) * rng.uniform(1, 2, len(peaks))
    return lambda values: columns(values) @ (factors / np.where(peaks > 0, peaks, 1))


@dataclass(frozen=True)
class _Search:
    """The search for an order at which a filter's value and its gradients meet the tolerance."""

    bound: float
    rtol: float
    learns_weights: bool

    def order(self, bank: Sequence[Gains], method: Method, n: int, is_uneven: bool) -> int | None:
        """That order, or None for eigenvectors. At nodes of tiny degree those are less accurate."""
        if method == "exact" or (method == "auto" and n <= _TINY_NODES and not is_uneven):
            return None
        is_in_torch = any(g.is_in_torch for g in bank)
        # With new weights in each step of training, the eigenvectors would be found in each.
        most_nodes = _TINY_NODES if is_in_torch and self.learns_weights else _SMALL_NODES
        may_decompose = method == "auto" and n <= most_nodes
        limit = {"most_order": _SHORT_SERIES if may_decompose else _LONG_SERIES}
        needs = [need for g in bank for need in self._needs(g, limit if is_in_torch else {})]
        order, error = map(max, zip(*needs, strict=True))
        if error <= self.rtol:
            return int(order)
        if may_decompose:
            return None
        if is_in_torch:
            raise ValueError(
                f"No polynomial of order {_LONG_SERIES:,} follows this response and its "
                f"derivatives to rtol={self.rtol:g}: the error is {error:.1e}. A corner does that, "
                "as in a ReLU network. Use a smooth activation such as Tanh or SiLU, or fix the "
                "polynomial with order=30, rtol=None."
            )
        warn(
            f"The relative error of the filter's gradients is up to {error:.1e}, not "
            f"rtol={self.rtol:g}. No polynomial follows the response and its slope closely enough. "
            "Smooth it with gsp.filters.jackson, or raise rtol."
        )
        return int(order)

    def _needs(self, g: Gains, limit: dict[str, int]) -> list[tuple[int, float]]:
        """The order and error for the response, its derivative for the parameters, and its slope.

        Each may need more terms than the last: a response that starts out as zero needs none.
        """
        # One channel is a small part of a mixture, which must therefore be fitted more closely.
        share = 1 if g.is_shared else 2 * max(g.channels, 1)
        rtol = min(self.rtol, max(self.rtol / share, _LEAST_RTOL))
        response = _as_one(g, self.bound)
        series = filters.fitted(response, self.bound, rtol, **limit)
        has_jump = any(jump < self.bound for jump in filters.jumps_of(g.response))
        needs = [(series.order, max(series.error, has_jump / 2))]
        if needs[0][1] > self.rtol:
            return needs
        if g.is_learned:
            derivative = filters.fitted(
                _mixture(g.sensitivity, self.bound), self.bound, rtol, **limit
            )
            needs.append((derivative.order, derivative.error))
        if self.learns_weights:
            needs.append(_order_for_slope(response, self.bound, series.order, series.peak, rtol))
        return needs


def _order_for_slope(
    response: Response, bound: float, order: int, peak: float, rtol: float
) -> tuple[int, float]:
    """The order at which the derivative for the matrix meets rtol, and the error reached.

    That derivative of T_k has the norm k², so the error is at most 2 Σ k² |c_k| over the terms left
    out. It is measured against the largest slope of the response, or its peak if that is more.
    """
    while True:
        order = 2 * order + 8
        c = filters.chebyshev_coefficients(response, min(_LOOK_AHEAD * order, 10**5), bound=bound)
        c[abs(c) < _NOISE * peak] = 0
        scale = max(peak, abs(chebval(_SLOPE_SAMPLES, chebder(c))).max())
        tails = np.cumsum((np.arange(len(c)) ** 2 * abs(c))[::-1])[::-1]
        errors = 2 * tails[1 : order + 2] / scale
        if errors[-1] <= rtol:
            least = int(np.argmax(errors <= rtol))
            return least, float(errors[least])
        if order > _LONGEST_SLOPE_SERIES:
            return order, float(errors[-1])

"""Spectral filters to a tolerance, with gradients for the signal, the response and the weights.

The value is the core's. For the gradients, the response is replaced by its gains at some points,
which are read in the forward pass: by the backward one, a closure may mean another response.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import torch
from torch import Tensor

from gsp import filters
from gsp._util.checks import check_choice, check_number
from gsp._util.limits import warn
from gsp._util.typing import Array, Normalization
from gsp.calculus import affinity, meaning_of, node_measure, safe_degrees, symmetric_form
from gsp.graphs import Graph, entry_rows, stored_adjacency
from gsp.spectral import Response, gains
from gsp.torch.implicit._chebyshev import Chebyshev
from gsp.torch.implicit._eigenbasis import Eigenbasis
from gsp.torch.implicit._first_order import core_graph, first_order, weight_gradient
from gsp.torch.implicit._response import PROBE, TorchResponse, is_written_in_torch
from gsp.torch.operators import (
    Fused,
    GraphLike,
    as_columns,
    as_tensor_graph,
    shaped_like,
    uncompiled,
)

Method: TypeAlias = Literal["auto", "chebyshev", "exact"]
Basis: TypeAlias = Chebyshev | Eigenbasis

_TINY_NODES = 128  # up to here, eigenvectors cost no more than choosing a series
_SMALL_NODES = 5000  # up to here they take seconds, and stand in for a series that fails


@uncompiled
def apply_filter(
    graph: GraphLike,
    x: Tensor,
    response: Callable[[Any], Any],
    *,
    rtol: float = 1e-6,
    method: Method = "auto",
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.apply_filter`: g(L) x, to a tolerance.

    Gradients reach x, the edge weights, and every tensor that the response uses. Memory does not
    grow with the order of the polynomial. There are no second derivatives: asking for one raises.
    The work is done on the CPU, in float64.

    Parameters
    ----------
    graph : TensorGraph, Graph or (2, entries) edge_index
    x : (n,) or (n, channels) Tensor
    response : callable
        g: one of `gsp.filters`, or a function or module that maps an (m,) tensor of eigenvalues to
        their m gains. It is called several times, so it must not be random.
    rtol : float
        In each channel ‖error‖ ≤ rtol · max|g| · ‖x‖. The gradients are held to it likewise, with
        the derivative of g for its parameters or for λ in place of g. A `ConvergenceWarning`
        reports a miss.
    method : {"auto", "chebyshev", "exact"}
        ``"auto"`` is Chebyshev, but ``"exact"`` on a tiny graph, or on one of up to 5,000 nodes if
        no polynomial follows the response.
    normalization : {"symmetric", "none", "random_walk"}
        The gradient for the weights includes what they do to the degrees.
    edge_weight : (entries,) Tensor, optional
        Weights in place of the graph's, equal in both directions.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    On one edge, heat leaves (1 + exp(-2t)) / 2 where it started:

    >>> import torch
    >>> from gsp.torch import functional
    >>> t, x = torch.tensor(0.5, requires_grad=True), torch.tensor([1.0, 0.0])
    >>> y = functional.apply_filter(gsp.graphs.path(2), x, lambda values: torch.exp(-t * values))
    >>> y.detach(), torch.autograd.grad(y[0], t)
    (tensor([0.6839, 0.3161]), (tensor(-0.3679),))
    """
    rtol = check_number("rtol", rtol, least=1e-14, most=1)
    method = check_choice("method", method, get_args(Method))
    form = symmetric_form(normalization)
    columns = as_columns(x)
    converted = as_tensor_graph(graph, len(x), x.device, edge_weight)
    core, weights = core_graph(converted), converted.edge_weight
    if method == "auto" and core.n_nodes <= _TINY_NODES:
        method = "exact"
    if is_written_in_torch(response):
        response = TorchResponse(response)

    samples = _sampled(response, PROBE)
    basis = None
    if torch.is_grad_enabled() and any(each.requires_grad for each in (x, samples, weights)):
        sensitivity = response.sensitivity if samples.requires_grad else None  # type: ignore[attr-defined]
        basis = _basis(core, form, response, sensitivity, weights.requires_grad, rtol, method)
        samples = _sampled(response, basis.points)
    precision = np.float32 if columns.dtype == torch.float32 else np.float64

    def compute(signal: Array, at_points: Array, _: Array) -> Fused:
        options: dict[str, Any] = {"rtol": rtol, "method": method, "normalization": normalization}
        y = filters.apply_filter(core, signal.astype(precision), response, **options)
        return y, lambda b: _pullback(core, normalization, basis, at_points, signal, y, b)

    return shaped_like(first_order(compute, columns, samples, weights), x)


def _sampled(response: Response, points: Array) -> Tensor:
    if isinstance(response, TorchResponse):
        return response.gains(points)
    return torch.tensor(gains(response, points), device="cpu")


def _basis(
    graph: Graph,
    form: Normalization,
    response: Response,
    sensitivity: Response | None,
    for_matrix: bool,
    rtol: float,
    method: Method,
) -> Basis:
    """The cheapest way to gradients that meet the tolerance, or else a warning."""
    if method != "exact":
        series = Chebyshev.of(graph, form, response, sensitivity, for_matrix, rtol)
        if series.error <= rtol:
            return series
        if method == "chebyshev" or graph.n_nodes > _SMALL_NODES:
            warn(
                f"The relative error of the filter's gradients is up to {series.error:.1e}, not "
                f"rtol={rtol:g}. No polynomial follows the response's derivatives closely enough. "
                'Smooth it, raise rtol, or use method="exact".'
            )
            return series
    return Eigenbasis.of(graph, form, response, for_matrix)


def _pullback(
    graph: Graph,
    normalization: Normalization,
    basis: Basis | None,
    at_points: Array,
    x: Array,
    y: Array,
    b: Array,
) -> list[Array | None]:
    """The gradients for x, the gains and the weights. The basis sees the symmetric form."""
    assert basis is not None  # there is one whenever autograd records
    meaning = meaning_of(normalization)
    root = np.sqrt(node_measure(graph, normalization))[:, None]
    found = basis.gradients(
        at_points, np.ascontiguousarray(x * root), np.ascontiguousarray(b / root)
    )
    for_x = found.x * root
    if found.entries is None or found.diagonal is None:
        return [for_x, found.gains, None]
    if not (meaning.scales_by_degree or meaning.measures_by_degree):  # L = D - W
        return [for_x, found.gains, weight_gradient(graph, -found.entries, found.diagonal)]

    # L = I - S, with S_ij = w_ij / √(d_i d_j). The random walk has √d on either side as well.
    matrix = stored_adjacency(graph)
    for_log_entries = -found.entries * affinity(graph).data
    for_log_roots = np.zeros(graph.n_nodes)
    for ends in (entry_rows(graph), matrix.indices):
        for_log_roots -= np.bincount(ends, for_log_entries, graph.n_nodes)
    if meaning.measures_by_degree:
        for_log_roots += np.vecdot(x, for_x) - np.vecdot(b, y)
    for_degrees = for_log_roots / (2 * safe_degrees(graph))
    return [for_x, found.gains, weight_gradient(graph, for_log_entries / matrix.data, for_degrees)]

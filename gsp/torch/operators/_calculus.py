"""The differentiable gradient, divergence, S_p and Δ_p.

With fixed weights and a fixed p, the first two run the core's kernels on the CPU. Otherwise the
formulas are taken in h = σ x, in the notation of `gsp.calculus`. S_p and Δ_p weigh an entry by

    M = w (u ‖h_j - h_i‖²)^((p-2)/2),

where u is w under the symmetric normalization, and otherwise 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gsp._kernels.differences import inner_products, weighted_sums
from gsp._kernels.lanes import pack, unpack
from gsp._kernels.powers import smoothed_powers
from gsp._util.checks import check_number, check_p
from gsp._util.typing import Array, Normalization
from gsp.calculus import check_flow_shape, meaning_of, node_measure, rounding_level, unit_of
from gsp.calculus import fused as core
from gsp.graphs import Graph
from gsp.torch.operators._autograd import Fused, Wanted, either_form
from gsp.torch.operators._conversion import (
    GraphLike,
    as_tensor_graph,
    check_entry_order,
    count_nodes,
)
from gsp.torch.operators._differences import (
    coefficients_of,
    compressed_rows,
    differences,
    power_or_zero,
)
from gsp.torch.operators._gpu import triton_form
from gsp.torch.operators._modes import is_on_gpu, is_readable, is_traced, widened
from gsp.torch.operators._sparse import scatter_sum
from gsp.torch.operators._tensor_graph import TensorGraph, has_learned_weights


def gradient(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float | Tensor = 2,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.gradient`: (∇x)[i, j] = √w_ij (x_j/√d_j - x_i/√d_i).

    Parameters
    ----------
    graph : TensorGraph, Graph, (2, entries) edge_index or PyTorch Geometric's Data
        An ``edge_index`` must be sorted, without repeats, so that rows can follow its order.
    x : (n,) or (n, channels) Tensor
    p : float or scalar Tensor
        A tensor may need a gradient.
    normalization : {"symmetric", "none", "random_walk"}
    edge_weight : (entries,) Tensor, optional
        Weights in place of the graph's, equal in both directions. They may be zero, and may need a
        gradient. The two directions of an edge get equal halves of it.

    Returns
    -------
    (entries,) or (entries, channels) Tensor

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.gradient(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 4.0]))
    tensor([ 3., -3.])
    """
    columns = as_columns(x)
    converted = _in_order(graph, len(x), x.device, edge_weight)
    flow = _apply(_gradient, _CoreGradient, converted, columns, p, normalization)
    return shaped_like(flow, x)


def divergence(
    graph: GraphLike,
    flow: Tensor,
    *,
    p: float | Tensor = 2,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
    n_nodes: int | None = None,
) -> Tensor:
    """The differentiable `gsp.divergence`: the negative adjoint of `gradient`.

    Parameters
    ----------
    graph, p, normalization, edge_weight
        As for `gradient`.
    flow : (entries,) or (entries, channels) Tensor
    n_nodes : int, optional
        For an ``edge_index``. By default its largest node plus one.

    Returns
    -------
    (n,) or (n, channels) Tensor

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.divergence(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 0.0]))
    tensor([ 1., -1.])
    """
    columns = as_columns(flow, "flow")
    if n_nodes is None:
        n_nodes = count_nodes(graph)
    converted = _in_order(graph, n_nodes, flow.device, edge_weight)
    check_flow_shape(tuple(flow.shape), len(converted.edge_weight))
    outflow = _apply(_divergence, _CoreDivergence, converted, columns, p, normalization)
    return shaped_like(outflow, flow)


def variation(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float | Tensor,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.variation`: S_p(x) = ½ Σ ‖(∇x)[i, j]‖^p.

    Its gradient is p Δ_p x, which is finite where neighbours are equal.

    Parameters
    ----------
    graph, x, p, normalization, edge_weight
        As for `gradient`, but an ``edge_index`` may be in any order.

    Returns
    -------
    scalar Tensor

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.variation(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 3.0]), p=3)
    tensor(8.)
    """
    columns = as_columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    return _apply(_variation, None, graph, columns, p, normalization).to(x.dtype)


def p_laplacian(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float | Tensor,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.p_laplacian`: Δ_p x = -½ div(‖∇x‖^(p-2) ∇x).

    For p < 2 its slope is infinite along an edge whose gradient is zero. Such an edge adds nothing
    to the derivative.

    Parameters
    ----------
    graph, x, p, normalization, edge_weight
        As for `variation`.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.p_laplacian(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 3.0]), p=3)
    tensor([-4.,  4.])
    """
    columns = as_columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    result = _apply(_p_laplacian, None, graph, columns, p, normalization)
    return shaped_like(result, x)


def as_columns(x: Tensor, name: str = "x") -> Tensor:
    """A checked signal as a dense matrix. Half precision is widened: ε² would underflow in it."""
    if not isinstance(x, Tensor) or not x.is_floating_point():
        kind = x.dtype if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{name} must be a real floating-point tensor, got {kind}.")
    if x.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, got shape {tuple(x.shape)}.")
    dense = x if x.layout == torch.strided else x.to_dense()
    return widened(dense if x.ndim == 2 else dense[:, None])


def shaped_like(columns: Tensor, x: Tensor) -> Tensor:
    """Undo `as_columns` for a result of x."""
    return (columns if x.ndim == 2 else columns[:, 0]).to(x.dtype)


def as_scalar(name: str, setting: float | Tensor) -> float | Tensor:
    """A setting as a Python number, or as a tensor without axes in at least float32."""
    if not isinstance(setting, Tensor):
        return check_number(name, setting)
    if setting.numel() != 1 or setting.is_complex():
        raise ValueError(
            f"{name} must be one real number, got {setting.dtype} of shape {tuple(setting.shape)}."
        )
    return widened(setting.reshape(()) if setting.ndim else setting)


def value_of(setting: float | Tensor) -> float:
    """Its number. A trace cannot read one, and gets one that passes the checks of p and μ."""
    if not isinstance(setting, Tensor):
        return setting
    return setting.item() if not is_traced() and is_readable(setting) else 2.0


def _in_order(
    graph: GraphLike, n_nodes: int, device: torch.device, edge_weight: Tensor | None
) -> TensorGraph:
    """Convert a graph whose entries must stay in the caller's order."""
    converted = as_tensor_graph(graph, n_nodes, device, edge_weight)
    if edge_weight is not None and not isinstance(graph, Tensor):  # a zero would drop an entry
        graph = as_tensor_graph(graph, n_nodes, device).edge_index
    check_entry_order(graph, converted, "A flow")
    return converted


class _Terms(NamedTuple):
    """What the formulas need of a graph, a normalization and p. σ and ν are columns."""

    graph: TensorGraph
    p: float | Tensor
    weights: Tensor
    sigma: Tensor
    nu: Tensor
    is_scaled: bool  # u = w, or else 1
    rounding: float

    def root_capacities(self) -> Tensor:
        """c^(1/p), as a column."""
        return power_or_zero(self.weights, 0.5 if self.is_scaled else 1 / self.p)[:, None]

    def inputs(self, h: Tensor) -> list[Tensor]:
        """What S_p and Δ_p are differentiable in: h, p and the weights."""
        p = self.p.to(h.device) if isinstance(self.p, Tensor) else h.new_full((), self.p)
        return [h, p, self.weights]

    def options(self) -> dict[str, Any]:
        return {"is_scaled": self.is_scaled, "rounding": self.rounding}


def _apply(
    formula: Callable[[_Terms, Tensor], Tensor],
    on_core: Callable[..., Fused] | None,
    graph: TensorGraph,
    x: Tensor,
    p: float | Tensor,
    normalization: Normalization,
) -> Tensor:
    p = as_scalar("p", p)
    check_p(value_of(p))
    meaning, coefficients = meaning_of(normalization), coefficients_of(graph, x.dtype)
    rounding = rounding_level(normalization, torch.finfo(x.dtype).eps)
    precision = coefficients.weights.dtype

    def by_formula(x: Tensor) -> Tensor:
        sigma = coefficients.of_nodes(-0.5 if meaning.scales_by_degree else 0)
        nu = coefficients.of_nodes(1 if meaning.measures_by_degree else 0)
        terms = _Terms(
            graph, p, coefficients.weights, sigma, nu, meaning.scales_by_degree, rounding
        )
        return formula(terms, x)

    if on_core is None or has_learned_weights(graph) or isinstance(p, Tensor):
        return by_formula(x)
    if not meaning.scales_by_degree:  # otherwise the core sees only w/d, which any precision holds
        x = x.to(precision)
    fused = on_core(graph.graph, p, normalization) if not is_on_gpu(x) else None
    return either_form(lambda x: by_formula(x).to(x.dtype), fused, x)


def _gradient(terms: _Terms, x: Tensor) -> Tensor:
    return terms.root_capacities() * differences(terms.graph, terms.sigma * x, terms.rounding)


def _divergence(terms: _Terms, flow: Tensor) -> Tensor:
    weighted = terms.root_capacities() * flow
    outflow, inflow = (scatter_sum(weighted, end, len(terms.nu)) for end in terms.graph.edge_index)
    return terms.sigma / terms.nu * (outflow - inflow)


def _variation(terms: _Terms, x: Tensor) -> Tensor:
    graph, inputs, options = terms.graph, terms.inputs(terms.sigma * x), terms.options()
    plain = partial(_plain_variation, graph, **options)
    return either_form(plain, _Variation(graph, **options), *inputs)


def _p_laplacian(terms: _Terms, x: Tensor) -> Tensor:
    graph, inputs, options = terms.graph, terms.inputs(terms.sigma * x), terms.options()
    on_gpu = triton_form("FlowSums", _plain_flow_sums, graph, inputs, **options)
    fused = on_gpu or _FlowSums(graph, **options)
    sums = either_form(partial(_plain_flow_sums, graph, **options), fused, *inputs)
    return -terms.sigma / terms.nu * sums


def _conductances(squares: Tensor, p: float | Tensor, weights: Tensor, is_scaled: bool) -> Tensor:
    """M, given ‖h_j - h_i‖²."""
    return weights * power_or_zero(weights * squares if is_scaled else squares, p / 2 - 1)


def _plain_variation(
    graph: TensorGraph, h: Tensor, p: Tensor, weights: Tensor, *, is_scaled: bool, rounding: float
) -> Tensor:
    """½ Σ M ‖h_j - h_i‖²."""
    squares = differences(graph, h, rounding).square().sum(1)
    return (_conductances(squares, p, weights, is_scaled) * squares).sum() / 2


def _plain_flow_sums(
    graph: TensorGraph, h: Tensor, p: Tensor, weights: Tensor, *, is_scaled: bool, rounding: float
) -> Tensor:
    """Σ_j M (h_j - h_i)."""
    g = differences(graph, h, rounding)
    m = _conductances(g.square().sum(1), p, weights, is_scaled)
    return scatter_sum(m[:, None] * g, graph.edge_index[0], len(h))


@dataclass
class _OnEntries(Fused):
    """What S_p and Δ_p share on the CPU."""

    graph: TensorGraph
    is_scaled: bool
    rounding: float

    def on_entries(self, h: Array, p: float, weights: Array) -> list[Array]:
        """The packed h / unit, the unit, and in that unit each entry's ‖h_j - h_i‖² and M/w.

        For a high p the unit is near the largest difference, whose power could else underflow.
        """
        unit = h.dtype.type(unit_of(h))  # a first one, in which h can be squared
        packed = pack(h / unit)
        squares = inner_products(*compressed_rows(self.graph), packed, packed, self.rounding)
        if p > core.MODEST_P:
            steepest = h.dtype.type(unit_of(np.sqrt(squares.max(initial=0, keepdims=True))))
            unit = unit * steepest if squares.any() else h.dtype.type(1)
            packed, squares = pack(h / unit), squares / steepest**2
        r = weights * squares if self.is_scaled else squares
        powers = np.empty_like(r)
        smoothed_powers(r, len(r), 0.0, p, powers)
        powers[r < np.finfo(r.dtype).tiny] = p == 2  # as `power_or_zero` has it
        return [packed, np.array(unit, np.float64), squares, powers]

    def for_p(self, terms: Array, weights: Array, unit: Array, squares: Array) -> Array:
        """The derivative in p of a sum of terms that are each proportional to their entry's M."""
        logs = np.log(weights * squares if self.is_scaled else squares) + 2 * np.log(unit)
        return np.array(np.sum(terms * logs, where=np.isfinite(logs)) / 2)


class _Variation(_OnEntries):
    """Its gradient for h is -p Σ_j M (h_j - h_i)."""

    def forward(self, _: Wanted, h: Array, exponent: Array, weights: Array) -> list[Array]:
        p = float(exponent)
        _packed, unit, squares, powers = kept = self.on_entries(h, p, weights)
        return [np.array(unit**p * (weights * powers * squares).sum() / 2, h.dtype), *kept]

    def backward(self, wanted: Wanted, grad: Array, *saved: Array) -> list[Array | None]:
        h, exponent, weights, packed, unit, squares, powers = saved
        p, m = float(exponent), weights * powers
        sums = weighted_sums(*compressed_rows(self.graph), m, packed, self.rounding)
        for_p = for_weights = None
        if wanted[1]:
            for_p = self.for_p(grad * unit**p / 2 * m * squares, weights, unit, squares)
        if wanted[2]:
            share = p / 4 if self.is_scaled else 1 / 2
            for_weights = _scaled(share * grad * unit**p, powers * squares)
        return [_scaled(-p * grad * unit ** (p - 1), unpack(sums, h)), for_p, for_weights]


class _FlowSums(_OnEntries):
    """Given the gradient t for Σ_j M (h_j - h_i), M has the gradient ½ ⟨t_i - t_j, h_j - h_i⟩."""

    def forward(self, _: Wanted, h: Array, exponent: Array, weights: Array) -> list[Array]:
        p = float(exponent)
        packed, unit, _squares, powers = kept = self.on_entries(h, p, weights)
        sums = weighted_sums(*compressed_rows(self.graph), weights * powers, packed, self.rounding)
        return [_scaled(unit ** (p - 1), unpack(sums, h)), *kept]

    def backward(self, wanted: Wanted, grad: Array, *saved: Array) -> list[Array | None]:
        h, exponent, weights, packed, unit, squares, powers = saved
        rows, t, p = compressed_rows(self.graph), pack(grad), float(exponent)
        m, along = weights * powers, inner_products(*rows, packed, t, self.rounding)
        sums = weighted_sums(*rows, m, t, 0.0)
        slopes = (p - 2) * m * along / np.maximum(squares, np.finfo(h.dtype).tiny)
        sums += weighted_sums(*rows, slopes, packed, self.rounding)
        for_p = for_weights = None
        if wanted[1]:
            for_p = self.for_p(-(unit ** (p - 1)) / 2 * m * along, weights, unit, squares)
        if wanted[2]:
            share = p / 4 if self.is_scaled else 1 / 2
            for_weights = _scaled(-share * unit ** (p - 1), powers * along)
        return [_scaled(unit ** (p - 2), unpack(sums, h)), for_p, for_weights]


def _scaled(factor: Array, values: Array) -> Array:
    """Multiply in place, by a float64 factor that the precision of the values may not hold."""
    return np.multiply(factor, values, out=values)


@dataclass
class _OnCore(Fused):
    """An operator on the core's kernels. The adjoint of the gradient is -ν div."""

    graph: Graph
    p: float
    normalization: Normalization

    def call(self, operator: Callable[..., Any], *signals: Array) -> Any:
        return operator(self.graph, *signals, self.p, self.normalization)

    def measure(self, like: Array) -> Array:
        return node_measure(self.graph, self.normalization).astype(like.dtype)[:, None]


class _CoreGradient(_OnCore):
    def forward(self, _: Wanted, x: Array) -> list[Array]:
        return [self.call(core.gradient, x)]

    def backward(self, _: Wanted, grad: Array, x: Array) -> list[Array]:
        return [-self.measure(x) * self.call(core.divergence, grad)]


class _CoreDivergence(_OnCore):
    def forward(self, _: Wanted, flow: Array) -> list[Array]:
        return [self.call(core.divergence, flow)]

    def backward(self, _: Wanted, grad: Array, flow: Array) -> list[Array]:
        return [self.call(core.gradient, -grad / self.measure(flow))]

"""NumPy code with a pullback, as a torch function that refuses a second derivative.

Torch's ``once_differentiable`` refuses only if the incoming gradient needs a gradient itself. Under
a linear loss it would drop the second derivative in silence. So the pullback is a function too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gsp._linalg import mirror_entries
from gsp._util.typing import Array
from gsp.graphs import Graph, entry_rows, stored_adjacency
from gsp.torch.operators import (
    Fused,
    Pullback,
    Reweighted,
    TensorGraph,
    as_torch_would,
    has_learned_weights,
    has_values,
    uncompiled,
)


def first_order(compute: Callable[..., Fused], *inputs: Tensor) -> Tensor:
    """``compute(*arrays)`` on the CPU in float64, returned as a tensor like the first input."""
    if not all(map(has_values, inputs)):
        raise ValueError(
            "A solver stops by looking at its numbers, but an export or the meta device has none. "
            "Use a fixed number of steps, as message_passing does."
        )
    value, _ = _Value.apply(compute, *(each.cpu().double() for each in inputs))
    return value.to(inputs[0].dtype).to(inputs[0].device)


def core_graph(graph: TensorGraph) -> Graph:
    """The graph with its weights as they are now, which an optimiser may have changed in place."""
    if has_learned_weights(graph) and not isinstance(graph, Reweighted):
        graph = Reweighted(graph, graph.edge_weight)
    return graph.graph


def weight_gradient(graph: Graph, for_entries: Array, for_degrees: Array) -> Array:
    """The gradient for the stored weights, from those with the degrees taken as independent.

    The two directions of an edge get equal halves, so that a step keeps the weights symmetric.
    """
    matrix = stored_adjacency(graph)
    total = for_entries + for_degrees[entry_rows(graph)]
    return (total + total[mirror_entries(matrix.indptr, matrix.indices)]) / 2


class _Value(torch.autograd.Function):
    @staticmethod
    def forward(compute: Callable[..., Fused], *inputs: Tensor) -> tuple[Tensor, Pullback]:
        with as_torch_would():
            value, pullback = compute(*(each.numpy(force=True) for each in inputs))
        return torch.from_numpy(np.array(value, order="C")), pullback  # a copy, free to be changed

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Pullback]) -> None:
        ctx.pullback = output[1]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    @uncompiled
    def backward(ctx: Any, grad: Tensor, _: None) -> tuple[Tensor | None, ...]:
        return None, *_Gradients.apply(ctx.pullback, grad, *ctx.saved_tensors)


class _Gradients(torch.autograd.Function):
    @staticmethod
    def forward(pullback: Pullback, grad: Tensor, *inputs: Tensor) -> tuple[Tensor | None, ...]:
        with as_torch_would():
            arrays = pullback(grad.numpy(force=True))
        return tuple(None if array is None else torch.tensor(array) for array in arrays)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> None:
        raise NotImplementedError(
            "apply_filter, denoise, inpaint and regularize have first derivatives only. For "
            "higher ones use message_passing, or build a polynomial filter from p_laplacian."
        )

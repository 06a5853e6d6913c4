"""Whether the Triton kernels may be used. Each is tried on a small graph before its first use."""

from collections.abc import Callable, Hashable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gsp._util.limits import warn
from gsp.graphs import Graph
from gsp.torch.operators._autograd import Fused, either_form, kernels_accept
from gsp.torch.operators._modes import is_on_gpu, lasting
from gsp.torch.operators._tensor_graph import TensorGraph, mirror_of

_TRIAL_NODES = 150  # so that the hub has a long row
_TOLERANCES = {torch.float32: 1e-3, torch.float64: 1e-9}  # relative to each result's largest entry

_has_passed: dict[tuple[Hashable, ...], bool] = {}


def triton_form(
    name: str,
    plain: Callable[..., Tensor],
    graph: TensorGraph,
    inputs: list[Tensor],
    **options: Any,
) -> Fused | None:
    """The class of `_triton` with this name, if it can stand in for the plain form.

    That is ``plain(graph, *inputs, **options)``. The inputs are h, p and the weights, and for a
    step of message passing also y and the fidelity.
    """
    h = inputs[0]
    if not (is_on_gpu(h) and kernels_accept(*inputs, device=h.device.type) and _has_triton()):
        return None
    if not (h.numel() and len(graph.edge_weight)):
        return None
    # Each of these is compiled separately.
    key = name, h.device, h.dtype, h.shape[1], options.get("is_scaled")
    if key not in _has_passed:
        _has_passed[key] = _passes_trial(name, plain, len(inputs), h, options)
    return _form(name)(graph, **options) if _has_passed[key] else None


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None


def _form(name: str) -> Callable[..., Fused]:
    from gsp.torch.operators import _triton

    return getattr(_triton, name)


@lasting
def _passes_trial(
    name: str, plain: Callable[..., Tensor], n_inputs: int, like: Tensor, options: dict[str, Any]
) -> bool:
    """Compare the value and every gradient with the plain form's, and warn if they differ."""
    graph, inputs = _trial_problem(like)
    inputs = [x.requires_grad_() for x in inputs[:n_inputs]]
    reference = partial(plain, graph, **options)

    def results(fused: Fused | None) -> list[Tensor]:
        # Hooks of the caller, as of torch.utils.checkpoint, must not see this backward pass.
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(_same, _same):
            value = either_form(reference, fused, *inputs)
            found = [value, *torch.autograd.grad(value, inputs, inputs[0].detach().cos())]
        found[3] = found[3] + found[3][mirror_of(graph)]  # an edge's two entries share a weight
        return found

    expected = results(None)
    try:
        for ours, right in zip(results(_form(name)(graph, **options)), expected, strict=True):
            if not (ours - right).abs().max() <= _TOLERANCES[like.dtype] * right.abs().max():
                raise ArithmeticError("its result differs from that of the formula")
    except Exception as error:  # a compiler or a driver may raise anything
        warn(
            f"gsp's Triton kernel failed its check on {like.device}, so the slower formula in "
            f"plain torch is used. The cause: {error}",
            RuntimeWarning,
        )
        return False
    return True


def _trial_problem(like: Tensor) -> tuple[TensorGraph, list[Tensor]]:
    """A hub, some random edges and an isolated node, with h, p, the weights, y and the fidelity."""
    rng, n = np.random.default_rng(0), _TRIAL_NODES
    spokes = [(0, leaf) for leaf in range(1, n - 1)]
    others = [(i, j) for i, j in rng.integers(n - 1, size=(n // 2, 2)) if i != j]
    edges = np.array(spokes + others)
    weights = rng.uniform(0.5, 2, len(edges))
    core = Graph.from_edge_index(edges.T, weights, n_nodes=n, symmetrize="max")
    graph = TensorGraph(core).to(like.device)
    h, y = rng.normal(size=(2, n, like.shape[1]))
    arrays = h, 1.5, core.adjacency.data, y, rng.uniform(0.5, 2, n)
    return graph, [torch.tensor(x, dtype=like.dtype, device=like.device) for x in arrays]


def _same(tensor: Tensor) -> Tensor:
    return tensor.detach()

"""Checks, sizes and small building blocks that the models share."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gsp._util.checks import check_choice, check_count, check_number
from gsp._util.extras import require
from gsp.graphs import Symmetrize
from gsp.torch.operators import GraphLike, TensorGraph, check_host_memory, dropout

_MATRIX_OVERHEAD = 1000  # numbers that take as much memory as an empty module and its parameter


def explainable(model: nn.Module) -> nn.Module:
    """Wrap one of gsp's layers or models, so that PyG's edge masks scale its edge weights.

    PyG's ``GNNExplainer`` masks only its own layers. The wrapper is one of those, and shares the
    model's parameters. It needs PyTorch Geometric.

    Parameters
    ----------
    model : torch.nn.Module
        Built with ``symmetrize="mean"``, since a mask differs between the two directions of an
        edge. LanczosNet with long scales has no gradient for its weights, and cannot be explained.

    Returns
    -------
    torch.nn.Module
        It is called as ``module(x, edge_index, edge_weight=None)``.

    Examples
    --------
    >>> from gsp.torch import PGNN, explainable
    >>> module = explainable(PGNN(34, 16, 2, p=1.5, mu=0.1, steps=2, symmetrize="mean"))
    """
    require("torch_geometric", "experiments")
    from gsp.torch.models._masking import MaskAsWeights

    return MaskAsWeights(model).train(model.training)


def parameters_of(model: Any) -> dict[str, inspect.Parameter]:
    """Those of a module's ``forward``, or of a function."""
    try:
        return dict(inspect.signature(getattr(model, "forward", model)).parameters)
    except ValueError:  # one of torch's own functions, which has no signature
        return {}


def takes_edge_index(model: Any) -> bool:
    """Whether it is called as PyTorch Geometric's models are."""
    return list(parameters_of(model))[1:2] == ["edge_index"]


def call_as_pyg(model: Any, x: Tensor, graph: TensorGraph) -> Tensor:
    """Call a model with an ``edge_index``, and with any weights if it takes them."""
    if "edge_weight" in parameters_of(model) and (graph.edge_weight != 1).any():
        return model(x, graph.edge_index, edge_weight=graph.edge_weight.to(x.dtype))
    return model(x, graph.edge_index)


def check_dropout(rate: float) -> float:
    """Return a dropout rate in [0, 1)."""
    if check_number("dropout", rate, least=0) >= 1:
        raise ValueError(f"dropout must be below 1, got {rate}.")
    return float(rate)


def check_symmetrize(symmetrize: Symmetrize) -> Symmetrize:
    """Return a rule that gives the two directions of an edge one weight."""
    check_choice("symmetrize", symmetrize, (None, "max", "mean"))
    return symmetrize


def given_graph(graph: GraphLike | None, edge_index: GraphLike | None) -> GraphLike:
    """The graph of a call, in which PyTorch Geometric's code names it ``edge_index``."""
    if graph is not None and edge_index is not None:
        raise TypeError("Pass the graph once: as graph, or as edge_index.")
    given = edge_index if graph is None else graph
    if given is None:
        raise TypeError("The graph is missing: call the layer as layer(x, graph).")
    return given


def is_batch(x: object) -> bool:
    """Whether x is (batch, nodes, channels): several signals on one graph."""
    return isinstance(x, Tensor) and x.ndim == 3 and x.layout == torch.strided


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and gradients for a block."""
    modes = [(module, module.training) for module in model.modules()]  # some may be frozen
    try:
        with torch.no_grad():
            model.eval()
            yield
    finally:
        for module, was_training in modes:
            module.training = was_training


def check_model_size(n_weights: int, advice: str = "Use fewer channels or layers.") -> None:
    """Refuse a model whose weights would not fit, before any is allocated."""
    like = torch.empty(0)  # has the default device and precision, as the weights will
    check_host_memory(n_weights * like.element_size(), like.device, "The model's weights", advice)


def layer_sizes(
    in_channels: int,
    hidden_channels: int,
    out_channels: int,
    n_layers: int,
    *,
    n_matrices: int = 1,
    n_others: int = 0,
) -> list[tuple[int, int]]:
    """The input and output width of each layer, if they all fit in memory.

    A layer has `n_matrices` matrices of those sizes, and `n_others` weights beside them.
    """
    in_channels = check_count("in_channels", in_channels, least=1)
    hidden = check_count("hidden_channels", hidden_channels, least=1)
    out_channels = check_count("out_channels", out_channels, least=1)
    n_layers = check_count("n_layers", n_layers, least=1)
    if n_layers == 1:
        one_of_each = in_channels * out_channels
    else:
        one_of_each = hidden * (in_channels + (n_layers - 2) * hidden + out_channels)
    check_model_size(n_matrices * (one_of_each + n_layers * _MATRIX_OVERHEAD) + n_layers * n_others)
    return list(pairwise([in_channels, *[hidden] * (n_layers - 1), out_channels]))


def through_layers(
    layers: nn.ModuleList, x: Tensor, rate: float, *args: Any, **options: Any
) -> Tensor:
    """Dropout before each layer, and a ReLU between them."""
    for depth, layer in enumerate(layers):
        if depth > 0:
            x = x.relu()
        x = layer(dropout(x, rate, layers.training), *args, **options)
    return x


def perceptron(in_channels: int, hidden_channels: int, out_channels: int) -> nn.Sequential:
    """An MLP with one hidden layer."""
    return nn.Sequential(
        nn.Linear(in_channels, hidden_channels), nn.ReLU(), nn.Linear(hidden_channels, out_channels)
    )


def reset_all(module: Any) -> None:
    """Reset a module, or each member of a container."""
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    else:
        for child in module.children():
            reset_all(child)

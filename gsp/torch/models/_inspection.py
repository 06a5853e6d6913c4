"""The measured frequency response of any model."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gsp import filters
from gsp._util.checks import check_count
from gsp._util.typing import Array
from gsp.filters import FrequencyResponse
from gsp.torch.models._modules import call_as_pyg, evaluating, parameters_of, takes_edge_index
from gsp.torch.models._standardizing import wide_features
from gsp.torch.operators import GraphLike, TensorGraph, as_tensor_graph, widened


def frequency_response(
    model: Callable[..., Tensor], x: Any, graph: GraphLike, *, n_bands: int = 16, seed: int = 0
) -> FrequencyResponse:
    """Measure which frequencies a model passes from its features to its outputs, and where.

    This is `gsp.frequency_response` of the model in evaluation mode, linearised at x. The model is
    left as it was. Its weights set the level of the gain, so compare models by the curve's shape.

    Parameters
    ----------
    model : torch.nn.Module or callable
        It gives a row for each node. It is called as ``model(x)``, ``model(x, graph)``, or by the
        names of its arguments as PyTorch Geometric's ``model(x, edge_index)`` or ``model(data)``.
    x : (n,) or (n, channels) tensor or array, dense or sparse
    graph : TensorGraph, Graph or (2, entries) edge_index
        The bands are those of this graph. GCN and APPNP add self-loops, and so are exact filters
        on ``graph.with_self_loops()``.
    n_bands : int
    seed : int

    Returns
    -------
    FrequencyResponse

    Examples
    --------
    >>> from gsp.torch import PLaplacianPropagation, frequency_response
    >>> layer = PLaplacianPropagation(p=2, mu=1, steps=30)
    >>> measured = frequency_response(layer, np.zeros((300, 4)), gsp.graphs.ring(300))
    >>> np.allclose(measured.gain, 1 / (1 + measured.frequencies), atol=0.01)
    True
    """
    if not callable(model):
        raise TypeError(f"model must be a torch module or a function, got {type(model).__name__}.")
    like = _precision_of(model, x)
    if like.element_size() < 4:  # a small perturbation would be lost to rounding
        like = like.float()
        model = copy.deepcopy(model).float() if isinstance(model, nn.Module) else model
    is_flat = getattr(x, "ndim", 2) == 1
    features = wide_features(x.reshape(-1, 1) if is_flat else x, like.cpu(), None, graph)
    prepared = as_tensor_graph(graph, len(features), like.device)
    call = _caller(model, prepared)

    def function(values: Array) -> Array:
        output = call(torch.from_numpy(values).to(like))
        if not isinstance(output, Tensor):
            raise TypeError(f"model must return one tensor, but returned {type(output).__name__}.")
        return widened(output).numpy(force=True)

    values = features.to_dense().numpy(force=True)
    with evaluating(model if isinstance(model, nn.Module) else nn.Module()):
        signal = values.ravel() if is_flat else values
        return filters.frequency_response(
            prepared.graph, function, signal, n_bands=n_bands, rng=check_count("seed", seed)
        )


def _precision_of(model: Callable[..., Tensor], x: Any) -> Tensor:
    """An empty tensor with the precision and device of the weights, or else of the input."""
    weights = model.parameters() if isinstance(model, nn.Module) else ()
    for tensor in (*weights, x):
        if isinstance(tensor, Tensor) and tensor.is_floating_point():
            return torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return torch.empty(0)


def _caller(model: Callable[..., Tensor], graph: TensorGraph) -> Callable[[Tensor], Tensor]:
    """The model as a function of x alone."""
    arguments = parameters_of(model)
    names = list(arguments)
    if names[:1] == ["data"]:
        from torch_geometric.data import Data

        edges = {"edge_index": graph.edge_index, "edge_weight": graph.edge_weight}
        return lambda x: model(Data(x=x, **edges))
    if takes_edge_index(model):
        return lambda x: call_as_pyg(model, x, graph)
    required = [each for each in arguments.values() if each.default is each.empty]
    takes_graph = len(required) > 1 or names[1:2] == ["graph"]
    return (lambda x: model(x, graph)) if takes_graph else model

"""What a model does to signals: its measured frequency response, and Proposition 1."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from gsp import filters
from gsp._util.checks import check_count
from gsp._util.typing import Array
from gsp.filters import FrequencyResponse
from gsp.propagation import Regimes, Verification, filter_regimes, verify_proposition1
from gsp.torch.models._modules import evaluating
from gsp.torch.models._standardizing import StandardizingModel, wide_features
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
    try:
        arguments = inspect.signature(getattr(model, "forward", model)).parameters
    except ValueError:  # one of torch's own functions, which has no signature
        return model
    names = list(arguments)
    if names[:1] == ["data"]:
        from torch_geometric.data import Data

        edges = {"edge_index": graph.edge_index, "edge_weight": graph.edge_weight}
        return lambda x: model(Data(x=x, **edges))
    if names[1:2] == ["edge_index"]:
        if "edge_weight" in names and (graph.edge_weight != 1).any():
            return lambda x: model(x, graph.edge_index, edge_weight=graph.edge_weight.to(x.dtype))
        return lambda x: model(x, graph.edge_index)
    required = [name for name in names if arguments[name].default is inspect.Parameter.empty]
    takes_graph = len(required) > 1 or names[1:2] == ["graph"]
    return (lambda x: model(x, graph)) if takes_graph else model


class MessagePassingModel(StandardizingModel):
    """The base of the models that use p-Laplacian message passing, with the ways to look inside."""

    def states(self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None) -> list[Tensor]:
        """Return the hidden states, from before any message is passed to the last."""
        raise NotImplementedError

    def _propagate(self, hidden: Tensor, graph: TensorGraph) -> Tensor:
        """The last hidden state, from the first."""
        raise NotImplementedError

    def _layer_at(self, step: int) -> Any:
        """The propagation that acts on a hidden state, or for the last state the last one."""
        raise NotImplementedError

    def _symmetric(self, graph: GraphLike, hidden: Tensor, weights: Tensor | None) -> TensorGraph:
        """The graph as the layers see it."""
        raise NotImplementedError

    def regimes(
        self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None, *, step: int = -1
    ) -> Regimes:
        """Read Proposition 1 off the model: `gsp.filter_regimes` at ``states(x, graph)[step]``.

        Examples
        --------
        >>> from gsp.torch import PGNN
        >>> model = PGNN(34, 16, 2, p=2, mu=0.1, steps=4)
        >>> model.regimes(np.eye(34), gsp.datasets.load("karate").graph)
        Regimes(p=2, 0 of 34 nodes low-pass on [0, 2], 0 predicted)
        """
        states = self.states(x, graph, edge_weight)
        prepared = self._symmetric(graph, states[0], edge_weight)
        return self._at_state(filter_regimes, states, prepared, step)

    def verify(
        self,
        x: Any,
        graph: GraphLike,
        edge_weight: Tensor | None = None,
        *,
        step: int = -1,
        labels: Any = None,
    ) -> Verification:
        """Report what the model's propagation does. Print the result, or draw it.

        The report has three parts: the verdict of `gsp.verify_proposition1`, the measured response
        from the first hidden state to the last, and the nodes that smooth most and least. Its
        controls are the same model with new random weights, and the state before propagation.

        Parameters
        ----------
        x, graph, edge_weight
            As for ``forward``.
        step : int
            Proposition 1 is checked at ``states(x, graph)[step]``.
        labels : (n,) array, dict or Series, optional
            The report then says whether nodes among their own class smooth more.

        Returns
        -------
        Verification
            `gsp.plot.smoothing` draws it.

        Examples
        --------
        >>> from gsp.torch import PGNN
        >>> karate = gsp.datasets.load("karate")
        >>> model = PGNN(34, 16, 2, p=1.5, mu=0.1, steps=4)
        >>> check = model.verify(np.eye(34), karate.graph, labels=karate.labels)
        >>> check.holds, bool(check.response.gain[0] > check.response.gain[8])
        (True, True)
        """
        if isinstance(labels, Tensor):
            labels = labels.numpy(force=True)
        check = partial(verify_proposition1, labels=labels)
        untrained = self._untrained()._examine(check, x, graph, edge_weight, step)  # noqa: SLF001
        return replace(self._examine(check, x, graph, edge_weight, step), untrained=untrained)

    def _examine(
        self, check: Callable[..., Any], x: Any, graph: GraphLike, weights: Tensor | None, step: int
    ) -> Verification:
        states = self.states(x, graph, weights)
        prepared = self._symmetric(graph, states[0], weights)
        first = widened(states[0])
        model = self if first.dtype == states[0].dtype else copy.deepcopy(self).float()
        found: Verification = self._at_state(check, states, prepared, step)
        with evaluating(model):
            response = frequency_response(model._propagate, first, prepared)  # noqa: SLF001
        return replace(found, response=response, before=self._at_state(check, states, prepared, 0))

    def _at_state(
        self, function: Callable[..., Any], states: list[Tensor], graph: TensorGraph, step: int
    ) -> Any:
        """A function of the core, on one state and with the settings of its layer."""
        last = len(states) - 1
        if check_count("step", step, least=-last - 1) > last:
            raise ValueError(f"step must be at most {last}, the last state; got {step}.")
        layer = self._layer_at(step % len(states))
        state = widened(states[step]).numpy(force=True)
        return function(graph.graph, state, p=layer.p, mu=layer.mu, eps=layer.eps)

    def _untrained(self) -> Self:
        """A copy with new, seeded weights, which still scales its features as this model does."""
        twin: Any = copy.deepcopy(self).cpu()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            twin.reset_parameters()
        twin.feature_units = self.feature_units
        return twin.to(next(self.parameters()).device)

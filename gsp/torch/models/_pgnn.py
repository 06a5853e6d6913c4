"""The p-Laplacian graph neural network of Fu, Zhao and Bian (2022), and a deep one."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from gsp._util.checks import check_count
from gsp.graphs import Symmetrize
from gsp.propagation import Regimes, Verification, filter_regimes, verify_proposition1
from gsp.torch.models._inspection import frequency_response
from gsp.torch.models._modules import (
    check_dropout,
    check_symmetrize,
    evaluating,
    given_graph,
    is_batch,
    layer_sizes,
)
from gsp.torch.models._propagation import PLaplacianPropagation
from gsp.torch.models._standardizing import StandardizingModel
from gsp.torch.operators import (
    GraphLike,
    TensorGraph,
    as_matrix,
    as_tensor_graph,
    check_host_memory,
    dropout,
    each_state,
    widened,
)

_HIDDEN_COPIES = 3  # in a pGNN: before and after dropout, and its mask
_COPIES_IN_A_BLOCK = 7  # of the hidden state, which the backward pass needs


class MessagePassingModel(StandardizingModel):
    """An encoder, p-Laplacian message passing and a decoder, with the ways to look inside."""

    encoder: nn.Linear
    decoder: nn.Linear
    dropout: float
    symmetrize: Symmetrize

    @property
    def in_channels(self) -> int:
        """The width of the features."""
        return self.encoder.in_features

    @property
    def out_channels(self) -> int:
        """The width of the logits."""
        return self.decoder.out_features

    def forward(
        self,
        x: Any,
        graph: GraphLike | None = None,
        edge_weight: Tensor | None = None,
        *,
        edge_index: GraphLike | None = None,
    ) -> Tensor:
        """Return the logits.

        Parameters
        ----------
        x : (n, in_channels) tensor or array, dense or sparse
            Or a table, whose rows are matched to the nodes by their labels. Or a tensor of shape
            (batch, n, in_channels), which holds several signals on the one graph.
        graph : TensorGraph, Graph, (2, entries) edge_index or sparse (n, n) Tensor
        edge_weight : (entries,) Tensor, optional
            Weights in place of the graph's.
        edge_index : optional
            PyTorch Geometric's name for `graph`.

        Returns
        -------
        (n, out_channels) or (batch, n, out_channels) Tensor
        """
        graph = given_graph(graph, edge_index)
        if is_batch(x):
            return torch.stack([self(each, graph, edge_weight) for each in x])
        hidden = self._encode(x, graph)
        hidden = self._propagate(hidden, self._symmetric(graph, hidden, edge_weight))
        return self._with_offset(self.decoder(hidden))

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a model like this one."""
        return self._layers()[0].arguments() | {
            "in_channels": self.in_channels,
            "hidden_channels": self.encoder.out_features,
            "out_channels": self.out_channels,
            "dropout": self.dropout,
        }

    def states(self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None) -> list[Tensor]:
        """Return the hidden states, from before any message is passed to the last."""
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
        twin = copy.deepcopy(self).cpu()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            twin.reset_parameters()
        twin.to(self.encoder.weight.device).feature_units = self.feature_units
        untrained = twin._examine(check, x, graph, edge_weight, step)  # noqa: SLF001
        return replace(self._examine(check, x, graph, edge_weight, step), untrained=untrained)

    def _encode(self, x: Any, graph: GraphLike) -> Tensor:
        """The first hidden state."""
        raise NotImplementedError

    def _propagate(self, hidden: Tensor, graph: TensorGraph) -> Tensor:
        """The last hidden state, from the first."""
        raise NotImplementedError

    def _layers(self) -> list[PLaplacianPropagation]:
        return [part for part in self.modules() if isinstance(part, PLaplacianPropagation)]

    def _symmetric(self, graph: GraphLike, hidden: Tensor, weights: Tensor | None) -> TensorGraph:
        return as_tensor_graph(graph, len(hidden), hidden.device, weights, self.symmetrize)

    def _check_memory(self, n_nodes: int, n_copies: int) -> None:
        weight = self.encoder.weight
        n_bytes = n_copies * n_nodes * len(weight) * weight.element_size()
        advice = "Lower hidden_channels, or train with a batch_size."
        check_host_memory(n_bytes, weight.device, "The hidden states", advice)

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
        layers = self._layers()
        layer = layers[min(step % len(states), len(layers) - 1)]
        state = widened(states[step]).numpy(force=True)
        return function(graph.graph, state, p=layer.p, mu=layer.mu, eps=layer.eps)


class PGNN(MessagePassingModel):
    r"""The pGNN of Fu, Zhao and Bian (2022), for classifying nodes.

    .. math:: F^0 = \operatorname{ReLU}(X \Theta^1), \qquad Z = F^K \Theta^2

    Dropout follows the ReLU, and `PLaplacianPropagation` takes F⁰ to Fᴷ.

    Parameters
    ----------
    in_channels, hidden_channels, out_channels : int
    p, mu, steps, eps, learn, symmetrize
        As for `PLaplacianPropagation`. With 0 steps the model is a two-layer perceptron.
    dropout : float
        The share of hidden units dropped in training.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import PGNN
    >>> model = PGNN(34, 16, 2, p=1.5, mu=0.1, steps=4)
    >>> model(torch.eye(34), gsp.datasets.load("karate").graph).shape
    torch.Size([34, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        p: float,
        mu: float,
        steps: int | None,
        dropout: float = 0.5,
        eps: float = 1e-4,
        learn: Iterable[str] = (),
        symmetrize: Symmetrize = None,
    ) -> None:
        super().__init__()
        first, last = layer_sizes(in_channels, hidden_channels, out_channels, 2)
        self.encoder = nn.Linear(*first)
        self.propagation = PLaplacianPropagation(
            p=p, mu=mu, steps=steps, eps=eps, learn=learn, symmetrize=symmetrize
        )
        self.decoder = nn.Linear(*last)
        self.dropout = check_dropout(dropout)

    @property
    def symmetrize(self) -> Symmetrize:  # type: ignore[override]
        """As for `PLaplacianPropagation`."""
        return self.propagation.symmetrize

    def states(self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None) -> list[Tensor]:
        """Return the hidden states [F⁰, …, Fᴷ], without dropout and without gradients.

        With ``steps=None`` there are two: the first state, and the limit.

        Examples
        --------
        >>> from gsp.torch import PGNN
        >>> model = PGNN(34, 16, 2, p=1.5, mu=0.1, steps=4)
        >>> len(model.states(np.eye(34), gsp.datasets.load("karate").graph))
        5
        """
        layer = self.propagation
        with evaluating(self):
            first = self._encode(x, graph)
            graph = self._symmetric(graph, first, edge_weight)
            if layer.steps is None:
                return [first, layer(first, graph)]
            return each_state(graph, first, layer.p, layer.mu, layer.steps, layer.eps)

    def _propagate(self, hidden: Tensor, graph: TensorGraph) -> Tensor:
        return self.propagation(hidden, graph)

    def _encode(self, x: Any, graph: GraphLike) -> Tensor:
        x = self._standardized(x, self.in_channels, graph)
        self._check_memory(len(x), _HIDDEN_COPIES)
        hidden = as_matrix(x) @ self.encoder.weight.T + self.encoder.bias
        return dropout(hidden.relu_(), self.dropout, self.training)


class DeepPGNN(MessagePassingModel):
    r"""Residual, normalised blocks of p-Laplacian message passing, each with its own p and μ.

    .. math:: H \leftarrow H + \operatorname{dropout}(\operatorname{ReLU}(\operatorname{BatchNorm}(
              H W_\text{own} + P(H) \, W_\text{neighbours})))

    P is a `PLaplacianPropagation`. A node's own features and its neighbours' have separate weights,
    so a block can take their difference, which helps where neighbours have different classes. One
    linear layer makes the first H from the features, and another makes the logits from the last.

    Parameters
    ----------
    in_channels, hidden_channels, out_channels : int
    n_layers : int
        The number of blocks. A node sees ``n_layers * steps`` hops.
    p, mu, steps, eps, learn, symmetrize
        As for `PLaplacianPropagation`. With a small μ, P(H) is mostly the neighbours. Pass
        ``p=2, learn=("mu",)`` for the same network with linear propagation.
    dropout : float
        The share of the first H, and of each block's output, that is dropped in training.
    input_dropout : float
        Likewise of the features. It helps where they far outnumber the labelled nodes.

    Attributes
    ----------
    p, mu : list of float
        Their values now, in each block.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import DeepPGNN
    >>> model = DeepPGNN(34, 16, 2, n_layers=3)
    >>> model(torch.eye(34), gsp.datasets.load("karate").graph).shape
    torch.Size([34, 2])
    >>> model.p
    [1.5, 1.5, 1.5]
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        n_layers: int = 4,
        p: float = 1.5,
        mu: float = 0.1,
        steps: int | None = 1,
        dropout: float = 0.5,
        input_dropout: float = 0.0,
        eps: float = 0.1,
        learn: Iterable[str] = ("p", "mu"),
        symmetrize: Symmetrize = None,
    ) -> None:
        super().__init__()
        n_layers = check_count("n_layers", n_layers, least=1)
        sizes = layer_sizes(in_channels, hidden_channels, out_channels, n_layers + 2, n_matrices=2)
        (in_channels, hidden_channels), (_, out_channels) = sizes[0], sizes[-1]
        self.dropout = check_dropout(dropout)
        self.input_dropout = check_dropout(input_dropout)
        self.symmetrize = check_symmetrize(symmetrize)

        layer = PLaplacianPropagation(p=p, mu=mu, steps=steps, eps=eps, learn=learn)
        self.encoder = nn.Linear(in_channels, hidden_channels)
        self.blocks = nn.ModuleList(
            _Block(hidden_channels, copy.deepcopy(layer)) for _ in range(n_layers)
        )
        self.decoder = nn.Linear(hidden_channels, out_channels)

    @property
    def p(self) -> list[float]:
        """The exponent of each block."""
        return [layer.p for layer in self._layers()]

    @property
    def mu(self) -> list[float]:
        """The μ of each block."""
        return [layer.mu for layer in self._layers()]

    def states(self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None) -> list[Tensor]:
        """Return H before the first block and after each, without dropout and without gradients.

        Examples
        --------
        >>> from gsp.torch import DeepPGNN
        >>> model = DeepPGNN(34, 16, 2, n_layers=3)
        >>> len(model.states(np.eye(34), gsp.datasets.load("karate").graph))
        4
        """
        with evaluating(self):
            states = [self._encode(x, graph)]
            graph = self._symmetric(graph, states[0], edge_weight)
            for block in self.blocks:
                states.append(states[-1] + block(states[-1], graph))
        return states

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a model like this one."""
        own = {name: getattr(self, name) for name in ("input_dropout", "symmetrize")}
        return super().arguments() | own | {"n_layers": len(self.blocks)}

    def extra_repr(self) -> str:
        """The settings."""
        return f"dropout={self.dropout:g}, input_dropout={self.input_dropout:g}"

    def _encode(self, x: Any, graph: GraphLike) -> Tensor:
        x = self._standardized(x, self.in_channels, graph)
        n_blocks = len(self.blocks) if torch.is_grad_enabled() else 1
        self._check_memory(len(x), n_blocks * _COPIES_IN_A_BLOCK)
        x = dropout(x, self.input_dropout, self.training)
        hidden = as_matrix(x) @ self.encoder.weight.T + self.encoder.bias
        return dropout(hidden, self.dropout, self.training)

    def _propagate(self, hidden: Tensor, graph: TensorGraph) -> Tensor:
        for block in self.blocks:
            hidden = hidden + dropout(block(hidden, graph), self.dropout, self.training)
        return hidden


class _Block(nn.Module):
    """What one block adds to the hidden state."""

    def __init__(self, channels: int, propagation: PLaplacianPropagation) -> None:
        super().__init__()
        self.propagation = propagation
        self.own = nn.Linear(channels, channels, bias=False)  # the norm has the bias
        self.neighbours = nn.Linear(channels, channels, bias=False)
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, hidden: Tensor, graph: TensorGraph) -> Tensor:
        mixed = self.own(hidden) + self.neighbours(self.propagation(hidden, graph))
        if len(mixed) == 1:  # one node has no variance, so the running statistics are used
            norm = self.norm
            return batch_norm(
                mixed, norm.running_mean, norm.running_var, norm.weight, norm.bias
            ).relu()
        return self.norm(mixed).relu()


NESTED_CLASSES: list[type] = [_Block]

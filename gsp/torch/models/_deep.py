"""A deep network of p-Laplacian message passing."""

from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from gsp._util.checks import check_count
from gsp.graphs import Symmetrize
from gsp.torch.models._inspection import MessagePassingModel
from gsp.torch.models._modules import (
    check_dropout,
    check_symmetrize,
    evaluating,
    given_graph,
    is_batch,
    layer_sizes,
    reset_all,
)
from gsp.torch.models._pgnn import PLaplacianPropagation
from gsp.torch.operators import (
    GraphLike,
    TensorGraph,
    as_matrix,
    as_tensor_graph,
    check_host_memory,
    dropout,
)

_COPIES_IN_A_BLOCK = 7  # copies of the hidden state that the backward pass needs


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

        learn = PLaplacianPropagation(p=p, mu=mu, steps=steps, eps=eps, learn=learn).learn
        self.encoder = nn.Linear(in_channels, hidden_channels)
        self.blocks = nn.ModuleList(
            _Block(
                hidden_channels,
                PLaplacianPropagation(p=p, mu=mu, steps=steps, eps=eps, learn=learn),
            )
            for _ in range(n_layers)
        )
        self.decoder = nn.Linear(hidden_channels, out_channels)

    @property
    def in_channels(self) -> int:
        """The width of the features."""
        return self.encoder.in_features

    @property
    def out_channels(self) -> int:
        """The width of the logits."""
        return self.decoder.out_features

    @property
    def p(self) -> list[float]:
        """The exponent of each block."""
        return [cast(_Block, block).propagation.p for block in self.blocks]

    @property
    def mu(self) -> list[float]:
        """The μ of each block."""
        return [cast(_Block, block).propagation.mu for block in self.blocks]

    def forward(
        self,
        x: Any,
        graph: GraphLike | None = None,
        edge_weight: Tensor | None = None,
        *,
        edge_index: GraphLike | None = None,
    ) -> Tensor:
        """Return the logits. The arguments are those of `PGNN.forward`."""
        graph = given_graph(graph, edge_index)
        if is_batch(x):
            return torch.stack([self(each, graph, edge_weight) for each in x])
        hidden = self._encode(x, graph)
        hidden = self._propagate(hidden, self._symmetric(graph, hidden, edge_weight))
        return self._with_offset(self.decoder(hidden))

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
        return cast(_Block, self.blocks[0]).propagation.arguments() | {
            "in_channels": self.in_channels,
            "hidden_channels": self.encoder.out_features,
            "out_channels": self.out_channels,
            "n_layers": len(self.blocks),
            "dropout": self.dropout,
            "input_dropout": self.input_dropout,
            "symmetrize": self.symmetrize,
        }

    def reset_parameters(self) -> None:
        """Draw new initial weights, and put p and μ back to their given values."""
        self._forget_units()
        for child in self.children():
            reset_all(child)

    def extra_repr(self) -> str:
        """The settings."""
        return f"dropout={self.dropout:g}, input_dropout={self.input_dropout:g}"

    def _encode(self, x: Any, graph: GraphLike) -> Tensor:
        x = self._standardized(x, self.in_channels, graph)
        self._check_size(len(x))
        x = dropout(x, self.input_dropout, self.training)
        hidden = as_matrix(x) @ self.encoder.weight.T + self.encoder.bias
        return dropout(hidden, self.dropout, self.training)

    def _propagate(self, hidden: Tensor, graph: TensorGraph) -> Tensor:
        for block in self.blocks:
            hidden = hidden + dropout(block(hidden, graph), self.dropout, self.training)
        return hidden

    def _layer_at(self, step: int) -> PLaplacianPropagation:
        return cast(_Block, self.blocks[min(step, len(self.blocks) - 1)]).propagation

    def _symmetric(self, graph: GraphLike, hidden: Tensor, weights: Tensor | None) -> TensorGraph:
        return as_tensor_graph(graph, len(hidden), hidden.device, weights, self.symmetrize)

    def _check_size(self, n_nodes: int) -> None:
        weight = self.encoder.weight
        n_kept = len(self.blocks) if torch.is_grad_enabled() else 1
        n_bytes = n_kept * _COPIES_IN_A_BLOCK * n_nodes * len(weight) * weight.element_size()
        advice = "Use fewer channels or layers, or train with a batch_size."
        check_host_memory(n_bytes, weight.device, "DeepPGNN's hidden states", advice)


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

"""The p-Laplacian graph neural network of Fu, Zhao and Bian (2022)."""

from typing import Any

from torch import Tensor, nn

from gsp._checks import check_count
from gsp.nonlinear import Regimes, filter_regimes
from gsp.torch.models._modules import check_dropout, check_model_size, evaluating
from gsp.torch.operators import (
    GraphLike,
    as_features,
    as_matrix,
    as_tensor_graph,
    check_host_memory,
    check_propagation,
    dropout,
    each_state,
    message_passing,
    widened,
)

_HIDDEN_COPIES = 3  # before and after dropout, and its mask


class PLaplacianPropagation(nn.Module):
    r"""K steps of p-Laplacian message passing. It has no parameters.

    .. math:: F^{k+1} = \alpha^k D^{-1/2} M^k D^{-1/2} F^k + \beta^k X, \qquad F^0 = X

    It agrees with `gsp.message_passing`, and takes the place of PyTorch Geometric's ``APPNP``.
    No self-loops are added, and an isolated node keeps its features.

    Parameters
    ----------
    p : float
        At least 1.
    mu : float
        Positive. A larger μ keeps F closer to X.
    steps : int
        K.
    eps : float
        The smoothing of the gradient norms, in the units of x. Positive if p < 2.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import PLaplacianPropagation
    >>> layer = PLaplacianPropagation(p=2, mu=1, steps=1)
    >>> layer(torch.tensor([[1.0], [0.0]]), torch.tensor([[0, 1], [1, 0]]))
    tensor([[0.5000],
            [0.5000]])
    """

    def __init__(self, *, p: float, mu: float, steps: int, eps: float = 1e-4) -> None:
        super().__init__()
        self.p, self.mu, self.steps, self.eps = check_propagation(p, mu, steps, eps)

    def forward(self, x: Tensor, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        """Propagate an (n, channels) tensor over a TensorGraph, a Graph or an ``edge_index``."""
        return message_passing(
            graph, x, p=self.p, mu=self.mu, steps=self.steps, eps=self.eps, edge_weight=edge_weight
        )

    def reset_parameters(self) -> None:
        """Do nothing. PyTorch Geometric's models call this on each of their layers."""

    def extra_repr(self) -> str:
        """The settings."""
        return f"p={self.p:g}, mu={self.mu:g}, steps={self.steps}, eps={self.eps:g}"


class PGNN(nn.Module):
    r"""The pGNN of Fu, Zhao and Bian (2022), for classifying nodes.

    .. math:: F^0 = \operatorname{ReLU}(X \Theta^1), \qquad Z = F^K \Theta^2

    Dropout follows the ReLU, and `PLaplacianPropagation` takes F⁰ to Fᴷ.

    Parameters
    ----------
    in_channels, hidden_channels, out_channels : int
    p, mu, steps, eps
        As for `PLaplacianPropagation`. With no steps the model is a two-layer perceptron.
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
        steps: int,
        dropout: float = 0.5,
        eps: float = 1e-4,
    ) -> None:
        super().__init__()
        in_channels = check_count("in_channels", in_channels, least=1)
        hidden_channels = check_count("hidden_channels", hidden_channels, least=1)
        out_channels = check_count("out_channels", out_channels, least=1)
        check_model_size(hidden_channels * (in_channels + 1 + out_channels), "Use fewer channels.")
        self.encoder = nn.Linear(in_channels, hidden_channels)
        self.propagation = PLaplacianPropagation(p=p, mu=mu, steps=steps, eps=eps)
        self.decoder = nn.Linear(hidden_channels, out_channels)
        self.dropout = check_dropout(dropout)

    @property
    def in_channels(self) -> int:
        """The width of the features."""
        return self.encoder.in_features

    @property
    def out_channels(self) -> int:
        """The width of the logits."""
        return self.decoder.out_features

    def forward(self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        """Return the logits.

        Parameters
        ----------
        x : (n, in_channels) tensor or array, dense or sparse
            Or a table, whose rows are matched to the nodes by their labels.
        graph : TensorGraph, Graph or (2, entries) edge_index
        edge_weight : (entries,) Tensor, optional
            Weights in place of the graph's, equal in both directions.

        Returns
        -------
        (n, out_channels) Tensor
        """
        return self.decoder(self.propagation(self._encode(x, graph), graph, edge_weight))

    def states(self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None) -> list[Tensor]:
        """Return the hidden states [F⁰, …, Fᴷ], without dropout and without gradients.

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
            graph = as_tensor_graph(graph, len(first), first.device, edge_weight)
            return each_state(graph, first, layer.p, layer.mu, layer.steps, layer.eps)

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
        layer = self.propagation
        if check_count("step", step, least=-layer.steps - 1) > layer.steps:
            raise ValueError(f"step must be at most {layer.steps}, the last state; got {step}.")
        state = self.states(x, graph, edge_weight)[step]
        core = as_tensor_graph(graph, len(state), state.device, edge_weight).graph
        signal = widened(state).numpy(force=True)
        return filter_regimes(core, signal, p=layer.p, mu=layer.mu, eps=layer.eps)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        self.encoder.reset_parameters()
        self.decoder.reset_parameters()

    def _encode(self, x: Any, graph: GraphLike) -> Tensor:
        weight = self.encoder.weight
        x = as_features(x, weight, self.in_channels, graph)
        n_bytes = _HIDDEN_COPIES * len(x) * len(weight) * weight.element_size()
        check_host_memory(n_bytes, weight.device, "The hidden layer", "Lower hidden_channels.")
        hidden = as_matrix(x) @ weight.T + self.encoder.bias
        return dropout(hidden.relu_(), self.dropout, self.training)

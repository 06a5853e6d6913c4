"""Predictions for whole graphs."""

from typing import Any

import torch
from torch import Tensor, nn

from gsp._util.checks import check_count
from gsp.torch.models._modules import check_model_size
from gsp.torch.models._pgnn import PGNN
from gsp.torch.models._spectral_conv import SpectralConv
from gsp.torch.models._standardizing import StandardizingModel
from gsp.torch.operators import GraphLike, check_tensor, scatter_sum, widened


class GraphRegressor(StandardizingModel):
    r"""A model of nodes, with a gated readout that predicts numbers or a class for each graph.

    .. math:: y = \operatorname{mean}_i \, \sigma(a^\top h_i + b) \, (W h_i + c)

    Here h is the ReLU of the backbone's output. y is then put in the targets' own units, by the
    buffers ``target_mean`` and ``target_scale`` that `fit` sets.

    Parameters
    ----------
    backbone : torch.nn.Module
        Such as a `LanczosNet`. It has the attributes ``in_channels`` and ``out_channels``. A `PGNN`
        has no use for the types of edges, and is not given them.
    n_targets : int
        Or the number of classes, whose logits it then returns.
    n_node_types : int, optional
        If given, x holds integer types, which are embedded in ``in_channels`` channels. Otherwise
        x goes to the backbone as it is.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import GraphRegressor, LanczosNet, TensorGraph
    >>> model = GraphRegressor(LanczosNet(8, 8, 8), 3, n_node_types=5)
    >>> edge = gsp.Graph.from_edges([(0, 1)])
    >>> types, batch = torch.tensor([0, 4, 2, 2]), torch.tensor([0, 0, 1, 1])
    >>> model(types, TensorGraph.batch([edge, edge]), batch=batch).shape
    torch.Size([2, 3])
    """

    target_mean: Tensor
    target_scale: Tensor

    def __init__(self, backbone: Any, n_targets: int, *, n_node_types: int | None = None) -> None:
        super().__init__()
        n_targets = check_count("n_targets", n_targets, least=1)
        out_channels = _width_of(backbone, "out_channels")
        check_model_size(n_targets * out_channels, "Use fewer targets.")
        self.embedding = None
        if n_node_types is not None:
            n_node_types = check_count("n_node_types", n_node_types, least=1)
            in_channels = _width_of(backbone, "in_channels")
            check_model_size(
                n_node_types * in_channels, "Number the node types from 0, without gaps."
            )
            self.embedding = nn.Embedding(n_node_types, in_channels)
        self.backbone = backbone
        self.output = nn.Linear(out_channels, n_targets)
        self.gate = nn.Linear(out_channels, 1)
        self.register_buffer("target_mean", torch.zeros(n_targets))
        self.register_buffer("target_scale", torch.ones(n_targets))

    def forward(
        self, x: Tensor, graph: GraphLike, *, edge_type: Tensor | None = None, batch: Tensor
    ) -> Tensor:
        """Return the (graphs, n_targets) predictions.

        Parameters
        ----------
        x : (n, in_channels) Tensor, or (n,) or (n, attributes) Tensor of int
            Features, or types. The embeddings of a node's several types add.
        graph : TensorGraph, Graph or (2, entries) edge_index
            The disjoint union of the graphs.
        edge_type : (entries,) Tensor of int, optional
        batch : (n,) Tensor of int
            The graph of each node, numbered from 0.
        """
        is_integer = isinstance(x, Tensor) and not x.is_floating_point()
        if self.embedding is None and not is_integer:
            x = self._standardized(x, None, graph)
        check_tensor("x", x)
        check_tensor("batch", batch)
        if batch.shape != (len(x),) or batch.is_floating_point() or (batch < 0).any():
            raise ValueError(f"batch must number the graph of each of the {len(x)} nodes, from 0.")
        has_types = edge_type is not None and not isinstance(self.backbone, PGNN | SpectralConv)
        options = {"edge_type": edge_type} if has_types else {}
        hidden = self.backbone(self._embed(x), graph, **options).relu()
        gated = self.gate(hidden).sigmoid() * self.output(hidden)
        sizes = batch.bincount()[:, None]
        sums = scatter_sum(widened(gated), batch, len(sizes))
        predictions = self.target_mean + self.target_scale * sums / sizes.clamp(min=1)
        return self._with_offset(predictions.to(self.target_mean.dtype))

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a model like this one."""
        return {
            "backbone": self.backbone,
            "n_targets": len(self.target_mean),
            "n_node_types": None if self.embedding is None else self.embedding.num_embeddings,
        }

    def _embed(self, x: Tensor) -> Tensor:
        if self.embedding is None:
            if not x.is_floating_point():
                raise ValueError("x holds integers. To embed them, give the model n_node_types.")
            return x
        n_types = self.embedding.num_embeddings
        if x.is_floating_point() or ((x < 0) | (x >= n_types)).any():
            raise ValueError(f"x must hold integer node types from 0 to {n_types - 1}.")
        return self.embedding(torch.column_stack([x]).long()).sum(1)


def _width_of(backbone: Any, name: str) -> int:
    if not hasattr(backbone, name):
        raise TypeError(f"backbone must have the attribute {name}. Set it on your module.")
    return int(getattr(backbone, name))

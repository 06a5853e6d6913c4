"""The bridge to PyTorch Geometric's explainers. Only this module of `gsp.torch` imports PyG."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import MessagePassing


class MaskAsWeights(MessagePassing):
    """PyG hands its edge mask to each MessagePassing layer. This one passes it on as weights."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None, **options: Any
    ) -> Tensor:
        if self.explain:
            mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
            edge_weight = mask if edge_weight is None else edge_weight * mask
        return self.model(x, edge_index, edge_weight, **options)

"""Differentiable operators, layers, models and their training. Needs the ``torch`` extra."""

from gsp._extras import require as _require

_require("torch", "torch")

from gsp._pickles import publish as _publish
from gsp.torch import functional
from gsp.torch._adalanczosnet import AdaLanczosNet
from gsp.torch._features import as_features as as_features
from gsp.torch._features import dropout as dropout
from gsp.torch._features import product as product
from gsp.torch._graph import GraphLike as GraphLike
from gsp.torch._graph import TensorGraph
from gsp.torch._graph import as_tensor_graph as as_tensor_graph
from gsp.torch._graph_training import GraphFitResult, fit_graphs, predict_graphs
from gsp.torch._lanczosnet import LanczosConv, LanczosNet
from gsp.torch._modules import check_device as check_device
from gsp.torch._modules import check_dropout as check_dropout
from gsp.torch._modules import evaluating as evaluating
from gsp.torch._modules import seeded as seeded
from gsp.torch._multiscale import layer_sizes as layer_sizes
from gsp.torch._node_training import FitResult, fit
from gsp.torch._pgnn import PGNN, PLaplacianPropagation
from gsp.torch._regressor import GraphRegressor
from gsp.torch._sparse import Pattern as Pattern
from gsp.torch._sparse import Sparse as Sparse

__all__ = [
    "PGNN",
    "AdaLanczosNet",
    "FitResult",
    "GraphFitResult",
    "GraphRegressor",
    "LanczosConv",
    "LanczosNet",
    "PLaplacianPropagation",
    "TensorGraph",
    "fit",
    "fit_graphs",
    "functional",
    "predict_graphs",
]
_publish(__name__, __all__)

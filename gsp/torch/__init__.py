"""Differentiable operators, layers, models and their training. Needs the ``torch`` extra."""

from gsp._util.extras import require as _require

_require("torch", "torch")

from gsp._util.pickles import publish as _publish
from gsp.torch import functional
from gsp.torch.models import NESTED_CLASSES as _NESTED_CLASSES
from gsp.torch.models import (
    PGNN,
    AdaLanczosNet,
    DeepPGNN,
    GraphRegressor,
    LanczosConv,
    LanczosNet,
    PLaplacianPropagation,
    Scaled,
    SpectralConv,
    explainable,
    frequency_response,
)
from gsp.torch.models import StandardizingModel as StandardizingModel
from gsp.torch.models import check_dropout as check_dropout
from gsp.torch.models import check_model_size as check_model_size
from gsp.torch.models import evaluating as evaluating
from gsp.torch.models import layer_sizes as layer_sizes
from gsp.torch.operators import GraphLike as GraphLike
from gsp.torch.operators import Pattern as Pattern
from gsp.torch.operators import Sparse as Sparse
from gsp.torch.operators import TensorGraph, positional_encoding
from gsp.torch.operators import as_features as as_features
from gsp.torch.operators import as_matrix as as_matrix
from gsp.torch.operators import as_tensor_graph as as_tensor_graph
from gsp.torch.operators import check_host_memory as check_host_memory
from gsp.torch.operators import dropout as dropout
from gsp.torch.operators import per_weights as per_weights
from gsp.torch.storage import load, save
from gsp.torch.storage import note_usage as note_usage
from gsp.torch.training import FitResult, fit, predict, predict_graphs
from gsp.torch.training import OtherRunError as OtherRunError
from gsp.torch.training import check_device as check_device
from gsp.torch.training import encode_features as encode_features
from gsp.torch.training import predict_nodes as predict_nodes
from gsp.torch.training import prediction_table as prediction_table
from gsp.torch.training import score_of as score_of
from gsp.torch.training import seeded as seeded
from gsp.torch.training import standardized_features as standardized_features

__all__ = [
    "PGNN",
    "AdaLanczosNet",
    "DeepPGNN",
    "FitResult",
    "GraphRegressor",
    "LanczosConv",
    "LanczosNet",
    "PLaplacianPropagation",
    "Scaled",
    "SpectralConv",
    "TensorGraph",
    "explainable",
    "fit",
    "frequency_response",
    "functional",
    "load",
    "positional_encoding",
    "predict",
    "predict_graphs",
    "save",
]

# A pickle of a model names the classes inside it too, so they must be found here.
_nested = {cls.__name__: cls for cls in _NESTED_CLASSES}
globals().update(_nested)
_publish(__name__, [*__all__, *_nested])

GraphFitResult = FitResult  # the name in pickles of gsp 0.1.0

# In pickles of format 1, these two names are in the keys of a TensorGraph's cache.
_converged = "converged"
_one_run = "lanczos"

"""Layers and models. They hold parameters, and nothing that belongs to a graph."""

from gsp.torch.models import _adalanczosnet, _lanczosnet, _pgnn, _spectral_conv
from gsp.torch.models._adalanczosnet import AdaLanczosNet
from gsp.torch.models._convolution import MultiScale
from gsp.torch.models._inspection import frequency_response
from gsp.torch.models._lanczosnet import LanczosConv, LanczosNet
from gsp.torch.models._modules import (
    call_as_pyg,
    check_dropout,
    check_model_size,
    evaluating,
    explainable,
    layer_sizes,
    parameters_of,
    takes_edge_index,
)
from gsp.torch.models._pgnn import PGNN, DeepPGNN
from gsp.torch.models._propagation import PLaplacianPropagation
from gsp.torch.models._regressor import GraphRegressor
from gsp.torch.models._spectral_conv import SpectralConv
from gsp.torch.models._standardizing import Scaled, StandardizingModel, standardized, wide_features

# Classes that users meet only inside a model or a result. Pickles and checkpoints hold their names.
NESTED_CLASSES = [
    *_adalanczosnet.NESTED_CLASSES,
    *_pgnn.NESTED_CLASSES,
    *_lanczosnet.NESTED_CLASSES,
    *_spectral_conv.NESTED_CLASSES,
]

__all__ = [
    "NESTED_CLASSES",
    "PGNN",
    "AdaLanczosNet",
    "DeepPGNN",
    "GraphRegressor",
    "LanczosConv",
    "LanczosNet",
    "MultiScale",
    "PLaplacianPropagation",
    "Scaled",
    "SpectralConv",
    "StandardizingModel",
    "call_as_pyg",
    "check_dropout",
    "check_model_size",
    "evaluating",
    "explainable",
    "frequency_response",
    "layer_sizes",
    "parameters_of",
    "standardized",
    "takes_edge_index",
    "wide_features",
]

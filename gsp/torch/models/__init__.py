"""Layers and models. They hold parameters, and nothing that belongs to a graph."""

from gsp.torch.models import _adalanczosnet, _deep, _lanczosnet, _spectral_conv
from gsp.torch.models._adalanczosnet import AdaLanczosNet
from gsp.torch.models._convolution import MultiScale
from gsp.torch.models._deep import DeepPGNN
from gsp.torch.models._inspection import frequency_response
from gsp.torch.models._lanczosnet import LanczosConv, LanczosNet
from gsp.torch.models._modules import (
    check_dropout,
    check_model_size,
    evaluating,
    explainable,
    layer_sizes,
)
from gsp.torch.models._pgnn import PGNN, PLaplacianPropagation
from gsp.torch.models._regressor import GraphRegressor
from gsp.torch.models._spectral_conv import SpectralConv
from gsp.torch.models._standardizing import Scaled, StandardizingModel, standardized, wide_features

# Classes that users meet only inside a model or a result. Pickles and checkpoints hold their names.
NESTED_CLASSES = [
    *_adalanczosnet.NESTED_CLASSES,
    *_deep.NESTED_CLASSES,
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
    "check_dropout",
    "check_model_size",
    "evaluating",
    "explainable",
    "frequency_response",
    "layer_sizes",
    "standardized",
    "wide_features",
]

"""Layers and models. They hold parameters, and nothing that belongs to a graph."""

from gsp.torch.models import _adalanczosnet, _lanczosnet, _pgnn, _spectral_conv
from gsp.torch.models._adalanczosnet import AdaLanczosNet as AdaLanczosNet
from gsp.torch.models._convolution import MultiScale as MultiScale
from gsp.torch.models._inspection import frequency_response as frequency_response
from gsp.torch.models._lanczosnet import LanczosConv as LanczosConv
from gsp.torch.models._lanczosnet import LanczosNet as LanczosNet
from gsp.torch.models._modules import call_as_pyg as call_as_pyg
from gsp.torch.models._modules import check_dropout as check_dropout
from gsp.torch.models._modules import check_model_size as check_model_size
from gsp.torch.models._modules import evaluating as evaluating
from gsp.torch.models._modules import explainable as explainable
from gsp.torch.models._modules import layer_sizes as layer_sizes
from gsp.torch.models._modules import parameters_of as parameters_of
from gsp.torch.models._modules import takes_edge_index as takes_edge_index
from gsp.torch.models._pgnn import PGNN as PGNN
from gsp.torch.models._pgnn import DeepPGNN as DeepPGNN
from gsp.torch.models._propagation import PLaplacianPropagation as PLaplacianPropagation
from gsp.torch.models._regressor import GraphRegressor as GraphRegressor
from gsp.torch.models._spectral_conv import SpectralConv as SpectralConv
from gsp.torch.models._standardizing import Scaled as Scaled
from gsp.torch.models._standardizing import StandardizingModel as StandardizingModel
from gsp.torch.models._standardizing import standardized as standardized
from gsp.torch.models._standardizing import wide_features as wide_features

# Classes that users meet only inside a model or a result. Pickles and checkpoints hold their names.
NESTED_CLASSES = [
    *_adalanczosnet.NESTED_CLASSES,
    *_pgnn.NESTED_CLASSES,
    *_lanczosnet.NESTED_CLASSES,
    *_spectral_conv.NESTED_CLASSES,
]

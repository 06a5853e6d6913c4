"""Training models of nodes and of whole graphs, and predicting with them."""

from gsp.torch.training._checkpoint import OtherRunError as OtherRunError
from gsp.torch.training._feature_tables import encode_features as encode_features
from gsp.torch.training._fit import FitResult as FitResult
from gsp.torch.training._fit import fit as fit
from gsp.torch.training._graphs import predict_graphs as predict_graphs
from gsp.torch.training._loop import check_device as check_device
from gsp.torch.training._loop import seeded as seeded
from gsp.torch.training._metrics import score_of as score_of
from gsp.torch.training._nodes import predict_nodes as predict_nodes
from gsp.torch.training._predict import predict as predict
from gsp.torch.training._predict import prediction_table as prediction_table
from gsp.torch.training._units import standardized_features as standardized_features

"""Training models of nodes and of whole graphs, and predicting with them."""

from gsp.torch.training._checkpoint import OtherRunError
from gsp.torch.training._feature_tables import encode_features
from gsp.torch.training._fit import FitResult, fit
from gsp.torch.training._graphs import predict_graphs
from gsp.torch.training._loop import check_device, seeded
from gsp.torch.training._metrics import score_of
from gsp.torch.training._nodes import predict_nodes
from gsp.torch.training._predict import predict, prediction_table
from gsp.torch.training._units import standardized_features

__all__ = [
    "FitResult",
    "OtherRunError",
    "check_device",
    "encode_features",
    "fit",
    "predict",
    "predict_graphs",
    "predict_nodes",
    "prediction_table",
    "score_of",
    "seeded",
    "standardized_features",
]

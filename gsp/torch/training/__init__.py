"""One training loop, its tasks on nodes and on whole graphs, and the files of trained models."""

from gsp.torch.storage import Scaled, load, note_usage, save, usage_of
from gsp.torch.training._devices import check_device, seeded
from gsp.torch.training._diagnosis import score_of_guessing
from gsp.torch.training._fit import fit
from gsp.torch.training._graphs import fit_graphs, predict_graphs
from gsp.torch.training._passes import predict_nodes
from gsp.torch.training._results import FitResult, GraphFitResult

__all__ = [
    "FitResult",
    "GraphFitResult",
    "Scaled",
    "check_device",
    "fit",
    "fit_graphs",
    "load",
    "note_usage",
    "predict_graphs",
    "predict_nodes",
    "save",
    "score_of_guessing",
    "seeded",
    "usage_of",
]

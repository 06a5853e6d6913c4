"""One training loop, its tasks on nodes and on whole graphs, and the files of trained models."""

from gsp.torch.training._devices import check_device, seeded
from gsp.torch.training._fit import fit
from gsp.torch.training._graphs import fit_graphs, predict_graphs
from gsp.torch.training._results import FitResult, GraphFitResult

__all__ = [
    "FitResult",
    "GraphFitResult",
    "check_device",
    "fit",
    "fit_graphs",
    "predict_graphs",
    "seeded",
]

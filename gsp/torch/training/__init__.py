"""One training loop, and its two tasks: classifying nodes, and regression on graphs."""

from gsp.torch.training._devices import check_device, seeded
from gsp.torch.training._graphs import GraphFitResult, fit_graphs, predict_graphs
from gsp.torch.training._nodes import FitResult, fit

__all__ = [
    "FitResult",
    "GraphFitResult",
    "check_device",
    "fit",
    "fit_graphs",
    "predict_graphs",
    "seeded",
]

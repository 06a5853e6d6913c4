"""Spectral graph signal processing, with the p-Laplacian.

`gsp.analysis`, `gsp.datasets`, `gsp.estimators` and `gsp.plot` load on first use. `gsp.torch` and
`gsp.demo` need their own import.
"""

import importlib
from typing import TYPE_CHECKING

from gsp import filters, graphs, timevertex
from gsp._kernels.threads import get_num_threads, set_num_threads
from gsp._util.limits import ConvergenceWarning
from gsp._util.pickles import publish as _publish
from gsp.calculus import (
    Operator,
    affinity,
    divergence,
    gradient,
    laplacian,
    local_variation,
    p_laplacian,
    variation,
)
from gsp.clustering import class_scores, cluster, embed, propagate_labels
from gsp.cuts import Cut, cheeger_cut
from gsp.filters import FrequencyResponse, apply_bank, apply_filter, frequency_response, invert_bank
from gsp.graphs import Graph, learn_graph
from gsp.io import read_graph, read_labels, read_mesh, read_signal, write_graph
from gsp.multiscale import Coarsening, Pyramid, coarsen, pyramid, sparsify
from gsp.p_spectrum import (
    PSpectrum,
    p_convolution,
    p_eigenpairs,
    p_eigenvalue_bound,
    p_polynomial,
)
from gsp.propagation import (
    MessageWeights,
    Regimes,
    Verification,
    aggregation_entropy,
    filter_regimes,
    frozen_laplacian,
    message_passing,
    message_weights,
    verify_proposition1,
)
from gsp.regularization import Solution, denoise, inpaint, regularize
from gsp.restoration import Restoration, restore, select_nodes
from gsp.spectral import (
    Density,
    Lanczos,
    Spectrum,
    effective_resistance,
    eigenpairs,
    kron_reduction,
    lanczos,
    spectral_bound,
    spectral_density,
)
from gsp.timevertex import power_spectrum, surrogates

__version__ = "0.2.0"

__all__ = [
    "Coarsening",
    "ConvergenceWarning",
    "Cut",
    "Density",
    "FrequencyResponse",
    "Graph",
    "Lanczos",
    "MessageWeights",
    "Operator",
    "PSpectrum",
    "Pyramid",
    "Regimes",
    "Restoration",
    "Solution",
    "Spectrum",
    "Verification",
    "affinity",
    "aggregation_entropy",
    "apply_bank",
    "apply_filter",
    "cheeger_cut",
    "class_scores",
    "cluster",
    "coarsen",
    "denoise",
    "divergence",
    "effective_resistance",
    "eigenpairs",
    "embed",
    "filter_regimes",
    "filters",
    "frequency_response",
    "frozen_laplacian",
    "get_num_threads",
    "gradient",
    "graphs",
    "inpaint",
    "invert_bank",
    "kron_reduction",
    "lanczos",
    "laplacian",
    "learn_graph",
    "local_variation",
    "message_passing",
    "message_weights",
    "p_convolution",
    "p_eigenpairs",
    "p_eigenvalue_bound",
    "p_laplacian",
    "p_polynomial",
    "power_spectrum",
    "propagate_labels",
    "pyramid",
    "read_graph",
    "read_labels",
    "read_mesh",
    "read_signal",
    "regularize",
    "restore",
    "select_nodes",
    "set_num_threads",
    "sparsify",
    "spectral_bound",
    "spectral_density",
    "surrogates",
    "timevertex",
    "variation",
    "verify_proposition1",
    "write_graph",
]
_publish(__name__, __all__)

if TYPE_CHECKING:
    from gsp import analysis as analysis
    from gsp import datasets as datasets
    from gsp import estimators as estimators
    from gsp import plot as plot
else:

    def __getattr__(name):
        if name in ("analysis", "datasets", "estimators", "plot"):
            return importlib.import_module(f"gsp.{name}")
        raise AttributeError(f"module 'gsp' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__", "analysis", "datasets", "estimators", "plot"]

"""The message passing of Fu, Zhao and Bian (2022), and the filter that it is at each node."""

from gsp.nonlinear.propagation._entropy import aggregation_entropy
from gsp.nonlinear.propagation._message_passing import (
    MessageWeights,
    fidelity,
    frozen_laplacian,
    message_passing,
    message_weights,
)
from gsp.nonlinear.propagation._regimes import Regimes, filter_regimes
from gsp.nonlinear.propagation._verification import Verification, verify_proposition1

__all__ = [
    "MessageWeights",
    "Regimes",
    "Verification",
    "aggregation_entropy",
    "fidelity",
    "filter_regimes",
    "frozen_laplacian",
    "message_passing",
    "message_weights",
    "verify_proposition1",
]

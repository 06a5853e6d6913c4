"""The message passing of Fu, Zhao and Bian (2022), and the filter that it is at each node."""

from gsp._util.pickles import publish as _publish
from gsp.propagation._message_passing import (
    MessageWeights,
    aggregation_entropy,
    fidelity,
    frozen_laplacian,
    message_passing,
    message_weights,
)
from gsp.propagation._regimes import Regimes, filter_regimes
from gsp.propagation._verification import Verification, verify_proposition1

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
_publish(__name__)

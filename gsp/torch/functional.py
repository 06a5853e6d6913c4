"""The core's operators, differentiable, with the same names and order of arguments."""

from gsp._pickles import publish as _publish
from gsp.torch.operators import (
    BatchedLanczos,
    divergence,
    gradient,
    lanczos,
    message_passing,
    p_laplacian,
    variation,
)

__all__ = [
    "BatchedLanczos",
    "divergence",
    "gradient",
    "lanczos",
    "message_passing",
    "p_laplacian",
    "variation",
]
_publish(__name__, __all__)

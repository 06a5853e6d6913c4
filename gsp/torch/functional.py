"""The core's operators, differentiable, with the same names and order of arguments."""

from gsp._pickles import publish as _publish
from gsp.torch.operators import (
    BatchedLanczos,
    apply_filter,
    denoise,
    divergence,
    gradient,
    inpaint,
    lanczos,
    message_passing,
    p_laplacian,
    regularize,
    variation,
)

__all__ = [
    "BatchedLanczos",
    "apply_filter",
    "denoise",
    "divergence",
    "gradient",
    "inpaint",
    "lanczos",
    "message_passing",
    "p_laplacian",
    "regularize",
    "variation",
]
_publish(__name__, __all__)

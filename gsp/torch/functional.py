"""The core's operators, differentiable, with the same names and order of arguments."""

from gsp._util.pickles import publish as _publish
from gsp.torch.implicit import apply_filter, denoise, inpaint, regularize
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

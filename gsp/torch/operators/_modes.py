"""What torch's modes demand of code that leaves torch for NumPy, or keeps its tensors."""

import torch
from torch import Tensor

# For functions whose tensors are kept: any made in inference mode could not serve training later.
lasting = torch.inference_mode(False)


def is_differentiated(tensor: Tensor) -> bool:
    """Whether autograd follows this tensor, in reverse or forward mode."""
    return tensor.requires_grad or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def is_traced() -> bool:
    """Whether a compiler or a transform of ``torch.func`` must see every operation."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined]
        or torch._C._are_functorch_transforms_active()
    )


def widened(tensor: Tensor) -> Tensor:
    """The tensor in float32 if it has less precision, since long sums stall in 16 bits."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def widest_float(device: torch.device) -> torch.dtype:
    """float64, which Apple's MPS alone lacks."""
    return torch.float32 if device.type == "mps" else torch.float64

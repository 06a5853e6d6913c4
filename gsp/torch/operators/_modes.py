"""What torch's modes, devices and precisions demand of code that uses NumPy, or keeps tensors.

Torch has no public way to ask for or to leave some of its modes. This module alone uses the private
ones.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.utils._python_dispatch import _disable_current_modes

from gsp._util.checks import ignoring_underflow
from gsp._util.limits import check_memory
from gsp._util.typing import Array

_Function = TypeVar("_Function", bound=Callable[..., Any])

_GPU = "cuda"
_SURE_TO_FIT = 2**26  # bytes: for less, a forward pass does not look up the free memory


def uncompiled(function: _Function) -> _Function:
    """Keep ``torch.compile`` out of a function. It cannot trace SciPy, nor a test of values."""
    function = ignoring_underflow(function)  # such a function is where NumPy is used
    guarded = torch._disable_dynamo(function)  # type: ignore[attr-defined]

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        # The guard imports the compiler, which takes seconds. Until then nothing is compiled.
        if "torch._dynamo" in sys.modules:
            return guarded(*args, **options)
        return function(*args, **options)

    return cast(_Function, call)


@contextmanager
def outside_transforms() -> Iterator[None]:
    """Leave inference mode, ``torch.export`` and ``torch.func``, so that new tensors are ordinary.

    One made in inference mode could not serve training later. One made during an export would hold
    no numbers, and one made within ``torch.func`` would belong to that transform.
    """
    with torch.inference_mode(False), _disable_current_modes(), torch._C._DisableFuncTorch():
        yield


def lasting(function: _Function) -> _Function:
    """Run a function whose tensors outlive the call `outside_transforms`, on no default device."""

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        with outside_transforms(), torch._C.DisableTorchFunction():
            return function(*args, **options)

    return cast(_Function, uncompiled(call))


def unwrapped(value: Any) -> Any:
    """For use `outside_transforms`: the ordinary tensor in an argument of ``torch.func.grad``."""
    while isinstance(value, Tensor) and torch._C._functorch.is_gradtrackingtensor(value):
        value = torch._C._functorch.get_unwrapped(value)
    return value


@lasting
def values_of(tensor: Tensor) -> Array:
    """The numbers of a tensor, on any device and within ``torch.func.grad``. Only read them."""
    return unwrapped(tensor).numpy(force=True)


def has_values(tensor: Tensor) -> bool:
    """Whether there are numbers at all. On the meta device, or in an export, there are none."""
    if tensor.is_meta:
        return False
    return torch.compiler.is_dynamo_compiling() or not is_fake(tensor)


def is_readable(tensor: Tensor) -> bool:
    """Whether code may branch on the numbers. Under ``vmap`` they differ within the batch."""
    if torch.compiler.is_dynamo_compiling():
        return has_values(tensor)
    return has_values(tensor) and not torch._C._functorch.is_batchedtensor(unwrapped(tensor))


def has_storage(tensor: Tensor) -> bool:
    """Whether a kernel can read the tensor's memory."""
    return not tensor.is_meta and (type(tensor) is Tensor or not is_fake(tensor))


def for_each_gradient(
    function: Callable[[Tensor], Sequence[Tensor | None]], grad: Tensor
) -> Sequence[Tensor | None]:
    """Apply a backward pass, in turn to each gradient of ``jacobian(vectorize=True)``.

    That function hides a batch in the tensor, by an older mechanism than ``torch.vmap``.
    """
    if not torch._C._functorch.is_legacy_batchedtensor(grad):
        return function(grad)
    results = map(function, torch._remove_batch_dim(grad, 1, 0, 0))
    return [
        None if parts[0] is None else torch._add_batch_dim(torch.stack(parts), 0, 1)
        for parts in zip(*results, strict=True)
    ]


def is_on_gpu(tensor: Tensor) -> bool:
    """Whether it is on the kind of GPU that Triton and torch's sparse products serve."""
    return tensor.device.type == _GPU


def has_tangent(tensor: Tensor) -> bool:
    """Whether forward-mode autograd follows this tensor."""
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def is_differentiated(tensor: Tensor) -> bool:
    """Whether autograd follows this tensor, in reverse or forward mode."""
    return tensor.requires_grad or has_tangent(tensor)


def is_traced() -> bool:
    """Whether a compiler or a transform of ``torch.func`` must see every operation."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined]
        or torch._C._are_functorch_transforms_active()
    )


def at_least_float32(dtype: torch.dtype) -> torch.dtype:
    """The precision to work in. In 16 bits, long sums and high powers lose every digit."""
    return torch.promote_types(dtype, torch.float32)


def widened(tensor: Tensor) -> Tensor:
    """The tensor in `at_least_float32`."""
    return tensor.to(at_least_float32(tensor.dtype))


def widest_float(device: torch.device) -> torch.dtype:
    """float64, which Apple's MPS alone lacks."""
    return torch.float32 if device.type == "mps" else torch.float64


def check_host_memory(n_bytes: int, device: torch.device, what: str, advice: str) -> None:
    """Refuse at once what would not fit on the CPU. An accelerator's allocator does so itself."""
    if device.type == "cpu" and not torch.compiler.is_compiling() and n_bytes > _SURE_TO_FIT:
        check_memory(n_bytes, what, advice)

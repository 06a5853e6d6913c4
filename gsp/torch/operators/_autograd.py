"""The core's kernels under autograd.

Each operator has two forms. The plain one is written in torch, runs anywhere and gives every
derivative. The fused one calls kernels on NumPy arrays, and returns its value and a pullback: the
function from the gradient for the value to the gradient for each input. Whatever the fused form
cannot do takes the plain one. It never yields a wrong or zero gradient.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gsp._kernels.threads import using_threads
from gsp._util.typing import Array
from gsp.torch.operators._modes import has_tangent, has_values, is_traced, uncompiled

# None stands for the gradient of an input that needs none.
Pullback: TypeAlias = Callable[[Array], Sequence[Array | None]]
Fused: TypeAlias = tuple[Array, Pullback]


def kernels_serve(*tensors: Tensor) -> bool:
    """Whether the fused form can take these inputs."""
    if is_traced():
        return False
    for x in tensors:
        if not x.is_cpu or x.dtype not in (torch.float32, torch.float64):
            return False
        if has_tangent(x) or (type(x) is not Tensor and not has_values(x)):
            return False
    return True


def either_form(
    plain: Callable[..., Tensor], fused: Callable[..., Fused], *inputs: Tensor
) -> Tensor:
    """Apply the fused form where it serves, and otherwise the plain one."""
    if kernels_serve(*inputs):
        return _FusedFunction.apply(plain, fused, *inputs)
    return plain(*inputs)


@contextmanager
def as_torch_would() -> Iterator[None]:
    """Run kernels on torch's number of threads, and let NaN and infinity pass in silence."""
    with using_threads(torch.get_num_threads()), np.errstate(all="ignore"):
        yield


class _FusedFunction(torch.autograd.Function):
    @staticmethod
    @uncompiled
    def forward(ctx: Any, plain: Any, fused: Any, *inputs: Tensor) -> Tensor:
        with as_torch_would():
            value, ctx.pullback = fused(*(x.numpy(force=True) for x in inputs))
        ctx.plain = plain
        ctx.save_for_backward(*inputs)
        return torch.from_numpy(value)

    @staticmethod
    @uncompiled
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors  # raises if one was changed in place
        if torch.is_grad_enabled():  # this gradient will be differentiated in its turn
            pullback = torch.func.vjp(ctx.plain, *inputs)[1]
            return None, None, *pullback(grad)
        with as_torch_would():
            arrays = ctx.pullback(grad.numpy(force=True))
        grads = [None if array is None else torch.from_numpy(array) for array in arrays]
        return None, None, *grads

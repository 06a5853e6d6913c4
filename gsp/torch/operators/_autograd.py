"""Kernels and NumPy code under autograd.

Each operator has a *plain* form, written in torch, which runs anywhere and gives every derivative.
It also has a `Fused` form for the CPU, and perhaps one for the GPU, with a backward pass of its
own. `either_form` takes the plain form for whatever a fused one cannot do, so no gradient is ever
wrong or missing. A solver has no plain form, and goes through `first_order`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gsp._kernels.threads import using_threads
from gsp._util.typing import Array
from gsp.torch.operators._modes import (
    for_each_gradient,
    has_storage,
    has_tangent,
    has_values,
    is_traced,
    uncompiled,
)

Wanted: TypeAlias = Sequence[bool]  # for each input, whether it needs a gradient
OnArrays: TypeAlias = Callable[..., Sequence[Array]]


class Fused:
    """An operator's two passes. They get NumPy arrays, unless they say that they take tensors.

    Whatever is large must pass between them as a result of `forward`, and not as an attribute.
    Torch then frees it after the backward pass, and ``torch.utils.checkpoint`` can drop it.
    """

    takes_tensors: ClassVar[bool] = False

    # (wanted, *inputs) -> the value, and then whatever else the backward pass needs
    forward: Callable[..., Sequence[Any]]
    # (wanted, the gradient for the value, *inputs, *what was kept) -> a gradient or None for each
    backward: Callable[..., Sequence[Any]]


def kernels_accept(*tensors: Tensor, device: str = "cpu") -> bool:
    """Whether a fused form for this type of device can take these inputs."""
    if is_traced():
        return False
    for x in tensors:
        if x.dtype not in (torch.float32, torch.float64) or x.device.type != device:
            return False
        if has_tangent(x) or not has_storage(x):
            return False
    return True


def either_form(plain: Callable[..., Tensor], fused: Fused | None, *inputs: Tensor) -> Tensor:
    """Apply the fused form where it can take the inputs, and otherwise the plain one."""
    device = inputs[0].device.type if fused is not None and fused.takes_tensors else "cpu"
    if fused is None or not kernels_accept(*inputs, device=device):
        return plain(*inputs)
    if torch.is_grad_enabled() and any(x.requires_grad for x in inputs):
        return _FusedFunction.apply(plain, fused, *inputs)
    return _run(fused, fused.forward, [False] * len(inputs), inputs)[0]


def first_order(solve: OnArrays, gradients: OnArrays | None, *inputs: Tensor) -> Tensor:
    """The one result of ``solve(*inputs)`` on float64 arrays, as a tensor like the first input.

    ``gradients(grad, result, *inputs)`` returns the gradient for each input.
    """
    if not all(map(has_values, inputs)):
        raise ValueError(
            "A solver stops by looking at its numbers, but an export or the meta device has none. "
            "Use a fixed number of steps, as message_passing does."
        )
    [result] = _ArrayFunction.apply(solve, gradients, *(x.cpu().double() for x in inputs))
    return result.to(inputs[0].dtype, copy=True).to(inputs[0].device)  # the user may change a copy


@contextmanager
def _as_torch_would() -> Iterator[None]:
    """Run kernels on torch's number of threads, and let NaN and infinity pass in silence."""
    with using_threads(torch.get_num_threads()), np.errstate(all="ignore"):
        yield


@uncompiled
def _run(
    fused: Fused, one_pass: Callable[..., Any], wanted: Wanted, tensors: Sequence[Tensor]
) -> Sequence[Any]:
    if fused.takes_tensors:
        with torch.autocast(tensors[0].device.type, enabled=False):
            return one_pass(wanted, *tensors)
    with _as_torch_would():
        arrays = one_pass(wanted, *(x.numpy(force=True) for x in tensors))
    return [None if array is None else torch.from_numpy(array) for array in arrays]


class _FusedFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plain: Any, fused: Fused, *inputs: Tensor) -> Tensor:
        value, *kept = _run(fused, fused.forward, ctx.needs_input_grad[2:], inputs)
        ctx.plain, ctx.fused = plain, fused
        ctx.save_for_backward(*inputs, *kept)
        return value

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        wanted, saved = ctx.needs_input_grad[2:], ctx.saved_tensors
        # The plain form is for a gradient that is differentiated in its turn, or is transformed.
        if torch.is_grad_enabled() or is_traced():
            pullback = torch.func.vjp(ctx.plain, *saved[: len(wanted)])[1]
            return None, None, *pullback(grad)

        def gradients(grad: Tensor) -> Sequence[Tensor | None]:
            return _run(ctx.fused, ctx.fused.backward, wanted, [grad, *saved])

        return None, None, *for_each_gradient(gradients, grad)


class _ArrayFunction(torch.autograd.Function):
    """A function of arrays. Its gradient is such a function too, but one without a gradient.

    So a second derivative raises. Under ``once_differentiable`` and a linear loss, it would be
    dropped in silence.
    """

    @staticmethod
    def forward(function: OnArrays, gradients: OnArrays | None, *inputs: Tensor) -> tuple[Any, ...]:
        with _as_torch_would():
            arrays = function(*(x.numpy(force=True) for x in inputs))
        return tuple(torch.from_numpy(np.array(array, order="C")) for array in arrays)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        _, ctx.gradients, *tensors = inputs
        ctx.save_for_backward(*output, *tensors)

    @staticmethod
    @uncompiled
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.gradients is None:
            raise NotImplementedError(
                "denoise, inpaint, regularize and exact filters have first derivatives only. For "
                "higher ones use message_passing, or a filter with an order."
            )
        saved = ctx.saved_tensors

        def gradients(grad: Tensor) -> Sequence[Tensor | None]:
            return _ArrayFunction.apply(ctx.gradients, None, grad, *saved)

        return None, None, *for_each_gradient(gradients, grad)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Any) -> tuple[Any, int]:
        """The members of a batch are solved one after another."""
        results = []
        for member in range(info.batch_size):
            pairs = zip(inputs, in_dims, strict=True)
            arguments = [x if axis is None else x.select(axis, member) for x, axis in pairs]
            results.append(_ArrayFunction.apply(*arguments))
        return tuple(map(torch.stack, zip(*results, strict=True))), 0

"""A response written in torch, as the core needs it: a function of float64 arrays.

Its parameters are whatever tensors it uses, which may be hidden in a closure or a module. They are
met by watching its operations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gsp._util.typing import Array

PROBE = np.zeros(2)  # a frequency of every graph, at which a response can be tried out


def is_written_in_torch(response: Callable[[Any], Any]) -> bool:
    """Whether a response needs tensors. One that works on arrays has no parameters."""
    try:
        with np.errstate(all="ignore"), _Tripwire():
            return isinstance(response(PROBE.copy()), Tensor)
    except (TypeError, AttributeError):  # any other fault will show again when it gets a tensor
        return callable(response)


@dataclass(frozen=True)
class TorchResponse:
    """A function from a tensor of eigenvalues to their gains."""

    function: Callable[[Tensor], Tensor]

    def __call__(self, values: Array) -> Array:
        with torch.no_grad():
            return self.gains(values).numpy(force=True)

    def gains(self, values: Array) -> Tensor:
        """The gains, which autograd can follow to the parameters."""
        return _InFloat64(detaches=False).evaluate(self.function, values)

    @torch.enable_grad()
    def sensitivity(self, values: Array) -> Array:
        """The derivative of the gains along a fixed, random direction of the parameters."""
        mode = _InFloat64(detaches=True)
        gains = mode.evaluate(self.function, values)
        if not (mode.parameters and gains.requires_grad):
            return np.zeros_like(values)
        # The gradient is linear in the weights of the gains. Its own gradient is the derivative.
        weights = torch.zeros_like(gains, requires_grad=True)
        gradients = torch.autograd.grad(
            gains, mode.parameters, weights, create_graph=True, materialize_grads=True
        )
        rng = np.random.default_rng(0)
        parts = [(each * torch.tensor(rng.standard_normal(each.shape))).sum() for each in gradients]
        slope = torch.stack(parts).sum()
        [derivative] = torch.autograd.grad(slope, weights, materialize_grads=True)
        return np.nan_to_num(derivative.numpy(force=True), posinf=0, neginf=0)


class _Tripwire(TorchFunctionMode):
    """Stop at the first operation on a tensor, before NumPy can strip it of its gradient."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.item, Tensor.__float__, Tensor.detach, Tensor.numpy):  # done on purpose
            return func(*args, **(kwargs or {}))
        raise TypeError


class _InFloat64(TorchFunctionMode):
    """Give each tensor a stand-in on the CPU, in float64.

    The rounding of float32 would make a smooth response look rough, at the tolerance of a filter.
    If it `detaches`, the tensors from outside that need a gradient become its own `parameters`.
    """

    def __init__(self, *, detaches: bool) -> None:
        super().__init__()
        self.detaches = detaches
        self.parameters: list[Tensor] = []
        self._stand_ins: dict[int, tuple[Tensor, Tensor]] = {}  # holding a tensor reserves its id

    def evaluate(self, function: Callable[[Tensor], Tensor], values: Array) -> Tensor:
        """One gain for each value."""
        frequencies = torch.tensor(values, device="cpu")
        with self:
            result = function(frequencies)
        gains = self._replaced(result if isinstance(result, Tensor) else torch.tensor(result))
        if gains.is_complex() or gains.shape not in ((), (1,), values.shape):
            raise ValueError(
                f"response must return one real gain per eigenvalue, {len(values)} here, but "
                f"returned {gains.dtype} of shape {tuple(gains.shape)}."
            )
        return gains.double().expand(values.shape)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.float:
            func = Tensor.double
        options = {name: self._replaced(value) for name, value in (kwargs or {}).items()}
        result = func(*self._replaced(args), **options)
        if self.detaches:
            for made in result if isinstance(result, list | tuple) else [result]:
                if isinstance(made, Tensor):
                    self._stand_ins[id(made)] = made, _widened(made)
        return result

    def _replaced(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._replaced, value))
        if not isinstance(value, Tensor):
            return value
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)][1]
        stand_in = _widened(value)
        if self.detaches and value.requires_grad:
            stand_in = stand_in.detach().requires_grad_()
            self.parameters.append(stand_in)
        if stand_in is not value:
            self._stand_ins[id(value)] = value, stand_in
        return stand_in


def _widened(tensor: Tensor) -> Tensor:
    return tensor.cpu().double() if tensor.is_floating_point() else tensor.cpu()

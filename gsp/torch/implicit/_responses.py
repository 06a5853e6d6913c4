"""Responses as the differentiable filter sees them, whether written in NumPy or in torch.

The parameters of one in torch are whatever tensors it uses, which may be hidden in a closure or a
module. They are found by watching its operations.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gsp._util.typing import Array
from gsp.filters import has_tensors
from gsp.spectral import gains
from gsp.torch.operators import is_differentiated, outside_transforms, unwrapped, values_of

_PROBE = np.zeros(2)  # a frequency of every graph, at which a response can be tried out


class Gains:
    """A response, as a function from m eigenvalues to an (m, channels or 1) float64 tensor."""

    def __init__(self, response: Callable[[Any], Any], channels: int) -> None:
        self.response, self.channels = response, channels
        self.is_in_torch = _needs_tensors(response)
        if has_tensors(response) and not self.is_in_torch:
            raise TypeError(
                f"{response} cannot pass a gradient on to its parameter. Give a number."
            )
        tried = self(_PROBE)
        self.is_learned = is_differentiated(tried)
        self.is_shared = tried.shape[1] == 1  # by all the channels

    def __call__(self, values: Array) -> Tensor:
        """The gains, which autograd can follow to the parameters."""
        return self._evaluate(values, _InFloat64(detaches=False))

    @torch.no_grad()
    def as_array(self, values: Array) -> Array:
        return values_of(self(values))

    def sensitivity(self, values: Array) -> Array:
        """The derivative of the gains along a fixed, random direction of the parameters."""
        mode, rng = _InFloat64(detaches=True), np.random.default_rng(0)
        with outside_transforms(), torch.enable_grad(), torch.device("cpu"):
            gains = self._evaluate(values, mode)
            if not (mode.parameters and gains.requires_grad):
                return np.zeros(gains.shape)
            # The gradient is linear in these weights, and its gradient for them is the derivative.
            weights = torch.zeros_like(gains, requires_grad=True)
            gradients = torch.autograd.grad(
                gains, mode.parameters, weights, create_graph=True, materialize_grads=True
            )
            parts = [(g * torch.tensor(rng.standard_normal(g.shape))).sum() for g in gradients]
            slope = torch.stack(parts).sum()
            [derivative] = torch.autograd.grad(slope, weights, materialize_grads=True)
            return np.nan_to_num(derivative.numpy(force=True), posinf=0, neginf=0)

    def _evaluate(self, values: Array, mode: "_InFloat64") -> Tensor:
        if self.is_in_torch:
            frequencies = torch.tensor(values, device="cpu")
            with mode:
                result = self.response(frequencies)
        else:
            with np.errstate(all="ignore"):
                result = self.response(values.copy())
        if not isinstance(result, Tensor):
            result = torch.tensor(np.array(result), device="cpu")
        m = len(values)
        if result.is_complex() or result.shape not in ((), (1,), (m,), (m, 1), (m, self.channels)):
            raise ValueError(
                f"response must return one real gain per eigenvalue, or one for each of the "
                f"{self.channels} channels of x. For {m} eigenvalues it returned {result.dtype} of "
                f"shape {tuple(result.shape)}."
            )
        result = mode.replaced(result).double()
        result = result if result.ndim == 2 else result.expand(m)[:, None]
        gains(lambda _: values_of(result).sum(axis=1), values)  # names a gain that is not finite
        return result


def side_by_side(tables: Sequence[Tensor]) -> Tensor:
    """Stack the (m, channels or 1) tables of a bank's responses: (m, filters, channels or 1)."""
    return torch.stack(torch.broadcast_tensors(*tables), 1)


def _needs_tensors(response: Callable[[Any], Any]) -> bool:
    """Whether a response is written in torch. One that works on arrays has no parameters."""
    if not callable(response):
        raise TypeError(
            "response must be a function of the eigenvalues, such as gsp.filters.heat(1), or a "
            f"sequence of them; got {type(response).__name__}."
        )
    try:
        with np.errstate(all="ignore"), _Tripwire():
            return isinstance(response(_PROBE.copy()), Tensor)
    except (TypeError, AttributeError):  # any other fault will show again when it gets a tensor
        return True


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

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.float:
            func = Tensor.double
        options = {name: self.replaced(value) for name, value in (kwargs or {}).items()}
        result = func(*self.replaced(args), **options)
        if self.detaches:
            for made in result if isinstance(result, list | tuple) else [result]:
                if isinstance(made, Tensor):
                    self._stand_ins[id(made)] = made, _widened(made)
        return result

    def replaced(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.replaced, value))
        if not isinstance(value, Tensor):
            return value
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)][1]
        stand_in = _widened(unwrapped(value) if self.detaches else value)
        is_parameter = self.detaches and (is_differentiated(value) or unwrapped(value) is not value)
        if is_parameter and value.is_floating_point():
            stand_in = torch.nn.Parameter(stand_in.detach())
            self.parameters.append(stand_in)
        if stand_in is not value:
            self._stand_ins[id(value)] = value, stand_in
        return stand_in


def _widened(tensor: Tensor) -> Tensor:
    return tensor.cpu().double() if tensor.is_floating_point() else tensor.cpu()

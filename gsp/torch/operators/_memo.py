"""A result that is reused for as long as its arguments hold the same numbers."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from gsp.torch.operators._modes import lasting, unwrapped

_Result = TypeVar("_Result")


class Memo:
    """The last call of a function. Tensors are copied and compared, so any change is noticed."""

    def __init__(self) -> None:
        self._last: tuple[list[Any], Any] | None = None

    @lasting
    def call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return ``function(*arguments)``. The function must be the same in every call."""
        arguments = tuple(map(unwrapped, arguments))
        if self._last is not None:
            last_arguments, last_result = self._last
            if all(map(_are_equal, last_arguments, arguments)):
                return last_result
        result = function(*arguments)
        copies = [each.detach().clone() if isinstance(each, Tensor) else each for each in arguments]
        self._last = copies, result
        return result


def _are_equal(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return (a.dtype, a.device) == (b.dtype, b.device) and torch.equal(a, b)
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return False
    return bool(a == b)

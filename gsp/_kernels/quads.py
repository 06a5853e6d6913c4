"""Four entries of a row at a time: a *quad* is a vector of one number for each.

`lanes.total` halves a vector four times, and each halving leaves more of the register idle. Four
vectors can share their halvings, because the idle half of one has room for the sums of another.
What is then done to each sum is done to all four at once, with the arithmetic of `lanes`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gsp._kernels.jit import inlined
from gsp._kernels.lanes import LANES, Lanes
from gsp._util.typing import Array

QUAD = 4

_I32 = ir.IntType(32)


@inlined
def quads(indptr: Array, i: int) -> range:
    """The first entry of each quad of row i, whose length is a multiple of four."""
    return range(np.intp(indptr[np.uintp(i)]), np.intp(indptr[np.uintp(i + 1)]), QUAD)


@inlined
def four(array: Array, k: int) -> tuple[Any, Any, Any, Any]:
    """``array[k : k + 4]``, as separate numbers. Unsigned indices need no test."""
    first = np.uintp(k)
    second, third, fourth = first + np.uintp(1), first + np.uintp(2), first + np.uintp(3)
    return array[first], array[second], array[third], array[fourth]


@intrinsic
def load_quad(_: Any, array: Any, k: Any) -> Any:
    """``array[k : k + 4]``, as a quad."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *args), align=1)

    return Lanes(array.dtype, QUAD)(array, types.intp), emit


@intrinsic
def store_quad(_: Any, array: Any, k: Any, quad: Any) -> Any:
    """Set ``array[k : k + 4]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, Lanes(array.dtype, QUAD)), emit


@intrinsic
def zero_quad(_: Any, array: Any) -> Any:
    """Four zeros, in the precision of an array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Lanes(array.dtype, QUAD)(array), emit


@intrinsic
def totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The quad of the sums over the lanes of each vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, second, third, fourth = args
        if a.width == 1:
            pairs = _pick(builder, first, second, [0, 1]), _pick(builder, third, fourth, [0, 1])
            return _pick(builder, *pairs, [0, 1, 2, 3])
        # In this order each step is cheap with registers of 256 bits, and of 512.
        half = LANES // 2
        pairs = _fold(builder, first, third, half), _fold(builder, second, fourth, half)
        all_four = _fold(builder, *pairs, 1)
        low, high = _halves(builder, all_four)
        twice_over = _fold(builder, low, high, 2)
        return builder.fadd(*_halves(builder, twice_over))

    return Lanes(a.dtype, QUAD)(a, a, a, a), emit


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [_pick(builder, vector, vector, list(range(first, first + half))) for first in (0, half)]


def _fold(builder: Any, a: Any, b: Any, step: int) -> Any:
    """Add lanes that are `step` apart. The sums of a and of b take turns, `step` lanes each."""
    width = a.type.count
    own = [lane + width if lane & step else lane for lane in range(width)]
    partners = [lane ^ step for lane in own]
    return builder.fadd(_pick(builder, a, b, own), _pick(builder, a, b, partners))


def _pick(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    """These lanes, numbered through a and then through b."""
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(lanes))(lanes))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, k: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    quad = context.get_value_type(Lanes(kind.dtype, QUAD))
    return builder.bitcast(builder.gep(data, [k]), quad.as_pointer())

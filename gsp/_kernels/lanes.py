"""Packed signals, and the vector registers that kernels load them into. All LLVM code is here.

LLVM does not vectorise Numba's short loops over channels, so kernels name their vectors:
``acc = acc + w * load(x, j, block)``. A *packed* signal has its channels padded to whole blocks,
and its rows aligned with cache lines. Its type picks the code:

==================  =====================================================
(n,)                one lane: a scalar loop
(n, 16)             16 lanes, which LLVM splits to fit any CPU
(n, blocks, 16)     the same, in a loop over blocks
(n,) records        any other number of lanes: see `as_lanes`
==================  =====================================================

A product may be fused into a sum, but never into a difference: ``a * x - a * x`` is exactly zero.

A *quad* is a vector with one number for each of four entries of a row. `total` halves a vector four
times, and each halving leaves more of the register idle. In `totals`, four vectors share their
halvings, and what is then done to each sum is done to all four at once.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gsp._kernels.jit import inlined
from gsp._util.typing import Array

LANES = 16
QUAD = 4
CACHE_LINE = 64  # bytes

_I32 = ir.IntType(32)


def empty_like(packed: Array, n_rows: int | None = None) -> Array:
    """Allocate a packed signal with the same channels."""
    return _aligned((len(packed) if n_rows is None else n_rows, *packed.shape[1:]), packed.dtype)


def pack(x: Array) -> Array:
    """Pack an (n,) or (n, channels) array. The result may be a view, so only read it."""
    n, channels = len(x), math.prod(x.shape[1:])
    if channels == 1:
        return (x if x.flags.carray else x.copy()).reshape(n)
    blocks = max(-(-channels // LANES), 1)
    shape = (n, LANES) if blocks == 1 else (n, blocks, LANES)
    if channels == blocks * LANES and x.flags.carray and x.ctypes.data % CACHE_LINE == 0:
        return x.reshape(shape)
    packed = _aligned(shape, x.dtype)
    rows = _rows(packed)
    rows[:, channels:] = 0
    rows[:, :channels] = x.reshape(n, channels)
    return packed


def unpack(packed: Array, like: Array) -> Array:
    """Undo `pack`, for a signal with the channels of `like`."""
    rows = _rows(packed)[:, : math.prod(like.shape[1:])]
    return np.ascontiguousarray(rows).reshape(len(packed), *like.shape[1:])


def as_lanes(block: Array) -> Array:
    """A view of a C-contiguous (n, width) array as a packed signal of exactly that many lanes."""
    return block.view([("lanes", block.dtype, block.shape[1:])])[:, 0]


def _rows(packed: Array) -> Array:
    return packed.reshape(len(packed), math.prod(packed.shape[1:]))


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    if len(shape) == 1:  # no single number straddles two cache lines
        return np.empty(shape, dtype)
    memory = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % CACHE_LINE)


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _lanes_of(packed: Any) -> Lanes:
    if packed.layout != "C":
        raise TypeError("A packed signal is C-contiguous.")
    if isinstance(packed.dtype, types.Record):
        row = packed.dtype.typeof("lanes")
        return Lanes(row.dtype, row.nitems)
    return Lanes(packed.dtype, LANES if packed.ndim > 1 else 1)


def _pointer(context: Any, builder: Any, packed: Any, array: Any, row: Any, block: Any) -> Any:
    array = context.make_array(packed)(context, builder, array)
    if packed.ndim == 3:
        row = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), block)
    vector = context.get_value_type(_lanes_of(packed))
    return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [row])


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if kind == lanes:
        return value
    value = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(ir.Undefined), value, _I32(0))
    return _pick(builder, first, first, [0] * lanes.width)


@intrinsic
def n_blocks(_: Any, packed: Any) -> Any:
    """The number of blocks in a row. Where it is the constant 1, loops over blocks vanish."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = context.make_array(packed)(context, builder, args[0]).shape
        return builder.extract_value(shape, 1) if packed.ndim == 3 else cgutils.intp_t(1)

    return types.intp(packed), emit


@intrinsic
def n_lanes(_: Any, packed: Any) -> Any:
    """The number of channels in a block, as a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.intp_t(_lanes_of(packed).width)

    return types.intp(packed), emit


@intrinsic
def load(_: Any, packed: Any, row: Any, block: Any) -> Any:
    """Read one block of channels."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, packed, *args), align=1)

    return _lanes_of(packed)(packed, types.intp, types.intp), emit


@intrinsic
def store(_: Any, packed: Any, row: Any, block: Any, value: Any) -> Any:
    """Write one block of channels."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _pointer(context, builder, packed, *args[:3]), align=1)

    return types.void(packed, types.intp, types.intp, _lanes_of(packed)), emit


@intrinsic
def prefetch(_: Any, packed: Any, row: Any, block: Any) -> Any:
    """Ask for a block that will be read soon."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, packed, *args)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        lanes = _lanes_of(packed)
        for offset in range(0, lanes.width * lanes.dtype.bitwidth // 8, CACHE_LINE):
            line = builder.gep(address, [_I32(offset)])
            builder.call(function, [line, _I32(0), _I32(3), _I32(1)])  # read, keep close, data

    return types.void(packed, types.intp, types.intp), emit


@intrinsic
def zero(_: Any, packed: Any) -> Any:
    """Zeros, in the shape of one block of `packed`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _lanes_of(packed)(packed), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum over lanes, by halving."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while vector.type.count > 1:
            vector = builder.fadd(*_halves(builder, vector))
        return builder.extract_element(vector, _I32(0))

    return lanes.dtype(lanes), emit


@intrinsic
def zero_within(_: Any, value: Any, bound: Any) -> Any:
    """Zero in the lanes where ``|value| < |bound|``, and `value` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0].type
        prototype = ir.FunctionType(vector, [vector])
        name = f"llvm.fabs.v{value.width}f{value.dtype.bitwidth}"
        fabs = cgutils.get_or_insert_function(builder.module, prototype, name)
        within = builder.fcmp_ordered("<", *(builder.call(fabs, [arg]) for arg in args))
        return builder.select(within, vector(None), args[0])

    return value(value, value), emit


def _define_arithmetic(operation: Callable[[Any, Any], Any], instruction: str, *flags: str) -> None:
    """Define ``lanes op lanes`` and ``number op lanes``."""

    @type_callable(operation)
    def result_type(_: Any) -> Any:
        def of(left: Any, right: Any) -> Lanes | None:
            fits = isinstance(right, Lanes) and (left == right or isinstance(left, types.Number))
            return right if fits else None

        return of

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, types.Number, Lanes)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _broadcast(context, builder, args[0], *signature.args)
        return getattr(builder, instruction)(first, args[1], flags=flags)


_define_arithmetic(operator.add, "fadd", "contract")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul", "contract")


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
        return builder.load(_quad_pointer(context, builder, array, *args), align=1)

    return Lanes(array.dtype, QUAD)(array, types.intp), emit


@intrinsic
def store_quad(_: Any, array: Any, k: Any, quad: Any) -> Any:
    """Set ``array[k : k + 4]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _quad_pointer(context, builder, array, *args[:2]), align=1)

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


def _quad_pointer(context: Any, builder: Any, kind: Any, array: Any, k: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    quad = context.get_value_type(Lanes(kind.dtype, QUAD))
    return builder.bitcast(builder.gep(data, [k]), quad.as_pointer())

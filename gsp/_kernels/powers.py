"""Powers of many numbers at once, in loops without calls or branches, which LLVM vectorises."""

import math
from typing import Any

import numpy as np
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from gsp._kernels.jit import kernel
from gsp._util.typing import Array


@kernel
def smoothed_powers(squares: Array, count: int, eps: float, p: float, out: Array) -> None:
    """Set ``out[k] = (squares[k] + eps²)^((p - 2) / 2)`` for k below `count`."""
    real = out.dtype.type
    one, softening = real(1), real(eps * eps)
    if p == 1:
        for k in range(count):
            out[k] = one / math.sqrt(squares[k] + softening)
    elif p == 1.5:
        for k in range(count):
            out[k] = one / math.sqrt(math.sqrt(squares[k] + softening))
    elif p == 2:
        for k in range(count):
            out[k] = one
    elif p == 2.5:
        for k in range(count):
            out[k] = math.sqrt(math.sqrt(squares[k] + softening))
    elif p == 3:
        for k in range(count):
            out[k] = math.sqrt(squares[k] + softening)
    elif p == 4:
        for k in range(count):
            out[k] = squares[k] + softening
    else:
        # Two loops: a single one is a chain of dependent steps too long for the CPU to overlap.
        for k in range(count):
            out[k] = real(p / 2 - 1) * log2(squares[k] + softening)
        for k in range(count):
            out[k] = exp2(out[k])


def log2(x: float) -> float:
    """The logarithm of a positive normal number. Compiled, it gives NaN for NaN and infinity."""
    return math.log2(x)


def exp2(y: float) -> float:
    """2^y. Compiled, it gives zero below the normal numbers and infinity above them."""
    return math.exp2(y)


_OPTIONS = {"forceinline": True, "error_model": "numpy", "fastmath": {"contract"}}


def _format(x: Any) -> tuple[Any, Any, int, int]:
    """A float type, the integer type of its size, its mantissa's bits and its exponent's bias."""
    info = np.finfo(as_dtype(x))
    return info.dtype.type, np.dtype(f"int{info.bits}").type, info.nmant, info.maxexp - 1


@overload(log2, jit_options=_OPTIONS, strict=False)
def _log2(x: Any) -> Any:
    real, integer, mantissa_bits, _ = _format(x)
    root_half = real(0.5**0.5).view(integer)
    # log m = 2 atanh z, for z = (m - 1) / (m + 1). With m in [√½, √2], |z| < 0.172.
    degree = 9 if real is np.float32 else 19
    series = tuple(real(2 / (k * math.log(2))) for k in range(degree, 0, -2))

    def compiled(x: float) -> Any:
        bits = real(x).view(integer)
        exponent = integer(bits - root_half) >> mantissa_bits
        m = integer(bits - (exponent << mantissa_bits)).view(real)
        z = (m - real(1)) / (m + real(1))
        value = series[0]
        for coefficient in series[1:]:
            value = value * (z * z) + coefficient
        return real(np.int32(exponent)) + z * value + (x - x)  # x - x lets NaN through

    return compiled


@overload(exp2, jit_options=_OPTIONS, strict=False)
def _exp2(y: Any) -> Any:
    real, integer, mantissa_bits, bias = _format(y)
    lowest, highest = real(-bias), real(bias + 1)  # the exponents that spell 0 and infinity
    shifter = real(1.5 * 2**mantissa_bits + bias)  # adding it rounds y into the lowest bits
    degree = 7 if real is np.float32 else 13
    series = tuple(real(math.log(2) ** k / math.factorial(k)) for k in range(degree, -1, -1))

    def compiled(y: float) -> Any:
        y = lowest if y < lowest else highest if y > highest else y
        shifted = real(y + shifter)
        fraction = y - (shifted - shifter)
        value = series[0]
        for coefficient in series[1:]:
            value = value * fraction + coefficient
        return value * integer(shifted.view(integer) << mantissa_bits).view(real)

    return compiled

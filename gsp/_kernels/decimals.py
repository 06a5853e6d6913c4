"""Decimal numerals to the nearest float64, the one that Python's ``float`` gives.

A numeral is an integer of digits, times a power of ten. If both are exact floats, one operation
rounds correctly (Clinger, 1990). For up to 19 digits, the quotient is corrected by its remainder,
which Dekker's product gives exactly. The few others are left to the caller.
"""

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._util.typing import Array

_ZERO, _NINE, _PLUS, _MINUS, _SMALL_E, _CAPITAL_E = b"09+-eE"
_POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])  # those that are exact
_ROOM_FOR_A_DIGIT = np.uint64(10**18)  # below this, ten times as much still fits
_EXACT_INTEGERS = 2.0**53
_SPLITTER = 2.0**27 + 1
_DOUBT = 1e-9  # far above the relative error of a correction
_HARD = np.inf


@inlined
def _halves(x: float) -> tuple[float, float]:
    """Two numbers of 26 bits whose sum is x, so that their products are exact."""
    high = _SPLITTER * x - (_SPLITTER * x - x)
    return high, x - high


@inlined
def _value(digits: np.uint64, exponent: int) -> float:
    """The float nearest to digits · 10^exponent, or `_HARD`."""
    if abs(exponent) >= len(_POWERS_OF_TEN):
        return _HARD
    rounded, power = float(digits), _POWERS_OF_TEN[abs(exponent)]
    if rounded < _EXACT_INTEGERS:
        return rounded * power if exponent > 0 else rounded / power
    if exponent > 0:
        return _HARD
    quotient = rounded / power
    product = quotient * power
    a, b = _halves(quotient)
    c, d = _halves(power)
    lost_from_product = a * c - product + a * d + b * c + b * d
    lost_from_digits = float(np.int64(digits - np.uint64(rounded)))
    correction = (rounded - product - lost_from_product + lost_from_digits) / power
    value = quotient + correction * (1 + _DOUBT)
    return value if value == quotient + correction * (1 - _DOUBT) else _HARD


@inlined
def _after_sign(raw: Array, at: int, stop: int) -> tuple[int, int]:
    """The position after any sign, and that sign."""
    if at < stop and raw[at] == _MINUS:
        return at + 1, -1
    return at + (at < stop and raw[at] == _PLUS), 1


@inlined
def _after_digits(raw: Array, at: int, stop: int, digits: np.uint64) -> tuple[int, np.uint64, bool]:
    """Append a run of digits to an integer. Return where they end, it, and whether they fitted."""
    fits = True
    while at < stop and _ZERO <= raw[at] <= _NINE:
        if digits < _ROOM_FOR_A_DIGIT:
            digits = np.uint64(10) * digits + np.uint64(raw[at] - _ZERO)
        else:
            fits = False
        at += 1
    return at, digits, fits


@inlined
def _numeral(raw: Array, start: int, stop: int, mark: int) -> float:
    """The value of some bytes, `_HARD`, or NaN if they are no numeral."""
    first, sign = _after_sign(raw, start, stop)
    at, digits, fits = _after_digits(raw, first, stop, np.uint64(0))
    n_whole, n_decimals = at - first, 0
    if at < stop and raw[at] == mark:
        first = at + 1
        at, digits, decimals_fit = _after_digits(raw, first, stop, digits)
        n_decimals = at - first
        fits &= decimals_fit
    exponent = -n_decimals
    if at < stop and (raw[at] == _SMALL_E or raw[at] == _CAPITAL_E):
        first, direction = _after_sign(raw, at + 1, stop)
        at, size, _ = _after_digits(raw, first, stop, np.uint64(0))
        if at == first:
            return np.nan
        exponent += direction * np.int64(min(size, _ROOM_FOR_A_DIGIT))
    if at < stop or n_whole + n_decimals == 0:
        return np.nan
    return sign * _value(digits, exponent) if fits else _HARD


@kernel
def read_decimals(raw: Array, starts: Array, lengths: Array, mark: int, out: Array) -> bool:
    """Read spans of bytes, and say whether all were numerals or empty.

    An empty one gives NaN, and one that is too hard gives an infinity.
    """
    for i, start in enumerate(starts):
        out[i] = _numeral(raw, start, start + lengths[i], mark)
        if np.isnan(out[i]) and lengths[i]:
            return False
    return True

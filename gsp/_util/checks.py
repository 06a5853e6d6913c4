"""Checks of arguments, so that each kind of mistake has one message."""

import math
import numbers
from collections.abc import Callable, Collection, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp

from gsp._util.limits import check_memory
from gsp._util.typing import Array

_Choice = TypeVar("_Choice")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def ignoring_underflow(function: _Function) -> _Function:
    """Shield a public function from a caller's ``np.errstate(all="raise")``.

    Tiny weights and long diffusion underflow, and zero is then the right value.
    """

    @wraps(function)
    def shielded(*args: Any, **options: Any) -> Any:
        with np.errstate(under="ignore"):
            return function(*args, **options)

    return cast(_Function, shielded)


def check_number(
    name: str,
    value: Any,
    *,
    least: float = -math.inf,
    above: float = -math.inf,
    most: float = math.inf,
) -> float:
    """Return a finite real number within the given limits."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    number = float(value)
    for holds, demand in [
        (math.isfinite(number), "finite"),
        (number >= least, f"at least {least:g}"),
        (number > above, f"greater than {above:g}" if above else "positive"),
        (number <= most, f"at most {most:g}"),
    ]:
        if not holds:
            raise ValueError(f"{name} must be {demand}, got {value}.")
    return number


def check_count(name: str, value: Any, *, least: int = 0) -> int:
    """Return an integer that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}.")
    return int(value)


def check_choice(name: str, value: _Choice, choices: Collection[Any]) -> _Choice:
    """Return one of the choices."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_p(p: Any) -> float:
    """Return an exponent for which S_p is convex."""
    return check_number("p", p, least=1)


def is_dask(values: Any) -> bool:
    """Whether this is a Dask array, without importing Dask."""
    return hasattr(values, "dask") and hasattr(values, "numblocks")


def real_array(name: str, values: Any) -> Array:
    """Return a dense float array, perhaps `values` itself. Only float32 is not made float64."""
    if is_dask(values):
        values = values.compute()  # np.asarray would drop its mask
    if sp.issparse(values):
        advice = "Pass fewer columns at a time."
        check_memory(8 * math.prod(values.shape), f"{name}, as a dense array,", advice)
        values = values.toarray()
    try:
        if isinstance(values, list | tuple) and _has_masks(values):
            values = np.ma.stack(values)
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex. Pass its real and imaginary parts separately.")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}.")
    if np.ma.is_masked(values):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def finite_array(name: str, values: Any) -> Array:
    """Return `real_array`, without NaN or infinity."""
    array = real_array(name, values)
    if not _all_finite(array):
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} must be finite, but {name}{index} is {array[tuple(index)]}.")
    return array


def check_no_overflow(what: str, result: Array) -> Array:
    """Return a result that was computed from finite input, if it is finite too."""
    if not _all_finite(result):
        remedy = "Rescale the input" + (", or use float64." if result.dtype == np.float32 else ".")
        raise OverflowError(f"{what} is too large for {result.dtype}. {remedy}")
    return result


def checked_sparse(name: str, matrix: Any) -> sp.csr_array | sp.coo_array:
    """Return a real matrix in sparse form, with every index in range. Repeated entries stay.

    Compressed rows are copied, and any other form becomes coordinates.
    """
    if not sp.issparse(matrix):
        matrix = real_array(name, matrix)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a matrix, got shape {matrix.shape}.")
    try:
        if getattr(matrix, "format", None) in ("csr", "csc", "bsr"):
            matrix = matrix.copy()  # the check may rewrite the arrays
            matrix.check_format(full_check=True)
        if not isinstance(matrix, sp.csr_array):
            matrix = sp.coo_array(matrix)
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}.") from None
    matrix.data = real_array(name, matrix.data)
    return matrix


def checked_coo(name: str, matrix: Any) -> sp.coo_array:
    """Return `checked_sparse` in coordinate form."""
    return checked_sparse(name, matrix).tocoo()


def unmatched_pair(
    matrix: sp.csr_array, precision: np.dtype, *, atol: Array | float = 0
) -> tuple[int, int] | None:
    """Find an entry that exceeds its mirror image by more than rounding.

    `atol` may be one number for each row. An entry then gets the lesser of its row's and column's.
    """
    excess = (matrix - matrix.T).tocoo()
    if not excess.nnz:
        return None
    by_row = np.broadcast_to(atol, matrix.shape[0])
    allowed = np.minimum(by_row[excess.row], by_row[excess.col])
    allowed = allowed + np.finfo(precision).eps ** (2 / 3) * abs(matrix[excess.row, excess.col])
    beyond = np.flatnonzero(excess.data > allowed)
    return (int(excess.row[beyond[0]]), int(excess.col[beyond[0]])) if beyond.size else None


def _has_masks(items: Sequence[Any]) -> bool:
    """Whether a list holds masked arrays, whose masks ``np.asarray`` would drop."""
    return any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, items)))


def _all_finite(array: Array) -> bool:
    """Decided by the extremes, which needs no array of flags."""
    return math.isfinite(array.min(initial=0)) and math.isfinite(array.max(initial=0))

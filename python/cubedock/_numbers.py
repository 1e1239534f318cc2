"""Numbers that no element type holds, as i64s, or as f64s that round to the right element.

To take the nearest f64 would round twice. Of the two around a number, this takes the odd one, which
is never a tie or a whole number to a narrower type.
"""

import contextlib
import math
import numbers
import operator
from decimal import Decimal
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from ._records import DType

_EXACT_UP_TO = 2**53


def _exact(number: Any) -> Any:
    if isinstance(number, np.ndarray):
        number = number[()]
    with contextlib.suppress(TypeError):
        number = operator.index(number)  # NumPy's integers would be compared as floats.
    if not isinstance(number, SupportsFloat):
        raise TypeError(f"expected a number, not {type(number).__name__}")
    return number


def as_i64(number: Any) -> int:
    """As a device converts: it truncates and saturates, and NaN becomes 0."""
    exact = _exact(number)
    try:
        return max(-(2**63), min(int(exact), 2**63 - 1))
    except OverflowError:
        return 2**63 - 1 if exact > 0 else -(2**63)
    except ValueError:
        return 0


def as_i64s(values: NDArray[Any]) -> NDArray[np.int64]:
    """Like `as_i64`, for an array that `holds_numbers`."""
    if values.dtype.kind == "u":
        return np.asarray(np.minimum(values, np.uint64(2**63 - 1)), np.int64)
    if values.dtype.kind == "i":
        return values.astype(np.int64)
    return np.array([as_i64(x) for x in values.flat], np.int64).reshape(values.shape)


def as_double(number: Any, dtype: DType) -> float:
    """`dtype` is what the number will become."""
    if isinstance(number, float):
        return number
    exact = _exact(number)
    try:
        nearest = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if dtype == "f64" or not math.isfinite(nearest) or nearest == exact:
        return nearest
    is_odd = nearest / math.ulp(nearest) % 2 == 1
    return (
        nearest if is_odd else math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    )


def as_doubles(values: NDArray[Any], dtype: DType) -> NDArray[np.float64]:
    """Like `as_double`, for an array that `holds_numbers`."""
    if values.dtype == object:
        return np.array([as_double(x, dtype) for x in values.flat]).reshape(values.shape)
    with np.errstate(over="ignore", under="ignore"):
        nearest = values.astype(np.float64)
        is_exact = values.itemsize <= 8 and (values.dtype.kind == "f" or not _is_large(nearest))
        if dtype != "f64" and not is_exact:
            exact = values.astype(np.longdouble)
            moves = (nearest != exact) & (nearest.view(np.uint64) % 2 == 0)
            toward = np.where(exact > nearest, np.inf, -np.inf)
            np.nextafter(nearest, toward, out=nearest, where=moves)
    return nearest


def holds_numbers(values: NDArray[Any]) -> bool:
    if values.dtype == object:
        return all(isinstance(x, numbers.Real | Decimal | np.bool_) for x in values.flat)
    return values.dtype.kind in "biuf"


def without_rounding(source: Any, values: NDArray[Any]) -> NDArray[Any]:
    """`values` is NumPy's array of Python's numbers, which rounds large ints that meet a float."""
    if values.dtype != np.float64 or not _is_large(values):
        return values
    exact = np.array(source, object)
    return exact if holds_numbers(exact) else values


def with_standard_type(source: Any, real: DType = "f32") -> NDArray[Any]:
    """Plain numbers, or lists of them, as the array API types them: bool, i64 or `real`."""
    values = without_rounding(source, np.asarray(source))
    if values.dtype == bool or not holds_numbers(values):
        return values
    if values.dtype.kind == "i":
        return values.astype(np.int64)
    if real == "f64":
        return as_doubles(values, real)
    if values.dtype.kind != "f" and all(isinstance(x, numbers.Integral) for x in values.flat):
        return np.array(values.tolist(), np.int64)  # Or else OverflowError.
    with np.errstate(over="ignore", under="ignore"):
        return as_doubles(values, "f32").astype(np.float32)


def _is_large(values: NDArray[np.float64]) -> bool:
    return bool(np.any((np.abs(values) >= _EXACT_UP_TO) & np.isfinite(values)))

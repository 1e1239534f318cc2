"""Numbers that no element type holds, as f64s that a device rounds to the right element.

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


def as_double(number: Any, dtype: DType) -> float:
    """`dtype` is what the number will become."""
    if isinstance(number, float):
        return number
    if isinstance(number, np.ndarray):
        number = number[()]
    with contextlib.suppress(TypeError):
        number = operator.index(number)  # NumPy's integers would be compared as floats.
    if not isinstance(number, SupportsFloat):
        raise TypeError(f"expected a number, not {type(number).__name__}")
    exact: Any = number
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


def _is_large(values: NDArray[np.float64]) -> bool:
    return bool(np.any((np.abs(values) >= _EXACT_UP_TO) & np.isfinite(values)))

"""What an operation makes of the things that it is given, before any of them is on a device."""

from collections.abc import Collection
from typing import Any, cast

import numpy as np

from . import _native
from ._dtypes import FROM_NUMPY, INTEGER_RANGES
from ._errors import InvalidArgumentError
from ._libraries import check_meaning
from ._numbers import as_double, with_standard_type
from ._records import DType
from ._source import Source
from ._tensor import Tensor

I64 = INTEGER_RANGES["i64"]
FLOATS = frozenset({"e4m3", "f16", "bf16", "f32", "f64"})
# What `torch.compile` passes for a number that may differ from call to call.
SYMBOLS: dict[str, type] = {"SymBool": bool, "SymInt": int, "SymFloat": float}
_KNOWN_TYPES: dict[tuple[type, object], DType] = {}  # By the class of an array, and its `dtype`.


def is_plain_number(x: object) -> bool:
    """Python's own numbers are weak: they take the type of the array that they meet."""
    if isinstance(x, (int, float)):
        return not isinstance(x, np.generic)
    return type(x).__name__ in SYMBOLS and type(x).__module__ == "torch"


def is_array(x: object) -> bool:
    return hasattr(x, "__dlpack__") and not isinstance(x, np.generic)


def check_fits(name: str, x: Any, dtype: DType) -> None:
    """Refuses a plain number whose whole part an integer type cannot hold."""
    held = INTEGER_RANGES.get(dtype)
    if held and is_plain_number(x) and not held.start - 1 < x < held.stop:
        raise InvalidArgumentError(f"{name}: {x} does not fit {dtype}")


def typed(name: str, role: str, x: Any, beside: Collection[Any] = ()) -> Any:
    """An operand as an array, or as a scalar of NumPy's, that has a type.

    Python's floats become f32, or f64 if one of the operands `beside` them has that type.
    """
    if hasattr(x, "__dlpack__") or hasattr(x, "__array__"):
        return x
    check_meaning(x)
    meets_f64 = any(str(getattr(y, "dtype", "")).endswith(("f64", "float64")) for y in beside)
    values = with_standard_type(x, "f64" if meets_f64 else "f32")
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name}: {role} is an array or real numbers, not {x!r:.60}")
    return values if values.ndim else values[()]


def type_of(x: Any) -> DType:
    """Of something that is `typed`."""
    if isinstance(x, Tensor):
        return cast(DType, x._handle.dtype())
    if not hasattr(x, "dtype"):
        return Source(x).described.dtype
    key = type(x), x.dtype
    if (known := _KNOWN_TYPES.get(key)) is None:
        named = FROM_NUMPY.get(str(x.dtype).removeprefix("torch."))
        known = _KNOWN_TYPES[key] = named or Source(x).described.dtype
    return known


def type_and_shape(x: Any) -> tuple[DType, tuple[int, ...]]:
    if isinstance(x, Tensor):
        return cast("tuple[DType, tuple[int, ...]]", _native.type_and_shape(x._handle))
    return type_of(x), tuple(x.shape) if hasattr(x, "shape") else Source(x).described.shape


def huge_as_float(name: str, number: int, met: Collection[str]) -> float:
    """An int that no integer type holds can still meet floats. `met` are the types beside it."""
    if FLOATS.isdisjoint(met):
        raise OverflowError(f"{name}: {number} fits no integer type")
    return as_double(number, "f64" if "f64" in met else "f32")

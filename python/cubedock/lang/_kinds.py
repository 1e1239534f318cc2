"""The types of numbers, and which type several of them have in common.

A number is *plain* if it stands for one of Python's own ints or floats. A literal takes the type of
any other number that it meets. What is computed on the device is never narrowed so.
"""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._dtypes import FROM_NUMPY
from .._records import DType
from ._trace import current

FLOATS = frozenset(["e4m3", "f16", "bf16", "f32", "f64"])
_NARROW_FLOATS = FLOATS - {"f32", "f64"}
INTEGERS = {
    "i8": range(-(2**7), 2**7),
    "u8": range(2**8),
    "i32": range(-(2**31), 2**31),
    "u32": range(2**32),
    "i64": range(-(2**63), 2**63),
}


@dataclass(frozen=True)
class Kind:
    dtype: DType
    width: int = 1
    is_plain: bool = False
    fits: frozenset[str] = frozenset()
    """Of a plain int: the types below i64 that are sure to hold it."""

    def __str__(self) -> str:
        name = ("float" if self.dtype in FLOATS else "int") if self.is_plain else self.dtype
        return name if self.width == 1 else f"{name} x {self.width}"


class DeviceObject:
    """Something that exists only in the kernel that is being traced."""

    __slots__ = ()


def own_dtype(kind: type) -> DType | None:
    """Of a host number. NumPy's float64 is a Python float, and so is plain."""
    if issubclass(kind, np.generic) and not issubclass(kind, float):
        return FROM_NUMPY.get(np.dtype(kind).name)
    return "bool" if kind is bool else None


def kind_of(x: Any) -> Kind | None:
    """None for what is no number. A tensor of rank 0 counts as one."""
    if isinstance(x, DeviceObject):
        return cast(Kind | None, getattr(x, "_kind", None))
    if dtype := own_dtype(type(x)):
        return Kind(dtype)
    if isinstance(x, numbers.Integral):
        return Kind("i64", is_plain=True, fits=_types_that_hold(int(x), int(x)))
    return Kind(current().real, is_plain=True) if isinstance(x, numbers.Real) else None


def _types_that_hold(low: int, high: int) -> frozenset[str]:
    return frozenset(name for name, held in INTEGERS.items() if low in held and high in held) - {
        "i64"
    }


def common_fits(*values: Any) -> frozenset[str]:
    """The integer types below i64 that are sure to hold each of these numbers."""

    def fits(kind: Kind | None) -> frozenset[str]:
        if kind is None or kind.dtype in FLOATS:
            return frozenset()
        held = INTEGERS.get(kind.dtype, range(2))
        return kind.fits if kind.is_plain else _types_that_hold(held[0], held[-1])

    return frozenset.intersection(*(fits(kind_of(x)) for x in values))


def stays_plain(x: Any, meets: DType) -> bool:
    """Whether this is a plain number of the device, to which a number of that type must widen."""
    kind = kind_of(x)
    if not (kind and kind.is_plain and isinstance(x, DeviceObject)):
        return False
    if meets in _NARROW_FLOATS:
        return True
    if getattr(x, "_parameter", None):
        return False  # The launch checks that it fits.
    return meets in {"i64": ("i8", "u8", "i32", "u32"), "f64": ("f32",)}.get(kind.dtype, ())


def host_number(x: Any) -> bool | int | float:
    if isinstance(x, bool | np.bool_):
        return bool(x)
    return int(x) if isinstance(x, numbers.Integral) else float(x)


def common_kind(values: Sequence[Any]) -> Kind | None:
    """Of a variable that may hold any of these, if there is one."""
    kinds = [kind for x in values if (kind := kind_of(x))]
    widths = {kind.width for kind in kinds} - {1}
    if len(kinds) < len(values) or len(widths) > 1:
        return None
    width = max(widths, default=1)
    if all(kind.dtype == "bool" for kind in kinds):
        return Kind("bool", width)
    typed = {kind.dtype for kind in kinds if not kind.is_plain and kind.dtype != "bool"}
    has_float = any(kind.dtype in FLOATS for kind in kinds)
    plain = Kind(current().real if has_float else "i64", width, True, common_fits(*values))
    if not typed:
        return plain
    if len(typed) > 1:
        if not typed <= FLOATS:
            return None
        typed = {"f64" if "f64" in typed else "f32"}
    (dtype,) = typed
    if has_float and dtype not in FLOATS:
        return None

    def would_narrow(x: Any) -> bool:
        """A literal counts too, because the path that brings it may go on to compute with it."""
        if dtype in _NARROW_FLOATS or dtype in ("i8", "u8") or stays_plain(x, dtype):
            return True
        return dtype in ("i32", "u32") and dtype not in common_fits(x)

    plains = (x for x, kind in zip(values, kinds, strict=True) if kind.is_plain)
    return plain if any(map(would_narrow, plains)) else Kind(dtype, width)

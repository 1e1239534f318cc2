"""Element types and shapes, as NumPy spells them."""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, SupportsIndex, cast

import numpy as np

from ._errors import InvalidArgumentError
from ._records import DType

ShapeLike = SupportsIndex | Iterable[SupportsIndex]


class TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...


DTypeLike = str | type | np.dtype[Any] | TorchDType


class Element(NamedTuple):
    size: int
    numpy_name: str
    storage: str
    """The NumPy type that carries it. Its own name may need the package ml_dtypes."""

    @property
    def is_in_numpy(self) -> bool:
        return self.storage == self.numpy_name


ELEMENTS: dict[DType, Element] = {
    "f32": Element(4, "float32", "float32"),
    "f16": Element(2, "float16", "float16"),
    "bf16": Element(2, "bfloat16", "uint16"),
    "f64": Element(8, "float64", "float64"),
    "e4m3": Element(1, "float8_e4m3fn", "uint8"),
    "i8": Element(1, "int8", "int8"),
    "i32": Element(4, "int32", "int32"),
    "bool": Element(1, "bool", "bool"),
    "u8": Element(1, "uint8", "uint8"),
    "u32": Element(4, "uint32", "uint32"),
    "i64": Element(8, "int64", "int64"),
}
FROM_NUMPY = {element.numpy_name: dtype for dtype, element in ELEMENTS.items()}
_WORDS: dict[object, DType] = {dtype: dtype for dtype in ELEMENTS}


def dtype_from(value: DTypeLike) -> DType:
    """Takes the library's words, and the types and long names of NumPy and PyTorch.

    The kernel language's types equal the words. "i8" is a word, so it has 8 bits, not 8 bytes.
    """
    if isinstance(value, str | type) and value in _WORDS:
        return _WORDS[value]
    if isinstance(value, type | np.dtype):
        name = np.dtype(value).name
    else:
        is_name = isinstance(value, str) or type(value).__module__ == "torch"
        name = str(value).removeprefix("torch.") if is_name else ""
    if name not in FROM_NUMPY:
        raise InvalidArgumentError(f"unknown dtype {value!r} (valid: {', '.join(ELEMENTS)})")
    return FROM_NUMPY[name]


class Word(str):
    """A type's word, which also equals the other ways to name that type."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: Any) -> bool:
        if isinstance(other, str):
            return str.__eq__(self, FROM_NUMPY.get(other, other))
        try:
            return str.__eq__(self, dtype_from(other))
        except (InvalidArgumentError, TypeError):
            # Left to itself, NumPy would take "u8" for its uint64.
            return False if isinstance(other, np.dtype) else NotImplemented

    def __ne__(self, other: Any) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


AS_WORD = {dtype: cast(DType, Word(dtype)) for dtype in ELEMENTS}
INTEGER_RANGES = {
    "i8": range(-(2**7), 2**7),
    "u8": range(2**8),
    "i32": range(-(2**31), 2**31),
    "u32": range(2**32),
    "i64": range(-(2**63), 2**63),
}


def axis_from(name: str, axis: Any) -> int:
    """`name` is the function that takes it."""
    try:
        number = operator.index(axis)
    except TypeError:
        raise TypeError(f"{name}: an axis is an integer, not {axis!r:.60}") from None
    if abs(number) >> 31:
        raise InvalidArgumentError(f"{name}: no tensor has an axis {number}")
    return number


def integers(values: ShapeLike) -> tuple[int, ...]:
    return tuple(map(operator.index, values if isinstance(values, (tuple, Iterable)) else [values]))


def extents(values: ShapeLike, what: str = "a shape", bits: int = 64) -> tuple[int, ...]:
    numbers = integers(values)
    if numbers and (min(numbers) < 0 or max(numbers) >> bits):
        raise InvalidArgumentError(f"{what} takes numbers from 0 to 2^{bits} - 1, not {values}")
    return numbers


def unsigned(value: SupportsIndex, what: str = "a size", least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} is an integer, not {value!r:.60}") from None
    if number < least or number >> 64:
        raise InvalidArgumentError(f"{what} is a number from {least} to 2^64 - 1, not {value}")
    return number

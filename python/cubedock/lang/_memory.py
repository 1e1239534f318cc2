"""Memory in a kernel: tensors, shared and local arrays, atomics and tiles."""

from __future__ import annotations

import operator
import typing
from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

from .. import _native
from .._dtypes import DTypeLike, dtype_from
from .._errors import InvalidArgumentError, UnsupportedError
from .._records import DType
from ._handles import Handle
from ._kinds import Kind
from ._values import TYPES, Operand, Value, native

_Element = TypeVar("_Element")
Indices = Operand | tuple[Operand, ...] | list[Operand]


def _indices(index: Any) -> list[Any]:
    items = index if isinstance(index, tuple | list) else [index]
    if any(item is None or item is ... or isinstance(item, slice) for item in items):
        raise UnsupportedError(
            "a kernel's tensor takes one integer for each axis; x.vector(4)[i] gives neighbours"
        )
    return list(map(native, items))


class Tensor(Handle, Generic[_Element]):
    """A tensor that a kernel was given, or one of its arrays.

    An index below zero or past its extent reads 0, and what is written there is dropped.
    One of rank 0 is read as its element wherever a number is wanted.
    """

    __slots__ = "_dtype", "_handle", "_kind", "_parameter", "_width"

    def __init__(self, handle: _native.LangArray, width: int = 1, parameter: str = "") -> None:
        self._handle, self._width, self._parameter = handle, width, parameter
        self._dtype = typing.cast(DType, handle.dtype())
        self._kind = None if self.ndim else Kind(self._dtype, width)

    def _number(self) -> Any:
        if self.ndim:
            subject = f"`{self._parameter}`" if self._parameter else "this"
            raise InvalidArgumentError(
                f"{subject} is a tensor of rank {self.ndim}, not a number; index it, "
                "or test `is not None` to see if it was given"
            )
        return self[()]

    def __str__(self) -> str:
        return repr(self if self.ndim else self[()])

    def __format__(self, specification: str) -> str:
        return format(str(self) if self.ndim else self[()], specification)

    def __repr__(self) -> str:
        return f"<cubedock.lang.Tensor {self._dtype}>"

    @property
    def dtype(self) -> Any:
        """Such as `lang.f32`, which equals "f32"."""
        return TYPES[self._dtype]

    @property
    def ndim(self) -> int:
        return self._handle.rank()

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(Value(self._handle.shape(axis)) for axis in range(self.ndim))

    @property
    def strides(self) -> tuple[Any, ...]:
        """In elements."""
        return tuple(Value(self._handle.stride(axis)) for axis in range(self.ndim))

    @property
    def size(self) -> Any:
        """The number of elements."""
        return Value(self._handle.size())

    def transposed(self) -> Tensor[_Element]:
        """With the last two axes swapped."""
        return Tensor(self._handle.transposed(), self._width)

    @property
    def T(self) -> Tensor[_Element]:
        """Of a matrix."""
        if self.ndim > 2:
            raise UnsupportedError("in a kernel, T is for matrices; transposed() takes any rank")
        return self.transposed() if self.ndim == 2 else self

    def vector(self, width: int) -> Tensor[_Element]:
        """A view in which an index gives a vector: so many neighbours along the last axis."""
        if (count := operator.index(width)) < 1:
            raise InvalidArgumentError(f"a vector cannot have {count} elements")
        return Tensor(self._handle, count)

    def __getitem__(self, index: Indices) -> Any:
        indices = _indices(index)
        value = Value(self._handle.load(indices, self._width))
        value._place = self, indices
        return value

    def __setitem__(self, index: Indices, value: Operand) -> None:
        self._handle.store(_indices(index), self._width, native(value, self._dtype))

    def __iter__(self) -> NoReturn:
        raise UnsupportedError(
            "a kernel cannot iterate over a tensor, or unpack it; index it, in a loop over "
            "range(len(x)). A tuple or list that is passed becomes a tensor, unless its parameter "
            "is a lang.Constant"
        )


def shared(dtype: DTypeLike, shape: Indices) -> Tensor[Any]:
    """An array that the units of a cube share. Its contents are arbitrary at first."""
    return Tensor(_native.shared(dtype_from(dtype), _indices(shape)))


def local(dtype: DTypeLike, shape: Indices) -> Tensor[Any]:
    """An array of each unit's own, of zeros at first."""
    return Tensor(_native.local(dtype_from(dtype), _indices(shape)))


def _change(name: str, element: Any, *operands: Operand) -> Value:
    if isinstance(element, Tensor) and not element.ndim:
        element = element[()]
    if not isinstance(element, Value) or element._place is None or element.width > 1:
        raise InvalidArgumentError(f"{name} takes one element of a tensor, as in {name}(y[i], 1)")
    tensor, indices = element._place
    handles = [native(x, tensor._dtype) for x in operands]
    return Value(tensor._handle.atomic(name, indices, handles))


def _atomic(name: str) -> Callable[[Value, Operand], Any]:
    def function(element: Value, value: Operand) -> Value:
        """Changes an element, such as `y[i]`, in one step, and gives its earlier value."""
        return _change(name, element, value)

    function.__name__ = function.__qualname__ = name
    return function


atomic_add, atomic_min, atomic_max = map(_atomic, ["atomic_add", "atomic_min", "atomic_max"])
atomic_and, atomic_or, atomic_xor = map(_atomic, ["atomic_and", "atomic_or", "atomic_xor"])
atomic_exchange = _atomic("atomic_exchange")


def atomic_compare_exchange(element: Value, expected: Operand, value: Operand) -> Any:
    """Stores `value` only if the element has the bits of `expected`. Gives its earlier value."""
    return _change("atomic_compare_exchange", element, expected, value)


tile_size: int = _native.tile_size


class Tile(Handle):
    """A matrix of 16 x 16 that a plane holds together. All its units must reach each call.

    `Tile(0)` is a sum with that value everywhere. `Tile(x, (row, column))` is loaded from a tensor,
    from that element on: a factor if it is of f16 or bf16, and a sum if it is of f32.
    """

    def __init__(self, source: Operand | Tensor[Any] = 0, indices: Indices = ()) -> None:
        place = _indices(indices)
        if isinstance(source, Tensor) and (source.ndim or place):
            self._handle = _native.LangTile.load(source._handle, place)
        elif place:
            raise InvalidArgumentError("a tile is loaded from a tensor, and this is a number")
        else:
            self._handle = _native.LangTile.full(native(source, "f32"))

    def add_product(self, a: Tile, b: Tile) -> None:
        """Adds the matrix product of two factors of one type to this sum."""
        if not (isinstance(a, Tile) and isinstance(b, Tile)):
            raise InvalidArgumentError("add_product takes two tiles")
        self._handle.add_product(a._handle, b._handle)

    def store(self, tensor: Tensor[Any], indices: Indices) -> None:
        """Stores this sum to a tensor of any float type."""
        if not isinstance(tensor, Tensor):
            raise InvalidArgumentError("a tile is stored to one of the kernel's tensors")
        self._handle.store(tensor._handle, _indices(indices))

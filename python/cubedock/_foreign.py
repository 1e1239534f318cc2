"""Arrays as they pass between libraries."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from . import _native
from ._dtypes import ELEMENTS, FROM_NUMPY
from ._errors import UnsupportedError
from ._libraries import check_meaning, library_of
from ._numbers import as_doubles, as_i64s, holds_numbers, without_rounding
from ._places import HOST, Place
from ._records import DType


class SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: Any = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


ArrayLike = SupportsDLPack | npt.ArrayLike

_READ_ONLY, _IS_COPIED = 1, 2  # DLPack's flags


def _refuse_type(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"an array of {name} cannot be a tensor; convert it to one of {', '.join(FROM_NUMPY)}"
    )


def _through_numpy(source: Any, place: Place) -> npt.NDArray[Any] | None:
    """None where NumPy lacks the type too, or the producer cannot copy to the host."""
    try:
        if place == HOST:
            return np.from_dlpack(source)
        with library_of(type(source)).make_current(place):
            return np.from_dlpack(source, device="cpu")
    except (BufferError, RuntimeError, TypeError):
        return None


@dataclass(frozen=True)
class ForeignArray:
    """Memory that lives as long as `owner`. Strides count elements, and may be negative."""

    pointer: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    place: Place
    owner: object
    read_only: bool = False
    is_copy: bool = False

    @classmethod
    def of_host(cls, source: Any, dtype: DType | None = None) -> ForeignArray:
        """`dtype` is what the values will become, if that is known."""
        if hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray):
            return cls.of_producer(source, HOST, wanted=dtype)
        # NumPy's own DLPack has no bf16, fp8, swapped bytes or, before 2.1, read-only arrays.
        values = np.asanyarray(source)
        check_meaning(values)
        values = given = np.asarray(values)
        is_typed = hasattr(source, "__array__")
        if not is_typed:
            values = without_rounding(source, values)
        if dtype is None and not is_typed and holds_numbers(values):
            values = as_doubles(values, "f32").astype(np.float32)
        elif dtype is not None and values.dtype.name not in FROM_NUMPY and holds_numbers(values):
            values = as_i64s(values) if dtype == "i64" else as_doubles(values, dtype)
        own = FROM_NUMPY.get(values.dtype.name)
        if own is None:
            raise _refuse_type(values.dtype.name)
        if not (values.dtype.isnative and values.flags.aligned):
            values = values.astype(values.dtype.newbyteorder("="))
        # What another object's `__array__` gives may be a copy, where a write would be lost.
        is_copy = values is not given or not isinstance(source, np.ndarray)
        return cls.of_numpy(values, own, is_copy)

    @classmethod
    def of_numpy(
        cls, values: npt.NDArray[Any], dtype: DType, is_copy: bool = False
    ) -> ForeignArray:
        strides = tuple(stride // values.itemsize for stride in values.strides)
        read_only = not values.flags.writeable
        pointer = values.ctypes.data
        return cls(pointer, dtype, values.shape, strides, HOST, values, read_only, is_copy)

    @classmethod
    def of_producer(
        cls,
        source: Any,
        place: Place,
        stream: int | None = None,
        wanted: DType | None = None,
    ) -> ForeignArray:
        """A producer on a GPU makes `stream` wait for the array.

        Numbers of a type that no tensor has come as a copy on the host, if a type is `wanted`.
        """
        library = library_of(type(source))
        given, source = source, library.resolved(source)
        exported = library.exportable(source)
        with contextlib.nullcontext() if place == HOST else library.make_current(place):
            try:
                sealed = exported.__dlpack__(stream=stream, max_version=(1, 1))
            except TypeError:
                sealed = exported.__dlpack__(stream=stream)
        capsule = _native.open_capsule(sealed)
        dtype = capsule.dtype
        shape = tuple(capsule.shape)
        if not capsule.pointer and 0 not in shape:
            raise UnsupportedError(f"this {type(source).__name__} has no memory behind its values")
        if dtype is None:
            if wanted is not None and (values := _through_numpy(source, place)) is not None:
                return cls.of_host(values, wanted)
            raise _refuse_type(str(getattr(source, "dtype", "this type")))
        # CuPy divides a negative stride in bytes as if it were unsigned.
        half = (1 << 63) // ELEMENTS[dtype].size
        steps = capsule.strides or _native.contiguous_strides(1, dtype, shape)
        strides = tuple((stride + half) % (2 * half) - half for stride in steps)
        is_copy = source is not given or bool(capsule.flags & _IS_COPIED)
        flags = bool(capsule.flags & _READ_ONLY), is_copy
        return cls(capsule.pointer, dtype, shape, strides, place, capsule.owner, *flags)

    @property
    def reversed_axes(self) -> tuple[int, ...]:
        if 0 in self.shape:
            return ()
        axes = enumerate(zip(self.shape, self.strides, strict=True))
        return tuple(axis for axis, (extent, stride) in axes if extent > 1 and stride < 0)

    @property
    def __array_interface__(self) -> dict[str, object]:
        """For host memory. NumPy sees bf16 and e4m3 as unsigned integers."""
        element = ELEMENTS[self.dtype]
        return {
            "version": 3,
            # NumPy takes no null pointer, not even for an array with no element.
            "data": (self.pointer or element.size, self.read_only),
            "typestr": np.dtype(element.storage).str,
            "shape": self.shape,
            "strides": tuple(stride * element.size for stride in self.strides),
        }

    def __dlpack_device__(self) -> Place:
        return self.place

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **_: object) -> Any:
        if max_version is not None and max_version[0] >= 1:
            create = _native.create_versioned_capsule
        elif self.read_only:
            raise BufferError("the tensor is read-only, which DLPack before version 1 cannot say")
        else:
            create = _native.create_legacy_capsule
        flags = _READ_ONLY * self.read_only | _IS_COPIED * self.is_copy
        return create(self.pointer, self.place, self.dtype, self.shape, self.strides, flags, self)

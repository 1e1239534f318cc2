"""Tensors."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy.typing as npt

from . import _conversion, _native
from ._buffer import Buffer, check_writable
from ._dtypes import AS_WORD, ELEMENTS, DTypeLike, ShapeLike, dtype_from, extents, unsigned
from ._errors import InvalidArgumentError, expect
from ._export import to_capsule, to_numpy
from ._foreign import ArrayLike
from ._host_values import HostValues
from ._operators import FUNCTIONS, Operators
from ._printing import text_of
from ._records import DType, NativeBuffer, TensorLayout
from ._sharing import PENDING_READS, Sharing, check_no_pending_read
from ._views import Index, axes_from, indexed, is_array_index, items_of, shape_from, squeezed

if TYPE_CHECKING:
    from ._stream import Stream

    _Subscript = Index | ArrayLike | tuple[Index | ArrayLike, ...]


class Tensor(Operators, HostValues):
    """A typed, strided view that keeps its buffer alive. Strides count elements.

    It is an array with NumPy's operators and indices, and is hashed by its identity.
    """

    def __init__(
        self,
        buffer: Buffer,
        dtype: DTypeLike,
        shape: ShapeLike,
        strides: ShapeLike = (),
        offset: int = 0,
    ) -> None:
        """Without strides it is contiguous. The offset is in bytes."""
        layout = extents(shape), extents(strides, "a stride"), unsigned(offset, "an offset")
        self._handle = _native.Tensor(expect(Buffer, buffer)._handle, dtype_from(dtype), *layout)
        self._sharing = buffer._sharing
        self.device = buffer.device
        self.read_only = buffer.read_only

    @classmethod
    def _of(cls, handle: _native.Tensor, sharing: Sharing, read_only: bool = False) -> Tensor:
        tensor = cls.__new__(cls)
        tensor._handle, tensor._sharing = handle, sharing
        tensor.device, tensor.read_only = sharing.device, read_only
        return tensor

    def _view(self, handle: _native.Tensor) -> Tensor:
        return Tensor._of(handle, self._sharing, self.read_only)

    def _writable(self) -> _native.Tensor:
        check_writable(self.read_only)
        if PENDING_READS:
            check_no_pending_read(self._sharing)
        return self._handle

    def __repr__(self) -> str:
        return text_of(self)

    def __copy__(self) -> Tensor:
        return self._view(self._handle)

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.copy()

    @property
    def buffer(self) -> Buffer:
        return Buffer(self._handle.buffer(), self._sharing, self.read_only)

    @functools.cached_property
    def layout(self) -> TensorLayout:
        return self._handle.layout()

    @property
    def dtype(self) -> DType:
        return AS_WORD[cast(DType, self._handle.dtype())]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self.layout.strides

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Of the elements, whatever the strides."""
        return self.size * ELEMENTS[self.layout.dtype].size

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axis has no length")
        return self.shape[0]

    @property
    def is_contiguous(self) -> bool:
        """Row-major with no padding."""
        return self._handle.is_contiguous()

    @property
    def native(self) -> NativeBuffer:
        """From the first element to the end of the last, under the rule of `Buffer.native`."""
        return _native.native_tensor(self._handle)

    @property
    def T(self) -> Tensor:
        """With the axes reversed, as in NumPy."""
        return self.permuted(range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        """The array API's name for `transposed()`."""
        return self.transposed()

    def transposed(self) -> Tensor:
        """With the last two axes swapped."""
        return self._view(self._handle.transposed())

    def permuted(self, axes: ShapeLike) -> Tensor:
        """Axis i of the result is axis `axes[i]` of this tensor."""
        return self._view(self._handle.permuted(axes_from(axes, self.ndim)))

    def broadcast_to(self, shape: ShapeLike) -> Tensor:
        return self._view(self._handle.broadcast_to(extents(shape)))

    def reshaped(self, shape: ShapeLike) -> Tensor:
        """A view, where the strides allow one. One extent may be -1."""
        return self._view(self._handle.reshaped(shape_from(shape, self.size)))

    def reshape(
        self, *shape: Any, copy: bool | None = None, stream: Stream | None = None
    ) -> Tensor:
        """Like `reshaped`, but a copy where no view will do, unless `copy` says which it is."""
        sizes = shape_from(shape[0] if len(shape) == 1 else shape, self.size)
        if not copy:
            try:
                return self.reshaped(sizes)
            except InvalidArgumentError:
                if copy is False or math.prod(sizes) != self.size:
                    raise
        return self.copy(stream=stream).reshaped(sizes)

    def squeeze(self, axis: ShapeLike | None = None) -> Tensor:
        """A view without these axes of one element, or by default without all such."""
        return self.reshaped(squeezed(self.shape, axis))

    def __getitem__(self, index: _Subscript) -> Tensor:
        """A view, by integers, slices with a positive step, `...` and `None`; by arrays, a copy."""
        items = items_of(index)
        if any(map(is_array_index, items)):
            gathered: Tensor = FUNCTIONS["gather"](self, items)
            return gathered
        return Tensor(self.buffer, *indexed(self.layout, items))

    def __setitem__(self, index: _Subscript, values: ArrayLike) -> None:
        """The values broadcast, and are converted as by `astype`."""
        FUNCTIONS["assign"](self, index, values)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        is_equal: Tensor | bool = self == value
        return isinstance(is_equal, Tensor) and bool(FUNCTIONS["any"](is_equal))

    def astype(self, dtype: DTypeLike, *, stream: Stream | None = None) -> Tensor:
        """A copy. Floats round once, to nearest even; integers truncate and saturate."""
        return (stream or self.device.current_stream).upload(self, dtype)

    def contiguous(self, *, stream: Stream | None = None) -> Tensor:
        """The tensor itself if it is contiguous, or else a copy that is."""
        return self if self.is_contiguous else self.copy(stream=stream)

    def copy(self, *, stream: Stream | None = None) -> Tensor:
        """A contiguous tensor with the same values, in memory of its own."""
        stream = stream or self.device.current_stream
        result = stream.allocate(self.dtype, self.shape, contiguous=True)
        stream.copy(result, self)
        return result

    def numpy(self) -> npt.NDArray[Any]:
        """A copy, as from `Stream.download`."""
        return self.device.current_stream.download(self)

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        return to_numpy(self, dtype, copy)

    @property
    def __cuda_array_interface__(self) -> NoReturn:
        _conversion.note_probe(self, sys._getframe().f_back)
        raise AttributeError("a Tensor has no __cuda_array_interface__; use from_dlpack")

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device._place

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if _conversion.follows_probe(self, sys._getframe().f_back) and copy is None:
            copy = True
        return to_capsule(self, stream, max_version, dl_device, copy)

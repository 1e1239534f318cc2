"""Tensors."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import numpy.typing as npt

from . import _conversion, _native
from ._buffer import Buffer, BufferAccess, check_writable
from ._dtypes import DTypeLike, ShapeLike, dtype_from, extents, unsigned
from ._errors import InvalidArgumentError, expect
from ._export import to_capsule, to_numpy
from ._foreign import ArrayLike
from ._records import DType, NativeBuffer, TensorLayout
from ._sharing import Sharing
from ._views import Index, axes_from, indexed, shape_from

if TYPE_CHECKING:
    from ._stream import Stream

# Operations build on tensors. Each enters itself here, to serve an operator and NumPy's function.
OPERATORS: dict[np.ufunc, Callable[..., Tensor]] = {}


class Tensor:
    """A typed, strided view that keeps its buffer alive. Strides count elements."""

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
        return self._handle

    def __repr__(self) -> str:
        return f"<cubedock.Tensor {self.dtype} {self.shape} on {self.device.id}>"

    @property
    def buffer(self) -> Buffer:
        return Buffer(self._handle.buffer(), self._sharing, self.read_only)

    @functools.cached_property
    def layout(self) -> TensorLayout:
        return self._handle.layout()

    @property
    def dtype(self) -> DType:
        return self.layout.dtype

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

    def __getitem__(self, index: Index | tuple[Index, ...]) -> Tensor:
        """A view, by integers, slices with a positive step, `...` and `None`."""
        return Tensor(self.buffer, *indexed(self.layout, index))

    def astype(self, dtype: DTypeLike, *, stream: Stream | None = None) -> Tensor:
        """A copy. Floats round once, to nearest even; integers truncate and saturate."""
        return (stream or self.device.current_stream).upload(self, dtype)

    def contiguous(self, *, stream: Stream | None = None) -> Tensor:
        """The tensor itself if it is contiguous, or else a copy that is."""
        return self if self.is_contiguous else self._dense_copy(stream)

    def _dense_copy(self, stream: Stream | None = None) -> Tensor:
        stream = stream or self.device.current_stream
        result = stream.allocate(self.dtype, self.shape, contiguous=True)
        stream.copy(result, self)
        return result

    def numpy(self) -> npt.NDArray[Any]:
        """A copy, as from `Stream.download`."""
        return self.device.current_stream.download(self)

    def __bool__(self) -> bool:
        """As in NumPy, the truth of the only element. It waits for the value."""
        if self.size != 1:
            raise InvalidArgumentError(
                f"the truth of a tensor of {self.size} elements is ambiguous; "
                "use numpy().any() or numpy().all()"
            )
        return bool(self.numpy())

    def __matmul__(self, other: ArrayLike) -> Tensor:
        return OPERATORS[np.matmul](self, other)

    def __rmatmul__(self, other: ArrayLike) -> Tensor:
        return OPERATORS[np.matmul](other, self)

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        return to_numpy(self, dtype, copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc in OPERATORS and method == "__call__" and not options:  # As `array @ tensor`
            return OPERATORS[ufunc](*inputs)
        # The rest is NumPy's own work, on the tensors' values. It writes to no tensor.
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(array, Tensor) for array in written):
            return NotImplemented

        def plain(value: Any) -> Any:
            return to_numpy(value) if isinstance(value, Tensor) else value

        options = {name: plain(value) for name, value in options.items()}
        return getattr(ufunc, method)(*map(plain, inputs), **options)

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


def _access(memory: Buffer | Tensor, offset: int, is_written: bool) -> BufferAccess:
    if isinstance(memory, Tensor):
        return BufferAccess(memory.buffer, memory.layout.offset + offset, is_written)
    if not isinstance(memory, Buffer):
        raise TypeError(f"expected a cubedock Tensor or Buffer, not {type(memory).__name__}")
    return BufferAccess(memory, offset, is_written)


def reads(memory: Buffer | Tensor, offset: int = 0) -> BufferAccess:
    """A kernel is given the address `offset` bytes past the first element."""
    return _access(memory, offset, is_written=False)


def writes(memory: Buffer | Tensor, offset: int = 0) -> BufferAccess:
    """Like `reads`. A kernel may also read what it writes."""
    return _access(memory, offset, is_written=True)

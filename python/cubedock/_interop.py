"""Other libraries' arrays as tensors."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from ._dtypes import ELEMENTS
from ._errors import InvalidArgumentError, UnsupportedError
from ._foreign import (
    BACKENDS,
    CUDA,
    HOST,
    ArrayLike,
    ForeignArray,
    SupportsDLPack,
    current_stream,
    dlpack_device,
    library_of,
    place_of,
)
from ._records import DType, NativeBuffer
from ._tensor import Tensor, writes

if TYPE_CHECKING:
    from ._runtime import Device
    from ._stream import Stream


def asarray(
    values: ArrayLike,
    dtype: DType | None = None,
    *,
    device: Device | str | None = None,
    stream: Stream | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor that shares the array's memory where it can, and otherwise holds a copy.

    Unless told otherwise, it stays on the array's GPU, and host values go to the best device.
    Plain Python numbers become f32. With `copy=False`, a copy that is needed raises BufferError.
    """
    return bring(values, choose_stream(device, stream, [values]), dtype=dtype, copy=copy)


def from_dlpack(
    array: SupportsDLPack,
    *,
    device: Device | str | None = None,
    stream: Stream | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Like `asarray`, but unless told otherwise a host array stays on the host."""
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"a {type(array).__name__} has no __dlpack__")
    if device is None and stream is None:
        device = device_of(array)
    return asarray(array, device=device, stream=stream, copy=copy)


def device_of(array: Any) -> Device:
    from ._runtime import device

    if isinstance(array, Tensor):
        return array.device
    kind, ordinal = place_of(array)
    if kind not in BACKENDS:
        raise UnsupportedError(f"no backend takes arrays from DLPack's device type {kind}")
    return device(f"{BACKENDS[kind]}:{ordinal}")


def stream_of(array: Any, device: Device) -> Stream | None:
    """The stream on which the library of a GPU array works now, where that is known."""
    place = place_of(array)
    if isinstance(array, Tensor) or place == HOST or place != dlpack_device(device):
        return None
    current = current_stream(getattr(library_of(array), "__name__", ""), place[1])
    return wrap_foreign_stream(device, *current) if current else None


def wrap_foreign_stream(device: Device, native: int, owner: object) -> Stream:
    # 1 is CUDA's default stream. So, in effect, is 2: each thread's own is in step with it.
    return device.wrap_stream(0 if native in (1, 2) else native, owner)


def choose_stream(device: Device | str | None, stream: Stream | None, arrays: list[Any]) -> Stream:
    """What the caller named, or else what suits the arrays."""
    from ._runtime import default_runtime

    if isinstance(device, str):
        device = default_runtime().device(device)
    if stream is not None:
        if device not in (None, stream.device):
            raise InvalidArgumentError(f"{stream} is not of {device}")
        return stream
    if device is None:
        placed = [array for array in arrays if isinstance(array, Tensor)]
        placed += [array for array in arrays if place_of(array) != HOST]
        device = device_of(placed[0]) if placed else default_runtime().device()
    current = filter(None, (stream_of(array, device) for array in arrays))
    return next(current, None) or device.default_stream


def bring(
    source: Any,
    stream: Stream,
    *,
    dtype: DType | None = None,
    copy: bool | None = None,
    persistent: bool = False,
) -> Tensor:
    """Any array as a tensor on the stream's device."""
    near = stream
    if isinstance(source, Tensor):
        tensor = source
    elif place_of(source) == HOST:
        array = ForeignArray.of(source, dtype=dtype)
        on_host = dlpack_device(stream.device) == HOST
        obstacle = _obstacle(array) if on_host else f"{stream.device.id} cannot use host memory"
        _check_copy(copy, obstacle or (array.is_copy and "it had to be converted"))
        if copy or obstacle or dtype not in (None, array.dtype):
            converts = dtype not in (None, array.dtype)
            _check_copy(copy, converts and f"it is {array.dtype}")
            tensor = _upload(array, stream, persistent and not converts)
            return bring(tensor, stream, dtype=dtype, persistent=persistent)
        tensor = _share(array, stream)
    else:
        if place_of(source) != dlpack_device(stream.device):
            near = choose_stream(None, None, [source])
        tensor = _share_from_gpu(source, near, copy)

    _check_copy(copy, tensor.device is not stream.device and f"it is on {tensor.device.id}")
    _check_copy(copy, dtype not in (None, tensor.dtype) and f"it is {tensor.dtype}")
    if not copy and tensor.device is stream.device and dtype in (None, tensor.dtype):
        return tensor
    result = stream.allocate(dtype or tensor.dtype, tensor.shape, persistent=persistent)
    stream.copy(result, tensor)
    if near is stream:
        hand_back(source, stream)
    return result


def write(stream: Stream, destination: Tensor, values: Any) -> None:
    if not isinstance(values, Tensor) and place_of(values) == HOST:
        array = ForeignArray.of(values, dtype=destination.dtype)
        if (array.dtype, array.shape) == (destination.dtype, destination.shape):
            stream._handle.write(destination._writable(), np.ascontiguousarray(array))
        else:
            stream.copy(destination, _upload(array, stream))
    else:
        stream.copy(destination, bring(values, stream))
        hand_back(values, stream)


def hand_back(array: Any, stream: Stream) -> None:
    """Lets the owner change an array that the stream's commands so far may share."""
    if isinstance(array, Tensor) or place_of(array) != dlpack_device(stream.device):
        return
    if place_of(array) == HOST:
        stream.synchronize()
    elif (current := stream_of(array, stream.device)) and current != stream:
        current.wait(stream.create_event())


def _check_copy(copy: bool | None, cause: str | bool | None) -> None:
    if copy is False and cause:
        raise BufferError(f"the array cannot be used without a copy: {cause}")


def _obstacle(array: ForeignArray) -> str | None:
    if array.reversed_axes:
        return "it has a negative stride"
    return "it is not aligned" if array.pointer % ELEMENTS[array.dtype].size else None


def _share(array: ForeignArray, stream: Stream) -> Tensor:
    if 0 in array.shape:
        return stream.allocate(array.dtype, array.shape)
    strides = [abs(stride) for stride in array.strides]
    last = sum((extent - 1) * stride for extent, stride in zip(array.shape, strides, strict=True))
    memory = NativeBuffer(array.pointer, (last + 1) * ELEMENTS[array.dtype].size)
    buffer = stream.device.wrap_buffer(memory, array.owner)
    if array.place != HOST:
        # Only this stream waits for the producer, so the others must wait for this stream.
        stream._touch(writes(buffer))
    buffer.read_only = array.read_only
    return Tensor(buffer, array.dtype, array.shape, strides)


def _share_from_gpu(source: Any, stream: Stream, copy: bool | None) -> Tensor:
    kind, _ = place_of(source)
    if kind not in BACKENDS:
        raise UnsupportedError(f"no backend takes arrays from DLPack's device type {kind}")
    array = ForeignArray.of(source, stream.native or (1 if kind == CUDA else 0))
    _check_copy(copy, _obstacle(array))
    if not (axes := array.reversed_axes):
        return _share(array, stream)
    # No command walks an axis backwards, so the host turns the values round.
    back = sum((array.shape[axis] - 1) * array.strides[axis] for axis in axes)
    lowest = array.pointer + back * ELEMENTS[array.dtype].size
    forwards = stream._read(_share(dataclasses.replace(array, pointer=lowest), stream))
    backwards = np.flip(np.asarray(forwards), axes)
    return _upload(ForeignArray.of_numpy(backwards, array.dtype), stream)


def _upload(array: ForeignArray, stream: Stream, persistent: bool = False) -> Tensor:
    """An array that is dense in some order of its axes, such as Fortran's, keeps that order."""
    values = np.asarray(array)
    order = sorted(range(values.ndim), key=lambda axis: -values.strides[axis])
    if values.flags.c_contiguous or not values.transpose(order).flags.c_contiguous:
        order.sort()
    values = values.transpose(order)
    tensor = stream.allocate(array.dtype, values.shape, persistent=persistent)
    stream._handle.write(tensor._handle, np.ascontiguousarray(values))
    return tensor.permuted([order.index(axis) for axis in range(values.ndim)])

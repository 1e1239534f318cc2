"""Any array as a tensor on a given stream's device, shared or copied."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from ._accesses import writes
from ._current import running_stream
from ._dtypes import ELEMENTS, DTypeLike, dtype_from
from ._errors import UnsupportedError
from ._foreign import ForeignArray
from ._places import CUDA, HOST
from ._records import DType, NativeBuffer
from ._source import Source
from ._tensor import Tensor

if TYPE_CHECKING:
    from ._stream import Stream


def bring(
    source: Source,
    stream: Stream,
    *,
    dtype: DTypeLike | None = None,
    copy: bool | None = None,
    persistent: bool = False,
) -> Tensor:
    """The array as a tensor on the stream's device."""
    device = stream.device
    dtype = None if dtype is None else dtype_from(dtype)
    if source.tensor is not None:
        tensor = source.tensor
    elif not source.is_on_host:
        tensor = _share_from_gpu(source, stream, dtype, copy)
    else:
        array = source.described if dtype is None else ForeignArray.of_host(source.array, dtype)
        if stream._graph is not None and copy is not False:
            tensor = stream.allocate(dtype or array.dtype, array.shape, persistent=persistent)
            upload_into(stream, tensor, source)
            return tensor
        obstacle = _obstacle(array) if device._place == HOST else f"{device.id} is not the host"
        _check_copy(copy, obstacle)
        if copy or obstacle:
            is_last = dtype in (None, array.dtype)
            # In place of shared memory, or on the way to another type, any order of axes will do.
            ordered = _upload if copy and is_last else _upload_as_stored
            tensor = ordered(array, stream, persistent and is_last)
            return bring(Source(tensor), stream, dtype=dtype, persistent=persistent)
        tensor = _share(array, stream, source)

    if not copy and tensor.device is device and dtype in (None, tensor.dtype):
        return tensor
    _check_copy(copy, f"it is {tensor.dtype} on {tensor.device.id}")
    result = stream.allocate(dtype or tensor.dtype, tensor.shape, persistent=persistent)
    stream.copy(result, tensor)
    return result


def upload_into(stream: Stream, destination: Tensor, source: Source) -> None:
    if source.tensor is not None:
        stream.copy(destination, bring(source, stream))
        return
    if not source.is_on_host:
        stream.copy(destination, _share_from_gpu(source, stream, destination.dtype))
        return
    array = ForeignArray.of_host(source.array, destination.dtype)
    if stream._graph is not None:
        check_recordable(source, "the source")
        stream.fill(destination, source.array)
    elif (array.dtype, array.shape) == (destination.dtype, destination.shape):
        target = destination._writable()
        with stream._using(writes=[destination._sharing]):
            stream._handle.upload_into(target, np.ascontiguousarray(array))
    else:
        stream.copy(destination, _upload_as_stored(array, stream))


def check_recordable(source: Source, name: str) -> None:
    """A number cannot change, so a fill stands for it. A graph has no other way to the host."""
    if source.is_on_host and not source.is_number:
        raise UnsupportedError(
            f"{name} is a host array ({type(source.array).__name__}), which cannot be recorded in "
            "a graph; make it a tensor before the recording"
        )


def _check_copy(copy: bool | None, cause: str | None) -> None:
    if copy is False and cause:
        raise BufferError(f"the array cannot be used without a copy: {cause}")


def _obstacle(array: ForeignArray) -> str | None:
    if array.is_copy:
        return "it had to be converted"
    if array.reversed_axes:
        return "it has a negative stride"
    return "it is not aligned" if array.pointer % ELEMENTS[array.dtype].size else None


def _share(array: ForeignArray, stream: Stream, lender: Source) -> Tensor:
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
    buffer._sharing.lender = None if array.is_copy else lender
    return Tensor(buffer, array.dtype, array.shape, strides)


def _share_from_gpu(
    source: Source, stream: Stream, wanted: DType | None, copy: bool | None = None
) -> Tensor:
    """The tensor is on the array's own GPU, which need not be the stream's."""
    is_recorded = stream._graph is not None
    if is_recorded or source.place != stream.device._place:
        device = stream.device
        device = device if source.place == device._place else device._at(source.place)
        stream = source.stream_on(device) or running_stream(device)
    if source.stream_on(stream.device) == stream:
        waiting = -1  # It is the producer's own stream, so there is nothing to wait for.
    else:
        waiting = stream.native or (1 if source.place[0] == CUDA else 0)
    array = ForeignArray.of_producer(source.array, source.place, waiting, wanted)
    _check_copy(copy, obstacle := _obstacle(array))
    axes = array.reversed_axes
    if array.place != HOST and not axes:
        return _share(array, stream, source)
    if is_recorded:
        raise UnsupportedError(f"this array cannot be recorded in a graph: {obstacle}")
    if array.place == HOST:
        return _upload(array, stream)
    # No command walks an axis backwards, so the host turns the values round.
    back = sum((array.shape[axis] - 1) * array.strides[axis] for axis in axes)
    lowest = array.pointer + back * ELEMENTS[array.dtype].size
    forwards = stream._read(_share(dataclasses.replace(array, pointer=lowest), stream, source))
    backwards = np.flip(np.asarray(forwards), axes)
    return _upload(ForeignArray.of_numpy(backwards, array.dtype), stream)


def _upload(array: ForeignArray, stream: Stream, persistent: bool = False) -> Tensor:
    tensor = stream.allocate(array.dtype, array.shape, persistent=persistent)
    stream._handle.upload_into(tensor._handle, np.ascontiguousarray(array))
    return tensor


def _upload_as_stored(array: ForeignArray, stream: Stream, persistent: bool = False) -> Tensor:
    """An array that is dense in some order of its axes, such as Fortran's, keeps that order."""
    values = np.asarray(array)
    order = sorted(range(values.ndim), key=lambda axis: -values.strides[axis])
    if values.flags.c_contiguous or not values.transpose(order).flags.c_contiguous:
        return _upload(array, stream, persistent)
    stored = ForeignArray.of_numpy(values.transpose(order), array.dtype)
    axes = [order.index(axis) for axis in range(values.ndim)]
    return _upload(stored, stream, persistent).permuted(axes)

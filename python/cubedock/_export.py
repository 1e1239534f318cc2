"""Tensors as other libraries' arrays."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._buffer import BufferAccess
from ._current import running_stream
from ._dtypes import ELEMENTS
from ._errors import Error, UnsupportedError
from ._foreign import ForeignArray
from ._places import BACKENDS, HOST, Place

if TYPE_CHECKING:
    from ._stream import Stream
    from ._tensor import Tensor


class _Loan:
    """A tensor that a consumer uses, on a stream or on the host, until it drops this object."""

    def __init__(self, tensor: Tensor, stream: Stream | None) -> None:
        self._stream, self._borrowers = stream, tensor._sharing.borrowers
        self._access = BufferAccess(tensor.buffer, 0, writes=not tensor.read_only)
        self._borrowers.append(stream)
        (stream or running_stream(tensor.device))._touch(self._access)

    def __del__(self) -> None:
        self._borrowers.remove(self._stream)
        try:
            # The consumer's work may only be queued yet. No one reuses the memory before its end.
            if self._stream is not None:
                self._stream._touch(self._access)
        except Error:
            pass  # The device is lost or the process forked, and nothing more will run.


def export(
    tensor: Tensor,
    stream: int | None = None,
    place: Place | None = None,
    copy: bool | None = None,
) -> ForeignArray:
    """Under the rules of `__dlpack__`: the consumer may use the result on `stream` at once."""
    device = tensor.device
    own = device._place
    if copy is not False and device.current_stream._graph is not None:
        # Some backends would share, but others must download.
        raise UnsupportedError(
            "giving a tensor to another library cannot be recorded in a graph; "
            "do it before or after the recording"
        )
    if place is None:
        # Memory that no other library can use goes to the host. PyTorch never asks for a place.
        place = own if own[0] in BACKENDS or copy is False else HOST
    place = int(place[0]), int(place[1])
    if place == HOST and stream not in (None, -1):
        raise BufferError(f"host memory takes no stream, and {stream} was given")
    if place == HOST and (copy or (own != HOST and copy is None)):
        return dataclasses.replace(device.current_stream._read(tensor), is_copy=True)
    if place != own or own[0] not in BACKENDS:
        raise BufferError(
            f"a tensor on {device.id} cannot be shared with DLPack's device {place}; "
            "ask for a copy on the host, or call numpy()"
        )

    if copy:
        tensor = tensor.copy()
    owner: object = tensor
    if stream != -1:  # Otherwise the consumer sees to the order itself.
        owner = _Loan(tensor, None if own == HOST else device._foreign_stream(stream or 0))
    dtype, shape, strides, _ = tensor.layout
    pointer = tensor.native.pointer if tensor.size else 0
    return ForeignArray(pointer, dtype, shape, strides, own, owner, tensor.read_only, bool(copy))


def to_capsule(
    tensor: Tensor,
    stream: int | None,
    max_version: tuple[int, int] | None,
    place: Place | None,
    copy: bool | None,
) -> Any:
    array = export(tensor, stream, place, copy)
    if array.is_copy and not copy and max_version is not None and max_version[0] >= 1:
        # A write would be lost here, and reach the tensor on another backend.
        array = dataclasses.replace(array, read_only=True)
    return array.__dlpack__(max_version=max_version)


def is_in_numpys_reach(tensor: Tensor) -> bool:
    return tensor.device._place == HOST and ELEMENTS[tensor.dtype].is_in_numpy


def to_numpy(
    tensor: Tensor, dtype: DTypeLike | None = None, copy: bool | None = None
) -> NDArray[Any]:
    """Under the rules of `__array__`. It shares on request, or memory that is shared already."""
    is_wanted = copy is False or (copy is None and tensor._sharing.lender is not None)
    is_shared = is_wanted and is_in_numpys_reach(tensor)
    values = np.asarray(export(tensor, copy=copy)) if is_shared else None
    if copy is False and (values is None or (dtype is not None and values.dtype != dtype)):
        raise ValueError(
            f"NumPy cannot have this tensor of {tensor.dtype} on {tensor.device.id} without a copy"
        )
    return np.asarray(tensor.numpy() if values is None else values, dtype)

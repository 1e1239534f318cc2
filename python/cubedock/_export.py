"""Tensors as other libraries' arrays."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._dtypes import ELEMENTS
from ._errors import Error
from ._foreign import BACKENDS, HOST, ForeignArray
from ._source import wrap_foreign_stream
from ._tensor import Tensor, reads, writes

if TYPE_CHECKING:
    from ._stream import Stream


class _Loan:
    """A tensor that a consumer uses on a stream, until it drops this object."""

    def __init__(self, tensor: Tensor, stream: Stream) -> None:
        self._stream = stream
        self._accesses = [(reads if tensor.read_only else writes)(tensor)._packed()]
        self._touch()

    def _touch(self) -> None:
        _native.touch(self._stream._handle, self._accesses)

    def __del__(self) -> None:
        # The consumer's work may only be queued yet. No one reuses the memory before it is done.
        try:  # noqa: SIM105
            self._touch()
        except Error:
            pass  # The device is lost or the process forked, and nothing more will run.


def export(
    tensor: Tensor,
    stream: int | None = None,
    place: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> ForeignArray:
    """Under the rules of `__dlpack__`: the consumer may use the result on `stream` at once."""
    device = tensor.device
    own = device._place
    place = own if place is None else (int(place[0]), int(place[1]))
    if place == HOST and stream not in (None, -1):
        raise BufferError(f"host memory takes no stream, and {stream} was given")
    if place == HOST != own and copy is not False:
        return dataclasses.replace(device.default_stream._read(tensor), is_copy=True)
    if place != own or own[0] not in BACKENDS:
        raise BufferError(
            f"a tensor on {device.id} cannot be shared with DLPack's device {place}; "
            "ask for a copy on the host, or call numpy()"
        )

    if copy:
        tensor = tensor._dense_copy()
    owner: object = tensor
    if stream == -1:
        pass  # The consumer sees to the order itself.
    elif own == HOST:
        device.default_stream._touch((reads if tensor.read_only else writes)(tensor))
    else:
        owner = _Loan(tensor, wrap_foreign_stream(device, stream or 0))
    dtype, shape, strides, _ = tensor.layout
    pointer = tensor.native.pointer if tensor.size else 0
    return ForeignArray(pointer, dtype, shape, strides, own, owner, tensor.read_only, bool(copy))


def to_numpy(
    tensor: Tensor, dtype: DTypeLike | None = None, copy: bool | None = None
) -> NDArray[Any]:
    """Under the rules of `__array__`."""
    shares = tensor.device._place == HOST and ELEMENTS[tensor.dtype].is_in_numpy
    values = np.asarray(export(tensor)) if shares and not copy else None
    if copy is False and (values is None or (dtype is not None and values.dtype != dtype)):
        raise ValueError(f"NumPy cannot have {tensor} without a copy")
    return np.asarray(tensor.numpy() if values is None else values, dtype)

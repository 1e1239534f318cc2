"""Device memory with no type."""

from __future__ import annotations

from dataclasses import dataclass

from . import _native
from ._dtypes import unsigned
from ._errors import InvalidArgumentError
from ._records import NativeBuffer, Placement
from ._sharing import Sharing


def check_writable(read_only: bool) -> None:
    if read_only:
        raise InvalidArgumentError("cannot write to the memory of a read-only array")


class Buffer:
    """Device memory, from `Stream.allocate_buffer`. Dropping it is safe while streams use it."""

    def __init__(self, handle: _native.Buffer, sharing: Sharing, read_only: bool = False) -> None:
        self._handle = handle
        self._sharing = sharing
        self.device = sharing.device
        self.read_only = read_only

    def __repr__(self) -> str:
        return f"<cubedock.Buffer of {self.size} bytes on {self.device.id}>"

    def __eq__(self, other: object) -> bool:
        """Whether both are the same allocation."""
        return isinstance(other, Buffer) and self._handle.is_same(other._handle)

    def __hash__(self) -> int:
        return hash(self.placement)

    @property
    def size(self) -> int:
        return self._handle.size()

    @property
    def placement(self) -> Placement:
        return self._handle.placement()

    @property
    def native(self) -> NativeBuffer:
        """Touch the memory only inside `Stream.run_native`, or while the device is synchronized."""
        return _native.native_buffer(self._handle)

    def _writable(self) -> _native.Buffer:
        check_writable(self.read_only)
        return self._handle


@dataclass(frozen=True)
class BufferAccess:
    """Memory that a kernel or native code touches, from `reads` or `writes`."""

    buffer: Buffer
    offset: int
    writes: bool

    def _packed(self) -> tuple[_native.Buffer, int, bool]:
        handle = self.buffer._writable() if self.writes else self.buffer._handle
        return handle, unsigned(self.offset, "an offset"), self.writes

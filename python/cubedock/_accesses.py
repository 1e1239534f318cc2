"""What a native kernel or other code does to a tensor or a buffer."""

from ._buffer import Buffer, BufferAccess
from ._tensor import Tensor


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

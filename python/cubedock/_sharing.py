"""Memory that another library can reach too, and what a command that uses it owes that library."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from ._errors import UnsupportedError

if TYPE_CHECKING:
    from ._runtime import Device
    from ._source import Source
    from ._stream import Stream


class Sharing:
    """Who else has a hand in one allocation. All its buffers and tensors have the same object."""

    __slots__ = "borrowers", "device", "lender"

    def __init__(self, device: Device) -> None:
        self.device = device
        self.lender: Source | None = None
        self.borrowers: list[Stream | None] = []

    def streams(self) -> list[Stream | None]:
        """Where the others work on the memory. None is the host, or a stream that is not known."""
        lenders = [self.lender.stream_on(self.device)] if self.lender else []
        return lenders + self.borrowers


# Of each fused function that is running: its thread, and what its kernel will read afterwards.
PENDING_READS: dict[object, tuple[int, list[object]]] = {}


def check_no_pending_read(memory: Sharing) -> None:
    for thread, operands in PENDING_READS.copy().values():
        is_read = any(getattr(x, "_sharing", None) is memory for x in operands)
        if is_read and thread == threading.get_ident():
            raise UnsupportedError(
                "a fused function cannot change a tensor that its steps read, since they run only "
                "when it has returned"
            )


def any_shared(memories: Collection[Sharing]) -> bool:
    for memory in memories:  # noqa: SIM110 (every command comes this way, and a loop is quicker)
        if memory.lender or memory.borrowers:
            return True
    return False


@contextlib.contextmanager
def in_turn(
    stream: Stream, reads: Collection[Sharing], writes: Collection[Sharing]
) -> Iterator[None]:
    """Puts the block's commands after the others' work so far, and before what they do next."""
    near: dict[object, Stream] = {}  # By their handles, which are quicker to compare.
    must_finish = False
    for memory in {*reads, *writes}:
        for other in memory.streams():
            if other is None:
                must_finish = True
            elif other.device is not stream.device:
                # The command is a copy from another device, and events order only one device.
                other.synchronize()
                must_finish = True
            elif other._handle is not stream._handle:
                near[other._handle] = other
    for other in near.values():
        stream._handle.follow(other._handle)
    yield
    for memory in writes:
        if memory.lender:
            memory.lender.library.note_write(memory.lender.array)
    if must_finish:
        stream.synchronize()
    else:
        for other in near.values():
            other._handle.follow(stream._handle)

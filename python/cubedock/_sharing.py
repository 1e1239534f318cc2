"""Memory that another library can reach too, and what a command that uses it owes that library."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from ._libraries import note_write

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
    others = {other for memory in (*reads, *writes) for other in memory.streams()} - {stream}
    near = [other for other in others if other and other.device is stream.device]
    for other in filter(None, others):
        if other in near:
            stream.wait(other.create_event())
        else:
            other.synchronize()  # A copy from another device reads through the host, at once.
    yield
    for memory in writes:
        if memory.lender:
            note_write(memory.lender.array)
    if None in others:
        stream.synchronize()
    elif near:
        done = stream.create_event()
        for other in near:
            other.wait(done)

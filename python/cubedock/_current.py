"""The streams that take the commands which name none."""

from __future__ import annotations

import itertools
import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ._errors import UnsupportedError

if TYPE_CHECKING:
    from ._runtime import Device
    from ._stream import Stream

# Streams with the time of their entry, the innermost first.
_Entries = tuple[tuple[int, "Stream"], ...]


class _Recordings(threading.local):
    entries: _Entries = ()


# A `with` block belongs to its task. A recording belongs to its thread, whichever task runs there,
# and must not pass with a copy of the context to another thread or to a task that outlives it.
_blocks: ContextVar[_Entries] = ContextVar("cubedock.streams", default=())
_recordings = _Recordings()
_clock = itertools.count()


def enter(stream: Stream) -> None:
    entry = next(_clock), stream
    if stream._graph is None:
        _blocks.set((entry, *_blocks.get()))
    else:
        _recordings.entries = (entry, *_recordings.entries)


def leave(stream: Stream) -> None:
    if stream._graph is None:
        _blocks.set(_without(stream, _blocks.get()))
    else:
        _recordings.entries = _without(stream, _recordings.entries)


def _without(stream: Stream, entries: _Entries) -> _Entries:
    # A generator's block need not end in order, nor in the task where it began.
    innermost = next((entry for entry in entries if entry[1] == stream), None)
    return tuple(entry for entry in entries if entry is not innermost)


def entered_streams() -> list[Stream]:
    """Those of the task's `with` blocks and the thread's recordings, the innermost first."""
    entries = _blocks.get() + _recordings.entries
    return [stream for _, stream in sorted(entries, reverse=True)] if entries else []


def entered_stream(device: Device) -> Stream | None:
    for stream in entered_streams():
        if stream.device is device:
            return stream
        if stream._graph is not None:
            raise UnsupportedError(
                f"work on {device} cannot be recorded in a graph of another device, "
                f"{stream.device}; to run it now, name a stream"
            )
    return None


def running_stream(device: Device) -> Stream:
    """For the handing over of memory, which takes place at once even during a recording."""
    streams = (s for s in entered_streams() if s.device is device and s._graph is None)
    return next(streams, None) or device.default_stream

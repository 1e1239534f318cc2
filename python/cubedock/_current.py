"""The streams that take a thread's commands where those name none."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from ._errors import UnsupportedError

if TYPE_CHECKING:
    from ._runtime import Device
    from ._stream import Stream


class _Entered(threading.local):
    """The streams of a thread's `with` blocks and recordings, the innermost last."""

    def __init__(self) -> None:
        self.streams: list[Stream] = []


entered = _Entered()


def entered_stream(device: Device) -> Stream | None:
    for stream in reversed(entered.streams):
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
    streams = (s for s in reversed(entered.streams) if s.device is device and s._graph is None)
    return next(streams, None) or device.default_stream

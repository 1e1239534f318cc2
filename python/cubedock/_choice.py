"""Which stream a call runs on."""

from collections.abc import Collection

from ._current import entered_stream, entered_streams
from ._errors import InvalidArgumentError, expect
from ._runtime import Device, default_runtime
from ._source import Source, foremost
from ._stream import Stream


def device_of(source: Source) -> Device:
    """The device that can use the array as it is."""
    return Device._at(source.place) if source.tensor is None else source.tensor.device


def choose_stream(
    sources: Collection[Source], device: Device | str | None = None, stream: Stream | None = None
) -> Stream:
    """What the caller named, or else the thread entered, or else what suits the arrays."""
    if device is not None:
        device = default_runtime().device(device) if isinstance(device, str) else device
        expect(Device, device)
    if stream is not None:
        expect(Stream, stream)
        if device not in (None, stream.device):
            raise InvalidArgumentError(f"{stream} is not of {device}")
        return stream
    entered = entered_streams()
    if device is None and not sources:
        return entered[0] if entered else default_runtime().device().default_stream
    if device is None:
        leader = foremost(sources)
        if entered and leader.tensor is None:
            return entered[0]
        device = default_runtime().device() if leader.is_on_host else device_of(leader)
    if entered and (stream := entered_stream(device)):
        return stream
    for source in sources:
        if stream := source.stream_on(device):
            return stream
    return device.default_stream

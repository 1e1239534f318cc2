"""Where an array that a caller passed lives, and which stream suits it."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from ._current import entered_stream, entered_streams
from ._errors import InvalidArgumentError, UnsupportedError, expect
from ._foreign import BACKENDS, HOST, ForeignArray, place_of
from ._libraries import check_meaning, current_stream_of
from ._tensor import Tensor

if TYPE_CHECKING:
    from ._runtime import Device
    from ._stream import Stream


class Source:
    """Any array that a caller passed."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.tensor = array if isinstance(array, Tensor) else None
        if self.tensor is None:
            check_meaning(array)
        self.place = place_of(array)
        self.is_on_host = self.tensor is None and self.place == HOST
        self.is_number = isinstance(array, (int, float, np.generic))

    @functools.cached_property
    def library(self) -> Any:
        """The module whose `from_dlpack` makes arrays like this one, or None."""
        if self.tensor is not None:
            return None
        if hasattr(self.array, "__array_namespace__"):
            return self.array.__array_namespace__()
        if not hasattr(self.array, "__dlpack__"):
            return np
        names = (base.__module__.partition(".")[0] for base in type(self.array).__mro__)
        return next((m for m in map(sys.modules.get, names) if hasattr(m, "from_dlpack")), None)

    @functools.cached_property
    def described(self) -> ForeignArray:
        """Another library's array in its own type. A GPU's values may not be there yet."""
        if self.is_on_host:
            return ForeignArray.of_host(self.array)
        # Only libraries with a current stream are known to take -1, which asks for no wait.
        stream = None if current_stream_of(self.library, self.place[1]) is None else -1
        return ForeignArray.of_producer(self.array, self.place, stream)

    def device(self) -> Device:
        """The device that can use it as it is."""
        return device_at(self.place) if self.tensor is None else self.tensor.device

    def stream_on(self, device: Device) -> Stream | None:
        """The stream on which the array's library works now, if it is known and on this GPU."""
        if self.place == HOST or self.place != device._place:
            return None
        native = current_stream_of(self.library, self.place[1])
        return None if native is None else wrap_foreign_stream(device, native)


@functools.cache
def device_at(place: tuple[int, int]) -> Device:
    """The default runtime's device for one of DLPack's."""
    from ._runtime import device

    if place[0] not in BACKENDS:
        raise UnsupportedError(f"no backend takes arrays of DLPack's device {place}")
    return device(f"{BACKENDS[place[0]]}:{place[1]}")


def wrap_foreign_stream(device: Device, native: int) -> Stream:
    # 1 is CUDA's default stream. So, in effect, is 2: each thread's own is in step with it.
    if native in (0, 1, 2):
        return device.wrap_stream(0)
    # CuPy destroys a stream with its last reference, which its arrays do not hold.
    cupy = sys.modules.get("cupy")
    current = cupy and cupy.cuda.get_current_stream(device._place[1])
    return device.wrap_stream(native, current if current and current.ptr == native else None)


def choose_stream(
    sources: list[Source], device: Device | str | None = None, stream: Stream | None = None
) -> Stream:
    """What the caller named, or else the thread entered, or else what suits the arrays."""
    from . import _runtime, _stream

    if isinstance(device, str):
        device = _runtime.default_runtime().device(device)
    elif device is not None:
        expect(_runtime.Device, device)
    if stream is not None:
        expect(_stream.Stream, stream)
        if device not in (None, stream.device):
            raise InvalidArgumentError(f"{stream} is not of {device}")
        return stream
    if device is None:
        leader = foremost(sources)
        if leader.tensor is None and (entered := entered_streams()):
            return entered[0]
        device = _runtime.default_runtime().device() if leader.is_on_host else leader.device()
    if stream := entered_stream(device):
        return stream
    current = filter(None, (source.stream_on(device) for source in sources))
    return next(current, None) or device.default_stream


def foremost(sources: list[Source]) -> Source:
    """The first tensor, or else the first array on a GPU, or else the first."""
    return min(sources, key=lambda source: (source.tensor is None, source.is_on_host))

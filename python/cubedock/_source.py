"""An array that a caller passed, and where it lives."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import UnsupportedError
from ._foreign import ForeignArray
from ._libraries import library_of
from ._places import HOST
from ._tensor import Tensor

if TYPE_CHECKING:
    from ._runtime import Device
    from ._stream import Stream


class Source:
    """A tensor, another library's array, or plain numbers."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.library = library = library_of(type(array))
        self.tensor: Tensor | None = None
        self.is_on_host = False  # Said of no tensor.
        if isinstance(array, Tensor):
            self.tensor = array
            self.place = array.device._place
        else:
            library.check_meaning(array)
            self.place = library.place_of(array)
            self.is_on_host = self.place == HOST

    @property
    def is_number(self) -> bool:
        return isinstance(self.array, (int, float, np.generic))

    @functools.cached_property
    def module(self) -> Any:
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
        stream = None if self.library.current_stream(self.place) is None else -1
        return ForeignArray.of_producer(self.array, self.place, stream)

    @property
    def typed(self) -> Tensor | ForeignArray:
        """For its `dtype` and `shape`."""
        return self.described if self.tensor is None else self.tensor

    def stream_on(self, device: Device) -> Stream | None:
        """The stream on which the array's library works now, if it is known and on this GPU."""
        if self.tensor is not None or self.is_on_host or self.place != device._place:
            return None
        if self.library.is_capturing(self.place):
            raise UnsupportedError(
                "a CUDA graph of PyTorch's can capture only calls whose arrays are all PyTorch's, "
                "and that name no stream and no other device"
            )
        native = self.library.current_stream(self.place)
        return None if native is None else device._foreign_stream(native)


def foremost(sources: Iterable[Source]) -> Source:
    """The first tensor, or else the first array on a GPU, or else the first."""
    best = None
    for source in sources:
        if source.tensor is not None:
            return source
        if best is None or (best.is_on_host and not source.is_on_host):
            best = source
    assert best is not None
    return best

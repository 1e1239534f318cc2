"""The eager way into PyTorch, which goes around its dispatcher."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch

from .. import _native
from .._guests import Guest
from .._places import HOST, Place
from .._runtime import Device
from ._state import TYPES, allocator_for, is_watched, may_autocast

_CAST_BY_AUTOCAST = torch.float32, torch.float16, torch.bfloat16


class PyTorch(Guest):
    is_watched = staticmethod(is_watched)
    may_autocast = staticmethod(may_autocast)
    calls: ClassVar[dict[str, Callable[..., Any]]] = {}

    def _enter(self, device: Device) -> _native.Guest:
        place = device._place
        where = torch.device("cpu") if place == HOST else torch.device("cuda", place[1])
        return _native.Guest(
            device._handle,
            place,
            torch.Tensor,
            allocator_for(where),
            TYPES,
            torch.utils.dlpack.to_dlpack,
            lambda: 0 if place == HOST else torch.cuda.current_stream(where).cuda_stream,
        )

    def synchronize(self, place: Place) -> None:
        if place != HOST:
            torch.cuda.synchronize(place[1])

    def autocast(self, *values: Any) -> tuple[Any, ...]:
        # A factor of cubedock's own cannot be cast here, so then the other must not be either.
        if not (isinstance(values[0], torch.Tensor) and isinstance(values[1], torch.Tensor)):
            return values
        if not torch.is_autocast_enabled(kind := "cuda" if values[0].is_cuda else "cpu"):
            return values
        dtype = torch.get_autocast_dtype(kind)
        return tuple(
            x.to(dtype) if isinstance(x, torch.Tensor) and x.dtype in _CAST_BY_AUTOCAST else x
            for x in values
        )

    def dispatch(self, kind: str, *call: Any) -> Any:
        return self.calls[kind](*call)


def device_of(x: torch.Tensor) -> Device:
    """Its own, where a plain call on host arrays would take the best."""
    return Device._at(GUEST.library.place_of(x))


GUEST = PyTorch(torch.Tensor)

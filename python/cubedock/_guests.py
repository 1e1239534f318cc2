"""Calls that run as another library's own kernels do: on its stream, with its allocator."""

from __future__ import annotations

import abc
import functools
import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

from . import _native
from ._current import entered_streams
from ._dtypes import ELEMENTS
from ._libraries import library_of
from ._places import BACKENDS, HOST, Place
from ._runtime import Device, default_runtime
from ._stream import DEFAULT_STREAMS, Stream


class Guest(abc.ABC):
    """cubedock's way into one library. Each method that declines gives NotImplemented."""

    def __init__(self, kind: type) -> None:
        self.library = library_of(kind)

    def device_for(
        self, model: Any, device: Device | str | None, stream: Stream | None
    ) -> Device | None:
        """The device of the array `model`, unless the call is meant for some other place."""
        place = self.library.place_of(model)
        if stream is not None or place[0] not in BACKENDS or entered_streams():
            return None
        if device is None and place != HOST:
            return Device._at(place)
        if device is None or isinstance(device, str):
            device = default_runtime().device(device)
        return device if type(device) is Device and device._place == place else None

    def entrance_for(
        self, model: Any, device: Device | str | None, stream: Stream | None
    ) -> _native.Guest | None:
        """`on(device_for(...))`, which for the usual call is remembered."""
        if device is not None or stream is not None or entered_streams():
            home = self.device_for(model, device, stream)
            return self.on(home) if home else None
        known, key = default_runtime()._entrances, (self, self.library.place_of(model))
        if key not in known:
            home = self.device_for(model, None, None)
            known[key] = self.on(home) if home else None
        return known[key]

    def on(self, device: Device) -> _native.Guest:
        if (entrance := device._guests.get(self)) is None:
            entrance = device._guests.setdefault(self, self._enter(device))
        return entrance

    @abc.abstractmethod
    def _enter(self, device: Device) -> _native.Guest:
        """The result must not refer to `device`, which would then never close."""

    @abc.abstractmethod
    def synchronize(self, place: Place) -> None:
        """Waits for all the library's streams."""

    def is_watched(self, values: Iterable[Any]) -> bool:
        """Whether the library must hear of a call with these, or they are more than bytes."""
        return False

    def may_autocast(self) -> bool:
        return False

    def autocast(self, *values: Any) -> tuple[Any, ...]:
        """The operands of a product, in the type that the library now wants products to have."""
        return values

    def dispatch(self, kind: str, *call: Any) -> Any:
        """A call that the library hears of. `kind` names a function of `torch._calls`."""
        return NotImplemented


class _CuPy(Guest):
    def __init__(self, kind: type) -> None:
        super().__init__(kind)
        self._cupy = sys.modules["cupy"]

    def _enter(self, device: Device) -> _native.Guest:
        cupy, library, place = self._cupy, self.library, device._place

        def create(shape: tuple[int, ...], _: tuple[int, ...], dtype: str) -> Any:
            with library.make_current(place):
                return cupy.empty(shape, dtype)

        def find_stream() -> int | None:
            native = library.current_stream(place)
            return 0 if native in DEFAULT_STREAMS else native

        return _native.Guest(
            device._handle,
            place,
            cupy.ndarray,
            create,
            {dtype: element.numpy_name for dtype, element in ELEMENTS.items()},
            lambda array: array.__dlpack__(stream=-1),
            find_stream,
        )

    def synchronize(self, place: Place) -> None:
        self._cupy.cuda.Device(place[1]).synchronize()


def _find_guest(kind: type) -> Guest | None:
    if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
        if sys.modules["torch"].__version__ < "2.6":  # It compares as a version.
            return None
        guest: Guest = importlib.import_module("cubedock.torch._guest").GUEST
        return guest
    return _CuPy(kind) if kind is getattr(sys.modules.get("cupy"), "ndarray", None) else None


guest_of: Callable[[type], Guest | None] = functools.lru_cache(maxsize=256)(_find_guest)


def guest_among(values: Iterable[Any]) -> Guest | None:
    for x in values:
        if (guest := guest_of(type(x))) is not None:
            return guest
    return None


def autocast(*values: Any) -> tuple[Any, ...]:
    guest = guest_of(type(values[0]))
    return guest.autocast(*values) if guest and guest.may_autocast() else values

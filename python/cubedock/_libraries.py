"""What each array library needs beyond DLPack: its streams, and what it keeps beside the bytes."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._errors import UnsupportedError
from ._places import CUDA, HOST, ROCM, Place, place_of

if TYPE_CHECKING:
    from ._stream import Stream

_PLAIN_NUMBERS = {bool, int, float}
_NO_CHANGE = contextlib.nullcontext()


class Library:
    """How to treat the arrays of one type. This base knows only DLPack."""

    def __init__(self, kind: type) -> None:
        self._exchange = _native.Exchange.of(kind)

    def check_meaning(self, array: Any) -> None:
        """Refuses an array whose meaning no bytes can hold."""

    def resolved(self, array: Any) -> Any:
        """The array, or a copy that has all of its meaning in its bytes."""
        return array

    def exportable(self, array: Any) -> Any:
        """The array, or a view of it whose `__dlpack__` does not refuse for no reason."""
        return array

    def is_capturing(self, place: Place) -> bool:
        """Whether the library is making a graph of what its current stream gets."""
        return False

    def note_write(self, array: Any) -> None:
        """Tells the library that the array's values have changed."""

    def place_of(self, array: Any) -> Place:
        return place_of(array)

    def make_current(self, place: Place) -> contextlib.AbstractContextManager[object]:
        """`__dlpack__` may refuse an array that is not on the library's current device."""
        return _NO_CHANGE

    def current_stream(self, place: Place) -> int | None:
        """The handle of the stream that the library queues its work on at a GPU, if known."""
        return None if self._exchange is None else self._exchange.current_stream(place)

    def borrow(self, array: Any, device: _native.Device) -> _native.Tensor | None:
        """The array in place, with no wait, for work on the library's current stream.

        An array that needs more than that gives None, or the library's own error.
        """
        return None if self._exchange is None else self._exchange.borrow(device, array)

    def adopt(self, result: _native.Tensor, stream: Stream) -> Any:
        """The reverse of `borrow`: an array that takes over the result's memory, or None."""
        if self._exchange is None:
            return None
        return self._exchange.adopt(result, stream.device._place, stream._handle, stream)


class _Sequences(Library):
    def check_meaning(self, array: Any) -> None:
        if not _PLAIN_NUMBERS.issuperset(map(type, array)):
            for item in array:
                check_meaning(item)


class _NumPy(Library):
    def check_meaning(self, array: Any) -> None:
        if type(array) is np.ndarray:
            return
        if np.ma.is_masked(array):
            raise _refusal(array, "has masked elements; pass its filled() values")
        if type(array).__array_ufunc__ is not np.ndarray.__array_ufunc__:
            raise _refusal(
                array,
                "has arithmetic of its own, as for units; for the bare numbers, numpy.asarray it",
            )

    def place_of(self, array: Any) -> Place:
        return HOST

    def borrow(self, array: Any, device: _native.Device) -> _native.Tensor | None:
        return _native.borrow_capsule(device, array.__dlpack__())


class _PyTorch(Library):
    def __init__(self, kind: Any) -> None:
        super().__init__(kind)
        self._torch = torch = sys.modules["torch"]
        self._forward = torch.autograd.forward_ad
        self._gpu = ROCM if torch.version.hip else CUDA
        self._is_plain = kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__

    def check_meaning(self, array: Any) -> None:
        if not self._is_plain:
            raise _refusal(array, "has operations of its own; pass a plain torch.Tensor")
        # To unpack takes longer than all the rest, and no tensor has a tangent outside a level.
        if (
            getattr(self._forward, "_current_level", 0) >= 0
            and self._forward.unpack_dual(array).tangent is not None
        ):
            raise _refusal(array, "carries a tangent; detach() it")

    def resolved(self, array: Any) -> Any:
        return array.resolve_neg() if array.is_neg() else array

    def exportable(self, array: Any) -> Any:
        is_idle = array.requires_grad and not self._torch.is_grad_enabled()
        return array.detach() if is_idle else array

    def is_capturing(self, place: Place) -> bool:
        # No one can capture the default stream.
        is_possible = place[0] == self._gpu and bool(self.current_stream(place))
        return is_possible and bool(self._torch.cuda.is_current_stream_capturing())

    def note_write(self, array: Any) -> None:
        # Autograd then trusts no value that it saved.
        if not array.is_inference():
            self._torch.autograd.graph.increment_version(array)

    def place_of(self, array: Any) -> Place:
        # Its `__dlpack_device__` takes microseconds.
        if array.is_cuda:
            return self._gpu, array.get_device()
        return HOST if array.is_cpu else place_of(array)

    def make_current(self, place: Place) -> contextlib.AbstractContextManager[object]:
        return self._torch.cuda.device(place[1]) if place[0] == self._gpu else _NO_CHANGE

    def current_stream(self, place: Place) -> int | None:
        if self._exchange is None:
            return int(self._torch.cuda.current_stream(place[1]).cuda_stream)
        return self._exchange.current_stream(place)

    def borrow(self, array: Any, device: _native.Device) -> _native.Tensor | None:
        # The C API would drop a gradient or a sign silently.
        if self._exchange is None or array.requires_grad or array.is_neg():
            return None
        return self._exchange.borrow(device, array)


class _CuPy(Library):
    def __init__(self, kind: type) -> None:
        super().__init__(kind)
        self._cupy = sys.modules["cupy"]

    def make_current(self, place: Place) -> contextlib.AbstractContextManager[object]:
        guard: contextlib.AbstractContextManager[object] = self._cupy.cuda.Device(place[1])
        return guard

    def current_stream(self, place: Place) -> int | None:
        return int(self._cupy.cuda.get_current_stream(place[1]).ptr)

    def borrow(self, array: Any, device: _native.Device) -> _native.Tensor | None:
        return _native.borrow_capsule(device, array.__dlpack__(stream=-1))

    def adopt(self, result: _native.Tensor, stream: Stream) -> Any:
        return self._cupy.from_dlpack(_Offer(result, stream))


class _Offer:
    """A result for `from_dlpack`, whose consumer works on the stream that made it."""

    def __init__(self, result: _native.Tensor, stream: Stream) -> None:
        self._result, self._stream = result, stream

    def __dlpack_device__(self) -> Place:
        return self._stream.device._place

    def __dlpack__(self, **_: object) -> object:
        stream = self._stream
        return _native.lend_capsule(self._result, stream.device._place, stream._handle, stream)


def _find_library(kind: type) -> Library:
    if issubclass(kind, np.ndarray):
        return _NumPy(kind)
    if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _PyTorch(kind)
    if issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _CuPy(kind)
    return _Sequences(kind) if issubclass(kind, list | tuple) else Library(kind)


library_of: Callable[[type], Library] = functools.lru_cache(maxsize=256)(_find_library)


def _refusal(array: Any, cause: str) -> UnsupportedError:
    return UnsupportedError(f"this {type(array).__name__} cannot be a tensor: it {cause}")


def check_meaning(array: object) -> None:
    library_of(type(array)).check_meaning(array)


def note_write(array: object) -> None:
    library_of(type(array)).note_write(array)


def owner_of_stream(native: int, place: Place) -> object:
    """CuPy destroys a stream with its last reference, which its arrays do not hold."""
    cupy = sys.modules.get("cupy")
    current = cupy and cupy.cuda.get_current_stream(place[1])
    return current if current and current.ptr == native else None


def is_immutable(module: Any) -> bool:
    """JAX's arrays are, though their capsules do not say so."""
    return getattr(module, "__name__", None) == "jax.numpy"

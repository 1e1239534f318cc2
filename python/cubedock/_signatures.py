"""What type checkers are told of operations: a `Tensor` in gives a `Tensor` out."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypedDict, cast, overload

from ._compiling import compilable
from ._foreign import ArrayLike
from ._runtime import Device
from ._stream import Stream
from ._tensor import Tensor

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Rest = ParamSpec("_Rest")


class Options(TypedDict, total=False):
    """The keyword arguments that every operation takes."""

    out: ArrayLike | None
    device: Device | str | None
    stream: Stream | None


class Unary(Protocol):
    @overload
    def __call__(self, x: Tensor, /, **options: Unpack[Options]) -> Tensor: ...
    @overload
    def __call__(self, x: ArrayLike, /, **options: Unpack[Options]) -> Any: ...


class Binary(Protocol):
    @overload
    def __call__(self, x1: Tensor, x2: ArrayLike, /, **options: Unpack[Options]) -> Tensor: ...
    @overload
    def __call__(self, x1: ArrayLike, x2: Tensor, /, **options: Unpack[Options]) -> Tensor: ...
    @overload
    def __call__(self, x1: ArrayLike, x2: ArrayLike, /, **options: Unpack[Options]) -> Any: ...


class Operation(Protocol[_Rest]):
    @overload
    def __call__(self, x: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor: ...
    @overload
    def __call__(self, x: ArrayLike, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Any: ...


def operation(function: Callable[Concatenate[ArrayLike, _Rest], Any]) -> Operation[_Rest]:
    """Says so of a function's first argument, and makes it `compilable`."""
    return cast(Operation[_Rest], compilable(function))

"""Joining arrays, and the array API's functions for a tensor's views."""

from collections.abc import Callable, Iterable
from typing import Any

from . import _native
from ._compiling import compilable
from ._dtypes import ShapeLike, axis_from
from ._errors import InvalidArgumentError, expect
from ._foreign import ArrayLike
from ._operate import operate
from ._runtime import Device
from ._stream import Stream
from ._tensor import Tensor
from ._views import place_among


@compilable
def concat(
    arrays: Iterable[ArrayLike],
    /,
    *,
    axis: int | None = 0,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """The arrays end to end along an axis, or with None flattened, in the type they promote to.

    `out` may overlap them.
    """
    axis = None if axis is None else axis_from("concat", axis)
    return _join("concat", concatenated, arrays, axis, out=out, device=device, stream=stream)


@compilable
def stack(
    arrays: Iterable[ArrayLike],
    /,
    *,
    axis: int = 0,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """Like `concat`, along a new axis."""
    axis = axis_from("stack", axis)
    return _join("stack", stacked, arrays, axis, out=out, device=device, stream=stream)


def _join(
    name: str, native: Callable[..., Any], arrays: Iterable[Any], axis: int | None, **options: Any
) -> Any:
    operands = {f"array {position}": array for position, array in enumerate(arrays)}
    if not operands:
        raise InvalidArgumentError(f"{name} takes at least one array")
    return operate(name, native, operands, axis, may_overlap=operands, **options)


def concatenated(stream: _native.Stream, out: Any, *tensors_and_axis: Any) -> Any:
    return _native.concat(stream, out, tensors_and_axis[:-1], tensors_and_axis[-1])


def stacked(stream: _native.Stream, out: Any, *tensors_and_axis: Any) -> Any:
    return _native.stack(stream, out, tensors_and_axis[:-1], tensors_and_axis[-1])


def reshape(
    x: Tensor, /, shape: ShapeLike, *, copy: bool | None = None, stream: Stream | None = None
) -> Tensor:
    """`x.reshape(shape)`: a view where the strides allow one, and otherwise a copy."""
    return expect(Tensor, x).reshape(shape, copy=copy, stream=stream)


def permute_dims(x: Tensor, /, axes: ShapeLike) -> Tensor:
    """`x.permuted(axes)`, a view."""
    return expect(Tensor, x).permuted(axes)


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """`x.broadcast_to(shape)`, a view."""
    return expect(Tensor, x).broadcast_to(shape)


def expand_dims(x: Tensor, /, axis: int = 0) -> Tensor:
    """A view with a new axis of one element, which is this axis of the result."""
    shape = expect(Tensor, x).shape
    place = place_among("expand_dims", axis, len(shape) + 1)
    return x.reshaped((*shape[:place], 1, *shape[place:]))


def squeeze(x: Tensor, /, axis: ShapeLike | None = None) -> Tensor:
    """`x.squeeze(axis)`, a view."""
    return expect(Tensor, x).squeeze(axis)

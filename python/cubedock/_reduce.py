"""Reductions, under the names of the array API standard.

`axis` is one axis, a tuple of them, or None for all. With `keepdims` each keeps an extent of 1.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _native
from ._dtypes import DTypeLike, axis_from, dtype_from
from ._foreign import ArrayLike
from ._operate import operate, refuse_keywords
from ._runtime import Device
from ._signatures import Options, operation
from ._stream import Stream
from ._trace import Trace

if TYPE_CHECKING:
    from typing_extensions import Unpack

Axes = int | tuple[int, ...] | None


def _axes(name: str, axes: Any) -> tuple[int, ...]:
    is_one = type(axes) is int or not isinstance(axes, Iterable) or getattr(axes, "ndim", 1) == 0
    return (axis_from(name, axes),) if is_one else tuple(axis_from(name, axis) for axis in axes)


def _reduce(
    name: str,
    x: ArrayLike,
    axis: Axes,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    correction: float = 0.0,
    /,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
    **unknown: object,
) -> Any:
    if unknown:
        refuse_keywords(name, unknown)
    return operate(
        name,
        _native.reduce,
        {"x": x},
        name,
        None if axis is None else _axes(name, axis),
        bool(keepdims),
        None if dtype is None else dtype_from(dtype),
        float(correction),
        out=out,
        device=device,
        stream=stream,
        traced=Trace.reduce,
    )


@operation
def sum(
    x: ArrayLike,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    **options: Unpack[Options],
) -> Any:
    """The sum. Without `dtype`, integers and bools give i64."""
    return _reduce("sum", x, axis, keepdims, dtype, **options)


@operation
def prod(
    x: ArrayLike,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    **options: Unpack[Options],
) -> Any:
    """The product. Without `dtype`, integers and bools give i64."""
    return _reduce("prod", x, axis, keepdims, dtype, **options)


@operation
def mean(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[Options]
) -> Any:
    """The arithmetic mean. Integers and bools give f32."""
    return _reduce("mean", x, axis, keepdims, **options)


@operation
def var(
    x: ArrayLike,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    **options: Unpack[Options],
) -> Any:
    """The sum of the squared distances from the mean, over the count less `correction`."""
    return _reduce("var", x, axis, keepdims, None, correction, **options)


@operation
def std(
    x: ArrayLike,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    **options: Unpack[Options],
) -> Any:
    """The square root of `var`."""
    return _reduce("std", x, axis, keepdims, None, correction, **options)


@operation
def min(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[Options]
) -> Any:
    """The least element, or NaN if there is one."""
    return _reduce("min", x, axis, keepdims, **options)


@operation
def max(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[Options]
) -> Any:
    """The greatest element, or NaN if there is one."""
    return _reduce("max", x, axis, keepdims, **options)


@operation
def argmin(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[Options]
) -> Any:
    """The position of the first least element, or of the first NaN, as an i64."""
    return _reduce("argmin", x, axis, keepdims, **options)


@operation
def argmax(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[Options]
) -> Any:
    """The position of the first greatest element, or of the first NaN, as an i64."""
    return _reduce("argmax", x, axis, keepdims, **options)


@operation
def any(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[Options]
) -> Any:
    """Whether some element is not 0."""
    return _reduce("any", x, axis, keepdims, **options)


@operation
def all(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[Options]
) -> Any:
    """Whether no element is 0."""
    return _reduce("all", x, axis, keepdims, **options)

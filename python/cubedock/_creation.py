"""New tensors, as the array API standard makes them."""

import numbers
import operator
from typing import Any, SupportsFloat

import numpy as np

from . import _native
from ._choice import choose_stream
from ._compiling import breaks_graphs, compilable
from ._dtypes import FROM_NUMPY, DTypeLike, ShapeLike, dtype_from
from ._errors import InvalidArgumentError
from ._foreign import ArrayLike
from ._interop import typed_source
from ._operands import check_fits, type_of
from ._operate import operate
from ._records import DType
from ._runtime import Device
from ._source import Source
from ._stream import Stream
from ._tensor import Tensor
from ._trace import Trace


def empty(
    shape: ShapeLike,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """A tensor of arbitrary values. Unless told otherwise, it is of f32 and on the best device."""
    return choose_stream((), device, stream).allocate("f32" if dtype is None else dtype, shape)


def full(
    shape: ShapeLike,
    fill_value: float,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """With no `dtype`, a bool gives bool, an int i64, a float f32, and NumPy's scalar its type."""
    stream = choose_stream((), device, stream)
    word = _dtype_of(fill_value) if dtype is None else dtype_from(dtype)
    check_fits("full", fill_value, word)
    tensor = stream.allocate(word, shape)
    stream.fill(tensor, fill_value)
    return tensor


def zeros(
    shape: ShapeLike,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """Unless told otherwise, it is of f32 and on the best device."""
    return full(shape, 0.0, dtype=dtype, device=device, stream=stream)


def ones(
    shape: ShapeLike,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """Unless told otherwise, it is of f32 and on the best device."""
    return full(shape, 1.0, dtype=dtype, device=device, stream=stream)


@breaks_graphs
def empty_like(
    x: ArrayLike,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """Unless told otherwise, it has the type of x, and is where `asarray` would put x."""
    source = typed_source(x)
    stream = choose_stream([source], device, stream)
    model = source.typed
    return stream.allocate(model.dtype if dtype is None else dtype, model.shape)


@breaks_graphs
def full_like(
    x: ArrayLike,
    /,
    fill_value: float,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """Unless told otherwise, it has the type of x, and is where `asarray` would put x."""
    stream = choose_stream([Source(x)], device, stream)
    tensor = empty_like(x, dtype=dtype, stream=stream)
    check_fits("full_like", fill_value, tensor.dtype)
    stream.fill(tensor, fill_value)
    return tensor


def zeros_like(
    x: ArrayLike,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """Unless told otherwise, it has the type of x, and is where `asarray` would put x."""
    return full_like(x, 0, dtype=dtype, device=device, stream=stream)


def ones_like(
    x: ArrayLike,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Tensor:
    """Unless told otherwise, it has the type of x, and is where `asarray` would put x."""
    return full_like(x, 1, dtype=dtype, device=device, stream=stream)


@compilable
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """start + i · step, up to before `stop`; or with one number, from 0 to before that.

    With no `dtype`, integers give i64, and any float among them f32.
    """
    bounds = map(_bound, (0, start, step) if stop is None else (start, stop, step))
    word = None if dtype is None else dtype_from(dtype)
    _check_out_type("arange", out, word)
    return operate(
        "arange", _native.arange, {}, *bounds, word, out=out, device=device, stream=stream
    )


def _bound(number: Any) -> int | float:
    try:
        whole = operator.index(number)
    except TypeError:
        if not isinstance(number, SupportsFloat):
            raise TypeError(f"arange takes numbers, not {type(number).__name__}") from None
        return float(number)
    if not -(2**63) <= whole < 2**63:
        raise OverflowError(f"arange: {whole} is no i64")
    return whole


@compilable
def astype(
    x: ArrayLike,
    dtype: DTypeLike,
    /,
    *,
    copy: bool = True,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """Floats round once, to nearest even; integers truncate and saturate.

    With `copy=False`, a `Tensor` that has the type and the device is returned as it is.
    """
    word = dtype_from(dtype)
    if isinstance(x, Tensor) and not copy and out is None:
        home = choose_stream([Source(x)], device, stream).device
        if (x.dtype, x.device) == (word, home):
            return x
    _check_out_type("astype", out, word)
    options: dict[str, Any] = {"out": out, "device": device, "stream": stream, "may_be": ["x"]}
    return operate("astype", _native.astype, {"x": x}, word, traced=Trace.astype, **options)


def _check_out_type(name: str, out: Any, dtype: DType | None) -> None:
    if out is not None and dtype is not None and (own := type_of(out)) != dtype:
        raise InvalidArgumentError(f"{name}: out is {own}, not {dtype}")


def _dtype_of(number: object) -> DType:
    if isinstance(number, np.generic | np.ndarray) and number.dtype.name in FROM_NUMPY:
        return FROM_NUMPY[number.dtype.name]
    if isinstance(number, bool):
        return "bool"
    if not isinstance(number, numbers.Integral):
        return "f32"
    if not -(2**63) <= int(number) < 2**63:
        raise OverflowError(f"{number} is no i64; name a dtype")
    return "i64"

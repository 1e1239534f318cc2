"""New tensors, as the array API standard makes them."""

import numbers

import numpy as np

from ._choice import choose_stream
from ._dtypes import FROM_NUMPY, DTypeLike, ShapeLike
from ._records import DType
from ._runtime import Device
from ._stream import Stream
from ._tensor import Tensor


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
    tensor = stream.allocate(_dtype_of(fill_value) if dtype is None else dtype, shape)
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

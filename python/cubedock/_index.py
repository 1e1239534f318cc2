"""Reading and writing at indices that are on the device.

Indices have any integer type, and a negative one counts from the end. One that is out of bounds
reads 0, and what is written there is dropped.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _native
from ._compiling import compilable
from ._dtypes import axis_from
from ._foreign import ArrayLike
from ._operands import check_fits, is_plain_number, type_and_shape, typed
from ._operate import operate
from ._quantized import QuantizedTensor
from ._runtime import Device
from ._stream import Stream

__all__ = ["index_add", "put", "take", "take_along_axis"]


@compilable
def take(
    x: ArrayLike | QuantizedTensor,
    indices: ArrayLike | int,
    /,
    *,
    axis: int | None = None,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """The slices of x at these indices. The shape of the indices takes the place of the axis.

    With no axis, the indices count through x in row-major order. Of a `QuantizedTensor` it takes
    rows, as f32 or as the type of `out`.
    """
    if isinstance(x, QuantizedTensor):
        return x._take(_as_indices(indices), axis, out=out, device=device, stream=stream)
    operands = {"x": x, "indices": _as_indices(indices)}
    axis = None if axis is None else axis_from("take", axis)
    return operate("take", _native.take, operands, axis, out=out, device=device, stream=stream)


@compilable
def take_along_axis(
    x: ArrayLike,
    indices: ArrayLike,
    /,
    *,
    axis: int = -1,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """The elements of x at these indices, which have its rank and broadcast along other axes."""
    return operate(
        "take_along_axis",
        _native.take_along_axis,
        {"x": x, "indices": _as_indices(indices)},
        axis_from("take_along_axis", axis),
        out=out,
        device=device,
        stream=stream,
    )


@compilable
def put(
    x: ArrayLike,
    indices: ArrayLike | int,
    values: ArrayLike | float,
    /,
    *,
    axis: int | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> None:
    """Writes into x where `take` would read. Of an index that is repeated, the last wins.

    The values broadcast to the shape that `take` would give.
    """
    if is_plain_number(values):
        check_fits("put", values, type_and_shape(typed("put", "x", x))[0])
    operate(
        "put",
        _native.put,
        {"x": x, "indices": _as_indices(indices), "values": values},
        None if axis is None else axis_from("put", axis),
        device=device,
        stream=stream,
        weak=("values",),
        written=("x",),
    )


@compilable
def index_add(
    x: ArrayLike,
    axis: int,
    indices: ArrayLike,
    source: ArrayLike,
    /,
    *,
    alpha: float = 1,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """x, with alpha times slice i of the source added to its slice `indices[i]`.

    With `out=x` it works in place. The same call gives the same bits on every run.
    """
    return operate(
        "index_add",
        _native.index_add,
        {"x": x, "indices": _as_indices(indices), "source": source},
        axis_from("index_add", axis),
        float(alpha),
        out=out,
        device=device,
        stream=stream,
        may_be=("x",),
    )


def _as_indices(indices: Any) -> Any:
    """An empty list has no number to give it an integer type."""
    if isinstance(indices, list | tuple | range) and not np.size(indices):
        return np.zeros(np.shape(indices), np.int64)
    return indices

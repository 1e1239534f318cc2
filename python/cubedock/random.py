"""Random numbers from a counter.

A seed names an endless sequence, and a tensor takes its elements in row-major order from `offset`
on. Nothing keeps a state: for new numbers, add the tensor's size to the offset.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._compiling import compilable
from ._dtypes import DTypeLike, ShapeLike, dtype_from, extents, unsigned
from ._operate import operate
from ._runtime import Device
from ._stream import Stream

__all__ = ["normal", "uniform"]


@compilable
def uniform(
    shape: ShapeLike,
    *,
    seed: int = 0,
    offset: Any = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """From 0 to below 1, with the same bits on every backend. By default they are f32.

    `offset` may be a tensor of one integer. It is read as the kernel runs, so that a graph's
    replays can differ.
    """
    return _draw("uniform", _native.random_uniform, shape, seed, offset, dtype, out, device, stream)


@compilable
def normal(
    shape: ShapeLike,
    *,
    seed: int = 0,
    offset: Any = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """With mean 0 and variance 1, and always finite. The arguments are those of `uniform`."""
    return _draw("normal", _native.random_normal, shape, seed, offset, dtype, out, device, stream)


def _draw(
    name: str,
    native: Callable[..., Any],
    shape: ShapeLike,
    seed: int,
    offset: Any,
    dtype: DTypeLike | None,
    out: Any,
    device: Device | str | None,
    stream: Stream | None,
) -> Any:
    is_array = hasattr(offset, "__dlpack__") and not isinstance(offset, np.generic)
    return operate(
        name,
        native,
        {"offset": offset if is_array else None},
        extents(shape),
        unsigned(seed, f"{name}: the seed"),
        0 if is_array else unsigned(offset, f"{name}: the offset"),
        None if dtype is None else dtype_from(dtype),
        optional=("offset",),
        out=out,
        device=device,
        stream=stream,
    )

"""A tensor as text, under NumPy's print options."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._current import entered_streams
from ._errors import Error

if TYPE_CHECKING:
    from ._tensor import Tensor

_PREFIX = "Tensor("
_SIGNIFICANT_BITS = {"bf16": 8, "e4m3": 4}  # Of the types that reach NumPy as f32.


def text_of(tensor: Tensor) -> str:
    """The values are left out during a recording, and where the device cannot give them."""
    options = np.get_printoptions()
    is_summary = tensor.size > options["threshold"]
    text = None
    if all(stream._graph is None for stream in entered_streams()):
        with contextlib.suppress(Error):
            values = _edges(tensor, options["edgeitems"]) if is_summary else tensor.numpy()
            if bits := _SIGNIFICANT_BITS.get(tensor.dtype):
                short = [_shortest(value, bits) for value in values.ravel().tolist()]
                values = np.reshape(short, values.shape)
            limit = 0 if is_summary else None
            text = np.array2string(values, separator=", ", prefix=_PREFIX, threshold=limit)
    shows_shape = text is not None and tensor.size > 0 and not is_summary
    shape = "" if shows_shape else f"shape={tensor.shape}, "
    return f"{_PREFIX}{text or '...'}, {shape}dtype={tensor.dtype}, device={tensor.device.id})"


def _shortest(value: float, bits: int) -> float:
    """The number with the fewest digits that rounds to the value. A modest whole one stays."""
    if not math.isfinite(value) or (value.is_integer() and abs(value) < 1e8):
        return value
    for digits in range(4):
        fraction, exponent = math.frexp(short := float(f"{value:.{digits}e}"))
        if math.ldexp(round(fraction * 2**bits), exponent - bits) == value:
            return short
    return value


def _edges(tensor: Tensor, count: int) -> NDArray[Any]:
    """So many elements from both ends of each axis, and one between them for NumPy to leave out."""
    count = max(count, 1)
    shape = [min(extent, 2 * count + 1) for extent in tensor.shape]
    ends = slice(count + 1), slice(-count, None)
    parts = [ends if extent > 2 * count + 1 else [slice(None)] for extent in tensor.shape]
    corners = [(index, tensor[index].numpy()) for index in itertools.product(*parts)]
    edges = np.empty(shape, corners[0][1].dtype)
    for index, values in corners:
        edges[index] = values
    return edges

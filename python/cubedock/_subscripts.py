"""Assignment to a tensor's elements, and NumPy's indices that hold arrays."""

from typing import Any

import numpy as np

from ._operators import write_from
from ._tensor import Tensor


def gather(tensor: Tensor, index: Any) -> Tensor:
    raise IndexError("an index holds integers, slices, ... and None")


def assign(tensor: Tensor, index: Any, values: Any) -> None:
    """`tensor[index] = values`"""
    stream, view = tensor.device.current_stream, tensor[index]
    if isinstance(values, int | float | np.number):
        stream.fill(view, values)  # type: ignore[arg-type]
    else:
        write_from(values, view, lambda source: stream.upload_into(view, source))

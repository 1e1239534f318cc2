"""Tensors in pickles. Files that exist name `restore` and this module, so both must stay."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._choice import choose_stream
from ._errors import UnavailableError
from ._foreign import ForeignArray
from ._records import DType
from ._runtime import Device
from ._stream import Stream
from ._tensor import Tensor


def reduce(tensor: Tensor) -> tuple[Callable[..., Tensor], tuple[Any, ...]]:
    elements = np.asarray(tensor.device.current_stream._read(tensor))
    return restore, (elements, tensor.dtype, tensor.device.id)


def restore(elements: NDArray[Any], dtype: DType, device: str) -> Tensor:
    """`elements` are bits, where NumPy lacks the type."""
    return stream_for(device).upload(ForeignArray.of_numpy(elements, dtype))


def stream_for(device: Device | str) -> Stream:
    """Of that device, or where this machine lacks it, of the best."""
    try:
        return choose_stream((), device)
    except UnavailableError:
        return choose_stream(())

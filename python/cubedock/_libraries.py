"""What some libraries keep beside an array's bytes, and DLPack and NumPy's protocols leave out."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import UnsupportedError

_PLAIN_NUMBERS = {bool, int, float}


def _torch_of(array: Any) -> Any:
    """PyTorch, if the array is one of its tensors."""
    torch = sys.modules.get("torch")
    return torch if isinstance(array, getattr(torch, "Tensor", ())) else None


def _hidden_by_numpy(array: NDArray[Any]) -> str | None:
    """What would be lost if only the bytes were taken, and how to get an array without it."""
    if type(array) is np.ndarray:
        return None
    if np.ma.is_masked(array):
        return "has masked elements; pass its filled() values"
    if type(array).__array_ufunc__ is not np.ndarray.__array_ufunc__:
        return "has arithmetic of its own, as for units; for the bare numbers, numpy.asarray it"
    return None


def _hidden_by_torch(torch: Any, array: Any) -> str | None:
    kind, forward = type(array), torch.autograd.forward_ad
    if kind is not torch.Tensor and kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return "has operations of its own; pass a plain torch.Tensor"
    # To unpack takes longer than all the rest, and no tensor has a tangent outside a level.
    if (
        getattr(forward, "_current_level", 0) >= 0
        and forward.unpack_dual(array).tangent is not None
    ):
        return "carries a tangent; detach() it"
    return None


def are_plain(arrays: Iterable[Any]) -> bool:
    """Whether DLPack's C API, which looks at nothing else, can take the bytes for the values."""
    for array in arrays:
        torch = array is not None and _torch_of(array)
        if torch and (_hidden_by_torch(torch, array) or array.is_neg()):
            return False
    return True


def check_meaning(array: Any) -> None:
    """Refuses an array whose meaning no bytes can hold."""
    cause = None
    if isinstance(array, np.ndarray):
        cause = _hidden_by_numpy(array)
    elif torch := _torch_of(array):
        cause = _hidden_by_torch(torch, array)
    elif isinstance(array, list | tuple) and not _PLAIN_NUMBERS.issuperset(map(type, array)):
        for item in array:
            check_meaning(item)
    if cause:
        raise UnsupportedError(f"this {type(array).__name__} cannot be a tensor: it {cause}")


def resolved(array: Any) -> Any:
    """The array, or a copy that has all of its meaning in its bytes."""
    return array.resolve_neg() if _torch_of(array) and array.is_neg() else array


def note_write(array: Any) -> None:
    """Tells the array's library that its values changed, so that autograd trusts no saved one."""
    if (torch := _torch_of(array)) and not array.is_inference():
        torch.autograd.graph.increment_version(array)


def current_stream_of(library: Any, ordinal: int) -> int | None:
    """The handle of the stream that a library queues its work on, where it has one."""
    name = getattr(library, "__name__", None)
    if name == "torch":
        return int(library.cuda.current_stream(ordinal).cuda_stream)
    return library.cuda.get_current_stream(ordinal).ptr if name == "cupy" else None


def is_immutable(library: Any) -> bool:
    """JAX's arrays are, though their capsules do not say so."""
    return getattr(library, "__name__", None) == "jax.numpy"

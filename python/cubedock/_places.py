"""A place is a device as DLPack names it: a type and an ordinal."""

from typing import Any

Place = tuple[int, int]

CPU, CUDA, VULKAN, ROCM, OTHER = 1, 2, 7, 10, 12
HOST = (CPU, 0)
BACKENDS = {CPU: "cpu", CUDA: "cuda", ROCM: "hip"}
TYPE_OF_API = {"host": CPU, "cuda": CUDA, "hip": ROCM, "vulkan": VULKAN}
_PINNED_OR_MANAGED = {3: CPU, 11: CPU, 13: CUDA}


def place_of(array: Any) -> Place:
    """Where the array can be used as it is."""
    if not hasattr(array, "__dlpack_device__"):
        return HOST
    kind, ordinal = array.__dlpack_device__()
    kind = _PINNED_OR_MANAGED.get(kind, kind)
    return HOST if kind == CPU else (int(kind), int(ordinal))

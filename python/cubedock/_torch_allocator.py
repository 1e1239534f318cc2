"""cubedock's pools as PyTorch's allocator."""

import ctypes
import importlib

from . import _native
from ._errors import UnavailableError, UnsupportedError
from ._runtime import Runtime, default_runtime


def install_torch_allocator(runtime: Runtime | None = None) -> None:
    """Makes PyTorch take all its GPU memory from the runtime's devices, until the process ends.

    Call it once, before PyTorch first uses the GPU. `Device.memory_usage` then gives the figures.
    """
    torch = importlib.import_module("torch")
    if not (torch.version.cuda or torch.version.hip):
        raise UnavailableError("this PyTorch was built for no GPU")
    if torch.cuda.is_initialized() or torch.cuda.get_allocator_backend() == "pluggable":
        raise UnsupportedError(
            "PyTorch takes another allocator only once, and only before it first uses the GPU"
        )
    runtime = runtime or default_runtime()
    backend = "hip" if torch.version.hip else "cuda"
    library = ctypes.CDLL(_native.__file__)

    def address(name: str) -> int | None:
        return ctypes.cast(library[f"cubedock_torch_{name}"], ctypes.c_void_p).value

    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        _native.__file__, "cubedock_torch_allocate", "cubedock_torch_free"
    )
    hooks = allocator.allocator()
    hooks.set_record_stream_fn(address("record_stream"))
    hooks.set_reset_fn(address("empty_cache"))
    hooks.set_begin_allocate_to_pool(address("begin_capture"))
    hooks.set_end_allocate_to_pool_fn(address("end_capture"))
    hooks.set_release_pool(address("release_pool"))
    _native.start_torch_allocator(runtime._handle, backend)
    torch.cuda.memory.change_current_allocator(allocator)

"""A GPU compute runtime: pooled memory, ordered streams, fast matmul and your own kernels.

>>> product = cubedock.matmul(a, b)
"""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from . import _elementwise, _index, _native, _sort, _wiring, lang, random
from ._accesses import reads, writes
from ._attention import attention
from ._buffer import Buffer, BufferAccess
from ._config import Config
from ._creation import (
    arange,
    astype,
    empty,
    empty_like,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from ._elementwise import *  # noqa: F403
from ._errors import (
    DeviceLostError,
    Error,
    InvalidArgumentError,
    InvalidConfigError,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
)
from ._fusion import fuse
from ._index import *  # noqa: F403
from ._interop import asarray, from_dlpack
from ._kernel import Code, CubeCountSelection, Module, get_include, launch
from ._matmul import MatmulOptions, explain_matmul, matmul, tune_matmul
from ._native import Event, Kernel, Timestamp
from ._normalize import layer_norm, log_softmax, rms_norm, softmax
from ._policies import (
    ContiguousMemoryLayoutPolicy,
    FlushingPolicy,
    MemoryLayoutPolicy,
    MemoryPoolsPreset,
    PartitionBuffering,
    PendingDropQueue,
    PitchedMemoryLayoutPolicy,
    TensorGroup,
)
from ._quantized import QuantizedTensor, quantize
from ._quantized_matmul import grouped_matmul
from ._records import (
    Activation,
    CubeCount,
    CubeSize,
    DeviceDescription,
    DeviceInfo,
    DType,
    MatmulKernelInfo,
    MatmulSelection,
    MatmulVariant,
    MemoryCounters,
    MemoryPlan,
    MemoryUsage,
    NativeBuffer,
    NativeDevice,
    Placement,
    PluginReport,
    PoolUsage,
    Precision,
    TensorDescriptor,
    TensorLayout,
)
from ._reduce import all, any, argmax, argmin, max, mean, min, prod, std, sum, var
from ._rope import rope
from ._runtime import Device, Runtime, default_runtime, device, set_default_runtime
from ._scan import cumulative_sum
from ._shaping import broadcast_to, concat, expand_dims, permute_dims, reshape, squeeze, stack
from ._sort import *  # noqa: F403
from ._stream import Graph, PendingDownload, Stream
from ._tensor import Tensor
from ._torch_allocator import install_torch_allocator

_wiring.wire_tensors()

__version__ = _native.version()
__all__ = [
    "Activation",
    "Buffer",
    "BufferAccess",
    "Code",
    "Config",
    "ContiguousMemoryLayoutPolicy",
    "CubeCount",
    "CubeCountSelection",
    "CubeSize",
    "DType",
    "Device",
    "DeviceDescription",
    "DeviceInfo",
    "DeviceLostError",
    "Error",
    "Event",
    "FlushingPolicy",
    "Graph",
    "InvalidArgumentError",
    "InvalidConfigError",
    "Kernel",
    "MatmulKernelInfo",
    "MatmulOptions",
    "MatmulSelection",
    "MatmulVariant",
    "MemoryCounters",
    "MemoryLayoutPolicy",
    "MemoryPlan",
    "MemoryPoolsPreset",
    "MemoryUsage",
    "Module",
    "NativeBuffer",
    "NativeDevice",
    "OutOfMemoryError",
    "PartitionBuffering",
    "PendingDownload",
    "PendingDropQueue",
    "PitchedMemoryLayoutPolicy",
    "Placement",
    "PluginReport",
    "PoolUsage",
    "Precision",
    "QuantizedTensor",
    "Runtime",
    "Stream",
    "Tensor",
    "TensorDescriptor",
    "TensorGroup",
    "TensorLayout",
    "Timestamp",
    "UnavailableError",
    "UnsupportedError",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "asarray",
    "astype",
    "attention",
    "broadcast_to",
    "concat",
    "cumulative_sum",
    "default_runtime",
    "device",
    "empty",
    "empty_like",
    "expand_dims",
    "explain_matmul",
    "from_dlpack",
    "full",
    "full_like",
    "fuse",
    "get_include",
    "grouped_matmul",
    "install_torch_allocator",
    "lang",
    "launch",
    "layer_norm",
    "log_softmax",
    "matmul",
    "max",
    "mean",
    "min",
    "ones",
    "ones_like",
    "permute_dims",
    "prod",
    "quantize",
    "random",
    "reads",
    "reshape",
    "rms_norm",
    "rope",
    "set_default_runtime",
    "softmax",
    "squeeze",
    "stack",
    "std",
    "sum",
    "tune_matmul",
    "var",
    "writes",
    "zeros",
    "zeros_like",
]
__all__ += _elementwise.__all__
__all__ += _index.__all__
__all__ += _sort.__all__


def __getattr__(name: str) -> _ModuleType:
    """`cubedock.torch` is imported once it is asked for, since it imports PyTorch."""
    if name != "torch":
        raise AttributeError(f"module 'cubedock' has no attribute {name!r}")
    return _import_module("cubedock.torch")

"""Plain values, after the C++ structs of their names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

DType = Literal["f32", "f16", "bf16", "f64", "e4m3", "i8", "i32", "bool", "u8", "u32", "i64"]
Activation = Literal["none", "relu", "gelu", "gelu_tanh", "silu"]
Precision = Literal["full", "tf32", "split"]


class CubeCount(NamedTuple):
    x: int = 1
    y: int = 1
    z: int = 1


class CubeSize(NamedTuple):
    """The units of a cube along each axis."""

    x: int = 1
    y: int = 1
    z: int = 1


class TensorDescriptor(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]


class TensorLayout(NamedTuple):
    """Strides count elements, and the offset bytes. `Tensor(buffer, *layout)` takes it."""

    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()
    offset: int = 0


@dataclass(frozen=True)
class MemoryPlan:
    size: int
    layouts: list[TensorLayout]


@dataclass(frozen=True)
class DeviceInfo:
    """A limit of zero means that there is none."""

    name: str
    driver: str
    kind: Literal["discrete", "integrated", "cpu", "software"]
    plane_size: int
    memory_size: int
    max_allocation_size: int
    alignment: int
    cache_size: int
    multiprocessor_count: int
    max_cube_count: CubeCount
    max_units_per_cube: int
    max_shared_memory_size: int
    max_cube_size: CubeSize


@dataclass(frozen=True)
class DeviceDescription:
    id: str
    backend: str
    info: DeviceInfo


@dataclass(frozen=True)
class PluginReport:
    name: str
    path: Path
    version: str
    status: Literal["loaded", "unavailable", "shadowed", "failed"]
    reason: str


@dataclass(frozen=True)
class Placement:
    """Where a pool put a buffer."""

    page: int
    offset: int


@dataclass(frozen=True)
class MemoryCounters:
    allocations: int
    bytes_in_use: int
    bytes_padding: int
    bytes_reserved: int
    peak_allocations: int
    peak_bytes_in_use: int
    peak_bytes_padding: int
    peak_bytes_reserved: int
    largest_free_block: int
    driver_calls: int


@dataclass(frozen=True)
class PoolUsage:
    name: str
    counters: MemoryCounters


@dataclass(frozen=True)
class MemoryUsage:
    """`total` is device memory, and `staging` pinned host memory."""

    total: MemoryCounters
    pools: list[PoolUsage]
    staging: MemoryCounters
    limit: int


@dataclass(frozen=True)
class MatmulKernelInfo:
    name: str
    description: str
    dtypes: list[DType]
    params: dict[str, str]


@dataclass(frozen=True)
class MatmulVariant:
    """`seconds` is the cost model's estimate, or what `tune_matmul` measured."""

    kernel: str
    params: dict[str, str]
    seconds: float
    scratch_size: int


@dataclass(frozen=True)
class MatmulSelection:
    """`yaml` is a config whose one rule makes this choice for this problem."""

    chosen: MatmulVariant
    reason: str
    candidates: list[MatmulVariant]
    yaml: str


@dataclass(frozen=True)
class NativeDevice:
    """A device as its own API knows it. A field that the API has no use for is zero."""

    api: str
    ordinal: int
    device: int
    physical_device: int
    instance: int
    queue_family: int


@dataclass(frozen=True)
class NativeBuffer:
    """`object` and `offset` are for Vulkan: a VkBuffer, and the place of the first byte in it."""

    pointer: int
    size: int
    object: int = 0
    offset: int = 0


@dataclass(frozen=True)
class Capsule:
    """What a DLPack capsule held. The memory lives as long as `owner`."""

    pointer: int
    dtype: DType | None
    shape: list[int]
    strides: list[int]
    flags: int
    owner: object

"""The policies that keep CubeCL's names. None needs a device, except to allocate."""

from __future__ import annotations

import abc
import enum
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from . import _native
from ._buffer import Buffer
from ._dtypes import DTypeLike, ShapeLike, dtype_from, extents, unsigned
from ._records import MemoryPlan, TensorDescriptor
from ._tensor import Tensor

if TYPE_CHECKING:
    from ._stream import Stream


class _Word(str, enum.Enum):
    def __str__(self) -> str:
        return str(self.value)


class MemoryPoolsPreset(_Word):
    """The values of the setting `memory.pools`."""

    ELASTIC = "elastic"
    SUB_SLICES = "sub_slices"
    EXCLUSIVE_PAGES = "exclusive_pages"


class PartitionBuffering(_Word):
    """The values of the kernel parameter `partition_buffering`."""

    SINGLE = "single"
    DOUBLE = "double"


class TensorGroup(NamedTuple):
    base: Buffer
    views: list[Tensor]


class MemoryLayoutPolicy(abc.ABC):
    """How several tensors share one allocation. To supply a policy, override `strides`."""

    def __init__(self, alignment: int) -> None:
        """`alignment` is a power of two."""
        self.alignment = unsigned(alignment, "an alignment")
        self.plan([])

    @abc.abstractmethod
    def strides(self, descriptor: TensorDescriptor) -> Sequence[int]: ...

    def plan(self, descriptors: Iterable[tuple[DTypeLike, ShapeLike]]) -> MemoryPlan:
        """Places the tensors one after another, each at a multiple of the alignment."""
        tensors = [
            TensorDescriptor(dtype_from(kind), extents(shape)) for kind, shape in descriptors
        ]
        strides = [extents(self.strides(tensor), "a stride") for tensor in tensors]
        return _native.plan_memory(self.alignment, tensors, strides)

    def apply(
        self,
        stream: Stream,
        descriptors: Iterable[tuple[DTypeLike, ShapeLike]],
        *,
        persistent: bool = False,
    ) -> TensorGroup:
        """Makes one allocation for the plan, and a view for each descriptor."""
        plan = self.plan(descriptors)
        base = stream.allocate_buffer(plan.size, persistent=persistent)
        return TensorGroup(base, [Tensor(base, *layout) for layout in plan.layouts])


class ContiguousMemoryLayoutPolicy(MemoryLayoutPolicy):
    """Row-major with no padding."""

    def strides(self, descriptor: TensorDescriptor) -> tuple[int, ...]:
        return tuple(_native.contiguous_strides(self.alignment, *descriptor))


class PitchedMemoryLayoutPolicy(MemoryLayoutPolicy):
    """Pads rows so that each starts aligned, which keeps odd widths on the fast matmul path."""

    def __init__(self, alignment: int, pitch_alignment: int | None = None) -> None:
        """Rows become multiples of `pitch_alignment` bytes: by default 16 to 128, by length."""
        super().__init__(alignment)
        self.pitch_alignment = pitch_alignment and unsigned(pitch_alignment, "an alignment")
        self.strides(TensorDescriptor("f32", ()))

    def strides(self, descriptor: TensorDescriptor) -> tuple[int, ...]:
        return tuple(_native.pitched_strides(self.alignment, *descriptor, self.pitch_alignment))


@dataclass(frozen=True)
class FlushingPolicy:
    """A flush is due once either limit is reached; with a limit of 0, always. None is no limit."""

    max_bytes_count: int | None = 64
    max_bytes_size: int | None = 64 << 20

    def is_due(self, count: int, size: int) -> bool:
        return self._handle().is_due(unsigned(count, "a count"), unsigned(size))

    def _handle(self) -> _native.FlushingPolicy:
        limits = self.max_bytes_count, self.max_bytes_size
        return _native.FlushingPolicy(*extents([2**64 - 1 if x is None else x for x in limits]))


class Fence(Protocol):
    """Such as an `Event`."""

    def reached(self) -> bool: ...
    def wait(self) -> None: ...


class PendingDropQueue:
    """Keeps objects that a device may still read: a staged batch, and one behind a fence.

    The host so runs at most two batches ahead. Not thread-safe.
    """

    def __init__(self, policy: FlushingPolicy | None = None) -> None:
        self._handle = _native.PendingDropQueue((policy or FlushingPolicy())._handle())

    def push(self, item: object, size: int) -> None:
        self._handle.push(item, unsigned(size))

    def should_flush(self) -> bool:
        return self._handle.should_flush()

    def flush(self, create_fence: Callable[[], Fence]) -> None:
        """Waits for the pending batch and drops it. The staged batch takes its place."""
        self._handle.flush(create_fence)

    def poll(self) -> None:
        """Drops the pending batch if its fence has passed. Does not block."""
        self._handle.poll()

    def drain(self, create_fence: Callable[[], Fence]) -> None:
        """Waits for both batches and drops them."""
        self._handle.drain(create_fence)

    @property
    def staged_count(self) -> int:
        return self._handle.staged_count()

    @property
    def staged_size(self) -> int:
        return self._handle.staged_size()

    @property
    def pending_count(self) -> int:
        return self._handle.pending_count()

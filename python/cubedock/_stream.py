"""Streams."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._buffer import Buffer, BufferAccess
from ._current import enter, leave
from ._dtypes import ELEMENTS, DTypeLike, ShapeLike, dtype_from, extents, unsigned
from ._errors import InvalidArgumentError, expect
from ._foreign import ArrayLike, ForeignArray
from ._libraries import check_meaning, note_write
from ._numbers import as_double, as_i64
from ._sharing import Sharing, any_shared, in_turn
from ._source import Source
from ._tensor import Tensor
from ._transfer import bring, upload_into

if TYPE_CHECKING:
    from typing_extensions import Buffer as BytesLike

    from ._runtime import Device

# 1 is CUDA's default stream too. So, in effect, is 2: each thread's own is in step with it.
DEFAULT_STREAMS = 0, 1, 2
_NOTHING_TO_DO = contextlib.nullcontext()


class Graph:
    """Commands from `Device.record`. It keeps their buffers, scratch memory and kernels alive."""

    _handle: _native.Graph

    def __init__(self) -> None:
        self._reads: set[Sharing] = set()
        self._writes: set[Sharing] = set()
        self._results: list[object] = []  # Products that were given out as other libraries' arrays.

    @contextlib.contextmanager
    def _noting(self, reads: Collection[Sharing], writes: Collection[Sharing]) -> Iterator[None]:
        yield
        self._reads.update(reads)
        self._writes.update(writes)


class PendingDownload:
    """A tensor's values on their way to the host. It holds pinned memory of their size."""

    def __init__(self, handle: _native.PendingDownload, source: Tensor) -> None:
        self._handle = handle
        self._layout = source.layout

    def ready(self) -> bool:
        return self._handle.ready()

    def wait(self) -> None:
        """Blocks until it is ready."""
        self._handle.wait()

    def get(self) -> NDArray[Any]:
        """Waits, and gives the values as `Stream.download` does."""
        values = np.empty(self._layout.shape, ELEMENTS[self._layout.dtype].storage)
        self._handle.get_into(values)
        return values


class Stream:
    """A queue of commands that run in order, from `Device.create_stream`. Any thread may use it.

    Commands on different streams that touch one buffer run in the order in which they were issued,
    unless both only read it. `persistent` keeps long-lived data, such as weights, apart.

    Inside `with stream:`, it takes this thread's or task's commands that name no stream.
    """

    _owners: dict[int, object]  # Of a wrapped stream, by their ids.

    def __init__(self, handle: _native.Stream, device: Device, wrapped: int | None = None) -> None:
        self._handle = handle
        self._graph: Graph | None = None  # What it records.
        self._wrapped = wrapped  # The native stream, if it is someone else's.
        self.device = device

    def __repr__(self) -> str:
        return f"<cubedock.Stream on {self.device.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other._handle is self._handle

    def __hash__(self) -> int:
        return hash(self._handle)

    def __enter__(self) -> Stream:
        enter(self)
        return self

    def __exit__(self, *_: object) -> None:
        leave(self)

    def allocate(
        self,
        dtype: DTypeLike,
        shape: ShapeLike,
        *,
        contiguous: bool = False,
        persistent: bool = False,
    ) -> Tensor:
        """A tensor of arbitrary values. With `contiguous`, `memory.layout: pitched` is ignored."""
        dtype, sizes = dtype_from(dtype), extents(shape)
        if not contiguous:
            return Tensor._of(self._handle.allocate(dtype, sizes, persistent), Sharing(self.device))
        plan = _native.plan_memory(1, [(dtype, sizes)], [()])
        return Tensor(self.allocate_buffer(plan.size, persistent=persistent), dtype, sizes)

    def allocate_buffer(self, size: int, *, persistent: bool = False) -> Buffer:
        handle = self._handle.allocate_buffer(unsigned(size), persistent)
        return Buffer(handle, Sharing(self.device))

    def upload(
        self, values: ArrayLike, dtype: DTypeLike | None = None, *, persistent: bool = False
    ) -> Tensor:
        """A new tensor that holds `values`. The caller may change them at once."""
        return bring(Source(values), self, dtype=dtype, copy=True, persistent=persistent)

    def upload_into(self, destination: Tensor, source: ArrayLike) -> None:
        """Like `copy`, from any array. The caller may change the source at once."""
        upload_into(self, expect(Tensor, destination), Source(source))

    def download(self, source: Tensor) -> NDArray[Any]:
        """Waits for the values. NumPy has no bf16 or e4m3, so those arrive as f32, exactly."""
        return np.asarray(self._read(self._for_numpy(source)))

    def download_async(self, source: Tensor) -> PendingDownload:
        """The values that the tensor has at this point in the stream."""
        source = self._for_numpy(source)
        with self._using(reads=[source._sharing]):
            return PendingDownload(self._handle.download_async(source._handle), source)

    def upload_bytes(self, destination: Buffer, source: BytesLike, offset: int = 0) -> None:
        """The caller may change the source at once."""
        buffer = expect(Buffer, destination)._writable()
        check_meaning(source)
        with self._using(writes=[destination._sharing]):
            self._handle.upload_bytes(buffer, source, unsigned(offset, "an offset"))

    def download_bytes(self, source: Buffer, size: int | None = None, offset: int = 0) -> bytearray:
        """Waits for the bytes. Without a size, it takes those up to the buffer's end."""
        rest = expect(Buffer, source).size - unsigned(offset, "an offset")
        size = max(rest, 0) if size is None else unsigned(size)
        if size > rest:
            raise InvalidArgumentError(
                f"{size} bytes from offset {offset} do not fit a buffer of {source.size} bytes"
            )
        result = bytearray(size)
        self._download_into(result, Tensor(source, "i8", size, offset=offset))
        return result

    def copy(self, destination: Tensor, source: Tensor) -> None:
        """Broadcasts the source and converts its type. It may be on any device."""
        target = expect(Tensor, destination)._writable()
        with self._using([expect(Tensor, source)._sharing], [destination._sharing]):
            self._handle.copy(target, source._handle)

    def fill(self, destination: Tensor, value: float) -> None:
        target = expect(Tensor, destination)._writable()
        with self._using(writes=[destination._sharing]):
            if (dtype := destination.layout.dtype) == "i64":
                self._handle.fill_i64(target, as_i64(value))
            else:
                self._handle.fill(target, as_double(value, dtype))

    def replay(self, graph: Graph) -> None:
        with self._using(expect(Graph, graph)._reads, graph._writes):
            self._handle.replay(graph._handle)
        for array in graph._results:
            note_write(array)

    def create_event(self) -> _native.Event:
        return self._handle.create_event()

    def create_timestamp(self) -> _native.Timestamp:
        return self._handle.create_timestamp()

    def wait(self, event: _native.Event) -> None:
        """Holds back this stream's later commands, not the calling thread."""
        self._handle.wait(event)

    def synchronize(self) -> None:
        self._handle.synchronize()

    @property
    def native(self) -> int:
        """A CUstream or hipStream_t, valid while the stream lives."""
        return _native.native_stream(self._handle)

    @contextlib.contextmanager
    def run_native(self, *accesses: BufferAccess) -> Iterator[int]:
        """Gives `native`. What the block queues there counts as a command with these accesses.

        On the host it waits for the stream and gives 0, and the block must finish its work.
        """
        with self._accessing(accesses):
            native = self._touch(*accesses)
            try:
                yield native
            finally:
                self._touch(*accesses)

    def _wraps(self, native: int | None) -> bool:
        return native is not None and self._wrapped == (0 if native in DEFAULT_STREAMS else native)

    def _using(
        self, reads: Collection[Sharing] = (), writes: Collection[Sharing] = ()
    ) -> contextlib.AbstractContextManager[None]:
        """Every command is issued inside this, which sees to memory that others have a hand in."""
        if self._graph is not None:
            return self._graph._noting(reads, writes)
        if any_shared(reads) or any_shared(writes):
            return in_turn(self, reads, writes)
        return _NOTHING_TO_DO

    def _accessing(
        self, accesses: Sequence[BufferAccess]
    ) -> contextlib.AbstractContextManager[None]:
        return self._using(
            [access.buffer._sharing for access in accesses if not access.writes],
            [access.buffer._sharing for access in accesses if access.writes],
        )

    def _touch(self, *accesses: BufferAccess) -> int:
        return _native.touch(self._handle, [access._packed() for access in accesses])

    def _read(self, source: Tensor) -> ForeignArray:
        values = np.empty(source.shape, ELEMENTS[source.dtype].storage)
        self._download_into(values, source)
        return ForeignArray.of_numpy(values, source.dtype)

    def _download_into(self, destination: object, source: Tensor) -> None:
        with self._using(reads=[source._sharing]):
            self._handle.download_into(destination, source._handle)

    def _for_numpy(self, source: Tensor) -> Tensor:
        is_in_numpy = ELEMENTS[expect(Tensor, source).dtype].is_in_numpy
        # A recording refuses the download, and must not be left with its conversion.
        return source if is_in_numpy or self._graph else source.astype("f32", stream=self)
